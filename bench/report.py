"""Writes the tables and the chart of docs/performance.md from the JSON file of `make bench`."""

import argparse
import html
import json
import math
import re
from pathlib import Path
from typing import Any

Result = dict[str, Any]

HEADINGS = ["Work", "belay", "Peer", "Its figure", "Ratio", "Target", ""]
PAGE = Path(__file__).resolve().parent.parent / "docs/performance.md"
CAPTION = "belay's speed over its peer's. Targets are black marks: met in green, missed in red."
COLOURS = {"met": "#2a7f62", "even": "#b08800", "missed": "#c2452d"}


def number(value: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}" if value >= 1e-3 else "0"


def figure(summary: dict[str, Any], unit: str) -> str:
    """The median, and half the distance between the quartiles."""
    median, (low, high) = summary["median"], summary["quartiles"]
    spread = f" ±{(high - low) / 2 / median:.0%}" if median >= 1e-3 else ""
    return f"{number(median)} {unit}".rstrip() + spread


def verdict(result: Result) -> str:
    """A miss is called even if the target lies between the ratio's quartiles."""
    median, (low, high) = result["ratio"]["median"], result["ratio"]["quartiles"]
    if (bound := result["at_least"]) is not None:
        return "met" if median >= bound else "even" if high >= bound else "missed"
    if (bound := result["at_most"]) is not None:
        return "met" if median <= bound else "even" if low <= bound else "missed"
    return ""


def cells(result: Result) -> list[str]:
    peer = result["peer"]
    bounds = (("≥", result["at_least"]), ("≤", result["at_most"]))
    return [
        result["name"],
        figure(result["belay"], result["unit"]),
        peer or "",
        figure(result["peers"][peer], "") if peer else "",
        f"{result['ratio']['median']:.2f}" if peer else "",
        "".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None),
        verdict(result),
    ]


def text_line(line: list[str]) -> str:
    return "{:42}{:>21}  {:17}{:>12}{:>7}{:>8}  {}".format(*line).rstrip()


def machine_line(machine: dict[str, Any]) -> str:
    return "; ".join(f"{name}: {value}" for name, value in machine.items())


def tables(document: dict[str, Any]) -> str:
    lines = [machine_line(document["machine"])]
    for group, results in document["groups"].items():
        rows = [HEADINGS, ["---", "--:", "---", "--:", "--:", "--:", "---"], *map(cells, results)]
        used = [any(column[2:]) for column in zip(*rows)]
        lines += ["", f"### {group}", ""]
        for row in rows:
            kept = (html.escape(c).replace("|", r"\|") for c, is_used in zip(row, used) if is_used)
            lines.append(f"| {' | '.join(kept)} |")
    return "\n".join(lines)


def speeds(document: dict[str, Any]) -> list[tuple[str, float, float, str]]:
    """Each bar's label, speed over its peer, target and verdict. Of like rows, the slowest."""
    bars: dict[str, tuple[str, float, float, str]] = {}
    for results in document["groups"].values():
        for result in results:
            peer, ratio = result["peer"], result["ratio"]["median"]
            if peer == "at::add_out":
                ratio, target = 1 / ratio, 1 / result["at_most"]
            elif not peer or not (target := result["at_least"]):
                continue
            peer = "the faster library" if len(result["peers"]) > 1 else peer
            name = re.sub(r"^(\w+ product, \d+), [NT]{2}$", r"\1, slowest layout", result["name"])
            bar = (f"{name} / {peer}", ratio, target, verdict(result))
            bars[bar[0]] = min(bar, bars.get(bar[0], bar))
    return list(bars.values())


def chart(document: dict[str, Any]) -> str:
    bars = speeds(document)
    left, octave, top, pitch, octaves = 400, 80, 56, 18, range(-2, 5)
    width, bottom = left + octave * (len(octaves) - 1) + 60, top + pitch * len(bars)

    def x(ratio: float) -> int:
        return left + round(octave * (min(max(math.log2(ratio), -2), 4) - octaves[0]))

    def text(at: int, y: int, words: str, anchor: str = "start") -> str:
        return f'<text x="{at}" y="{y}" text-anchor="{anchor}">{html.escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 12}"'
        ' font-family="sans-serif" font-size="12" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(width // 2, 22, CAPTION, "middle"),
    ]
    for ratio in (2.0**power for power in octaves):
        parts.append(f'<path d="M{x(ratio)} {top - 6}V{bottom}" stroke="#ddd"/>')
        parts.append(text(x(ratio), top - 10, f"{ratio:g}x", "middle"))
    for i, (label, ratio, target, outcome) in enumerate(bars):
        y, colour = top + pitch * i + pitch // 2, COLOURS[outcome]
        parts += [
            text(left - 8, y + 4, label, "end"),
            f'<path d="M{left} {y}H{x(ratio)}" stroke="{colour}" stroke-width="10"/>',
            f'<path d="M{x(target)} {y - 7}v14" stroke="#000" stroke-width="2"/>',
            text(x(max(ratio, target)) + 6, y + 4, f"{ratio:.2f}"),
        ]
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    path = parser.parse_args().json
    document = json.loads(path.read_text())
    if not document["complete"]:
        parser.error(f"{path} lacks some rows, but must come from a whole run with no failure")
    before, _, after = re.split(r"(?m)^<!-- (?:end of )?results -->\n", PAGE.read_text())
    results = f"<!-- results -->\n{tables(document)}\n\n<!-- end of results -->\n"
    PAGE.write_text(before + results + after)
    PAGE.with_suffix(".svg").write_text(chart(document))


if __name__ == "__main__":
    main()
