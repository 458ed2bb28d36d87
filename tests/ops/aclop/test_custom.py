"""torch-npu's own functions that end in legacy operators, against their formulas."""

import pytest
import torch
import torch.nn.functional as F
import torch_npu
from harness import assert_close, compare, rand

pytestmark = pytest.mark.usefixtures("jit")
npu = torch.ops.npu

torch.manual_seed(0)
X, Y, ROW = rand(2, 3, 4, 32), rand(2, 3, 4, 32), rand(32)
PLACES = torch.randint(32, (2, 3, 4))


def rms(x, gamma):
    return F.rms_norm(x, gamma.shape, gamma, 1e-6)


def rotate(x, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def fill_ranges(x, start, end, values):
    x = x.clone()
    for value, starts, ends in zip(values, start, end, strict=True):
        for row, first, last in zip(x, starts, ends, strict=True):
            row[..., first:last] = value
    return x


def normalize_batch(x, lengths, dims):
    parts = [row[:, :length] for row, length in zip(x, lengths, strict=True)]
    mean = torch.stack([part.mean(dims, True) for part in parts])
    return (x - mean) / (torch.stack([part.std(dims, keepdim=True) for part in parts]) + 1e-5)


RESULTS = {
    "transpose": (lambda x: npu.npu_transpose(x, (2, 0, 3, 1)), lambda x: x.permute(2, 0, 3, 1), X),
    "indexing": (
        lambda x: npu.npu_indexing(x, [0, 1, 0, 3], [2, 3, 4, 30], [1, 1, 2, 4]),
        lambda x: x[:, 1:, ::2, 3:30:4],
        X,
    ),
    "pad": (lambda x: npu.npu_pad(x, (1, 0, 2, 3)), lambda x: F.pad(x, (2, 3, 1, 0)), X[0, 0]),
    "one_hot": (
        lambda k: npu.npu_one_hot(k, -1, 32, 5, 1).long(),
        lambda k: F.one_hot(k) * 4 + 1,
        torch.tensor([31, 2]),
    ),
    "sort": (npu.npu_sort_v2, lambda x: x.sort()[0], X[0, 0]),
    "scatter": (
        lambda x, k, v: npu.npu_scatter(x, k.int(), v[..., 0], 3),
        lambda x, k, v: x.scatter(3, k[..., None], v),
        X,
        PLACES,
        Y,
    ),
    "stride_add": (
        lambda x, y: npu.npu_stride_add(x, y, 1, 0, 1),
        lambda x, y: F.pad(x[:, 16:], (0, 0, 0, 0, 0, 12)) + y[:, :16],
        rand(2, 20, 3, 3),
        rand(2, 20, 3, 3),
    ),
    "fill_range": (
        npu.npu_masked_fill_range,
        fill_ranges,
        X[0],
        torch.tensor([[0, 5, 9], [3, 3, 3]]).int(),
        torch.tensor([[4, 9, 9], [6, 4, 8]]).int(),
        rand(2),
    ),
    "per_feature": (
        npu.npu_normalize_batch,
        lambda *v: normalize_batch(*v, 1),
        X[0],
        torch.tensor([32, 5, 9]).int(),
    ),
    "all_features": (
        lambda *v: npu.npu_normalize_batch(*v, 1),
        lambda *v: normalize_batch(*v, (0, 1)),
        X[0],
        torch.tensor([32, 5, 9]).int(),
    ),
    "signs": (
        lambda x: npu.npu_sign_bits_unpack(
            npu.npu_sign_bits_pack(x, 1).flatten(), 1, torch.float32
        ),
        lambda x: F.pad(x.sign(), (0, 3), value=-1)[None],
        ROW[:29],
    ),
    "sign_order": (
        lambda x: npu.npu_sign_bits_pack(x, 1),
        lambda x: torch.tensor([[5]]).byte(),
        torch.tensor([0.0, -1, 2]),
    ),
    "layer_norm": (
        lambda x, w, b: npu.npu_layer_norm_eval(x, [32], w, b),
        lambda x, w, b: F.layer_norm(x, [32], w, b),
        X,
        ROW,
        rand(32),
    ),
    "add_rms_norm": (
        lambda *v: npu.npu_add_rms_norm(*v)[::2],
        lambda x, y, g: (rms(x + y, g), x + y),
        X,
        Y,
        ROW,
    ),
    "cross_entropy": (
        npu.npu_softmax_cross_entropy_with_logits,
        lambda x, p: F.cross_entropy(x, p, reduction="none"),
        X[0, 0],
        Y[0, 0].softmax(1),
    ),
}
GRADIENTS = {
    "confusion": (
        lambda x: npu.npu_confusion_transpose(x, (0, 2, 1), (6, 8, 16), False),
        lambda x: x.reshape(6, 8, 16).mT,
        X,
    ),
    "silu": (npu.npu_silu, F.silu, X),
    "fast_gelu": (npu.fast_gelu, lambda x: x * torch.sigmoid(1.702 * x), X),
    "linear": (npu.npu_linear, F.linear, X[0, 0], rand(5, 32), rand(5)),
    "rms_norm": (lambda x, g: npu.npu_rms_norm(x, g)[0], rms, X, ROW),
    "add_layer_norm": (
        lambda *v: npu.npu_add_layer_norm(*v)[0],
        lambda x, y, g, b: F.layer_norm(x + y, [32], g, b),
        X,
        Y,
        ROW,
        rand(32),
    ),
    "deep_norm": (
        lambda *v: npu.npu_deep_norm(*v, 0.5, 1e-5)[2],
        lambda x, y, b, g: F.layer_norm(x / 2 + y, [32], g, b),
        X,
        Y,
        ROW,
        rand(32),
    ),
    "rotary": (
        npu.npu_rotary_mul,
        rotate,
        rand(2, 3, 4, 128),
        rand(1, 3, 1, 128),
        rand(1, 3, 1, 128),
    ),
    "masked_softmax": (
        lambda x, m: npu.npu_scaled_masked_softmax(x, m, 0.5),
        lambda x, m: (x / 2).masked_fill(m, -torch.inf).softmax(-1),
        rand(1, 2, 32, 32),
        rand(1, 1, 32, 32) > 1,
    ),
    "add_softmax": (
        lambda x: npu.npu_dropout_with_add_softmax(x, Y.npu(), 0.5, 0, -1)[2],
        lambda x: (x / 2 + Y).softmax(-1),
        X,
    ),
}


@pytest.mark.parametrize("name", [*RESULTS, *GRADIENTS])
def test_formulas(name):
    function, reference, *args = (RESULTS | GRADIENTS)[name]
    compare(function, *args, reference=reference, grad=name in GRADIENTS, tolerance=2e-4)


def test_attention_with_its_projections():
    batch, heads, length, width = 2, 16, 16, 16

    def reference(*args):
        inputs, weights, biases = args[:3], args[3:7], args[7:]
        q, k, v = (
            F.linear(*layer).view(batch, length, heads, width).transpose(1, 2)
            for layer in zip(inputs, weights, biases)
        )
        context = F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2)
        return F.linear(context.reshape(-1, heads * width), weights[3], biases[3])

    def run(*args):
        sizes = heads, width, length, length
        return npu.npu_multi_head_attention(
            *args[:6], mask.npu(), *args[6:], None, *sizes, 0, True
        )[0]

    mask = rand(batch, heads, length, length)
    args = [rand(*shape) / 12 for shape in [(32, 256)] * 3 + [(256, 256)] * 4 + [(256,)] * 4]
    compare(run, *args, reference=reference, grad=True, tolerance=2e-4)


