"""Compares belay's operators with CPU PyTorch.

`compare` goes through torch-npu. `aclnn` calls the C entry points, for operators that torch-npu
never calls on a 910B and for bad input.
"""

import ctypes
import functools
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
import torch_npu  # noqa: F401
from torch.utils._pytree import tree_leaves, tree_map_only

from tests.clients.torch.evidence import library
from tools.opgen.parse import full_name, operators_of, parse_all

FLOATS = [torch.float32, torch.float16, torch.bfloat16]

# Relative and absolute. The reference for a narrow float is computed in float32, then rounded.
TOLERANCES = {
    torch.float16: 2e-3,
    torch.bfloat16: 1.6e-2,
    torch.float32: 2e-5,
    torch.complex64: 2e-5,
    torch.float64: 1e-10,
    torch.complex128: 1e-10,
}

ACL_TYPES = {
    torch.float32: 0,
    torch.float16: 1,
    torch.int8: 2,
    torch.int32: 3,
    torch.uint8: 4,
    torch.int16: 6,
    torch.uint16: 7,
    torch.uint32: 8,
    torch.int64: 9,
    torch.uint64: 10,
    torch.float64: 11,
    torch.bool: 12,
    torch.complex64: 16,
    torch.complex128: 17,
    torch.bfloat16: 27,
    torch.complex32: 33,
    torch.float8_e5m2: 35,
    torch.float8_e4m3fn: 36,
    torch.float8_e8m0fnu: 37,
}


class Narrow(NamedTuple):
    """For `aclnn`, a tensor of a type that PyTorch lacks, in the bytes of `storage`."""

    storage: torch.Tensor
    dtype: int  # an aclDataType
    shape: tuple
    strides: tuple


def rand(*shape, dtype=torch.float32, low=-3, high=3):
    """Seeded random values from [low, high)."""
    return torch.testing.make_tensor(shape, dtype=dtype, device="cpu", low=low, high=high)


def assert_close(actual, expected, tolerance=None):
    """Compares tensors, or nests of them. `expected` may be of a wider float type."""
    for got, want in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        if not torch.is_tensor(want):
            assert got == want
            continue
        limit = TOLERANCES.get(got.dtype, 0) if tolerance is None else tolerance
        if got.dtype in TOLERANCES and want.dtype in TOLERANCES:
            want = want.to(got.dtype)
        torch.testing.assert_close(
            got.detach().cpu(), want.detach(), rtol=limit, atol=limit, equal_nan=True
        )


def _is_narrow(tensor):
    return tensor.dtype in (torch.float16, torch.bfloat16)


def _spread(tensor):
    """The same values in a view at an offset, with reversed strides, none of them 1."""
    backwards = tuple(reversed(range(tensor.dim())))
    storage = tensor.new_zeros(*tensor.shape[::-1], 2)
    return storage[..., 1].permute(backwards).copy_(tensor)


def _evaluate(function, arguments, place, grad):
    def prepare(tensor):
        return place(tensor.detach()).requires_grad_(grad and tensor.dtype in TOLERANCES)

    args, kwargs = tree_map_only(torch.Tensor, prepare, arguments)
    result = function(*args, **kwargs)
    if not grad:
        return result
    outputs = [y for y in tree_leaves(result) if torch.is_tensor(y) and y.requires_grad]
    inputs = [x for x in tree_leaves((args, kwargs)) if torch.is_tensor(x) and x.requires_grad]
    # Multiples of 1/8 are the same numbers in every float type.
    generator = torch.Generator().manual_seed(0)
    weights = [
        (torch.randint(-8, 9, y.shape, generator=generator) / 8).to(y.dtype).to(y.device)
        for y in outputs
    ]
    return result, torch.autograd.grad(outputs, inputs, weights, materialize_grads=True)


def compare(function, *args, grad=False, tolerance=None, reference=None, **kwargs):
    """Asserts that `function` gives the same on `npu` as it, or `reference`, does on the CPU.

    The arguments hold CPU tensors. The npu gets copies of them, first dense and then strided. With
    `grad`, the gradients of all float arguments are compared too.
    """
    expected = _evaluate(
        reference or function,
        (args, kwargs),
        lambda x: x.float() if _is_narrow(x) else x.clone(),
        grad,
    )
    for place in (lambda x: x.npu(), lambda x: _spread(x.npu())):
        assert_close(_evaluate(function, (args, kwargs), place, grad), expected, tolerance)


class AclnnError(Exception):
    def __init__(self, code):
        super().__init__(f"{code}: {_call('aclGetRecentErrMsg', ctypes.c_char_p).decode()}")


def fails(fragment, code=161002):
    """Expects a call through `aclnn` to give `code` and a message that matches `fragment`."""
    return pytest.raises(AclnnError, match=f"^{code}: .*{fragment}")


@functools.cache
def declarations():
    return {operator.name: operator for operator in operators_of(parse_all())}


def named_by_c_tests():
    """A C test for each operator that one names, but for in comments, strings and failing calls."""
    found = {}
    for path in sorted(Path(__file__).parent.rglob("test_*.c")):
        text = re.sub(r'//.*|"(?:\\.|[^"\\\n])*"', "", path.read_text())
        text = re.sub(r"\bassert_fails\([^;]*;", "", text)
        found |= dict.fromkeys(re.findall(r"\b(aclnn\w+?)(?:GetWorkspaceSize)?\b", text), path)
    return found


