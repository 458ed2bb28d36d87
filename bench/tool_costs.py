"""Measures what the checker and the recorders cost llama.cpp's generation: `make bench-tools`.

Each round runs every setting once, in a shuffled order, and compares it with that round's plain
run. The second plain run shows the noise.
"""

import argparse
import json
import random
import resource
import statistics
import tempfile
from pathlib import Path

from bench.llama import MIB, positive
from tests.clients.llama import client

TOKENS = 32
REPETITIONS = 4


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", choices=client.FORMATS, default="Q8_0")
    parser.add_argument("--threads", type=positive, default=client.CORES)
    parser.add_argument("--rounds", type=positive, default=15)
    args = parser.parse_args()

    client.build()
    command = (
        *(client.program("llama-bench"), "--model", client.model(args.weights), *client.ON_BELAY),
        *("--n-prompt", "0", "--n-gen", str(TOKENS), "--repetitions", str(REPETITIONS)),
        *("--flash-attn", "on", "--threads", str(args.threads), "--output", "json"),
    )
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch, "trace.json")
        settings = {
            "plain": {},
            "plain again": {},
            "--check": {"BELAY_CHECK": "1"},
            "--trace": {"BELAY_TRACE": str(trace)},
            "--profile": {"BELAY_PROFILE": "1"},
        }
        speeds: dict[str, list[float]] = {name: [] for name in settings}
        seconds: dict[str, list[float]] = {name: [] for name in settings}
        peaks = {}
        order = random.Random(1)
        for _ in range(args.rounds):
            for name in order.sample(list(settings), len(settings)):
                env = {"BELAY_THREADS": str(args.threads), **settings[name]}
                before = processor_seconds()
                outcome = client.run(*command, env=env)
                seconds[name].append(processor_seconds() - before)
                speeds[name].append(statistics.median(json.loads(outcome.output)[0]["samples_ts"]))
                peaks[name] = outcome.peak_bytes / MIB
        token_kib = trace.stat().st_size / (TOKENS * REPETITIONS + 1) / 1024

    print(f"{client.MODEL}, {args.weights}, {args.threads} threads, {args.rounds} rounds")
    print(f"{'':12}{'tokens/s':>10}{'best':>8}{'peak MiB':>10}{'CPU':>7}   extra time, range")
    for name, own in speeds.items():
        extra = [plain / speed - 1 for plain, speed in zip(speeds["plain"], own)]
        cpu = statistics.median(
            used / plain for plain, used in zip(seconds["plain"], seconds[name])
        )
        print(
            f"{name:12}{statistics.median(own):10.1f}{max(own):8.1f}{peaks[name]:10.1f}"
            f"{cpu:6.2f}x   "
            f"{statistics.median(extra):+.1%} ({min(extra):+.1%} to {max(extra):+.1%})"
        )
    print(f"The trace takes {token_kib:.0f} KiB a token.")


if __name__ == "__main__":
    main()
