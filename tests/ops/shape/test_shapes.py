"""Rearranging, joining, repeating and padding against CPU PyTorch."""

import pytest
import torch
from harness import aclnn, assert_close, compare, fails, rand
from torch.nn import functional

DTYPES = [torch.float32, torch.float16, torch.int64, torch.bool, torch.complex64]
COUNTS = torch.tensor([2, 0, 1, 3])

# Each takes a tensor of shape [3, 4, 6].
CASES = {
    "flip": lambda x: (x.flip(0, -1), x.flip(()), x[0, 0, 0].flip(0), x[:0].flip(0)),
    "roll": lambda x: (x.roll(5), x.roll((1, -7, 1), (0, 2, 0)), x[0, 0, 0].roll(1), x[:0].roll(1)),
    "cat": lambda x: (torch.cat([x, x[:, :1], x[:, :0]], 1), torch.cat([x[0, 0, :0], x, x], -1)),
    "stack": lambda x: (torch.stack([x, x.flip(0)], -1), torch.stack([x[0, 0, 0], x[1, 1, 1]])),
    "shuffle": lambda x: functional.channel_shuffle(x.transpose(1, 2), 2),
    "repeat": lambda x: (x.repeat(2, 1, 2, 3), x[0, 0, 0].repeat(3), x[:1].repeat(2, 0, 1)),
    "interleave": lambda x: (x.repeat_interleave(2), x.repeat_interleave(3, 1)),
    "counted": lambda x: (
        x.repeat_interleave(COUNTS.to(x.device), 1),
        x[0, :, 0].repeat_interleave(COUNTS.to(x.device)),
        x.repeat_interleave(COUNTS[:1].to(x.device), -1),
    ),
    "triangles": lambda x: (x.tril(), x.triu(-2), x.triu(9), x.clone().tril_(1), x.clone().triu_()),
    "constant pad": lambda x: (
        functional.pad(x, (1, 2, -1, 0, 0, 1), value=1),
        functional.pad(x[:0], (0, 0, 0, 0, 1, 1)),
        functional.pad(x, (-6, 2)),
    ),
    "unfold": lambda x: (x.unfold(2, 3, 2), x.unfold(0, 1, 5), x[0, 0, 0].unfold(0, 1, 1)),
}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_rearranging(case, dtype):
    compare(case, rand(3, 4, 6, dtype=dtype), grad=dtype == torch.float32)


def test_joining_promotes():
    compare(torch.cat, [rand(2, 3, dtype=torch.int64), rand(1, 3), rand(2, 3) > 0])
    compare(torch.stack, [rand(3, dtype=torch.int8), rand(3, dtype=torch.int32)], 1)


@pytest.mark.parametrize("shape", [(4, 4), (3, 5), (9, 2), (10, 3), (3, 3, 3), (0, 2)])
@pytest.mark.parametrize("wrap", [False, True])
def test_fill_diagonal(shape, wrap):
    compare(torch.Tensor.fill_diagonal_, rand(*shape), 9, wrap)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.complex64], ids=str)
