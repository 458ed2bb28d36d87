"""A pytest plugin that writes cases.jsonl, with which `make test` covers every operator.

`make record-cases` runs the Python tests of tests/ops over recorder.c. For each operator it keeps
one small call from a test that passed. Where the test compared an output with its reference, the
case has the reference's values and the test's tolerance. Where it judged the outputs in another
way, as it does random numbers, the case has the values that passed, and is marked "indirect".
"""

import json
import os
import re
from pathlib import Path

import harness
import pytest
import torch

CASES = Path(__file__).with_name("cases.jsonl")
TESTS = Path(__file__).parents[2]
LOG = Path(os.environ["BELAY_RECORDED_CALLS"])
TYPES = {number: dtype for dtype, number in harness.ACL_TYPES.items()}
SMALL = 6000  # characters. A larger case gives way to a C test

references = {}  # in the present test: the reference and tolerance, by the bytes that were compared
best = {}  # a rank and a case, by operator
assert_close = torch.testing.assert_close


def hex_of(tensor):
    flat = tensor.detach().cpu().resolve_conj().reshape(-1)
    return (
        flat.clone(memory_format=torch.contiguous_format).view(torch.uint8).numpy().tobytes().hex()
    )


def noting_assert_close(actual, expected, *, rtol=None, atol=None, **options):
    assert_close(actual, expected, rtol=rtol, atol=atol, **options)
    if torch.is_tensor(actual) and actual.dtype == expected.dtype and 1 <= actual.numel() < 1 << 16:
        if rtol is None:
            rtol, atol = torch.testing._comparison.default_tolerances(actual)
        references[hex_of(actual)] = hex_of(expected), [rtol, atol]


def tensors_of(case):
    values = case["arguments"].values()
    members = [x for value in values for x in (value if isinstance(value, list) else [value])]
    return [x for x in members if isinstance(x, dict) and "shape" in x]


def is_varied(tensor, key):
    width = 2 * TYPES.get(tensor["type"], torch.uint8).itemsize
    return len(set(re.findall(f".{{{width}}}", tensor.get(key, ""))[:64])) > 1


def consider(case, test):
    tensors = tensors_of(case)
    outputs = [x for x in tensors if x.get("expected")]
    compared = [x for x in outputs if x["expected"] in references]
    for x in compared:
        x["expected"], x["within"] = references[x["expected"]]
    if not compared:
        case["indirect"] = True
        for x in outputs:
            x["within"] = [harness.TOLERANCES.get(TYPES.get(x["type"]), 0)] * 2
    size = len(json.dumps(case))
    # A case should tell: its values vary, it has some size, and most of its outputs are compared.
    rank = (
        size < SMALL,
        bool(compared),
        any(
            is_varied(x, "expected") and x["expected"] != x.get("bytes")
            for x in compared or outputs
        ),
        any(is_varied(x, "bytes") for x in tensors),
        max((torch.Size(x["shape"]).numel() for x in tensors), default=0) >= 8,
        len(compared) == len(outputs),
        -size,
    )
    if outputs and (case["operator"] not in best or rank > best[case["operator"]][0]):
        best[case["operator"]] = rank, {"operator": case["operator"], "from": test, **case}


def pytest_configure():
    torch.testing.assert_close = noting_assert_close


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    references.clear()
    LOG.write_text("")
    result = yield
    for line in LOG.read_text().splitlines():
        consider(json.loads(line), f"{item.path.name}::{item.originalname}")
    return result


def pytest_terminal_summary(terminalreporter):
    """Operators that this run did not call keep their lines, so a part of the tests will do."""
    old = [json.loads(line) for line in CASES.read_text().splitlines()]
    cases = {case["operator"]: case for case in old} | {name: it[1] for name, it in best.items()}
    for name, path in harness.named_by_c_tests().items():
        if "arguments" not in cases.get(name, {}) or len(json.dumps(cases[name])) > SMALL:
            cases[name] = {"operator": name, "tested_in": str(path.relative_to(TESTS))}
    kept = [cases[name] for name in harness.declarations() if name in cases]
    CASES.write_text("".join(json.dumps(case, separators=(",", ":")) + "\n" for case in kept))
    indirect, in_c = (sum(key in case for case in kept) for key in ("indirect", "tested_in"))
    terminalreporter.line(f"{len(kept)} cases: {indirect} indirect, and {in_c} left to C tests")
    if missing := sorted(set(harness.declarations()) - set(cases)):
        terminalreporter.line(f"no test makes a small call of {', '.join(missing)}", red=True)
