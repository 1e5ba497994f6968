"""Which files actions may touch: the workspace and the folders that the owner granted."""

import os
import re
import sys
import threading
import unicodedata
from functools import partial
from pathlib import Path

from sqlalchemy import func, insert, literal, select

from localgem.errors import Problem
from localgem.host.journal import OURS, Journal, unused, version
from localgem.language import tr, tr_file
from localgem.settings import CHECKOUT, HOUSEHOLD, PACKAGE, Settings
from localgem.store.database import Database, storable
from localgem.store.tables import Attachment, Written

HANDLE = re.compile(r"file:(\d{1,18})")
KEY_FOLDERS = (".ssh", ".gnupg", ".aws", ".kube", ".netrc", ".git-credentials", "Library/Keychains")
UNSAFE_IN_NAMES = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f\u202a-\u202e\u2066-\u2069]')
WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)
LONGEST_NAME = 200


class Folders:
    def __init__(self, settings: Settings, db: Database) -> None:
        self._db, self._naming = db, threading.Lock()
        settings.workspace.mkdir(parents=True, exist_ok=True)
        self.workspace = settings.workspace.resolve()
        granted = settings.get_list("LOCALGEM_FOLDERS")
        self.granted = [Path(folder).expanduser().resolve() for folder in granted]
        self._can_grant, self._household = settings.is_owners, settings.home / HOUSEHOLD
        self._private_files = [settings.env_file, db.path]
        self._private = [
            *settings.private_paths,
            CHECKOUT or PACKAGE,
            Path(sys.prefix),
            *(Path.home() / name for name in KEY_FOLDERS),
        ]
        self.journal = Journal(settings, db)

    def resolve(self, path: str) -> Path:
        """The real location of a path or handle, with links followed, if it may be used."""
        if handle := HANDLE.fullmatch(path.strip()):
            attachment = self._db.get(Attachment, int(handle[1]))
            if attachment is None:
                raise Problem(
                    tr("There is no {path}. List the inbox folder to see what was sent.", path=path)
                )
            path = attachment.path
        try:
            real = self.spelt(path).resolve()
            # At a loop of links `resolve` gives up, and leaves the links after it unfollowed.
            if any(part.is_symlink() for part in (real, *real.parents)):
                raise RuntimeError("a loop of links")
        except (OSError, ValueError, RuntimeError) as error:
            raise Problem(
                tr("{path!r} is not a usable path. Check its spelling.", path=path)
            ) from error
        if not (self._can_grant or self.covers(real)):
            raise Problem(tr("{path} is outside your workspace, so I can't use it.", path=path))
        if self.is_private(real):
            raise Problem(
                tr(
                    "{path} holds keys or LocalGem's own files, which no action may touch.",
                    path=path,
                )
            )
        if not self.covers(real):
            raise Problem(
                tr(
                    "{path} is outside the workspace and the granted folders. The owner can grant "
                    "its folder by adding it to LOCALGEM_FOLDERS.",
                    path=path,
                )
            )
        return real

    def spelt(self, path: str) -> Path:
        """Where a path points before links are followed. It has passed no check."""
        # Unlike Path's, this leaves a name such as ~$report.docx alone.
        return self.workspace / os.path.expanduser(path)  # noqa: PTH111

    def existing_file(self, path: str) -> Path:
        real = self.resolve(path)
        if real.is_dir():
            raise Problem(tr("{path} is a folder. List it to choose a file.", path=path))
        if not real.is_file():
            raise Problem(
                tr("There is no file {path}. Find it by name, or list its folder.", path=path)
            )
        return real

    def covers(self, real: Path) -> bool:
        return any(real.is_relative_to(root) for root in (self.workspace, *self.granted))

    def is_private(self, real: Path) -> bool:
        # The workspace itself may be a link to a folder above the data folder.
        if real.is_relative_to(self._household) or any(p.startswith(OURS) for p in real.parts):
            return True
        # Compared as files, not as text: hard links and case-blind disks give one file many names.
        if self.in_workspace(real):
            return _identity(real) in _identities(self._private_files)
        lineage = _identities([real, *real.parents])
        return bool(lineage & _identities([*self._private, *self._private_files])) or any(
            real.is_relative_to(private) for private in self._private
        )

    def holds_private(self, real: Path) -> bool:
        """Whether moving or deleting this would take a root or something private with it."""
        roots = [self.workspace, *self.granted, *self._private]
        return _identity(real) in _identities([p for root in roots for p in (root, *root.parents)])

    def in_workspace(self, real: Path) -> bool:
        return real.is_relative_to(self.workspace)

    def show(self, real: Path) -> str:
        """The shortest spelling that `resolve` takes back."""
        return real.relative_to(self.workspace).as_posix() if self.in_workspace(real) else str(real)

    def label(self, real: Path) -> str:
        """For the owner: a path from the name of its granted folder on."""
        roots = [root for root in self.granted if real.is_relative_to(root)]
        if self.in_workspace(real) or not roots:
            return self.show(real)
        # Two granted folders may have the same name.
        unique = [root.name for root in self.granted].count(roots[0].name) == 1
        return real.relative_to(roots[0].parent).as_posix() if unique else str(real)

    def target(self, real: Path) -> str:
        """A file's id in `Plan.targets` and `Result.made`."""
        return f"path:{self.show(real)}"

    def is_original(self, real: Path) -> bool:
        """Whether none of LocalGem's actions or code ever wrote it, so that it can be a source."""
        return self.last_written(real) is None

    def last_written(self, real: Path) -> str | None:
        """The `version` that LocalGem last gave a file."""
        return self._db.first(select(Written.version).filter_by(path=self._key(real)))

    def wrote(self, real: Path, new_version: str) -> None:
        row = insert(Written).values(path=self._key(real), version=new_version)
        self._db.run(row.prefix_with("OR REPLACE"))

    def original_name(self, real: Path) -> str:
        """The name that a received file was sent with, or else its own."""
        sent_as = self._db.first(select(Attachment.name).filter_by(path=self.show(real)))
        return sent_as or real.name

    def received(self, source: str) -> Attachment | None:
        """The attachment kept from that source, if it is still there."""
        copies = select(Attachment).filter_by(source=source).order_by(Attachment.id.desc())
        kept = self._db.first(copies)
        return kept if kept and (self.workspace / kept.path).is_file() else None

    def newest(self, limit: int) -> list[Path]:
        """The files that were last given handles, newest first. Some may be gone."""
        paths = select(Attachment.path).order_by(Attachment.id.desc()).limit(limit)
        return [self.workspace / path for path in self._db.all(paths)]

    def give_handle(self, real: Path) -> str:
        kept = self._db.add(Attachment(name=real.name, path=self.show(real), source=""))
        return f"file:{kept.id}"

    def moved(self, source: Path, target: Path) -> None:
        """Keep handles pointing at their files."""
        old, new = self._key(source), self._key(target)
        inside = Attachment.path.startswith(f"{old}/", autoescape=True)
        for kept in self._db.all(select(Attachment).where((Attachment.path == old) | inside)):
            renamed = kept.path == old and source.name != target.name
            name = target.name if renamed else kept.name
            self._db.change(kept, path=new + kept.path.removeprefix(old), name=name)
        marked = select(literal(new) + func.substr(Written.path, len(old) + 1), Written.version)
        within = (Written.path == old) | Written.path.between(f"{old}/", f"{old}0")
        copied = insert(Written).from_select(["path", "version"], marked.where(within))
        self._db.run(copied.prefix_with("OR REPLACE"))

    def receive(self, name: str, content: bytes, source: str = "") -> Attachment:
        """Keep a file in the workspace's inbox, never replacing another. Blocks: use a thread."""
        wanted = self.resolve(arrivals()) / safe_name(name)
        with self._naming, self.journal.change() as change:
            # A name stays with its handle after its file is gone, so that Undo can bring it back.
            target = unused(wanted, self._has_handle)
            change.place(change.draft(target, content), target, "")
            kept = Attachment(name=name, path=self.show(target), source=source)
            change.records.append(partial(self._db.add, kept))
            if not source:
                change.records.append(partial(self.wrote, target, version(target)))
        return kept

    def _key(self, real: Path) -> str:
        return storable(self.show(real))

    def _has_handle(self, real: Path) -> bool:
        return bool(self._db.first(select(Attachment.id).filter_by(path=self.show(real))))


def arrivals() -> str:
    """The workspace's folder for files that are sent or fetched."""
    return tr_file("inbox")


def safe_name(name: str) -> str:
    """A single file name that every system accepts."""
    last = re.split(r"[/\\]", unicodedata.normalize("NFC", name))[-1]
    last = UNSAFE_IN_NAMES.sub("_", last).strip(" .") or "file"
    suffix = Path(last).suffix[:16]
    room = LONGEST_NAME - len(suffix.encode())
    stem = last.removesuffix(suffix).encode()[:room].decode(errors="ignore")
    return ("_" if WINDOWS_DEVICE.match(last) else "") + stem + suffix


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _identities(paths: list[Path]) -> set[tuple[int, int]]:
    return {identity for path in paths if (identity := _identity(path))}
