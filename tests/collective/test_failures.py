"""Ranks that disagree, die, deadlock or dawdle; and the correct twins of their programs."""

import ctypes.util
import json
import os
import signal
import time
import unittest
from pathlib import Path

from ranks import (
    FAILED,
    NEVER_ENDS,
    NOT_SUPPORT,
    REMOTE,
    RanksTest,
    connect,
    eventually,
    needs_ucx,
)

CHECKED = {"BELAY_CHECK": "no-leak"}


def sync_all(ranks):
    for puppet in ranks:
        puppet.tell("sync")
    return [puppet.hear() for puppet in ranks]


def dawdle():
    """Gives a false deadlock time to be declared. No test needs it to pass."""
    time.sleep(0.6)


@needs_ucx
class MismatchTest(RanksTest):
    def test_all_ranks_fail_with_both_calls(self):
        usual = "HcclAllReduce(count 8, FP32, SUM)"
        for first, odd, first_text, odd_text in [
            ("all_reduce 8", "all_gather 8", usual, "HcclAllGather(count 8, FP32)"),
            ("all_reduce 8", "all_reduce 900000", usual, "HcclAllReduce(count 900000, FP32, SUM)"),
            ("all_reduce 8", "all_reduce 8 2", usual, "HcclAllReduce(count 8, INT32, SUM)"),
            ("all_reduce 8", "all_reduce 8 4 2", usual, "HcclAllReduce(count 8, FP32, MAX)"),
            ("all_reduce 8", "barrier", usual, "HcclBarrier"),
            ("broadcast 90000 0", "broadcast 90000 1", "root 0)", "root 1)"),
        ]:
            with self.subTest(odd):
                ranks = self.world(3)
                for puppet, command in zip(ranks, [first, first, odd]):
                    puppet.do(command)
                for puppet, answer in zip(ranks, sync_all(ranks)):
                    self.assert_fails(answer, FAILED, "EI0005", '"world"', "collective 1:")
                    self.assert_fails(answer, FAILED, f"{first_text}, but rank 2 calls", odd_text)
                    self.assertIn("EI0005", puppet.errors())
                    self.assertEqual(puppet.do("peek"), "0")
                    self.assert_fails(puppet.ask("async_error"), REMOTE, odd_text)
                    self.assert_fails(puppet.ask("barrier"), REMOTE, odd_text)
                    puppet.do("destroy")
                    puppet.finish()

    def test_a_rank_that_has_made_no_call_is_told(self):
        ranks = self.world(3)
        ranks[0].do("send 4 1")
        ranks[1].do("recv 5 0")
        for answer in sync_all(ranks[:2]):
            self.assert_fails(answer, FAILED, "rank 0 calls HcclSend(count 4, FP32, to rank 1)")
            self.assert_fails(answer, FAILED, "rank 1 calls HcclRecv(count 5, FP32, from rank 0)")
        eventually(lambda: ranks[2].ask("async_error")[0] == REMOTE)

    def test_counts_that_vary_are_compared_in_pairs(self):
        ranks = self.world(2)
        ranks[0].do("all_to_all_v 1 2 1 3")
        ranks[1].do("all_to_all_v 4 1 2 1")
        for answer in sync_all(ranks):
            self.assert_fails(answer, FAILED, "rank 1 calls HcclAlltoAllV(FP32) to send 4 elements")
            self.assert_fails(answer, FAILED, "to rank 0, but that one calls it to receive 3")

    def test_calls_match_in_the_order_of_their_submits_on_any_streams(self):
        a, b = ranks = self.world(2)
        a.do("recv 1 1", "all_gather 2", "use 0 1", "barrier")
        b.do("all_gather 2", "use 0 1", "barrier", "sync", "send 1 0", "sync", "use 0 0")
        a.do("sync", "use 0 0")
        self.assertEqual(sync_all(ranks), [(0, "")] * 2)


