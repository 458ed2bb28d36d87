"""ATB's operations other than attention, through torch-npu, against their formulas."""

import pytest
import torch
import torch_npu
from harness import assert_close, rand

HALVES = [torch.float16, torch.bfloat16]


def levels(x):
    return x.round().clamp(-128, 127)


def assert_levels(actual, expected):
    """A quotient near a half may round either way."""
    error = (actual.cpu().float() - expected).abs()
    assert error.max() <= 1 and error.mean() < 0.03


def rms_norm(x, gamma, epsilon=1e-5):
    return x.float() * (x.float().square().mean(-1, keepdim=True) + epsilon).rsqrt() * gamma


@pytest.mark.parametrize("dtype", HALVES)
def test_linear_accumulates(dtype):
    x, weight, total = rand(5, 7, dtype=dtype), rand(5, 3, dtype=dtype), rand(7, 3)
    actual = total.npu()
    torch_npu._npu_matmul_add_fp32(x.npu(), weight.npu(), actual)
    assert_close(actual, total + x.float().T @ weight.float())
    with pytest.raises(RuntimeError, match=r"accum has shape \[3, 7\]"):
        torch_npu._npu_matmul_add_fp32(x.npu(), weight.npu(), torch.zeros(3, 7).npu())
        actual.cpu()


@pytest.mark.parametrize("dtype", HALVES)
def test_quantize(dtype):
    x, scale = rand(9, 32, dtype=dtype), rand(32, dtype=dtype, low=0.02, high=0.4)
    offset = rand(32, dtype=torch.int8, low=-9, high=9)
    out = torch.empty(9, 32, dtype=torch.int8).npu()
    torch_npu._npu_quantize_per_tensor(x.npu(), scale.npu(), offset.npu(), out)
    assert_levels(out, levels(x.float() / scale + offset))

    gamma, beta = rand(1, 32, dtype=dtype), rand(1, 32, dtype=dtype)
    operands = (x, gamma, beta, scale[:1], offset[:1])
    torch_npu._npu_quant_rms_norm(*(x.npu() for x in operands), out, 0.5)
    assert_levels(out, levels((rms_norm(x, gamma, 0.5) + beta) / scale[0] + offset[0]))


# torch-npu keeps the first table that it is given for the rest of the process.
ANGLES = torch.arange(50.0)[:, None] * torch.linspace(0.01, 1, 8)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("by_halves", [True, False])
def test_rope(dtype, by_halves):
    positions = torch.tensor([3, 49, 0])
    given = [rand(3, heads * 16, dtype=dtype) for heads in (4, 2)]
    actual = [x.npu() for x in given]
    table = torch.cat([ANGLES.cos(), ANGLES.sin()], 1).npu()
    torch_npu._npu_rotary_embedding(positions.npu(), *actual, 16, table, by_halves)
    turn = torch.polar(torch.ones(()), ANGLES[positions, None])
    shape, axis = ((2, 8), 2) if by_halves else ((8, 2), 3)
    for x, got in zip(given, actual):
        turned = torch.complex(*x.float().view(3, -1, *shape).unbind(axis)) * turn
        assert_close(got, torch.stack([turned.real, turned.imag], axis).view(3, -1))


def written(cache, rows, slots):
    result = cache.clone()
    result.flatten(0, 1)[slots[slots >= 0].long()] = rows[slots >= 0]
    return result


def in_tiles(cache):
    run = 32 // cache.element_size()
    return cache.flatten(2).unflatten(2, (-1, run)).transpose(1, 2).contiguous()


@pytest.fixture
def internal_formats():
    torch.npu.config.allow_internal_format = True
    yield
    torch.npu.config.allow_internal_format = False


