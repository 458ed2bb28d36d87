"""The checker names the Python line of each mistake, whichever way torch-npu queues its calls."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

MISTAKES = Path(__file__).with_name("mistakes.py")


def check(twin, task_queue, *options):
    return subprocess.run(
        ["belay", "run", "--check", *options, "--", sys.executable, MISTAKES, twin],
        env={**os.environ, "TASK_QUEUE_ENABLE": task_queue},
        capture_output=True,
        text=True,
        timeout=600,
    )


@pytest.mark.parametrize("task_queue", "012")
def test_each_mistake_is_found_at_its_line(task_queue, tmp_path):
    marks = (re.search(r"# finds ([a-z-]+)$", line) for line in MISTAKES.read_text().splitlines())
    expected = [(number, mark[1]) for number, mark in enumerate(marks, 1) if mark]
    result = check("faulty", task_queue, "--sarif", tmp_path / "log")
    assert result.returncode == 66, result.stderr

    found = []
    for finding in json.loads((tmp_path / "log").read_text())["runs"][0]["results"]:
        place = finding["locations"][0]["physicalLocation"]
        assert place["artifactLocation"]["uri"] == MISTAKES.as_uri(), result.stderr
        found.append((place["region"]["startLine"], finding["ruleId"]))
        assert f" at {MISTAKES}:{found[-1][0]}\n" in result.stderr
    assert sorted(found) == expected, result.stderr


@pytest.mark.parametrize("task_queue", "012")
def test_the_twins_are_silent(task_queue):
    result = check("correct", task_queue)
    assert "belay check: no findings" in result.stderr
    assert result.returncode == 0, result.stderr


def test_later_rows_leave_out_only_gaps_after_the_first_row(tmp_path):
    (tmp_path / "padding.supp").write_text("uninitialized: later-rows\n")
    written = ["x[:1] = 1", "pass", "x[1:] = 1", "x.view(-1)[:63] = 1"]
    lines = [f"x = torch.empty(4, 64, device='npu'); {each}; x.sin()" for each in written]
    (tmp_path / "rows.py").write_text("\n".join(["import torch, torch_npu", *lines]))
    command = ["belay", "run", "--check", "--suppressions", "padding.supp", "--", sys.executable]
    result = subprocess.run([*command, "rows.py"], cwd=tmp_path, capture_output=True, text=True)
    found = re.findall(r"reads self.*\n.*\n.*\n +#0 <module> at \S*rows.py:(\d)", result.stderr)
    assert found == ["3", "4", "5"] and ", 1 suppressed" in result.stderr, result.stderr
