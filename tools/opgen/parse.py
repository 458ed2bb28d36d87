"""Reads .ops files."""

from __future__ import annotations

import re
import textwrap
from dataclasses import replace
from pathlib import Path

from .model import KINDS, TYPE_SETS, Block, Declarations, Operator, Param

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "src"

PARAM = re.compile(
    r"((?:(?:keyed|slot|refused|ordered|const) )*)(\S+?)(\?)? (\w+)(?: ?= ?(-?\d+))?"
)
FIELD = re.compile(
    r"  (header|declares|types|formats|ignores|lacks|bounds|staged|launch|doc|check|plan): ?(.*)"
)

# Programs keep operators of few parameters in tables of function pointers, where a `const` changes
# the type, so those have one only where the manual does. The rest take const outputs.
MOST_PARAMS_IN_A_TABLE = 6


class DeclarationError(Exception):
    pass


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def parse_param(text: str) -> Param:
    match = PARAM.fullmatch(text)
    if not match or match[2] not in KINDS:
        raise DeclarationError(f"'{text}' is not a parameter; the kinds are {', '.join(KINDS)}")
    modifiers = match[1].split()
    is_scalar = match[2].startswith("scalar")
    return Param(
        name=match[4],
        kind=KINDS[match[2]],
        optional=bool(match[3]),
        slot="slot" in modifiers or (is_scalar and "keyed" not in modifiers),
        refused="refused" in modifiers,
        ordered="ordered" in modifiers,
        const="const" in modifiers,
        only=int(match[5] or 0),
    )


def full_name(name: str) -> str:
    """A few operators, such as aclStft, have another prefix than aclnn, and are written whole."""
    return name if name.startswith("acl") else f"aclnn{name}"


def parse_signature(text: str, block: Block) -> Operator:
    match = re.fullmatch(r"(\w+)\((.*)\)", " ".join(text.split()))
    if not match:
        raise DeclarationError(f"expected Name(parameters), not '{text}'")
    params = [parse_param(part.strip()) for part in match[2].split(",")]
    if len(params) > MOST_PARAMS_IN_A_TABLE:
        params = [replace(param, const=param.kind.c_type == "aclTensor *") for param in params]
    return Operator(full_name(match[1]), params, block)


def add_in_place_forms(block: Block, names: set[str]) -> None:
    """Gives each operator from `self` to `out` its in-place form, if `self` can hold `out`."""
    for operator in list(block.operators):
        first, middle, last = operator.params[0], operator.params[1:-1], operator.params[-1]
        name = operator.name.replace("aclnn", "aclnnInplace", 1)
        is_map = (first.name, first.kind, last.name) == ("self", KINDS["in"], "out")
        keeps_type = "out" not in block.types and not re.search("^aclnnIs|Grad$", operator.name)
        if is_map and keeps_type and name not in names:
            params = [replace(first, kind=KINDS["inout"]), *middle]
            block.operators.append(Operator(name, params, block, is_derived=True))


def parse_types(text: str) -> dict[str, list[str]]:
    types = {}
    for clause in text.split(";"):
        names, _, sets = clause.rpartition("=")
        for word in sets.split():
            if word not in TYPE_SETS:
                raise DeclarationError(f"'{word}' is none of {', '.join(TYPE_SETS)}")
        for name in names.split() or [""]:
            types[name] = sets.split()
    return types


def set_field(block: Block, name: str, text: str, line: int) -> None:
    if name == "header":
        block.headers = text.split()
    elif name == "declares":
        block.declares = text
    elif name == "types":
        block.types = parse_types(text)
    elif name == "formats":
        clauses = [clause.partition("=") for clause in text.split(";")]
        block.formats = {key: tiled.split() for keys, _, tiled in clauses for key in keys.split()}
    elif name == "check":
        block.check, block.check_line = text, line
    elif name in ("ignores", "lacks", "bounds"):
        setattr(block, name, text.split())
    elif name in ("staged", "launch", "doc"):
        setattr(block, name, " ".join(text.split()))
    else:
        block.plan, block.plan_line = text, line


def finish(block: Block) -> None:
    first = block.operators[0].name
    if not (block.plan and block.doc and block.types.get("")):
        raise DeclarationError(f"{first} needs types, doc and plan")
    known = {"", *(param.name for operator in block.operators for param in operator.params)}
    for name in [*block.types, *block.formats, *block.ignores, *block.lacks]:
        if name not in known:
            raise DeclarationError(f"{first} has no parameter {name}")
    if strangers := set(map(full_name, block.bounds)) - {op.name for op in block.operators}:
        raise DeclarationError(f"{min(strangers)} is not declared with {first}")
    block.headers = block.headers or [snake_case(re.sub("^aclnn(Inplace)?", "", first))]


def entries(lines: list[str]) -> list[tuple[int, str]]:
    """Joins each line that is indented by three or more, or closes a plan, to the one before."""
    joined: list[tuple[int, str]] = []
    for number, line in enumerate(lines, 1):
        if joined and (not line.strip() or line.startswith(("   ", "  }"))):
            joined[-1] = (joined[-1][0], f"{joined[-1][1]}\n{line}")
        elif line.strip():
            joined.append((number, line))
    return [(number, text.rstrip()) for number, text in joined if not text.lstrip().startswith("#")]


def parse_file(path: Path) -> Declarations:
    result = Declarations(path)
    takes_signature = False
    number = 0
    try:
        for number, text in entries(path.read_text(encoding="utf-8").splitlines()):
            first, _, rest = text.partition("\n")
            if text.startswith("include "):
                result.includes.append(text.split()[1])
            elif text == "pointwise":
                result.is_pointwise = True
            elif (match := FIELD.fullmatch(first)) and result.blocks:
                value = f"{match[2]}\n{textwrap.dedent(rest)}".strip()
                set_field(result.blocks[-1], match[1], value, number)
                takes_signature = False
            else:
                if not takes_signature:
                    result.blocks.append(Block(path))
                result.blocks[-1].operators.append(parse_signature(text, result.blocks[-1]))
                takes_signature = True
        names = {operator.name for block in result.blocks for operator in block.operators}
        for block in result.blocks:
            number = block.plan_line or number
            if result.is_pointwise:
                add_in_place_forms(block, names)
            finish(block)
    except DeclarationError as error:
        raise DeclarationError(f"{path}:{number}: {error}") from None
    return result


def parse_all() -> list[Declarations]:
    return [parse_file(path) for path in sorted((SOURCE / "ops").rglob("*.ops"))]


def operators_of(files: list[Declarations]) -> list[Operator]:
    """Every operator, sorted by name."""
    found: dict[str, Operator] = {}
    for operator in (op for file in files for block in file.blocks for op in block.operators):
        if (twin := found.setdefault(operator.name, operator)) is not operator:
            raise DeclarationError(
                f"{operator.name} is declared in {twin.block.path} and in {operator.block.path}"
            )
    return [found[name] for name in sorted(found)]
