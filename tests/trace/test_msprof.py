"""The recordings of acl/acl_prof.h, and what msprof makes of them."""

import csv
import json
import time

from recorded import BELAY, ODD_NAME, ODD_NAME_IN_JSON, RecordedTest


class MsprofTest(RecordedTest):
    def test_a_recording_has_what_came_between_start_and_stop(self):
        before = time.time()
        self.record("", "profiled", ODD_NAME)
        self.execute(BELAY, "run", "msprof", "--export=on", "--output=made/for/it")
        (output,) = self.folder.glob("made/for/it/PROF_*/mindstudio_profiler_output")
        events = json.loads((output / "msprof_0.json").read_text())
        (device,) = (e["pid"] for e in events if e.get("args") == {"labels": "NPU 0"})
        slices = [e for e in events if e["ph"] == "X"]
        self.assertTrue(all(before < float(e["ts"]) / 1e6 < time.time() for e in slices))

        *tasks, mark, step = (e for e in slices if e["pid"] == device)
        self.assertEqual([e["name"].split("_")[0] for e in tasks], ["aclnnInplaceAdd"] * 2)
        self.assertEqual((mark["name"], step["name"]), (ODD_NAME_IN_JSON, "step 1 ends"))
        outer, inner = (e for e in slices if e["dur"] and e["pid"] != device)
        self.assertEqual({outer["name"], inner["name"]}, {ODD_NAME_IN_JSON})
        self.assertGreater(outer["dur"], inner["dur"])
        self.assertGreater(inner["dur"], sum(e["dur"] for e in tasks))

        with (output / "op_statistic_0.csv").open() as file:
            (row,) = csv.DictReader(file)
        self.assertEqual((row["OP Type"], row["Count"]), ("aclnnInplaceAdd", "2"))
        self.assertAlmostEqual(float(row["Total Time(us)"]), sum(e["dur"] for e in tasks), 2)

    def test_a_folder_without_one_is_refused(self):
        log = self.execute(BELAY, "run", "msprof", "--export=on", "--output=.", status=1)
        self.assertIn("has no recording", log)
