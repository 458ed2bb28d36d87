"""The operators that a project's host code defines, as describe.cpp prints them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from .toolchain import BuildError

# By ge::DataType: its name, and its type in a kernel.
DTYPES = {
    0: ("DT_FLOAT", "float"),
    1: ("DT_FLOAT16", "half"),
    2: ("DT_INT8", "int8_t"),
    3: ("DT_INT32", "int32_t"),
    4: ("DT_UINT8", "uint8_t"),
    6: ("DT_INT16", "int16_t"),
    7: ("DT_UINT16", "uint16_t"),
    8: ("DT_UINT32", "uint32_t"),
    9: ("DT_INT64", "int64_t"),
    10: ("DT_UINT64", "uint64_t"),
    11: ("DT_DOUBLE", "double"),
    12: ("DT_BOOL", "bool"),
    27: ("DT_BF16", "bfloat16_t"),
    29: ("DT_INT4", "int4b_t"),
}


def snake_case(name: str) -> str:
    """BEVPoolV3 gives bev_pool_v3."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


@dataclass
class Port:
    name: str
    option: str  # required, optional or list
    initial: str  # empty if it has no InitValue
    types: list[tuple[int, int]]  # a type and a format for each combination


@dataclass
class Attribute:
    name: str
    kind: str
    fallback: list[str]


@dataclass
class Operator:
    name: str
    chips: list[str]
    inputs: dict[str, Port] = field(default_factory=dict)
    outputs: dict[str, Port] = field(default_factory=dict)
    attributes: list[Attribute] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    structs: dict[str, list[str]] = field(default_factory=dict)  # the members of each
    tiling_struct: str = ""

    @property
    def ports(self) -> list[Port]:
        return [*self.inputs.values(), *self.outputs.values()]

    @property
    def combination_count(self) -> int:
        return len(self.ports[0].types)

    def check(self) -> None:
        if not self.ports:
            raise BuildError(f"{self.name} has no input and no output")
        for name in [port.name for port in self.ports] + [a.name for a in self.attributes]:
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                raise BuildError(f"{self.name} has the name {name!r}, which is no identifier")
        for port in self.ports:
            if not port.types or len(port.types) != self.combination_count:
                raise BuildError(
                    f"{self.name} lists {len(port.types)} types for {port.name} and "
                    f"{self.combination_count} for {self.ports[0].name}, but each place in the "
                    "lists is one combination"
                )
            if port.initial not in ("", "0"):
                raise BuildError(f"{self.name} has InitValue({port.initial}), but only 0 is taken")
        for attribute in self.attributes:
            if not attribute.kind:
                raise BuildError(f"the attribute {attribute.name} of {self.name} has no type")


def parse(text: str) -> list[Operator]:
    operators: dict[str, Operator] = {}
    current = Operator("", [])
    for record in text.split("\x01")[1:-1]:
        kind, name, *rest = record.split("\0")[:-1]
        if kind == "operator":
            current = operators[name] = Operator(name, rest)
        elif kind in ("input", "output"):
            types = [(int(pair.split(",")[0]), int(pair.split(",")[1])) for pair in rest[2:]]
            ports = current.inputs if kind == "input" else current.outputs
            ports[name] = Port(name, rest[0], rest[1], types)
        elif kind == "attribute":
            current.attributes.append(Attribute(name, rest[0], rest[1:]))
        elif kind == "setting":
            current.settings[name] = rest[0]
        elif name in operators:
            operators[name].structs[rest[0]] = rest[1:]
            operators[name].tiling_struct = rest[0]
        elif name.rpartition("_")[0] in operators:  # the struct of one tiling key
            operators[name.rpartition("_")[0]].structs[rest[0]] = rest[1:]
    return list(operators.values())
