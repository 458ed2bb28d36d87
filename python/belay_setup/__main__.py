"""The `belay` command starts this file as a script: TOOLKIT (setup | doctor) ARGUMENT..."""

import argparse
import signal
import sys
from pathlib import Path

# Not on PYTHONPATH, since `belay doctor` examines that.
sys.path[0] = str(Path(__file__).parents[1])

from belay_setup import doctor, environment, recipes  # noqa: E402

TROUBLE = 2


def parse(arguments: "list[str]") -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="belay")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("doctor")
    known = "; ".join(f"{name}: {', '.join(recipes.versions(name))}" for name in recipes.DEFAULTS)
    setup = commands.add_parser("setup", description=environment.__doc__)
    setup.add_argument("client", choices=recipes.DEFAULTS)
    setup.add_argument("folder", type=Path, help="a new or empty folder, or one that this has made")
    setup.add_argument("--version", help=f"of the client ({known})")
    setup.add_argument(
        "--requirements",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="more packages for pip, which may not replace PyTorch",
    )
    return parser.parse_args(arguments)


def main() -> int:
    toolkit, options = Path(sys.argv[1]), parse(sys.argv[2:])
    if options.command == "doctor":
        return doctor.report(toolkit)
    try:
        environment.make(
            toolkit, options.folder, options.client, options.version, options.requirements
        )
    except (recipes.SetupError, OSError, ValueError) as error:
        print(f"belay: {error}", file=sys.stderr)
        return TROUBLE
    except KeyboardInterrupt:
        print("belay: interrupted. The same command will go on from here.", file=sys.stderr)
        return 128 + signal.SIGINT
    return 0


sys.exit(main())
