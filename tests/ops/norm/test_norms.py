"""Softmax and the norms, with their gradients."""

import pytest
import torch
import torch.nn.functional as F
import torch_npu
from harness import FLOATS, aclnn, assert_close, compare, fails, rand

ALL_FLOATS = [*FLOATS, torch.float64]


@pytest.mark.parametrize("dtype", ALL_FLOATS)
@pytest.mark.parametrize("function", [torch.softmax, torch.log_softmax])
@pytest.mark.parametrize(
    "shape, dim", [((5, 37), -1), ((3, 6, 20), 1), ((9, 3), 0), ((), 0), ((0, 4), 1), ((4, 0), 1)]
)
def test_softmax(function, shape, dim, dtype):
    # The gradient starts from the rounded output.
    tolerance = {torch.float16: 6e-3, torch.bfloat16: 5e-2}.get(dtype)
    compare(function, rand(*shape, dtype=dtype), dim, grad=True, tolerance=tolerance)


def test_softmax_of_long_rows():
    compare(torch.log_softmax, rand(2, 20000), 1, grad=True)


def test_masked_softmax():
    x, mask = rand(2, 3, 4, 21), rand(2, 3, 4, 21) > 1
    compare(torch._masked_softmax, x, mask, 3, 2)


def affine(present, shape, dtype):
    return [rand(*shape, dtype=dtype, low=-1, high=1) if each else None for each in present]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("present", [(1, 1), (1, 0), (0, 0)])
@pytest.mark.parametrize("shape, rank", [((70, 37), 1), ((2, 3, 5, 4), 2), ((6,), 1), ((0, 4), 1)])
def test_layer_norm(shape, rank, present, dtype):
    x, tail = rand(*shape, dtype=dtype), shape[-rank:]
    compare(F.layer_norm, x, tail, *affine(present, tail, dtype), grad=True)


def test_layer_norm_backward_in_float64():
    # Called directly, because torch-npu makes float32 gradients that autograd then rejects.
    dy, x, weight, bias = (
        rand(*shape, dtype=torch.float64) for shape in [(4, 3, 7)] * 2 + [(7,)] * 2
    )
    _, mean, rstd = torch.native_layer_norm(x, [7], weight, bias, 1e-5)
    inputs = dy, x, [7], mean, rstd, weight, bias, [True] * 3
    got = aclnn.LayerNormBackward(*inputs, *map(torch.empty_like, (x, weight, bias)))
    assert_close(got, torch.ops.aten.native_layer_norm_backward(*inputs))


def test_layer_norm_of_long_rows():
    compare(F.layer_norm, rand(3, 9000), (9000,), rand(9000), rand(9000), grad=True)


def test_fast_layer_norm():
    x, weight, bias = rand(4, 19), rand(19), rand(19)
    outputs = torch.empty(4, 19), torch.empty(4, 1), torch.empty(4, 1)
    expected = torch.native_layer_norm(x, [19], weight, bias, 0.1)
    assert_close(aclnn.FastLayerNorm(x, [19], weight, bias, 0.1, *outputs), expected)


def test_layer_norm_backward_checks_its_mask():
    x, statistic = rand(4, 6), rand(4, 1)
    inputs = x, x, [6], statistic, statistic, None, None
    with fails(r"outputMask\[1\] is true", 161001):
        aclnn.LayerNormBackward(*inputs, [True, True, False], x.clone(), None, None)
    with fails("outputMask has 2"):
        aclnn.LayerNormBackward(*inputs, [True, False], x.clone(), None, None)


def rms_norm(x, gamma):
    dims = tuple(range(-gamma.dim(), 0))
    rstd = (x.square().mean(dims, keepdim=True) + 1e-6).rsqrt()
    return x * rstd * gamma, rstd.detach()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("tail", [(37,), (5, 37)])
def test_rms_norms(tail, dtype):
    x, gamma = rand(9, 5, 37, dtype=dtype), rand(*tail, dtype=dtype)
    compare(torch_npu.npu_rms_norm, x, gamma, grad=True, reference=rms_norm)
    compare(torch_npu.npu_gemma_rms_norm, x, gamma, reference=lambda x, g: rms_norm(x, g + 1))

    def add_rms_norm(a, b, gamma):
        total = (a + b).to(dtype).float()
        return *rms_norm(total, gamma), total

    compare(torch_npu.npu_add_rms_norm, x, x.flip(0), gamma, reference=add_rms_norm)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.float64])
