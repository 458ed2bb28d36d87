"""A small mixture of experts through the npu_moe_* operators, against plain PyTorch on the CPU."""

import copy

import pytest
import torch
import torch_npu
from torch import nn

VOCABULARY, WIDTH, HIDDEN, EXPERTS, K = 50, 64, 32, 8, 2


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = nn.Linear(WIDTH, EXPERTS, bias=False)
        self.up = nn.Parameter(torch.randn(EXPERTS, WIDTH, 2 * HIDDEN) / WIDTH**0.5)
        self.down = nn.Parameter(torch.randn(EXPERTS, HIDDEN, WIDTH) / HIDDEN**0.5)

    def expert(self, number, x):
        gate, value = (x @ self.up[number]).chunk(2, 1)
        return (nn.functional.silu(gate) * value) @ self.down[number]

    def grouped(self, rows, ends):
        def product(x, weight):
            settings = {"group_list": ends.long(), "split_item": 2, "group_type": 0}
            return torch_npu.npu_grouped_matmul([x], [weight], **settings)[0]

        return product(torch_npu.npu_swiglu(product(rows, self.up)), self.down)


def plain(layer, x):
    weights, experts = layer.gate(x).softmax(1).topk(K)
    shares = torch.zeros(len(x), EXPERTS).scatter(1, experts, weights)
    return x + sum(shares[:, [e]] * layer.expert(e, x) for e in range(EXPERTS))


def as_vllm(layer, x):
    weights, experts, _ = torch_npu.npu_moe_gating_top_k(layer.gate(x), K)
    rows, index, ends, _ = torch_npu.npu_moe_init_routing_v2(
        x,
        experts,
        expert_num=EXPERTS,
        expert_tokens_num_flag=True,
        active_expert_range=[0, EXPERTS],
    )
    return x + torch_npu.npu_moe_token_unpermute(layer.grouped(rows, ends), index, weights)


def as_first_version(layer, x):
    weights, experts, numbers = torch_npu.npu_moe_gating_top_k_softmax(layer.gate(x), None, K)
    rows, index, ordered = torch_npu.npu_moe_init_routing(x, numbers, experts, len(x))
    rows = layer.grouped(rows, torch_npu.npu_moe_compute_expert_tokens(ordered, EXPERTS))
    return torch_npu.npu_moe_finalize_routing(rows, x, None, None, weights, index, experts)


def as_megatron(layer, x):
    weights, experts = layer.gate(x).softmax(1).topk(K)
    rows, index = torch_npu.npu_moe_token_permute(x, experts)
    parts = rows.split(experts.flatten().bincount(minlength=EXPERTS).tolist())
    rows = torch.cat([layer.expert(number, part) for number, part in enumerate(parts)])
    return x + torch_npu.npu_moe_token_unpermute(rows, index, weights)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(VOCABULARY, WIDTH), nn.Linear(WIDTH, VOCABULARY)
        self.layers = nn.ModuleList([Layer(), Layer()])

    def forward(self, tokens, route):
        x = self.embedding(tokens)
        for layer in self.layers:
            x = route(layer, x)
        return self.head(x)


@pytest.fixture
def models():
    torch.manual_seed(0)
    model = Model()
    return model, copy.deepcopy(model).npu()


def assert_agrees(got, expected):
    torch.testing.assert_close(got, expected, rtol=1e-4, atol=1e-4, check_device=False)


@pytest.mark.parametrize("route", [as_vllm, as_first_version])
@torch.no_grad()
def test_inference_eagerly_and_in_a_graph(models, route):
    reference, model = models
    first, second = torch.randint(VOCABULARY, (2, 24))
    tokens = first.npu()
    assert_agrees(model(tokens, route), reference(first, plain))

    graph, k = torch.npu.NPUGraph(), torch.full([24], 5, dtype=torch.int32).npu()
    with torch.npu.graph(graph):
        likely = torch_npu.npu_top_k_top_p(model(tokens, route), None, k)
    tokens.copy_(second)
    graph.replay()
    logits = reference(second, plain)
    assert_agrees(likely, logits.masked_fill(logits < logits.topk(5).values[:, -1:], -torch.inf))


def test_training(models):
    def train(model, route, loss_of, tokens, targets):
        optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.1), []
        for _ in range(5):
            optimizer.zero_grad()
            loss = loss_of(model(tokens, route), targets)
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        return losses, model.state_dict()

    def fused_loss(logits, targets):
        return torch_npu.npu_cross_entropy_loss(logits, targets)[0]

    batch = torch.randint(VOCABULARY, (2, 24))
    expected = train(models[0], plain, nn.functional.cross_entropy, *batch)
    assert expected[0][-1] < expected[0][0]
    assert_agrees(train(models[1], as_megatron, fused_loss, *batch.npu()), expected)