def test_adam_in_three_kinds():
    var, m, v, grad = rand(9), rand(9), rand(9).abs(), rand(9)

    def step(function, *args):
        state = [x.npu() for x in (var, m, v)]
        function(*[x.npu() if torch.is_tensor(x) else x for x in args], out=state)
        return state

    def moments(g):
        return 0.9 * m + 0.1 * g, 0.8 * v + 0.2 * g * g

    m1, v1 = moments(grad)
    plain = var - 0.1 * 0.75**0.5 / 0.5 * m1 / (v1.sqrt() + 0.01)
    got = step(torch_npu.npu_apply_adam, 0.5, 0.25, 0.1, 0.9, 0.8, 0.01, grad, False, False)
    assert_close(got, [plain, m1, v1])
    decayed = var * 0.98 - 0.1 * m1 / 0.55 / ((v1 / 0.8).sqrt() + 0.01)
    got = step(
        torch_npu.npu_apply_adam_w, 0.5, 0.25, 0.1, 0.2, 0.9, 0.8, 0.01, -grad, None, False, True
    )
    assert_close(got, [decayed, m1, v1])
    m1, v1 = moments(grad / 4)
    got = step(torch_npu.npu_bert_apply_adam, 0.1, 0.9, 0.8, 0.01, grad, 2, 8, 0.2)
    assert_close(got, [var - 0.1 * (m1 / (v1.sqrt() + 0.01) + 0.2 * var), m1, v1])


