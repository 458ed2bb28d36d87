"""Packs a built package as custom_opp_<system>_<machine>.run, which installs itself."""

from __future__ import annotations

import base64
import io
import platform
import re
import shlex
import tarfile
from pathlib import Path

from .toolchain import BuildError

SCRIPT = """#!/bin/sh
# Installs an operator package in $ASCEND_OPP_PATH, or in the folder of --install-path=.
set -eu
vendor={vendor}
root=${{ASCEND_OPP_PATH:-}}
for argument; do
  case $argument in
    --install-path=*) root=${{argument#*=}} ;;
    --quiet) ;;
    *) echo "usage: $0 [--install-path=FOLDER] [--quiet]" >&2; exit 2 ;;
  esac
done
if [ -z "$root" ]; then
  echo "$0: ASCEND_OPP_PATH is not set, and there is no --install-path=" >&2
  exit 1
fi
mkdir -p -- "$root/vendors"
sed '1,/^exit 0$/d' "$0" | base64 -d | tar -xz --no-same-owner -C "$root/vendors"
# Clients search the vendors in this order.
list=$root/vendors/config.ini
others=$(sed -n 's/^load_priority=//p' "$list" 2>/dev/null | tr , '\\n' | grep -vxF "$vendor" || :)
echo "load_priority=$(printf '%s\\n' "$vendor" ${{others:+"$others"}} | paste -sd, -)" >"$list"
echo "installed $root/vendors/$vendor"
exit 0
"""


def _system() -> str:
    release = Path("/etc/os-release")
    name = re.search(r'(?m)^ID="?(\w+)', release.read_text() if release.exists() else "")
    return name[1] if name else "linux"


def write(package: Path, folder: Path) -> None:
    if not (package / "op_api/lib/libcust_opapi.so").is_file():
        raise BuildError(f"{package} has no op_api/lib/libcust_opapi.so")
    vendor = package.resolve().name
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1) as tar:
        tar.add(package, vendor)
    path = folder / f"custom_opp_{_system()}_{platform.machine()}.run"
    script = SCRIPT.format(vendor=shlex.quote(vendor))
    path.write_bytes(script.encode() + base64.encodebytes(archive.getvalue()))
    path.chmod(0o755)
