"""Changing several files as one, across a kill, a full disk and two disks. Everything blocks.

Each step is noted before it is taken, and can be reversed with no free space. A change counts once
the database has committed it. Otherwise it is reversed, at once or at the next start.
"""

import errno
import hashlib
import json
import logging
import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy.exc import OperationalError

from localgem.errors import Problem
from localgem.formatting import size
from localgem.language import tr
from localgem.settings import Settings
from localgem.store.database import Database
from localgem.store.preferences import Preferences

logger = logging.getLogger(__name__)

# How the names of LocalGem's own files among the owner's begin.
OURS = ".localgem-"
LARGEST_HASHED = 4_000_000
# What a write leaves free, so that the database can go on recording.
SPARE_BYTES = 1_000_000


class Lease:
    """A new folder that is in use until it is released, or its process dies."""

    def __init__(self, parent: Path) -> None:
        self.folder = parent / secrets.token_hex(8)
        self._lock = FileLock(self.folder / "lock", thread_local=False)
        # So that it is not taken for abandoned before it is locked.
        with FileLock(parent / "lock"):
            self.folder.mkdir()
            self._lock.acquire()

    def release(self, *, keep: bool = False) -> None:
        self._lock.release()
        if not keep:
            remove(self.folder)


def clear_abandoned(parent: Path, finish: Callable[[Path], None] = lambda folder: None) -> None:
    """Remove the folders of leases that nobody holds, each once `finish` has succeeded."""
    if not parent.is_dir():
        return
    with FileLock(parent / "lock"):
        folders = [path for path in parent.iterdir() if path.is_dir()]
    for folder in folders:
        try:
            with FileLock(folder / "lock", timeout=0):
                finish(folder)
        except Timeout:
            continue
        except OSError as error:
            logger.warning("Could not finish with %s: %s", folder, error)
        else:
            remove(folder)


class Change:
    """The steps of one change. None of them destroys a file."""

    def __init__(self, notes: Path) -> None:
        self._notes = notes
        self.made_folders: list[Path] = []
        # What the database is to record in the transaction that commits this.
        self.records: list[Callable[[], object]] = []

    def draft(self, beside: Path, content: bytes | Path) -> Path:
        """Bytes, or a copy of a file or folder, under a hidden name next to that path."""
        self.make_folder(beside.parent)
        needed = len(content) if isinstance(content, bytes) else total_size(content)
        spare = SPARE_BYTES * (needed > SPARE_BYTES and same_disk(beside, self._notes))
        # A small file is simply tried: if it does not fit, the trouble is not its size.
        if needed > SPARE_BYTES and needed + spare > shutil.disk_usage(beside.parent).free:
            raise Problem(
                tr(
                    "The disk is too full for {name} ({size}). Free some space.",
                    name=beside.name,
                    size=size(needed),
                )
            )
        draft = self.scratch(beside)
        if isinstance(content, bytes):
            draft.write_bytes(content)
        elif content.is_dir():
            _copy_folder(content, draft)
        else:
            _copy_file(content, draft)
        return draft

    def scratch(self, beside: Path) -> Path:
        """A hidden name. Whatever has it when the change ends is removed."""
        self._note("scratch", path := beside.with_name(OURS + secrets.token_hex(6)))
        return path

    def place(self, draft: Path, path: Path, was: str) -> Path | None:
        """Put a draft in place of a file whose `version` is `was`. Returns that, as a scratch."""
        old = self.scratch(path) if was else None
        if old:
            try:
                old.hardlink_to(path)
            except OSError:
                shutil.copy2(path, old)
        self._note("placed", draft, path, old or "", version(draft))
        _require_version(path, was)
        draft.replace(path)
        return old

    def move(self, source: Path, target: Path) -> None:
        self.make_folder(target.parent)
        if not same_disk(source, target):
            was = version(source)
            self.place(self.draft(target, source), target, "")
            _require_version(source, was)
            target = self.scratch(source)
        _require_version(target, "")
        self._note("moved", source, target, "", str(source.lstat().st_ino))
        source.rename(target)

    def make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self.make_folder(folder.parent)
            self._note("made", folder)
            folder.mkdir(exist_ok=True)
            self.made_folders.append(folder)

    def remove_if_empty(self, folder: Path) -> None:
        if folder.is_dir() and not any(folder.iterdir()):
            self._note("removed", folder)
            with suppress(OSError):
                folder.rmdir()

    def _note(self, *step: str | Path) -> None:
        with self._notes.open("a") as notes:
            notes.write(json.dumps(list(map(str, step))) + "\n")


