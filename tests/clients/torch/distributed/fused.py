"""torch-npu's operators that compute and communicate, some of which only an A3 has."""

import torch
import torch.distributed as dist
import torch_npu

from tests.clients.torch.distributed.calls import RANK, SIZE, drawn, same


def group_name():
    return dist.group.WORLD._get_backend(torch.device("npu")).get_hccl_comm_name(RANK)


def on_device(parts, dtype=torch.float16):
    return parts[RANK].to("npu", dtype)


def fused_products():
    name, a, b, bias = group_name(), drawn(8, 16), drawn(16, 12, seed=1), drawn(12, seed=2)
    x1, x2 = on_device(a), on_device(b)
    products = [left @ right for left, right in zip(a, b)]
    same(torch_npu.npu_mm_all_reduce_base(x1, x2, name, bias=on_device(bias)), sum(products + bias))
    same(torch_npu.npu_mm_all_reduce_base(x1, x2, name, x3=on_device(products)), 2 * sum(products))
    scale, integers = torch.full((12,), 0.5, device="npu"), on_device(b, torch.int8)
    same(
        torch_npu.npu_mm_all_reduce_base(x1, integers, name, antiquant_scale=scale.half()),
        sum(products) / 2,
    )
    scales = {"dequant_scale": scale, "pertoken_scale": scale[:8]}
    same(torch_npu.npu_mm_all_reduce_base(x1.char(), integers, name, **scales), sum(products) / 4)
    for mode in ("ai_cpu", "aiv"):
        part = torch_npu.npu_mm_reduce_scatter_base(x1, x2, name, SIZE, comm_mode=mode)
        same(part, sum(products).chunk(SIZE)[RANK])
        whole, gathered = torch_npu.npu_all_gather_base_mm(x1, x2, name, SIZE, comm_mode=mode)
        same(gathered, torch.cat(a))
        same(whole, torch.cat(a) @ b[RANK])
    columns = torch.cat([product.chunk(SIZE, 1)[RANK] for product in products])
    same(torch_npu.npu_matmul_all_to_all(x1, x2, name, SIZE), columns)
    rows, tall = torch.cat([part.chunk(SIZE)[RANK] for part in a], 1), torch.cat(b)
    product, exchanged = torch_npu.npu_all_to_all_matmul(x1, tall.npu().half(), name, SIZE)
    same(exchanged, rows)
    same(product, rows @ tall)
    torch_npu._npu_distribute_barrier(x1, name, SIZE)


def fused_experts():
    """Expert e multiplies by e + 1."""
    name, x, expert_count = group_name(), drawn(6, 32), 2 * SIZE
    ids = (torch.arange(6)[:, None] + torch.tensor([0, 1]) + RANK) % expert_count
    weights = torch.tensor([0.5, 0.25]).expand(6, 2)
    expected = x[RANK] * ((ids + 1) * weights).sum(1, keepdim=True)
    ids, weights = ids.int().npu(), weights.npu()
    factors = torch.arange(2) + 2 * RANK + 1
    world = (name, SIZE, RANK, expert_count)
    for suffix in ("", "_v2"):
        dispatch = getattr(torch_npu, f"npu_moe_distribute_dispatch{suffix}")
        combine = getattr(torch_npu, f"npu_moe_distribute_combine{suffix}")
        rows, _, turns, counts, ends, *_ = dispatch(on_device(x), ids, *world)
        used = factors.repeat_interleave(counts.cpu())
        rows[: len(used)] *= used.npu().half()[:, None]
        same(combine(rows, ids, turns, ends, weights, *world), expected)
    residual, gamma = on_device(x)[:, None], torch.ones(32, device="npu").half()
    *_, total = torch_npu.npu_moe_distribute_combine_add_rms_norm(
        rows, ids, turns, ends, weights, residual, gamma, *world
    )
    same(total[:, 0], expected + x[RANK])

    counts, tokens = [3] * expert_count, drawn(3 * expert_count, 32)
    weight = (factors[:, None, None] * torch.eye(32)).npu().half()
    there, *_ = torch_npu.npu_alltoallv_gmm(on_device(tokens), weight, name, SIZE, counts, counts)
    back, _ = torch_npu.npu_gmm_alltoallv(there, weight, name, SIZE, counts, counts)
    same(back, tokens[RANK] * (torch.arange(3 * expert_count) // 3 + 1)[:, None] ** 2)


CASES = [fused_products, fused_experts]
