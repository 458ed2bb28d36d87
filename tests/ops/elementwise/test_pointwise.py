"""Pointwise operators against CPU PyTorch: values, promotion, and in-place and scalar forms."""

import math

import numpy
import pytest
import torch
from harness import FLOATS, aclnn, assert_close, compare, declarations, fails, rand

from tools.opgen.model import members_of

INF, NAN = math.inf, math.nan
EDGES = torch.tensor(
    [0.0, -0.0, 1, -1, 0.5, -0.5, 2.5, -3, 3, 89, -89, 1e-20, 1e25, INF, -INF, NAN]
)
REALS = [*FLOATS, torch.float64]
INTEGERS = [torch.int64, torch.int32, torch.int8, torch.uint8]

EXPONENTIAL = ["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sigmoid"]
CIRCULAR = ["sin", "cos", "tan", "asin", "acos", "atan", "sinc"]
HYPERBOLIC = ["sinh", "cosh", "tanh", "asinh", "acosh", "atanh"]
ANALYTIC = [*EXPONENTIAL, *CIRCULAR, *HYPERBOLIC, "sqrt", "rsqrt", "reciprocal"]
REAL_ONLY = ["erf", "erfc", "erfinv", "floor", "ceil", "trunc", "round", "frac", "sign", "logit"]
SAME_TYPE = ["neg", "abs", "sgn"]
TESTS = ["isfinite", "isposinf", "isneginf", "signbit", "logical_not"]
COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]


def check_forms(name, x, *args, **kwargs):
    """The function, and the in-place method where its result has the type and shape of `x`."""
    function = getattr(torch, name)
    compare(function, x, *args, **kwargs)
    result = function(x, *args, **kwargs)
    fits = result.shape == x.shape and result.dtype in (x.dtype, torch.bool)
    if fits and hasattr(x, f"{name}_"):
        compare(getattr(torch.Tensor, f"{name}_"), x, *args, **kwargs)


@pytest.mark.parametrize("name", ANALYTIC + REAL_ONLY + SAME_TYPE + TESTS)
def test_unary(name):
    for dtype in REALS:
        check_forms(name, rand(3, 11, dtype=dtype, low=-1.2, high=1.4))
    # In float32, PyTorch's own sinh and cosh overflow early.
    function = getattr(torch, name)
    compare(function, EDGES, reference=lambda x: function(x.double()))
    if name not in ("frac", "logit"):
        compare(function, rand(9, dtype=torch.int64))


@pytest.mark.parametrize("name", [*ANALYTIC, *SAME_TYPE, "angle", "isfinite", "logical_not"])
def test_unary_on_complex(name):
    for dtype in (torch.complex64, torch.complex128):
        z = rand(13, dtype=dtype, low=-1, high=1)
        # torch-npu would give expm1 a real output.
        compare(torch.Tensor.expm1_ if name == "expm1" else getattr(torch, name), z)


def test_erfinv_is_accurate_in_its_tails():
    tails = 1 - torch.logspace(-15, -0.001, 60, dtype=torch.float64)
    result = torch.erfinv(tails.npu()).cpu()
    assert_close(torch.erfc(result) / (1 - tails), torch.ones_like(tails), 1e-12)
    tiny = torch.logspace(-30, -1, 40)
    assert_close(torch.erfinv(tiny.npu()).cpu() / tiny, torch.erfinv(tiny) / tiny, 1e-6)


ARITHMETIC = ["add", "sub", "rsub", "mul", "div", "floor_divide", "remainder", "fmod"]
LOGICAL = ["logical_and", "logical_or", "logical_xor"]
TENSORS_ONLY = [*LOGICAL, "maximum", "minimum", "atan2", "isclose"]


