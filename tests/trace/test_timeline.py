"""`belay run --trace`. Every trace here is also held to the rules of the format."""

import signal
import time
from collections import Counter, defaultdict

from recorded import (
    BELAY,
    ODD_NAME,
    ODD_NAME_IN_JSON,
    SCENARIOS,
    RecordedTest,
    forks,
    read_events,
    upsets_files,
)

ADD = "aclnnInplaceAdd"


def runs(events, name):
    return [event for event in events if event["name"] == name and event.get("flow_in")]


class TimelineTest(RecordedTest):
    def events(self, whole=True):
        events = read_events(self.folder / "trace.json")
        named = {(e["pid"], e["tid"]) for e in events if e["name"] == "thread_name"}
        tracks = defaultdict(list)
        for event in events:
            self.assertIn(event["ph"], "XBEiCM")
            if event["ph"] in "XBE":
                tracks[event["pid"], event["tid"]].append(event)
        for track in tracks.values():
            self.assert_nested(track)
        if whole:
            self.assertLessEqual(set(tracks), named)
            self.assert_arrows_lead_forward(events)
        return events

    def assert_nested(self, track):
        ends = []
        for event in sorted(track, key=lambda event: event["ts"]):
            while ends and ends[-1] <= event["ts"]:
                ends.pop()
            ends.append(event["ts"] + event.get("dur", 0))
            self.assertEqual(ends[-1], min(ends), event)

    def assert_arrows_lead_forward(self, events):
        calls = [event for event in events if event.get("flow_out")]
        by_id = {event["bind_id"]: event for event in calls}
        self.assertEqual(len(by_id), len(calls))
        for run in (event for event in events if event.get("flow_in")):
            call = by_id.pop(run["bind_id"])
            self.assertEqual((call["name"], call["pid"]), (run["name"], run["pid"]))
            self.assertLessEqual(call["ts"], run["ts"])
        # A wait for an event that has passed is never queued.
        self.assertLessEqual({call["name"] for call in by_id.values()}, {"aclrtStreamWaitEvent"})

    def trace(self, *scenario, status=0):
        self.assertEqual(self.record("--trace trace.json", *scenario, status=status), "")
        return self.events()

    def test_calls_and_runs_lie_on_their_tracks_in_order(self):
        before_ns = time.monotonic_ns()
        events = self.trace("pipeline")
        after_ns = time.monotonic_ns()
        self.assertTrue(all(before_ns < e["ts"] * 1000 < after_ns for e in events if "ts" in e))
        tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
        products, results = (
            sorted(runs(events, name), key=lambda event: event["ts"])
            for name in ("aclnnMatmul", "aclnnSoftmax")
        )
        self.assertEqual([tracks[e["tid"]] for e in products], ["device 0, stream 1"] * 3)
        self.assertEqual([tracks[e["tid"]] for e in results], ["device 0, stream 2"] * 3)
        for product, result in zip(products, results):
            self.assertLessEqual(product["ts"] + product["dur"], result["ts"])
        host = [e for e in events if e["tid"] == e["pid"]]
        counts = Counter(event["name"] for event in host)
        self.assertEqual((counts["aclnnMatmulGetWorkspaceSize"], counts["aclnnMatmul"]), (1, 3))
        self.assertEqual((counts["aclrtSynchronizeStream"], counts["aclrtMemset"]), (1, 5))
        self.assertEqual(len(runs(events, "callback")), 1)
        phases = Counter(event["ph"] for event in events)
        self.assertEqual(phases["B"], phases["E"])

    def test_the_counter_follows_device_memory(self):
        sums = [e["args"]["bytes"] for e in self.trace("pipeline") if e["ph"] == "C"]
        tensors = [0, 1, 2, 3, 4, 5, 4, 3, 2, 1, 0]
        self.assertEqual(sums, [2**20 + count * 192 * 192 * 4 for count in tensors])

    def test_devices_have_the_ids_that_the_program_sees(self):
        env = {"BELAY_DEVICE_COUNT": "4", "ASCEND_RT_VISIBLE_DEVICES": "3,1"}
        self.execute(SCENARIOS, "replay", env=env | {"BELAY_TRACE": "trace.json"})
        self.assertEqual({e["name"] for e in self.events() if e["ph"] == "C"}, {"device 0 memory"})

    def test_a_captured_launch_runs_once_a_replay(self):
        self.assertEqual(len(runs(self.trace("replay"), ADD)), 3)

    def test_a_fault_and_the_work_that_it_stops_are_marked(self):
        events = self.trace("fault")
        self.assertEqual(runs(events, "aclnnIndexSelect")[0]["args"]["error"], 507035)
        self.assertIn("skipped", runs(events, ADD)[0]["args"])
        [failure] = [e for e in events if e["ph"] == "i" and "error" in e.get("args", {})]
        self.assertIn("aclnnIndexSelect", failure["args"]["error"])

    def test_threads_lose_nothing_when_their_journals_fill(self):
        counts = Counter(e["tid"] for e in runs(self.trace("threads", "1500"), ADD))
        self.assertEqual(list(counts.values()), [1500] * 3)

    @forks
    def test_children_add_only_their_own_events(self):
        counts = Counter(e["pid"] for e in runs(self.trace("forks"), ADD))
        self.assertEqual(sorted(counts.values()), [1, 2, 5])

    def test_a_killed_program_leaves_all_that_it_waited_for(self):
        self.assertEqual(len(runs(self.trace("killed", status=-signal.SIGKILL), ADD)), 4)

    def test_processes_of_a_run_share_the_file_and_the_next_run_empties_it(self):
        script = '"$0" threads 500 & "$0" threads 500 & wait; mkdir sub; cd sub; "$0" threads 500'
        self.execute(BELAY, "run", "--trace", "trace.json", "sh", "-c", script, SCENARIOS)
        self.assertEqual(
            list(Counter(e["pid"] for e in runs(self.events(), ADD)).values()), [1500] * 3
        )
        self.execute(BELAY, "run", "--trace", "trace.json", "true")
        self.assertEqual(self.events(), [])

    def test_the_variable_alone_starts_afresh_unless_told_to_append(self):
        for append, count in ("0", 3), ("0", 3), ("1", 6):
            env = {"BELAY_TRACE": "trace.json", "BELAY_TRACE_APPEND": append}
            self.execute(SCENARIOS, "replay", env=env)
            self.assertEqual(len(runs(self.events(), ADD)), count)

    def test_a_write_that_was_cut_short_is_mended_by_the_next(self):
        self.trace("replay")
        path = self.folder / "trace.json"
        path.write_bytes(path.read_bytes()[:-30])
        self.execute(SCENARIOS, "replay", env={"BELAY_TRACE": path, "BELAY_TRACE_APPEND": "1"})
        self.assertEqual(len(runs(self.events(), ADD)), 6)

    @upsets_files
    def test_a_full_disk_ends_the_trace_and_not_the_program(self):
        log = self.record("--trace trace.json", "full_disk")
        self.assertRegex(log, r'\Abelay: trace: cannot write ".*trace.json": .*\n\Z')
        self.assertTrue(0 < len(runs(self.events(whole=False), ADD)) < 2000)

    @upsets_files
    def test_a_reused_descriptor_is_not_written_to(self):
        self.assertEqual(len(runs(self.trace("closes_files", "own"), ADD)), 3)
        self.assertEqual((self.folder / "own").read_bytes(), b"")

    def test_names_stay_text_and_tasks_nest_in_their_operator(self):
        events = self.trace("named", ODD_NAME)
        [run] = runs(events, ODD_NAME_IN_JSON)
        inside = [
            e["name"] for e in events if e["tid"] == run["tid"] and e.get("ts", 0) > run["ts"]
        ]
        self.assertEqual(inside, ["mul+sigmoid"] + [ODD_NAME_IN_JSON] * 3)
        self.assertEqual(len(runs(self.trace("named", "\x01" * 5000), "\x01" * 511)), 1)

    def test_a_path_that_cannot_be_written_is_refused(self):
        self.assert_refused_at_once("--trace", "missing/trace.json", "No such file")
        self.assert_refused_at_once("--trace", str(self.folder), "Is a directory")
        self.assert_refused_at_once("--trace", "/dev/null", "regular file")
