"""Reply time as a chat grows, and memory and order over 10,000 messages and a burst of 500.

Usage: python -m benchmarks.endurance [MESSAGES]
"""

import asyncio
import sys
import time
from statistics import mean, median

import psutil

from benchmarks.rig import reply_seconds, stand_ins

BURST = 500


async def long_chat(samples=90):
    """Each chat is a topic of its own, and they take turns, so that noise falls on all alike."""
    async with stand_ins() as world:
        await world.launch()
        await reply_seconds(world)
        for n in range(295):
            await reply_seconds(world, f"hi again, number {n}", message_thread_id=1)
            world.gm.requests.clear()
        process, early, late = psutil.Process(world.process.pid), [], []

        async def measured(topic):
            # The stand-in's own checks grow with a request, so the bot's CPU time is given too.
            before = sum(process.cpu_times()[:2])
            seconds = await reply_seconds(world, message_thread_id=topic)
            await asyncio.sleep(0.05)
            return seconds * 1000, (sum(process.cpu_times()[:2]) - before) * 1000

        for topic in range(2, 2 + samples):
            early.append([await measured(topic) for _ in range(3)][-1])
            late.append(await measured(1))
        for name, times in (("message 3", early), (f"messages 296 to {295 + samples}", late)):
            wall, cpu = zip(*times, strict=True)
            print(f"Reply at {name}: {median(wall):.1f} ms, the bot's CPU {mean(cpu):.1f} ms")


async def soak(messages):
    async with stand_ins() as world:
        await world.launch()
        process, recent = psutil.Process(world.process.pid), []
        for n in range(1, messages + 1):
            recent.append(await reply_seconds(world, f"message <{n}>"))
            world.gm.requests.clear()
            if n in (100, messages // 10, messages // 2, messages):
                memory, ms = process.memory_info().rss / 2**20, median(recent[-100:]) * 1000
                print(f"After {n:6,} messages: {memory:.1f} MiB, reply {ms:.1f} ms")
        start = time.perf_counter()
        for n in range(messages + 1, messages + BURST + 1):
            world.tg.say(f"message <{n}>")
        await world.idle(timeout=300)
        logged = [text for (text,) in world.sql("SELECT text FROM items WHERE kind = 'TYPED'")]
        assert logged == [f"message <{n}>" for n in range(1, messages + BURST + 1)]
        asked = "".join(request.last_user_text for request in world.gm.requests)
        assert all(text in asked for text in logged[-BURST:])
        assert set(world.tg.texts) == {"OK"}
        memory, seconds = process.memory_info().rss / 2**20, time.perf_counter() - start
        print(
            f"After a burst of {BURST}: {memory:.1f} MiB, all answered in order in {seconds:.1f} s"
        )


if __name__ == "__main__":
    asyncio.run(long_chat())
    asyncio.run(soak(int(sys.argv[1]) if sys.argv[1:] else 10_000))
