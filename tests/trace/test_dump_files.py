"""Which files `belay run --dump` writes, and when."""

import json

from recorded import ODD_NAME, ODD_NAME_IN_JSON, RecordedTest, forks


class DumpFilesTest(RecordedTest):
    def dump(self, options, *scenario):
        """Each process's index, with the paths of its files."""
        self.assertEqual(self.record(f"--dump dump {options}", *scenario), "")
        indexes = []
        for path in self.folder.rglob("index.jsonl"):
            lines = [json.loads(line) for line in path.read_bytes().splitlines()]
            indexes.append([line | {"path": path.parent / line["file"]} for line in lines])
        listed = {line["path"] for index in indexes for line in index}
        files = {p for p in self.folder.rglob("*") if p.is_file() and p.name != "index.jsonl"}
        self.assertEqual(files, listed)
        return indexes

    def test_each_replay_of_an_update_in_place_has_its_values_before_and_after(self):
        [index] = self.dump("", "replay")
        seen = [(e["call"], e["role"], e["argument"], e["path"].read_bytes()[-1]) for e in index]
        expected = []
        for call, value in enumerate((1, 2, 4), start=1):
            expected += [(call, "input", "self", value), (call, "input", "other", value)]
            expected += [(call, "output", "self", 2 * value)]
        self.assertEqual(seen, expected)
        self.assertEqual(index[-1]["file"], "000003-aclnnInplaceAdd-output0.npy")

    def test_the_filter_takes_patterns_in_any_case_without_the_prefix(self):
        [index] = self.dump("--dump-filter soft* --dump-filter Mat", "pipeline")
        self.assertEqual([line["operator"] for line in index], ["aclnnSoftmax"] * 6)

    def test_the_file_of_aclinit_comes_before_the_option(self):
        rules = {"dump_path": "own", "dump_mode": "input", "dump_list": [{"layer": ["Softmax"]}]}
        (self.folder / "acl.json").write_text(json.dumps({"dump": rules}))
        self.assertEqual(self.record("--dump dump", "pipeline"), "")
        files = sorted(path.name for path in self.folder.glob("own/*/*.npy"))
        self.assertEqual(files, [f"00000{n}-aclnnSoftmax-input0.npy" for n in (1, 2, 3)])
        self.assertFalse((self.folder / "dump").exists())

    def dumped_by(self, scenario, **rules):
        (self.folder / "acl.json").write_text(json.dumps({"dump": {"dump_path": "own"} | rules}))
        self.assertEqual(self.record("", scenario), "")
        return sorted(path.name.rsplit("-", 1)[1] for path in self.folder.glob("own/*/*.npy"))

    def test_exception_dumps_hold_the_inputs_of_what_fails_and_no_more(self):
        self.assertEqual(self.dumped_by("pipeline", dump_scene="aic_err_brief_dump"), [])
        files = self.dumped_by("fault", dump_scene="lite_exception")
        self.assertEqual(files, ["input0.npy", "input1.npy"])

    def test_single_operators_can_be_switched_off(self):
        self.assertEqual(self.dumped_by("pipeline", dump_op_switch="off"), [])
        self.assertIn("output0.npy", self.dumped_by("pipeline", dump_op_switch="on"))

    def test_an_operator_that_fails_leaves_its_inputs(self):
        [index] = self.dump("", "fault")
        self.assertEqual([line["argument"] for line in index], ["self", "index"])

    @forks
    def test_each_process_has_its_own_folder(self):
        self.assertEqual(sorted(len(index) // 3 for index in self.dump("", "forks")), [1, 2, 5])

    def test_threads_share_the_index(self):
        [index] = self.dump("", "threads", "20")
        self.assertEqual(sorted(line["call"] for line in index), sorted([*range(1, 61)] * 3))

    def test_names_stay_text_and_form_no_path(self):
        [index] = self.dump("", "named", ODD_NAME)
        files = [f"00000{n}-custom-{role}0.npy" for n in (1, 2) for role in ("input", "output")]
        self.assertEqual([line["file"] for line in index], files)
        names = {index[0]["operator"], index[0]["argument"], index[2]["operator"], index[2]["name"]}
        self.assertEqual(names, {ODD_NAME_IN_JSON})

    def test_the_checker_has_nothing_against_a_dump(self):
        log = self.record("--check --dump dump", "named", "own", status=66)  # for the leaks
        self.assertNotIn("aclDumpOpTensors", log)
        self.assertEqual(len(list(self.folder.rglob("*.npy"))), 4)

    def test_a_folder_that_cannot_be_written_is_refused(self):
        self.assert_refused_at_once("--dump", "missing/dump", "No such file")
