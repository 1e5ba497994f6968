"""The queue behind getUpdates."""

import asyncio
import contextlib
import itertools
import time

from .telegram_rules import Json, Refusal

CONFLICT = (
    "Conflict: terminated by other getUpdates request; "
    "make sure that only one bot instance is running"
)
MAX_POLL_SECONDS = 50
TAP_LIFETIME_SECONDS = 150
OPT_IN_KINDS = {"chat_member", "message_reaction", "message_reaction_count"}


class UpdateQueue:
    def __init__(self) -> None:
        self.pending: list[Json] = []
        self._ids = itertools.count(1000)
        self._queued_at: dict[int, float] = {}
        self._allowed: list[str] = []
        self._newest_poll = asyncio.Event()

    def push(self, update: Json) -> Json:
        update = {"update_id": next(self._ids), **update}
        kinds = update.keys() - {"update_id"}
        # As on Telegram, the filter acts when an update is made, not when it is fetched.
        if kinds.intersection(self._allowed) if self._allowed else kinds - OPT_IN_KINDS:
            self.pending.append(update)
            self._queued_at[update["update_id"]] = time.monotonic()
            self._newest_poll.set()
        return update

    async def poll(self, params: Json) -> list[Json]:
        self._newest_poll.set()
        self._newest_poll = woken = asyncio.Event()
        self._allowed = params.get("allowed_updates", self._allowed)
        offset = params.get("offset", 0)
        kept = self.pending[offset:] if offset < 0 else self.pending
        self.pending[:] = [u for u in kept if u["update_id"] >= offset and not self._expired(u)]
        if not self.pending and params.get("timeout", 0) > 0:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(params["timeout"], MAX_POLL_SECONDS)):
                    await woken.wait()
            if woken is not self._newest_poll:
                raise Refusal(409, CONFLICT, violation=False)
        return self.pending[: max(1, min(params.get("limit", 100), 100))]

    def _expired(self, update: Json) -> bool:
        age = time.monotonic() - self._queued_at[update["update_id"]]
        return "callback_query" in update and age > TAP_LIFETIME_SECONDS
