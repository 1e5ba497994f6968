"""The connection to SQLite.

Short statements run directly on the event loop: a commit only appends to the write-ahead log, and
with no `await` inside a transaction no task can see a half-made change. Waiting for the disk
(`flush`) and long queries belong in a thread.
"""

import asyncio
import copy
import json
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import (
    URL,
    Connection,
    Dialect,
    Executable,
    Row,
    Select,
    bindparam,
    create_engine,
    event,
    inspect,
    update,
)
from sqlalchemy.orm import DeclarativeBase, Session
from sqlalchemy.orm.attributes import set_committed_value

T = TypeVar("T")
Record = TypeVar("Record", bound=DeclarativeBase)

DATABASE = "localgem.db"
CORE = "core"
MOST_COMPILED = 750
PRAGMAS = ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON", "secure_delete=ON")
# The questions that SQLite puts to an authorizer about a table's rows, or its very existence.
TABLE_USES = (
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_INSERT,
    sqlite3.SQLITE_UPDATE,
    sqlite3.SQLITE_DELETE,
    sqlite3.SQLITE_DROP_TABLE,
)


class Compiled(dict[Any, Any]):
    """Compiled statements for several databases. Each would otherwise keep megabytes of its own.

    SQLAlchemy's keys begin with the engine's dialect, and all of ours are alike.
    """

    def get(self, key: Any, default: Any = None) -> Any:
        return super().get(self._for_all(key), default)

    def __setitem__(self, key: Any, statement: Any) -> None:
        if len(self) >= MOST_COMPILED:
            self.clear()
        super().__setitem__(self._for_all(key), statement)

    @staticmethod
    def _for_all(key: Any) -> Any:
        return key[1:] if isinstance(key[0], Dialect) else key


class Database:
    """Rows come back as plain snapshots; change them with `change`."""

    def __init__(self, path: Path, compiled: Compiled | None = None) -> None:
        self.path = path
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": 15},
            isolation_level="AUTOCOMMIT",
            max_overflow=-1,
            # Another connection's write empties a connection's page cache, so keep to the last one.
            pool_use_lifo=True,
            hide_parameters=True,
            execution_options={} if compiled is None else {"compiled_cache": compiled},
            json_serializer=partial(json.dumps, ensure_ascii=False),
        )
        event.listen(self.engine, "connect", self._configure)
        event.listen(self.engine, "before_cursor_execute", self._signed, retval=True)
        self._local = threading.local()
        # Whose each table is, and the skill that this view of the database is for.
        self.owners: dict[str, str] = {}
        self._user = ""

    def seen_by(self, skill: str) -> "Database":
        """The same database and transactions, but SQLite refuses the tables of others."""
        view = copy.copy(self)
        view._user = skill
        return view

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """Make several changes as one. Never `await` inside."""
        with self._session() as session:
            connection = session.connection()
            driver = connection.connection.driver_connection
            assert driver is not None
            if driver.in_transaction:
                yield session
                return
            # IMMEDIATE, so that what is read here cannot change before it is written.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            callbacks: list[Callable[[], None]] = []
            self._local.callbacks = callbacks
            try:
                yield session
                connection.exec_driver_sql("COMMIT")
            finally:
                driver.rollback()
        for callback in callbacks:
            callback()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Meanwhile, SQLite refuses every write of this thread's."""
        with self._session() as session:
            session.connection().exec_driver_sql("PRAGMA query_only=ON")
            try:
                yield
            finally:
                session.connection().exec_driver_sql("PRAGMA query_only=OFF")

    def after_commit(self, callback: Callable[[], None]) -> None:
        """Inside a transaction: call this once other threads can see its changes."""
        self._local.callbacks.append(callback)

    def get(self, table: type[Record], key: object) -> Record | None:
        with self._session() as session:
            return session.get(table, key)

    def all(self, query: Select[T], values: dict[str, Any] | None = None) -> list[T]:
        """Building a query costs more than running it, so give a frequent one its `values`."""
        with self._session() as session:
            return list(session.scalars(query, values))

    def first(self, query: Select[T]) -> T | None:
        with self._session() as session:
            return session.scalar(query.limit(1))

    def rows(self, query: Executable, values: dict[str, Any] | None = None) -> list[Row[Any]]:
        with self._connection() as connection:
            return list(connection.execute(query, values))

    def add(self, record: Record) -> Record:
        with self._session() as session:
            session.add(record)
            session.flush()
        return record

    def run(self, statement: Executable, values: Any = None) -> int:
        """Execute a statement, and return how many rows it changed."""
        with self._connection() as connection:
            return connection.execute(statement, values).rowcount

    def change(self, record: DeclarativeBase, **values: Any) -> None:
        """Write these columns alone, so that a stale snapshot overwrites nothing else."""
        key = {f"_{n}": part for n, part in enumerate(inspect(record).identity or ())}
        self.run(_update_by_key(type(record)), values | key)
        refresh(record, values)

    async def flush(self) -> None:
        """Wait until what was committed would also survive a power cut."""
        await asyncio.to_thread(self._sync_log)

    def copy_to(self, target: Path) -> None:
        """Write a consistent copy, even while the database is in use."""
        target.touch(mode=0o600)
        with self.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(target),))

    def close(self) -> None:
        self.engine.dispose()

    def _sync_log(self) -> None:
        with suppress(FileNotFoundError), Path(f"{self.path}-wal").open("rb+") as log:
            os.fsync(log)

    def _configure(self, connection: sqlite3.Connection, _record: object) -> None:
        for pragma in PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        connection.set_authorizer(self._authorise)

    def _signed(
        self, _connection: object, _cursor: object, statement: str, values: object, *_: object
    ) -> tuple[str, object]:
        """SQLite authorises a text once and then reuses it, so each user's must be its own."""
        user = getattr(self._local, "user", "")
        return f"{statement}\n-- {user!r}" if user else statement, values

    def _authorise(self, use: int, table: str | None, *_: object) -> int:
        user = getattr(self._local, "user", "")
        foreign = user and use in TABLE_USES and self.owners.get(table or "", user) != user
        return sqlite3.SQLITE_DENY if foreign else sqlite3.SQLITE_OK

    @contextmanager
    def _as_user(self) -> Iterator[None]:
        outer, self._local.user = getattr(self._local, "user", ""), self._user
        try:
            yield
        finally:
            self._local.user = outer

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        """A session costs more than a short statement does, so one is used only if it is open."""
        with self._as_user():
            if (session := getattr(self._local, "session", None)) is not None:
                yield session.connection()
                return
            with self.engine.connect() as connection:
                yield connection

    @contextmanager
    def _session(self) -> Iterator[Session]:
        with self._as_user():
            if (current := getattr(self._local, "session", None)) is not None:
                yield current
                current.expunge_all()
                return
            with Session(self.engine, expire_on_commit=False) as session:
                self._local.session = session
                try:
                    yield session
                    session.commit()
                finally:
                    self._local.session = None


@cache
def _update_by_key(table: type[DeclarativeBase]) -> Executable:
    """Built once for each table. It sets whichever columns it is given."""
    key = enumerate(inspect(table).primary_key)
    return update(table).where(*(column == bindparam(f"_{n}") for n, column in key))


def refresh(record: DeclarativeBase, values: dict[str, Any]) -> None:
    """Bring a snapshot up to date with what was just written."""
    for name, value in values.items():
        set_committed_value(record, name, value)


def storable(text: str) -> str:
    """SQLite refuses half a surrogate pair, and its text functions stop at a zero byte."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\0")
