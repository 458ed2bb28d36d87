"""Inference on quantized, padded, shared and listed caches, and with quantized outputs."""

import pytest
import torch
import torch_npu
from harness import Narrow, aclnn, assert_close, fails, rand
from torch.utils._pytree import tree_map_only

from tests.ops.attention.reference import (
    SCALE,
    arrange,
    attend,
    levels,
    on_npu,
    operands,
    outside_band,
    paginate,
    triangle,
)

BATCH, HEADS, KEY_HEADS, KEYS, DEPTH, PAGE = 2, 4, 2, 128, 32, 32
FEW_AND_MANY = pytest.mark.parametrize("queries", [1, 70])


def infer(q, k, v, layout="BNSD", **options):
    heads = {"num_heads": HEADS, "num_key_value_heads": KEY_HEADS}
    function = on_npu(torch_npu.npu_fused_infer_attention_score)
    return function(q, k, v, input_layout=layout, scale=SCALE, **heads, **options)[0]


def query(queries):
    return rand(BATCH, HEADS, queries, DEPTH, low=-1, high=1)


def scales(*shape):
    return rand(*shape, low=0.005, high=0.02)


def pack_words(x):
    nibbles = (x.long() & 15).unflatten(-1, (-1, 8)) << torch.arange(0, 32, 4)
    return nibbles.sum(-1).to(torch.int32)


@FEW_AND_MANY
@pytest.mark.parametrize("is_paged", [False, True])
@pytest.mark.parametrize(
    ("mode", "shape", "given"),
    [
        (0, (1, 1, 1, 1), (1,)),
        (0, (1, KEY_HEADS, 1, DEPTH), (KEY_HEADS * DEPTH,)),
        (1, (BATCH, 1, KEYS, 1), (1, BATCH, KEYS)),
        (2, (1, KEY_HEADS, 1, 1), (KEY_HEADS,)),
        (3, (BATCH, KEY_HEADS, KEYS, 1), (BATCH, KEY_HEADS, KEYS)),
    ],
)
def test_each_mode_of_scaling(queries, is_paged, mode, shape, given):
    q, options, caches, values = query(queries), {}, [], []
    for name in ("key", "value"):
        x, scale, offset = levels(BATCH, KEY_HEADS, KEYS, DEPTH), scales(*shape), rand(*shape)
        values.append((x + offset) * scale)
        caches.append(x)
        options[f"{name}_antiquant_scale"] = scale.view(given)
        options[f"{name}_antiquant_offset"] = offset.view(given)
        options[f"{name}_antiquant_mode"] = mode
    if is_paged:
        table, *caches = paginate(PAGE, *caches)
        options |= {"block_table": table, "block_size": PAGE, "actual_seq_lengths_kv": [KEYS]}
    assert_close(infer(q, *caches, **options), attend(q, *values), 1e-4)


@pytest.mark.parametrize(("mode", "heads"), [(4, 1), (5, KEY_HEADS)])
def test_scales_in_the_pages_of_a_cache_in_runs(mode, heads):
    q, x, scale = query(3), levels(BATCH, KEY_HEADS, KEYS, DEPTH), scales(BATCH, heads, KEYS, 1)
    table, cache, paged = paginate(PAGE, x, scale)
    cache = cache.unflatten(-1, (-1, 16)).transpose(2, 3).contiguous()
    options = {"block_table": table, "block_size": PAGE, "actual_seq_lengths_kv": [100]}
    for name in ("key", "value"):
        options |= {f"{name}_antiquant_scale": paged.squeeze(), f"{name}_antiquant_mode": mode}
    seen = (x * scale)[:, :, :100]
    assert_close(infer(q, cache, cache, **options), attend(q, seen, seen), 1e-4)


@FEW_AND_MANY
def test_float_caches_and_ropes_in_runs(queries):
    q, k, v = operands(BATCH, HEADS, KEY_HEADS, queries, KEYS, 48, 32, torch.float16)
    table, *caches = paginate(PAGE, k[..., :32], v, k[..., 32:])
    key, value, rope = (x.unflatten(-1, (-1, 16)).transpose(2, 3).contiguous() for x in caches)
    options = {"block_table": table, "block_size": PAGE, "actual_seq_lengths_kv": [KEYS]}
    out = infer(q[..., :32], key, value, query_rope=q[..., 32:], key_rope=rope, **options)
    assert_close(out, attend(q.float(), k.float(), v.float()))


