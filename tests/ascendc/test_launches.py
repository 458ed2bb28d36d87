"""What the tools see of the launches in streams.asc."""

import json
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "check"))
from checked import BELAY, BUILD, run, runnable

PROGRAM = runnable(BUILD / "tests/ascendc/streams_on")
OUTPUT = "block 0 of <<<greet>>>: 31.0\nblock 1 of <<<greet>>>: 31.0\n31 31\n"


class Launches(unittest.TestCase):
    def launch(self, *options, **env):
        result = run(BELAY, "run", *options, "--", PROGRAM, env=env)
        self.assertEqual((result.returncode, result.stdout), (0, OUTPUT), result.stderr)
        return result.stderr

    def test_they_run_in_order_and_replay(self):
        for threads in "125":
            self.assertIn("greet: blockDim is 0", self.launch(BELAY_THREADS=threads))
        self.assertIn("no findings", self.launch("--check"))

    def test_the_timeline_names_them(self):
        with tempfile.TemporaryDirectory() as folder:
            self.launch(BELAY_TRACE=f"{folder}/trace.json")
            trace = json.loads(Path(folder, "trace.json").read_text())
        events = trace["traceEvents"] if isinstance(trace, dict) else trace
        self.assertLessEqual({"affine", "greet"}, {event.get("name") for event in events})

    def test_the_profile_counts_each_pipe(self):
        table = " ".join(self.launch(BELAY_PROFILE="1").split())
        self.assertIn(
            "kernel affine: 4 launches, 16 blocks pipe instructions bytes written "
            "V 32 2048 MTE2 16 1024 MTE3 16 1024 peak of UB: 64 of 196608 bytes",
            table,
        )