@pytest.mark.parametrize("name", ARITHMETIC + COMPARISONS + TENSORS_ONLY + ["pow", "xlogy"])
def test_binary(name):
    for dtype in [*REALS, *INTEGERS]:
        x, y = rand(4, 9, dtype=dtype), rand(9, dtype=dtype, low=1, high=4)
        check_forms(name, x, y)
        if name not in TENSORS_ONLY:
            check_forms(name, x, 3)
            check_forms(name, x, 1.5)
    # PyTorch gives NaN where the ratio overflows.
    finite_ratios = EDGES[EDGES != 1e25] if name in ("remainder", "fmod") else EDGES
    compare(getattr(torch, name), *torch.meshgrid(finite_ratios, finite_ratios, indexing="ij"))


@pytest.mark.parametrize("name", ["add", "mul", "div", "maximum", "lt", "remainder"])
def test_promotion(name):
    types = [torch.bool, torch.uint8, torch.int32, torch.float16, torch.float32, torch.float64]
    function = getattr(torch, name)
    for first in types[name == "remainder" :]:
        for second in types[1:]:
            for shape in ((), (5,)):
                x, y = rand(5, dtype=first), rand(*shape, dtype=second, low=1, high=4)
                result = function(x.npu(), y.npu())
                assert result.dtype == function(x, y).dtype
                assert_close(result, function(x, y))


def test_scalars_are_rounded_only_for_comparisons():
    tenth = torch.full((3,), 0.1, dtype=torch.float16)
    assert (tenth.npu() == 0.1).all()
    assert_close(tenth.npu() * 100000.0, tenth * 100000.0, 0)


def test_a_scalar_may_come_first():
    x = rand(7, low=0.5, high=3)
    for function in (torch.pow, torch.remainder, torch.xlogy):
        compare(lambda y, function=function: function(2.5, y), x)
    ties = torch.tensor([1.0, 2, 3])
    for function in (torch.add, torch.ge, torch.le, torch.gt, torch.lt):
        compare(lambda y, function=function: function(torch.tensor(2.0), y), ties)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div", "pow", "eq", "logaddexp", "isclose"])
def test_binary_on_complex(name):
    check_forms(name, rand(3, 5, dtype=torch.complex64), rand(5, dtype=torch.complex64))


@pytest.mark.parametrize("mode", [None, "trunc", "floor"])
def test_rounded_division(mode):
    for dtype in (torch.float32, torch.float64, torch.int64, torch.int8):
        x = rand(4, 6, dtype=dtype, low=-50, high=50)
        check_forms("div", x, torch.tensor([-7, -2, -1, 1, 2, 7], dtype=dtype), rounding_mode=mode)
        check_forms("div", x, -3, rounding_mode=mode)


def test_integer_division_never_traps():
    lowest = torch.iinfo(torch.int64).min
    x, y = torch.tensor([5, lowest]), torch.tensor([0, -1])
    assert aclnn.FloorDivide(x, y, torch.empty_like(x)).tolist() == [0, lowest]
    assert aclnn.FmodTensor(x, y, torch.empty_like(x)).tolist() == [0, 0]


@pytest.mark.parametrize("exponent", [2, 3, 0.5, -0.5, -1, -2, 0, 1, 2.0, 4.5, 1j])
def test_powers(exponent):
    check_forms("pow", rand(19, low=0.1), exponent)
    if exponent.real >= 0:
        compare(torch.pow, rand(9, dtype=torch.int32, low=1, high=9), exponent)


@pytest.mark.parametrize("dtype", [*INTEGERS, torch.bool])
def test_bits(dtype):
    x, y = rand(3, 8, dtype=dtype, low=-99, high=99), rand(8, dtype=dtype, low=-99, high=99)
    check_forms("bitwise_not", x)
    for name in ("bitwise_and", "bitwise_or", "bitwise_xor"):
        check_forms(name, x, y)
        check_forms(name, x, y[0].item())
    if dtype == torch.bool:
        for name in LOGICAL + COMPARISONS:
            check_forms(name, x, y)
    else:
        compare(torch.gcd, x, y)
        for count in (torch.tensor([0, 1, 5, 7, 8, 31, 64, 100], dtype=dtype), 3):
            compare(lambda a, b: (a << b, a >> b), x, count)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64])
