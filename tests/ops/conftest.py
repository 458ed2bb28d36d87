"""With --every-operator, fails the run if an operator or a legacy type was compared by no test."""

import os

import harness
import pytest
import torch

from tests.clients.torch.evidence import aclop_counts, call_counts
from tests.clients.torch.no_fallback import refuse_cpu_fallback  # noqa: F401


def pytest_configure():
    # These tests cover all that belay can compute. It reads this when the device is first used.
    os.environ.setdefault("BELAY_CHIP_LIMITS", "off")


def pytest_addoption(parser):
    parser.addoption("--every-operator", action="store_true", help=__doc__)


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session):
    result = yield
    if session.config.getoption("--every-operator"):
        counts = call_counts()
        compared = set(counts - harness.refused_calls)
        only_in_c = (set(counts) - compared) & set(harness.named_by_c_tests())
        write = session.config.get_terminal_writer().line
        write(
            f"\n{len(counts)} operators: {len(compared)} compared here, {len(only_in_c)} in C only"
        )
        unused_types = {name for name, count in aclop_counts().items() if count == 0}
        if neglected := sorted(set(counts) - compared - only_in_c | unused_types):
            session.shouldfail = f"no test compares {', '.join(neglected)} with a reference"
            raise session.Failed(session.shouldfail)
    return result


@pytest.fixture
def seeded():
    """For a test whose numbers must not depend on which tests ran before it."""
    torch.manual_seed(0)


@pytest.fixture
def jit(seeded):
    """Makes torch-npu use the legacy interface wherever it can.

    Autograd's thread would keep the first setting that it saw, so gradients stay on this one.
    """
    torch.npu.set_compile_mode(jit_compile=True)
    with torch.autograd.set_multithreading_enabled(False):
        yield
    torch.npu.set_compile_mode(jit_compile=False)
