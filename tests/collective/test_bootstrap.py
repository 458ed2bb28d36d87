"""How ranks find each other, and whom they let in."""

import ipaddress
import json
import os
import random
import socket
import struct
import sys
import unittest
from pathlib import Path

from ranks import (
    NOT_SUPPORT,
    OPEN_FILE,
    PARA,
    REMOTE,
    TCP_CONNECT,
    TCP_TRANSFER,
    TIMEOUT,
    RanksTest,
    connect,
    eventually,
    needs_ucx,
)

CARD = 0x62686301


def sockets_of(puppet, state):
    """The local addresses of its TCP sockets: 0A are those that listen."""
    targets = set()
    for link in Path(f"/proc/{puppet.pid}/fd").iterdir():
        try:
            targets.add(os.readlink(link))
        except FileNotFoundError:
            continue
    found = []
    for table in Path(f"/proc/{puppet.pid}/net").glob("tcp*"):
        for row in map(str.split, table.read_text().splitlines()[1:]):
            if row[3] == state and f"socket:[{row[9]}]" in targets:
                number, port = row[1].split(":")
                words = [int(number[i : i + 8], 16) for i in range(0, len(number), 8)]
                packed = b"".join(word.to_bytes(4, sys.byteorder) for word in words)
                found.append((str(ipaddress.ip_address(packed)), int(port, 16)))
    return found


def listeners(puppet):
    return sockets_of(puppet, "0A")


def table(*servers):
    """Each server is an address and its ranks, which are their own devices."""
    return {
        "status": "completed",
        "version": "1.0",
        "server_count": str(len(servers)),
        "server_list": [
            {
                "server_id": address,
                "device": [{"device_id": str(rank), "rank_id": str(rank)} for rank in ranks],
            }
            for address, ranks in servers
        ],
    }