@needs_ucx
class DepartureTest(RanksTest):
    def assert_death_is_named(self, ranks, victim, command):
        survivors = [puppet for puppet in ranks if puppet is not ranks[victim]]
        for puppet in survivors:
            puppet.tell(command)
        ranks[victim].process.kill()
        for puppet in survivors:
            status, text = puppet.hear()
            self.assertIn(status, (NEVER_ENDS, REMOTE), text)
            self.assertRegex(text, rf"rank {victim} \(process {ranks[victim].pid} on .*\) has died")
        for puppet in survivors:
            puppet.do("destroy")
            puppet.finish()

    def test_a_death_fails_those_who_wait(self):
        for victim in (0, 2):  # the first made the root info
            ranks = self.world(3)
            for puppet in ranks:
                if puppet is not ranks[victim]:
                    puppet.do("all_reduce 1000")
            self.assert_death_is_named(ranks, victim, "sync")

    def kill_in_a_transfer(self, ranks):
        for puppet in ranks:
            puppet.do("all_reduce 4000000")
        sync_all(ranks)
        for puppet in ranks:
            puppet.tell("reduce_until_failure 4000000")
        time.sleep(0.2)
        ranks[1].process.kill()
        for puppet in (ranks[0], ranks[2]):
            self.assertRegex(puppet.hear()[1], r"rank 1 \(process .* has died")
            puppet.do("destroy")
            puppet.finish()

    def test_a_death_in_a_transfer(self):
        self.kill_in_a_transfer(self.world(3))

    def test_a_death_in_a_transfer_between_machines(self):
        places = self.machines()
        ranks = [self.start(i, places[i % 2][0], HCCL_IF_IP=places[i % 2][1]) for i in range(3)]
        connect(ranks)
        self.kill_in_a_transfer(ranks)

    def test_a_child_does_not_hide_its_parents_death(self):
        ranks = self.world(2)
        ranks[1].do("fork")
        self.assert_sums(ranks)
        self.assert_death_is_named(ranks, 1, "reduce_until_failure 1")

    def test_a_death_shows_while_nothing_is_queued(self):
        a, b = self.world(2)
        a.do("async_error")
        b.process.kill()
        eventually(lambda: a.ask("async_error")[0] == REMOTE)
        self.assertRegex(a.errors(), r"rank 1 \(process .* has died")

    def test_the_others_go_on_without_a_rank_that_has_finished(self):
        ranks = self.world(4)
        self.assert_sums(ranks)
        ranks[0].finish()
        ranks[3].do("destroy")
        a, b = ranks[1:3]
        b.do("recv 1 1")
        dawdle()
        a.do("send 1 2", "sync", "async_error")
        self.assertEqual(b.do("sync", "async_error", "peek"), "2")
        a.do("barrier")
        self.assert_fails(a.ask("sync"), NEVER_ENDS, "has exited or destroyed", "HcclBarrier")

    def test_destroying_waits_for_queued_calls(self):
        a, b = self.world(2)
        a.do("all_reduce 2000000")
        a.tell("destroy")
        dawdle()
        self.assertEqual(b.do("all_reduce 2000000", "sync", "peek"), "3")
        self.assertEqual(a.hear(), (0, ""))

    def test_stopping_a_stream_ends_its_call_on_every_rank(self):
        a, b = self.world(2)
        a.do("barrier")
        dawdle()
        a.do("abandon", "destroy")
        eventually(lambda: b.ask("async_error")[0] == REMOTE)
        self.assert_fails(
            b.ask("async_error"), REMOTE, "cannot go through with HcclBarrier", "stopped"
        )


