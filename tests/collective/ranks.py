"""Starts ranks, on loopback or in network namespaces that the test makes."""

import os
import re
import select
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
from emulator import runnable

from device import DEVICE_SETTINGS

BUILD = Path(os.environ["BELAY_BUILD"])
PUPPET = runnable(BUILD / "tests/collective/collective_puppet")
RESULTS = runnable(BUILD / "tests/collective/collective_results")

# Only a hang comes near it, however loaded the machine is.
PATIENCE_S = 300

ENVIRONMENT = {
    **DEVICE_SETTINGS,
    "PATH": os.environ["PATH"],
    "LD_LIBRARY_PATH": ":".join(
        [str(BUILD / "lib64"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    ),
    "BELAY_DEVICE_COUNT": "8",
    "TSAN_OPTIONS": "halt_on_error=1",
    "UCX_LOG_FILE": "stderr",
    "ASAN_OPTIONS": "detect_leaks=0",  # UCX keeps some, and ranks end without tidying up
}

PARA, NOT_SUPPORT, TIMEOUT, OPEN_FILE, TCP_CONNECT, TCP_TRANSFER, REMOTE = 1, 5, 9, 10, 11, 13, 21
FAILED, NEVER_ENDS = 507000, 507048


def has_ucx():
    """Whether the programs can load it, which those of a cross build cannot."""
    with tempfile.TemporaryFile() as log:
        puppet = subprocess.run(
            [PUPPET], input=b"swap_on_threads 0\n", env=ENVIRONMENT, stdout=log, stderr=log
        )
        log.seek(0)
        return puppet.returncode == 0 or b"needs UCX" not in log.read()


needs_ucx = unittest.skipUnless(has_ucx(), "UCX is not installed")


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


class Puppet:
    def __init__(self, device, prefix=(), **settings):
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [*prefix, PUPPET],
            env=ENVIRONMENT | settings,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            bufsize=0,
        )
        self.pid = self.process.pid
        self.do(f"device {device}")

    def tell(self, command):
        self.process.stdin.write(command.encode() + b"\n")

    def hear(self):
        """The status of the oldest command that has not been heard of, and its text."""
        assert select.select([self.process.stdout], [], [], PATIENCE_S)[0], self.errors()
        line = self.process.stdout.readline().decode()
        assert line, f"the rank has ended with {self.process.wait()}: {self.errors()}"
        status, text = line.rstrip("\n").split(" ", 1)
        return int(status), text

    def ask(self, command):
        self.tell(command)
        return self.hear()

    def do(self, *commands):
        """Runs commands that must succeed, and gives the last one's result."""
        for command in commands:
            status, text = self.ask(command)
            assert status == 0, f"{command[:40]}: {status} {text}"
        return text

    def errors(self):
        return os.pread(self.log.fileno(), 1 << 20, 0).decode()

    def findings(self):
        return re.findall(r"^belay: ([a-z-]+): ", self.errors(), re.MULTILINE)

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(PATIENCE_S) == 0, self.errors()

    def close(self):
        self.process.kill()
        self.process.wait()
        for file in (self.process.stdin, self.process.stdout, self.log):
            file.close()


def connect(ranks, name="world", slot=0, timeout=""):
    """Makes a communicator, which becomes the current one with the stream of the same number."""
    root = ranks[0].do("root")
    for rank, puppet in enumerate(ranks):
        puppet.do(f"use {slot} {slot}")
        puppet.tell(f"init {name} {len(ranks)} {rank} {root} {timeout}")
    for puppet in ranks:
        status, text = puppet.hear()
        assert status == 0, text


class RanksTest(unittest.TestCase):
    def start(self, device, prefix=(), **settings):
        puppet = Puppet(device, prefix, **settings)
        self.addCleanup(puppet.close)
        return puppet

    def world(self, count, **settings):
        ranks = [self.start(rank, **settings) for rank in range(count)]
        connect(ranks)
        return ranks

    def folder(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def assert_fails(self, answer, status, *fragments):
        self.assertEqual(answer[0], status, answer)
        for fragment in fragments:
            self.assertIn(fragment, answer[1])

    def assert_sums(self, ranks, devices=None):
        """Each rank contributes 2 to the power of its device."""
        for puppet in ranks:
            puppet.do("all_reduce 1")
        expected = sum(2**device for device in devices or range(len(ranks)))
        self.assertEqual([p.do("sync", "peek") for p in ranks], [str(expected)] * len(ranks))

    def hold(self, *command):
        holder = subprocess.Popen(
            [*command, "sh", "-c", "echo && exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.addCleanup(holder.communicate)
        if not holder.stdout.readline():
            self.skipTest("this machine does not let a test make namespaces")
        return holder.pid

    def machines(self):
        """Two namespaces with only a cable between them: each one's command prefix and address.

        They share no memory either.
        """
        enter = ["nsenter", "--preserve-credentials", "--user", "--net", "--ipc", "--target"]
        first = self.hold("unshare", "--user", "--map-root-user", "--net", "--ipc")
        second = self.hold(*enter, str(first), "unshare", "--net", "--ipc")
        cable = f"ip link add cable type veth peer name cable netns {second}; "
        machines = []
        for number, holder in enumerate([first, second], 1):
            address = f"10.77.0.{number}"
            script = (
                f"ip address add {address}/24 dev cable; ip link set cable up; ip link set lo up"
            )
            script = "PATH=$PATH:/usr/sbin:/sbin; " + (cable if holder == first else "") + script
            subprocess.run([*enter, str(holder), "sh", "-ec", script], check=True)
            # UCX reads of devices in /sys, which shows those of the namespace that mounted it.
            own_sys = [
                "unshare",
                "--mount",
                "sh",
                "-c",
                'mount -t sysfs none /sys && exec "$@"',
                "-",
            ]
            machines.append(([*enter, str(holder), *own_sys], address))
        states = [[*prefix, "cat", "/sys/class/net/cable/operstate"] for prefix, _ in machines]
        eventually(lambda: all(subprocess.check_output(state) == b"up\n" for state in states))
        return machines
