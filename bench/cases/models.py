"""Whole models, with the same script on both devices. The weights are random."""

from typing import Any

import torch
import transformers

from bench.cases.native import Run
from bench.cases.operators import looped


def gpt2(device: str, batch: int, length: int) -> tuple[Any, Any]:
    """GPT-2 at its smallest size of 124 million weights, and some tokens."""
    torch.manual_seed(0)
    transformers.logging.set_verbosity_error()
    config = transformers.GPT2Config(use_cache=False)
    tokens = torch.randint(config.vocab_size, (batch, length))
    return transformers.GPT2LMHeadModel(config).to(device), tokens.to(device)


def inference(device: str, model: Any, batch: Any) -> Run:
    model.eval().requires_grad_(False)
    return looped(device, lambda: model(batch))


def gpt2_forward(device: str, length: int) -> Run:
    return inference(device, *gpt2(device, 1, length))


def gpt2_step(device: str, batch: int, length: int) -> Run:
    model, tokens = gpt2(device, batch, length)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def step() -> None:
        optimizer.zero_grad()
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()

    return looped(device, step)
