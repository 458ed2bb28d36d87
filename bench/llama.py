"""Measures llama.cpp's speed and memory on belay, beside its own CPU back end.

Both come from one build and use the same cores. They take turns, so that a change in the machine's
load falls on both. Start this with `make bench-llama`.
"""

import argparse
import json
import os
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from tests.clients.llama import client

MIB = 1 << 20
GENERATION = "generation, 128 tokens"
TESTS = {"prompt, 512 tokens": ("512", "0"), GENERATION: ("0", "128")}

# What a token of SmolLM2-135M needs at least. A prompt has one row of logits, and its tokens see
# 256 keys on average. Q4_0 keeps more bits in the output matrix.
LAYER_WEIGHTS = 30 * 576 * (2 * 576 + 2 * 192 + 3 * 1536)
OUTPUT_WEIGHTS = 49152 * 576
PROMPT_TOKEN_FLOPS = 2 * LAYER_WEIGHTS + 30 * 4 * 576 * 256
TOKEN_BYTES = {
    name: (LAYER_WEIGHTS * layer_bits + OUTPUT_WEIGHTS * output_bits) / 8
    for name, layer_bits, output_bits in (("F16", 16, 16), ("Q8_0", 8.5, 8.5), ("Q4_0", 4.5, 8.5))
}


@dataclass
class Measurement:
    tokens_per_s: list[float] = field(default_factory=list)
    peak_mib: float = 0
    logged_buffers_mib: float = 0

    @property
    def speed(self) -> float:
        return statistics.median(self.tokens_per_s)

    def __str__(self) -> str:
        return f"{self.speed:.1f} ({min(self.tokens_per_s):.1f} to {max(self.tokens_per_s):.1f})"


def measure(
    weights: str, test: str, sides: Sequence[tuple[str, ...]], args: argparse.Namespace
) -> list[Measurement]:
    prompt, generated = TESTS[test]
    threads = str(args.threads)
    command = (
        *(client.program("llama-bench"), "--model", client.model(weights)),
        *("--n-prompt", prompt, "--n-gen", generated, "--flash-attn", args.flash_attention),
        *("--threads", threads, "--repetitions", "2", "--output", "json", "--verbose"),
        # With mmap, the CPU back end's weights would be the file's pages and not a copy.
        *("--load-mode", "none"),
    )
    measurements = [Measurement() for _ in sides]
    for _ in range(args.rounds):
        for side, measurement in zip(sides, measurements):
            outcome = client.run(*command, *side, env={"BELAY_THREADS": threads})
            measurement.tokens_per_s += json.loads(outcome.output)[0]["samples_ts"]
            measurement.peak_mib = max(measurement.peak_mib, outcome.peak_bytes / MIB)
            buffers = re.findall(r"buffer size = +(\S+) MiB", outcome.log)
            measurement.logged_buffers_mib = sum(map(float, buffers))
    return measurements


def print_row(*cells: str) -> None:
    print("{:8}{:24}{:>26}{:>26}{:>8}{:>22}".format(*cells, "").rstrip(), flush=True)


def print_comparison(args: argparse.Namespace) -> None:
    print_row("", "tokens/s: median, range", "belay", "llama.cpp on the CPU", "ratio")
    sides = (client.ON_BELAY, client.ON_CPU)
    results = {}
    for weights in args.weights:
        for test in TESTS:
            belay, cpu = results[weights, test] = measure(weights, test, sides, args)
            print_row(weights, test, str(belay), str(cpu), f"{belay.speed / cpu.speed:.2f}")

    print()
    print_row(
        "", "peak memory, MiB", "belay", "llama.cpp on the CPU", "extra", "extra buffers logged"
    )
    for (weights, test), (belay, cpu) in results.items():
        peaks = (f"{side.peak_mib:.0f}" for side in (belay, cpu))
        extra = f"{belay.peak_mib - cpu.peak_mib:+.0f}"
        logged = f"{belay.logged_buffers_mib - cpu.logged_buffers_mib:+.0f}"
        print_row(weights, test, *peaks, extra, logged)
    print()


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", nargs="+", choices=client.FORMATS, default=client.FORMATS)
    parser.add_argument("--flash-attention", choices=("on", "off"), default="on")
    parser.add_argument("--threads", type=positive, default=client.CORES)
    parser.add_argument("--rounds", type=positive, default=3, help="each gives two samples")
    args = parser.parse_args()

    client.build()
    print(client.run("belay", "info", env={"BELAY_THREADS": str(args.threads)}).output)
    print(f"{client.MODEL}, flash attention {args.flash_attention}, mmap off")
    # Other work slows llama.cpp's spinning threads far more than belay's, and inflates the ratios.
    print(f"load average {os.getloadavg()[0]:.1f}; the speeds hold only on an idle machine\n")

    print_comparison(args)


if __name__ == "__main__":
    main()
