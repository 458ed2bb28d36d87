"""Cases for a GPU. belay's go through the C interface, since torch-npu needs a CPU PyTorch."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

from bench.cases.native import Run, call

WORKS = ("add", "sum", "copy", "softmax", "product", "attention")  # as bench_work has them
ACL_TYPES = {"float32": 0, "float16": 1, "bool": 12, "bfloat16": 27}

# A type, whether the matrix is stored by columns, and the dimensions. Outputs come last.
Operand = tuple[str, bool, Sequence[int]]


def tensors(*operands: Operand) -> ctypes.Array[ctypes.c_int64]:
    handles = (ctypes.c_int64 * len(operands))()
    for i, (dtype, transposed, dims) in enumerate(operands):
        padded = [*dims, 1, 1, 1, 1][:4]
        handles[i] = call("belay", "bench_tensor", ACL_TYPES[dtype], transposed, len(dims), *padded)
    return handles


def on_belay(work: str, *operands: Operand) -> Callable[[int], int]:
    if work == "attention":  # with the compressed mask and the statistics that torch-npu passes
        *inputs, out = operands
        statistics = ("float32", False, (*out[2][:3], 8))
        operands = (*inputs, ("bool", False, (2048, 2048)), statistics, statistics, out)
    handles = tensors(*operands)
    return lambda count: call(
        "belay", "bench_operator", WORKS.index(work), ctypes.addressof(handles), count
    )


def on_pytorch(device: str, work: str, *operands: Operand) -> Run:
    import torch

    from bench.cases.operators import looped

    def make(dtype: str, transposed: bool, dims: Sequence[int]) -> Any:
        shape = tuple(reversed(dims) if transposed else dims)
        tensor = torch.randn(shape, dtype=getattr(torch, dtype), device=device)
        return tensor.t() if transposed else tensor

    *inputs, out = (make(*operand) for operand in operands)
    attend = torch.nn.functional.scaled_dot_product_attention
    functions: dict[str, Callable[[], Any]] = {
        "add": lambda: torch.add(*inputs, out=out),
        "sum": lambda: inputs[0].sum(),
        "copy": lambda: out.copy_(*inputs),
        "softmax": lambda: inputs[0].softmax(-1),
        "product": lambda: torch.mm(*inputs, out=out),
        "attention": lambda: attend(*inputs, is_causal=True),
    }
    return looped(device, functions[work])
