"""Pooling and unpooling, against CPU PyTorch."""

import pytest
import torch
import torch.nn.functional as F
from harness import FLOATS, aclnn, assert_close, compare, fails, rand

TYPES = [*FLOATS, torch.float64]

# The number of axes, the input's shape, and the window.
WINDOWS = [
    (1, (2, 3, 37), {"kernel_size": 4, "stride": 3, "padding": 2, "ceil_mode": True}),
    (2, (2, 3, 12, 21), {"kernel_size": 3, "stride": 2, "padding": 1}),
    (2, (3, 7, 10), {"kernel_size": (2, 3), "ceil_mode": True}),
    (2, (2, 2, 5, 9), {"kernel_size": 1, "stride": 2}),
    (2, (1, 2, 3, 40), {"kernel_size": (1, 2), "stride": 1}),
    (2, (1, 2, 20, 20), {"kernel_size": 20}),
    (2, (1, 2, 5, 43), {"kernel_size": 2, "ceil_mode": True}),
    (2, (0, 2, 4, 4), {"kernel_size": 2}),
    (3, (2, 2, 5, 6, 11), {"kernel_size": (2, 3, 3), "stride": (1, 2, 1), "padding": 1}),
    (3, (2, 5, 6, 7), {"kernel_size": 2, "ceil_mode": True}),
]

ADAPTIVE = [((2, 3, 7, 9), (3, 4)), ((3, 4, 5), (6, 7)), ((2, 2, 5, 6, 7), (2, 6, 3))]
ADAPTIVE += [((2, 2, 9, 75), (2, 2)), ((2, 3, 7, 7), (1, 1)), ((1, 2, 3, 5, 18), (2, 1, 1))]


def with_wide_positions(function):
    """torch-npu gives int32 positions for some operators, where the CPU gives int64."""

    def call(*args, **kwargs):
        values, positions = function(*args, return_indices=True, **kwargs)
        return values, positions.long()

    return call


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("rank", "shape", "window"), WINDOWS)
def test_average(rank, shape, window, dtype):
    function = getattr(F, f"avg_pool{rank}d")
    for counts in (False, True):
        compare(function, rand(*shape, dtype=dtype), count_include_pad=counts, grad=True, **window)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
@pytest.mark.parametrize("divisor", [None, 5, -1])
def test_average_divisor(divisor, dtype):
    x = rand(2, 4, 5, 6, dtype=dtype, low=-99, high=99)
    for function in (F.avg_pool2d, F.avg_pool3d):
        compare(function, x, 3, 2, 1, divisor_override=divisor, grad=dtype.is_floating_point)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("rank", "shape", "window"), WINDOWS)
def test_max(rank, shape, window, dtype):
    function = with_wide_positions(F.max_pool3d) if rank == 3 else getattr(F, f"max_pool{rank}d")
    compare(function, rand(*shape, dtype=dtype).round(), grad=True, **window)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, torch.int64])
def test_max_of_integers(dtype):
    compare(F.max_pool2d, rand(2, 3, 9, 9, dtype=dtype, low=0, high=99), 3, 2, 1, dilation=2)


def test_wide_maxima_with_ties_and_nan():
    x = rand(1, 3, 6, 75).round()
    x[0, 0] = -torch.inf
    x[0, 1, 1, 20] = x[0, 1, 2, 3] = torch.nan
    compare(with_wide_positions(F.adaptive_max_pool2d), x, (2, 2))


def test_max_with_indices():
    x = rand(2, 3, 9, 14).requires_grad_()
    window = ([3, 2], [2, 1], [1, 1], [2, 3], True)
    y, positions = F.max_pool2d(x, *window, return_indices=True)
    outputs = torch.empty_like(y), torch.empty_like(positions)
    assert_close(aclnn.MaxPool2dWithIndices(x.detach(), *window, *outputs), [y, positions])
    grad = rand(*y.shape)
    arguments = (grad, x.detach(), positions.int(), *window, torch.empty(x.shape))
    assert_close(aclnn.MaxPool2dWithIndicesBackward(*arguments), torch.autograd.grad(y, x, grad)[0])
    arguments[2][1, 2, 0, 0] = 9 * 14
    with fails("of indices is 126", code=507035):
        aclnn.MaxPool2dWithIndicesBackward(*arguments)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_a_bad_position_among_many(dtype):
    for culprit in (-1, 400, torch.iinfo(dtype).min, torch.iinfo(dtype).max):
        positions = torch.arange(200, dtype=dtype).view(1, 1, 10, 20)
        positions[0, 0, 5, 0] = culprit
        with fails(f"element 100 of indices is {culprit}", code=507035):
            aclnn.MaxUnpool2d(rand(1, 1, 10, 20), positions, [20, 20], torch.empty(1, 1, 20, 20))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("shape", "size"), ADAPTIVE)
def test_adaptive(shape, size, dtype):
    x = rand(*shape, dtype=dtype)
    compare(getattr(F, f"adaptive_avg_pool{len(size)}d"), x, size, grad=True)
    compare(with_wide_positions(getattr(F, f"adaptive_max_pool{len(size)}d")), x, size, grad=True)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    ("rank", "shape"), [(2, (2, 3, 6, 8)), (2, (3, 4, 4)), (3, (1, 2, 4, 6, 4))]
)
def test_unpool(rank, shape, dtype):
    values, positions = getattr(F, f"max_pool{rank}d")(rand(*shape), 2, return_indices=True)
    compare(getattr(F, f"max_unpool{rank}d"), values.to(dtype), positions, 2)
