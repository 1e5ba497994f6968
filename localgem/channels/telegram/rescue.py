"""The offer to go back to a backup. It works with no database, so every update passes here."""

import asyncio
import gc
import json
import logging
import secrets
from contextlib import suppress
from typing import Any

from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup
from telegram.error import TelegramError

from localgem.channels.telegram.bot import insist
from localgem.channels.telegram.poller import Receiver
from localgem.errors import Damaged, explain, is_damage
from localgem.formatting import moment
from localgem.language import ENGLISH, Language, english, tr, tr_later
from localgem.settings import Settings
from localgem.store import backups, restoring
from localgem.tasks import Tasks

logger = logging.getLogger(__name__)

TROUBLE = tr_later(
    "⚠️ My records on the computer are damaged, so I may miss reminders and messages. "
    "Your files are untouched."
)
GO_BACK = tr_later("I can go back to my backup of {time}. I would forget what happened since then.")
AFRESH = tr_later(
    "I have no backup to go back to. I can start afresh, with no memory, lists or reminders. "
    "If you made a backup yourself, run this on the computer instead: localgem restore FILE"
)
KEPT = tr_later("The damaged file is kept either way.")
TAP = "restore:"


class Rescue:
    def __init__(self, settings: Settings, bot: Bot) -> None:
        self._settings, self._bot, self._home = settings, bot, settings.home
        self.language = Language()
        self.tasks = Tasks(self.language, private=not settings.is_owners)
        self._agent: Receiver | None = None
        self._offering: asyncio.Task[None] | None = None
        self._backup: backups.Backup | None = None
        # New for each offer's lifetime, so that an old button cannot take back a sound database.
        self._button = TAP + secrets.token_hex(8)
        self._accepted = asyncio.Event()
        self._held = self._home / backups.FOLDER / "held.jsonl"

    @property
    def owner(self) -> int | None:
        limits = backups.read_ledger(self._home).get("limits", {})
        return self._settings.owner_id or limits.get(backups.OWNER)

    async def attach(self, agent: Receiver) -> None:
        """Pass updates on to the agent, first those that came while nothing could be stored."""
        self._agent = agent
        if self._held.exists():
            held = []
            for line in self._held.read_text().splitlines():
                with suppress(ValueError):  # torn by a kill, so Telegram sends it again
                    held.append(json.loads(line))
            await agent.store(held)
            self._held.unlink()

    def on_damage(self) -> None:
        if self._offering is None:
            logger.warning(english(str(Damaged())))
            self.language.code = backups.read_ledger(self._home).get("language", ENGLISH)
            self._offer()

    async def wait_for_tap(self) -> None:
        await self._accepted.wait()
        self._agent = None

    async def go_back(self) -> str:
        """Once the agent is closed. Returns what to tell the owner, unless it failed."""
        # A start that failed midway leaves the file open, and Windows would not move it.
        gc.collect()
        try:
            restored = await asyncio.to_thread(restoring.go_back, self._home, self._backup)
        except Exception as error:  # noqa: BLE001 - the offer stands, and is made again
            self.alert(tr("I couldn't go back. {reason}", reason=explain(error)))
            return ""
        finally:
            if self._offering:
                self._offering.cancel()
            self._offering = self._backup = None
            self._button = TAP + secrets.token_hex(8)
            self._accepted.clear()
        return restored.describe(self._settings.zone)

    async def store(self, updates: list[dict[str, Any]]) -> None:
        with self.language.spoken():
            others = [raw for raw in updates if not self._takes(raw.get("callback_query") or {})]
        # What the agent did now would be forgotten on going back. With no backup, it does its best.
        if self._agent and not (self._accepted.is_set() or self._backup):
            try:
                await self._agent.store(others)
                return
            except Exception as error:
                if not is_damage(error):
                    raise
        with self.language.spoken():
            await self._hold(others)

    def alert(self, text: str) -> None:
        if self._agent:
            self._agent.alert(text)
        elif owner := self.owner:
            with self.language.spoken():
                self.tasks.spawn(insist(self._bot, owner, f"⚠️ {tr(text)}"))

    def set_aside(self, updates: list[dict[str, Any]]) -> bool:
        """Keep the owner's messages for the agent's next start. Says whether there were any."""
        owner = self.owner
        owners = [u for u in updates if u.get("message", {}).get("from", {}).get("id") == owner]
        if owners:
            backups.make_folder(self._home)
            with self._held.open("a") as file:
                file.writelines(f"\n{json.dumps(update)}" for update in owners)
        return bool(owners)

    async def _hold(self, updates: list[dict[str, Any]]) -> None:
        """Set the owner's messages aside, since the tap can be fetched only after them."""
        for tap in filter(None, (update.get("callback_query") for update in updates)):
            self.tasks.spawn(
                self._answer(tap["id"], tr("My records are damaged. See my offer first."))
            )
        offered = self._accepted.is_set() or (self._offering and not self._offering.done())
        if self.set_aside(updates) and not offered:
            self._offer(tr("I'll answer your message once that is settled."))

    def _takes(self, tap: dict[str, Any]) -> bool:
        if not tap.get("data", "").startswith(TAP) or tap["from"]["id"] != self.owner:
            return False
        current = tap["data"] == self._button
        if current:
            self._accepted.set()
        self.tasks.spawn(
            self._answer(tap["id"], tr("On it.") if current else tr("This offer has ended."))
        )
        return True

    async def _answer(self, query_id: str, text: str) -> None:
        with suppress(TelegramError):
            await self._bot.answer_callback_query(query_id, text)

    def _offer(self, closing: str = "") -> None:
        self._offering = self.tasks.spawn(self._send_offer(closing))

    async def _send_offer(self, closing: str) -> None:
        self._backup = backup = await asyncio.to_thread(backups.newest_good, self._home)
        offer = tr(GO_BACK, time=moment(backup.at, self._settings.zone)) if backup else tr(AFRESH)
        key = InlineKeyboardButton(
            tr("Go back") if backup else tr("Start afresh"), callback_data=self._button
        )
        if owner := self.owner:
            text = f"{tr(TROUBLE)}\n\n{offer} {tr(KEPT)} {closing}".strip()
            await insist(self._bot, owner, text, InlineKeyboardMarkup([[key]]))
