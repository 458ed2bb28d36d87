import pytest
import torch
import torch.nn.functional as F
from harness import aclnn, assert_close, fails, rand

from tests.ops.quant.levels import (
    E1M2,
    E2M1,
    E4M3,
    E5M2,
    E8M0,
    assert_levels,
    assert_mx,
    blank,
    mx_outputs,
    mx_scale,
    nearest,
    unpaired,
    values,
)


def spanning(*shape):
    """Values whose blocks differ in size."""
    return (rand(*shape) * 2.0 ** torch.randint(-12, 12, (*shape[:-1], 1))).bfloat16()


@pytest.mark.parametrize("dtype", [E4M3, E5M2, E2M1, E1M2])
@pytest.mark.parametrize("algorithm", [0, 1])
@pytest.mark.parametrize("axis, block", [(-1, 32), (1, 32), (0, 64), (2, 96)])
def test_along_any_axis(axis, block, algorithm, dtype):
    x = spanning(3, 70, 97)
    x[1, :64] = 0
    outputs = mx_outputs(dtype, x.shape, axis, block)
    y, scale = aclnn.DynamicMxQuant(x, axis, "rint", dtype, block, algorithm, *outputs)
    assert_mx(y, scale, x, axis, algorithm, block)


@pytest.mark.parametrize("mode", ["rint", "round", "floor"])
def test_roundings_and_the_way_back(mode):
    x = spanning(40, 3).T
    y, scale = aclnn.DynamicMxQuantV2(x, 1, mode, E2M1, 32, 0, 0, *mx_outputs(E2M1, x.shape, 1))
    steps = unpaired(scale, 1).repeat_interleave(32, 1)[:, :40]
    assert torch.equal(values(y), nearest(x / steps, E2M1, mode))
    assert torch.equal(aclnn.AntiMxQuant(y, scale, -1, 0, rand(3, 40)), values(y) * steps)


def test_back_along_the_first_axis():
    x = spanning(70, 3)
    y, scale = aclnn.DynamicMxQuant(x, 0, None, E4M3, 32, 0, *mx_outputs(E4M3, x.shape, 0))
    steps = unpaired(scale, 0).repeat_interleave(32, 0)[:70]
    assert_close(aclnn.AntiMxQuant(y, scale, 0, 27, x.clone()), values(y) * steps, 0)
    with fails(r"mxscale has shape \[2, 3, 2\]"):
        aclnn.AntiMxQuant(y, scale, 1, 27, x)


def test_extreme_blocks():
    x = torch.tensor([[torch.inf], [torch.nan], [2.0**-130], [2.0**127]])
    y, scale = aclnn.DynamicMxQuant(x, 1, None, E4M3, 32, 0, *mx_outputs(E4M3, x.shape, 1))
    assert scale.storage.tolist() == [255, 0, 255, 0, 0, 0, 246, 0]
    assert_close(values(y).flatten(), torch.tensor([torch.nan, torch.nan, 0.125, 256]))


def test_bad_arguments():
    x, outputs = rand(2, 64), mx_outputs(E4M3, (2, 64), 1)
    with fails("block size is 48"):
        aclnn.DynamicMxQuant(x, 1, None, E4M3, 48, 0, *outputs)
    with fails("scaleAlg is 2"):
        aclnn.DynamicMxQuant(x, 1, None, E4M3, 32, 2, *outputs)
    with fails("axis is 2"):
        aclnn.DynamicMxQuant(x, 2, None, E4M3, 32, 0, *outputs)
    with fails("mxscale has shape"):
        aclnn.DynamicMxQuant(x, 0, None, E4M3, 32, 0, *outputs)


