"""Writes the table and the chart of docs/performance.md from the JSON file of `make bench`."""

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
CAPTION = "belay's speed over its peer's, from the slowest row of each kind to the fastest"

# The page's kinds of work. Each has the rows whose "group: name / peer" holds the pattern.
LIMIT = "(FMA peak|bandwidth)$"
KINDS = {
    "Launching / ATen": "at::add_out$",
    "Bound by memory / PyTorch": "^Bound by memory.*PyTorch$",
    "Other operators / PyTorch": "^Other operators",
    "Every operator, on average / PyTorch": "geometric mean of",
    "fp32 and fp16 products / the faster library": "^Products: fp.*(PyTorch|OpenBLAS)$",
    "fp32 and fp16 products / FMA peak": f"^Products: .*{LIMIT}",
    "bf16 products / oneDNN": "^Products.*: bf16.*oneDNN$",
    "int8 products / oneDNN": "^Products: int8",
    "Products of 2 to 64 rows / the lower limit": rf"\d rows.*{LIMIT}",
    "Matrix-vector / bandwidth": "matrix-vector",
    "Attention / PyTorch": "^Attention",
    "Convolutions / oneDNN": "^Convolutional.*oneDNN$",
    "ResNet / ONNX Runtime": "ResNet.*ONNX Runtime$",
    "MobileNet / ONNX Runtime": "MobileNet.*ONNX Runtime$",
    "BERT and GPT-2 / PyTorch": "(BERT|GPT-2) forward.*PyTorch$",
    "BERT and GPT-2 / the faster compiler": "(BERT|GPT-2) forward.*(Runtime|compile)$",
    "Training / PyTorch": "training step",
    "generate / PyTorch": "Llama generate.*PyTorch$",
    "llama.cpp prompt / its CPU back end": r"llama\.cpp.*prompt.*back end$",
    "llama.cpp generation / its CPU back end": r"llama\.cpp.*generation.*back end$",
    "vLLM / transformers": "vLLM.*transformers",
    "All-reduce / Gloo": "Gloo$",
}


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


def speed(result: Result) -> float:
    """belay's over its peer's. A row with an upper bound has a ratio of times."""
    ratio: float = result["ratio"]["median"]
    return ratio if result["at_most"] is None else 1 / ratio


def kinds(document: dict[str, Any]) -> dict[str, list[Result]]:
    """Each kind's rows, slowest first."""
    compared = [
        (f"{group}: {result['name']} / {result['peer']}", result)
        for group, results in document["groups"].items()
        for result in results
        if result["peer"]
    ]
    return {
        kind: sorted((result for key, result in compared if re.search(pattern, key)), key=speed)
        for kind, pattern in KINDS.items()
    }


def table(found: dict[str, list[Result]]) -> str:
    lines = ["| Work | belay | Peer | Ratio |", "| --- | --: | --- | --: |"]
    for kind, results in found.items():
        middle = results[(len(results) - 1) // 2]
        row = (
            f"{kind.partition(' / ')[0]}: {middle['name']}",
            f"{number(middle['belay']['median'])} {middle['unit']}",
            f"{middle['peer']}, {number(middle['peers'][middle['peer']]['median'])}",
            f"{speed(middle):.2f}",
        )
        escaped = (html.escape(cell, quote=False).replace("|", r"\|") for cell in row)
        lines.append(f"| {' | '.join(escaped)} |")
    return "\n".join(lines)


def chart(found: dict[str, list[Result]]) -> str:
    left, octave, top, pitch, octaves = 290, 80, 56, 20, range(-2, 5)
    width, bottom = left + octave * (len(octaves) - 1) + 100, top + pitch * len(found)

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
        colour = "#555" if ratio == 1 else "#ddd"
        parts.append(f'<path d="M{x(ratio)} {top - 6}V{bottom}" stroke="{colour}"/>')
        parts.append(text(x(ratio), top - 10, f"{ratio:g}x", "middle"))
    for i, (kind, results) in enumerate(found.items()):
        y, speeds = top + pitch * i + pitch // 2, [speed(result) for result in results]
        ends = " to ".join(dict.fromkeys(f"{end:.2f}" for end in (speeds[0], speeds[-1])))
        parts += [
            text(left - 8, y + 4, kind, "end"),
            f'<path d="M{x(speeds[0])} {y}H{x(speeds[-1])}" stroke="#b5d3e7" stroke-width="8"/>',
            *(f'<circle cx="{x(ratio)}" cy="{y}" r="3" fill="#1b5e8c"/>' for ratio in speeds),
            text(x(speeds[-1]) + 8, y + 4, ends),
        ]
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    path = parser.parse_args().json
    document = json.loads(path.read_text())
    if not document["complete"]:
        parser.error(f"{path} lacks some rows, but must come from a whole run with no failure")
    found = kinds(document)
    if missing := [kind for kind, results in found.items() if not results]:
        parser.error(f"{path} has no row for {missing}")
    before, _, after = re.split(r"(?m)^<!-- (?:end of )?results -->\n", PAGE.read_text())
    results = f"{table(found)}\n\n{machine_line(document['machine'])}"
    PAGE.write_text(f"{before}<!-- results -->\n{results}\n\n<!-- end of results -->\n{after}")
    PAGE.with_suffix(".svg").write_text(chart(found))


if __name__ == "__main__":
    main()
