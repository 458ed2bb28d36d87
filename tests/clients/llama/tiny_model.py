"""Writes a small Llama with random weights and a vocabulary of bytes, as the GGUF file argv[1].

It needs NumPy, and llama.cpp's gguf package on the path.
"""

import sys

import gguf
import numpy

WIDTH, INNER, LAYERS, HEADS, KEY_HEADS = 256, 512, 2, 4, 2
TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]


def main() -> None:
    random = numpy.random.default_rng(0)
    writer = gguf.GGUFWriter(sys.argv[1], "llama")
    writer.add_context_length(256)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(INNER)
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KEY_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(TOKENS)
    writer.add_token_scores([0.0] * len(TOKENS))
    kinds = gguf.TokenType
    writer.add_token_types([kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL, *[kinds.BYTE] * 256])

    def add_matrix(name: str, rows: int, columns: int) -> None:
        # Large enough that attention is sharp and the logits spread, so an error shows.
        values = random.standard_normal((rows, columns)) * 1.5 / columns**0.5
        writer.add_tensor(f"{name}.weight", values.astype(numpy.float16))

    def add_norm(name: str) -> None:
        writer.add_tensor(f"{name}.weight", random.uniform(0.5, 1.5, WIDTH).astype(numpy.float32))

    add_matrix("token_embd", len(TOKENS), WIDTH)
    add_matrix("output", len(TOKENS), WIDTH)
    add_norm("output_norm")
    keys = WIDTH // HEADS * KEY_HEADS
    for layer in range(LAYERS):
        for name, rows, columns in (
            ("attn_q", WIDTH, WIDTH),
            ("attn_k", keys, WIDTH),
            ("attn_v", keys, WIDTH),
            ("attn_output", WIDTH, WIDTH),
            ("ffn_gate", INNER, WIDTH),
            ("ffn_up", INNER, WIDTH),
            ("ffn_down", WIDTH, INNER),
        ):
            add_matrix(f"blk.{layer}.{name}", rows, columns)
        add_norm(f"blk.{layer}.attn_norm")
        add_norm(f"blk.{layer}.ffn_norm")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
