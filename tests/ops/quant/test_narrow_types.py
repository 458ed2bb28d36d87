import math

import pytest
import torch
from harness import Narrow, aclnn, fails, rand

from tests.ops.quant.levels import (
    BITS,
    E2M1,
    E2M3,
    E4M3,
    E5M2,
    E8M0,
    HIFLOAT8,
    INT4,
    INT8,
    TABLES,
    blank,
    grid,
    holding,
    nearest,
    top,
    values,
)

NARROW_FLOATS = [dtype for dtype in TABLES if dtype not in (INT8, INT4)]


def assert_same(got, want):
    torch.testing.assert_close(got.double(), want.double(), rtol=0, atol=0, equal_nan=True)


def cast(x, dtype):
    return aclnn.Cast(x, dtype, blank(dtype, *x.shape))


@pytest.mark.parametrize("dtype", [*NARROW_FLOATS, INT4])
def test_every_code_has_its_value(dtype):
    codes = torch.arange(70_001) % len(TABLES[dtype])
    want = TABLES[dtype][codes]
    for wide in (torch.float32, torch.bfloat16, torch.float64):
        got = aclnn.Cast(holding(codes, dtype), wide, torch.empty(len(codes), dtype=wide))
        assert_same(got, want)
        assert torch.equal(got.signbit()[want == 0], want.signbit()[want == 0])
    assert_same(values(cast(want, dtype)), want)
    assert_same(values(cast(holding(codes, dtype), dtype)), want)


@pytest.mark.parametrize("dtype", NARROW_FLOATS)
@pytest.mark.parametrize("stride", [1, 2])
def test_rounding_at_and_beside_every_tie(dtype, stride):
    levels = grid(dtype)[dtype == E8M0 :]
    ties = ((levels[1:] + levels[:-1]) / 2).float()
    x = torch.cat([ties, ties.nextafter(ties * 2), ties.nextafter(ties / 2)])
    assert_same(values(cast(x.repeat_interleave(stride)[::stride], dtype)), nearest(x, dtype))


@pytest.mark.parametrize("dtype", NARROW_FLOATS)
def test_overflow_and_nan(dtype):
    beyond = {E5M2: math.inf, HIFLOAT8: math.inf, E4M3: math.nan, E8M0: math.nan}
    big = beyond.get(dtype, top(dtype))
    x = torch.tensor([1.5 * top(dtype), math.inf, -math.inf, math.nan]).repeat(9)
    want = torch.tensor([big, big, -big, math.nan if dtype in beyond else 0]).repeat(9)
    assert_same(values(cast(x, dtype)), want)


@pytest.mark.parametrize("dtype", [torch.float8_e5m2, torch.float8_e4m3fn, torch.float8_e8m0fnu])
def test_halves_convert_as_in_pytorch(dtype):
    x = torch.arange(-(2**15), 2**15).short().view(torch.bfloat16)
    x = x[x.abs() <= torch.finfo(dtype).max]
    assert_same(aclnn.Cast(x, dtype, torch.empty_like(x, dtype=dtype)), x.to(dtype))
    assert_same(aclnn.InplaceFillScalar(torch.empty(3, dtype=dtype), 4.1), torch.full((3,), 4))


def test_int4_wraps_like_other_integers():
    x = torch.tensor([1, 2, 7, 8, -9, 2**30 + 3, -1], dtype=torch.int32)
    assert values(cast(x, INT4)).tolist() == [1, 2, 7, -8, 7, 3, -1]
    assert values(cast(torch.tensor([2.9, -2.9]), INT4)).tolist() == [2, -2]


@pytest.mark.parametrize("dtype", [INT4, E2M1, E2M3])
def test_packed_views(dtype):
    codes = torch.randint(2 ** BITS[dtype], (5, 7))
    want = TABLES[dtype][codes]
    transposed = Narrow(holding(codes, dtype).storage, dtype, (7, 5), (1, 7))
    assert_same(aclnn.InplaceCopy(torch.empty(7, 5), transposed), want.T)
    whole = holding(codes, dtype)
    aclnn.InplaceCopy(Narrow(whole.storage, dtype, (5, 3), (7, 2)), torch.tensor([1.0, 2, -3]))
    want[:, :6:2] = torch.tensor([1, 2, -3])
    assert_same(values(whole), want)


def test_between_narrow_types():
    codes = torch.arange(16)
    assert_same(values(cast(holding(codes, E2M1), E4M3)), TABLES[E2M1])
    assert_same(values(cast(holding(codes, INT4), E2M1)), nearest(TABLES[INT4], E2M1))
    with fails("cannot be copied"):
        aclnn.InplaceCopy(torch.empty(16), holding(codes, 18))


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_complex32():
    x = rand(3, 5, dtype=torch.complex128).T
    half = aclnn.Cast(x, torch.complex32, torch.empty(5, 3, dtype=torch.complex32))
    assert_same(torch.view_as_real(half), torch.view_as_real(x).float().half())
    assert_same(aclnn.Cast(half, torch.float32, torch.empty(5, 3)), x.real.float().half())
