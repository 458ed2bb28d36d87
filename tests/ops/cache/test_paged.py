"""Paged caches, against a flat list of slots."""

import pytest
import torch
import torch_npu
from harness import aclnn, assert_close, compare, fails, rand


def stored(cache, slots, tokens):
    flat = cache.flatten(0, 1).clone()
    for slot, token in zip(slots.tolist(), tokens, strict=True):
        if slot >= 0:
            flat[slot] = token
    return flat.view(cache.shape)


def in_runs(cache):
    return cache.flatten(2).unflatten(2, (-1, 16)).transpose(1, 2).contiguous()


def scatter(key, value, key_cache, value_cache, slots, mode="Norm"):
    torch_npu.npu_scatter_pa_kv_cache(key, value, key_cache, value_cache, slots, cache_mode=mode)
    return key_cache, value_cache


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.int8])
@pytest.mark.parametrize("count", [1, 700])
def test_scatter(dtype, count):
    def reference(key, value, key_cache, value_cache, slots):
        return stored(key_cache, slots, key), stored(value_cache, slots, value)

    tokens = [rand(count, 2, width, dtype=dtype) for width in (64, 24)]
    caches = [rand(20, 16, 2, width, dtype=dtype) for width in (64, 24)]
    slots = torch.randint(-9, 320, [count]).int()
    compare(scatter, *tokens, *caches, slots, reference=reference, tolerance=0)


@pytest.mark.parametrize("is_tiled", [False, True])
def test_runs(is_tiled):
    key, cache = rand(5, 2, 24).half(), rand(3, 32, 2, 24).half()
    slots = torch.tensor([40, 3, -1, 95, 41])
    caches = [in_runs(cache).npu() for _ in range(2)]
    if is_tiled:
        torch.npu.config.allow_internal_format = True
        try:
            caches = [torch_npu.npu_format_cast(each, 29) for each in caches]
        finally:
            torch.npu.config.allow_internal_format = False
        assert torch_npu.get_npu_format(caches[0]) == 29
    scatter(key.npu(), key.npu(), *caches, slots.npu(), "PA_NZ")
    assert_close(caches, [in_runs(stored(cache, slots, key))] * 2, 0)


def test_entries():
    key, cache, slots = rand(3, 2, 2), rand(2, 4, 2, 2), torch.tensor([5, -1, 0])
    expected = stored(cache, slots, key)
    got = aclnn.ScatterPaCache(key, cache.clone(), slots, None, None, None, "Norm")
    assert_close(got, expected, 0)
    got = aclnn.ScatterPaKvCache(key, cache.clone(), slots, key, cache.clone(), *[None] * 7)
    assert_close(got, [expected] * 2, 0)
    with fails("slotMapping holds 8 for token 0, but must be below 8", code=507035):
        aclnn.ScatterPaCache(key, cache, slots + 3, None, None, None, None)
    with fails("keyCache has shape .* but must hold 2 blocks of 4 tokens of 2 elements"):
        aclnn.ScatterPaCache(key[:, :1], cache, slots, None, None, None, None)
    with fails('cacheMode is "NZ"'):
        aclnn.ScatterPaCache(key, cache, slots, None, None, None, "NZ")


@pytest.mark.parametrize("mode", ["Norm", "PA_NZ"])
@pytest.mark.parametrize("lengths", [[3, 5], [0, 3, 8]])
def test_gather(mode, lengths):
    cache = rand(4, 2, 2, 8)
    table, starts = torch.tensor([[2, 0, 1], [0, 3, 9]]).int(), torch.tensor([0, 3]).int()
    key, value = rand(9, 2, 8), rand(8, 2, 9).permute(2, 1, 0) if lengths[0] else rand(9, 2, 8)
    found = torch.cat([cache.flatten(0, 1)[[4, 5, 0, 6, 7]], torch.zeros(3, 2, 8)])
    expected = [torch.cat([found, tokens[8:]]) for tokens in (key, value)]
    cache = in_runs(cache) if mode == "PA_NZ" else cache
    got = aclnn.GatherPaKvCache(
        cache, cache, table, torch.tensor(lengths).int(), key, value, starts, mode, len(lengths) > 2
    )
    assert_close(got, expected, 0)


def test_advance_step():
    tokens, positions, lengths, slots = torch.tensor([[9] * 3, [9] * 3, [5, 2, 7], [9] * 3])
    table, sampled = torch.tensor([[4, 6], [1, 1], [1, 1]]), torch.tensor([[11], [12]])
    got = aclnn.AdvanceStep(tokens, sampled, positions, lengths, slots, table, 3, 2, 4)
    assert torch.stack(got).tolist() == [[11, 12, 0], [5, 2, 0], [6, 3, 7], [25, 26, -1]]
    with fails("entry 0 would move to position 6", code=507035):
        aclnn.AdvanceStep(tokens, sampled, positions, lengths, slots, table, 3, 2, 2)


def test_advance_step_with_drafts():
    tokens, positions, lengths, slots = torch.tensor([[0] * 4, [2, 3, 0, 1], [0] * 4, [0] * 4])
    table, sampled = torch.tensor([[4, 6], [7, 1]]), torch.tensor([[11, 12], [13, -1]])
    drafts, accepted = torch.tensor([[21], [22]]), torch.tensor([1, 0])
    got = aclnn.AdvanceStepV2(
        tokens, sampled, positions, lengths, slots, table, drafts, accepted, 2, 2, 4
    )
    expected = [[12, 21, 13, 22], [4, 5, 1, 2], [5, 6, 2, 3], [24, 25, 29, 30]]
    assert torch.stack(got).tolist() == expected
