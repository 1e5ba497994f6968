"""python -m benchmarks.everything [jobs | year | FILTER]"""

import argparse
import asyncio
import sys

from . import jobs, timing, year

parser = argparse.ArgumentParser("python -m benchmarks.everything")
parser.add_argument(
    "part",
    nargs="?",
    default="",
    help="jobs, year, or a regular expression that chooses actions and commands by name",
)
parser.add_argument("--through", choices=timing.CHANNELS, help="time one channel alone")
given = parser.parse_args()
part, through = given.part, [given.through] if given.through else timing.CHANNELS
parts = {"jobs": jobs.main, "year": year.main}
faults = asyncio.run(parts[part]() if part in parts else timing.main(part, through))
sys.exit("\n".join(["", *faults]) if faults else 0)
