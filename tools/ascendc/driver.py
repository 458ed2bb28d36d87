"""ascendc-c++: the host's C++ compiler, for files with kernels and `<<<>>>`."""

from __future__ import annotations

import itertools
import re
import sys
import tempfile
from pathlib import Path

from .source import Kernel, Launch, Source, mentions
from .toolchain import BuildError, Toolchain
from .toolchain import run as run_program

USAGE = """usage: ascendc-c++ [OPTION...] FILE...

Compiles and links like c++, and takes its options. Sources may have kernels and <<<>>>.

  --soc=NAME              the chip to compile for; Ascend910B1 by default
  --cce-auto-sync=off     the checker assumes no flags that the compiler would add
  --launch-headers=DIR    write aclrtlaunch_<kernel>.h there
  --cxx=PROGRAM           the host's compiler; $BELAY_CXX or c++ by default"""

SOURCE_SUFFIXES = (".asc", ".cce", ".cpp", ".cc", ".cxx")
SCALAR = re.compile(
    r"((const|signed|unsigned|long|short|int|char|bool|float|double|(std::)?(size_t|u?int\d+_t))\s*)+"
)

LAUNCH_HEADER = """// Written by belay's kernel compiler.
#pragma once

#include <stdint.h>

#include "acl/acl_base.h"

#ifndef ACLRT_LAUNCH_KERNEL
#define ACLRT_LAUNCH_KERNEL(kernel) aclrtlaunch_##kernel
#endif

extern "C" {prototype};
"""


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text("utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")


def description(source: Source, kernel: Kernel, toolchain: Toolchain) -> str:
    """The initialiser of its belay_core_kernel."""
    count = len(kernel.parameters)
    workspace = next((i for i, p in enumerate(kernel.parameters, 1) if p.is_workspace), 0)
    if not workspace and toolchain.defines("HAVE_WORKSPACE"):
        workspace = max(count - toolchain.defines("HAVE_TILING"), 0)
    names = ",".join(parameter.name for parameter in kernel.parameters)
    cube, vector = source.cores(kernel)
    lacks_sync = str(not toolchain.auto_sync).lower()
    return f'{{"{kernel.name}", "{names}", {cube}, {vector}, {workspace}, {lacks_sync}}}'


def _host_type(source: Source, text: str) -> str:
    """A pointer becomes void *, a scalar stays, and a struct is given by its address."""
    if "*" in text:
        return "const void *" if text.startswith("const") else "void *"
    if SCALAR.fullmatch(text):
        return text + " "
    name = re.escape(re.sub(r"\bconst\b|&|\w*::", "", text).strip())
    alias = re.search(
        rf"\busing\s+{name}\s*=([^;]+);|\btypedef\s([^;{{}}]+)\b{name}\s*;"
        rf"|\benum\s+(?:class\s+|struct\s+)?{name}\s*(?::([^;{{]+))?{{",
        source.code,
    )
    if alias and not re.search(rf"\b{name}\b", alias[1] or alias[2] or ""):
        return _host_type(source, " ".join((alias[1] or alias[2] or alias[3] or "int").split()))
    return "const void *"


def _add_launcher(source: Source, kernel: Kernel, headers: Path | None) -> None:
    parameters = "".join(f", {_host_type(source, p.type)}{p.name}_" for p in kernel.parameters)
    arguments = "".join(f", {parameter.name}_" for parameter in kernel.parameters)
    prototype = f"uint32_t aclrtlaunch_{kernel.name}(uint32_t blockDim, void *stream{parameters})"
    source.insert(
        kernel.body.stop,
        f' extern "C" __attribute__((visibility("default"))) {prototype} {{ return '
        f"::belay::ascendc::Queue(&belay_kernel_{kernel.name}, {kernel.name}, blockDim, stream"
        f"{arguments}); }}",
    )
    if headers:
        header = LAUNCH_HEADER.format(prototype=prototype)
        write_if_changed(headers / f"aclrtlaunch_{kernel.name}.h", header)


def _add_model(source: Source, kernel: Kernel) -> None:
    """For aclrtBinaryGetFunction."""
    source.insert(
        kernel.body.stop,
        f' extern "C" __attribute__((visibility("default"))) const belay_core_call '
        f"*belay_call_{kernel.name}() {{ static const auto call = "
        f"::belay::ascendc::ModelOf(&belay_kernel_{kernel.name}, {kernel.name}); return &call; }}",
    )


def _key(source: Source, launch: Launch) -> tuple[str, int, str]:
    return (*source.place(launch.opening.start), launch.kernel)


