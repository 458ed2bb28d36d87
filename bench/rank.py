"""One rank of bench/cases/collectives.py. It reads requests and answers, one JSON line each.

Usage: python -m bench.rank hccl|torch-npu|gloo RANK_COUNT RANK FOLDER
"""

import ctypes
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# From a size in bytes, the function that does one float32 all-reduce in place and waits for it.
Library = Callable[[int], Callable[[], Any]]

ROOT_INFO_BYTES, FP32, SUM = 4108, 4, 0


def hccl(count: int, rank: int, folder: Path) -> Library:
    library = ctypes.CDLL("libhccl.so")

    def must(status: int) -> None:
        if status:
            library.aclGetRecentErrMsg.restype = ctypes.c_char_p
            raise RuntimeError(library.aclGetRecentErrMsg().decode())

    root, comm = ctypes.create_string_buffer(ROOT_INFO_BYTES), ctypes.c_void_p()
    must(library.aclrtSetDevice(rank))
    if rank == 0:
        must(library.HcclGetRootInfo(root))
        (folder / "draft").write_bytes(root.raw)
        (folder / "draft").rename(folder / "root")
    while not (folder / "root").exists():
        time.sleep(0.01)
    must(
        library.HcclCommInitRootInfo(
            count, (folder / "root").read_bytes(), rank, ctypes.byref(comm)
        )
    )

    def prepare(size_bytes: int) -> Callable[[], Any]:
        data, size, elements = (
            ctypes.c_void_p(),
            *map(ctypes.c_size_t, (size_bytes, size_bytes // 4)),
        )
        must(
            library.aclrtMalloc(ctypes.byref(data), size, 0)
            or library.aclrtMemset(data, size, 0, size)
        )
        reduce, wait = library.HcclAllReduce, library.aclrtSynchronizeStream
        return lambda: must(reduce(data, data, elements, FP32, SUM, comm, None) or wait(None))

    return prepare


def pytorch(backend: str, count: int, rank: int, folder: Path) -> Library:
    os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "1" if backend == "hccl" else "0"
    import torch
    import torch.distributed as dist

    npu = getattr(torch, "npu", None) if backend == "hccl" else None
    if npu:
        npu.set_device(rank)
    dist.init_process_group(backend, f"file://{folder}/store", rank=rank, world_size=count)

    def prepare(size_bytes: int) -> Callable[[], Any]:
        data = torch.zeros(size_bytes // 4, device="npu" if npu else "cpu")
        if npu:
            stream = npu.current_stream()
            return lambda: (dist.all_reduce(data), stream.synchronize())
        return lambda: dist.all_reduce(data)

    return prepare


def main() -> None:
    name, count, rank, folder = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4])
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    if name == "hccl":
        prepare = hccl(count, rank, folder)
    else:
        prepare = pytorch("gloo" if name == "gloo" else "hccl", count, rank, folder)
    calls: dict[int, Callable[[], Any]] = {}
    for line in sys.stdin:
        size_bytes, repeats, delay_s = json.loads(line)
        if size_bytes not in calls:
            calls[size_bytes] = prepare(size_bytes)
        call = calls[size_bytes]
        call()  # so that the ranks start together
        time.sleep(delay_s if rank > 0 else 0)
        wall, cpu = time.perf_counter(), time.process_time()
        for _ in range(repeats):
            call()
        print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu]), file=answers)


if __name__ == "__main__":
    main()
