import math

import pytest
import torch
import torch.nn.functional as F
from harness import FLOATS, aclnn, assert_close, compare, fails, rand

each_type = pytest.mark.parametrize("dtype", [*FLOATS, torch.float64])
each_reduction = pytest.mark.parametrize("reduction", ["none", "mean", "sum"])


def classes(*shape, count):
    return rand(*shape, dtype=torch.int64, low=0, high=count)


def by_input(function):
    """`function`, with a gradient for its first argument alone."""

    def call(x, *args, **kwargs):
        return function(x, *(arg.detach() for arg in args), **kwargs)

    return call


@each_type
@each_reduction
def test_differences(dtype, reduction):
    x, target = rand(3, 11, dtype=dtype), rand(3, 11, dtype=dtype)
    for function in (F.mse_loss, F.l1_loss, by_input(F.soft_margin_loss)):
        compare(function, x, target, reduction=reduction, grad=True)
    compare(F.smooth_l1_loss, x, target, reduction=reduction, beta=1.5, grad=True)


@each_type
@each_reduction
def test_probabilities(dtype, reduction):
    p, target, weight = (rand(3, 11, dtype=dtype, low=0.05, high=0.95) for _ in range(3))
    compare(by_input(F.binary_cross_entropy), p, target, weight[0], reduction=reduction, grad=True)

    def with_logits(x, target, weight, boost):
        return (
            F.binary_cross_entropy_with_logits(x, target, reduction=reduction),
            F.binary_cross_entropy_with_logits(x, target, weight, None, None, reduction, boost),
        )

    compare(by_input(with_logits), p * 200 - 100, target, weight, weight[1] * 3, grad=True)
    for log_target in (False, True):
        code = F._Reduction.get_enum(reduction)
        compare(torch.kl_div, p.log(), target, code, log_target=log_target, grad=True)


def test_the_ends_of_the_range():
    ends, target = torch.tensor([0.0, 0, 1, 1]), torch.tensor([0.0, 1, 0, 1])
    compare(by_input(F.binary_cross_entropy), ends, target, reduction="none", grad=True)
    compare(torch.kl_div, -ends, target, 0)


@each_reduction
@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_empty_and_rank_0(reduction, shape):
    for function in (F.mse_loss, F.l1_loss, F.smooth_l1_loss):
        compare(function, rand(*shape), rand(*shape), reduction=reduction, grad=True)


def test_gradients_of_broadcast_operands():
    compare(torch.kl_div, rand(4), rand(3, 1, low=0.1, high=1), 1, grad=True)


@each_type
@each_reduction
@pytest.mark.parametrize("shape", [(5,), (7, 5), (0, 5), (2, 5, 3, 4)])
def test_nll(dtype, reduction, shape):
    x = rand(*shape, dtype=dtype)
    target = classes(*(shape[:1] + shape[2:] if len(shape) > 1 else ()), count=5)
    weight = rand(5, dtype=dtype, low=0.5, high=2)
    compare(F.nll_loss, x, target, reduction=reduction, grad=True)
    compare(by_input(F.nll_loss), x, target, weight, ignore_index=2, reduction=reduction, grad=True)


def test_nll_never_reads_an_ignored_sample():
    x = torch.full((2, 3), -math.inf)
    compare(F.nll_loss, x, torch.tensor([-100, -100]), grad=True)
    compare(F.nll_loss, x, torch.tensor([-100, -100]), reduction="sum")


def test_softmax_cross_entropy():
    x, labels = rand(4, 9), rand(4, 9).softmax(1)
    results = aclnn.SoftmaxCrossEntropyWithLogits(x, labels, torch.empty(4), torch.empty(4, 9))
    assert_close(results, [F.cross_entropy(x, labels, reduction="none"), x.softmax(1) - labels])


@each_reduction
def test_multilabel_margin(reduction):
    x = rand(3, 4)
    target = torch.tensor([[3, 0, -1, 1], [-1, 2, 2, 2], [1, 1, 2, 0]])
    for rows in (slice(None), 0):
        compare(F.multilabel_margin_loss, x[rows], target[rows], reduction=reduction)
    # CPU PyTorch leaves the mean and the sum of an empty batch uninitialised.
    compare(F.multilabel_margin_loss, x[:0], target[:0], reduction="none")
    compare(torch.ops.aten.multilabel_margin_loss_forward, x, target, 1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("is_flat", [False, True])
@pytest.mark.parametrize("zero_infinity", [False, True])
def test_ctc(dtype, is_flat, zero_infinity):
    log_probs = rand(9, 4, 5, dtype=dtype).log_softmax(2)
    targets = torch.tensor([[1, 1, 3, 0], [4, 3, 0, 0], [0, 0, 0, 0], [3, 3, 3, 3]])
    # The last sequence is too short for its labels when it has five steps.
    steps, lengths = [9, 6, 4, 5 if zero_infinity else 7], [4, 2, 0, 4]
    if is_flat:
        targets = torch.cat([row[:length] for row, length in zip(targets, lengths, strict=True)])
    compare(F.ctc_loss, log_probs, targets, steps, lengths, 2, "none", zero_infinity, grad=True)


def test_bad_input():
    x, out = rand(2, 3), torch.empty(())
    with fails("reduction is 3"):
        aclnn.MseLoss(x, x, 3, out)
    with fails("beta is -1"):
        aclnn.SmoothL1Loss(x, x, 1, -1.0, out)
    with fails("weight"):
        aclnn.NLLLoss(x, classes(2, count=3), rand(2), 1, -100, out, out.clone())
    with fails("target holds -1", 507035):
        aclnn.NLLLoss(x, torch.tensor([0, -1]), None, 1, -100, out, out.clone())
    with fails("target holds 3", 507035):
        aclnn.MultilabelMarginLoss(x, torch.full((2, 3), 3), 1, out, x.clone())
    with fails("targetLengths is 2"):
        aclnn.CtcLoss(x, torch.tensor([1]), [2], [2], 0, False, out, torch.empty(1, 2, 8))
    with fails("target holds 7", 507035):
        aclnn.CtcLoss(x, torch.tensor([7]), [2], [1], 0, False, out, torch.empty(1, 2, 8))
