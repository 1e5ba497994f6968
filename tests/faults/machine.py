"""The owner's computer and its line, with the faults that they can have."""

import asyncio
import multiprocessing
import os
import subprocess
import time
from collections import Counter
from contextlib import asynccontextmanager, suppress

import psutil

from tests.faults import process
from tests.standins.gemini import FakeGemini, cut_stream, overloaded
from tests.standins.telegram import FakeTelegram
from tests.world import World

HOUR = 3600
LINE_FAULTS = {
    "Telegram reset": "reset",
    "Telegram reset after accepting": "drop",
    "Telegram hung": "hang",
    "Telegram hung after accepting": "swallow",
}
FUSED = {"kill": process.KILL, "full disk": process.FILL, "clock jump": process.JUMP}
AMOUNTS = {
    "kill": (0,),
    "full disk": (0, 0, 8192, 40_000, 150_000),
    "clock jump": (-72 * HOUR, -HOUR, -90, 90, 2 * HOUR, 30 * HOUR, 72 * HOUR),
}
MODEL_FAULTS = ("Gemini reset", "Gemini cut mid-answer", "Gemini hung", "Gemini overloaded")


class CannotMount(Exception):
    pass


class UnreliableTelegram(FakeTelegram):
    def __init__(self, injected):
        super().__init__()
        # The fault, or None, for each of the next requests.
        self.coming, self._injected = [], injected

    def _next_fault(self, method, params):
        if method != "sendChatAction" and self.coming and (fault := self.coming.pop(0)):
            self._injected[fault] += 1
            return LINE_FAULTS[fault]
        return None


class UnreliableGemini(FakeGemini):
    def __init__(self, injected):
        super().__init__()
        self.coming, self._injected = [], injected

    async def _next_reply(self, request):
        if not self.coming or not (fault := self.coming.pop(0)):
            return await super()._next_reply(request)
        self._injected[fault] += 1
        if fault == "Gemini hung":
            await asyncio.Future()
        if fault == "Gemini reset":
            raise ConnectionResetError
        return overloaded() if fault == "Gemini overloaded" else cut_stream("Let me")


class Machine:
    """The data folder is a small disk of its own, and `documents` is on another."""

    def __init__(self, world, injected, rng, plant):
        self.world, self.injected, self._rng, self._plant = world, injected, rng, plant
        self.documents, self._ballast = world.folder / "documents", world.home / "ballast"
        self.documents.mkdir()
        world.env["LOCALGEM_FOLDERS"] = str(self.documents)
        self._forks = multiprocessing.get_context("forkserver")
        self._forks.set_forkserver_preload([process.__name__, "tests.faults.owner"])
        self._dials = self._forks.RawValue(process.Dials)
        self._process, self._armed, self._last_seen = None, "", None

    @property
    def true_time(self):
        return time.time() + self._dials.skipped

    @property
    def clock(self):
        return self.true_time + self._dials.wrong_by

    def start(self):
        world = self.world
        arguments = self._dials, world.environment, world.folder, self._ballast, self._plant
        self._process = self._forks.Process(target=process.run, args=arguments)
        self._process.start()

    async def stop(self):
        if self._process and self._process.is_alive():
            self._process.kill()
            await asyncio.to_thread(self._process.join)

    def arm(self, fault, steps):
        """Set a fault for some moment of the work that is coming, which takes about `steps`."""
        rng, dials = self._rng, self._dials
        if fault not in FUSED:
            line = self.world.tg if fault in LINE_FAULTS else self.world.gm
            spared = rng.randrange(6 if fault in LINE_FAULTS else 2)
            line.coming += [None] * spared + [fault] * rng.choice((1, 1, 2, 4))
        elif not self._is_armed():
            dials.fuse = dials.steps + rng.randint(1, steps)
            dials.amount = rng.choice(AMOUNTS[fault])
            dials.fault, self._armed = FUSED[fault], fault

    def calm(self):
        """No more faults."""
        self._is_armed()
        self._dials.fault, self._armed = 0, ""
        self.world.tg.coming.clear()
        self.world.gm.coming.clear()
        self.put_right()

    def free_disk(self):
        self._ballast.unlink(missing_ok=True)

    def put_right(self):
        self.free_disk()
        self._dials.wrong_by = 0
        self.skip(0)

    def skip(self, seconds):
        """Let time pass, for timeouts as for reminders."""
        self._dials.skipped += seconds
        with suppress(ProcessLookupError):
            os.kill(self._process.pid, process.CLOCK_MOVED)

    def supervise(self):
        """Start it again if it has ended, as a service manager does."""
        if not self._process.is_alive():
            code = self._process.exitcode
            assert code < 0 or self._ballast.exists(), f"It exited with {code}"
            if code >= 0:
                self.injected["starts that failed on a full disk"] += 1
                self.free_disk()
            self.start()

    def is_idle(self):
        """Whether it has only waited since the last look, however busy this computer is."""
        world, before, self._last_seen = self.world, self._last_seen, None
        with suppress(psutil.Error, OSError):
            bot = psutil.Process(self._process.pid)
            theirs = _threads(bot.children(recursive=True))
            # They are read one after another, so work can pass between them unseen. The bot's
            # threads wake for timers, but a child's that has woken since the last look has worked.
            wakings = {thread.pid: thread.num_ctx_switches() for thread in theirs}
            if all(t.status() == psutil.STATUS_SLEEPING for t in theirs + _threads([bot])):
                steps = self._dials.steps
                self._last_seen = steps, len(world.tg.calls), len(world.gm.requests), wakings
                return self._last_seen == before
        return False

    def _is_armed(self):
        if self._armed and not self._dials.fault:
            self.injected[self._armed] += 1
            self._armed = ""
        return bool(self._armed)


def _threads(processes):
    return [psutil.Process(thread.id) for each in processes for thread in each.threads()]


@asynccontextmanager
async def machine_in(folder, rng, plant=None):
    injected = Counter()
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder / "home"]
    (folder / "home").mkdir(parents=True)
    if subprocess.run(mount, capture_output=True).returncode:
        raise CannotMount(
            "A disk that can fill up needs the right to mount one. Try `unshare -Urm`."
        )
    try:
        async with UnreliableTelegram(injected) as tg, UnreliableGemini(injected) as gm:
            machine = Machine(World(tg, gm, folder), injected, rng, plant)
            try:
                yield machine
            finally:
                await machine.stop()
    finally:
        subprocess.run(["umount", "--lazy", folder / "home"], check=True)
