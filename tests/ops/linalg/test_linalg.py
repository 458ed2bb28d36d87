"""Dense linear algebra, against CPU PyTorch in double precision."""

import itertools
import math

import pytest
import torch
from harness import aclnn, assert_close, compare, fails, rand

SQUARES = [(5, 5), (2, 3, 4, 4), (1, 1), (0, 0), (0, 3, 3)]
OBLONGS = [*SQUARES, (2, 6, 3), (3, 6), (4, 0), (0, 4)]
WIDE = [torch.float64, torch.complex128]


def well_conditioned(shape, dtype=torch.float32):
    return rand(*shape, dtype=dtype, low=-1, high=1) + 4 * torch.eye(*shape[-2:])


def blank(tensors):
    return [torch.empty(tensor.shape, dtype=tensor.dtype) for tensor in tensors]


@pytest.mark.parametrize("shape", SQUARES, ids=str)
def test_square_matrices(shape):
    a = well_conditioned(shape)
    compare(torch.inverse, a)
    compare(lambda x: tuple(torch.slogdet(x)), a.flip(-1))
    for upper in (False, True):
        compare(torch.linalg.cholesky, a @ a.mT, upper=upper)


@pytest.mark.parametrize("dtype", WIDE, ids=str)
def test_wide_types(dtype):
    a = well_conditioned((2, 70, 70), dtype).flip(-1)
    assert_close(aclnn.Inverse(a, *blank([a])), a.inverse())
    assert_close(aclnn.Slogdet(a, *blank(a.slogdet())), tuple(a.slogdet()))
    gram = a @ a.mH
    for upper in (False, True):
        expected = torch.linalg.cholesky(gram, upper=upper)
        assert_close(aclnn.LinalgCholesky(gram, upper, *blank([a])), expected)
    factors = tuple(torch.linalg.qr(a))
    assert_close(aclnn.LinalgQr(a, 0, *blank(factors)), factors)


@pytest.mark.parametrize("shape", OBLONGS, ids=str)
def test_qr(shape):
    for mode in ("reduced", "complete", "r"):
        compare(lambda x, mode: tuple(torch.linalg.qr(x, mode)), well_conditioned(shape), mode)


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("shape", OBLONGS, ids=str)
def test_svd(shape, full):
    a = rand(*shape)
    expected = torch.linalg.svd(a.double(), full)
    compare(torch.linalg.svdvals, a)
    s, u, v = aclnn.Svd(a.double(), full, True, *blank([expected.S, expected.U, expected.Vh.mT]))
    # The vectors' signs are arbitrary, so they are checked by what they must satisfy.
    for u_, s_, vh in [(u, s, v.mT), (x.cpu() for x in torch.linalg.svd(a.npu(), full))]:
        k = s_.shape[-1]
        assert_close(s_, expected.S)
        assert_close(u_[..., :k] * s_.unsqueeze(-2) @ vh[..., :k, :], a)
        for gram in (u_.mT @ u_, vh @ vh.mT):
            assert_close(gram, torch.eye(gram.shape[-1]).expand(gram.shape))


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64], ids=str)
def test_triangular_solve(dtype):
    a, b = well_conditioned((2, 1, 5, 5), dtype), rand(3, 5, 4, dtype=dtype)
    for upper, flag, unit in itertools.product([False, True], repeat=3):
        compare(lambda *args: tuple(torch.triangular_solve(*args)), b, a, upper, flag, unit)
        compare(
            torch.linalg.solve_triangular,
            *(a, b if flag else b.mT),
            **{"upper": upper, "left": flag, "unitriangular": unit},
        )


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32, torch.complex64], ids=str)
def test_trace(dtype):
    for shape in [(4, 4), (3, 7), (7, 3), (0, 2)]:
        compare(torch.trace, rand(*shape, dtype=dtype))


def test_singular_matrices():
    a = torch.stack([torch.eye(2), torch.ones(2, 2)])
    compare(lambda x: tuple(torch.slogdet(x)), a)
    with fails("matrix 1 of self is singular", code=507035):
        aclnn.Inverse(a, *blank([a]))
    with fails("leading minor of order 2", code=507035):
        aclnn.LinalgCholesky(a, False, *blank([a]))
    with fails("must be finite", code=507035):
        aclnn.Svd(a * math.inf, False, True, *blank([a[0], a, a]))


def test_bad_input():
    a = rand(2, 3)
    with fails("must be square"):
        aclnn.Inverse(a, *blank([a]))
    with fails("mode"):
        aclnn.LinalgQr(a, 3, *blank([a, a]))
    with fails("more than the 268435456 elements"):
        aclnn.LinalgQr(rand(1, 1).expand(20000, 1), 1, *blank([a, a]))
