"""What the benchmarks share: the stand-ins, and a stopwatch for one reply."""

import asyncio
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

from tests.standins.gemini import FakeGemini
from tests.standins.telegram import FakeTelegram
from tests.world import World


@asynccontextmanager
async def stand_ins():
    async with FakeTelegram() as tg, FakeGemini() as gm:
        with tempfile.TemporaryDirectory() as folder:
            world = World(tg, gm, Path(folder))
            # At the cap, a benchmark would time the notice instead of the answer.
            world.env["LOCALGEM_DAILY_BUDGET_USD"] = "1000"
            try:
                yield world
            finally:
                await world.stop()
        assert world.violations == [], world.violations


async def reply_seconds(world, text="hi", **fields):
    """From handing Telegram the message to Telegram having the first reply."""
    before, start = len(world.tg.sent), time.perf_counter()
    world.tg.say(text, **fields)
    while len(world.tg.sent) == before:
        await asyncio.sleep(0.001)
    return time.perf_counter() - start
