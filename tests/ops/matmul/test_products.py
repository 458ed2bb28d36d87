"""Matrix products and distances, against CPU PyTorch."""

import itertools
import math

import pytest
import torch
import torch_npu
from harness import FLOATS, aclnn, assert_close, compare, fails, rand

# A function and the shapes of its operands.
PRODUCTS = [
    (torch.mm, (15, 20), (20, 19)),
    (torch.mm, (3, 0), (0, 4)),
    (torch.mv, (9, 5), (5,)),
    (torch.dot, (33,), (33,)),
    (torch.dot, (48,), (48,)),
    (torch.bmm, (3, 4, 5), (3, 5, 6)),
    (torch.matmul, (5,), (5,)),
    (torch.matmul, (5,), (2, 5, 3)),
    (torch.matmul, (2, 3, 5), (5,)),
    (torch.matmul, (2, 1, 4, 5), (3, 5, 6)),
    (torch.matmul, (0, 4, 5), (5, 6)),
    (torch.linalg.cross, (4, 3), (1, 3)),
]
SUMS = [
    (torch.addmm, (19,), (15, 20), (20, 19)),
    (torch.addmm, (3, 4), (3, 0), (0, 4)),
    (torch.addmv, (1,), (9, 5), (5,)),
    (torch.addr, (), (4,), (7,)),
    (torch.baddbmm, (4, 1), (3, 4, 5), (3, 5, 6)),
    (torch.addbmm, (4, 6), (3, 4, 5), (3, 5, 6)),
]
DTYPES = [*FLOATS, torch.int64, torch.complex64]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_products(dtype):
    for function, *shapes in PRODUCTS:
        compare(function, *(rand(*shape, dtype=dtype) for shape in shapes))
    for function, *shapes in SUMS:
        compare(function, *(rand(*shape, dtype=dtype) for shape in shapes), beta=2, alpha=-3)


def test_gradients():
    for function, *shapes in PRODUCTS + SUMS:
        compare(function, *(rand(*shape) for shape in shapes), grad=True)


def test_in_place():
    for function, *shapes in SUMS:
        operands = [rand(*shape) for shape in shapes]
        method = getattr(torch.Tensor, f"{function.__name__}_")
        compare(method, function(*operands), *operands[1:], beta=0.5, alpha=2)


def test_beta_of_zero_ignores_nan():
    for function, first, *shapes in SUMS:
        compare(function, torch.full(first, math.nan), *(rand(*s) for s in shapes), beta=0)


def test_outer_products():
    a, b = rand(4, dtype=torch.float64), rand(7, dtype=torch.int32)
    assert_close(aclnn.Ger(a, b, torch.empty(4, 7, dtype=torch.float64)), torch.outer(a, b))
    compare(torch.addr, rand(4, 7) > 0, rand(4) > 0, rand(7) > 0)


def test_weight_nz_forms():
    a, b, bias = rand(2, 3, 5), rand(2, 5, 4, dtype=torch.float16), rand(4)
    product = a @ b.float()
    assert_close(aclnn.MatmulWeightNz(a, b, torch.empty(2, 3, 4), 0), product)
    assert_close(aclnn.BatchMatMulWeightNz(a, b, torch.empty(2, 3, 4), 0), product)
    result = aclnn.AddmmWeightNz(bias, a[0], b[0], 2, 3, torch.empty(3, 4), 0)
    assert_close(result, 2 * bias + 3 * product[0])


def test_quantized_weights():
    def reference(x, weight, scale, offset):
        return x @ ((weight + offset.repeat_interleave(32, 0)) * scale.repeat_interleave(32, 0))

    x, scale, offset = (rand(*s, dtype=torch.float16) for s in [(3, 64), (2, 9), (2, 9)])
    compare(
        lambda *args: torch_npu.npu_weight_quant_batchmatmul(*args, antiquant_group_size=32),
        *(x / 16, rand(64, 9, dtype=torch.int8, low=-128, high=128), scale / 16, offset),
        reference=reference,
    )


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("dim", [0, 1])
def test_int4_weights_packed_in_words(rows, dim):
    weight, x, scale = rand(64, 24, dtype=torch.int32, low=-8, high=8), rand(rows, 64), rand(2, 24)
    nibbles = weight.movedim(dim, 1).unflatten(1, (-1, 8)) & 15
    words = (nibbles << 4 * torch.arange(8)).sum(2).int().contiguous().movedim(1, dim)

    def product(words):
        out = torch.empty(rows, 24)
        return aclnn.WeightQuantBatchMatmulV2(x, words, scale, None, None, None, None, 32, out)

    assert_close(product(words), x @ (weight * scale.repeat_interleave(32, 0)), 1e-4)
    with fails(f"packs int4 along dimension {dim}, whose stride is"):
        product(words.repeat_interleave(2, 1)[:, ::2])


