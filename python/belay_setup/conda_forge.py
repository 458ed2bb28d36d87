"""Usage: conda_forge.py FOLDER [--alone] NAME[==VERSION]...

Installs packages of conda-forge in FOLDER with no conda, through its client rattler. With --alone
it leaves out what they depend on.
"""

import asyncio
import os
import sys

import rattler


async def fetch(folder: str, *arguments: str) -> None:
    specs = [argument for argument in arguments if argument != "--alone"]
    records = await rattler.solve(
        ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    if "--alone" in arguments:
        names = [spec.partition("=")[0] for spec in specs]
        records = [record for record in records if record.name.normalized in names]
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(fetch(*sys.argv[1:]))
    except Exception as error:  # rattler's errors have no common base
        sys.exit(f"{' '.join(sys.argv[2:])} could not be taken from conda-forge: {error}")
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
