"""The whole data folder as a zip, and back."""

import errno
import logging
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote, unquote_to_bytes
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from localgem.errors import Damaged, Problem
from localgem.language import tr
from localgem.settings import HANDED, HOUSEHOLD, ROSTER
from localgem.store import backups
from localgem.store.database import DATABASE

logger = logging.getLogger(__name__)

Progress = Callable[[Sequence[Any]], Iterable[Any]]

# In a person's own copy: the folder of their records as text. It is in no one language.
READABLE = "LocalGem"
# These belong to this computer, or are made again when needed.
LEFT_IN_PLACE = (
    ".env",
    "README.md",
    "*.lock",
    "*.port",
    "localgem.log*",
    "before-*",
    "restoring-*",
    HANDED,
    # Each folder in it is packed and put back by itself.
    HOUSEHOLD,
    READABLE,
)
CACHES = ("sandbox", "journal", "cache", backups.FOLDER)
# A zip holds only UTF-8 names. Any other path is kept under this one, percent-encoded.
ENCODED = "encoded-names/"


@dataclass
class Packed:
    files: int = 0
    unreadable: list[Path] = field(default_factory=list)
    # The household's databases that are damaged. Each is replaced by its last backup, if any.
    damaged: list[Path] = field(default_factory=list)


def pack(
    home: Path, target: Path, progress: Progress, caches: Sequence[str], others: Sequence[Path] = ()
) -> Packed:
    """`others` are the folders of the household's other agents."""
    files = [path for each in (home, *others) for path in _files(each, caches)]
    packed = Packed()
    with _writing(target) as (archive, copy):
        backups.copy_checked(home / DATABASE, copy)
        archive.comment = " ".join(sandbox_packages(home)).encode()
        archive.write(copy, DATABASE)
        for other in others:
            if (source := _copy_soundest(other, copy)) is not None:
                archive.write(copy, (other / DATABASE).relative_to(home).as_posix())
            packed.damaged += [other / DATABASE] * (source != other / DATABASE)
        _add(archive, home, progress([*files, *[home / ROSTER] * bool(others)]), packed)
    return packed


def pack_for_person(home: Path, target: Path, records: Mapping[str, str]) -> None:
    """A member's data: a backup that another LocalGem can restore, and that a person can read."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with _writing(target) as (archive, copy):
        if _copy_soundest(home, copy):
            archive.write(copy, DATABASE)
        for name, text in records.items():
            archive.writestr(f"{READABLE}/{name}", text)
        files = _files(home, ())
        _add(archive, home, (f for f in files if f.is_relative_to(home / "workspace")), Packed())


def unpack(file: Path, folder: Path, progress: Progress) -> tuple[float, list[str]]:
    """Returns when the backup was made, and which packages the sandbox had then."""
    try:
        with ZipFile(file) as archive:
            archive.getinfo(DATABASE)
            for member in progress(archive.infolist()):
                if member.filename.startswith(ENCODED):
                    member.filename = _own_name(member.filename, folder)
                try:
                    path = Path(archive.extract(member, folder))
                except OSError as error:
                    if error.errno != errno.ENAMETOOLONG:
                        raise
                    logger.warning("A file stays in the zip, because its path is too long here.")
                    continue
                path.chmod(member.external_attr >> 16 & 0o777 | 0o600)
                modified = datetime(*member.date_time).astimezone().timestamp()
                os.utime(path, (modified, modified))
            made_at = (folder / DATABASE).stat().st_mtime
            backups.check(folder / DATABASE)
            return made_at, archive.comment.decode(errors="replace").split()
    except (BadZipFile, KeyError, ValueError, zlib.error, sqlite3.DatabaseError, Damaged) as error:
        raise Problem(
            tr("{file} is damaged, or is not a LocalGem backup. Nothing changed.", file=file)
        ) from error


def sandbox_packages(home: Path) -> list[str]:
    """They are built for one system and one Python, so a backup holds only their names."""
    records = home.glob("sandbox/packages/*/*.dist-info")
    return sorted({record.name.partition("-")[0] for record in records})


def data_in(home: Path, caches: Sequence[str] = ()) -> list[Path]:
    entries = (entry for entry in home.iterdir() if entry.name not in (*CACHES, *caches))
    return [entry for entry in entries if not any(map(entry.match, LEFT_IN_PLACE))]


@contextmanager
def _writing(target: Path) -> Iterator[tuple[ZipFile, Path]]:
    """A zip that appears whole or not at all, and a place for the copy of a database."""
    with TemporaryDirectory(dir=target.parent) as scratch:
        (partial := Path(scratch, "backup.zip")).touch(mode=0o600)
        with ZipFile(partial, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as zip_:
            yield zip_, Path(scratch, DATABASE)
        partial.replace(target)


def _add(archive: ZipFile, home: Path, files: Iterable[Path], packed: Packed) -> None:
    for path in files:
        try:
            archive.write(path, _member_name(path.relative_to(home).as_posix()))
            packed.files += 1
        except PermissionError:
            packed.unreadable.append(path)
        except FileNotFoundError:
            pass  # The running bot may remove a file meanwhile.


def _copy_soundest(home: Path, copy: Path) -> Path | None:
    """Copy the database, or else its newest backup that is sound. Returns which."""
    for source in (home / DATABASE, *(backup.path for backup in backups.listed(home))):
        copy.unlink(missing_ok=True)
        with suppress(Damaged):
            backups.copy_checked(source, copy)
            return source
    return None


def _files(home: Path, caches: Sequence[str]) -> Iterator[Path]:
    """Links are left out, because one could lead to anything on the computer."""
    for entry in (e for e in data_in(home, caches) if not e.name.startswith(DATABASE)):
        inside = (Path(folder, name) for folder, _, names in os.walk(entry) for name in names)
        # Path's own would raise for an overlong one, which anyone's code can make.
        files = filter(os.path.isfile, (entry, *inside))
        yield from (path for path in files if not path.is_symlink())


def _member_name(name: str) -> str:
    try:
        name.encode()
    except UnicodeEncodeError:
        return ENCODED + quote(os.fsencode(name))
    return name


def _own_name(member_name: str, folder: Path) -> str:
    """The original name where the system takes it, as Linux does; else the encoded one."""
    encoded = member_name.removeprefix(ENCODED)
    try:
        with TemporaryDirectory(suffix=os.fsdecode(b"\xff"), dir=folder):
            return os.fsdecode(unquote_to_bytes(encoded))
    except (OSError, UnicodeError):
        return encoded
