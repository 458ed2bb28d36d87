"""aclnnEinsum against torch.einsum."""

import random

import pytest
import torch
from harness import aclnn, assert_close, fails, rand


def check(equation, *shapes, dtype=torch.float32):
    operands = [rand(*shape, dtype=dtype, low=-2, high=2) for shape in shapes]
    wide = [x.double() if dtype.is_floating_point else x for x in operands]
    expected = torch.einsum(equation, *wide)
    assert_close(
        aclnn.Einsum(operands, equation, torch.empty_like(expected, dtype=dtype)), expected
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int64, torch.complex64])
def test_usual_equations(dtype):
    check("abcd,abced->abce", (2, 3, 2, 4), (2, 3, 2, 5, 4), dtype=dtype)
    check("a,b->ab", (3,), (4,), dtype=dtype)
    check("ij, jk", (3, 4), (4, 5), dtype=dtype)
    check("bA", (3, 4), dtype=dtype)
    check("ii", (4, 4), dtype=dtype)
    check("...ii->i...", (2, 3, 4, 4), dtype=dtype)
    check("...ij,...jk->...ik", (2, 1, 3, 4), (5, 4, 2), dtype=dtype)
    check("i...,i->", (3, 2), (3,), dtype=dtype)
    check("bn,anm,bm->ba", (2, 5), (3, 5, 4), (2, 4), dtype=dtype)
    check(",i", (), (3,), dtype=dtype)
    check("ij,jk->ik", (3, 0), (0, 2), dtype=dtype)


def test_random_equations():
    draw = random.Random(1)
    for _ in range(100):
        sizes = {letter: draw.randint(1, 4) for letter in "abcde"}
        terms = ["".join(draw.choices("abcde", k=draw.randint(0, 4))) for _ in range(3)]
        terms = terms[: draw.randint(1, 3)]
        used = sorted(set("".join(terms)))
        result = "".join(draw.sample(used, draw.randint(0, len(used))))
        owns = [{k: draw.choice([1, v, v, v]) for k, v in sizes.items()} for _ in terms]
        shapes = [[own[letter] for letter in term] for term, own in zip(terms, owns, strict=True)]
        check(f"{','.join(terms)}->{result}", *shapes, dtype=torch.float64)


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ij", "a term for each of the 2 tensors"),
        ("ij,jk,kl", "a term for each of the 2 tensors"),
        ("i,jk", r"tensors\[0\] has rank 2, not 1"),
        ("ij,kj", r"dimension 1 of tensors\[1\] has size 4, not 3"),
        ("ii,jk", "has size 3, not 2"),
        ("i1,jk", "byte 1 must be a letter"),
        ("ij,jk->iz", "the result's z"),
        ("ij,jk->ii", "the result's i"),
        ("ij,jk->i,k", "must end at byte 8"),
        ("ij,jk->ij", "out"),
    ],
)
def test_bad_equations(equation, message):
    with fails(message):
        aclnn.Einsum([rand(2, 3), rand(3, 4)], equation, torch.empty(2, 4))
