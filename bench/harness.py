"""Measures the sides of a row in turn.

Each side runs in a worker process, and a worker is stopped outside its turn. So threads that one
side leaves spinning take nothing from the next, and each side can have settings of its own.
"""

import json
import os
import signal
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Side:
    """`case` is "module.function" in bench/cases, and is called with `args`.

    It gives a function that does the work a given number of times and waits for it. In a row with
    no `figure`, that function takes no argument and gives the figure itself. BENCH_PYTHON in `env`
    names another interpreter for the worker.
    """

    label: str
    case: str
    args: tuple[Any, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    figure: Callable[[float], float] | None = None  # from the seconds that the work takes once
    is_limit: bool = False  # of the machine: then only its best figure in the row counts


@dataclass(frozen=True)
class Target:
    """A bound on belay's figure over the best of `peers`, or with no peers on the figure itself.

    Of several limits, the lowest counts.
    """

    peers: tuple[Side, ...] = ()
    at_least: float | None = None
    at_most: float | None = None


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    belay: Side
    targets: tuple[Target, ...]
    rounds: int = 7
    turn_s: float = 0.06
    # For programs that take their own turns: gives the first sides' figures, for a thread count.
    measure: Callable[[int], Sequence[list[float]]] | None = None
    # For a row that stands for many cases: gives its results, in the form of Harness.run.
    results: Callable[["Harness"], list[dict[str, Any]]] | None = None

    @property
    def sides(self) -> list[Side]:
        return [self.belay, *(peer for target in self.targets for peer in target.peers)]


class CaseError(Exception):
    pass


class Worker:
    def __init__(self, env: Mapping[str, str], clock: str) -> None:
        self.process = subprocess.Popen(
            [env.get("BENCH_PYTHON", sys.executable), "-m", "bench.worker", clock],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=env,
            text=True,
            bufsize=1,
        )

    def ask(self, *request: Any) -> Any:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        print(json.dumps(request), file=self.process.stdin)
        answer = self.process.stdout.readline()
        if not answer:
            raise CaseError(f"the worker ended with status {self.process.wait()} in {request}")
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return json.loads(answer)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


class Harness:
    def __init__(self, threads: int, clock: str) -> None:
        self.threads = threads
        self.clock = clock
        self.workers: dict[tuple[tuple[str, str], ...], Worker] = {}

    def worker(self, env: Mapping[str, str]) -> Worker:
        key = tuple(sorted(env.items()))
        if key not in self.workers or self.workers[key].process.poll() is not None:
            names = ("BELAY_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
            threads = dict.fromkeys(names, str(self.threads))
            limits = {"BELAY_CHIP_LIMITS": "off"}  # some rows time types that no chip takes
            self.workers[key] = Worker({**limits, **os.environ, **threads, **env}, self.clock)
        return self.workers[key]

    def turn_of(self, side: Side, turn_s: float) -> Callable[[], float]:
        """Prepares a side, warms it up, and gives the function that measures it once."""
        worker, figure = self.worker(side.env), side.figure
        index = worker.ask("prepare", side.case, side.args)
        if not figure:
            return lambda: float(worker.ask("read", index))
        first_s = worker.ask("warm_up", index)
        if side.is_limit:
            return lambda: figure(worker.ask("fastest", index, turn_s))
        count = 1
        # The first call may be slow for reasons of its own. Past a second, one is a turn anyway.
        if first_s < 1:
            while (seconds := worker.ask("time", index, count)) * count < turn_s / 4:
                count *= 4
            count = max(1, round(turn_s / seconds))
        return lambda: figure(worker.ask("time", index, count))

    def figures(self, row: Row) -> Sequence[list[float]]:
        """For each side, one figure from each round."""
        measured = row.measure(self.threads) if row.measure else []
        try:
            turns = [self.turn_of(side, row.turn_s) for side in row.sides[len(measured) :]]
            rounds = [[turn() for turn in turns] for _ in range(row.rounds)]
            return [*measured, *map(list, zip(*rounds))]
        finally:
            for worker in self.workers.values():
                if worker.process.poll() is None:
                    worker.ask("clear")

    def run(self, row: Row) -> list[dict[str, Any]]:
        """The row's results as they go into the JSON file, one for each target."""
        if row.results:
            return row.results(self)
        ours, *rest = self.figures(row)
        theirs = iter(rest)
        results = []
        for target in row.targets:
            peers = [(peer.label, next(theirs)) for peer in target.peers]
            are_limits = any(peer.is_limit for peer in target.peers)
            if are_limits:  # other load can only lower a reading
                peers = [(label, [max(values)] * len(ours)) for label, values in peers]
            best = max if target.at_most is None and not are_limits else min
            label, figures = best(peers, key=lambda p: statistics.median(p[1]), default=(None, []))
            # Neighbouring turns met the same load, so ratios are taken round by round.
            ratios = [a / b for a, b in zip(ours, figures)] if peers else ours
            results.append(
                {
                    "name": row.name,
                    "unit": row.unit,
                    "belay": summary(ours),
                    "peer": label,
                    "peers": {name: summary(values) for name, values in peers},
                    "ratio": summary(ratios),
                    "at_least": target.at_least,
                    "at_most": target.at_most,
                }
            )
        return results

    def close(self) -> None:
        for worker in self.workers.values():
            worker.close()


def summary(values: list[float]) -> dict[str, Any]:
    low, median, high = statistics.quantiles(values, method="inclusive")
    rounded = [float(f"{value:.5g}") for value in (median, low, high, *values)]
    return {"median": rounded[0], "quartiles": rounded[1:3], "samples": rounded[3:]}
