"""What a declaration says. docs/built-in-operators.md describes the language."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Kind:
    """One kind of parameter, as each generated file spells it."""

    c_type: str  # in the public prototype
    enum: str  # belay_param_kind, without its prefix
    member: str  # of belay_value
    plan_type: str  # as the plan sees it
    access: tuple[str, ...] = ()

    @property
    def is_number(self) -> bool:
        return self.enum in ("INTEGER", "REAL")

    @property
    def is_tensor(self) -> bool:
        return bool(self.access)


TENSOR = "const belay_tensor *"
ACCESS = {"in": ("READ",), "out": ("WRITTEN",), "inout": ("READ", "WRITTEN")}
INTEGERS = ("bool", "int", "int8_t", "int32_t", "int64_t", "uint32_t", "uint64_t")

KINDS = {
    **{
        name: Kind(f"{'const ' * (name == 'in')}aclTensor *", "TENSOR", "tensor", TENSOR, access)
        for name, access in ACCESS.items()
    },
    **{
        f"{name}[]": Kind(
            "const aclTensorList *", "TENSOR_LIST", "tensors", "belay_tensors", access
        )
        for name, access in ACCESS.items()
    },
    "scalar": Kind("const aclScalar *", "SCALAR", "scalar", "const belay_scalar *"),
    "scalar[]": Kind("const aclScalarList *", "SCALAR_LIST", "scalars", "const belay_list *"),
    "ints": Kind("const aclIntArray *", "INT_ARRAY", "ints", "belay_ints"),
    "floats": Kind("const aclFloatArray *", "FLOAT_ARRAY", "floats", "belay_floats"),
    "bools": Kind("const aclBoolArray *", "BOOL_ARRAY", "bools", "belay_bools"),
    "string": Kind("const char *", "STRING", "string", "const char *"),
    "dtype": Kind("aclDataType", "INTEGER", "integer", "aclDataType"),
    **{name: Kind(name, "INTEGER", "integer", name) for name in INTEGERS},
    **{name: Kind(name, "REAL", "real", name) for name in ("float", "double")},
}

# Each has a macro in belay/dtype.h.
TYPE_GROUPS = {
    "halves": ["float16", "bfloat16"],
    "floats": ["halves", "float32", "float64"],
    "indices": ["int32", "int64"],
    "integers": ["indices", "int8", "uint8", "int16"],
    "reals": ["floats", "integers", "bool"],
    "complexes": ["complex64", "complex128"],
    "numbers": ["reals", "complexes"],
    "convertible": ["numbers", "uint16", "uint32", "uint64"],
}
ENUMERATORS = {"bfloat16": "BF16", "float32": "FLOAT", "float64": "DOUBLE"}
TYPES = [
    *("float16", "bfloat16", "float32", "float64", "int4", "int8", "uint8", "int16", "uint16"),
    *("int32", "uint32", "int64", "uint64", "bool", "complex64", "complex128"),
    *("hifloat8", "float8_e5m2", "float8_e4m3fn", "float8_e8m0"),
    *("float6_e3m2", "float6_e2m3", "float4_e2m1", "float4_e1m2", "complex32"),
]
TYPE_SETS = {
    "any": "0",  # of whole bytes
    "every": "UINT64_MAX",
    **{name: f"BELAY_{name.upper()}" for name in TYPE_GROUPS},
    **{name: f"BELAY_DTYPE(ACL_{ENUMERATORS.get(name, name.upper())})" for name in TYPES},
}


def members_of(words: list[str]) -> frozenset[str]:
    """The single types that `words` stand for. Raises KeyError for one that is unknown."""
    groups: dict[str, list[str]] = {name: [] for name in TYPES} | TYPE_GROUPS
    return frozenset().union(*(members_of(groups[word]) or [word] for word in words))


def words_for(types: frozenset[str]) -> list[str]:
    """The fewest words that stand for `types`."""
    words = []
    for word in [*reversed(TYPE_GROUPS), *TYPES]:
        if (members := members_of([word])) <= types:
            words.append(word)
            types -= members
    return sorted(words, key=lambda word: min(map(TYPES.index, members_of([word]))))


@dataclass(frozen=True)
class Param:
    name: str
    kind: Kind
    optional: bool = False
    slot: bool = False
    refused: bool = False
    ordered: bool = False
    const: bool = False
    only: int = 0

    @property
    def c_declaration(self) -> str:
        return declare("const " * self.const + self.kind.c_type, self.name)

    @property
    def member(self) -> str:
        if self.slot:
            return "tensors" if self.kind.enum == "SCALAR_LIST" else "tensor"
        return self.kind.member

    @property
    def plan_type(self) -> str:
        if self.slot:
            return "belay_tensors" if self.kind.enum == "SCALAR_LIST" else TENSOR
        return self.kind.plan_type


@dataclass
class Block:
    """Operators that share a plan, a sentence and their types."""

    path: Path
    operators: list[Operator] = field(default_factory=list)
    headers: list[str] = field(default_factory=list)
    declares: str = ""  # more C for its headers
    types: dict[str, list[str]] = field(default_factory=dict)  # by parameter; "" for the rest
    formats: dict[str, list[str]] = field(default_factory=dict)  # the tiled ones, by parameter
    ignores: list[str] = field(default_factory=list)
    lacks: list[str] = field(default_factory=list)  # parameters that only some operators have
    bounds: list[str] = field(default_factory=list)  # operators with a GetMaxWorkspaceSize
    staged: str = ""
    launch: str = "belay_operator_launch"
    doc: str = ""
    check: str = ""
    check_line: int = 0
    plan: str = ""
    plan_line: int = 0


@dataclass
class Operator:
    name: str  # with its aclnn prefix
    params: list[Param]
    block: Block = field(repr=False)
    is_derived: bool = False  # an in-place form that no row spells out

    def types_of(self, param: Param) -> list[str]:
        return self.block.types.get(param.name, self.block.types[""])

    @property
    def lacking(self) -> list[Param]:
        """The parameters of its block's other operators that it sees as absent."""
        theirs = {param.name: param for other in self.block.operators for param in other.params}
        own = {param.name for param in self.params}
        return [theirs[name] for name in self.block.lacks if name not in own]

    @property
    def types_text(self) -> str:
        parts = [", ".join(self.block.types[""])]
        parts += [
            f"{param.name}: {', '.join(self.block.types[param.name])}"
            for param in self.params
            if param.name in self.block.types
        ]
        return "; ".join(parts)

    @property
    def notes(self) -> list[str]:
        """Sentences on the arguments that have no effect or are not implemented, and on GPUs."""
        ignored = [param.name for param in self.params if param.name in self.block.ignores]
        refused = [
            param.name + (f" other than {param.only}" if param.kind.is_number else "")
            for param in self.params
            if param.refused
        ]
        tiled = [
            f"{param.name} as {' or '.join(self.block.formats[param.name])}"
            for param in self.params
            if param.name in self.block.formats
        ]
        staged = [self.block.staged] if self.block.staged else []
        return [
            f"{label}: {', '.join(names)}."
            for label, names in (
                ("Tiled", tiled),
                ("Changes no result", ignored),
                ("Refused", refused),
                ("Staged on a GPU", staged),
            )
            if names
        ]


@dataclass
class Declarations:
    """One .ops file."""

    path: Path
    includes: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    is_pointwise: bool = False


def declare(c_type: str, name: str) -> str:
    return c_type + name if c_type.endswith("*") else f"{c_type} {name}"
