"""The kernel checker names the lines of each mistake in mistakes.asc, and passes its twin."""

import re
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "check"))
from checked import BELAY, BUILD, FOUND, rules, run, runnable

HERE = Path(__file__).resolve().parent
LINES = (HERE / "mistakes.asc").read_text().splitlines()
MARKS = [
    (*match.groups(), number)
    for number, line in enumerate(LINES, 1)
    if (match := re.search(r"; +// ([a-z-]+): (\w+)$", line))
]
MISTAKES = {name: (rule, line) for rule, name, line in MARKS if rule != "other"}
OTHERS = {name: line for rule, name, line in MARKS if rule == "other"}


def launch(name, twin, *options, manual=None):
    is_manual = name.startswith("manual_") if manual is None else manual
    program = runnable(BUILD / f"tests/ascendc/mistakes_{'off' if is_manual else 'on'}")
    # Some touch the slack after a block, as a chip lets them, which AddressSanitizer would guard.
    env = {"ASAN_OPTIONS": "detect_leaks=0:allow_user_poisoning=0"}
    return run(BELAY, "run", *options, "--", program, name, twin, env=env)


class KernelChecker(unittest.TestCase):
    def test_each_mistake_is_named_with_its_lines(self):
        self.assertGreaterEqual(len(MISTAKES), 25)
        manual = (HERE.parents[1] / "docs/ascend-c.md").read_text()
        for name, (rule, line) in MISTAKES.items():
            with self.subTest(name):
                result = launch(name, "faulty", "--check")
                self.assertEqual(result.returncode, FOUND, result.stderr)
                self.assertEqual(set(rules(result)), {rule}, result.stderr)
                for number in (line, OTHERS.get(name, line)):
                    self.assertRegex(result.stderr, rf"mistakes\.asc:{number}\b")
                self.assertIn(f"`{rule}`", manual)

    def test_each_twin_is_silent(self):
        for name in MISTAKES:
            with self.subTest(name):
                result = launch(name, "correct", "--check")
                self.assertEqual((result.returncode, result.stdout), (0, ""), result.stderr)

    def test_only_faults_end_a_launch_with_no_checker(self):
        for name, (rule, line) in MISTAKES.items():
            with self.subTest(name):
                result = launch(name, "faulty")
                self.assertEqual(result.returncode, 0, result.stderr)
                expected = rf"^507035 .*mistakes\.asc:{line}\b" if rule == "kernel-fault" else "^$"
                self.assertRegex(result.stdout, expected)

    def test_flags_that_the_compiler_adds_count(self):
        for name in ("manual_scalar_read", "manual_barrier"):
            self.assertEqual(launch(name, "faulty", "--check", manual=False).returncode, 0)

    def test_a_rule_can_be_switched_off(self):
        self.assertEqual(launch("partial_block", "faulty", "--check=no-kernel-copy").returncode, 0)
