import pytest
import torch
import torch.nn.functional as F
import torch_npu
from harness import FLOATS, aclnn, assert_close, fails, rand

from tests.ops.quant.levels import (
    E2M1,
    E4M3,
    INT4,
    INT8,
    assert_dynamic,
    assert_levels,
    assert_mx,
    blank,
    mx_outputs,
    values,
)


def rms_norm(x, gamma, beta=0):
    return F.rms_norm(x.double(), gamma.shape, gamma.double(), 1e-6) + beta


def test_rms_norm_quant():
    x, gamma, beta = rand(2, 3, 24), rand(24), rand(24)
    scale, offset = torch.tensor([0.05]), torch.tensor([-3], dtype=torch.int8)
    y = aclnn.RmsNormQuant(x, gamma[None], beta[None], scale, offset, 1e-6, blank(INT8, *x.shape))
    assert_levels(values(y), rms_norm(x, gamma, beta) / scale + offset, INT8)
    scale, outputs = rand(24), (rand(2, 3, 3).int(), rand(2, 3, 1))
    y, rstd = aclnn.RmsNormQuantV3(x, gamma, scale, None, None, 1e-6, False, True, *outputs)
    assert_levels(values(y, INT4), rms_norm(x, gamma) * scale, INT4)
    assert_close(rstd, (x.square().mean(-1, True) + 1e-6).rsqrt())
    with fails("scale .* must have 24 elements"):
        aclnn.RmsNormQuantV3(x, gamma, rand(5), None, None, 1e-6, False, True, *outputs)


@pytest.mark.parametrize("wide", FLOATS)
@pytest.mark.parametrize("tail", [(19,), (3, 5), (9001,)])
def test_add_rms_norm_quant(tail, wide):
    x1, x2, gamma, beta = (rand(*shape, dtype=wide) for shape in 2 * [(2, *tail)] + 2 * [tail])
    s1, s2, zero = rand(*tail, low=0.02, high=0.1), 20 * rand(*tail), rand(*tail, dtype=torch.int32)
    y1, y2, total = blank(INT8, *x1.shape), blank(INT8, *x1.shape), torch.empty_like(x1)
    exact = x1.double() + x2
    aclnn.AddRmsNormQuant(x1, x2, gamma, s1, None, zero, None, -1, 1e-6, True, y1, y2, total)
    assert_levels(values(y1), rms_norm(exact, gamma) / s1 + zero, INT8)
    assert_close(total, exact)
    # The sum may replace an input.
    aclnn.AddRmsNormQuantV2(
        x1, x2, gamma, s1, s2, None, zero, beta, -1, 1e-6, False, y1, y2, x2, None
    )
    assert_levels(values(y1), rms_norm(exact, gamma, beta) * s1, INT8)
    assert_levels(values(y2), rms_norm(exact, gamma, beta) * s2 + zero, INT8)
    assert_close(x2, exact)


@pytest.mark.parametrize("length", [21, 9001])
@pytest.mark.parametrize("mask", [None, [True, True], [False, True]])
def test_add_rms_norm_dynamic_quant(mask, length):
    x1, x2 = rand(3, length, dtype=torch.float16), rand(length, 3, dtype=torch.float16).T
    gamma, beta, smooth = rand(3, length, dtype=torch.float16)
    first = None if mask else smooth.flip(0)
    outputs = blank(INT8, 3, length), blank(INT8, 3, length), x1.clone(), rand(3), rand(3)
    y1, y2, total, s1, s2 = aclnn.AddRmsNormDynamicQuantV2(
        x1, x2, gamma, first, smooth, beta, 1e-6, mask, *outputs
    )
    exact = rms_norm(x1.double() + x2, gamma, beta)
    assert_close(total, x1 + x2)
    assert_dynamic(values(y2), s2, exact * smooth, INT8)
    if mask != [False, True]:
        assert_dynamic(values(y1), s1, exact * (1 if mask else first), INT8)
    with fails(r"outputMask\[1\] is false, but smoothScale2"):
        aclnn.AddRmsNormDynamicQuantV2(
            x1, x2, gamma, None, smooth, None, 1e-6, [True, False], *outputs
        )


