"""Routing for inference, against lists of each expert's slots."""

import math

import pytest
import torch
import torch_npu
from harness import FLOATS, aclnn, assert_close, compare, fails, rand

from tests.ops.quant import levels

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
    with fails("for which there is still room", code=507035):
        aclnn.MoeReRouting(tokens, counts + 1, scales, 1, 0, *outputs)


def test_bad_arguments():
    x, experts = rand(TOKENS, WIDTH), choices()
    outputs = rand(TOKENS * K, WIDTH), ints(TOKENS * K), ints(EXPERTS, dtype=torch.int64), None
    with fails(r"activeExpertRange is \[3, 3\], but must hold at least one expert"):
        route(x, experts, outputs, span=[3, 3])
    with fails("expertIdx has shape"):
        route(x, experts[1:], outputs)
    with fails("expandedRowIdx holds 99, but must hold from -1 to 8", code=507035):
        aclnn.MoeFinalizeRoutingV2(x, ints(2), *[None] * 5, 0, rand(2, WIDTH))


@pytest.mark.parametrize("capacity", [-1, 4])
@pytest.mark.parametrize("smoothers", [0, 1, EXPERTS])
def test_int8_by_token(capacity, smoothers):
    x, experts, smooth = rand(TOKENS, WIDTH).half(), choices(), rand(smoothers, WIDTH)
    runs = slots_of(experts)
    slots = padded(runs, capacity) if capacity > 0 else [s for run in runs for s in run][:20]
    exact = expand(x.float(), slots, len(slots))[0]
    if smoothers:
        exact *= smooth[experts.flatten()[[slot or 0 for slot in slots]] % smoothers]
    shape = (EXPERTS, capacity) if capacity > 0 else (20,)
    outputs = ints(*shape, WIDTH, dtype=torch.int8), ints(TOKENS * K), None, None, rand(len(slots))
    rows, _, scales = aclnn.MoeInitRoutingQuantV2(
        *(x, experts, smooth if smoothers else None, None, 20, capacity, EXPERTS),
        *(int(capacity > 0), 0, False, 1, *outputs),
    )
    levels.assert_dynamic(rows.view(-1, WIDTH), scales, exact, levels.INT8)


def quantized(mode, dtype, scales, **settings):
    """The levels and scales of some rows of 300, and those rows."""
    x, experts = rand(TOKENS, 300).bfloat16(), choices()
    outputs = levels.blank(dtype, TOKENS * K, 300), ints(TOKENS * K), ints(EXPERTS), scales
    got = route(x, experts, outputs, quant=mode, **settings)
    exact = expand(x.float(), [slot for run in slots_of(experts) for slot in run])[0]
    return levels.values(got[0]), got[-1], exact


def test_static_levels():
    scale, offset = torch.tensor([50.0]), torch.tensor([-3.0])
    got, _, exact = quantized(0, levels.INT8, None, scale=scale, offset=offset)
    levels.assert_levels(got, exact * 50 - 3, levels.INT8)
    for mode, factor in ((6, 1), (7, 50)):
        got, _, exact = quantized(mode, levels.HIFLOAT8, None, scale=scale)
        levels.assert_levels(got, exact * factor, levels.HIFLOAT8)


@pytest.mark.parametrize(("mode", "dtype"), [(1, levels.INT4), (8, levels.HIFLOAT8)])
def test_narrow_levels_by_token(mode, dtype):
    levels.assert_dynamic(*quantized(mode, dtype, rand(TOKENS * K)), dtype)


@pytest.mark.parametrize(("mode", "dtype"), [(11, levels.E5M2), (12, levels.E4M3)])
def test_levels_by_block(mode, dtype):
    got, scales, exact = quantized(mode, dtype, rand(TOKENS * K, 2, 2))
    got, exact = (torch.nn.functional.pad(t, (0, 212)).view(-1, 128) for t in (got, exact))
    levels.assert_dynamic(got, scales, exact, dtype)


@pytest.mark.parametrize(("mode", "dtype"), [(2, levels.E5M2), (3, levels.E4M3), (9, levels.E2M1)])
def test_mx_levels(mode, dtype):
    got, scales, exact = quantized(mode, dtype, levels.blank(levels.E8M0, TOKENS * K, 10))
    largest = torch.nn.functional.pad(exact, (0, 20)).view(-1, 10, 32).abs().amax(2)
    want = 2 ** (largest.log2().floor() - int(math.log2(levels.top(dtype))))
    assert_close(levels.values(scales), want, 0)
    levels.assert_levels(got, exact / want.repeat_interleave(32, 1)[:, :300], dtype)
