"""Hyper-connections, against their formulas and PyTorch's gradients of those."""

import pytest
import torch
from harness import aclnn, assert_close, fails, rand

N, WIDTH, EPS = 3, 5, 1e-3
SHARES = N * (N + 2)


def like(tensors):
    return [torch.ones(tensor.shape) for tensor in tensors]


def pre(x, phi, alpha, bias, gamma):
    rstd = (x.square().mean((-2, -1)) + EPS).rsqrt()
    mixed = (x * gamma).flatten(-2) @ phi.T
    sizes = [N, N, N * N]
    shares = mixed * rstd[..., None] * alpha.repeat_interleave(torch.tensor(sizes)) + bias
    before, after, residual = shares.split(sizes, -1)
    before = before.sigmoid() + EPS
    results = (before[..., None] * x).sum(-2), 2 * after.sigmoid(), residual.unflatten(-1, (N, N))
    return results, (rstd, mixed, before)


@pytest.mark.parametrize("leading", [(4,), (2, 3)])
@pytest.mark.parametrize("has_gamma", [False, True])
def test_pre(leading, has_gamma):
    inputs = rand(*leading, N, WIDTH), rand(SHARES, N * WIDTH) / 8, rand(3) / 3, rand(SHARES)
    gamma = rand(N, WIDTH) / 2 if has_gamma else torch.ones(N, WIDTH)
    results, pull_back, saved = torch.func.vjp(pre, *inputs, gamma, has_aux=True)
    given = gamma if has_gamma else None
    assert_close(aclnn.MhcPre(*inputs, given, EPS, EPS, *like(results + saved)), results + saved)

    slopes, later = tuple(rand(*result.shape) for result in results), rand(*inputs[0].shape)
    of_x, *others, of_gamma = pull_back(slopes)
    expected = [of_x + later, *others, of_gamma * has_gamma]
    got = aclnn.MhcPreBackward(
        *inputs[:3], *slopes, *saved, results[1], given, later, EPS, *like(expected)
    )
    assert_close(got, expected)


def post(x, residual, output, shares):
    return residual.mT @ x + shares[..., None] * output[..., None, :]


@pytest.mark.parametrize("leading", [(4,), (2, 3)])
def test_post(leading):
    inputs = [rand(*leading, *each) for each in ((N, WIDTH), (N, N), (WIDTH,), (N,))]
    result, pull_back = torch.func.vjp(post, *inputs)
    assert_close(aclnn.MhcPost(*inputs, *like([result])), result)
    slope = rand(*result.shape)
    assert_close(aclnn.MhcPostBackward(slope, *inputs, *like(inputs)), pull_back(slope))
    with fails("hOut has shape"):
        aclnn.MhcPost(*inputs[:2], inputs[3], inputs[3], result)


def sinkhorn(x):
    x = x.softmax(-1) + EPS
    for dim in (-2, -1, -2):
        x = x / (x.sum(dim, keepdim=True) + EPS)
    return x


@pytest.mark.parametrize("shape", [(2, 4, 4), (2, 70, 6, 6), (7700, 8, 8)])
def test_sinkhorn(shape):
    x, slope = rand(*shape), rand(*shape)
    result, pull_back = torch.func.vjp(sinkhorn, x)
    assert_close(aclnn.MhcSinkhorn(x, EPS, 2, x + 0, None, None), result)
    count = 4 * 8 * x[..., 0, 0].numel()
    got, *saved = aclnn.MhcSinkhorn(x, EPS, 2, x + 0, rand(count * shape[-1]), rand(count))
    assert_close(
        [got, aclnn.MhcSinkhornBackward(slope, *saved, x + 0)], [result, *pull_back(slope)]
    )
    with fails("normOut has shape"):
        aclnn.MhcSinkhorn(x, EPS, 3, got, *saved)
