"""Holds the outcomes against the known failures, and prints the counts."""

import re
import textwrap
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from tests.clients.torch.op_db.outcome import CRASH, ERROR

KNOWN_FAILURES = Path(__file__).with_name("known_failures.txt")
REQUIRED_SHARE = 0.9
FAULTS = "client", "belay"


@dataclass(frozen=True)
class KnownFailure:
    names: list[str]
    pattern: str
    fault: str
    cause: str

    def explains(self, name, failure):
        is_allowed = failure.kind == ERROR or (failure.kind != CRASH and self.fault == "client")
        text = f"{failure} {failure.sample}"
        return is_allowed and name in self.names and bool(re.search(self.pattern, text))


def parse_known_failures(text):
    known = []
    for paragraph in re.sub(r"(?m)^#.*\n", "", text).strip().split("\n\n"):
        if not paragraph:
            continue
        parts = re.fullmatch(
            rf"(.+)\n  fails: (.+?)\n  ({'|'.join(FAULTS)}): (.+)", paragraph, re.S
        )
        if not parts:
            raise ValueError(f"expected names, `fails:`, then `client:` or `belay:`:\n{paragraph}")
        known.append(KnownFailure(parts[1].split(), parts[2], parts[3], " ".join(parts[4].split())))
    return known


def _print_names(heading, names):
    print(heading)
    text = " ".join(sorted(names))
    print(textwrap.fill(text, 100, initial_indent="    ", subsequent_indent="    "))


def print_failures(outcome, failures, limit):
    print(f"FAIL {outcome.name}: {len(failures)} failures in {outcome.compared} runs")
    if outcome.missing:
        print(f"    belay lacks {', '.join(outcome.missing)}")
    # Failures that differ only in their numbers are likely to be one.
    kinds = defaultdict(list)
    for failure in failures:
        kinds[re.sub(r"\[.*?\]|-?\b\d[\d.e+-]*| strided", "", str(failure))].append(failure)
    for first, *others in list(kinds.values())[:limit]:
        print(f"    {first}" + f" (and {len(others)} alike)" * bool(others))
        print(textwrap.indent(first.sample.replace('device="cpu", ', ""), " " * 8))


def _check_failures(outcomes, known, limit):
    is_good = True
    for outcome in outcomes.values():
        new = [f for f in outcome.failures if not any(k.explains(outcome.name, f) for k in known)]
        if new and outcome.verdict == "failed":
            print_failures(outcome, new, limit)
            is_good = False
    for item in known:
        ran = [outcomes[name] for name in item.names if name in outcomes]
        failing = [o for o in ran if any(item.explains(o.name, f) for f in o.failures)]
        current = {outcome.name for outcome in failing if outcome.verdict == "failed"}
        if current:
            _print_names(textwrap.fill(f"known, {item.fault}: {item.cause}", 100), current)
        # A chip's refusal may come before the failure.
        for name in sorted({o.name for o in ran if not o.chip_refusals} - current):
            print(f"STALE {name} does not fail with `{item.pattern}`; take it off the list")
            is_good = False
    return is_good


def report(outcomes, known, is_complete, limit=3):
    """Gives whether the run passed. Only a complete run is held to the required share."""
    outcomes = {outcome.name: outcome for outcome in sorted(outcomes, key=lambda o: o.name)}
    reasons = defaultdict(list)
    for outcome in outcomes.values():
        if outcome.verdict == "not reaching":
            reasons[outcome.reason_for_not_reaching].append(outcome.name)
    for reason, names in sorted(reasons.items()):
        _print_names(f"{len(names)} do not reach belay, as {reason}", names)
    helped = [o.name for o in outcomes.values() if o.verdict == "passed" and o.fallbacks]
    if helped:
        _print_names(f"{len(helped)} pass with a part that torch-npu runs on the CPU", helped)
    if missing := {name for outcome in outcomes.values() for name in outcome.missing}:
        _print_names(f"the client asked for {len(missing)} operators that belay lacks", missing)
    if refused := [f"{o.name}:{len(o.refusals)}" for o in outcomes.values() if o.refusals]:
        _print_names("runs with no reference, as PyTorch refuses them on the CPU too", refused)
    for outcome in outcomes.values():
        if outcome.chip_refusals:
            count = len(outcome.chip_refusals)
            print(f"CHIP {outcome.name}: refuses {count} runs, first {outcome.chip_refusals[0]}")
    is_good = _check_failures(outcomes, known, limit)

    counts = Counter(outcome.verdict for outcome in outcomes.values())
    passed, failed = counts["passed"], counts["failed"]
    print(
        f"op_db: {passed} passed, {failed} failed, {counts['not reaching']} do not reach belay,",
        f"{sum(outcome.crashed for outcome in outcomes.values())} crashed;",
        f"{sum(outcome.compared for outcome in outcomes.values())} runs of a sample",
    )
    if refused := counts["refused"]:
        print(
            f"op_db: {refused} more pass but for samples that the chip refuses;",
            f"{passed / (passed + failed + refused):.1%} of all that reach belay pass whole",
        )
    if not passed + failed:
        return is_good and not is_complete
    share = passed / (passed + failed)
    unaided = (passed - len(helped)) / max(passed - len(helped) + failed, 1)
    print(f"op_db: {share:.1%} pass, or {unaided:.1%} without those that the CPU helped to pass")
    if is_complete and share < REQUIRED_SHARE:
        print(f"FAIL at least {REQUIRED_SHARE:.0%} must pass")
        return False
    return is_good
