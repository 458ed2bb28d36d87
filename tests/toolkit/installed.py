"""A test case with its own installed toolkit, moved after installation to an awkward path."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BELAY_BUILD"])
SANITIZE = os.environ["BELAY_SANITIZE"]
CLEAN_ENVIRONMENT = {"PATH": os.environ["PATH"], "LC_ALL": "C"}


def run(*command, env=None, **options):
    """Runs in an environment that knows of no toolkit and has no settings."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 300} | options
    environment = CLEAN_ENVIRONMENT | (env or {})
    return subprocess.run(command, env=environment, text=True, errors="replace", **options)


class InstalledTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.scratch = Path(scratch.name).resolve()
        prefix = cls.scratch / "first prefix"
        run(os.environ["CMAKE"], "--install", BUILD, "--prefix", prefix, stderr=None, check=True)
        cls.root = prefix.rename(cls.scratch / 'it\'s "moved" $(false) `false` \\ é')
        cls.belay = cls.root / "bin/belay"

    def output(self, *command, **options):
        """The standard output of a command that must succeed."""
        result = run(*command, **options)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def assert_refused(self, result, *fragments, status=2):
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertEqual(result.stdout, "")
        for fragment in fragments:
            self.assertIn(fragment, result.stderr)

    def compile(self, name, *arguments, code=None):
        """Compiles `code`, or the files among `arguments`, against the toolkit alone."""
        path = self.scratch / name
        command = [os.environ["CC"], "-O1", "-Wall", "-Werror", "-o", path]
        command += ["-I", self.root / "include", "-L", self.root / "lib64"]
        command += [f"-fsanitize={SANITIZE}"] if SANITIZE else []
        command += ["-x", "c", "-", "-x", "none"] if code else []
        self.output(*command, *arguments, input=code)
        return path
