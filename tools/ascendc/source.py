"""A preprocessed file of Ascend C: its kernels, its launches, and edits that keep every line."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .toolchain import BuildError

LINE_MARKER = re.compile(r'^# (\d+) "((?:\\.|[^"\\])*)"(.*)\n', re.MULTILINE)
LITERAL = re.compile(
    r"""R"(?P<end>\w*)\(.*?\)(?P=end)"|"(?:\\.|[^"\\\n])*"|\b\d[\w']*|'(?:\\.|[^'\\\n])+'""",
    re.DOTALL,
)
MARK = re.compile(r"\b__belay_mark_(\w+)")
LAUNCH_END = re.compile(r">\s*>\s*>(?=\s*\()")
# Matches pragmas and `operator/` too, to pass over them. Most divisors are plainly not 0.
DIVISION = re.compile(
    r"^#.*|\boperator\s*[/%]|(?P<sign>[/%](?:=|(?!=)))(?!\s*(?:[1-9]|0?\.|sizeof\b))",
    re.MULTILINE,
)

# The cube and vector cores of one block.
CORES = {
    "KERNEL_TYPE_AIV_ONLY": (0, 1),
    "KERNEL_TYPE_MIX_AIV_1_0": (0, 1),
    "KERNEL_TYPE_AIC_ONLY": (1, 0),
    "KERNEL_TYPE_MIX_AIC_1_0": (1, 0),
    "KERNEL_TYPE_MIX_AIC_1_1": (1, 1),
    "KERNEL_TYPE_MIX_AIC_1_2": (1, 2),
}
# What is inferred from a use of Matmul.
MATMUL_CORES = {"mix": (1, 2), "cube": (1, 0)}


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str
    is_workspace: bool


@dataclass(frozen=True)
class Kernel:
    name: str
    parameters: list[Parameter]
    is_template: bool
    body: range


@dataclass(frozen=True)
class Launch:
    kernel: str
    opening: range
    closing: range


def _blank(text: str) -> str:
    return " " * len(text)


def mentions(file: str, pattern: bytes) -> bool:
    """True also if the name has escapes, and so is no file's."""
    if Path(file).is_file():
        return bool(re.search(pattern, Path(file).read_bytes()))
    return "\\" in file


def split_list(text: str, brackets: str = "()[]{}<>") -> list[str]:
    """Splits at the commas that are in no brackets."""
    items, depth = [""], 0
    for character in text:
        if character in brackets:
            depth += -1 if brackets.index(character) % 2 else 1
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    return [" ".join(item.split()) for item in items if item.strip()]


def _parameter(text: str, number: int) -> Parameter:
    plain = MARK.sub("", text).partition("=")[0].strip()
    named = re.fullmatch(r"(.*?[\w>*&]\s*)(?<![\w:])(\w+)", plain)
    if named and named[1].strip() != "const" and named[2] not in ("int", "long", "char", "short"):
        return Parameter(named[1].strip(), named[2], "__belay_mark_workspace" in text)
    return Parameter(plain, f"argument{number}", "__belay_mark_workspace" in text)


