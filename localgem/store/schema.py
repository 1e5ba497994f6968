"""Creating and migrating tables. The core and each skill version their own."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlalchemy import Connection, MetaData, text
from sqlalchemy.exc import DatabaseError

from localgem.errors import Problem
from localgem.store.database import Database

if TYPE_CHECKING:
    from alembic.operations import Operations

Migration = Callable[["Operations"], None]


@dataclass(frozen=True)
class Schema:
    """Today's tables, and the Alembic steps that led to them. Steps are only ever appended."""

    name: str
    metadata: MetaData
    migrations: Sequence[Migration] = ()


def prepare(db: Database, schemas: Iterable[Schema]) -> None:
    """Bring the database up to date: all of it, or on any failure none of it."""
    try:
        db.run(text("CREATE TABLE IF NOT EXISTS schemas (name TEXT PRIMARY KEY, version INTEGER)"))
    except DatabaseError as error:
        raise Problem(
            f"{db.path} cannot be opened: {error.orig}. If it is damaged, put a backup back with "
            "`localgem restore FILE`."
        ) from error
    versions = _versions(db)
    behind = [schema for schema in schemas if versions.get(schema.name) != len(schema.migrations)]
    if any(versions.get(schema.name, 0) > len(schema.migrations) for schema in behind):
        raise Problem(f"{db.path} was written by a newer LocalGem. Upgrade LocalGem to open it.")
    if any(schema.name in versions for schema in behind):
        db.copy_to(db.path.with_name(f"before-migration-{time.time_ns()}.db"))
    if behind:
        with db.transaction() as session:
            # Read again: another process may have done the work while this one waited.
            versions = _versions(db)
            for schema in behind:
                _upgrade(session.connection(), schema, versions.get(schema.name))


def _versions(db: Database) -> dict[str, int]:
    return {row.name: row.version for row in db.rows(text("SELECT name, version FROM schemas"))}


def _upgrade(connection: Connection, schema: Schema, version: int | None) -> None:
    if version is None:
        schema.metadata.create_all(connection)
    else:
        from alembic.migration import MigrationContext
        from alembic.operations import Operations

        for migrate in schema.migrations[version:]:
            migrate(Operations(MigrationContext.configure(connection)))
    connection.exec_driver_sql(
        "INSERT OR REPLACE INTO schemas VALUES (?, ?)", (schema.name, len(schema.migrations))
    )
