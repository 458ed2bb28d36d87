"""Overlaps, suppression and offsets of boxes, through torch-npu's legacy calls and aclnn."""

import math

import pytest
import torch
from harness import aclnn, assert_close, compare, fails, rand

pytestmark = pytest.mark.usefixtures("seeded")
npu = torch.ops.npu


def boxes(*shape):
    low = rand(*shape, 2, low=0, high=6)
    return torch.cat([low, low + rand(*shape, 2, low=1, high=6)], -1)


def size(box):
    return box[..., 2:4] - box[..., :2]


def centre(box):
    return (box[..., 2:4] + box[..., :2]) / 2


def iou(a, b, margin=0.0, shared_margin=0.0, over_union=True):
    sides = torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])
    shared = (sides + shared_margin).clamp(0).prod(-1)
    areas = [(size(box) + margin).prod(-1) for box in (a, b)]
    return shared / (sum(areas) - shared if over_union else areas[1])


def penalized(kind, a, b, centred=True):
    """Boxes are along the first dimension."""
    a, b = (x.movedim(0, -1) for x in (a, b))
    if centred:
        a, b = (torch.cat([x[..., :2] + s * x[..., 2:] for s in (-0.5, 0.5)], -1) for x in (a, b))
    hull = torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2])
    plain = iou(a, b)
    if kind == "giou":
        return plain - 1 + (size(a).prod(-1) + size(b).prod(-1)) / (1 + plain) / hull.prod(-1)
    result = plain - (centre(a) - centre(b)).square().sum(-1) / hull.square().sum(-1)
    turn = torch.atan2(*size(b).unbind(-1)) - torch.atan2(*size(a).unbind(-1))
    unlike = (2 / math.pi * turn) ** 2
    return result - (kind == "ciou") * unlike * (unlike / (1 - plain + unlike)).detach()


@pytest.mark.parametrize("mode", ["iou", "iof"])
def test_iou(mode):
    a, b = boxes(5), boxes(3)
    expected = iou(a[:, None], b, 0.5, 0.5, mode == "iou")
    assert_close(aclnn.Iou(a, b, mode, 0.5, False, torch.empty(5, 3)), expected)
    a, b = a.half(), b.half()
    expected = iou(a.float(), b.float()[:, None], 0.01, 0, mode == "iou")
    assert_close(npu.npu_iou(a.npu(), b.npu(), int(mode == "iof")), expected)
    with fails("4 numbers of a box"):
        aclnn.Iou(a[:, :3], b, mode, 0.5, False, torch.empty(5, 3))


@pytest.mark.parametrize("kind", ["giou", "diou", "ciou"])
def test_penalized_overlaps_and_their_gradients(kind):
    def run(a, b):
        return getattr(npu, f"npu_{kind}")(
            a, b, True, False, 0, *[True] * (kind == "ciou")
        ).flatten()

    a, b = rand(4, 9, low=1, high=6), rand(4, 9, low=1, high=6)
    compare(run, a, b, reference=lambda a, b: penalized(kind, a, b), grad=True)


def test_complete_iou_of_all_pairs():
    a, b = boxes(5).T, boxes(3).T
    got = aclnn.CIoU(a, b, False, True, "iou", torch.empty(3, 5), torch.empty(3, 5))
    turn = torch.atan2(*size(b.T).T)[:, None] - torch.atan2(*size(a.T).T)
    assert_close(got, [penalized("ciou", a[:, None], b[..., None], False), turn])
    with fails("implements only"):
        aclnn.CIoU(a, b, False, True, "iof", torch.empty(3, 5), None)


def rotated(*shape):
    return torch.cat(
        [rand(*shape, 2, low=-2, high=2), rand(*shape, 2, low=2, high=5), 60 * rand(*shape, 1)], -1
    )


def covered(box):
    """Which points of a fine grid, each for an area of 1/1600, are in each box."""
    points = torch.cartesian_prod(*[torch.arange(-240, 240) / 40 + 1e-3] * 2)
    x, y, width, height, angle = box[..., None].unbind(-2)
    local = torch.complex(points[:, 0] - x, points[:, 1] - y) * torch.exp(-1j * angle.deg2rad())
    return ((local.real.abs() < width / 2) & (local.imag.abs() < height / 2)).float()


def test_rotated_overlaps():
    a, b = rotated(2, 3), rotated(2, 4)
    shared = covered(a) @ covered(b).mT / 1600
    assert_close(npu.npu_rotated_overlaps(a.npu(), b.npu()), shared, 0.03)
    areas = a[..., 2:4].prod(-1)[..., None] + b[..., 2:4].prod(-1)[:, None]
    assert_close(npu.npu_rotated_iou(a.npu(), b.npu()), shared / (areas - shared), 0.003)


def suppress(overlaps, scores, limit, least=-math.inf):
    kept = []
    for i in scores.argsort(descending=True).tolist():
        if scores[i] > least and all(overlaps[i, k] <= limit for k in kept):
            kept.append(i)
    return kept


