"""Tasks that listen to the owner while they run. Like the tasks, these live in memory."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlalchemy import select

from localgem.errors import Problem
from localgem.formatting import MINUTE
from localgem.language import tr
from localgem.store.database import Database
from localgem.store.inbox import Inbox
from localgem.store.log import Log
from localgem.store.tables import Json, Received

LONGEST_WAIT = 15 * MINUTE
GLANCE = 0.05


@dataclass(eq=False)
class Listener:
    """One running task's ear."""

    steering: "Steering"
    conversation: str
    turn_id: int | None
    task: str
    # The owner's corrections that the task has yet to take, and the log items that were sorted.
    corrections: list[str] = field(default_factory=list)
    sorted_items: set[int] = field(default_factory=set)
    corrected: asyncio.Event = field(default_factory=asyncio.Event)
    stopped: bool = False

    async def heard(self) -> list[str]:
        """Wait until all that the owner has sent is read, and take what was meant for this task."""
        await self.steering.until_read(self)
        if self.stopped:
            raise Problem(tr("The owner stopped it."))
        corrections, self.corrections = self.corrections, []
        self.corrected.clear()
        return corrections


class Steering:
    def __init__(self, db: Database, inbox: Inbox, log: Log) -> None:
        self._db, self._inbox, self._log = db, inbox, log
        self.listeners: list[Listener] = []
        self._reading = Counter[str]()

    @contextmanager
    def listen(self, conversation: str, turn_id: int | None, task: str) -> Iterator[Listener]:
        self.listeners.append(listener := Listener(self, conversation, turn_id, task))
        try:
            yield listener
        finally:
            self.listeners.remove(listener)

    @contextmanager
    def reading(self, conversation: str) -> Iterator[None]:
        """While a message has left the inbox, and it is not yet known whom it is for."""
        self._reading[conversation] += 1
        try:
            yield
        finally:
            self._reading[conversation] -= 1

    async def until_read(self, listener: Listener) -> None:
        conversation, until = listener.conversation, time.monotonic() + LONGEST_WAIT
        unread = select(Received.payload).filter_by(handled=False, conversation=conversation)
        while self._reading[conversation] or any(map(_may_steer, self._db.all(unread))):
            if time.monotonic() > until:
                raise Problem(tr("I couldn't read your last message, so I went no further."))
            # Or the message would wait for this very turn to end.
            if listener.turn_id and not self._log.in_background(listener.turn_id):
                self._log.to_background(listener.turn_id)
                self._inbox.ready.add(conversation)
            await asyncio.sleep(GLANCE)


def _may_steer(payload: Json | None) -> bool:
    if not payload or payload.get("job"):
        return False
    spoken = (payload["upload"] or {}).get("kind") == "speech"
    words = payload["text"].strip()
    # Any other command may run for minutes, or be what started the task.
    return spoken or words.startswith("/stop") or words[:1] not in ("", "/")
