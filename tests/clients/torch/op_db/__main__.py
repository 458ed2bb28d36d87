"""Runs PyTorch's operator database on belay. Start it under `belay run`."""

import argparse
import fnmatch
import gc
import os
import sys

from tests.clients import sampling

SETTINGS = {
    "TASK_QUEUE_ENABLE": "0",  # a failed launch would stop the queue
    "ASCEND_GLOBAL_LOG_LEVEL": "2",  # logs failed look-ups and refused aclop calls
    "TORCH_NPU_DISABLED_WARNING": "0",
    "OMP_NUM_THREADS": "1",  # the entries run side by side
}


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.clients.torch.op_db", description=__doc__
    )
    parser.add_argument(
        "names",
        nargs="*",
        help="entries, such as add or 'linalg.*'; by default all, or BELAY_TEST_FRACTION of them",
    )
    parser.add_argument("--verbose", action="store_true", help="show each entry and known failures")
    parser.add_argument("--chip", help="apply this chip's limits, such as A2; by default none")
    options = parser.parse_args()
    if "ASCEND_HOME_PATH" not in os.environ:
        parser.error("run this under `belay run --`, or with `make test-op-db`")

    # The libraries read these when they load.
    os.environ.update(SETTINGS, BELAY_CHIP_LIMITS="on" if options.chip else "off")
    os.environ.update({"BELAY_SOC": options.chip} if options.chip else {})
    from tests.clients.torch.op_db import entry, isolation, report

    known = report.parse_known_failures(report.KNOWN_FAILURES.read_text(encoding="utf-8"))
    if unknown := {name for item in known for name in item.names} - set(entry.ENTRIES):
        sys.exit(f"{report.KNOWN_FAILURES} names no entry with {', '.join(sorted(unknown))}")
    names = [] if options.names else list(filter(sampling.is_sampled, entry.ENTRIES))
    for pattern in options.names:
        if not (matches := fnmatch.filter(entry.ENTRIES, pattern)):
            parser.error(f"no entry is named {pattern}")
        names += [name for name in matches if name not in names]
    print(f"op_db: {len(names)} of {len(entry.ENTRIES)} entries")

    gc.freeze()  # or each child would copy the pages that its collector visits
    outcomes = []
    for outcome in isolation.run_isolated(names, entry.check_entry, len(os.sched_getaffinity(0))):
        outcomes.append(outcome)
        if options.verbose:
            print(f"{outcome.verdict:12} {outcome.seconds:5.1f} s  {outcome.name}", flush=True)
            if outcome.refusals:
                print(f"    the CPU refuses {outcome.refusals[0]}")
            if outcome.failures:
                report.print_failures(outcome, outcome.failures, limit=6)
    return 0 if report.report(outcomes, known, len(names) == len(entry.ENTRIES)) else 1


if __name__ == "__main__":
    sys.exit(main())
