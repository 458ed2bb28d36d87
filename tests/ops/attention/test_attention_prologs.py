"""The operators that rotate, normalize and project tokens on their way to a cache."""

import pytest
import torch
import torch_npu
from harness import aclnn, assert_close, fails, rand

from tests.ops.attention.reference import levels, on_npu, rotate
from tests.ops.matmul.quantized import tiled

EPSILON = 1e-5


def normalize(x, gamma):
    return torch.nn.functional.rms_norm(x, gamma.shape, gamma, EPSILON)


def assert_levels(actual, exact):
    assert (actual.float() - exact.clamp(-128, 127)).abs().max() < 0.501


def without_runs(cache, run):
    """The rows of a cache whose shape is [blocks, size, heads, D], and whose memory is in runs."""
    blocks, size = cache.shape[:2]
    return cache.view(blocks, -1, size, run).transpose(1, 2).reshape(cache.shape)


def test_rotating_dealt_pairs_and_by_a_matrix():
    x, (cos, sin), matrix = rand(2, 2, 3, 8), rand(2, 1, 1, 3, 8), rand(8, 8)
    dealt = rotate(x, cos, sin, deals=True)
    assert_close(aclnn.InterleaveRope(x, cos, sin, torch.empty_like(x)), dealt)
    out = torch.empty_like(x)
    assert_close(aclnn.RotaryPositionEmbeddingV2(x, cos, sin, 3, None, out), dealt)
    assert_close(
        aclnn.RotaryPositionEmbeddingV2(x, cos, sin, 0, matrix, out), x * cos + x @ matrix * sin
    )
    with fails("rotate has shape"):
        aclnn.RotaryPositionEmbeddingV2(x, cos, sin, 0, matrix[1:], out)


@pytest.mark.parametrize("by_halves", [False, True])
@pytest.mark.parametrize(
    ("sections", "mode", "rows"),
    [(None, 0, None), ([1, 2, 2], 0, [0, 1, 1, 2, 2]), ([3, 1, 1], 1, [0, 1, 2, 0, 0])],
)
def test_rotating_by_a_table(by_halves, sections, mode, rows):
    table, xs = rand(7, 10), [rand(4, 24), rand(4, 12)]
    positions = torch.randint(7, (3, 4) if sections else (4,))
    by_pair = positions[rows].T if sections else positions[:, None].expand(4, 5)
    turns = torch.complex(*(half.gather(0, by_pair) for half in table.chunk(2, 1)))[:, None]
    pairs = [slice(0, 5), slice(5, 10)] if by_halves else [slice(0, 10, 2), slice(1, 10, 2)]
    expected = [x.clone() for x in xs]
    for heads in (x.view(4, -1, 12) for x in expected):
        turned = torch.complex(heads[..., pairs[0]], heads[..., pairs[1]]) * turns
        heads[..., pairs[0]], heads[..., pairs[1]] = turned.real, turned.imag
    given = (*xs, table, sections or [2**50, 26, 26], 12, by_halves)
    if mode == 0:
        assert_close(
            aclnn.RopeWithSinCosCache(positions, *given, *map(torch.empty_like, xs)), expected
        )
    with fails("7", 507035):
        aclnn.RopeWithSinCosCacheV2(positions * 0 + 7, *given, mode, *xs)
    assert_close(aclnn.RopeWithSinCosCacheV2(positions, *given, mode, *xs), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int8])
