"""A skill's files in memory, and their way in from and out to folders and archives."""

import hashlib
import io
import os
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from localgem.kit.files import UNSAFE_IN_NAMES
from localgem.kit.formatting import size
from localgem.kit.language import tr
from localgem.skill import Problem

# Contents by relative path.
Files = dict[str, bytes]
Entry = tuple[str, int, Callable[[], bytes]]

CLUTTER = {".git", "__pycache__", "__MACOSX", ".DS_Store", "Thumbs.db"}
LARGEST_SOURCE, MOST_FILES = 100_000_000, 20_000
DAMAGED = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, OSError, RuntimeError)


def from_folder(folder: Path, hidden: Callable[[Path], bool] = lambda path: False) -> Files:
    def entries() -> Iterator[Entry]:
        for parent, folders, names in os.walk(folder):
            folders[:] = set(folders) - CLUTTER
            for path in (Path(parent, name) for name in names):
                if stat.S_ISREG((status := path.lstat()).st_mode) and not hidden(path):
                    yield path.relative_to(folder).as_posix(), status.st_size, path.read_bytes

    return _collect(entries())


def from_bytes(content: bytes) -> Files:
    """A zip, a tar.gz, or a lone SKILL.md."""
    if not content.startswith((b"PK", b"\x1f\x8b")):
        return {"SKILL.md": content}
    try:
        return _collect(_in_zip(content) if content.startswith(b"PK") else _in_tar(content))
    except DAMAGED as error:
        raise Problem(tr("The archive is damaged or has a password. Pack it again.")) from error


def to_zip(files: Files, prefix: str = "") -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(prefix + name, content)
    return packed.getvalue()


def write(files: Files, folder: Path) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if content.startswith(b"#!"):
            path.chmod(0o755)


def digest(files: Files) -> str:
    lines = (f"{hashlib.sha256(files[name]).hexdigest()} {name}\n" for name in sorted(files))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def as_text(files: Files) -> str:
    """All of it, for reading."""
    parts = []
    for name in sorted(files, key=lambda name: (name != "SKILL.md", name)):
        try:
            text = files[name].decode()
        except UnicodeError:
            text = f"[{size(len(files[name]))}, not UTF-8 text]"
        parts.append(f"===== {name} =====\n{text.rstrip()}\n")
    return "\n".join(parts)


def _in_zip(content: bytes) -> Iterator[Entry]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for member in archive.infolist():
            # Some Windows tools write backslashes.
            name = member.filename.replace("\\", "/")
            if not name.endswith("/") and not stat.S_ISLNK(member.external_attr >> 16):
                yield name, member.file_size, partial(archive.open(member).read, member.file_size)


def _in_tar(content: bytes) -> Iterator[Entry]:
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                yield member.name, member.size, file.read


def _collect(entries: Iterable[Entry]) -> Files:
    """Links were left out before this, because they could lead anywhere."""
    files, total = {}, 0
    for number, (name, length, read) in enumerate(entries):
        total += length
        if total > LARGEST_SOURCE or number > MOST_FILES:
            raise Problem(
                tr(
                    "It holds over {size} or {most_files:,} files. Give the skill's own folder.",
                    size=size(LARGEST_SOURCE),
                    most_files=MOST_FILES,
                )
            )
        parts = [part for part in name.split("/") if part != "."]
        if any(p in ("", "..") or UNSAFE_IN_NAMES.search(p) or not p.isprintable() for p in parts):
            raise Problem(
                tr("It holds the unsafe path {name!r}. Rename or remove that file.", name=name)
            )
        if not CLUTTER.intersection(parts) and not parts[-1].startswith("._"):
            files["/".join(parts)] = read()
    return files
