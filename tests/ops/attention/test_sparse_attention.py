"""Attention to selected keys, and the operators that select them."""

import itertools

import pytest
import torch
import torch_npu
from harness import aclnn, assert_close, fails, rand

from tests.ops.attention.reference import (
    SCALE,
    arrange,
    attend,
    levels,
    on_npu,
    operands,
    outside_band,
    paginate,
)

FAR = 2**62
# A case of a few hundred bytes, and one with several chunks of keys.
SIZES = pytest.mark.parametrize(("queries", "keys"), [(2, 8), (5, 608)])
LAYOUTS = pytest.mark.parametrize("layout", ["BSND", "TND"])


def lay(x, layout):
    """From the layout BNSD."""
    if layout == "TND":
        return arrange(x.detach(), "BSND").flatten(0, 1)
    return arrange(x.detach(), layout)


def totals(layout, *lengths):
    """For two sequences of each length."""
    return [[n, 2 * n] if layout == "TND" else None for n in lengths]


def on_device(lengths):
    return [x and torch.tensor(x, dtype=torch.int32) for x in lengths]


def like(*tensors):
    return [torch.full(x.shape, torch.nan) for x in tensors]


def select(key_heads, queries, keys, block):
    """Entries in the layout BNSD, the last of which is unused, and the keys that they hide."""
    blocks = -(-keys // block)
    entries = rand(2, key_heads, queries, blocks).argsort(-1)[..., : blocks * 3 // 4 + 1].int()
    entries[..., -1] = -1
    return entries, (entries[..., None] != torch.arange(keys) // block).all(-2)


def causal(queries, keys):
    return outside_band(queries, keys, keys, 0, keys - queries)


def statistics(scores):
    largest = scores.detach().amax(-1)
    return largest, (scores.detach() - largest[..., None]).exp().sum(-1)


def grouped(x, key_heads, layout):
    """From [batch, head, token]."""
    x = x.unflatten(1, (key_heads, -1)).mT
    return x.transpose(0, 1).flatten(1, 2) if layout == "TND" else x


@LAYOUTS
@pytest.mark.parametrize(("queries", "keys", "shape"), [(3, 5, (2, 2)), (150, 300, (64, 128))])
def test_a_mask_of_blocks(layout, queries, keys, shape):
    qkv = [x.requires_grad_() for x in operands(2, 2, 1, queries, keys, 4)]
    blocks = (rand(2, 2, -(-queries // shape[0]), -(-keys // shape[1])) > -1).to(torch.int8)
    shown = blocks.repeat_interleave(shape[0], 2).repeat_interleave(shape[1], 3)
    expected = attend(*qkv, hidden=shown[..., :queries, :keys] == 0)
    layout = layout.replace("BSND", "BNSD")
    given, dy = [lay(x, layout) for x in qkv], rand(*expected.shape)
    common = (blocks, None, shape, [queries] * 2, [keys] * 2)
    options = (None, layout, layout, 1, 0, SCALE, 0, 0, FAR, FAR, 1)
    outs = like(given[0], given[0][..., :1])
    assert_close(
        aclnn.BlockSparseAttention(*given, *common, *options, *outs)[0], lay(expected, layout)
    )
    gradients = aclnn.BlockSparseAttentionGrad(
        lay(dy, layout), *given, *outs, *common, *options[1:6], FAR, FAR, *like(*given)
    )
    assert_close(gradients, [lay(x, layout) for x in torch.autograd.grad(expected, qkv, dy)])
    with fails("must cover"):
        aclnn.BlockSparseAttention(*given, blocks[..., :1], *common[1:], *options, *outs)


@LAYOUTS
@SIZES
@pytest.mark.parametrize("block", [1, 3])
def test_attention_to_selected_keys(layout, queries, keys, block):
    q, k, v = (x.requires_grad_() for x in operands(2, 4, 2, queries, keys, 6, 4))
    entries, hidden = select(2, queries, keys, block)
    hidden = (hidden | causal(queries, keys)).repeat_interleave(2, 1)
    expected, dy = attend(q, k, v, hidden=hidden), rand(2, 4, queries, 4)
    scores = (q @ k.repeat_interleave(2, 1).mT * SCALE).masked_fill(hidden, -torch.inf)
    rows = [grouped(x, 2, layout) for x in statistics(scores)]

    def split(q, k, v):
        return [lay(x, layout) for x in (q[..., :4], k[..., :4], v, q[..., 4:], k[..., 4:])]

    given, entries = split(q, k, v), lay(entries, layout)
    middle = (*on_device(totals(layout, queries, keys)), *given[3:])
    options = (block, layout, layout, 3, FAR, FAR, 2, True)
    outs = like(given[0], *rows)
    aclnn.SparseFlashAttention(*given[:3], entries, SCALE, None, *middle, *options, *outs)
    assert_close(outs, [lay(expected, layout), *rows])
    options = (SCALE, block, layout, 3, FAR, FAR, True)
    gradients = aclnn.SparseFlashAttentionGrad(
        *given[:3], entries, lay(dy, layout), *outs, *middle, *options, *like(*given)
    )
    assert_close(gradients, split(*torch.autograd.grad(expected, (q, k, v), dy)))


def test_lengths_on_the_device_are_checked():
    q, entries = rand(2, 1, 4), torch.zeros(2, 1, 1, dtype=torch.int32)
    for lengths, message in (([2, 1], "entry 1 of the queries' running"), ([1, 3], "is 3")):
        middle = (*on_device((lengths, [1, 2])), None, None, 1, "TND", "TND", 0, FAR, FAR, 2, False)
        with fails(message, 507035):
            aclnn.SparseFlashAttention(q, q, q, entries, 1, None, *middle, *like(q), None, None)


@SIZES
@pytest.mark.parametrize(
    "dtype, stride", [(torch.int8, 1), (torch.float8_e4m3fn, 1), (torch.int8, 2)]
)
def test_a_paged_cache_that_holds_its_ropes_and_scales(queries, keys, dtype, stride):
    x, scale = levels(2, 1, keys, 8).to(dtype), rand(2, 1, keys, 2, low=0.005, high=0.02)
    q, rope = rand(2, 4, queries, 12).half(), rand(2, 1, keys, 4).half()
    table, cache = paginate(4, torch.cat([y.view(torch.int8) for y in (x, rope, scale)], -1))
    entries, hidden = select(1, queries, keys, 1)
    v = x.float() * scale.repeat_interleave(4, -1)
    expected = attend(q.float(), torch.cat((v, rope), -1), v, hidden=hidden | causal(queries, keys))
    q, cache, entries, expected = (
        lay(y, "BSND") for y in (q, cache.view(dtype), entries, expected)
    )
    cache = cache.view(torch.int8).repeat_interleave(stride, -1).view(dtype)[..., ::stride]
    middle = (None, None, table, None, *on_device([[keys] * 2]), SCALE, 2, 2, 1, "BSND", "PA_BSND")
    out = aclnn.KvQuantSparseFlashAttention(
        q, cache, cache, entries, *middle, 3, FAR, FAR, 2, 1, 4, 4, *like(expected)
    )
    assert_close(out, expected, 1e-4)


def test_latent_attention_through_torch_npu():
    q, k, _ = operands(2, 32, 1, 3, 608, 48, dtype=torch.float16)
    entries, hidden = select(1, 3, 608, 1)
    table, *caches = paginate(32, k[..., :32], k[..., 32:])
    key, rope = (lay(x, "BSND").npu() for x in caches)
    out = on_npu(torch_npu.npu_sparse_flash_attention)(
        *(lay(q[..., :32], "TND"), key, key, lay(entries, "TND"), SCALE),
        block_table=table,
        actual_seq_lengths_query=torch.tensor([3, 6]).int(),
        actual_seq_lengths_kv=torch.tensor([608, 608]).int(),
        query_rope=lay(q[..., 32:], "TND"),
        key_rope=rope,
        layout_query="TND",
        layout_kv="PA_BSND",
        sparse_mode=0,
    )[0]
    assert_close(out, lay(attend(q.float(), k.float(), k[..., :32].float(), hidden=hidden), "TND"))


def indexer(queries, keys):
    """A query, a key and weights, and their causal scores, all in the layout BNSD."""
    xs = [
        x.requires_grad_()
        for x in (*operands(2, 3, 1, queries, keys, 8)[:2], rand(2, 3, queries, 1))
    ]
    scores = ((xs[0] @ xs[1].mT).relu() * xs[2]).sum(1, keepdim=True)
    return xs, scores.masked_fill(causal(queries, keys), -torch.inf)


def lay_indexer(xs, layout):
    return [lay(xs[0], layout), lay(xs[1], layout), lay(xs[2], layout)[..., 0]]


def assert_best(entries, scores):
    """Near ties may come in either order."""
    best = scores.detach().sort(descending=True).values[..., : entries.shape[-1]]
    assert_close(
        scores.gather(-1, entries.long().clamp(min=0)).where(entries >= 0, -torch.inf), best
    )
    ordered = entries.sort().values
    assert ((ordered.diff() > 0) | (ordered[..., 1:] < 0)).all()
    return best


@LAYOUTS
@pytest.mark.parametrize(("queries", "keys", "count"), [(2, 8, 8), (5, 608, 40)])
def test_the_indexer_and_its_gradients(layout, queries, keys, count):
    xs, scores = indexer(queries, keys)
    given, lengths = lay_indexer(xs, layout), on_device(totals(layout, queries, keys))
    dy = rand(2, 1, queries, count)
    chosen = torch.zeros(dy.shape, dtype=torch.int32)
    entries, values = aclnn.LightningIndexer(
        *given,
        *lengths,
        None,
        layout,
        layout,
        count,
        3,
        FAR,
        FAR,
        True,
        lay(chosen, layout),
        *like(lay(dy, layout)),
    )
    assert_close(values, assert_best(entries, lay(scores, layout)))
    middle = (lay(dy, layout), entries, given[2], *lengths, 0, layout, 3, FAR, FAR, True)
    gradients = aclnn.LightningIndexerGrad(*given[:2], *middle, *like(*given))
    chosen = entries.view(2, 1, queries, count).long()
    wanted = torch.autograd.grad(scores.gather(-1, chosen.clamp(min=0)), xs, dy * (chosen >= 0))
    assert_close(gradients, lay_indexer(wanted, layout), 1e-4)


@SIZES
def test_the_indexer_of_levels_in_pages(queries, keys):
    q, k, weights = levels(2, 3, queries, 16), levels(2, 1, keys, 16), rand(2, 3, queries, 1)
    of_q, of_k = (rand(*x.shape[:3], 1, low=0.002, high=0.01).half() for x in (q, k))
    scores = (((q * of_q.float()) @ (k * of_k.float()).mT).relu() * weights).sum(1, keepdim=True)
    table, cache, of_cache = paginate(4, k, of_k)
    given = [
        *lay_indexer((q, cache, weights), "BSND"),
        *(lay(x, "BSND")[..., 0] for x in (of_q, of_cache)),
    ]
    options = (None, *on_device([[keys] * 2]), table, 0, 0, "BSND", "PA_BSND", 6, 0, FAR, FAR)
    entries = aclnn.QuantLightningIndexer(*given, *options, torch.zeros(2, queries, 1, 6).int())
    assert_best(entries, lay(scores, "BSND"))


@LAYOUTS
@SIZES
@pytest.mark.parametrize("is_sparse", [False, True])
def test_the_loss_of_an_indexer(layout, queries, keys, is_sparse):
    xs, scores = indexer(queries, keys)
    q, k, _ = operands(2, 4, 2, queries, keys, 6)
    entries, hidden = select(1, queries, keys, 1)
    hidden = hidden & is_sparse | causal(queries, keys)
    attention = (q @ k.repeat_interleave(2, 1).mT * SCALE).masked_fill(hidden, -torch.inf)
    target = attention.softmax(-1).mean(1, keepdim=True)
    logs = scores.masked_fill(hidden, -torch.inf).log_softmax(-1).masked_fill(hidden, 0)
    loss = (target.xlogy(target) - target * logs).sum()
    floored = (target * (target.clamp(min=1e-8) / logs.exp().clamp(min=1e-8)).log()).sum()
    given, lengths = lay_indexer(xs, layout), totals(layout, queries, keys)
    main = [lay(x, layout) for x in (q[..., :4], k[..., :4], q[..., 4:], k[..., 4:])]
    rows = [grouped(x, 2, layout) for x in statistics(attention)]
    rest, outs = (*main[2:], *lengths, SCALE, layout, 3, FAR, FAR), like(*given, loss[None])
    if is_sparse:
        aclnn.SparseLightningIndexerGradKLLoss(
            *main[:2], *given, lay(entries, layout), *rows, *rest, True, *outs
        )
    else:
        own = [grouped(x, 1, layout)[..., 0] for x in statistics(scores)]
        found = aclnn.DenseLightningIndexerSoftmaxLse(*given, *lengths, *rest[-4:], *like(*own))
        assert_close(found, own)
        aclnn.DenseLightningIndexerGradKLLoss(*main[:2], *given, *rows, *found, *rest, *outs)
    assert_close(outs, [*lay_indexer(torch.autograd.grad(loss, xs), layout), floored[None]], 1e-4)


def test_compressing_windows():
    x, weight = rand(19, 2, 3).requires_grad_(), rand(4, 2).requires_grad_()
    expected = torch.stack(
        [(x[at : at + 4] * weight[..., None]).sum(0) for at in (0, 2, 4, 12, 14)]
    )
    given, ends, dy = (x.detach(), weight.detach(), [9, 12, 19]), (4, 2, 0), rand(5, 2, 3)
    assert_close(aclnn.NsaCompress(*given, "TND", *ends, *like(dy)), expected)
    gradients = aclnn.NsaCompressGrad(dy, *given, *ends, "TND", *like(x, weight))
    assert_close(gradients, torch.autograd.grad(expected, (x, weight), dy))
    with fails("output has shape"):
        aclnn.NsaCompress(*given, "TND", *ends, *like(dy[1:]))


def test_only_a_finished_window_is_stored():
    x, weight, cache = rand(3, 2, 8, 3), rand(4, 2), rand(5, 2, 3)
    table, pages = paginate(4, x)
    table[2] = -1
    expected = cache.clone()
    expected[3] = (x[0, :, 2:6] * weight.T[..., None]).sum(1)
    given = (lay(pages, "BSND"), weight, torch.tensor([3, 1, 0]).int(), [6, 7, 2], table)
    assert_close(aclnn.NsaCompressWithCache(*given, "TND", 4, 2, 1, 4, cache), expected)


def importance(weights, key_heads, blocks, block=4, window=2):
    """The sizes are in strides."""
    weights = weights.unflatten(1, (key_heads, -1)).sum(2)
    sums = torch.zeros(*weights.shape[:3], blocks)
    for b, m, n in itertools.product(range(blocks), range(block), range(window)):
        if 0 <= (key := (b + 1) * block - m - n) < weights.shape[-1]:
            sums[..., b] += weights[..., key]
    return sums


@SIZES
def test_attention_to_compressed_keys_chooses_blocks(queries, keys):
    q, k, v = operands(2, 4, 2, queries, keys, 4)
    mask, forced = causal(queries, keys), torch.eye(queries, keys // 4, dtype=torch.bool)
    scores = (q @ k.repeat_interleave(2, 1).mT * SCALE).masked_fill(mask, -torch.inf)
    given, count = [lay(x, "TND") for x in (q, k, v)], min(keys // 4, 9)
    options = (SCALE, 4, "TND", 1, 32, 16, 64, count)
    outs = (
        *like(*torch.empty(2, 2 * queries, 4, 8), given[0]),
        torch.zeros(2 * queries, 2, count).int(),
    )
    lengths = totals("TND", queries, keys, keys // 4)
    largest, _, out, entries = aclnn.NsaCompressAttention(
        *given, mask, forced, *lengths, *options, *outs
    )
    assert_close(out, lay(attend(q, k, v, hidden=mask), "TND"))
    assert_close(largest[..., 0].flatten(), scores.amax(-1).flatten())
    sums = importance(scores.softmax(-1), 2, keys // 4).masked_fill(forced, 99)
    assert_best(entries, lay(sums, "TND"))
    with fails("topkMask has shape"):
        aclnn.NsaCompressAttention(*given, mask, forced[:1], *lengths, *options, *outs)


@pytest.mark.parametrize("keys", [16, 608])
def test_a_step_of_native_sparse_attention(keys):
    q, k, v = operands(2, 4, 2, 1, keys, 4)
    table, *caches = paginate(4, k, v)
    given, blocks = [lay(q, "TND"), *(lay(x, "BSH") for x in caches)], keys // 4 + 1
    middle = (None, table, None, [keys] * 2)
    outs = (*like(given[0]), torch.zeros(2, 2, 4).int())
    out, entries = aclnn.NsaCompressAttentionInfer(
        *given, *middle, None, None, 4, 2, 64, 4, 32, 16, SCALE, "TND", 4, 0, *outs
    )
    assert_close(out, lay(attend(q, k, v), "TND"))
    assert (entries[..., :3] == torch.tensor([0, blocks - 2, blocks - 1])).all()
    sums = importance((q @ k.repeat_interleave(2, 1).mT * SCALE).softmax(-1), 2, blocks)
    assert_best(entries[..., 3:] - 1, lay(sums, "TND")[..., 1:-2])

    hidden = (entries[..., None] != torch.arange(keys) // 3).all(-2).repeat_interleave(2, 1)
    options = ("TND", 4, 2, 3, 4, 4, SCALE, 0)
    out = aclnn.NsaSelectedAttentionInfer(*given, entries, *middle, *options, out)
    assert_close(out, lay(attend(q, k, v, hidden=hidden[:, :, None]), "TND"))


@SIZES
def test_training_on_selected_blocks(queries, keys):
    qkv = [x.requires_grad_() for x in operands(2, 4, 2, queries, keys, 4)]
    entries, hidden = select(2, queries, keys, 2)
    expected, dy = attend(*qkv, hidden=hidden.repeat_interleave(2, 1)), rand(2, 4, queries, 4)
    given, lengths = [lay(x, "TND") for x in qkv], totals("TND", queries, keys)
    entries, blocks = lay(entries, "TND"), (2, entries.shape[-1])
    outs = like(*torch.empty(2, 2 * queries, 4, 8), given[0])
    aclnn.NsaSelectedAttention(*given, entries, None, *lengths, SCALE, 4, "TND", 2, *blocks, *outs)
    assert_close(outs[2], lay(expected, "TND"))
    middle = (outs[2], lay(dy, "TND"), *outs[:2], entries, *lengths, None, SCALE, *blocks)
    gradients = aclnn.NsaSelectedAttentionGrad(*given, *middle, 4, "TND", 2, *like(*given))
    assert_close(gradients, [lay(x, "TND") for x in torch.autograd.grad(expected, qkv, dy)])


def test_the_weights_of_selected_blocks_are_rounded():
    q, k, v = operands(2, 2, 2, 3, 600, 8, dtype=torch.bfloat16)
    given, rows = [lay(x, "TND") for x in (q, k, v)], torch.empty(2, 6, 2, 8)
    middle = (torch.zeros(6, 2, 1).int(), None, *totals("TND", 3, 600), SCALE, 2, "TND", 2, 600, 1)
    out = aclnn.NsaSelectedAttention(*given, *middle, *rows, *like(given[0]))[2]
    weights = (q.float() @ k.float().mT * SCALE).softmax(-1)
    errors = [
        (out - lay(w @ v.float(), "TND")).norm() for w in (weights.bfloat16().float(), weights)
    ]
    assert errors[0] < errors[1] / 5
