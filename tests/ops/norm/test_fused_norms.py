import pytest
import torch
import torch.nn.functional as F
import torch_npu
from harness import FLOATS, aclnn, assert_close, compare, fails, rand


def statistics(x, dims, eps):
    variance, mean = torch.var_mean(x, dims, correction=0, keepdim=True)
    return mean, (variance + eps).rsqrt()


def leaves(*shapes):
    return [rand(*shape).requires_grad_() for shape in shapes]


@pytest.mark.parametrize("dtype", FLOATS)
def test_add_rms_norm_in_place_and_with_a_cast(dtype):
    x1, x2, gamma = rand(3, 20, dtype=dtype), rand(3, 20, dtype=dtype), rand(20, dtype=dtype)
    total = (x1 + x2).float()
    y, rstd = F.rms_norm(total, [20], gamma.float(), 1e-6), total.square().mean(1, True).rsqrt()
    outputs = rand(3, 20), x1.clone(), rand(3, 1), x1.clone()
    assert_close(aclnn.AddRmsNormCast(x1, x2, gamma, 1e-6, *outputs), [y, y, rstd, total])
    assert_close(aclnn.InplaceAddRmsNorm(x1, x2, gamma, 1e-6, rand(3, 1)), [y, total, rstd])


@pytest.mark.parametrize("has_bias", [False, True])
def test_add_layer_norm(has_bias):
    x1, x2, gamma, beta = leaves((3, 20), (3, 20), (20,), (20,))
    bias = rand(20) if has_bias else None
    total = x1 + x2 + (bias if has_bias else 0)
    want = [F.layer_norm(total, [20], gamma, beta), *statistics(total, 1, 1e-5), total]
    inputs, outputs = (x1, x2, gamma, beta, bias, 1e-5), [torch.empty_like(x) for x in want]
    assert_close(aclnn.AddLayerNorm(*inputs, True, *outputs), want)
    assert_close(aclnn.AddLayerNorm(*inputs, False, rand(3, 20), None, None, None), want[0])
    with fails("xOut is null", 161001):
        aclnn.AddLayerNorm(*inputs, True, *outputs[:3], None)

    dy, dsum = rand(3, 20), rand(3, 20)
    gradients = torch.autograd.grad([want[0], total], [x1, gamma, beta], [dy, dsum])
    outputs = [torch.empty_like(x) for x in gradients]
    got = aclnn.AddLayerNormGrad(dy, x1, total - x1, want[2], want[1], gamma, dsum, *outputs)
    assert_close(got, gradients)


def test_deep_norm():
    x, gx, beta, gamma = inputs = leaves((3, 2, 9), (3, 2, 9), (2, 9), (2, 9))
    total, dy = 0.3 * x + gx, rand(3, 2, 9)
    want = [*statistics(total, (1, 2), 1e-6), F.layer_norm(total, [2, 9], gamma, beta, 1e-6)]
    assert_close(aclnn.DeepNorm(*inputs, 0.3, 1e-6, *map(torch.empty_like, want)), want)
    outputs = map(torch.empty_like, inputs)
    got = aclnn.DeepNormGrad(dy, x, gx, gamma, *want[:2], 0.3, *outputs)
    assert_close(got, torch.autograd.grad(want[2], inputs, dy))
    with fails("gx has shape"):
        aclnn.DeepNorm(x, gx[:1], beta, gamma, 0.3, 1e-6, *map(torch.empty_like, want))


def test_group_norm_with_an_activation():
    x, gamma, beta = inputs = leaves((2, 6, 5), (6,), (6,))
    plain, dy = F.group_norm(x, 3, gamma, beta), rand(2, 6, 5)
    found = [each.view(2, 3) for each in statistics(x.view(2, 3, -1), 2, 1e-5)]
    outputs = rand(2, 6, 5), rand(2, 3), rand(2, 3)
    got = aclnn.GroupNormSilu(x, None, None, 3, 1e-5, *outputs)
    assert_close(got, [F.silu(F.group_norm(x, 3)), *found])
    y = plain * torch.sigmoid(1.5 * plain)
    for activates, want in (True, y), (False, plain):
        got = aclnn.GroupNormSwish(*inputs, 3, "NCHW", 1e-5, activates, 1.5, *outputs)
        assert_close(got, [want, *found])
    got = aclnn.GroupNormSwishGrad(
        dy, *found, *inputs, 3, "NCHW", 1.5, True, True, *map(torch.empty_like, inputs)
    )
    assert_close(got, torch.autograd.grad(y, inputs, dy))
    with fails('dataFormat is "NHWC"'):
        aclnn.GroupNormSwish(*inputs, 3, "NHWC", 1e-5, True, 1, *outputs)
    with fails("group is 4"):
        aclnn.GroupNormSilu(*inputs, 4, 1e-5, *outputs)


