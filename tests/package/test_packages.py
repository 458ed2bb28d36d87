"""Each package in dist/, and the git URL, installed outside the checkout and used from there."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from consumer import SOURCE, VERSION, ConsumerTest, run
from pages import blocks, compare, steps

TORCH_PYTHON = Path(os.environ["BELAY_CACHE"]) / "torch-env/bin/python"

LOAD = """
import ctypes
library = ctypes.CDLL("libascendcl.so")
library.aclrtGetSocName.restype = ctypes.c_char_p
print(library.aclrtGetSocName().decode())
print(open("/proc/self/maps").read())
"""

TORCH = """
import torch, torch_npu
x = torch.linspace(-3, 3, 64).reshape(8, 8)
torch.testing.assert_close((x.npu() @ x.npu()).sin().cpu(), (x @ x).sin(), atol=1e-4, rtol=0)
print(torch.npu.get_device_name(0))
"""

TWO_RANKS = """
import sys, torch, torch_npu
from torch import distributed, multiprocessing, nn

def train(rank, store):
    torch.npu.set_device(rank)
    distributed.init_process_group("hccl", f"file://{store}", rank=rank, world_size=2)
    model = nn.parallel.DistributedDataParallel(nn.Linear(4, 1, bias=False).npu())
    before = model.module.weight.detach().cpu()
    model(torch.full((1, 4), 1.0 + rank).npu()).sum().backward()
    torch.optim.SGD(model.parameters(), lr=1).step()
    torch.testing.assert_close(model.module.weight.detach().cpu(), before - 1.5)
    distributed.destroy_process_group()

multiprocessing.start_processes(train, (sys.argv[1],), nprocs=2, start_method="fork")
"""

# CMake then finds no header and no library, as on a machine with only a compiler.
BARE_MACHINE = {
    "CMAKE_ARGS": "-DCMAKE_FIND_ROOT_PATH=/nonexistent -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY "
    "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY"
}


def package(pattern):
    [path] = (SOURCE / "dist").glob(pattern)
    return path


def install(*command, env=None, **options):
    """Installers keep the environment, which says how to reach the registries."""
    subprocess.run(command, env=os.environ | (env or {}), check=True, **options)


def bare_build(scratch):
    """pip's folders have random names, which would keep ccache from recognising the sources."""
    env = {"TMPDIR": str(scratch), "CCACHE_BASEDIR": str(scratch), "SKBUILD_BUILD_DIR": "build/pip"}
    return BARE_MACHINE | env | {"CMAKE_C_COMPILER_LAUNCHER": "ccache"}


class AnyPackage:
    """What holds for every way of installing. `launcher` lets a build find the toolkit."""

    @property
    def launcher(self):
        return (self.belay, "run", "--")

    def test_the_command_knows_its_toolkit(self):
        self.assertEqual(self.output(self.belay, "--version"), f"belay {VERSION}\n")
        self.assertIn(f"toolkit:    {self.root}\n", self.output(self.belay, "info"))
        self.assertIn("910B3", self.output(self.belay, "run", "npu-smi", "info"))

    def test_the_demo_builds_with_cmake(self):
        self.assert_cmake_builds_the_demo(*self.launcher)

    def test_the_demo_builds_with_pkg_config(self):
        self.assert_pkg_config_builds_the_demo(*self.launcher)

    def test_python_loads_it_from_any_folder_with_its_own_sleef(self):
        (self.scratch / "script.py").write_text(LOAD)
        command = (self.belay, "run", "--", sys.executable, "script.py")
        soc, maps = self.output(*command, cwd=self.scratch).split("\n", 1)
        self.assertEqual(soc, "Ascend910B3")
        copies = set(re.findall(r" (/.*sleef.*)", maps))
        self.assertEqual(copies, {str(self.root / "lib64/libbelay_sleef.so")})

    def test_it_has_the_notices_and_no_debug_information(self):
        notices = (self.root / "share/doc/belay/third-party-notices.txt").read_text()
        self.assertRegex(notices, r"(?s)SLEEF.*Boost Software License.*xxHash.*BSD 2-Clause")
        for path in (self.root / "bin/belay", *self.root.glob("lib64/*.so")):
            self.assertNotIn(".debug_info", self.output("readelf", "--sections", "--wide", path))
            self.assertNotIn(bytes(SOURCE), path.read_bytes(), path)

    def test_it_exports_what_is_listed(self):
        self.output(sys.executable, "-B", "-m", "tools.exports", self.root, cwd=SOURCE)


