"""Changing files so that the change can be taken back. Everything blocks."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from sqlalchemy import update

from localgem.errors import Problem
from localgem.formatting import DAY
from localgem.host.folders import Folders
from localgem.host.journal import OURS, Change, fingerprint, remove, same_disk, total_size, version
from localgem.language import tr
from localgem.store.database import Database
from localgem.store.tables import Call, CallState, Json

KEPT_DAYS = 30
# What is larger stays on its own disk, and so does what would take a tenth of the free space.
MOST_BROUGHT = 50_000_000
# Ends the name of a note that says where on another disk a ticket's folder is.
ELSEWHERE = ".elsewhere"


class Trash:
    """Deleted files and replaced versions, each under a ticket."""

    def __init__(self, folder: Path, folders: Folders, db: Database) -> None:
        self._folder, self._folders, self._db = folder, folders, db

    @contextmanager
    def batch(self) -> Iterator["Batch"]:
        """Changes that are all made, or none."""
        self._folder.mkdir(exist_ok=True)
        with self._folders.journal.change() as change:
            yield Batch(change, self._folder, self._folders, self._db)

    def discard(self, path: Path) -> str:
        with self.batch() as batch:
            return batch.discard(path)

    def restore(self, ticket: str, path: Path) -> None:
        """Put a discarded file back. Whatever is there now takes its place in the trash."""
        with self.batch() as batch:
            batch.restore(ticket, path)

    def empty_old(self, at: float) -> None:
        for entry in self._folder.glob("[0-9]*-*"):
            if int(entry.name.partition("-")[0]) < at - KEPT_DAYS * DAY:
                kept = _ticket_folder(self._folder, entry.stem)
                # A disk that is not plugged in gets its turn later.
                if kept.parents[1].exists():
                    remove(kept)
                    remove(entry)
                if kept != entry:
                    with suppress(OSError):
                        kept.parent.rmdir()


class Batch:
    def __init__(self, change: Change, trash: Path, folders: Folders, db: Database) -> None:
        self._change, self._trash, self._folders, self._db = change, trash, folders, db
        self.make_folder, self.remove_if_empty = change.make_folder, change.remove_if_empty
        # For each path: what it holds now, if anything, and the ticket of what it held before.
        self.written: dict[Path, tuple[str, str | None]] = {}
        self.moved: dict[Path, Path] = {}

    @property
    def made_folders(self) -> list[Path]:
        made = self._change.made_folders
        return [f for f in made if not f.is_relative_to(self._trash) and OURS not in str(f)]

    def write(self, path: Path, content: bytes | Path, was: str | None = None) -> None:
        """Write bytes or a file's copy. It is refused if `was` is not the path's `version`."""
        was = version(path) if was is None else was
        draft = self._change.draft(path, content)
        if was and isinstance(content, bytes):
            shutil.copymode(path, draft)
        self.written[path] = (fingerprint(draft), self._place(draft, path, was))
        self._change.records.append(partial(self._folders.wrote, path, version(path)))

    def move(self, source: Path, target: Path) -> None:
        self._change.move(source, target)
        self.moved[source] = target
        self._change.records.append(partial(self._folders.moved, source, target))

    def discard(self, path: Path) -> str:
        self.written[path] = ("", ticket := self._keep(path, path.name))
        return ticket

    def restore(self, ticket: str, path: Path) -> None:
        kept = _ticket_folder(self._trash, ticket) / path.name
        if not os.path.lexists(kept):
            raise Problem(
                tr(
                    "The trash no longer has {name}: it keeps files {kept_days} days, and large "
                    "ones on their own disk.",
                    name=path.name,
                    kept_days=KEPT_DAYS,
                )
            )
        if path.is_file() and kept.is_file():
            self._change.move(kept, draft := self._change.scratch(path))
            self._place(draft, path, version(path))
            return
        if os.path.lexists(path):
            self.discard(path)
        self._change.move(kept, path)

    def is_restored(self, ticket: str) -> bool:
        folder = _ticket_folder(self._trash, ticket)
        return folder.is_dir() and not any(folder.iterdir())

    def credit(self, call_id: int, undo: Json) -> None:
        """Store a running call's Undo along with the change, in case it gets no further."""
        running = update(Call).filter_by(id=call_id, state=CallState.RUNNING)
        self._change.records.append(partial(self._db.run, running.values(undo=undo)))

    def _place(self, draft: Path, path: Path, was: str) -> str | None:
        old = self._change.place(draft, path, was)
        return self._keep(old, path.name) if old else None

    def _keep(self, path: Path, name: str) -> str:
        ticket = f"{int(time.time())}-{secrets.token_hex(4)}"
        folder = self._trash / ticket
        room = min(MOST_BROUGHT, shutil.disk_usage(self._trash).free / 10)
        if not same_disk(path, folder) and total_size(path) > room:
            usable = (above for above in reversed(path.parents) if self._folders.covers(above))
            top = next((above for above in usable if same_disk(path, above / name)), path.parent)
            note, folder = folder.with_suffix(ELSEWHERE), top / f"{OURS}trash" / ticket
            self._change.place(self._change.draft(note, os.fsencode(folder)), note, "")
        self._change.move(path, folder / name)
        return ticket


def _ticket_folder(trash: Path, ticket: str) -> Path:
    note = trash / (ticket + ELSEWHERE)
    elsewhere = Path(os.fsdecode(note.read_bytes()) if note.is_file() else "")
    return elsewhere if elsewhere.parts[-2:] == (f"{OURS}trash", ticket) else trash / ticket
