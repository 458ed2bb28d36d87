"""What each client's environment holds: the files in pins/CLIENT-VERSION/.

conda.txt is for conda-forge: torch-npu refuses a CUDA build of PyTorch, which is what PyPI serves.
requirements.txt is for pip, and is installed without dependencies, which would bring that build.
source.txt, if there is one, names a package to build from its source.
"""

from __future__ import annotations

import re
from pathlib import Path

PINS = Path(__file__).with_name("pins")
DEFAULTS = {"pytorch": "2.12", "vllm": "0.23"}


class SetupError(Exception):
    pass


def versions(client: str) -> list[str]:
    return sorted(path.name.partition("-")[2] for path in PINS.glob(f"{client}-*"))


def release_of(version: str) -> str:
    """2.12 for 2.12.0.post2."""
    return ".".join(re.findall(r"\d+", version)[:2])


def find(client: str, version: str) -> Path:
    if release_of(version) not in versions(client):
        known = ", ".join(versions(client))
        raise SetupError(f"--version is {version!r}, but for {client} must be one of {known}")
    return PINS / f"{client}-{release_of(version)}"
