"""The belay command and npu-smi, with good and bad arguments."""

import json
import os
import re
import shutil
import sys

from installed import InstalledTest, run

PRINT_ENVIRONMENT = (sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))")


class CommandTest(InstalledTest):
    def environment(self, *options, env=None):
        output = self.output(self.belay, "run", *options, "--", *PRINT_ENVIRONMENT, env=env)
        return json.loads(output)

    def test_version(self):
        expected = f"belay {os.environ['BELAY_EXPECTED_VERSION']}\n"
        self.assertEqual(self.output(self.belay, "--version"), expected)
        for name in ("run", "env", "info", "ops", "scan"):
            self.assertEqual(self.output(self.belay, name, "--version"), expected)

    def test_every_command_has_help(self):
        names = re.findall(r"^  (\w+) ", self.output(self.belay, "--help"), re.MULTILINE)
        self.assertLessEqual({"run", "env", "info", "ops", "scan"}, set(names))
        for name in names:
            self.assertIn(f"Usage: belay {name}", self.output(self.belay, name, "--help"))

    def test_cuda_without_a_gpu_says_what_is_missing_and_runs_nothing(self):
        result = run(
            self.belay, "run", "--device=cuda", "echo", "ran", env={"CUDA_VISIBLE_DEVICES": ""}
        )
        self.assert_refused(result, "the cuda device needs")
        self.assertRegex(result.stderr, "the NVIDIA driver|an NVIDIA GPU")
        self.assertRegex(self.output(self.belay, "info"), r"device 0: +cpu\n")

    def test_ops_marks_what_a_gpu_leaves_to_the_cpu(self):
        listing = self.output(self.belay, "ops", "aclnnSvd", "aclnnSoftmax")
        self.assertEqual(re.findall(r"(?m)^(\w+) .*\[staged on a GPU: ", listing), ["aclnnSvd"])

    def test_bad_arguments_are_named(self):
        for arguments, message in [
            ([], "a command is missing"),
            (["climb"], '"climb" is not a command'),
            (["run"], "PROGRAM"),
            (["run", "--"], "PROGRAM"),
            (["run", "--thread=2", "true"], 'no option "--thread=2"'),
            (["run", "--threads"], "--threads needs a value"),
            (["run", "--threads=", "true"], "--threads needs a value"),
            (["run", "--threads", "--", "true"], "--threads needs a value"),
            (["run", "--threads", "many", "echo", "ran"], 'BELAY_THREADS is "many"'),
            (["run", "--isa=mmx", "echo", "ran"], 'BELAY_ISA is "mmx", but must be one of scalar'),
            (["run", "--devices=0", "echo", "ran"], 'BELAY_DEVICE_COUNT is "0"'),
            (["info", "more"], 'no argument, but was given "more"'),
            (["env", "--csh"], 'no option "--csh"'),
            (["scan"], "FILE"),
            (["scan", "--missing=yes", "x"], "--missing takes no value"),
        ]:
            with self.subTest(arguments):
                self.assert_refused(run(self.belay, *arguments), message)

    def test_run_sets_the_toolkit_and_the_settings(self):
        found = self.environment("--threads", "3", "--isa=scalar", env={"LD_LIBRARY_PATH": "/a:/b"})
        self.assertEqual(found["ASCEND_TOOLKIT_HOME"], str(self.root))
        self.assertEqual(found["ASCEND_OPP_PATH"], f"{self.root}/opp")
        self.assertEqual(found["LD_LIBRARY_PATH"], f"{self.root}/lib64:/a:/b")
        self.assertEqual((found["BELAY_THREADS"], found["BELAY_ISA"]), ("3", "scalar"))

    def test_run_never_adds_the_current_folder_to_a_path(self):
        found = self.environment(env={"LD_LIBRARY_PATH": ""})
        self.assertEqual(found["LD_LIBRARY_PATH"], f"{self.root}/lib64")

    def test_run_passes_on_arguments_and_status(self):
        script = 'printf "[%s]" "$@"; exit 7'
        result = run(self.belay, "run", "sh", "-c", script, "sh", "--help", "", "a b", "--")
        self.assertEqual((result.returncode, result.stdout), (7, "[--help][][a b][--]"))

    def test_run_reports_what_it_cannot_start(self):
        self.assert_refused(run(self.belay, "run", "./absent"), '"./absent"', status=127)
        self.assert_refused(run(self.belay, "run", self.scratch), "denied", status=126)

    def test_env_keeps_every_character(self):
        script = 'eval "$("$1" env)" && printenv ASCEND_HOME_PATH LD_LIBRARY_PATH'
        awkward = "/a'b\n$(false)"
        output = self.output("sh", "-c", script, "sh", self.belay, env={"LD_LIBRARY_PATH": awkward})
        self.assertEqual(output, f"{self.root}\n{self.root}/lib64:{awkward}\n")

    def test_a_link_to_the_command_finds_the_toolkit(self):
        link = self.scratch / "link"
        link.symlink_to(self.belay)
        self.assertIn(f"toolkit:    {self.root}\n", self.output(link, "info"))

    def test_a_folder_that_no_path_can_hold_is_refused(self):
        root = self.scratch / "a:b"
        shutil.copytree(self.root, root, symlinks=True, copy_function=os.link)
        result = run(root / "bin/belay", "env")
        self.assert_refused(result, "cannot hold ':'")

    def test_a_full_disk_is_an_error(self):
        with open("/dev/full", "w") as full:
            result = run(self.belay, "env", stdout=full)
        self.assertEqual(result.returncode, 2)
        self.assertIn("cannot write", result.stderr)

    def test_info_follows_the_settings(self):
        options = ("--devices=2", "--isa=scalar", "--soc=Ascend910B1", "--threads=5")
        output = self.output(self.belay, "run", *options, "belay", "info")
        facts = dict(re.findall(r"(\w+): +(.*)", output))
        expected = {"devices": "2", "isa": "scalar", "soc": "Ascend910B1", "threads": "5"}
        self.assertEqual({key: facts[key] for key in expected}, expected)
        self.assertEqual(int(facts["operators"]), self.output(self.belay, "ops").count("\n"))
        self.assert_refused(run(self.belay, "info", env={"BELAY_ISA": "mmx"}), "BELAY_ISA")

    def test_ops_lists_what_the_library_exports(self):
        table = self.output("readelf", "--dyn-syms", "--wide", self.root / "lib64/libopapi.so")
        exported = set(re.findall(r" \d+ (\w+)GetWorkspaceSize$", table, re.MULTILINE))
        listed = [line.split()[0] for line in self.output(self.belay, "ops").splitlines()]
        self.assertEqual(sorted(listed), sorted(exported))

    def test_ops_searches_by_name(self):
        names = re.findall(r"^\w+", self.output(self.belay, "ops", "SOFTMAX"), re.MULTILINE)
        self.assertIn("aclnnSoftmax", names)
        self.assertNotIn("aclnnAdd", names)
        self.assert_refused(run(self.belay, "ops", "abseil"), '"abseil"', status=1)

    def test_npu_smi_names_the_chip_where_llama_cpp_looks(self):
        npu_smi = self.root / "bin/npu-smi"
        self.assertEqual(self.output(npu_smi, "info").splitlines()[6].split()[2], "910B3")
        env = {"BELAY_SOC": "Ascend310P3", "BELAY_DEVICE_COUNT": "3"}
        self.assertEqual(self.output(npu_smi, "info", env=env).count("310P3"), 3)
        self.assert_refused(run(npu_smi, "set", "-t", "power"), "only `npu-smi info`")
