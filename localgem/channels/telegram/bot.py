"""The Bot API client, set up once."""

import asyncio
import itertools
import math
import re
import time
import warnings
from datetime import timedelta
from http import HTTPStatus
from typing import Any

import httpx
from telegram import Bot, InlineKeyboardMarkup, LinkPreviewOptions
from telegram.error import BadRequest, NetworkError, RetryAfter, TelegramError
from telegram.request import HTTPXRequest
from telegram.warnings import PTBUserWarning

from localgem.language import tr, tr_later
from localgem.settings import Settings

PUBLIC_API = "https://api.telegram.org"
# A preview would make Telegram fetch a model-written address with no tap.
NO_PREVIEW = LinkPreviewOptions(is_disabled=True)
BAD_TOKEN = "Telegram refused TELEGRAM_BOT_TOKEN. Run `localgem setup` to enter it again."
REPEAT = tr_later("\n\n(This may be a repeat: I couldn't tell if it arrived.)")
# Seconds to wait after each failure in a row.
PAUSES = (0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300)
# Telegram keeps a tap for only 150 seconds, so what is harmless to repeat is tried this often.
USUAL_LONGEST_PAUSE = 15
# At once, and then each second.
BURST_IN_ALL, RATE_IN_ALL = 9, 20
PACED = re.compile(r"/(send(?!ChatAction|MessageDraft)|edit)\w+$")
TELEGRAMS_OWN = re.compile(rb'\s*\{.*?"ok"\s*:', re.DOTALL)
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


class AnswerLost(NetworkError):
    """A gateway passed the request on, and has no answer to it."""


class Pace:
    """Telegram's limit over all chats, of about 30 messages a second. Chats take turns in it."""

    def __init__(self) -> None:
        self._booked_until = 0.0
        self._last_for: dict[object, float] = {}

    async def wait(self, chat_id: object) -> None:
        clock = time.monotonic()
        recent = {chat: at for chat, at in self._last_for.items() if clock - at < 1}
        wait = self._booked_until - clock - BURST_IN_ALL / RATE_IN_ALL
        # One chat alone meets its own limit long before this one.
        wait = max(wait, 0) if recent.keys() - {chat_id} else 0
        self._last_for = recent | {chat_id: clock + wait}
        latest = clock + wait + BURST_IN_ALL / RATE_IN_ALL
        self._booked_until = min(max(self._booked_until, clock), latest) + 1 / RATE_IN_ALL
        if wait:
            await asyncio.sleep(wait)


class CheckedRequest(HTTPXRequest):
    """The library goes by the status alone, and would take a proxy's 404 for a bad token."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._pace = Pace()

    async def do_request(self, url: str, method: str, *args: Any, **more: Any) -> tuple[int, bytes]:
        if PACED.search(url) and (data := more.get("request_data")):
            await self._pace.wait(data.parameters.get("chat_id"))
        status, body = await super().do_request(url, method, *args, **more)
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            raise BadRequest("The file is too large.")
        if (method == "GET" and status == HTTPStatus.OK) or TELEGRAMS_OWN.match(body):
            return status, body
        lost = status in (HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)
        raise (AnswerLost if lost else NetworkError)(f"Something else answered, with {status}")


def make_bot(settings: Settings) -> Bot:
    # We ask for raw updates on purpose, and accept either type of `retry_after`.
    warnings.filterwarnings("ignore", category=PTBUserWarning)
    root = settings.get("LOCALGEM_TELEGRAM_URL", PUBLIC_API).rstrip("/")
    # One client for polls and sends: each loads the certificates, which is slow.
    request = CheckedRequest(
        connect_timeout=10, read_timeout=30, write_timeout=30, media_write_timeout=300
    )
    return Bot(
        settings.bot_token,
        base_url=f"{root}/bot",
        base_file_url=f"{root}/file/bot",
        request=request,
        get_updates_request=request,
    )


async def insist(
    bot: Bot, chat_id: int, text: str, keys: InlineKeyboardMarkup | None = None
) -> None:
    """Send what cannot go through the outbox, until Telegram has it or refuses it."""
    doubts = 0
    for failures in itertools.count():
        try:
            marked = text + tr(REPEAT) if doubts else text
            await bot.send_message(
                chat_id, marked, reply_markup=keys, link_preview_options=NO_PREVIEW
            )
            return
        except BadRequest:
            raise
        except RetryAfter as flood:
            await asyncio.sleep(seconds_to_wait(flood))
        except TelegramError as error:
            doubts += (unsure := may_have_arrived(error))
            await asyncio.sleep(pause_after(doubts, math.inf) if unsure else pause_after(failures))


def pause_after(failures: int, longest: float = USUAL_LONGEST_PAUSE) -> float:
    return min(PAUSES[min(failures, len(PAUSES) - 1)], longest)


def may_have_arrived(error: TelegramError) -> bool:
    cause = error.__cause__
    cut_off = isinstance(cause, httpx.HTTPError) and not isinstance(cause, NEVER_SENT)
    return cut_off or isinstance(error, AnswerLost)


def seconds_to_wait(flood: RetryAfter) -> float:
    wait = flood.retry_after
    return wait.total_seconds() if isinstance(wait, timedelta) else wait
