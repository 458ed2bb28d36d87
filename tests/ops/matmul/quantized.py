"""Operands of quantized products, and what their references share."""

import torch
import torch_npu

from tests.ops.harness import rand


def integers(*shape, bits=8):
    return rand(*shape, dtype=torch.int8, low=-(2 ** (bits - 1)), high=2 ** (bits - 1))


def scales(*shape):
    return rand(*shape, low=-0.01, high=0.01)


def cut(scale):
    """Toward zero, to 11 significant bits."""
    fraction, exponent = torch.frexp(scale)
    return torch.ldexp((fraction * 2**11).trunc(), exponent - 11)


def encode(scale):
    return cut(scale).view(torch.uint32).long() + 2**46


def pack(x):
    nibbles = (x.long() & 15).unflatten(-1, (-1, 8))
    return (nibbles << torch.arange(0, 32, 4)).sum(-1).int()


def to_int8(x, offset=0):
    return (x.round() + offset).clamp(-128, 127).char()


def tiled(x):
    """On the npu, in FRACTAL_NZ."""
    torch.npu.config.allow_internal_format = True
    try:
        result = torch_npu.npu_format_cast(x.contiguous().npu(), 29)
    finally:
        torch.npu.config.allow_internal_format = False
    assert torch_npu.get_npu_format(result) == 29
    return result


def by_row(table, sizes):
    """Each group's entry, once for each of its rows."""
    return table.repeat_interleave(torch.as_tensor(sizes), 0)


def by_groups(x, weights, sizes):
    """The product of each row with its group's weight, in float64."""
    return torch.einsum("mk,mkn->mn", x.double(), by_row(weights.double(), sizes))
