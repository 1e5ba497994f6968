"""`localgem backup` and `localgem restore`."""

import sys
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from localgem.app import open_database
from localgem.cli.process import alone, configured
from localgem.errors import Problem
from localgem.formatting import count, size
from localgem.household.restoring import restore_others
from localgem.household.roster import Roster
from localgem.registry.discovery import Discovered
from localgem.settings import HOUSEHOLD, ROSTER, Settings
from localgem.store import archive, backups, restoring
from localgem.store.database import DATABASE, storable

T = TypeVar("T")


def backup(arguments: Namespace) -> None:
    settings = Settings.load()
    home = settings.home
    if not (home / DATABASE).exists():
        raise Problem(f"There is nothing to back up: {home} has no database yet.")
    target = Path(arguments.file or ".").expanduser().resolve()
    if target.is_dir():
        target /= f"localgem-{time.strftime('%Y%m%d-%H%M%S')}.zip"
    if target.exists():
        raise Problem(f"{target} already exists. Choose another name.")
    roster = Roster(settings)
    others = [folder for folder in roster.homes if folder.exists()]
    others += [roster.folder / str(member_id) for member_id in roster.unlisted]
    packed = archive.pack(home, target, _with_progress, _caches(), others)
    print(f"Saved the database and {count(packed.files, 'file')} in {target}", end=" ")
    print(f"({size(target.stat().st_size)}).\nIt is not encrypted, and it leaves out .env.")
    if others:
        print("It holds the private data of everyone in the household.")
    for path in packed.damaged:
        print(f"{path} is damaged, so I took its last automatic backup, if it has one.")
    for path in packed.unreadable:
        print(storable(f"Left out, because I may not read it: {path}"))
    if packages := archive.sandbox_packages(home):
        print(f"Of the sandbox's packages it holds only the names: {', '.join(packages)}.")


def restore(arguments: Namespace) -> None:
    settings = configured()
    home = settings.home
    packages: list[str] = []
    with alone(settings, "bot"):
        if arguments.file:
            with restoring.staging(home) as staged:
                at, packages = archive.unpack(
                    Path(arguments.file).expanduser(), staged, _with_progress
                )
                # Refuses a backup from a newer LocalGem, before anything is replaced.
                for database in (staged / DATABASE, *staged.glob(f"{HOUSEHOLD}/*/{DATABASE}")):
                    open_database(database.parent, Discovered()).close()
                restored = restoring.put_in_place(
                    home, staged, archive.data_in(home, _caches()), at
                )
                if (staged / ROSTER).exists():
                    names = restore_others(settings, staged, at, _caches())
                    print(f"Members restored: {', '.join(names) or 'none'}.")
        elif arguments.afresh:
            restored = restoring.go_back(home, None)
        elif automatic := backups.newest_good(home):
            restored = restoring.go_back(home, automatic)
        else:
            raise Problem(
                "There is no automatic backup. Name a zip that `localgem backup` made, or start "
                "with no records and keep your files: `localgem restore --afresh`."
            )
    print(f"Restored into {home}. {restored.describe(settings.zone)}")
    if missing := sorted({*packages} - {*archive.sandbox_packages(home)}):
        print(f"To get the sandbox's packages back, ask me to install {', '.join(missing)}.")


def _caches() -> list[str]:
    return [folder for skill in Discovered().skills.values() for folder in skill.caches]


def _with_progress(things: Sequence[T]) -> Iterator[T]:
    for done, thing in enumerate(things):
        if sys.stderr.isatty():
            print(f"{done:,} of {len(things):,} files", end="\r", file=sys.stderr)
        yield thing