@pytest.mark.parametrize(
    ("mode", "index", "slots"),
    [
        ("Norm", [[1, 0, -1], [-1, 1, 0]], [1, 0, -1, -1, 3, 2]),
        ("PA", [5, 0, -1, 2, 7, 3], [5, 0, -1, 2, 7, 3]),
        ("PA_NZ", [5, 0, -1, 2, 7, 3], [5, 0, -1, 2, 7, 3]),
        ("PA_BLK_BNSD", [4, 0, -1, 6], [4, 5, 0, -1, -1, 6]),
        ("PA_BLK_NZ", [4, 0, -1, 6], [4, 5, 0, -1, -1, 6]),
    ],
)
def test_each_mode_of_a_latent_cache(dtype, mode, index, slots):
    rope, rank = (32, 64) if dtype == torch.int8 else (8, 16)
    kv, gamma, (cos, sin) = rand(2, 1, 3, rank + rope), rand(rank), rand(2, 2, 1, 3, rope)
    wanted = [rotate(kv[..., rank:], cos, sin, deals=True), normalize(kv[..., :rank], gamma)]
    shape = (4, 1, 2) if mode == "Norm" else (4, 2, 1)
    caches = [torch.zeros(*shape, n, dtype=dtype) for n in (rope, rank)]
    scales = [rand(n) * 9 if dtype == torch.int8 else None for n in (rope, rank)]
    rest = (*caches, *scales, None, None, EPSILON, mode, True, *map(torch.empty_like, wanted))
    assert_close(
        aclnn.KvRmsNormRopeCache(kv, gamma, cos, sin, torch.tensor(index), *rest)[2:], wanted
    )
    for cache, scale, x in zip(caches, scales, wanted, strict=True):
        rows = without_runs(cache, 32 // dtype.itemsize) if "NZ" in mode else cache
        expected = torch.zeros(9, x.shape[-1])
        expected[slots] = x.view(6, -1) * (1 if scale is None else scale)
        (assert_close if scale is None else assert_levels)(rows.view(8, -1), expected[:8])
    with fails("8", 507035):
        aclnn.KvRmsNormRopeCache(kv, gamma, cos, sin, torch.tensor(index) * 0 + 8, *rest)


def test_a_latent_cache_with_values_of_its_own():
    kv, v, gamma, (cos, sin) = rand(1, 2, 3, 6), rand(1, 2, 3, 5), rand(6), rand(2, 1, 1, 3, 4)
    key = normalize(kv, gamma)
    key[..., :4] = rotate(key[..., :4], cos, sin, deals=True)
    caches = torch.zeros(1, 3, 2, 6), torch.zeros(1, 3, 2, 5)
    rest = (*[None] * 4, v, EPSILON, "PA", False, None, None)
    aclnn.KvRmsNormRopeCacheV2(kv, gamma, cos, sin, torch.arange(3), *caches, *rest)
    assert_close(caches, (key.transpose(1, 2), v.transpose(1, 2)))


def test_normalizing_the_heads_of_a_fused_projection():
    x, gammas, (cos, sin) = rand(2, 4, 32), rand(2, 32), rand(2, 2, 1, 32)
    q, k = (
        rotate(normalize(y, g), cos, sin)
        for y, g in zip((x[:, :2], x[:, 2:3]), gammas, strict=True)
    )
    caches, scales, offset = (
        torch.zeros(2, 2, 1, 2, 32, dtype=torch.int8),
        rand(2, 1, 32),
        rand(1, 32),
    )
    out, *_, k_out = aclnn.QkvRmsNormRopeCache(
        *(x.flatten(1), *gammas, cos[:, 0], sin[:, 0], torch.tensor([3, 0]), torch.empty(2, 64)),
        *(*caches, *scales, offset, None, [1, 2, 4, 32], [2, 1, 1], EPSILON, "PA_NZ"),
        *(None, torch.empty(2, 32), None),
    )
    assert_close((out, k_out), (q.flatten(1), k.flatten(1)))
    assert_levels(caches[0].view(4, 1, 32)[[3, 0]], k / scales[0] + offset)
    assert_levels(caches[1].view(4, 1, 32)[[3, 0]], x[:, 3:] / scales[1])


@pytest.mark.parametrize(("mode", "index"), [("contiguous", [1, 0]), ("page", [1, 2, 3, 4])])
def test_dequantizing_rotating_and_quantizing(mode, index):
    x, by_column, by_row = levels(2, 2, 16).int(), rand(16) / 20, rand(4)
    (cos, sin), (scale, offset) = rand(2, 2, 2, 1, 4), rand(2, 4)
    heads = (x * by_column * by_row.view(2, 2, 1)).view(2, 2, 4, 4)
    turned, caches = rotate(heads, cos, sin), torch.zeros(2, 2, 3, 1, 4, dtype=torch.int8)
    rest = (scale, scale, offset, None, by_column, by_row, None, [8, 4, 4], "static", "BSND", False)
    rest += (mode, torch.empty(2, 2, 2, 4), None, None)
    out = aclnn.DequantRopeQuantKvcache(x, cos, sin, *caches, torch.tensor(index).int(), *rest)[2]
    assert_close(out, turned[:, :, :2], 1e-4)
    assert_levels(caches[0].view(6, 4)[1:5], turned[:, :, 2].flatten(0, 1) * scale + offset)
    assert_levels(caches[1].view(6, 4)[1:5], heads[:, :, 3].flatten(0, 1) * scale)
    with fails("6", 507035):
        aclnn.DequantRopeQuantKvcache(
            x, cos, sin, *caches, torch.tensor(index).int() * 0 + 6, *rest
        )


class Prolog:
    """Three tokens of latent attention with two heads, and its results by the definition."""

    def __init__(self, size, level=None, is_mx=False):
        self.size, self.level = size, level
        shapes = [(3, size), (size, size), (size, 4 * size), (size, 2 * size)]
        values = given = [rand(*shape, low=-1, high=1) for shape in shapes]
        self.scales = [None] * 4
        if level:
            given = [(x * 100).to(level) for x in values]
            counts = [(3, 1)] + [(1, shape[1]) for shape in shapes[1:]]
            spread = self.scales = [rand(*count, low=0.005, high=0.02) for count in counts]
            if is_mx:
                spread = [x.log2().round().exp2() for x in spread]
                self.scales = [x.view(-1, 1).to(torch.float8_e8m0fnu) for x in spread]
            values = [x.float() * scale for x, scale in zip(given, spread, strict=True)]
        up, gammas, (sin, cos) = rand(2, size, size) / 4, rand(2, size), rand(2, 3, size)
        self.given = [*given[:3], up, given[3], *gammas, sin, cos]
        self.norm = normalize(values[0] @ values[1], gammas[0])
        latent, rope = (values[0] @ values[3]).chunk(2, 1)
        self.latent, self.rope = normalize(latent, gammas[1]), rotate(rope, cos, sin, deals=True)
        self.weights = values[2], up, cos[:, None], sin[:, None]

    def queries(self, norm):
        plain, rope = (norm @ self.weights[0]).view(3, 2, -1).chunk(2, -1)
        query = torch.einsum("tnd,ndr->tnr", plain, self.weights[1])
        return query, rotate(rope, *self.weights[2:], deals=True)

    def run(self, caches, index, mode="PA_BSND", modes=(0,) * 6, outs=(None,) * 3, **more):
        optional = [more.get(name) for name in ("ckv", "ckr", "smooth", "totals", "clip")]
        queries = [torch.empty(3, 2, self.size, dtype=t) for t in (more.get("dtype"), None)]
        factors = more.get("factors", (1, 1))
        aclnn.MlaPrologV3WeightNz(
            *(*self.given, *caches, index, *self.scales, *optional, EPSILON, EPSILON, mode),
            *(*modes, *factors, *queries, *outs),
        )
        return queries


@pytest.mark.parametrize(
    ("mode", "index", "slots"),
    [
        ("PA_BSND", [3, 0, 5], [3, 0, 5]),
        ("PA_BLK_BSND", [2, 0], [4, 0, 1]),
        ("TND", None, [0, 1, 2]),
    ],
)
def test_the_projections_of_latent_attention(mode, index, slots):
    p = Prolog(4)
    caches = torch.zeros(2, 3, *([] if mode == "TND" else [2]), 1, 4)
    index, norm = index and torch.tensor(index), torch.empty(3, 4)
    more = {"totals": torch.tensor([1, 3]).int(), "factors": (2, 3), "outs": (None, norm, None)}
    assert_close(p.run(caches, index, mode, **more), p.queries(p.norm * 2), 1e-4)
    assert_close((norm, *caches.view(2, -1, 4)[:, slots]), (p.norm * 2, p.latent * 3, p.rope), 1e-4)
    if mode == "PA_BSND":
        rest = (*[None] * 7, EPSILON, EPSILON, mode, *torch.empty(2, 3, 2, 4), None)
        results = aclnn.MlaPrologV2WeightNz(*p.given, index, *caches, *rest)
        assert_close(results[2:], p.queries(p.norm), 1e-4)
        with fails("weightQuantMode is 2"):
            p.run(caches, index, modes=(2, 0, 0, 0, 0, 0))


@pytest.mark.parametrize(
    ("level", "mode"), [(torch.int8, 2), (torch.float8_e4m3fn, 4), (torch.float8_e4m3fn, 3)]
)
def test_quantized_projections(level, mode):
    p, caches = Prolog(32, level, is_mx=mode == 3), torch.zeros(2, 1, 3, 1, 32)
    codes, scale = torch.zeros(3, 32).to(level), torch.ones(3, 1).to(p.scales[0].dtype)
    queries = p.run(caches, torch.arange(3), modes=(mode, 0, 0, 0, 0, 0), outs=(None, codes, scale))
    norm = codes.float() * scale.float()
    assert (norm - p.norm).abs().max() <= p.norm.abs().max() / (250 if level == torch.int8 else 8)
    assert_close((*queries, *caches.view(2, 3, 32)), (*p.queries(norm), p.latent, p.rope), 2e-4)


def test_a_quantized_query_and_cache():
    p, smooth, factor = Prolog(32, torch.int8), rand(1, 32), torch.tensor([20.0])
    caches = torch.zeros(1, 3, 1, 32, dtype=torch.int8), torch.zeros(1, 3, 1, 32)
    outs = torch.empty(3, 2, 1), torch.empty(3, 32, dtype=torch.int8), torch.empty(3, 1)
    more = {"ckv": factor, "smooth": smooth, "dtype": torch.int8}
    query, rope = p.run(caches, torch.arange(3), modes=(2, 1, 1, 0, 0, 0), outs=outs, **more)
    assert_levels(outs[1], p.norm * smooth / outs[2])
    assert_levels(caches[0].view(3, 32), p.latent * factor)
    wanted = p.queries(outs[1] * outs[2])
    assert_close(outs[0], wanted[0].abs().amax(-1, keepdim=True) / 127)
    assert_levels(query, wanted[0] / outs[0])
    assert_close(rope * outs[0] / factor, wanted[1], 2e-4)


def test_a_cache_that_holds_its_ropes_and_scales():
    p, cache = Prolog(32, torch.int8), torch.zeros(1, 3, 1, 32 + 128 + 8, dtype=torch.int8)
    given = ((cache, torch.empty(0)), torch.arange(3), "PA_BSND", (2, 3, 0, 1, 1, 16))
    p.run(*given, clip=torch.ones(1))
    codes, rope, scales = cache.view(3, -1).split((32, 128, 8), 1)
    scales = scales.contiguous().view(torch.float32)
    assert_close(rope.contiguous().view(torch.float32), p.rope, 1e-4)
    assert_close(scales, p.latent.view(3, 2, 16).abs().amax(-1) / 127)
    assert_levels(codes, p.latent / scales.repeat_interleave(16, 1))
    with fails("kNopeClipAlpha is 0.5", 507035):
        p.run(*given, clip=torch.tensor([0.5]))


def test_weights_in_tiles_through_torch_npu():
    p = Prolog(32)
    given = [x.half().npu() for x in p.given]
    for i in (1, 2, 4):
        given[i] = tiled(given[i])
    caches = torch.zeros(2, 1, 16, 1, 32).half().npu()
    out = on_npu(torch_npu.npu_mla_prolog_v3)(*given, *caches, cache_index=torch.arange(3))
    assert_close((out[0], caches[0, 0, :3, 0]), (p.queries(p.norm)[0], p.latent), 0.1)
