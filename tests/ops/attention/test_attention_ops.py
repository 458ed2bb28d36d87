"""Attention and rotary embedding, with their gradients."""

import functools
import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torch_npu
from harness import FLOATS, aclnn, assert_close, compare, fails, rand

from tests.ops.attention.reference import SCALE, arrange, attend, operands, outside_band, triangle


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("masking", ["none", "causal", "mask"])
@pytest.mark.parametrize(
    "sizes", [(2, 4, 2, 37, 45, 24), (1, 1, 1, 530, 530, 8), (2, 2, 2, 1, 200, 70, 9)]
)
def test_scaled_dot_product_attention(sizes, masking, dtype):
    mask = None
    if masking == "mask":
        mask = rand(sizes[0], 1, sizes[3], sizes[4]) > 0
        mask[0, 0, 0] = False
    compare(
        F.scaled_dot_product_attention,
        *operands(*sizes, dtype=dtype),
        attn_mask=mask,
        is_causal=masking == "causal",
        enable_gqa=True,
        grad=True,
    )


@pytest.mark.parametrize("layout", ["BSH", "SBH", "BSND", "BNSD"])
def test_fusion_attention_with_a_bias_in_a_band(layout):
    def function(q, k, v, bias):
        q, k, v = (arrange(x, layout) for x in (q, k, v))
        options = {"scale": SCALE, "pre_tockens": 30, "next_tockens": 3, "sparse_mode": 4}
        options["atten_mask"] = triangle().npu()
        return torch_npu.npu_fusion_attention(q, k, v, 4, layout, pse=bias, **options)[0]

    def reference(q, k, v, bias):
        return arrange(attend(q, k, v, bias * SCALE, outside_band(70, 110, 30, 3, 40)), layout)

    bias = rand(1, 4, 70, 110)
    compare(function, *operands(2, 4, 2, 70, 110, 12, 20), bias, grad=True, reference=reference)


@pytest.mark.parametrize("kind", ["null", "inverted"])
def test_the_mask_decides_and_not_the_mode(kind):
    def function(*qkv):
        mask = ~triangle().npu() if kind == "inverted" else None
        options = {"scale": SCALE, "atten_mask": mask, "sparse_mode": 3}
        return torch_npu.npu_fusion_attention(*qkv, 2, "BNSD", **options)[0]

    hidden = ~outside_band(70, 110, 999, 0, 40) if kind == "inverted" else None
    reference = functools.partial(attend, hidden=hidden)
    compare(function, *operands(2, 2, 1, 70, 110, 12), grad=True, reference=reference)


@pytest.mark.parametrize("mode", [5, 6])
def test_a_prefix_is_seen_by_every_query(mode):
    prefix = [25, 45]
    hidden = outside_band(40, 50, 99, 0, 10) & (
        torch.arange(50) >= torch.tensor(prefix).view(2, 1, 1, 1)
    )
    mask = torch.cat((triangle(), (torch.arange(2048) >= 1024).expand(1024, -1)))

    def function(*qkv):
        options = {"scale": SCALE, "atten_mask": (mask if mode == 6 else hidden).npu()}
        options |= {"sparse_mode": mode, "prefix": prefix}
        return torch_npu.npu_fusion_attention(*qkv, 2, "BNSD", **options)[0]

    reference = functools.partial(attend, hidden=hidden)
    compare(function, *operands(2, 2, 1, 40, 50, 12), grad=True, reference=reference)


def test_dropout_draws_the_same_mask_for_the_gradient():
    q, k, _ = (x.npu() for x in operands(1, 2, 2, 50, 60, 8))
    identity = torch.eye(60).expand(1, 2, 60, 60).npu().requires_grad_()
    weights = F.scaled_dot_product_attention(q, k, identity, dropout_p=0.25, scale=SCALE)
    kept = weights.detach().cpu() != 0
    assert 0.7 < kept.float().mean() < 0.8
    assert_close(weights, attend(q.cpu(), k.cpu(), identity.detach().cpu(), keep=kept / 0.75))
    (gradient,) = torch.autograd.grad(weights.sum(), identity)
    assert_close(gradient[..., 0], weights.detach().cpu().sum(2))


