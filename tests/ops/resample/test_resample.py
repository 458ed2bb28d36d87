"""Resizing and grids, against CPU PyTorch."""

import itertools

import pytest
import torch
import torch.nn.functional as F
from harness import FLOATS, aclnn, assert_close, compare, fails, rand

TYPES = [*FLOATS, torch.float64]

FILTERS = [
    *[(rank, {"mode": mode}) for rank in (1, 2, 3) for mode in ("nearest", "nearest-exact")],
    *[
        (rank, {"mode": mode, "align_corners": aligned, "antialias": antialias})
        for rank, mode in [(1, "linear"), (2, "bilinear"), (2, "bicubic"), (3, "trilinear")]
        for aligned in (False, True)
        for antialias in ((False, True) if rank == 2 else (False,))
    ],
]


@pytest.mark.parametrize(("rank", "method"), FILTERS)
def test_resize(rank, method):
    x = rand(2, 3, *(4, 6, 20)[-rank:], low=-1, high=1)
    for size in [(7, 3, 33), (4, 13, 6), (1, 1, 1), (4, 6, 20)]:
        compare(F.interpolate, x, size=size[-rank:], grad=True, **method)
    for scale in (0.6, 1.7, 2):
        compare(F.interpolate, x, scale_factor=scale, grad=True, **method)
    # torch-npu itself refuses a bilinear resize of float64.
    for dtype in FLOATS[1:] if method["mode"] == "bilinear" else TYPES[1:]:
        compare(F.interpolate, x.to(dtype), size=(3, 9, 11)[-rank:], grad=True, **method)
    compare(F.interpolate, x[:0], scale_factor=2, **method)


def test_a_long_line():
    x = rand(1, 9, 17000, low=-1, high=1)
    compare(F.interpolate, x, size=4250, mode="linear", grad=True)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_bytes(mode):
    def reference(x, **arguments):
        return F.interpolate(x.float(), **arguments).clamp(0, 255).add(0.5).to(torch.uint8)

    x = rand(1, 3, 5, 6, dtype=torch.uint8, low=0, high=256)
    compare(F.interpolate, x, scale_factor=2, mode=mode, reference=reference)


def test_the_older_forms():
    x = rand(1, 2, 4, 5)
    result = aclnn.UpsampleNearest1d(x[0], [8], torch.empty(2, 4, 8))
    assert_close(result, F.interpolate(x[0], 8))
    result = aclnn.UpsampleNearest2d(x, [7, 3], torch.empty(1, 2, 7, 3))
    assert_close(result, F.interpolate(x, (7, 3)))
    arguments = (x, [4, 5], [1, 2, 3, 7], True)
    result = aclnn.UpsampleBilinear2dBackward(*arguments, 0, 0, torch.empty(1, 2, 3, 7))
    assert_close(result, torch.ops.aten.upsample_bilinear2d_backward(*arguments))


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("rank", "mode"), [*itertools.product((2, 3), ("bilinear", "nearest")), (2, "bicubic")]
)
def test_grid_sample(rank, mode, padding, aligned):
    for dtype, image in [(torch.float32, (3, 5, 6)), (torch.float64, (2, 1, 4))]:
        x = rand(2, 3, *image[-rank:], dtype=dtype, low=-1, high=1)
        grid = rand(2, *(2, 5, 9)[-rank:], rank, dtype=dtype)
        compare(F.grid_sample, x, grid, mode, padding, aligned, grad=True)


def test_grid_sample_of_many_channels():
    x, grid = rand(2, 19, 5, 6, low=-1, high=1), rand(2, 5, 9, 2, low=-1.2, high=1.2)
    compare(F.grid_sample, x, grid, "bilinear", "zeros", False, grad=True)


@pytest.mark.parametrize("rank", [2, 3])
def test_points_on_the_edges_of_pixels_fall_as_the_cpus_do(rank):
    x = rand(1, 1, *[23] * rank)
    edges = torch.linspace(-1, 1, 24).view(*[1] * rank, 24, 1).repeat(*[1] * (rank + 1), rank)
    compare(F.grid_sample, x, edges, "nearest", "zeros", False)


def test_grid_sample_of_halves_and_far_points():
    x, grid = rand(1, 20, 4, 4, dtype=torch.float16), rand(1, 3, 3, 2, dtype=torch.float16)
    compare(F.grid_sample, x, grid / 2, align_corners=False, grad=True)
    far = torch.tensor([[[[torch.nan, 0], [0, torch.inf], [-1e30, 1e30]]]])
    for mode in range(3):
        result = aclnn.GridSampler2D(x, far, mode, 0, False, torch.empty(1, 20, 1, 3))
        assert_close(result, torch.zeros_like(result))
    with fails("interpolationMode"):
        aclnn.GridSampler2D(x, far, 3, 0, False, result)
    with fails("grid"):
        aclnn.GridSampler2D(x, rand(2, 1, 3, 2), 0, 0, False, result)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.float64])
@pytest.mark.parametrize("size", [(2, 3, 4, 9), (1, 1, 1, 5), (2, 1, 3, 4, 5)])
def test_affine_grid(size, dtype):
    theta = rand(size[0], len(size) - 2, len(size) - 1, dtype=dtype)
    for aligned in (False, min(size[2:]) > 1):
        compare(F.affine_grid, theta, size, aligned)


def test_a_filter_is_not_stored_for_outputs_past_the_input():
    length = 2**19
    x = rand(1, 1, 1, length)
    wide = aclnn.UpsampleBilinear2dAA(
        x, [1, 2 * length], False, 0, 2 / length, x.repeat(1, 1, 1, 2)
    )
    expected = F.interpolate(x.double(), (1, 2), mode="bilinear", antialias=True)
    assert_close(wide[..., :2], expected, tolerance=1e-4)
    assert not wide[..., 3:].any()


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_resizing_by_scales(mode):
    x = rand(2, 3, 5, 4)
    expected = torch.nn.functional.interpolate(x, scale_factor=(1.5, 0.75), mode=mode)
    assert_close(aclnn.Resize(x, [1, 1, 1.5, 0.75], mode, torch.empty(expected.shape)), expected)
    with fails(r"scales\[2\] is 3"):
        aclnn.Resize(x, [1, 1, 3, 0.75], mode, torch.empty(expected.shape))
