"""The unchanged torch-npu wheel on belay's runtime: start and exit, streams, memory and graphs."""

import ctypes
import os
import subprocess
import sys
import textwrap
import threading

import pytest
import torch
import torch_npu

MIB = 1 << 20


def run_script(body, **settings):
    """Runs `body` in a new interpreter, which must exit cleanly, and gives what it printed."""
    script = "import torch, torch_npu\n" + textwrap.dedent(body)
    result = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    assert "error" not in result.stderr.lower(), result.stderr
    return result.stdout.splitlines()


@pytest.mark.parametrize("mode", ["0", "1", "2"])
def test_runs_and_exits_with_work_queued(mode):
    printed = run_script(
        """
        x = torch.arange(1 << 18, dtype=torch.float32)
        side = torch.npu.Stream()
        y = x.pin_memory().to("npu", non_blocking=True) + 1
        side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            print(torch.equal((y * 2).cpu(), (x + 1) * 2))
        for _ in range(200):
            y += 1
        """,
        TASK_QUEUE_ENABLE=mode,
    )
    assert printed == ["True"]


@pytest.mark.parametrize("expandable", [False, True])
def test_exhaustion_is_pytorchs_own_exception(expandable):
    printed = run_script(
        """
        kept = torch.arange(1 << 22).npu()
        print(torch.npu.mem_get_info()[1])
        try:
            torch.empty(100 << 20, dtype=torch.uint8, device="npu")
        except torch.OutOfMemoryError:
            print("exhausted")
        print(torch.equal(kept.cpu(), torch.arange(1 << 22)))
        del kept
        print(torch.empty(100 << 20, dtype=torch.uint8, device="npu").numel())
        """,
        BELAY_DEVICE_MEMORY="128M",
        PYTORCH_NPU_ALLOC_CONF=f"expandable_segments:{expandable}",
    )
    assert printed == [str(128 * MIB), "exhausted", "True", str(100 * MIB)]


def test_only_the_thread_that_polls_waits_for_its_turn():
    printed = run_script(
        """
        import acl, os, pathlib
        # However much the program has done before torch-npu's queue starts.
        assert acl.rt.set_device(0) == 0
        assert not any(acl.rt.synchronize_device() for _ in range(100_000))
        x = torch.ones(4).npu()
        for _ in range(100):
            (x + 1).cpu()
        for thread in pathlib.Path("/proc/self/task").iterdir():
            if os.sched_getscheduler(int(thread.name)) != os.sched_getscheduler(0):
                is_batch = os.sched_getscheduler(int(thread.name)) == os.SCHED_BATCH
                print((thread / "comm").read_text().strip(), is_batch)
        """,
        TASK_QUEUE_ENABLE="1",
    )
    assert printed == ["release_thread True"]


def test_several_devices():
    printed = run_script(
        """
        x = torch.arange(6.0).to("npu:1")
        y = x.to("npu:0") + 1
        print(torch.npu.device_count(), x.device, y.device, y.tolist())
        """,
        BELAY_DEVICE_COUNT="4",
        ASCEND_RT_VISIBLE_DEVICES="3,1",
    )
    assert printed == ["2 npu:1 npu:0 [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]"]


def test_identity_of_the_device():
    properties = torch.npu.get_device_properties(0)
    assert properties.name == "Ascend910B3"
    assert properties.total_memory == torch.npu.mem_get_info()[1]
    assert torch.version.cann == "9.1.0"
    assert torch.npu.is_jit_compile_false()
    assert torch.npu.is_bf16_supported()


def test_events_order_streams_and_time_them():
    producer, consumer = torch.npu.Stream(), torch.npu.Stream()
    start, end = (torch.npu.Event(enable_timing=True) for _ in range(2))
    x = torch.zeros(MIB).npu()
    with torch.npu.stream(producer):
        start.record()
        for _ in range(50):
            x += 1
        end.record()
    consumer.wait_event(end)
    with torch.npu.stream(consumer):
        assert torch.equal(x.cpu(), torch.full((MIB,), 50.0))
    assert end.query() and producer.query()
    assert start.elapsed_time(end) > 0


