"""python3 -m tools.opgen sources DIR | docs [--check]"""

from __future__ import annotations

import argparse
import re
import sys
from collections import defaultdict
from pathlib import Path

from . import emit, emit_chips
from .chips import Limits, read_limits
from .model import Declarations, Operator
from .parse import ROOT, SOURCE, DeclarationError, operators_of, parse_all

DOCS = ROOT / "docs"
GROUPS = ("math", "nn", "cv", "transformer")


def is_current(path: Path, text: str) -> bool:
    return path.exists() and path.read_text(encoding="utf-8") == text


def write(path: Path, text: str) -> None:
    """Leaves an unchanged file alone, so that nothing is rebuilt for it."""
    if not is_current(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def write_sources(files: list[Declarations], limits: Limits, directory: Path) -> None:
    operators = operators_of(files)
    write(directory / "ops" / "table.c", emit.table(operators))
    for file in files:
        write(directory / f"{file.path.relative_to(SOURCE)}.c", emit.source(file, limits))

    by_header: dict[str, list[Operator]] = defaultdict(list)
    for operator in operators:
        for name in operator.block.headers:
            by_header[name].append(operator)
    folder = directory / "include" / "aclnnop"
    # The toolkit's aclnnop folder is this one, so the few hand-written headers go into it too.
    headers = {
        folder / path.name: path.read_text(encoding="utf-8")
        for path in (ROOT / "include" / "aclnnop").glob("*.h")
    }
    for name, members in by_header.items():
        headers[folder / f"aclnn_{name}.h"] = emit.header(name, members)
    names = sorted(path.name for path in headers)
    # Older samples look in level2/. No public list says which group an operator is in.
    headers |= {folder / "level2" / name: emit.umbrella([name]) for name in names}
    headers |= {folder / f"aclnn_ops_{group}.h": emit.umbrella(names) for group in GROUPS}
    for stale in set(folder.rglob("aclnn_*.h")) - set(headers):
        stale.unlink()
    for path, text in headers.items():
        write(path, text)


def write_docs(files: list[Declarations], limits: Limits, only_check: bool) -> None:
    differences = re.sub(
        re.escape(emit_chips.EVIDENCE_HEAD) + r"(\|.*\n)*",
        emit_chips.evidence_table(limits),
        (DOCS / "differences.md").read_text(encoding="utf-8"),
    )
    pages = {DOCS / "operators.md": emit.docs(files, limits), DOCS / "differences.md": differences}
    for path, text in pages.items():
        if only_check and not is_current(path, text):
            raise DeclarationError(f"{path} is out of date: run python3 -m tools.opgen docs")
        write(path, text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="opgen", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("sources").add_argument("directory", type=Path)
    commands.add_parser("docs").add_argument("--check", action="store_true")
    options = parser.parse_args()
    try:
        files = parse_all()
        limits = read_limits(operators_of(files))
        if options.command == "sources":
            write_sources(files, limits, options.directory)
        else:
            write_docs(files, limits, options.check)
    except DeclarationError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
