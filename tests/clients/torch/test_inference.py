"""Pretrained models on `npu`, against the same weights on the CPU.

fp32 logits must be within 1e-3 of the CPU's. In fp16 and bf16, the root-mean-square error against
fp32 may be twice that of the CPU in the same type.
"""

import copy
from dataclasses import dataclass, field

import pytest
import torch
import transformers

from tests.clients.torch import resnet
from tests.clients.torch.evidence import call_counts

NEW_TOKENS = 32


@dataclass
class Subject:
    model: torch.nn.Module
    inputs: dict
    tokenizer: object = None
    reference: torch.Tensor = field(init=False)

    def __post_init__(self):
        self.reference = self.logits("cpu", torch.float32)

    def on(self, device, dtype):
        """Converts only what is saved, as `from_pretrained` does: rotary frequencies stay fp32."""
        model = self.model
        if (device, dtype) != ("cpu", torch.float32):
            model = copy.deepcopy(model).to(device)
        for saved in model.state_dict(keep_vars=True).values():
            if saved.is_floating_point():
                saved.data = saved.data.to(dtype)
        inputs = {
            name: x.to(device, dtype if x.is_floating_point() else None)
            for name, x in self.inputs.items()
        }
        return model, inputs

    @torch.no_grad()
    def logits(self, device, dtype):
        model, inputs = self.on(device, dtype)
        output = model(**inputs)
        output = getattr(output, "logits", output)
        assert (output.device.type, output.dtype) == (device, dtype)
        return output.cpu().float()


def language_model(name, kind, text):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    inputs = dict(tokenizer(text, return_tensors="pt", padding=isinstance(text, list)))
    model = kind.from_pretrained(name, dtype=torch.float32)
    return Subject(model, inputs, tokenizer)


def load(name):
    causal, prompt = transformers.AutoModelForCausalLM, "The first rule of climbing a mountain is"
    if name == "gpt2":
        return language_model("openai-community/gpt2", causal, prompt)
    if name == "smollm2":
        return language_model("HuggingFaceTB/SmolLM2-135M-Instruct", causal, prompt)
    if name == "bert":
        texts = ["The capital of France is [MASK].", "Hold the [MASK]!"]
        masked = transformers.AutoModelForMaskedLM
        return language_model("google-bert/bert-base-uncased", masked, texts)
    return Subject(resnet.pretrained(), {"x": resnet.images(2, 224)})


@pytest.fixture(scope="module", params=["gpt2", "smollm2", "bert", "resnet18"])
def subject(request):
    torch.manual_seed(0)
    yield load(request.param)
    torch.npu.empty_cache()


def test_fp32_agrees(subject, record_property):
    before = call_counts()
    logits = subject.logits("npu", torch.float32)
    assert {"aclnnAddmm", "aclnnMm", "aclnnMatmul"} & set(call_counts() - before)
    error = (logits - subject.reference).abs().max().item()
    record_property("largest logit error", f"{error:.1e}")
    assert error <= 1e-3
    assert torch.equal(logits.argmax(-1), subject.reference.argmax(-1))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=["fp16", "bf16"])
def test_narrow_types_stay_within_their_rounding(subject, dtype, record_property):
    """The CPU shows, in the same type, how far rounding alone moves the logits."""
    ours, theirs = (
        (subject.logits(device, dtype) - subject.reference).square().mean().sqrt().item()
        for device in ("npu", "cpu")
    )
    record_property("rms error", f"{ours:.2g}, and {theirs:.2g} on the CPU")
    assert ours <= 2 * theirs


@pytest.mark.parametrize("subject", ["gpt2", "smollm2"], indirect=True)
def test_greedy_tokens_are_the_same(subject, record_property):
    def generate(device):
        model, inputs = subject.on(device, torch.float32)
        tokens = model.generate(
            **inputs,
            do_sample=False,
            min_new_tokens=NEW_TOKENS,
            max_new_tokens=NEW_TOKENS,
            pad_token_id=subject.tokenizer.eos_token_id,
        )
        return tokens[0, inputs["input_ids"].shape[1] :].tolist()

    tokens = generate("npu")
    record_property("text", repr(subject.tokenizer.decode(tokens)))
    assert len(tokens) == NEW_TOKENS
    assert tokens == generate("cpu")
