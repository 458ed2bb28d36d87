"""A test case with its own installed toolkit, moved after installation to an awkward path."""

import os
from pathlib import Path

from consumer import SANITIZE, SOURCE, ConsumerTest, run

__all__ = ["BUILD", "SANITIZE", "SOURCE", "InstalledTest", "run"]

BUILD = Path(os.environ["BELAY_BUILD"])


class InstalledTest(ConsumerTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.root = cls.scratch / "first prefix"
        command = (os.environ["CMAKE"], "--install", BUILD, "--prefix", cls.root)
        run(*command, stderr=None, check=True)
        cls.allow_for_an_emulator()
        cls.move('it\'s "moved" $(false) `false` \\ é')

    @classmethod
    def move(cls, name):
        cls.root = cls.root.rename(cls.scratch / name)
        cls.belay = cls.root / "bin/belay"

    @classmethod
    def move_to_a_path_that_build_tools_take(cls):
        """CMake itself cannot take a backslash or a quote in a path."""
        cls.move("moved toolkit")

    def compile(self, name, *arguments, code=None):
        """Compiles `code`, or the files among `arguments`, against the toolkit alone."""
        path = self.scratch / name
        command = [os.environ["CC"], "-O1", "-Wall", "-Werror", "-o", path]
        command += ["-I", self.root / "include", "-L", self.root / "lib64"]
        command += [f"-fsanitize={SANITIZE}"] if SANITIZE else []
        command += ["-x", "c", "-", "-x", "none"] if code else []
        self.output(*command, *arguments, input=code)
        return path
