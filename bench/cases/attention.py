"""Attention for large models: one operator on "npu", and its definition on "cpu"."""

import torch
from torch.nn import functional

from bench.cases.native import Run
from bench.cases.operators import looped, values


def int8_cache(device: str, keys: int) -> Run:
    """One token of four sequences, with 32 heads on 8."""
    q = values(device, 4, 32, 1, 128, dtype="bfloat16")
    k, v = values(device, 2, 4, 8, keys, 128, dtype="int8")
    scale = values(device, 2, 8, 1, 128, dtype="bfloat16") / 100
    if device == "cpu":
        attend = functional.scaled_dot_product_attention
        return looped(device, lambda: attend(q, k * scale[0], v * scale[1], enable_gqa=True))
    options = {"num_heads": 32, "num_key_value_heads": 8, "input_layout": "BNSD"}
    fused = torch.ops.npu.npu_fused_infer_attention_score
    return looped(device, lambda: fused(q, k, v, antiquant_scale=scale, **options))


def selected(device: str, tokens: int, chosen: int) -> Run:
    """128 heads of latent attention, each token to its own keys out of 8,192."""
    q, k = (values(device, 1, *x, 576, dtype="bfloat16") for x in ((tokens, 128), (8192, 1)))
    entries = values("cpu", tokens, 8192).argsort()[:, :chosen].int().to(device)
    if device == "cpu":

        def define() -> torch.Tensor:
            keys = k[0, :, 0][entries]
            return (q[0] @ keys.mT * 0.04).softmax(-1) @ keys[..., :512]

        return looped(device, define)
    (q, q_rope), (k, k_rope) = ([y.contiguous() for y in x.split(512, -1)] for x in (q, k))
    options = {"query_rope": q_rope, "key_rope": k_rope, "sparse_mode": 0}
    fused = torch.ops.npu.npu_sparse_flash_attention
    return looped(device, lambda: fused(q, k, k, entries[None, :, None], 0.04, **options))


def indexer(device: str, tokens: int, keys: int) -> Run:
    """The best 2,048 keys for each token, by 64 heads."""
    shapes = ((1, tokens, 64, 128), (1, keys, 1, 128), (1, tokens, 64))
    q, k, weights = (values(device, *shape, dtype="bfloat16") for shape in shapes)
    if device == "cpu":
        return looped(
            device, lambda: (weights[..., None, :] @ (q @ k[0, :, 0].T).relu()).topk(2048)
        )
    return looped(device, lambda: torch.ops.npu.npu_lightning_indexer(q, k, weights, sparse_mode=0))


def rotation(device: str, tokens: int) -> Run:
    """32 and 8 heads, by rows of a table."""
    xs = [values(device, tokens, heads * 128, dtype="bfloat16") for heads in (32, 8)]
    table, positions = (
        values(device, tokens, 128, dtype="bfloat16"),
        torch.arange(tokens).to(device),
    )
    if device != "cpu":
        return looped(device, lambda: torch.ops.npu.npu_mrope(positions, *xs, table, 128))

    def define() -> None:
        cos, sin = table[positions, None].chunk(2, -1)
        for a, b in (x.view(tokens, -1, 128).chunk(2, -1) for x in xs):
            torch.cat((a * cos - b * sin, b * cos + a * sin), -1)

    return looped(device, define)
