"""What a user's build does with a toolkit, however it was installed."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
from emulator import make_runnable, runnable

SOURCE = Path(__file__).resolve().parents[2]
VERSION = re.search(r"project\(belay VERSION (\S+)", (SOURCE / "CMakeLists.txt").read_text())[1]
SANITIZE = os.environ.get("BELAY_SANITIZE", "")
CLEAN_ENVIRONMENT = {"PATH": os.environ["PATH"], "LC_ALL": "C"}

CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(demo C)
find_package(belay ${WANTED} REQUIRED)
message(STATUS "belay ${belay_VERSION} in ${belay_ROOT_DIR}")
file(GLOB sources *.c)
add_executable(demo ${sources})
target_link_libraries(demo belay::ascendcl belay::nnopbase belay::opapi m)
"""


def run(*command, env=None, **options):
    """Runs in an environment that knows of no toolkit and has no settings."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 300} | options
    environment = CLEAN_ENVIRONMENT | (env or {})
    # `belay run` starts one of its arguments in turn.
    programs = len(command) if command[1:2] == ("run",) else 1
    words = [runnable(word, options.get("cwd", ".")) for word in command[:programs]]
    words += command[programs:]
    return subprocess.run(words, env=environment, text=True, errors="replace", **options)


class ConsumerTest(unittest.TestCase):
    """A subclass puts a toolkit at `root`, under `scratch`, and names its command in `belay`."""

    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.scratch = Path(scratch.name).resolve()

    @classmethod
    def allow_for_an_emulator(cls):
        """Sets `binaries` to the name of the folder that has the commands themselves."""
        cls.binaries = make_runnable(cls.root / "bin").name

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

    def copy_demo(self):
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        shutil.copytree(SOURCE / "examples/transformer_block", folder, dirs_exist_ok=True)
        (folder / "CMakeLists.txt").write_text(CMAKE_PROJECT)
        return folder

    def configure_demo(self, folder, *launcher, wanted=VERSION):
        flags = "-O1" + (f" -fsanitize={SANITIZE}" if SANITIZE else "")
        cmake = (os.environ.get("CMAKE", "cmake"), "-G", "Ninja", f"-DWANTED={wanted}")
        env = {"CC": os.environ.get("CC", "cc"), "CFLAGS": flags}
        return run(*launcher, *cmake, ".", cwd=folder, env=env)

    def assert_cmake_builds_the_demo(self, *launcher):
        """`launcher` starts CMake so that it can find the toolkit."""
        folder = self.copy_demo()
        result = self.configure_demo(folder, *launcher)
        self.assertIn(f"belay {VERSION} in {self.root}\n", result.stdout, result.stderr)
        self.output("ninja", cwd=folder)
        self.assertIn("result  correct", self.output(folder / "demo"))

    def assert_pkg_config_builds_the_demo(self, *launcher):
        folder = self.copy_demo()
        query = (*launcher, "pkg-config", "belay")
        self.assertEqual(self.output(*query, "--modversion"), f"{VERSION}\n")
        flags = shlex.split(self.output(*query, "--cflags", "--libs"))
        self.assertEqual(Path(flags[0].removeprefix("-I")).resolve(), self.root / "include")
        flags += [f"-fsanitize={SANITIZE}"] if SANITIZE else []
        compiler = os.environ.get("CC", "cc")
        self.output(compiler, "-O1", *folder.glob("*.c"), *flags, "-lm", cwd=folder)
        self.assertIn("result  correct", self.output(self.belay, "run", "./a.out", cwd=folder))
