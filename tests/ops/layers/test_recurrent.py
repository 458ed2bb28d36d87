"""The gated delta rule and causal convolutions, against loops over tokens."""

import pytest
import torch
import torch_npu
from harness import FLOATS, aclnn, assert_close, compare, fails, rand

FAULT = 507035


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


def delta_rule(state, q, k, v, beta, log_decay):
    """Each token's result and state. Every key head serves two value heads."""
    for t in range(len(q)):
        query, key = (x[t].repeat_interleave(2, 0)[..., None] for x in (q, k))
        state = state * log_decay[t, :, None].exp()
        state = state + beta[t, :, None, None] * (v[t, ..., None] - state @ key) @ key.mT
        yield (state @ query)[..., 0] * 0.5, state


def tokens(key_width, value_width):
    q, k = (torch.nn.functional.normalize(rand(6, 2, key_width), dim=2) for _ in range(2))
    return q, k, rand(6, 4, value_width), rand(6, 4, low=0, high=1)


@pytest.mark.parametrize("widths", [(3, 2), (37, 70), (64, 32)])
@pytest.mark.parametrize("decays", [0, 1, 2])
def test_recurrent_rule(widths, decays):
    inputs, blocks = tokens(*widths), ints(4, 0, 6, 2, 1, 9)
    g, gk = rand(6, 4, high=0), rand(6, 4, widths[0], high=0)
    log_decay = g[..., None] * (decays > 0) + gk * (decays > 1)
    states = rand(7, 4, *widths).mT if decays else rand(7, 4, *widths[::-1])
    expected = [states.clone(), torch.zeros_like(inputs[2])]
    for start, end, block in ((0, 3, 0), (3, 5, 2)):
        steps = delta_rule(states[block], *(x[start:end] for x in (*inputs, log_decay)))
        for t, step in enumerate(steps, start):
            expected[1][t], expected[0][blocks[t]] = step

    def run(lengths):
        return aclnn.RecurrentGatedDeltaRule(
            *(*inputs, states, lengths, blocks, g if decays else None, gk if decays > 1 else None),
            *(ints(2, 1), 0.5, torch.ones_like(inputs[2])),
        )

    with fails("ssmStateIndices holds 9", FAULT):
        run(ints(3, 3))
    with fails("actualSeqLengths holds 4 for sequence 1", FAULT):
        run(ints(3, 4))
    assert_close(run(ints(3, 2)), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_chunked_rule(dtype):
    inputs, g = [x.to(dtype) for x in tokens(5, 4)], rand(6, 4, high=0)
    initial = rand(2, 4, 4, 5, dtype=dtype)
    first, second = (
        list(delta_rule(initial[i].float(), *(x[part].float() for x in (*inputs, g[..., None]))))
        for i, part in enumerate([slice(4), slice(4, 6)])
    )
    expected = (
        torch.stack([y for y, _ in first + second]),
        torch.stack([first[-1][1], second[-1][1]]),
    )
    outputs = torch.ones_like(inputs[2]), torch.ones_like(initial)
    assert_close(
        aclnn.ChunkGatedDeltaRule(*inputs, initial, ints(4, 2), 0.5, g, *outputs), expected
    )


def convolved(x, weight):
    """`x` starts with a history of one token less than there are taps."""
    return (x.unfold(0, len(weight), 1) * weight.T).sum(-1)


def cached(x, weight, states, starts, lines, lists, residual=0, mode=0, in_place=False):
    """`lists` are those from the accepted tokens on, and blocks have 2 tokens."""
    lists = [*lists, *[None] * 5][:5]
    args = x, weight, states, starts, lines, None, None, *lists, 0, -1, 0, -1, residual, 2, mode
    if in_place:
        return aclnn.InplaceFusedCausalConv1d(*args)[::-1]
    return aclnn.FusedCausalConv1d(*args, torch.ones_like(x))


@pytest.mark.parametrize("width", [3, 530])
@pytest.mark.parametrize("in_place", [False, True])
def test_prefill(width, in_place):
    x, weight, states = rand(8, width), rand(3, width), rand(3, 2, width)
    fresh, resumed = torch.cat([torch.zeros(2, width), x[:4]]), torch.cat([states[0], x[7:]])
    y = x.clone()
    y[2:4] += convolved(fresh, weight)[2:]
    y[7:] += convolved(resumed, weight)
    expected = torch.stack([resumed[-2:], states[1], fresh[-2:]]), y
    lists = None, ints(0, 0, 5)
    got = cached(x, weight, states, ints(0, 4, 7, 8), ints(2, -1, 0), lists, 1, 1, in_place)
    assert_close(got, expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_speculation(dtype):
    x, weight, states = (rand(*shape, 4, dtype=dtype) for shape in ((2, 3), (3,), (2, 4)))
    lines = [torch.cat([states[i, : 1 + accepted], x[i]]) for i, accepted in enumerate((1, 3))]
    y = [convolved(line[-5:].float(), weight.float()) for line in lines]
    with fails("numAcceptedTokens is 4 for sequence 1, but must be from 1 to 3", FAULT):
        cached(x, weight, states, None, None, [ints(1, 4)])
    got = cached(x, weight, states, None, None, [ints(1, 3)])
    assert_close(got, [torch.stack([line[-4:] for line in lines]), torch.stack(y)])


def test_prefix_caching():
    x, weight, states = rand(5, 3), rand(3, 3), rand(5, 2, 3)
    whole = torch.cat([states[4], x])
    expected = torch.stack([whole[1:3], states[1], whole[5:], whole[3:5], states[4]])
    lists = None, ints(3), ints(1), ints(3), ints(0)
    got = cached(x, weight, states, ints(0, 5), ints([4, 0, 3, 2]), lists)
    assert_close(got, [expected, convolved(whole, weight)])


def masked(x, weight, *, mask=None):
    y = convolved(torch.nn.functional.pad(x, (0, 0, 0, 0, len(weight) - 1, 0)), weight)
    return y if mask is None else y * mask.T[..., None]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("length", [1, 9])
def test_masked(dtype, length):
    x, weight = rand(length, 2, 20, dtype=dtype), rand(3, 20, dtype=dtype)
    for mask in (None, rand(2, length) > 0):
        compare(
            torch_npu.npu_masked_causal_conv1d, x, weight, mask=mask, reference=masked, grad=True
        )


def test_masked_entries():
    x, weight = rand(4, 2, 3), rand(2, 3)
    y, pull_back = torch.func.vjp(masked, x, weight)
    assert_close(aclnn.MaskedCausalConv1d(x, weight, None, x + 0), y)
    assert_close(
        aclnn.MaskedCausalConv1dBackward(y, x, weight, None, x + 0, weight + 0), pull_back(y)
    )
    with fails("mask has shape"):
        aclnn.MaskedCausalConv1d(x, weight, rand(4, 2) > 0, y)
