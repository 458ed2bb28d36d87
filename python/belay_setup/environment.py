"""Makes a Python environment in which a client runs on belay, and tests it.

It uses micromamba, mamba or conda, and gets micromamba if there is none. Run it again to go on
after an interruption, to change the version, or after moving belay.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from . import activation, recipes
from .recipes import SetupError

HERE = Path(__file__).parent
STATE = "belay-setup.json"  # marks the folder as ours, and has a digest of each finished step
RATTLER = "py-rattler==0.30.0"
# Another environment's, which would send packages there or hide ours.
FOREIGN_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PIP_TARGET", "PIP_PREFIX", "PIP_USER")


def run(*command: str | Path, **variables: str) -> None:
    kept = {name: text for name, text in os.environ.items() if name not in FOREIGN_VARIABLES}
    status = subprocess.call(command, env={**kept, "PYTHONNOUSERSITE": "1", **variables})
    if status != 0:
        raise SetupError(
            f"`{shlex.join(map(str, command))}` gave status {status}. Its messages are above. "
            "The same `belay setup` will go on from this step."
        )


def find_installer(folder: Path) -> str | Path:
    own = folder / "share/belay-micromamba"
    for name in (
        "micromamba",
        "mamba",
        "conda",
        os.environ.get("CONDA_EXE"),
        own / "bin/micromamba",
    ):
        if name and (found := shutil.which(name)):
            return found
    print("There is no micromamba or conda, so getting micromamba from conda-forge.", flush=True)
    with tempfile.TemporaryDirectory() as client:
        run(sys.executable, "-m", "pip", "install", "--quiet", "--target", client, RATTLER)
        run(sys.executable, HERE / "conda_forge.py", own, "micromamba", PYTHONPATH=client)
    return own / "bin/micromamba"


def install_from_conda(folder: Path, pins: Path) -> None:
    # With this file it counts as an environment, though it is not empty.
    (folder / "conda-meta").mkdir(exist_ok=True)
    (folder / "conda-meta/history").touch()
    channel = "--override-channels", "--channel", "conda-forge"
    run(find_installer(folder), "install", "--yes", "--prefix", folder, *channel, "--file", pins)


def pip(folder: Path, verb: str, *arguments: str | Path, **variables: str) -> None:
    python = folder / "bin/python"
    run(python, "-m", "pip", verb, *arguments, PIP_ROOT_USER_ACTION="ignore", **variables)


def install_from_source(folder: Path, pins: Path) -> None:
    """Builds vllm-ascend as pure Python, and leaves its source, with its tests, in src/."""
    source = folder / "src/vllm-ascend"
    settings = {"SOC_VERSION": "ascend910b1", "COMPILE_CUSTOM_KERNELS": "0"}
    alone = "--no-deps", "--no-build-isolation"
    shutil.rmtree(source, ignore_errors=True)
    with tempfile.TemporaryDirectory() as downloads:
        pip(
            folder, "download", *alone, "--no-binary=:all:", "-d", downloads, "-r", pins, **settings
        )
        with tarfile.open(next(Path(downloads).iterdir())) as archive:
            for member in archive:
                # csrc/ needs the vendor's compiler, and most of it is under the vendor's licence.
                parts = Path(member.name).parts[1:]
                file = archive.extractfile(member) if member.isfile() else None
                if not file or not parts or {"csrc", ".."} & set(parts):
                    continue
                if b"CANN Open" not in (data := file.read()):
                    source.joinpath(*parts).parent.mkdir(parents=True, exist_ok=True)
                    source.joinpath(*parts).write_bytes(data)
    pip(folder, "install", *alone, "--no-compile", source, **settings)
    shutil.rmtree(source / "build", ignore_errors=True)


def install_more(folder: Path, requirements: Path) -> None:
    """pip would take PyPI's CUDA build in place of a PyTorch whose version it dislikes."""
    code = "import importlib.metadata as m; print('torch==' + m.version('torch'))"
    with tempfile.NamedTemporaryFile() as constraints:
        subprocess.call([folder / "bin/python", "-I", "-c", code], stdout=constraints)
        pip(folder, "install", "--constraint", constraints.name, "-r", requirements)


def digest(*parts: object) -> str:
    texts = [part.read_bytes() if isinstance(part, Path) else str(part).encode() for part in parts]
    return hashlib.sha256(b"\0".join(texts)).hexdigest()


@contextlib.contextmanager
def claim(folder: Path) -> Iterator[dict[str, str]]:
    """Gives the state of a folder that is ours, and keeps other runs out of it."""
    path = folder / STATE
    if folder.exists() and not path.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SetupError(
            f"{folder} exists, and `belay setup` did not make it. Name a new or an empty folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(f"another `belay setup` is at work in {folder}") from None
        file.seek(0)
        # A run that was killed as it wrote leaves none, and every step can be done twice.
        state = json.loads(file.read() or "{}")
        try:
            yield state
        finally:
            save(folder, state)


def save(folder: Path, state: dict[str, str]) -> None:
    (folder / STATE).write_text(json.dumps(state, indent=2) + "\n")


def make(
    toolkit: Path, folder: Path, client: str, version: str | None, requirements: list[Path]
) -> None:
    folder = folder.expanduser().absolute()
    if version is not None:
        recipes.find(client, version)
    if ":" in str(folder):
        raise SetupError(f"the folder is {folder}, but PATH cannot hold one with a colon")
    digest(*requirements)  # one that cannot be read is reported before anything is made
    with claim(folder) as state:
        if state.setdefault("client", client) != client:
            raise SetupError(f"{folder} was made for {state['client']}. Name another folder.")
        state["version"] = version or state.get("version", recipes.DEFAULTS[client])
        pins = recipes.find(client, state["version"])

        def wheels(folder: Path, file: Path) -> None:
            pip(folder, "install", "--no-deps", "--no-compile", "-r", file)

        def self_test(folder: Path, file: Path) -> None:
            run(toolkit / "bin/belay", "run", "--", folder / "bin/python", "-B", file, client)

        steps: list[tuple[str, Callable[[Path, Path], None], Path]] = [
            (
                "Installing Python and PyTorch from conda-forge",
                install_from_conda,
                pins / "conda.txt",
            ),
            ("Installing wheels", wheels, pins / "requirements.txt"),
            *(("Building vllm-ascend", install_from_source, it) for it in pins.glob("source.txt")),
            *((f"Installing {it}", install_more, it) for it in requirements),
            ("Testing it", self_test, HERE / "self_test.py"),
        ]
        done = ""
        for number, (title, step, file) in enumerate(steps, 1):
            # A step is done again if one before it has changed, and the test for another toolkit.
            done = digest(done, file, str(toolkit) if step is self_test else "")
            key = f"step {number}"
            if state.get(key) != done:
                print(f"[{number}/{len(steps)}] {title}", flush=True)
                for later in range(number, len(steps) + 1):
                    state.pop(f"step {later}", None)
                save(folder, state)
                step(folder, file)
                state[key] = done
        activation.write(toolkit, folder)
    activate = shlex.quote(str(folder / "bin/activate"))
    print(f"{client} {state['version']} is ready. To use it: source {activate}")
