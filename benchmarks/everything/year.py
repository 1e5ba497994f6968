"""Start-up and replies after a year of heavy use, against an empty database."""

import asyncio
import time
from collections import defaultdict
from statistics import median

from benchmarks.rig import reply_seconds, stand_ins
from localgem.store.database import DATABASE
from tests.standins.gemini import call, grounded

from . import history, plans
from .channels import soon
from .stage import day, side_app

LIMIT = 0.2
STARTS, ROUNDS = 7, 4
TABLES = ("turns", "items", "calls", "outbox", "charges", "memories", "list_rows", "schedules")
MESSAGES = {
    "Reply to a greeting": ("hi", ["Hello."]),
    "Reply to a lookup": ("What is the capital of Peru?", [grounded("Lima.")]),
    "Receipt of a reminder": (
        "Remind me to stretch",
        [call("scheduler", "remind", text="Stretch", at=f"{day(2)}T09:00"), "At 9."],
    ),
}


async def start(world):
    """Seconds to the first poll, and to the answer to a message that was waiting."""
    polls, sent, began = world.tg.polls, len(world.tg.sent), time.perf_counter()
    world.tg.say("hi")
    quiet = asyncio.subprocess.DEVNULL
    world.process = await world.spawn("run", stdout=quiet, stderr=quiet)
    await soon(lambda: world.tg.polls > polls)
    polled = time.perf_counter() - began
    await soon(lambda: len(world.tg.sent) > sent)
    answered = time.perf_counter() - began
    await world.idle()
    assert world.tg.texts[sent] == "OK", world.tg.texts[sent]
    return {"First poll": polled, "First reply": answered}


async def talk(world):
    await world.exchange("/new")
    seconds = {}
    for name, (words, replies) in MESSAGES.items():
        world.gm.script(*replies)
        seconds[name] = await reply_seconds(world, words)
        await world.idle()
    assert world.tg.texts[-1] == "At 9.", world.tg.texts[-3:]
    return seconds


async def compare(empty, full):
    """The two take turns at going first, so that the machine's noise falls on both alike."""
    samples = defaultdict(lambda: {empty: [], full: []})
    for number in range(STARTS):
        pair = (empty, full) if number % 2 else (full, empty)
        for step in (start, *[talk] * ROUNDS):
            for world in pair:
                for name, seconds in (await step(world)).items():
                    samples[name][world].append(seconds)
        for world in pair:
            await world.stop()
    return {name: (median(both[empty]), median(both[full])) for name, both in samples.items()}


async def main():
    async with stand_ins() as empty, stand_ins() as full:
        for world in (empty, full):
            world.env["LOCALGEM_MEMORY_LEARN"] = "on"
            app = side_app(world)
            if world is full:
                history.fill(app)
            await app.close()
        counts = [f"{full.sql(f'SELECT count(*) FROM {name}')[0][0]:,} {name}" for name in TABLES]
        print(
            f"A year is {(full.home / DATABASE).stat().st_size / 1e6:,.0f} MB:", *counts, sep="  "
        )

        faults = []
        print(f"\n{'Median, in ms':24}{'Empty':>9}{'A year':>9}{'Change':>9}")
        for name, (before, after) in (await compare(empty, full)).items():
            change = after / before - 1
            print(f"{name:24}{before * 1000:9,.1f}{after * 1000:9,.1f}{change:+9.0%}")
            if change > LIMIT:
                faults.append(f"{name} is {change:.0%} slower after a year.")
        return faults + await plans.check(full, talk)
