"""What is measured, beside what, and the target for each ratio."""

import argparse
import functools
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench import llama, sweep
from bench.cases import native, survey
from bench.harness import Row, Side, Target
from tests.clients.llama import client
from tests.clients.vllm import settings

Figure = Callable[[float], float]

LARGE = 32 << 20  # float32 elements in 128 MiB
STREAMED = 256 << 20  # bytes
DTYPES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}

# Whole models run as they would for a user. For single operators, torch-npu's queueing thread is
# off, and PyTorch keeps freed memory as torch-npu does, so that no side is timed on page faults.
MODEL_ON_CPU = {"BENCH_PINS": "PyTorch", "TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
ON_CPU = {**MODEL_ON_CPU, "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 32)}
NO_QUEUE = {"TASK_QUEUE_ENABLE": "0"}
# Nor are the repetitions of an operator that works in place fused with each other.
ON_BELAY = {**NO_QUEUE, "BELAY_FUSE_LAUNCHES": "0"}
# Sides with the same settings share a process. Each pool of threads needs its own, since it spins.
ON_ONNX = {**MODEL_ON_CPU, "BENCH_PINS": "ONNX Runtime"}
ON_OPENBLAS = {"BENCH_PINS": "OpenBLAS"}
AS_LIMIT = {"BENCH_PINS": "limits"}

TIMES = {"ns": 1e9, "us": 1e6, "ms": 1e3}


def rate(amount: float) -> Figure:
    """Billions of bytes or operations each second."""
    return lambda seconds: amount / seconds / 1e9


def time_in(unit: str) -> Figure:
    return lambda seconds: seconds * TIMES[unit]


def belay(case: str, figure: Figure | None, *args: Any, **env: str) -> Side:
    return Side("belay", case, ("npu", *args), {**ON_BELAY, **env}, figure)


def pytorch(case: str, figure: Figure, *args: Any) -> Side:
    return Side("PyTorch", case, ("cpu", *args), ON_CPU, figure)


def against_pytorch(
    name: str, unit: str, amount: float, target: float | None, case: str, *args: Any
) -> Row:
    peer = pytorch(case, rate(amount), *args)
    return Row(name, unit, belay(case, rate(amount), *args), (Target((peer,), target),))


def peak(label: str = "FMA peak", widest_bits: int = 512, per_flop: float = 1) -> Side:
    figure = rate(native.FMA_FLOPS * per_flop)
    return Side(label, "native.fma", (widest_bits,), AS_LIMIT, figure, is_limit=True)


def bandwidth(per_byte: float = 1) -> Side:
    figure = rate(STREAMED * per_byte)
    return Side(
        "read bandwidth", "native.read_memory", (STREAMED,), AS_LIMIT, figure, is_limit=True
    )


def machine() -> Iterator[Row]:
    yield Row("FMA peak, fp32", "GFLOP/s", peak(), (Target(),))
    yield Row("read bandwidth, 256 MiB", "GB/s", bandwidth(), (Target(),))


def launching() -> Iterator[Row]:
    aten = Side("at::add_out", "native.aten_add", (), MODEL_ON_CPU, time_in("ns"))
    counting = {"LD_PRELOAD": str(native.path("allocations"))}
    for name, repeats, target in (("both phases", False, 0.5), ("repeatable", True, 0.25)):
        ours = Side("belay", "native.add", (repeats,), figure=time_in("ns"))
        yield Row(f"add of 8 floats, {name}", "ns", ours, (Target((aten,), at_most=target),), 15)
        ours = Side("belay", "native.add_allocations", (repeats,), counting)
        name = f"allocations in {native.COUNTED_CALLS:,} adds, {name}"
        yield Row(name, "calls", ours, (Target(at_most=0),), 3)
    for name, fuse in (("unfused", "0"), ("fused", "1")):
        large, small = (
            Side(f"{nodes:,} nodes", "native.plan", (nodes, fuse), figure=time_in("ms"))
            for nodes in (10_000, 1_000)
        )
        yield Row(f"planning 10,000 nodes, {name}", "ms", large, (Target((small,), at_most=20),))


def memory_bound() -> Iterator[Row]:
    for name, element_bytes, target, case, *args in (
        ("fp32 add, 128 MiB", 12, 0.95, "add", LARGE, "float32"),
        ("fp32 sum, 128 MiB", 4, 0.95, "total", LARGE),
        ("fp32 copy, 128 MiB", 8, 0.95, "copy", LARGE),
        ("fp16 + fp32 into fp32", 10, 4, "add", LARGE, "float16"),
        ("transposed copy, 4096 x 8192", 8, 2.5, "transpose", 4096, 8192),
    ):
        size = element_bytes * LARGE
        yield against_pytorch(name, "GB/s", size, target, f"operators.{case}", *args)
    size = 8 * 5003 * 6007
    case = "operators.transpose"
    yield against_pytorch("transposed copy, 5003 x 6007", "GB/s", size, 2.5, case, 5003, 6007)
    shapes = ((256, 4096), (5003, 4099))
    for (rows, length), name in itertools.product(shapes, ("softmax", "layer norm", "RMS norm")):
        case, size = f"operators.{name.lower().replace(' ', '_')}", 8 * rows * length
        yield against_pytorch(f"{name}, {rows} x {length}", "GB/s", size, 1.3, case, rows, length)
    paged, dense = (
        belay("operators.generation", rate(2 * 4 * 4096 * 2048), 4096, size) for size in (128, 0)
    )
    peers = (replace(dense, label="a dense cache"),)
    yield Row("attention of one token, paged cache", "GB/s", paged, (Target(peers, 0.9),))


def product(size: int, dtype: str, layout: str = "NN", **env: str) -> Side:
    return belay("operators.product", rate(2 * size**3), size, size, dtype, layout, **env)


def attention_flops(tokens: int) -> float:
    return 2 * 16 * 64 * tokens**2


def has_bf16_dot(isa: str) -> bool:
    return isa == "avx512" and "avx512_bf16" in Path("/proc/cpuinfo").read_text().split()


def square_products(isa: str) -> Iterator[Row]:
    for name, size, layout in (
        ("fp32", 1024, "NN"),
        ("fp32", 2048, "NT"),
        ("fp32", 1283, "TN"),
        ("fp16", 1024, "NT"),
        ("fp16", 1283, "TT"),
    ):
        flops = rate(2 * size**3)
        libraries = (
            pytorch("operators.product", flops, size, size, "float32", layout),
            Side("OpenBLAS", "native.sgemm", (size, layout), ON_OPENBLAS, flops),
        )
        ours = product(size, DTYPES[name], layout)
        targets = (Target((peak(),), 0.9), Target(libraries, 1.1))  # either will do
        yield Row(f"{name} product, {size}, {layout}", "GFLOP/s", ours, targets, 5)
    # Without the dot instruction, PyTorch would take minutes over the larger sizes.
    for size, layout in ((1024, "NN"), (2048, "NT")) if has_bf16_dot(isa) else ((512, "NN"),):
        ours = product(size, "bfloat16", layout)
        target = Target((on_onednn(ours),), 1)
        yield Row(f"bf16 product, {size}, {layout}", "GFLOP/s", ours, (target,), 5)
    for rows, size, layouts in ((2048, 2048, "NT"), (64, 4096, "TZ"), (1, 4096, "NZ")):
        for layout in layouts:
            ours = belay("operators.integer_product", rate(2 * rows * size**2), rows, size, layout)
            target = Target((on_onednn(ours),), 1)
            yield Row(f"int8 product, {rows} x {size}, {layout}", "GOP/s", ours, (target,), 5)
    if isa == "avx512":
        ours, limit = product(2048, "float32", BELAY_ISA="avx2"), peak("AVX2 peak", 256)
        yield Row("fp32 product on AVX2, 2048", "GFLOP/s", ours, (Target((limit,), 0.9),), 3)


def on_onednn(ours: Side) -> Side:
    return replace(ours, label="oneDNN", args=("cpu", *ours.args[1:]), env=ON_CPU)


def thin_products(isa: str) -> Iterator[Row]:
    size = 4096
    for name, size_bytes, heights in (
        ("fp32", 4, (2, 16, 64)),
        ("fp16", 2, (4, 8, 32)),
        ("bf16", 2, (2, 16, 64)),
    ):
        has_dot = name == "bf16" and has_bf16_dot(isa)
        arithmetic = peak("twice FMA peak", per_flop=2) if has_dot else peak()
        count = STREAMED // size_bytes // size**2
        for rows, layout in itertools.product(heights, "NT"):
            flops, args = 2 * rows * count * size**2, (rows, size, count, DTYPES[name], layout)
            ours = belay("operators.decoding", rate(flops), *args)
            targets = [Target((arithmetic, bandwidth(flops / STREAMED)), 0.85)]
            if has_dot and layout == "T":
                targets.append(Target((on_onednn(ours),), 1))
            yield Row(f"{name}, {rows} rows, {layout}", "GFLOP/s", ours, tuple(targets), 5, 0.03)
    # The bytes are those of the weights and their scales, one for each 32 narrow weights.
    for kind, bits, on_avx2 in (("fp16", 16, 0.9), ("int8", 8, 0.92), ("int4", 4, 0.8)):
        rows, depth = STREAMED * 8 // bits // 8192, 8192
        figure = rate(STREAMED + (0 if bits == 16 else rows * depth // 16))
        variants = [("", isa, 0.95 if isa == "avx512" else on_avx2)]
        if isa == "avx512" and bits < 16:
            variants.append((", on AVX2", "avx2", on_avx2))
        for suffix, cap, bound in variants:
            env = {"BELAY_ISA": cap} if suffix else {}
            ours = belay("operators.matrix_vector", figure, rows, depth, bits, **env)
            target = Target((bandwidth(),), bound)
            yield Row(f"matrix-vector, {kind} weights{suffix}", "GB/s", ours, (target,), 5)


build_llama = functools.cache(client.build)


def measure_llama(weights: str, test: str, threads: int) -> Sequence[list[float]]:
    build_llama()
    options = argparse.Namespace(threads=threads, rounds=2, flash_attention="on")
    sides = (client.ON_BELAY, client.ON_CPU)
    return [side.tokens_per_s for side in llama.measure(weights, test, sides, options)]


def models() -> Iterator[Row]:
    for weights, test in itertools.product(client.FORMATS, llama.TESTS):
        if test == llama.GENERATION:
            limit = bandwidth(1e9 / llama.TOKEN_BYTES[weights])
        else:
            limit = peak(per_flop=1e9 / llama.PROMPT_TOKEN_FLOPS)
        own = Side("its CPU back end", "llama-bench")
        yield Row(
            f"llama.cpp {weights}, {test}",
            "tokens/s",
            Side("belay", "llama-bench"),
            (Target((own,), 1.4), Target((limit,), 0.9)),  # either will do
            3,
            measure=functools.partial(measure_llama, weights, test),
        )
    yield from language_models()


def language_models() -> Iterator[Row]:
    def beside_eager(name: str, tokens: int, target: float, case: str, *args: Any) -> Row:
        ours = Side("belay", f"models.{case}", ("npu", *args), figure=rate(tokens * 1e9))
        eager = replace(ours, label="PyTorch", args=("cpu", *args), env=MODEL_ON_CPU)
        return Row(name, "tokens/s", ours, (Target((eager,), target),), 3)

    for name, length in (("BERT", 128), ("GPT-2", 256)):
        row = beside_eager(f"{name} forward, {length} tokens", length, 1.4, "forward", name, length)
        engines = tuple(
            Side(label, f"models.forward_{case}", (name, length), env, row.belay.figure)
            for label, case, env in (
                ("ONNX Runtime", "in_onnx_runtime", ON_ONNX),
                ("torch.compile", "compiled", MODEL_ON_CPU),
            )
        )
        yield replace(row, targets=(*row.targets, Target(engines, 1.1)))
    yield beside_eager("GPT-2 training step, 2 x 128", 256, 1.7, "training_step", "GPT-2", 2, 128)
    yield beside_eager("Llama generate, 32 tokens", 32, 1.5, "generate", 32, False)
    yield beside_eager("Llama generate, 32 tokens, as a graph", 32, 2.5, "generate", 32, True)
    ours = Side("belay", "models.new_plans", (8,))
    yield Row("Llama generate, new plans once warm", "plans", ours, (Target(at_most=0),), 2)


def convolutional() -> Iterator[Row]:
    for name, images, eager_target, graph_target in (
        ("ResNet-18", 1, 1, 1.2),
        ("ResNet-18", 8, 1, 1.2),
        ("ResNet-50", 1, 1, 1.2),
        ("MobileNetV2", 1, 0.8, 1),
        ("MobileNetV2", 8, 0.8, 1),
    ):
        ours = Side("belay", "vision.forward", ("npu", name, images), figure=rate(images * 1e9))
        graph = replace(ours, args=("graph", name, images))
        onnx = replace(ours, label="ONNX Runtime", args=("onnx", name, images), env=ON_ONNX)
        eager = replace(onnx, label="PyTorch", args=("cpu", name, images), env=MODEL_ON_CPU)
        title = f"{name} forward, batch of {images}"
        yield Row(title, "images/s", ours, (Target((onnx,), eager_target), Target((eager,), 1)), 5)
        # torch-npu's queue has a thread that polls all the time, even while a graph runs.
        for suffix, variant, target in (
            ("no queue", replace(ours, env=NO_QUEUE), eager_target),
            ("as a graph", graph, graph_target),
            ("as a graph, no queue", replace(graph, env=NO_QUEUE), graph_target),
        ):
            yield Row(f"{title}, {suffix}", "images/s", variant, (Target((onnx,), target),), 5)
    for images, side, inputs, outputs, taps, stride, groups in (
        (8, 224, 3, 64, 7, 2, 1),
        (8, 56, 64, 64, 3, 1, 1),
        (3, 19, 200, 136, 3, 2, 1),
        (1, 7, 512, 512, 3, 1, 1),
        (8, 56, 24, 144, 1, 1, 1),
        (1, 7, 960, 320, 1, 1, 1),
        (8, 56, 144, 144, 3, 2, 144),
        (8, 14, 480, 480, 5, 1, 480),
    ):
        flops = 2 * images * ((side - 1) // stride + 1) ** 2 * taps**2 * inputs * outputs / groups
        case = ("vision.layer", rate(flops), images, side, inputs, outputs, taps, stride, groups)
        name = f"{taps} x {taps} by {stride}, {images} x {inputs} x {side} x {side}"
        name += f" to {outputs}" if groups == 1 else ", depthwise"
        peer = replace(pytorch(*case), label="oneDNN")
        yield Row(name, "GFLOP/s", belay(*case), (Target((peer,), 1),), 5, 0.03)


def serving() -> Iterator[Row]:
    env = {
        **settings.ENVIRONMENT,
        "BENCH_PYTHON": str(settings.CACHE / "vllm-env/bin/python"),
        "BELAY_CHIP_LIMITS": "on",
        "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
        "VLLM_LOGGING_LEVEL": "ERROR",
    }
    on_cpu = {**env, **MODEL_ON_CPU}
    for name, requests in (("1 request", 1), ("8 requests", 8)):
        figure = rate(settings.BENCH_TOKENS * requests * 1e9)
        peers = tuple(
            Side(
                f"transformers {label}",
                "serving.with_transformers",
                (dtype, requests),
                on_cpu,
                figure,
            )
            for label, dtype in (("fp32", "float32"), ("bf16", "bfloat16"))
        )
        targets = [Target(peers, 1.5 if requests == 1 else None)]
        # vLLM publishes no build for the CPU on PyPI or conda-forge.
        if python := os.environ.get("VLLM_CPU_PYTHON"):
            own = {**on_cpu, "BENCH_PYTHON": python, "VLLM_CPU_OMP_THREADS_BIND": "nobind"}
            peer = Side("its CPU back end", "serving.with_vllm", ("cpu", requests), own, figure)
            targets.append(Target((peer,), 1))
        ours = Side("belay", "serving.with_vllm", ("npu", requests), env, figure)
        yield Row(f"vLLM, {name}", "tokens/s", ours, tuple(targets), 3)


def threading(threads: int) -> Iterator[Row]:
    if threads >= 2:
        for name, ours in (
            ("fp32 product, 2048", product(2048, "float32")),
            ("causal attention", belay("operators.attention", rate(attention_flops(2048)), 2048)),
            ("convolution", belay("operators.convolution", rate(18 * 16 * (128 * 28) ** 2), 16)),
        ):
            two, one = (
                replace(ours, label=f"{n} thread", env={**ON_BELAY, "BELAY_THREADS": n})
                for n in "21"
            )
            yield Row(f"{name}, 2 threads", "GFLOP/s", two, (Target((one,), 1.7),))
    ours = belay("operators.idle_cpu_ms", None, 0.3)
    yield Row("CPU time in 0.3 s of idling", "ms", ours, (Target(at_most=0.5),), 3)
    ours = belay("operators.fairness", None, 512, 60)
    yield Row("two equal streams, first end / last", "", ours, (Target(at_least=0.8),))


def collectives() -> Iterator[Row]:
    def side(label: str, library: str, count: int, size_bytes: int) -> Side:
        return Side(label, "collectives.all_reduce_us", (library, count, size_bytes))

    sizes = {"4 B": 4, "16 KiB": 16 << 10, "1 MiB": 1 << 20, "64 MiB": 64 << 20}
    # Gloo has no interface but PyTorch's here, so belay is timed both without that and with it.
    for library, suffix in (("hccl", ""), ("torch-npu", ", through PyTorch")):
        for name, size_bytes in sizes.items():
            bound = {"4 B": 0.2, "64 MiB": 0.5}.get(name, 1) if library == "hccl" else 1
            target = Target((side("Gloo", "gloo", 2, size_bytes),), at_most=bound)
            ours = side("belay", library, 2, size_bytes)
            yield Row(f"all-reduce of {name}, 2 ranks{suffix}", "us", ours, (target,))
    for name in ("4 B", "1 MiB"):
        ours = side("belay", "hccl", 8, sizes[name])
        yield Row(f"all-reduce of {name}, 8 ranks", "us", ours, (Target(),))
    ours = Side("belay", "collectives.waiting_percent")
    yield Row("a rank that waits", "% of a core", ours, (Target(at_most=1),), 3)


def growth() -> Iterator[Row]:
    # Both sizes are past the caches. Attention's work is quadratic, and its memory must be linear.
    for name, time_bound, memory_bound, case, small, large, *args in (
        ("add", 10, 10, "add", LARGE // 4, 10 * LARGE // 4, "float32"),
        ("sum", 10, 10, "total", LARGE, 10 * LARGE),
        ("softmax", 10, 10, "softmax", 2048, 20480, 4096),
        ("product", 10, 10, "product", 1024, 10240, 1024, "float32", "NN"),
        ("attention", 100, 10, "attention", 512, 5120),
    ):
        big, base = (belay(f"operators.{case}", time_in("ms"), n, *args) for n in (large, small))
        target = Target((replace(base, label="a tenth"),), at_most=time_bound)
        yield Row(f"{name}, time", "ms", big, (target,), 5)
        big, base = (belay("operators.peak_mib", None, case, n, *args) for n in (large, small))
        target = Target((replace(base, label="a tenth"),), at_most=memory_bound)
        yield Row(f"{name}, peak memory", "MiB", big, (target,), 2)


def ascend_c() -> Iterator[Row]:
    for name, work, operator, operand, bound in (
        ("tiled add, 64 MiB", "add", "aclnnAdd", ("float32", False, (LARGE // 2,)), 3),
        ("Matmul, fp16, 1024", "product", "aclnnMm", ("float16", False, (1024, 1024)), 2),
    ):
        ours = Side("belay", "kernels.launch", (work, *[operand] * 3), figure=time_in("ms"))
        peer = replace(ours, label=operator, case="gpu.on_belay")
        yield Row(name, "ms", ours, (Target((peer,), at_most=bound),))
        checked = replace(ours, env={"BELAY_CHECK": "no-leak"})
        target = Target((replace(ours, label="unchecked"),), at_most=10)
        yield Row(f"{name}, under the checker", "ms", checked, (target,))
    ours = Side("belay", "kernels.compile_small")
    yield Row("compiling a small kernel", "s", ours, (Target(at_most=5),), 3)


def quantizing() -> Iterator[Row]:
    rows, columns = 1024, 4096
    fused = ("add, RMS norm, by token", "dequantize, SwiGLU, by token")
    for name in ("static", "by token", "MX", *fused):
        case = ("quantization.quantize", name, rows, columns)
        yield against_pytorch(f"{name}, {rows} x {columns}", "G/s", rows * columns, 1, *case)


def language_layers() -> Iterator[Row]:
    for name, size in (
        ("gating", "8 of 128 experts, 512 tokens"),
        ("permute", "512 x 8 x 2048, bf16"),
        ("unpermute", "512 x 8 x 2048, bf16"),
        ("top-k and top-p", "4 x 151936"),
        ("top-p", "4 x 151936"),
        ("cache write", "512 tokens, bf16"),
        ("cross-entropy", "256 x 32000 with its gradient, bf16"),
        ("delta rule", "8 x 16 states of 128 x 128"),
    ):
        yield against_pytorch(f"{name}, {size}", "calls/s", 1e9, 1, "experts.layer", name)


def attending() -> Iterator[Row]:
    name = "causal attention, 2048 x 16 x 64"
    yield against_pytorch(name, "GFLOP/s", attention_flops(2048), 1.1, "operators.attention", 2048)
    name, size = "one token, int8 cache of 4096", 2 * 4 * 8 * 4096 * 128
    yield against_pytorch(name, "GB/s", size, 1, "attention.int8_cache", 4096)
    name, flops = "16 tokens, 2048 selected keys each", 2 * 16 * 128 * 2048 * (576 + 512)
    yield against_pytorch(name, "GFLOP/s", flops, 1, "attention.selected", 16, 2048)
    name, flops = "indexer, 32 tokens, 8192 keys", 2 * 32 * 64 * 8192 * 128
    yield against_pytorch(name, "GFLOP/s", flops, 1, "attention.indexer", 32, 8192)
    name = "rotation by a table, 2048 x 5120"
    yield against_pytorch(name, "G/s", 2048 * 5120, 1, "attention.rotation", 2048)


def others() -> Iterator[Row]:
    for name in survey.CASES:
        row = against_pytorch(name, "calls/ms", 1e6, 1, "operators.surveyed", name)
        yield replace(row, rounds=5, turn_s=0.015)


def swept() -> Iterator[Row]:
    ours = belay("sweep.times_us", None, BELAY_FUSE_LAUNCHES="0")
    results = functools.partial(sweep.run, {"npu": ours.env, "cpu": ON_CPU})
    yield Row("every operator with a CPU twin", "us", ours, (), results=results)


def groups(threads: int, isa: str) -> dict[str, Iterator[Row]]:
    return {
        "The machine": machine(),
        "Launching": launching(),
        "Bound by memory": memory_bound(),
        "Products": square_products(isa),
        "Products of a few rows": thin_products(isa),
        "Quantizing": quantizing(),
        "Experts and sampling": language_layers(),
        "Attention for large models": attending(),
        "Whole models": models(),
        "Convolutional networks": convolutional(),
        "Serving": serving(),
        "Threads": threading(threads),
        "Collectives": collectives(),
        "At ten times the size": growth(),
        "Ascend C kernels": ascend_c(),
        "Other operators": others(),
        "The sweep": swept(),
    }
