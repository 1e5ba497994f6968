"""The bot: the agent, reached through Telegram."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from telegram import Bot, BotCommand, BotCommandScopeChat, Update
from telegram.error import BadRequest, TelegramError

from localgem.agent.groups import bring_home
from localgem.app import App
from localgem.channels.telegram.bot import insist, pause_after
from localgem.channels.telegram.drafts import Drafts
from localgem.channels.telegram.mentions import author_of, guest_answer, is_relayed, request_in
from localgem.channels.telegram.pairing import Pairing, start_link
from localgem.channels.telegram.poller import Poller
from localgem.channels.telegram.sender import Sender
from localgem.channels.telegram.updates import Address, live_position, translate
from localgem.errors import Problem
from localgem.formatting import DAY, HOUR, duration, moment, shorten, size
from localgem.language import ENGLISH, Language, english, tr, tr_later
from localgem.services import Channel, Door
from localgem.store.backups import LAST_UPDATE
from localgem.store.inbox import Incoming, Upload
from localgem.store.tables import now

logger = logging.getLogger(__name__)

LARGEST_DOWNLOAD = 20 * 2**20
DOWNLOAD_SECONDS = 120
LONGEST_TOAST = 200
OWN_MENU = "own command menu"
UNREADABLE = tr_later(
    "❌ I couldn't read one of your messages, so I've set it aside. Try it another way."
)
ERASING_ATTEMPTS = 6
NOT_ERASED = tr_later(
    "⚠️ I couldn't delete your last answer from this chat. Please delete it yourself."
)
FOLLOWING = tr_later(
    "📍 While you share this, I can remind you at a place and find what is near you. "
    "I keep no record of where you go."
)
# After a quiet week the numbering starts again at random, which is no gap.
LARGEST_GAP = 1000
DROPPED = tr_later(
    "⚠️ I was off for over a day, and Telegram keeps messages for only that long. Something sent "
    "between {since} and {until} never reached me. Please send it again if it still matters."
)


class OverTelegram(Channel):
    """What private chats and groups have in common."""

    largest_file = 50_000_000
    plays_voice = True
    carrier = "Telegram"

    def __init__(self, app: App, bot: Bot) -> None:
        self.app, self._services, self._tasks, self._bot = app, app.services, app.tasks, bot

    async def download(self, upload: Upload) -> bytes:
        """Raises `ConnectionError` if trying later may work."""
        too_big = Problem(
            tr(
                "Telegram lets bots download {megabytes} MB at most. Put it in {workspace} "
                "on the computer, or send me a link to it.",
                megabytes=LARGEST_DOWNLOAD >> 20,
                workspace=self._services.folders.workspace,
            )
        )
        if not self._services.household.has_computer:
            limit = tr(
                "Telegram lets bots download {megabytes} MB at most. Send me a link to it.",
                megabytes=LARGEST_DOWNLOAD >> 20,
            )
            too_big = Problem(limit)
        if upload.size > LARGEST_DOWNLOAD:
            raise too_big
        try:
            file = await self._bot.get_file(upload.ref)
            return bytes(await file.download_as_bytearray(read_timeout=DOWNLOAD_SECONDS))
        except BadRequest as error:
            if "too big" in error.message.lower():
                raise too_big from error
            raise Problem(tr("Telegram no longer has it. Please send it again.")) from error
        except TelegramError as error:
            logger.info("Downloading %s failed: %s", size(upload.size), error)
            raise ConnectionError(tr("I couldn't download your file from Telegram.")) from error

    def acknowledge(self, tap: Incoming, text: str) -> None:
        query_id = tap.key.split(":", 2)[2]
        self._try(self._bot.answer_callback_query(query_id, shorten(text, LONGEST_TOAST) or None))

    def _try(self, request: Awaitable[object]) -> None:
        async def attempt() -> None:
            try:
                await request
            except TelegramError as error:
                logger.info("Telegram refused a courtesy: %s", error)

        self._tasks.spawn(attempt())


class Telegram(OverTelegram):
    def __init__(self, app: App, bot: Bot, poller: Poller) -> None:
        super().__init__(app, bot)
        self._bot_id = app.services.settings.bot_token.partition(":")[0]
        self._pairing = Pairing(self._services)
        self._poller = poller
        self._sender = Sender(self._bot, self._services, self._tasks)
        self._drafts = Drafts(self._bot, self._sender, self._tasks)
        self._alerted: dict[str, float] = {}
        # A chat's own menu outlasts a restart, and may be out of date.
        own_menu = self._services.preferences.get(OWN_MENU) or not app.services.settings.is_owners
        self._menu_language = "" if own_menu else ENGLISH
        self._first_name = self._username = ""

    def start(self, on_damage: Callable[[], None]) -> None:
        self.app.channels.append(self)
        self.app.start(on_damage)
        self._tasks.spawn(self._introduce())
        self._tasks.spawn(self.app.warm_up())

    def owns(self, conversation: str) -> bool:
        address = Address.parse(conversation)
        return address is not None and address.chat_id == self._pairing.owner

    def deliver(self, conversation: str) -> None:
        self._sender.wake(conversation)
        self._follow_language()

    def reach(self, conversation: str) -> str | None:
        if self.owns(conversation):
            return conversation
        return Address(self._pairing.owner).conversation if self._pairing.owner else None

    def show_activity(self, conversation: str, draft: str) -> bool:
        address = Address.parse(conversation)
        return address is not None and self._drafts.show(address, draft)

    def erase(self, message: Incoming) -> None:
        if (address := Address.parse(message.conversation)) and message.message_id:
            self._tasks.spawn(self._erase(address, message.message_id))

    async def _erase(self, address: Address, message_id: int) -> None:
        for failures in range(ERASING_ATTEMPTS):
            try:
                await self._bot.delete_message(address.chat_id, message_id)
                return
            except BadRequest as error:
                if "not found" in error.message.lower():
                    return
                break
            except TelegramError:
                await asyncio.sleep(pause_after(failures))
        self._services.outbox.post(address.conversation, tr(NOT_ERASED))

    def alert(self, text: str) -> None:
        if 0 <= now() - self._alerted.get(text, 0) < HOUR:
            return
        self._alerted[text] = now()
        logger.warning(english(text))
        if owner := self._pairing.owner:
            with self._tasks.entered():
                self._try(insist(self._bot, owner, f"⚠️ {tr(text)}"))

    async def door(self) -> Door | None:
        if not (owner := self._pairing.owner):
            return None
        return Door(start_link(await self._bot_name()), owner, self._first_name)

    def status(self) -> str:
        polled = self._poller.last_success
        return (
            tr("Last heard from Telegram {duration} ago.", duration=duration(now() - polled))
            if polled
            else ""
        )

    async def store(self, updates: list[dict[str, Any]]) -> None:
        with self._services.language.spoken():
            self._take(updates)
        await self._services.db.flush()

    def _take(self, updates: list[dict[str, Any]]) -> None:
        for raw in updates:
            try:
                if "guest_message" in raw:
                    self._take_as_guest(Update.de_json(raw, self._bot))
                elif message := self._admit(Update.de_json(raw, self._bot)):
                    self.app.dispatcher.receive(message)
                    self._sender.owner_is_back()
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                self._set_aside(raw, error)
        if updates and self._services.settings.is_owners:
            self._notice_gap(updates[0]["update_id"], updates[-1]["update_id"])

    def _take_as_guest(self, update: Update) -> None:
        """A call from a chat that the bot is not in. The work is done in the private one."""
        message, owner = update.guest_message, self._pairing.owner
        if not (message and owner) or author_of(message) != owner or is_relayed(message):
            return
        key = f"guest:{message.guest_query_id}"
        request = request_in(message, key, int(self._bot_id), self._username)
        if request and not self._services.inbox.has(key):
            self.app.dispatcher.follow_language(request[-1].language)
            bring_home(self._services, Address(owner).conversation, request)
            self._sender.owner_is_back()
            self._try(self._bot.answer_guest_query(message.guest_query_id or "", guest_answer()))

    def _notice_gap(self, first: int, last: int) -> None:
        """Telegram drops what has waited a day, and only its numbering shows that it did."""
        services = self._services
        before, at = services.preferences.get(LAST_UPDATE, (first, now()))
        if now() - at > DAY and 1 < first - before < LARGEST_GAP and self._pairing.owner:
            since, until = (moment(time, services.zone) for time in (at, now() - DAY))
            notice, slot = tr(DROPPED, since=since, until=until), f"dropped:{before}"
            services.outbox.post(Address(self._pairing.owner).conversation, notice, slot=slot)
            for member in services.household.others:
                services.household.hand(member, "members.missed", slot, since=at, until=now() - DAY)
        services.preferences.set(LAST_UPDATE, (last, now()))

    def _admit(self, update: Update) -> Incoming | None:
        if self._pairing.admits(update):
            self._first_name = update.effective_user.first_name if update.effective_user else ""
            return None if self._follow(update) else translate(update, self._bot_id)
        if query := update.callback_query:
            self._try(query.answer(tr("Only this bot's owner can use its buttons.")))
        return None

    def _follow(self, update: Update) -> bool:
        """Take a live location past the inbox, which would keep it. Says whether it was one."""
        if (position := live_position(update.message or update.edited_message)) is None:
            return False
        self._services.location.latest = position
        self.app.periodic.wake_all()
        if first := update.message:
            chat = Address(first.chat_id, first.message_thread_id).conversation
            self._services.outbox.post(chat, tr(FOLLOWING), slot=f"location:{first.message_id}")
        return True

    def _set_aside(self, raw: dict[str, Any], error: Exception) -> None:
        logger.info("Unreadable update %s", raw["update_id"], exc_info=error)
        sender = (raw.get("message") or raw.get("edited_message") or {}).get("from", {})
        if (owner := self._pairing.owner) and sender.get("id") == owner:
            slot = f"unreadable:{raw['update_id']}"
            self._services.outbox.post(Address(owner).conversation, tr(UNREADABLE), slot=slot)

    async def _bot_name(self) -> str:
        while True:
            with suppress(TelegramError):
                return (await self._bot.get_me()).username or ""
            await asyncio.sleep(5)

    async def _introduce(self) -> None:
        name = self._username = await self._bot_name()
        if self._services.settings.is_owners:
            if self._pairing.owner:
                print(f"LocalGem is running as @{name}. Ctrl+C stops it.", flush=True)
            else:
                self._pairing.invite(name)
            with Language(ENGLISH).spoken(), suppress(TelegramError):
                await self._bot.set_my_commands(self._menu())
        self._follow_language()

    def _menu(self) -> list[BotCommand]:
        commands = self.app.controls.commands.items()
        return [BotCommand(name, tr(command.description)) for name, (_, command) in commands]

    def _follow_language(self) -> None:
        """Telegram would pick a menu by its app's language, which need not be the chosen one."""
        code = self._services.language.code
        if (owner := self._pairing.owner) and code != self._menu_language:
            self._menu_language = code
            self._tasks.spawn(self._set_own_menu(owner))

    async def _set_own_menu(self, owner: int) -> None:
        self._services.preferences.set(OWN_MENU, True)
        try:
            await self._bot.set_my_commands(self._menu(), BotCommandScopeChat(owner))
        except TelegramError:
            self._menu_language = ""
