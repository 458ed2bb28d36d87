"""The manual's commands that need PyTorch, and its list of what the wheel finds missing."""

import fnmatch
import os
import re
import subprocess
import sys
from importlib import util
from pathlib import Path

from tests.toolkit.pages import SOURCE, blocks, compare, steps


def enter(line, shown, folder):
    """This environment stands for the pages' ~/npu. tests/package makes one as they say."""
    path = f"{os.environ['ASCEND_HOME_PATH']}/bin:{sys.prefix}/bin:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    command = ["bash", "-c", line.replace("~/npu", '"$1"'), "bash", sys.prefix]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    compare(shown, result, folder)


def test_the_readme_shows_a_real_finding(tmp_path):
    (tmp_path / "train.py").write_text(*blocks("README.md", "python"))
    for step in steps("README.md"):
        enter(*step, tmp_path)


def test_the_suite_of_the_page_on_ci(tmp_path):
    (tmp_path / "test_npu.py").write_text(*blocks("docs/ci.md", "python"))
    for step in steps("docs/ci.md"):
        enter(*step, tmp_path)


def test_pytorch_calls_the_first_kernel(tmp_path):
    folder = tmp_path
    for line, shown in steps("docs/ascend-c.md"):
        if line.startswith("cd "):
            folder /= line.split()[1]
        else:
            enter(line, shown, folder)
        if line.startswith("python "):
            return
    raise AssertionError("the tutorial has no step in Python")


def test_all_that_the_wheel_misses_is_listed_as_left_out():
    page = (SOURCE / "docs/differences.md").read_text()
    section = re.search(r"(?ms)^## What is left out$.*?^## ", page)[0]
    patterns = re.findall(r"`([\w*:]+)`", "".join(re.findall(r"(?m)^\|.*", section)))
    libraries = Path(util.find_spec("torch_npu").origin).parent.rglob("*.so")
    scan = subprocess.run(
        ["belay", "scan", "--missing", *libraries], capture_output=True, text=True
    )
    assert scan.returncode == 1, scan.stderr
    names = {
        re.sub(r"^_ZNK?2ge", "ge::", name).removesuffix("GetWorkspaceSize")
        for name in re.findall(r"(?m)^missing +\w+ +(\S+)", scan.stdout)
    }
    assert names
    assert not names.difference(*(fnmatch.filter(names, pattern) for pattern in patterns))
