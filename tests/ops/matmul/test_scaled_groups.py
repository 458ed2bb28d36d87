"""Quantized products by groups, against each row's own product in float64."""

import pytest
import torch
import torch.nn.functional as F
import torch_npu
from harness import aclnn, assert_close, fails, rand

from tests.ops.matmul.quantized import (
    by_groups,
    by_row,
    cut,
    encode,
    integers,
    pack,
    scales,
    tiled,
    to_int8,
)

SIZES = [3, 0, 1, 21]
ROWS, GROUPS = sum(SIZES), len(SIZES)


def grouped(x, weight, out, groups=None, list_type=1, activation=0, **lists):
    def listed(value):
        return [value] if torch.is_tensor(value) else value

    names = "bias", "scale", "offset", "weight_scale", "weight_offset", "per_row"
    return aclnn.GroupedMatmulV4(
        *(listed(value) for value in (x, weight, *map(lists.get, names))),
        *(torch.tensor(SIZES) if groups is None else groups, None, None, None),
        *(3, 0, list_type, activation, [out], None, None),
    )


@pytest.mark.parametrize("place", [torch.Tensor.npu, tiled, lambda w: w.mT.contiguous().npu().mT])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_scales_by_row_and_column(place, dtype):
    x, weight = integers(ROWS, 96), integers(GROUPS, 96, 64)
    bias, per_row = rand(GROUPS, 64, dtype=torch.int32, low=-999, high=999), rand(ROWS)
    scale = scales(GROUPS, 64).to(torch.float32 if dtype == torch.float16 else dtype)
    (result,) = torch_npu.npu_grouped_matmul(
        [x.npu()],
        [place(weight)],
        bias=[bias.npu()],
        scale=[scale.npu()],
        per_token_scale=[per_row.npu()],
        group_list=torch.tensor(SIZES).cumsum(0).npu(),
        split_item=2,
        group_type=0,
        output_dtype=dtype,
    )
    sums = by_groups(x, weight, SIZES) + by_row(bias, SIZES)
    assert_close(result, sums * by_row(scale, SIZES) * per_row[:, None])


def test_int32_and_int8_results_from_a_list_of_weights():
    x, weight, scale = integers(ROWS, 9), integers(GROUPS, 9, 5), cut(scales(GROUPS, 5))
    sums = by_groups(x, weight, SIZES)
    out = torch.empty(ROWS, 5, dtype=torch.int32)
    assert_close(grouped(x, list(weight), out), sums.int())
    result = grouped(x, list(weight), out.char(), scale=list(encode(scale)))
    assert_close(result, to_int8((sums * by_row(scale, SIZES)).float()))


def test_more_groups_than_one_loop_takes():
    sizes = torch.randint(0, 3, (200,))
    x, weight, scale = rand(int(sizes.sum()), 8), integers(200, 8, 4), rand(200, 4)
    result = grouped(x, weight, torch.empty(len(x), 4), sizes, weight_scale=scale)
    assert_close(result, by_groups(x, weight * scale[:, None], sizes), 1e-3)


def test_pairs_choose_their_weights():
    x, weight, scale = integers(6, 9), integers(GROUPS, 9, 5), scales(GROUPS, 5)
    pairs = torch.tensor([[3, 2], [1, 4], [0, 0]])
    result = grouped(x, weight, torch.empty(6, 5), pairs, 2, scale=scale)
    assert_close(result, by_groups(x, (weight * scale[:, None])[[3, 1]], [2, 4]), 1e-4)
    with fails(r"groupList\[1\] is 4, but must be from 0 to 3", code=r"\d+"):
        grouped(x, weight, result, torch.tensor([[3, 2], [4, 4]]), 2, scale=scale)


ACTIVATIONS = {
    1: F.relu,
    2: lambda x: F.gelu(x, approximate="tanh"),
    4: lambda x: x * torch.sigmoid(1.702 * x),
    5: F.silu,
}


@pytest.mark.parametrize("number", ACTIVATIONS)
def test_activations(number):
    x, weight, scale = integers(ROWS, 9), integers(GROUPS, 9, 5), scales(GROUPS, 5)
    per_row, out = scales(ROWS), torch.empty(ROWS, 5)
    result = grouped(x, weight, out, activation=number, scale=scale, per_row=per_row)
    sums = by_groups(x, weight, SIZES) * by_row(scale, SIZES) * per_row[:, None]
    assert_close(result, ACTIVATIONS[number](sums))


@pytest.mark.parametrize("parts", [1, 2])
def test_int4_weights(parts):
    weight, scale = integers(GROUPS, 64, 8, bits=4), cut(scales(GROUPS, parts, 8))
    offset, bias, per_row = rand(GROUPS, parts, 8), rand(GROUPS, 8), rand(ROWS)
    each_scale, each_offset = (t.repeat_interleave(64 // parts, 1) for t in (scale, offset))
    out = torch.empty(ROWS, 8)

    x = rand(ROWS, 64)
    result = grouped(x, pack(weight), out, bias=bias, weight_scale=scale, weight_offset=offset)
    expected = by_groups(x, (weight + each_offset) * each_scale, SIZES) + by_row(bias, SIZES)
    assert_close(result, expected)

    assist = 8 * (weight * each_scale).sum(1)
    for x, bits, extra in (integers(ROWS, 64), 8, assist), (integers(ROWS, 64, bits=4), 4, None):
        given = x if bits == 8 else pack(x)
        result = grouped(given, pack(weight), out, bias=extra, scale=encode(scale), per_row=per_row)
        assert_close(result, by_groups(x, weight * each_scale, SIZES) * per_row[:, None], 1e-4)


def test_a_tensor_for_each_group():
    xs, weights = [integers(2, 7), integers(3, 4)], [integers(7, 5), integers(4, 6)]
    factors, outs = [scales(5), scales(6)], [torch.empty(2, 5), torch.empty(3, 6)]
    results = aclnn.GroupedMatmul(xs, weights, None, factors, None, None, None, None, 0, outs)
    assert_close(
        results, [x.long() @ w.long() * s for x, w, s in zip(xs, weights, factors, strict=True)]
    )


def test_refusals():
    x, weight, scale = integers(ROWS, 9), integers(GROUPS, 9, 5), scales(GROUPS, 5)
    out = torch.empty(ROWS, 5)
    with fails("x.* has type int8, so weight.* needs a scale"):
        grouped(x, weight, out)
    with fails(r"scale.* has shape \[4, 4\], but must have shape \[4, 5\]"):
        grouped(x, weight, out, scale=scale[:, :4])
    with fails("scale and antiquantScale are both given"):
        grouped(x, weight, out, scale=scale, weight_scale=scale)
    with fails("actType is 3"):
        grouped(x, weight, out, activation=3, scale=scale)
