"""Cases written in C and C++, from bench/native, and OpenBLAS."""

import ctypes
import functools
import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

Run = Callable[[int], None]

FMA_FLOPS = 10**9 * len(os.sched_getaffinity(0))  # in one repetition of `fma`
COUNTED_CALLS = 100_000


def path(name: str) -> Path:
    return Path(os.environ["BELAY_BENCH_LIBRARIES"], f"libbench_{name}.so").resolve()


def call(library: str, function: str, *args: int) -> int:
    """Arguments and results are int64_t. A negative result is a failure, already described."""
    entry = load(library)[function]
    entry.restype = ctypes.c_int64
    if (result := int(entry(*map(ctypes.c_int64, args)))) < 0:
        raise RuntimeError(f"{function}{args} failed")
    return result


@functools.cache
def load(library: str) -> ctypes.CDLL:
    return ctypes.CDLL(str(path(library)))


def repeated(library: str, function: str, *args: int) -> Callable[[int], int]:
    return functools.partial(call, library, function, *args)


def fma(widest_bits: int) -> Callable[[int], int]:
    return repeated("machine", "bench_fma", widest_bits, FMA_FLOPS)


def read_memory(size_bytes: int) -> Callable[[int], int]:
    """Which distance of prefetching is fastest depends on the CPU, so each call takes the next."""
    distances = itertools.cycle((0, 1024, 4096))
    return lambda count: call("machine", "bench_read", size_bytes, next(distances), count)


def aten_add() -> Callable[[int], int]:
    return repeated("aten", "bench_aten_add")


def add(repeats: bool) -> Callable[[int], int]:
    return repeated("belay", "bench_add", repeats)


def add_allocations(repeats: bool) -> Callable[[], int]:
    def count(work: Callable[[], Any]) -> int:
        before = call("allocations", "bench_allocations")
        work()
        return call("allocations", "bench_allocations") - before

    run = add(repeats)
    if count(lambda: run(COUNTED_CALLS)) == 0 and count(lambda: plan(10, "1")(1)) == 0:
        raise RuntimeError("the counter sees no allocation, so LD_PRELOAD had no effect")
    return lambda: count(lambda: run(COUNTED_CALLS))


def plan(nodes: int, fuse: str) -> Run:
    def run(count: int) -> None:
        os.environ["BELAY_FUSE"] = fuse
        call("belay", "bench_plan", nodes, count)
        del os.environ["BELAY_FUSE"]

    return run


def sgemm(size: int, layout: str) -> Run:
    import numpy

    row_major, operations = 101, [{"N": 111, "T": 112}[letter] for letter in layout]
    # By its full path, or the environment's own BLAS might be found instead.
    (library,) = Path("/usr/lib").glob(f"{os.uname().machine}-*/libopenblas.so.0")
    function = ctypes.CDLL(str(library), os.RTLD_DEEPBIND).cblas_sgemm
    matrices = numpy.random.default_rng(0).standard_normal((3, size, size), numpy.float32)

    def run(count: int) -> None:
        a, b, c = (ctypes.c_void_p(matrix.ctypes.data) for matrix in matrices)
        one, zero = ctypes.c_float(1), ctypes.c_float(0)
        for _ in range(count):
            function(row_major, *operations, size, size, size, one, a, size, b, size, zero, c, size)

    return run