@FEW_AND_MANY
@pytest.mark.parametrize("layout", ["BNSD", "BSH"])
def test_int4_in_words_with_one_scale_tensor(queries, layout):
    q, x = query(queries), levels(2, BATCH, KEY_HEADS, KEYS, DEPTH) // 16
    scale, offset = scales(2, KEY_HEADS, 1, DEPTH) * 16, rand(2, KEY_HEADS, 1, DEPTH)
    k, v = (arrange(pack_words(half), layout) for half in x)
    out = infer(arrange(q, layout), k, v, layout, antiquant_scale=scale, antiquant_offset=offset)
    assert_close(out, arrange(attend(q, *((x + offset[:, None]) * scale[:, None])), layout), 1e-4)


def test_float4_with_a_scale_for_each_group():
    q, codes = query(2), levels(BATCH, KEY_HEADS, 5, DEPTH).to(torch.uint8) & 15
    scale = (2.0 ** rand(BATCH, KEY_HEADS, 5, 2).round().clamp(max=0)).to(torch.float8_e8m0fnu)
    magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    x = torch.cat((magnitudes, -magnitudes))[codes.long()] * scale.float().repeat_interleave(16, -1)
    cache = [Narrow(codes[..., ::2] | codes[..., 1::2] << 4, 40, codes.shape, codes.stride())]
    scaling = (scale, None, scale, None, None, None, None)
    options = (HEADS, SCALE, 0, 0, "BNSD", KEY_HEADS, 0, 0, 0, 0, False, 6, 6)
    out = aclnn.FusedInferAttentionScoreV2(
        q, cache, cache, *[None] * 14, *scaling, *options, torch.empty_like(q), None
    )
    assert_close(out, attend(q, x, x), 1e-4)


def test_incremental_attention_on_int8_gives_int8():
    q, x = query(1).half(), levels(2, BATCH, KEY_HEADS, KEYS, DEPTH)
    scale = scales(2, KEY_HEADS, 1, DEPTH).half()
    factor, offset = rand(HEADS, DEPTH, low=50, high=900), rand(HEADS, DEPTH)
    out = on_npu(torch_npu.npu_incre_flash_attention)(
        q,
        *x,
        antiquant_scale=scale,
        quant_scale2=factor,
        quant_offset2=offset,
        num_heads=HEADS,
        num_key_value_heads=KEY_HEADS,
        scale_value=SCALE,
        input_layout="BNSD",
    )
    exact = attend(q.float(), *(x * scale.float()[:, None])) * factor[:, None] + offset[:, None]
    assert out.dtype == torch.int8
    assert (out.cpu() - exact.clamp(-128, 127)).abs().max() < 0.501


@pytest.mark.parametrize("is_encoded", [False, True])
def test_a_prompt_all_in_int8(is_encoded):
    q, k, v = levels(3, 1, 2, 5, DEPTH)
    given = [torch.tensor([x]) for x in (2.0**-13, 127.0, 2.0**-14)]
    if is_encoded:
        given[0], given[2] = (given[i].view(torch.int32).long() for i in (0, 2))
    options = (2, SCALE, 0, 0, "BNSD", 2, 0, 0, torch.empty(q.shape))
    out = aclnn.PromptFlashAttentionV3(q, k, v, *[None] * 4, *given, None, None, *options)
    assert_close(out, attend(q * 2.0**-13, k.float(), v * 127.0 * 2**-14), 1e-4)


def test_the_scales_of_latent_attention_also_apply_to_the_rope():
    q, k = levels(BATCH, HEADS, 2, DEPTH), levels(BATCH, 1, KEYS, DEPTH)
    ropes = [(rand(*x.shape[:3], 16) * 30).bfloat16() for x in (q, k)]
    of_query, of_key = scales(BATCH, HEADS, 2), scales(1)
    out = on_npu(torch_npu.npu_fused_infer_attention_score_v2)(
        *(q, k, k),
        query_rope=ropes[0],
        key_rope=ropes[1],
        dequant_scale_query=of_query,
        dequant_scale_key=of_key,
        dequant_scale_value=of_key,
        query_quant_mode=3,
        num_query_heads=HEADS,
        num_key_value_heads=1,
        softmax_scale=SCALE,
        input_layout="BNSD",
    )[0]
    whole = [torch.cat((x, rope.float()), -1) for x, rope in zip((q, k), ropes, strict=True)]
    assert_close(out, attend(whole[0] * of_query[..., None], whole[1] * of_key, k * of_key))


