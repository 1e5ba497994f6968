"""Automatic copies of the database, in `backups/`. All of this blocks: use a thread."""

import errno
import json
import os
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from localgem.errors import Damaged, is_damage
from localgem.formatting import DAY
from localgem.language import current
from localgem.store.database import CORE, DATABASE
from localgem.store.tables import Json, now

FOLDER = "backups"
OWNER = f"{CORE}:owner"
# Going back to a backup must not loosen these.
LIMITS = (OWNER, f"{CORE}:permissions", f"{CORE}:trusted", f"{CORE}:budget")
# The number and time of the last update from Telegram, of which a backup is no witness.
LAST_UPDATE = "last update"
LEDGER = "ledger.json"
# Only a LocalGem that had a database makes these.
USED = f"{FOLDER}/used"
SIGNS_OF_USE = (USED, f"{FOLDER}/*.db", "outbox/*", "media/*", "trash/*", "before-migration-*")
NEWEST_KEPT, DAYS_KEPT = 2, 3


@dataclass(frozen=True, order=True)
class Backup:
    # The order is that of the numbers, because the clock can jump.
    number: int
    at: int
    path: Path


def listed(home: Path) -> list[Backup]:
    """Newest first."""
    names = ((path.stem.split("-"), path) for path in (home / FOLDER).glob("[0-9]*-[0-9]*.db"))
    whole = ((words, path) for words, path in names if all(map(str.isdecimal, words)))
    return sorted((Backup(int(w[0]), int(w[1]), path) for w, path in whole), reverse=True)


def newest_good(home: Path) -> Backup | None:
    for backup in listed(home):
        with suppress(Damaged):
            check(backup.path)
            return backup
    return None


def make_folder(home: Path) -> None:
    (home / FOLDER).mkdir(mode=0o700, parents=True, exist_ok=True)


def mark_as_used(home: Path) -> None:
    """Once there is a whole database. One that never came to be is not a damaged one."""
    make_folder(home)
    if not (home / USED).exists():
        (home / USED).touch()


def refuse_if_emptied(home: Path) -> None:
    """SQLite would take an empty or missing file for a new database."""
    if _is_blank(home / DATABASE) and any(any(home.glob(sign)) for sign in SIGNS_OF_USE):
        raise Damaged


def check(path: Path) -> None:
    with reading(path) as db:
        if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise Damaged


def copy_checked(source: Path, target: Path) -> None:
    """Write a consistent copy, even of a database that is in use."""
    target.touch(mode=0o600)
    with reading(source) as db:
        db.execute("VACUUM INTO ?", (str(target),))
    check(target)


def take(home: Path) -> None:
    """Add a backup. Older ones give way only once it has passed its check."""
    with _alone(home):
        _add(home)
        backups = listed(home)
        last_of_day = {backup.at // DAY: backup for backup in reversed(backups)}
        daily = sorted(last_of_day.values(), reverse=True)[:DAYS_KEPT]
        for backup in set(backups[NEWEST_KEPT:]) - set(daily):
            backup.path.unlink()


def replace_all_copies(home: Path) -> None:
    """After forgetting: leave no copy of the database but a fresh one."""
    with _alone(home):
        # If the database is damaged, the copies are all that is left of it.
        check(home / DATABASE)
        stale = [backup.path for backup in listed(home)]
        stale += [*home.glob("before-migration-*"), *home.glob(f"before-restore-*/{DATABASE}*")]
        # On a full disk, the next automatic backup takes the room that is freed here.
        with suppress(OSError, sqlite3.OperationalError):
            _add(home)
        for path in stale:
            path.unlink(missing_ok=True)
    with suppress(OSError):
        write_ledger(home, read_ledger(home).get("progress", []))


def write_ledger(home: Path, progress: Sequence[Json]) -> None:
    """Note what has been done, apart from the database, so that no backup does it again.

    A table takes part through `info={"progress": ...}`: rows that are `due` in a backup (SQL, with
    `:now`) get the later `columns` of the row with the same `identity`.
    """
    with _alone(home), reading(home / DATABASE) as db:
        db.execute("BEGIN")
        limits = db.execute(
            "SELECT name, CAST(value AS TEXT) FROM preferences WHERE name IN (?, ?, ?, ?)", LIMITS
        )
        spent = db.execute("SELECT at, dollars FROM charges WHERE at > ?", [now() - DAY])
        unsent = db.execute("SELECT token FROM outbox WHERE state IN ('QUEUED', 'HELD')").fetchall()
        ledger = {
            "limits": {name: json.loads(value) for name, value in limits},
            "language": current(),
            "spent": [list(charge) for charge in spent],
            "unsent": [token for (token,) in unsent],
            "progress": [kept | {"rows": _rows(db, kept)} for kept in progress],
        }
        if ledger != read_ledger(home):
            partial = home / FOLDER / "partial.json"
            partial.write_text(json.dumps(ledger))
            partial.replace(home / FOLDER / LEDGER)


def read_ledger(home: Path) -> Json:
    with suppress(OSError, ValueError):
        return dict(json.loads((home / FOLDER / LEDGER).read_text()))
    return {}


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection of its own, because one that is in use may have a sound page in its cache."""
    if _is_blank(path):
        raise Damaged
    try:
        with closing(sqlite3.connect(path, timeout=15)) as db:
            if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'schemas'").fetchone():
                raise Damaged
            yield db
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            raise Damaged from error
        raise


def _is_blank(path: Path) -> bool:
    return not path.exists() or not path.stat().st_size


def _rows(db: sqlite3.Connection, kept: Json) -> list[list[object]]:
    names = ", ".join([*kept["columns"], *kept["identity"]])
    return [list(row) for row in db.execute(f"SELECT {names} FROM {kept['table']}")]


def _add(home: Path) -> None:
    partial, at = home / FOLDER / "partial.db", int(now())
    partial.unlink(missing_ok=True)
    # A backup must not be what fills the disk.
    if shutil.disk_usage(home).free < 2 * (home / DATABASE).stat().st_size:
        raise OSError(errno.ENOSPC, "No room for a backup")
    try:
        copy_checked(home / DATABASE, partial)
        # VACUUM INTO leaves it to the caller to wait for the disk.
        with partial.open("rb+") as file:
            os.fsync(file)
        number = max((backup.number for backup in listed(home)), default=0) + 1
        partial.replace(partial.with_name(f"{number}-{at}.db"))
    finally:
        partial.unlink(missing_ok=True)


def _alone(home: Path) -> FileLock:
    """Else a backup that began before something was forgotten could land after it."""
    make_folder(home)
    return FileLock(home / FOLDER / "lock")
