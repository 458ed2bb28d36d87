"""Builds operator projects into libcust_opapi.so.

The host code is compiled and run once, to say what it defines. Each kernel is then compiled for
each combination of types that changes its text.
"""

from __future__ import annotations

import hashlib
import itertools
import os
import re
import shlex
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import definitions, emit
from .definitions import Operator, snake_case
from .driver import description, write_if_changed
from .source import Kernel, Source, split_list
from .toolchain import BuildError, Toolchain, combine, run

MAX_TEMPLATE_INSTANCES = 1024


@dataclass(frozen=True)
class Sources:
    host: list[Path]
    api: list[Path]  # hand-written aclnn functions, with their headers
    kernel_folders: list[Path]
    named_kernels: dict[str, Path]

    @staticmethod
    def find(folders: list[Path], host: list[Path], kernels: dict[str, Path]) -> Sources:
        def matching(*patterns: str) -> list[Path]:
            return sorted(p.resolve() for f in folders for each in patterns for p in f.glob(each))

        for folder in folders:
            if not (folder / "op_host").is_dir():
                raise BuildError(f"{folder} has no folder op_host")
        return Sources(
            matching("op_host/*.cpp", "op_host/*.cc") + [path.resolve() for path in host],
            matching("op_host/op_api/*.cpp", "op_host/op_api/*.h", "op_api/*.cpp", "op_api/*.h"),
            matching("op_kernel"),
            kernels,
        )

    def kernel_of(self, op: Operator) -> Path:
        name = op.settings.get("opFile.value", snake_case(op.name)) + ".cpp"
        named = [self.named_kernels[op.name]] if op.name in self.named_kernels else []
        for path in named + [folder / name for folder in self.kernel_folders]:
            if path.is_file():
                return path
        raise BuildError(f"there is no file {named[0] if named else f'op_kernel/{name}'}")


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode("utf-8", "backslashreplace")).hexdigest()[:16]


def _make(command: Sequence[str], work: Path, name: str) -> Path:
    """Runs a compiler, unless what it made before is newer than all that it read."""
    output = work / f"{_digest(command)}-{name}"
    record = output.with_name(f"{output.name}.d")
    try:
        read = shlex.split(record.read_text().replace("\\\n", " ").replace("$$", "$"))[1:]
        if max(Path(path).stat().st_mtime_ns for path in read) < output.stat().st_mtime_ns:
            return output
    except (OSError, ValueError):
        pass
    run(*command, "-MD", "-MT", "it", "-MF", record, "-o", output)
    return output


def _template_instances(source: Source) -> list[list[str]]:
    """Takes ASCENDC_TPL_SEL out of the source, and gives each list of arguments that it selects."""

    def parts(call: str) -> tuple[str, list[str]]:
        name, _, rest = call.partition("(")
        return name.strip(), split_list(rest.rpartition(")")[0], "()")

    def values(name: str, given: list[str]) -> list[str]:
        if name != "ASCENDC_TPL_UINT_SEL":
            return given[1:]
        if given[1] == "ASCENDC_TPL_UI_LIST":
            return given[2:]
        end = 3 + 2 * int(given[2], 0)
        bounds = [int(text, 0) for text in given[3:end]]
        ranges = [range(low, high + 1) for low, high in zip(bounds[::2], bounds[1::2])]
        return [
            str(value) for each in ranges for value in each[: MAX_TEMPLATE_INSTANCES + 1]
        ] + given[end:]

    instances: list[list[str]] = []
    for start in re.finditer(r"\b__belay_selections\s*\(", source.code):
        end = source.closing(start.end() - 1) + 1
        source.replace(range(start.start(), end), "")
        for selection in parts(source.code[start.start() : end])[1]:
            try:
                choices = [parts(choice) for choice in parts(selection)[1]]
                lists = [
                    values(*each) for each in choices if not re.search("STRUCT|KERNEL", each[0])
                ]
            except (ValueError, IndexError):
                raise source.fail(start.start(), "the ranges here must be plain numbers") from None
            instances += map(
                list, itertools.islice(itertools.product(*lists), MAX_TEMPLATE_INSTANCES + 1)
            )
        if len(instances) > MAX_TEMPLATE_INSTANCES:
            raise source.fail(start.start(), f"this selects over {MAX_TEMPLATE_INSTANCES} kernels")
    return instances


def _entry(source: Source, kernel: Kernel, op: Operator, name: str) -> str:
    enter = f"::belay::ascendc::Enter<{len(op.ports) + 2}>"
    instances = [", ".join(arguments) for arguments in _template_instances(source)]
    body = f"{enter}({kernel.name}, values);"
    if kernel.is_template:
        body = "".join(
            f"if (belay_core_has_tiling_key(::belay::ascendc::TemplateKey({arguments}))) "
            f"return {enter}({kernel.name}<{arguments}>, values); "
            for arguments in instances
        )
        file, line = source.place(kernel.body.start)
        body += (
            f'const belay_core_line at = {{"{kernel.name}", "{file}", {line}}}; '
            'belay_core_assertion_failed(&at, "ASCENDC_TPL_SEL has the tiling key");'
        )
    return f' extern "C" void {name}(void (*)(), void *const *values) {{ {body} }}'