def test_clamps_and_selections(dtype):
    x, low, high = rand(4, 9, dtype=dtype), rand(9, dtype=dtype), rand(4, 1, dtype=dtype)
    for bounds in ((-1, 2), (None, 0.5), (1, None), (2, 1), (low, high), (low, None), (None, high)):
        check_forms("clamp", x, *bounds)
    for bound in (1, low):
        check_forms("clamp_min", x, bound)
        check_forms("clamp_max", x, bound)
    mask = rand(4, 1, dtype=torch.bool)
    compare(torch.where, mask, x, low)
    compare(torch.where, mask, 2, x)
    for value in (2, low[0]):
        compare(torch.Tensor.masked_fill_, x, mask, value)
        compare(torch.Tensor.fill_, x, value)
    compare(lambda y: (torch.ones_like(y), torch.zeros_like(y), y.to(torch.int32)), x)
    assert_close(aclnn.Cast(x, torch.int8, torch.empty_like(x, dtype=torch.int8)), x.char())
    assert_close(aclnn.InplaceOne(x.clone()), torch.ones_like(x))


@pytest.mark.parametrize("dtype", REALS)
def test_three_operands(dtype):
    x, y, z = rand(4, 9, dtype=dtype), rand(9, dtype=dtype), rand(4, 1, dtype=dtype, low=0.2)
    check_forms("addcmul", x, y, z, value=0.3)
    check_forms("addcdiv", x, y, z, value=0.3)
    check_forms("add", x, y, alpha=-2.5)
    for weight in (z, 0.25, 0.75):
        check_forms("lerp", x, y, weight)


def test_special_values():
    for function in (torch.logaddexp, torch.logaddexp2):
        compare(function, EDGES[:, None], EDGES)
    compare(
        torch.isclose,
        *torch.meshgrid(EDGES, EDGES, indexing="ij"),
        rtol=0.3,
        atol=0.4,
        equal_nan=True,
    )
    compare(torch.clamp, EDGES, EDGES[:, None], EDGES[:, None, None])
    compare(torch.angle, EDGES)
    compare(torch.logit, EDGES, 0.2)
    for eps in (None, 0.2):
        compare(torch.logit, rand(30, low=-0.2, high=1.2), eps, grad=True)
    check_forms("nan_to_num", EDGES)
    check_forms("nan_to_num", torch.complex(EDGES, EDGES.flip(0)), 1.0, 2.0, 3.0)
    for decimals in (-1, 0, 2):
        check_forms("round", rand(20, low=-90, high=90), decimals=decimals)


def test_complex_numbers_from_parts():
    for function in (torch.complex, torch.polar):
        compare(function, rand(3, 5), rand(3, 5))
    compare(lambda z: z.conj().resolve_conj(), rand(5, dtype=torch.complex64))


def test_masked_scale():
    x, mask = rand(3, 7), rand(3, 7, dtype=torch.bool)
    assert_close(aclnn.MaskedScale(x, mask, 1.25, torch.empty_like(x)), x * mask * 1.25)


def test_fake_quantization():
    x, scale, zero = rand(3, 4, 5), rand(4, low=0.1, high=0.5), rand(4, dtype=torch.int32)
    out, mask = torch.empty_like(x), torch.zeros_like(x, dtype=torch.bool)
    for args in ((x, scale, zero, 1, -8, 7), (x, scale, zero + 0.25, 1, -8, 7)):
        assert_close(
            aclnn.FakeQuantPerChannelAffineCachemask(*args, out, mask),
            torch.ops.aten.fake_quantize_per_channel_affine_cachemask(*args),
        )
    per_tensor = torch._fake_quantize_per_tensor_affine_cachemask_tensor_qparams
    assert_close(
        aclnn.FakeQuantPerTensorAffineCachemask(x, scale[:1], zero[:1], 1, -8, 7, out, mask),
        per_tensor(x, scale[:1], zero[:1], torch.tensor([1]), -8, 7),
    )
    aclnn.FakeQuantPerTensorAffineCachemask(x, scale[:1], zero[:1], 0, -8, 7, out, mask)
    assert torch.equal(out, x) and mask.all()


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8, torch.int32])
def test_quantize_saturates(dtype):
    x = torch.tensor([[-1e12, -3.3, 0.25, 0.75, 9.1, 1e12]] * 2)
    scale, zero = torch.tensor([0.5, 0.125]), torch.tensor([3, 7], dtype=torch.int32)
    levels = (x.double() / scale[:, None]).round() + zero[:, None]
    expected = levels.clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max).to(dtype)
    assert_close(aclnn.Quantize(x, scale, zero, dtype, 0, torch.empty_like(expected)), expected)


