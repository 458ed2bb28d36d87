"""Checks that belay is the toolkit, refuses the CPU's help, and prints what the tests measured."""

import os
from pathlib import Path

import pytest

from tests.clients.torch.no_fallback import refuse_cpu_fallback  # noqa: F401


def pytest_configure():
    if not Path(os.environ.get("ASCEND_HOME_PATH", ""), "lib64", "libbelay.so").exists():
        raise pytest.UsageError("run these tests under `belay run --`, or with `make test-torch`")


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for name, value in report.user_properties:
            terminalreporter.line(f"{report.head_line}: {name} {value}")
