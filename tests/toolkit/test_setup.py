"""`belay setup` over stand-ins for micromamba and the new Python, and `belay doctor`."""

import fcntl
import os
import shutil
import sys
import unittest
from pathlib import Path

from installed import SANITIZE, InstalledTest, run

# It logs its arguments, and fails if they hold $FAIL_ON.
MICROMAMBA = """#!/bin/sh
echo "${0##*/} $*" >>"$LOG"
case "$*" in *"${FAIL_ON:-no such word}"*) exit 3 ;; esac
[ "$1" != install ] || { mkdir -p "$4/bin" && cp "$0" "$4/bin/python"; }
"""


class Setup(InstalledTest):
    def setUp(self):
        self.base = self.scratch / self._testMethodName
        self.folder = self.base / "my env's $(false)"
        self.log = self.base / "log"
        (self.base / "bin").mkdir(parents=True)
        (self.base / "bin/micromamba").write_text(MICROMAMBA)
        (self.base / "bin/micromamba").chmod(0o755)

    def setup(self, *arguments, client="pytorch", **variables):
        """Gives the result, and the first words of what it ran."""
        self.log.write_text("")
        variables |= {"PATH": f"{self.base}/bin:{os.environ['PATH']}", "LOG": str(self.log)}
        result = run(self.belay, "setup", client, self.folder, *arguments, env=variables)
        return result, [" ".join(line.split()[:2]) for line in self.log.read_text().splitlines()]

    def test_it_goes_on_after_a_failure_and_then_has_nothing_to_do(self):
        result, ran = self.setup(FAIL_ON="--no-deps")
        self.assertEqual((result.returncode, ran), (2, ["micromamba install", "python -m"]))
        self.assertIn("gave status 3", result.stderr)
        self.assertFalse((self.folder / "bin/activate").exists())
        result, ran = self.setup()
        self.assertEqual((result.returncode, ran), (0, ["python -m", "python -B"]))
        self.assertIn("[3/3] Testing it", result.stdout)
        self.assertEqual(self.setup()[1], [])

    def test_another_version_does_every_step_again_and_is_remembered(self):
        self.setup()
        self.assertEqual(len(self.setup("--version", "2.10.0")[1]), 3)
        self.assertIn("pytorch-2.10/conda.txt", self.log.read_text())
        self.assertEqual(self.setup()[1], [])

    def test_a_failed_self_test_is_no_success(self):
        for _ in range(2):
            self.assertEqual(self.setup(FAIL_ON="self_test")[0].returncode, 2)

    def assert_refused(self, fragment, *arguments, **options):
        result, ran = self.setup(*arguments, **options)
        self.assertEqual((result.returncode, ran), (2, []))
        self.assertIn(fragment, result.stderr)

    def test_bad_arguments_make_nothing(self):
        self.assert_refused("must be one of 2.10, 2.12", "--version", "1.13")
        self.assert_refused("invalid choice", client="jax")
        self.assert_refused("nowhere.txt", "--requirements", "nowhere.txt")
        self.assertFalse(self.folder.exists())

    def test_it_keeps_out_of_a_folder_that_is_not_its_own(self):
        self.folder.mkdir()
        (self.folder / "thesis.tex").touch()
        self.assert_refused("did not make it")
        self.assertEqual(os.listdir(self.folder), ["thesis.tex"])
        (self.folder / "thesis.tex").unlink()
        self.assertEqual(self.setup()[0].returncode, 0)
        self.assert_refused("was made for pytorch", client="vllm")
        with (self.folder / "belay-setup.json").open() as state:
            fcntl.flock(state, fcntl.LOCK_EX)
            self.assert_refused("another `belay setup`")

    def test_activating_selects_belay_and_deactivating_undoes_it(self):
        self.setup()
        script = """set -eu; before=$(env | sort); . "$1/bin/activate"; . "$1/bin/activate"
            printenv ASCEND_HOME_PATH LD_LIBRARY_PATH; command -v python; belay --version >&2
            deactivate; [ "$before" = "$(env | sort)" ]"""
        for shell in filter(shutil.which, ("sh", "bash", "zsh")):
            said = self.output(
                shell, "-c", script, shell, self.folder, env={"LD_LIBRARY_PATH": "/a"}
            )
            expected = [str(self.root), f"{self.root}/lib64:/a", f"{self.folder}/bin/python"]
            self.assertEqual(said.splitlines(), expected)


@unittest.skipIf(SANITIZE, "it asks Python to load the system's libraries")
class Doctor(InstalledTest):
    def doctor(self, packages, cuda=None, **variables):
        """Gives the status and the faults, for a Python with only `packages`."""
        site = self.scratch / "site"
        shutil.rmtree(site, ignore_errors=True)
        (site / "torch").mkdir(parents=True)
        (site / "torch/__init__.py").write_text("raise ImportError")
        (site / "torch/version.py").write_text(f"cuda: Optional[str] = {cuda!r}\n")
        for name, version in packages.items():
            info = site / f"{name.replace('-', '_')}-{version}.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        (site / "python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
        (site / "python3").chmod(0o755)
        variables |= {"PYTHONPATH": str(site), "PATH": f"{site}:{os.environ['PATH']}"}
        result = run(self.belay, "doctor", env=variables)
        lines = result.stdout.splitlines()
        faults = [line + lines[i + 1] for i, line in enumerate(lines) if line.startswith("fault")]
        self.assertEqual(result.returncode, int(bool(faults)), result.stderr)
        return "\n".join(faults)

    def test_a_good_environment_has_no_fault(self):
        self.assertEqual(self.doctor({}), "")
        self.assertEqual(self.doctor({"torch": "2.12.1", "torch-npu": "2.12.0.post2"}), "")

    def test_each_fault_comes_with_its_command(self):
        good = {"torch": "2.12.1", "torch-npu": "2.12.0"}
        other = self.scratch / "vendor/lib64"
        other.mkdir(parents=True)
        Path(other, "libascendcl.so").touch()
        cases = {
            "a CUDA build.*fix: belay setup pytorch": self.doctor(good, cuda="13.0"),
            "2.10.0 does not match.*--no-deps torch-npu==2.12": self.doctor(
                good | {"torch-npu": "2.10.0"}
            ),
            "no torch-npu": self.doctor({"torch": "2.12.1"}),
            "PyTorch is 2.1.0, but": self.doctor(good | {"torch": "2.1.0"}),
            "LD_LIBRARY_PATH leads to another toolkit first.*vendor.*fix: eval": self.doctor(
                good, LD_LIBRARY_PATH=f"{other}:{self.root}/lib64"
            ),
            "fix: unset BELAY_LAPACK": self.doctor(good, BELAY_LAPACK="/no/liblapack.so"),
            "fix: unset BELAY_THREADS": self.doctor(good, BELAY_THREADS="many"),
            "vllm-ascend missing": self.doctor(good | {"vllm": "0.23.0"}),
            "pip uninstall triton": self.doctor(
                good | {"vllm": "0.23.0", "vllm-ascend": "0.23.0", "triton": "3.6.0"}
            ),
        }
        for pattern, faults in cases.items():
            self.assertRegex(faults, pattern)
            self.assertNotIn("\n", faults)
