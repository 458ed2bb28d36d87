"""Usage: man_page.py VERSION OUTPUT

Writes belay(1). Its commands and settings are the tables of the manual, so each stands once.
"""

import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]


def rows(page: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row of each table of a page, by column, with the heading above it."""
    heading = ""
    columns: list[str] = []
    for line in (SOURCE / "docs" / page).read_text(encoding="utf-8").splitlines():
        cells = [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        if line.startswith("#"):
            heading = line.lstrip("# ")
        if not line.startswith("|"):
            columns = []
        elif not columns:
            columns = cells
        elif not line.startswith("|-"):
            yield heading, dict(zip(columns, cells))


def roff(markdown: str) -> str:
    text = re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", markdown).replace("\\", r"\e")
    text = re.sub(r"`([^`]+)`", lambda code: r"\fB" + code[1].replace("-", r"\-") + r"\fR", text)
    # A line that starts with a full stop or an apostrophe would be a request.
    return r"\&" + text


def entry(term: str, *sentences: str) -> str:
    lines = [roff(sentence[0].upper() + sentence[1:] + ".") for sentence in sentences if sentence]
    return "\n".join([".TP", roff(term), *lines])


def commands() -> Iterator[str]:
    for _, row in rows("toolkit.md"):
        if "Command" in row:
            yield entry(row["Command"], row["What it does"])


def settings() -> Iterator[str]:
    section = ""
    for heading, row in rows("settings.md"):
        if "Meaning" not in row or "Variable" not in row:
            continue
        if heading != section:
            section = heading
            yield f".SS {heading}"
        term = ", ".join(filter(None, (row.get("Option"), row["Variable"])))
        default = row.get("Default", "")
        yield entry(term, row["Meaning"], default and f"Default: {default}")


def main() -> None:
    version, output = sys.argv[1:]
    moment = time.gmtime(int(os.environ.get("SOURCE_DATE_EPOCH") or time.time()))
    fields = {
        "VERSION": version,
        "DATE": time.strftime("%Y-%m-%d", moment),
        "COMMANDS": "\n".join(commands()),
        "SETTINGS": "\n".join(settings()),
    }
    template = (SOURCE / "packaging/belay.1.in").read_text(encoding="utf-8")
    text = re.sub(r"@(\w+)@", lambda field: fields[field[1]], template)
    Path(output).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
