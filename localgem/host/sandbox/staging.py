"""The copy of the workspace that code works on, and how the two differ. Everything blocks.

A copy is kept between runs, and takes over only what has changed. It is not an overlay, in which a
folder cannot be renamed and what skills save during a run may never show.
"""

import json
import os
import re
import secrets
import shutil
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePath

from localgem.errors import Problem
from localgem.formatting import HOUR, size
from localgem.host.journal import OURS, Lease, clear_abandoned, fingerprint, remove, unused, version
from localgem.host.trash import Trash
from localgem.language import tr

# Inode, time of change, time of writing and size. Code can set every time but that of change.
Stamp = tuple[int, int, int, int]
INODE, WRITTEN, SIZE = 0, 2, 3
# A folder's name ends in a slash.
Listing = dict[str, Stamp]
FOLDER: Stamp = (0, 0, 0, 0)
# In place of a link's size.
LINK = -1


@dataclass
class Difference:
    """What code did to files that the workspace does not have yet, by their names there."""

    # The `version` that each replaces, if any. Its content is kept under its place in this order.
    written: dict[str, str] = field(default_factory=dict)
    moved: dict[str, str] = field(default_factory=dict)
    # Only files that the same run made.
    deleted: list[str] = field(default_factory=list)
    made_folders: list[str] = field(default_factory=list)
    emptied_folders: list[str] = field(default_factory=list)
    # The `version` of each file that is moved or deleted.
    sources: dict[str, str] = field(default_factory=dict)
    # Those of all these that the same run has already written.
    again: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.written or self.sources or self.made_folders)

    @classmethod
    def read(cls, folder: Path) -> "Difference":
        try:
            return cls(**json.loads((folder / "difference.json").read_text()))
        except FileNotFoundError:
            raise Problem(tr("What the code made is no longer kept. Run it again.")) from None