@needs_ucx
class DeadlockTest(RanksTest):
    def assert_deadlocked(self, ranks, *fragments):
        for answer in sync_all(ranks):
            self.assert_fails(answer, NEVER_ENDS, "deadlocked", *fragments)

    def needs_a_standstill(self, puppet):
        if "tsan" in Path(f"/proc/{puppet.pid}/maps").read_text():
            self.skipTest("ThreadSanitizer has a thread that wakes by itself")

    def test_both_send_first(self):
        a, b = ranks = self.world(2)
        a.do("send 1 1", "recv 1 1")
        b.do("send 1 0", "recv 1 0")
        self.assert_deadlocked(ranks, "to rank 0)", "to rank 1)", "queued its part behind")

    def test_both_send_first_and_wait(self):
        a, b = ranks = self.world(2)
        self.needs_a_standstill(a)
        a.do("send 1 1")
        b.do("send 1 0")
        self.assert_deadlocked(ranks, "no other thread")

    def test_both_send_first_on_threads(self):
        self.start(0).do("swap_on_threads 0")
        puppet = self.start(0)
        self.needs_a_standstill(puppet)
        self.assertEqual(puppet.ask("swap_on_threads 1")[0], NEVER_ENDS)
        self.assertIn("every thread of that process is waiting", puppet.errors())

    def test_a_ring_of_three_communicators(self):
        ranks = [self.start(rank) for rank in range(3)]
        for i in range(3):
            connect([ranks[i], ranks[(i + 1) % 3]], f"pair{i}", i)
        for i, puppet in enumerate(ranks):
            puppet.do(f"use {i} 0", "barrier", f"use {(i - 1) % 3} 0")
            puppet.ask("barrier")
        texts = [text for status, text in sync_all(ranks) if status == NEVER_ENDS]
        self.assertTrue(texts)  # one failure frees the others
        for name in ("pair0", "pair1", "pair2"):
            self.assertIn(name, texts[0])

    def crossed_groups(self, follows):
        ranks = self.world(2)
        connect(ranks, "other", 1)
        for first, puppet in enumerate(ranks):
            puppet.do(f"use {first} {first}", "barrier")
            puppet.do("use 0 2", f"follow {first}", f"use {1 - first} {1 - first}")
            puppet.do(*["follow 2"] * follows, "barrier")
        return ranks

    def test_groups_that_cross_through_events(self):
        self.assert_deadlocked(self.crossed_groups(True), '"world"', '"other"')

    def test_groups_may_cross_on_streams_of_their_own(self):
        self.assertEqual(sync_all(self.crossed_groups(False)), [(0, "")] * 2)

    def test_both_may_send_first_in_a_group(self):
        ranks = self.world(2)
        for rank, puppet in enumerate(ranks):
            puppet.do("group_start", f"send 1 {1 - rank}", f"recv 1 {1 - rank}", "group_end")
            dawdle()
        self.assertEqual([puppet.do("sync", "peek") for puppet in ranks], ["2", "1"])

    def test_another_thread_may_yet_make_the_call(self):
        a, b = self.world(2)
        go = self.folder() / "go"
        a.do("recv 1 1")
        b.do("recv 1 0", "send 1 0")
        a.tell(f"sync_and_send {go} 0 1")
        b.tell("sync")
        dawdle()
        go.touch()
        self.assertEqual([a.hear(), b.hear()], [(0, "")] * 2)

    def test_a_chain_that_ends_at_a_slow_rank_is_none(self):
        a, b, c = ranks = self.world(3)
        a.do("send 1 1")
        b.do("send 1 2", "recv 1 0")
        a.tell("sync")
        b.tell("sync")
        dawdle()
        c.do("recv 1 1")
        c.tell("sync")
        self.assertEqual([puppet.hear() for puppet in ranks], [(0, "")] * 3)


@needs_ucx
class SlownessTest(RanksTest):
    def test_a_slow_rank_is_named_while_the_others_sleep(self):
        a, b = ranks = self.world(2, BELAY_THREADS="1")
        self.assert_sums(ranks)
        a.do("all_gather 3")
        # It holds up neither another stream nor the only worker.
        a.do("use 0 1", "clear", "sync", "use 0 0")
        a.tell("sync")

        def cpu_seconds():
            fields = Path(f"/proc/{a.pid}/stat").read_text().split()
            return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

        before = cpu_seconds()
        eventually(lambda: "last call" in a.errors())
        self.assertLess(cpu_seconds() - before, 0.05)  # in 5 s at least
        self.assertRegex(
            a.errors(),
            r"belay: rank 0 has waited \d+ s in HcclAllGather\(count 3, FP32\) of"
            r' communicator "world" for rank 1 \(process .*\), which made its last call \d+ s ago:'
            r" HcclAllReduce\(count 1,",
        )
        b.do("all_gather 3", "sync")
        self.assertEqual(a.hear(), (0, ""))

    def test_a_stopped_rank_fails_at_the_timeout(self):
        a, b = ranks = [self.start(rank) for rank in range(2)]
        connect(ranks, timeout=1)
        b.process.send_signal(signal.SIGSTOP)
        os.waitpid(b.pid, os.WUNTRACED)
        a.do("barrier")
        self.assert_fails(a.ask("sync"), NEVER_ENDS, "EI0002", "for rank 1 (", "does not answer")
        b.process.send_signal(signal.SIGCONT)
        eventually(lambda: b.ask("async_error")[0] == REMOTE)