@pytest.mark.parametrize("version", ["", "V4", "V4 with a seed"])
def test_training_with_a_known_dropout_mask(version):
    q, k, _ = inputs = operands(2, 2, 1, 21, 131, 16)
    hidden, dy, scores_shape = rand(21, 131) > 2, rand(2, 2, 21, 16), (2, 2, 21, 131)
    seed = 7, 12
    bits = aclnn.DropoutGenMaskV2(scores_shape, 0.5, *seed, torch.float32, torch.empty(1376).byte())
    keep = torch.from_numpy(np.unpackbits(bits.numpy(), count=4 * 21 * 131, bitorder="little"))
    keep = keep.view(scores_shape)
    masks = None, None if "seed" in version else bits, None, hidden
    options = SCALE, 0.5, 999, 999, 2, "BNSD"
    out, largest, total = torch.empty_like(q), torch.empty(2, 2, 21, 8), torch.empty(2, 2, 21, 8)
    saved = largest, total, None, out
    gradients = [torch.empty_like(x) for x in inputs]
    if version:
        rest = *[None] * 11, *options, 0, 0, 0, 1, "", *seed, *saved
        aclnn.FlashAttentionScoreV4(*inputs, *masks, *rest)
        rest = *[None] * 13, *options, "", 0, 0, 1, *seed, 0, *gradients, *[None] * 4
        aclnn.FlashAttentionScoreGradV4(*inputs, dy, *masks, *saved, *rest)
    else:
        rest = None, *options, 0, 0
        aclnn.FlashAttentionScore(*inputs, *masks, *rest, *saved)
        aclnn.FlashAttentionScoreGrad(*inputs, dy, *masks, *saved, *rest, *gradients, None)
        with fails("dropMask has 100 bytes"):
            aclnn.FlashAttentionScore(*inputs, None, bits[:100], None, None, *rest, *saved)
        with fails("dropMask is null", 161001):
            aclnn.FlashAttentionScore(*inputs, None, None, None, None, *rest, *saved)

    scores = (q @ k.mT * SCALE).masked_fill(hidden, -torch.inf)
    assert_close(largest, scores.amax(-1, keepdim=True).expand_as(largest))
    assert_close(largest + total.log(), scores.logsumexp(-1, keepdim=True).expand_as(total))
    expected = attend(*(x.requires_grad_() for x in inputs), hidden=hidden, keep=keep / 0.5)
    assert_close((out, gradients), (expected, torch.autograd.grad(expected, inputs, dy)))


def test_gradients_are_as_accurate_as_pytorch():
    inputs = [torch.randn(1, 2, 600, 64, generator=torch.manual_seed(seed)) for seed in range(4)]

    def gradients(place):
        *qkv, dy = (place(x).requires_grad_() for x in inputs)
        out = F.scaled_dot_product_attention(*qkv, is_causal=True)
        return torch.stack(torch.autograd.grad(out, qkv, dy)).cpu().double()

    exact = gradients(torch.Tensor.double)
    ours, theirs = (
        (gradients(place) - exact).flatten(1).norm(dim=1)
        for place in (lambda x: x.detach().npu(), torch.clone)
    )
    assert (ours < 2 * theirs).all()


@pytest.mark.parametrize("layout", ["BSH", "BSND", "BNSD", "BNSD_BSND", "BSH_NBSD"])
def test_fused_inference_layouts(layout):
    first, last = layout.split("_")[0], layout.split("_")[-1]

    def function(*qkv):
        options = {"num_heads": 4, "num_key_value_heads": 2, "scale": SCALE, "sparse_mode": 3}
        options["atten_mask"] = triangle().npu()
        qkv = (arrange(x, first) for x in qkv)
        return torch_npu.npu_fused_infer_attention_score(*qkv, input_layout=layout, **options)[0]

    def reference(*qkv):
        return arrange(attend(*qkv, hidden=outside_band(9, 20, 99, 0, 11)), last)

    compare(function, *operands(2, 4, 2, 9, 20, 16, dtype=torch.float16), reference=reference)


@pytest.mark.parametrize("queries", [(3, 20, 0, 7), (1, 1, 0, 2)])
def test_fused_inference_on_packed_sequences(queries):
    keys = (5, 330, 4, 7)
    parts = [operands(1, 4, 2, *lengths, 16) for lengths in zip(queries, keys, strict=True)]
    q, k, v = (torch.cat(each, 2)[0].transpose(0, 1).npu() for each in zip(*parts, strict=True))
    out, log_sum = torch_npu.npu_fused_infer_attention_score(
        q,
        k,
        v,
        num_heads=4,
        num_key_value_heads=2,
        scale=SCALE,
        input_layout="TND",
        softmax_lse_flag=True,
        actual_seq_lengths=list(itertools.accumulate(queries)),
        actual_seq_lengths_kv=list(itertools.accumulate(keys)),
    )
    sums = [(q @ k.repeat_interleave(2, 1).mT * SCALE).logsumexp(-1, True) for q, k, _ in parts]
    for got, pieces in (out, [attend(*part) for part in parts]), (log_sum, sums):
        assert_close(got, torch.cat(pieces, 2)[0].transpose(0, 1))


