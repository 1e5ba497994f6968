"""Delivering the outbox to Telegram, in order and within its limits.

A send has no idempotency key. One whose answer never came is sent again until Telegram confirms
it, marked as a possible repeat. To keep repeats few, each waits longer, and for a working line.
"""

import asyncio
import logging
import math
import re
import secrets
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from sqlalchemy.exc import DBAPIError
from telegram import Bot, InputMediaDocument, InputMediaPhoto, ReplyParameters
from telegram.error import BadRequest, Forbidden, RetryAfter, TelegramError

from localgem.channels.telegram.bot import (
    NO_PREVIEW,
    may_have_arrived,
    pause_after,
    seconds_to_wait,
)
from localgem.channels.telegram.parts import TEXT_LIMIT, Part, parts_of
from localgem.channels.telegram.updates import Address
from localgem.errors import explain
from localgem.language import english, tr
from localgem.markup import escape
from localgem.services import Services
from localgem.store.tables import Delivery, Json, Outgoing, now
from localgem.tasks import Tasks, let_finish

logger = logging.getLogger(__name__)

# Telegram allows a short burst, and then about one message a second.
BURST = 5
BLOCKED_PAUSE = 300
# The clock may have been put back since a wait was stored. If more is due, Telegram says so again.
LONGEST_STORED_FLOOD = 300
PROBE_SECONDS = 5
SHORTEST_LIMIT = 256
UPLOAD_TRIES_IN_TURN = 3
RENDERED_ON_LOOP = 2000
TOO_LONG = re.compile(r"(message|caption|text|entities)( is |_)too.long", re.IGNORECASE)
LARGEST_PHOTO = 10_000_000