@needs_ucx
class CheckerTest(RanksTest):
    def assert_found(self, ranks, rule):
        for puppet in ranks:
            self.assertEqual(puppet.findings(), [rule], puppet.errors())
            if ctypes.util.find_library("dw"):
                self.assertRegex(puppet.errors(), r"#0 \w+ at \S*puppet.c:\d+")

    def test_mismatch(self):
        a, b = ranks = self.world(2, **CHECKED)
        a.do("all_reduce 2")
        b.do("all_reduce 3")
        sync_all(ranks)
        self.assert_found(ranks, "collective-mismatch")

    def test_deadlock(self):
        a, b = ranks = self.world(2, **CHECKED)
        a.do("send 1 1", "recv 1 1")
        b.do("send 1 0", "recv 1 0")
        sync_all(ranks)
        self.assert_found(ranks, "collective-deadlock")

    def test_stall(self):
        a, _ = self.world(2, HCCL_EXEC_TIMEOUT="1", **CHECKED)
        a.do("barrier")
        self.assert_fails(a.ask("sync"), NEVER_ENDS, "HCCL_EXEC_TIMEOUT")
        self.assert_found([a], "collective-stall")

    def test_type(self):
        (puppet,) = self.world(1, **CHECKED)
        self.assert_fails(puppet.ask("all_reduce 1 10"), NOT_SUPPORT, "FP64")
        self.assert_found([puppet], "collective-type")

    def test_duplicate_device(self):
        ranks = [self.start(0, ASCEND_RT_VISIBLE_DEVICES="1", **CHECKED), self.start(1, **CHECKED)]
        with self.assertRaisesRegex(AssertionError, "both on physical device 1"):
            connect(ranks)
        ranks[1].hear()
        self.assert_found(ranks, "duplicate-device")

    def test_the_twins_are_silent(self):
        a, b = ranks = self.world(2, **CHECKED)
        a.do("all_reduce 2", "send 1 1", "recv 1 1")  # and waits for none of it
        dawdle()
        b.do("all_reduce 2", "recv 1 0", "send 1 0", "sync")
        a.do("use 0 1", "follow 0", "clear", "sync")
        for puppet in ranks:
            puppet.finish()
            self.assertIn("belay check: no findings", puppet.errors())

    def test_a_call_names_its_memory(self):
        (puppet,) = self.world(1, **CHECKED)
        puppet.do("all_reduce 2", "use 0 1", "clear", "sync", "use 0 0", "sync", "free_input")
        puppet.ask("all_reduce 2")
        self.assertEqual(puppet.findings(), ["stream-race", "use-after-free"])
        self.assertIn("HcclAllReduce writes recvBuf", puppet.errors())

    def test_the_profile_counts_calls(self):
        ranks = self.world(2, BELAY_PROFILE="1")
        for _ in range(3):
            self.assert_sums(ranks)
        ranks[0].finish()
        self.assertRegex(ranks[0].errors(), r"\nHcclAllReduce +3 ")

    def test_one_trace_holds_all_ranks(self):
        path = self.folder() / "trace.json"
        ranks = self.world(2, BELAY_TRACE=str(path))
        self.assert_sums(ranks)
        for puppet in ranks:
            puppet.finish()
        events = json.loads(path.read_text())
        events = events["traceEvents"] if isinstance(events, dict) else events
        for rank, puppet in enumerate(ranks):
            own = [event for event in events if event["pid"] == puppet.pid]
            names = [event["args"]["name"] for event in own if event["name"] == "process_name"]
            self.assertIn(f"rank {rank}", names[-1])
            phases = [event["ph"] for event in own if event["name"] == "HcclAllReduce"]
            self.assertLessEqual({"B", "E"}, set(phases))


if __name__ == "__main__":
    unittest.main()
