"""Runs a small generated model on the CUDA device and on the CPU device, and compares them."""

import re
import struct
import sys
import tempfile
from pathlib import Path

from tests.clients.llama import client
from tests.clients.llama.check_models import placement_faults

# The back end rounds to float16 at many steps, and the log-probabilities span about 10.
TOLERANCE = 0.05
TEXT = ("--file", str(client.HERE / "text.txt"), "--ctx-size", "64", "--batch-size", "64")
ONE_BY_ONE = ("--ubatch-size", "1")

# The weights, flash attention, the steps, and whether the back end captures graphs.
CASES = [
    *((weights, "on", steps, False) for weights in client.FORMATS for steps in ((), ONE_BY_ONE)),
    ("F16", "off", (), False),
    ("F16", "off", ONE_BY_ONE, False),
    ("F16", "on", ONE_BY_ONE, True),
]


def make_models(folder: Path) -> None:
    path = {"PYTHONPATH": str(client.SOURCE / "vendor/llama.cpp/gguf-py")}
    client.run(client.python(), client.HERE / "tiny_model.py", folder / "F16", env=path)
    for weights in client.FORMATS[1:]:
        quantize = (client.program("llama-quantize"), "--pure")
        client.run(*quantize, folder / "F16", folder / weights, weights)


def read_log_probabilities(path: Path) -> list[float]:
    """After a heading and the tokens, each position has a scale, a base and 16-bit levels."""
    data = path.read_bytes()
    path.unlink()
    context, words, chunks = struct.unpack_from("3i", data, 8)
    rows = struct.iter_unpack(f"2f{words + words % 2}H", data[20 + 4 * context * chunks :])
    return [base + scale * level for scale, base, *levels in rows for level in levels[:words]]


def check(folder: Path, weights: str, flash: str, steps: tuple[str, ...], graph: bool) -> bool:
    command = (client.program("llama-perplexity"), "--model", folder / weights, *client.ON_BELAY)
    options: tuple[str, ...] = (
        "--flash-attn",
        flash,
        "--threads",
        "1",
        "--fit",
        "off",
        "--no-warmup",
        "-v",
    )
    env = (client.build_graph_backend() if graph else {}) | {"GGML_SCHED_DEBUG": "2"}
    # With a profile each launch is waited for, so the graphs get a run with none.
    watch = {"ASCEND_GLOBAL_LOG_LEVEL": "1"} if graph else {"BELAY_PROFILE": "1"}
    saved = folder / "log-probabilities"
    options += (*TEXT, "--chunks", "1", *steps, "--save-all-logits", str(saved))
    client.run(*command, *options, env=env | {"BELAY_DEVICE": "cpu"})
    expected = read_log_probabilities(saved)
    gpu = client.run(*command, *options, env=env | {"BELAY_DEVICE": "cuda", **watch}).log
    errors = [abs(a - b) for a, b in zip(read_log_probabilities(saved), expected, strict=True)]

    faults = placement_faults(gpu)
    faults += [f"{name} was staged" for name in re.findall(r"(?m)^(aclnn\w+) .* staged$", gpu)]
    if not all(error <= TOLERANCE for error in errors):
        faults.append(f"a log-probability differs by more than {TOLERANCE}")
    evidence = "replayed as a CUDA graph" if graph else "belay: profile of"
    if evidence not in gpu:
        faults.append(f'the log lacks "{evidence}"')
    title = f"{weights}, flash attention {flash}, {'token by token' if steps else 'batched'}"
    print(f"{'FAIL' if faults else 'ok':4} {title}{', USE_ACL_GRAPH' if graph else ''}")
    print(f"     {len(errors)} log-probabilities are within {max(errors):.4f} of the CPU device's")
    print("".join(f"     {fault}\n" for fault in faults[:10]), end="", flush=True)
    return not faults


def main() -> int:
    client.build()
    with tempfile.TemporaryDirectory() as folder:
        make_models(Path(folder))
        results = [check(Path(folder), *case) for case in CASES]
    print(f"GPU: {results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
