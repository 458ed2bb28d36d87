"""Training on `npu`: step by step beside the CPU, then freely.

Twenty steps run on the CPU, on `npu` and in fp64, each from the CPU's weights. The loss must agree
within 1e-4, relative. The gradients' error against fp64 may be three times the CPU's, at the worst
step and at the best; ResNet-18's worst are those in which rounding takes an input of a ReLU across
zero. Given the same gradients, the optimizers must give the same weights. Then the model trains
freely on one batch, and the loss must halve in twenty steps.
"""

import copy
import functools
from collections.abc import Callable
from dataclasses import dataclass

import pytest
import torch
import transformers

from tests.clients.torch import resnet

STEPS = 20


@dataclass
class Task:
    model: torch.nn.Module
    new_batch: Callable
    loss_of: Callable
    optimizer_of: Callable

    def loss(self, model, batch):
        weight = next(model.parameters())
        placed = [
            x.to(weight.device, weight.dtype if x.is_floating_point() else None) for x in batch
        ]
        return self.loss_of(model, *placed)

    def backward(self, model, batch):
        model.zero_grad()
        loss = self.loss(model, batch)
        loss.backward()
        return loss.item()


def llama():
    config = transformers.LlamaConfig(
        vocab_size=512,
        hidden_size=128,
        intermediate_size=352,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
    )
    return Task(
        transformers.LlamaForCausalLM(config),
        lambda: (torch.randint(config.vocab_size, (4, 48)),),
        lambda model, tokens: model(tokens, labels=tokens).loss,
        functools.partial(torch.optim.AdamW, lr=3e-3),
    )


def resnet18():
    """Its worst gradient errors come from the rare inputs of a ReLU that rounding takes across 0.

    The batch is large enough for each side to meet many of them, or luck would decide the test.
    """
    return Task(
        resnet.ResNet18(),
        lambda: (resnet.images(16, 64), torch.randint(1000, (16,))),
        lambda model, images, labels: torch.nn.functional.cross_entropy(model(images), labels),
        functools.partial(torch.optim.SGD, lr=2e-3, momentum=0.9, weight_decay=1e-4),
    )


@pytest.fixture(params=[llama, resnet18])
def task(request):
    torch.manual_seed(0)
    return request.param()


def distance(tensors, references):
    """The norm of the difference, relative to that of `references`, over all tensors."""
    pairs = list(zip(tensors, references, strict=True))
    error = sum(torch.dist(x.cpu().to(y.dtype), y).item() ** 2 for x, y in pairs)
    return (error / sum(y.norm().item() ** 2 for _, y in pairs)) ** 0.5


def gradients(model):
    return [parameter.grad for parameter in model.parameters()]


def test_each_step_agrees(task, record_property):
    cpu, npu, exact = (
        task.model,
        copy.deepcopy(task.model).npu(),
        copy.deepcopy(task.model).double(),
    )
    optimizers = [task.optimizer_of(model.parameters()) for model in (cpu, npu)]
    loss_errors, npu_errors, cpu_errors = [], [], []
    for _ in range(STEPS):
        for model in npu, exact:
            model.load_state_dict(cpu.state_dict())
        batch = task.new_batch()
        cpu_loss, npu_loss, _ = (task.backward(model, batch) for model in (cpu, npu, exact))
        loss_errors.append(abs(npu_loss / cpu_loss - 1))
        npu_errors.append(distance(gradients(npu), gradients(exact)))
        cpu_errors.append(distance(gradients(cpu), gradients(exact)))

        # Given the same gradients, the optimizers and the running statistics must agree too.
        for ours, theirs in zip(gradients(npu), gradients(cpu)):
            ours.copy_(theirs)
        for optimizer in optimizers:
            optimizer.step()
        for ours, theirs in zip(npu.state_dict().values(), cpu.state_dict().values(), strict=True):
            assert torch.allclose(ours.cpu(), theirs, rtol=1e-4, atol=1e-5)

    record_property("loss error", f"{max(loss_errors):.1e}")
    for name, errors in ("npu", npu_errors), ("cpu", cpu_errors):
        record_property(f"gradient error on {name}", f"{min(errors):.1e} to {max(errors):.1e}")
    assert all(error <= 1e-4 for error in loss_errors), loss_errors
    assert all(error <= 3 * max(cpu_errors) for error in npu_errors), (npu_errors, cpu_errors)
    # The best step shows the arithmetic alone, where a small but steady error cannot hide.
    assert min(npu_errors) <= 3 * min(cpu_errors), (npu_errors, cpu_errors)


@pytest.mark.parametrize("autocast", [False, True], ids=["fp32", "autocast"])
def test_the_loss_halves(task, autocast, record_property):
    model, batch = task.model.npu(), task.new_batch()
    optimizer = task.optimizer_of(model.parameters())
    scaler = torch.amp.GradScaler("npu", enabled=autocast)
    assert scaler.is_enabled() == autocast
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        with torch.autocast("npu", torch.float16, enabled=autocast):
            assert torch.is_autocast_enabled("npu") == autocast
            loss = task.loss(model, batch)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
    record_property("loss", f"{losses[0]:.2f} to {losses[-1]:.2f}")
    assert losses[-1] <= losses[0] / 2, losses


def test_the_scaler_skips_a_step_that_overflows():
    weight = torch.nn.Parameter(torch.ones(4, 4).npu())
    optimizer = torch.optim.SGD([weight], lr=0.25)
    scaler = torch.amp.GradScaler("npu", init_scale=2.0**16)
    for expected in 1.0, 0.75:  # fp16 holds 2**15, but not 2**16
        optimizer.zero_grad()
        with torch.autocast("npu", torch.float16):
            loss = (torch.eye(4).npu() @ weight).float().sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        assert torch.equal(weight.cpu(), torch.full((4, 4), expected))
        assert scaler.get_scale() == 2.0**15