@pytest.mark.parametrize("present", [(1, 1), (0, 0)])
@pytest.mark.parametrize(
    "shape, groups", [((2, 6, 5, 7), 3), ((3, 8), 1), ((2, 4, 9), 4), ((0, 4, 20), 2)]
)
def test_group_norm(shape, groups, present, dtype):
    x = rand(*shape, dtype=dtype)
    # torch-npu keeps the statistics in the input's type.
    tolerance = 1e-2 if dtype == torch.float16 else None
    weights = affine(present, shape[1:2], dtype)
    compare(F.group_norm, x, groups, *weights, grad=True, tolerance=tolerance)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("present", [(1, 1), (0, 0)])
@pytest.mark.parametrize("shape", [(3, 4, 5, 7), (9, 4), (3, 4, 2), (2, 4, 2, 3, 3)])
def test_batch_norm(shape, present, training, dtype):
    mean, variance = rand(4), rand(4, low=0.5)

    def batch_norm(x, weight, bias):
        running = mean.to(x.device, copy=True), variance.to(x.device, copy=True)
        return F.batch_norm(x, *running, weight, bias, training, momentum=0.3), running

    compare(batch_norm, rand(*shape, dtype=dtype), *affine(present, (4,), torch.float32), grad=True)


def test_batch_norm_saves_its_statistics():
    x = rand(4, 3, 50, low=999, high=1001)
    outputs = torch.empty_like(x), torch.empty(3), torch.empty(3)
    _, *got = aclnn.BatchNorm(x, None, None, None, None, True, 0.1, 1e-5, *outputs)
    _, *expected = torch.native_batch_norm(x.double(), None, None, None, None, True, 0.1, 1e-5)
    assert_close(got, expected, 1e-6)
    with fails("runningMean", 161001):
        aclnn.BatchNorm(x, None, None, None, None, False, 0.1, 1e-5, *outputs)
    with fails("weight"):
        aclnn.BatchNorm(x, rand(4), None, None, None, True, 0.1, 1e-5, *outputs)


def test_batch_norm_in_shards_equals_the_whole():
    x, weight, bias, dy = rand(7, 3, 4, 5), rand(3), rand(3), rand(7, 3, 4, 5)
    running = [rand(3), rand(3, low=0.5)]
    npu_running = [each.npu() for each in running]
    shards, gradients = x.npu().split(4), dy.npu().split(4)
    counts = torch.tensor([80.0, 60.0]).npu()
    w, b = weight.npu(), bias.npu()

    statistics = zip(*(torch.batch_norm_stats(shard, 1e-3) for shard in shards), strict=True)
    mean, invstd = torch.batch_norm_gather_stats_with_counts(
        shards[0], *map(torch.stack, statistics), *npu_running, 0.2, 1e-3, counts
    )
    y = torch.batch_norm_elemt(x.npu(), w, b, mean, invstd, 1e-3)
    sums = [
        torch.batch_norm_backward_reduce(gradient, shard, mean, invstd, w, True, True, True)
        for gradient, shard in zip(gradients, shards, strict=True)
    ]
    sum_dy, sum_dy_xmu, dweight, dbias = (a + b for a, b in zip(*sums, strict=True))
    dx = torch.batch_norm_backward_elemt(
        dy.npu(), x.npu(), mean, invstd, w, sum_dy, sum_dy_xmu, counts.int()
    )

    inputs = [each.requires_grad_() for each in (x, weight, bias)]
    expected = F.batch_norm(x, *running, weight, bias, True, 0.2, 1e-3)
    assert_close((y, npu_running), (expected, running))
    assert_close((dx, dweight, dbias), torch.autograd.grad(expected, inputs, dy))


def test_batch_norm_reduce():
    def reference(x, _):
        return x.sum((0, 2, 3)), x.square().sum((0, 2, 3))

    compare(torch_npu.batch_norm_reduce, rand(2, 3, 4, 5), 1e-5, reference=reference)
