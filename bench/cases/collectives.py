"""All-reduces between processes, which bench/rank.py makes and times."""

import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable


class Ranks:
    def __init__(self, library: str, count: int) -> None:
        self.folder = tempfile.TemporaryDirectory()
        # As under torchrun: belay divides the cores by itself, and PyTorch gets one thread.
        env = {name: value for name, value in os.environ.items() if name != "BELAY_THREADS"}
        env |= {
            "BELAY_DEVICE_COUNT": str(count),
            "OMP_NUM_THREADS": "1",
            "GLOO_SOCKET_IFNAME": "lo",
        }
        env["TASK_QUEUE_ENABLE"] = "0"  # as for single operators; one of its threads polls
        self.processes = [
            subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "bench.rank",
                    library,
                    str(count),
                    str(rank),
                    self.folder.name,
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=env,
                text=True,
                bufsize=1,
            )
            for rank in range(count)
        ]

    def seconds(self, size_bytes: int, repeats: int, delay_s: float = 0) -> list[list[float]]:
        """Each rank's time on the wall and on the CPU. All but the first start `delay_s` late."""
        for process in self.processes:
            print(json.dumps([size_bytes, repeats, delay_s]), file=process.stdin)
        return [json.loads(p.stdout.readline()) for p in self.processes if p.stdout]


ranks = functools.cache(Ranks)


def all_reduce_us(library: str, count: int, size_bytes: int) -> Callable[[], float]:
    repeats = max(2, min(500, (64 << 20) // size_bytes))

    def measure() -> float:
        walls = [wall for wall, _ in ranks(library, count).seconds(size_bytes, repeats)]
        return 1e6 * max(walls) / repeats

    measure()
    return measure


def waiting_percent() -> Callable[[], float]:
    def measure() -> float:
        wall, cpu = ranks("hccl", 2).seconds(4, 1, 1)[0]
        return 100 * cpu / wall

    return measure
