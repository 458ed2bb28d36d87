"""Several ranks under torchrun. With a BELAY_TEST_FRACTION below 1, only two, and no DeepSpeed."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
TOOLKIT = Path(os.environ.get("ASCEND_HOME_PATH", ""))
CHECKED = ["--check"]
whole_runs_only = pytest.mark.skipif(
    float(os.environ.get("BELAY_TEST_FRACTION", "1")) < 1, reason="BELAY_TEST_FRACTION is below 1"
)


def torchrun(folder, count, names, options=(), **settings):
    """Gives each case's result on each rank."""
    launcher = [Path(sys.executable).with_name("torchrun"), f"--nproc-per-node={count}"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    belay = [TOOLKIT / "bin/belay", "run", f"--devices={count}", *options, "--"]
    finished = subprocess.run(
        [*belay, *launcher, "-m", "tests.clients.torch.distributed", folder, *names],
        cwd=HERE.parents[2],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=1500,
    )
    outcomes = [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]
    errors = [case["error"] for rank in outcomes for case in rank.values() if "error" in case]
    assert not errors, errors[0]
    assert finished.returncode == 0, finished.stderr[-6000:]
    assert len(outcomes) == count
    return {name: [rank[name]["result"] for rank in outcomes] for name in outcomes[0]}


def record_differences(results, names, record_property):
    for name in names:
        record_property(f"{name}: the loss differs by", f"{max(results[name]):.1e}")


@pytest.mark.parametrize("count", [2, pytest.param(4, marks=whole_runs_only)])
def test_calls_and_training_with_no_finding(tmp_path, count, record_property):
    results = torchrun(tmp_path, count, ["calls", "training"], CHECKED)
    names = ["ddp", "fsdp1", "fsdp2", "tensor_parallel", "pipeline"]
    record_differences(results, names, record_property)


@whole_runs_only
def test_fused_operators_with_no_finding(tmp_path):
    assert len(torchrun(tmp_path, 2, ["fused"], [*CHECKED, "--chip=A3"])) == 2


@pytest.fixture(scope="module")
def deepspeed_folder():
    """It is kept out of the environment, where transformers would find it and load it."""
    folder = Path(sys.prefix).with_name("deepspeed")
    pins = HERE / "distributed/requirements.txt"
    installed = folder / pins.name
    if not installed.exists() or installed.read_text() != pins.read_text():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--no-deps"]
        settings = {"DS_ACCELERATOR": "cpu", "TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
        subprocess.run(
            [*pip, "--no-build-isolation", "--target", folder, "-r", pins],
            env=os.environ | settings,
            check=True,
        )
        installed.write_text(pins.read_text())
    return folder


@whole_runs_only
@pytest.mark.parametrize("count", [2, 4])
def test_deepspeed_with_no_finding(tmp_path, count, deepspeed_folder, record_property):
    results = torchrun(tmp_path, count, ["zero"], CHECKED, PYTHONPATH=str(deepspeed_folder))
    record_differences(results, ["zero1", "zero2", "zero3"], record_property)


@whole_runs_only
def test_mistakes_are_raised_on_every_rank(tmp_path):
    # Otherwise torch-npu's watchdog ends the process within a second of the first.
    results = torchrun(tmp_path, 2, ["mistakes"], HCCL_ASYNC_ERROR_HANDLING="0")
    for text in results["mismatch"]:
        assert "(count 4, FP32, SUM), but rank 1 calls HcclAllReduce(count 5" in text
    for text in results["deadlock"]:
        assert "the ranks are deadlocked" in text