def test_suppression():
    a, scores = boxes(30), torch.rand(30).sort(descending=True)[0]
    overlaps = iou(a[:, None], a)
    mask = npu.npu_nms_with_mask(torch.cat([a, scores[:, None]], 1).npu(), 0.3)[2]
    assert mask.cpu().nonzero().flatten().tolist() == suppress(overlaps, scores, 0.3)
    scores = torch.rand(30)
    for most in 3, 25:
        limits = torch.tensor(0.3).npu(), torch.tensor(0.2).npu()
        indices, count = npu.npu_nms_v4(a.npu(), scores.npu(), most, *limits, True)
        kept = suppress(overlaps, scores, 0.3, 0.2)[:most]
        assert (indices.tolist(), count.item()) == (kept + [0] * (most - len(kept)), len(kept))


def test_rotated_suppression():
    a, scores = rotated(12), torch.rand(12)
    overlaps = npu.npu_rotated_iou(a[None].npu(), a[None].npu())[0].cpu()
    indices, count = npu.npu_nms_rotated(a.npu(), scores.npu(), 0.25)
    kept = suppress(overlaps, scores, 0.25)
    assert (indices.tolist(), count.item()) == (kept, len(kept))


def test_suppression_by_class():
    a, scores = boxes(2, 10, 1), torch.rand(2, 10, 3)
    got = [y.cpu() for y in npu.npu_batch_nms(a.npu(), scores.npu(), 0.4, 0.2, 2, 8)]
    for image, (own, marks) in enumerate(zip(a[:, :, 0], scores, strict=True)):
        overlaps = iou(own[:, None], own)
        kept = [(i, k) for k in range(3) for i in suppress(overlaps, marks[:, k], 0.2, 0.4)[:2]]
        rows, classes = torch.tensor(sorted(kept, key=lambda place: -marks[place])).T
        expected = [own[rows], marks[rows, classes], classes.float()]
        assert_close([y[image, : len(kept)] for y in got[:3]], expected)
        assert got[3][image] == len(kept)
        assert not got[1][image, len(kept) :].any()


def test_offsets_from_anchors_and_back():
    a, b = boxes(7), boxes(7)
    means, deviations = [0.1, 0, -0.1, 0.2], [0.5, 2, 1, 0.25]
    offsets = torch.cat(
        [(centre(b) - centre(a)) / (size(a) + 1), ((size(b) + 1) / (size(a) + 1)).log()], 1
    )
    got = npu.npu_bounding_box_encode(a.npu(), b.npu(), *means, *deviations)
    assert_close(got, (offsets - torch.tensor(means)) / torch.tensor(deviations))
    back = npu.npu_bounding_box_decode(a.npu(), got, *means, *deviations, (9, 7), 0.016)
    assert_close(back, b.minimum(torch.tensor([6, 8, 6, 8])))


def test_offsets_of_rotated_boxes_and_back():
    a, b = (torch.cat([boxes(2, 3), 20 * rand(2, 3, 1)], 2) for _ in range(2))
    weights = torch.tensor([1, 2, 3, 4, 0.5])
    slopes = (b[..., 4:].deg2rad().tan() - a[..., 4:].deg2rad().tan(),)
    offsets = torch.cat([(centre(b) - centre(a)) / size(a), (size(b) / size(a)).log(), *slopes], 2)
    got = npu.npu_rotated_box_encode(a.mT.npu(), b.mT.npu(), weights.npu())
    assert_close(got, (offsets * weights).mT)
    assert_close(npu.npu_rotated_box_decode(a.mT.npu(), got, weights.npu()), b.mT, 1e-4)


def test_cells_of_a_grid():
    a, b, strides = boxes(5), boxes(5), torch.tensor([2, 4, 8, 8, 16]).int()
    place = ((centre(b) - centre(a)) / strides[:, None] + 0.5).clamp(1e-6, 1 - 1e-6)
    got = npu.npu_yolo_boxes_encode(a.npu(), b.npu(), strides.npu())
    assert_close(got, torch.cat([place, (size(b) / size(a)).log()], 1))
    flags = torch.zeros(4, 5, 2, dtype=torch.uint8)
    flags[(centre(a)[:, 1] // 3).long(), (centre(a)[:, 0] // 2).long()] = 1
    assert_close(npu.npu_anchor_response_flags(a.npu(), [4, 5], [2, 3], 2), flags.flatten())


@pytest.mark.parametrize("assigns_all", [False, True])
def test_assigning_truths(assigns_all):
    overlaps, responsible = torch.randint(8, (3, 12)) / 8, torch.rand(12) > 0.3
    (best, best_truth), (truth_best, truth_box) = overlaps.max(0), overlaps.max(1)
    expected = torch.where((best > 0.6) & responsible, best_truth + 1.0, -1)
    for i in range(3):
        picks = overlaps[i] == truth_best[i] if assigns_all else torch.arange(12) == truth_box[i]
        expected[picks & responsible] = i + 1
    args = (
        -torch.ones(12),
        overlaps,
        responsible.byte(),
        best,
        best_truth.int(),
        truth_best,
        truth_box.int(),
    )
    got = npu.npu_grid_assign_positive(*[x.npu() for x in args], 3, 0.6, 0.1, assigns_all)
    assert_close(got, expected)
