"""Each way of training in parallel follows one CPU process, which sees the whole of each batch."""

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import fsdp, pipelining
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
    """Each pair of ranks is a pipeline of two stages."""
    rank = dist.get_rank()
    group, _ = dist.new_subgroups(2)
    module = new_model()[rank % 2].npu()
    stage = pipelining.PipelineStage(module, rank % 2, 2, torch.device("npu", rank), group=group)
    schedule = pipelining.Schedule1F1B(stage, 4, loss_fn=nn.functional.mse_loss)
    optimizer = new_optimizer(module)

    def step(x, y):
        optimizer.zero_grad()
        losses = []
        schedule.step(target=y, losses=losses) if stage.is_last else schedule.step(x)
        optimizer.step()
        loss = torch.stack(losses).mean().detach() if losses else x.new_empty(())
        dist.broadcast(loss, group=group, group_src=1)
        return loss

    return compare(step)


CASES = [ddp, fsdp1, fsdp2, tensor_parallel, pipeline]