def assert_grouped(y, scale, x, ends, algorithm):
    for g, (start, end) in enumerate(zip([0, *ends], ends)):
        if start == end:
            continue
        want = mx_scale(x[start:end], y.dtype, 0, algorithm)
        assert torch.equal(unpaired(scale, 0)[2 * (start // 64 + g) :][: len(want)], want)
        exact = x[start:end] / want.repeat_interleave(32, 0)[: end - start]
        assert_levels(values(y)[start:end], exact, y.dtype)


def test_groups():
    x, ends = spanning(140, 3), [3, 3, 100, 140]
    outputs = blank(E5M2, 140, 3), blank(E8M0, 140 // 64 + 4, 3, 2)
    y, scale = aclnn.GroupedDynamicMxQuant(x, torch.tensor(ends), "rint", E5M2, 32, *outputs)
    assert_grouped(y, scale, x, ends, 0)
    aclnn.GroupedDynamicMxQuantV2(x, torch.tensor(ends), "rint", E5M2, 32, 1, 0, *outputs)
    assert_grouped(y, scale, x, ends, 1)
    with fails("entry 3 .* is 141", 507035):
        aclnn.GroupedDynamicMxQuant(x, torch.tensor([3, 3, 9, 141]), None, E5M2, 32, *outputs)


def both_axes(dtype, shape):
    return *mx_outputs(dtype, shape, -1), *mx_outputs(dtype, shape, -2)


def assert_both_axes(outputs, x, algorithm):
    assert_mx(*outputs[:2], x, -1, algorithm)
    assert_mx(*outputs[2:], x, -2, algorithm)


def test_dual_axis():
    x = spanning(33, 6)
    outputs = both_axes(E2M1, x.shape)
    assert_both_axes(aclnn.DynamicMxQuantWithDualAxis(x, "rint", E2M1, 0, *outputs), x, 0)
    assert_both_axes(aclnn.DynamicMxQuantWithDualAxisV2(x, "rint", E2M1, 1, 0, *outputs), x, 1)


@pytest.mark.parametrize("shape", [(2, 40, 70), (3, 4)])
def test_square_tiles(shape):
    x = spanning(*shape)
    y, by_row, _, by_column = both_axes(E4M3, shape)
    aclnn.DynamicBlockMxQuant(x, "rint", E4M3, 0, 0, y, by_row, by_column)
    largest = F.max_pool2d(x.float().abs()[None], 32, ceil_mode=True)[0]
    want = mx_scale(largest[..., None], E4M3, -1, 0)[..., 0]
    rows = want.repeat_interleave(32, -2)[..., : shape[-2], :]
    columns = want.repeat_interleave(32, -1)[..., : shape[-1]]
    assert torch.equal(unpaired(by_row, -1)[..., : want.shape[-1]], rows)
    assert torch.equal(unpaired(by_column, -2)[..., : want.shape[-2], :], columns)
    assert_levels(values(y), x / rows.repeat_interleave(32, -1)[..., : shape[-1]], E4M3)


def test_dual_level():
    x = spanning(2, 600)
    x[0, 512:] = 0
    y, fine = mx_outputs(E2M1, x.shape, 1)
    _, coarse, _ = aclnn.DynamicDualLevelMxQuant(x, None, "rint", 512, 32, y, rand(2, 2), fine)
    want = torch.stack([part.float().abs().amax(1) / 6 for part in x.split(512, 1)], 1)
    assert_close(coarse, want)
    rest = (x / want.repeat_interleave(512, 1)[:, :600]).nan_to_num().bfloat16()
    assert_mx(y, fine, rest, 1, 0)


def test_after_rms_norm():
    x1, x2, gamma, beta = rand(3, 70), rand(3, 70), rand(70), rand(70)
    y, scale = mx_outputs(E2M1, x1.shape, -1)
    rstd = aclnn.RmsNormDynamicMxQuant(
        x1, gamma, None, 1e-6, 0, "rint", E2M1, True, y, scale, rand(3, 1)
    )[2]
    assert_mx(y, scale, F.rms_norm(x1, [70], gamma, 1e-6), -1, 0)
    assert_close(rstd, (x1.square().mean(1, True) + 1e-6).rsqrt())
    total = aclnn.AddRmsNormDynamicMxQuant(
        x1, x2, gamma, beta, 1e-6, 1, None, E2M1, False, y, rand(3, 70), scale, None
    )[1]
    assert_mx(y, scale, F.rms_norm(x1 + x2, [70], gamma, 1e-6) + beta, -1, 1)
    assert_close(total, x1 + x2)


def test_after_swiglu():
    x = rand(6, 40)
    outputs = mx_outputs(E4M3, (3, 40), -1)
    aclnn.SwigluMxQuant(x, None, 0, False, 0, 7, 1, 1, 0, -1, E4M3, "rint", 0, 0, *outputs)
    assert_mx(*outputs, x[:3] * F.silu(x[3:]), -1, 0)

    x.requires_grad_()
    result, gradient = F.silu(x[:, :20]) * x[:, 20:], rand(6, 20)
    outputs = (*mx_outputs(E4M3, (6, 20), -1), blank(E4M3, 6, 20), blank(E8M0, 2, 20, 2))
    aclnn.SwigluMxQuantWithDualAxis(x, torch.tensor([2, 5]), True, "rint", 1, E4M3, 0, *outputs)
    assert_mx(*outputs[:2], result.detach(), -1, 1)
    assert_grouped(*outputs[2:], result.detach(), [2, 5], 1)
    assert not values(outputs[2])[5].any()

    outputs = both_axes(E5M2, x.shape)
    aclnn.SwigluBackwardMxQuantWithDualAxis(x, gradient, None, True, None, 1, E5M2, 0, *outputs)
    assert_both_axes(outputs, torch.autograd.grad(result, x, gradient)[0], 1)
