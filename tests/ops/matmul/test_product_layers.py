"""Feed-forward layers, LoRA and fused experts, against their formulas in float64."""

import pytest
import torch
import torch.nn.functional as F
from harness import aclnn, assert_close, fails, rand

from tests.ops.matmul.quantized import (
    by_groups,
    by_row,
    cut,
    encode,
    float8,
    integers,
    mx_scales,
    pack,
    scales,
    to_int8,
)

SIZES = [2, 0, 3]
ENDS = torch.tensor(SIZES).cumsum(0)
ACTIVATIONS = {
    "relu": F.relu,
    "gelu": F.gelu,
    "silu": F.silu,
    "fastgelu": lambda x: x * torch.sigmoid(1.702 * x),
}


def ffn(x, first, second, activation="relu", tokens=None, ends=False, **given):
    names = ["bias1", "bias2", "scale", "offset", "deq1", "deq2"]
    names += ["scale1", "scale2", "offset1", "offset2"]
    out = torch.empty(*x.shape[:-1], second.shape[-1]).half()
    return aclnn.FFNV2(x, first, second, tokens, *map(given.get, names), activation, 0, ends, out)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_feed_forward(name):
    x, first, second = rand(2, 3, 4).half(), rand(4, 6).half(), rand(6, 4).half() / 8
    bias1, bias2 = rand(6).half(), rand(4).half()
    hidden = ACTIVATIONS[name](x.double() @ first.double() + bias1).half()
    result = ffn(x, first, second, name, bias1=bias1, bias2=bias2)
    assert_close(result, hidden.double() @ second.double() + bias2)


@pytest.mark.parametrize("ends", [False, True])
def test_feed_forward_by_experts_with_int8_weights(ends):
    x, first, second = rand(5, 4).half(), integers(3, 4, 6), integers(3, 6, 4)
    scale1, scale2, offset1 = scales(3, 6).half(), scales(3, 4).half(), rand(3, 6).half()
    weight = (first + offset1[:, None]) * scale1[:, None]
    hidden = by_groups(x, weight, SIZES).relu().half()
    tokens = ENDS.tolist() if ends else SIZES
    result = ffn(
        x, first, second, "relu", tokens, ends, scale1=scale1, scale2=scale2, offset1=offset1
    )
    assert_close(result, by_groups(hidden, second * scale2[:, None], SIZES))


def test_feed_forward_in_int8():
    x, first, second = integers(5, 4), integers(3, 4, 6), integers(3, 6, 4)
    deq1, deq2 = torch.full((3, 6), 2**-7), cut(scales(3, 4))
    bias1 = rand(3, 6, dtype=torch.int32, low=-99, high=99)
    scale, offset = torch.tensor([0.5, 1, 0.25]), torch.tensor([-3.0, 0, 7.5])
    hidden = ((by_groups(x, first, SIZES) + by_row(bias1, SIZES)) / 128).half().relu()
    each_scale, each_offset = (by_row(t.half(), SIZES)[:, None] for t in (scale, offset))
    levels = to_int8(hidden * each_scale + each_offset)
    factors = {"deq1": encode(deq1), "deq2": encode(deq2), "scale": scale, "offset": offset}
    result = ffn(x, first, second, tokens=SIZES, bias1=bias1, **factors)
    assert_close(result, by_groups(levels, second, SIZES) * by_row(deq2, SIZES))


def test_feed_forward_refusals():
    x, first, second = rand(5, 4).half(), rand(3, 4, 6).half(), rand(3, 6, 4).half()
    with fails("expertTokens covers 4 rows, but must cover the 5 of x"):
        ffn(x, first, second, tokens=[1, 1, 2])
    with fails('activation is "tanh"'):
        ffn(x, first[0], second[0], "tanh")
    with fails("scale is given, but must be null since x has type float16"):
        ffn(x, first[0], second[0], scale=rand(1))


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("has_down", [False, True])
def test_lora(in_place, has_down):
    y, x, up = rand(4, 9), rand(4, 6 if has_down else 2), rand(3, 2, 5, 2)
    down = rand(3, 2, 2, 6) if has_down else None
    indices = torch.tensor([2, -1, 0, 2], dtype=torch.int32)
    expected = y.clone()
    for row in 0, 2, 3:
        low = down[indices[row], 1] @ x[row] if has_down else x[row]
        expected[row, 3:8] += 0.5 * up[indices[row], 1] @ low
    out = y if in_place else torch.empty_like(y)
    assert_close(aclnn.AddLora(y, x, up, indices, down, 1, 0.5, 3, 5, out), [expected] * 2, 1e-4)
    with fails("yOffset is 5"):
        aclnn.AddLora(y, x, up, indices, down, 1, 0.5, 5, 5, out)
    with fails("indices.* 3", code=r"\d+"):
        aclnn.AddLora(y, x, up, indices + 1, down, 1, 0.5, 3, 5, out)


def test_weight_gradients():
    x, weight, start = rand(5, 3).half(), rand(5, 4).half(), rand(3, 3, 4)

    def products(x, weight):
        parts = zip(x.double().split(SIZES), weight.double().split(SIZES), strict=True)
        return torch.stack([a.T @ b for a, b in parts])

    expected = start + products(x, weight)
    assert_close(aclnn.GroupedMatmulAdd(x, weight, ENDS, start.clone(), 1, 0, 2), expected)
    flat = start.clone().view(9, 4)
    result = aclnn.GroupedMatmulAddV2(x, weight, torch.tensor(SIZES), flat, 1, 0, 2, 1)
    assert_close(result, expected.view(9, 4))
    x, weight, x_scale, scale = float8(5, 3), float8(5, 4), rand(3), rand(3, 4)
    expected = start + products(x, weight) * x_scale[:, None, None] * scale[:, None]
    result = aclnn.QuantGroupedMatmulInplaceAdd(x.T, weight, x_scale, scale, ENDS, start, 0, 0)
    assert_close(result, expected)
    with fails(r"groupList\[2\] is 6", code=r"\d+"):
        aclnn.GroupedMatmulAdd(x.half(), weight.half(), ENDS + 1, start, 1, 0, 2)


