import pytest
import torch
import torch_npu
from harness import aclnn, assert_close, fails, rand

from tests.ops.quant.levels import (
    E4M3,
    E5M2,
    HIFLOAT8,
    INT4,
    INT8,
    INT32,
    TABLES,
    assert_levels,
    blank,
    grid,
    holding,
    nearest,
    values,
)


@pytest.mark.parametrize("dtype", [INT8, INT4, E4M3, E5M2])
@pytest.mark.parametrize("mode", ["rint", "floor", "ceil", "trunc"])
def test_every_rounding_at_and_between_the_levels(mode, dtype):
    levels = grid(dtype).float()
    x = torch.cat([levels.lerp(levels.roll(1), t) for t in (0, 0.25, 0.5)] + [2 * levels])
    y = aclnn.AscendQuant(x, torch.ones(1), None, False, mode, dtype, blank(dtype, len(x)))
    assert torch.equal(values(y), nearest(x, dtype, mode))


def test_ties():
    x, one = torch.tensor([0.5, 1.5, 2.5, -2.5, torch.nan, torch.inf]), torch.ones(1)
    y = aclnn.AscendQuant(x, one, None, False, "round", INT8, blank(INT8, 6))
    assert values(y).tolist() == [0, 2, 2, -2, 0, 127]
    x = torch.tensor([1.0625, -1.0625, 1e9])
    y, _ = aclnn.QuantMax(x, one, "round", E4M3, blank(E4M3, 3), torch.empty(1))
    assert values(y).tolist() == [1.125, -1.125, 448]


def test_hybrid_rounding_is_unbiased_far_from_one():
    x = torch.cat([rand(20000, low=16.875, high=17.125), torch.full((5,), 1.05)])
    y, _ = aclnn.QuantMax(x, torch.ones(1), "hybrid", HIFLOAT8, blank(HIFLOAT8, len(x)), rand(1))
    far, near = values(y).split([20000, 5])
    assert far.unique().tolist() == [16, 20] and near.unique().tolist() == [1]
    assert far.mean().item() == pytest.approx(17, abs=0.05)


@pytest.mark.parametrize("axis", [-1, -2])
def test_by_channel(axis):
    x = rand(2, 5, 16, dtype=torch.float16)
    scale, offset = (rand(x.shape[axis], 1, dtype=torch.float16).movedim(0, axis) for _ in "so")
    y = aclnn.AscendQuantV3(x, scale, offset, False, "round", INT32, axis, rand(2, 5, 2).int())
    assert_levels(values(y, INT4), x.double() * scale + offset, INT4)


def test_quantize_to_a_narrow_float():
    x, scale, zero = rand(3, 5), rand(3, low=0.001, high=0.1), rand(3)
    y = aclnn.Quantize(x, scale, zero, E4M3, 0, blank(E4M3, 3, 5))
    assert_levels(values(y), x.double() / scale[:, None] + zero[:, None], E4M3)


def test_group_quant():
    x, scale, offset = rand(5, 19), 30 * rand(3, 19), rand(1)
    y = aclnn.GroupQuant(x, scale, torch.tensor([0, 2, 5]), offset, INT8, blank(INT8, 5, 19))
    assert_levels(values(y), x.double() * scale[[1, 1, 2, 2, 2]] + offset, INT8)
    with fails(r"scale has shape \[3, 19\]"):
        aclnn.GroupQuant(x, scale, torch.tensor([5]), None, INT8, y)


def test_quant_max():
    x, scale = rand(3, 7, dtype=torch.bfloat16), torch.tensor([200.0])
    y, amax = aclnn.QuantMax(x, scale, "rint", E4M3, blank(E4M3, 3, 7), x.new_empty(1))
    assert_levels(values(y), x.double() * 200, E4M3)
    assert amax == x.abs().max()
    with fails('roundMode is "rint", but for hifloat8'):
        aclnn.QuantMax(x, scale, "rint", HIFLOAT8, blank(HIFLOAT8, 3, 7), amax)
    with fails('roundMode is "hybrid", but for float8_e4m3fn'):
        aclnn.QuantMax(x, scale, "hybrid", E4M3, y, amax)


def test_quant_scatter():
    updates, scale, zero = rand(2, 2, 3, 8), rand(8, low=0.1), rand(8, dtype=torch.int32)
    exact = updates.double() / scale + zero
    cache = torch.zeros(3, 2, 6, 8, dtype=torch.int8)
    aclnn.InplaceQuantScatter(cache, torch.tensor([3, 0]), updates, scale, zero, -2, -1, 1)
    want = torch.zeros(3, 2, 6, 8, dtype=torch.float64)
    want[0, :, 3:], want[1, :, :3] = exact
    assert_levels(cache, want, INT8)

    cache, pairs = torch.zeros(3, 2, 6, 8, dtype=torch.float8_e5m2), torch.tensor([[2, 1], [0, 2]])
    aclnn.InplaceQuantScatterV2(cache, pairs, updates, scale, zero, 2, 3, 1, "rint")
    want.zero_()
    want[2, :, 1:4], want[0, :, 2:5] = exact
    assert_levels(cache.double(), want, E5M2)
    for starts in [4, 0], [-1, 0]:
        with fails("ind", 507035):
            aclnn.InplaceQuantScatter(cache, torch.tensor(starts), updates, scale, None, 2, 3, 1)
    with fails("axis is 0"):
        aclnn.InplaceQuantScatter(cache, pairs, updates, scale, None, 0, -1, 1)


@pytest.mark.parametrize("dtype", [INT8, INT4, E4M3, HIFLOAT8])
def test_anti_quant(dtype):
    codes, scale, offset = torch.randint(len(TABLES[dtype]), (3, 16)), rand(16), rand(16)
    y = aclnn.AscendAntiQuant(holding(codes, dtype), scale, offset, 0, False, rand(3, 16))
    assert_close(y, (TABLES[dtype][codes] + offset) * scale)
    with fails("dstType"):
        aclnn.AscendAntiQuant(holding(codes, dtype), scale, None, 1, False, y)


def test_anti_quant_of_words():
    words = torch.randint(-(2**31), 2**31, (70, 9), dtype=torch.int32)
    y = torch_npu.npu_anti_quant(words.npu(), torch.tensor([0.5]).npu())
    assert_close(y, values(words, INT4) / 2)


def test_dequant_bias():
    x, columns, rows, bias = (100 * rand(3, 5)).int(), rand(5), rand(3), 9 * rand(5)
    y = aclnn.DequantBias(x, columns, rows, bias, 1, rand(3, 5).half())
    assert_close(y, x * columns * rows[:, None] + bias)
    assert_close(aclnn.DequantBias(x, columns, None, bias.int(), 1, y), (x + bias.int()) * columns)
    with fails("activateScale .* must have 3 elements"):
        aclnn.DequantBias(x, columns, columns, None, 1, y)
