"""Reads dumps back with NumPy, which also says what each view should hold."""

import ctypes
import json
import os
import random

import numpy as np
import pytest
import torch
import torch_npu
from harness import ACL_TYPES, aclnn, library

SEED = int(os.environ.get("BELAY_TEST_SEED", "1"))


def call(name, *args):
    return library()[name](*args)


def message():
    function = library()["aclGetRecentErrMsg"]
    function.restype = ctypes.c_char_p
    return function().decode()


@pytest.fixture
def dump(tmp_path):
    """Starts a dump with the given keys. Its result ends it, and gives the lines and arrays."""

    def finish():
        torch.npu.synchronize()
        torch_npu.npu.finalize_dump()
        [index] = (tmp_path / "dümp").glob("*/index.jsonl")
        lines = [json.loads(line) for line in index.read_text().splitlines()]
        return [(e, np.load(index.parent / e["file"]) if "file" in e else None) for e in lines]

    def start(**keys):
        config = tmp_path / "acl.json"
        config.write_text(json.dumps({"dump": {"dump_path": str(tmp_path / "dümp"), **keys}}))
        torch.npu.synchronize()
        torch_npu.npu.init_dump()
        torch_npu.npu.set_dump(str(config))
        return finish

    yield start
    call("aclmdlFinalizeDump")


def dump_view(address, dtype, shape, strides, offset=0):
    """Dumps one view as an output, after an absent input, and destroys its descriptor at once."""
    create = library()["aclCreateTensor"]
    create.restype = ctypes.c_void_p
    dims, steps = ((ctypes.c_int64 * len(shape))(*values) for values in (shape, strides))
    rank, size = ctypes.c_uint64(len(shape)), ctypes.c_size_t(1)
    handle = create(
        dims, rank, dtype, steps, ctypes.c_int64(offset), 2, dims, rank, ctypes.c_void_p(address)
    )
    assert handle, message()
    tensors = (ctypes.c_void_p * 2)(None, handle)
    assert call("aclDumpOpTensors", b"Type", b"name", tensors, size, size, None) == 0, message()
    call("aclDestroyTensor", ctypes.c_void_p(handle))


def fields(data, bits, signed=False):
    each = np.unpackbits(data, bitorder="little").reshape(-1, bits).astype(int)
    weights = 2 ** np.arange(bits)
    weights[-1] *= -1 if signed else 1
    return (each @ weights).astype(np.int8 if signed else np.uint8)


def elements_by_type(data):
    """What the bytes `data` should come back as, for each aclDataType."""
    plain = {code: t for t, code in ACL_TYPES.items() if code < ACL_TYPES[torch.bfloat16]}
    return {
        **{code: torch.from_numpy(data).view(t).numpy() for code, t in plain.items()},
        27: torch.from_numpy(data).view(torch.bfloat16).float().numpy(),
        29: fields(data, 4, signed=True),
        30: fields(data, 1),
        33: data.view(np.float16).astype(np.float32).view(np.complex64),
        36: data,
        38: fields(data, 6),
    }


def test_random_views_of_every_type(dump):
    rng = random.Random(SEED)
    data = np.random.default_rng(SEED).integers(0, 256, 3 << 16, dtype=np.uint8)
    data[1::2] &= 0xBB  # no NaN, whose bits a conversion may change
    device = torch.from_numpy(data).npu()
    finish = dump()
    expected = []
    for dtype, elements in elements_by_type(data).items():
        layouts = [((), ()), ((3, 0), (1, 1)), ((100, 100), (100, 1)), ((100, 100), (1, 100))]
        for _ in range(6):
            shape = [rng.randint(1, 5) for _ in range(rng.randint(1, 4))]
            layouts.append((shape, [rng.randint(0, 40) for _ in shape]))
        for shape, strides in layouts:
            offset = 8 * rng.randint(0, 9)
            dump_view(device.data_ptr(), dtype, shape, strides, offset)
            steps = [stride * elements.itemsize for stride in strides]
            expected.append(np.lib.stride_tricks.as_strided(elements[offset:], shape, steps))
    for (line, array), want in zip(finish(), expected, strict=True):
        assert (array.dtype, array.shape) == (want.dtype, want.shape), line
        np.testing.assert_array_equal(array, want, str(line))


