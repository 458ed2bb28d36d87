"""Convolution and patch matrices, against CPU PyTorch."""

import pytest
import torch
import torch.nn.functional as F
from harness import FLOATS, aclnn, assert_close, compare, fails, rand

# The input's shape, the weight's, and the attributes.
LAYERS = [
    ((2, 4, 19), (6, 2, 3), {"stride": 2, "padding": 3, "dilation": 2, "groups": 2}),
    ((2, 5, 9, 11), (7, 5, 3, 3), {"padding": 1}),
    ((1, 3, 17, 20), (8, 3, 7, 5), {"stride": (2, 3), "padding": (3, 0)}),
    ((2, 4, 9, 12), (8, 1, 3, 3), {"stride": 2, "padding": 1, "groups": 4}),
    ((4, 6, 6), (3, 4, 1, 1), {"stride": 2}),
    ((0, 4, 6, 6), (3, 4, 2, 2), {}),
    ((2, 2, 5, 6, 7), (3, 2, 2, 3, 2), {"stride": (1, 2, 2), "padding": 1, "dilation": (2, 1, 2)}),
]


def small(*shape, dtype=torch.float32):
    return rand(*shape, dtype=dtype, low=-1, high=1)


@pytest.mark.parametrize("dtype", [*FLOATS, torch.float64, torch.int64])
@pytest.mark.parametrize(("shape", "weight", "attributes"), LAYERS)
def test_convolution(shape, weight, attributes, dtype):
    function = getattr(F, f"conv{len(weight) - 2}d")
    arguments = [
        rand(*shape, dtype=dtype),
        small(*weight, dtype=dtype),
        rand(weight[0], dtype=dtype),
    ]
    if dtype == torch.int64:
        # The CPU has no dilated kernel for integers.
        def reference(*tensors):
            return function(*(x.double() for x in tensors), **attributes).long()

        compare(lambda *tensors: function(*tensors, **attributes), *arguments, reference=reference)
    else:
        compare(function, *arguments, grad=True, **attributes)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize(("shape", "weight", "attributes"), LAYERS)
def test_transposed_convolution(shape, weight, attributes, dtype):
    rank = len(weight) - 2
    x = small(*shape[: -rank - 1], weight[0], *shape[-rank:], dtype=dtype)
    bias = rand(shape[-rank - 1], dtype=dtype)
    extra = {"output_padding": 1} if attributes.get("stride") == 2 else {}
    function = getattr(F, f"conv_transpose{rank}d")
    compare(function, x, small(*weight, dtype=dtype), bias, grad=True, **attributes, **extra)


@pytest.mark.parametrize(("side", "groups"), [(4, 1), (7, 2), (13, 1)])
def test_deep_layers_of_one_tap(side, groups):
    x, weight = small(3, 161 * groups, side, side), small(131 * groups, 161, 1, 1)
    compare(F.conv2d, x, weight / 8, small(131 * groups), groups=groups, grad=True)
    compare(F.conv2d, x[:1], weight / 8, groups=groups)


def test_output_padding_may_follow_the_dilation():
    x, weight = small(1, 2, 5), small(2, 3, 3)
    compare(F.conv_transpose1d, x, weight, dilation=3, output_padding=2, grad=True)


@pytest.mark.parametrize("pad", [0, 2])
def test_conv_tbc(pad):
    compare(torch.conv_tbc, small(9, 2, 4), small(3, 4, 5), small(5), pad, grad=True)


def test_depthwise():
    x, weight, bias = small(2, 3, 8, 9), small(6, 1, 3, 2), small(6)
    compare(
        lambda *args: torch.ops.aten._conv_depthwise2d(*args[:2], [3, 2], *args[2:], [1, 1]),
        *(x, weight, bias, [2, 1], [1, 0]),
        reference=lambda *args: F.conv2d(*args, groups=3),
    )
    with fails("weight"):
        aclnn.ConvDepthwise2d(x, weight, [3, 3], None, [1], [0], [1], torch.empty(2, 6, 6, 8), 0)


@pytest.mark.parametrize(("channels", "groups", "size"), [(48, 1, 7), (8, 1, 48), (8, 8, 48)])
def test_long_sums_are_as_accurate_as_the_cpus(channels, groups, size):
    x, weight = rand(4, channels, size, size), small(channels, channels // groups, 3, 3)
    grad = rand(*x.shape)

    def results(*where):
        inputs = [tensor.to(*where).detach().requires_grad_() for tensor in (x, weight)]
        y = F.conv2d(*inputs, padding=1, groups=groups)
        return [tensor.cpu() for tensor in (y, *torch.autograd.grad(y, inputs, grad.to(*where)))]

    for ours, theirs, exact in zip(results("npu"), results("cpu"), results(torch.float64)):
        assert (ours - exact).norm() <= 3 * (theirs - exact).norm()


def test_only_the_masked_gradients_are_written():
    x, weight, grad = small(1, 2, 5), small(3, 2, 2), small(1, 3, 4)
    arguments = (grad, x, weight, None, [1], [0], [1], False, None, 1)
    outputs = (torch.ones_like(x), None, torch.empty(3))
    kept, bias = aclnn.ConvolutionBackward(*arguments, [False, False, True], 0, *outputs)
    assert_close((kept, bias), (torch.ones_like(x), grad.sum((0, 2))))
    with fails("entry 1 of outputMask", code=161001):
        aclnn.ConvolutionBackward(*arguments, [True, True, True], 0, *outputs)


@pytest.mark.parametrize("dtype", [*FLOATS, torch.float64, torch.complex64, torch.bool])
@pytest.mark.parametrize("batch", [(), (2,), (0,)])
def test_unfold_and_fold(batch, dtype):
    window = {"kernel_size": (3, 2), "dilation": (1, 2), "padding": (2, 1), "stride": (2, 1)}
    compare(F.unfold, rand(*batch, 3, 6, 7, dtype=dtype), **window)
    compare(F.fold, rand(*batch, 18, 28, dtype=dtype), (6, 7), **window)


def test_fold_checks_its_columns():
    window = ([2, 2], [1], [0], [1], torch.empty(1, 3, 3))
    with fails("gradOutput has 5 rows"):
        aclnn.Im2colBackward(rand(5, 4), [3, 3], *window)
    with fails("gradOutput"):
        aclnn.Im2colBackward(rand(4, 5), [3, 3], *window)


@pytest.mark.parametrize("far", ["stride", "dilation"])
def test_unfold_does_not_store_its_padding(far):
    window = {"kernel_size": 3, "padding": 20000} | {far: 20000}
    compare(F.unfold, rand(2, 64, 4, 5), **window)


def test_unfold_into_more_than_the_caches_hold():
    compare(F.unfold, rand(1, 480, 31, 33), 3, padding=1)
