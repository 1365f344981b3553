"""Run the named measurements, or all of them, and print their figures as JSON."""

import argparse
import asyncio
import json
import resource

from . import faults, scale
from .rig import rig

MEASUREMENTS = {
    "start": scale.start,
    "streams": scale.streams,
    "growth": scale.growth,
    "hostile": scale.hostile,
    "faults": faults.faults,
    "soak": scale.soak,
}


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(MEASUREMENTS)}")
    names = parser.parse_args().names or MEASUREMENTS
    if unknown := set(names) - MEASUREMENTS.keys():
        parser.error(f"unknown measurement: {', '.join(unknown)}")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for name in names:
        async with rig() as made:
            print(name, json.dumps(await MEASUREMENTS[name](made)), flush=True)


asyncio.run(main())
