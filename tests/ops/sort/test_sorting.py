import math

import pytest
import torch
from harness import FLOATS, aclnn, assert_close, compare, fails, rand

REALS = [*FLOATS, torch.int64, torch.int32, torch.uint8]


def with_ties(*shape, dtype=torch.float32):
    return rand(*shape, dtype=torch.int64, low=0, high=6).to(dtype)


def distinct(*shape, dtype=torch.float32):
    return torch.randperm(math.prod(shape)).view(shape).to(dtype)


def longs(*shape):
    return torch.empty(shape, dtype=torch.int64)


@pytest.mark.parametrize("dtype", [*REALS, torch.bool])
def test_sort(dtype):
    x = with_ties(3, 70, 2, dtype=dtype)
    compare(lambda x: [x.sort(stable=True, dim=d, descending=d > 0) for d in (0, 1, -1)], x)
    assert_close(aclnn.Argsort(x, 1, False, longs(3, 70, 2)), x.argsort(stable=True, dim=1))


@pytest.mark.parametrize("dtype", [*REALS, torch.float64])
def test_selection(dtype):
    x = distinct(4, 60, dtype=dtype)
    compare(lambda x: (x.topk(3), x.topk(2, 0, largest=False), x.topk(0), x.topk(60)), x)
    compare(lambda x: (x.kthvalue(1), x.kthvalue(40, 1, True), x.kthvalue(4, 0)), x)
    compare(lambda x: (x.median(), x.median(0), x.nanmedian(), x.nanmedian(1, True)), x)


def with_specials(*shape, dtype):
    x = rand(*shape, dtype=dtype)
    specials = torch.tensor([math.nan, -math.nan, math.inf, -math.inf, 0.0, -0.0], dtype=dtype)
    x.view(-1)[torch.randint(x.numel(), (24,))] = specials.repeat(4)
    return x


