"""Joining results, short biases, quantized training, and attention over triples."""

import pytest
import torch
import torch_npu
from harness import aclnn, assert_close, compare, fails, rand

from tests.ops.attention.reference import (
    SCALE,
    arrange,
    attend,
    on_npu,
    operands,
    outside_band,
    triangle,
)


def test_joining_by_log_sums():
    scores, v = rand(5, 3, 4), rand(3, 4, 8)
    scores[0, 1] = scores[1] = -torch.inf
    outs = list(torch.einsum("rpk,pkd->prd", torch._safe_softmax(scores, -1), v))
    sums = list(scores.logsumexp(-1).T)
    whole = scores.flatten(1)
    expected = torch._safe_softmax(whole, -1) @ v.flatten(0, 1), whole.logsumexp(-1)
    assert_close(aclnn.AttentionUpdate(sums, outs, 1, torch.empty(5, 8), torch.empty(5)), expected)
    with fails("the length of localOut is 2"):
        aclnn.AttentionUpdate(sums, outs[:2], 0, torch.empty(5, 8), None)


@pytest.mark.parametrize(("layout", "order"), [("SBH", ""), ("TND", ""), ("TND", "TND")])
def test_a_ring_joins_two_halves_of_the_keys(layout, order):
    q, k, v = operands(2, 2, 2, 3, 8, 4)

    def train(keys):
        xs = [
            arrange(x, "SBH" if layout == "SBH" else "BSND")
            for x in (q, k[:, :, keys], v[:, :, keys])
        ]
        options = {}
        if layout == "TND":
            length = xs[1].shape[1]
            options = {"actual_seq_qlen": [3, 6], "actual_seq_kvlen": [length, 2 * length]}
            xs, options["softmax_layout"] = [x.flatten(0, 1) for x in xs], order
        results = on_npu(torch_npu.npu_fusion_attention)(*xs, 2, layout, scale=SCALE, **options)
        return [x.cpu() for x in results[:3]]

    whole, halves = train(slice(8)), train(slice(5)) + train(slice(5, 8))
    outs = [torch.empty_like(x) for x in whole]
    assert_close(
        aclnn.RingAttentionUpdateV2(*halves, torch.tensor([3, 6]), layout, order, *outs), whole
    )
    if (layout, order) == ("TND", ""):
        with fails("running totals is 7", 507035):
            aclnn.RingAttentionUpdateV2(*halves, torch.tensor([3, 7]), layout, order, *outs)


@pytest.mark.parametrize(("layout", "tokens"), [("BNSD", 1100), ("TND", 50)])
def test_the_last_rows_of_a_bias_stand_for_all(layout, tokens):
    behind = (torch.arange(1100)[:, None] - torch.arange(1100)).clamp(min=0)
    bias = behind * rand(2, 2, 1, 1, low=-0.3, high=0)
    options = {"pse": bias[:, :, -1024:].npu(), "atten_mask": triangle().npu(), "sparse_mode": 2}

    def ours(*qkv):
        if layout == "BNSD":
            return torch_npu.npu_fusion_attention(*qkv, 2, layout, scale=SCALE, **options)[0]
        totals = dict.fromkeys(("actual_seq_qlen", "actual_seq_kvlen"), (tokens, 2 * tokens))
        packed = [x.transpose(1, 2).flatten(0, 1) for x in qkv]
        out = torch_npu.npu_fusion_attention(*packed, 2, layout, scale=SCALE, **options, **totals)
        return out[0].unflatten(0, (2, -1)).transpose(1, 2)

    def reference(*qkv):
        hidden = outside_band(tokens, tokens, tokens, 0)
        return attend(*qkv, bias[..., :tokens, :tokens] * SCALE, hidden)

    compare(ours, *operands(2, 2, 2, tokens, tokens, 4), grad=True, reference=reference)


@pytest.mark.parametrize(("layout", "queries", "keys"), [("BNSD", 3, 4), ("BSND", 130, 600)])
def test_training_on_levels_with_a_scale_for_each_block(layout, queries, keys):
    given, scales, values = [], [], []
    for tokens, block in ((queries, 128), (keys, 256), (keys, 512), (queries, 128)):
        x = rand(1, 2, tokens, 8).to(torch.float8_e4m3fn)
        scales.append(rand(1, 2, -(-tokens // block), 1, low=0.2, high=1))
        values.append(x.float() * scales[-1].repeat_interleave(block, 2)[:, :, :tokens])
        given.append(arrange(x, layout))
    expected = attend(*(x.requires_grad_() for x in values[:3]))
    options = (SCALE, 0, 0, 2, layout, 0)
    rows = [torch.empty(1, 2, queries, 1) for _ in range(2)]
    *rows, out = aclnn.QuantFlashAttentionScore(
        *given[:3], None, *scales[:3], None, *options, *rows, None, torch.empty(given[0].shape)
    )
    assert_close(out, arrange(expected, layout))
    outs = [torch.empty(x.shape) for x in given[:3]]
    gradients = aclnn.QuantFlashAttentionScoreGrad(
        *given, None, *rows, out, *scales, None, None, *options, 1, *outs
    )
    wanted = torch.autograd.grad(expected, values[:3], values[3])
    assert_close(gradients, [arrange(x, layout) for x in wanted], 1e-4)


def test_attention_over_triples():
    shapes = [(3, 4), (3, 5), (3, 5), (5, 4), (5, 4)]
    xs = [rand(1, 2, *shape, 2).requires_grad_() for shape in shapes]
    mask, dy = rand(1, 1, 3, 1, 5) > 1, rand(1, 2, 3, 4, 2)
    mask[0, 0, 0] = True
    keys, values = (xs[i][:, :, :, None] + xs[i + 2].transpose(2, 3)[:, :, None] for i in (1, 2))
    scores = ((xs[0][..., None, :] * keys).sum(-1) * SCALE).masked_fill(mask, -torch.inf)
    expected = (torch._safe_softmax(scores, -1)[..., None] * values).sum(-2)
    given = [x.detach() for x in xs]
    rows = [torch.empty(1, 2, 3, 4, 8) for _ in range(2)]
    results = aclnn.FusedFloydAttention(*given, mask, SCALE, *rows, torch.empty_like(dy))
    assert_close((results[0][..., 7], results[2]), (scores.amax(-1), expected))
    outs = [torch.empty_like(x) for x in given]
    gradients = aclnn.FusedFloydAttentionGrad(*given, dy, mask, *results, SCALE, *outs)
    assert_close(gradients, torch.autograd.grad(expected, xs, dy), 1e-4)
    with fails("attenMask has shape"):
        aclnn.FusedFloydAttention(*given, mask[..., :4], SCALE, *results)
