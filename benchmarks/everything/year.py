"""Start-up and replies after a year of heavy use, against an empty database."""

import asyncio
import time
from collections import defaultdict
from statistics import mean, median

from benchmarks.rig import reply_seconds, stand_ins
from localgem.store.database import DATABASE
from tests.standins.gemini import call, grounded

from . import history, plans
from .channels import Took, cpu_of, soon, stopwatch
from .stage import day, side_app

LIMIT = 0.2
STARTS, ROUNDS = 7, 3
TABLES = ("turns", "items", "calls", "outbox", "charges", "memories", "list_rows", "schedules")
MESSAGES = {
    "Reply to a greeting": ("hi", ["Hello."]),
    "Receipt of a reminder": (
        "Remind me to stretch",
        [call("scheduler", "remind", text="Stretch", at=f"{day(2)}T09:00"), "At 9."],
    ),
    "Receipt of a list item": (
        "Add milk to my list",
        [call("lists", "add", list="shopping", items=["milk"]), "It is on it."],
    ),
    "Receipt of a fact": (
        "Remember my locker",
        [call("memory", "remember", text="The owner's locker is 12"), "Locker 12."],
    ),
    # Last, because changes ask for a tap after outside text.
    "Reply to a lookup": ("What is the capital of Peru?", [grounded("Lima.")]),
}


async def start(world):
    """Seconds to the first poll, and to the answer to a message that was waiting."""
    polls, sent, began = world.tg.polls, len(world.tg.sent), time.perf_counter()
    world.tg.say("hi")
    quiet = asyncio.subprocess.DEVNULL
    world.process = await world.spawn("run", stdout=quiet, stderr=quiet)
    await soon(lambda: world.tg.polls > polls)
    polled = Took(time.perf_counter() - began, cpu_of(world.process))
    await soon(lambda: len(world.tg.sent) > sent)
    answered = Took(time.perf_counter() - began, cpu_of(world.process))
    await world.idle()
    assert world.tg.texts[sent] == "OK", world.tg.texts[sent]
    return {"First poll": polled, "First reply": answered}


async def talk(world):
    await world.exchange("/new")
    times = {}
    for name, (words, replies) in MESSAGES.items():
        world.gm.script(*replies)
        with stopwatch(lambda: cpu_of(world.process) if world.process else 0) as times[name]:
            await reply_seconds(world, words)
        await world.idle()
        assert not world.cards and not any(text[:1] == "❌" for text in world.tg.texts), name
    return times


async def compare(empty, full):
    """The two take turns at going first, so that the machine's noise falls on both alike."""
    samples = defaultdict(lambda: {empty: [], full: []})
    for number in range(STARTS):
        pair = (empty, full) if number % 2 else (full, empty)
        for step in (start, *[talk] * ROUNDS):
            for world in pair:
                for name, took in (await step(world)).items():
                    samples[name][world].append(took)
        for world in pair:
            await world.stop()
    return {name: (_typical(both[empty]), _typical(both[full])) for name, both in samples.items()}


def _typical(times):
    # CPU time comes in ticks of 10 ms, which only a mean evens out.
    return Took(median(took.seconds for took in times), mean(took.cpu for took in times))


def _columns(before, after):
    return f"{before * 1000:10,.1f}{after * 1000:9,.1f}{after / before - 1:+8.0%}"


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
        print(f"\n{'Milliseconds':24}{'Empty':>10}{'A year':>9}{'CPU: empty':>18}{'A year':>9}")
        for name, (before, after) in (await compare(empty, full)).items():
            wall, cpu = _columns(before.seconds, after.seconds), _columns(before.cpu, after.cpu)
            print(f"{name:24}{wall}{cpu}")
            if (change := after.seconds / before.seconds - 1) > LIMIT:
                faults.append(f"{name} is {change:.0%} slower after a year.")
        return faults + await plans.check(full, talk)
