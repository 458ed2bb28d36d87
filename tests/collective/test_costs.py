"""What a rank sends and keeps does not grow with the number of ranks."""

import re
import unittest
from pathlib import Path

from ranks import RanksTest, connect, needs_ucx

COUNT = 1 << 20
SIZE = 4 * COUNT


def bytes_sent(puppet):
    """By its whole machine."""
    row = re.search(r"cable:(.*)", Path(f"/proc/{puppet.pid}/net/dev").read_text())[1]
    return int(row.split()[8])


def peak_bytes(puppet):
    """Without UCX's shared buffers, which count for every rank that maps them."""
    kib = dict(re.findall(r"(\w+):\s*(\d+) kB", Path(f"/proc/{puppet.pid}/status").read_text()))
    return 1024 * (int(kib["VmHWM"]) - int(kib["RssShmem"]))


def run(ranks, command):
    for puppet in ranks:
        puppet.do(command)
    for puppet in ranks:
        puppet.do("sync")


@needs_ucx
class CostTest(RanksTest):
    def test_bytes_sent(self):
        places = self.machines()
        for count in (2, 8):
            # The first rank has a machine to itself.
            ranks = [
                self.start(rank, places[rank > 0][0], HCCL_IF_IP=places[rank > 0][1])
                for rank in range(count)
            ]
            connect(ranks)
            share = SIZE * (count - 1) / count
            for command, least in [
                (f"all_reduce {COUNT}", 2 * share),
                (f"all_gather {COUNT // count}", share),
                (f"broadcast {COUNT} 0", SIZE),
            ]:
                with self.subTest(command, ranks=count):
                    before = bytes_sent(ranks[0])
                    run(ranks, command)
                    # Headers are a few parts in a hundred. A loaded machine also sends some twice.
                    self.assertTrue(least <= bytes_sent(ranks[0]) - before < 1.5 * least)

    def test_memory(self):
        for count in (2, 8):
            ranks = self.world(count)
            run(ranks, "touch")
            run(ranks, f"all_reduce {COUNT}")
            before = peak_bytes(ranks[0])
            run(ranks, f"all_reduce {4 * COUNT}")
            run(ranks, f"broadcast {4 * COUNT} 1")
            run(ranks, f"all_gather {4 * COUNT // count}")
            # A copy of any operand would be 16 MiB.
            self.assertLess(peak_bytes(ranks[0]) - before, SIZE)


if __name__ == "__main__":
    unittest.main()
