"""Indexing and shape operators on belay beside CPU PyTorch, in CPU time on one thread.

BELAY_THREADS=1 TASK_QUEUE_ENABLE=0 belay run -- python bench/indexing.py
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import torch_npu  # noqa: F401
from torch import randn
from torch.nn import functional

ROUNDS = 21


def picks(bound: int, *shape: int) -> Any:
    return torch.randint(bound, shape)


def cases() -> dict[str, tuple[Any, ...]]:
    x, heads, images = randn(512, 1024), randn(1, 12, 1024, 64), randn(8, 32, 56, 56)
    backward = torch.ops.aten.embedding_dense_backward
    return {
        "embedding": (functional.embedding, picks(49152, 2048), randn(49152, 576)),
        "embedding backward": (backward, randn(2048, 576), picks(8192, 2048), 8192, -1, False),
        "gather, last dim": (torch.gather, x, 1, picks(1024, 512, 1024)),
        "gather, first dim": (torch.gather, x, 0, picks(512, 512, 1024)),
        "index_select, last dim": (torch.index_select, x, 1, picks(1024, 1024)),
        "x[i, j]": (lambda x, i, j: x[i, j], x, picks(512, 500000), picks(1024, 500000)),
        "scatter_add_": (torch.Tensor.scatter_add_, x.clone(), 1, picks(1024, 512, 1024), x),
        "index_add_": (torch.Tensor.index_add_, x.clone(), 0, picks(512, 512), x),
        "cat, one token": (lambda a: torch.cat([a, a[:, :, :1]], 2), heads),
        "cat, half rows": (lambda a: torch.cat([a[..., 32:], a[..., :32]], -1), heads),
        "stack, last dim": (lambda a: torch.stack([a, a], -1), x),
        "repeat_interleave": (torch.repeat_interleave, x, 2, -1),
        "tril": (torch.tril, x),
        "flip, last dim": (torch.flip, x, [-1]),
        "constant pad": (functional.pad, images, (1, 1, 1, 1)),
        "reflection pad": (functional.pad, images, (1, 1, 1, 1), "reflect"),
        "nonzero": (torch.nonzero, x > 0),
        "masked_select": (torch.masked_select, x, x > 0),
    }


def microseconds(function: Callable[..., Any], args: list[Any], device: str) -> list[float]:
    """The quartiles of the time that one call takes."""
    args = [arg.to(device) if torch.is_tensor(arg) else arg for arg in args]
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        function(*args)
        getattr(torch, device).synchronize()
        times.append((time.process_time() - start) * 1e6)
    return statistics.quantiles(times)


def main() -> None:
    torch.set_num_threads(1)
    print(f"{'median us (quartile range)':26}{'belay':>16}{'PyTorch':>16}{'speed':>8}")
    for name, (function, *args) in cases().items():
        ours, theirs = (microseconds(function, args, device) for device in ("npu", "cpu"))
        cells = "".join(f"{f'{q[1]:.0f} ({q[2] - q[0]:.0f})':>16}" for q in (ours, theirs))
        print(f"{name:26}{cells}{theirs[1] / ours[1]:7.2f}x")


if __name__ == "__main__":
    main()