@FEW_AND_MANY
@pytest.mark.parametrize("shared", [0, 37, 110])
def test_a_shared_prefix_comes_before_each_sequence(queries, shared):
    q, k, v = operands(BATCH, HEADS, KEY_HEADS, queries, KEYS, DEPTH)
    _, *prefix = operands(1, HEADS, KEY_HEADS, 1, 110, DEPTH)
    options = {"key_shared_prefix": prefix[0], "value_shared_prefix": prefix[1]}
    options |= {"atten_mask": triangle(), "sparse_mode": 3, "actual_seq_lengths_kv": [90, 128]}
    out = infer(q, k, v, actual_shared_prefix_len=[shared], **options)
    for b, used in enumerate((90, 128)):
        pairs = zip(prefix, (k, v), strict=True)
        joined = [torch.cat((p[:, :, :shared], x[b, None, :, :used]), 2) for p, x in pairs]
        hidden = outside_band(queries, shared + used, 999, 0, shared + used - queries)
        assert_close(out[b, None], attend(q[b, None], *joined, hidden=hidden))


@FEW_AND_MANY
def test_padded_sequences_keep_their_places_in_the_mask(queries):
    q, k, v = operands(BATCH, HEADS, KEY_HEADS, queries, KEYS, DEPTH)
    mask, rows, columns = rand(BATCH, 1, queries, KEYS) > 1, (60, 9), (100, 126)
    options = {"query_padding_size": torch.tensor([2]), "kv_padding_size": torch.tensor([3])}
    if queries > 1:
        options["actual_seq_lengths"] = rows
    out = infer(q, k, v, atten_mask=mask, actual_seq_lengths_kv=columns, **options)
    hidden = torch.ones_like(mask)  # the second sequence does not fit, so it sees nothing
    seen = (0, 0, slice(8, 68) if queries > 1 else slice(1), slice(25, 125))
    hidden[seen] = mask[seen]
    assert_close(out, attend(q, k, v, hidden=hidden))


@pytest.mark.parametrize("lengths", [None, [3, 2]])
def test_the_first_versions_and_a_tensor_for_each_batch(lengths):
    q, k, v = operands(2, 2, 2, 2, 6, 4)
    lists = [[x[:1], x[1:, :, :4]] for x in (k, v)]
    options = (2, SCALE, 0, 0, "BNSD", 2, 0, 0, 0, 0, False, torch.empty_like(q), None)
    out = aclnn.FusedInferAttentionScore(
        q, *lists, None, None, None, lengths, *[None] * 10, *options
    )
    hidden = torch.arange(6) >= torch.tensor(lengths or [6, 4]).view(2, 1, 1, 1)
    assert_close(out, attend(q, k, v, hidden=hidden))
    out = aclnn.PromptFlashAttention(q, k, v, None, None, None, *options[:6], out)
    assert_close(out, attend(q, k, v))
    with fails("actualSeqLengthsKv is 5"):
        aclnn.FusedInferAttentionScore(q, *lists, None, None, None, [5], *[None] * 10, *options)


@pytest.mark.parametrize("layout", ["BNSD", "TND"])
def test_a_tree_masks_the_last_keys(layout):
    q, k, v = operands(BATCH, HEADS, KEY_HEADS, 5, 100, DEPTH)
    tree = rand(BATCH, 5, 5) > 0
    expected = attend(q, k, v, hidden=torch.nn.functional.pad(tree, (95, 0))[:, None])
    options = {"atten_mask": tree, "sparse_mode": 9}
    if layout == "TND":
        packed = [q, k, v, expected]
        q, k, v, expected = tree_map_only(
            torch.Tensor, lambda x: arrange(x, "BSND").flatten(0, 1), packed
        )
        options |= {"atten_mask": tree.flatten(), "actual_seq_lengths": [5, 10]}
        options["actual_seq_lengths_kv"] = [100, 200]
    assert_close(infer(q, k, v, layout, **options), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "key.* has type int8, which needs an antiquant scale"),
        ({"antiquant_scale": torch.ones(3)}, "first dimension must be 2"),
        ({"antiquant_scale": torch.ones(2, 5)}, "antiquantScale has shape .5., but must have one"),
        ({"antiquant_scale": torch.ones(2, BATCH, 9), "antiquant_mode": 1}, "its mode says"),
    ],
)
def test_bad_scales_are_refused(options, message):
    x = levels(BATCH, KEY_HEADS, KEYS, DEPTH)
    with pytest.raises(RuntimeError, match=message):
        infer(query(1), x, x, **options)
        torch.npu.synchronize()
