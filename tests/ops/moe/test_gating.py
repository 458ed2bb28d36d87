"""The choice of experts, against sorts in plain PyTorch."""

import pytest
import torch
import torch_npu
from harness import FLOATS, aclnn, assert_close, compare, fails, rand


def ints(*shape):
    return torch.zeros(shape, dtype=torch.int32)


def best(scores, k):
    return scores.sort(descending=True, stable=True).indices[..., :k]


def gate(x, k, *, bias=None, k_group=1, group_count=1, group_select_mode=0, **rule):
    scores = x.sigmoid() if rule.get("norm_type") else x.softmax(1)
    groups = (scores if bias is None else scores + bias).view(len(x), group_count, -1)
    merits = groups.topk(1 + group_select_mode).values.sum(2)
    closed = torch.ones_like(merits, dtype=torch.bool).scatter(1, best(merits, k_group), False)
    experts = best(groups.masked_fill(closed[..., None], -torch.inf).flatten(1), k)
    weights = scores.gather(1, experts)
    if rule.get("norm_type") or rule.get("renorm"):
        weights = weights / weights.sum(1, keepdim=True)
    return weights * rule.get("routed_scaling_factor", 1), experts.int(), scores.detach()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"renorm": 1},
        {"norm_type": 1, "k_group": 2, "group_count": 5, "routed_scaling_factor": 2.5},
        {"norm_type": 1, "k_group": 3, "group_count": 10, "group_select_mode": 1},
    ],
)
def test_top_k(dtype, settings):
    x, bias = rand(37, 70, dtype=dtype), rand(70, dtype=dtype) / 8
    npu = torch_npu.npu_moe_gating_top_k
    compare(npu, x, 6, bias=bias, out_flag=True, **settings, reference=gate)
    if dtype == torch.float32:
        compare(npu, x, 6, out_flag=True, **settings, reference=gate, grad=True)


def test_equal_and_unusual_scores_give_distinct_experts():
    x = torch.tensor([[0.0] * 20, [-torch.inf] * 20, [torch.nan] * 20])
    _, experts = aclnn.MoeGatingTopK(
        x, None, 3, 1, 1, 0, 0, 0, False, 1.0, 1e-20, rand(3, 3), ints(3, 3), None
    )
    assert experts.tolist() == [[0, 1, 2]] * 3


def test_backward_entry():
    x, gradient = rand(3, 8).requires_grad_(), rand(3, 2)
    weights, experts, scores = gate(x, 2, norm_type=1)
    got = aclnn.MoeGatingTopKBackward(scores, gradient, experts, 0, 1, 1.0, 1e-20, rand(3, 8))
    assert_close(got, torch.autograd.grad(weights, x, gradient)[0])


@pytest.mark.parametrize("shape", [(5,), (2, 3)])
def test_softmax(shape):
    x, finished = rand(*shape, 19), rand(*shape) > 0
    top = x.softmax(-1).topk(4)
    experts = top.indices.masked_fill(finished[..., None], 19).int()
    numbers = torch.arange(experts.numel()).view(4, -1).T.reshape(experts.shape).int()
    got = aclnn.MoeGatingTopKSoftmax(
        x, finished, 4, rand(*shape, 4), ints(*shape, 4), ints(*shape, 4)
    )
    assert_close(got, [top.values, experts, numbers])
    got = aclnn.MoeGatingTopKSoftmaxV2(
        x, finished, 4, 0, True, rand(*shape, 4), ints(*shape, 4), rand(*x.shape)
    )
    assert_close(got, [top.values, experts, x.softmax(-1)])
    got = aclnn.MoeGatingTopKSoftmaxV2(x, None, 4, 1, False, rand(*shape, 4), ints(*shape, 4), None)
    assert_close(got, [x.topk(4).values.softmax(-1), top.indices.int()])


def test_update_expert():
    table = torch.tensor([[1, 7, 0, 0], [3, 4, 5, 6], [2, 8, 9, 0]], dtype=torch.int32)
    experts = torch.tensor([[0, 1], [1, 2], [2, 1]])
    weights = torch.tensor([[0.9, 0.1], [0.5, 0.5], [0.6, 0.4]])
    pruning = weights, torch.tensor([0.1, 0.3]), torch.tensor([True, True, False])

    def update(table, mode):
        outputs = torch.zeros_like(experts), torch.zeros(3, 2, dtype=torch.bool)
        return aclnn.MoeUpdateExpert(experts, table, *pruning, 5, 8, mode, *outputs)

    copies, mask = update(table, 0)
    assert copies.tolist() == [[7, 5], [5, 9], [9, 5]]
    assert mask.tolist() == [[True, False], [True, True], [False, False]]
    assert update(table, 1)[0].tolist() == [[7, 4], [5, 9], [8, 6]]
    with fails("eplbTable gives expert 0 0 copies", code=507035):
        update(table * 0, 0)


@pytest.mark.parametrize(
    ("k", "groups", "message"),
    [(5, (1, 2), "k is 5"), (1, (1, 3), "must divide the 8 experts"), (1, (3, 2), "kGroup is 3")],
)
def test_bad_groups(k, groups, message):
    with fails(message):
        aclnn.MoeGatingTopK(
            rand(2, 8), None, k, *groups, 0, 0, 0, False, 1.0, 0.0, rand(2, k), ints(2, k), None
        )
