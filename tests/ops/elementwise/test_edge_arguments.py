"""Pointwise operators where a type's limits or an unusual argument decide the result."""

import operator

import pytest
import torch
import torch.nn.functional as F
from harness import aclnn, assert_close, compare, fails, rand

HALVES = [torch.float16, torch.bfloat16]


@pytest.mark.parametrize(("dtype", "large"), [(torch.int32, 2**24), (torch.int64, 2**53)])
@pytest.mark.parametrize(("rtol", "atol"), [(0, 0), (0, 1), (1e-5, 1e-8)])
def test_isclose_on_large_integers(dtype, large, rtol, atol):
    x = torch.tensor([large, large + 1, -large - 1, 3, 4, 9], dtype=dtype)
    compare(torch.isclose, x, x[:, None], rtol, atol)


def test_integers_round_to_decimals_exactly():
    values = [2**60 + 1, -(2**60) - 7, 15, 25, -15, -25, 24, 26, 149, 150, 250, 0]
    x = torch.tensor(values)
    for decimals in (-1, -2, -18, -30):
        expected = [round(value, decimals) for value in values]
        assert aclnn.RoundDecimals(x, decimals, x.clone()).tolist() == expected


@pytest.mark.parametrize("name", ["lt", "le", "gt", "ge"])
@pytest.mark.parametrize("dtype", [torch.uint16, torch.uint32, torch.uint64])
def test_wide_unsigned_integers_are_ordered(name, dtype):
    largest = torch.iinfo(dtype).max
    values = [0, 5, largest // 2, largest // 2 + 1, largest]
    x, holds = torch.tensor(values, dtype=dtype), getattr(operator, name)
    table = getattr(aclnn, f"{name.title()}Tensor")(x[:, None], x, torch.empty(5, 5).bool())
    assert table.tolist() == [[holds(a, b) for b in values] for a in values]
    row = getattr(aclnn, f"{name.title()}Scalar")(x, 5, torch.empty(5).bool())
    assert row.tolist() == [holds(a, 5) for a in values]


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("function", [torch.floor_divide, torch.add, torch.mul, torch.div])
def test_a_wider_output_gets_the_rounded_result(dtype, function):
    x, y = torch.tensor([[100, 1, 333], [0.1, 0.3, 0.07]], dtype=dtype)
    actual = function(x.npu(), y.npu(), out=torch.empty(3).npu())
    assert_close(actual, function(x, y, out=torch.empty(3)), tolerance=0)


@pytest.mark.parametrize("dtype", HALVES)
def test_rsub_rounds_its_scalar(dtype):
    x = torch.tensor([54.8, 54, 1], dtype=dtype)
    assert_close(torch.rsub(x.npu(), 54.88), torch.rsub(x, 54.88), tolerance=0)


@pytest.mark.parametrize("alpha", [-1, 0, 2, 256])
def test_alpha_beside_bool_is_true_or_false(alpha):
    x, y = torch.tensor([[False, False, True, True], [False, True, False, True]])
    compare(torch.add, x, y, alpha=alpha)
    compare(torch.add, x, True, alpha=alpha)
    compare(torch.index_add, x, 0, torch.arange(4), y, alpha=alpha)
    assert_close(aclnn.ForeachAddListV2([x], [y], alpha, [x.clone()]), x.add(y, alpha=alpha))


def test_softshrink_refuses_a_negative_lambda():
    with fails("lambd is -1, but must be at least 0"):
        aclnn.Softshrink(rand(3), -1, rand(3))


def test_a_gradient_from_the_result_refuses_a_negative_slope():
    x = rand(5)
    with fails("negativeSlope is -0.5, but must be at least 0"):
        aclnn.LeakyReluBackward(x, x, -0.5, True, rand(5))
    with fails("alpha is -0.5, but must be at least 0"):
        aclnn.EluBackward(x, -0.5, 1, 1, True, x, rand(5))
    compare(lambda x: (F.leaky_relu(x, -0.5), F.elu(x, -0.5)), x, grad=True)


@pytest.mark.parametrize("dtype", HALVES)
def test_hardshrink_rounds_its_lambda(dtype):
    x = torch.tensor([0.1, -0.1, 0.3, -0.3, 1], dtype=dtype)
    for limit in (0.1, 0.3):
        assert_close(F.hardshrink(x.npu(), limit), F.hardshrink(x, limit))
        backward = torch.ops.aten.hardshrink_backward
        assert_close(backward(x.npu(), x.npu(), limit), backward(x, x, limit))


def test_hardsigmoid_of_integers_is_truncated():
    x = torch.arange(-6, 7, dtype=torch.int32)
    for in_place in (False, True):
        assert_close(F.hardsigmoid(x.npu(), in_place), F.hardsigmoid(x.float()).int())


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
def test_integer_division_is_exact_at_the_ends_of_its_type(bits):
    dtype, half = getattr(torch, f"int{bits}"), 1 << bits - 1
    values = [-half, 1 - half, -half // 3, -7, -2, -1, 1, 2, 3, 7, half // 3, half - 2, half - 1]
    pairs = [(a, b) for a in [0, *values] for b in values]
    a, b = torch.tensor(pairs, dtype=dtype).t().contiguous().npu()

    def truncated(x, y):
        return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)

    for result, reference in (
        (a // b, lambda x, y: x // y),
        (a % b, lambda x, y: x % y),
        (a.div(b, rounding_mode="trunc"), truncated),
        (a.fmod(b), lambda x, y: x - truncated(x, y) * y),
    ):
        assert result.tolist() == [(reference(*pair) + half) % (2 * half) - half for pair in pairs]
