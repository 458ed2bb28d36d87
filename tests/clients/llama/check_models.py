"""Runs a real model on belay, and compares its perplexity with llama.cpp's own CPU back end.

The scheduler's log must also show every node on the device except the embedding lookup, which
llama.cpp always does on the host.
"""

import re
import sys
from dataclasses import dataclass
from functools import cache

from tests.clients.llama import client

PROMPT = "The three most important things to check before climbing a mountain are"

# Whole batches take the matrix-matrix kernels. Single tokens take the matrix-vector ones, and are
# the only steps that llama.cpp captures as graphs.
BATCHED = ("--ctx-size", "256", "--batch-size", "256", "--chunks", "3")
ONE_BY_ONE = ("--ctx-size", "256", "--batch-size", "256", "--chunks", "1", "--ubatch-size", "1")


@dataclass(frozen=True)
class Case:
    weights: str
    flash_attention: str
    steps: tuple[str, ...] = BATCHED
    graph: bool = False
    as_310p: bool = False

    @property
    def tolerance(self) -> float:
        return 0.01 if self.weights == "F16" else 0.02

    def __str__(self) -> str:
        steps = "batched" if self.steps == BATCHED else "token by token"
        graph = ", USE_ACL_GRAPH" if self.graph else ""
        chip = ", as a 310P" if self.as_310p else ""
        return f"{self.weights}, flash attention {self.flash_attention}, {steps}{graph}{chip}"


CASES = [
    *(Case(weights, flash) for weights in client.FORMATS for flash in ("on", "off")),
    *(Case(weights, "on", ONE_BY_ONE) for weights in client.FORMATS),
    Case("F16", "on", ONE_BY_ONE, graph=True),
    # On a 310P the back end has neither flash attention nor quantized weights.
    *(Case("F16", "off", steps, as_310p=True) for steps in (BATCHED, ONE_BY_ONE)),
]


def run_model(name: str, case: Case, *options: str, env: dict[str, str]) -> client.Outcome:
    model = ("--model", client.model(case.weights), "--flash-attn", case.flash_attention)
    # llama.cpp's own threads spin at every node, which takes minutes on a busy machine.
    common = ("--threads", "1", "--fit", "off", "--no-warmup")
    return client.run(client.program(name), *model, *common, *options, env=env)


def find(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    if not match:
        sys.exit(f"{text[-4000:]}\nllama.cpp printed nothing like /{pattern}/")
    return match[1]


def perplexity(case: Case, device: tuple[str, ...], env: dict[str, str]) -> tuple[float, str]:
    text = ("--file", str(client.HERE / "text.txt"))
    log = run_model("llama-perplexity", case, *text, *case.steps, *device, "-v", env=env).log
    return float(find(r"Final estimate: PPL = (\S+)", log)), log


@cache
def cpu_perplexity(weights: str, flash_attention: str, steps: tuple[str, ...]) -> float:
    return perplexity(Case(weights, flash_attention, steps), client.ON_CPU, {})[0]


def placement_faults(log: str) -> list[str]:
    """Reads the scheduler's record of where it put each node of each graph."""
    nodes = set(re.findall(r"node # *\d+ \( *(\w+)\): +(.*?) \(.{5}\) \[ *(\w+)", log))
    # llama.cpp always looks the tokens' embeddings up on the host.
    faults = [
        f"{operator} for {name} ran on {device}"
        for operator, name, device in sorted(nodes)
        if device != client.DEVICE and (operator, name) != ("GET_ROWS", "embd")
    ]
    names = {name for _, name, _ in nodes}
    layers = int(find(r"n_layer += (\d+)", log))
    outputs = [*(f"l_out-{layer}" for layer in range(layers)), "result_output"]
    return faults + [f"no node is named {name}" for name in outputs if name not in names]


def check(case: Case) -> bool:
    env = client.build_graph_backend() if case.graph else {}
    env |= client.build_310p_backend() if case.as_310p else {}
    expected = cpu_perplexity(case.weights, case.flash_attention, case.steps)
    actual, log = perplexity(case, client.ON_BELAY, env | {"GGML_SCHED_DEBUG": "2"})
    difference = actual / expected - 1

    faults = placement_faults(log)
    if not abs(difference) <= case.tolerance:
        faults.append(f"the perplexity differs by more than {case.tolerance:.0%}")
    if case.graph and "execution mode is GRAPH" not in log:
        faults.append("the back end did not use graphs")

    print(f"{'FAIL' if faults else 'ok':4} {case}")
    print(f"     perplexity {actual:.4f} on belay, {expected:.4f} on the CPU ({difference:+.2%})")
    if case.steps == BATCHED or case.graph:
        greedy = ("--prompt", PROMPT, "--predict", "32", "--temp", "0", "--ctx-size", "256")
        text = run_model("llama-completion", case, *greedy, "-no-cnv", *client.ON_BELAY, env=env)
        print(f"     {text.output.strip()!r}")
    for fault in faults[:10]:
        print(f"     {fault}")
    sys.stdout.flush()
    return not faults


def main() -> int:
    client.build()
    print(f"{client.MODEL}, with every layer on {client.DEVICE}")
    results = [check(case) for case in CASES]
    print(f"models: {results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
