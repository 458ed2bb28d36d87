"""Usage: fetch_dependencies.py FOLDER

Puts pinned builds of SLEEF, xxHash and jansson in FOLDER, for a `pip install` on a machine that
lacks them. PyPI has no package of SLEEF, so they come from conda-forge, through its client rattler.
"""

import asyncio
import sys

import rattler

PINS = {"sleef": "3.5.1", "xxhash": "0.8.3", "jansson": "2.14.1"}


async def fetch(folder: str) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        [f"{name}=={version}" for name, version in PINS.items()],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    # What they depend on serves only the parts that belay does not use.
    wanted = [record for record in records if record.name.normalized in PINS]
    await rattler.install(wanted, folder, show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(fetch(sys.argv[1]))
    except Exception as error:  # rattler's errors have no common base
        sys.exit(f"SLEEF, xxHash and jansson could not be taken from conda-forge: {error}")
