"""Those of vllm-ascend's own tests that need no Triton, no extension and no large model."""

import os
import sys
from pathlib import Path

import pytest

from tests.clients.vllm import engine, models

SOURCE = Path(sys.prefix, "src/vllm-ascend")
OPERATORS = "tests/e2e/nightly/single_node/ops/singlecard_ops/test_{}.py"
ONE_CARD = "tests/e2e/pull_request/one_card/test_{}.py"
SUITES = {
    "operators": [
        OPERATORS.format(name)
        for name in (
            *("bgmv_expand", "bgmv_shrink", "gating_top_k_softmax"),
            *("moe_init_routing_custom", "npu_moe_gating_top_k"),
        )
    ],
    "graphs": [ONE_CARD.format("qwen3_0_6b")],
}


@pytest.mark.parametrize("name", SUITES)
def test_suite(name, tmp_path):
    log = tmp_path / "log"
    # vLLM takes a model's name for a folder if there is one.
    (tmp_path / "Qwen").mkdir()
    (tmp_path / "Qwen/Qwen3-0.6B").symlink_to(models.smol())
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "belay_vllm"]
    command += ["-p", "frozen_heap", *(SOURCE / file for file in SUITES[name])]
    path = os.pathsep.join([os.environ["PYTHONPATH"], str(Path(__file__).parent)])
    with engine.started(command, log, PYTHONPATH=path) as process:
        status = process.wait(engine.TIMEOUT_S)
    print(log.read_text())
    assert status == 0