def test_rms_norm_grad_quant():
    x, gamma, dy = rand(3, 20).requires_grad_(), rand(20).requires_grad_(), rand(3, 20)
    dx, dgamma = torch.autograd.grad(rms_norm(x, gamma), (x, gamma), dy.double())
    inputs = dy, x, (x.square().mean(-1) + 1e-6).rsqrt(), gamma, torch.tensor([0.1]), rand(1)
    y, got = aclnn.RmsNormGradQuant(*inputs, "static", True, blank(INT8, 3, 20), rand(20))
    assert_levels(values(y), dx.double() / inputs[4] + inputs[5], INT8)
    assert_close(got, dgamma)
    with fails('quantMode is "dynamic"'):
        aclnn.RmsNormGradQuant(*inputs, "dynamic", True, y, got)


def swiglu(x, left, dim=-1):
    a, b = x.double().chunk(2, dim)
    return F.silu(a) * b if left else a * F.silu(b)


def clipped(a, b, alpha, limit, bias):
    a, b = a.double().clamp(max=limit), b.double().clamp(-limit, limit)
    return a * torch.sigmoid(alpha * a) * (b + bias)


@pytest.mark.parametrize("kind, groups", [(0, [1, 1, 4]), (1, [1, 0, 3])])
def test_swiglu_quant(kind, groups):
    x, smooth, groups = rand(5, 24, dtype=torch.bfloat16), rand(3, 12), torch.tensor(groups)
    outputs = blank(INT8, 5, 12), rand(5)
    y, scale = aclnn.SwiGluQuantV2(x, smooth, None, groups, True, "dynamic", kind, INT8, *outputs)
    assert_dynamic(values(y)[:4], 1 / scale[:4], swiglu(x[:4], True) * smooth[[0, 2, 2, 2]], INT8)
    assert not values(y)[4].any()
    smooth, offsets, outputs = rand(3), rand(3), (rand(5, 6).char(), None)
    y = aclnn.SwiGluQuantV2(x, smooth, offsets, groups, False, "static", kind, INT4, *outputs)
    rows = torch.tensor([[0], [2], [2], [2]])
    assert_levels(values(y, INT4)[:4], swiglu(x[:4], False) * smooth[rows] + offsets[rows], INT4)
    with fails(r"smoothScales has shape \[2, 12\]"):
        aclnn.SwiGluQuantV2(x, rand(2, 12), None, groups, True, "static", kind, INT4, *outputs)


@pytest.mark.parametrize("half", [10, 8200])
def test_dequant_swiglu_quant_by_groups(half):
    x, weight, rows = (99 * rand(4, 2 * half)).int(), rand(2, 2 * half) / 99, rand(4, 1)
    smooth, sizes = rand(2, half), torch.tensor([3, 1])
    inputs = x, weight, rows, None, smooth, None, sizes, True, "dynamic"
    floats = x.double() * weight[[0, 0, 0, 1]] * rows
    y, scale = aclnn.DequantSwigluQuant(*inputs, blank(INT8, 4, half), rand(4))
    assert_dynamic(values(y), scale, swiglu(floats, True) * smooth[[0, 0, 0, 1]], INT8)
    y, scale = aclnn.DequantSwigluQuantV2(
        *inputs, E4M3, "rint", -1, 1, 2, 1.7, 1, blank(E4M3, 4, half), scale
    )
    exact = clipped(floats[:, ::2], floats[:, 1::2], 1.7, 2, 1) * smooth[[0, 0, 0, 1]]
    assert_dynamic(values(y), scale, exact, E4M3)


@pytest.mark.parametrize("bias_type", [torch.int32, torch.float32])
def test_dequant_swiglu_quant_down_the_columns(bias_type):
    x, weight, rows, bias = (9 * rand(6, 5)).int(), rand(5), rand(6), rand(5, dtype=bias_type)
    scale, offset = torch.tensor([9.0]), torch.tensor([2.0])
    inputs = x, weight, rows, bias, scale, offset, None, False, "static", INT8, "floor"
    y = aclnn.DequantSwigluQuantV2(*inputs, 0, 0, 7, 1, 1, blank(INT8, 3, 5), None)
    before, after = (bias, 0) if bias_type == torch.int32 else (0, bias)
    floats = (x.double() + before) * weight * rows[:, None] + after
    assert_levels(values(y), swiglu(floats, False, 0) / 9 + 2, INT8, "floor")
    with fails("must be even"):
        aclnn.DequantSwigluQuantV2(*inputs, 1, 0, 7, 1, 1, y, None)
    with fails("activationScale and bias must be null"):
        aclnn.DequantSwigluQuant(x.float(), *inputs[1:9], y, None)


