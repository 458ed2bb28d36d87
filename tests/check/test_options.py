"""The checker's switches, suppressions and SARIF log, and the exit status of `belay run`."""

import json
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from checked import BELAY, BUILD, ENVIRONMENT, FOUND, MISTAKES, check, rules, run


def shell(script, *options, **settings):
    """Runs `script` under the checker, with the program of mistakes as $0."""
    return run(BELAY, "run", "--check", *options, "sh", "-c", script, MISTAKES, **settings)


class OptionsTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def suppressing(self, text, name="missing_event"):
        (self.folder / "known").write_bytes(text.encode())
        return check(name, "--suppressions", "known", cwd=self.folder)

    def assert_refused(self, result, *fragments):
        self.assertEqual((result.returncode, result.stdout), (2, ""), result.stderr)
        for fragment in fragments:
            self.assertIn(fragment, result.stderr)

    def test_the_variable_alone_reports_and_leaves_the_status(self):
        result = run(MISTAKES, "missing_event", "faulty", env={"BELAY_CHECK": " On "})
        self.assertEqual((rules(result), result.returncode), (["stream-race"], 0))
        result = run(BELAY, "run", MISTAKES, "missing_event", "faulty", env={"BELAY_CHECK": "1"})
        self.assertEqual(result.returncode, FOUND)
        self.assertEqual(check("missing_event", "--check=0").stderr, "")

    def test_without_libdw_a_report_has_offsets(self):
        (self.folder / "libdw.so.1").write_text("not a library")
        path = ":".join(filter(None, [str(self.folder), ENVIRONMENT.get("LD_LIBRARY_PATH")]))
        result = check("missing_event", env={"LD_LIBRARY_PATH": path})
        self.assertEqual(rules(result), ["stream-race"])
        self.assertRegex(result.stderr, r"#0 \S+ in \S+/mistakes\+0x[0-9a-f]+\n")

    def test_switches_apply_in_order(self):
        self.assertEqual(rules(check("missing_event", "--check=none,leak")), [])
        self.assertEqual(rules(check("kept_memory", "--check=none", "--check=LEAK")), ["leak"])

    def test_wrong_settings_stop_the_program_from_starting(self):
        for options, *fragments in [
            (["--check=no-leeks"], '"no-leeks"', "out-of-bounds, use-after-free"),
            (["--sarif", self.folder / "no/log"], "BELAY_CHECK_SARIF", "No such file"),
            (["--sarif", self.folder], "Is a directory"),
            (["--sarif", "/dev/null"], "regular file"),
            (["--suppressions", self.folder / "none"], "cannot be read"),
            (["--suppressions", "/dev/zero"], "at most 1048576 bytes"),
        ]:
            with self.subTest(options):
                self.assert_refused(shell("echo ran", *options), *fragments)

    def test_status_is_the_programs_unless_a_finding_would_pass(self):
        self.assertEqual(shell("exit 7").returncode, 7)
        self.assertEqual(shell('"$0" missing_event faulty; exit 7').returncode, 7)
        self.assertEqual(shell('"$0" missing_event faulty; true').returncode, FOUND)
        hidden = shell('"$0" missing_event faulty 2>/dev/null')
        self.assertRegex(hidden.stderr, f"^belay: the status is {FOUND}, .*--sarif")
        self.assertEqual(shell("kill -USR1 $$").returncode, -signal.SIGUSR1)
        self.assertEqual(run(BELAY, "run", "--check", "no such program").returncode, 127)

    def test_signals_reach_the_program_and_nothing_is_left(self):
        # Python misses a signal that comes just before a blocking read, so the read times out.
        script = (
            "import select, signal, sys; signal.signal(signal.SIGTERM, lambda *_: sys.exit(9))\n"
            "print(flush=True)\n"
            "while not select.select([0], [], [], 0.1)[0]: pass"
        )
        with subprocess.Popen(
            [BELAY, "run", "--check", sys.executable, "-c", script],
            env=ENVIRONMENT | {"TMPDIR": str(self.folder)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as process:
            process.stdout.readline()
            process.terminate()
            self.assertEqual(process.wait(60), 9)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_suppressions_read_the_same_in_any_dress(self):
        for text in [
            "stream-race: aclnnMul",
            "\ufeffstream-race:aclnnMul  \r\n\r\n",
            "# why\r\n\r\n  Stream-Race :\taclnn* out # and why\r\n",
            "leak: *\n*: missing_event mistakes\n",
        ]:
            with self.subTest(text):
                result = self.suppressing(text)
                self.assertEqual(result.stderr, "belay check: no findings, 1 suppressed\n")
                self.assertEqual(result.returncode, 0)

    def test_a_suppression_needs_its_rule_and_all_of_its_patterns(self):
        for text in ["", "leak: aclnnMul", "stream-race: aclnnMul aclnnAdd", "stream-race: aclnn"]:
            with self.subTest(text):
                self.assertEqual(self.suppressing(text).returncode, FOUND)

    def test_a_wrong_suppression_is_named_by_its_line(self):
        result = self.suppressing("# first\r\n\r\nraces: main\r\n")
        self.assert_refused(result, 'known:3: the rule is "races"', "stream-race, host-race")
        for text in ("leak main", "leak:  # nothing"):
            self.assert_refused(self.suppressing(text), "known:1:", "a colon and a pattern")

    def test_the_shipped_suppressions_are_valid_and_narrow(self):
        paths = sorted((BUILD / "share/belay").glob("*.supp"))
        self.assertEqual([path.stem for path in paths], ["llama-cpp", "torch-npu", "vllm-ascend"])
        options = [f"--suppressions={path}" for path in paths]
        for name in ("kept_memory", "workspace_on_operand", "free_while_queued"):
            self.assertEqual(check(name, *options).returncode, FOUND)

    def test_sarif_gathers_every_process_and_survives_a_crash(self):
        path = self.folder / 'a "log" é'
        path.write_text("stale")
        script = 'cd /; "$0" missing_event faulty & "$0" kept_memory faulty; wait; kill -KILL $$'
        result = shell(script, "--sarif", path.name, cwd=self.folder)
        (log,) = json.loads(path.read_text())["runs"]
        self.assertCountEqual([each["ruleId"] for each in log["results"]], rules(result))
        self.assertEqual(set(rules(result)), {"stream-race", "leak"})
        for each in log["results"]:
            self.assertEqual(
                log["tool"]["driver"]["rules"][each["ruleIndex"]]["id"], each["ruleId"]
            )
            self.assertEqual(len(each["stacks"]), 1 if each["ruleId"] == "leak" else 2)
            self.assertIn("uri", each["locations"][0]["physicalLocation"]["artifactLocation"])

        self.assertEqual(run(BELAY, "run", "--sarif", path, "true").returncode, 0)
        self.assertEqual(json.loads(path.read_text())["runs"][0]["results"], [])