def test_bad_input():
    x = rand(2, 3)
    with fails("mode is 3"):
        aclnn.DivMod(x, x, 3, x)
    with fails("alpha.*complex"):
        aclnn.Add(x, x, 1j, x)
    with fails("complex"):
        aclnn.LtScalar(x, 1j, x)
    with fails("float"):
        aclnn.BitwiseAndScalar(x.int(), 1.5, x)
    with fails("value"):
        aclnn.InplaceFillTensor(x, x)
    with fails("scales"):
        aclnn.Quantize(x, rand(2), None, torch.int8, 1, x.char())


def through_c(name, x, *args, dtype=None):
    return getattr(aclnn, name)(x, *args, torch.empty_like(x, dtype=dtype))


@pytest.mark.parametrize("dtype", REALS)
def test_what_only_other_clients_call(dtype):
    x = torch.cat([rand(50, low=-12, high=12), EDGES]).to(dtype)
    wide = x.double()
    assert_close(through_c("Square", x), wide.square())
    assert_close(through_c("IsInf", x, dtype=torch.bool), x.isinf())
    assert_close(through_c("Lgamma", x), wide.lgamma())
    assert_close(through_c("Digamma", x), wide.digamma())
    assert_close(through_c("Swish", x, None), torch.nn.functional.silu(wide))
    assert_close(through_c("Swish", x, 1.5), wide * torch.sigmoid(1.5 * wide))
    assert_close(through_c("Selu", x), torch.selu(wide))
    x = rand(20, dtype=dtype).double().requires_grad_()
    (gradient,) = torch.autograd.grad(torch.selu(x), x, torch.full_like(x, 0.5))
    result = torch.selu(x).detach().to(dtype)
    assert_close(through_c("SeluBackward", torch.full_like(result, 0.5), result), gradient)


@pytest.mark.parametrize(("dtype", "bound"), [(torch.float32, 2e-6), (torch.float64, 2e-14)])
def test_lgamma_keeps_its_digits_near_its_zeros(dtype, bound):
    steps = torch.logspace(-6, -0.01, 40, dtype=dtype)
    x = torch.cat([steps, 1 - steps, 1 + steps, 2 - steps / 2, 2 + 9 * steps, 3 / steps])
    assert_close(through_c("Lgamma", x).double() / x.double().lgamma(), torch.ones_like(x), bound)
    assert through_c("Lgamma", torch.tensor([1, 2], dtype=dtype)).tolist() == [0, 0]


def in_place_forms():
    for name, operator in declarations().items():
        twin = declarations().get(name.replace("Inplace", ""))
        if operator.block.path.parent.name == "elementwise" and twin not in (None, operator):
            yield name


@pytest.mark.parametrize("name", list(in_place_forms()))
def test_an_in_place_form_gives_what_its_operator_gives(name):
    operator = declarations()[name]
    dtype = torch.float32 if "float32" in members_of(operator.block.types[""]) else torch.int32

    def argument(param):
        if param.kind.is_tensor:
            return rand(2, 5, dtype=dtype, low=1, high=4)[0]
        return "none" if param.kind.enum == "STRING" else 1 + (param.kind.enum == "SCALAR")

    rest = [argument(param) for param in operator.params[1:]]
    x = rand(3, 5, dtype=dtype)
    expected = through_c(name.replace("Inplace", ""), x, *rest)
    numpy.testing.assert_array_equal(getattr(aclnn, name)(x, *rest), expected)
