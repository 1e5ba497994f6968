"""The whole data folder as a zip, and back."""

import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote, unquote_to_bytes
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from localgem.errors import Damaged, Problem
from localgem.language import tr
from localgem.store import backups
from localgem.store.database import DATABASE

Progress = Callable[[Sequence[Any]], Iterable[Any]]

# These belong to this computer, or are made again when needed.
LEFT_IN_PLACE = (
    ".env",
    "README.md",
    "*.lock",
    "*.port",
    "localgem.log*",
    "before-*",
    "restoring-*",
)
CACHES = ("sandbox", "journal", "cache", backups.FOLDER)
# A zip holds only UTF-8 names. Any other path is kept under this one, percent-encoded.
ENCODED = "encoded-names/"


@dataclass
class Packed:
    files: int = 0
    unreadable: list[Path] = field(default_factory=list)


def pack(home: Path, target: Path, progress: Progress, caches: Sequence[str]) -> Packed:
    files = [p for p in _files(home, caches) if not p.name.startswith(DATABASE) or p.parent != home]
    packed = Packed()
    with TemporaryDirectory(dir=target.parent) as scratch:
        partial, copy = Path(scratch, "backup.zip"), Path(scratch, DATABASE)
        partial.touch(mode=0o600)
        backups.copy_checked(home / DATABASE, copy)
        with ZipFile(
            partial, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive:
            archive.comment = " ".join(sandbox_packages(home)).encode()
            archive.write(copy, DATABASE)
            for path in progress(files):
                try:
                    archive.write(path, _member_name(path.relative_to(home).as_posix()))
                    packed.files += 1
                except PermissionError:
                    packed.unreadable.append(path)
                except FileNotFoundError:
                    pass  # The running bot may remove a file meanwhile.
        partial.replace(target)
    return packed


def unpack(file: Path, folder: Path, progress: Progress) -> tuple[float, list[str]]:
    """Returns when the backup was made, and which packages the sandbox had then."""
    try:
        with ZipFile(file) as archive:
            archive.getinfo(DATABASE)
            for member in progress(archive.infolist()):
                if member.filename.startswith(ENCODED):
                    member.filename = _own_name(member.filename, folder)
                path = Path(archive.extract(member, folder))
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


def _files(home: Path, caches: Sequence[str]) -> Iterator[Path]:
    """Links are left out, because one could lead to anything on the computer."""
    for entry in data_in(home, caches):
        inside = (Path(folder, name) for folder, _, names in os.walk(entry) for name in names)
        yield from (path for path in (entry, *inside) if path.is_file() and not path.is_symlink())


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
