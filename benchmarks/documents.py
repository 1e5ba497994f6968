"""Large documents through the real bot, while it chats: `python -m benchmarks.documents`."""

import asyncio
import random
import statistics
import tempfile
import time
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

import psutil
import xlsxwriter

from tests import samples
from tests.standins.gemini import FakeGemini
from tests.standins.server import until
from tests.standins.telegram import FakeTelegram
from tests.world import World

TOTALS = "SELECT category, sum(amount) FROM t GROUP BY 1"


def make_files(folder: Path) -> None:
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(9000)]
    for pages in (100, 1000):
        lines = [" ".join(chance.choices(words, k=12)) for _ in range(pages * 45)]
        texts = ("\n".join(lines[start::pages]) for start in range(pages))
        (folder / f"{pages}.pdf").write_bytes(samples.pdf(*texts))
    for rows in (20_000, 200_000):
        options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd"}
        with xlsxwriter.Workbook(folder / f"{rows}.xlsx", options) as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["Date", "Shop", "Category", "Amount", "Items", "Note"])
            for row in range(1, rows + 1):
                day = date(2024, 1, 1) + timedelta(chance.randrange(900))
                shop, category = chance.choice(words), chance.choice(words[:12])
                figures = chance.randrange(100_000) / 100, chance.randrange(1, 9)
                sheet.write_row(row, 0, [day, shop, category, *figures, f"Receipt {row}"])


async def reply_time(world: World) -> float:
    before, start = len(world.tg.sent), time.perf_counter()
    world.tg.say("hi")
    await until(lambda: len(world.tg.sent) > before)
    elapsed = time.perf_counter() - start
    # Telegram's limit of about a message a second is not what is measured here.
    await asyncio.sleep(1)
    return elapsed


async def measure(world: World, action: str, **params: object) -> None:
    replies: list[float] = []
    done, peak = asyncio.Event(), 0

    async def chat() -> None:
        while not done.is_set():
            await asyncio.sleep(0.05)
            replies.append(await reply_time(world))

    start, chatting = time.perf_counter(), asyncio.create_task(chat())
    work = asyncio.create_task(world.run("documents", action, **params))
    while not work.done():
        with suppress(psutil.Error):
            peak = max(peak, sum(c.memory_info().rss for c in psutil.Process().children()))
        await asyncio.sleep(0.02)
    elapsed = time.perf_counter() - start
    done.set()
    await chatting
    call, _ = work.result()
    if call.state != "confirmed":
        raise SystemExit(call.result)
    job = f"{action} {params.get('path') or params['paths']}"
    print(f"{job:<34}{elapsed:8.2f}{peak / 1e6:10.0f}{max(replies) * 1000:18.0f}")


async def main(folder: Path) -> None:
    async with FakeTelegram() as tg, FakeGemini() as gm:
        world = World(tg, gm, folder)
        make_files(world.workspace)
        await world.start(LOCALGEM_DAILY_BUDGET_USD="100")
        usual = statistics.median([await reply_time(world) for _ in range(5)])
        print(f"A chat reply with nothing else to do: {usual * 1000:.0f} ms")
        print("The second of two equal jobs uses the index that the first made.\n")
        print(f"{'job':<34}{'seconds':>8}{'child MB':>10}{'slowest reply ms':>18}")
        for path in ("100.pdf", "1000.pdf"):
            await measure(world, "read", path=path)
            for _ in range(2):
                await measure(world, "search", path=path, query="tea and toast")
            await measure(world, "merge", paths=[path, path], to="merged.pdf")
        for path in ("20000.xlsx", "200000.xlsx"):
            for _ in range(2):
                await measure(world, "query", path=path, sql=TOTALS)
        await world.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
