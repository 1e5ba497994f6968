"""Long polling that confirms an update only after it is safely stored.

python-telegram-bot's own Updater confirms as soon as an update is in memory, so a crash loses it.
"""

import asyncio
import logging
import time
from typing import Any, Protocol

from telegram import Bot
from telegram.error import Conflict, InvalidToken, RetryAfter, TelegramError

from localgem.channels.telegram.bot import BAD_TOKEN, pause_after, seconds_to_wait
from localgem.errors import DISK_FULL, Problem, explain, is_storage_failure
from localgem.language import tr_later

logger = logging.getLogger(__name__)

POLL_SECONDS = 25
# A poll that outlives this is hung, as it is after a laptop's sleep.
GRACE_SECONDS = 10
SENDING_SECONDS = 0.005
# Refusals of the token in a row that end the bot: seconds' worth, or minutes' once it has worked.
REFUSALS_AT_START, REFUSALS_LATER = 3, 25
STOPPED = "stopped_message_generation"
# Telegram remembers the last list, so it is always given.
WANTED = ("message", "edited_message", "guest_message", "callback_query", "my_chat_member", STOPPED)
RIVAL = tr_later(
    "Another program is polling with this bot's token, and may take your messages. "
    "Stop it, or get a new token from @BotFather."
)


class Receiver(Protocol):
    async def store(self, updates: list[dict[str, Any]]) -> None: ...

    def alert(self, text: str) -> None:
        """Translates the text, since the poller serves nobody in particular."""


class Poller:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        # Updates that come before the agent has loaded wait for it, unconfirmed.
        self.receiver: asyncio.Future[Receiver] = asyncio.get_running_loop().create_future()
        self.listening = asyncio.Event()
        # In memory only: after a quiet week, Telegram's next id is random.
        self._offset: int | None = None
        self._webhook_cleared = False
        self._rivalled_at = 0.0
        self._refusals_left = REFUSALS_AT_START
        self.last_success: float | None = None

    async def run(self) -> None:
        failures = 0
        while True:
            pause = pause_after(failures)
            try:
                await self._poll()
            except InvalidToken as error:
                self._refusals_left -= 1
                if not self._refusals_left:
                    raise Problem(BAD_TOKEN) from error
                logger.info("Telegram refused the token. Trying again.")
            except RetryAfter as flood:
                pause = seconds_to_wait(flood)
            except Conflict as conflict:
                await self._on_conflict(conflict)
            except (TelegramError, TimeoutError) as error:
                if failures == 1:
                    why = str(error) or "timed out"
                    logger.warning("Can't reach Telegram (%s). Still trying.", why)
            except Exception as error:  # noqa: BLE001 - unconfirmed, so Telegram sends it again
                logger.info("Could not store an update: %s", explain(error))
                if is_storage_failure(error):
                    (await self.receiver).alert(DISK_FULL)
            else:
                if failures > 1:
                    logger.warning("Receiving from Telegram again.")
                failures = 0
                continue
            failures += 1
            await asyncio.sleep(pause)

    async def _poll(self) -> None:
        async with asyncio.timeout(POLL_SECONDS + GRACE_SECONDS):
            if not self._webhook_cleared:
                await self._bot.delete_webhook()
                self._webhook_cleared, self._refusals_left = True, REFUSALS_LATER
            asyncio.get_running_loop().call_later(SENDING_SECONDS, self.listening.set)
            # Raw, so that one update which the library cannot parse does not block the rest.
            updates = await self._bot.do_api_request(
                "getUpdates",
                {"offset": self._offset, "timeout": POLL_SECONDS, "allowed_updates": WANTED},
                read_timeout=None,
            )
        self.last_success, self._refusals_left = time.time(), REFUSALS_LATER
        if updates:
            await (await self.receiver).store([_stop_as_command(raw) for raw in updates])
        self._offset = updates[-1]["update_id"] + 1 if updates else None

    async def _on_conflict(self, conflict: Conflict) -> None:
        if "webhook" in conflict.message.lower():
            self._webhook_cleared = False
            return
        # Once may be our own hung poll; twice in a few minutes is a rival.
        if time.time() - self._rivalled_at < 300:
            (await self.receiver).alert(RIVAL)
        self._rivalled_at = time.time()


def _stop_as_command(update: dict[str, Any]) -> dict[str, Any]:
    """A press of a draft's Stop button as a /stop, which on Android cannot be typed just then."""
    match update.get(STOPPED):
        case {"chat": {"id": chat_id}}:
            # The press names no user. In a private chat, the chat's id is the user's.
            user = {"id": chat_id, "is_bot": False, "first_name": ""}
            typed = {"message_id": 0, "date": int(time.time()), "from": user, "text": "/stop"}
            return {"update_id": update["update_id"], "message": update[STOPPED] | typed}
    return update
