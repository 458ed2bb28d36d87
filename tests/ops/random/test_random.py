"""Random operators, by their distributions. Seeds are fixed, so no test fails by chance."""

import math

import pytest
import torch
import torch.nn.functional as F
from harness import FLOATS, aclnn, assert_close, fails, rand
from torch import distributions

COUNT = 20000
SEED, OFFSET = torch.tensor([7]), torch.tensor([8])


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def empty(dtype=torch.float32):
    return torch.empty(COUNT, dtype=dtype, device="npu")


def assert_follows(draws, distribution):
    """By Kolmogorov and Smirnov, at a significance of 1 in 1,500."""
    shares = distribution.cdf(draws.cpu().double().flatten().sort().values)
    even = (torch.arange(len(shares)) + 0.5) / len(shares)
    assert (shares - even).abs().max() < 2 / math.sqrt(len(shares))


def assert_frequencies(draws, weights):
    """Each count is within 4.5 standard deviations, which for a weight of 0 or 1 is exactly."""
    odds = torch.tensor(weights, dtype=torch.float64) / sum(weights)
    counts = torch.bincount(draws.cpu().long().flatten(), minlength=len(odds))
    expected = odds * draws.numel()
    assert ((counts - expected).abs() <= 4.5 * (expected * (1 - odds)).sqrt()).all()


def test_uniform_normal_and_exponential():
    standard = distributions.Normal(0.0, 1.0)
    assert_follows(empty().uniform_(-2, 5), distributions.Uniform(-2.0, 5.0))
    assert_follows(empty().normal_(3, 2), distributions.Normal(3.0, 2.0))
    assert_follows(torch.view_as_real(empty(torch.complex64).normal_().cpu()) * 2**0.5, standard)
    draws = aclnn.SimThreadExponential(torch.empty(COUNT), COUNT, 2.5, 1, 0)
    assert_follows(draws, distributions.Exponential(2.5))


def test_other_forms_of_normal_scale_the_same_draws():
    z = empty().normal_().cpu()
    means, stds = rand(COUNT), rand(COUNT, low=0.5)
    for mean, std in ((means, stds), (means, 2.0), (3.0, stds)):
        torch.manual_seed(0)
        on_npu = [x.npu() if torch.is_tensor(x) else x for x in (mean, std)]
        assert_close(torch.normal(*on_npu), mean + std * z)
    torch.manual_seed(0)
    assert_close(torch.normal(3.0, 2.0, (COUNT,), device="npu"), 3 + 2 * z)


def test_a_seed_repeats_and_successive_calls_differ():
    first, second = empty().normal_(), empty().normal_()
    torch.manual_seed(0)
    assert torch.equal(empty().normal_().cpu(), first.cpu())
    assert abs((first.cpu() * second.cpu()).mean()) < 4.5 / math.sqrt(COUNT)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64, torch.bool])
def test_bernoulli(dtype):
    for p in (0, 0.2, 1):
        assert_frequencies(empty(dtype).bernoulli_(p), [1 - p, p])
    odds = [0, 0.3, 0.9, 1]
    columns = empty(dtype).view(-1, 4).bernoulli_(torch.tensor(odds).npu()).cpu()
    for column, p in zip(columns.t(), odds):
        assert_frequencies(column, [1 - p, p])


def test_integers():
    for dtype in (torch.int64, torch.int8, torch.float16):
        assert_frequencies(empty(dtype).random_(-3, 4).cpu() + 3, [1] * 7)
    # Taking 64 bits modulo this range would make its lower third twice as likely.
    wide = empty(torch.int64).random_(-(2**63), 2**62).cpu()
    assert_frequencies((wide >> 62) + 2, [1, 1, 1])
    for dtype, count in ((torch.bool, 2), (torch.int8, 128), (torch.bfloat16, 257)):
        draws = aclnn.InplaceRandomWithoutFromTo(torch.empty(COUNT, dtype=dtype), 1, 0)
        assert_frequencies(draws, [1] * count)


def test_permutations():
    for count in (0, 1, 1000):
        assert sorted(torch.randperm(count, device="npu").tolist()) == list(range(count))
    orders = torch.stack([torch.randperm(3, device="npu") for _ in range(600)]).cpu()
    assert_frequencies(orders[:, 0] * 2 + (orders[:, 1] > orders[:, 2]), [1] * 6)


def test_multinomial():
    weights = [0.0, 1, 0, 2, 5, 0]
    rows = torch.tensor([weights] * 4000).npu()
    assert_frequencies(torch.multinomial(rows[0], COUNT, True), weights)
    assert_frequencies(torch.multinomial(rows.half(), 1), weights)
    picks = torch.multinomial(rows, 3).cpu()
    assert (picks.sort().values == torch.tensor([1, 3, 4])).all()
    assert_frequencies(picks[:, 0], weights)
    assert_frequencies(picks[picks[:, 0] == 4, 1], [0, 1, 0, 2])


