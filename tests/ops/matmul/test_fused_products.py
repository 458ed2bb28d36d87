"""Products with a layout, an activation or narrow floats, against their formulas in float64."""

import pytest
import torch
import torch.nn.functional as F
from harness import aclnn, assert_close, fails, rand

from tests.ops.matmul.quantized import (
    by_groups,
    by_row,
    cut,
    encode,
    float4,
    float8,
    integers,
    mx_scales,
    pack,
    scales,
    to_int8,
)

GELUS = {"gelu_erf": F.gelu, "gelu_tanh": lambda x: F.gelu(x, approximate="tanh")}


@pytest.mark.parametrize(("turns_a", "turns_b"), [(0, 0), (1, 0), (0, 1)])
def test_gemm(turns_a, turns_b):
    a, b, c = rand(3, 4), rand(4, 5), rand(5)
    given = a.T.clone() if turns_a else a, b.T.clone() if turns_b else b
    result = aclnn.Gemm(*given, c, 0.5, -2, turns_a, turns_b, torch.empty(3, 5), 1)
    assert_close(result, 0.5 * a @ b - 2 * c)
    with fails("transA is 2"):
        aclnn.Gemm(a, b, c, 1, 1, 2, 0, result, 1)


def test_products_that_add_in_place():
    a, b, c = rand(2, 3, 4), rand(2, 4, 5), rand(2, 3, 5)
    assert_close(aclnn.InplaceBaddbmm(c.clone(), a, b, 2.0, 3.0, 1), 2 * c + 3 * a @ b)
    expected = a[0] @ b[0] + c[0]
    assert_close(aclnn.Gemm(a[0], b[0], c[0], 1, 1, 0, 0, c[0], 1), expected)


def test_fused_matmul():
    a, b, bias, x3, out = rand(2, 3, 4), rand(4, 5), rand(5), rand(3, 5), torch.empty(2, 3, 5)
    y = a @ b + bias
    assert_close(aclnn.FusedMatmul(a, b, bias, None, "", 0, out), y)
    assert_close(aclnn.FusedMatmul(a, b, bias, x3, "add", 0, out), y + x3)
    assert_close(aclnn.FusedMatmul(a, b, bias, x3, "mul", 0, out), y * x3)
    for name, gelu in GELUS.items():
        assert_close(aclnn.FusedMatmul(a, b, bias, None, name, 0, out), gelu(y))
    with fails('fusedOpType is "sub"'):
        aclnn.FusedMatmul(a, b, bias, x3, "sub", 0, out)
    with fails("x3 is null", 161001):
        aclnn.FusedMatmul(a, b, bias, None, "add", 0, out)


@pytest.mark.parametrize("operator", [aclnn.FusedQuantMatmul, aclnn.FusedQuantMatmulWeightNz])
@pytest.mark.parametrize("name", GELUS)
def test_quantized_product_and_gelu(operator, name):
    a, b, rows, columns, bias = integers(3, 8), integers(8, 5), scales(3), scales(5), rand(5)
    operands = a, b, rows, columns, None, None, None, None, bias, None
    result = operator(*operands, name, 0, torch.empty(3, 5).half())
    assert_close(result, GELUS[name](a.float() @ b.float() * columns * rows[:, None] + bias))
    with fails('fusedOpType is "relu"'):
        operator(*operands, "relu", 0, result)


@pytest.mark.parametrize(
    "operator", [aclnn.TransposeBatchMatMul, aclnn.TransposeBatchMatMulWeightNz]
)
def test_permuted_batches(operator):
    a, b = integers(3, 4, 5, bits=4).float(), integers(4, 5, 6, bits=4).float()
    y = torch.einsum("mbk,bkn->mbn", a, b)

    def run(out, scale=None, split=1, order=(1, 0, 2)):
        return operator(a, b, None, scale, order, [0, 1, 2], [1, 0, 2], 0, split, out)

    assert_close(run(torch.empty(3, 4, 6)), y)
    assert_close(run(torch.empty(2, 3, 12), split=2), y.reshape(3, 2, 12).transpose(0, 1))
    scale = cut(rand(24))
    result = run(torch.empty(3, 1, 24).char(), encode(scale))
    assert_close(result, to_int8(y.reshape(3, 1, 24) * scale))
    with fails("batchSplitFactor is 5, but must divide 24"):
        run(y, split=5)
    with fails(r"permX1 is \[1, 1, 2\]"):
        run(y, order=[1, 1, 2])


