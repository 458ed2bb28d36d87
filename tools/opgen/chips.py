"""Reads what each chip takes from src/ops/chips/*.chips.

A row is `operators | arguments | chips | limit | strength | source`, and a line that is indented by
three or more spaces continues the one before. Whatever is in parentheses is inferred, and is weak.

operators   Names without `aclnn`, or shell patterns. Each brings its `Inplace` twin.
arguments   Names; `inputs` for the tensors that are read and have the declaration's main types;
            `*` for all tensors. `out` is also an in-place operator's target.
chips       Profiles. `all` is the four main ones.
limit       One of these, then perhaps `unless ARGUMENT LIMIT`, then perhaps `code NUMBER` if that
            is not 161002:

takes TYPES, refuses TYPES    in the words of a declaration
runs TYPES                    these work whatever `takes` says; if weak, a refusal becomes a finding
absent; runs                  with no argument: the chip lacks the operator; it has it after all
type of ARGUMENT, format NAMES, not empty, dense
rank A to B                   if strong, it replaces the general limit of 8 for the whole operator
window A to B                 the sizes after the first two dimensions
members A to B, value A to B  the length of a list; an integer, or each entry of an array
result shape                  an output may not differ from the result even by dimensions of size 1
"""

from __future__ import annotations

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from .model import Operator, Param, members_of
from .parse import SOURCE, DeclarationError, entries, full_name

SURVEYED = ("A2", "A3", "310P", "910A")
CHIPS = (*SURVEYED, "310B", "950")
ON_TYPES = ("takes", "refuses", "runs")
RANGES = ("rank", "window", "members", "value")
PLAIN = ("absent", "not empty", "dense", "result shape")


@dataclass(frozen=True)
class Test:
    """Something that an argument passes or fails."""

    kind: str
    words: frozenset[str] = frozenset()  # types, formats, or the name of another argument
    bounds: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class Limit:
    """What one chip asks of one argument, or with no `argument` of the whole operator."""

    chip: str
    argument: str
    test: Test
    unless: tuple[str, Test] | None
    code: int
    is_strong: bool
    source: str
    is_general: bool


Limits = dict[str, list[Limit]]  # by the operator's name

UNATTESTED = Limit("", "", Test("absent"), None, 0, False, "the lack of any known caller", False)


def parse_test(text: str) -> Test:
    kind, *words = text.split()
    if kind in ON_TYPES and (words or kind == "runs"):
        try:
            return Test(kind, members_of(words))
        except KeyError as error:
            raise DeclarationError(f"{error} is no type") from None
    if kind in RANGES and (match := re.fullmatch(r"\w+ (\d+) to (\d+)", text)):
        return Test(kind, bounds=(int(match[1]), int(match[2])))
    if kind == "format" and words:
        return Test(kind, frozenset(words))
    if match := re.fullmatch(r"type of (\w+)", text):
        return Test("type of", frozenset([match[1]]))
    if text in PLAIN:
        return Test(text)
    raise DeclarationError(f"'{text}' is not a limit")


def parse_names(text: str) -> list[tuple[str, bool]]:
    """Each name, and whether it is in parentheses, which mark an inference."""
    return [
        (name, bool(inferred))
        for inferred, plain in re.findall(r"\(([^)]*)\)|([^\s()]+)", text)
        for name in (inferred or plain).split()
    ]


def find_operators(text: str, operators: dict[str, Operator]) -> Iterator[tuple[Operator, bool]]:
    for pattern, is_inferred in parse_names(text):
        names = fnmatch.filter(operators, "*" if pattern == "*" else full_name(pattern))
        if not names:
            raise DeclarationError(f"no operator is named {pattern}")
        twins = [name.replace("aclnn", "aclnnInplace", 1) for name in names]
        for name in dict.fromkeys(names + twins):
            if name in operators:
                yield operators[name], is_inferred


def can_test(test: Test, param: Param) -> bool:
    if test.kind == "value":
        return param.kind.enum in ("INTEGER", "INT_ARRAY") and not param.slot
    is_type = param.kind.c_type == "aclDataType" and test.kind in ON_TYPES
    return param.kind.is_tensor or is_type


def find_arguments(word: str, test: Test, operator: Operator) -> list[str]:
    params = [param for param in operator.params if can_test(test, param) and not param.refused]
    tensors = [param for param in params if param.kind.is_tensor]
    if word == "*":
        return [param.name for param in tensors]
    if word == "inputs":
        plain = [param for param in tensors if param.name not in operator.block.types]
        return [param.name for param in plain if "READ" in param.kind.access]
    if word == "out" and all(param.name != word for param in params):
        return [param.name for param in tensors if len(param.kind.access) == 2][:1]
    return [param.name for param in params if param.name == word]


