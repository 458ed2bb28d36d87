"""Examines the shell's environment and its python3, and says what would stop a program."""

from __future__ import annotations

import ctypes
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata, util
from pathlib import Path
from typing import NamedTuple

from . import recipes


class Verdict(NamedTuple):
    """With a `fix` it is a fault, or if `is_optional` something that only some programs need."""

    text: str
    fix: str = ""
    is_optional: bool = False


def version_of(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


def check_toolkit(toolkit: Path) -> Iterator[Verdict]:
    belay = toolkit / "bin/belay"
    select = f'eval "$({shlex.quote(str(belay))} env)"'
    folders = [Path(it) for it in os.environ.get("LD_LIBRARY_PATH", "").split(":") if it]
    first = next((it.parent for it in folders if (it / "libascendcl.so").exists()), None)
    places = {name: os.environ.get(name) for name in ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME")}
    places["LD_LIBRARY_PATH"] = str(first) if first else None
    strangers = {
        name: it for name, it in places.items() if it and Path(it).resolve() != toolkit.resolve()
    }
    for name, place in strangers.items():
        yield Verdict(f"{name} leads to another toolkit first: {place}", select)
    if not all(places.values()):
        yield Verdict(
            "this shell has not selected belay, so programs need `belay run`", select, True
        )
    elif not strangers:
        yield Verdict(f"the toolkit is {toolkit}")
    started = subprocess.run([belay, "run", "--", "true"], capture_output=True, text=True)
    if started.returncode != 0:
        said = started.stderr.strip().replace("belay: ", "", 1)
        setting = re.search(r"\b(BELAY|ASCEND|ACLNN)_\w+", said)
        yield Verdict(said, f"unset {setting[0]}" if setting else "belay info")


def check_pytorch() -> Iterator[Verdict]:
    setup = "belay setup pytorch ~/npu"
    torch, wheel = version_of("torch"), version_of("torch-npu")
    spec = util.find_spec("torch")
    if not (torch and spec and spec.origin):
        yield Verdict(f"{sys.executable} has no PyTorch", setup, not wheel)
        return
    # Importing it would load torch-npu, which may be the very thing that fails.
    text = Path(spec.origin).with_name("version.py").read_text()
    built_for = re.search(r"^(cuda|hip)\b.*= *['\"]", text, re.M)
    release, known = recipes.release_of(torch), recipes.versions("pytorch")
    if built_for:
        kind = built_for[1].upper()
        yield Verdict(f"PyTorch {torch} is a {kind} build, which torch-npu refuses", setup)
    elif release not in known:
        yield Verdict(f"PyTorch is {torch}, but belay is tested with {', '.join(known)}", setup)
    elif recipes.release_of(wheel) != release:
        pins = (recipes.find("pytorch", release) / "requirements.txt").read_text()
        wanted = re.findall(r"^torch-npu\S+", pins, re.M)[0]
        found = f"torch-npu {wheel} does not match it" if wheel else "there is no torch-npu"
        install = f"{shlex.quote(sys.executable)} -m pip install --no-deps {wanted}"
        yield Verdict(f"PyTorch is {torch}, but {found}", install)
    else:
        yield Verdict(f"PyTorch {torch} is a CPU build, and torch-npu {wheel} matches it")


def check_vllm() -> Iterator[Verdict]:
    setup, known = "belay setup vllm ~/vllm", recipes.versions("vllm")
    vllm, plugin = version_of("vllm"), version_of("vllm-ascend")
    if not (vllm or plugin):
        return
    found = f"vLLM is {vllm or 'missing'} and vllm-ascend {plugin or 'missing'}"
    if recipes.release_of(vllm) == recipes.release_of(plugin) in known:
        yield Verdict(found)
    else:
        yield Verdict(f"{found}, but belay is tested with both at {', '.join(known)}", setup)
    for package in filter(version_of, ("triton", "triton-ascend")):
        remove = f"{shlex.quote(sys.executable)} -m pip uninstall {package}"
        yield Verdict(f"with {package}, vllm-ascend would use kernels that need an NPU", remove)


def loads(name: str) -> bool:
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True


def check_system() -> Iterator[Verdict]:
    chosen = os.environ.get("BELAY_LAPACK", "").strip()
    lapacks = [chosen] if chosen else ["liblapack.so.3", "libopenblas.so.0"]
    needs = (
        ("LAPACK", any(map(loads, lapacks)), "factorizations such as qr", "liblapack3"),
        ("UCX", loads("libucp.so.0"), "a second rank", "libucx0"),
        ("libdw", loads("libdw.so.1"), "lines of C and C++ in findings", "libdw1"),
        ("a C++ compiler", shutil.which("c++"), "Ascend C kernels", "g++"),
        ("CMake", shutil.which("cmake"), "operator projects", "cmake"),
    )
    for name, is_present, use, package in needs:
        if is_present:
            yield Verdict(f"{name} is there, for {use}")
        elif name == "LAPACK" and chosen:
            yield Verdict(f"BELAY_LAPACK is {chosen}, which does not load", "unset BELAY_LAPACK")
        else:
            yield Verdict(f"{name} is missing, for {use}", f"sudo apt install {package}", True)


def report(toolkit: Path) -> int:
    verdicts = [*check_toolkit(toolkit), *check_pytorch(), *check_vllm(), *check_system()]
    for text, fix, is_optional in verdicts:
        print(f"{'ok' if not fix else 'note' if is_optional else 'fault':7}{text}")
        if fix:
            print(f"{'':7}fix: {fix}")
    return int(any(verdict.fix and not verdict.is_optional for verdict in verdicts))