def finalize(version, x, weight, scale, bias, offset, *rest):
    operator = getattr(aclnn, f"GroupedMatmulFinalizeRouting{version}")
    offsets = () if version == "WeightNz" else (offset, None, None)
    tuning = (None,) if version in ("V3", "WeightNzV2") else ()
    tail = 0, 0.5, 1, 0, 0, 1, *tuning, torch.empty(3, 8)
    return operator(x, weight, scale, bias, *offsets, *rest, *tail)


@pytest.mark.parametrize("version", ["V2", "V3", "WeightNz", "WeightNzV2"])
def test_finalized_routing(version):
    # The last row is in no group, and what goes with it is junk.
    x, weight, scale = integers(6, 16), integers(3, 16, 8, bits=4), cut(scales(3, 1, 8))
    per_row, logit, shared = rand(6), rand(6), rand(2, 8).bfloat16()
    per_row[5] = logit[5] = torch.nan
    index, offset = torch.tensor([2, 0, 2, 1, 0, 99]), scales(3, 1, 8)
    rest = per_row, torch.tensor(SIZES), shared, logit, index

    def expected(matrices):
        rows = by_groups(x[:5], matrices, SIZES) * (per_row * logit)[:5, None]
        return F.pad(0.5 * shared.double(), (0, 0, 1, 0)).index_add(0, index[:5], rows)

    result = finalize(version, x, weight, scale[:, 0], None, None, *rest)
    assert_close(result, expected(weight * scale), 1e-4)
    if version != "WeightNz":
        assist = 8 * (weight * scale).sum(1)
        result = finalize(version, x, pack(weight), encode(scale), assist, offset, *rest)
        assert_close(result, expected(weight * scale + offset), 1e-3)
    with fails("rowIndex.* 3", code=r"\d+"):
        finalize(version, x, weight, scale[:, 0], None, None, *rest[:-1], index + 1)


def swiglu(y):
    first, second = y.chunk(2, -1)
    return F.silu(first) * second


def assert_quantized(levels, scale, exact):
    assert_close(scale, exact.abs().amax(1) / 127)
    assert (levels - exact / scale[:, None]).abs().max() <= 0.501


def test_swiglu_by_experts():
    x, weight, scale, per_row = integers(5, 16), integers(3, 16, 64), scales(3, 64), scales(5)
    exact = swiglu(by_groups(x, weight, SIZES) * by_row(scale, SIZES) * per_row[:, None])
    outs = torch.empty(5, 32).char(), torch.empty(5)
    tiles = weight.view(3, 1, 16, 2, 32).permute(0, 3, 1, 2, 4).contiguous()
    for given in weight, tiles:
        *result, _ = aclnn.GroupedMatmulSwigluQuantWeightNZ(
            x, given, None, None, scale, per_row, ENDS, *outs, torch.empty(())
        )
        assert_quantized(*result, exact)


@pytest.mark.parametrize(
    "operator", [aclnn.GroupedMatmulSwigluQuantV2, aclnn.GroupedMatmulSwigluQuantWeightNzV2]
)
def test_swiglu_by_experts_in_int4(operator):
    x, weight = integers(5, 16, bits=4), integers(3, 16, 8, bits=4)
    scale, per_row, smoothing = scales(3, 8), rand(5), rand(3, 4)
    exact = swiglu(by_groups(x, weight, SIZES) * by_row(scale, SIZES) * per_row[:, None])

    def run(x, assist, smoothing, mode=0):
        lists = [pack(weight)], [scale], assist
        outs = torch.empty(5, 4).char(), torch.empty(5)
        return operator(x, *lists, None, per_row, smoothing, ENDS, 0, 0, mode, 0, None, *outs)

    assert_quantized(*run(pack(x), None, smoothing), exact * by_row(smoothing, SIZES))
    assert_quantized(*run(x, [8 * (weight * scale[:, None]).sum(1)], None), exact)
    with fails("quantMode is 1"):
        run(pack(x), None, None, 1)


def test_swiglu_by_experts_in_mx():
    x, weight = float8(5, 64), float8(3, 64, 128)
    (x_scale, x_each), (scale, each) = mx_scales(x.shape, -1), mx_scales(weight.shape, -2)
    exact = swiglu(by_groups(x.double() * x_each, weight.double() * each, SIZES))
    outs = float8(5, 64), torch.empty(5, 1, 2, dtype=torch.float8_e8m0fnu)
    levels, steps = aclnn.GroupedMatmulSwigluQuantV2(
        x, [weight], [scale], None, None, x_scale, None, ENDS, 2, 0, 2, 0, None, *outs
    )
    blocks = exact.view(5, 2, 32)
    step = 2 ** (blocks.abs().amax(2, keepdim=True).log2().floor() - 8)
    assert torch.equal(steps.double().view(5, 2, 1), step)
    want = (blocks / step).clamp(-448, 448)
    torch.testing.assert_close(levels.double().view(5, 2, 32), want, rtol=2**-4, atol=2**-9)
