"""Shows that the checker's cost grows no faster than the work: processor time at N and 10 N.

Usage: python3 -m bench.check_growth BUILD_FOLDER [--count N]
"""

import argparse
import os
import resource
import subprocess
from pathlib import Path


def processor_seconds(program: Path, name: str, count: int, check: bool) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    # One thread, since idle workers spin.
    settings = {**os.environ, "BELAY_CHECK": str(int(check)), "BELAY_THREADS": "1"}
    settings["BELAY_CHIP_LIMITS"] = "off"  # no chip holds this many graphs
    result = subprocess.run(
        [program, name, str(count)], env=settings, capture_output=True, text=True, check=True
    )
    if check and result.stderr != "belay check: no findings\n":
        raise SystemExit(result.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--count", type=int, default=2000)
    args = parser.parse_args()

    program = args.build / "tests/check/check_growth"
    print(f"{'milliseconds':20}{'plain, 10 N':>12}{'checked, N':>12}{'10 N':>8}{'ratio':>7}")
    for name in subprocess.check_output([program], text=True).split():
        plain, small, large = (
            1000 * processor_seconds(program, name, factor * args.count, check)
            for factor, check in ((10, False), (1, True), (10, True))
        )
        print(f"{name:20}{plain:12.0f}{small:12.0f}{large:8.0f}{large / small:7.1f}")


if __name__ == "__main__":
    main()
