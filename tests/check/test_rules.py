"""Each rule catches its mistakes, says where they are, and is silent on their correct twins."""

import ctypes.util
import re
import signal
import unittest

from checked import FOUND, HERE, MISTAKES, ON_GPU, check, rules, run

CASES = [line.split() for line in run(MISTAKES).stdout.splitlines()]
if ON_GPU:  # CUDA cannot be used in the child of a fork
    CASES.remove(["leak", "leak_in_a_child"])
    CASES = [case for case in CASES if not case[1].startswith("host_")]  # nor its pages protected


def line_of(text, file="mistakes.c"):
    lines = (HERE / file).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return number


class RulesTest(unittest.TestCase):
    def test_every_rule_has_a_case_and_a_report_in_the_manual(self):
        names = check("none", "--check=?").stderr.strip().split(": ")[-1].split(", ")
        expected = set(names) - {"delay", "poison", "guard", "token", "clients"}
        own = set(names[: names.index("chip")])  # the others are tested with their layers
        self.assertEqual({rule for rule, _ in CASES} - {"none"}, own)
        manual = "".join(page.read_text() for page in (HERE.parents[1] / "docs").glob("*.md"))
        shown = set(re.findall(r"^belay: ([a-z-]+): ", manual, re.MULTILINE))
        listed = set(re.findall(r"^\| `([a-z-]+)` \|", manual, re.MULTILINE))
        # Another layer's page may describe its rules in a table.
        self.assertEqual(shown | (listed & (expected - own)), expected)

    def test_mistakes_are_caught_by_their_rule_alone(self):
        for rule, name in CASES:
            if rule == "none":
                continue
            with self.subTest(name):
                result = check(name, "--check=nan" if rule == "nan" else "--check")
                self.assertEqual(set(rules(result)), {rule}, result.stderr)
                self.assertEqual(result.returncode, FOUND, result.stderr)
                self.assertIn("\n  fix: ", result.stderr)
                self.assertEqual(rules(check(name, f"--check=no-{rule}")), [])

    def test_twins_are_silent(self):
        for _, name in CASES:
            for switches in ("nan", "no-delay"):
                with self.subTest(name, switches=switches):
                    result = check(name, f"--check={switches}", twin="correct")
                    self.assertEqual(set(result.stderr.splitlines()), {"belay check: no findings"})
                    self.assertEqual(result.returncode, 0)
                    self.assertEqual(result.stdout, run(MISTAKES, name, "correct").stdout)

    def test_a_report_describes_the_argument(self):
        report = check("short_block").stderr
        self.assertIn("aclnnMul reads self up to 96 bytes past the end", report)
        self.assertRegex(report, r"self: float32 \[4, 8\], strides \[8, 1\], in the 128 bytes \[0x")

    @unittest.skipUnless(ctypes.util.find_library("dw"), "lines need libdw")
    def test_a_report_has_the_lines_of_every_party(self):
        report = check("stale_pointer").stderr
        use, free, allocation = re.split(r"  (?:freed|allocated) by ", report)[:3]
        for stack, call in [
            (use, "faulty ? old : replacement"),
            (free, "aclrtFree(old)"),
            (allocation, "*old = zeroed"),
        ]:
            self.assertRegex(stack, rf"stale_pointer at \S*mistakes.c:{line_of(call)}\n")

    @unittest.skipIf(ON_GPU or not ctypes.util.find_library("dw"), "needs the CPU and libdw")
    def test_the_host_is_caught_at_the_line_of_its_access(self):
        for name, text in [
            ("host_reads_download", "fabsf(pinned[5])"),
            ("host_writes_device", "y[3] = 2"),
        ]:
            line = line_of(text, "host_mistakes.c")
            self.assertRegex(check(name).stderr, rf"in host code\n +#0 {name} at \S*\.c:{line}\n")
            self.assertEqual(rules(check(name, "--check=no-guard")), [])

    @unittest.skipIf(ON_GPU, "only the CPU's pages are protected")
    def test_other_faults_are_still_the_programs(self):
        self.assertEqual(check("host_has_handlers").stdout, "later\nearlier\n")
        self.assertEqual(
            check(
                "crash", env={"ASAN_OPTIONS": "handle_segv=0", "TSAN_OPTIONS": "handle_segv=0"}
            ).returncode,
            -signal.SIGSEGV,
        )

    def test_without_the_token_an_operator_may_need_no_workspace(self):
        self.assertEqual(check("null_workspace", "--check=no-token").returncode, 0)

    def test_repeats_are_counted(self):
        result = check("phase_two_in_a_loop")
        self.assertEqual(rules(result), ["executor-reuse"])
        summary = r"99 findings\n  executor-reuse +99 in 1 place\n"
        self.assertRegex(result.stderr, summary + r"belay: the status is 66, .*\n$")
        self.assertIn("1000 tensor lists, left at exit", check("list_per_step").stderr)

    def test_only_the_first_nan_is_reported(self):
        report = check("zero_by_zero", "--check=nan").stderr
        self.assertIn("aclnnDiv makes NaN from finite inputs", report)
        self.assertIn("1 finding\n", report)
        self.assertEqual(rules(check("zero_by_zero")), [])

    def test_values_that_have_not_arrived_are_poison(self):
        for name in ("early_download", "part_of_a_page"):
            self.assertEqual(check(name).stdout, "nan\n")
            if not ON_GPU:  # there, small work does not run at once
                self.assertEqual(check(name, "--check=no-delay").stdout, "0\n")
        self.assertEqual(check("part_of_a_page", "--check=no-poison").stdout, "0\n")
