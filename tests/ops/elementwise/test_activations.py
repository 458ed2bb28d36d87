"""Activations, gated units and their gradients against CPU PyTorch."""

import math
from functools import partial

import pytest
import torch
import torch.nn.functional as F
import torch_npu
from harness import FLOATS, aclnn, assert_close, compare, fails, rand

# The corners of the piecewise functions, and both tails.
CORNERS = torch.tensor([0.0, 0.5, -0.5, 1, -1, 3, -3, 6, 15, -15, 25, -25, 100, -100])

WITH_IN_PLACE = {
    "relu": F.relu,
    "threshold": partial(F.threshold, threshold=0.5, value=-2),
    "leaky_relu": partial(F.leaky_relu, negative_slope=0.2),
    "elu": partial(F.elu, alpha=1.5),
    "selu": F.selu,
    "celu": partial(F.celu, alpha=0.7),
    "hardtanh": F.hardtanh,
    "hardsigmoid": F.hardsigmoid,
    "hardswish": F.hardswish,
    "mish": F.mish,
    "silu": F.silu,
}
ACTIVATIONS = {
    **WITH_IN_PLACE,
    "hardshrink": F.hardshrink,
    "softshrink": F.softshrink,
    "softplus": partial(F.softplus, beta=2, threshold=5),
    "logsigmoid": F.logsigmoid,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "gelu": F.gelu,
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation(name):
    function = ACTIVATIONS[name]
    for dtype in FLOATS:
        compare(function, rand(3, 13, dtype=dtype, low=-5, high=5), grad=True)
    # PyTorch's gradient of hardsigmoid has 1/6 in single precision.
    compare(function, rand(9, dtype=torch.float64), grad=name != "hardsigmoid")
    compare(function, CORNERS, grad=True)
    compare(function, torch.tensor([math.nan]))
    if name in WITH_IN_PLACE:
        compare(lambda x: function(x * 1, inplace=True), CORNERS, grad=True)


def test_complex_gradients():
    for function in (torch.sigmoid, torch.tanh):
        compare(function, rand(9, dtype=torch.complex64, low=-1, high=1), grad=True)


@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_gelu_in_both_forms(approximate):
    for x in (CORNERS, rand(40), rand(40, dtype=torch.float16)):
        compare(torch_npu.npu_gelu, x, approximate=approximate, grad=True, reference=F.gelu)


def test_fast_gelu():
    def reference(x):
        return x * torch.sigmoid(1.702 * x)

    for x in (CORNERS, rand(40, dtype=torch.bfloat16)):
        compare(torch_npu.npu_fast_gelu, x, grad=True, reference=reference)


def test_variants_that_torch_npu_passes_over():
    x, ones = CORNERS, torch.ones_like(CORNERS)
    assert_close(aclnn.LogSigmoid(x, torch.empty_like(x)), F.logsigmoid(x))
    slopes = torch.where(x.abs() <= 3, x / 3 + 0.5, (x > 0).float())
    assert_close(aclnn.HardswishBackward(ones, x, torch.empty_like(x)), slopes)


def test_add_relu():
    for function in (torch._add_relu, torch._add_relu_):
        compare(function, rand(3, 9), rand(3, 9), alpha=2)


@pytest.mark.parametrize(
    ("shape", "slopes"), [((), 1), ((5,), 1), ((4, 3), 3), ((2, 3, 4, 5), 3), ((2, 3, 4), 1)]
)
def test_prelu(shape, slopes):
    compare(F.prelu, rand(*shape), rand(slopes), grad=True)


@pytest.mark.parametrize("dim", [0, 1, -1])
@pytest.mark.parametrize("dtype", FLOATS)
def test_gated_units(dim, dtype):
    def swiglu(x, dim):
        gate, value = x.chunk(2, dim)
        return F.silu(gate) * value

    x = rand(4, 6, 18, dtype=dtype)
    compare(F.glu, x, dim, grad=True)
    compare(torch_npu.npu_swiglu, x, dim, grad=True, reference=swiglu)


@pytest.mark.parametrize("approximate", [0, 1])
def test_geglu(approximate):
    def reference(x, dim, approximate):
        value, gate = x.chunk(2, dim)
        return value * F.gelu(gate, approximate=("none", "tanh")[approximate])

    def geglu(*args):
        return torch_npu.npu_geglu(*args)[0]

    compare(geglu, rand(3, 22), -1, approximate, grad=True, reference=reference)


def test_bad_input():
    x = rand(2, 4)
    with fails('approximate is "erf"'):
        aclnn.GeluBackwardV2(x, x, "erf", x)
    with fails("weight"):
        aclnn.Prelu(x, rand(3), x)
    with fails("gradOutput"):
        aclnn.GluBackward(x, x, 1, x)
