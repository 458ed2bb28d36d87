"""Measures belay beside its peers, and writes the results as JSON. Start it with `make bench`."""

import argparse
import datetime
import importlib.metadata
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from bench import gpu_rows, report
from bench.harness import CaseError, Harness
from bench.llama import positive
from bench.rows import groups, has_bf16_dot
from bench.worker import CLOCKS
from tests.clients.llama import client


def describe_machine(threads: int, clock: str) -> dict[str, Any]:
    report_text = subprocess.check_output(["belay", "info"], text=True)
    info = dict(re.findall(r"(?m)^([\w ]+): *(.*)$", report_text))
    cpu = dict(re.findall(r"(?m)^(.+?)\s*: *(.*)$", Path("/proc/cpuinfo").read_text()))
    model = f"family {cpu.get('cpu family')}, model {cpu.get('model')}"
    return {
        "date": datetime.date.today().isoformat(),
        "cpu": f"{cpu['model name']} ({model})" if "model name" in cpu else os.uname().machine,
        "isa": info["isa"],
        "device": info["device 0"],
        "bf16 dot": "yes" if has_bf16_dot(info["isa"]) else "no",
        "threads": threads,
        "clock": clock,
        "load before": round(os.getloadavg()[0], 2),
        "PyTorch": importlib.metadata.version("torch"),
        "llama-cpp-python": client.VERSION,
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("names", nargs="*", help="run the rows and groups whose names hold these")
    parser.add_argument("--list", action="store_true", help="name the rows, and measure nothing")
    parser.add_argument("--json", type=Path, help="the file for the results")
    parser.add_argument("--threads", type=positive, default=client.CORES)
    parser.add_argument(
        "--clock", choices=CLOCKS, default="wall", help="cpu, with one thread, suits a busy machine"
    )
    parser.add_argument(
        "--rehearse", action="store_true", help="try the GPU's rows at tiny sizes, on the simulator"
    )
    args = parser.parse_args()

    machine = describe_machine(args.threads, args.clock)
    on_gpu = {"On a GPU": gpu_rows.rows(args.rehearse)}
    all_rows = groups(args.threads, machine["isa"]) if machine["device"] == "cpu" else on_gpu
    chosen = [
        (group, row)
        for group, rows in all_rows.items()
        for row in rows
        if any(name.lower() in f"{group}: {row.name}".lower() for name in args.names or [""])
    ]
    if not chosen:
        parser.error(f"no row's name holds any of {args.names}; --list gives the names")
    if args.list:
        print("\n".join(f"{group}: {row.name}" for group, row in chosen))
        return 0

    print(report.machine_line(machine))
    harness = Harness(args.threads, args.clock)
    results: dict[str, list[dict[str, Any]]] = {}
    failures = []
    try:
        for group, row in chosen:
            if group not in results:
                print("\n" + report.text_line([group, *report.HEADINGS[1:]]))
            results.setdefault(group, [])
            try:
                for result in harness.run(row):
                    results[group].append(result)
                    print(report.text_line(report.cells(result)), flush=True)
            except CaseError as error:
                failures.append(row.name)
                print(f"{row.name}: {error}", flush=True)
    finally:
        harness.close()

    if args.json:
        complete = not args.names and not failures and not args.rehearse
        document = {"machine": machine, "complete": complete, "groups": results}
        args.json.write_text(json.dumps(document, indent=1) + "\n")
        print(f"\nWrote {args.json}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
