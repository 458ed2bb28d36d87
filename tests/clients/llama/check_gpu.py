"""Runs a small generated model on the CUDA device and on the CPU device, and compares them."""

import re
import sys
import tempfile
from pathlib import Path

from tests.clients.llama import client
from tests.clients.llama.check_models import find, placement_faults

TOLERANCE = 0.002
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


def check(folder: Path, weights: str, flash: str, steps: tuple[str, ...], graph: bool) -> bool:
    command = (client.program("llama-perplexity"), "--model", folder / weights, *client.ON_BELAY)
    options = ("--flash-attn", flash, "--threads", "1", "--fit", "off", "--no-warmup", "-v")
    env = (client.build_graph_backend() if graph else {}) | {"GGML_SCHED_DEBUG": "2"}
    # With a profile each launch is waited for, so the graphs get a run with none.
    watch = {"ASCEND_GLOBAL_LOG_LEVEL": "1"} if graph else {"BELAY_PROFILE": "1"}
    cpu, gpu = (
        client.run(*command, *options, *TEXT, "--chunks", "1", *steps, env=env | settings).log
        for settings in ({"BELAY_DEVICE": "cpu"}, {"BELAY_DEVICE": "cuda", **watch})
    )
    expected, actual = (float(find(r"Final estimate: PPL = (\S+)", log)) for log in (cpu, gpu))

    faults = placement_faults(gpu)
    faults += [f"{name} was staged" for name in re.findall(r"(?m)^(aclnn\w+) .* staged$", gpu)]
    if not abs(actual / expected - 1) <= TOLERANCE:
        faults.append(f"the perplexity differs by more than {TOLERANCE:.1%}")
    evidence = "replayed as a CUDA graph" if graph else "belay: profile of"
    if evidence not in gpu:
        faults.append(f'the log lacks "{evidence}"')
    title = f"{weights}, flash attention {flash}, {'token by token' if steps else 'batched'}"
    print(f"{'FAIL' if faults else 'ok':4} {title}{', USE_ACL_GRAPH' if graph else ''}")
    print(f"     perplexity {actual:.4f} on cuda, {expected:.4f} on cpu")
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
