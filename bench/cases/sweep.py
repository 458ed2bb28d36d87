"""Makes and times the calls of sweep.txt. bench/sweep.py gives the method."""

import functools
import math
import statistics
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from bench.cases.native import Run
from bench.cases.operators import looped
from bench.sweep import Case, cases
from bench.worker import CLOCKS

Call = Callable[[], Any]
Clock = Callable[[], float]

ROUNDS, TURN_S = 3, 0.001
QUICK_S, GRAPH_S = 200e-6, 500e-6  # eager times: of a call, and of the calls in a graph
WRITTEN = {"w": "x", "ws": "ps"}  # each case gets copies of its own

warnings.filterwarnings("ignore", category=UserWarning)


@functools.cache
def drawn(size: str) -> dict[str, Any]:
    """The operands, in float32 on the CPU."""
    torch.manual_seed(0)
    is_large = size == "large"
    rows, columns, few_rows, side = (512, 1024, 32, 192) if is_large else (8, 64, 2, 12)
    n, c, h, w = images = (4, 32, 56, 72) if is_large else (2, 4, 6, 10)
    volumes = (2, 8, 12, 20, 28) if is_large else (1, 2, 4, 6, 10)
    shape, square = (rows, columns), torch.randn(side, side)
    x, p, q = torch.randn(shape), *(torch.rand(shape) * 0.9 + 0.05 for _ in range(2))
    return {
        "x": x,
        "x_again": x.clone(),
        "y": torch.randn(shape),
        "p": p,
        "q": q,
        "above_1": 1 / p,
        "near_1": 1 + x / 1000,
        "ps": list(p.chunk(4)),
        "qs": list(q.chunk(4)),
        "numbers": [1.5, 2.5, 0.7, 1.2],
        "row": torch.randn(columns),
        "column": torch.randn(rows, 1),
        "few": torch.randn(few_rows, columns),
        "ordered": torch.randn(columns).sort().values,
        "mask": x > 0,
        "i": torch.randint(1, 9999, shape, dtype=torch.int32),
        "j": torch.randint(1, 17, shape, dtype=torch.int32),
        "picks": torch.randint(columns, shape),
        "rows": torch.randperm(rows),
        "columns": torch.randperm(columns),
        "twos": torch.full((rows,), 2),
        "flat": torch.randint(columns, (few_rows * columns,)),
        "bags": torch.randint(rows, (rows, 8)),
        "lines": torch.randn(n, c, h * w // 4),
        "images": torch.randn(images),
        "small_images": torch.randn(n, c, h // 2, w // 2),
        "volumes": torch.randn(volumes),
        "channel": torch.rand(c) + 0.5,
        "filters": torch.randn(c, c, 3, 3),
        "labels": torch.randint(c, (n, h, w)),
        "spots": (4 * torch.arange(h * w)).view(h, w).repeat(n, c, 1, 1),
        "grid": torch.rand(n, h // 2, w // 2, 2) * 2 - 1,
        "grid_3d": torch.rand(volumes[0], *volumes[2:], 3) * 2 - 1,
        "theta": torch.randn(n, 2, 3),
        "steps": torch.randn(rows, 4, rows + 1).log_softmax(2),
        "square": square,
        "label_sets": torch.randint(side, (side, side)).index_fill(1, torch.tensor(4), -1),
        "definite": square @ square.t() + side * torch.eye(side),
        "batch": torch.randn(8, side // 2, side // 2),
        "states": list(torch.randn(2, 1, side // 2, side // 2)),
        "lstm": list(torch.randn(2, 4 * (side // 2), side // 2) / side),
        "gru": list(torch.randn(2, 3 * (side // 2), side // 2) / side),
        "one": torch.ones(1),
        "triples": torch.randn(rows * columns // 4, 3),
    }


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [mapped(function, member) for member in value]
    return function(value) if torch.is_tensor(value) else value


@functools.cache
def operand(name: str, device: str, size: str, dtype: str) -> Any:
    def moved(x: Any) -> Any:
        return (x.to(getattr(torch, dtype)) if x.is_floating_point() else x).to(device)

    return mapped(moved, drawn(size)[name])


class BackwardCalls(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if "backward" in func.name():
            detached = mapped(torch.Tensor.detach, args)
            self.calls.append(functools.partial(func, *detached, **kwargs or {}))
        return func(*args, **kwargs or {})


def backward_of(forward: Call, leaves: list[Any]) -> Call:
    result = forward()
    with BackwardCalls() as seen:
        torch.autograd.grad(result, leaves, torch.ones_like(result), allow_unused=True)
    last: Call = seen.calls[-1]
    return last


def calls(device: str, case: Case) -> Iterator[tuple[str, str, Call]]:
    """Each size and type of a case, and its call. A case with no floats has one type."""
    code = compile(f"lambda: {case.expression}", "sweep.txt", "eval")
    for size in case.sizes:
        for dtype in case.dtypes:
            scope: dict[str, Any] = {"torch": torch, "F": torch.nn.functional}
            forward, floats = eval(code, scope), []
            for name in forward.__code__.co_names:
                if name in WRITTEN:
                    scope[name] = mapped(torch.clone, operand(WRITTEN[name], device, size, dtype))
                elif name in drawn(size):
                    scope[name] = operand(name, device, size, dtype)
                value: Any = scope.get(name)
                first = value[0] if isinstance(value, list) else value
                if torch.is_tensor(first) and first.is_floating_point():
                    floats.append(name)
            if case.is_backward:
                leaves = {name: scope[name].detach().requires_grad_() for name in floats[:1]}
                scope.update(leaves)
                forward = backward_of(forward, list(leaves.values()))
            yield size, dtype if floats else "integers", forward
            if not floats:
                break


def turns_s(run: Run, now: Clock) -> list[float]:
    def turn(count: int) -> float:
        start = now()
        run(count)
        return (now() - start) / count

    run(1)
    count = math.ceil(TURN_S / turn(1))
    return [turn(count) for _ in range(ROUNDS)]


def front_end_s(in_place: bool, now: Clock) -> float:
    one = torch.ones(1)
    run = looped("cpu", (lambda: one.neg_()) if in_place else (lambda: one.neg()))
    return statistics.median(turns_s(run, now))


class Recorder:
    """Graphs share a pool of memory, which lasts while one of them does."""

    def __init__(self) -> None:
        self.stream, self.pool = torch.npu.Stream(), torch.npu.graph_pool_handle()
        self.graph = None

    def record(self, call: Call, count: int) -> Call:
        graph = torch.npu.NPUGraph()
        with torch.npu.stream(self.stream):
            graph.capture_begin(self.pool)
            try:
                for _ in range(count):
                    call()
            finally:
                graph.capture_end()
        self.graph = graph
        replay: Call = graph.replay
        return replay


recorder = functools.cache(Recorder)


def times_us(device: str, name: str, clock: str) -> Callable[[], dict[str, Any]]:
    now = CLOCKS[clock]
    torch.ones(1 << 17).sum()  # PyTorch has to start its threads before they are pinned
    # Afresh for each case, so that it meets the same load as the rest.
    front_end = functools.cache(lambda: front_end_s("_(" in name.replace("__(", ""), now))

    def measure(call: Call) -> dict[str, list[float]]:
        eager = charged = turns_s(looped(device, call), now)
        if device == "npu" and "small" in cases()[name].sizes and min(eager) < QUICK_S:
            count = math.ceil(GRAPH_S / min(eager))
            replays = turns_s(looped(device, recorder().record(call, count)), now)
            charged = [front_end() + seconds / count for seconds in replays]
        both = {"eager": eager, "charged": charged}
        return {key: [round(seconds * 1e6, 3) for seconds in turns] for key, turns in both.items()}

    return lambda: {
        f"{size}, {dtype}": measure(call) for size, dtype, call in calls(device, cases()[name])
    }
