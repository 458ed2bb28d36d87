"""What belay_vllm supplies, against plain loops."""

import os
import subprocess
import sys
from unittest import mock

import belay_vllm
import pytest
import torch


@pytest.fixture(scope="module", autouse=True)
def registered():
    # torch-npu's queue would go on polling while the other files' engines run.
    with mock.patch.dict(os.environ, TASK_QUEUE_ENABLE="0"):
        belay_vllm.register()
        yield


def test_it_is_inert_with_another_toolkit(tmp_path):
    script = "import sys, belay_vllm; belay_vllm.register(); assert 'vllm' not in sys.modules"
    environment = os.environ | {"ASCEND_HOME_PATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_it_warns_of_a_version_that_it_does_not_know(monkeypatch):
    from vllm.logger import init_logger

    monkeypatch.setitem(belay_vllm.KNOWN_VERSIONS, "vllm-ascend", "0.1")
    with mock.patch.object(init_logger("vllm.belay"), "warning") as warning:
        belay_vllm.register()
    warning.assert_called_once_with(mock.ANY, "vllm-ascend", "0.1", "0.23.0")


def test_slots():
    from vllm_ascend.worker.block_table import _compute_slot_mapping_kernel as kernel

    starts, positions = [0, 3, 3, 4], [3, 4, 5, 9, 10**9]
    table = torch.randperm(12, dtype=torch.int32).view(4, 3)
    slots = torch.full((8,), 77, dtype=torch.int32).npu()
    operands = (torch.tensor(starts).int().npu(), torch.tensor(positions).npu(), table.npu())
    kernel[(4,)](5, 7, *operands, 3, 4, slots, TOTAL_CP_WORLD_SIZE=1, PAD_ID=-1, BLOCK_SIZE=1024)
    wanted = [table[r, p // 4].item() * 4 + p % 4 for r, p in zip([0, 0, 0, 2], positions)]
    assert slots.tolist() == [*wanted, 77, -1, -1, 77]


def test_lora_products_by_sequence():
    x, down, up = torch.randn(6, 32), torch.randn(3, 1, 8, 32), torch.randn(3, 1, 16, 8)
    sequences = torch.tensor([2, -1, 0]).npu(), torch.tensor([2, 1, 2]).npu()
    low, y = torch.ones(6, 8).npu(), torch.ones(6, 24).npu()
    torch.ops._C_ascend.sgmv_shrink(x.npu(), down.npu(), *sequences, low, 0.5)
    torch.ops._C_ascend.sgmv_expand(low, up.npu(), *sequences, y, 4, 16)
    wanted = torch.ones(6, 24)
    for token, adapter in [(0, 2), (1, 2), (3, 0), (4, 0)]:
        wanted[token, 4:20] += up[adapter, 0] @ down[adapter, 0] @ x[token] / 2
    torch.testing.assert_close(y.cpu(), wanted, rtol=1e-4, atol=1e-4)


def test_gemma_norm():
    x, gamma = torch.randn(3, 64), torch.randn(64)
    y, _ = torch.ops._C_ascend.npu_gemma_rms_norm(x.npu(), gamma.npu(), 0.1)
    torch.testing.assert_close(y.cpu(), torch.rms_norm(x, [64], 1 + gamma, 0.1))
