"""Reads the commands and programs of the manual, for the tests that run them."""

import re
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    text = (SOURCE / page).read_text()
    return [code for language, code in FENCE.findall(text) if language in languages]


def steps(page):
    """Each command of the page's consoles, with the lines that it is shown to print."""
    found = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks(page, "console")), re.M)
    assert found, f"{page} has no commands"
    return [(line, [it for it in shown.splitlines() if it != "..."]) for line, shown in found]


def compare(shown, result, folder):
    """A step ends with 66 if it shows a finding. Its paths are relative to its `folder`."""
    output = result.stdout + (result.stderr or "")
    has_finding = any(re.match(r"belay: [a-z-]+: ", line) for line in shown)
    assert result.returncode == (66 if has_finding else 0), output
    lines = output.replace(f"{folder}/", "").splitlines()
    for line in shown:
        assert line in lines, f"the page shows {line!r}, but the output is:\n{output}"