class Stage:
    """One run at a time works in `view`."""

    def __init__(
        self, workspace: Path, parent: Path, shows: Callable[[str], bool] | None = None
    ) -> None:
        self._workspace, self.lease, self.shows = workspace, Lease(parent), shows
        self.view = self.lease.folder / "workspace"
        self.view.mkdir()
        # Each entry when the two last agreed on it: in the workspace, and in the view.
        self._base: Listing = {}
        self._own: Listing = {}
        self._listed: Listing = {}
        self._offered: dict[str, tuple[Stamp, str]] = {}
        self._start_afresh()

    def refresh(self) -> None:
        """Take over what has changed in the workspace, except where the code has written."""
        listed = list_files(self._workspace)
        if self.shows:
            listed = {name: stamp for name, stamp in listed.items() if self.shows(name)}
        if listed == self._base:
            return
        for name in sorted(self._base.keys() - listed.keys(), reverse=True):
            with suppress(OSError):
                del self._base[name]
                self._clear(name)
        changed = sorted(name for name, stamp in listed.items() if stamp != self._base.get(name))
        needed = sum(listed[name][SIZE] for name in changed)
        if needed > shutil.disk_usage(self.view).free / 2:
            raise Problem(
                tr(
                    "Code works on a copy of the workspace, and the disk has too little room for "
                    "{size}. Free some, or move large files out.",
                    size=size(needed),
                )
            )
        for name in changed:
            # One that cannot be read is left out, and can then not be replaced either.
            with suppress(FileNotFoundError, FileExistsError, NotADirectoryError, PermissionError):
                self._copy_in(name, listed[name])

    def offer(self, folder: Path, mentioned: str | None = None) -> Difference:
        """Keep the difference in a new folder. With `mentioned`, the code is still running.

        An empty file is then taken to be open for writing, and waits unless it is mentioned.
        """
        listed = self._listed = list_files(self.view, unlock=True)
        self.not_deleted: list[str] = []
        found, self._offered = Difference(), {}
        if listed == self._own:
            return found
        gone = sorted(name for name in self._own.keys() - listed.keys() if name in self._base)
        missing = defaultdict(list)
        for name in gone:
            if _is_file(name, self._own[name]) and self._is_as_copied(name):
                missing[self._own[name][SIZE]].append(name)
        folder.mkdir(parents=True)
        for name in sorted(name for name in listed if listed[name] != self._own.get(name)):
            stamp = listed[name]
            if name.endswith("/"):
                if self._fits(name) and not os.path.lexists(self._workspace / name):
                    found.made_folders.append(name)
            elif stamp[SIZE] != LINK and (
                stamp[SIZE] or mentioned is None or PurePath(name).name in mentioned
            ):
                # A thread of the code's may have removed it again.
                with suppress(FileNotFoundError):
                    self._offer_file(name, stamp, found, missing[stamp[SIZE]], folder)
        left = sorted(name for names in missing.values() for name in names)
        found.deleted = [name for name in left if name in self._made]
        self.not_deleted = [name for name in left if name not in self._made]
        found.sources = {n: version(self._workspace / n) for n in [*found.moved, *found.deleted]}
        found.emptied_folders = [name for name in gone if name.endswith("/") and found.sources]
        found.again = sorted(self._made & set(found.sources) | self._mine & set(found.written))
        (folder / "difference.json").write_text(json.dumps(asdict(found)))
        return found

    def accept(self, found: Difference) -> None:
        """Note that the workspace now has what was offered."""
        for name, (stamp, target) in self._offered.items():
            self._own[name], there = stamp, _stamp(self._workspace / name)
            if target == name and there and there[WRITTEN:] == stamp[WRITTEN:]:
                self._base[name] = there
        self._mine.update(found.written)
        self._made.update(name for name, was in found.written.items() if not was)
        self._made.update(new for old, new in found.moved.items() if old in self._made)
        self._mine |= self._made

    @property
    def wrote(self) -> list[str]:
        return sorted(
            name for name in self._mine if name in self._listed or name in self.renamed.values()
        )

    def is_changed(self) -> bool:
        return list_files(self.view, unlock=True) != self._own

    def reset(self, *, just_offered: bool) -> bool:
        """Drop whatever the code did that the workspace has not taken, and say if that worked."""
        listed = self._listed if just_offered else list_files(self.view, unlock=True)
        if listed != self._own or len(listed) != len(self._base):
            kept = {n for n, stamp in listed.items() if stamp == self._own.get(n)} & set(self._base)
            for name in sorted(listed.keys() - kept):
                remove(self.view / name)
                if os.path.lexists(self.view / name):
                    return False
            self._own = {n: listed[n] for n in kept if os.path.lexists(self.view / n)}
            self._base = {name: self._base[name] for name in self._own}
        self._start_afresh()
        return True

    def _start_afresh(self) -> None:
        # Of this run: what it wrote, and which of those did not exist before.
        self._mine: set[str] = set()
        self._made: set[str] = set()
        # Files that could not be written under their own names, and the names that they got.
        self.renamed: dict[str, str] = {}

    def _offer_file(
        self, name: str, stamp: Stamp, found: Difference, missing: list[str], folder: Path
    ) -> None:
        staged, real, target, was = self.view / name, self._workspace / name, name, ""
        self._offered[name] = (stamp, name)
        fits = self._fits(name)
        if fits and not os.path.lexists(real):
            missing.sort(key=lambda old: self._own[old][INODE] != stamp[INODE])
            if old := next((n for n in missing if _alike(self._workspace / n, staged)), None):
                missing.remove(old)
                found.moved[old] = name
                return
        elif fits and _alike(real, staged):
            return
        # Read before the check, so that a change after it is caught as the file is replaced.
        elif not (fits and (was := version(real)) and self._is_as_copied(name)):
            beside = real if fits else self._workspace / _as_text(real.name).replace(OURS, "")
            free = unused(beside, lambda path: self._name(path) in {*self._listed, *found.written})
            self.renamed[name] = target = self._name(free)
            self._offered[name], was = (stamp, target), ""
        shutil.copy2(staged, kept := folder / str(len(found.written)))
        kept.chmod(kept.stat().st_mode & 0o777)
        found.written[target] = was

    def _name(self, real: Path) -> str:
        return real.relative_to(self._workspace).as_posix()

    def _fits(self, name: str) -> bool:
        """Whether the workspace can take this name as it is, and without following a link."""
        folders = (self._workspace / name).parents[: name.rstrip("/").count("/")]
        blocked = any(folder.is_symlink() or folder.is_file() for folder in folders)
        return not blocked and name == _as_text(name)

    def _is_as_copied(self, name: str) -> bool:
        stamp = self._base.get(name)
        unchanged = stamp is not None and stamp == _stamp(self._workspace / name)
        return unchanged and self._base[name][SIZE] != LINK and name == _as_text(name)

    def _clear(self, name: str) -> None:
        staged, own = self.view / name, self._own.pop(name, None)
        if name.endswith("/"):
            staged.rmdir()
        elif _stamp(staged) == own:
            staged.unlink()

    def _copy_in(self, name: str, stamp: Stamp) -> None:
        real, staged = self._workspace / name, self.view / name
        if name.endswith("/"):
            staged.mkdir(parents=True, exist_ok=True)
        elif (now := _stamp(staged)) not in (None, self._own.get(name)):
            return
        else:
            if now:
                staged.unlink()
            elif not staged.parent.is_dir():
                staged.parent.mkdir(parents=True)
            shutil.copy2(real, staged, follow_symlinks=False)
            if staged.is_symlink() and not _leads_down(staged):
                staged.unlink()
        if own := FOLDER if name.endswith("/") else _stamp(staged):
            self._base[name], self._own[name] = stamp, own


