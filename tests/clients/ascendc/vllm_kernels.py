"""Builds vllm-ascend 0.11.0's kernels, and binds them to PyTorch as its own extension does."""

import ctypes
import functools
import re
import subprocess
from pathlib import Path

import packages
import torch
import torch_npu  # noqa: F401

VECTOR_CORES = 48
TYPES = {torch.float16: 0, torch.bfloat16: 1, torch.float32: 2}
C_TYPES = {"unsigned int": ctypes.c_uint, "long": ctypes.c_long, "float": ctypes.c_float}

# The package's own top file pulls in sources under the vendor's licence.
PROJECT = """cmake_minimum_required(VERSION 3.20)
project(kernels CXX)
include($ENV{ASCEND_HOME_PATH}/tools/tikcpp/ascendc_kernel_cmake/ascendc.cmake)
file(GLOB sources ${PACKAGE}/csrc/kernels/*.cpp)
ascendc_library(kernels SHARED ${sources})
"""


def package():
    return packages.source("vllm-ascend==0.11.0")


def build():
    folder = packages.CACHE / "vllm-build"
    folder.mkdir(parents=True, exist_ok=True)
    Path(folder, "CMakeLists.txt").write_text(PROJECT)
    subprocess.run(
        ["cmake", "--fresh", "-GNinja", f"-DPACKAGE={package()}", "."], cwd=folder, check=True
    )
    subprocess.run(["ninja"], cwd=folder, check=True)


@functools.cache
def function(name):
    path = packages.CACHE / "vllm-build/lib/libkernels.so"
    symbols = subprocess.check_output(["nm", "-D", path], text=True)
    symbol = re.search(rf"\S*\d{name}_impl\S*", symbols)[0]
    parameters = subprocess.check_output(["c++filt", symbol], text=True).partition("(")[2][:-2]
    entry = ctypes.CDLL(str(path))[symbol]
    entry.argtypes = [
        ctypes.c_void_p if "*" in text else C_TYPES.get(text, ctypes.c_int)
        for text in parameters.split(", ")
    ]
    return entry


def launch(name, *arguments):
    """None stands for the stream."""
    stream = torch.npu.current_stream().npu_stream
    plain = [a.data_ptr() if torch.is_tensor(a) else stream if a is None else a for a in arguments]
    function(name)(*plain)


def share(count):
    return -(-count // VECTOR_CORES)


def bgmv_shrink(x, w, indices, y, scale, lengths=None):
    name, runs = ("bgmv", ()) if lengths is None else ("sgmv", (lengths, len(lengths)))
    sizes = (len(x), share(len(x)), x.shape[1], y.shape[1])
    launch(
        f"{name}_shrink", TYPES[x.dtype], None, x, w, indices, len(indices), *runs, y, *sizes, scale
    )


def bgmv_expand(x, w, indices, y, offset, size, lengths=None):
    name, runs = ("bgmv", ()) if lengths is None else ("sgmv", (lengths, len(lengths)))
    sizes = (len(x), share(len(x)), x.shape[1], size, offset, y.shape[1])
    launch(f"{name}_expand", TYPES[y.dtype], None, x, w, indices, len(indices), *runs, y, y, *sizes)
    return y


def rotary_embedding(positions, query, key, head_size, cache, is_neox):
    tokens = positions.numel()
    outputs = [
        t.new_empty(tokens, t.numel() // tokens // head_size, head_size) for t in (query, key)
    ]
    strides = [t.stride(positions.dim() - 1) for t in (query, key)] + [t.stride(0) for t in outputs]
    tensors = (positions, *outputs, query, key, cache)
    sizes = (*(t.shape[1] for t in outputs), head_size, tokens, share(tokens), VECTOR_CORES)
    launch(
        "rotary_embedding",
        TYPES[query.dtype],
        is_neox,
        None,
        *tensors,
        cache.shape[1],
        *strides,
        *sizes,
    )
    return tuple(outputs)


def get_masked_input_and_mask(x, *bounds):
    masked, mask = torch.empty_like(x), torch.empty_like(x, dtype=torch.bool)
    sizes = (x.numel(), share(x.numel()), VECTOR_CORES)
    launch("get_masked_input_and_mask", None, x, masked, mask, *bounds, *sizes)
    return masked, mask