@pytest.mark.parametrize("dim", [-1, 1])
@pytest.mark.parametrize("interleaved", [False, True])
def test_clipped_swiglu(dim, interleaved):
    x = rand(5, 4, 6)
    flat, shape = x.flatten(0, dim % 3 - 1).flatten(1), x.chunk(2, dim)[0].shape
    parts = (flat[:, ::2], flat[:, 1::2]) if interleaved else flat.chunk(2, 1)
    want = clipped(*parts, 0.7, 1.5, 1.2)
    got = aclnn.ClippedSwiglu(x, None, dim, 0.7, 1.5, 1.2, interleaved, rand(*shape))
    assert_close(got, want.view(shape))
    want[3:] = 0
    aclnn.ClippedSwiglu(x, torch.tensor([1, 2]), dim, 0.7, 1.5, 1.2, interleaved, got)
    assert_close(got, want.view(shape))


@pytest.mark.parametrize("form", ["none", "tanh"])
def test_gelu(form):
    x, scale, offset = rand(3, 20), 9 * rand(20), rand(1)
    gelu = F.gelu(x.double(), approximate=form)
    assert_close(aclnn.GeluMul(x, form, rand(3, 10)), gelu[:, :10] * x[:, 10:])
    y = aclnn.GeluQuant(x, scale, offset, form, "static", "rint", INT8, blank(INT8, 3, 20), None)
    assert_levels(values(y), gelu * scale + offset, INT8)
    y, found = aclnn.GeluQuant(x, scale, None, form, "dynamic", "rint", INT8, y, rand(3))
    assert_dynamic(values(y), found, gelu * scale, INT8)
    with fails("outScale is null", 161001):
        aclnn.GeluQuant(x, None, None, form, "dynamic", "rint", INT8, y, None)


def whole(*shape):
    """Small integers, whose products are exact."""
    return torch.randint(-3, 4, shape).half()


def test_flat_quant():
    x, left, right = whole(3, 5, 8), whole(5, 5), whole(8, 8)
    exact = left.double() @ x.double() @ right.double()
    y, scale = aclnn.FlatQuant(x, left, right, 1, rand(3, 5, 1).int(), rand(3))
    assert_dynamic(values(y, INT4), scale, exact, INT4, (1, 2))
    outputs = aclnn.FlatQuantV2(x, left, right, 1, 0, *mx_outputs(E2M1, (3, 40), 1))
    assert_mx(*outputs, exact.flatten(1), 1, 0)
    with fails("kroneckerP1 has shape"):
        aclnn.FlatQuant(x, right, right, 1, y, scale)


def test_rotate_quant():
    x, rotation = whole(3, 40), whole(8, 8)
    exact = x.double() @ torch.block_diag(*5 * [rotation.double()])
    rest = None, -1, "rint", 0, 0, False
    y, scale = aclnn.RotateQuant(x, rotation, *rest, blank(INT8, 3, 40), rand(3))
    assert_dynamic(values(y), scale, exact, INT8)
    assert_mx(*aclnn.RotateQuant(x, rotation, *rest, *mx_outputs(E4M3, x.shape, 1)), exact, 1, 0)
    with fails("must divide"):
        aclnn.RotateQuant(x, whole(7, 7), *rest, y, scale)


def test_through_torch_npu():
    x, gamma = rand(4, 64, dtype=torch.float16), rand(64, dtype=torch.float16)
    y, _, _, scale, _ = torch_npu.npu_add_rms_norm_dynamic_quant(
        x.npu(), x.npu(), gamma.npu(), output_mask=[True, False]
    )
    assert_dynamic(y.cpu(), scale.cpu(), rms_norm(2 * x, gamma), INT8)
    y, scale = torch_npu.npu_dequant_swiglu_quant(x.npu(), activate_left=True, quant_mode=1)
    assert_dynamic(y.cpu(), scale.cpu(), swiglu(x, True), INT8)