class Tarball(AnyPackage, ConsumerTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        install("tar", "-xf", package("*.tar.gz"), "-C", cls.scratch)
        [unpacked] = cls.scratch.iterdir()
        cls.root = unpacked.rename(cls.scratch / "moved toolkit")
        cls.belay = cls.root / "bin/belay"


class Debian(AnyPackage, ConsumerTest):
    """dpkg installs it in a root of its own, and builds find it through that root's /usr."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        system = cls.scratch / "system"
        database = system / "var/lib/dpkg"
        database.mkdir(parents=True)
        # With the machine's list of packages, dpkg checks the dependencies too.
        shutil.copy("/var/lib/dpkg/status", database)
        dpkg = ("dpkg", f"--root={system}", "--log=/dev/null", "--force-not-root,bad-path")
        install(*dpkg, "--no-triggers", "--install", package("*.deb"), capture_output=True)
        cls.usr = system / "usr"
        cls.root = cls.usr / "lib/belay"
        cls.belay = cls.usr / "bin/belay"

    @property
    def launcher(self):
        return ("env", f"CMAKE_PREFIX_PATH={self.usr}", f"PKG_CONFIG_PATH={self.usr}/lib/pkgconfig")

    def test_it_has_a_man_page_and_a_copyright_file(self):
        self.assertIn("BELAY(1)", self.output("mandoc", self.usr / "share/man/man1/belay.1.gz"))
        self.assertIn("SLEEF", (self.usr / "share/doc/belay/copyright").read_text())


class PipPackage(AnyPackage):
    @classmethod
    def pip_install(cls, requirement, env=None):
        venv = cls.scratch / "a venv"
        install(sys.executable, "-m", "venv", venv)
        cls.python = venv / "bin/python"
        install(cls.python, "-m", "pip", "install", "-q", requirement, env=env, cwd=cls.scratch)
        [cls.root] = venv.glob("lib/*/site-packages/belay_toolkit")
        cls.belay = venv / "bin/belay"

    def test_torch_npu_computes(self):
        result = run(self.belay, "run", "--", TORCH_PYTHON, "-c", TORCH, cwd="/")
        self.assertEqual(result.stdout, "Ascend910B3\n", result.stderr)

    def test_two_ranks_train(self):
        program = TORCH_PYTHON, "-c", TWO_RANKS, self.scratch / "store"
        self.output(self.belay, "run", "--devices=2", "--", *program, cwd="/")

    def test_a_kernel_builds_and_runs(self):
        script = """belay new operator Sum && cd sum && cmake -B build && cmake --build build
            belay run --check -- build/test_sum"""
        said = self.output(*self.launcher, "sh", "-ec", script, cwd=self.scratch)
        self.assertRegex(said, r"(?m)^0 of \d+ elements are wrong")

    def test_it_has_the_python_modules_and_their_entry_points(self):
        code = """import acl, belay_setup, belay_vllm; from importlib.metadata import distribution
print(*(distribution(it).entry_points.names for it in ("belay_pytest", "belay_vllm")))"""
        said = self.output(*self.launcher, self.python, "-c", code)
        self.assertEqual(said, "{'belay'} {'belay'}\n")

    def test_pip_and_the_module_agree_on_the_version(self):
        shown = self.output(self.python, "-m", "pip", "show", "belay-toolkit")
        self.assertIn(f"Version: {VERSION}\n", shown)
        self.assertIn(VERSION, self.output(self.python, "-m", "belay_toolkit", "--version"))

    def test_python_leaves_no_trace_in_the_program(self):
        status = self.output(self.belay, "run", "cat", "/proc/self/status")
        ignored = int(re.search(r"SigIgn:\s*(\w+)", status)[1], 16)
        self.assertFalse(ignored & (1 << signal.SIGPIPE - 1 | 1 << signal.SIGXFSZ - 1))
        self.assertNotIn("LC_CTYPE", self.output("env", "-uLC_ALL", self.belay, "run", "env"))
        self.assertEqual(run(self.belay, "run", "sh", "-c", "kill $$").returncode, -signal.SIGTERM)


class Wheel(PipPackage, ConsumerTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.pip_install(package("*-py3-none-manylinux_*.whl"))


class GitUrl(PipPackage, ConsumerTest):
    """The last commit, on a machine that seems to have neither SLEEF nor xxHash."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        env = bare_build(cls.scratch) | {"PYTHONSAFEPATH": "1"}  # as under pipx
        cls.pip_install(f"git+{SOURCE.as_uri()}", env)

    def test_a_build_that_cannot_fetch_them_names_what_to_install(self):
        # Python's own environment lacks the client for conda-forge.
        options = [*BARE_MACHINE["CMAKE_ARGS"].split(), f"-DPython3_EXECUTABLE={self.python}"]
        options += ["-DBELAY_FETCH_DEPENDENCIES=ON", "-DBELAY_BUILD_TESTS=OFF"]
        result = run("cmake", "-S", SOURCE, "-B", self.scratch / "bare", *options)
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("apt install libsleef-dev libxxhash-dev", result.stderr)


class Manual(ConsumerTest):
    def test_from_nothing_to_a_checked_run(self):
        """The README and then the page on PyTorch, on the last commit, with ~/npu moved."""
        checkout, venv, npu = (self.scratch / name for name in ("checkout", "venv", "npu"))
        install("git", "clone", "--quiet", SOURCE, checkout)
        install(sys.executable, "-m", "venv", venv)
        (checkout / "train.py").write_text(*blocks("README.md", "python"))
        env = os.environ | bare_build(self.scratch)
        env.pop("PYTHONPATH", None)
        activations = [f"source {venv}/bin/activate"]
        setting_up = [(line, []) for line in blocks("README.md", "sh")[0].splitlines()]
        for line, shown in (*setting_up, *steps("README.md"), *steps("docs/pytorch.md")):
            command = line.replace("~/npu", str(npu))
            script = ["bash", "-ec", "\n".join([*activations, command])]
            result = subprocess.run(script, cwd=checkout, env=env, capture_output=True, text=True)
            compare(shown, result, checkout)
            if command.startswith("source "):
                activations.append(command)
