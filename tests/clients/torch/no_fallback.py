"""A pytest plugin that fails a test in which torch-npu runs an operator on the CPU."""

import sys

import pytest

from tests.clients.torch.evidence import cpu_fallbacks


@pytest.fixture(autouse=True)
def refuse_cpu_fallback(capfd, recwarn):
    """The client has two ways to warn: Python's, and writing to standard error."""
    yield
    captured = capfd.readouterr()
    sys.stdout.write(captured.out)
    sys.stderr.write(captured.err)
    log = "\n".join([captured.err, *(str(warning.message) for warning in recwarn)])
    if fallbacks := cpu_fallbacks(log):
        pytest.fail(f"torch-npu ran {', '.join(fallbacks)} on the CPU", pytrace=False)
