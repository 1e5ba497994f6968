"""Backing the database up while LocalGem runs, and noticing when it is damaged."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from sqlalchemy import event
from sqlalchemy.engine import ExceptionContext

from localgem.errors import Damaged, is_damage
from localgem.formatting import HOUR, MINUTE
from localgem.store import backups
from localgem.store.database import Database
from localgem.store.schema import Schema
from localgem.tasks import let_finish

logger = logging.getLogger(__name__)

# A small database is copied a minute after a change; a larger one waits a minute a megabyte.
SOONEST, LATEST, BYTES_A_SECOND = MINUTE, 6 * HOUR, 1_000_000 / MINUTE
# An unchanged one is still read through this often, since a disk can fail by itself.
CHECK_EVERY = HOUR
LOOK_EVERY = 5


class Safekeeper:
    def __init__(self, db: Database, schemas: Iterable[Schema]) -> None:
        self._path, self._home = db.path, db.path.parent
        self._progress = [
            {"table": table.name, **table.info["progress"]}
            for schema in schemas
            for table in schema.metadata.tables.values()
            if "progress" in table.info
        ]
        self._noted: object = None
        self._copied: object = None
        self._checked_at: float | None = None
        self._damaged = False
        event.listen(db.engine, "handle_error", self._on_error)

    async def keep(self, on_damage: Callable[[], None]) -> None:
        """Run until damage is found. Unlike other periodic work, this needs no table to work."""
        while not self._damaged:
            if (version := self._version()) != self._noted or self._is_due(version):
                # `close` goes by what this has done.
                await let_finish(asyncio.to_thread(self._work, version, self._is_due(version)))
            if not self._damaged:
                await asyncio.sleep(LOOK_EVERY)
        on_damage()

    async def close(self) -> None:
        """Take in the last changes; with a backup too, unless that would hold up the stop."""
        if self._checked_at is not None and not self._damaged:
            version = self._version()
            copy = version != self._copied and self._interval() <= SOONEST
            await asyncio.to_thread(self._work, version, copy)

    def _work(self, version: object, thorough: bool) -> None:
        try:
            backups.write_ledger(self._home, self._progress)
            self._noted = version
            if thorough:
                self._checked_at = time.monotonic()
                backups.check(self._path)
                if version != self._copied:
                    backups.take(self._home)
                    self._copied = version
        except Damaged:
            self._damaged = True
        except (OSError, sqlite3.Error) as error:
            logger.info("No backup could be made: %s", error)

    def _is_due(self, version: object) -> bool:
        wait = self._interval() if version != self._copied else max(CHECK_EVERY, self._interval())
        return self._checked_at is None or time.monotonic() - self._checked_at >= wait

    def _interval(self) -> float:
        return min(max(SOONEST, _stamp(self._path)[1] / BYTES_A_SECOND), LATEST)

    def _version(self) -> object:
        return _stamp(self._path), _stamp(Path(f"{self._path}-wal"))

    def _on_error(self, context: ExceptionContext) -> None:
        if is_damage(context.original_exception):
            self._damaged = True


def _stamp(path: Path) -> tuple[int, int]:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size
    return 0, 0
