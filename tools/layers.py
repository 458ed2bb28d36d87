"""Checks that each layer of src/ includes only those below it, as docs/architecture.md says.

Usage: python3 -m tools.layers
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the lowest. Folders that share a level may not include each other.
LEVELS = [
    ["base"],
    ["kernels"],
    ["device"],
    ["runtime"],
    ["collective"],
    ["executor"],
    ["ops"],
    ["aclop", "atb", "authoring"],
    ["ascendc"],
    ["check", "trace"],
    ["cli"],
]
LEVEL_OF = {folder: level for level, folders in enumerate(LEVELS) for folder in folders}
OBSERVERS = {"check", "trace"}

# The operator declarations write it without `#` or quotes.
INCLUDE = re.compile(r'\s*(?:#\s*)?include\s+["<]?(?:\.\./)*(?:src/)?(\w+)/')


def faults_in(folder: Path, level: int) -> Iterator[str]:
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        for number, line in enumerate(path.read_text("utf-8", "replace").splitlines(), 1):
            match = INCLUDE.match(line)
            if match and match[1] != folder.name and LEVEL_OF.get(match[1], -1) >= level:
                yield f"{path}:{number}: {folder}/ may not include src/{match[1]}/"
            if folder.name in OBSERVERS and match and "executor/state.h" in line:
                yield f"{path}:{number}: an observer sees executors through executor/observed.h"


def faults() -> Iterator[str]:
    yield from faults_in(Path("include"), 0)
    for folder in sorted(path for path in Path("src").iterdir() if path.is_dir()):
        if folder.name in LEVEL_OF:
            yield from faults_in(folder, LEVEL_OF[folder.name])
        else:
            yield f"{folder}/ has no level in tools/layers.py"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
