"""The household behind the one bot: who gets each update, and running everyone's agent."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import Any

from telegram import Bot
from telegram.error import TelegramError

from localgem.app import Agents
from localgem.channels.telegram.bot import NO_PREVIEW
from localgem.channels.telegram.groups import Groups
from localgem.channels.telegram.line import Line
from localgem.channels.telegram.parting import see_out
from localgem.errors import explain, is_damage, is_storage_failure
from localgem.formatting import MINUTE
from localgem.household import Household
from localgem.household.roster import Member, Roster
from localgem.language import ENGLISH, Language, code_of, tr, tr_later
from localgem.settings import Settings
from localgem.store import backups, restoring
from localgem.store.tables import Json, now
from localgem.tasks import Tasks

logger = logging.getLogger(__name__)

# The roster may also be changed from a terminal.
GLANCE = 5
# Between one agent's start and the next, so that the owner's messages need not wait for them all.
BREATH = 0.2
RETRY = MINUTE
EXPIRED = tr_later("This invitation has expired or was already used. Ask for a new one.")
KEPT = tr_later(
    "⚠️ Something is wrong with your records on the computer. I've kept your message, and will "
    "answer it once that is put right. Please tell the computer's owner."
)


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
        self._tasks = Tasks(private=True)
        self._groups = Groups(agents, roster, bot, self._tasks)
        self._lines: dict[int, Line] = {}
        # What runs each member's agent, what sees them out, and what runs the shared agent.
        self._running: dict[int, asyncio.Task[None]] = {}
        self._leaving: dict[int, asyncio.Task[None]] = {}
        self._sharing: asyncio.Task[None] | None = None

    async def run(self) -> None:
        """Keep what runs in step with the roster."""
        try:
            await self._let_the_owner_go_first()
            while True:
                try:
                    await self._follow_roster()
                except Exception as error:  # noqa: BLE001 - the next glance tries again
                    logger.info("Could not look after the household: %s", explain(error))
                with suppress(TimeoutError):
                    async with asyncio.timeout(GLANCE):
                        await self._agents.woken.take()
        finally:
            await self._tasks.close(grace=None)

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

    async def _let_the_owner_go_first(self) -> None:
        """A member who writes meanwhile is started at once."""
        with suppress(Exception):
            await self._agents.transport.connection()
        await asyncio.sleep(BREATH)

    async def _follow_roster(self) -> None:
        self._share()
        for member in self._roster.record.members:
            if member.parting and member.id not in self._leaving:
                self._leaving[member.id] = self._tasks.spawn(self._see_out(member))
        while waiting := [m for m in self._roster.members if m.id not in self._lines]:
            self._line(waiting[0].id)
            await asyncio.sleep(BREATH)
        for member in self._roster.members:
            if not member.announced:
                self._announce(member)
        await self._groups.tidy()
        if self._roster.record.gone:
            await asyncio.to_thread(self._roster.erase_remains)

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
        code, language = text.removeprefix("/start "), code_of(user.get("language_code", ""))
        if self._roster.join(code, user["id"], user.get("first_name", ""), language):
            self._announce(self._roster.members[-1])
            return True
        if self._roster.was_issued(code):
            self._tasks.spawn(self._tell(user["id"], language, EXPIRED))
        return False

    async def _tell(self, chat: int, language: str, text: str) -> None:
        """For someone who has no agent to say it."""
        with suppress(TelegramError), Language(language or ENGLISH).spoken():
            await self._bot.send_message(chat, tr(text), link_preview_options=NO_PREVIEW)

    def _announce(self, member: Member) -> None:
        household = Household(self._roster.settings_of(member.id), self._agents)
        household.hand(self._roster.owner, "core.joined", str(member.joined))
        self._roster.change(member.id, announced=True)

    async def _store_for(self, member_id: int, updates: list[Json]) -> None:
        """Only a full disk, which is everyone's, may leave the batch with Telegram."""
        # They may have been removed while the owner's were stored.
        if not (member := next((m for m in self._roster.members if m.id == member_id), None)):
            return
        line = self._line(member_id)
        with self._tasks.entered():
            try:
                await line.store(updates)
            except Exception as error:
                if is_storage_failure(error):
                    raise
                logger.info("A member's messages must wait: %s", explain(error))
                if line.rescue.set_aside(updates):
                    self._tasks.spawn(self._tell(member_id, member.language, KEPT))

    def _share(self) -> None:
        if self._sharing is None and self._roster.people:
            self._sharing = self._tasks.spawn(self._keep_shared())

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

    async def _see_out(self, member: Member) -> None:
        try:
            if app := self._agents.open.get(self._roster.folder / str(member.id)):
                member = replace(member, language=app.services.language.code)
                self._roster.change(member.id, language=member.language)
            if running := self._running.get(member.id):
                running.cancel()
                await asyncio.wait([running])
                del self._running[member.id]
                # Or a store would wait for a start that never comes.
                self._lines.pop(member.id).tried.set()
            with Language(member.language or ENGLISH).spoken():
                while not await see_out(self._bot, self._agents, self._roster, member):
                    await asyncio.sleep(RETRY)
            self._agents.wake(self._roster.owner)
        finally:
            del self._leaving[member.id]

    async def _keep_shared(self) -> None:
        """Nobody can be asked for it, so when it is damaged it goes back to a backup by itself."""
        while True:
            try:
                try:
                    await self._run_shared()
                except Exception as error:
                    if not is_damage(error):
                        raise
                await self._restore_shared()
            except Exception as error:  # noqa: BLE001 - it must stop nobody else
                logger.warning("The shared agent could not start. %s", explain(error))
                await asyncio.sleep(RETRY)

    async def _run_shared(self) -> None:
        """Until it finds damage."""
        damaged = asyncio.Event()
        async with AsyncExitStack() as running:
            app = self._agents.shared()
            running.push_async_callback(app.close)
            self._groups.channel_of(app)
            app.start(damaged.set)
            await damaged.wait()

    async def _restore_shared(self) -> None:
        home = self._roster.shared_home
        with self._agents.keeping_closed(home):
            backup = await asyncio.to_thread(backups.newest_good, home)
            await asyncio.to_thread(restoring.go_back, home, backup)
        household = Household(self._roster.settings_of(None), self._agents)
        for person in household.people:
            household.hand(person, "members.shared_restored", str(now()), at=backup and backup.at)


def sender_of(raw: Json) -> tuple[Json, Any]:
    """Who an update is from, and the id of the chat that it happened in, if any."""
    event: Json = next((value for value in raw.values() if isinstance(value, dict)), {})
    return event.get("from") or {}, (event.get("message") or event).get("chat", {}).get("id")
