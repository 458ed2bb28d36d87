"""Language models, with the same script on both devices. The weights are random."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import torch
import transformers
from transformers.modeling_utils import no_init_weights

from bench.cases import peers
from bench.cases.native import Run
from bench.cases.operators import looped, values

PROMPT_TOKENS = 16


def architecture(name: str) -> Any:
    """BERT base, GPT-2 at its smallest, or a Llama of SmolLM2-135M's shape."""
    if name == "BERT":
        return transformers.BertModel(transformers.BertConfig())
    if name == "GPT-2":
        return transformers.GPT2LMHeadModel(transformers.GPT2Config(use_cache=False))
    config = transformers.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        tie_word_embeddings=True,
    )
    return transformers.LlamaForCausalLM(config)


def create(name: str, device: str, batch: int, length: int) -> tuple[Any, Any]:
    """A model and some tokens. No two matrices are alike, or an exporter would keep only one."""
    torch.manual_seed(0)
    transformers.logging.set_verbosity_error()
    with no_init_weights():  # which would take longer than most rows do
        model = architecture(name)
    model.tie_weights()
    for index, (key, weight) in enumerate(model.named_parameters()):
        if weight.dim() > 1:
            weight.data = values("cpu", *weight.shape).mul_(0.02 + index * 1e-6)
        else:
            weight.data.normal_(float(key.endswith("weight")), 0.02)
    return model.to(device), torch.randint(model.config.vocab_size, (batch, length)).to(device)


def frozen(name: str, device: str, length: int) -> tuple[Any, Any]:
    model, tokens = create(name, device, 1, length)
    return model.eval().requires_grad_(False), tokens


def forward(device: str, name: str, length: int) -> Run:
    model, tokens = frozen(name, device, length)
    return looped(device, lambda: model(tokens))


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    """A model as the exporter to ONNX needs it, which cannot trace how GPT-2 makes its mask."""

    def __init__(self, model: Any, mask: Any) -> None:
        super().__init__()
        self.model, self.mask = model, mask

    def forward(self, tokens: Any) -> Any:
        return self.model(tokens, attention_mask=self.mask)[0]


def forward_in_onnx_runtime(name: str, length: int) -> Run:
    model, tokens = frozen(name, "cpu", length)
    causal = torch.full((1, 1, length, length), torch.finfo().min).triu(1)
    return peers.onnx_runtime(FirstOutput(model, causal if name == "GPT-2" else None), tokens)


def forward_compiled(name: str, length: int) -> Run:
    """With the weights as constants, so that the compiler may pack them."""
    model, tokens = frozen(name, "cpu", length)
    compiled = torch.compile(model, options={"freezing": True})
    return looped("cpu", torch.no_grad()(lambda: compiled(tokens)))


def training_step(device: str, name: str, batch: int, length: int) -> Run:
    model, tokens = create(name, device, batch, length)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def step() -> None:
        optimizer.zero_grad()
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()

    return looped(device, step)


def replay_single_tokens(model: Any) -> None:
    """Makes the model capture its first step of one token, and replay that for the later ones."""
    eager, graph = model.forward, torch.npu.NPUGraph()
    inputs: dict[str, Any] = {}
    outputs: list[Any] = []

    @functools.wraps(eager)
    def step(**given: Any) -> Any:
        if given["input_ids"].shape[1] > 1:
            return eager(**given)
        if not outputs:
            inputs.update({k: v.clone() for k, v in given.items() if torch.is_tensor(v)})
            with torch.npu.graph(graph):
                outputs.append(eager(**{**given, **inputs}))
        for name, tensor in inputs.items():
            tensor.copy_(given[name])
        graph.replay()
        return outputs[0]

    model.forward = step


def generate(device: str, count: int, as_graph: bool) -> Run:
    model, prompt = frozen("Llama", device, PROMPT_TOKENS)
    options: dict[str, Any] = {"min_new_tokens": count, "max_new_tokens": count, "do_sample": False}
    if as_graph and device == "npu":
        options["cache_implementation"] = "static"
        replay_single_tokens(model)
    return looped(device, lambda: model.generate(prompt, **options))


class CacheCounts(ctypes.Structure):
    _fields_ = (
        ("hits", ctypes.c_uint64),
        ("misses", ctypes.c_uint64),
        ("rest", ctypes.c_uint64 * 6),
    )


def new_plans(count: int) -> Callable[[], int]:
    """The plans that `generate` makes when it has run before."""
    read_counts = ctypes.CDLL("libbelay.so").belay_cache_read_counts
    read_counts.restype = CacheCounts
    run = generate("npu", count, False)
    run(1)

    def measure() -> int:
        before = read_counts().misses
        run(1)
        return int(read_counts().misses - before)

    return measure