@pytest.mark.parametrize("dtype", [*HALVES, torch.int8])
def test_reshape_and_cache(dtype, internal_formats):
    slots = torch.tensor([17, -1, 47, 0], dtype=torch.int32)
    rows = [rand(4, 2, size, dtype=dtype) for size in (32, 16)]
    caches = [rand(3, 16, 2, size, dtype=dtype) for size in (32, 16)]
    wanted = [written(cache, x, slots) for cache, x in zip(caches, rows)]
    rows = [x.npu() for x in rows]

    actual = [x.npu() for x in caches]
    torch_npu._npu_reshape_and_cache(*rows, *actual, slots.npu())
    assert_close(actual, wanted, 0)

    alone = caches[0].npu()
    torch_npu._npu_reshape_and_cache_siso(rows[0], alone, slots.npu())
    assert_close(alone, wanted[0], 0)

    tiled = [torch_npu.npu_format_cast(in_tiles(x).npu(), 29) for x in caches]
    torch_npu._npu_reshape_and_cache(*rows, *tiled, slots.npu())
    assert_close(tiled, [in_tiles(x) for x in wanted], 0)

    with pytest.raises(RuntimeError, match="48"):
        torch_npu._npu_reshape_and_cache(*rows, *actual, slots.npu() + 1)
        actual[0].cpu()


@pytest.mark.parametrize("are_totals", [False, True])
@pytest.mark.parametrize("starts", [None, [16, 0, 32]])
def test_paged_cache_load(are_totals, starts):
    caches = [rand(12, 16, 2, size, dtype=torch.float16) for size in (16, 8)]
    table, lengths = torch.randperm(12, dtype=torch.int32).view(3, 4), [20, 0, 17]
    actual = torch_npu.atb.npu_paged_cache_load(
        *(x.npu() for x in caches),
        table.npu(),
        torch.tensor([0, 20, 20, 37] if are_totals else lengths, dtype=torch.int32).npu(),
        seq_starts=starts and torch.tensor(starts, dtype=torch.int32).npu(),
        cumsum=are_totals,
    )
    runs = list(zip(table, starts or [0] * 3, lengths))
    wanted = [torch.cat([x[row].flatten(0, 1)[at : at + n] for row, at, n in runs]) for x in caches]
    assert_close(actual, wanted, 0)


def in_best_groups(scores, groups, kept, summed):
    grouped = scores.float().unflatten(1, (groups, -1))
    worth = grouped.topk(summed).values.sum(-1, keepdim=True)
    return (grouped * (worth >= worth.topk(kept, 1).values[:, -1:])).flatten(1)


@pytest.mark.parametrize("summed", [1, 2])
def test_group_topk(summed):
    scores = (torch.rand(5, 32).argsort() + 1).half().square()
    scores[:, ::8] += torch.tensor([0, 0.25, 0.5, 0.75])  # so that no two groups tie
    actual = scores.npu()
    torch_npu._npu_group_topk(actual, k=2, group_num=4, n=summed)
    assert_close(actual, in_best_groups(scores, 4, 2, summed), 0)


