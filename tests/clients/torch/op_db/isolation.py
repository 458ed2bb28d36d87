"""Runs each entry in a process of its own, forked before the device starts.

So a crash costs one entry, and no result depends on which others ran. It also shows what each entry
looks up and leaves to the CPU, since torch-npu logs those once in a process.
"""

import ctypes
import faulthandler
import mmap
import os
import pickle
import re
import signal
import sys
import tempfile
import traceback

from tests.clients.torch.evidence import cpu_fallbacks
from tests.clients.torch.op_db.outcome import CRASH, Failure, Outcome

TIME_LIMIT_S = 900
PLACE_BYTES = 256
_MISSING = re.compile(r'dlsym (acl\w+?)(?:GetWorkspaceSize)? from libopapi\.so|opType is "(\w+)"')


class _Child:
    def __init__(self, name, check):
        self.name = name
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.result = tempfile.TemporaryFile()  # noqa: SIM115
        self.place = mmap.mmap(-1, PLACE_BYTES)  # shared, so that it outlives a crash
        sys.stdout.flush()
        self.pid = os.fork()
        if self.pid == 0:
            self._run(check)

    def _note_place(self, text):
        self.place[:] = text.encode()[:PLACE_BYTES].ljust(PLACE_BYTES)

    def _run(self, check):
        status = 1
        try:
            os.dup2(self.log.fileno(), 1)
            os.dup2(self.log.fileno(), 2)
            faulthandler.enable(2)
            signal.alarm(TIME_LIMIT_S)
            self._note_place("start")
            pickle.dump(check(self.name, self._note_place), self.result)
            self.result.flush()
            ctypes.CDLL(None).fflush(None)
            status = 0
        except BaseException:
            os.write(2, traceback.format_exc().encode())
        finally:
            os._exit(status)

    def finish(self, status, seconds):
        with self.log, self.result, self.place:
            self.log.seek(0)
            self.result.seek(0)
            log = self.log.read()
            if status == 0:
                outcome = pickle.load(self.result)
            else:
                end = signal.Signals(-status).name if status < 0 else f"exit status {status}"
                place = self.place[:].decode().strip()
                outcome = Outcome(self.name, failures=[Failure(CRASH, place, end, log[-3000:])])
        outcome.missing = sorted({aclnn or aclop for aclnn, aclop in _MISSING.findall(log)})
        outcome.fallbacks = cpu_fallbacks(log)
        outcome.seconds = seconds
        return outcome


def run_isolated(names, check, jobs):
    """Yields the Outcome of `check(name, note_place)` for each name, as they end."""
    waiting, running = list(reversed(names)), {}
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                child = _Child(waiting.pop(), check)
                running[child.pid] = child
            pid, status, usage = os.wait4(-1, 0)
            if child := running.pop(pid, None):
                seconds = usage.ru_utime + usage.ru_stime
                yield child.finish(os.waitstatus_to_exitcode(status), seconds)
    finally:
        for pid in running:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
