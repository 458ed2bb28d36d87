"""Common operators, timed as a program calls them, at sizes that stay in the caches.

Each entry takes the module `torch`, so that listing them needs no import, and gives a function and
its arguments. Tensors among those are then moved to the device.
"""

import operator
from collections.abc import Callable
from typing import Any

ROWS, COLUMNS = 512, 1024
IMAGES = (8, 32, 56, 56)
HEADS = (1, 12, 1024, 64)


def matrix(t: Any) -> Any:
    return t.randn(ROWS, COLUMNS)


def picks(t: Any, bound: int, *shape: int) -> Any:
    return t.randint(bound, shape or (ROWS, COLUMNS))


def adamw(t: Any, **style: bool) -> tuple[Any, ...]:
    optimizers: list[Any] = []

    def step(weight: Any, gradient: Any) -> None:
        if not optimizers:
            weight.grad = gradient
            optimizers.append(t.optim.AdamW([weight], **style))
        optimizers[0].step()

    return step, matrix(t), matrix(t)


def convolution(t: Any, channels: int, side: int, taps: int, groups: int = 1) -> tuple[Any, ...]:
    x, weights = t.randn(8, channels, side, side), t.randn(channels, channels // groups, taps, taps)
    return t.conv2d, x, weights, None, 1, taps // 2, 1, groups


CASES: dict[str, Callable[[Any], tuple[Any, ...]]] = {
    "add": lambda t: (operator.add, matrix(t), matrix(t)),
    "add, fp16": lambda t: (operator.add, matrix(t).half(), matrix(t).half()),
    "add, int32": lambda t: (operator.add, picks(t, 99).int(), picks(t, 99).int()),
    "add, int64": lambda t: (operator.add, picks(t, 99), picks(t, 99)),
    "add, fp64": lambda t: (operator.add, matrix(t).double(), matrix(t).double()),
    "and, bool": lambda t: (operator.and_, matrix(t) > 0, matrix(t) > 0),
    "less than": lambda t: (operator.lt, matrix(t), matrix(t)),
    "where": lambda t: (t.where, matrix(t) > 0, matrix(t), matrix(t)),
    "cube": lambda t: (operator.pow, matrix(t), 3),
    "exp": lambda t: (t.exp, matrix(t)),
    "log": lambda t: (t.log, matrix(t).abs()),
    "tanh": lambda t: (t.tanh, matrix(t)),
    "erf": lambda t: (t.erf, matrix(t)),
    "SiLU": lambda t: (t.nn.functional.silu, matrix(t)),
    "GELU": lambda t: (t.nn.functional.gelu, matrix(t)),
    "GELU backward": lambda t: (t.ops.aten.gelu_backward, matrix(t), matrix(t)),
    "uniform": lambda t: (t.Tensor.uniform_, matrix(t)),
    "normal": lambda t: (t.Tensor.normal_, matrix(t)),
    "dropout": lambda t: (t.nn.functional.dropout, matrix(t), 0.1),
    "AdamW, foreach": lambda t: adamw(t, foreach=True),
    "AdamW, fused": lambda t: adamw(t, fused=True),
    "sum of rows": lambda t: (t.sum, matrix(t), 1),
    "sum of columns": lambda t: (t.sum, matrix(t), 0),
    "sum of columns, 8 rows": lambda t: (t.sum, matrix(t).view(8, -1), 0),
    "sum of a transposed matrix": lambda t: (lambda x: x.t().sum(), matrix(t)),
    "argmax": lambda t: (t.argmax, matrix(t), 1),
    "cumsum": lambda t: (t.cumsum, matrix(t), 1),
    "sort": lambda t: (t.sort, matrix(t)[:64]),
    "embedding": lambda t: (t.embedding, t.randn(49152, 576), picks(t, 49152, 2048)),
    "embedding backward": lambda t: (
        *(t.ops.aten.embedding_dense_backward, t.randn(2048, 576), picks(t, 8192, 2048)),
        *(8192, -1, False),
    ),
    "gather, last dim": lambda t: (t.gather, matrix(t), 1, picks(t, COLUMNS)),
    "gather, first dim": lambda t: (t.gather, matrix(t), 0, picks(t, ROWS)),
    "index_select, last dim": lambda t: (t.index_select, matrix(t), 1, picks(t, COLUMNS, COLUMNS)),
    "x[i, j]": lambda t: (lambda x, i, j: x[i, j], matrix(t), picks(t, ROWS), picks(t, COLUMNS)),
    "scatter_add_": lambda t: (t.Tensor.scatter_add_, matrix(t), 1, picks(t, COLUMNS), matrix(t)),
    "index_add_": lambda t: (t.Tensor.index_add_, matrix(t), 0, picks(t, ROWS, ROWS), matrix(t)),
    "cat, one token": lambda t: (lambda x: t.cat([x, x[:, :, :1]], 2), t.randn(HEADS)),
    "cat, half rows": lambda t: (lambda x: t.cat([x[..., 32:], x[..., :32]], -1), t.randn(HEADS)),
    "stack, last dim": lambda t: (lambda x: t.stack([x, x], -1), matrix(t)),
    "repeat_interleave": lambda t: (t.repeat_interleave, matrix(t), 2, -1),
    "tril": lambda t: (t.tril, matrix(t)),
    "flip, last dim": lambda t: (t.flip, matrix(t), [-1]),
    "constant pad": lambda t: (t.nn.functional.pad, t.randn(IMAGES), (1, 1, 1, 1)),
    "reflection pad": lambda t: (t.nn.functional.pad, t.randn(IMAGES), (1, 1, 1, 1), "reflect"),
    "nonzero": lambda t: (t.nonzero, matrix(t) > 0),
    "masked_select": lambda t: (t.masked_select, matrix(t), matrix(t) > 0),
    "convolution, 3 x 3": lambda t: convolution(t, 64, 28, 3),
    "convolution, 1 x 1": lambda t: convolution(t, 256, 14, 1),
    "convolution, depthwise": lambda t: convolution(t, 96, 28, 3, 96),
    "max pool": lambda t: (t.max_pool2d, t.randn(IMAGES), 3, 2, 1),
}
