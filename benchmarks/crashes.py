"""Kill the real process at seeded points in chat, approval and reminder turns.

Usage: python -m benchmarks.crashes [KILLS] [SEED]
"""

import asyncio
import sys

from benchmarks.rig import stand_ins
from tests.crashes import crash_repeatedly


async def main(kills=200, seed=1):
    async with stand_ins() as world:
        tally = await crash_repeatedly(world, kills, seed)
    print(f"{kills} kills: none unanswered, none run twice, no invalid request")
    for what, times in sorted(tally.items()):
        print(f"{times:5}  {what}")


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
