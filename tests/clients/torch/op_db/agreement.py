"""Decides whether two results agree. Each check yields a sentence for each difference."""

import math

import torch

# Relative and absolute. PyTorch itself allows 1e-3 between a device and the CPU.
TOLERANCE = 1e-4
DRAWS = 48
# Both limits are passed by chance about once in 1e9 tries.
MAX_GAP = math.sqrt(math.log(2e9) / DRAWS)
MAX_T = 6.8


def _is_inexact(tensor):
    return tensor.is_floating_point() or tensor.is_complex()


def _close(got, want):
    if not _is_inexact(want):
        return got == want
    wide = torch.complex128 if want.is_complex() else torch.float64
    tolerance = max(TOLERANCE, torch.finfo(want.dtype).eps)
    return torch.isclose(got.to(wide), want.to(wide), tolerance, tolerance, equal_nan=True)


def _form(value):
    return f"{value.dtype} {list(value.shape)}" if torch.is_tensor(value) else type(value).__name__


def _compare_forms(actual, expected):
    """Returns the positions whose values can be compared, so that a wrong type hides nothing."""
    if len(actual) != len(expected):
        yield f"there are {len(actual)} results, not {len(expected)}"
        return []
    comparable = []
    for index, (got, want) in enumerate(zip(actual, expected)):
        if _form(got) != _form(want):
            yield f"result {index} is {_form(got)}, not {_form(want)}"
        if getattr(got, "shape", None) == getattr(want, "shape", None):
            comparable.append(index)
    return comparable


def differences(actual, expected, exact=lambda: None):
    """Compares lists of CPU tensors and plain values.

    An element that is far from the CPU's may be close to that of `exact()`, the same computed in
    float64, since the CPU rounds too.
    """
    for index in (yield from _compare_forms(actual, expected)):
        got, want = actual[index], expected[index]
        if not torch.is_tensor(want):
            if got != want:
                yield f"result {index} is {got}, not {want}"
            continue
        if got.dtype == want.dtype != torch.chalf and torch.equal(got, want):
            continue
        close = _close(got, want)
        if not close.all() and _is_inexact(want) and (wide := exact()):
            close |= _close(got, wide[index])
        if not close.all():
            at = tuple((~close).nonzero()[0].tolist())
            yield (
                f"result {index} has {got[at].item():.7g} at {list(at)}, not {want[at].item():.7g}"
                f" ({int((~close).sum())} of {want.numel()} differ)"
            )


def _ranks(values):
    """Numbers the distinct values in each column from 0 up. Close values share a number."""
    ordered, order = values.sort(dim=0)
    steps = (~_close(ordered[1:], ordered[:-1])).cumsum(0)
    levels = torch.cat([steps.new_zeros(1, steps.shape[1]), steps])
    return torch.empty_like(levels).scatter_(0, order, levels)


def _draws_difference(got, want):
    levels = _ranks(torch.cat([got, want]))
    sides = torch.cat([torch.ones_like(got), -torch.ones_like(want)])
    gap = torch.zeros_like(sides).scatter_add_(0, levels, sides).cumsum(0).abs().max() / DRAWS
    if gap > MAX_GAP:
        return f"the distribution function of an element is off by {gap:.2f}"

    # Elements may depend on each other, but draws do not. So each draw gives one observation.
    places = levels / levels.amax(0).clamp(min=1)
    for name, scores in ("location", places), ("spread", (places - 0.5).abs()):
        ours, theirs = scores.double().mean(1).chunk(2)
        error = ((ours.var() + theirs.var()) / DRAWS).sqrt()
        if (ours.mean() - theirs.mean()).abs() > MAX_T * error + 1e-9:
            return f"the {name} of the draws is {ours.mean():.3f}, not {theirs.mean():.3f}, by rank"
    return None


def distribution_differences(actual, expected):
    """Compares DRAWS results of a random operator from each side.

    Each element takes a Kolmogorov-Smirnov test. The ranks of all elements together take a t-test,
    which finds small shifts.
    """
    for index in (yield from _compare_forms(actual[0], expected[0])):
        got, want = ([draw[index] for draw in side] for side in (actual, expected))
        if not torch.is_tensor(want[0]):
            if set(got) != set(want):
                yield f"result {index} is {got[0]}, not {want[0]}"
        elif want[0].numel():
            got, want = (torch.stack(side).reshape(DRAWS, -1).double() for side in (got, want))
            if message := _draws_difference(got, want):
                yield f"in result {index}, {message}"
