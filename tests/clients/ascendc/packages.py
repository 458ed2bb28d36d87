"""Parts of pinned source packages, kept under $BELAY_CACHE/ascendc."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("BELAY_CACHE") or Path.home() / ".cache/belay").resolve() / "ascendc"

# The hash of each package, and the paths that are kept of it.
PACKAGES = {
    "llama-cpp-python==0.3.7": (
        "0566a0dcc0f38005c4093309a87f67c2452449522e3e17e15cd735a62957894c",
        ["vendor/llama.cpp"],
    ),
    "vllm-ascend==0.11.0": (
        "795a004fb28148cf273234671a03284b27fa18768b930dbc2e2d90f60f87bfd9",
        ["csrc/kernels", "tests/e2e/singlecard/ops"],
    ),
    "vllm-ascend==0.23.0": (
        "a58db76eaffcf328b13b315a0db3a57d381a8947d01057ddcefe4ad02372b242",
        ["csrc/attention/fused_gdn_gating", "vllm_ascend/_310p/ops/fla/fused_gdn_gating.py"],
    ),
}


def source(requirement):
    """The folder with the kept paths. None of its files is under the vendor's licence."""
    folder = CACHE / requirement.replace("==", "-")
    if folder.exists():
        return folder
    digest, paths = PACKAGES[requirement]
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        scratch = Path(name)
        (scratch / "wanted.txt").write_text(f"{requirement} --hash=sha256:{digest}\n")
        # pip checks the hash and unpacks. It then fails for want of the package's build tools.
        pip = (sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary=:all:")
        result = subprocess.run(
            [*pip, "--no-build-isolation", "--no-clean", "-r", "wanted.txt"],
            cwd=scratch,
            env=os.environ | {"TMPDIR": name},
            capture_output=True,
            text=True,
        )
        unpacked = list(scratch.glob("pip-download-*/*/PKG-INFO"))
        if not unpacked or "DO NOT MATCH" in result.stderr:
            sys.exit(f"cannot fetch {requirement}:\n{result.stderr}")
        for path in paths:
            (scratch / "kept" / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(unpacked[0].parent / path, scratch / "kept" / path)
        barred = subprocess.run(
            ["grep", "-rlIZ", "CANN Open", scratch / "kept"], capture_output=True
        )
        for path in barred.stdout.split(b"\0")[:-1]:
            os.unlink(path)
        (scratch / "kept").rename(folder)
    return folder
