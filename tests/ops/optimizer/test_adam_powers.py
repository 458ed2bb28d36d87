"""The steps of Adam that take the powers of their betas."""

import pytest
import torch
from harness import aclnn, assert_close, fails, rand

RATE, BETA1, BETA2, EPS, DECAY = 0.1, 0.8, 0.9, 0.01, 0.2


def cells(*values):
    return [torch.tensor([value]) for value in values]


@pytest.mark.parametrize("nesterov", [False, True])
def test_adam(nesterov):
    weight, mean, square, gradient = rand(40), rand(40), rand(40, low=0), rand(40)
    m, v = mean.lerp(gradient, 1 - BETA1), square.lerp(gradient**2, 1 - BETA2)
    step = (m.lerp(gradient, 1 - BETA1) if nesterov else m) / (v.sqrt() + EPS)
    expected = [weight - RATE * (1 - 0.7) ** 0.5 / (1 - 0.5) * step, m, v]
    settings = cells(0.5, 0.7, RATE, BETA1, BETA2, EPS)
    got = aclnn.ApplyAdam(weight, mean, square, *settings, gradient, False, nesterov)
    assert_close(got, expected)


@pytest.mark.parametrize("amsgrad", [False, True])
@pytest.mark.parametrize("maximize", [False, True])
def test_adamw(amsgrad, maximize):
    state, gradient = [rand(40), rand(40), rand(40, low=0), rand(40, low=0)], rand(40)
    weight, mean, square, largest = ([tensor.clone()] for tensor in state)
    torch.optim._functional.adamw(
        *(weight, [gradient], mean, square, largest, [torch.tensor(3.0)]),
        **{"beta1": BETA1, "beta2": BETA2, "lr": RATE, "weight_decay": DECAY, "eps": EPS},
        amsgrad=amsgrad,
        maximize=maximize,
    )
    settings = cells(BETA1**3, BETA2**3, RATE, DECAY, BETA1, BETA2, EPS)
    got = aclnn.ApplyAdamW(*state[:3], *settings, gradient, state[3], amsgrad, maximize)
    assert_close(got, weight + mean + square)
    with fails("maxGradNorm is null", 161001):
        aclnn.ApplyAdamW(*state[:3], *settings, gradient, None, True, maximize)