@needs_ucx
class RootInfoTest(RanksTest):
    def test_only_loopback_is_listened_on(self):
        a, _ = self.world(2)
        a.do("root")
        self.assertEqual({address for address, _ in listeners(a)}, {"127.0.0.1"})

    def test_the_root_need_not_be_a_rank_nor_outlive_the_meeting(self):
        keeper, *ranks = [self.start(device) for device in (0, 0, 1)]
        root = keeper.do("root")
        for rank, puppet in enumerate(ranks):
            puppet.tell(f"init world 2 {rank} {root}")
        self.assertEqual([puppet.hear() for puppet in ranks], [(0, "")] * 2)
        keeper.process.kill()
        self.assert_sums(ranks)

    def test_junk_and_silent_connections_do_no_harm(self):
        a, b = ranks = [self.start(rank) for rank in range(2)]
        root = a.do("root")
        (hub,) = listeners(a)
        draw = random.Random(1)
        junk = [
            b"GET / HTTP/1.1\r\n\r\n",
            draw.randbytes(10000),
            struct.pack("<II", CARD, 0xFFFFFFFF),
            struct.pack("<II", CARD, 0),
            struct.pack("<II", CARD, 4000) + b"half",
            struct.pack("<II", CARD, 200) + bytes(200),
            *[b""] * 200,
        ]
        for data in junk:
            connection = socket.create_connection(hub)
            self.addCleanup(connection.close)
            connection.sendall(data)
        socket.create_connection(hub).close()
        forged = root[:20] + ("0" if root[20] != "0" else "1") + root[21:]
        self.assert_fails(
            b.ask(f"init world 2 1 {forged}"), TCP_TRANSFER, "does not know this root"
        )
        for rank, puppet in enumerate(ranks):
            puppet.tell(f"init world 2 {rank} {root}")
        self.assertEqual([puppet.hear() for puppet in ranks], [(0, "")] * 2)
        self.assert_sums(ranks)

    def test_ranks_that_disagree_are_all_refused(self):
        for calls, fragment in [(["2 0", "3 1"], "gives nRanks"), (["2 1", "2 1"], "both give")]:
            ranks = [self.start(rank) for rank in range(2)]
            root = ranks[0].do("root")
            for puppet, call in zip(ranks, calls):
                puppet.tell(f"init world {call} {root}")
            for puppet in ranks:
                self.assert_fails(puppet.hear(), PARA, fragment, *(str(p.pid) for p in ranks))

    def test_the_absent_ranks_are_named_at_the_timeout(self):
        keeper = self.start(0, HCCL_CONNECT_TIMEOUT="3")
        puppet = self.start(1)
        answer = eventually(
            lambda: (got := puppet.ask(f"init world 3 1 {keeper.do('root')}"))[0] == TIMEOUT and got
        )  # on a loaded machine the root may close before the rank has come
        self.assert_fails(answer, TIMEOUT, "EI0006", "for ranks 0, 2")

    def test_a_death_in_the_meeting_fails_the_others(self):
        a, b = (self.start(rank) for rank in range(2))
        root = a.do("root")
        b.tell(f"init world 3 1 {root}")
        a.tell(f"init world 3 0 {root}")
        # It has sent its card once it waits with its own port and UCX's open.
        state = Path(f"/proc/{b.pid}/wchan")
        eventually(lambda: len(listeners(b)) >= 2 and "poll" in state.read_text())
        b.process.kill()
        self.assert_fails(a.hear(), REMOTE, f"rank 1 (process {b.pid}", "has ended")

    def test_a_root_on_loopback_is_out_of_another_machines_reach(self):
        (first, _), (second, _) = self.machines()
        root = self.start(0, first).do("root")
        answer = self.start(0, second).ask(f"init world 2 1 {root}")
        self.assert_fails(answer, TCP_CONNECT, "loopback", "HCCL_IF_IP")

    def test_the_settings_choose_an_interface_and_a_port(self):
        (first, address), (second, _) = self.machines()
        a = self.start(0, first, HCCL_SOCKET_IFNAME="eth, cab", HCCL_IF_BASE_PORT="20000")
        a.do("root", "root")
        self.assertEqual(sorted(listeners(a)), [(address, 20000), (address, 20001)])
        ranks = [a, self.start(0, second)]  # each machine has a device 0
        connect(ranks)
        self.assert_sums(ranks, [0, 0])
        self.assertEqual({host for host, _ in listeners(a)}, {address})
        for settings in [
            {"HCCL_SOCKET_IFNAME": "=cab"},
            {"HCCL_SOCKET_IFNAME": "^cab"},
            {"HCCL_IF_IP": "10.77.0.9"},
            {"HCCL_IF_BASE_PORT": "80"},
            {"HCCL_HOST_SOCKET_PORT_RANGE": "5-4"},
        ]:
            self.assert_fails(self.start(0, first, **settings).ask("root"), PARA, *settings)


@needs_ucx
class PartTest(RanksTest):
    def test_parts_have_their_own_ranks(self):
        ranks = self.world(4)
        parts = [[2, 0], [1, 3]]
        for number, members in enumerate(parts):
            for place, rank in enumerate(members):
                ranks[rank].do("use 1 1")
                ranks[rank].tell(f"part {number} {place} {members[0]} {members[1]}")
        self.assertEqual([puppet.hear() for puppet in ranks], [(0, "")] * 4)
        for members in parts:
            self.assert_sums([ranks[rank] for rank in members], members)
        ranks[2].do("send 1 1")
        self.assertEqual(ranks[0].do("recv 1 0", "sync", "peek"), "4")

    def test_wrong_lists_are_refused(self):
        a, b, _ = self.world(3)
        b.do("use 1 1")
        self.assert_fails(b.ask("part 7 0 0 1"), PARA, "subCommRankId is 0")
        self.assert_fails(b.ask("part 7 0 1 1"), PARA, "rankIds[1] is 1")
        self.assert_fails(b.ask("part 7 0 1 3"), PARA, "rankIds[1] is 3")
        a.do("use 1 1")
        a.tell("part 7 0 0 1 2")
        self.assert_fails(b.ask("part 7 1 0 1"), PARA, "not the list that rank 0")


