"""`belay run --profile`."""

import re

from recorded import BELAY, ODD_NAME, ODD_NAME_PRINTED, ON_GPU, SCENARIOS, RecordedTest, forks

COLUMNS = ("calls", "ms", "share", "us", "GB/s", "GFLOP/s", "hits", "phase one")


class ProfileTest(RecordedTest):
    def tables(self, *scenario):
        tables = []
        for text in self.record("--profile", *scenario).split("belay: profile of ")[1:]:
            lines = re.sub(r"(?m)  \d+ staged$", "", text).splitlines()[2:]
            rows = (line.rsplit(maxsplit=len(COLUMNS)) for line in lines)
            tables.append({name: dict(zip(COLUMNS, cells)) for name, *cells in rows})
        return tables

    def test_rows_count_calls_work_and_hits(self):
        [table] = self.tables("pipeline")
        calls = {name: int(row["calls"]) for name, row in table.items()}
        self.assertEqual(
            calls, {"aclnnMatmul": 3, "aclnnSoftmax": 3, "aclrtMemset": 5, "total": 11}
        )
        product = table["aclnnMatmul"]
        self.assertEqual((product["hits"], table["total"]["hits"]), ("2/3", "4/6"))
        for column, work in ("GFLOP/s", 2 * 192**3), ("GB/s", 3 * 192**2 * 4):
            rate = work / float(product["us"]) / 1e3
            self.assertAlmostEqual(float(product[column]), rate, delta=0.06 + rate / 100)
        self.assertEqual(table["aclrtMemset"]["GFLOP/s"], "-")
        *times, total = (float(row["ms"]) for row in table.values())
        self.assertEqual(times, sorted(times, reverse=True))
        self.assertAlmostEqual(sum(times), total, delta=0.003)

    def test_threads_add_up(self):
        self.assertEqual(self.tables("threads", "1000")[0]["aclnnInplaceAdd"]["calls"], "3000")

    @forks
    def test_a_child_reports_only_its_own_work(self):
        self.assertEqual([t["aclnnInplaceAdd"]["calls"] for t in self.tables("forks")], ["2", "5"])

    def test_a_name_cannot_steer_the_terminal(self):
        self.assertIn(ODD_NAME_PRINTED, self.tables("named", ODD_NAME)[0])

    def test_a_kernel_for_the_cpu_is_marked_on_a_gpu(self):
        marked = re.findall(
            r"(?m)^(\S+) .* (\d+) staged$", self.record("--profile", "named", "own")
        )
        self.assertEqual(marked, [("own", "1"), ("total", "1")] if ON_GPU else [])

    def test_nothing_is_printed_without_work_and_a_wrong_setting_is_named(self):
        self.assertEqual(self.execute(BELAY, "run", "--profile", "true"), "")
        log = self.execute(SCENARIOS, "replay", status=1, env={"BELAY_PROFILE": "often"})
        self.assertIn('BELAY_PROFILE is "often"', log)
