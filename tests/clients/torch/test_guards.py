"""Gives the checks on belay some faults to find, since they must notice what is wrong."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from tests.clients.torch.op_db import agreement, report
from tests.clients.torch.op_db.isolation import run_isolated
from tests.clients.torch.op_db.outcome import CRASH, ERROR, WRONG_VALUE, Failure, Outcome
from tests.clients.torch.op_db.unspecified import SPECIFIED_PART


def run_python(*args, **settings):
    root, environment = Path(__file__).parents[3], os.environ | settings
    command = [sys.executable, "-m", *args]
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)


def test_falling_back_to_the_cpu_fails_a_test(tmp_path):
    source = """
        import torch

        def test_on_the_cpu():
            torch.special.airy_ai(torch.ones(2).npu())
        """
    (tmp_path / "test_it.py").write_text(textwrap.dedent(source))
    result = run_python("pytest", "-p", "tests.clients.torch.no_fallback", tmp_path)
    assert result.returncode == 1
    assert "torch-npu ran aten::special_airy_ai.out on the CPU" in result.stdout


def test_an_operator_with_no_test_fails_the_run():
    result = run_python("pytest", "tests/ops/rnn", "--every-operator")
    verdict = next(line for line in result.stdout.splitlines() if "no test compares" in line)
    assert result.returncode == 1
    assert "aclnnAcosh," in verdict and "aclnnLSTM," not in verdict


def test_compatible_mode_shows_the_client_to_be_at_fault():
    """There torch-npu passes `approximate` on, so the known failure must be reported as stale."""
    names = "nn.functional.gelu", "transpose"
    result = run_python("tests.clients.torch.op_db", *names, TORCH_NPU_USE_COMPATIBLE_IMPL="1")
    assert "op_db: 1 passed, 0 failed, 1 do not reach belay" in result.stdout
    assert "STALE nn.functional.gelu" in result.stdout
    assert result.returncode == 1


def test_a_crash_costs_one_entry():
    def check(name, note_place):
        note_place("sample 7")
        if name == "crashes":
            os.kill(os.getpid(), signal.SIGKILL)
        if name == "looks up":
            os.write(2, b"dlsym aclnnNewGetWorkspaceSize from libopapi.so failed")
        return Outcome(name, compared=1)

    crashed, looked, idle = run_isolated(["crashes", "looks up", "idles"], check, jobs=1)
    assert (crashed.verdict, str(crashed.failures[0])) == ("failed", "sample 7: crash: SIGKILL")
    assert (looked.verdict, looked.missing) == ("passed", ["aclnnNew"])
    assert idle.verdict == "not reaching"


@pytest.mark.parametrize(
    ("fault", "kind", "detail", "accepted"),
    [
        ("belay", ERROR, "refused", True),
        ("belay", ERROR, "another", False),
        ("belay", WRONG_VALUE, "refused", False),
        ("client", WRONG_VALUE, "refused", True),
        ("client", CRASH, "refused", False),
        ("client", None, None, False),
    ],
)
def test_known_failures_excuse_only_what_they_name(fault, kind, detail, accepted):
    known = report.parse_known_failures(f"# Note\n\nadd\n  fails: refused\n  {fault}: A cause.\n")
    failures = [Failure(kind, "sample 0", detail)] if kind else []
    outcome = Outcome("add", 1, failures, operators=["aclnnAdd"])
    assert report.report([outcome], known, is_complete=False) == accepted


@pytest.mark.parametrize(("passed", "accepted"), [(8, False), (9, True)])
def test_nine_in_ten_must_pass(passed, accepted):
    known = report.parse_known_failures("add\n  fails: .\n  belay: A cause.")
    outcomes = [Outcome(str(index), 1, [], operators=["aclnnAbs"]) for index in range(passed)]
    outcomes.append(
        Outcome("add", 1, [Failure(ERROR, "sample 0", "refused")], operators=["aclnnAdd"])
    )
    assert report.report(outcomes, known, is_complete=True) == accepted


def test_a_wrong_type_hides_no_wrong_value():
    found = agreement.differences([torch.tensor([1, 3], dtype=torch.int32)], [torch.tensor([1, 2])])
    assert list(found) == [
        "result 0 is torch.int32 [2], not torch.int64 [2]",
        "result 0 has 3 at [1], not 2 (1 of 2 differ)",
    ]


@pytest.mark.parametrize(
    ("indices", "valid"), [([2, 0, 1], True), ([0, 0, 1], False), ([1, 0, 2], False)]
)
def test_ties_may_go_either_way(indices, valid):
    sample = SimpleNamespace(input=torch.tensor([1, 5, 1]), args=(), kwargs={})
    values, _ = expected = sample.input.sort()
    got, want = (
        torch.utils._pytree.tree_leaves(SPECIFIED_PART["sort"](sample, result))
        for result in ((values, torch.tensor(indices)), expected)
    )
    assert any(agreement.differences(got, want)) != valid


@pytest.mark.parametrize(
    ("draw", "same"),
    [
        (lambda: torch.randn(200), True),
        (lambda: torch.randn(200) + 0.2, False),
        (lambda: torch.randn(200) * 1.3, False),
        (lambda: torch.randn(200).index_fill(0, torch.tensor(7), 9), False),
    ],
)
def test_distributions_are_told_apart(draw, same):
    torch.manual_seed(0)
    actual = [[draw()] for _ in range(agreement.DRAWS)]
    expected = [[torch.randn(200)] for _ in range(agreement.DRAWS)]
    assert any(agreement.distribution_differences(actual, expected)) != same