class Builder:
    def __init__(self, toolchain: Toolchain, sources: Sources, work: Path) -> None:
        self.toolchain = toolchain
        self.sources = sources
        self.work = work
        folders = {path.parent for path in sources.host + sources.api} | {*sources.kernel_folders}
        self._folders = sorted(folders)

    def _siblings(self, source: Path) -> list[str]:
        """A project's two sides include each other's headers by name alone."""
        project = (
            source.parent.parent.parent if source.parent.name == "op_api" else source.parent.parent
        )
        return [f"-I{folder}" for folder in self._folders if project in folder.parents]

    def compile_host(self, source: Path) -> Path:
        tools = self.toolchain
        command = [*tools.compiler, *tools.options, *tools.preprocessing, *self._siblings(source)]
        command += [
            *tools.includes(),
            "-std=c++17",
            "-fPIC",
            "-fvisibility=hidden",
            "-Wno-narrowing",
        ]
        return _make([*command, "-c", str(source)], self.work, f"{source.stem}.o")

    def link(self, objects: list[Path], output: Path, *options: str) -> None:
        tools = self.toolchain
        run(*tools.compiler, *tools.options, *options, *objects, *tools.libraries(), "-o", output)

    def compile_kernel(self, op: Operator) -> tuple[str, list[str]]:
        """Gives its description, and the entry point for each combination."""
        op.check()
        path = self.sources.kernel_of(op)
        prelude = self.work / f"{snake_case(op.name)}_tiling_data.h"
        write_if_changed(prelude, emit.kernel_prelude(op))
        described, entries = "", []
        for combination in range(op.combination_count):
            options = [*emit.type_macros(op, combination), "-include", str(prelude)]
            command = self.toolchain.preprocessor(path, *options, *self._siblings(path))
            text = _make(command, self.work, f"{path.stem}.ii").read_text(
                "utf-8", "surrogateescape"
            )
            source = Source(text)
            kernels = source.kernels()
            wanted = op.settings.get("opInterface.value", snake_case(op.name))
            kernel = next((k for k in kernels if k.name == wanted or len(kernels) == 1), None)
            if not kernel:
                raise BuildError(f"{path} has no kernel called {wanted}")
            described = description(source, kernel, self.toolchain)
            entry = f"belay_entry_{_digest(text, self.toolchain.compiler, self.toolchain.options)}"
            entries.append(entry)
            if not self.object_of(entry).exists():
                for launch in source.launches():  # an operator's kernel file has no host pass
                    end = source.closing(source.code.index("(", launch.closing.stop))
                    source.replace(range(launch.opening.start, end + 1), "")
                source.insert(kernel.body.stop, _entry(source, kernel, op, entry))
                self.toolchain.compile_kernels(source.edited(), self.object_of(entry), entry)
        return described, entries

    def object_of(self, entry: str) -> Path:
        return self.work / f"{entry}.o"


def _archive(toolchain: Toolchain, objects: list[Path], work: Path, lib: Path, name: str) -> None:
    """It has one member, since nothing refers to the objects that register tiling functions."""
    member, archive = work / "package.o", lib / f"lib{name}.a"
    combine(objects, member, lambda symbol, _: symbol.startswith("aclnn"))
    archive.unlink(missing_ok=True)
    run("ar", "rcs", archive, member)
    (lib / "cmake" / name).mkdir(parents=True, exist_ok=True)
    config = emit.cmake_package(name, toolchain.root)
    write_if_changed(lib / "cmake" / name / f"{name}-config.cmake", config)


def build(
    toolchain: Toolchain, sources: Sources, work: Path, output: Path, keep_going: bool, static: bool
) -> None:
    work, api = work.resolve(), output / "op_api"
    for folder in (work, api / "lib", api / "include"):
        folder.mkdir(parents=True, exist_ok=True)
    builder = Builder(toolchain, sources, work)
    here = Path(__file__).parent
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or len(os.sched_getaffinity(0)))
    with ThreadPoolExecutor(jobs) as pool:
        own = [path for path in sources.api if path.suffix == ".cpp"]
        describer, *objects = pool.map(
            builder.compile_host, [here / "describe.cpp", *sources.host, *own]
        )
        builder.link([describer, *objects[: len(sources.host)]], work / "describe")
        operators = definitions.parse(run(work / "describe", toolchain.unit))
        for op in operators:
            if toolchain.unit not in op.chips:
                print(
                    f'{op.name} is left out: it has no AddConfig("{toolchain.unit}")',
                    file=sys.stderr,
                )
        builds = [
            (op, pool.submit(builder.compile_kernel, op))
            for op in operators
            if toolchain.unit in op.chips
        ]

    code, entries = [], set()
    own_headers = {
        path.name: path for path in sources.api if re.fullmatch(r"aclnn_.*\.h", path.name)
    }
    for op, result in builds:
        try:
            kernel, own_entries = result.result()
        except BuildError as error:
            if not keep_going:
                raise BuildError(f"{op.name}: {error}") from None
            print(f"{op.name} is left out: {error}", file=sys.stderr)
            continue
        name = f"aclnn_{snake_case(op.name)}.h"
        code.append(emit.api(op, kernel, own_entries, name in own_headers))
        entries.update(own_entries)
        if name not in own_headers:
            write_if_changed(api / "include" / name, emit.header(op))
    if not code:
        raise BuildError(f"no operator was built for {toolchain.unit}")
    for name, path in own_headers.items():
        (api / "include" / name).write_bytes(path.read_bytes())

    write_if_changed(work / "api.cpp", "\n".join([emit.API_PRELUDE, *code]))
    objects += [builder.compile_host(work / "api.cpp"), *map(builder.object_of, sorted(entries))]
    write_if_changed(work / "exports.map", "{ global: aclnn*; belay_project_*; local: *; };\n")
    # Plans and the registry point into it, so it must never be unloaded.
    options = f"-Wl,-z,nodelete,-soname,libcust_opapi.so,--version-script,{work / 'exports.map'}"
    builder.link(objects, api / "lib/libcust_opapi.so", "-shared", options)
    if static:
        _archive(toolchain, objects, work, api / "lib", output.resolve().name)
