"""Operators over lists against CPU PyTorch."""

import math

import pytest
import torch
from harness import aclnn, assert_close, fails, rand
from torch.utils._pytree import tree_map_only

SHAPES = [(3, 11), (), (17,), (2, 1, 4)]
UNARY = [
    *("abs", "neg", "sign", "reciprocal", "sqrt", "floor", "ceil", "round", "trunc", "frac"),
    *("exp", "expm1", "log", "log2", "log10", "log1p", "sigmoid", "erf", "erfc"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
]
BINARY = ["add", "sub", "mul", "div", "maximum", "minimum", "pow"]


def members(low=-3, high=3, dtype=torch.float32):
    return [rand(*shape, low=low, high=high, dtype=dtype) for shape in SHAPES]


def on_npu(arguments):
    return [
        tree_map_only(torch.Tensor, torch.Tensor.npu, x) if isinstance(x, list) else x
        for x in arguments
    ]


def check(name, *args, **kwargs):
    """Both forms. The members stay dense, or PyTorch would loop over them itself."""
    function = getattr(torch, f"_foreach_{name}")
    expected = function(*args, **kwargs)
    copies = on_npu(args)
    assert_close(function(*copies, **kwargs), expected)
    if isinstance(args[0], list):
        getattr(torch, f"_foreach_{name}_")(*copies, **kwargs)
        assert_close(copies[0], expected)


@pytest.mark.parametrize("name", UNARY)
def test_unary(name):
    check(name, members(-1.4, 1.4))
    check(name, members(0.1, 1, torch.float16))


@pytest.mark.parametrize("name", BINARY)
def test_binary(name):
    x, y = members(0.2), members(0.5)
    for other in (y, 1.5, [0.5, 1.0, 2.0, 2.5]):
        check(name, x, other)
    older = getattr(aclnn, f"Foreach{name.title()}Scalar")
    expected = getattr(torch, f"_foreach_{name}")(x, 1.5)
    assert_close(older(x, torch.tensor([1.5]), members()), expected)


@pytest.mark.parametrize("name", ["add", "sub"])
def test_alpha(name):
    x, y = members(), members()
    check(name, x, y, alpha=0.3)
    check(name, members(dtype=torch.int32), members(dtype=torch.int32), alpha=2)
    older = getattr(aclnn, f"Foreach{name.title()}List")
    expected = getattr(torch, f"_foreach_{name}")(x, y, alpha=0.5)
    assert_close(older(x, y, torch.tensor(0.5), members()), expected)


@pytest.mark.parametrize("name", ["addcmul", "addcdiv"])
def test_three_operands(name):
    x, y, z = members(), members(), members(0.5)
    for value in (0.3, rand(len(SHAPES))):
        check(name, x, y, z, value)
    older = getattr(aclnn, f"Foreach{name.title()}Scalar")
    expected = getattr(torch, f"_foreach_{name}")(x, y, z, 0.5)
    assert_close(older(x, y, z, torch.tensor(0.5), members()), expected)


def test_each_step_of_a_scaled_sum_is_rounded_in_float16():
    x, y, z = (rand(500, dtype=torch.float16) for _ in range(3))
    lists = on_npu([[x], [y], [z]])
    assert_close(torch._foreach_add(*lists[:2], alpha=5), [x + y * 5], 0)
    assert_close(torch._foreach_sub(*lists[:2], alpha=5), [x - y * 5], 0)
    assert_close(torch._foreach_addcmul(*lists, 7), [x + y * z * 7], 0)
    assert_close(torch._foreach_addcdiv(*lists, 7), [x + y / z * 7], 0)


def test_lerp_and_a_scalar_base():
    check("lerp", members(), members(), members(0, 1))
    check("lerp", members(), members(), 0.9)
    check("pow", 1.5, members())


def test_strided_and_empty_members():
    x = [rand(5, 7).t(), rand(0, 3), rand(20)[::3]]
    expected = [member * 2 for member in x]
    assert_close(aclnn.ForeachMulScalarV2(x, 2, x), expected)


def test_copy_and_zero():
    x, out = members(), members(dtype=torch.float16)
    assert_close(aclnn.ForeachCopy(x, out), x)
    assert not any(member.any() for member in aclnn.ForeachZeroInplace(out))


def test_round_mode_on_the_device():
    x = members()
    mode = torch.tensor(3, dtype=torch.int8)
    assert_close(aclnn.ForeachRoundOffNumber(x, mode, members()), torch._foreach_ceil(x))
    with fails("roundMode is 4", 507035):
        aclnn.ForeachRoundOffNumber(x, mode + 1, members())


@pytest.mark.parametrize("order", [1, 2])
def test_norm(order):
    x = members()
    assert_close(torch._foreach_norm(*on_npu([x]), order), torch._foreach_norm(x, order))


@pytest.mark.filterwarnings("ignore:.*Non finite check")
@pytest.mark.parametrize("value", [1.0, 3e38, math.inf, -math.inf, math.nan])
def test_unscale_finds_what_is_not_finite(value):
    x = [*members(), rand(0)]
    x[2][13] = value
    (copies,) = on_npu([x])
    found = torch.zeros(1).npu()
    torch._amp_foreach_non_finite_check_and_unscale_(copies, found, torch.tensor(0.25).npu())
    assert found.item() == (not math.isfinite(value))
    assert_close(copies, [member / 4 for member in x])


def test_lists_must_match():
    x = members()
    with fails("other has 3 members, but out has 4"):
        aclnn.ForeachMulList(x, x[:3], x)
    with fails("value"):
        aclnn.ForeachAddcmulScalarList(x, x, x, rand(3), x)
    with fails(r"\[3, 11\]"):
        aclnn.ForeachNeg(x, x[::-1])


@pytest.mark.parametrize(
    "step",
    [
        lambda x: torch._foreach_add_([x, x], 1),
        lambda x: torch._foreach_mul_([x[:6], x[3:], x], [2.0, 3.0, 5.0]),
        lambda x: torch._foreach_neg_([x, x[1:], x[2:]]),
        lambda x: torch._foreach_sub_([x[:3], x[3:6], x[6:]], [x[6:], x[:3], x[3:6]]),
        lambda x: torch._foreach_addcmul_([x, x], [x, x], [x, x], 0.5),
        lambda x: torch._foreach_lerp_([x[:4], x[4:8]], [x[4:8], x[:4]], 0.25),
        lambda x: torch._foreach_copy_([x[:3], x[3:6]], [x[6:], x[:3]]),
        lambda x: torch._foreach_add_([x] * 100, 1),
    ],
)
def test_members_that_overlap_act_in_order(step):
    x = rand(9)
    y = x.npu()
    step(x)
    step(y)
    assert_close(y, x)


def test_a_member_may_overlap_its_own_output():
    x = rand(3000)
    expected = -x[:-1]
    assert_close(aclnn.ForeachNeg([x[:-1]], [x[1:]]), expected)
    with fails(r"x\[1\] overlaps an earlier output"):
        aclnn.ForeachNeg([x, x[:-1]], [x, x[1:]])
