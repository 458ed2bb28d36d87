"""Models with `jit_compile` on, where torch-npu sends its operators to the legacy interface.

Each runs in a process of its own, since the chip is chosen once.
"""

import copy
import os
import subprocess
import sys

import pytest
import torch
import transformers

from tests.clients.torch import resnet
from tests.clients.torch.evidence import aclop_counts, call_counts, cpu_fallbacks
from tests.clients.torch.test_training import distance, gradients


def gpt2():
    config = transformers.GPT2Config(vocab_size=500, n_positions=32, n_embd=64, n_layer=2, n_head=4)
    config.resid_pdrop = config.embd_pdrop = config.attn_pdrop = 0.0
    # On the older chips, torch-npu's own checks stop scaled_dot_product_attention.
    config._attn_implementation = "sdpa" if os.environ["BELAY_SOC"] == "A2" else "eager"
    tokens = torch.randint(500, (2, 24))
    return transformers.GPT2LMHeadModel(config), tokens, lambda y: y.logits


def resnet18():
    return resnet.ResNet18(), resnet.images(4, 64), lambda y: y


def check_models():
    """Inference and then a step of training, beside the CPU."""
    for make in gpt2, resnet18:
        torch.manual_seed(0)
        cpu, x, logits_of = make()
        npu = copy.deepcopy(cpu).npu()
        for training in False, True:
            results = []
            for model, placed in (npu, x.npu()), (cpu, x):
                with torch.set_grad_enabled(training):
                    results.append(logits_of(model.train(training)(placed)).flatten(0, -2))
                if training:
                    labels = torch.arange(len(results[-1]), device=placed.device)
                    torch.nn.functional.cross_entropy(results[-1], labels).backward()
                    torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9).step()
            assert distance(results[:1], results[1:]) < 1e-4, (make, training)
        # Rounding takes a few inputs of a ReLU across 0.
        assert distance(gradients(npu), gradients(cpu)) < (1e-4 if make is gpt2 else 2e-2), make
        assert distance(npu.parameters(), cpu.parameters()) < 1e-3, make
    assert aclop_counts().total() > 10 * call_counts().total()


@pytest.mark.parametrize("chip", ["A2", "310P", "910A"])
def test_gpt2_and_resnet18(chip):
    """The two older chips need no setting."""
    arguments = [sys.executable, "-B", "-m", "tests.clients.torch.test_jit", chip]
    result = subprocess.run(
        arguments, env=os.environ | {"BELAY_SOC": chip}, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr[-3000:]
    assert not cpu_fallbacks(result.stderr)


if __name__ == "__main__":
    if sys.argv[1] == "A2":
        torch.npu.set_compile_mode(jit_compile=True)
    check_models()
