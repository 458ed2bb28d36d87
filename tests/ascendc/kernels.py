"""What the tests that build kernels with an installed toolkit share."""

import os
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "toolkit"))
from installed import SANITIZE, InstalledTest, run
from pages import blocks, compare, steps

__all__ = ["ENVIRONMENT", "FLAGS", "HERE", "KernelTest", "blocks", "compare", "run", "steps"]

HERE = Path(__file__).resolve().parent
FLAGS = f"-fsanitize={SANITIZE}" if SANITIZE else ""
ENVIRONMENT = {"CXX": os.environ["CXX"], "BELAY_CXX": os.environ["CXX"], "CXXFLAGS": FLAGS}


class KernelTest(InstalledTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.move_to_a_path_that_build_tools_take()

    def folder_with(self, **files):
        """In a name, `__` stands for a slash and the last `_` for a dot."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        for name, text in files.items():
            path = folder / ".".join(name.replace("__", "/").rsplit("_", 1))
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        return folder

    def shell(self, folder, script):
        """Runs `script` as a client's would run, with the toolkit in $1."""
        script = f'set -e; source "$1/bin/setenv.bash"; {script}'
        return run("bash", "-c", script, "bash", self.root, cwd=folder, env=ENVIRONMENT)

    def succeed(self, folder, script):
        result = self.shell(folder, script)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout
