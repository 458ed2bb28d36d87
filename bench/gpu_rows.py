"""What is measured on a GPU, beside PyTorch on the same one."""

from collections.abc import Iterator

from bench.cases.gpu import Operand
from bench.harness import Row, Side, Target
from bench.rows import LARGE, MODEL_ON_CPU, rate, time_in


def dense(dtype: str, *dims: int) -> Operand:
    return (dtype, False, dims)


def rows(is_rehearsal: bool) -> Iterator[Row]:
    """A rehearsal has tiny operands and a peer on the CPU, to try all this on the simulator."""
    device, shrink = ("cpu", 128) if is_rehearsal else ("cuda", 1)

    def row(name: str, unit: str, amount: int, target: float, work: str, *operands: Operand) -> Row:
        figure = rate(amount / 1000)
        ours = Side("belay", "gpu.on_belay", (work, *operands), figure=figure)
        peer = Side("PyTorch", "gpu.on_pytorch", (device, work, *operands), MODEL_ON_CPU, figure)
        return Row(name, unit, ours, (Target((peer,), target),))

    tiny, micros = dense("float32", 8), time_in("us")
    ours = Side("belay", "native.add", (False,), figure=micros)
    peer = Side("PyTorch", "gpu.on_pytorch", (device, "add", *[tiny] * 3), MODEL_ON_CPU, micros)
    yield Row("add of 8 floats, both phases", "us", ours, (Target(at_most=3.5), Target((peer,))))

    count, short, long = LARGE // shrink**2, 4096 // shrink, 8192 // shrink
    flat, half = dense("float32", count), dense("float16", count)
    yield row("fp32 add, 128 MiB", "TB/s", 12 * count, 0.97, "add", flat, flat, flat)
    yield row("fp32 sum, 128 MiB", "TB/s", 4 * count, 0.97, "sum", flat, dense("float32"))
    yield row("fp32 copy, 128 MiB", "TB/s", 8 * count, 0.97, "copy", flat, flat)
    yield row("fp16 + fp32 into fp32", "TB/s", 10 * count, 1.3, "add", half, flat, flat)
    matrix, across = dense("float32", long, short), ("float32", True, (long, short))
    yield row("softmax, 8192 x 4096", "TB/s", 8 * count, 1.3, "softmax", matrix, matrix)
    yield row("transposed copy, 4096 x 8192", "TB/s", 8 * count, 3, "copy", across, matrix)
    for name, dtype in (("fp16", "float16"), ("bf16", "bfloat16")):
        squares = [dense(dtype, long, long)] * 3
        yield row(f"{name} product, 8192", "TFLOP/s", 2 * long**3, 0.97, "product", *squares)
    vector, weights = dense("float16", 1, short), ("float16", True, (short, 2 * long))
    operands = (vector, weights, dense("float16", 1, 2 * long))
    yield row("fp16 matrix-vector, 16384 x 4096", "TB/s", 4 * count, 1.1, "product", *operands)
    head_count = max(1, 32 // shrink)
    heads, flops = [dense("float16", 1, head_count, short, 128)] * 4, 256 * head_count * short**2
    yield row("causal attention, 4096 x 32 x 128", "TFLOP/s", flops, 0.8, "attention", *heads)
