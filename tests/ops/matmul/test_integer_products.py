"""Products of two quantized matrices, against integer arithmetic on the CPU."""

import pytest
import torch
import torch_npu

from tests.ops.harness import aclnn, assert_close, compare, fails, rand


def integers(*shape, bits=8):
    return rand(*shape, dtype=torch.int8, low=-(2 ** (bits - 1)), high=2 ** (bits - 1))


def scales(count):
    return rand(count, low=-0.01, high=0.01)


def cut(scale):
    """Toward zero, to 11 significant bits."""
    fraction, exponent = torch.frexp(scale)
    return torch.ldexp((fraction * 2**11).trunc(), exponent - 11)


def pack(x):
    nibbles = (x.long() & 15).unflatten(-1, (-1, 8))
    return (nibbles << torch.arange(0, 32, 4)).sum(-1).int()


def run(operator, x1, x2, out, x1_scale=None, x2_scale=None, bias=None, offset=None):
    x2_scale = torch.ones(1) if x2_scale is None else x2_scale
    return operator(x1, x2, x1_scale, x2_scale, None, None, offset, None, bias, 0, 0, 0, out)


def test_encoded_scales():
    scale = scales(9)
    expected = cut(scale).view(torch.uint32).long() + 2**46
    assert_close(torch_npu.npu_trans_quant_param(scale.npu()), expected)
    assert_close(aclnn.TransQuantParamV2(scale, None, torch.empty(9, dtype=torch.int64)), expected)
    with fails("offset is given"):
        aclnn.TransQuantParamV3(scale, scale, 0, expected)
    with fails("roundMode is 1"):
        aclnn.TransQuantParamV3(scale, None, 1, expected)


@pytest.mark.parametrize("columns", [1, 24])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("per_row", [False, True])
@pytest.mark.parametrize("bias_dtype", [torch.int32, torch.float32])
def test_scales_and_biases(columns, dtype, per_row, bias_dtype):
    def product(x1, x2, scale, rows, bias):
        return torch_npu.npu_quant_matmul(
            x1, x2, scale, pertoken_scale=rows, bias=bias, output_dtype=dtype
        )

    def reference(x1, x2, scale, rows, bias):
        # Only here does torch-npu encode the scale.
        scale = cut(scale) if dtype == torch.float16 and rows is None else scale
        scale = scale if rows is None else scale * rows[:, None]
        sums = x1.long() @ x2.long()
        return (sums + bias) * scale if bias_dtype == torch.int32 else sums * scale + bias

    bias = rand(24, dtype=bias_dtype, low=-500, high=500)
    operands = (integers(2, 5, 70), integers(70, 24), scales(columns))
    compare(product, *operands, rand(5) if per_row else None, bias, reference=reference)


@pytest.mark.parametrize("operator", [aclnn.QuantMatmulV5, aclnn.QuantMatmulWeightNz])
@pytest.mark.parametrize("depth", [0, 1024, 5001])
def test_sums_are_exact(operator, depth):
    # Of one sign, so that the sums pass 2^24.
    x1 = rand(3, depth, dtype=torch.int8, low=-128, high=-100)
    x2 = rand(depth, 5, dtype=torch.int8, low=-128, high=-100)
    bias = rand(5, dtype=torch.int32)
    result = run(operator, x1, x2, torch.empty(3, 5, dtype=torch.int32), bias=bias)
    assert_close(result, (x1.long() @ x2.long() + bias).int())


def test_packed_int4():
    x1, x2, scale = integers(5, 32, bits=4), integers(32, 16, bits=4), scales(16)
    expected = (x1.long() @ x2.long()) * cut(scale)
    for weight in (pack(x2).npu(), pack(x2.T).npu().T):
        result = torch_npu.npu_quant_matmul(
            pack(x1).npu(), weight, scale.npu(), output_dtype=torch.float16
        )
        assert_close(result, expected)


def test_refusals():
    x1, x2, out = integers(3, 4), integers(4, 5), torch.empty(3, 5)
    with fails("x2Offset is given"):
        run(aclnn.QuantMatmulV5, x1, x2, out, offset=torch.ones(5))
    with fails(r"x2Scale has shape \[4\], but must have shape \[5\]"):
        run(aclnn.QuantMatmulV5, x1, x2, out, x2_scale=torch.ones(4))
    with fails("out has type int8"):
        run(aclnn.QuantMatmulV5, x1, x2, out.char())
    with fails("x1Scale is given"):
        run(aclnn.QuantMatmulV5, x1, x2, out.int(), x1_scale=torch.ones(3))
    with fails("x1 is 131072"):
        run(aclnn.QuantMatmulV5, integers(3, 2**17), integers(2**17, 5), out)