def test_memory_statistics():
    torch.npu.synchronize()
    torch.npu.empty_cache()
    torch.npu.reset_peak_memory_stats()
    allocated, free = torch.npu.memory_allocated(), torch.npu.mem_get_info()[0]
    x = torch.empty(64 * MIB, dtype=torch.uint8, device="npu")
    assert torch.npu.memory_allocated() >= allocated + 64 * MIB
    assert torch.npu.mem_get_info()[0] <= free - 64 * MIB
    del x
    torch.npu.empty_cache()
    assert torch.npu.max_memory_allocated() >= allocated + 64 * MIB
    assert (torch.npu.memory_allocated(), torch.npu.mem_get_info()[0]) == (allocated, free)


@pytest.mark.parametrize("pinned", [False, True])
def test_non_blocking_round_trip(pinned):
    source = torch.arange(MIB, dtype=torch.int32)
    target = torch.empty(MIB, dtype=torch.int32, pin_memory=pinned)
    source = source.pin_memory() if pinned else source
    assert source.is_pinned() == target.is_pinned() == pinned
    target.copy_(source.to("npu", non_blocking=True), non_blocking=True)
    torch.npu.synchronize()
    assert torch.equal(target, source)


def test_threads_need_not_set_a_device():
    results = {}

    def work(index):
        with torch.npu.stream(torch.npu.Stream()):
            results[index] = (torch.full((3,), float(index)).npu() * 2).tolist()

    threads = [threading.Thread(target=work, args=(index,)) for index in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {index: [2.0 * index] * 3 for index in range(4)}


def test_a_graph_runs_only_when_replayed():
    x, total = torch.ones(1000).npu(), torch.zeros(1000).npu()
    graph, side = torch.npu.NPUGraph(), torch.npu.Stream()
    with torch.npu.graph(graph):
        side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            doubled = x * 2
        torch.npu.current_stream().wait_stream(side)
        total += doubled
    assert torch.equal(total.cpu(), torch.zeros(1000))
    graph.replay()
    x.copy_(torch.arange(1000.0))
    graph.replay()
    assert torch.equal(total.cpu(), 2 + 2 * torch.arange(1000.0))


@pytest.mark.parametrize("acl_format", [0, 2, 3, 29])
def test_format_casts_keep_the_values(acl_format):
    x = torch.arange(120.0).reshape(2, 3, 4, 5)
    assert torch.equal(torch_npu.npu_format_cast(x.npu(), acl_format).cpu(), x)


def run_failing(body, **settings):
    """Gives what `body` printed. In it, `attempt(f)` prints the result of `f`, or its exception."""
    script = """
        import os, torch, torch_npu
        def attempt(f):
            try:
                print("=", f(), flush=True)
            except RuntimeError as error:
                print("=", *str(error).split(), flush=True)
        """
    command = [sys.executable, "-c", textwrap.dedent(script) + textwrap.dedent(body)]
    result = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, timeout=300
    )
    return [line[2:] for line in result.stdout.splitlines() if line.startswith("= ")]


@pytest.mark.parametrize("mode", ["0", "1", "2"])
def test_work_goes_on_after_a_legacy_operator_is_refused(mode):
    before, refusal, after = run_failing(
        """
        early = torch.ones(1 << 20).npu() * 5
        attempt(lambda: torch.ones(2).npu().tolist())
        attempt(lambda: torch.ops.npu.npu_sub_sample(torch.ones(8).int().npu(), 4, 0.5).cpu())
        attempt(lambda: (torch.ones(2).npu() * 3 + early[-2:]).tolist())
        """,
        TASK_QUEUE_ENABLE=mode,
    )
    assert (before, after) == ("[1.0, 1.0]", "[8.0, 8.0]")
    assert 'opType is "' in refusal


def test_a_queue_that_has_stopped_never_gives_garbage():
    # At this level the wheel's thread does phase one too, and cannot go on without an executor.
    printed = run_failing(
        """
        x = torch.ones(2).npu()
        attempt(lambda: torch.nn.functional.softshrink(x.to(torch.int32)).cpu())
        for _ in range(2):
            attempt(lambda: (x * 3).tolist())
        """,
        TASK_QUEUE_ENABLE="2",
    )
    assert len(printed) == 3
    assert all("has stopped for good" in line and "aclnnSoftshrink" in line for line in printed[1:])


@pytest.mark.parametrize("wait", ["cpu", "item", "synchronize", "side stream"])
def test_a_queued_fault_is_raised_with_its_cause(wait):
    x, index, side = torch.ones(4).npu(), torch.tensor([9]).npu(), torch.npu.Stream()
    with pytest.raises(RuntimeError, match=r"(?s)507035.*aclnnIndexSelect: .*9"):
        with torch.npu.stream(side if wait == "side stream" else None):
            y = x.index_select(0, index)
        torch.npu.current_stream().wait_stream(side)
        {"item": y.item, "synchronize": torch.npu.synchronize}.get(wait, y.cpu)()
    with torch.npu.stream(side):
        assert (x * 3).tolist() == [3] * 4


