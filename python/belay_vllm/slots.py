"""vLLM's Triton kernel that finds each token's row in the cache, as PyTorch operators."""

import functools
import sys
from collections.abc import Callable

import torch
from vllm.v1.worker import block_table

NAME = "_compute_slot_mapping_kernel"


def compute_slots(
    requests: int,
    tokens: int,
    max_tokens: int,
    starts: torch.Tensor,
    positions: torch.Tensor,
    table: torch.Tensor,
    table_stride: int,
    block_size: int,
    slots: torch.Tensor,
    *,
    TOTAL_CP_WORLD_SIZE: int,
    PAD_ID: int,
    **_: int,
) -> None:
    """Tokens that belong to no request keep their slots, and those past `tokens` get PAD_ID."""
    if TOTAL_CP_WORLD_SIZE != 1:
        raise NotImplementedError(f"belay's {NAME} is for one rank of context parallelism")
    slots[tokens:max_tokens].fill_(PAD_ID)
    if requests == 0 or tokens == 0:
        return
    order = torch.arange(tokens, dtype=starts.dtype, device=starts.device)
    request = torch.searchsorted(starts[1 : requests + 1], order, right=True)
    is_live = request < requests
    positions = positions[:tokens]
    entry = (positions // block_size).add_(request, alpha=table_stride).mul_(is_live)
    found = (positions % block_size).add_(table.view(-1).index_select(0, entry), alpha=block_size)
    slots[:tokens].copy_(torch.where(is_live, found, slots[:tokens]))


class Kernel:
    """Launched as Triton's are: `kernel[grid](...)`. The grid has one program more for padding."""

    def __getitem__(self, grid: tuple[int]) -> Callable[..., None]:
        return functools.partial(compute_slots, grid[0] - 1)


def supply() -> list[str]:
    original = getattr(block_table, NAME, None)
    if original is None or isinstance(original, Kernel):
        return []
    for module in (block_table, sys.modules.get("vllm_ascend.worker.block_table")):
        if getattr(module, NAME, None) is original:
            setattr(module, NAME, Kernel())
    return [NAME]