@pytest.mark.parametrize("dtype", FLOATS)
def test_dropout_and_its_gradient(dtype):
    x = rand(101, 99, dtype=dtype, low=1).npu().t().requires_grad_()
    y = F.dropout(x, 0.25)
    kept = y.cpu() != 0
    assert_frequencies(kept, [1, 3])
    assert_close(y, x.detach().cpu().float() * kept / 0.75)
    assert_close(torch.autograd.grad(y, x, torch.ones_like(y))[0], kept / 0.75)


def test_dropout_masks_agree():
    x, blank = rand(1001), torch.full((128,), 255, dtype=torch.uint8)
    mask = aclnn.DropoutGenMask([7, 143], 0.5, 7, 12, blank.clone())
    bits = ((mask[:, None] >> torch.arange(8)) & 1).flatten()
    assert not bits[1001:].any()
    expected = x * bits[:1001] * 2
    assert_close(aclnn.DropoutV3(x, None, 0.5, 7, 12, x.clone(), blank.clone()), [expected, mask])
    assert_close(aclnn.DropoutDoMask(x, bits[:1001].bool(), 0.5, x.clone()), expected)
    assert_close(aclnn.DropoutGenMaskV2Tensor([1001], 0.5, SEED, OFFSET, 4, x.dtype, blank), mask)
    assert not aclnn.DropoutGenMask([1024], 1, 7, 12, blank).any()
    assert (aclnn.DropoutGenMask([1024], 0, 7, 12, blank) == 255).all()


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("InplaceUniform", (-1, 2)),
        ("InplaceNormal", (-1, 2)),
        ("InplaceRandom", (-9, 9)),
        ("InplaceRandomWithoutFromTo", ()),
    ],
)
def test_a_seed_in_device_memory_gives_the_same(name, args):
    expected = getattr(aclnn, name)(torch.empty(99), *args, 7, 12)
    result = getattr(aclnn, f"{name}Tensor")(torch.empty(99), *args, SEED, OFFSET, 4)
    assert torch.equal(result, expected)


def test_multinomial_with_a_seed_in_device_memory():
    weights, out = rand(3, 50, low=0), torch.empty(3, 9, dtype=torch.int64)
    expected = aclnn.Multinomial(weights, 9, False, 7, 12, out.clone())
    assert torch.equal(aclnn.MultinomialTensor(weights, 9, False, SEED, OFFSET, 4, out), expected)


@pytest.mark.parametrize("in_place", [False, True])
def test_rrelu(in_place):
    x = rand(COUNT)
    leaf = x.npu().requires_grad_()
    y = F.rrelu(leaf * 1, 0.1, 0.4, training=True, inplace=in_place)
    slopes = torch.autograd.grad(y.sum(), leaf)[0].cpu()
    assert_close(y, x * slopes)
    assert (slopes[x > 0] == 1).all()
    assert_follows(slopes[x < 0], distributions.Uniform(0.1, 0.4, validate_args=False))
    assert_close(F.rrelu(x.npu(), 0.1, 0.4, inplace=in_place), F.rrelu(x, 0.1, 0.4))


def test_bad_input():
    x, picks = rand(4, low=1), torch.empty(2, dtype=torch.int64)
    with fails("prob is 1.5"):
        aclnn.InplaceBernoulli(x, 1.5, 0, 0)
    with fails("to is 300"):
        aclnn.InplaceRandom(x.byte(), 0, 300, 0, 0)
    with fails("n is 200"):
        aclnn.Randperm(200, 0, 0, torch.empty(200, dtype=torch.int8))
    with fails("numSamples is 5"):
        aclnn.Multinomial(x, 5, False, 0, 0, picks)
    with fails("mask has 4 bytes"):
        aclnn.DropoutDoMask(rand(33), x.byte(), 0.5, rand(33))
    for weights, fragment in ((-x, "at least 0"), (x * 0, "sums to 0"), (x / 0, "sums to inf")):
        for replacement in (False, True):
            with fails(fragment, 507035):
                aclnn.Multinomial(weights, 2, replacement, 0, 0, picks)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        (torch.float16, 2040, 2052),
        (torch.float16, -4101, -4090),
        (torch.bfloat16, 0, 1000),
        (torch.bfloat16, 257, 260),
        (torch.float32, 2**24 + 1, 2**24 + 8),
        (torch.float32, 2**63 - 2**41, 2**63 - 1),
        (torch.float64, -(2**53) - 5, -(2**53) + 1),
    ],
)
def test_integers_in_a_float_type_stay_in_their_range(dtype, low, high):
    draws = aclnn.InplaceRandom(torch.empty(COUNT, dtype=dtype), low, high, 1, 0)
    assert low <= int(draws.min()) <= int(draws.max()) < high
    # No value of the type in the range is left out at either end.
    ends = torch.stack([draws.min(), draws.max()])
    below, above = ends.nextafter(torch.tensor([-math.inf, math.inf], dtype=dtype)).tolist()
    assert math.floor(below) < low
    assert math.ceil(above) >= high