@pytest.mark.parametrize(
    "settings",
    [{"INF_NAN_MODE_FORCE_DISABLE": "1"}, {"BELAY_SOC": "Ascend910A"}],
    ids=["A2", "910A"],
)
def test_floats_saturate_and_the_scaler_sees_it(settings):
    printed = run_failing(
        """
        from torch_npu.npu.utils import npu_check_overflow
        x = torch.tensor([300.0, -300.0, 1.0]).half().npu()
        attempt(lambda: ((x + x).tolist(), npu_check_overflow(x)))
        attempt(lambda: ((x * 300).tolist(), npu_check_overflow(x), npu_check_overflow(x)))
        weight = torch.nn.Parameter(torch.ones(1).npu())
        optimizer = torch.optim.SGD([weight], lr=1, foreach=False)
        scaler = torch_npu.npu.amp.GradScaler(init_scale=65536.0)
        for _ in range(2):
            optimizer.zero_grad()
            scaler.scale(weight.half().float().sum()).backward()
            scaler.step(optimizer)
            scaler.update()
            attempt(lambda: (weight.item(), scaler.get_scale()))
        """,
        **settings,
    )
    assert printed == [
        "([600.0, -600.0, 2.0], False)",
        "([65504.0, -65504.0, 300.0], True, False)",
        "(1.0, 32768.0)",
        "(0.0, 32768.0)",
    ]


def test_a_capture_refuses_what_hardware_does():
    download, upload, unjoined, after = run_failing(
        """
        x, side = torch.ones(4).npu(), torch.npu.Stream()
        def captured(body):
            with torch.npu.stream(torch.npu.Stream()):
                graph = torch.npu.NPUGraph()
                graph.capture_begin()
                try:
                    body()
                finally:
                    graph.capture_end()
        def fork():
            side.wait_stream(torch.npu.current_stream())
            with torch.npu.stream(side):
                x.add_(1)
        attempt(lambda: captured(x.cpu))
        attempt(lambda: captured(lambda: x.copy_(torch.ones(4), non_blocking=True)))
        attempt(lambda: captured(fork))
        attempt(x.tolist)
        os._exit(0)
        """,
    )
    assert "aclrtMemcpy: this thread is capturing" in download
    assert "507903" in upload and "aclrtMemcpyAsync: src is pageable" in upload
    assert "107025" in unjoined
    assert after == "[1.0, 1.0, 1.0, 1.0]"


@pytest.mark.parametrize(
    "name", ["rtKernelLaunch", "rtDevBinaryRegister", "rtFunctionRegister", "MsprofReportApi"]
)
def test_a_missing_feature_says_so(name):
    library = ctypes.CDLL("libascendcl.so")
    library.aclGetRecentErrMsg.restype = ctypes.c_char_p
    assert getattr(library, name)() == 200001
    assert library.aclGetRecentErrMsg().startswith(f"{name}: belay ".encode())


def test_limits_on_cores_and_other_facts_of_the_device():
    lines = run_script(
        """
        stream = torch.npu.Stream()
        torch.npu.set_device(0)
        torch.npu.set_device_limit(0, 4, 6)
        torch.npu.set_stream_limit(stream, 2, 3)
        print(*torch.npu.get_device_limit(0).values(), *torch.npu.get_stream_limit(stream).values())
        x = torch.ones(64).npu()
        torch_npu.npu_prefetch(x, None, 256)
        properties = torch.npu.get_device_properties(0)
        print(properties.total_memory, any(properties.uuid.bytes), x.sum().item())
        print(torch.npu.utilization(), torch.npu.stop_device(0))
        torch.npu.restart_device(0)
        print((x + 1).sum().item())
        """,
        BELAY_DEVICE_MEMORY="1G",
    )
    assert lines == ["4 6 2 3", f"{1 << 30} True 64.0", "0 0", "128.0"]


def test_a_missing_operator_does_not_blame_the_installation():
    with pytest.raises(
        RuntimeError, match="belay does not implement the operator aclnnObf"
    ) as info:
        torch.ops.npu.obfuscation_initialize(8, 0, 1, data_type=torch.half)
    assert "not found" not in str(info.value)
