"""Runs llama.cpp's test-backend-ops on belay, and compares the failures with the known ones.

The back end aborts at any error status. So each operator gets its own process, and after an abort a
new one takes over at the next case.
"""

import argparse
import re
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor, as_completed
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


class Tally:
    """Counts results, and prints each unexpected failure as it comes."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.known = dict.fromkeys(read_known_failures(), 0)

    def add(self, case: str, result: Result) -> None:
        known = next((entry for entry in self.known if re.match(entry.pattern, case)), None)
        if known and result.verdict == "failed":
            self.known[known] += 1
            return
        self.counts[result.verdict] += 1
        if result.verdict == "failed":
            print(f"FAIL {case}\n     {result.detail}", flush=True)

    def report(self, is_complete: bool) -> bool:
        for entry, count in self.known.items():
            if count:
                print(f"known: {count} of {entry.pattern}\n       {entry.cause}")
            elif is_complete:
                print(f"FAIL nothing fails that matches {entry.pattern}; take it off the list")
        print(
            f"test-backend-ops: {self.counts['passed']} passed, {self.counts['failed']} failed,",
            f"{sum(self.known.values())} failed through the client's own bugs,",
            f"{self.counts['unsupported']} unsupported by the client",
        )
        is_list_current = all(self.known.values()) or not is_complete
        return is_list_current and self.counts["passed"] > 0 and self.counts["failed"] == 0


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

    tally = Tally()
    # The longest first, so that no core waits at the end.
    jobs = sorted((cases[operator] for operator in operators or cases), key=len, reverse=True)
    with ThreadPoolExecutor(client.CORES) as pool:
        for job in as_completed([pool.submit(run_operator, job) for job in jobs]):
            for case, result in job.result().items():
                tally.add(case, result)
    return 0 if tally.report(is_complete=sampling.FRACTION == 1 and not operators) else 1


if __name__ == "__main__":
    sys.exit(main())
