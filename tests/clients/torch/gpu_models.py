"""Small GPT-2 and Llama models on `npu`: inference, generation and training, beside the CPU."""

import copy

import torch
import torch_npu  # noqa: F401
import transformers

TOKENS = 96


def models():
    gpt2 = transformers.GPT2Config(vocab_size=TOKENS, n_embd=64, n_layer=1, n_head=2)
    gpt2.bos_token_id = gpt2.eos_token_id = 0
    yield transformers.GPT2LMHeadModel(gpt2)
    llama = transformers.LlamaConfig(
        vocab_size=TOKENS,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=1,
        num_attention_heads=2,
        num_key_value_heads=1,
    )
    yield transformers.LlamaForCausalLM(llama)


def results(model, tokens):
    """Logits, greedy tokens, and the loss and gradients, with dropout off."""
    model.eval()
    tokens = tokens.to(model.device)
    mask = torch.ones_like(tokens)
    text = model.generate(tokens, attention_mask=mask, max_new_tokens=3, pad_token_id=0)
    output = model(tokens, labels=tokens)
    output.loss.backward()
    return [text, output.logits, output.loss, *(p.grad for p in model.parameters())]


def exercise(model, tokens):
    """What draws random numbers or rounds, and so cannot be compared, must still stay finite."""
    tokens = tokens.npu()
    sampling = {"do_sample": True, "top_k": 20, "top_p": 0.9, "pad_token_id": 0}
    model.generate(tokens, attention_mask=torch.ones_like(tokens), max_new_tokens=2, **sampling)
    for dtype in (torch.float32, torch.bfloat16):
        model.to(dtype).train().zero_grad()
        optimizer = torch.optim.AdamW(model.parameters())
        model(tokens, labels=tokens).loss.backward()
        assert torch.nn.utils.clip_grad_norm_(model.parameters(), 1).isfinite()
        optimizer.step()


def main():
    torch.manual_seed(0)
    for model in models():
        tokens = torch.randint(TOKENS, (2, 21))
        moved = copy.deepcopy(model).npu()
        for actual, expected in zip(results(moved, tokens), results(model, tokens), strict=True):
            torch.testing.assert_close(actual.cpu(), expected, rtol=1e-4, atol=1e-5)
        exercise(moved, tokens)
        print(f"ok   {type(model).__name__}")


if __name__ == "__main__":
    main()
