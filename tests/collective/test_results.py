"""Every call equals a reference in rank order, bit for bit, however the ranks are placed."""

import os
import subprocess
import unittest

from ranks import ENVIRONMENT, PATIENCE_S, RESULTS, RanksTest, needs_ucx

# Every type and operator runs with three ranks, and with BELAY_TEST_FRACTION=1 in every test.
IS_WHOLE = float(os.environ.get("BELAY_TEST_FRACTION", "1")) >= 1
TRIALS = {"all": 3710, "few": 182}


class ResultsTest(RanksTest):
    def sweep(self, count, *, whole=IS_WHOLE, how="direct", places=None, threads=False, **settings):
        breadth = "all" if whole else "few"
        path = self.folder() / "root"
        processes = []
        for rank in ["threads"] if threads else range(count):
            prefix, address = places[rank % len(places)] if places else ((), "")
            process = subprocess.Popen(
                [*prefix, RESULTS, str(count), str(rank), path, breadth, how],
                env=ENVIRONMENT | {"BELAY_CHIP_LIMITS": "off", "HCCL_IF_IP": address} | settings,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            self.addCleanup(process.kill)
            processes.append(process)
        outputs = [process.communicate(timeout=4 * PATIENCE_S) for process in processes]
        errors = "".join(error for _, error in outputs)
        self.assertEqual([p.returncode for p in processes], [0] * len(processes), errors)
        self.assertEqual("".join(out for out, _ in outputs), f"{TRIALS[breadth]} trials\n" * count)
        return errors

    def test_one_rank(self):
        self.sweep(1)

    @needs_ucx
    def test_two_ranks(self):
        self.sweep(2)

    @needs_ucx
    def test_three_ranks(self):
        self.sweep(3, whole=True)

    @needs_ucx
    def test_four_ranks(self):
        self.sweep(4)

    @needs_ucx
    def test_eight_ranks(self):
        self.sweep(8, whole=False)

    @needs_ucx
    def test_threads(self):
        self.sweep(3, threads=True, whole=False)

    @needs_ucx
    def test_captured(self):
        self.sweep(2, how="captured", whole=IS_WHOLE and "BELAY_DEVICE" not in ENVIRONMENT)

    @needs_ucx
    def test_two_machines(self):
        self.sweep(3, places=self.machines())

    @needs_ucx
    def test_the_checker_finds_nothing(self):
        errors = self.sweep(2, whole=False, BELAY_CHECK="1")
        self.assertEqual(errors.count("belay check: no findings"), 2, errors)


if __name__ == "__main__":
    unittest.main()