class TableTest(RanksTest):
    def write(self, contents, **options):
        path = self.folder() / "table.json"
        path.write_text(contents if isinstance(contents, str) else json.dumps(contents), **options)
        return path

    def join(self, ranks, paths):
        for rank in reversed(range(len(ranks))):
            ranks[rank].tell(f"table {paths[rank]} {rank}")
        self.assertEqual([puppet.hear() for puppet in ranks], [(0, "")] * len(ranks))

    @needs_ucx
    def test_one_server_with_copies_that_were_saved_differently(self):
        (prefix, _), _ = self.machines()
        contents = table(("node-a", [0, 1]))
        by_hand = json.dumps(contents, indent=2).replace('"1"', "1").replace("\n", "\r\n")
        paths = [self.write(contents), self.write(by_hand, encoding="utf-8-sig")]
        ranks = [self.start(rank, prefix) for rank in range(2)]
        for _ in range(2):
            self.join(ranks, paths)
            self.assert_sums(ranks)

    @needs_ucx
    def test_two_servers_and_a_secret(self):
        (first, a), (second, b) = self.machines()
        path = self.write(table((b, [1]), (a, [0])))
        ranks = [self.start(i, p, BELAY_HCCL_SECRET="x") for i, p in enumerate([first, second])]
        ranks[0].tell(f"table {path} 0")
        self.assert_fails(self.start(1, second).ask(f"table {path} 1"), TCP_TRANSFER, "SECRET")
        ranks[1].do(f"table {path} 1")
        self.assertEqual(ranks[0].hear(), (0, ""))
        self.assert_sums(ranks)

    def test_wrong_tables_are_explained(self):
        puppet = self.start(0)
        good = table(("a", [0, 1]))
        for contents, fragment in [
            ("{\n[", "line 2"),
            (good | {"status": "initializing"}, 'status is "initializing"'),
            (good | {"server_list": []}, "server_list is []"),
            (good | {"server_count": "2"}, "server_count is 2"),
            (table(("a", [0, 2])), "none has rank_id 1"),
            (table(("a", [0, 0])), "rank_id 0 is given twice"),
            (table(("a", [0, 256])), "must be below 256"),
            (table(("a", [0, "x"])), 'rank_id is "x"'),
            (table(("a", [0]), ("b", [1])), "IP address of rank 0's server"),
        ]:
            self.assert_fails(puppet.ask(f"table {self.write(contents)} 0"), PARA, fragment)
        self.assert_fails(puppet.ask(f"table {self.write(good)} 2"), PARA, "rank is 2")
        self.assert_fails(puppet.ask(f"table {self.folder()}/none 0"), OPEN_FILE, "none")


class GuestTest(RanksTest):
    def test_only_a_second_rank_needs_ucx(self):
        folder = self.folder()
        (folder / "libucp.so.0").touch()
        build = os.environ["BELAY_BUILD"]
        puppet = self.start(0, LD_LIBRARY_PATH=f"{folder}:{build}/lib64")
        connect([puppet])
        self.assert_sums([puppet])
        answer = puppet.ask(f"init other 2 0 {puppet.do('root')}")
        self.assert_fails(answer, NOT_SUPPORT, "needs UCX", "apt install libucx0")

    @needs_ucx
    def test_signals_mmap_and_the_environment_are_left_alone(self):
        ranks = [self.start(rank) for rank in range(2)]
        before = ranks[0].do("describe")
        connect(ranks)
        self.assertEqual(ranks[0].do("describe"), before)

    @needs_ucx
    def test_destroying_gives_everything_back(self):
        def holdings():
            folder = Path(f"/proc/{ranks[0].pid}")
            segments = (folder / "maps").read_text().count("SYSV")
            return len(os.listdir(folder / "fd")), len(os.listdir(folder / "task")), segments

        ranks = [self.start(rank) for rank in range(2)]
        counts = []
        for _ in range(4):
            connect(ranks)
            self.assert_sums(ranks)
            for puppet in ranks:
                puppet.do("destroy")
            counts.append(holdings())
        eventually(lambda: all(now <= first for now, first in zip(holdings(), counts[0])))

    @needs_ucx
    @unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "there are no cores to share")
    def test_local_ranks_share_the_cores(self):
        shared, _ = self.world(2, ASCEND_GLOBAL_LOG_LEVEL="1")
        self.assertIn("since 2 processes share the cores", shared.errors())
        chosen, _ = self.world(2, ASCEND_GLOBAL_LOG_LEVEL="1", BELAY_THREADS="2")
        self.assertNotIn("share the cores", chosen.errors())


if __name__ == "__main__":
    unittest.main()