class Sender:
    def __init__(self, bot: Bot, services: Services, tasks: Tasks) -> None:
        self._bot, self._services, self._tasks = bot, services, tasks
        self._db, self._outbox = services.db, services.outbox
        self.draining: set[str] = set()
        # Held while a draft or a message is on its way, so that no draft lands after its answer.
        self.turnstiles: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        # A message ends a draft. The next has a new id, so that it is not one that was stopped.
        self.draft_id = 1 + secrets.randbelow(2**30)
        self._flood_until: float = services.preferences.get("flood", 0)
        self._flood_deadline = time.monotonic() + LONGEST_STORED_FLOOD
        self._text_limit = TEXT_LIMIT
        self._heard_from_owner = asyncio.Event()

    def wake(self, conversation: str) -> None:
        address = Address.parse(conversation)
        if address and conversation not in self.draining:
            self.draining.add(conversation)
            self._tasks.spawn(self._drain(address))

    def owner_is_back(self) -> None:
        self._heard_from_owner.set()

    @property
    def flooded(self) -> bool:
        return now() < self._flood_until and time.monotonic() < self._flood_deadline

    async def _drain(self, address: Address) -> None:
        sent = failures = 0
        # An upload that keeps failing waits apart, until this time, so that text can pass it.
        resting: dict[int, float] = {}
        try:
            # Chosen after every pause, because a reply may have overtaken what was next.
            while (message := self._outbox.next_for(address.conversation, resting)) or resting:
                if self.flooded or message is None:
                    await asyncio.sleep(1)
                    resting = {
                        id: until for id, until in resting.items() if until > time.monotonic()
                    }
                    continue
                doubts = message.doubts
                try:
                    if doubts:
                        await self._bot.get_me(read_timeout=PROBE_SECONDS)
                    async with self.turnstiles[address.conversation]:
                        await self._deliver(address, message)
                    sent, failures = sent + 1, 0
                    if sent >= BURST and self._outbox.next_for(address.conversation):
                        await asyncio.sleep(1)
                except RetryAfter as flood:
                    self._obey(flood)
                except Forbidden:
                    logger.warning("The bot is blocked. Messages are kept until you unblock it.")
                    await self._pause(BLOCKED_PAUSE)
                except Exception as error:  # noqa: BLE001 - no message may hold up the rest for good
                    if _is_too_long(error) and self._text_limit // 2 > SHORTEST_LIMIT:
                        self._text_limit //= 2
                    elif _may_pass(error):
                        logger.info("Sending failed: %s", error)
                        repeat = message.doubts > doubts
                        wait = (
                            pause_after(message.doubts, math.inf)
                            if repeat
                            else pause_after(failures)
                        )
                        failures += 1
                        if message.file and failures >= UPLOAD_TRIES_IN_TURN:
                            resting[message.id] = time.monotonic() + wait
                        else:
                            await self._pause(wait)
                    else:
                        self._refused(message, error)
        finally:
            self.draining.discard(address.conversation)

    def _obey(self, flood: RetryAfter) -> None:
        wait = seconds_to_wait(flood)
        self._flood_until, self._flood_deadline = now() + wait, time.monotonic() + wait
        with suppress(DBAPIError):
            self._services.preferences.set("flood", self._flood_until)

    async def _pause(self, seconds: float) -> None:
        """Wait, but no longer than until the owner writes, which shows that the way is open."""
        self._heard_from_owner.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._heard_from_owner.wait(), seconds)

    async def _deliver(self, address: Address, message: Outgoing) -> None:
        cut = partial(parts_of, message, self._text_limit)
        parts = cut() if len(message.text) <= RENDERED_ON_LOOP else await asyncio.to_thread(cut)
        for index, part in enumerate(parts):
            if index < len(message.parts) and message.parts[index]["digest"] == part.digest:
                continue
            if index >= BURST:
                await asyncio.sleep(1)
            # Cut off by a stop, it would be sent again at the next start.
            await let_finish(self._deliver_part(address, message, part, index))
        for surplus in message.parts[len(parts) :]:
            with suppress(BadRequest):
                await self._bot.delete_message(address.chat_id, surplus["id"])
            self._db.change(message, parts=message.parts[: len(parts)])
        self._outbox.settle(message)

    async def _deliver_part(
        self, address: Address, message: Outgoing, part: Part, index: int
    ) -> None:
        done = list(message.parts)
        message_id = index < len(done) and await self._edit(address, message, part, done[index])
        if not message_id:
            message_id = await self._send_noting_doubt(address, message, part)
            self.draft_id += 1
        stored = part.file and part.file.stored
        done[index : index + 1] = [{"id": message_id, "digest": part.digest, "file": stored}]
        last = max(sent["id"] for sent in done)
        self._db.change(message, parts=done, doubts=0, last_message_id=last)

    async def _send_noting_doubt(self, address: Address, message: Outgoing, part: Part) -> int:
        doubts = message.doubts
        # Written first, so that a crash during the send also counts as a doubt.
        self._db.change(message, doubts=doubts + 1)
        try:
            return await self._send(address, message, part.marked_as_repeat() if doubts else part)
        except TelegramError as error:
            if not may_have_arrived(error):
                self._db.change(message, doubts=doubts)
            raise

    async def _send(self, address: Address, message: Outgoing, part: Part) -> int:
        common: dict[str, Any] = {
            "message_thread_id": address.thread_id,
            "reply_markup": part.keyboard(message.token),
            "disable_notification": message.silent or None,
            "reply_parameters": self._in_reply(message),
        }
        try:
            if part.file is None:
                sent = await self._bot.send_message(
                    address.chat_id,
                    part.rich.text,
                    entities=part.entities,
                    link_preview_options=NO_PREVIEW,
                    **common,
                )
                return sent.message_id
            content = await self._content(part)
            too_large = part.file.kind == "photo" and len(content) > LARGEST_PHOTO
            send = getattr(self._bot, f"send_{'document' if too_large else part.file.kind}")
            sent = await send(
                address.chat_id,
                content,
                filename=part.file.name,
                caption=part.rich.text or None,
                caption_entities=part.entities,
                **common,
            )
            return int(sent.message_id)
        except BadRequest as error:
            if address.thread_id and "thread not found" in error.message.lower():
                return await self._send(replace(address, thread_id=None), message, part)
            if not _is_too_long(error) and (simpler := part.simpler()):
                return await self._send(address, message, simpler)
            raise

    def _in_reply(self, message: Outgoing) -> ReplyParameters | None:
        """In a private chat it is plain what a message answers."""
        return None

    async def _edit(self, address: Address, message: Outgoing, part: Part, sent: Json) -> int:
        """Returns the message's id, or 0 if the part must go as a new message."""
        if not sent["id"] or bool(part.file) != bool(sent["file"]):
            return 0
        text, entities = part.rich.text, part.entities
        common: dict[str, Any] = {
            "chat_id": address.chat_id,
            "message_id": sent["id"],
            "reply_markup": part.keyboard(message.token),
        }
        try:
            if part.file is None:
                await self._bot.edit_message_text(
                    text, entities=entities, link_preview_options=NO_PREVIEW, **common
                )
            elif part.file.stored == sent["file"]:
                await self._bot.edit_message_caption(
                    caption=text or None, caption_entities=entities, **common
                )
            else:
                kind = InputMediaPhoto if part.file.kind == "photo" else InputMediaDocument
                content, name = await self._content(part), part.file.name
                media = kind(content, caption=text, caption_entities=entities, filename=name)
                await self._bot.edit_message_media(media, **common)
        except BadRequest as error:
            if _is_too_long(error):
                raise
            if "not modified" not in error.message.lower():
                simpler = None if "not found" in error.message.lower() else part.simpler()
                return await self._edit(address, message, simpler, sent) if simpler else 0
        return int(sent["id"])

    async def _content(self, part: Part) -> bytes:
        assert part.file is not None
        return await asyncio.to_thread((self._outbox.folder / part.file.stored).read_bytes)

    def _refused(self, message: Outgoing, error: Exception) -> None:
        why = (
            tr("Telegram said: {reason}", reason=error)
            if isinstance(error, TelegramError)
            else explain(error)
        )
        logger.warning("A message was not delivered. %s", english(why))
        self._outbox.settle(message, Delivery.REFUSED)
        # Not for the notice itself, or a chat that refuses everything would never rest.
        if not message.slot.startswith("refused:"):
            if message.file:
                name = message.file["name"]
                lost = tr("I couldn't deliver {name}. Ask me to try another way.", name=name)
            else:
                lost = tr("I couldn't deliver one of my messages. Ask me to try another way.")
            notice = escape(f"❌ {lost}\n{why}")
            self._outbox.post(
                message.conversation, notice, slot=f"refused:{message.id}", tainted=True
            )
        # Its caption may hold a receipt, which must not be lost with it.
        if message.file and (latest := self._db.get(Outgoing, message.id)) and latest.text:
            self._db.change(latest, file=None, state=Delivery.QUEUED)


def _may_pass(error: Exception) -> bool:
    """Whether the trouble is the network's, Telegram's or the database's, and not the message's."""
    return isinstance(error, TelegramError | DBAPIError) and not isinstance(error, BadRequest)


def _is_too_long(error: Exception) -> bool:
    return isinstance(error, BadRequest) and bool(TOO_LONG.search(error.message))
