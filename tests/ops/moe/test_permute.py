"""Permutation for training, against indexing in plain PyTorch and its gradients."""

import pytest
import torch
import torch_npu
from harness import FLOATS, aclnn, assert_close, compare, fails, rand

TOKENS, K, EXPERTS = 10, 2, 5


def permute(tokens, experts, count=None):
    order = experts.flatten().argsort(stable=True)
    return tokens[order[: count or None] // (len(order) // len(tokens))], order.argsort().int()


def unpermute(rows, index, probs=None):
    rows = torch.cat([rows, rows.new_zeros(len(index) - len(rows), rows.shape[1])])[index]
    return rows if probs is None else (rows.view(*probs.shape, -1) * probs[..., None]).sum(1)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("count", [None, 70, -3])
@pytest.mark.parametrize("shape", [(90,), (90, 4)])
def test_permute(dtype, count, shape):
    tokens, experts = rand(90, 300, dtype=dtype), torch.randint(-2, 700, shape)
    npu = torch_npu.npu_moe_token_permute
    compare(npu, tokens, experts, count, reference=permute, grad=True)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("width", [1, 83, 4200])
@pytest.mark.parametrize("row_count", [60, 47])
def test_unpermute(dtype, width, row_count):
    rows, index = rand(row_count, width, dtype=dtype) / 4, torch.randperm(60).int()
    npu = torch_npu.npu_moe_token_unpermute
    compare(npu, rows, index, rand(20, 3, dtype=dtype), reference=unpermute, grad=True)
    compare(npu, rows, index, reference=unpermute, grad=True)


def test_unpermute_reads_no_row_whose_weight_is_zero():
    rows, index = torch.tensor([[3.0], [torch.nan]]), torch.tensor([0, 1], dtype=torch.int32)
    operands = rows.npu(), index.npu(), torch.tensor([[0.5, 0]]).npu()
    assert torch_npu.npu_moe_token_unpermute(*operands).item() == 1.5


def routing_map():
    marks = torch.zeros(TOKENS, EXPERTS, dtype=torch.bool)
    return marks.scatter(1, rand(TOKENS, EXPERTS).topk(K).indices, True)


def owners(marks, pads):
    """The expert and the token of each row."""
    if not pads:
        return marks.T.nonzero().unbind(1)
    tokens = (~marks.T).int().argsort(stable=True)[:, : TOKENS * K // EXPERTS]
    return torch.arange(EXPERTS).repeat_interleave(tokens.shape[1]), tokens.flatten()


def index_of(marks, pads):
    tokens = owners(marks, pads)[1]
    return (tokens if pads else tokens.argsort(stable=True)).int()


@pytest.mark.parametrize("pads", [False, True])
def test_permute_with_a_map(pads):
    marks = routing_map()
    experts, tokens = owners(marks, pads)
    x, probs = rand(TOKENS, 4).requires_grad_(), rand(TOKENS, EXPERTS).requires_grad_()
    expected = [x[tokens], probs[tokens, experts], index_of(marks, pads)]
    outputs = [torch.ones_like(tensor) for tensor in expected]
    inputs = x.detach(), marks, probs.detach()
    got = aclnn.MoeTokenPermuteWithRoutingMap(*inputs, TOKENS * K, pads, *outputs)
    assert_close(got, expected, 0)

    gradients = rand(TOKENS * K, 4), rand(TOKENS * K)
    got = aclnn.MoeTokenPermuteWithRoutingMapGrad(
        *gradients, got[2], marks, EXPERTS, TOKENS, pads, rand(*x.shape), rand(*probs.shape)
    )
    assert_close(got, torch.autograd.grad(expected[:2], [x, probs], gradients))


@pytest.mark.parametrize("pads", [False, True])
def test_unpermute_with_a_map(pads):
    marks = routing_map()
    experts, tokens = owners(marks, pads)
    index, shape = index_of(marks, pads), [TOKENS, 4]
    rows, probs = rand(TOKENS * K, 4), rand(TOKENS, EXPERTS)

    def reference(rows, probs):
        return torch.zeros(shape).index_add(0, tokens, rows * probs[tokens, experts, None])

    outputs = rand(*shape), index.clone(), index.clone(), rand(TOKENS * K)
    got = aclnn.MoeTokenUnpermuteWithRoutingMap(rows, index, marks, probs, pads, shape, *outputs)
    expected, pull_back = torch.func.vjp(reference, rows, probs)
    assert_close([got[0], got[3]], [expected, probs[tokens, experts] if pads else probs[marks]])
    gradient = rand(*shape)
    outputs = rand(*rows.shape), rand(*probs.shape)
    got = aclnn.MoeTokenUnpermuteWithRoutingMapGrad(
        gradient, *got[1:3], marks, rows, probs, pads, shape, *outputs
    )
    assert_close(got, pull_back(gradient))


def test_entries():
    x, experts, probs = rand(3, 4), torch.tensor([[2, 0], [1, 2], [0, 1]]), rand(3, 2)
    rows, index = aclnn.MoeTokenPermute(x, experts, 0, False, rand(6, 4), torch.zeros(6).int())
    assert_close([rows, index], permute(x, experts), 0)
    assert_close(aclnn.MoeTokenPermuteGrad(rows, index, 2, False, rand(3, 4)), 2 * x)
    total = probs.sum(1, keepdim=True)
    assert_close(aclnn.MoeTokenUnpermute(rows, index, probs, False, None, rand(3, 4)), x * total)
    got = aclnn.MoeTokenUnpermuteGrad(rows, x, index, probs, False, None, rand(6, 4), rand(3, 2))
    assert_close(got, torch.func.vjp(lambda r, p: unpermute(r, index, p), rows, probs)[1](x))


def test_bad_arguments():
    rows, out = rand(4, 3), rand(2, 3)
    with fails("sortedIndices holds 4, but must hold from 0 to 3", code=507035):
        aclnn.MoeTokenUnpermute(rows, torch.arange(1, 5), rand(2, 2), False, None, out)
    with fails("must be a multiple of k, 3"):
        aclnn.MoeTokenPermuteGrad(rows, torch.arange(4), 3, False, out)
    with fails("routingMap marks 3 experts for token 0, but must mark 2", code=507035):
        marks = torch.ones(2, 3, dtype=torch.bool)
        aclnn.MoeTokenPermuteWithRoutingMap(out, marks, None, 4, False, rows, None, rand(4).int())
