"""The scripts that select belay when an environment is activated, by conda or by bin/activate."""

from __future__ import annotations

import re
import shlex
import subprocess
from pathlib import Path

NOTICE = "# Written by `belay setup`.\n"


def saving(names: list[str]) -> str:
    """An unset variable is saved as nothing, and any other behind an x."""
    return "".join(f'export _belay_{name}="${{{name}+x${name}}}"\n' for name in names)


def restoring(names: list[str]) -> str:
    return "".join(
        f'if [ -n "${{_belay_{name}-}}" ]; then export {name}="${{_belay_{name}#x}}"; '
        f"else unset {name}; fi; unset _belay_{name}\n"
        for name in names
    )


def write(toolkit: Path, folder: Path) -> None:
    belay = toolkit / "bin/belay"
    exports = subprocess.check_output([belay, "env"], text=True)
    # conda manages PATH, so the toolkit's commands are linked into the environment instead.
    names = [name for name in re.findall(r"^export (\w+)=", exports, re.M) if name != "PATH"]
    for command in belay.parent.iterdir():
        link = folder / "bin" / command.name
        if link.is_symlink() or not link.exists():
            link.unlink(missing_ok=True)
            link.symlink_to(command)

    enter, leave = (folder / f"etc/conda/{kind}.d/belay.sh" for kind in ("activate", "deactivate"))
    quoted = shlex.quote(str(belay))
    gone = shlex.quote(f"belay is no longer at {belay}: run `belay setup` on {folder} again")
    scripts = {
        enter: f"""{saving(names)}_belay_path=$PATH
if [ -x {quoted} ]; then eval "$({quoted} env)"; else printf '%s\\n' {gone} >&2; fi
PATH=$_belay_path
unset _belay_path
""",
        leave: restoring(names),
        folder
        / "bin/activate": f"""if [ "$(command -v deactivate)" = deactivate ]; then deactivate; fi
{saving(["PATH"])}export PATH={shlex.quote(str(folder / "bin"))}:"$PATH"
. {shlex.quote(str(enter))}
deactivate() {{
{restoring([*names, "PATH"])}unset -f deactivate
}}
""",
    }
    for path, text in scripts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(NOTICE + text)
