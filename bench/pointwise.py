"""Times pointwise operators through torch-npu, beside CPU PyTorch, on one thread each.

    BELAY_THREADS=1 TASK_QUEUE_ENABLE=0 belay run -- python bench/pointwise.py

It reports CPU time, which includes that of the calls themselves.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

CALLS, REPEATS = 20, 5


def cases(count: int, device: str) -> dict[str, Callable[[], object]]:
    torch.manual_seed(0)
    x, y = torch.randn(count).to(device), (torch.rand(count) + 0.1).to(device)
    out, half, mask, whole = torch.empty_like(x), x.half(), x > 0, (x * 100).int()

    def adamw(**style: bool) -> Any:
        weight = torch.nn.Parameter(x.clone())
        weight.grad = y
        return torch.optim.AdamW([weight], **style).step

    return {
        "add": lambda: torch.add(x, y, out=out),
        "add float16": lambda: half + half,
        "add int32": lambda: whole + whole,
        "and bool": lambda: mask & mask,
        "where": lambda: torch.where(mask, x, y),
        "cube": lambda: x**3,
        "exp": lambda: torch.exp(x, out=out),
        "log": lambda: torch.log(y, out=out),
        "tanh": lambda: torch.tanh(x, out=out),
        "erf": lambda: torch.erf(x, out=out),
        "silu": lambda: F.silu(x),
        "gelu": lambda: F.gelu(x),
        "gelu backward": lambda: torch.ops.aten.gelu_backward(y, x),
        "uniform": out.uniform_,
        "normal": out.normal_,
        "dropout": lambda: F.dropout(x, 0.1),
        "AdamW foreach": adamw(foreach=True),
        "AdamW fused": adamw(fused=True),
    }


def measure(function: Callable[[], object], count: int) -> str:
    """The median and the range, in nanoseconds per element. The first round warms up."""
    times = []
    for _ in range(1 + REPEATS):
        start = time.process_time_ns()
        for _ in range(CALLS):
            function()
        torch.npu.synchronize()
        times.append((time.process_time_ns() - start) / CALLS / count)
    times = times[1:]
    return f"{statistics.median(times):6.2f} ({min(times):5.2f} to {max(times):5.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--elements", type=int, default=1 << 18)
    count = parser.parse_args().elements
    torch.set_num_threads(1)
    ours, theirs = cases(count, "npu"), cases(count, "cpu")
    print(f"{'ns per element':15} {'belay':>23} {'CPU PyTorch':>23}")
    for name in ours:
        print(f"{name:15} {measure(ours[name], count)} {measure(theirs[name], count)}")


if __name__ == "__main__":
    main()
