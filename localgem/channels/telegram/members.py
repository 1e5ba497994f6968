"""The household behind the one bot: who gets each update, and running everyone's agent."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

from telegram import Bot
from telegram.error import TelegramError

from localgem.app import Agents
from localgem.channels.telegram.bot import NO_PREVIEW
from localgem.channels.telegram.groups import Groups
from localgem.channels.telegram.line import Line
from localgem.errors import explain, is_storage_failure
from localgem.household import Household
from localgem.household.roster import Member, Roster
from localgem.language import Language, code_of, tr
from localgem.settings import Settings
from localgem.store.tables import Json
from localgem.tasks import Tasks

logger = logging.getLogger(__name__)

GLANCE = 2
# Between one agent's start and the next, so that the owner's messages need not wait for them all.
BREATH = 0.2
RETRY = 60


class Members:
    def __init__(
        self,
        agents: Agents,
        roster: Roster,
        bot: Bot,
        owner: Line,
        line: Callable[[Settings], Line],
    ) -> None:
        self._agents, self._roster, self._bot = agents, roster, bot
        self._owner, self._new_line = owner, line
        self._tasks = Tasks()
        self._groups = Groups(agents, roster, bot, self._tasks)
        self._lines: dict[int, Line] = {}
        self._running: dict[int, asyncio.Task[None]] = {}
        self._sharing: asyncio.Task[None] | None = None

    async def run(self) -> None:
        """Keep what runs in step with the roster."""
        try:
            while True:
                try:
                    await self._follow_roster()
                except Exception as error:  # noqa: BLE001 - the next glance tries again
                    logger.info("Could not look after the household: %s", explain(error))
                await asyncio.sleep(GLANCE)
        finally:
            await self._tasks.close()

    async def store(self, updates: list[Json]) -> None:
        """Give each member theirs. The owner's agent gets the rest, and turns strangers away."""
        theirs: dict[int, list[Json]] = defaultdict(list)
        rest = []
        for raw in await self._groups.take(updates):
            if member := self._member_of(raw):
                theirs[member].append(raw)
            # A bare number, since a gap in the numbers stands for an update that was lost.
            rest.append({"update_id": raw["update_id"]} if member else raw)
        self._share()
        await self._owner.store(rest)
        await asyncio.gather(*(self._store_for(*pair) for pair in theirs.items()))

    async def _follow_roster(self) -> None:
        self._share()
        await self._groups.tidy()
        for member in self._roster.members:
            if member.id not in self._lines:
                await asyncio.sleep(BREATH)
                self._line(member.id)
            if not member.announced:
                self._announce(member)

    def _member_of(self, raw: Json) -> int | None:
        """The member whose private chat it comes from, who may be joining with this very one."""
        user, chat = sender_of(raw)
        # A guest's message comes from any chat, and is answered in its sender's own.
        chat = user.get("id") if "guest_message" in raw else chat
        if not user or user.get("id") != chat or chat == self._roster.record.owner:
            return None
        known = {member.id: member for member in self._roster.record.members}
        if chat not in known:
            return chat if self._join(user, raw.get("message", {}).get("text", "")) else None
        return None if known[chat].parting else chat

    def _join(self, user: Json, text: str) -> bool:
        code = text.removeprefix("/start ")
        if self._roster.join(code, user["id"], user.get("first_name", "")):
            self._announce(self._roster.members[-1])
            return True
        if self._roster.was_issued(code):
            with Language(code_of(user.get("language_code", "")) or "en").spoken():
                said = tr("This invitation has expired or was already used. Ask for a new one.")
            self._tasks.spawn(self._tell_stranger(user["id"], said))
        return False

    async def _tell_stranger(self, chat: int, text: str) -> None:
        with suppress(TelegramError):
            await self._bot.send_message(chat, text, link_preview_options=NO_PREVIEW)

    def _announce(self, member: Member) -> None:
        household = Household(self._roster.settings_of(member.id), self._agents)
        household.hand(household.people[0], "core.joined", str(member.joined))
        self._roster.change(member.id, announced=True)

    async def _store_for(self, member_id: int, updates: list[Json]) -> None:
        """Only a full disk, which is everyone's, may leave the batch with Telegram."""
        line = self._line(member_id)
        try:
            await line.store(updates)
        except Exception as error:
            if is_storage_failure(error):
                raise
            logger.info("A member's messages must wait: %s", explain(error))
            line.rescue.set_aside(updates)

    def _share(self) -> None:
        if self._sharing is None and self._roster.people:
            self._sharing = self._tasks.spawn(self._run_shared())

    def _line(self, member_id: int) -> Line:
        """Started now, if it is not running yet."""
        if member_id not in self._lines:
            self._lines[member_id] = self._new_line(self._roster.settings_of(member_id))
            self._running[member_id] = self._tasks.spawn(self._run_member(member_id))
        return self._lines[member_id]

    async def _run_member(self, member_id: int) -> None:
        while True:
            try:
                await self._lines[member_id].run()
            except Exception as error:  # noqa: BLE001 - it must stop nobody else
                logger.warning("A member's agent could not start. %s", explain(error))
            await asyncio.sleep(RETRY)
            self._lines[member_id] = self._new_line(self._roster.settings_of(member_id))

    async def _run_shared(self) -> None:
        async with AsyncExitStack() as running:
            app = self._agents.shared()
            running.push_async_callback(app.close)
            self._groups.channel_of(app)
            app.start()
            await asyncio.Future()


def sender_of(raw: Json) -> tuple[Json, Any]:
    """Who an update is from, and the id of the chat that it happened in, if any."""
    event: Json = next((value for value in raw.values() if isinstance(value, dict)), {})
    return event.get("from") or {}, (event.get("message") or event).get("chat", {}).get("id")
