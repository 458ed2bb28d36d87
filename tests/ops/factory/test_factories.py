"""Ranges and identity matrices against CPU PyTorch."""

import pytest
import torch
from harness import assert_close

REALS = [torch.float32, torch.float64, torch.bfloat16, torch.int64, torch.int32]


def check(factory, *args, dtype):
    wide = torch.float32 if dtype == torch.bfloat16 else dtype
    assert_close(factory(*args, dtype=dtype, device="npu"), factory(*args, dtype=wide))


@pytest.mark.filterwarnings("ignore:torch.range is deprecated")
@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_ranges(dtype):
    fractions = [(0, 1, 0.1), (-1.5, 2, 0.3)] * dtype.is_floating_point
    for args in [(0, 7, 1), (9, -4, -3), (2, 2, 1), *fractions]:
        check(torch.arange, *args, dtype=dtype)
        check(torch.range, *args, dtype=dtype)


def test_large_integers_stay_exact():
    check(torch.arange, 2**62, 2**62 + 7, 2, dtype=torch.int64)


@pytest.mark.parametrize("dtype", [*REALS, torch.complex64], ids=str)
def test_spaced(dtype):
    for steps in (0, 1, 2, 7, 50):
        check(torch.linspace, -2, 5 + 1j if dtype.is_complex else 5, steps, dtype=dtype)
        check(torch.logspace, 3, -1, steps, 2.0, dtype=dtype)


@pytest.mark.parametrize("dtype", [torch.float16, torch.int64, torch.bool], ids=str)
def test_eye(dtype):
    for shape in [(3,), (2, 5), (4, 1), (0, 2)]:
        check(torch.eye, *shape, dtype=dtype)
