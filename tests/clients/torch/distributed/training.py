"""Each way of training in parallel follows one CPU process, which sees the whole of each batch."""

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import fsdp
from torch.distributed.tensor import parallel

STEPS, BATCH, WIDTH = 10, 16, 32


def new_model():
    torch.manual_seed(1)
    blocks = [
        nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 192), nn.GELU(), nn.Linear(192, WIDTH))
        for _ in range(2)
    ]
    return nn.Sequential(*blocks)


def new_optimizer(model):
    return torch.optim.SGD(model.parameters(), lr=0.2, momentum=0.9)


def batches():
    generator = torch.Generator().manual_seed(2)
    for _ in range(STEPS):
        x = torch.randn(BATCH, WIDTH, generator=generator)
        yield x, x.roll(1, 1).tanh()


def train(model):
    optimizer = new_optimizer(model)

    def step(x, y):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def on_shares(step):
    """Gives each rank its share of the batch, and averages their losses."""

    def shared(*batch):
        loss = step(*(part.chunk(dist.get_world_size())[dist.get_rank()] for part in batch))
        dist.all_reduce(loss, dist.ReduceOp.AVG)
        return loss

    return shared


def compare(step):
    """The largest difference in loss."""
    reference = train(new_model())
    expected = [reference(x, y).item() for x, y in batches()]
    assert expected[-1] < 0.9 * expected[0], expected
    got = [step(x.npu(), y.npu()).item() for x, y in batches()]
    torch.testing.assert_close(got, expected, rtol=0, atol=1e-4)
    return max(abs(a - b) for a, b in zip(got, expected))


def mesh():
    return dist.init_device_mesh("npu", (dist.get_world_size(),))


def ddp():
    model = new_model().npu()
    with torch.no_grad():  # rank 0's weights must replace these
        model[0][1].weight.add_(dist.get_rank())
    return compare(on_shares(train(nn.parallel.DistributedDataParallel(model, bucket_cap_mb=0.02))))


def fsdp1():
    policy = fsdp.wrap.ModuleWrapPolicy({nn.Linear})
    model = fsdp.FullyShardedDataParallel(new_model().npu(), auto_wrap_policy=policy)
    return compare(on_shares(train(model)))


def fsdp2():
    model, devices = new_model().npu(), mesh()
    for module in [*model, model]:
        fsdp.fully_shard(module, mesh=devices)
    return compare(on_shares(train(model)))


def tensor_parallel():
    plan = {"*.1": parallel.ColwiseParallel(), "*.3": parallel.RowwiseParallel()}
    model = parallel.parallelize_module(new_model().npu(), mesh(), plan)
    for block in model:  # the optimizer's lists cannot mix plain tensors with sharded ones
        dist.tensor.distribute_module(
            block[0],
            mesh(),
            input_fn=lambda _, x, devices: dist.tensor.DTensor.from_local(x[0], devices),
            output_fn=lambda _, y, devices: y.to_local(),
        )
    return compare(train(model))


def pipeline():
    """Each pair of ranks is a pipeline of two stages, with four batches in flight.

    torch.distributed.pipelining cannot be used: in PyTorch 2.12 it asks CUDA for its random state.
    """
    is_last, other = dist.get_rank() % 2, dist.get_rank() ^ 1
    module = new_model()[is_last].npu()
    optimizer = new_optimizer(module)

    def received(like):
        buffer = torch.empty_like(like)
        dist.recv(buffer, other)
        return buffer

    def first_stage(x):
        outputs = [module(part) for part in x.chunk(4)]
        for work in [dist.isend(output.detach(), other) for output in outputs]:
            work.wait()
        for output in outputs:
            output.backward(received(output))
        return received(x.new_empty(()))

    def last_stage(y):
        inputs = [received(part).requires_grad_() for part in y.chunk(4)]
        total = 0
        for x, target in zip(inputs, y.chunk(4)):
            loss = nn.functional.mse_loss(module(x), target) / 4
            loss.backward()
            dist.send(x.grad, other)
            total += loss.detach()
        dist.send(total, other)
        return total

    def step(x, y):
        optimizer.zero_grad()
        loss = last_stage(y) if is_last else first_stage(x)
        optimizer.step()
        return loss

    return compare(step)


CASES = [ddp, fsdp1, fsdp2, tensor_parallel, pipeline]
