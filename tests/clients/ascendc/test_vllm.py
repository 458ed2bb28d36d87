"""vllm-ascend's kernels against its own tests and references."""

import ctypes
import itertools
import re
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import packages
import pytest
import torch
import vllm_kernels

HERE = Path(__file__).resolve().parent


@pytest.fixture(scope="module")
def their():
    """Loads one of the package's test files, which finds these kernels in torch.ops._C_ascend."""
    vllm_kernels.build()
    for name in ("bgmv_shrink", "bgmv_expand", "rotary_embedding", "get_masked_input_and_mask"):
        setattr(torch.ops._C_ascend, name, getattr(vllm_kernels, name))
    for name in ("vllm_ascend", "vllm_ascend.utils", "vllm_ascend.platform"):
        sys.modules[name] = mock.Mock()
    folder = vllm_kernels.package() / "tests/e2e/singlecard/ops"
    yield lambda name: runpy.run_path(folder / f"test_{name}.py")
    torch.set_default_device(None)


@pytest.mark.parametrize("name", ["bgmv_shrink", "bgmv_expand"])
def test_bgmv(their, name):
    their(name)[f"test_{name}"]()


def test_sgmv(their):
    torch.manual_seed(0)
    indices, lengths = torch.tensor([3, 0, 2]), torch.tensor([50, 1, 49])
    each = indices.repeat_interleave(lengths)
    x, w, y = torch.randn(100, 256).half(), torch.randn(4, 16, 256).half(), torch.zeros(100, 16)
    low = y.npu()
    vllm_kernels.bgmv_shrink(x.npu(), w.npu(), indices.npu(), low, 0.5, lengths.npu())
    y = their("bgmv_shrink")["bgmv_shrink_cpu_impl"](x, w, each, y, 0.5)
    torch.testing.assert_close(low.cpu(), y, atol=1e-3, rtol=1e-3)

    w, z = torch.randn(4, 128, 16).half(), torch.randn(100, 384).half()
    high = vllm_kernels.bgmv_expand(
        y.npu(), w.npu(), indices.npu(), z.npu(), 128, 128, lengths.npu()
    )
    z = their("bgmv_expand")["bgmv_expand_cpu_impl"](y, w, each, z, 128, 128)
    torch.testing.assert_close(high.cpu(), z, atol=1e-3, rtol=1e-3)


def test_the_checker_names_the_partial_block(their):
    program = (
        "import torch, vllm_kernels\n"
        "def ones(*shape): return torch.ones(shape).half().npu()\n"
        "y = ones(1, 12).float()\n"
        "vllm_kernels.bgmv_shrink(ones(1, 128), ones(2, 12, 128), ones(1).long(), y, 1)\n"
        "print(y.cpu()[0, 7:9].tolist())"
    )
    command = ["belay", "run", "--check", "--", sys.executable, "-B", "-c", program]
    result = subprocess.run(command, cwd=HERE, capture_output=True, text=True)
    assert result.stdout == "[128.0, 1.0]\n", result.stderr
    place = re.search(
        r"belay: kernel-copy: .*\n(?:.*\n)*?.* (\S+bgmv_shrink\.cpp):(\d+)", result.stderr
    )
    assert "DataCopy(yOutGm_" in Path(place[1]).read_text().splitlines()[int(place[2]) - 1]


def test_fused_gdn_gating():
    source = packages.source("vllm-ascend==0.23.0")
    output = packages.CACHE / "gdn"
    project = source / "csrc/attention/fused_gdn_gating"
    command = ["belay-ascendc", "build", project, "--output", output, "--work", output / "work"]
    subprocess.run([*command, "--", "-O1"], check=True)
    names = runpy.run_path(source / "vllm_ascend/_310p/ops/fla/fused_gdn_gating.py")
    acl = ctypes.CDLL(str(output / "op_api/lib/libcust_opapi.so"))
    acl.aclCreateTensor.restype = ctypes.c_void_p

    def handle(t):
        dims, rank = (ctypes.c_int64 * t.dim())(*t.shape), ctypes.c_uint64(t.dim())
        dtype = {torch.float32: 0, torch.float16: 1, torch.bfloat16: 27}[t.dtype]
        rest = (None, ctypes.c_int64(0), 2, dims, rank, ctypes.c_void_p(t.data_ptr()))
        return ctypes.c_void_p(acl.aclCreateTensor(dims, rank, dtype, *rest))

    halves = (torch.float16, torch.bfloat16)
    shapes = ((37, 8), (1, 4), (4099, 32), (200, 100))
    for dtype, of_weights, (tokens, heads) in itertools.product(
        halves, (*halves, torch.float32), shapes
    ):
        (a_log, bias), (a, b) = (
            torch.randn(2, heads).to(of_weights),
            torch.randn(2, tokens, heads).to(dtype),
        )
        expected = names["fused_gdn_gating_pytorch"](a_log, a, b, bias, beta=1.0, threshold=20.0)
        tensors = [t.npu() for t in (a_log, a, b, bias, *map(torch.zeros_like, expected))]
        handles = [handle(t) for t in tensors]
        size, executor = ctypes.c_uint64(), ctypes.c_void_p()
        arguments = (*handles[:4], ctypes.c_float(1), ctypes.c_float(20), *handles[4:])
        assert (
            acl.aclnnFusedGdnGatingGetWorkspaceSize(
                *arguments, *map(ctypes.byref, (size, executor))
            )
            == 0
        )
        workspace = torch.empty(size.value, dtype=torch.uint8, device="npu")
        stream = ctypes.c_void_p(torch.npu.current_stream().npu_stream)
        assert (
            acl.aclnnFusedGdnGating(ctypes.c_void_p(workspace.data_ptr()), size, executor, stream)
            == 0
        )
        for actual, wanted in zip(tensors[4:], expected, strict=True):
            torch.testing.assert_close(actual.cpu().float(), wanted.float(), rtol=1e-2, atol=1e-2)
        for each in handles:
            acl.aclDestroyTensor(each)


# Their tests make the NPU the default device, so these two come last.


def test_get_masked_input_and_mask(their):
    test = their("vocabparallelembedding")["test_get_masked_input_and_mask"]
    test((3, 4, 3), torch.int32, "npu:0", 0)


@pytest.mark.parametrize("head_size", [64, 96, 128, 256])
@pytest.mark.parametrize("rotary_dim", [None, 32])
def test_rotary_embedding(their, head_size, rotary_dim):
    test = their("rotary_embedding")["test_rotary_embedding_quant_with_leading_dim"]
    test(True, 5, 11, 17, head_size, rotary_dim, torch.half, 0, "npu:0")
