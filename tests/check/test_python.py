"""Findings of a Python program that calls belay through ctypes name its files and lines.

BELAY_TEST_PYTHONS may list more interpreters to try, with colons between them.
"""

import os
import platform
import re
import sys
import tempfile
import unittest
from pathlib import Path

from checked import BELAY, BUILD, run

LIBRARY = BUILD / "lib64/libbelay.so"
PYTHONS = [sys.executable, *filter(None, os.environ.get("BELAY_TEST_PYTHONS", "").split(":"))]

PROGRAM = """\
import ctypes, sys, threading
acl = ctypes.CDLL(sys.argv[1])
acl.aclrtSetDevice(0)
def wrong_free():
    acl.aclrtFree(ctypes.c_void_p(4096))
def steps():
    yield wrong_free()
wrong_free()
wrong_free()
next(steps())
threading.Thread(target=wrong_free).run()
for name in "abc":  # each code object may get the address of the one before
    exec(compile("wrong_free()", "the cell " + name, "exec"))
"""


def can_be_loaded():
    """Not if it is for another machine, or needs a sanitizer's runtime."""
    return (
        run(sys.executable, "-c", f"import ctypes; ctypes.CDLL({str(LIBRARY)!r})").returncode == 0
    )


@unittest.skipUnless(can_be_loaded(), f"{platform.machine()} Python cannot load this build")
class PythonTest(unittest.TestCase):
    def test_each_line_has_its_own_finding(self):
        for python in PYTHONS:
            with self.subTest(python), tempfile.TemporaryDirectory() as folder:
                script = Path(folder, "größe_训练_🙂.py")
                script.write_text(PROGRAM, "utf-8")
                result = run(BELAY, "run", "--check", "--", python, script, LIBRARY)
                reports = result.stderr.replace(str(script), "it").split("belay: wrong-memory")[1:]
                stacks = [re.findall(r"(\S+) at (it|the cell .):(\d+)", each) for each in reports]
                free = ("wrong_free", "it", "5")
                expected = [
                    [free, ("<module>", "it", "8")],
                    [free, ("<module>", "it", "9")],
                    [free, ("steps", "it", "7"), ("<module>", "it", "10")],
                    [free, ("<module>", "it", "11")],
                    *(
                        [free, ("<module>", f"the cell {name}", "1"), ("<module>", "it", "13")]
                        for name in "abc"
                    ),
                ]
                self.assertEqual(stacks, expected, result.stderr)
