"""Single operators, written once for the devices "npu" and "cpu"."""

import math
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

from bench.cases import survey
from bench.cases.native import Run


def looped(device: str, function: Callable[[], Any]) -> Run:
    def run(count: int) -> None:
        for _ in range(count):
            function()
        getattr(torch, device).synchronize()

    return run


def values(device: str, *shape: int, dtype: str = "float32") -> Any:
    """Random values that repeat after a prime number of them, which is quicker than drawing all."""
    count = math.prod(shape)
    some = torch.randn(65521, generator=torch.Generator().manual_seed(count))
    some = (some * 40 if "int" in dtype else some).to(getattr(torch, dtype)).to(device)
    result = some.new_empty(shape)
    whole, rest = result.view(-1).split([count - count % len(some), count % len(some)])
    whole.view(-1, len(some)).copy_(some)
    rest.copy_(some[: len(rest)])
    return result


def add(device: str, count: int, dtype: str) -> Run:
    x, y = values(device, count, dtype=dtype), values(device, count)
    out = torch.empty_like(y)
    return looped(device, lambda: torch.add(x, y, out=out))


def total(device: str, count: int) -> Run:
    return looped(device, values(device, count).sum)


def copy(device: str, count: int) -> Run:
    x = values(device, count)
    out = torch.empty_like(x)
    return looped(device, lambda: out.copy_(x))


def transpose(device: str, rows: int, columns: int) -> Run:
    x, out = values(device, rows, columns), torch.empty(columns, rows, device=device)
    return looped(device, lambda: out.copy_(x.t()))


def softmax(device: str, rows: int, columns: int) -> Run:
    x = values(device, rows, columns)
    return looped(device, lambda: x.softmax(-1))


def layer_norm(device: str, rows: int, columns: int) -> Run:
    x, weight = values(device, rows, columns), values(device, columns)
    return looped(device, lambda: functional.layer_norm(x, [columns], weight, weight))


def rms_norm(device: str, rows: int, columns: int) -> Run:
    x, weight = values(device, rows, columns), values(device, columns)
    if device == "npu":  # torch-npu leaves PyTorch's function to be taken apart
        return looped(device, lambda: torch.ops.npu.npu_rms_norm(x, weight))
    return looped(device, lambda: functional.rms_norm(x, [columns], weight))


def product(device: str, rows: int, size: int, dtype: str, layout: str) -> Run:
    a, b = (values(device, count, size, dtype=dtype) for count in (rows, size))
    out = torch.empty_like(a)
    a, b = (x.t() if letter == "T" else x for x, letter in zip((a, b), layout))
    return looped(device, lambda: torch.mm(a, b, out=out))


def decoding(device: str, rows: int, size: int, count: int, dtype: str, layout: str) -> Run:
    """A few rows times each of `count` matrices, so that no cache holds the next."""
    x, weights = (values(device, *s, size, dtype=dtype) for s in ((rows,), (count, size)))
    out, matrices = torch.empty_like(x), [w.t() if layout == "T" else w for w in weights]
    return looped(device, lambda: [torch.mm(x, w, out=out) for w in matrices])


def integer_product(device: str, rows: int, size: int, layout: str) -> Run:
    """The weights are in rows ("N"), in columns ("T") or, on an NPU, in tiles ("Z")."""
    a, b = (values(device, count, size, dtype="int8") for count in (rows, size))
    b = b.t() if layout == "T" else b
    if device == "cpu":
        return looped(device, lambda: torch._int_mm(a, b))
    if layout == "Z":
        torch.npu.config.allow_internal_format = True
        b = torch.ops.npu.npu_format_cast(b, 29)
        torch.npu.config.allow_internal_format = False  # later rows share the process
    scale, function = values(device, size), torch.ops.npu.npu_quant_matmul
    return looped(device, lambda: function(a, b, scale, output_dtype=3))  # int32


def matrix_vector(device: str, rows: int, depth: int, bits: int) -> Run:
    """The weights and scales lie as llama.cpp has them."""
    x = values(device, 1, depth, dtype="float16")
    if bits == 16:
        weights = values(device, rows, depth, dtype="float16").t()
        return looped(device, lambda: torch.mm(x, weights))
    packed = values(device, rows, depth * bits // 8, dtype="int8")
    weights = (packed if bits == 8 else packed.view(torch.int32).clone()).t()
    scales = values(device, rows, depth // 32, dtype="float16").div_(1000).t()
    function = torch.ops.npu.npu_weight_quant_batchmatmul
    return looped(device, lambda: function(x, weights, scales, antiquant_group_size=32))


def attention(device: str, tokens: int) -> Run:
    q, k, v = values(device, 3, 1, 16, tokens, 64)
    return looped(device, lambda: functional.scaled_dot_product_attention(q, k, v, is_causal=True))


def generation(device: str, keys: int, block_size: int) -> Run:
    """One token of four sequences. With a block size, the cache's blocks are shuffled."""
    q, (k, v) = (values(device, *x, dtype="float16") for x in ((4, 1, 4096), (2, 4, keys, 1024)))
    options = {"num_heads": 32, "num_key_value_heads": 8, "actual_seq_lengths_kv": [keys]}
    if block_size:
        k, v = (x.view(-1, block_size, 1024) for x in (k, v))
        table = torch.randperm(len(k), generator=torch.Generator().manual_seed(0)).view(4, -1)
        options |= {"block_table": table.int().to(device), "block_size": block_size}
    return looped(device, lambda: torch.ops.npu.npu_fused_infer_attention_score(q, k, v, **options))


def convolution(device: str, images: int) -> Run:
    x, weights = values(device, images, 128, 28, 28), values(device, 128, 128, 3, 3)
    return looped(device, lambda: functional.conv2d(x, weights, padding=1))


def surveyed(device: str, name: str) -> Run:
    torch.manual_seed(0)
    function, *args = survey.CASES[name](torch)
    args = [arg.to(device) if torch.is_tensor(arg) else arg for arg in args]
    return looped(device, lambda: function(*args))


def idle_cpu_ms(device: str, seconds: float) -> Callable[[], float]:
    """The CPU time of the other threads in a pause after some work, their spinning included."""
    work = product(device, 512, 512, "float32", "NN")

    def read() -> float:
        work(1)
        before = time.process_time() - time.thread_time()
        time.sleep(seconds)
        return max(0, time.process_time() - time.thread_time() - before) * 1e3

    return read


def fairness(device: str, size: int, count: int) -> Callable[[], float]:
    """When the first of two streams ends over when the last does, if their work is the same."""
    x, outs = values(device, size, size), values(device, 2, size, size)
    streams = [torch.npu.Stream() for _ in outs]

    def read() -> float:
        start, *ends = (torch.npu.Event(enable_timing=True) for _ in range(3))
        start.record()
        for _ in range(count):
            for stream, out in zip(streams, outs):
                with torch.npu.stream(stream):
                    torch.mm(x, x, out=out)
        for stream, end in zip(streams, ends):
            end.record(stream)
        torch.npu.synchronize()
        first, last = sorted(float(start.elapsed_time(end)) for end in ends)
        return first / last

    return read


def peak_mib(device: str, case: str, *args: Any) -> Callable[[], float]:
    """How far the resident memory rises while a case is prepared and run once."""

    def status_mib(name: str) -> float:
        return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024

    def read() -> float:
        torch.npu.empty_cache()
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        before = status_mib("VmRSS")
        globals()[case](device, *args)(1)
        return status_mib("VmHWM") - before

    return read