def test_cross_needs_three():
    with fails("must have size 3"):
        aclnn.LinalgCross(rand(3, 4), rand(3, 4), 1, torch.empty(3, 4))


ORDERS = [0, 0.5, 1, 2, 3, math.inf]


@pytest.mark.parametrize("p", ORDERS)
def test_distances(p):
    compare(torch.cdist, rand(2, 1, 4, 5), rand(3, 6, 5), p)
    compare(torch.cdist, rand(4, 0), rand(6, 0), p)
    for rows in (0, 1, 7):
        compare(torch.pdist, rand(rows, 5), p)

    x, y, grad = rand(2, 4, 19).requires_grad_(), rand(2, 6, 19), rand(2, 4, 6)
    y[0, 0] = x[0, 0].detach()
    distances = torch.cdist(x, y, p)
    code = -1 if p == math.inf else p
    result = aclnn.CdistBackward(
        grad, x.detach(), y, distances.detach(), code, torch.empty(x.shape)
    )
    assert_close(result, torch.autograd.grad(distances, x, grad))


def test_bad_distances():
    with fails("p is -2"):
        aclnn.Pdist(rand(3, 2), -2, torch.empty(3))
    with fails("x2"):
        aclnn.Cdist(rand(3, 2), rand(3, 4), 2, 0, torch.empty(3, 3))


SIZES = [2, 0, 14, 5]
ENDS = list(itertools.accumulate(SIZES))


def on_npu(tensors):
    return [tensor.npu() for tensor in tensors]


def test_groups_of_rows():
    x, weight, bias = rand(21, 8), rand(4, 8, 6), rand(4, 6)
    parts = [part @ w + b for part, w, b in zip(x.split(SIZES), weight, bias, strict=True)]
    whole = [torch.cat(parts)]
    stacked = {"x": [x.npu()], "weight": [weight.npu()], "bias": [bias.npu()], "group_type": 0}
    listed = {"weight": on_npu(weight), "bias": on_npu(bias), "group_type": 0}
    ends, sizes = torch.tensor(ENDS).npu(), torch.tensor(SIZES).npu()
    for arguments, expected in [
        (dict(stacked, group_list=ends, split_item=2), whole),
        (dict(stacked, group_list=sizes, group_list_type=1, split_item=3), whole),
        (dict(stacked, group_list=ends, split_item=0), parts),
        (dict(listed, x=on_npu(x.split(SIZES)), split_item=2), whole),
        (dict(listed, x=on_npu(x.split(SIZES)), group_type=-1), parts),
        (dict(listed, x=[x.npu()], group_list=ENDS, split_item=3), whole),
    ]:
        assert_close(torch_npu.npu_grouped_matmul(**arguments), expected)

    def run(operator, *rest):
        return operator([x], [weight], [bias], *[None] * 4, *rest)

    ends, out = torch.tensor(ENDS), torch.empty(21, 6)
    options = (None, ends, None, None, None, 2, 0, 0, 0)
    assert_close(run(aclnn.GroupedMatmulV3, ends, 2, 0, [out.zero_()]), whole)
    assert_close(run(aclnn.GroupedMatmulV4, *options, [out.zero_()], None, None), whole)
    result = run(aclnn.GroupedMatmulWeightNz, *options, None, 0, [out.zero_()], None, None)
    assert_close(result, whole)
    with fails(r"groupList\[2\] is 22, but must be from 2 to 21", code=507035):
        run(aclnn.GroupedMatmulV3, torch.tensor([2, 2, 22, 22]), 2, 0, [out])
    with fails("weight"):
        run(aclnn.GroupedMatmulV3, ends[:3], 2, 0, [out])


def test_groups_of_depth():
    x, weight = rand(7, 21), rand(21, 6)
    expected = [a @ b for a, b in zip(x.split(SIZES, 1), weight.split(SIZES), strict=True)]
    result = torch_npu.npu_grouped_matmul(
        [x.npu()], [weight.npu()], group_list=torch.tensor(ENDS).npu(), split_item=2, group_type=2
    )
    assert_close(result, torch.stack(expected))
