"""Times pages, pictures, speech and uploads at a usual size and at ten times it.

Run `python -m benchmarks.media`. Each job runs in a process of its own, against the stand-ins, so
the figures are LocalGem's share and hold no model time. Memory is the peak above the idle bot's,
and includes the stand-ins' copies of what is sent. The pause is the longest that a chat message
would have waited for the event loop.
"""

import asyncio
import io
import random
import sys
import tempfile
import threading
import time
from contextlib import redirect_stdout
from pathlib import Path

import psutil
from PIL import Image

from tests.media.samples import tone
from tests.samples import OGG
from tests.standins.gemini import FakeGemini, media
from tests.standins.telegram import FakeTelegram
from tests.web.conftest import Site, article
from tests.world import World

JOBS = {
    "page": ("kB of HTML", (300, 3000)),
    "picture": ("megapixels", (10, 100)),
    "speech": ("seconds", (30, 300)),
    "recording": ("MB", (20, 200)),
}


def prepare(job: str, amount: int, bot: World, site: Site) -> tuple[str, str, dict[str, object]]:
    if job == "page":
        dice = random.Random(1)
        words = [dice.randbytes(dice.randint(1, 5)).hex() for _ in range(5000)]
        paragraphs = (" ".join(dice.choices(words, k=70)) for _ in range(amount * 2))
        return "web", "fetch", {"url": site.put("/page", article("Page", *paragraphs))}
    if job == "picture":
        side = int((amount * 1e6) ** 0.5)
        noise = Image.effect_noise((side // 8, side // 8), 40).convert("RGB")
        noise.resize((side, side)).save(bot.workspace / "in.jpg")
        return "media", "convert", {"path": "in.jpg", "to": "out.jpg", "width": 1600}
    if job == "speech":
        bot.gm.script(media("audio/wav", tone("WAV", amount)))
        return "media", "speak", {"text": "Good morning."}
    with (bot.workspace / "in.ogg").open("wb") as recording:
        recording.write(OGG)
        recording.truncate(amount * 10**6)
    return "media", "transcribe", {"path": "in.ogg"}


async def measure(job: str, amount: int, folder: Path) -> str:
    async with FakeTelegram() as tg, FakeGemini() as gm, Site() as site:
        bot = await World(tg, gm, folder).start(LOCALGEM_ALLOW_HOSTS=f"127.0.0.1:{site.port}")
        await bot.exchange("hi")
        skill, action, params = prepare(job, amount, bot, site)
        memory, finished, pause = [psutil.Process().memory_info().rss], threading.Event(), 0.0

        def watch() -> None:
            while not finished.wait(0.005):
                memory.append(psutil.Process().memory_info().rss)

        threading.Thread(target=watch).start()
        start, running = time.perf_counter(), asyncio.create_task(bot.run(skill, action, **params))
        while not running.done():
            before = time.perf_counter()
            await asyncio.sleep(0.002)
            pause = max(pause, time.perf_counter() - before)
        elapsed = time.perf_counter() - start
        finished.set()
        await bot.stop()
    call = running.result()[0]
    assert call.state == "confirmed", call.result
    return f"{elapsed:8.2f}{(max(memory) - memory[0]) / 1e6:8.0f}{pause * 1000:10.0f}"


async def main() -> None:
    if sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
            figures = await measure(sys.argv[1], int(sys.argv[2]), Path(folder))
        print(figures)
        return
    print(f"{'first use':<30}{'s':>8}{'MB':>8}{'pause, ms':>10}")
    for job, (unit, amounts) in JOBS.items():
        for amount in amounts:
            print(f"{f'{job}, {amount} {unit}':<30}", end="", flush=True)
            command = (sys.executable, "-m", "benchmarks.media", job, str(amount))
            await (await asyncio.create_subprocess_exec(*command)).wait()


if __name__ == "__main__":
    asyncio.run(main())
