"""Starting the bot. It listens first, and loads the agent while Telegram holds the poll open."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack, suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn

from localgem.channels.telegram.bot import make_bot
from localgem.channels.telegram.poller import Poller
from localgem.settings import Settings
from localgem.tasks import until_one_ends

if TYPE_CHECKING:
    from localgem.app import Agents, App
    from localgem.channels.telegram.channel import Telegram
    from localgem.channels.telegram.line import AddOn, Line
    from localgem.channels.telegram.members import Members
    from localgem.skill import Skill

# Loading would slow the first request down, but must not wait long for a slow network.
HEAD_START = 0.15
# Ends a start that is only being tried, before it has taken a message or done any work.
Trial = Callable[["App"], NoReturn]


class Server:
    agents: "Agents"
    _owner: "Line"

    def __init__(
        self,
        settings: Settings,
        extra_skills: "Iterable[Skill]" = (),
        trial: Trial | None = None,
        add_on: "AddOn" = lambda *_: None,
    ) -> None:
        self._settings, self._extra_skills, self._trial = settings, extra_skills, trial
        self._add_on = add_on
        self._bot = make_bot(settings)
        self._poller = Poller(self._bot)
        self._household: asyncio.Future[Members] = asyncio.Future()
        self.ready = asyncio.Event()

    async def run(self) -> None:
        """Serve until cancelled."""
        polling = asyncio.create_task(self._poller.run())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._poller.listening.wait(), HEAD_START)
            await asyncio.to_thread(import_module, "localgem.channels.telegram.line")
            await until_one_ends(asyncio.wait_for(polling, None), self._serve())
        finally:
            polling.cancel()
            await self._bot.request.shutdown()

    @property
    def channel(self) -> "Telegram":
        """The owner's."""
        return self._owner.channel

    async def store(self, updates: list[dict[str, Any]]) -> None:
        if any(raw.get("my_chat_member", {}).get("chat", {}).get("id", 0) < 0 for raw in updates):
            # A group may be added before anyone is invited.
            await self._owner.tried.wait()
            self.agents.start_roster()
        await (self._members() or self._owner).store(updates)

    def alert(self, text: str) -> None:
        self._owner.rescue.alert(text)

    async def _serve(self) -> None:
        from localgem.app import Agents
        from localgem.channels.telegram.line import Line

        self.agents = Agents(self._settings, self._extra_skills)
        self._line = partial(Line, self.agents, self._bot, self._poller, self._add_on)
        self._owner = self._line(self._settings, self.ready)
        if self._trial:
            await self._poller.listening.wait()
            self.agents.try_others()
            self._trial(self._owner.start(AsyncExitStack()))
        self._poller.receiver.set_result(self)
        try:
            await until_one_ends(self._owner.run(), self._serve_members())
        finally:
            await self.agents.close()

    async def _serve_members(self) -> None:
        """After the owner's start, which they must not slow down."""
        await self._owner.tried.wait()
        self._members()
        await (await self._household).run()

    def _members(self) -> "Members | None":
        """Loaded only once someone has been invited."""
        if not self._household.done() and (roster := self.agents.roster):
            from localgem.channels.telegram.members import Members

            members = Members(self.agents, roster, self._bot, self._owner, self._line)
            self._household.set_result(members)
        return self._household.result() if self._household.done() else None
