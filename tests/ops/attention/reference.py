"""Attention by its definition, and operands for it."""

import torch
from harness import rand
from torch.utils._pytree import tree_map_only

SCALE = 0.25


def operands(batch, heads, key_heads, queries, keys, depth, value_depth=None, dtype=torch.float32):
    shapes = [(heads, queries, depth), (key_heads, keys, depth)]
    shapes.append((key_heads, keys, value_depth or depth))
    return [rand(batch, *shape, dtype=dtype, low=-1, high=1) for shape in shapes]


def attend(q, k, v, bias=0, hidden=None, keep=1, sink=None):
    """The definition, on tensors in the layout BNSD."""
    k, v = (x.repeat_interleave(q.shape[1] // k.shape[1], 1) for x in (k, v))
    scores = q @ k.mT * SCALE + bias
    if hidden is not None:
        scores = scores.masked_fill(hidden, -torch.inf)
    if sink is not None:
        scores = torch.cat((scores, sink[:, None, None].expand(*scores.shape[:3], 1)), -1)
    return (torch._safe_softmax(scores, -1)[..., : v.shape[2]] * keep) @ v


def arrange(x, layout):
    """From the layout BNSD."""
    letters = layout.replace("H", "ND")
    x = x.permute(["BNSD".index(letter) for letter in letters])
    return x.flatten(2) if "H" in layout else x


def outside_band(queries, keys, before, after, shift=0):
    ahead = torch.arange(keys) - torch.arange(queries)[:, None] - shift
    return (ahead > after) | (-ahead > before)


def triangle():
    return torch.ones(2048, 2048, dtype=torch.bool).triu(1)


def levels(*shape):
    return rand(*shape, dtype=torch.int8, low=-128, high=127)


def on_npu(function):
    """`function`, for arguments on the CPU."""

    def call(*args, **kwargs):
        args, kwargs = tree_map_only(torch.Tensor, lambda x: x.npu(), (args, kwargs))
        return function(*args, **kwargs)

    return call


def paginate(size, *caches):
    """A table, and caches in the layout BNSD as shuffled pages in that layout."""
    batch, _, keys, _ = caches[0].shape
    table = torch.randperm(batch * keys // size)
    pages = [x.unflatten(2, (-1, size)).transpose(1, 2).flatten(0, 1) for x in caches]
    return table.view(batch, -1).int(), *(x[table.argsort()] for x in pages)


def rotate(x, cos, sin, deals=False):
    """By halves, after dealing the even elements before the odd ones."""
    first, second = (x[..., ::2], x[..., 1::2]) if deals else x.chunk(2, -1)
    return torch.cat((first, second), -1) * cos + torch.cat((-second, first), -1) * sin
