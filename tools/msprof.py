#!/usr/bin/env python3
"""Turns the recordings of acl/acl_prof.h into a trace and tables, as torch_npu.profiler expects.

They are written to mindstudio_profiler_output in each recording's folder.
"""

from __future__ import annotations

import argparse
import csv
import json
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Record = dict[str, Any]

RECORDS = "host/records.jsonl"
# Perfetto shows a device as a process, so these are above all ids that Linux gives out.
HOST_TRACK = 5_000_000
FIRST_DEVICE_TRACK = HOST_TRACK + 1


@dataclass
class Span:
    begin: Record
    end_ns: int
    submit: Record | None = None  # of work on a stream

    @property
    def duration_ns(self) -> int:
        return int(self.end_ns - self.begin["ns"])

    @property
    def name(self) -> str:
        task = self.begin.get("task")
        return f"{self.begin['name']}_{task['name']}" if task else str(self.begin["name"])


@dataclass
class Recording:
    offset_ns: int  # from the records' clock to the time of day
    devices: list[int]
    spans: list[Span] = field(default_factory=list)

    def time(self, ns: int) -> str:
        """Microseconds, as text, since a float would lose the last digits."""
        return "{}.{:03}".format(*divmod(ns + self.offset_ns, 1000))


def read(folder: Path) -> Recording:
    start = json.loads((folder / "host/start_info").read_text())
    recording = Recording(
        start["collectionTimeBegin"] * 1000 - start["clockMonotonicRaw"],
        sorted(int(path.name.removeprefix("device_")) for path in folder.glob("device_*")),
    )
    submits: dict[int, Record] = {}
    begun: dict[tuple[str, int], list[Record]] = defaultdict(list)
    openers = {"end": "begin", "pop": "push", "stop": "start"}
    with (folder / RECORDS).open(encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            event = record["event"]
            key = openers.get(event, event), record["number"] or record["thread"]
            if event == "submit":
                submits[record["number"]] = record
            elif event == "mark":
                recording.spans.append(Span(record, record["ns"]))
            elif event not in openers:
                begun[key].append(record)
            elif begun[key]:
                submit = submits.get(record["number"]) if event == "end" else None
                if event != "end" or (submit and submit["device"] in recording.devices):
                    recording.spans.append(Span(begun[key].pop(), record["ns"], submit))
    recording.spans.sort(key=lambda span: span.begin["ns"])
    return recording


def trace_events(recording: Recording) -> Iterator[Record]:
    def name(what: str, pid: int, tid: int, **args: str) -> Record:
        return {"ph": "M", "name": what, "pid": pid, "tid": tid, "args": args}

    yield name("process_name", HOST_TRACK, 0, name="belay")
    for device in recording.devices:
        yield name("process_name", FIRST_DEVICE_TRACK + device, 0, name="Ascend Hardware")
        yield name("process_labels", FIRST_DEVICE_TRACK + device, 0, labels=f"NPU {device}")
    submits = {span.submit["number"]: span.submit for span in recording.spans if span.submit}
    for device, stream in sorted({(each["device"], each["stream"]) for each in submits.values()}):
        yield name("thread_name", FIRST_DEVICE_TRACK + device, stream, name=f"Stream {stream}")

    def on_host(record: Record) -> Record:
        return {"pid": HOST_TRACK, "tid": record["thread"], "ts": recording.time(record["ns"])}

    for submit in submits.values():
        yield {"ph": "X", "name": submit["name"], "dur": 0} | on_host(submit)
    for number, span in enumerate(recording.spans):
        place = on_host(span.begin)
        args = {"Bytes": span.begin["bytes"]} if span.begin["bytes"] else {}
        if task := span.begin.get("task"):
            args["Task Type"] = task["core"]
        if span.submit:
            place |= {
                "pid": FIRST_DEVICE_TRACK + span.submit["device"],
                "tid": span.submit["stream"],
            }
            flow = {"cat": "HostToDevice", "name": "HostToDevice", "id": number}
            yield {"ph": "s"} | flow | on_host(span.submit)
            yield {"ph": "f", "bp": "e"} | flow | place
        yield {"ph": "X", "name": span.name, "dur": span.duration_ns / 1000, "args": args} | place


def summary_rows(recording: Recording) -> Iterator[list[object]]:
    yield [
        *("Device_id", "Stream ID", "Op Name", "OP Type", "Task Type", "Task Start Time(us)"),
        *("Task Duration(us)", "Task Wait Time(us)", "Input Shapes", "Input Data Types"),
        *("Output Shapes", "Output Data Types"),
    ]
    ends: dict[int, int] = {}
    for span in recording.spans:
        if not (span.submit and (task := span.begin.get("task"))):
            continue
        device, stream, begin_ns = span.submit["device"], span.submit["stream"], span.begin["ns"]
        wait_ns = begin_ns - ends.get(stream, begin_ns)
        ends[stream] = span.end_ns
        row = [device, stream, span.name, span.begin["name"], task["core"]]
        row += [recording.time(begin_ns), span.duration_ns / 1000, wait_ns / 1000]
        for side in ("inputs", "outputs"):
            views = [view for view in task[side] if view[0] != "undefined"]  # but for absent ones
            row.append(";".join(",".join(map(str, view[1:])) for view in views))
            row.append(";".join(view[0] for view in views))
        yield row


def statistic_rows(recording: Recording) -> Iterator[list[object]]:
    yield [
        *("Device_id", "OP Type", "Core Type", "Count", "Total Time(us)", "Min Time(us)"),
        *("Avg Time(us)", "Max Time(us)", "Ratio(%)"),
    ]
    times: dict[tuple[int, str, str], list[float]] = defaultdict(list)
    for span in recording.spans:
        if span.submit and (task := span.begin.get("task")):
            key = span.submit["device"], span.begin["name"], task["core"]
            times[key].append(span.duration_ns / 1000)
    whole = sum(map(sum, times.values())) or 1
    for key, each in sorted(times.items(), key=lambda item: -sum(item[1])):
        figures = sum(each), min(each), sum(each) / len(each), max(each), 100 * sum(each) / whole
        yield [*key, len(each), *(round(figure, 3) for figure in figures)]


def write_table(path: Path, rows: Iterable[list[object]]) -> None:
    draft = path.with_suffix(".draft")
    with draft.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    draft.replace(path)


def export(folder: Path) -> None:
    recording = read(folder)
    output = folder / "mindstudio_profiler_output"
    output.mkdir(exist_ok=True)
    # torch-npu reads the trace as soon as it sees a table.
    (output / "msprof_0.json").write_text(json.dumps(list(trace_events(recording))))
    write_table(output / "op_summary_0.csv", summary_rows(recording))
    write_table(output / "op_statistic_0.csv", statistic_rows(recording))
    print(f"msprof: wrote {output}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="msprof", description=__doc__, allow_abbrev=False)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--export", choices=["on"], help="write the trace and the tables")
    action.add_argument("--analyze", choices=["on"], help="refused: links are not measured")
    parser.add_argument("--output", type=Path, required=True, help="a recording, or its parent")
    args = parser.parse_args()
    if args.analyze:
        sys.exit("msprof: belay does not analyse communication; collectives are in the trace")
    folders = [
        each for each in (args.output, *args.output.glob("PROF_*")) if (each / RECORDS).exists()
    ]
    if not folders:
        sys.exit(f"msprof: {args.output} has no recording of belay's profiler")
    for folder in folders:
        try:
            export(folder)
        except (OSError, ValueError, KeyError) as error:
            sys.exit(f"msprof: cannot export {folder}: {error}")
    # torch-npu looks for the tables every 0.1 s, and drops the trace if this ends before it has.
    time.sleep(1)


if __name__ == "__main__":
    main()