def _call(name, result_type, *args):
    function = library()[name]
    function.restype = result_type
    return function(*args)


def _check(name, *args):
    if code := _call(name, ctypes.c_int, *args):
        raise AclnnError(code)


def _array(c_type, values):
    return (c_type * len(values))(*values), ctypes.c_uint64(len(values))


_NUMBERS = {"aclDataType": "int", "bool": "bool", "float": "float", "double": "double"}
_ARRAYS = {"INT_ARRAY": ctypes.c_int64, "FLOAT_ARRAY": ctypes.c_float, "BOOL_ARRAY": ctypes.c_bool}
_SCALARS = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}


class _Launch:
    """The descriptors and device memory of one call."""

    def __init__(self):
        self.blocks = {}  # by the address of a CPU storage
        self.handles = []
        self.outputs = []

    def create(self, kind, *args):
        handle = ctypes.c_void_p(_call(f"aclCreate{kind}", ctypes.c_void_p, *args))
        assert handle.value, AclnnError(0)
        return handle

    def block(self, tensor):
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in self.blocks:
            host = torch.empty(0, dtype=torch.uint8).set_(storage)
            self.blocks[storage.data_ptr()] = host, host.npu()
        return self.blocks[storage.data_ptr()][1]

    def tensor(self, tensor, written):
        storage, dtype, shape, strides = (
            tensor
            if isinstance(tensor, Narrow)
            else (tensor, ACL_TYPES[tensor.dtype], tensor.shape, tensor.stride())
        )
        dims, rank = _array(ctypes.c_int64, shape)
        handle = self.create(
            "Tensor",
            *(dims, rank, dtype, _array(ctypes.c_int64, strides)[0]),
            *(ctypes.c_int64(storage.storage_offset()), 2, dims, rank),
            ctypes.c_void_p(self.block(storage).data_ptr()),
        )
        if written:
            self.outputs.append((tensor, handle))
        return handle

    def scalar(self, value):
        cell = torch.tensor(value, dtype=_SCALARS[type(value)])
        return self.create("Scalar", ctypes.c_void_p(cell.data_ptr()), ACL_TYPES[cell.dtype])

    def argument(self, kind, value):
        if kind.is_number:
            c_type = getattr(ctypes, "c_" + _NUMBERS.get(kind.c_type, kind.c_type.split("_")[0]))
            return c_type(ACL_TYPES[value] if isinstance(value, torch.dtype) else value)
        if value is None or kind.enum == "STRING":
            return value if value is None else value.encode()
        name = kind.enum.title().replace("_", "")
        member = (
            functools.partial(self.tensor, written="WRITTEN" in kind.access)
            if kind.is_tensor
            else self.scalar
        )
        if kind.enum in _ARRAYS:
            handle = self.create(name, *_array(_ARRAYS[kind.enum], value))
        elif kind.enum.endswith("LIST"):
            members = [None if item is None else member(item) for item in value]
            handle = self.create(name, *_array(ctypes.c_void_p, members))
        else:
            handle = member(value)
        self.handles.append((name, handle))
        return handle

    def result(self, tensor, handle):
        dims, rank = ctypes.POINTER(ctypes.c_int64)(), ctypes.c_uint64()
        _check("aclGetViewShape", handle, ctypes.byref(dims), ctypes.byref(rank))
        shape = torch.Size(dims[: rank.value])
        _call("belay_dims_free", None, dims)
        return tensor if shape == tensor.shape else tensor.flatten()[: shape.numel()].view(shape)

    def run(self, name, args):
        params = declarations()[name].params
        c_args = [self.argument(p.kind, value) for p, value in zip(params, args, strict=True)]
        size, executor = ctypes.c_uint64(), ctypes.c_void_p()
        _check(f"{name}GetWorkspaceSize", *c_args, ctypes.byref(size), ctypes.byref(executor))
        workspace = torch.empty(size.value, dtype=torch.uint8, device="npu")
        torch.npu.synchronize()
        _check(name, ctypes.c_void_p(workspace.data_ptr()), size, executor, None)
        _check("aclrtSynchronizeStream", None)
        for host, device in self.blocks.values():
            host.copy_(device)
        results = [self.result(*output) for output in self.outputs]
        return results[0] if len(results) == 1 else results

    def close(self):
        for name, handle in self.handles:
            _check(f"aclDestroy{name}", handle)


class _Aclnn:
    """`aclnn.Add(x, y, 2, out)` runs aclnnAdd on CPU tensors, keeping their strides and aliasing.

    It gives the written tensor, or a list if there are several, each cut to the shape that the
    operator reported.
    """

    def __getattr__(self, name):
        def call(*args):
            launch = _Launch()
            try:
                return launch.run(full_name(name), args)
            except AclnnError:
                refused_calls[full_name(name)] += 1
                raise
            finally:
                launch.close()

        return call


aclnn = _Aclnn()
refused_calls = Counter()  # these compare no result, so they do not count as coverage
