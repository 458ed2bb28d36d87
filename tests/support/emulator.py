"""Starts the programs of a cross build, which the system itself cannot, through scripts.

In a native build these functions change nothing.
"""

import os
import shlex
import tempfile
from pathlib import Path

# cmake/emulator.cmake writes this in a cross build.
EMULATOR = Path(os.environ.get("BELAY_BUILD", os.devnull)).absolute() / "cross/emulator"
SCRIPTS = tempfile.TemporaryDirectory() if EMULATOR.exists() else None


def machine(path):
    """The processor that an ELF program is for, or None for anything else."""
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):
        return None
    with open(path, "rb") as file:
        header = file.read(20)
    return header[18:] if header.startswith(b"\x7fELF") else None


def write_script(path, shell_word):
    path.write_text(f'#!/bin/sh\nexec {shlex.quote(str(EMULATOR))} {shell_word} "$@"\n')
    path.chmod(0o755)
    return path


def runnable(program, folder="."):
    """`program`, or a script that stands in for it. A relative path starts at `folder`."""
    if SCRIPTS is None:
        return program
    path = Path(folder, program).absolute()
    if machine(path) in (None, machine("/bin/sh")):
        return program
    return write_script(Path(tempfile.mkdtemp(dir=SCRIPTS.name), path.name), shlex.quote(str(path)))


def make_runnable(folder):
    """Puts scripts in place of a folder's programs, and gives the folder that those are now in."""
    if SCRIPTS is None:
        return folder
    moved = folder.rename(folder.with_name("emulated"))
    folder.mkdir()
    for program in moved.iterdir():
        beside = f'"$(dirname "$(readlink -f "$0")")/../emulated/{program.name}"'
        write_script(folder / program.name, beside)
    return moved
