"""Tensors and events between processes, and host memory that the device reaches."""

import os
import subprocess
import sys

import pytest
import torch
import torch_npu

from tests.clients.torch.test_runtime import run_script

PAIR = """
import torch, torch_npu

def triple(inbox, outbox):
    tensor, event = inbox.get()
    event.wait()
    outbox.put(tensor.sum().item())
    tensor.mul_(3)
    torch.npu.synchronize()

if __name__ == "__main__":
    context = torch.multiprocessing.get_context("spawn")
    inbox, outbox = context.Queue(), context.Queue()
    child = context.Process(target=triple, args=(inbox, outbox))
    child.start()
    tensor = torch.ones(1000, device="npu")[10:]
    event = torch.npu.Event(interprocess=True)
    tensor.add_(1)
    event.record()
    inbox.put((tensor, event))
    print(outbox.get(timeout=200))
    child.join()
    print(child.exitcode, tensor.sum().item())
"""


@pytest.mark.parametrize("expandable", [False, True])
def test_a_tensor_passes_between_processes(tmp_path, expandable):
    script = tmp_path / "pair.py"
    script.write_text(PAIR)
    settings = {"PYTORCH_NPU_ALLOC_CONF": f"expandable_segments:{expandable}"}
    command = ["belay", "run", *(["--check"] if expandable else []), "--", sys.executable, script]
    result = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, timeout=300
    )
    assert result.stdout.splitlines() == ["1980.0", "0 5940.0"], result.stderr
    assert result.returncode == 0, result.stderr


def test_operators_use_swapped_memory():
    swapped = torch_npu.empty_with_swapped_memory([256], dtype=torch.float32, device="npu")
    swapped.fill_(2)
    assert (swapped * 3).sum().item() == 256 * 6


def test_pinned_memory_can_be_registered():
    lines = run_script(
        """
        pinned = torch.arange(4.0).pin_memory()
        print(pinned.is_pinned(), pinned.npu(non_blocking=True).tolist())
        """,
        BELAY_SOC="950",
        PYTORCH_NPU_ALLOC_CONF="pinned_mem_register:True",
    )
    assert lines == ["True [0.0, 1.0, 2.0, 3.0]"]


@pytest.mark.parametrize("non_blocking", [False, True])
def test_lists_are_copied_in_batches(non_blocking):
    sources = [torch.arange(float(size)) for size in (3, 5, 1)]
    on_device = [torch.empty_like(each, device="npu") for each in sources]
    results = [torch.empty_like(each) for each in sources]
    torch._foreach_copy_(on_device, sources, non_blocking=non_blocking)
    torch._foreach_copy_(results, on_device, non_blocking=non_blocking)
    torch.npu.synchronize()
    torch.testing.assert_close(results, sources)