def _with_host_code(device: Source, host: Source) -> Source:
    """Adds the stretches that only the host's pass sees, where they launch a kernel."""
    seen = {_key(device, launch) for launch in device.launches()}
    unseen = [each.opening.start for each in host.launches() if _key(host, each) not in seen]
    if not unseen:
        return device
    ends = {place: span.stop for place, span in device.lines()}
    before = None
    for is_shared, group in itertools.groupby(host.lines(), lambda line: line[0] in ends):
        lines = list(group)
        (file, line), start, stop = lines[0][0], lines[0][1].start, lines[-1][1].stop
        if is_shared:
            before = lines[-1][0]
        elif before and any(start <= offset < stop for offset in unseen):
            # Flags that enter and leave files would no longer pair up.
            text = re.sub(r'(?m)^(# \d+ ".*") [12]\b', r"\1", host.text[start:stop])
            back = f'\n# {before[1]} "{before[0]}"\n'
            device.insert(ends[before], f'\n# {line} "{file}"\n{text}{back}')
    return Source(device.edited(is_final=False))


def _drop_launch(source: Source, launch: Launch) -> None:
    file, line, name = _key(source, launch)
    place = f'belay_core_line{{"{name}", "{file}", {line}}}'
    source.replace(launch.opening, f" * ::belay::ascendc::DroppedLaunch({place}, ")
    source.replace(launch.closing, ")")


def translate(toolchain: Toolchain, path: Path, headers: Path | None) -> str:
    """A chip's compiler makes a pass for the device and one for the host. This does for both."""
    source = host = Source(run_program(*toolchain.preprocessor(path)))
    if any(mentions(file, rb"__CCE_AICORE__|__DAV_") for file in source.own_files):
        host = Source(run_program(*toolchain.preprocessor(path, "-w", for_device=False)))
        source = _with_host_code(source, host)
    host_launches = {_key(host, launch) for launch in host.launches()}

    kernels = {kernel.name: kernel for kernel in source.kernels()}
    launches = source.launches()
    for launch in launches:
        file, line, name = _key(source, launch)
        if (file, line, name) in host_launches:
            source.replace(launch.opening, f" * ::belay::ascendc::Launch(&belay_kernel_{name}, ")
            source.replace(launch.closing, ")")
            continue
        _drop_launch(source, launch)
        print(
            f"{file}:{line}: warning: {name} is never launched here, since __CCE_AICORE__ is "
            "undefined when host code is compiled",
            file=sys.stderr,
        )
    for kernel in kernels.values():
        if not kernel.is_template:
            _add_launcher(source, kernel, headers)
            if toolchain.defines("BELAY_FATBIN"):
                _add_model(source, kernel)

    declare = (
        'extern "C" __attribute__((visibility("hidden"))) const belay_core_kernel belay_kernel_'
    )
    names = sorted({*kernels, *(launch.kernel for launch in launches)})
    declarations = "struct belay_core_kernel; " + "".join(f"{declare}{name}; " for name in names)
    source.insert(source.text.index("\n") + 1, declarations + "\n")
    definitions = "".join(
        f"\n{declare}{name} __attribute__((weak)) = {description(source, kernel, toolchain)};"
        for name, kernel in kernels.items()
    )
    return source.edited() + definitions + "\n"


def run(root: Path, arguments: list[str]) -> None:
    if not arguments or "--help" in arguments:
        print(USAGE)
        return
    output, headers, links = None, None, True
    inputs, rest = [], []
    words = iter(arguments)
    for word in words:
        if word == "-o":
            output = Path(next(words, ""))
        elif word == "-c":
            links = False
        elif word.startswith("--launch-headers="):
            headers = Path(word.partition("=")[2])
        elif word in ("-MF", "-MT", "-MQ", "-include", "-I", "-isystem", "-iquote", "-D", "-mllvm"):
            rest += [word, next(words, "")]
        elif word.startswith(("-l", "-L", "-Wl,", "-shared", "-rdynamic")) or word[:1] != "-":
            inputs.append(word)
        else:
            rest.append(word)
    toolchain = Toolchain(root, rest)
    sources = [word for word in inputs if word.endswith(SOURCE_SUFFIXES)]
    if not links:
        if not sources or (output and len(sources) > 1):
            raise BuildError(f"-c has {len(sources)} sources, but needs one, or more and no -o")
        for source in map(Path, sources):
            text = translate(toolchain, source, headers)
            toolchain.compile_kernels(text, output or Path(f"{source.stem}.o"))
        return
    with tempfile.TemporaryDirectory() as scratch:
        for number, word in enumerate(inputs):
            if word in sources:
                inputs[number] = f"{scratch}/{number}.o"
                text = translate(toolchain, Path(word), headers)
                toolchain.compile_kernels(text, Path(inputs[number]))
        libraries = toolchain.libraries()
        run_program(
            *toolchain.compiler, *toolchain.options, *inputs, *libraries, "-o", output or "a.out"
        )
