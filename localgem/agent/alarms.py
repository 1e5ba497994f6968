"""Running each background check when it is due.

What is due lives in our own tables, and APScheduler only wakes the check. A heartbeat covers
what its timers cannot see: a laptop's sleep, a changed clock, or another process's work.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from localgem.errors import explain
from localgem.store.tables import now
from localgem.tasks import Tasks

logger = logging.getLogger(__name__)

HEARTBEAT = 5

Check = Callable[[], Awaitable[float | None]]


class Alarms:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        # With APScheduler's default grace of a second, a late run would be dropped.
        self._scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
        self._checks: dict[str, Check] = {}
        # The checks under way, and whether each was woken again meanwhile.
        self._again: dict[str, bool] = {}

    def add(self, name: str, check: Check, every: float = HEARTBEAT) -> None:
        self._checks[name] = check
        self._tasks.spawn(self._beat(name, every))

    def start(self) -> None:
        self._scheduler.start()
        self.wake_all()

    def wake_all(self) -> None:
        for name in self._checks:
            self.wake(name)

    def wake(self, name: str) -> None:
        if name in self._again:
            self._again[name] = True
        elif name in self._checks and self._scheduler.running:
            self._again[name] = False
            self._tasks.spawn(self._run(name))

    def stop(self) -> None:
        if self._scheduler.running:
            self._scheduler.shutdown(wait=False)

    async def _beat(self, name: str, every: float) -> None:
        # Not an interval job: that lists every run it missed, and waits out a clock set back.
        while True:
            await asyncio.sleep(every)
            self.wake(name)

    async def _ring(self, name: str) -> None:
        self.wake(name)

    async def _run(self, name: str) -> None:
        try:
            due = await self._checks[name]()
            if due is not None and now() < due < now() + HEARTBEAT:
                at = datetime.fromtimestamp(due, UTC)
                self._scheduler.add_job(
                    self._ring, "date", [name], run_date=at, id=name, replace_existing=True
                )
        except Exception as error:  # noqa: BLE001 - the next heartbeat tries again
            logger.info("The %s check failed: %s", name, explain(error))
        finally:
            if self._again.pop(name):
                self.wake(name)
