"""A user's suite under `pytest --belay-check` and `--belay-chip`, and the action's script."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).parents[3]

TORCH_SUITE = """
import pytest, torch, torch_npu

def mistake():
    return torch.empty(64, device="npu").sin()

def test_clean():
    assert torch.ones(4).npu().sum() == 4

@pytest.mark.parametrize("turn", [1, 2])
def test_guilty(turn):
    mistake()

def test_clean_after():
    assert torch.ones(4).npu().sum() == 4

@pytest.mark.belay_finding("uninitialized")
def test_expected():
    mistake()

@pytest.mark.belay_finding("overlap")
def test_missing():
    pass

@pytest.mark.belay_devices(2)
def test_two_devices():
    assert torch.ones(2, device="npu:1").sum() == 2
"""

ACL_SUITE = """
import acl, pytest

def test_chip():
    assert "910B" in acl.get_soc_name()

@pytest.mark.belay_devices(3)
def test_devices():
    assert acl.rt.get_device_count() == (3, 0)

@pytest.mark.belay_finding("double-destroy")
def test_expected():
    acl.rt.set_device(0)
    stream, _ = acl.rt.create_stream()
    acl.rt.destroy_stream(stream), acl.rt.destroy_stream(stream)
"""


def pytest_on(folder, suite, *options, under=()):
    (folder / "test_mine.py").write_text(suite)
    command = [*under, sys.executable, "-m", "pytest", "-v", "--strict-markers", *options]
    variables = {name: text for name, text in os.environ.items() if not name.startswith("BELAY_")}
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)


def outcomes(result):
    return re.findall(r"^test_mine.py::test_(\S+) ([A-Z]+)", result.stdout, re.M)


def test_the_test_that_caused_a_finding_fails_and_shows_it(tmp_path):
    result = pytest_on(tmp_path, TORCH_SUITE, "--belay-check")
    failed = [name for name, outcome in outcomes(result) if outcome != "PASSED"]
    assert (len(outcomes(result)), failed) == (7, ["guilty[1]", "guilty[2]", "missing"])
    report = r"test_guilty\[2\] _+\nbelay: uninitialized: aclnnSin(.*\n){3}.*mistake at .*mine.py:5"
    assert re.search(report, result.stdout)
    assert "no overlap finding was made" in result.stdout


def test_each_chip_gets_a_run(tmp_path):
    result = pytest_on(tmp_path, ACL_SUITE, "--belay-chip", "310P, A2", "--junitxml=out.xml")
    assert [it for name, it in outcomes(result) if name == "chip"] == ["FAILED", "PASSED"]
    assert result.returncode == 1
    assert result.stdout.endswith("belay: 310P failed, A2 passed\n")
    assert sorted(path.name for path in tmp_path.glob("*.xml")) == ["out-310P.xml", "out-A2.xml"]


def test_an_unknown_chip_stops_the_run(tmp_path):
    result = pytest_on(tmp_path, ACL_SUITE, "--belay-chip=A2,H100")
    assert (result.returncode, outcomes(result)) == (4, [])
    assert "H100" in result.stderr


def test_a_test_that_lacks_devices_is_skipped(tmp_path):
    result = pytest_on(tmp_path, ACL_SUITE, "--belay-devices=2")
    assert (result.returncode, dict(outcomes(result))["devices"]) == (0, "SKIPPED")


def test_an_expected_finding_does_not_fail_belay_run(tmp_path):
    under = ("belay", "run", "--check", "--")
    assert pytest_on(tmp_path, ACL_SUITE, under=under).returncode == 66
    assert pytest_on(tmp_path, ACL_SUITE, "--belay-check", under=under).returncode == 0


def test_the_action_fails_and_leaves_a_log_that_points_at_the_line(tmp_path):
    (tmp_path / "mine.py").write_text(f"{ACL_SUITE}test_expected()\n")
    inputs = {
        "RUNNER_TEMP": str(tmp_path),
        "INPUT_RUN": f"cd '{tmp_path}'\n'{sys.executable}' mine.py",
        "INPUT_OPTIONS": "--chip 310P",
    }
    assert subprocess.call(SOURCE / "packaging/action.sh", env=os.environ | inputs) == 66
    (finding,) = json.loads((tmp_path / "belay.sarif").read_text())["runs"][0]["results"]
    place = finding["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"].endswith("/mine.py")
    assert place["region"]["startLine"] == 15
