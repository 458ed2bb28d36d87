"""Gathers, scatters, masks and embeddings against CPU PyTorch."""

import pytest
import torch
from harness import aclnn, assert_close, compare, fails, rand
from torch.nn import functional

FAULT = 507035
DTYPES = [torch.float32, torch.bfloat16, torch.float64, torch.int64, torch.int8, torch.bool]
each_dtype = pytest.mark.parametrize("dtype", [*DTYPES, torch.complex64], ids=str)


def picks(bound, *shape, low=0):
    return torch.randint(low, bound, shape)


def has_grad(dtype):
    return dtype in (torch.float32, torch.float64)


@each_dtype
def test_reading(dtype):
    x, grad = rand(4, 5, 9, dtype=dtype), has_grad(dtype)
    for dim in (0, 1, -1):
        compare(torch.gather, x, dim, picks(4, 3, 4, 7), grad=grad)
        compare(torch.index_select, x, dim, picks(4, 6), grad=grad)
    compare(torch.take, x, picks(180, 2, 3, low=-180), grad=grad)
    scalar = rand(dtype=dtype)
    compare(torch.gather, scalar, 0, torch.tensor([0, 0]))
    compare(torch.index_select, scalar, 0, torch.tensor([0]))
    compare(torch.gather, x, 0, torch.empty(0, dtype=torch.uint8), grad=grad)


@each_dtype
def test_writing(dtype):
    x, grad = rand(4, 5, 9, dtype=dtype), has_grad(dtype)
    for dim in (0, -1):
        index = torch.tensor([3, 0, 2])
        slices = x.index_select(dim, index).flip(0)
        unique = torch.rand(4, 4, 4).argsort(dim)[:3, :, :3]
        for name, *args in [
            ("index_copy", index, slices),
            ("index_fill", index - 2, 1),
            ("scatter", unique, x.flip(1)),
            ("scatter", unique, 1),
            ("index_add", torch.tensor([1, 0, 1]), slices),
            ("scatter_add", picks(4, 3, 4, 7), x.flip(1)),
        ]:
            compare(getattr(torch, name), x, dim, *args)
            compare(getattr(torch.Tensor, name + "_"), x, dim, *args)
    compare(torch.put, x, torch.tensor([[0, -1], [7, 33]]), rand(4, dtype=dtype), grad=grad)
    compare(torch.Tensor.put_, x, torch.tensor([5, 5, -2]), rand(3, dtype=dtype), True)


def test_writing_rank_0_and_nothing():
    x, zero = rand(), torch.tensor(0)
    for function in (torch.index_copy, torch.index_add, torch.scatter, torch.scatter_add):
        compare(function, x, 0, zero, rand())
    compare(torch.index_add, rand(3, 2), 0, picks(1, 0), rand(0, 2))
    compare(torch.index_add, rand(3, 40), 0, picks(3, 9), rand(9, 40), alpha=-0.5, grad=True)


@each_dtype
def test_adding_few_rows_to_many(dtype):
    x, index, source = rand(40, 9, dtype=dtype), torch.tensor([7, 39, 7]), rand(3, 9, dtype=dtype)
    compare(torch.index_add, x, 0, index, source)
    compare(torch.Tensor.index_put_, x, (index,), source, True)
    got = aclnn.IndexAdd(x, 0, index, source, 1, torch.empty_like(x))
    assert_close(got, x.index_add(0, index, source))


@pytest.mark.parametrize("bad", [-1, 5, 2**63 - 1, -(2**63)])
def test_every_index_is_checked(bad):
    for place in range(19):
        index = picks(5, 19)
        index[place] = bad
        with fails(f"index holds {bad},", FAULT):
            aclnn.Gather(rand(5), 0, index, torch.empty(19))


def test_index_fill_by_an_array():
    x = rand(3, 4)
    want = x.index_fill(-1, torch.tensor([0, -1]), 2.5)
    assert_close(aclnn.IndexFillTensor(x, -1, [0, -1], 2.5, torch.empty(3, 4)), want)
    assert_close(aclnn.InplaceIndexFillTensor(x, -1, [0, -1], 2.5), want)


def test_gather_by_a_matrix_of_indices():
    x, index = rand(3, 4, 2, dtype=torch.complex128), picks(4, 2, 5)
    assert_close(aclnn.GatherV2(x, 1, index, x.new_empty(3, 2, 5, 2)), x[:, index])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int64], ids=str)
@pytest.mark.parametrize("include_self", [False, True])
def test_scatter_reduce(dtype, include_self):
    x, source, index = rand(6, 9, dtype=dtype), rand(5, 9, dtype=dtype), picks(5, 5, 9)
    if dtype.is_floating_point:
        source[0, 0] = torch.nan
    wide = torch.float64 if dtype.is_floating_point else dtype
    for chosen in (index, index[:, :1].expand(5, 9)):
        for code, name in enumerate(["sum", "prod", "amax", "amin", "mean"], 1):
            want = x.to(wide).scatter_reduce(
                0, chosen, source.to(wide), name, include_self=include_self
            )
            args = (0, chosen, source, code, include_self)
            assert_close(aclnn.ScatterReduce(x, *args, torch.empty_like(x)), want)
            assert_close(aclnn.InplaceScatterReduce(x.clone(), *args), want)
    assert_close(
        aclnn.InplaceScatterValue(x.clone(), 0, index, 2, 2),
        x.scatter(0, index, 2, reduce="multiply"),
    )


