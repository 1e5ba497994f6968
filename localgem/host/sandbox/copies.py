"""Copies of the workspace's files, so that nothing that code overwrites or deletes is lost.

A copy is made once for each version of a file, so a run that follows another only lists the folder.
Every method blocks.
"""

import os
import shutil
import stat
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from localgem.errors import Problem
from localgem.host.folders import unused
from localgem.host.trash import Trash, fingerprint
from localgem.words import size


class Stamp(NamedTuple):
    """Code can set a file's other times, but not when it last changed."""

    inode: int
    changed: int
    modified: int
    size: int


Listing = dict[str, Stamp]


@dataclass
class Changes:
    # Each written file's fingerprint, and the trash's ticket for the version that it replaced.
    written: dict[str, tuple[str, str | None]] = field(default_factory=dict)
    moved: dict[str, str] = field(default_factory=dict)
    put_back: list[str] = field(default_factory=list)


class Copies:
    def __init__(self, workspace: Path, folder: Path, trash: Trash) -> None:
        self._workspace, self._trash = workspace, trash
        self._folder = folder / f"copies-{os.getpid()}-{time.time_ns()}"
        self._held: set[Stamp] = set()
        self._lock, self._runs, self.used_at = threading.Lock(), 0, time.time()

    @property
    def holds_any(self) -> bool:
        return self._folder.exists()

    def listing(self) -> Listing:
        found, folders = {}, [""]
        while folders:
            prefix = folders.pop()
            with suppress(OSError), os.scandir(self._workspace / prefix) as entries:
                for entry in entries:
                    with suppress(OSError):
                        s = entry.stat(follow_symlinks=False)
                        if stat.S_ISDIR(s.st_mode):
                            _keep_usable(entry.path, s.st_mode, stat.S_IRWXU)
                            folders.append(f"{prefix}{entry.name}/")
                        elif stat.S_ISREG(s.st_mode):
                            _keep_usable(entry.path, s.st_mode, stat.S_IRUSR)
                            stamp = Stamp(entry.inode(), s.st_ctime_ns, s.st_mtime_ns, s.st_size)
                            found[prefix + entry.name] = stamp
        return found

    def begin(self) -> Listing:
        """Copy what has changed since the last run. Call `end` with what this returns."""
        with self._lock:
            if not self.holds_any:
                self._rescue()
                self._folder.mkdir(parents=True)
            before = self.listing()
            stamps = set(before.values())
            for stale in set() if self._runs else self._held - stamps:
                self._copy(stale).unlink(missing_ok=True)
                self._held.remove(stale)
            needed = sum(stamp.size for stamp in stamps - self._held)
            if needed > shutil.disk_usage(self._folder).free / 2:
                raise Problem(
                    f"Code runs only after the workspace's files are copied, and the disk has too "
                    f"little room for {size(needed)}. Free some, or move large files out."
                )
            before = {name: stamp for name, stamp in before.items() if self._keep(name, stamp)}
            self._runs += 1
            return before

    def follow(self, before: Listing, earlier: Listing, given_up: Path | None) -> None:
        """Accept what a skill has added or moved since `earlier`, and what the owner let go."""
        with self._lock:
            listed = self.listing()
            gone = {earlier[name].inode: name for name in (earlier.keys() & before) - listed.keys()}
            for name in listed.keys() - earlier.keys() - before.keys():
                if old := gone.pop(listed[name].inode, None):
                    before[name] = before.pop(old)
                elif self._keep(name, listed[name]):
                    before[name] = listed[name]
            for name in (earlier.keys() & before) - listed.keys():
                if given_up and (self._workspace / name).is_relative_to(given_up):
                    del before[name]

    def end(self, before: Listing) -> Changes:
        """Put replaced versions in the trash, and deleted files back."""
        with self._lock:
            after, changes = self.listing(), Changes()
            new = defaultdict(list)
            for name in sorted(name for name in after if after[name] != before.get(name)):
                try:
                    content = fingerprint(self._workspace / name)
                except OSError:
                    del after[name]
                    continue
                if name not in before:
                    new[content].append(name)
                    changes.written[name] = (content, None)
                elif fingerprint(self._copy(before[name])) != content:
                    changes.written[name] = (content, self._to_trash(name, before[name]))
            for name in sorted(before.keys() - after.keys()):
                if twins := new[fingerprint(self._copy(before[name]))]:
                    same = (twin for twin in twins if after[twin].inode == before[name].inode)
                    changes.moved[name] = twin = next(same, twins[0])
                    twins.remove(twin)
                    del changes.written[twin]
                else:
                    changes.put_back.append(self._put_back(name, before[name]))
            # Not after a failure above: the copies then stay, for the next start to rescue.
            self._runs, self.used_at = self._runs - 1, time.time()
            return changes

    def release(self) -> None:
        """Give the disk space back, unless a run still depends on it."""
        with self._lock:
            if not self._runs:
                shutil.rmtree(self._folder, ignore_errors=True)
                self._held.clear()

    def _copy(self, stamp: Stamp) -> Path:
        return self._folder / "-".join(map(str, stamp))

    def _keep(self, name: str, stamp: Stamp) -> bool:
        """Copy a file, unless it has gone since it was listed."""
        with suppress(FileNotFoundError):
            if stamp not in self._held:
                shutil.copy2(self._workspace / name, self._copy(stamp))
                self._held.add(stamp)
        return stamp in self._held

    def _to_trash(self, name: str, stamp: Stamp) -> str:
        named = self._folder / "leaving" / Path(name).name
        named.parent.mkdir(exist_ok=True)
        shutil.copy2(self._copy(stamp), named)
        return self._trash.discard(named)

    def _put_back(self, name: str, stamp: Stamp) -> str:
        target = self._workspace / name
        # A file, or a link that leads elsewhere, may have taken its folder's place.
        if any(
            folder.is_symlink() or folder.is_file() for folder in target.parents[: name.count("/")]
        ):
            target = self._workspace / target.name
        target.parent.mkdir(parents=True, exist_ok=True)
        target = unused(target)
        shutil.copy2(self._copy(stamp), target)
        return target.relative_to(self._workspace).as_posix()

    def _rescue(self) -> None:
        """Copies that a crash left behind may be the only ones."""
        import psutil

        for folder in self._folder.parent.glob("copies-*"):
            if not psutil.pid_exists(int(folder.name.split("-")[1])):
                self._trash.discard(folder)


def _keep_usable(path: str, mode: int, needed: int) -> None:
    """Code could otherwise hide a file from its owner by taking their permissions away."""
    if mode & needed != needed:
        Path(path).chmod(stat.S_IMODE(mode) | needed)
