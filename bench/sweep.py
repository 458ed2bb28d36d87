"""Every operator that PyTorch also has on the CPU: the cases of cases/sweep.txt, and their rows.

A quick call through torch-npu times little but that wheel's own code. So belay is charged for the
call's work, replayed from a graph, plus what PyTorch takes on the CPU for its cheapest call, `neg`
of one element: both sides pay for the same front end. Slow calls, and those that no graph can hold,
are timed as a program makes them. So is every call in the row that has no target.
"""

import functools
import os
import re
import statistics
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.harness import CaseError, Harness, summary

MEAN_TARGET, SLOWEST_TARGET = 2, 0.8


@dataclass(frozen=True)
class Case:
    expression: str
    is_backward: bool
    sizes: tuple[str, ...]
    dtypes: tuple[str, ...]


def expanded(text: str) -> Iterator[str]:
    """A comma with a space after it is part of a choice."""
    if not (braces := re.search(r"\{(.*?)\}", text)):
        yield text
        return
    for choice in re.split(r",(?! )", braces[1]):
        yield from expanded(text[: braces.start()] + choice + text[braces.end() :])


@functools.cache
def cases() -> dict[str, Case]:
    found = {}
    for line in (Path(__file__).parent / "cases/sweep.txt").read_text().splitlines():
        text, _, marks = line.partition("#")
        sizes = ("large",) if "waits" in marks else ("small", "large")
        dtypes = ("float32",) if "fp32" in marks else ("float32", "bfloat16")
        for name in filter(None, expanded(text.strip())):
            found[name] = Case(name.removeprefix("grad "), name.startswith("grad "), sizes, dtypes)
    return found


def result(
    name: str, times: list[dict[str, Any]], target: float | None, key: str = "belay"
) -> dict[str, Any]:
    """The geometric means of `times`, round by round, in the form of any other row."""
    ours, theirs = (
        [statistics.geometric_mean(turns) for turns in zip(*(case[side] for case in times))]
        for side in (key, "PyTorch")
    )
    return {
        "name": name,
        "unit": "us",
        "belay": summary(ours),
        "peer": "PyTorch",
        "peers": {"PyTorch": summary(theirs)},
        "ratio": summary([b / a for a, b in zip(ours, theirs)]),
        "at_least": target,
        "at_most": None,
    }


def run(envs: Mapping[str, Mapping[str, str]], harness: Harness) -> list[dict[str, Any]]:
    """`envs` has each device's settings. BENCH_SWEEP is a pattern that picks cases."""
    times = []
    for name in filter(re.compile(os.environ.get("BENCH_SWEEP", "")).search, cases()):
        sides = {}
        for device, env in envs.items():
            worker = harness.worker(env)
            case = worker.ask("prepare", "sweep.times_us", (device, name, harness.clock))
            sides[device] = worker.ask("read", case)
        for form, ours in sides["npu"].items():
            theirs = sides["cpu"][form]["eager"]
            ratio = round(statistics.median(theirs) / statistics.median(ours["charged"]), 3)
            figures = {"belay": ours["charged"], "eager": ours["eager"], "PyTorch": theirs}
            times.append({"name": f"{name}, {form}", "ratio": ratio, **figures})
    if not times:
        raise CaseError("BENCH_SWEEP matches no case")
    times.sort(key=lambda case: case["ratio"])
    return [
        {**result(f"geometric mean of {len(times):,} cases", times, MEAN_TARGET), "cases": times},
        result(f"slowest: {times[0]['name']}", times[:1], SLOWEST_TARGET),
        result("geometric mean, with torch-npu's own time", times, None, "eager"),
    ]