COLON = slice(None)
SUBSCRIPTS = {
    "rows": lambda a, b, mask: (a,),
    "middle": lambda a, b, mask: (COLON, a),
    "adjacent": lambda a, b, mask: (COLON, a, b),
    "apart": lambda a, b, mask: (a, COLON, b),
    "apart after a colon": lambda a, b, mask: (COLON, a, COLON, b),
    "mask": lambda a, b, mask: (mask,),
    "mask after a colon": lambda a, b, mask: (COLON, COLON, mask),
    "false mask": lambda a, b, mask: (mask & False,),
    "empty after a colon": lambda a, b, mask: (COLON, b[:0]),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.bool], ids=str)
@pytest.mark.parametrize("subscript", SUBSCRIPTS.values(), ids=SUBSCRIPTS)
def test_advanced_indexing(dtype, subscript):
    def put(x, value, *indices):
        x[subscript(*indices)] = value
        return x

    x = rand(4, 3, 4, 3, dtype=dtype)
    indices = torch.tensor([[0], [-1]]), torch.tensor([2, 0, -2]), rand(4, 3) > 0
    compare(lambda x, *indices: x[subscript(*indices)], x, *indices, grad=has_grad(dtype))
    compare(put, x, rand(*x[subscript(*indices)].shape, dtype=dtype), *indices)
    compare(put, x, rand(dtype=dtype), *indices)


@each_dtype
def test_masks(dtype):
    x, mask, grad = rand(3, 4, 70, dtype=dtype), rand(4, 70) > 0, has_grad(dtype)
    compare(torch.masked_select, x, mask, grad=grad)
    compare(torch.masked_scatter, x, mask, rand(900, dtype=dtype), grad=grad)
    for tensor in (x * mask, x[:0], x[0, 0, 0], torch.zeros(2, 2, dtype=dtype)):
        compare(torch.nonzero, tensor)


def test_one_hot():
    compare(functional.one_hot, picks(5, 2, 3), 6)
    on, off = torch.tensor([2.0]), torch.tensor([-1.0])
    got = aclnn.OneHot(torch.tensor([2, 0]), 3, on, off, 0, torch.empty(3, 2))
    assert_close(got, torch.tensor([[-1.0, 2], [-1, -1], [2, -1]]))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.float64], ids=str)
def test_embedding(dtype):
    weight, indices = rand(7, 20, dtype=dtype), picks(6, 3, 5)
    for options in ({}, {"padding_idx": 2}, {"scale_grad_by_freq": True}):
        compare(functional.embedding, indices, weight, grad=True, **options)
    compare(functional.embedding, indices[0, 0], weight, grad=True)
    for norm_type in (1.0, 2.0):
        compare(torch.embedding_renorm_, weight, indices, 8.0, norm_type)


@pytest.mark.parametrize("mode", [0, 1, 2])
@pytest.mark.parametrize(("closed", "padding"), [(False, -1), (True, 3)])
def test_embedding_bag(mode, closed, padding):
    def bags(weight, indices, offsets, scales):
        args = (False, mode, False, scales, closed, padding)
        out, owners, sizes, rows = torch.ops.aten._embedding_bag(weight, indices, offsets, *args)
        # PyTorch defines each of the later results only in the modes whose backward reads it.
        return [out, owners, sizes[:4], rows][: (1, 3, 4)[mode]]

    offsets = torch.tensor([0, 2, 2, 6, 9][: 4 + closed])
    compare(bags, rand(6, 300), picks(6, 9), offsets, None if mode else rand(9))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("width", [1, 7, 43, 1100])
def test_large_bags(dtype, width):
    weight, indices = rand(30, width, dtype=dtype), picks(30, 3, 21)
    expected = weight.double()[indices].mean(1).to(dtype)
    for table in (weight, weight.t().contiguous().t()):
        assert_close(functional.embedding_bag(indices.npu(), table.npu()).cpu(), expected)


def test_faults_name_the_value():
    x, bad = rand(3, 4), torch.tensor([1, -4])
    with fails("indices holds -4, but dimension 0 has size 3", FAULT):
        aclnn.Index(x, [bad], torch.empty(2, 4))
    with fails("mask has 12 true elements, but source has only 5", FAULT):
        aclnn.InplaceMaskedScatter(x, torch.ones(4, dtype=torch.bool), rand(5))
    with fails("self holds -4", FAULT):
        aclnn.OneHot(bad, 3, rand(1), rand(1), -1, torch.empty(2, 3))
    outputs = [torch.empty(2, 4), *(torch.empty(2, dtype=torch.int64) for _ in range(3))]
    for indices, offsets, fragment in [
        ([0, 3], [0, 1], "holds 3"),
        ([0, 1], [0, 3], r"\[1\] is 3"),
    ]:
        args = (torch.tensor(indices), torch.tensor(offsets), False, 0, False, None, False, -1)
        with fails(fragment, FAULT):
            aclnn.EmbeddingBag(x, *args, *outputs)
    with fails("uint8"):
        aclnn.Index(x, [torch.ones(3, dtype=torch.uint8)], torch.empty(3, 4))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64], ids=str)
def test_sizes_that_are_moved_by_rows_and_strips(dtype):
    x = rand(2, 301, 515, dtype=dtype)
    compare(torch.gather, x, 1, picks(301, 2, 199, 515))
    compare(torch.gather, x, 2, picks(515, 2, 9, 300))
    compare(torch.scatter, x, 2, torch.rand(2, 9, 515).argsort(2), x.flip(1))
    compare(torch.index_select, x, 1, picks(301, 300))
    compare(torch.index_select, x, 2, torch.tensor([7, 514, *range(3, 500), 0]))
    compare(lambda x, i: x[:, :, i], x, torch.tensor([-1, *range(-40, -3), 2]))
    compare(lambda x: torch.cat([x[..., 33:70], x[..., :3]], 2), x)
    compare(functional.pad, x[None], (3, 5, 2, 1), "replicate")
    compare(torch.argmax, x, 1)
