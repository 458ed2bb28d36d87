"""torch.distributed's calls. Each rank can make every rank's inputs."""

import torch
import torch.distributed as dist

RANK, SIZE = dist.get_rank(), dist.get_world_size()


def drawn(*shape, dtype=torch.float32, seed=0):
    """One tensor for each rank. Small whole numbers keep every sum exact."""
    generator = torch.Generator().manual_seed(seed)
    return list(torch.randint(-3, 4, (SIZE, *shape), generator=generator).to(dtype))


def same(got, expected):
    torch.testing.assert_close(got.cpu(), expected.to(got.dtype), rtol=0, atol=0)


def reductions():
    for dtype in (torch.float32, torch.bfloat16, torch.int64, torch.int8):
        parts = [part.abs() for part in drawn(SIZE, 3001, dtype=torch.int32)]
        for op, reduce in [("SUM", torch.sum), ("MAX", torch.amax), ("MIN", torch.amin)]:
            op, expected = getattr(dist.ReduceOp, op), reduce(torch.stack(parts), 0)
            x, y, z = (parts[RANK].to("npu", dtype) for _ in range(3))
            dist.all_reduce(x, op)
            same(x, expected)
            dist.reduce(y, 1, op)
            same(y, expected if RANK == 1 else parts[RANK])
            dist.reduce_scatter_tensor(x[:1], z, op)
            same(x[0], expected[RANK])


def averages():
    for dtype in (torch.float32, torch.int32, torch.int64):
        x = torch.full((3,), 2 * SIZE * RANK, dtype=dtype, device="npu")
        dist.all_reduce(x, dist.ReduceOp.AVG)
        same(x, torch.full((3,), SIZE * (SIZE - 1)))


def moves():
    parts = drawn(SIZE, 5, dtype=torch.float64)
    x = parts[RANK].float().npu()
    gathered = [torch.empty_like(x) for _ in parts]
    dist.all_gather(gathered, x)
    same(torch.stack(gathered), torch.stack(parts))
    dist.scatter(x, gathered[::-1] if RANK == 0 else None)
    same(x, parts[-1 - RANK])
    dist.gather(x, gathered if RANK == 1 else None, 1)
    same(torch.stack(gathered), torch.stack(parts[:: -1 if RANK == 1 else 1]))
    dist.all_to_all_single(x, parts[RANK].float().npu())
    same(x, torch.stack(parts)[:, RANK])
    uneven = torch.empty(sum(range(SIZE)), device="npu")
    own = torch.full((RANK * SIZE,), float(RANK), device="npu")
    dist.all_to_all_single(uneven, own, list(range(SIZE)), [RANK] * SIZE)
    same(uneven, torch.arange(SIZE).repeat_interleave(torch.arange(SIZE)))
    objects = [None] * SIZE
    dist.all_gather_object(objects, {"rank": RANK})
    assert objects == [{"rank": rank} for rank in range(SIZE)]
    dist.barrier()


def batches():
    parts = drawn(70000)
    got = torch.empty(70000, device="npu")
    both = [
        dist.P2POp(dist.isend, parts[RANK].npu(), (RANK + 1) % SIZE),
        dist.P2POp(dist.irecv, got, (RANK - 1) % SIZE),
    ]
    for work in dist.batch_isend_irecv(both):
        work.wait()
    same(got, parts[RANK - 1])


def captured():
    x = torch.zeros(9000, device="npu")
    dist.all_reduce(x)
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        y = x * 2
        dist.all_reduce(y)
        z = y + 1
    for seed in range(2):
        parts = drawn(9000, seed=seed)
        x.copy_(parts[RANK])
        graph.replay()
        same(z, 2 * sum(parts) + 1)


CASES = [reductions, averages, moves, batches, captured]
