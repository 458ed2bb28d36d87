"""Products of two quantized matrices, against integer arithmetic on the CPU."""

import pytest
import torch
import torch_npu
from harness import aclnn, assert_close, compare, fails, rand

from tests.ops.matmul.quantized import cut, encode, integers, pack, scales, tiled, to_int8


def run(operator, x1, x2, out, x1_scale=None, x2_scale=None, bias=None, offset=None):
    x2_scale = torch.ones(1) if x2_scale is None else x2_scale
    return operator(x1, x2, x1_scale, x2_scale, None, None, offset, None, bias, 0, 0, 0, out)


def test_encoded_scales():
    scale = scales(9)
    expected = cut(scale).view(torch.uint32).long() + 2**46
    assert_close(torch_npu.npu_trans_quant_param(scale.npu()), expected)
    assert_close(aclnn.TransQuantParamV2(scale, None, torch.empty(9, dtype=torch.int64)), expected)
    offset = torch.tensor([-300, -256, -1.5, -1, 0, 0.5, 2.5, 255, 999])
    whole = torch.tensor([-256, -256, -2, -1, 0, 0, 2, 255, 255])
    assert_close(
        aclnn.TransQuantParamV3(scale, offset, 0, expected.clone()), expected + (whole % 512 << 37)
    )
    # float16 has as many digits, in this range.
    scale = rand(9, low=1, high=2)
    nearest = aclnn.TransQuantParamV3(scale, None, 1, expected.clone())
    assert_close(nearest, encode(scale.half().float()))
    with fails("roundMode is 2"):
        aclnn.TransQuantParamV3(scale, None, 2, expected)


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


@pytest.mark.parametrize("rows", [1, 5, 40])
@pytest.mark.parametrize("transposed", [False, True])
def test_weights_in_tiles(rows, transposed):
    x1, x2, scale, per_row = integers(rows, 200), integers(200, 136), scales(136), rand(rows)
    weight = tiled(x2.T).T if transposed else tiled(x2)
    result = torch_npu.npu_quant_matmul(
        x1.npu(), weight, scale.npu(), pertoken_scale=per_row.npu(), output_dtype=torch.float16
    )
    assert_close(result, (x1.long() @ x2.long()) * scale * per_row[:, None])


def test_batches_of_weights():
    x1, x2, scale = integers(2, 1, 3, 20), integers(4, 20, 9), scales(9)
    bias, per_row = rand(9, dtype=torch.int32), rand(3)
    result = run(aclnn.QuantMatmulV5, x1, x2, torch.empty(2, 4, 3, 9), per_row, scale, bias)
    assert_close(result, (x1.long() @ x2.long() + bias) * scale * per_row[:, None])


def test_int8_result_takes_its_offset_once():
    x1, x2, scale = integers(6, 40), integers(40, 16), cut(scales(16) / 2)
    offset = rand(16, low=-20, high=20)
    expected = to_int8((x1.long() @ x2.long()) * scale, offset.round())
    x1, x2, scale, offset = x1.npu(), x2.npu(), scale.npu(), offset.npu()
    encoded = torch_npu.npu_trans_quant_param(scale, offset)
    assert_close(torch_npu.npu_quant_matmul(x1, x2, scale, offset=offset), expected)
    assert_close(torch_npu.npu_quant_matmul(x1, x2, encoded), expected)


def test_int4_with_scales_by_groups():
    x1, x2 = integers(3, 64, bits=4), integers(64, 8, bits=4)
    scale, offset, per_row = rand(2, 8), integers(2, 8, bits=3).half(), rand(3, 1)
    weight = (x2 - offset.float().repeat_interleave(32, 0)) * scale.repeat_interleave(32, 0)
    operands = pack(x1), pack(x2.T).T, per_row, scale, None, None, offset, None, None
    result = aclnn.QuantMatmulV5(*operands, 0, 0, 32, torch.empty(3, 8))
    assert_close(result, x1.float() @ weight * per_row, 1e-4)


def test_int8_by_int4():
    x1, x2, scale, per_row = integers(3, 64), integers(64, 8, bits=4), cut(rand(2, 8)), rand(3, 1)
    weight = x2 * scale.repeat_interleave(32, 0)
    operands = x1, pack(x2), per_row, encode(scale), None, None, None, 8 * weight.sum(0), None
    result = aclnn.QuantMatmulV5(*operands, 0, 0, 32, torch.empty(3, 8))
    assert_close(result, x1.float() @ weight * per_row, 1e-3)


def test_weights_alone_with_an_int8_result():
    x, weight, scale = integers(4, 24, bits=4).half(), integers(24, 8), rand(8).half()
    factor, offset = torch.full((8,), 2**-5), integers(8, bits=4).float()
    result = torch_npu.npu_weight_quant_batchmatmul(
        x.npu(), weight.npu(), scale.npu(), None, factor.npu(), offset.npu()
    )
    assert_close(result, to_int8(x.double() @ (weight * scale.double()) * factor, offset))


def test_refusals():
    x1, x2, out = integers(3, 4), integers(4, 5), torch.empty(3, 5)
    with fails(r"x2Offset has shape \[4\]"):
        run(aclnn.QuantMatmulV5, x1, x2, out, offset=torch.ones(4))
    with fails(r"x2Scale has shape \[4\], but must have shape \[5\]"):
        run(aclnn.QuantMatmulV5, x1, x2, out, x2_scale=torch.ones(4))
    with fails("x2Scale has 3 scales along the 4 rows"):
        run(aclnn.QuantMatmulV5, x1, x2, out, x2_scale=torch.ones(3, 5))
    with fails("x1Scale is given"):
        run(aclnn.QuantMatmulV5, x1, x2, out.int(), x1_scale=torch.ones(3))
    with fails("depth of an integer product is 131072"):
        run(aclnn.QuantMatmulV5, integers(3, 2**17), integers(2**17, 5), out)
