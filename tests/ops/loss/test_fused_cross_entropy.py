"""The fused cross-entropy losses, against PyTorch's."""

import pytest
import torch
import torch_npu
from harness import FLOATS, aclnn, assert_close, compare, fails, rand
from torch.nn.functional import cross_entropy


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize(("weighs", "smoothing"), [(0, 0), (1, 0), (0, 0.2), (1, 0.2)])
def test_loss(dtype, reduction, weighs, smoothing):
    weight = rand(37, low=0.1, high=1) if weighs else None
    settings = {"reduction": reduction, "ignore_index": 3, "label_smoothing": smoothing}

    def fused(x, target):
        on_device = weight.npu() if weighs else None
        return torch_npu.npu_cross_entropy_loss(x, target, on_device, **settings)[0]

    def plain(x, target):
        return cross_entropy(x, target, weight, **settings).view(-1)

    compare(fused, rand(9, 37, dtype=dtype), torch.arange(9), reference=plain, grad=True)


def test_entries():
    x, target = rand(3, 5), torch.tensor([4, -100, 0])
    settings = "mean", -100, 0.0, 0.0
    got = aclnn.CrossEntropyLoss(x, target, None, *settings, False, rand(1), x + 0, None, None)
    assert_close(got, [cross_entropy(x, target).view(1), x.log_softmax(1)])
    inputs = torch.ones(1), got[1], target, None, None, None
    slope = aclnn.CrossEntropyLossGrad(*inputs, *settings, rand(3, 5))
    assert_close(slope, torch.func.grad(cross_entropy)(x, target))
    with fails("holds 5", 507035):
        aclnn.CrossEntropyLoss(x, target.clamp(min=5), None, *settings, False, *got, None, None)
    with fails('reduction is "max"'):
        aclnn.CrossEntropyLossGrad(*inputs, "max", *settings[1:], slope)


@pytest.mark.parametrize("keeps_softmax", [False, True])
def test_vocabulary_in_two_shares(keeps_softmax):
    x, weight = (rand(11, 4) / 2).half(), (rand(12, 4) / 2).half()
    target, gradient = torch.randperm(12)[:11], rand(11) / 4
    shares = [
        aclnn.FusedLinearOnlineMaxSum(
            *(x, weight[first : first + 6], target, first, first + 6, rand(11), rand(11), rand(11)),
            *(torch.zeros(2, dtype=torch.uint8), target.clone(), rand(11, 6).half()),
        )
        for first in (0, 6)
    ]
    maxima, sums, predicted = (torch.stack([share[i] for share in shares]) for i in range(3))
    largest = maxima.amax(0)
    total = (sums * (maxima - largest).exp()).sum(0)
    predicted = (predicted + maxima - largest).gather(0, target[None] // 6)[0]

    losses, pull_back = torch.func.vjp(
        lambda x, weight: cross_entropy(x @ weight.T, target, reduction="none"),
        *(x.float(), weight.float()),
    )
    slopes = []
    for part, (*_, mask, local, logits) in zip(weight.split(6), shares, strict=True):
        loss, softmax = aclnn.FusedCrossEntropyLossWithMaxSum(
            largest, total, predicted, 0.0, None, None, logits, rand(11), rand(11, 6)
        )
        assert_close(loss.half(), losses)
        saved = (None, None, softmax) if keeps_softmax else (largest, total, None)
        outputs = torch.ones_like(x), torch.ones_like(part)
        slopes.append(
            aclnn.FusedLinearCrossEntropyLossGrad(
                gradient, x, part, mask, local, 0.0, *saved, *outputs
            )
        )
    of_x, of_weight = zip(*slopes, strict=True)
    assert_close([sum(of_x), torch.cat(of_weight)], pull_back(gradient))
