"""Routing for inference, against lists of each expert's slots."""

import pytest
import torch
import torch_npu

from tests.ops.harness import FLOATS, aclnn, assert_close, compare, fails, rand

TOKENS, K, EXPERTS, WIDTH = 9, 3, 6, 5


def ints(*shape, dtype=torch.int32):
    return torch.full(shape, 99, dtype=dtype)


def choices():
    return torch.randint(EXPERTS, (TOKENS, K), dtype=torch.int32)


def slots_of(experts, first=0, end=EXPERTS):
    flat = experts.flatten().tolist()
    return [[slot for slot, e in enumerate(flat) if e == expert] for expert in range(first, end)]


def expand(x, slots, row_count=TOKENS * K):
    """The rows for `slots`, in which None is padding, and the row of each slot."""
    rows, index = x.new_zeros(row_count, *x.shape[1:]), torch.full([TOKENS * K], -1).int()
    for row, slot in enumerate(slots):
        if slot is not None:
            index[slot] = row
            rows[row : row + 1] = x[slot // K]
    return rows, index


def padded(runs, capacity):
    return [slot for run in runs for slot in (run + [None] * capacity)[:capacity]]


def route(x, experts, outputs, *, scale=None, offset=None, **settings):
    settings = {"active": -1, "capacity": -1, "form": 1, "quant": -1, "span": [], "order": 0} | (
        settings
    )
    active, capacity, form, quant, span, order = settings.values()
    return aclnn.MoeInitRoutingV3(
        *(x, experts, scale, offset, active, capacity, EXPERTS, int(capacity > 0), form, True),
        *(quant, span, order, *outputs),
    )


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int8])
@pytest.mark.parametrize("row_count", [TOKENS * K, 7])
def test_dropless(dtype, row_count):
    x, experts, scale = rand(TOKENS, WIDTH, dtype=dtype), choices(), rand(TOKENS)
    runs = slots_of(experts, 1, 5)
    slots = [slot for run in runs for slot in run]
    counts = torch.tensor([len(run) for run in runs])
    pairs = [[1 + i, len(run)] for i, run in enumerate(runs) if run]
    pairs = torch.tensor(pairs + [[0, 0]] * (EXPERTS - len(pairs)))
    for form, totals in enumerate([counts.cumsum(0), counts, pairs]):
        expected = [*expand(x, slots, row_count), totals, expand(scale, slots, row_count)[0]]
        outputs = [torch.ones_like(tensor) for tensor in expected]
        settings = {"scale": scale, "active": row_count, "form": form, "span": [1, 5]}
        assert_close(route(x, experts, outputs, **settings), expected, 0)
    assert route(x, experts, outputs, **settings, order=1)[1][: len(slots)].tolist() == slots


def test_padding():
    x, experts = rand(TOKENS, WIDTH), choices()
    runs = slots_of(experts)
    rows, index = expand(x, padded(runs, 4), EXPERTS * 4)
    expected = [rows.view(EXPERTS, 4, WIDTH), index, torch.tensor([len(run) for run in runs])]
    outputs = [torch.ones_like(tensor) for tensor in expected]
    assert_close(route(x, experts, [*outputs, None], capacity=4), expected, 0)
    got = aclnn.MoeInitRoutingV2(
        x, experts, 0, 4, EXPERTS, 1, 0, True, *outputs[:2], None, outputs[2]
    )
    assert_close(got, expected, 0)


def test_first_version_and_back():
    x, experts, weights = rand(TOKENS, WIDTH), choices(), rand(TOKENS, K)
    numbers = torch.arange(TOKENS * K).view(K, TOKENS).T.int()
    outputs = rand(TOKENS * K, WIDTH), ints(TOKENS * K), ints(TOKENS * K)
    rows, index, ordered = aclnn.MoeInitRouting(x, numbers, experts, TOKENS, *outputs)
    want_rows, want_index = expand(x, [slot for run in slots_of(experts) for slot in run])
    assert_close([rows, index], [want_rows, want_index.view(TOKENS, K).T.flatten()], 0)
    assert_close(ordered, experts.flatten().sort().values)
    ends = aclnn.MoeComputeExpertTokens(ordered, EXPERTS, ints(EXPERTS))
    assert ends.tolist() == [int((experts <= e).sum()) for e in range(EXPERTS)]

    skip, bias = rand(TOKENS, WIDTH), rand(EXPERTS, WIDTH)
    expected = skip + (weights[..., None] * (x[:, None] + bias[experts])).sum(1)
    out = rand(TOKENS, WIDTH)
    got = aclnn.MoeFinalizeRouting(rows, skip, None, bias, weights, index, experts, out)
    assert_close(got, expected)
    got = aclnn.MoeFinalizeRoutingV2(rows, want_index, skip, None, bias, weights, experts, 2, out)
    assert_close(got, expected)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("mode", range(4))
def test_finalize(dtype, mode):
    def reference(rows, skip1, skip2, bias, weights, index, experts, mode):
        index = index.view(TOKENS, K) if mode > 1 else index.view(K, TOKENS).T
        terms = rows.flatten(0, -2)[index] * (index >= 0)[..., None] + bias[experts]
        return skip1 + skip2 + (weights[..., None] * terms).sum(1)

    width = 4200
    shapes = [(EXPERTS, 4) if mode % 2 else (24,), (TOKENS,), (TOKENS,), (EXPERTS,)]
    compare(
        torch_npu.npu_moe_finalize_routing,
        *(rand(*shape, width, dtype=dtype) for shape in shapes),
        *(rand(TOKENS, K, dtype=dtype), torch.randint(-1, 24, [TOKENS * K]).int(), choices(), mode),
        reference=reference,
    )


def test_rerouting():
    counts = torch.tensor([[2, 0, 1], [1, 3, 1]])
    tokens, scales = rand(8, WIDTH, dtype=torch.float16), rand(8)
    order = torch.tensor([0, 1, 3, 4, 5, 6, 2, 7], dtype=torch.int32)
    expected = [tokens[order], scales[order], order, counts.sum(0)]
    outputs = [torch.ones_like(tensor) for tensor in expected]
    assert_close(aclnn.MoeReRouting(tokens, counts, scales, 1, 0, *outputs), expected, 0)
    with fails("for which there is still room", code=".*"):
        aclnn.MoeReRouting(tokens, counts + 1, scales, 1, 0, *outputs)


def test_bad_arguments():
    x, experts = rand(TOKENS, WIDTH), choices()
    outputs = rand(TOKENS * K, WIDTH), ints(TOKENS * K), ints(EXPERTS, dtype=torch.int64), None
    with fails(r"activeExpertRange is \[3, 3\], but must hold at least one expert"):
        route(x, experts, outputs, span=[3, 3])
    with fails("expertIdx has shape"):
        route(x, experts[1:], outputs)
    with fails("expandedRowIdx holds 99, but must hold from -1 to 8", code=".*"):
        aclnn.MoeFinalizeRoutingV2(x, ints(2), *[None] * 5, 0, rand(2, WIDTH))
