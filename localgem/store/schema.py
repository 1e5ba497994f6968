"""Creating and migrating tables. The core and each skill version their own."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlalchemy import MetaData, text
from sqlalchemy.exc import OperationalError

from localgem.errors import Problem, is_damage, is_storage_failure
from localgem.language import tr
from localgem.store.database import CORE, Database

if TYPE_CHECKING:
    from alembic.operations import Operations

Migration = Callable[["Operations"], None]

COLUMNS = text("SELECT name FROM pragma_table_info(:table)")


@dataclass(frozen=True)
class Schema:
    """Today's tables, and the Alembic steps that led to them. Steps are only ever appended."""

    name: str
    metadata: MetaData
    migrations: Sequence[Migration] = ()


def prepare(db: Database, schemas: Mapping[str, Schema]) -> dict[str, Exception]:
    """Bring each owner's tables up to date, wholly or not at all.

    Returns why a skill's could not be. A failure of the core's is raised.
    """
    try:
        db.run(text("CREATE TABLE IF NOT EXISTS schemas (name TEXT PRIMARY KEY, version INTEGER)"))
    except OperationalError as error:
        raise Problem(
            tr("{path} cannot be opened: {orig}.", path=db.path, orig=error.orig)
        ) from error
    versions, failures = _versions(db), {}
    copy = db.path.with_name(f"before-migration-{time.time_ns()}.db")
    if any(versions.get(s.name, math.inf) < len(s.migrations) for s in schemas.values()):
        db.copy_to(copy)
    db.owners["schemas"], names = CORE, set[str]()
    for owner, schema in schemas.items():
        try:
            others = {table for table, held_by in db.owners.items() if held_by != owner}
            if taken := others & set(schema.metadata.tables) or names & {schema.name}:
                raise Problem(
                    tr(
                        "The name {taken} is taken by other tables. Choose another.",
                        taken=min(taken),
                    )
                )
            if versions.get(schema.name) != len(schema.migrations):
                _upgrade(db, schema)
            _check_columns(db, schema)
        except Exception as error:
            if owner == CORE or is_storage_failure(error) or is_damage(error):
                raise
            failures[owner] = error
        else:
            db.owners |= dict.fromkeys(schema.metadata.tables, owner)
            names.add(schema.name)
    # A step that fails at every start must not fill the disk with copies.
    if failures and _versions(db) == versions:
        copy.unlink(missing_ok=True)
    return failures


def _check_columns(db: Database, schema: Schema) -> None:
    # The core's own are checked by its tests, and would cost the start a query each.
    for table in schema.metadata.tables.values() if schema.name != CORE else ():
        stored = {row.name for row in db.rows(COLUMNS, {"table": table.name})}
        if lacking := {column.name for column in table.columns} - stored:
            raise Problem(
                tr(
                    "No migration adds {name}.{lacking}. Append one that does.",
                    name=table.name,
                    lacking=min(lacking),
                )
            )


def _versions(db: Database) -> dict[str, int]:
    return {row.name: row.version for row in db.rows(text("SELECT name, version FROM schemas"))}


def _upgrade(db: Database, schema: Schema) -> None:
    with db.transaction() as session:
        # Read again: another process may have done the work while this one waited.
        connection, version = session.connection(), _versions(db).get(schema.name)
        if version is None:
            schema.metadata.create_all(connection)
        elif version > len(schema.migrations):
            by = "LocalGem" if schema.name == CORE else f"version of {schema.name}"
            raise Problem(
                tr("{path} was written by a newer {by}. Upgrade to open it.", path=db.path, by=by)
            )
        else:
            from alembic.migration import MigrationContext
            from alembic.operations import Operations

            for migrate in schema.migrations[version:]:
                migrate(Operations(MigrationContext.configure(connection)))
            _check_columns(db, schema)
        connection.exec_driver_sql(
            "INSERT OR REPLACE INTO schemas VALUES (?, ?)", (schema.name, len(schema.migrations))
        )
