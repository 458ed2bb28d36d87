"""Pooling regions and deformable convolution, against grid_sample and slices."""

import itertools
import math

import pytest
import torch
import torch.nn.functional as F
from harness import AclnnError, aclnn, assert_close, compare, fails, rand

pytestmark = pytest.mark.usefixtures("seeded")
npu = torch.ops.npu
ROIS = torch.tensor([[1, 1, 2, 9, 7.5], [0, -3, 0.3, 5, 14], [1, 4, 4, 4.5, 5]])


def sample(image, x, y, padding):
    height, width = image.shape[-2:]
    grid = torch.stack(torch.broadcast_tensors(x / (width - 1), y / (height - 1)), -1) * 2 - 1
    return F.grid_sample(image, grid, padding_mode=padding, align_corners=True)


def roi_align(images, rois, bins, samples, mode):
    results = []
    for index, *corners in rois.tolist():
        points = []
        for low, high, count in zip(corners[:2], corners[2:], bins[::-1], strict=True):
            extent = max((high + (mode == 1) - low) / 2, 0 if mode > 1 else 1)
            total = count * (samples or math.ceil(extent / count))
            points.append(low / 2 - (mode > 1) / 2 + (torch.arange(total) + 0.5) * extent / total)
        x, y = points[0][None, None], points[1][None, :, None]
        inside = (x >= -1) & (x <= images.shape[3]) & (y >= -1) & (y <= images.shape[2])
        results.append(
            F.adaptive_avg_pool2d(sample(images[None, int(index)], x, y, "border") * inside, bins)
        )
    return torch.cat(results)


@pytest.mark.parametrize(("samples", "mode"), [(2, 0), (0, 1), (3, 2), (0, 3)])
def test_roi_align(samples, mode):
    x, grad = rand(2, 3, 6, 5).requires_grad_(), rand(3, 3, 2, 3)
    expected = roi_align(x, ROIS, (2, 3), samples, mode)
    expected.backward(grad)
    got = aclnn.ROIAlign(x.detach(), ROIS, 0.5, 2, 3, samples, mode, torch.empty(3, 3, 2, 3))
    assert_close(got, expected)
    got = aclnn.ROIAlignBackward(
        grad, ROIS, x.shape, 3, 2, 0.5, samples, mode, torch.empty(x.shape)
    )
    assert_close(got, x.grad)


@pytest.mark.usefixtures("jit")
def test_legacy_roi_align():
    x, grad = rand(2, 19, 6, 5).requires_grad_(), rand(3, 19, 2, 3)
    expected = roi_align(x, ROIS, (2, 3), 2, 1)
    expected.backward(grad)
    assert_close(npu.npu_roi_align(x.detach().npu(), ROIS.npu(), 0.5, 2, 3, 2, 1), expected)
    assert_close(npu.npu_roi_alignbk(grad.npu(), ROIS.npu(), x.shape, 3, 2, 0.5, 2), x.grad)


def test_bad_regions():
    x, out = rand(1, 1, 4, 4), torch.empty(1, 1, 2, 2)
    with fails("roiEndMode is 4"):
        aclnn.ROIAlign(x, ROIS[1:2], 1, 2, 2, 2, 4, out)
    with pytest.raises(AclnnError, match="region 0 is in image 1"):
        aclnn.ROIAlign(x, ROIS[:1], 1, 2, 2, 2, 0, out)
    with pytest.raises(AclnnError, match="at most 1024"):
        aclnn.ROIAlign(x, ROIS[1:2], 1e30, 2, 2, 0, 0, out)


def test_position_sensitive_pooling():
    rois = torch.tensor([[[0, 0, 2, 7, 9], [0, 4, 0, 11, 3]], [[1, 2, 2, 5, 5], [1, 0, 4, 3, 11]]])

    def reference(x):
        y = x.new_zeros(4, 3, 2, 2)
        for (r, roi), i, j in itertools.product(enumerate(rois.flatten(0, 1)), range(2), range(2)):
            index, x1, y1, x2, y2 = roi.tolist()
            height, width = (y2 + 1 - y1) // 4, (x2 + 1 - x1) // 4
            top, left = y1 // 2 + i * height, x1 // 2 + j * width
            y[r, :, i, j] = x[index, 2 * i + j :: 4, top : top + height, left : left + width].mean(
                (1, 2)
            )
        return y

    def run(x):
        return npu.npu_ps_roi_pooling(x, rois.mT.float().npu(), 0.5, 2, 3)

    compare(run, rand(2, 12, 6, 6), reference=reference, grad=True)


# The kernel, the strides, the padding and the dilations.
WINDOW = [2, 3], [1, 1, 2, 1], [1, 0, 1, 2], [1, 1, 1, 2]


def deformable(x, weight, offsets, bias):
    """In two groups of channels for the offsets. Gives the taps too."""
    batch, _, height, width = offsets.shape
    dx, dy, mask = (
        offsets.view(batch, 3, 2, 2, 3, height, width).permute(1, 0, 2, 5, 3, 6, 4).flatten(1, 2)
    )
    rows = (2 * torch.arange(height)[:, None] - 1 + torch.arange(2))[..., None, None]
    columns = torch.arange(width)[:, None] - 1 + 2 * torch.arange(3)
    px, py, mask = (
        v.reshape(2 * batch, 2 * height, 3 * width) for v in (dx + columns, dy + rows, mask)
    )
    taps = sample(x.reshape(2 * batch, -1, *x.shape[2:]), px, py, "zeros") * mask[:, None]
    taps = taps.view(batch, -1, 2 * height, 3 * width)
    return F.conv2d(taps, weight, bias, (2, 3)), taps


def deformable_arguments():
    return rand(2, 4, 5, 4), rand(3, 4, 2, 3), rand(2, 36, 3, 3) / 2, rand(3)


def test_legacy_deformable_convolution():
    def run(*args):
        return npu.npu_deformable_conv2d(*args, *WINDOW, 1, 2)[0]

    args = deformable_arguments()
    compare(run, *args, reference=lambda *v: deformable(*v)[0], grad=True, tolerance=1e-4)


def test_deformable_convolution():
    args = x, weight, offsets, _ = deformable_arguments()
    leaves = [v.clone().requires_grad_() for v in args]
    y, taps = deformable(*leaves)
    got = aclnn.DeformableConv2d(
        *args, *WINDOW, 1, 2, True, torch.empty(y.shape), torch.empty(taps.shape)
    )
    assert_close(got, [y, taps], 1e-4)
    grad = rand(*y.shape)
    outs = map(torch.empty_like, args)
    got = aclnn.DeformableConv2dBackward(
        x, grad, got[1], weight, offsets, *WINDOW, 1, 2, True, *outs
    )
    assert_close(got, torch.autograd.grad(y, leaves, grad), 1e-4)
    with fails("deformableGroups is 3"):
        aclnn.DeformableConv2d(*args, *WINDOW, 1, 3, True, torch.empty(y.shape), None)
