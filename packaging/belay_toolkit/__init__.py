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
    environment = _first_environment()
    if sys.argv[1:2] == ["setup"]:  # it needs a python3 that has pip, as this one does
        folders = [os.fsencode(os.path.dirname(sys.executable)), environment.get(b"PATH")]
        environment[b"PATH"] = b":".join(filter(None, folders))
    try:
        os.execve(command, [command, *sys.argv[1:]], environment)
    except OSError as error:
        print(f"belay: cannot start the toolkit's command: {error}", file=sys.stderr)
        sys.exit(2)