class Source:
    def __init__(self, text: str) -> None:
        self.text = text
        self._edits: list[tuple[int, int, str]] = []
        self._starts: list[int] = []
        self._places: list[tuple[str, int]] = []
        # `code` lines up with `text`, but has nothing of system headers, directives or literals.
        pieces = []
        system_files = set()
        markers = list(LINE_MARKER.finditer(text))
        for marker, end in zip(markers, [m.start() for m in markers[1:]] + [len(text)]):
            if {"1", "3"} <= set(marker[3].split()):
                system_files.add(marker[2])
            self._starts.append(marker.end())
            self._places.append((marker[2], int(marker[1])))
            body = text[marker.end() : end]
            is_system = marker[2] in system_files
            pieces += [_blank(marker[0]), _blank(body) if is_system else self._unquoted(body)]
        self.own_files = {file for file, _ in self._places} - system_files
        self.code = "".join(pieces).rjust(len(text))

    @staticmethod
    def _unquoted(text: str) -> str:
        return LITERAL.sub(lambda m: m[0] if m[0][0].isdigit() else '"' * len(m[0]), text)

    def place(self, offset: int) -> tuple[str, int]:
        """The file, as it stands between quotes, and the line."""
        index = bisect.bisect_right(self._starts, offset) - 1
        file, line = self._places[index]
        return file, line + self.text.count("\n", self._starts[index], offset)

    def lines(self) -> Iterator[tuple[tuple[str, int], range]]:
        """Each line that is not empty, with its place."""
        for start, (file, line) in zip(self._starts, self._places):
            marker = LINE_MARKER.search(self.text, start)
            for text in self.text[start : marker.start() if marker else None].split("\n"):
                if text.strip():
                    yield (file, line), range(start, start + len(text))
                start += len(text) + 1
                line += 1

    def fail(self, offset: int, message: str) -> BuildError:
        return BuildError("{}:{}: {}".format(*self.place(offset), message))

    def closing(self, offset: int) -> int:
        """Where the bracket at `offset` is closed."""
        pair = {"(": "()", "{": "{}"}[self.code[offset]]
        depth = 0
        for bracket in re.compile(f"[{pair}]").finditer(self.code, offset):
            depth += 1 if bracket[0] == pair[0] else -1
            if depth == 0:
                return bracket.start()
        raise self.fail(offset, f"this {pair[0]} is never closed")

    def kernels(self) -> list[Kernel]:
        """Those that are defined."""
        found = []
        for mark in re.finditer(r"\b__belay_mark_global\b", self.code):
            head = re.compile(r"\b(?!__attribute__)(\w+)\s*(<[^;{]*?>\s*)?\((?!\()").search(
                self.code, mark.end()
            )
            if not head:
                raise self.fail(mark.start(), "__global__ must stand before a function")
            end = self.closing(head.end() - 1)
            brace = re.compile(r"[{;]").search(self.code, end)
            if not brace or brace[0] == ";" or head[2]:
                continue
            texts = [t for t in split_list(self.code[head.end() : end]) if t != "void"]
            start = max(self.code.rfind(character, 0, mark.start()) for character in ";{}")
            found.append(
                Kernel(
                    head[1],
                    [_parameter(text, number) for number, text in enumerate(texts, 1)],
                    bool(re.search(r"\btemplate\b", self.code[start + 1 : mark.start()])),
                    range(brace.start(), self.closing(brace.start()) + 1),
                )
            )
        return found

    def cores(self, kernel: Kernel) -> tuple[int, int]:
        """What the kernel says, or else what a function outside every kernel does."""
        bodies = [each.body for each in self.kernels()]
        marks = list(MARK.finditer(self.code))
        own = [m[1] for m in marks if m.start() in kernel.body]
        shared = [m[1] for m in marks if not any(m.start() in body for body in bodies)]
        for table in (CORES, MATMUL_CORES):
            for mark in own + shared:
                if mark in table:
                    return table[mark]
        if not re.search(r"\b(Mmad|MatmulImpl)\b", self.code):
            return CORES["KERNEL_TYPE_AIV_ONLY"]
        return MATMUL_CORES["mix" if re.search(r"\bVEC(IN|OUT|CALC)\b", self.code) else "cube"]

    def _callee(self, end: int) -> str:
        """The name before `end`, past any template arguments."""
        start = max(self.code.rfind(character, 0, end) for character in ";{}")
        text = self.code[start + 1 : end].rstrip()
        depth = 0
        while text and (depth > 0 or text[-1] == ">"):
            depth += {">": 1, "<": -1}.get(text[-1], 0)
            text = text[:-1].rstrip()
        name = re.search(r"\w+$", text)
        if not name:
            raise self.fail(end, "<<< must follow the name of a kernel")
        return name[0]

    def launches(self) -> list[Launch]:
        found = []
        for opening in re.finditer(r"<<\s*<", self.code):
            kernel = self._callee(opening.start())
            if kernel == "operator":
                continue
            for closing in LAUNCH_END.finditer(self.code, opening.end()):
                between = self.code[opening.end() : closing.start()]
                if between.count("(") == between.count(")") and ";" not in between:
                    found.append(Launch(kernel, range(*opening.span()), range(*closing.span())))
                    break
            else:
                raise self.fail(opening.start(), "<<< has no >>>(arguments) after it")
        return found

    def replace(self, span: range, text: str) -> None:
        """The line breaks and line markers in `span` stay."""
        old = self.text[span.start : span.stop]
        kept = re.findall(r"\n(?:# \d+ .*(?=\n))?", old)
        self._edits.append((span.start, span.stop, text + "".join(kept)))

    def insert(self, offset: int, text: str) -> None:
        self._edits.append((offset, offset, text))

    def _qualifiers(self) -> list[tuple[int, int, str]]:
        """A chip's compiler finds `ReduceSum<float>(...)` by its arguments, as only C++20 does."""
        if re.search(r"\busing\s+namespace\s+(AscendC|matmul)\b", self.code):
            return []
        calls = set(re.findall(r"void (\w+)\(const (?:Local|Global)Tensor<\w+> &", self.text))
        own = set(re.findall(r"\b(?:class|struct|void|auto|using)\s+(?:\w+::)*(\w+)", self.code))
        uses = re.finditer(r"(?<=[;{})])\s*(\w+)\s*<", self.code)
        return [(m.start(1), m.start(1), "AscendC::") for m in uses if m[1] in calls - own]

    def _divisions(self) -> list[tuple[int, int, str]]:
        """In the files that have code for the device. See detail/division.h."""
        files = {f for f in self.own_files if mentions(f, rb"(?i)aicore|ascendc\b|__global__")}
        edits = []
        for m in DIVISION.finditer(self.code):
            if m["sign"] and self._places[bisect.bisect(self._starts, m.start()) - 1][0] in files:
                joint = "=" if "=" in m["sign"] else "->*"
                edits.append((m.end(), m.end(), f" ::belay::ascendc::Division() {joint} "))
        return edits

    def edited(self, is_final: bool = True) -> str:
        edits = self._edits + self._qualifiers()
        if is_final:
            edits += [(m.start(), m.end(), "") for m in MARK.finditer(self.code)]
            edits += self._divisions()
        pieces, done = [], 0
        for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
            if start >= done:  # and so in no span that has been replaced
                pieces += [self.text[done:start], text]
                done = end
        return "".join(pieces) + self.text[done:]
