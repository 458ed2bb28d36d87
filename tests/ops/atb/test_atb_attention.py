"""ATB's attention operations, through torch-npu, against softmax(Q K^T) V for each sequence."""

import pytest
import torch
import torch_npu
from harness import assert_close, rand

HALVES = [torch.float16, torch.bfloat16]
HEADS, KEY_HEADS, SIZE, BLOCK, SCALE = 4, 2, 32, 16, 0.2
NUMBERS = {"num_heads": HEADS, "num_kv_heads": KEY_HEADS, "scale_value": SCALE}


def ints(values):
    return torch.tensor(values, dtype=torch.int32)


def attend(q, k, v, bias=0):
    """Each is [tokens, heads, size]. Also gives the log of each row's sum, as [heads, tokens]."""
    q, k, v = (x.float().transpose(0, 1) for x in (q, k, v))
    k, v = (x.repeat_interleave(len(q) // len(x), 0) for x in (k, v))
    scores = SCALE * q @ k.mT + bias
    return (scores.softmax(-1) @ v).transpose(0, 1), scores.logsumexp(-1)


def future(queries, keys):
    return torch.full((queries, keys), -torch.inf).triu(1 + keys - queries)


def paged(lengths, *sizes, dtype, heads=KEY_HEADS):
    """A table, a cache for each head size, and each sequence's rows of those caches."""
    blocks = -(-max(lengths) // BLOCK)
    table = torch.randperm(len(lengths) * blocks, dtype=torch.int32).view(len(lengths), blocks)
    caches = [rand(table.numel(), BLOCK, heads, size, dtype=dtype) for size in sizes]
    rows = [[x[row].flatten(0, 1)[:n] for x in caches] for row, n in zip(table, lengths)]
    return table.npu(), [x.npu() for x in caches], rows


def blank(tokens, dtype, size=SIZE):
    return torch.zeros(tokens, HEADS, size, dtype=dtype, device="npu")


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("kind", ["none", "square", "squares", "alibi", "compressed"])
def test_prompts(dtype, kind):
    lengths = [5, 70, 1]
    q = rand(76, HEADS, SIZE, dtype=dtype)
    k, v = (rand(76, KEY_HEADS, SIZE, dtype=dtype) for _ in "kv")
    hidden = (torch.rand(3, 1, 72, 72) < 0.4) & ~torch.eye(72, dtype=torch.bool)
    if kind == "square":
        hidden = hidden[:1].expand(3, 1, 72, 72)
    bias = {
        "none": torch.zeros(3, 1, 72, 72),
        "alibi": rand(3, HEADS, 72, 72, dtype=dtype),
        "compressed": future(72, 72).expand(3, 1, 72, 72),
    }.get(kind, hidden * -10000.0)
    written = (hidden if dtype == torch.bfloat16 else bias).to(dtype).npu()
    out = blank(76, dtype)
    operands = [x.npu() for x in (q, k, v)]
    tail = [ints(lengths), SCALE, HEADS, KEY_HEADS]
    if kind == "none":
        torch_npu._npu_flash_attention_unpad(*operands, *tail, out)
    elif kind == "alibi":
        torch_npu.atb._npu_flash_attention_v2(
            *operands, lengths, mask=bias.npu(), mask_type=2, **NUMBERS, out=out
        )
    elif kind == "compressed":
        mask = torch.ones(128, 128, dtype=dtype).triu(1).npu()
        torch_npu._npu_flash_attention_v3(*operands, mask, *tail, out=out)
    else:
        mask = written[0, 0] if kind == "square" else written[:, 0]
        torch_npu._npu_flash_attention(*operands, mask, *tail, out)
    pieces = zip(*(x.split(lengths) for x in (q, k, v)), bias, lengths)
    assert_close(out, torch.cat([attend(*x, b[:, :n, :n])[0] for *x, b, n in pieces]))


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("kind", ["qlens", "function", "splitfuse", "splitfuse_v2"])
def test_chunks_after_cached_keys(dtype, kind):
    queries, keys = [20, 1, 3], [148, 129, 3]
    table, caches, rows = paged(keys, SIZE, SIZE, dtype=dtype)
    q = rand(24, HEADS, SIZE, dtype=dtype)
    biases = [future(m, n) for m, n in zip(queries, keys)]
    triangle = torch.ones(128, 128, dtype=dtype).triu(1).npu()
    out = blank(24, dtype)
    head, tail = [q.npu(), *caches, table], [KEY_HEADS, HEADS, SCALE]
    if kind == "qlens":
        torch_npu._npu_flash_attention_qlens(*head, triangle, ints(queries), ints(keys), *tail, out)
    elif kind == "function":
        out = torch_npu.atb.npu_self_attention_prefix_encoder(
            *head, queries, keys, HEADS, SCALE, KEY_HEADS
        )
    elif kind == "splitfuse":
        mask = rand(24, 150, dtype=dtype)
        biases = [x[:, :n] for x, n in zip(mask.split(queries), keys)]
        torch_npu._npu_paged_attention_splitfuse(
            *head, ints(keys), mask.npu(), ints(queries), *tail, out
        )
    else:
        torch_npu._npu_paged_attention_splitfuse_v2(
            *head, ints(keys), triangle, ints(queries), *tail, out=out
        )
    pieces = zip(q.split(queries), rows, biases)
    assert_close(out, torch.cat([attend(x, *kv, b)[0] for x, kv, b in pieces]))


@pytest.mark.parametrize("dtype", HALVES)
def test_steps(dtype):
    lengths = [40, 1, 16]
    table, caches, rows = paged(lengths, SIZE, 16, dtype=dtype)
    q = rand(3, HEADS, SIZE, dtype=dtype)
    out = blank(3, dtype, 16)
    numbers = [KEY_HEADS, HEADS, SCALE, table, ints(lengths)]
    torch_npu._npu_paged_attention(q.npu(), *caches, *numbers, out)
    assert_close(out, torch.cat([attend(x[None], *kv)[0] for x, kv in zip(q, rows)]))

    torch_npu._npu_paged_attention_mla(q.npu(), caches[0], *numbers, 16, out)
    assert_close(out, torch.cat([attend(x[None], k, k[..., :16])[0] for x, (k, _) in zip(q, rows)]))

    bias = rand(3, HEADS, 1, 44, dtype=dtype)
    options = {"value_cache": caches[1], "mask": bias.npu(), "mask_type": 2, "out": out}
    torch_npu.atb._npu_paged_attention_v2(q.npu(), caches[0], table, lengths, **options, **NUMBERS)
    pieces = zip(q, rows, bias, lengths)
    assert_close(out, torch.cat([attend(x[None], *kv, b[..., :n])[0] for x, kv, b, n in pieces]))


@pytest.mark.parametrize("kind", [1, 3])
def test_steps_over_int8(kind):
    lengths = [40, 7]
    table, caches, rows = paged(lengths, SIZE, SIZE, dtype=torch.int8)
    q = rand(2, HEADS, SIZE, dtype=torch.int8 if kind == 3 else torch.float16)
    shape = (HEADS, 1) if kind == 3 else (KEY_HEADS, SIZE)
    scales = [rand(*shape, low=0.1, high=0.5) for _ in "kv"]
    out = blank(2, torch.float16)
    numbers = [KEY_HEADS, HEADS, SCALE, table, ints(lengths), kind, 1]
    torch_npu._npu_paged_attention_quant(
        q.npu(), *caches, *numbers, *(x.flatten().npu() for x in scales), out
    )
    real = [
        [x.repeat_interleave(shape[0] // KEY_HEADS, 1) * s for x, s in zip(kv, scales)]
        for kv in rows
    ]
    assert_close(out, torch.cat([attend(x[None], *kv)[0] for x, kv in zip(q, real)]))


@pytest.mark.parametrize("dtype", HALVES)
def test_latent_steps(dtype):
    lengths = [33, 2]
    table, caches, rows = paged(lengths, 512, 64, dtype=dtype, heads=1)
    q = rand(2, HEADS, 576, dtype=dtype) / 8
    operands = [q[..., :512].npu(), q[..., 512:].npu(), *caches, table, lengths, HEADS, SCALE, 1]
    wanted = [attend(x[None], torch.cat(kv, -1), kv[0]) for x, kv in zip(q, rows)]
    out, log_sum = torch_npu.atb.npu_multi_head_latent_attention(
        *operands, True, calc_type="calc_type_ring"
    )
    assert_close(out, torch.cat([x for x, _ in wanted]))
    assert_close(log_sum, torch.stack([x for _, x in wanted]))
    assert torch.equal(torch_npu.atb.npu_multi_head_latent_attention(*operands), out)


@pytest.mark.parametrize("dtype", HALVES)
def test_ring_of_a_causal_chunk_and_its_past(dtype):
    now, past = [9, 30], [35, 0]
    q = rand(39, HEADS, 192, dtype=dtype) / 4
    k, v, old_k, old_v = (rand(n, HEADS, d, dtype=dtype) for n in (39, 35) for d in (192, 128))
    mask = torch.ones(512, 512, dtype=dtype).triu(1).npu()

    def ring(k, v, lengths, **options):
        halves = [part.npu() for x in (q, k) for part in x.split([128, 64], -1)]
        return torch_npu.atb.npu_ring_mla(
            *halves, v.npu(), mask, ints(lengths), HEADS, HEADS, qk_scale=SCALE, **options
        )

    out, log_sum = ring(k, v, now, mask_type="mask_type_triu")
    earlier = {"pre_out": out, "prev_lse": log_sum, "output": out, "softmax_lse": log_sum}
    ring(old_k, old_v, [now, past], calc_type="calc_type_default", **earlier)
    whole = [map(torch.cat, zip(a.split(past), b.split(now))) for a, b in [(old_k, k), (old_v, v)]]
    wanted = [attend(x, k, v, future(len(x), len(k))) for x, k, v in zip(q.split(now), *whole)]
    assert_close(out, torch.cat([x for x, _ in wanted]))
    assert_close(log_sum, torch.cat([x for _, x in wanted], 1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"context_lens": ints([49, 1])}, r"contextLens is \[49, 1\]"),
        ({"context_lens": ints([1, 1, 1])}, "a row for each of the 3 sequences"),
        ({"context_lens": torch.tensor([1, 1])}, "contextLens has type int64"),
        ({"context_lens": "npu"}, "contextLens has no data on the host"),
        ({"num_heads": 8}, r"query has shape \[2, 4, 32\], but must have 8 heads"),
        ({"num_kv_heads": 3}, "kvHeadNum is 3"),
        ({"block_table": ints([[0, 1, 2], [3, 4, 5]])}, "blockTables: it is on the host"),
    ],
)
def test_a_refusal_reaches_the_program_and_writes_nothing(change, message):
    table, (keys, values), _ = paged([40, 1], SIZE, SIZE, dtype=torch.float16)
    out = blank(2, torch.float16) + 7
    good = {"query": out.clone(), "key_cache": keys, "value_cache": values, "out": out, **NUMBERS}
    good |= {"block_table": table, "context_lens": ints([40, 1])}
    if isinstance(change.get("context_lens"), str):
        change = {"context_lens": ints([40, 1]).npu()}
    with pytest.raises(RuntimeError, match=message):
        torch_npu._npu_paged_attention(**good | change)
        out.cpu()
    assert (out.cpu() == 7).all()
