"""The extension's products with LoRA adapters. A token whose adapter is negative has none.

A weight is [adapters, outputs, inputs], perhaps with a dimension of 1 after the first.
"""

import torch
from torch import Tensor


def _product(x: Tensor, weight: Tensor, indices: Tensor) -> Tensor:
    """Every adapter meets every token, which takes less memory than a weight for each token."""
    tokens = len(x)
    every = x.float() @ weight.flatten(0, -2).float().T
    chosen = every.view(tokens, len(weight), weight.size(-2))
    return chosen[torch.arange(tokens, device=x.device), indices[:tokens].clamp(min=0)]


def _by_token(x: Tensor, indices: Tensor, lengths: Tensor) -> Tensor:
    sequence = torch.searchsorted(
        lengths.cumsum(0), torch.arange(len(x), device=x.device), right=True
    )
    return torch.cat([indices[: len(lengths)], indices.new_full((1,), -1)])[sequence]


def bgmv_shrink(x: Tensor, weight: Tensor, indices: Tensor, y: Tensor, scale: float) -> None:
    y.copy_(torch.where(indices[: len(x), None] < 0, y, _product(x, weight, indices) * scale))


def bgmv_expand(
    x: Tensor, weight: Tensor, indices: Tensor, y: Tensor, slice_offset: int, slice_size: int
) -> Tensor:
    part = y.narrow(1, slice_offset, slice_size)
    part.copy_(torch.where(indices[: len(x), None] < 0, part, part + _product(x, weight, indices)))
    return y


def sgmv_shrink(
    x: Tensor, weight: Tensor, indices: Tensor, lengths: Tensor, y: Tensor, scale: float
) -> None:
    bgmv_shrink(x, weight, _by_token(x, indices, lengths), y, scale)


def sgmv_expand(
    x: Tensor, weight: Tensor, indices: Tensor, lengths: Tensor, y: Tensor, offset: int, size: int
) -> Tensor:
    return bgmv_expand(x, weight, _by_token(x, indices, lengths), y, offset, size)
