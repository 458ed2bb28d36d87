"""Generation with SmolLM2-135M. These run in vLLM's environment, with the engine in the process."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import transformers

from tests.clients.vllm import models
from tests.clients.vllm.settings import BENCH_TOKENS as TOKENS


def prompts(requests: int) -> Any:
    return torch.randint(1000, (requests, 16), generator=torch.Generator().manual_seed(0))


def repeated(work: Callable[[], object]) -> Callable[[int], None]:
    def run(count: int) -> None:
        for _ in range(count):
            work()

    return run


@functools.cache
def engine(device: str) -> Any:
    from vllm import LLM

    # The CPU back end would otherwise work in a second process, which the harness cannot stop.
    options = {"distributed_executor_backend": "uni"} if device == "cpu" else {}
    return LLM(
        models.smol(), max_model_len=1024, max_num_seqs=8, kv_cache_memory_bytes=1 << 28, **options
    )


def with_vllm(device: str, requests: int) -> Callable[[int], None]:
    from vllm import SamplingParams

    llm = engine(device)
    batch = [{"prompt_token_ids": row} for row in prompts(requests).tolist()]
    sampling = SamplingParams(temperature=0, max_tokens=TOKENS, ignore_eos=True)
    return repeated(lambda: llm.generate(batch, sampling, use_tqdm=False))


def with_transformers(dtype: str, requests: int) -> Callable[[int], None]:
    model = transformers.AutoModelForCausalLM.from_pretrained(models.smol(), dtype=dtype)
    batch = prompts(requests)
    options = {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS, "do_sample": False}
    return repeated(lambda: model.generate(batch, attention_mask=torch.ones_like(batch), **options))
