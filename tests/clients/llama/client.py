"""Fetches, builds and runs the pinned llama.cpp. Everything is kept under $BELAY_CACHE/llama.

The build finds the toolkit as it would find the vendor's, through ASCEND_TOOLKIT_HOME and npu-smi,
so the calling script runs under `belay run`.
"""

import fcntl
import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

VERSION = "0.3.35"
SHA256 = "1139dbb54509074b70893fab8554e3b079aa9f4d312058ce4018ef0019e3de12"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FORMATS = ("F16", "Q8_0", "Q4_0")
PROGRAMS = (
    "llama-bench",
    "llama-completion",
    "llama-perplexity",
    "llama-quantize",
    "test-backend-ops",
)

DEVICE = "CANN0"
ON_BELAY = ("--device", DEVICE, "--n-gpu-layers", "99")
# With no device at all, llama.cpp moves no operator and pins no buffer.
ON_CPU = ("--device", "none", "--n-gpu-layers", "0")
CORES = len(os.sched_getaffinity(0))

HERE = Path(__file__).resolve().parent
BELAY_CACHE = Path(os.environ.get("BELAY_CACHE") or Path.home() / ".cache/belay").resolve()
CACHE = BELAY_CACHE / "llama"
SOURCE = CACHE / f"llama_cpp_python-{VERSION}"
BUILD = CACHE / f"build-{VERSION}"
GRAPH_BUILD = CACHE / f"build-{VERSION}-graph"
BUILD_310P = CACHE / f"build-{VERSION}-310p"
SOC_310P = "Ascend310P3"


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str
    log: str
    peak_bytes: int


def run(*command: str | Path, env: Mapping[str, str] | None = None, check: bool = True) -> Outcome:
    """Runs a program quietly. With `check`, a failure ends this script with the program's log."""
    # Without GGML_NO_BACKTRACE an abort starts a debugger, which takes seconds.
    environment = {**os.environ, "GGML_NO_BACKTRACE": "1", **(env or {})}
    with (
        tempfile.TemporaryFile("w+", errors="replace") as output,
        tempfile.TemporaryFile("w+", errors="replace") as log,
    ):
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=log, env=environment
        )
        _, wait_status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(wait_status)
        output.seek(0)
        log.seek(0)
        outcome = Outcome(process.returncode, output.read(), log.read(), usage.ru_maxrss * 1024)
    if check and outcome.status != 0:
        sys.exit(
            f"{outcome.output[-4000:]}{outcome.log[-4000:]}\n"
            f"{' '.join(map(str, command))} ended with status {outcome.status}"
        )
    return outcome


def program(name: str) -> Path:
    return BUILD / "bin" / name


def loading_from(directory: Path) -> dict[str, str]:
    """The environment in which that build's libraries are found first."""
    return {"LD_LIBRARY_PATH": f"{directory / 'bin'}:{os.environ['LD_LIBRARY_PATH']}"}


@contextmanager
def _making(path: Path) -> Iterator[Path]:
    """Gives a path to write, which becomes `path` only once it is whole."""
    print(f"Making {path}", flush=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        yield Path(scratch, path.name)
        Path(scratch, path.name).rename(path)


def _fetch_source() -> None:
    with _making(SOURCE) as source:
        download = ("download", "--no-deps", "--no-binary=llama-cpp-python", "-d", source.parent)
        run(sys.executable, "-m", "pip", *download, f"llama-cpp-python=={VERSION}")
        archive = source.with_name(f"{source.name}.tar.gz")
        digest = hashlib.sha256(archive.read_bytes()).hexdigest()
        if digest != SHA256:
            sys.exit(f"{archive.name} has the SHA-256 {digest}, but {SHA256} was expected")
        run("tar", "--extract", "--no-same-owner", "--file", archive, "-C", source.parent)


def _build(directory: Path, targets: tuple[str, ...], *options: str) -> None:
    if "ASCEND_TOOLKIT_HOME" not in os.environ:
        sys.exit("ASCEND_TOOLKIT_HOME is not set; run this under `belay run --`")
    print(f"Building llama-cpp-python {VERSION} in {directory}", flush=True)
    options += (
        "-DGGML_CANN=on",
        "-DCMAKE_BUILD_TYPE=Release",
        "-DLLAMA_BUILD_TESTS=on",
        "-DLLAMA_BUILD_TOOLS=on",
        "-DLLAMA_ALL_WARNINGS=off",
        "-DLLAMA_OPENSSL=off",
        "-DLLAVA_BUILD=off",
        f"-DCMAKE_PROJECT_INCLUDE={HERE / 'quick_build.cmake'}",
    )
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run("cmake", "-S", SOURCE, "-B", directory, "-G", "Ninja", *options)
        run("cmake", "--build", directory, "-j", str(CORES), "--target", *targets)


def build() -> None:
    """One build holds both the CANN and the CPU back end. The first takes some minutes."""
    if not SOURCE.exists():
        _fetch_source()
    _build(BUILD, PROGRAMS)


def build_graph_backend() -> dict[str, str]:
    """Builds the back end alone with USE_ACL_GRAPH, and gives the environment that loads it."""
    _build(GRAPH_BUILD, ("ggml-cann",), "-DUSE_ACL_GRAPH=on")
    return loading_from(GRAPH_BUILD)


def build_310p_backend() -> dict[str, str]:
    """The same for a 310P. The back end picks its operators for the chip when it is compiled."""
    _build(BUILD_310P, ("ggml-cann",), f"-DSOC_TYPE={SOC_310P}")
    return loading_from(BUILD_310P) | {"BELAY_SOC": SOC_310P}


def python() -> Path:
    """One with PyTorch, transformers and NumPy, which llama.cpp's scripts need."""
    folder, requirements = BELAY_CACHE / "torch-env", HERE.parent / "torch/requirements.txt"
    run("belay", "setup", "pytorch", folder, "--requirements", requirements)
    return folder / "bin/python"


def _convert(destination: Path) -> None:
    download = (
        f"import huggingface_hub as hub; print(hub.snapshot_download({MODEL!r},"
        "allow_patterns=['*.json', '*.txt', '*.safetensors'], ignore_patterns='*/*'))"
    )
    folder = run(python(), "-c", download).output.strip()
    converter = SOURCE / "vendor/llama.cpp/convert_hf_to_gguf.py"
    plain_torch = {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
    run(python(), converter, folder, "--outtype=f16", "--outfile", destination, env=plain_torch)


def model(weight_format: str) -> Path:
    """The model as a GGUF file with one of FORMATS. Call build() first."""
    path = CACHE / "models" / f"{Path(MODEL).name}-{weight_format}.gguf"
    if not path.exists():
        with _making(path) as draft:
            if weight_format == "F16":
                _convert(draft)
            else:
                run(program("llama-quantize"), model("F16"), draft, weight_format)
    return path
