"""Fused optimizer steps and the gradient scaler against CPU PyTorch."""

import itertools

import pytest
import torch
from harness import aclnn, assert_close, compare, fails, rand


def train(optimizer_type, start, gradients, **options):
    weights = [torch.nn.Parameter(x.clone()) for x in start]
    optimizer = optimizer_type(weights, **options)
    for step in gradients:
        for weight, gradient in zip(weights, step):
            weight.grad = gradient.to(weight.device)
        optimizer.step()
    return weights


def problem():
    return [rand(5, 7), rand(19)], [[rand(5, 7), rand(19)] for _ in range(4)]


@pytest.mark.parametrize("style", ["fused", "foreach"])
@pytest.mark.parametrize("amsgrad", [False, True])
@pytest.mark.parametrize("maximize", [False, True])
def test_adamw(style, amsgrad, maximize):
    start, gradients = problem()
    options = {"lr": 0.1, "betas": (0.8, 0.6), "amsgrad": amsgrad, "maximize": maximize}
    on_npu = [x.npu() for x in start]
    assert_close(
        train(torch.optim.AdamW, on_npu, gradients, **options, **{style: True}),
        train(torch.optim.AdamW, start, gradients, **options),
    )


@pytest.mark.parametrize(
    ("momentum", "dampening", "nesterov", "maximize"),
    [(0, 0, False, False), (0.9, 0.25, False, True), (0.9, 0, True, False)],
)
def test_sgd(momentum, dampening, nesterov, maximize):
    weights, gradients = problem()
    options = {"momentum": momentum, "dampening": dampening, "nesterov": nesterov}
    expected = train(
        torch.optim.SGD, weights, gradients, lr=0.1, weight_decay=0.2, maximize=maximize, **options
    )
    buffers = [torch.full_like(x, torch.nan) for x in weights] if momentum else None
    for number, step in enumerate(gradients):
        scaled = [gradient * 4 for gradient in step]
        rates = 0.2, momentum, 0.1, dampening
        aclnn.FusedSgd(
            weights, scaled, buffers, torch.tensor(4.0), *rates, nesterov, maximize, number == 0
        )
        assert_close(scaled, step)
    assert_close(weights, expected)


def test_scale_update():
    def update(scale, streak, found):
        return torch._amp_update_scale_(scale, streak, found, 2.0, 0.5, 3), streak

    for scale, streak, found in itertools.product([8.0, 3e38], [0, 2], [0.0, 1.0]):
        compare(update, torch.tensor([scale]), torch.tensor([streak]).int(), torch.tensor([found]))


def test_state_must_match_the_weight():
    x, step, rates = rand(3, 4), torch.tensor(0), (0.1, 0.9, 0.99, 0, 1e-8)
    with fails("m has"):
        aclnn.ApplyAdamWV2(x, rand(4), x.clone(), None, x.clone(), step, *rates, False, False)
    with fails("maxV is null", 161001):
        aclnn.ApplyAdamWV2(x, x.clone(), x.clone(), None, x.clone(), step, *rates, True, False)


def test_sgd_steps_a_repeated_parameter_twice():
    weight, gradient = rand(9), rand(9)
    expected = weight.clone()
    for _ in range(2):
        expected -= 0.5 * (gradient + 0.25 * expected)
    aclnn.FusedSgd([weight] * 2, [gradient] * 2, None, None, 0.25, 0, 0.5, 0, False, False, False)
    assert_close(weight, expected)
