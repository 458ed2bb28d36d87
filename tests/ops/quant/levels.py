"""The narrow types as tables made from their definitions, and rounding by searching those."""

import math

import torch
from harness import ACL_TYPES, Narrow

HIFLOAT8, E5M2, E4M3, E8M0, E3M2, E2M3, E2M1, E1M2 = range(34, 42)
INT8, INT32, INT4 = 2, 3, 29
BITS = {E3M2: 6, E2M3: 6, E2M1: 4, E1M2: 4, INT4: 4}


def _minifloat(exponent_bits, fraction_bits, bias, specials=()):
    steps = 2**fraction_bits
    values = [
        (f / steps + (e > 0)) * 2.0 ** (max(e, 1) - bias)
        for e in range(2**exponent_bits)
        for f in range(steps)
    ]
    values[len(values) - len(specials) :] = specials
    return values + [-value for value in values]


def _hifloat8(code):
    bits = f"{code:07b}"
    if bits.startswith("0000"):
        return 2.0 ** (code - 23) if code else 0.0
    widths = {"11": 4, "10": 3, "01": 2, "001": 1, "0001": 0}
    prefix = next(prefix for prefix in widths if bits.startswith(prefix))
    exponent, fraction = bits[len(prefix) :][: widths[prefix]], bits[len(prefix) + widths[prefix] :]
    power = int("1" + exponent[1:], 2) * (-1 if exponent[0] == "1" else 1) if exponent else 0
    value = (1 + int(fraction, 2) / 2 ** len(fraction)) * 2.0**power
    return math.inf if value > 32768 else value


_HALF = [_hifloat8(code) for code in range(128)]
TABLES = {
    dtype: torch.tensor(values, dtype=torch.float64)
    for dtype, values in {
        HIFLOAT8: [*_HALF, math.nan, *(-value for value in _HALF[1:])],
        E5M2: _minifloat(5, 2, 15, [math.inf] + 3 * [math.nan]),
        E4M3: _minifloat(4, 3, 7, [math.nan]),
        E8M0: [2.0 ** (code - 127) for code in range(255)] + [math.nan],
        E3M2: _minifloat(3, 2, 3),
        E2M3: _minifloat(2, 3, 1),
        E2M1: _minifloat(2, 1, 1),
        E1M2: _minifloat(1, 2, 1),
        INT8: [*range(128), *range(-128, 0)],
        INT4: [*range(8), *range(-8, 0)],
    }.items()
}


def grid(dtype):
    """The finite values, in order."""
    return TABLES[dtype][TABLES[dtype].isfinite()].unique()


def top(dtype):
    return grid(dtype)[-1].item()


def nearest(x, dtype, mode="rint"):
    """The levels of `x`, saturated."""
    levels = grid(dtype)
    x = x.double().clamp(levels[0], levels[-1]).contiguous()
    above = torch.searchsorted(levels, x)
    low, high = levels[torch.searchsorted(levels, x, right=True) - 1], levels[above]
    is_even = (above - (levels < 0).sum()) % 2 == 0
    on_tie = x > 0 if mode == "round" or dtype in (HIFLOAT8, E8M0) else is_even
    nearer = torch.where(x - low == high - x, on_tie, x - low > high - x)
    goes_up = {"floor": x < low, "ceil": x >= low, "trunc": x < 0}.get(mode, nearer)
    return torch.where(goes_up, high, low)


def holding(codes, dtype):
    """A tensor of `dtype` with these codes."""
    bits = (codes.flatten()[:, None] >> torch.arange(BITS.get(dtype, 8)) & 1).flatten()
    bits = torch.nn.functional.pad(bits, (0, -len(bits) % 8))
    storage = (bits.view(-1, 8) << torch.arange(8)).sum(1).to(torch.uint8)
    return Narrow(storage, dtype, codes.shape, codes.contiguous().stride())


def blank(dtype, *shape):
    return holding(torch.full(shape, 5), dtype)


def values(tensor, dtype=None):
    """What a dense output holds. With `dtype`, it is full of elements of that type."""
    narrow = isinstance(tensor, Narrow)
    storage = tensor.storage if narrow else tensor.contiguous().view(torch.uint8).flatten()
    shape = (*tensor.shape[:-1], -1) if dtype else tensor.shape
    dtype = dtype or (tensor.dtype if narrow else ACL_TYPES[tensor.dtype])
    width = BITS.get(dtype, 8)
    bits = (storage[:, None].long() >> torch.arange(8) & 1).flatten()
    if narrow:
        bits = bits[: math.prod(tensor.shape) * width]
    return TABLES[dtype][(bits.view(-1, width) << torch.arange(width)).sum(1)].view(shape)


def assert_levels(got, exact, dtype, mode="rint"):
    """`got` are the levels of values that differ from `exact` by float32's errors at most."""
    slack = 2e-5 * (exact.abs() + 1)
    low, high = nearest(exact - slack, dtype, mode), nearest(exact + slack, dtype, mode)
    assert got.shape == exact.shape
    assert ((low <= got) & (got <= high)).all()


def assert_dynamic(got, scale, exact, dtype, dims=-1):
    """`got` and `scale` are the symmetric quantization of `exact` over `dims`."""
    want = exact.double().abs().amax(dims, keepdim=True) / top(dtype)
    torch.testing.assert_close(scale.double().view(want.shape), want, rtol=1e-5, atol=0)
    assert_levels(got, (exact / want).nan_to_num(), dtype)


def mx_outputs(dtype, shape, axis, block=32):
    pairs = list(shape)
    pairs[axis] = -(-shape[axis] // (2 * block))
    return blank(dtype, *shape), blank(E8M0, *pairs, 2)


def unpaired(scale, axis):
    """MX scales with an index of `axis` for each block."""
    axis %= len(scale.shape) - 1
    return values(scale).movedim(-1, axis + 1).flatten(axis, axis + 1)


def mx_scale(x, dtype, axis, algorithm, block=32):
    largest = torch.cat(
        [part.abs().amax(axis, True) for part in x.double().split(block, axis)], axis
    )
    exponent = (
        (largest / top(dtype)).log2().ceil()
        if algorithm
        else largest.log2().floor() - math.floor(math.log2(top(dtype)))
    )
    return 2 ** exponent.clamp(min=-127)


def assert_mx(y, scale, x, axis, algorithm, block=32):
    want, got = mx_scale(x, y.dtype, axis, algorithm, block), unpaired(scale, axis)
    used, padding = got.tensor_split([want.shape[axis]], axis)
    assert torch.equal(used, want) and (padding == 2.0**-127).all()
    steps = want.repeat_interleave(block, axis).narrow(axis, 0, x.shape[axis])
    assert_levels(values(y), x / steps, y.dtype)
