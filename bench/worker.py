"""A process that runs cases for the harness. It reads requests and answers, one JSON line each."""

import contextlib
import ctypes
import gc
import importlib
import itertools
import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any

PR_SET_PDEATHSIG = 1
CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}


@contextlib.contextmanager
def pinned() -> Iterator[None]:
    """Gives this thread a core, and deals the others to the rest, if BENCH_PINS is set.

    Linux may wake all the threads of a stopped process on one core, and leave them there for a
    whole turn. belay's threads move apart by themselves, but a peer would run at half its speed.
    """
    first, *others = cores = sorted(os.sched_getaffinity(0))
    if "BENCH_PINS" in os.environ and os.environ["OMP_NUM_THREADS"] != "1" and others:
        threads = sorted(set(map(int, os.listdir("/proc/self/task"))) - {os.getpid()})
        for thread, core in zip(threads, itertools.cycle(others)):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(thread, {core})
        os.sched_setaffinity(0, {first})
    yield
    os.sched_setaffinity(0, cores)


class Cases:
    def __init__(self, clock: str) -> None:
        self.now = CLOCKS[clock]
        self.runs: list[Any] = []

    def prepare(self, case: str, args: list[Any]) -> int:
        module, function = case.split(".")
        self.runs.append(getattr(importlib.import_module(f"bench.cases.{module}"), function)(*args))
        return len(self.runs) - 1

    def warm_up(self, index: int) -> float:
        """Not pinned, since a library may count the cores or start threads in its first call."""
        return self.seconds_each(index, 1)

    def seconds_each(self, index: int, count: int) -> float:
        start = self.now()
        self.runs[index](count)
        return (self.now() - start) / count

    @pinned()
    def time(self, index: int, count: int) -> float:
        return self.seconds_each(index, count)

    @pinned()
    def fastest(self, index: int, seconds: float) -> float:
        """The shortest of single repetitions that fill `seconds`, and are at least six."""
        times: list[float] = []
        while len(times) < 6 or sum(times) < seconds:
            times.append(self.seconds_each(index, 1))
        return min(times)

    @pinned()
    def read(self, index: int) -> Any:
        return self.runs[index]()

    def clear(self) -> None:
        self.runs.clear()
        gc.collect()


def main() -> None:
    # A stopped process would never see its input end.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    # Whatever a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    cases = Cases(sys.argv[1])
    for line in sys.stdin:
        verb, *args = json.loads(line)
        print(json.dumps(getattr(cases, verb)(*args)), file=answers)


if __name__ == "__main__":
    main()
