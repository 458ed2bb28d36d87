"""Attention over packed sequences and paged caches, as torch-npu calls each version of it."""

import itertools

import pytest
import torch
import torch_npu
from harness import aclnn, assert_close, compare, rand

from tests.ops.attention.reference import SCALE, attend, operands, outside_band, triangle

QUERIES, KEYS = (3, 70, 1, 20), (9, 100, 4, 20)


def totals(lengths):
    return list(itertools.accumulate(lengths))


def attend_packed(q, k, v, queries=QUERIES, keys=KEYS, **options):
    """Causal from the end, on tensors in the layout TND."""
    sequences = zip(q.split(queries), k.split(keys), v.split(keys), strict=True)
    return torch.cat(
        [
            attend(
                *(x.transpose(0, 1)[None] for x in (q, k, v)),
                hidden=outside_band(len(q), len(k), 999, 0, len(k) - len(q)),
                **options,
            )[0].transpose(0, 1)
            for q, k, v in sequences
        ]
    )


def packed(depth):
    return rand(sum(QUERIES), 4, depth, low=-1, high=1), rand(sum(KEYS), 2, depth, low=-1, high=1)


def train_packed(function, *qkv, **options):
    lengths = {"actual_seq_qlen": totals(QUERIES), "actual_seq_kvlen": totals(KEYS)}
    masking = {"atten_mask": triangle().npu(), "sparse_mode": 3}
    return function(*qkv, 4, "TND", scale=SCALE, **masking, **lengths, **options)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (torch_npu.npu_fusion_attention, {}),
        (torch_npu.npu_fusion_attention, {"softmax_layout": "TND"}),
        (torch_npu.npu_fusion_attention_v2, {}),
    ],
)
def test_training_on_packed_sequences(function, options):
    def ours(*qkv):
        return train_packed(function, *qkv, **options)[0]

    compare(ours, *packed(16), packed(12)[1], grad=True, reference=attend_packed)


def test_the_two_orders_of_packed_statistics():
    q, k = packed(16)
    by_sequence, by_token = (
        train_packed(torch_npu.npu_fusion_attention, q.npu(), k.npu(), k.npu(), softmax_layout=name)
        for name in ("", "TND")
    )
    first = q[0] @ k[:7].repeat_interleave(2, 1).permute(1, 2, 0) * SCALE
    assert_close(by_token[1][0, :, 0], first.diagonal().amax(0))
    for i in 1, 2:
        blocks = [part.transpose(0, 1).flatten() for part in by_token[i].cpu().split(QUERIES)]
        assert_close(by_sequence[i].flatten(), torch.cat(blocks))


def test_training_on_packed_sequences_with_rope():
    def ours(q, k, q_rope, k_rope, v):
        ropes = {"query_rope": q_rope, "key_rope": k_rope}
        return train_packed(torch_npu.npu_fusion_attention_v2, q, k, v, **ropes)[0]

    def reference(q, k, q_rope, k_rope, v):
        return attend_packed(torch.cat((q, q_rope), -1), torch.cat((k, k_rope), -1), v)

    compare(ours, *packed(20), *packed(6), packed(20)[1], grad=True, reference=reference)


@pytest.mark.parametrize("softmax_layout", ["", "TND"])
def test_training_on_packed_sequences_with_sinks(softmax_layout):
    def ours(q, k, v, sink):
        options = {"sink": sink, "softmax_layout": softmax_layout}
        return train_packed(torch_npu.npu_fusion_attention, q, k, v, **options)[0]

    def reference(q, k, v, sink):
        return attend_packed(q, k, v, sink=sink)

    compare(ours, *packed(16), packed(16)[1], rand(4), grad=True, reference=reference)


@pytest.mark.parametrize("has_sink", [False, True])
def test_later_versions_of_training_on_a_batch(has_sink):
    def ours(q, k, v, sink=None):
        return torch_npu.npu_fusion_attention_v2(q, k, v, 4, "BNSD", scale=SCALE, sink=sink)[0]

    def reference(q, k, v, sink=None):
        return attend(q, k, v, sink=sink)

    sink = [rand(4)] * has_sink
    compare(ours, *operands(2, 4, 2, 30, 50, 16), *sink, grad=True, reference=reference)


