"""Runs llama.cpp's test-backend-ops on belay, and compares the failures with the known ones.

The back end aborts at any error status. So each operator gets its own process, and after an abort a
new one takes over at the next case.
"""

import argparse
import re
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tests.clients import sampling
from tests.clients.llama import client

KNOWN_FAILURES = client.HERE / "known_failures.txt"
# The program takes its selection as one regular expression, whose size libstdc++ limits.
CASES_PER_SELECTION = 150
TIME_LIMIT_S = 1800

RESULT = re.compile(r"^(.*)  (\w+\(.*\)): (?:\x1b\[1;3.m)?(OK|FAIL|not supported)", re.MULTILINE)
VERDICTS = {"OK": "passed", "FAIL": "failed", "not supported": "unsupported"}


@dataclass(frozen=True)
class Result:
    verdict: str
    detail: str = ""


@dataclass(frozen=True)
class KnownFailure:
    pattern: str
    cause: str


def operator_of(case: str) -> str:
    return case.partition("(")[0]


def run_program(*options: str, env: dict[str, str]) -> client.Outcome:
    # Line buffering keeps the results that come before a crash.
    wrappers = ("timeout", str(TIME_LIMIT_S), "stdbuf", "-oL")
    program = client.program("test-backend-ops")
    return client.run(*wrappers, program, "-b", client.DEVICE, *options, env=env, check=False)


def list_cases() -> dict[str, list[str]]:
    """The cases of each operator, such as "ABS(type=f16,...)", in the order in which they run."""
    preload = "libsupport_nothing.so"
    source = client.HERE / "support_nothing.c"
    client.run("cc", "-shared", "-fPIC", source, "-o", client.program(preload))
    outcome = run_program(env={"LD_PRELOAD": preload} | client.loading_from(client.BUILD))
    cases = defaultdict(list)
    for case in dict.fromkeys(match[2] for match in RESULT.finditer(outcome.output)):
        cases[operator_of(case)].append(case)
    if outcome.status != 0 or not cases:
        sys.exit(f"{outcome.log}\ntest-backend-ops listed no case for {client.DEVICE}")
    return cases


def run_once(cases: list[str], whole_operator: bool) -> dict[str, Result]:
    """Runs cases of one operator in one process. The results end at the case that crashed."""
    operator = operator_of(cases[0])
    options = ["-o", operator]
    if not whole_operator:
        cases = cases[:CASES_PER_SELECTION]
        texts = (re.sub(r"[][(){}.+*?|^$\\]", r"\\\g<0>", c[len(operator) + 1 : -1]) for c in cases)
        options += ["-p", f"^(?:{'|'.join(texts)})$"]
    # Several processes share the cores, so the reference's threads should not spin.
    outcome = run_program(*options, env={"OMP_WAIT_POLICY": "passive"})

    results: dict[str, Result] = {}
    for detail, case, verdict in RESULT.findall(outcome.output):
        if case not in results or verdict == "FAIL":
            results[case] = Result(VERDICTS[verdict], detail.strip())
    unfinished = [case for case in cases if case not in results]
    if unfinished or outcome.status not in (0, 1):
        reasons = re.findall(r"CANN error: .*", outcome.log) or outcome.log.splitlines()[-1:]
        culprit = unfinished[0] if unfinished else cases[-1]
        results[culprit] = Result("failed", f"status {outcome.status}: {' '.join(reasons)}")
    return results


def run_operator(cases: list[str]) -> dict[str, Result]:
    results: dict[str, Result] = {}
    chosen = [case for case in cases if sampling.is_sampled(case)]
    while remaining := [case for case in chosen if case not in results]:
        results |= run_once(remaining, whole_operator=remaining == cases)
    return results


def read_known_failures() -> list[KnownFailure]:
    entries = []
    for paragraph in KNOWN_FAILURES.read_text(encoding="utf-8").split("\n\n"):
        lines = [line for line in paragraph.splitlines() if not line.startswith("#")]
        if len(lines) == 1:
            sys.exit(f"{KNOWN_FAILURES}: no cause follows {lines[0]}")
        if lines:
            entries.append(KnownFailure(lines[0], " ".join(line.strip() for line in lines[1:])))
    return entries


def report(results: dict[str, Result], is_complete: bool) -> bool:
    failures = {case: result for case, result in results.items() if result.verdict == "failed"}
    counts = Counter(result.verdict for result in results.values())
    is_list_current = True
    for known in read_known_failures():
        matches = [case for case in failures if re.match(known.pattern, case)]
        if matches:
            print(f"known: {len(matches)} of {known.pattern}\n       {known.cause}")
        elif is_complete:
            print(f"FAIL nothing fails that matches {known.pattern}; take it off the list")
            is_list_current = False
        for case in matches:
            del failures[case]
    for case, result in failures.items():
        print(f"FAIL {case}\n     {result.detail}")
    print(
        f"test-backend-ops: {counts['passed']} passed, {len(failures)} failed,",
        f"{counts['failed'] - len(failures)} failed through the client's own bugs,",
        f"{counts['unsupported']} unsupported by the client",
    )
    return is_list_current and not failures and counts["passed"] > 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", help="ggml's names, such as MUL_MAT; default: all")
    operators = parser.parse_args().operators

    client.build()
    cases = list_cases()
    if unknown := sorted(set(operators) - set(cases)):
        parser.error(f"there are no cases for {', '.join(unknown)}; choose from {' '.join(cases)}")
    print(f"test-backend-ops: {sampling.FRACTION:.0%} of the cases, seed {sampling.SEED}")
    sys.stdout.flush()

    jobs = sorted((cases[operator] for operator in operators or cases), key=len, reverse=True)
    results: dict[str, Result] = {}
    with ThreadPoolExecutor(client.CORES) as pool:
        for part in pool.map(run_operator, jobs):
            results |= part
    return 0 if report(results, is_complete=sampling.FRACTION == 1 and not operators) else 1


if __name__ == "__main__":
    sys.exit(main())
