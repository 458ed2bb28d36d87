"""Writes the limits by chip, as tables for src/executor/chip_check.c and as text."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from dataclasses import replace

from .chips import CHIPS, ON_TYPES, RANGES, SURVEYED, Limit, Limits, Test, evidence
from .model import TYPE_SETS, TYPES, Operator, Param, words_for


def test_text(test: Test) -> str:
    if test.kind in ON_TYPES:
        prefix = {"takes": "", "refuses": "not ", "runs": "at least "}[test.kind]
        return prefix + ", ".join(words_for(test.words))
    if test.kind in RANGES:
        low, high = test.bounds
        return f"{test.kind} {low}" + f" to {high}" * (low != high)
    return " ".join([test.kind, " or ".join(sorted(test.words))]).strip()


def chip_text(limits: list[Limit], chip: str) -> str:
    """An operator's own limits on `chip`. `(?)` marks weak evidence."""
    own = [limit for limit in limits if limit.chip == chip and not limit.is_general]
    lists = {(limit.argument, limit.test.words) for limit in own if limit.test.kind == "takes"}
    seen: dict[str, frozenset[str]] = defaultdict(frozenset)
    arguments: dict[str, dict[str, None]] = defaultdict(dict)
    said = set()
    for limit in own:
        if limit.test.kind == "absent":
            arguments["may be missing"][""] = None
        elif limit.test.kind == "runs":
            seen[limit.argument] |= limit.test.words
        elif (limit.argument, limit.test) not in said:
            said.add((limit.argument, limit.test))
            text = test_text(limit.test)
            text += (
                f" unless {limit.unless[0]}: {test_text(limit.unless[1])}" if limit.unless else ""
            )
            arguments[text + " (?)" * (not limit.is_strong)][limit.argument] = None
    for name, types in seen.items():
        if types and all(name != argument for argument, _ in lists):
            arguments[test_text(Test("runs", types))][name] = None
    parts = [f"{' '.join(names)}: {text}".lstrip(": ") for text, names in arguments.items()]
    return "; ".join(parts) or "in use" * bool(seen)


def demand(test: Test, is_tensor: bool) -> str:
    """What follows "must" in a message."""
    words = [word for word in TYPES if word in test.words] or sorted(test.words)
    choice = " or ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
    low, high = test.bounds
    span = f"{low}" if low == high else f"at most {high}" if low == 0 else f"from {low} to {high}"
    typed = f"{'have type' if is_tensor else 'be'} {choice}"
    return {
        "takes": typed,
        "refuses": f"not {typed}",
        "type of": f"have the type of {choice}",
        "format": f"have format {choice}",
        "not empty": "have elements",
        "dense": "be contiguous",
        "rank": f"have {span} dimensions",
        "window": f"have sizes {span} after its first two dimensions",
        "members": f"have {span}",
        "value": f"be {span}",
    }.get(test.kind, "")


def test_row(test: Test, params: list[Param], position: int) -> str:
    members = [f".kind = BELAY_TEST_{test.kind.upper().replace(' ', '_')}"]
    members.append(f".words = {json.dumps(demand(test, params[position].kind.is_tensor))}")
    words = sorted(test.words)
    if test.kind in RANGES:
        members.append(f".minimum = {test.bounds[0]}, .maximum = {test.bounds[1]}")
    elif test.kind == "type of":
        members.append(f".other = {[param.name for param in params].index(words[0])}")
    elif test.kind == "format":
        members.append(".set = " + " | ".join(f"BELAY_FORMAT(ACL_FORMAT_{word})" for word in words))
    elif words:
        members.append(".set = " + " | ".join(TYPE_SETS[word] for word in words_for(test.words)))
    return "{" + ", ".join(members) + "}"


def chip_set(chips: list[str]) -> str:
    return " | ".join(f"BELAY_ON_{chip}" for chip in chips) or "0"


def table(operator: Operator, limits: list[Limit]) -> str:
    """Defines `limits_NAME`. Limits that differ only in their argument or chip share a row."""
    positions = {param.name: index for index, param in enumerate(operator.params)}
    masks: dict[Limit, int] = defaultdict(int)
    for limit in limits:
        if limit.test.kind != "runs":
            bit = 1 << positions[limit.argument] if limit.argument else 0
            masks[replace(limit, argument="")] |= bit
    shared: dict[tuple[Limit, int], list[str]] = defaultdict(list)
    for limit, mask in masks.items():
        shared[replace(limit, chip=""), mask].append(limit.chip)

    name = operator.name
    lines = [f"static const belay_limit limit_rows_{name}[] = {{"]
    for (limit, mask), chips in shared.items():
        unless = ""
        if limit.unless:
            position = positions[limit.unless[0]]
            unless = f".unless = {test_row(limit.unless[1], operator.params, position)}, "
            unless += f".unless_param = {position}, "
        test = test_row(limit.test, operator.params, mask.bit_length() - 1)
        lines.append(
            f"    {{.params = {mask:#x}U, .test = {test}, {unless}"
            f".chips = {chip_set(chips)}, .is_strong = {int(limit.is_strong)}, "
            f".code = {limit.code}, .source = {json.dumps(limit.source)}}},"
        )
    known = [chip for chip in CHIPS if evidence(limits, chip) != "nothing"]
    texts = [
        f"[BELAY_CHIP_{chip}] = "
        + json.dumps(f"{chip}: {chip_text(limits, chip) or 'no evidence'}")
        for chip in CHIPS
    ]
    lines.append(
        f"}};\nstatic const belay_chip_limits limits_{name} = {{\n"
        f"    limit_rows_{name}, {len(shared)}, {chip_set(known)}, {{{', '.join(texts)}}}}};"
    )
    return "\n".join(lines)


DOCS_HEAD = """\
## Types by chip

The tables above say what belay can compute, and [the chip](chips.md) may take less. No chip takes a
rank above 8, unless a row says so, and the 310P and the 910A take no bfloat16. `(?)` marks weak
evidence, which gives a finding and no refusal. An empty cell, or a missing row, means no evidence.

| Operators | A2 | A3 | 310P | 910A |
|---|---|---|---|---|"""


EVIDENCE_HEAD = """\
| Chip | Strong list of types | Weak list of types | Other evidence | May be missing | No evidence |
|---|---|---|---|---|---|
"""


def evidence_table(limits: Limits) -> str:
    """For each chip, how many operators have each kind of evidence."""
    lines = []
    for chip in SURVEYED:
        counts = Counter(evidence(own, chip) for own in limits.values())
        cells = [str(counts[kind]) for kind in ("strong", "weak", "other", "absent", "nothing")]
        lines.append(f"| {chip} | {' | '.join(cells)} |\n")
    return EVIDENCE_HEAD + "".join(lines)


def docs(limits: Limits) -> str:
    rows: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, own in limits.items():
        rows[tuple(chip_text(own, chip) for chip in SURVEYED)].append(f"`{name}`")
    lines = [DOCS_HEAD]
    for texts, names in rows.items():
        if any(texts):
            cells = [
                "as the A2" if text and index and text == texts[0] else text
                for index, text in enumerate(texts)
            ]
            lines.append(f"| {' '.join(names)} | {' | '.join(cells)} |")
    return "\n".join([*lines, ""])