class Journal:
    def __init__(self, settings: Settings, db: Database) -> None:
        self._folder, self._db = settings.home / "journal", db
        self._committed = Preferences(db, settings, "core:journal")

    @contextmanager
    def change(self) -> Iterator[Change]:
        lease, finished = Lease(self._folder), False
        try:
            yield (change := Change(lease.folder / "steps"))
            with self._db.transaction():
                for record in change.records:
                    record()
                self._committed.set(lease.folder.name, True)
        finally:
            try:
                self._finish(lease.folder)
                finished = True
            except OSError as error:
                logger.warning("A change to files will be finished at the next start: %s", error)
            finally:
                lease.release(keep=not finished)

    def replay(self) -> None:
        """Finish or reverse the changes that were cut short."""
        clear_abandoned(self._folder, self._finish)

    def _finish(self, folder: Path) -> None:
        notes, committed = folder / "steps", self._committed.get(folder.name)
        with notes.open("a+b") as file:
            file.seek(0)
            lines, left = file.readlines(), file.tell()
            for line in reversed(lines):
                # A step whose note is torn was never taken.
                kind, path, *rest = json.loads(line) if line.endswith(b"\n") else ("", "")
                if kind == "scratch":
                    remove(Path(path))
                elif not committed:
                    _reverse(kind, Path(path), *rest)
                if not committed:
                    file.truncate(left := left - len(line))
        notes.unlink()
        if committed:
            # The change stands even if the disk is now too full for this.
            with suppress(OperationalError):
                self._committed.set(folder.name, None)


def _reverse(kind: str, path: Path, to: str = "", old: str = "", mark: str = "") -> None:
    """It may not have been taken, and the owner may have changed its files since."""
    there = os.path.lexists
    if kind == "made":
        with suppress(OSError):
            path.rmdir()
    elif kind == "removed" and not there(path):
        path.mkdir(parents=True)
    elif kind == "moved" and there(to):
        if not there(path) or str(os.lstat(to).st_ino) == mark:
            path.parent.mkdir(parents=True, exist_ok=True)
            Path(to).rename(unused(path))
    elif kind == "placed":
        if not there(path) and version(Path(to)) == mark:
            Path(to).rename(path)
        if there(old) and version(Path(old)) != version(Path(to)):
            Path(old).rename(unused(Path(to)))


def version(path: Path) -> str:
    """What differs once a file, or anything in a folder, has changed. Empty if there is none."""
    if not os.path.lexists(path):
        return ""
    status = path.lstat()
    if stat.S_ISDIR(status.st_mode):
        return hashlib.sha256(ascii(sorted(inventory(path))).encode()).hexdigest()
    if stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_HASHED:
        return fingerprint(path)
    return f"{status.st_size} {status.st_mtime_ns}"


def fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def inventory(path: Path) -> set[tuple[str, int, int]]:
    """The name, size and time of writing of a file, or of each file in a folder."""
    found, start = set(), len(str(path))
    for entry in path.rglob("*") if path.is_dir() else [path]:
        with suppress(FileNotFoundError):
            if not stat.S_ISDIR((status := entry.lstat()).st_mode):
                found.add((str(entry)[start:], status.st_size, status.st_mtime_ns))
    return found


def total_size(path: Path) -> int:
    return sum(length for _, length, _ in inventory(path))


def same_disk(one: Path, other: Path) -> bool:
    """Whether one could be renamed to the other."""
    folders = [next(filter(Path.is_dir, path.parents)) for path in (one, other)]
    try:
        # Two mounts of one disk have the same number, and only a rename tells them apart.
        (folders[0] / f"{OURS}absent").rename(folders[1] / f"{OURS}absent")
    except OSError as error:
        if error.errno == errno.EXDEV:
            return False
    return folders[0].stat().st_dev == folders[1].stat().st_dev


def unused(path: Path, reserved: Callable[[Path], bool] = lambda path: False) -> Path:
    """`path`, or the first of `name (2).ext`, `name (3).ext`... that is free."""
    candidate, number = path, 1
    while os.path.lexists(candidate) or reserved(candidate):
        number += 1
        candidate = path.with_stem(f"{path.stem} ({number})")
    return candidate


def remove(path: Path) -> None:
    """Remove a file or folder of LocalGem's own for good, even if parts of it are read-only."""
    with suppress(OSError, RecursionError):
        if path.is_symlink() or not path.is_dir():
            if os.name == "nt":
                path.chmod(stat.S_IWRITE)
            path.unlink()
            return
        path.chmod(stat.S_IRWXU)
        for entry in list(path.iterdir()):
            remove(entry)
        path.rmdir()


def _require_version(path: Path, was: str) -> None:
    if version(path) != was:
        raise Problem(
            tr("{name} was changed meanwhile, so I left it as it is. Ask again.", name=path.name)
        )


def _copy_folder(source: Path, target: Path) -> None:
    # Not `copytree`, which goes on after an error and then hides what kind it was.
    target.mkdir()
    for entry in source.iterdir():
        inner = entry.is_dir() and not entry.is_symlink()
        (_copy_folder if inner else _copy_file)(entry, target / entry.name)
    shutil.copystat(source, target)


def _copy_file(source: Path, target: Path) -> None:
    shutil.copyfile(source, target, follow_symlinks=False)
    if not target.is_symlink():
        # The original may be removed next, and a power cut must not take both.
        with target.open("rb+") as file:
            os.fsync(file)
        shutil.copystat(source, target)
