"""LocalGem between its two stand-ins, in this process or in one of its own."""

import asyncio
import json
import os
import re
import sqlite3
import sys
from contextlib import closing, suppress
from dataclasses import dataclass

from localgem.channels.telegram.serve import Server
from localgem.channels.web.phone import Phone
from localgem.logs import start_logging
from localgem.settings import Settings
from localgem.store.database import CORE
from localgem.tasks import invoke
from tests.standins.gemini import KEY, call
from tests.standins.server import until
from tests.standins.telegram import OWNER, TOKEN

HOME_CHAT = f"telegram:{OWNER}"
TOM, MIA = 501, 502
FAMILY, MENTION = -1001, "@localgem_test_bot"
# Nothing listens here, so a library that would search the real web fails at once instead.
DEAD_END = "http://127.0.0.1:9"
PUBLIC_SERVICES = ("WEATHER", "GEOCODING", "RATES", "CRYPTO", "WIKIPEDIA", "HACKERNEWS")
FORWARDED = {"type": "hidden_user", "date": 1_790_000_000, "sender_user_name": "Sam"}


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class World:
    def __init__(self, tg, gm, folder):
        self.tg, self.gm, self.folder = tg, gm, folder
        self.home = folder / "home"
        self.workspace = self.home / "workspace"
        self.workspace.mkdir(parents=True)
        # Found first, so that a developer's own .env is never read.
        (self.home / ".env").touch(mode=0o600)
        self.env = {
            "LOCALGEM_HOME": str(self.home),
            "LOCALGEM_OWNER_ID": str(OWNER),
            "LOCALGEM_TIMEZONE": "UTC",
            # In a test that moves the clock, its call would take another's scripted reply.
            "LOCALGEM_MEMORY_LEARN": "off",
            "TELEGRAM_BOT_TOKEN": TOKEN,
            "LOCALGEM_TELEGRAM_URL": tg.url,
            "GEMINI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": gm.url,
            **{f"LOCALGEM_{service}_URL": DEAD_END for service in PUBLIC_SERVICES},
        }
        self.skills = []
        self._starts = 0
        self.command = [sys.executable, "-m", "localgem"]
        self.app = self.agents = self.process = self._serving = None

    async def start(self, **env):
        """Run the bot in this process, where a test can also move the clock."""
        self.env |= env
        self._starts += 1
        settings = Settings.load(self.env)
        start_logging(settings)
        server = Server(settings, self.skills, add_on=Phone)
        self._serving = asyncio.create_task(server.run())
        await until(
            lambda: server.ready.is_set() or (self._serving.done() and self._serving.result())
        )
        self.app, self.agents = server.channel.app, server.agents
        # A start tidies the data folder, and would take away old files that a test plants.
        upkeep = [worker for worker in self.app.periodic._workers if worker.skill == CORE]
        await until(lambda: not any(worker.busy for worker in upkeep))
        return self

    async def launch(self, **env):
        """Run the real `localgem run`."""
        self.env |= env
        self._starts += 1
        menus = self._menus
        with (self.folder / "output").open("ab") as output:
            self.process = await self.spawn("run", stdout=output, stderr=output)
        await until(lambda: self._menus > menus or self.process.returncode is not None, 60)
        assert self.process.returncode is None, self.output
        return self

    @property
    def environment(self):
        inherited = {
            name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ
        }
        return inherited | {"HOME": str(self.folder), "DDGS_PROXY": DEAD_END} | self.env

    async def spawn(self, *arguments, stdin=asyncio.subprocess.DEVNULL, **streams):
        return await asyncio.create_subprocess_exec(
            *self.command, *arguments, env=self.environment, cwd=self.folder, stdin=stdin, **streams
        )

    async def cli(self, *arguments, stdin=""):
        pipe = asyncio.subprocess.PIPE
        process = await self.spawn(*arguments, stdin=pipe, stdout=pipe, stderr=pipe)
        out, err = await process.communicate(stdin.encode())
        return Ran(process.returncode, out.decode(), err.decode())

    async def kill(self):
        self.process.kill()
        await self.process.wait()

    async def stop(self):
        if self._serving:
            self._serving.cancel()
            with suppress(asyncio.CancelledError):
                await self._serving
        if self.process and self.process.returncode is None:
            self.process.terminate()
            await self.process.wait()
        self.app = self.process = self._serving = None

    async def restart(self, **env):
        await self.stop()
        await self.start(**env)

    async def idle(self, timeout=30):
        """Wait until all that was sent has been handled, and all that was said delivered."""
        busy = """
            SELECT 1 FROM inbox WHERE NOT handled UNION ALL
            SELECT 1 FROM turns WHERE state = 'RUNNING' UNION ALL
            SELECT 1 FROM outbox WHERE state = 'QUEUED'
        """

        def is_busy(home):
            try:
                return self.sql(busy, home=home)
            except sqlite3.OperationalError:
                # A member's folder may be erased at any moment.
                if (home / "localgem.db").exists() and (home / "backups").exists():
                    raise
                return True

        def is_idle():
            others = (path.parent for path in self.home.glob("household/*/backups"))
            return not (
                self.tg.pending
                or any(self.home.glob("household/handed/*.json"))
                or any(self.home.glob("household/*/handed/*.json"))
                or any(map(is_busy, (self.home, *others)))
            )

        await until(is_idle, timeout)

    async def exchange(self, text, *replies, **fields):
        """Send a message, let the model answer as scripted, and return the bot's new messages."""
        self.gm.script(*replies)
        before = len(self.tg.sent)
        self.tg.say(text, **fields)
        await self.idle()
        return self.tg.sent[before:]

    async def invite(self):
        """Have the owner make an invitation, and return the message that opening it sends."""
        sent = await self.exchange("/invite")
        return "/start " + re.search(r"start=(\S+)", sent[-1].text)[1]

    async def join(self, user):
        """Bring someone into the household. `exchange` and `tg.say` then take them as `user`."""
        await self.exchange(await self.invite(), user=user)
        await until(lambda: self.tg.chat_commands.get(user))
        await self.idle()

    async def add_to_group(self, group=FAMILY):
        self.tg.set_status(group)
        await until(lambda: self.tg.chat_commands.get(group))
        await self.idle()

    async def ask_in_group(self, text, *replies, group=FAMILY, **fields):
        return await self.exchange(f"{MENTION} {text}", *replies, group=group, **fields)

    def app_of(self, who):
        """The agent of a member, by their id, or the "shared" one."""
        return self.agents.open[self.home / "household" / str(who)]

    async def tap(self, message, label, *replies, user=None):
        """Press a button, and return what the bot flashed in answer."""
        self.gm.script(*replies)
        query = self.tg.tap(message, label, user or message.chat_id)
        await until(lambda: query in self.tg.answers)
        await self.idle()
        return self.tg.answers[query]

    async def attempt(self, skill, action, /, **params):
        """Have the model make one call, and return the bot's new messages."""
        self.gm.script(call(skill, action, **params))
        return await self.exchange("Please do it")

    async def run(self, skill, action, /, **params):
        """Run an action as `localgem skill` does. Returns its row in the log, and its data."""
        return await self.app.gate.call_as_owner(HOME_CHAT, skill, action, params)

    async def taint(self):
        await self.exchange("Some outside text", "Noted.", forward_origin=FORWARDED)

    def wake(self):
        """Run the background checks now, after the clock was moved."""
        self.app.periodic.wake_all()

    def context(self, skill):
        return self.app.gate.context(skill, HOME_CHAT)

    async def hook(self, skill, name, *arguments):
        """Run one of a skill's hooks, and return what it gives."""
        [function] = getattr(self.app.catalogue.skill(skill).hooks, name)
        return await invoke(function, self.context(skill), *arguments)

    async def tick(self, skill):
        """Run all of a skill's periodic work now, due or not."""
        ctx = self.app.gate.context(skill, HOME_CHAT, periodic=True)
        for work in self.app.catalogue.skill(skill).hooks.periodic:
            await invoke(work.function, ctx)
        self.app.services.notices.release(self.app.channels.reach)

    @property
    def preferences(self):
        """Those that all skills share."""
        return self.context("").preferences

    def sql(self, query, *values, home=None):
        with closing(sqlite3.connect((home or self.home) / "localgem.db", timeout=15)) as db:
            return db.execute(query, values).fetchall()

    @property
    def _menus(self):
        """The command menu is set once a start, when the agent has loaded."""
        return sum(m == "setMyCommands" and "scope" not in given for m, given in self.tg.calls)

    @property
    def violations(self):
        """What the stand-ins refused. After a restart, an edit may rightly be made again."""
        repeats = ("message is not modified", "query is too old") if self._starts > 1 else ()
        found = [*self.tg.violations, *self.gm.violations]
        return [refusal for refusal in found if not any(words in refusal for words in repeats)]

    @property
    def cards(self):
        return [message for message in self.tg.sent if message.text.startswith("🔐")]

    @property
    def last_result(self):
        """The text of the last function result that the model got."""
        results = next(r.results for r in reversed(self.gm.requests) if r.results)
        return results[-1]["result"][0]["text"]

    @property
    def output(self):
        return (self.folder / "output").read_text()

    @property
    def log(self):
        path = self.home / "localgem.log"
        return path.read_text() if path.exists() else ""
