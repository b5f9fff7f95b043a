"""Adds packages to a conda prefix with py-rattler: conda_install.py CHANNEL PREFIX NAME=VERSION..."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(channel: str, prefix: Path, specs: list[str]) -> None:
    # rattler removes whatever is not in the solution, so what the prefix holds is asked for too.
    present = [rattler.PrefixRecord.from_path(path) for path in prefix.glob("conda-meta/*.json")]
    records = await rattler.solve(
        [channel],
        [*specs, *(record.name.normalized for record in present)],
        locked_packages=present,
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, show_progress=True)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], Path(sys.argv[2]), sys.argv[3:]))
    # rattler's threads can crash the interpreter while it shuts down.
    os._exit(0)