class Stages:
    """An agent's stages, and the differences that wait to be committed."""

    def __init__(self, workspace: Path, home: Path) -> None:
        self._workspace, self._folder = workspace, home / "sandbox"
        self._idle: list[Stage] = []
        self._used_at = 0.0

    def take(self, shows: Callable[[str], bool] | None = None) -> Stage:
        """One that `shows` only a part of the workspace is new, and is used once."""
        with suppress(IndexError):
            if not shows and (stage := self._idle.pop()).view.is_dir():
                return stage
        clear_abandoned(self._folder / "stages")
        return Stage(self._workspace, self._folder / "stages", shows)

    def give_back(self, stage: Stage, *, just_offered: bool) -> None:
        self._used_at = time.monotonic()
        if not stage.shows and stage.reset(just_offered=just_offered):
            self._idle.append(stage)
        else:
            stage.lease.release()

    def release(self, idle_seconds: float = 0) -> None:
        """Give the disk space back, if no code has run for so long, and a dead process's."""
        clear_abandoned(self._folder / "stages")
        with suppress(IndexError):
            while time.monotonic() - self._used_at >= idle_seconds:
                self._idle.pop().lease.release()

    def waiting(self, name: str = "") -> Path:
        """The folder of the difference with this name, or of a new one."""
        return self._folder / "waiting" / (PurePath(name).name or secrets.token_hex(8))

    def tidy(self, wanted: Collection[str], trash: Trash) -> None:
        """Remove the differences that no call is waiting with."""
        for folder in self._folder.glob("waiting/*"):
            with suppress(OSError):
                if folder.name not in wanted and folder.stat().st_mtime < time.time() - HOUR:
                    remove(folder)
        # Earlier versions let code loose on the workspace, so these may be the only copies.
        for folder in self._folder.glob("copies-*"):
            trash.discard(folder)


def list_files(root: Path, *, unlock: bool = False) -> Listing:
    """It is read twice a run, so it has to be quick. Links that lead up or out are left out."""
    found, folders = {}, [""]
    if unlock:
        root.chmod(stat.S_IRWXU)
    while folders:
        prefix = folders.pop()
        with suppress(OSError), os.scandir(root / prefix) as entries:
            for entry in entries:
                # Not `suppress`, which would take as long as the rest.
                try:
                    s, name = entry.stat(follow_symlinks=False), entry.name
                    if name.startswith(OURS):
                        continue
                    mode = s.st_mode
                    needed = stat.S_IRWXU if stat.S_ISDIR(mode) else stat.S_IRUSR
                    # Code could otherwise hide a file by taking its owner's permissions away.
                    if unlock and mode & needed != needed and not stat.S_ISLNK(mode):
                        Path(entry).chmod(stat.S_IMODE(mode) | needed)
                        s = os.lstat(entry)
                    if stat.S_ISREG(mode):
                        stamp = (entry.inode(), s.st_ctime_ns, s.st_mtime_ns, s.st_size)
                        found[prefix + name] = stamp
                    elif stat.S_ISDIR(mode):
                        folders.append(f"{prefix}{name}/")
                        found[folders[-1]] = FOLDER
                    elif stat.S_ISLNK(mode) and _leads_down(Path(entry)):
                        found[prefix + name] = (entry.inode(), s.st_ctime_ns, s.st_mtime_ns, LINK)
                except OSError:
                    continue
    return found


def _stamp(path: Path) -> Stamp | None:
    try:
        s = path.lstat()
    except OSError:
        return None
    return s.st_ino, s.st_ctime_ns, s.st_mtime_ns, LINK if stat.S_ISLNK(s.st_mode) else s.st_size


def _leads_down(link: Path) -> bool:
    """Wherever code moves such a link, following it cannot lead out of the view."""
    target = link.readlink()
    return not target.anchor and ".." not in target.parts


def _is_file(name: str, stamp: Stamp) -> bool:
    return not name.endswith("/") and stamp[SIZE] != LINK


def _alike(real: Path, staged: Path) -> bool:
    if real.is_symlink() or not real.is_file() or real.stat().st_size != staged.stat().st_size:
        return False
    runs_alike = not (real.stat().st_mode ^ staged.stat().st_mode) & stat.S_IXUSR
    return runs_alike and os.access(real, os.R_OK) and fingerprint(real) == fingerprint(staged)


def _as_text(name: str) -> str:
    """The database cannot store a name that is not valid text."""
    return re.sub("[\ud800-\udfff]", "_", name)