def parse_row(text: str, operators: dict[str, Operator]) -> Iterator[tuple[str, Limit]]:
    cells = [" ".join(cell.split()) for cell in text.split("|")]
    if len(cells) != 6 or cells[4] not in ("strong", "weak") or not all(cells[2:]):
        raise DeclarationError(
            "expected operators | arguments | chips | limit | strong or weak | source"
        )
    names, arguments, chip_names, limit, strength, source = cells
    parts = re.fullmatch(r"(.*?)(?: unless (\w+) (.*?))?(?: code (\d+))?", limit)
    assert parts
    test = parse_test(parts[1])
    unless = (parts[2], parse_test(parts[3])) if parts[2] else None
    chips = parse_names(chip_names.replace("all", " ".join(SURVEYED)))
    if strangers := {chip for chip, _ in chips} - set(CHIPS):
        raise DeclarationError(f"{min(strangers)} is none of {', '.join(CHIPS)}")
    is_on_operator = test.kind == "absent" or (test.kind == "runs" and not test.words)
    if is_on_operator == bool(arguments):
        raise DeclarationError(f"'{parts[1]}' is about {'no' if arguments else 'an'} argument")

    unused = {word for word, _ in parse_names(arguments)}
    for operator, is_sibling in find_operators(names, operators):
        found = [("", False)] if is_on_operator else []
        for word, is_inferred in parse_names(arguments):
            for name in find_arguments(word, test, operator):
                found.append((name, is_inferred))
                unused.discard(word)
        others = [(name, Test("takes")) for name in test.words if test.kind == "type of"]
        others += [unless] if unless else []
        has_others = all(name in find_arguments(name, on, operator) for name, on in others)
        if not (has_others and (found or names == "*")):
            raise DeclarationError(f"{operator.name} has no such argument")
        for argument, is_inferred in found:
            for chip, is_like in chips:
                is_direct = not (is_sibling or is_inferred or is_like)
                yield (
                    operator.name,
                    Limit(
                        chip,
                        argument,
                        test,
                        unless,
                        code=int(parts[4] or 0),
                        is_strong=strength == "strong" and is_direct,
                        source=source if is_direct else f"an inference from {source}",
                        is_general=names == "*",
                    ),
                )
    if unused:
        raise DeclarationError(f"none of these operators has an argument {min(unused)}")


def weigh(limits: list[Limit]) -> Iterator[Limit]:
    """Settles what the sources say of one operator on one chip."""
    runs = [limit for limit in limits if limit.test.kind == "runs"]
    bans = [limit for limit in limits if limit.is_general and limit.test.kind == "refuses"]
    banned = frozenset().union(*(limit.test.words for limit in bans))
    has_own_rank = any(
        limit.test.kind == "rank" and limit.is_strong and not limit.is_general for limit in limits
    )
    for limit in limits:
        kind = limit.test.kind
        if kind == "absent" and any(run.is_strong for run in runs):
            continue
        if kind == "type of" and limit.argument in limit.test.words:  # an in-place twin's
            continue
        if kind == "rank" and limit.is_general and has_own_rank:
            continue
        if kind != "takes":
            yield limit
            continue
        own = [run for run in runs if run.argument == limit.argument]
        sure = limit.test.words.union(*(run.test.words for run in own if run.is_strong)) - banned
        likely = sure.union(*(run.test.words for run in own)) - banned
        if limit.is_strong:
            yield replace(limit, test=Test(kind, likely))
        if likely != sure or not limit.is_strong:
            yield replace(limit, test=Test(kind, sure), is_strong=False)


def read_limits(operators: list[Operator], folder: Path = SOURCE / "ops" / "chips") -> Limits:
    """Each operator's limits, as they are checked: the strong and the particular first."""
    by_name = {operator.name: operator for operator in operators}
    found: dict[tuple[str, str], list[Limit]] = defaultdict(list)
    for path in sorted(folder.glob("*.chips")):
        for number, text in entries(path.read_text(encoding="utf-8").splitlines()):
            try:
                for name, limit in parse_row(text, by_name):
                    found[name, limit.chip].append(limit)
            except DeclarationError as error:
                raise DeclarationError(f"{path}:{number}: {error}") from None
    limits = {
        name: [limit for chip in CHIPS for limit in weigh(found[name, chip])] for name in by_name
    }
    for operator in operators:
        if operator.is_derived:
            limits[operator.name] += [replace(UNATTESTED, chip=chip) for chip in CHIPS]
        limits[operator.name].sort(key=lambda it: (not it.is_strong, not it.code, it.is_general))
    return limits


def evidence(limits: list[Limit], chip: str) -> str:
    """What is known of an operator on `chip`: a strong or weak list, absent, other or nothing."""
    own = [limit for limit in limits if limit.chip == chip and not limit.is_general]
    lists = [limit for limit in own if limit.test.kind in ("takes", "refuses") and not limit.unless]
    if any(limit.test.kind == "absent" for limit in own):
        return "absent"
    if lists:
        return "strong" if any(limit.is_strong for limit in lists) else "weak"
    return "other" if own else "nothing"
