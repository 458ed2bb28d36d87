"""Ascend C kernels, from bench/native/kernels.asc."""

import ctypes
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench.cases import gpu
from bench.cases.native import call

SMALL_KERNEL = """#include "kernel_operator.h"
extern "C" __global__ __aicore__ void negate(GM_ADDR x) {
  AscendC::GlobalTensor<half> global;
  global.SetGlobalBuffer((__gm__ half *)x);
  AscendC::TPipe pipe;
  AscendC::TBuf<> buffer;
  pipe.InitBuffer(buffer, 256);
  AscendC::DataCopy(buffer.Get<half>(), global, 128);
  AscendC::PipeBarrier<PIPE_ALL>();
  AscendC::Muls(buffer.Get<half>(), buffer.Get<half>(), -1, 128);
  AscendC::PipeBarrier<PIPE_ALL>();
  AscendC::DataCopy(global, buffer.Get<half>(), 128);
}
"""


def launch(work: str, *operands: gpu.Operand) -> Callable[[int], int]:
    handles = gpu.tensors(*operands)
    return lambda count: call(
        "kernels", "bench_kernel", gpu.WORKS.index(work), ctypes.addressof(handles), count
    )


def compile_small() -> Callable[[], float]:
    """Gives seconds by the wall clock, since the work is that of other processes."""

    def run() -> float:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "negate.cpp").write_text(SMALL_KERNEL)
            start = time.perf_counter()
            subprocess.run(["ascendc-c++", "-O2", "-c", "negate.cpp"], cwd=folder, check=True)
            return time.perf_counter() - start

    return run
