"""The commands ascendc-c++, msopgen and belay-ascendc."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from . import driver, installer, project, scaffold
from .toolchain import BuildError, Toolchain


def _project_tool(root: Path, arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("belay-ascendc", description="Works on operator projects.")
    commands = parser.add_subparsers(dest="command", required=True)
    build = commands.add_parser("build", help="build projects into one libcust_opapi.so")
    build.add_argument("folders", nargs="*", type=Path, help="each has op_host and op_kernel")
    build.add_argument("--output", type=Path, required=True, help="the folder that gets op_api")
    build.add_argument("--work", type=Path, required=True, help="the folder for objects")
    build.add_argument("--host", type=Path, action="append", default=[], help="a host source")
    build.add_argument("--kernel", action="append", default=[], metavar="OPERATOR=FILE")
    build.add_argument("--keep-going", action="store_true", help="leave out kernels that fail")
    build.add_argument("--static", action="store_true", help="add a static library, for CMake")
    pack = commands.add_parser("pack", help="make an installer of a built package")
    pack.add_argument("package", type=Path)
    pack.add_argument("folder", type=Path)
    new = commands.add_parser("new", help="write a working project")
    new.add_argument("name")

    # What follows `--` is for the compiler.
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:end])
    if options.command == "build":
        named = {name: Path(file) for name, _, file in (k.partition("=") for k in options.kernel)}
        sources = project.Sources.find(options.folders, options.host, named)
        toolchain = Toolchain(root, arguments[end + 1 :])
        project.build(
            toolchain, sources, options.work, options.output, options.keep_going, options.static
        )
    elif options.command == "pack":
        installer.write(options.package, options.folder)
    else:
        scaffold.new_operator(options.name)


def _msopgen(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("msopgen", description="Writes an operator project.")
    parser.add_argument("action", choices=["gen"])
    parser.add_argument("-i", "--input", type=Path, required=True, help="its description in JSON")
    parser.add_argument("-c", "--compute_unit", required=True, help="as in ai_core-Ascend910B1")
    parser.add_argument("-out", "--output", type=Path, default=Path())
    parser.add_argument("-lan", "--language", choices=["cpp"], default="cpp")
    parser.add_argument("-f", "--framework", help="disregarded: the result is an aclnn operator")
    options = parser.parse_args(arguments)
    chip = options.compute_unit.split(",")[0].rpartition("-")[2]
    scaffold.from_description(options.input, chip, options.output)


def main(root: Path, command: str, arguments: list[str]) -> int:
    try:
        if command == "ascendc-c++":
            driver.run(root, arguments)
        elif command == "msopgen":
            _msopgen(arguments)
        else:
            _project_tool(root, arguments)
    except (BuildError, OSError) as error:
        print(f"{command}: {error}", file=sys.stderr)
        return 1
    return 0