@pytest.mark.parametrize(
    "operator", [aclnn.TransposeQuantBatchMatMul, aclnn.TransposeQuantBatchMatMulWeightNz]
)
def test_permuted_batches_of_float8(operator):
    a, b, out = float8(3, 2, 64), float8(2, 64, 5), torch.empty(3, 2, 5).half()

    def run(a_scale, b_scale):
        orders = [1, 0, 2], [0, 1, 2], [1, 0, 2]
        return operator(a, b, None, a_scale, b_scale, torch.float16, 0, *orders, 1, out)

    rows, columns = rand(3), rand(5)
    y = torch.einsum("mbk,bkn->mbn", a.double(), b.double())
    assert_close(run(rows, columns), y * rows[:, None, None] * columns)
    (a_scale, a_each), (b_scale, b_each) = mx_scales(a.shape, -1), mx_scales(b.shape, -2)
    y = torch.einsum("mbk,bkn->mbn", a.double() * a_each, b.double() * b_each)
    assert_close(run(a_scale, b_scale), y)


def quant_matmul(a, b, a_scale, b_scale, out, transposes_b=False, group_size=0):
    absent = [None] * 5
    return aclnn.QuantMatmulV5(a, b, a_scale, b_scale, *absent, 0, transposes_b, group_size, out)


@pytest.mark.parametrize("depth", [64, 80])
def test_mx(depth):
    (a, a_values), b = float4(3, depth), float8(depth, 5)
    (a_scale, a_each), (b_scale, b_each) = mx_scales((3, depth), -1), mx_scales(b.shape, -2)
    expected = (a_values * a_each) @ (b.double() * b_each)
    assert_close(quant_matmul(a, b, a_scale, b_scale, torch.empty(3, 5)), expected)
    turned = b.T.contiguous(), a_scale, b_scale.transpose(0, 1).contiguous()
    assert_close(quant_matmul(a, *turned, torch.empty(3, 5), transposes_b=True), expected)


def test_scales_by_blocks():
    a, b, a_scale, b_scale = float8(3, 10), float8(10, 7), rand(3, 3), rand(3, 2)
    left = a.double() * a_scale.repeat_interleave(4, 1)[:, :10]
    right = b.double() * b_scale.repeat_interleave(4, 0).repeat_interleave(5, 1)[:10, :7]
    result = quant_matmul(a, b, a_scale, b_scale, torch.empty(3, 7), 0, 1 << 32 | 5 << 16 | 4)
    assert_close(result, left @ right, 1e-4)


def test_weights_alone_in_float8_or_in_a_batch():
    x, scale, out = rand(2, 3, 8).half(), rand(5).half(), torch.empty(2, 3, 5).half()
    for weight in float8(8, 5), integers(2, 8, 5, bits=4):
        result = aclnn.WeightQuantBatchMatmulNz(x, weight, scale, None, None, None, None, 0, out)
        assert_close(result, x.double() @ (weight.double() * scale))


def test_two_levels_of_scales():
    (a, a_values), (b, b_values) = float4(3, 128), float4(5, 128)
    (a_mx, a_each), (b_mx, b_each) = mx_scales((3, 128), -1), mx_scales((5, 128), -1)
    a_outer, b_outer, bias = rand(3, 2), rand(2, 5), rand(5)
    left = a_values * a_each * a_outer.repeat_interleave(64, 1)
    right = (b_values * b_each).T * b_outer.repeat_interleave(64, 0)
    for weight in b, b.storage.view(5, 64):
        result = aclnn.DualLevelQuantMatmulWeightNz(
            a, weight, a_outer, b_outer, a_mx, b_mx, bias, 0, 1, 64, 32, torch.empty(3, 5)
        )
        assert_close(result, left @ right + bias, 1e-3)