def test_a_range_that_holds_no_float_is_refused():
    with fails("bfloat16 has no value in that range"):
        aclnn.InplaceRandom(torch.empty(3, dtype=torch.bfloat16), 1025, 1030, 1, 0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_uniform_compares_below_its_end(dtype):
    for high in (0.1, 0.3, 0.7, 1):
        assert (empty(dtype).uniform_(high * 0.9, high).cpu() < high).all()


def test_uniform_and_normal_fill_integers():
    draws = aclnn.InplaceUniform(torch.empty(COUNT, dtype=torch.int16), -3.5, 0, 1, 0)
    assert_frequencies(draws + 3, [1, 1, 1])
    reals = aclnn.InplaceNormal(torch.empty(99), 2, 9, 1, 0)
    for dtype in (torch.int8, torch.int64, torch.bool):
        assert_close(aclnn.InplaceNormal(torch.empty(99, dtype=dtype), 2, 9, 1, 0), reals.to(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", [0.1, 0.5, 0.75])
def test_dropout_in_place_keeps_the_same_elements(dtype, p):
    masks = []
    for in_place in (False, True):
        torch.manual_seed(3)
        masks.append(F.dropout(empty(dtype).fill_(1), p, inplace=in_place).cpu() != 0)
    assert torch.equal(*masks)


@pytest.mark.parametrize("trains", [False, True])
def test_dropout_in_one_call_and_its_gradient(trains):
    x, grad = rand(20, 20, low=1), rand(20, 20)
    mask = torch.empty(64, dtype=torch.uint8)
    y, mask = aclnn.Dropout(x, 0.25, trains, 1, 0, torch.empty_like(x), mask)
    kept = (mask[:, None] >> torch.arange(8) & 1).flatten()[:400].view(20, 20)
    assert kept.float().mean() == pytest.approx(1 - 0.25 * trains, abs=0.08 * trains)
    assert_close(y, x * kept / (1 - 0.25 * trains))
    assert_close(aclnn.DropoutBackward(grad, mask, 3, torch.empty_like(x)), 3 * grad * kept)
    with fails("p is 2"):
        aclnn.Dropout(x, 2, trains, 1, 0, torch.empty_like(x), mask)


def test_bernoulli_into_another_tensor():
    x, odds = torch.zeros(2, 200), torch.tensor([[0.1], [0.8]])
    assert aclnn.Bernoulli(x, 0.3, 1, 0, torch.empty_like(x)).mean() == pytest.approx(0.3, abs=0.08)
    assert_close(
        aclnn.BernoulliTensor(x, odds, 1, 0, torch.empty_like(x)).mean(1, True), odds, 0.08
    )
    assert not x.any()
    with fails("out has shape"):
        aclnn.Bernoulli(x, 0.3, 1, 0, torch.empty(3))


def test_each_distribution_is_a_function_of_simpler_draws():
    def fresh():
        return torch.empty(12)

    u, z = aclnn.InplaceUniform(fresh(), 0, 1, 5, 8), aclnn.InplaceNormal(fresh(), 0, 1, 5, 8)
    x, odds = rand(12), rand(12, low=0, high=1)
    assert_close(aclnn.NormalFloatFloat(3, 2, 5, 8, fresh()), 3 + 2 * z)
    assert_close(aclnn.NormalTensorFloat(x, 2, 5, 8, fresh()), x + 2 * z)
    assert_close(aclnn.NormalFloatTensor(3, odds, 5, 8, fresh()), 3 + odds * z)
    assert_close(aclnn.NormalTensorTensor(x, odds, 5, 8, fresh()), x + odds * z)
    mask = aclnn.DropoutGenMaskV2([12], 0.75, 5, 8, torch.float32, torch.empty(16).byte())
    kept = mask[torch.arange(12) // 8] >> torch.arange(12) % 8 & 1
    assert_close(aclnn.InplaceBernoulli(fresh(), 0.25, 5, 8), kept.float())
    assert_close(aclnn.InplaceBernoulliTensor(fresh(), odds, 5, 8), (u < odds).float())
    assert_close(aclnn.SimThreadExponential(fresh(), 12, 2, 5, 8), -(1 - u).log() / 2)
    slopes = torch.where(x > 0, 1, 0.1 + 0.3 * u)
    rest = 0.1, 0.4, True, 5, 8
    assert_close(aclnn.RReluWithNoise(x, fresh(), *rest, fresh()), [slopes, x * slopes])
    assert_close(aclnn.InplaceRReluWithNoise(x.clone(), fresh(), *rest), [x * slopes, slopes])