@pytest.mark.parametrize("dtype", FLOATS)
def test_group_norm_silu_through_torch_npu(dtype):
    compare(
        lambda *args: torch_npu.npu_group_norm_silu(*args, 4)[0],
        *(rand(*shape, dtype=dtype) for shape in [(2, 8, 7, 9), (8,), (8,)]),
        reference=lambda x, *affine: F.silu(F.group_norm(x, 4, *affine)),
    )


@pytest.mark.parametrize("layout, dim", [("NCHW", 1), ("NHWC", 3)])
def test_instance_norm(layout, dim):
    x, gamma, beta = rand(2, 3, 4, 5), rand(3), rand(3)
    variance, mean = torch.var_mean(x, (2, 3), correction=0)
    want = [F.instance_norm(x, weight=gamma, bias=beta).movedim(1, dim), mean, variance]
    inputs, outputs = (x.movedim(1, dim), gamma, beta), [torch.empty_like(each) for each in want]
    assert_close(aclnn.InstanceNorm(*inputs, layout, 1e-5, *outputs), want)
    with fails('dataFormat is "ND"'):
        aclnn.InstanceNorm(*inputs, "ND", 1e-5, *outputs)


def test_statistics_from_the_sums_of_shards():
    x, mean, variance = rand(9, 4), rand(4), rand(4, low=1)
    sums = [torch.stack([part.sum(0) for part in each.split([2, 7])]) for each in (x, x * x)]
    want = [mean.lerp(x.mean(0), 0.25), variance.lerp(x.var(0), 0.25)]
    want += [each[0] for each in statistics(x, 0, 1e-5)]
    rest = mean, variance, 0.25, 1e-5, rand(4), rand(4)
    assert_close(aclnn.SyncBatchNormGatherStats(*sums, torch.tensor([2, 7]).int(), *rest), want)
    with fails("sampleCount .* must have 2 elements"):
        aclnn.SyncBatchNormGatherStats(*sums, torch.tensor([9]), *rest)


@pytest.mark.parametrize("is_causal", [False, True])
def test_scaled_masked_softmax(is_causal):
    x, dy, mask = *leaves((2, 3, 4, 9)), rand(2, 3, 4, 9), rand(2, 1, 4, 9) > 1
    mask[0, 0, 1] = True
    used = torch.ones(4, 9).triu(1).bool() if is_causal else mask
    y = (x * 0.5).masked_fill(used, -10000).softmax(-1)
    assert_close(aclnn.ScaledMaskedSoftmax(x, mask, 0.5, is_causal, torch.empty_like(x)), y)
    got = aclnn.ScaledMaskedSoftmaxBackward(dy, y, mask, 0.5, is_causal, torch.empty_like(x))
    assert_close(got, torch.autograd.grad(y, x, dy))
    with fails("mask is null", 161001):
        aclnn.ScaledMaskedSoftmax(x, None, 0.5, False, got)


def test_softmax_with_a_relative_position_bias():
    x, mask, bias = rand(2, 2, 3, 4, 4), rand(2, 1, 4, 4), rand(3, 4, 4)
    got = aclnn.MaskedSoftmaxWithRelPosBias(x, mask, bias, 0.5, 0, torch.empty_like(x))
    assert_close(got, (x * 0.5 + mask + bias).softmax(-1))
    with fails("attenMask has"):
        aclnn.MaskedSoftmaxWithRelPosBias(x, bias, bias, 1, 0, got)
