"""The host's compiler and binutils, with the options that kernels need."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

# A pattern for the names of a chip, its name in AddConfig, and its value of __CCE_AICORE__.
CHIPS = (
    (r"ascend910_93\w*|a3", "ascend910_93", 220),
    (r"ascend910b(\d.*)?|a2|dav-2201|dav-c220.*", "ascend910b", 220),
    (r"ascend310p\d?|310p|dav-2002", "ascend310p", 200),
    (r"ascend310b\d?|310b|dav-3002", "ascend310b", 300),
    (r"ascend910\w*|910a|dav-1001", "ascend910", 100),
)

# Options whose value may be the next argument.
PREPROCESSOR_OPTIONS = ("-I", "-D", "-U", "-isystem", "-iquote", "-include", "-MF", "-MT", "-MQ")

# A chip's compiler fuses no arithmetic here, and kernels cast pointers freely.
KERNEL_OPTIONS = ("-std=c++17", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing", "-fwrapv")
FORCED_HEADERS = ("launch.h", "division.h", "division_trap.h")


class BuildError(Exception):
    """Its text is for the user."""


def run(*command: str | Path, text: str | None = None) -> str:
    """Gives a program's output. Its messages go to the user."""
    result = subprocess.run(
        [str(word) for word in command],
        input=text,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        errors="surrogateescape",
    )
    if result.returncode != 0:
        raise BuildError(f"{Path(command[0]).name} ended with status {result.returncode}")
    return result.stdout


def combine(objects: Sequence[Path], output: Path, exports: Callable[[str, str], bool]) -> None:
    """Links them into one object. `exports` is given each symbol's name, and its kind in nm."""
    names = output.with_name(f"{output.name}.private")
    try:
        run("ld", "-r", "--force-group-allocation", *objects, "-o", output)
        symbols = [line.split()[:2] for line in run("nm", "-P", output).splitlines()]
        private = [name for name, kind in symbols if kind in "TWVuDBR" and not exports(name, kind)]
        names.write_text("".join(f"{name}\n" for name in private or ["-"]))
        # A unique symbol can become local only by way of weak.
        run("objcopy", f"--weaken-symbols={names}", output)
        run("objcopy", f"--localize-symbols={names}", output)
    except BaseException:
        output.unlink(missing_ok=True)
        raise
    finally:
        names.unlink(missing_ok=True)


def find_chip(name: str) -> tuple[str, int]:
    for pattern, unit, version in CHIPS:
        if re.fullmatch(pattern, name.lower()):
            return unit, version
    raise BuildError(f"the chip is {name}, but must be one such as Ascend910B1 or Ascend310P3")


class Toolchain:
    """Takes its own options out of `arguments`. The others are the host compiler's."""

    def __init__(self, root: Path, arguments: Sequence[str]) -> None:
        self.root = root
        self.compiler = shlex.split(os.environ.get("BELAY_CXX", "c++"))
        self.unit, self.version = find_chip("A2")
        self.auto_sync = True
        self.preprocessing: list[str] = []
        self.options: list[str] = []
        words = iter(arguments)
        for word in words:
            name, _, value = word.partition("=")
            if name == "--cxx":
                self.compiler = [value]
            elif name in ("--soc", "--npu-arch", "--npu-soc", "--cce-aicore-arch"):
                self.unit, self.version = find_chip(value) if value else (self.unit, self.version)
            elif name == "--cce-auto-sync":
                self.auto_sync = value != "off"
            elif word in PREPROCESSOR_OPTIONS:
                self.preprocessing += [word, next(words, "")]
            elif word.startswith((*PREPROCESSOR_OPTIONS, "-M")):
                self.preprocessing.append(word)
            elif word == "-mllvm":
                next(words, "")
            elif not word.startswith(("--cce-", "-xasc", "-xcce")):
                self.options.append(word)

    def defines(self, macro: str) -> bool:
        pattern = rf"(-D)?{macro}(=.*)?"
        return any(re.fullmatch(pattern, word) for word in self.preprocessing)

    def includes(self) -> list[str]:
        folders = ("include", "include/ascendc", "include/aclnn")
        return [word for folder in folders for word in ("-isystem", str(self.root / folder))]

    def libraries(self) -> list[str]:
        folder = self.root / "lib64"
        return [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lascendcl", "-lnnopbase", "-lbelay"]

    def preprocessor(self, source: Path, *extra: str, for_device: bool = True) -> list[str]:
        """The command that prints `source` as one of a chip's two passes would see it."""
        device = [f"-D__CCE_AICORE__={self.version}", f"-D__DAV_C{self.version}__"]
        return [
            *self.compiler,
            *KERNEL_OPTIONS,
            *self.options,
            *self.preprocessing,
            *self.includes(),
            "-DBELAY_ASCENDC_COMPILER",
            f"-DBELAY_AICORE_VERSION={self.version}",
            *(device if for_device else []),
            *(word for header in FORCED_HEADERS for word in ("-include", f"detail/{header}")),
            *extra,
            *("-E", "-x", "c++", str(source)),
        ]

    def compile_kernels(self, text: str, output: Path, only_export: str | None = None) -> None:
        """On a chip each file is a program of its own, so two may use one name for different
        classes. Hence the object keeps its inline functions to itself."""
        draft = output.with_name(f"{output.name}.draft")
        command = [*self.compiler, *KERNEL_OPTIONS, *self.options, "-Wno-narrowing", "-fno-lto"]
        command.append("-fsanitize=integer-divide-by-zero")  # see division_trap.h
        try:
            run(*command, "-c", "-x", "c++-cpp-output", "-", "-o", draft, text=text)
            if only_export:
                combine([draft], output, lambda name, _: name == only_export)
            else:
                combine([draft], output, lambda _, kind: kind != "W")
        finally:
            draft.unlink(missing_ok=True)