def test_operators_are_dumped_only_while_it_is_on(dump):
    x, y = torch.randn(3, 5).bfloat16(), torch.randn(5, 3)
    a, b = x.npu(), y.npu()
    torch.cat([b, b]).cpu()  # so that its plan is older than the dump
    finish = dump(dump_mode="all", dump_list=[{"layer": ["Add"]}, {"layer": ["aclnnCat"]}])
    (a.t() + a.t()).neg()
    torch.cat([b, b])
    dumped = finish()
    (b + b).cpu()
    names = [line["argument"] for line, _ in dumped]
    assert names == ["self", "other", "out", "tensors[0]", "tensors[1]", "out"]
    for (_, array), want in zip(dumped, [x.t(), x.t(), 2 * x.t(), y, y, torch.cat([y, y])]):
        np.testing.assert_array_equal(array, want.float().numpy(), strict=True)
    torch_npu.npu.init_dump()
    assert len(finish()) == len(dumped)


def test_an_output_has_the_shape_that_its_data_decided(dump):
    finish = dump(dump_list=[{"layer": ["Nonzero"]}])
    x = torch.tensor([[0.0, 1, 0], [2, 0, 0]])
    aclnn.Nonzero(x, torch.zeros(6, 2, dtype=torch.int64))
    [(_, array)] = finish()
    np.testing.assert_array_equal(array, x.nonzero().numpy(), strict=True)


def test_views_that_cannot_be_written_are_listed_with_the_reason(dump):
    device = torch.zeros(4).npu()
    finish = dump()
    dump_view(device.data_ptr(), 0, [2], [1 << 44])
    dump_view(device.data_ptr(), 0, [1 << 54], [0])
    (first, _), (second, _) = finish()
    assert "does not have" in first["skipped"] and "free space" in second["skipped"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"dump": {}}', "names no folder"),
        ('{"other": {"dump_path": "."}}', "names no folder"),
        ('{"dump": {"dump_path": 3}}', "dump_path must be a string"),
        ('{"dump": {"dump_path": "/dev/null"}}', "folder that can be written"),
        (
            '\ufeff{"dump":\r\n {"dump_mode": "\\ud83d\\ude00\\/"}}',
            '"\U0001f600/", but must be one of input',
        ),
        ('{"dump": {"dump_path": ".", "dump_data": "stats"}}', "dump_data is"),
        ('{"dump":\n\n {"dump_path" "."}}', "not JSON: on line 3"),
        ('{"dump": {"dump_path": "\\u0000"}}', "not JSON"),
        ('{"dump": {"dump_path": ".', "not JSON"),
        ("[" * 10000, "not JSON"),
        ("{} {}", "not JSON"),
    ],
    ids=range(11),
)
def test_a_wrong_file_is_refused_by_both_calls(tmp_path, text, reason):
    path = tmp_path / "acl.json"
    path.write_text(text)
    assert call("aclmdlInitDump") == 0
    assert call("aclmdlSetDump", bytes(path)) == 100009
    assert reason in message() and str(path) in message()
    assert call("aclmdlFinalizeDump") == 0
    if "not JSON" in reason:
        assert call("aclInit", bytes(path)) == 100006 and reason in message()
    elif '{"dump": {"dump_path"' in text:
        assert call("aclInit", bytes(path)) == 100009 and reason in message()


def test_wrong_calls_are_refused():
    one, none = ctypes.c_size_t(1), ctypes.c_size_t(0)
    stale = (ctypes.c_void_p * 1)(ctypes.addressof(zeros := ctypes.create_string_buffer(64)))
    for code, reason, *arguments in [
        (100045, "aclmdlInitDump", "aclmdlSetDump", b"acl.json"),
        (100045, "aclmdlInitDump", "aclmdlFinalizeDump"),
        (107000, "dumpCfgPath is null", "aclmdlSetDump", None),
        (161001, "opType is null", "aclDumpOpTensors", None, b"", None, none, none, None),
        (161001, "tensors is null", "aclDumpOpTensors", b"", b"", None, one, none, None),
        (161002, "tensors[0]", "aclDumpOpTensors", b"", b"", stale, none, one, None),
        (161002, "most 4096", "aclDumpOpTensors", b"", b"", stale, one, ctypes.c_size_t(-1), None),
    ]:
        assert call(*arguments) == code and reason in message()
    assert not any(zeros.raw)
