"""What five members cost the owner: python -m benchmarks.household

An install of one and an install of six take turns, so that noise falls on both alike.
"""

import asyncio
import time
from contextlib import AsyncExitStack
from statistics import median

import psutil

from benchmarks.rig import reply_seconds, stand_ins
from tests.standins.gemini import call, last
from tests.standins.telegram import OWNER

MEMBERS = range(501, 506)
STARTS, MESSAGES, IDLE_SECONDS = 7, 90, 20


async def use(world, user):
    """A few everyday requests, so that the agent has what a day's use loads."""
    for request in (
        call("lists", "add", list="notes", items=["milk"]),
        call("scheduler", "remind", text="Swim", at="2099-01-01T09:00"),
        call("memory", "remember", text="I like tea"),
        call("memory", "search", query="tea"),
        call("calendar", "list"),
    ):
        await world.exchange("I like tea. Please do it", request, user=user)


async def start_seconds(world):
    """From the command to the answer to a message of the owner's that was waiting."""
    await world.stop()
    replying = asyncio.create_task(reply_seconds(world))
    await world.launch()
    return await replying


async def time_sharing(world):
    """From the owner's message until every agent is idle again."""

    async def timed(label, skill, action, /, **params):
        began = time.perf_counter()
        await world.exchange(
            f"{label}, {' '.join(map(str, params.values()))}", last(call(skill, action, **params))
        )
        [(state,)] = world.sql("SELECT state FROM calls ORDER BY id DESC LIMIT 1")
        assert state.lower() in ("confirmed", "unverified"), (label, state)
        print(f"{label}: {(time.perf_counter() - began) * 1000:.0f} ms")

    for size in (20, 200):
        for first in range(0, size, 20):
            items = [f"item {n}" for n in range(first, first + 20)]
            await world.exchange("Add", last(call("lists", "add", list=f"shop{size}", items=items)))
        await timed(f"Share a list of {size}", "lists", "share", list=f"shop{size}")
        await timed("Add to it", "lists", "add", list=f"shop{size}", items=["milk"])
    await timed("Tell us all", "scheduler", "tell", to="all", text="Dinner is ready")


async def main():
    async with AsyncExitStack() as stack:
        worlds = {people: await stack.enter_async_context(stand_ins()) for people in (1, 6)}
        for world in worlds.values():
            await world.launch()
        for user in MEMBERS:
            await worlds[6].join(user)
        starts, replies = ({people: [] for people in worlds} for _ in range(2))
        for _ in range(STARTS):
            for people, world in worlds.items():
                starts[people].append(await start_seconds(world))
                await asyncio.sleep(2)
        for people, world in worlds.items():
            for user in [OWNER, *MEMBERS][:people]:
                await use(world, user)
        for number in range(MESSAGES):
            for people, world in worlds.items():
                replies[people].append(
                    await reply_seconds(world, message_thread_id=1 + number // 30)
                )
                await asyncio.sleep(0.05)
        processes = {people: psutil.Process(world.process.pid) for people, world in worlds.items()}
        began, cpu = time.monotonic(), {n: sum(p.cpu_times()[:2]) for n, p in processes.items()}
        await asyncio.sleep(IDLE_SECONDS)
        for people, process in processes.items():
            idle = (sum(process.cpu_times()[:2]) - cpu[people]) / (time.monotonic() - began)
            print(
                f"A household of {people}: {process.memory_info().rss / 2**20:.1f} MiB, "
                f"{median(starts[people]):.2f} s from the start to the owner's answer, "
                f"{median(replies[people]) * 1000:.1f} ms to a reply, {idle:.1%} of a core idle"
            )
        await time_sharing(worlds[6])


asyncio.run(main())
