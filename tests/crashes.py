"""Killing the real process in the middle of turns, and checking what the owner is left with."""

import asyncio
import random
import re
import time
from collections import Counter

from tests.standins.gemini import call
from tests.standins.server import until

KINDS = ("chat", "approval", "reminder")


async def model(request):
    await asyncio.sleep(0.005)
    if not request.tools:
        return "A summary."
    kind, number = re.search(r"(\w+) #(\d+)$", request.last_user_text).groups()
    if kind == "chat" or request.results:
        return f"Answer #{number}."
    if kind == "approval":
        return call("system", "shell", command=f"echo ran >> {number}.runs; sleep 0.02")
    return call("scheduler", "remind", text=f"#{number}.", at="2099-01-01T09:00")


async def play(world, kind, number):
    """What the owner does: ask, approve if asked, and wait for the answer."""
    world.tg.say(f"{kind} #{number}")
    if kind == "approval":
        world.tg.tap(await world.tg.wait_for(f">> {number}.runs", timeout=60), "Approve")
    await world.tg.wait_for(f"Answer #{number}.", timeout=60)


async def crash_repeatedly(world, kills, seed):
    """Returns a tally of where the kills landed, and of their visible effects."""
    rng, tally, lasts = random.Random(seed), Counter(), {}
    world.gm.responder = model
    await world.launch()
    for number, kind in enumerate(KINDS * 2, kills):
        start = time.monotonic()
        await play(world, kind, number)
        lasts[kind] = time.monotonic() - start
    for number in range(kills):
        kind = KINDS[number % len(KINDS)]
        owner = asyncio.create_task(play(world, kind, number))
        await asyncio.sleep(rng.uniform(0, lasts[kind]))
        await world.kill()
        tally[f"killed {_stage(world)}"] += 1
        await world.launch()
        await owner
        await world.idle()
        tally.update(_check(world, kind, number))
        # The next kill must meet a process that has finished loading.
        await play(world, "chat", 10**6 + number)
        await until(lambda: not world.tg.pending)
    return tally


def _stage(world):
    for stage, query in {
        "while an action ran": "calls WHERE state = 'RUNNING'",
        "with a turn under way": "turns WHERE state = 'RUNNING'",
        "with a message being sent": "outbox WHERE state = 'QUEUED'",
        "with a card waiting": "turns WHERE state = 'WAITING'",
        "with an update stored and unread": "inbox WHERE NOT handled",
    }.items():
        if world.sql(f"SELECT 1 FROM {query}"):
            return stage
    return "before the update was stored" if world.tg.pending else "after the answer"


def _check(world, kind, number):
    first, *repeats = [text for text in world.tg.texts if f"Answer #{number}." in text]
    assert len(repeats) <= 1, (first, repeats)
    assert all("may be a repeat" in text for text in repeats)
    yield from ["answers sent again, and marked so"] * len(repeats)
    if kind == "reminder":
        assert len(world.sql("SELECT 1 FROM schedules WHERE text = ?", f"#{number}.")) == 1
    if kind == "approval":
        file = world.workspace / f"{number}.runs"
        runs = len(file.read_text().split()) if file.exists() else 0
        doubted = any(f">> {number}.runs" in t and "may or may not" in t for t in world.tg.texts)
        assert runs == 1 or (runs == 0 and doubted)
        yield from ["actions reported as uncertain"] * doubted
