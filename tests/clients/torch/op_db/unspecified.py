"""Results that PyTorch leaves partly open, reduced to all that it does specify.

Each function takes a sample and its result, both on the CPU. Gradients are taken through it.
"""

import torch


def _argument(sample, position, name, default):
    return (
        sample.args[position] if len(sample.args) > position else sample.kwargs.get(name, default)
    )


def _form(sample, result):
    return str(result.dtype), tuple(result.shape)


def _form_and_strides(sample, result):
    return *_form(sample, result), result.stride()


def _picked(source, dim, indices):
    """What `indices` select, and whether they are distinct, for a free choice among ties."""
    source = torch.atleast_1d(source.detach())
    indices = indices if indices.dim() == source.dim() else indices.unsqueeze(dim)
    return source.gather(dim, indices), (indices.sort(dim).values.diff(dim=dim) > 0).all()


def _selection(dim_position):
    def reduce(sample, result):
        if torch.is_tensor(result) or sample.kwargs.get("stable"):
            return result
        dim = _argument(sample, dim_position, "dim", -1)
        return result[0], _picked(sample.input, dim, result[1]), _form(sample, result[1])

    return reduce


def _argsort(sample, result):
    if sample.kwargs.get("stable"):
        return result
    return _picked(sample.input, _argument(sample, 0, "dim", -1), result), _form(sample, result)


def _topk(sample, result):
    if not _argument(sample, 3, "sorted", True):
        dim = _argument(sample, 1, "dim", -1)
        values, order = result[0].sort(dim)
        result = values, result[1].gather(dim, order)
    return _selection(1)(sample, result)


def _gram(vectors):
    return vectors.detach().mH @ vectors.detach()


def _qr(sample, result):
    q, r = result
    return (r.abs(), r.mH @ r, q.shape) if q.numel() == 0 else (r.abs(), q @ r, _gram(q))


def _singular(u, s, v):
    count = s.shape[-1]
    return s, (u[..., :count] * s.unsqueeze(-2)) @ v[..., :count].mH, _gram(u), _gram(v)


def _svd(sample, result):
    return _singular(*result)


def _linalg_svd(sample, result):
    return _singular(result[0], result[1], result[2].mH)


def _eigh(sample, result):
    values, vectors = result
    return values, (vectors * values.unsqueeze(-2)) @ vectors.mH, _gram(vectors)


# These take the result where it lies, since a copy would have other strides.
UNINITIALISED = {
    "empty": _form,
    "empty_like": _form,
    "new_empty": _form,
    "empty_permuted": _form_and_strides,
    "empty_strided": _form_and_strides,
    "new_empty_strided": _form_and_strides,
}

SPECIFIED_PART = {
    "sort": _selection(0),
    "argsort": _argsort,
    "topk": _topk,
    "kthvalue": _selection(1),
    "median": _selection(0),
    "nanmedian": _selection(0),
    "mode": _selection(0),
    "qr": _qr,
    "linalg.qr": _qr,
    "svd": _svd,
    "linalg.svd": _linalg_svd,
    "linalg.eigh": _eigh,
}
