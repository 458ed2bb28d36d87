"""Makes the pictures in docs/tracing.md from real runs: trace_pictures.py BUILD_DIR.

The build needs the targets `toolkit` and `trace_scenarios`, and the plan needs Graphviz and the
PyTorch environment.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from html import escape
from pathlib import Path
from typing import Any

IMAGES = Path(__file__).resolve().parents[1] / "docs/images"
CACHE = Path(os.environ.get("BELAY_CACHE") or Path.home() / ".cache/belay")
PLANNED = """
import torch, torch_npu
x = torch.ones(64, 256, dtype=torch.float16).npu()
torch.logsumexp(x.t(), 1).cpu()
"""

WIDTH, LEFT, ROW, BAR = 900, 130, 46, 20
COLOURS = {
    "aclnnMatmul": "#9dc3f0",
    "aclnnSoftmax": "#a9dba4",
    "aclrtStreamWaitEvent": "#eeeeee",
    "aclrtSynchronizeStream": "#dddddd",
}
Event = dict[str, Any]


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def slices_of(events: list[Event]) -> list[Event]:
    """The slices in the order of their starts, with each pair of ends joined."""
    slices: list[Event] = []
    begun: dict[int, Event] = {}
    for event in sorted((e for e in events if e["ph"] in "XBE"), key=lambda e: e["ts"]):
        if event["ph"] == "E":
            opening = begun.pop(event["tid"])
            opening["dur"] = event["ts"] - opening["ts"]
        else:
            slices.append(event)
        if event["ph"] == "B":
            begun[event["tid"]] = event
    return slices


def length_of(events: list[Event]) -> float:
    times = [float(event["ts"]) for event in events if "ts" in event]
    return max(times) - min(times)


def draw_timeline(events: list[Event]) -> str:
    slices = slices_of(events)
    counts = [event for event in events if event["ph"] == "C"]
    start = counts[0]["ts"]
    length = length_of(events)
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks = sorted({event["tid"] for event in slices})
    tops = {track: 34 + ROW * row for row, track in enumerate(tracks)}
    floor = 34 + ROW * len(tracks) + 30

    def x_of(time: float) -> float:
        return float(LEFT + (WIDTH - LEFT - 10) * max(time - start, 0) / length)

    parts = [text(6, top + 14, names[track]) for track, top in tops.items()]
    step = next(step for step in (100, 200, 500, 1000, 2000, 10**4, 10**6) if length < 9 * step)
    for tick in range(0, int(length * 0.97), step):
        parts.append(f'<path d="M{x_of(start + tick):.1f} 20V{floor}" stroke="#e4e4e4"/>')
        parts.append(text(x_of(start + tick), 14, f"{tick} µs", "middle"))
    arrows = defaultdict(list)
    for event in (event for event in slices if event["ts"] >= start):
        x, top, name = x_of(event["ts"]), tops[event["tid"]], event["name"]
        width = max(x_of(event["ts"] + event["dur"]) - x, 1)
        parts.append(
            f'<rect x="{x:.1f}" y="{top}" width="{width:.1f}" height="{BAR}" stroke="#666" '
            f'stroke-width="0.5" fill="{COLOURS.get(name, "#fde2a7")}"/>'
        )
        labels = (name, name.removeprefix("aclnn").removeprefix("aclrt"), "")
        parts.append(text(x + 2, top + 14, next(s for s in labels if 6 * len(s) < width)))
        if "bind_id" in event and name.startswith("aclnn"):
            arrows[event["bind_id"]].append(f"{x:.1f} {top + BAR * ('flow_out' in event)}")
    parts += [f'<path class="arrow" d="M{a}L{b}"/>' for a, b in arrows.values()]

    peak = max(event["args"]["bytes"] for event in counts)
    steps = "".join(
        f"H{x_of(e['ts']):.1f}V{floor - 40 * e['args']['bytes'] / peak:.1f}" for e in counts
    )
    parts.append(f'<path d="M{LEFT} {floor}{steps}H{WIDTH - 10}V{floor}Z" fill="#d9ccf2"/>')
    parts.append(text(6, floor - 16, counts[0]["name"]))
    parts.append(text(WIDTH / 2, floor - 16, f"{peak / 2**20:.2f} MiB at most", "middle"))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{floor + 8}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="11">\n'
        '<marker id="tip" markerWidth="6" markerHeight="6" refX="6" refY="3" orient="auto">'
        '<path d="M0 0L6 3L0 6Z" fill="#c2552b"/></marker>\n'
        "<style>.arrow { stroke: #c2552b; stroke-width: 0.8; marker-end: url(#tip) }</style>\n"
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def main() -> None:
    build = Path(sys.argv[1])
    belay = (build / "bin/belay", "run")
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch, "trace.json")
        scenarios = build / "tests/trace/trace_scenarios"
        runs = []
        for _ in range(200):
            subprocess.run([*belay, "--trace", trace, scenarios, "pipeline"], check=True)
            runs.append(json.loads(trace.read_text())["traceEvents"])
        # The shortest is the one that other programs disturbed least.
        events = min(runs, key=length_of)
        (IMAGES / "trace.svg").write_text(draw_timeline(events), encoding="utf-8")

        python = CACHE / "torch-env/bin/python"
        subprocess.run([*belay, "--graph", scratch, python, "-c", PLANNED], check=True)
        [plan] = Path(scratch).glob("aclnnLogSumExp-*.dot")
        subprocess.run(["dot", "-Tsvg", "-o", IMAGES / "plan.svg", plan], check=True)


if __name__ == "__main__":
    main()
