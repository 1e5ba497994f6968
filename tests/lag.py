"""`scripts/test -p tests.lag` makes the stand-ins and threads slow, to show up races in tests."""

import asyncio
import random

import pytest

from tests.standins.server import LoopbackServer

# Seconds. Often none, so that one step can overtake another.
LAGS = (0, 0, 0.03, 0.08)


@pytest.fixture(autouse=True)
def lag(monkeypatch):
    def lagging(function, scale):
        async def slowly(*arguments, **more):
            await asyncio.sleep(random.choice(LAGS) * scale)
            result = await function(*arguments, **more)
            await asyncio.sleep(random.choice(LAGS) * scale)
            return result

        return slowly

    handle = LoopbackServer._handle_or_report
    monkeypatch.setattr(LoopbackServer, "_handle_or_report", lagging(handle, 1))
    monkeypatch.setattr(asyncio, "to_thread", lagging(asyncio.to_thread, 0.2))
