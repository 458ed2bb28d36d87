import math

import pytest
import torch
from harness import FLOATS, aclnn, assert_close, compare, fails, rand

REALS = [*FLOATS, torch.float64, torch.int64, torch.int8, torch.bool]
NUMBERS = [*REALS, torch.complex64]
DIMS = [(0,), (-1,), (0, 2), (0, 1, 2)]


def with_nans(dtype=torch.float32):
    x = rand(4, 9, 5, dtype=dtype)
    if dtype.is_floating_point:
        x[0, 3, 1] = x[0, 7, 1] = x[2, 0, 0] = math.nan
        x[1, 2, 2], x[3, :, 4] = math.inf, -math.inf
    return x


@pytest.mark.parametrize("dtype", NUMBERS)
def test_sums_and_products(dtype):
    x = rand(3, 9, 4, dtype=dtype, low=-2, high=2)
    compare(lambda x: [(x.sum(d), x.nansum(d, True)) for d in DIMS if not x.is_complex()], x)
    compare(lambda x: (x.sum(), x.sum(1), x.prod(0), x.prod(-1, True), x[0, 0].prod()), x)
    compare(lambda x: (x.cumsum(1), x.cumprod(-1), x[0, 0, 0].cumsum(0)), x)
    compare(lambda x: [(x.all(d), x.any(d, True), x.all(), x.any()) for d in (0, -1)], x)


def test_the_input_is_converted_first():
    x = rand(5, 7)
    compare(lambda x: (x.sum(1, dtype=torch.int32), x.cumsum(0, dtype=torch.int8)), x)
    compare(lambda x: x.mean(0, dtype=torch.float32), rand(5, 7, dtype=torch.int32))
    compare(lambda x: (x.nansum(1), x.nansum()), with_nans())


def test_integers_are_exact_and_wrap():
    x = torch.tensor([2**62 + 1, 2**62 + 2, 2**62, -3])
    compare(lambda x: (x.sum(), x.prod(), x.cumsum(0), x.max(), x.argmax(), x.cummax(0)), x)


@pytest.mark.parametrize("dtype", REALS)
def test_extremes(dtype):
    x = with_nans(dtype)
    compare(lambda x: [(x.amax(d), x.amin(d, True)) for d in DIMS], x)
    compare(lambda x: [(x.max(d), x.min(d, True)) for d in (0, 1)], x)
    compare(lambda x: (x.max(), x.min(), x.aminmax(), x.aminmax(dim=1)), x)
    compare(lambda x: [(x.cummax(d), x.cummin(d)) for d in (0, 1, -1)], x)
    if dtype != torch.bool:  # which PyTorch's argmax does not take
        compare(lambda x: [(x.argmax(d), x.argmin(d)) for d in (0, 1, None)], x)


@pytest.mark.filterwarnings("ignore:.*_aminmax is deprecated")
def test_the_older_aminmax():
    compare(lambda x: (torch._aminmax(x), torch._aminmax(x, 1, True)), rand(3, 4))


def test_running_extremes_of_long_lines():
    compare(lambda x: (x.cummax(0), x.t().cummin(1)), rand(300, 3, low=-50, high=50).round())


@pytest.mark.parametrize("dtype", [*FLOATS, torch.float64])
def test_moments(dtype):
    x = rand(3, 9, 4, dtype=dtype)
    compare(lambda x: [(x.mean(d), x.var(d), x.std(d, keepdim=True)) for d in DIMS], x)
    compare(lambda x: (torch.var_mean(x, 1, correction=2), torch.std_mean(x, correction=0)), x)
    compare(lambda x: [x.logsumexp(d) for d in DIMS], x * 40)
    compare(lambda x: x.logsumexp(1, True), with_nans(dtype))


def test_variance_survives_a_large_mean():
    x = rand(3000) + 1e4
    compare(torch.var, x, reference=lambda x: x.double().var())


def test_complex_moments_and_norms():
    x = rand(4, 5, dtype=torch.complex64)
    compare(lambda x: (x.mean(1), x.logsumexp(0)), x)
    out, mean = torch.empty(4), torch.empty(4, dtype=x.dtype)
    assert_close(aclnn.VarMean(x, [1], 1, False, out, mean), torch.var_mean(x, 1))
    assert_close(aclnn.Norm(x, 3.0, [1], False, out), x.norm(3, 1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.float64])