class Cache:
    """The keys and values of sequences, in shuffled blocks whose unused tokens hold NaN."""

    def __init__(self, lengths, block_size, depth=64):
        self.lengths, self.block_size = list(lengths), block_size
        self.k, self.v = (rand(sum(lengths), 2, depth, low=-1, high=1).half() for _ in range(2))
        width = max(lengths) // block_size + 1
        self.table = torch.randperm(len(lengths) * width).view(-1, width).int()
        slots = (self.table[..., None] * block_size + torch.arange(block_size)).flatten(1)
        self.slots = torch.cat([row[:count] for row, count in zip(slots, lengths, strict=True)])

    def blocks(self):
        for x in self.k, self.v:
            rows = x.new_full((self.table.numel() * self.block_size, x[0].numel()), torch.nan)
            yield rows.index_copy(0, self.slots, x.flatten(1)).unflatten(0, (-1, self.block_size))

    def options(self):
        return {
            "block_table": self.table.npu(),
            "block_size": self.block_size,
            "num_key_value_heads": 2,
        }

    def expected(self, q, queries, **options):
        tensors = (x.float() for x in (q, self.k, self.v))
        return attend_packed(*tensors, queries, self.lengths, **options)


@pytest.mark.parametrize("has_workspace", [False, True])
@pytest.mark.parametrize("version", ["score", "score_v2"])
def test_a_server_mixes_prompts_and_steps_over_a_paged_cache(version, has_workspace):
    queries, cache = (1, 150, 1, 2), Cache((300, 200, 128, 7), 128)
    q, sink = rand(sum(queries), 4, 64).half(), None
    names = "actual_seq_lengths", "actual_seq_lengths_kv", "num_heads", "scale"
    options = cache.options() | {"input_layout": "TND", "sparse_mode": 3}
    if version == "score_v2":
        names = "actual_seq_qlen", "actual_seq_kvlen", "num_query_heads", "softmax_scale"
        sink = rand(4).bfloat16()
        options["learnable_sink"] = sink.npu()
    options |= zip(names, (totals(queries), cache.lengths, 4, SCALE), strict=True)
    options["atten_mask"] = triangle().char().npu()
    tensors = [x.npu() for x in (q, *cache.blocks())]
    function = getattr(torch_npu, f"npu_fused_infer_attention_{version}")
    if has_workspace:
        bound = getattr(torch_npu, f"_npu_fused_infer_attention_{version}_get_max_workspace")
        shorter = options | {names[1]: [1, 150, 1, 2]}
        outputs = [torch.empty_like(tensors[0]), torch.empty(1).npu()]
        function.out(*tensors, **options, workspace=bound(*tensors, **shorter), out=outputs)
    else:
        outputs = function(*tensors, **options)
    assert_close(outputs[0], cache.expected(q, queries, sink=sink))


@pytest.mark.parametrize("layout", ["BSH", "BNSD"])
def test_incremental_attention_over_a_paged_cache(layout):
    cache, q = Cache((300, 16, 1), 16), rand(3, 4, 64).half()
    tensors = [q.view(3, 1, -1), *cache.blocks()]
    if layout == "BNSD":
        tensors = [x.unflatten(2, (-1, 64)).transpose(1, 2).contiguous() for x in tensors]
    out = torch_npu.npu_incre_flash_attention(
        *(x.npu() for x in tensors),
        actual_seq_lengths=cache.lengths,
        num_heads=4,
        scale_value=SCALE,
        input_layout=layout,
        **cache.options(),
    )
    assert_close(out.view(q.shape), cache.expected(q, (1, 1, 1)))


@pytest.mark.parametrize(("version", "inputs", "modes"), [(2, 0, 0), (5, 7, 2)])
def test_versions_for_other_toolkits_read_a_paged_cache(version, inputs, modes):
    cache, q = Cache((40, 5), 16), rand(2, 4, 64).half()
    out = torch.empty(2, 1, 4, 64).half()
    getattr(aclnn, f"FusedInferAttentionScoreV{version}")(
        *(q[:, None], *([x] for x in cache.blocks()), None, None, None, cache.lengths),
        *(*[None] * 7, cache.table, *[None] * (9 + inputs)),
        *(4, SCALE, 0, 0, "BSND", 2, 0, 0, 16, 0, False, *[0] * (2 + modes), out, None),
    )
    assert_close(out[:, 0], cache.expected(q, (1, 1)))


def test_a_bad_table_entry_is_reported():
    cache = Cache((40,), 16)
    cache.table[0, 2] = 3
    tensors = [x.npu() for x in (rand(1, 1, 128).half(), *cache.blocks())]
    torch_npu.npu_incre_flash_attention(
        *tensors, actual_seq_lengths=[40], num_heads=2, **cache.options()
    )
    with pytest.raises(RuntimeError, match="507035"):
        torch.npu.synchronize()
