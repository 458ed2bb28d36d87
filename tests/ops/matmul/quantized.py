"""Operands of quantized products, and what their references share."""

import torch
import torch_npu
from harness import Narrow, rand


def integers(*shape, bits=8):
    return rand(*shape, dtype=torch.int8, low=-(2 ** (bits - 1)), high=2 ** (bits - 1))


def scales(*shape):
    return rand(*shape, low=-0.01, high=0.01)


def float8(*shape):
    return rand(*shape).to(torch.float8_e4m3fn)


def float4(rows, columns):
    """A matrix in float4_e2m1, and its values."""
    codes = torch.randint(16, (rows, columns))
    magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], dtype=torch.float64)
    storage = (codes[:, ::2] + 16 * codes[:, 1::2]).to(torch.uint8).flatten()
    values = magnitudes[codes % 8] * torch.where(codes < 8, 1, -1)
    return Narrow(storage, 40, (rows, columns), (columns, 1)), values


def mx_scales(shape, dim):
    """Scales in pairs for blocks of 32 along `dim`, and each element's scale."""
    others = list(shape)
    depth = others.pop(dim)
    powers = torch.randint(-2, 2, (*others, -(-depth // 64), 2))
    each = 2.0 ** powers.flatten(-2).repeat_interleave(32, -1)[..., :depth].double()
    codes = (powers + 127).to(torch.uint8).movedim(-2, dim - 1).contiguous()
    return codes.view(torch.float8_e8m0fnu), each.movedim(-1, dim)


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
