"""Each gives what PyTorch raises, on a group of its own."""

import torch
import torch.distributed as dist


def raised(action):
    try:
        action()
    except RuntimeError as error:
        return str(error)
    raise AssertionError("nothing was raised")


def mismatch():
    group = dist.new_group()
    x = torch.ones(4 + dist.get_rank(), device="npu")
    return raised(lambda: (dist.all_reduce(x, group=group), x.cpu()))


def deadlock():
    groups = [dist.new_group() for _ in range(2)]
    x = torch.ones(4, device="npu")
    for group in groups:
        dist.all_reduce(x, group=group)
    x.cpu()
    order = groups[:: 1 if dist.get_rank() == 0 else -1]
    return raised(lambda: ([dist.all_reduce(x, group=group) for group in order], x.cpu()))


CASES = [mismatch, deadlock]