@pytest.mark.parametrize("p", [0, 1, 2, 3, 0.5, -2, math.inf, -math.inf])
def test_norms(dtype, p):
    x = rand(3, 9, 4, dtype=dtype)
    x[0, 0, 0] = 0
    expected = torch.linalg.vector_norm(x.double(), p, (0, 2))
    assert_close(aclnn.Norm(x, p, [0, 2], False, x.new_empty(9)), expected)
    assert_close(aclnn.LinalgVectorNorm(x, p, [0, -1], False, dtype, x.new_empty(9)), expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_renorm(dtype):
    x = rand(6, 3, 4, dtype=dtype)
    compare(lambda x: (x.renorm(2, 0, 6), x.renorm(math.inf, -1, 1), x.renorm_(1, 1, 35)), x)


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 0)])
def test_empty_and_rank_0(shape):
    functions = ["nansum", "prod", "mean", "var", "all", "any", "logsumexp", "cumsum", "cumprod"]
    compare(lambda x: [getattr(x, name)(dim=-1) for name in functions], rand(*shape))
    if shape != (3, 0):
        compare(lambda x: (x.amax(-1), x.min(-1), x.argmin(-1), x.cummax(-1)), rand(*shape))


def test_gradients():
    def function(x):
        return x.sum(0), x.mean((0, 2)), x.amax(1), x.std(1), x.logsumexp(2), x.cumsum(1)

    compare(function, rand(3, 5, 4), grad=True)


def test_equal():
    x = with_nans()
    compare(lambda x: [x.equal(x.clone()), x[1].equal(x[1].clone()), x[1].equal(x[3])], x)
    compare(lambda x: [x[1].equal(x[1, :2]), x[:0].equal(x[:0])], x)
    compare(torch.equal, torch.arange(3), torch.arange(3.0))


def test_sum_of_a_list():
    x, y = rand(3, 4), rand(4, dtype=torch.float16)
    assert_close(aclnn.Sum([x, y, x], torch.empty(3, 4)), x + y + x)


def test_bad_input():
    x = rand(2, 3)
    with fails("p is -1"):
        aclnn.Renorm(x, -1, 0, 1, x)
    with fails("maxNorm is -1"):
        aclnn.Renorm(x, 2, 0, -1, x)
    with fails("size 0"):
        aclnn.Norm(x[:0], math.inf, [0], False, torch.empty(3))
    with fails("out"):
        aclnn.Amax(x, [0], False, torch.empty(3, dtype=torch.int64))


def test_renorm_of_order_0_counts_elements():
    x = torch.tensor([[3.0, -5, 0, 7], [0, 9, 0, 0]])
    assert_close(x.npu().renorm(0, 0, 2), x * torch.tensor([[2 / 3], [1]]))


def test_other_clients_forms_of_mean_and_variance():
    x = rand(3, 4, 5)
    assert_close(aclnn.MeanV2(x, [0, -1], True, True, torch.empty(1, 4, 1)), x.mean((0, 2), True))
    assert_close(aclnn.MeanV2(x, [], False, False, torch.empty(())), x.mean())
    assert_close(aclnn.MeanV2(x, [], False, True, torch.empty_like(x)), x)
    for unbiased in (False, True):
        assert_close(aclnn.Var(x, [1], unbiased, False, torch.empty(3, 5)), x.var(1, unbiased))


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_directed_running_sums(exclusive, reverse):
    for shape, dim in (((3, 7), 1), ((5, 2), -2), ((1, 3), 0), ((), 0), ((0, 2), 0)):
        x = rand(*shape, dtype=torch.int32, low=-9, high=9)
        sums = x.flip(dim).cumsum(dim).flip(dim) if reverse else x.cumsum(dim)
        expected = (sums - x * exclusive).int()
        assert_close(aclnn.CumsumV2(x, dim, exclusive, reverse, torch.empty_like(x)), expected)
        assert_close(aclnn.CumsumV2(x, dim, exclusive, reverse, x), expected)
