"""A test case that runs scenarios under `belay run`, in a folder of its own."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from decimal import Decimal
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
from emulator import runnable

from device import DEVICE_SETTINGS, ON_GPU

BUILD = Path(os.environ["BELAY_BUILD"]).resolve()
BELAY = runnable(BUILD / "bin/belay")
SCENARIOS = runnable(BUILD / "tests/trace/trace_scenarios")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("BELAY_")}
ENVIRONMENT |= DEVICE_SETTINGS

# It would be a path, and end a string in JSON, DOT and HTML. Its last byte is not UTF-8.
ODD_NAME = '../up/"]};\\N</b>&amp;\n\x1b[2Jé\udcff'
ODD_NAME_IN_JSON = ODD_NAME.replace("\udcff", "\ufffd")
ODD_NAME_PRINTED = '../up/"]};\\N</b>&amp;??[2Jé?'

forks = unittest.skipIf(ON_GPU, "CUDA cannot be used in the child of a fork")
upsets_files = unittest.skipIf(ON_GPU, "the driver needs its files, and room to write")


def read_events(path):
    return json.loads(path.read_text(encoding="utf-8"), parse_float=Decimal)["traceEvents"]


class RecordedTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def execute(self, *command, status=0, env=None):
        """The standard error of a command that must end with `status`."""
        result = subprocess.run(
            command,
            cwd=self.folder,
            env=ENVIRONMENT | (env or {}),
            stderr=subprocess.PIPE,
            encoding="utf-8",
            timeout=300,
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stderr

    def record(self, options, *scenario, status=0):
        return self.execute(BELAY, "run", *options.split(), SCENARIOS, *scenario, status=status)

    def assert_refused_at_once(self, option, value, reason):
        log = self.execute(BELAY, "run", option, value, "touch", "started", status=2)
        self.assertIn(value, log)
        self.assertIn(reason, log)
        self.assertFalse((self.folder / "started").exists())
