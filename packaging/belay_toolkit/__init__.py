"""The belay toolkit, as pip installs it. This folder is its root: bin/, include/, lib64/."""

import os
import signal
import sys


def _first_environment() -> "dict[bytes, bytes]":
    """The environment that this process was given. Python adds LC_CTYPE to it in the C locale."""
    with open("/proc/self/environ", "rb") as file:
        return dict(entry.split(b"=", 1) for entry in file.read().split(b"\0") if b"=" in entry[1:])


def main() -> None:
    """Becomes the native command, leaving no trace of Python for the programs that it runs."""
    command = os.path.join(os.path.dirname(__file__), "bin", "belay")
    # Python ignores these, and exec would pass that on.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(command, [command, *sys.argv[1:]], _first_environment())
    except OSError as error:
        print(f"belay: cannot start the toolkit's command: {error}", file=sys.stderr)
        sys.exit(2)
