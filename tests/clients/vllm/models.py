"""The models of the tests, and what transformers makes of them in float32 on the CPU."""

import functools
import json
import shutil

import torch
import transformers
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS = 32
# After each, the best two tokens stay at least 0.05 apart. Logits in float16 have steps of 0.016.
TEXTS = [
    "The days of the week are Monday,",
    "import numpy as np\n\ndef mean(x):\n",
    "Once upon a time, in a village by the sea,",
    "Water boils at",
    "The three primary colors are",
    "1, 2, 3, 4, 5,",
    "In mathematics, a prime number is",
    "The planets of the solar system, in order, are",
    "To be, or not to be,",
    "Photosynthesis is the process by which",
]
TINY = {
    "vocab_size": 64,
    "hidden_size": 256,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "initializer_range": 0.05,
}


@functools.cache
def smol():
    return snapshot_download(SMOL, allow_patterns=["*.json", "*.txt", "model.safetensors"])


@functools.cache
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(smol())


@functools.cache
def smol_reference():
    model = transformers.AutoModelForCausalLM.from_pretrained(smol(), dtype=torch.float32)
    return Reference(model, tokenizer()(TEXTS).input_ids)


def tiny(folder, experts):
    """A Qwen3 with random weights that bfloat16 and float16 both hold. It is saved in `folder`."""
    torch.manual_seed(0)
    config = transformers.Qwen3Config(**TINY)
    if experts:
        routing = {"num_experts": experts, "num_experts_per_tok": 2, "norm_topk_prob": True}
        config = transformers.Qwen3MoeConfig(**TINY, **routing, moe_intermediate_size=128)
    model = transformers.AutoModelForCausalLM.from_config(config).bfloat16().half()
    model.save_pretrained(folder)
    model.float().eval()
    return Reference(model, [clear_prompt(model, n) for n in (*range(3, 30, 3), 300)])


@torch.no_grad()
def clear_prompt(model, length):
    """Of some random prompts, the one whose choices of tokens and experts are furthest from a tie.

    With random weights most prompts meet a tie that float16 cannot settle.
    """
    prompts = torch.randint(model.config.vocab_size, (96, length))
    options = {"max_new_tokens": TOKENS, "attention_mask": torch.ones_like(prompts)}
    tokens = model.generate(prompts, do_sample=False, **options)[:, :-1]
    output = model(tokens, output_router_logits=True)
    choices = [(output.logits, 1), *((x, 2) for x in output.get("router_logits", ()))]
    gaps = [-x.topk(k + 1).values.diff()[..., -1].view(tokens.shape) for x, k in choices]
    return prompts[torch.stack(gaps)[..., -TOKENS:].amin((0, 2)).argmax()].tolist()


def quantized(source, folder, prompts):
    """Saves the model in `source` as W8A8, and gives the reference for its dequantized weights.

    Attention's inputs get a fixed scale and offset, and all others a scale for each token.
    """
    weights = load_file(source / "model.safetensors")
    stored, kinds = {}, {}
    for name, weight in weights.items():
        tensors, kind = {"weight": weight}, "FLOAT"
        if name.endswith("_proj.weight"):
            scale = (weight.abs().amax(1, keepdim=True) / 127).bfloat16()
            levels = (weight.float() / scale).round().clamp(-127, 127)
            weights[name] = levels * scale
            kind = "W8A8_DYNAMIC"
            tensors = {"weight": levels.char(), "weight_scale": scale, "weight_offset": 0 * scale}
            if name.endswith(("q_proj.weight", "k_proj.weight", "v_proj.weight")):
                step, offset = 1 / 32, 3
                kind = "W8A8"
                tensors |= {
                    "input_scale": torch.tensor([step]).bfloat16(),
                    "input_offset": torch.tensor([offset]).char(),
                    "deq_scale": step * scale.float().flatten(),
                    "quant_bias": -offset * levels.sum(1).int(),
                }
        for part, tensor in tensors.items():
            stored[name.removesuffix("weight") + part] = tensor
            kinds[name.removesuffix("weight") + part] = kind
    for target, tensors in ((folder, stored), (folder / "dequantized", weights)):
        target.mkdir(exist_ok=True)
        shutil.copy(source / "config.json", target)
        save_file(tensors, target / "model.safetensors")
    (folder / "quant_model_description.json").write_text(json.dumps(kinds))
    load = transformers.AutoModelForCausalLM.from_pretrained
    return Reference(load(folder / "dequantized", dtype=torch.float32), prompts)


class Reference:
    def __init__(self, model, prompts):
        self.model, self.prompts = model, prompts

    @torch.no_grad()
    def scores(self, tokens):
        """The log-probabilities of what may follow each token but the last."""
        return self.model(torch.tensor([tokens[:-1]])).logits[0].log_softmax(-1)

    def logprobs(self, tokens):
        return self.scores(tokens).gather(1, torch.tensor(tokens[1:])[:, None])[:, 0]

    def regrets(self, prompt, generated):
        """How far each generated token is from the best. All are 0 for the greedy ones."""
        scores = self.scores(prompt + generated)[len(prompt) - 1 :]
        return scores.amax(1) - scores.gather(1, torch.tensor(generated)[:, None])[:, 0]

    def assert_greedy(self, generated, prompts=None):
        """Nine in ten are the greedy tokens, and any other left them only at a near tie."""
        pairs = zip(prompts or self.prompts, generated, strict=True)
        regrets = [self.regrets(*pair).max().item() for pair in pairs]
        print(f"{regrets.count(0)} of {len(regrets)} are greedy; largest regret {max(regrets):.3f}")
        assert all(len(tokens) == TOKENS for tokens in generated)
        assert regrets.count(0) >= 0.9 * len(regrets) and max(regrets) < 0.05

    def assert_logprobs(self, found, prompts=None):
        wanted = torch.cat([self.logprobs(prompt) for prompt in prompts or self.prompts])
        error = (torch.cat([torch.tensor(row) for row in found]) - wanted).abs().mean()
        print(f"log-probabilities differ by {error:.4f} on average")
        assert error < 0.05