def test_batch_norm_over_shards():
    x, weight, grad = rand(6, 3, 4, 2).requires_grad_(), rand(3), rand(6, 3, 4, 2)
    running = [rand(3), rand(3).abs()]
    expected = [r.clone() for r in running]
    F.batch_norm(x, *expected, weight, None, True).backward(grad)
    expected += [x.mean((0, 2, 3)), (x.var((0, 2, 3), False) + 1e-5).rsqrt()]
    whole, counts = x.detach().npu(), torch.tensor([16, 32]).int().npu()
    shards = whole.split([2, 4])
    for summarize, gather in [
        (torch.batch_norm_stats, torch.batch_norm_gather_stats_with_counts),
        (torch_npu.batch_norm_reduce, torch_npu.batch_norm_gather_stats_update),
    ]:
        updated = [r.npu() for r in running]
        parts = map(torch.stack, zip(*(summarize(shard, 1e-5) for shard in shards), strict=True))
        found = gather(whole, *parts, *updated, 0.1, 1e-5, counts)
        assert_close([*updated, *found], expected, 1e-4)
    given = grad.npu(), whole, *found, weight.npu()
    sums = torch.batch_norm_backward_reduce(*given, True, True, True)
    assert_close(torch.batch_norm_backward_elemt(*given, *sums[:2], counts), x.grad, 1e-4)


@pytest.mark.parametrize("with_offset", [False, True])
def test_the_search_for_a_scale_finds_the_least_error(with_offset):
    x = torch.randn(500)
    counts = x.histc(128).cumsum(0).int()
    low, high = x.min()[None], x.max()[None]
    got = npu.npu_ifmr(
        x.npu(), low.npu(), high.npu(), counts.npu(), 0.9999, 0.9999, 0.7, 1.3, 0.1, with_offset
    )
    high = (low + (high - low) * 127 / 128).item()  # where the last bin starts
    factors = torch.arange(0.7, 1.25, 0.1)[:, None]
    scales = (high * factors - low) / 255 if with_offset else max(high, -low) * factors / 127
    offsets = (-128 - (low / scales).round()) * with_offset
    errors = ((x / scales).round() + offsets).clamp(-128, 127).sub(offsets) * scales - x
    best = errors.norm(dim=1).argmin()
    assert_close(got, [scales[best], offsets[best]])


@pytest.mark.parametrize("count", [3, 40])
def test_a_choice_of_true_elements(count):
    x = rand(4, 6) > 0
    places, valid = (y.cpu() for y in npu.npu_random_choice_with_mask(x.npu(), count, 1, 2))
    chosen = {tuple(place) for place in places[valid].tolist()}
    assert len(chosen) == min(count, x.sum()) == valid.sum()
    assert all(x[place] for place in chosen)
