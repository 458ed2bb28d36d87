"""torch-npu's quantizing operators on "npu", and the same in plain PyTorch on "cpu"."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from bench.cases.native import Run
from bench.cases.operators import looped, values


def by_token(x: Any) -> Any:
    scale = x.abs().amax(-1, keepdim=True) / 127
    return (x / scale).round().to(torch.int8), scale


def mx(x: Any) -> Any:
    blocks = x.unflatten(-1, (-1, 32))
    scale = (blocks.abs().amax(-1, keepdim=True).log2().floor() - 8).exp2()
    return (blocks / scale).clamp(-448, 448).to(torch.float8_e4m3fn), scale


def swiglu(x: Any) -> Any:
    gate, value = x.chunk(2, -1)
    return functional.silu(gate) * value


def quantize(device: str, name: str, rows: int, columns: int) -> Run:
    x, other = (values(device, rows, columns, dtype="bfloat16") for _ in range(2))
    gamma = values(device, columns, dtype="bfloat16")
    sums = values(device, rows, columns, dtype="int32")
    by_column, by_row = values(device, columns), values(device, rows, 1)
    npu = torch.ops.npu
    cases: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
        "static": (
            lambda: npu.npu_quantize(x, gamma, None, torch.qint8, -1, False),
            lambda: (x * gamma).round().clamp(-128, 127).to(torch.int8),
        ),
        "by token": (lambda: npu.npu_dynamic_quant(x), lambda: by_token(x)),
        "MX": (lambda: npu.npu_dynamic_mx_quant(x, dst_type=torch.float8_e4m3fn), lambda: mx(x)),
        "add, RMS norm, by token": (
            lambda: npu.npu_add_rms_norm_dynamic_quant(x, other, gamma, output_mask=[True, False]),
            lambda: by_token(functional.rms_norm(x + other, [columns], gamma)),
        ),
        "dequantize, SwiGLU, by token": (
            lambda: npu.npu_dequant_swiglu_quant(
                sums, weight_scale=by_column, activation_scale=by_row, quant_mode=1
            ),
            lambda: by_token(swiglu(sums * by_column * by_row)),
        ),
    }
    return looped(device, cases[name][device == "cpu"])
