"""Slices and transposes in TensorFlow's terms, against NumPy's subscripts."""

import numpy as np
import pytest
import torch
from harness import aclnn, assert_close, fails, rand


def spelled(subscript):
    lists, masks = [[], [], []], [0] * 5
    for i, entry in enumerate(subscript):
        s = entry if isinstance(entry, slice) else slice(entry if isinstance(entry, int) else 0, 0)
        for values, value in zip(lists, (s.start or 0, s.stop or 0, s.step or 1), strict=True):
            values.append(value)
        bits = s.start is None, s.stop is None, entry is ..., entry is None, isinstance(entry, int)
        masks = [mask | bit << i for mask, bit in zip(masks, bits, strict=True)]
    return *lists, *masks


@pytest.mark.parametrize(
    "subscript",
    [np.s_[1:, :-1:2], np.s_[::-1, None, ..., -2], np.s_[..., 9:-9:-2], np.s_[2, 3:1, 0:99], ()],
)
def test_strided_slice(subscript):
    x = rand(3, 4, 5)
    expected = torch.from_numpy(x.numpy()[subscript].copy())
    assert_close(aclnn.StridedSlice(x, *spelled(subscript), torch.empty(expected.shape)), expected)


def test_bad_subscripts():
    x = rand(3, 4)
    with fails(r"strides\[0\] is 0"):
        aclnn.StridedSlice(x, [0], [1], [0], 0, 0, 0, 0, 0, x.clone())
    with fails("an index in begin is 3"):
        aclnn.StridedSlice(x, *spelled([3]), torch.empty(4))
    with fails("ellipsisMask is 3"):
        aclnn.StridedSlice(x, *spelled([..., ...]), x.clone())


@pytest.mark.parametrize(
    ("axes", "subscript"), [([2, 0], np.s_[:2, :, 1:5:2]), (None, np.s_[1:5:2, :2])]
)
def test_assigning_to_a_slice(axes, subscript):
    expected = (x := rand(4, 3, 5)).clone()
    expected[subscript] = value = rand(*x[subscript].shape)
    assert_close(aclnn.StridedSliceAssignV2(x, value, [1, 0], [5, 2], [2, 1], axes), expected)


def test_confusion_transpose():
    x = rand(4, 6)
    got = aclnn.ConfusionTranspose(x, [2, 0, 1], [4, 3, 2], False, torch.empty(2, 4, 3))
    assert_close(got, x.view(4, 3, 2).permute(2, 0, 1))
    assert_close(
        aclnn.ConfusionTranspose(x, [1, 0], [3, 8], True, torch.empty(3, 8)), x.T.reshape(3, 8)
    )
    with fails("must hold the 24 elements"):
        aclnn.ConfusionTranspose(x, [1, 0], [3, 7], True, torch.empty(3, 7))
