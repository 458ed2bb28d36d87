"""Usage: mistakes.py faulty|correct

Mistakes in PyTorch programs, for test_checker.py. A line that ends with `# finds RULE` is where the
checker must report that rule in the faulty run. The correct run must be silent.
"""

import contextlib
import ctypes
import os
import sys

import torch
import torch_npu  # noqa: F401

faulty = sys.argv[1] == "faulty"


def ones(*shape):
    return torch.ones(shape, device="npu")


def recycled(*shape):
    """A tensor in a block that the allocator has handed out before, and that held values then."""
    address = ones(*shape).mul_(2).data_ptr()
    tensor = torch.empty(shape, device="npu")
    assert tensor.data_ptr() == address
    return tensor if faulty else tensor.zero_()


def two_lines_are_two_findings():
    x = recycled(64)
    x.sin()  # finds uninitialized
    x.sin()  # finds uninitialized
    for _ in range(3):
        x.cos()  # finds uninitialized


def unwritten_memory_is_followed():
    x = recycled(4, 64)
    x[:2] = 1
    copy = x.clone().half()
    copy[:2].cpu()
    copy.cpu()  # finds uninitialized


def a_gradient_that_nothing_wrote():
    y = ones(8).requires_grad_().exp()
    y.backward(recycled(8))  # finds uninitialized


def a_product_over_its_input():
    x, y = ones(8, 8), ones(8, 8)
    torch.mm(x, y, out=x if faulty else ones(8, 8))  # finds overlap


def updates_in_place():
    x, y, index = ones(8, 8), ones(8, 8), torch.arange(8, device="npu")
    torch.addmm(x, y, y, out=x)
    x.addmm_(y, y).index_add_(0, index, y).cumsum_(0).t().cumsum_(0).tril_().renorm_(2, 0, 1)
    torch.softmax(x, 1, out=x)
    torch.empty(8, 8, device="npu").masked_fill_(y > 0, 1).masked_fill_(y <= 0, 2).cpu()
    torch.baddbmm(torch.empty(1, 8, 8, device="npu"), x[None], y[None], beta=0).cpu()


def what_torch_npu_itself_does():
    x = ones(1, 1, 8, 8)
    torch.copysign(x, x)  # on the CPU
    torch.fft.ihfft(x)
    torch.nn.functional.max_pool2d(x, 2, return_indices=True)[1].cpu()
    if os.environ.get("TASK_QUEUE_ENABLE") != "2":  # there, a refusal stops the queue
        with contextlib.suppress(RuntimeError):
            ones(2).fmod_(ones(3, 2))


def a_download_read_early():
    for count in (64, 100):  # the second does not fill its pinned block
        host = torch.zeros(count).pin_memory()
        host.copy_(ones(count) + 1, non_blocking=True)
        if not faulty:
            torch.npu.synchronize()
        host.sum()  # finds missing-sync
        torch.npu.synchronize()


def a_device_pointer_on_the_host():
    x = ones(4)
    on_host = x.cpu()
    source = x if faulty else on_host
    ctypes.memmove(on_host.data_ptr(), source.data_ptr(), 4)  # finds wrong-memory


def a_missing_wait():
    x, side = ones(64), torch.npu.Stream()
    if not faulty:
        side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        x.neg()  # finds stream-race
    torch.npu.synchronize()


def textbook_graphs():
    if os.environ.get("TASK_QUEUE_ENABLE") == "2":  # torch-npu refuses to capture then
        return
    nn = torch.nn
    model = nn.Sequential(nn.Linear(16, 32), nn.Dropout(0.2), nn.Linear(32, 4)).npu()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    x = torch.randn(8, 16, device="npu")

    def step(module):
        module(x).square().mean().backward()
        optimizer.step()

    side = torch.npu.Stream()
    side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        step(model)
    torch.npu.current_stream().wait_stream(side)
    optimizer.zero_grad()
    global graph  # it lives until the exit, as in a script
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        step(model)
    for _ in range(2):
        x.copy_(torch.randn(8, 16))
        graph.replay()

    optimizer.zero_grad()
    graphed = torch.npu.make_graphed_callables(model, (x,))
    for _ in range(2):
        step(graphed)


for case in (
    two_lines_are_two_findings,
    unwritten_memory_is_followed,
    a_gradient_that_nothing_wrote,
    a_product_over_its_input,
    updates_in_place,
    what_torch_npu_itself_does,
    a_download_read_early,
    a_device_pointer_on_the_host,
    a_missing_wait,
    textbook_graphs,
):
    case()
    torch.npu.synchronize()
