"""Indexing by coordinates, runs and masks, against PyTorch's subscripts."""

import pytest
import torch
import torch_npu
from harness import aclnn, assert_close, compare, fails, rand

FAULT = 507035


def test_later_versions():
    x, index, source = rand(5, 3), torch.tensor([4, 0, 4]), rand(3, 3)
    assert_close(aclnn.GatherV3(x, 0, index, 0, 1, rand(3, 3)), x[index], 0)
    got = aclnn.IndexAddV2(x, 0, index, source, 2, 0, rand(5, 3))
    assert_close(got, x.index_add(0, index, source, alpha=2))


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_coordinates(depth):
    x = rand(4, 5, 3)
    indices = torch.tensor([[[0, 4, 1], [3, 1, 2]], [[2, 2, 0], [1, 0, 0]]])[..., :depth]
    picked = x[indices.unbind(-1)]
    assert_close(aclnn.GatherNd(x, indices, False, rand(*picked.shape)), picked, 0)
    wrapped = indices - torch.tensor(x.shape[:depth])
    assert_close(aclnn.GatherNd(x, wrapped, True, rand(*picked.shape)), picked, 0)
    with fails("indices holds -", FAULT):
        aclnn.GatherNd(x, wrapped, False, picked)
    updates = rand(*picked.shape)
    expected = x.index_put(indices.unbind(-1), updates)
    assert_close(aclnn.ScatterNd(x, indices, updates, rand(*x.shape)), expected, 0)
    assert_close(aclnn.ScatterNdUpdate(x, indices.int(), updates), expected, 0)


def with_runs(data, indices, updates, axis):
    data = data.clone()
    for i, entry in enumerate(indices.tolist()):
        member, start = entry if indices.dim() == 2 else (i, entry)
        data[member].narrow(axis, start, updates.shape[axis]).copy_(updates[i])
    return data


@pytest.mark.parametrize("indices", [[3, 0], [[2, 1], [0, 2]]])
@pytest.mark.parametrize(("axis", "shape"), [(-2, (2, 2, 2, 6)), (-1, (2, 2, 5, 3))])
def test_runs(indices, axis, shape):
    args = rand(3, 2, 5, 6).half(), torch.tensor(indices), rand(*shape).half(), axis
    compare(torch_npu.scatter_update_, *args, reference=with_runs, tolerance=0)
    with fails("holds", FAULT):
        aclnn.InplaceScatterUpdate(args[0], args[1] + 2, *args[2:])
    expected = with_runs(*args)
    assert_close(aclnn.InplaceScatterUpdate(*args), expected, 0)


def test_list():
    members, updates = [rand(2, 4, 3) for _ in range(3)], rand(3, 2, 2, 3)
    starts, mask = torch.tensor([1, 9, 2]).int(), torch.tensor([1, 0, 1], dtype=torch.uint8)
    expected = with_runs(torch.stack(members), torch.tensor([[0, 1], [2, 2]]), updates[::2], -2)
    with fails("holds 9", FAULT):
        aclnn.ScatterList(members, starts, updates, None, "update", -2)
    got = aclnn.ScatterList(members, starts, updates, mask, "update", -2)
    assert_close(torch.stack(got), expected, 0)


ROWS = torch.tensor([True, False, True])
CELLS = torch.tensor([[1, 0, 0, 1], [0, 0, 0, 0], [0, 1, 1, 1]], dtype=torch.bool)


@pytest.mark.parametrize(
    "indices", [[ROWS], [CELLS], [None, CELLS.T], [ROWS, None, torch.tensor([[2], [0]])]]
)
def test_masks(indices):
    x = rand(3, 4, 3)
    subscript = tuple(slice(None) if index is None else index for index in indices)
    shape = x[subscript].shape
    assert_close(aclnn.Index(x, indices, rand(*shape)), x[subscript], 0)
    for values in [rand(*shape), *([rand(), rand(3)] if len(indices) == 1 else [])]:
        expected = x.clone()
        expected[subscript] += values
        assert_close(aclnn.IndexPutImpl(x.clone(), indices, values, True, False), expected)


def test_a_mask_must_pick_what_the_output_holds():
    with fails("the sum of a mask holds 2, but must hold from 3 to 3", FAULT):
        aclnn.Index(rand(3), [ROWS], rand(3))
