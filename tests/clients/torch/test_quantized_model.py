"""A small W8A8 model through torch-npu's quantized operators, beside the same in plain PyTorch."""

import pytest
import torch
import torch.nn.functional as F
import torch_npu

WIDTH, HIDDEN, EXPERTS, LAYERS, VOCABULARY = 64, 96, 4, 2, 160


def quantize(x, dim):
    scale = x.abs().amax(dim, keepdim=True) / 127
    return (x / scale).round().char(), scale.squeeze(dim)


def linear(*shape):
    return quantize(torch.randn(*shape) / shape[-2] ** 0.5, -2)


class Plain:
    """Weights are dequantized, and rows are too after rounding, unless `rounds` is off."""

    def __init__(self, rounds):
        self.rounds = rounds

    def place(self, x):
        return x

    def project(self, x, weight, scale):
        if self.rounds:
            levels, step = quantize(x.float(), -1)
            x = levels * step[:, None]
        return x.float() @ (weight * scale)

    def dense(self, x, weights):
        return self.project(x, *weights).half()

    def experts(self, x, sizes, up, down):
        results = []
        for e, rows in enumerate(x.split(sizes.tolist())):
            gate, value = self.project(rows, up[0][e], up[1][e]).chunk(2, -1)
            results.append(self.project(F.silu(gate) * value, down[0][e], down[1][e]))
        return torch.cat(results).half()


class Quantized:
    def __init__(self, in_tiles):
        self.in_tiles = in_tiles

    def place(self, x):
        is_tiled = self.in_tiles and x.dtype == torch.int8
        return torch_npu.npu_format_cast(x.npu(), 29) if is_tiled else x.npu()

    def dense(self, x, weights):
        levels, step = torch_npu.npu_dynamic_quant(x)
        return torch_npu.npu_quant_matmul(
            levels, *weights, pertoken_scale=step, output_dtype=torch.float16
        )

    def experts(self, x, sizes, up, down):
        levels, step = torch_npu.npu_dynamic_quant(x)
        ends = sizes.cumsum(0)
        levels, step, _ = torch_npu.npu_grouped_matmul_swiglu_quant(
            levels, up[0], ends, up[1], step
        )
        return torch_npu.npu_grouped_matmul(
            [levels],
            [down[0]],
            scale=[down[1]],
            per_token_scale=[step],
            group_list=ends,
            split_item=2,
            group_type=0,
            output_dtype=torch.float16,
        )[0]


def logits(ops, tokens):
    """A decoder whose experts go by the token, so that rounding cannot change a route."""
    torch.manual_seed(0)

    def weights(*shape):
        return [ops.place(part) for part in linear(*shape)]

    def norm(x):
        return (x.float() * x.float().square().mean(-1, keepdim=True).rsqrt()).half()

    order = ops.place((tokens % EXPERTS).argsort(stable=True))
    sizes = ops.place((tokens % EXPERTS).bincount(minlength=EXPERTS))
    mask = ops.place(torch.full((len(tokens),) * 2, -torch.inf).triu(1))
    x = ops.place(torch.randn(VOCABULARY, WIDTH).half()[tokens])
    for _ in range(LAYERS):
        q, k, v = ops.dense(norm(x), weights(WIDTH, 3 * WIDTH)).float().chunk(3, -1)
        mixed = (q @ k.T / WIDTH**0.5 + mask).softmax(-1) @ v
        x = x + ops.dense(mixed.half(), weights(WIDTH, WIDTH))
        up, down = weights(EXPERTS, WIDTH, 2 * HIDDEN), weights(EXPERTS, HIDDEN, WIDTH)
        x = x.index_add(0, order, ops.experts(norm(x)[order], sizes, up, down))
    return ops.dense(norm(x), weights(WIDTH, VOCABULARY)).float().cpu()


@pytest.mark.parametrize("in_tiles", [False, True])
@pytest.mark.parametrize("count", [1, 37])
def test_w8a8_decoder(in_tiles, count):
    tokens = torch.randint(VOCABULARY, (count,), generator=torch.Generator().manual_seed(1))
    torch.npu.config.allow_internal_format = in_tiles
    try:
        got = logits(Quantized(in_tiles), tokens)
    finally:
        torch.npu.config.allow_internal_format = False

    def distance(rounds):
        want = logits(Plain(rounds), tokens)
        return (got - want).norm() / want.norm()

    # A last bit can move a level, so even the model that rounds is matched only so far.
    assert distance(rounds=True) < 0.01
    assert distance(rounds=False) < 0.03