def test_accumulated_float8():
    a, b, a_scale, b_scale, sums = float8(8, 3), float8(8, 5), rand(1), rand(1), rand(3, 5)
    expected = sums + a.double().T @ b.double() * a_scale * b_scale
    assert_close(aclnn.QuantBatchMatmulInplaceAdd(a, b, a_scale, b_scale, sums, 1, 0, 0), expected)
    with fails(r"yRef has shape \[5, 3\]"):
        aclnn.QuantBatchMatmulInplaceAdd(a, b, a_scale, b_scale, sums.T, 1, 0, 0)


def test_sum_over_a_batch():
    a, b, rows, columns = integers(2, 3, 8), integers(2, 8, 5), scales(2, 3), rand(5).bfloat16()
    operands = a, b, rows, columns, *[None] * 5, 0, 0, -1
    result = aclnn.QuantMatmulReduceSumWeightNz(*operands, [0], 0, torch.empty(3, 5).bfloat16())
    assert_close(result, (a.double() @ b.double() * rows[..., None] * columns).sum(0))
    with fails("dims"):
        aclnn.QuantMatmulReduceSumWeightNz(*operands, [1], 0, result)


@pytest.mark.parametrize("mode", ["pertoken", "pertensor"])
def test_quantizing_first(mode):
    x, smoothing, sizes = rand(5, 8).half(), rand(8).half(), [2, 3]
    weight, scale, out = integers(2, 6, 8), scales(2, 6), torch.empty(5, 6).half()
    given = None if mode == "pertoken" else torch.tensor([0.0625])
    smooth = x.float() * smoothing.float()
    step = smooth.abs().amax(1, keepdim=True) / 127 if given is None else given
    levels = to_int8(smooth / step)
    rest = None, given, None, smoothing, mode, 1, out
    result = aclnn.QuantMatmulDequant(x, weight[0], scale[0], *rest)
    assert_close(result, levels.double() @ weight[0].double().T * scale[0] * step)
    expected = by_groups(levels, weight.mT, sizes) * by_row(scale, sizes) * step
    for operator in aclnn.QuantGroupedMatmulDequant, aclnn.QuantGroupedMatmulDequantWeightNZ:
        assert_close(operator(x, weight, scale, torch.tensor([2, 5]), *rest), expected)
    with fails("xScale is null", 161001):
        aclnn.QuantMatmulDequant(x, weight[0], scale[0], *[None] * 4, "pertensor", 1, out)


def test_int4_with_gelu():
    a, b, rows, columns = integers(3, 16, bits=4), integers(16, 8, bits=4), rand(3), scales(8)
    result = aclnn.FusedQuantMatmul(
        pack(a), pack(b), rows, columns, *[None] * 6, "gelu_erf", 0, torch.empty(3, 8).half()
    )
    assert_close(result, F.gelu(a.float() @ b.float() * columns * rows[:, None]))


def test_quantized_convolution():
    x, weight, bias = integers(2, 4, 5, 5), integers(6, 2, 3, 3), rand(6, dtype=torch.int32)
    scale, out = cut(scales(6)), torch.empty(2, 6, 3, 3).half()

    def run(scale, mode="rint"):
        window = [2, 2], [1, 1], [1, 1]
        return aclnn.QuantConvolution(x, weight, bias, scale, None, *window, 0, [], 2, 0, mode, out)

    sums = F.conv2d(x.double(), weight.double(), bias.double(), 2, 1, groups=2)
    assert_close(run(encode(scale)), sums * scale[:, None, None])
    with fails("scale has"):
        run(scale[:5])
    with fails('roundMode is "floor"'):
        run(scale, "floor")
