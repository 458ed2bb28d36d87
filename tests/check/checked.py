"""Runs the program of mistakes under `belay run`."""

import os
import re
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
from emulator import runnable

from device import DEVICE_SETTINGS, ON_GPU  # noqa: F401

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ["BELAY_BUILD"])
BELAY = runnable(BUILD / "bin/belay")
MISTAKES = runnable(BUILD / "tests/check/mistakes")
FOUND = 66

# The mistakes are deliberate, so the sanitizers are not to report their leaks again.
ENVIRONMENT = {
    **DEVICE_SETTINGS,
    "PATH": os.environ["PATH"],
    "BELAY_DEVICE_COUNT": "2",
    "ASAN_OPTIONS": "detect_leaks=0",
    "TSAN_OPTIONS": "report_bugs=0",
}


def run(*command, env=None, **options):
    environment = ENVIRONMENT | (env or {})
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=120, **options
    )


def check(name, *options, twin="faulty", **settings):
    return run(BELAY, "run", "--check", *options, "--", MISTAKES, name, twin, **settings)


def rules(result):
    """The rule of each report."""
    return re.findall(r"^belay: ([a-z-]+): ", result.stderr, re.MULTILINE)
