"""Compares the symbols that a toolkit's libraries export with the lists in abi/.

A listed name that is gone would stop released programs from loading. A name that is not listed is
either new interface, which `--update` adds, or a leak: it refuses one that no public header has.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from tools.thin_libraries import ALIAS_PREFIX, OPERATOR_GROUPS, declared_names

LISTS = Path(__file__).resolve().parents[1] / "abi"
CORE = "libbelay"
PRIVATE = "belay_private_"  # for belay's own programs, and free to change


def exported(readelf: str, library: Path) -> set[str]:
    """Every symbol that the library defines for others: data too, and with its version if any."""
    table = subprocess.check_output([readelf, "--dyn-syms", "--wide", library], text=True)
    symbols = re.findall(r"^ *\d+: +\S+ +\S+ +\S+ +(\S+) .* (\d+|ABS|COM) (\S+)$", table, re.M)
    return {name for binding, _, name in symbols if binding != "LOCAL"}


def compare(library: str, listed: set[str], found: set[str], public: set[str]) -> list[str]:
    faults = [
        f"{library}.so no longer exports {name}, which released programs may use"
        for name in sorted(listed - found)
    ]
    for name in sorted(found - listed):
        remedy = "run `make exports`" if name in public else "no public header declares it"
        faults.append(f"{library}.so exports {name}, which is not listed: {remedy}")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolkit", type=Path, help="a build folder or an installed tree")
    parser.add_argument("--readelf", default="readelf")
    parser.add_argument("--lists", type=Path, default=LISTS)
    parser.add_argument("--update", action="store_true", help="add the new public names")
    args = parser.parse_args()

    # A build folder reaches its headers through links, which rglob would not follow.
    headers = [h for part in (args.toolkit / "include").iterdir() for h in part.glob("**/*.h")]
    public = {name for header in headers for name in declared_names(header)}
    libraries = {path.stem: path for path in (args.toolkit / "lib64").glob("*.so")}
    for bundled in ("sleef", "jansson"):  # not belay's code
        libraries.pop(f"{CORE}_{bundled}", None)
    libraries.pop("libaclnn_ops_infer", None)  # no interface: it only refuses

    faults = []
    for group in OPERATOR_GROUPS if "libopapi" in libraries else []:
        copy = libraries.pop(f"lib{group}", None)
        if not copy or exported(args.readelf, copy) != exported(
            args.readelf, libraries["libopapi"]
        ):
            faults.append(f"lib{group}.so must export what libopapi.so does")
    functions: set[str] = set()
    for name in sorted({*libraries, *(path.stem for path in args.lists.glob("*.txt"))} - {CORE}):
        path = args.lists / f"{name}.txt"
        if name not in libraries:
            faults.append(f"{name}.so is gone, but released programs may load it")
            continue
        listed = set(path.read_text().split()) if path.exists() else set()
        found = exported(args.readelf, libraries[name])
        if args.update:
            listed |= found & public
            path.write_text("".join(f"{symbol}\n" for symbol in sorted(listed)))
        elif not path.exists():
            faults.append(f"{name}.so has no list: run `make exports`")
        faults += compare(name, listed, found, public)
        functions |= found

    # The core has each function of the others, under its own name and the one that they jump to.
    expected = functions | {ALIAS_PREFIX + name for name in functions}
    found = {
        name for name in exported(args.readelf, libraries[CORE]) if not name.startswith(PRIVATE)
    }
    faults += compare(CORE, expected, found, set())
    if faults:
        sys.exit("\n".join(faults))
    print(f"{len(functions)} functions in {len(libraries)} libraries are as listed")


if __name__ == "__main__":
    main()
