"""Graphs that are updated while they replay, conditions, and torch.compile."""

import json

import pytest
import torch
import torch_npu
from torch._functorch import config


def test_a_group_is_updated_while_its_replay_waits(tmp_path):
    x = torch.arange(4.0).npu()
    middle = torch.empty_like(x)
    graph, event, side = torch.npu.NPUGraph(), torch.npu.ExternalEvent(), torch.npu.Stream()
    with torch.npu.graph(graph):
        stream = torch.npu.current_stream()
        event.wait(stream)
        event.reset(stream)
        torch.npu.graph_task_group_begin(stream)
        torch.add(x, x, alpha=100, out=middle)
        group = torch.npu.graph_task_group_end(stream)
        y = middle * 2
    for alpha in (2, 3, 4):
        graph.replay()
        with torch.npu.stream(side):
            torch.npu.graph_task_update_begin(side, group)
            torch.add(x, x, alpha=alpha, out=middle)
            torch.npu.graph_task_update_end(side)
            event.record(side)
        assert y.tolist() == [2 * (1 + alpha) * i for i in range(4)]
    graph.debug_dump(str(tmp_path / "graph.json"))
    names = [each["name"] for each in json.loads((tmp_path / "graph.json").read_text())]
    assert names[:4] == ["aclrtValueWait", "aclrtValueWrite", "task group", "aclnnAdd"]


def test_a_condition_is_decided_in_each_replay():
    nodes = pytest.importorskip("torch_npu.npu._npugraph_conditional_nodes", reason="new in 2.12")
    x, predicate = torch.arange(4.0).npu(), torch.tensor(True).npu()
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph), nodes.NPUGraphCaptureControlFlowOpDispatchMode():
        y = torch.ops.higher_order.cond(predicate, lambda x: x + 1, lambda x: x * 3, (x,))
    for value in (True, False, True):
        predicate.fill_(value)
        graph.replay()
        assert y.tolist() == [i + 1 if value else 3 * i for i in range(4)]


def test_a_compiled_model_agrees_with_the_cpu():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.SiLU(), torch.nn.Linear(16, 4))
    inputs = torch.randn(4, 3, 8)
    with torch.no_grad():
        expected = model(inputs)
        compiled = torch.compile(model.npu(), backend="npugraph_ex", fullgraph=True)
        for x, wanted in zip(inputs, expected, strict=True):
            torch.testing.assert_close(compiled(x.npu()).cpu(), wanted)


def test_compiled_attention_follows_its_lengths(monkeypatch):
    # The step that docs/pytorch.md gives for a machine with CI set. PyTorch 2.10 has no such check.
    if hasattr(config, "error_on_custom_op_aliasing"):
        monkeypatch.setattr(config, "error_on_custom_op_aliasing", False)

    def attend(query, key, value, lengths):
        return torch_npu.npu_fused_infer_attention_score(
            query, key, value, num_heads=2, input_layout="BNSD", actual_seq_lengths_kv=lengths
        )[0]

    torch.manual_seed(0)
    query, key, value = (torch.randn(1, 2, tokens, 16).half() for tokens in (1, 32, 32))
    on_device = [each.npu() for each in (query, key, value)]
    compiled = torch.compile(attend, backend="npugraph_ex", fullgraph=True, dynamic=True)
    for length in (5, 9, 30, 7):
        scores = query.float() @ key[:, :, :length].float().mT
        expected = scores.softmax(-1) @ value[:, :, :length].float()
        result = compiled(*on_device, [length]).cpu().float()
        torch.testing.assert_close(result, expected, atol=2e-3, rtol=2e-3)