@pytest.mark.parametrize("length", [49, 300, 5000])
def test_keys_that_differ_only_in_their_last_bits(length):
    clusters = torch.randint(-(2**62), 2**62, (length // 40,))
    x = clusters[torch.randint(len(clusters), (length,))] + torch.randint(2**20, (length,))
    x[::7] = x[1]
    compare(torch.sort, x, stable=True)
    order = x.double().argsort(stable=True, descending=True)
    assert_close(aclnn.Argsort(x.double(), 0, True, longs(length)), order)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("largest", [False, True])
def test_the_first_of_a_long_line(dtype, largest):
    x = with_specials(12, 517, dtype=dtype)
    x[0], x[1], x[2, :400] = x[0].sort().values, x[1].sort(descending=True).values, math.nan
    values, indices = x.sort(stable=True, descending=largest)
    found = aclnn.Topk(x, 5, 1, largest, True, x.new_empty(12, 5), longs(12, 5))
    assert_close(found, [values[:, :5], indices[:, :5]])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("right", [False, True])
def test_search_puts_nan_last(dtype, right):
    lines, values = with_specials(3, 37, dtype=dtype), with_specials(3, 83, dtype=dtype)
    lines, values[:, :37] = lines.sort().values, lines
    side = "right" if right else "left"
    pairs = zip(lines.double().numpy(), values.double().numpy())
    expected = torch.stack([torch.from_numpy(a.searchsorted(v, side)) for a, v in pairs])
    assert_close(aclnn.SearchSorted(lines, values, False, right, None, longs(3, 83)), expected)


def test_medians_with_ties_and_nan():
    x = with_ties(4, 9)
    x[0, 2] = x[0, 5] = x[1, 8] = math.nan
    compare(lambda x: (x.median(), x.median(1), x.nanmedian(), x.nanmedian(1)), x)
    compare(lambda x: x.nanmedian(0).values, torch.full((3,), math.nan))


def test_many_lines_are_shared_between_threads():
    compare(lambda x: (x.sort(0), x.topk(5)), distinct(37, 301))


def test_empty_and_rank_0():
    compare(lambda x: (x.sort(), x.topk(1), x.kthvalue(1), x.median(0), x.median()), rand())
    compare(lambda x: (x.sort(0), x.sort(1), x.topk(2), x.median(1), x.median()), rand(0, 3))


@pytest.mark.filterwarnings("ignore:.*non-contiguous")
@pytest.mark.parametrize("dtype", [*REALS, torch.float64])
@pytest.mark.parametrize("right", [False, True])
def test_search(dtype, right):
    lines, values = with_ties(3, 11, dtype=dtype), with_ties(3, 5, dtype=dtype)
    ordered, sorter = lines.sort()
    compare(torch.searchsorted, ordered, values, right=right)
    compare(torch.searchsorted, lines, values, right=right, sorter=sorter, out_int32=True)
    compare(torch.searchsorted, ordered[0], 2.5, right=right)
    compare(torch.searchsorted, ordered[0, :0], values, right=right)
    out = aclnn.Bucketize(values, ordered[0], False, right, longs(3, 5))
    assert_close(out, torch.bucketize(values, ordered[0], right=right))


@pytest.mark.parametrize("invert", [False, True])
def test_is_in(invert):
    x = with_ties(3, 4, dtype=torch.int32)
    for value in (int(x[0, 0]), 2.5):
        out = aclnn.IsInScalarTensor(value, x, False, invert, torch.tensor(False))
        assert_close(out, torch.isin(value, x, invert=invert))
        compare(torch.isin, x, value, invert=invert)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_histc(dtype):
    x = rand(500, dtype=dtype)
    compare(lambda x: (x.histc(7, -1, 2), x.round().histc(6), x[:0].histc(3)), x)
    assert_close(aclnn.Histc(x, 9, 0, 0, x.new_empty(9)), x.histc(9))
    assert_close(aclnn.Histc(x[:1], 3, 0, 0, x.new_empty(3)), x[:1].histc(3))


def test_bincount():
    x = with_ties(50, dtype=torch.int32)
    compare(lambda x, w: (x.bincount(), x.bincount(w, 9), x[:0].bincount(None, 2)), x, rand(50))


@pytest.mark.parametrize("dtype", [*REALS, torch.float64, torch.bool])
def test_unique(dtype):
    x = with_ties(20, 3, dtype=dtype)
    x[7], x[8], x[:, 2] = x[1], x[1], x[:, 0]
    for dim in (None, 0, -1):
        compare(torch.unique, x, dim=dim, return_inverse=True, return_counts=True)
        compare(torch.unique_consecutive, x, dim=dim, return_inverse=True, return_counts=True)
    compare(lambda x: (x.unique(), x.unique_consecutive(), torch._unique(x, True, True)), x)


@pytest.mark.parametrize("x", [[], 3.0, [math.nan, 0.0, math.nan, -0.0, -1.0]])
def test_unique_corners(x):
    compare(torch.unique, torch.tensor(x), return_counts=True)
    compare(torch.unique_consecutive, torch.tensor(x), return_inverse=True, return_counts=True)


@pytest.mark.filterwarnings("ignore:Sparse invariant checks")
def test_coalesce():
    coordinates, values = with_ties(2, 40, dtype=torch.int32), rand(40, 3)
    expected = torch.sparse_coo_tensor(coordinates, values, check_invariants=True).coalesce()
    keys, groups = (coordinates[0] * 6 + coordinates[1]).unique(return_inverse=True)
    outputs = keys.new_empty(len(keys), 2), torch.empty(len(keys), 3)
    results = aclnn.CoalesceSparse(keys, groups.int(), coordinates.t(), values, *outputs)
    assert_close(results, [expected.indices().t().int(), expected.values()])


def test_bad_input():
    x = rand(4)
    with fails("k is 0"):
        aclnn.Kthvalue(x, 0, 0, False, torch.empty(()), longs())
    with fails("sorter holds 4", 507035):
        aclnn.SearchSorted(x, x, False, False, torch.arange(1, 5), longs(4))
    with fails("self holds -1", 507035):
        aclnn.Bincount(torch.tensor([0, -1]), None, 0, longs(2))
    with fails("min is 2 and max is 1"):
        aclnn.Histc(x, 4, 2, 1, torch.empty(4))
    with fails("room for 4"):
        aclnn.Unique(x, True, False, torch.empty(3), None)


def test_a_long_line_of_two_values_stays_stable():
    compare(torch.sort, rand(8000, dtype=torch.bool), stable=True)