def test_fused_add_topk_div():
    x, bias = rand(6, 64), rand(64, low=0, high=0.3)
    options = {"group_num": 8, "group_topk": 3, "n": 2, "k": 4, "scale": 2.5}
    chosen = in_best_groups(x.sigmoid() + bias, 8, 3, 2).topk(4).indices
    weights = x.sigmoid().gather(1, chosen)
    actual = torch_npu.atb.npu_fused_add_topk_div(x.npu(), bias.npu(), **options)
    assert_close(actual, (2.5 * weights / weights.sum(1, keepdim=True), chosen.int()))

    copies = rand(64, dtype=torch.int32, low=1, high=5)
    options |= {"mapping_num": copies.npu(), "enable_expert_mapping": True}
    places = torch.arange(64 * 5, dtype=torch.int32).view(64, 5).npu()
    _, mapped = torch_npu.atb.npu_fused_add_topk_div(
        x.npu(), bias.npu(), mapping_table=places, **options
    )
    assert torch.equal(mapped.cpu() // 5, chosen) and (mapped.cpu() % 5 < copies[chosen]).all()
    with pytest.raises(RuntimeError, match="mappingTable is null"):
        torch_npu.atb.npu_fused_add_topk_div(x.npu(), bias.npu(), **options)[0].cpu()


@pytest.mark.parametrize("mode", ["per_tensor_quant_asymm", "per_token_quant_symm"])
@pytest.mark.parametrize("dtype", HALVES)
def test_mla_preprocess(dtype, mode, internal_formats):
    tokens, hidden, heads, rank = 3, 64, 2, 96
    is_static = mode == "per_tensor_quant_asymm"
    operands, options = [], {}

    def project(x, outputs, number):
        """Norm, quantization and product. Leaves its arguments in `operands` and `options`."""
        gamma, beta = (rand(x.shape[1], dtype=dtype, low=-1, high=1) for _ in "gb")
        weight = rand(outputs, x.shape[1], dtype=torch.int8)
        descale = rand(outputs, low=0.001, high=0.002).half().float() * (1 if is_static else 50)
        stored = descale.view(torch.int32).long() if dtype == torch.float16 else descale
        tiles = weight.unflatten(1, (-1, 32)).transpose(0, 1)[None].contiguous()
        operands.extend([gamma, beta, torch_npu.npu_format_cast(tiles.npu(), 29), stored])
        x = rms_norm(x, gamma) + beta
        if not is_static:
            scale = x.abs().amax(-1, keepdim=True) / 127
            return (levels(x / scale) @ weight.float().T * descale * scale).to(dtype)
        scale, offset = torch.tensor([0.03], dtype=dtype), torch.tensor([3], dtype=torch.int8)
        bias = rand(outputs, dtype=torch.int32, low=-99, high=99)
        for name, value in [("quant_scale", scale), ("quant_offset", offset), ("bias", bias)]:
            options[f"{name}{number}"] = value.npu()
        return ((levels(x / scale + offset) @ weight.float().T + bias) * descale).to(dtype)

    def rotate(x):
        first, second = x.float().chunk(2, -1)
        return x * cos[:, None].float() + torch.cat([-second, first], -1) * sin[:, None]

    x = rand(tokens, hidden, dtype=dtype)
    latent, key_rope, low = project(x, 576 + rank, 0).split([512, 64, rank], 1)
    q, q_rope = project(low, heads * 192, 1).view(tokens, heads, 192).split([128, 64], 2)
    gamma, up = rand(512, dtype=dtype), rand(heads, 128, 512, dtype=dtype) / 16
    cos, sin = (rand(tokens, 64, dtype=dtype, low=-1, high=1) for _ in "cs")
    caches = [rand(2, 16, 1, size, dtype=dtype) for size in (512, 64)]
    slots = torch.tensor([20, 3, 31], dtype=torch.int32)
    wanted = {
        "q_out0": torch.einsum("thd,hdl->thl", q.float(), up.float()),
        "kv_cache_out0": written(caches[0].float(), rms_norm(latent, gamma)[:, None], slots),
        "q_out1": rotate(q_rope),
        "kv_cache_out1": written(caches[1].float(), rotate(key_rope[:, None]), slots),
    }
    caches = [x.npu() for x in caches]
    actual = {name: torch.empty(x.shape, dtype=dtype).npu() for name, x in wanted.items()}
    actual |= {"kv_cache_out0": caches[0], "kv_cache_out1": caches[1]}
    operands = [x.npu() for x in (x, *operands, gamma, cos, sin, up, *caches, slots)]
    torch_npu.atb.npu_mla_preprocess(*operands, quant_mode=mode, **options, **actual)
    assert_close(actual, wanted, 2e-2)


def test_a_captured_operation_runs_at_each_replay():
    x, total = rand(4, 2, dtype=torch.float16).npu(), torch.zeros(2, 2).npu()
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        torch_npu._npu_matmul_add_fp32(x, x, total)
    graph.replay()
    graph.replay()
    assert_close(total, 2 * x.cpu().float().T @ x.cpu().float())
