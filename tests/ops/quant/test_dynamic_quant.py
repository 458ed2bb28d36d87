import pytest
import torch
import torch_npu
from harness import FLOATS, aclnn, assert_close, fails, rand

from tests.ops.quant.levels import (
    E4M3,
    E5M2,
    HIFLOAT8,
    INT4,
    INT8,
    INT32,
    assert_dynamic,
    assert_levels,
    blank,
    grid,
    values,
)


@pytest.mark.parametrize("wide", FLOATS)
@pytest.mark.parametrize("dtype", [INT8, INT4, E4M3, E5M2, HIFLOAT8])
@pytest.mark.parametrize("shape", [(2, 3, 37), (300, 130), (2, 17001)])
def test_by_token(shape, dtype, wide):
    x, smooth = rand(*shape, dtype=wide), rand(shape[-1], dtype=wide)
    x[1] = 0
    y, scale = aclnn.DynamicQuant(x, smooth, blank(dtype, *shape), torch.empty(shape[:-1]))
    assert_dynamic(values(y), scale, x.double() * smooth, dtype)


def test_int4_in_words_from_a_view():
    x = rand(32, 5, dtype=torch.float16).npu().T
    y, scale = torch_npu.npu_dynamic_quant(x, dst_type=torch.quint4x2)
    assert_dynamic(values(y.cpu(), INT4), scale.cpu(), x.cpu().double(), INT4)


@pytest.mark.parametrize("dtype", [INT8, INT4, E4M3])
@pytest.mark.parametrize("length", [21, 9000])
def test_asymmetric_by_groups(dtype, length):
    x, smooth = rand(2, 3, length, low=1), rand(3, length, low=1)
    ends = torch.tensor([2, 2, 6], dtype=torch.int32)
    outputs = blank(dtype, *x.shape), torch.empty(2, 3), torch.empty(2, 3)
    y, scale, offset = aclnn.DynamicQuantV2(x, smooth, ends, dtype, *outputs)
    exact = x.double() * smooth[[0, 0, 2, 2, 2, 2]].view(x.shape)
    low, high = exact.aminmax(dim=-1)
    step = (high - low) / (grid(dtype)[-1] - grid(dtype)[0])
    assert_close((scale, offset), (step, grid(dtype)[-1] - high / step))
    assert_levels(
        values(y),
        (x * smooth[[0, 0, 2, 2, 2, 2]].view(x.shape)) / scale[..., None] + offset[..., None],
        dtype,
    )


def test_by_channel_and_as_a_whole():
    x, by_row, by_column = rand(2, 5, 8), rand(5), rand(8)
    y, scale = aclnn.DynamicQuantV3(
        x, by_row, None, INT8, True, "perchannel", blank(INT8, 2, 5, 8), torch.empty(2, 8), None
    )
    assert_dynamic(values(y), scale, x * by_row[:, None], INT8, -2)
    y, scale = aclnn.DynamicQuantV4(
        x, by_column, None, E4M3, True, "pertensor", 0, blank(E4M3, 2, 5, 8), torch.empty(1), None
    )
    assert_dynamic(values(y), scale, x * by_column, E4M3, (0, 1, 2))


@pytest.mark.parametrize("length", [3, 40, 20000])
def test_nan_reaches_the_scale(length):
    x = torch.ones(2, length)
    x[0, 1] = torch.nan
    _, scale = aclnn.DynamicQuant(x, None, blank(INT8, *x.shape), torch.empty(2))
    assert_close(scale, torch.tensor([torch.nan, 1 / 127]))


def test_bad_arguments():
    x, y, scale = rand(4, 6), blank(INT8, 4, 6), torch.empty(4)
    with fails(r"smoothScales has shape \[5\]"):
        aclnn.DynamicQuant(x, rand(5), y, scale)
    with fails("dstType is 36, but must be 2"):
        aclnn.DynamicQuantV2(x, None, None, E4M3, y, scale, None)
    with fails("multiple of 8"):
        aclnn.DynamicQuantV2(x, None, None, INT32, torch.empty(4, 1).int(), scale, None)
    with fails('quantMode is "rows"'):
        aclnn.DynamicQuantV3(x, None, None, INT8, True, "rows", y, scale, None)
    with fails("offset is null", 161001):
        aclnn.DynamicQuantV3(x, None, None, INT8, False, "pertoken", y, scale, None)
    for ends, message in ([3, 2], "entry 1 .* is 2"), ([1, 3], "ends at row 3"):
        with fails(message, 507035):
            aclnn.DynamicQuantV2(x, rand(2, 6), torch.tensor(ends), INT8, y, scale, None)


def check_tiles(y, scale, x, rows, columns, dtype):
    for i, band in enumerate(x.split(rows, -2)):
        for j, tile in enumerate(band.split(columns, -1)):
            got = y.split(rows, -2)[i].split(columns, -1)[j]
            assert_dynamic(got, scale[..., i, j].contiguous(), tile.double(), dtype, (-1, -2))


@pytest.mark.parametrize("dtype", [INT8, E4M3])
@pytest.mark.parametrize("rows, columns", [(1, 128), (1, 7), (4, 16), (128, 128)])
def test_tiles(rows, columns, dtype):
    x = rand(2, 9, 35, dtype=torch.bfloat16)
    outputs = blank(dtype, *x.shape), torch.empty(2, -(-9 // rows), -(-35 // columns))
    y, scale = aclnn.DynamicBlockQuant(x, 0, "rint", dtype, rows, columns, *outputs)
    check_tiles(values(y), scale, x, rows, columns, dtype)


def test_tiles_with_a_bound_on_the_scale():
    x = torch.tensor([[1.0, 2.54, 127, 254]])
    outputs = blank(INT8, 1, 4), torch.empty(1, 2)
    y, scale = aclnn.DynamicBlockQuantV2(x, 2, None, INT8, 1, 2, 0, *outputs)
    assert_close(scale, torch.tensor([[0.02, 0.5]]))
    assert values(y).tolist() == [[50, 127, 127, 127]]
    with fails("rowBlockSize is 0"):
        aclnn.DynamicBlockQuant(x, 0, None, INT8, 0, 2, *outputs)
    with fails("minScale is -1"):
        aclnn.DynamicBlockQuant(x, -1, None, INT8, 1, 2, *outputs)


@pytest.mark.parametrize("rows", [1, 4, 11, 12, 2**31 - 1])
def test_tiles_by_groups(rows):
    x, ends = rand(2, 11, 10), [5, 5, 11]
    outputs = blank(HIFLOAT8, *x.shape), torch.empty(2, 11 // rows + 3, 2)
    y, scale = aclnn.GroupedDynamicBlockQuant(
        x, torch.tensor(ends), 0, "round", HIFLOAT8, rows, 8, 0, *outputs
    )
    for g, part in (0, slice(0, 5)), (2, slice(5, 11)):
        own = scale[:, part.start // rows + g :]
        check_tiles(values(y)[:, part], own, x[:, part], rows, 8, HIFLOAT8)
    assert scale[0, :, 0].count_nonzero() == -(-5 // rows) - (-6 // rows)
