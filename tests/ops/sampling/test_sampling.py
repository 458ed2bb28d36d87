"""Top-k, top-p and min-p, against full sorts in float64."""

import pytest
import torch
import torch_npu
from harness import FLOATS, aclnn, assert_close, compare, fails, rand


def filtered(logits, p, k):
    values, order = logits.double().sort(stable=True)
    if k is not None:
        values = values.masked_fill(
            values < values.gather(1, values.shape[1] - k[:, None].long()), -torch.inf
        )
    if p is not None:
        unlikely = values.softmax(1).cumsum(1) <= 1 - p[:, None].double()
        unlikely[:, -1] = False
        values = values.masked_fill(unlikely, -torch.inf)
    return values.scatter(1, order, values)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("size", [1, 17, 5003])
@pytest.mark.parametrize("given", ["k", "p", "kp"])
def test_filter(dtype, size, given):
    logits = 3 * rand(8, size, dtype=dtype)
    logits[0, 1::3] = -torch.inf
    k = torch.tensor([1, 2, 5, 50, 300, 1024, 5002, 5003]).clamp(max=size).int()
    p = torch.tensor([0.3, 0.9, 1, 0, 0.51, 0.95, 0.1, 0.8], dtype=dtype)
    settings = p if "p" in given else None, k if "k" in given else None
    compare(torch_npu.npu_top_k_top_p, logits, *settings, reference=filtered, tolerance=0)


def test_equal_logits_go_in_order():
    got = aclnn.ApplyTopKTopP(torch.zeros(2, 4), torch.tensor([0.4, 0]), None, rand(2, 4))
    assert got.isfinite().int().tolist() == [[0, 0, 1, 1], [0, 0, 0, 1]]


def survivors(row, k, p, min_p, has_logits):
    has_k = 1 <= k <= min(len(row), 1024)
    tokens = torch.arange(len(row))
    if has_k or p < 1 or min_p >= 1:
        tokens = row.argsort(descending=True, stable=True)[: k if has_k else None]
    probs = row[tokens].double().softmax(0) if has_logits else row[tokens].double()
    stays = ((probs.cumsum(0) - probs < p) | (p >= 1)) & (probs >= min_p * probs.max())
    if p <= 0 or min_p >= 1:
        stays = torch.arange(len(tokens)) == 0
    return tokens[stays], torch.ones(1) if p <= 0 and has_logits else probs[stays]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("has_logits", [True, False])
@pytest.mark.parametrize("size", [7, 3001])
def test_sample(dtype, has_logits, size):
    settings = [(0, 1, 0), (5, 1, 0), (0, 0.7, 0), (40, 0.6, 0.3), (2000, 0, 0), (-1, 1, 0.4)]
    k, p, min_p = torch.tensor([*settings, (3, 1, 1)]).unbind(1)
    k, p, min_p = k.int(), p.to(dtype), min_p.to(dtype)
    x = rand(len(k), size) * 2
    x = (x if has_logits else x.softmax(1)).to(dtype)
    noise = rand(*x.shape, low=0, high=1)
    outputs = k.long(), rand(*x.shape), torch.ones_like(x).long(), rand(*x.shape)
    choice, kept, tokens, probs = aclnn.TopKTopPSampleV2(
        x, k, p, noise, min_p, 1e-8, True, 32, 1024, has_logits, True, *outputs
    )
    for i, row in enumerate(x.float()):
        left, weights = survivors(row, int(k[i]), float(p[i]), float(min_p[i]), has_logits)
        room = (0, size - len(left))
        assert_close(tokens[i], torch.nn.functional.pad(left, room))
        assert_close(probs[i], torch.nn.functional.pad(weights, room))
        filler = torch.full_like(row, -torch.inf if has_logits else 0)
        assert_close(kept[i], filler.scatter(0, left, row[left]), 0)
        assert choice[i] == left[(weights / noise[i, : len(left)]).argmax()]


def test_first_version_without_noise_is_greedy():
    x, k = rand(3, 20), torch.tensor([0, 4, 9]).int()
    got = aclnn.TopKTopPSample(x, k, torch.full([3], 0.9), None, 1e-8, False, 32, k.long(), None)
    assert_close(got, x.argmax(1))


def test_bad_arguments():
    x, out = rand(2, 4), rand(2, 4)
    with fails("k holds 5 for row 1, but must be from 1 to 4", code=507035):
        aclnn.ApplyTopKTopP(x, None, torch.tensor([1, 5]).int(), out)
    with fails("p has shape"):
        aclnn.ApplyTopKTopP(x, rand(3), None, out)
    with fails("p and k are null", code=161001):
        aclnn.ApplyTopKTopP(x, None, None, out)
