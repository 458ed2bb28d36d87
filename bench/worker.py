"""A process that runs cases for the harness. It reads requests and answers, one JSON line each."""

import ctypes
import gc
import importlib
import json
import os
import signal
import sys
import time
from typing import Any

PR_SET_PDEATHSIG = 1
CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}


class Cases:
    def __init__(self, clock: str) -> None:
        self.now = CLOCKS[clock]
        self.runs: list[Any] = []

    def prepare(self, case: str, args: list[Any]) -> int:
        module, function = case.split(".")
        self.runs.append(getattr(importlib.import_module(f"bench.cases.{module}"), function)(*args))
        return len(self.runs) - 1

    def time(self, index: int, count: int) -> float:
        start = self.now()
        self.runs[index](count)
        return (self.now() - start) / count

    def fastest(self, index: int, seconds: float) -> float:
        """The shortest of single repetitions that fill `seconds`, and are at least six."""
        times: list[float] = []
        while len(times) < 6 or sum(times) < seconds:
            times.append(self.time(index, 1))
        return min(times)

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