def test_prompt_flash_attention():
    def function(q, k, v, bias, hidden):
        options = {"num_heads": 2, "scale_value": SCALE, "input_layout": "BNSD", "next_tokens": 2}
        return torch_npu.npu_prompt_flash_attention(
            q, k, v, pse_shift=bias, atten_mask=hidden, **options
        )

    def reference(q, k, v, bias, hidden):
        return attend(q, k, v, bias, hidden[:, None, :20, :30] | outside_band(20, 30, 99, 2))

    qkv = operands(3, 2, 2, 20, 30, 16, dtype=torch.float16)
    compare(function, *qkv, rand(1, 2, 20, 30).half(), rand(3, 32, 32) > 1, reference=reference)


def test_incremental_flash_attention():
    lengths = [300, 17]

    def function(q, k, v, hidden):
        return torch_npu.npu_incre_flash_attention(
            *(arrange(x, "BSH") for x in (q, k, v)),
            atten_mask=hidden,
            actual_seq_lengths=lengths,
            num_heads=6,
            num_key_value_heads=2,
            scale_value=SCALE,
        )

    def reference(q, k, v, hidden):
        hidden = hidden | (torch.arange(320) >= torch.tensor(lengths)[:, None])
        return arrange(attend(q, k, v, hidden=hidden[:, None, None]), "BSH")

    qkv = operands(2, 6, 2, 1, 320, 32, dtype=torch.bfloat16)
    compare(function, *qkv, rand(2, 320) > 1, reference=reference)


@pytest.mark.parametrize("dtype", FLOATS)
def test_transform_bias_rescale_qkv(dtype):
    compare(
        torch._transform_bias_rescale_qkv, rand(2, 5, 36, dtype=dtype), rand(36, dtype=dtype), 3
    )


def rotate(x, cos, sin, mode):
    pairs = x.unflatten(
        -1, {"half": (1, 2, -1), "interleave": (-1, 2, 1), "quarter": (2, 2, -1)}[mode]
    )
    a, b = pairs.unbind(-2)
    return x * cos + torch.stack((-b, a), -2).flatten(-3) * sin


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("mode", ["half", "interleave"])
def test_rotary_mul(mode, dtype):
    x, cos, sin = (rand(n, 5, n, 44, dtype=dtype) for n in (3, 1, 1))
    compare(torch_npu.npu_rotary_mul, x, cos, sin, mode, grad=True, reference=rotate)
    tables = cos.npu(), sin.npu()

    def turn(function, tables, x):
        return function(x, *tables, mode)

    reference = functools.partial(turn, rotate, (cos.float(), sin.float()))
    function = functools.partial(turn, torch_npu.npu_rotary_mul, tables)
    compare(function, x, grad=True, reference=reference)


@pytest.mark.parametrize("mode", ["half", "interleave", "quarter"])
def test_apply_rotary_pos_emb(mode):
    q, k, cos, sin = (rand(2, 5, heads, 24) for heads in (4, 2, 1, 1))
    expected = rotate(q, cos, sin, mode), rotate(k, cos, sin, mode)
    tensors = (x.npu() for x in (q, k, cos, sin))
    assert_close(torch_npu.npu_apply_rotary_pos_emb(*tensors, "BSND", mode), expected)
    if mode == "half":
        assert_close(aclnn.ApplyRotaryPosEmb(q, k, cos, sin, 1), expected)


def test_rotary_mode_3_gathers_the_even_elements_first():
    x, cos, sin = inputs = [rand(n, 5, n, 12).requires_grad_() for n in (3, 1, 1)]
    expected = rotate(torch.cat((x[..., ::2], x[..., 1::2]), -1), cos, sin, "half")
    dy = rand(*x.shape)
    gradients = torch.autograd.grad(expected, inputs, dy)
    x, cos, sin = (each.detach() for each in inputs)
    assert_close(aclnn.RotaryPositionEmbedding(x, cos, sin, 3, torch.empty_like(x)), expected)
    outputs = (torch.empty_like(each) for each in (x, cos, sin))
    assert_close(aclnn.RotaryPositionEmbeddingGrad(dy, cos, sin, x, 3, *outputs), gradients)
