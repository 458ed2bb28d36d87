"""Fused operators of language models on "npu", beside the same in plain PyTorch on "cpu".

Each case gives the fused function, the plain one, and their arguments.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bench.cases.native import Run
from bench.cases.operators import looped

TOKENS, WIDTH, EXPERTS, K, VOCABULARY = 512, 2048, 128, 8, 151936
HEADS, HEAD = 16, 128
Case = tuple[Any, ...]
fused = torch.ops.npu


def halves(*shape: int) -> Tensor:
    return torch.randn(shape).bfloat16()


def gating() -> Case:
    def plain(x: Tensor) -> Tensor:
        weights = x.softmax(1, torch.float32).topk(K).values
        return weights / weights.sum(1, keepdim=True)

    return lambda x: fused.npu_moe_gating_top_k(x, K, renorm=1), plain, halves(TOKENS, EXPERTS)


def permute() -> Case:
    def plain(x: Tensor, experts: Tensor) -> tuple[Tensor, Tensor]:
        order = experts.flatten().argsort(stable=True)
        return x.index_select(0, order // K), order.argsort()

    experts = torch.randint(EXPERTS, (TOKENS, K))
    return lambda *args: fused.npu_moe_token_permute(*args), plain, halves(TOKENS, WIDTH), experts


def unpermute() -> Case:
    def plain(rows: Tensor, index: Tensor, weights: Tensor) -> Tensor:
        return (rows.index_select(0, index).view(TOKENS, K, WIDTH) * weights[..., None]).sum(1)

    args = halves(TOKENS * K, WIDTH), torch.randperm(TOKENS * K).int(), halves(TOKENS, K)
    return lambda *args: fused.npu_moe_token_unpermute(*args), plain, *args


def sampling(k: int) -> Case:
    def plain(logits: Tensor, p: Tensor, _: Tensor) -> Tensor:
        values, order = logits.topk(k)
        probabilities = values.softmax(1)
        values = values.masked_fill(probabilities.cumsum(1) - probabilities >= p[0], -torch.inf)
        return torch.full_like(logits, -torch.inf).scatter(1, order, values)

    args = 3 * torch.randn(4, VOCABULARY), torch.full([4], 0.9), torch.full([4], k).int()
    return lambda *args: fused.npu_top_k_top_p(*args), plain, *args


def cache() -> Case:
    def plain(key: Tensor, value: Tensor, keys: Tensor, values: Tensor, slots: Tensor) -> None:
        keys.flatten(0, 1).index_copy_(0, slots, key)
        values.flatten(0, 1).index_copy_(0, slots, value)

    tokens = [halves(TOKENS, 8, HEAD) for _ in range(2)]
    caches = [halves(32, 128, 8, HEAD) for _ in range(2)]
    args = *tokens, *caches, torch.randperm(32 * 128)[:TOKENS]
    return lambda *args: fused.npu_scatter_pa_kv_cache(*args, cache_mode="Norm"), plain, *args


def cross_entropy() -> Case:
    def with_gradient(loss: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Any]:
        return lambda x, target: torch.autograd.grad(loss(x.requires_grad_(), target), x)

    ours = with_gradient(lambda x, target: fused.npu_cross_entropy_loss(x, target)[0])
    args = halves(256, 32000), torch.randint(32000, (256,))
    return ours, with_gradient(functional.cross_entropy), *args


def delta_rule() -> Case:
    """One token for each of 8 sequences."""

    def ours(q: Tensor, k: Tensor, v: Tensor, state: Tensor, *rest: Tensor) -> Any:
        names = "beta", "g", "actual_seq_lengths", "ssm_state_indices"
        settings = dict(zip(names, rest, strict=True))
        return fused.npu_recurrent_gated_delta_rule(q, k, v, state, scale=1.0, **settings)

    def plain(q: Tensor, k: Tensor, v: Tensor, state: Tensor, *rest: Tensor) -> Tensor:
        beta, g = (x[..., None, None] for x in rest[:2])
        key, wide = k.float()[..., None], state * g.exp()
        wide += beta * (v[..., None] - wide @ key) * key.mT
        state.copy_(wide)
        return wide @ q.float()[..., None]

    tokens = [functional.normalize(halves(8, HEADS, HEAD), dim=2) for _ in range(3)]
    gates = torch.rand(8, HEADS).bfloat16(), -torch.rand(8, HEADS)
    lists = torch.ones(8).int(), torch.arange(8).int()
    return ours, plain, *tokens, halves(8, HEADS, HEAD, HEAD), *gates, *lists


CASES: dict[str, Callable[[], Case]] = {
    "gating": gating,
    "permute": permute,
    "unpermute": unpermute,
    "top-k and top-p": lambda: sampling(50),
    "top-p": lambda: sampling(VOCABULARY),
    "cache write": cache,
    "cross-entropy": cross_entropy,
    "delta rule": delta_rule,
}


def layer(device: str, name: str) -> Run:
    torch.manual_seed(0)
    ours, plain, *args = CASES[name]()
    function, args = ours if device == "npu" else plain, [arg.to(device) for arg in args]
    return looped(device, lambda: function(*args))
