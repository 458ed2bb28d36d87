"""torch_npu.profiler, with belay's tasks in place of an NPU's kernels."""

import csv
import json

import torch
import torch_npu
from torch_npu import profiler


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_tasks_are_on_the_device_track_and_in_the_tables(tmp_path, capfd):
    x, w = torch.randn(64, 32).npu(), torch.randn(32, 16).npu()
    with profiler.profile(
        schedule=profiler.schedule(wait=0, warmup=1, active=2, repeat=1),
        on_trace_ready=profiler.tensorboard_trace_handler(str(tmp_path)),
        experimental_config=profiler._ExperimentalConfig(
            profiler_level=profiler.ProfilerLevel.Level1
        ),
    ) as session:
        for _ in range(4):
            torch.mm(x, w).relu()
            torch.npu.synchronize()
            session.step()
    assert "[ERROR]" not in "".join(capfd.readouterr())
    (output,) = tmp_path.glob("*/ASCEND_PROFILER_OUTPUT")

    kernels = table(output / "kernel_details.csv")
    assert [(row["Step Id"], row["Type"]) for row in kernels] == [
        (step, name) for step in "12" for name in ("aclnnMm", "aclnnRelu")
    ]
    assert kernels[0]["Input Shapes"].startswith("64,32;32,16")
    counts = {row["OP Type"]: row["Count"] for row in table(output / "op_statistic.csv")}
    assert counts == {"aclnnMm": "2", "aclnnRelu": "2"}
    products = [row for row in table(output / "operator_details.csv") if row["Name"] == "aten::mm"]
    assert [float(row["Device Total Duration(us)"]) > 0 for row in products] == [True, True]

    events = json.loads((output / "trace_view.json").read_text())
    (device,) = (e["pid"] for e in events if e.get("args", {}).get("name") == "Ascend Hardware")
    tasks = [e for e in events if e["ph"] == "X" and e["pid"] == device]
    assert [e["name"] for e in tasks] == [row["Name"] for row in kernels]
    calls = [e for e in events if e["name"] == "aten::mm"]
    times = [float(e["ts"]) for pair in zip(calls, tasks[::2], strict=True) for e in pair]
    assert times == sorted(times)


def test_a_chrome_trace_at_the_default_level(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = torch.ones(8).npu()
    with torch_npu.profiler.profile() as session:
        x.exp()
    session.export_chrome_trace("trace.json")
    names = [event["name"] for event in json.loads((tmp_path / "trace.json").read_text())]
    assert {"aten::exp", "torch_to_npu"} <= set(names)
    assert any(name.startswith("aclnnExp_") for name in names)