@pytest.mark.parametrize("mode", ["reflect", "replicate"])
@pytest.mark.parametrize("pads", [(4, 2), (-2, 4), (1, 0, 3, -1), (1, 2, 0, 1, 2, 2)], ids=str)
def test_edge_padding(pads, mode, dtype):
    x = rand(*(2, 2, 3, 4, 5)[-2 - len(pads) // 2 :], dtype=dtype)
    for tensor in (x, x[0]):
        compare(functional.pad, tensor, pads, mode, grad=True)


@pytest.mark.parametrize("dim", [0, 1])
def test_chunk_cat(dim):
    tensors = [rand(2, 5), rand(2, 3, 4), rand(2, 1)]
    want = torch._chunk_cat(tensors, dim, 3)
    assert_close(aclnn.ChunkCat(tensors, dim, 3, torch.empty_like(want)), want)


@pytest.mark.parametrize("bounds", [(-5, -1, 3), (-99, 99, 1), (4, 2, 1), (1, 9, 2**62)], ids=str)
def test_slice(bounds):
    x = rand(2, 7)
    want = x[:, slice(*bounds)]
    assert_close(aclnn.Slice(x, 1, *bounds, torch.empty(want.shape)), want)


def test_permute():
    x = rand(2, 3, 4)
    assert_close(aclnn.Permute(x, [1, -1, 0], torch.empty(3, 4, 2)), x.permute(1, 2, 0))
    assert_close(aclnn.Permute(x[0, 0, 0], [], torch.empty(())), x[0, 0, 0])


def test_split():
    x = rand(2, 7)
    want = x.split([3, 0, 4], 1)
    outputs = [torch.empty_like(part) for part in want]
    assert_close(aclnn.SplitWithSize(x, [3, 0, 4], -1, outputs), list(want))
    with fails(r"splitSize is \[3, 0\], but must add up to 7"):
        aclnn.SplitWithSize(x, [3, 0], 1, outputs[:2])


def test_repeated_positions():
    out = torch.empty(6, dtype=torch.int64)
    assert_close(aclnn.RepeatInterleaveTensor(COUNTS, 6, out), torch.repeat_interleave(COUNTS))
    with fails("repeats adds up to 10, but .* 6", 507035):
        aclnn.RepeatInterleaveTensor(COUNTS + 1, 6, out)
    with fails("repeats holds -1", 507035):
        aclnn.RepeatInterleaveTensor(torch.tensor([7, -1]), 6, out)


def test_roll_adds_up_the_shifts_of_a_dimension():
    compare(torch.roll, rand(5, 7), [3, -20, 2**62, 1, 4], [0, 1, 0, -1, -2])


@pytest.mark.parametrize("shape", [(), (0,), (3,), (2, 1, 4)])
def test_stack_along_every_dimension(shape):
    for dim in range(-len(shape) - 1, len(shape) + 1):
        compare(torch.stack, [rand(*shape), rand(*shape, dtype=torch.int32), rand(*shape)], dim)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32, torch.float16])
@pytest.mark.parametrize("shape", [(1,), (37,), (3, 1, 50), (300, 301)])
def test_stack_alternates_two_tensors(shape, dtype):
    x, y = rand(*shape, dtype=dtype), rand(*shape, dtype=dtype)
    compare(lambda x, y: torch.stack([x, y], -1), x, y)
    compare(lambda x, y: torch.stack([x.transpose(0, -1), y.transpose(0, -1)], -1), x, y)


def test_views_that_only_other_clients_ask_for():
    def check(name, x, *args, expected):
        assert_close(getattr(aclnn, name)(x, *args, torch.empty_like(expected)), expected, 0)

    x = rand(4, 5, 6)
    check("SliceV2", x, [1, -5], [99, -1], [0, -1], [2, 3], expected=x[1::2, :, -5:-1:3])
    check("SliceV2", x, [2], [4], [1], None, expected=x[:, 2:4])
    for axis in range(-3, 4):
        check("Flatten", x, axis, expected=x.reshape(x.shape[:axis].numel(), -1))
    check("Expand", x[:, :1], [2, -1, 3, 6], expected=x[:, :1].repeat(2, 1, 3, 1))
    for diagonal in (-7, -2, 0, 1):
        check("Diag", x[0], diagonal, expected=x[0].diagonal(diagonal).clone())
        check("Diag", x[0, 0], diagonal, expected=x[0, 0].diag(diagonal))
    parts = x.split(4, -1)
    assert_close(aclnn.SplitTensor(x, 4, -1, [torch.empty_like(part) for part in parts]), parts, 0)

    with fails("the length of out is 1"):
        aclnn.SplitTensor(x, 4, -1, [torch.empty_like(x)])
    with fails(r"size is \[4, 2, 6\], but self of shape \[4, 5, 6\]"):
        aclnn.Expand(x, [4, 2, 6], torch.empty(4, 2, 6))
    with fails("steps"):
        aclnn.SliceV2(x, [0], [1], [0], [0], torch.empty(1, 5, 6))
