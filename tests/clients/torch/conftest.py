"""Runs a seeded part of the tests marked `sampled`, and checks that belay is the toolkit."""

import os
from pathlib import Path

import pytest

from tests.clients.sampling import is_sampled


def pytest_configure():
    if not Path(os.environ.get("ASCEND_HOME_PATH", ""), "lib64", "libbelay.so").exists():
        raise pytest.UsageError("run these tests under `belay run --`, or with `make test-torch`")


def pytest_collection_modifyitems(config, items):
    kept, dropped = [], []
    for item in items:
        runs = not item.get_closest_marker("sampled") or is_sampled(item.nodeid)
        (kept if runs else dropped).append(item)
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept
