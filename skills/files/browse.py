"""Listing and searching folders."""

import os
import time
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from localgem.kit.files import OURS
from localgem.kit.formatting import moment, size
from localgem.kit.language import joined, tr
from localgem.kit.text import read_text
from localgem.markup import escape
from localgem.skill import Context, Problem, Result

MOST_LISTED = 200
MOST_FOUND = 50
MOST_SHOWN = 30
SEARCH_SECONDS = 15
LARGEST_SEARCHED = 5_000_000
SKIPPED_FOLDERS = ("node_modules", "__pycache__")


def listing(ctx: Context, folder: Path) -> Result:
    paths = [path for path in folder.iterdir() if not path.name.startswith(OURS)]
    paths.sort(key=lambda path: -path.lstat().st_mtime)
    lines = [_entry(ctx, path, path.name) for path in paths[:MOST_LISTED]]
    view = _bullets(lines, len(paths)) or tr("The folder is empty.")
    if len(paths) > MOST_LISTED:
        lines.append(f"…and {len(paths) - MOST_LISTED:,} older ones. Use find to narrow them.")
    return Result(joined("\n", lines) or view, view=view, source=False)


def search(ctx: Context, roots: list[Path], name: str, text: str) -> Result:
    if not name and not text:
        raise Problem(tr("Give part of a name, or text to look for."))
    pattern = _folded(name) if "*" in name else f"*{_folded(name).replace('[', '[[]')}*"
    deadline, found, shown = time.monotonic() + SEARCH_SECONDS, list[str](), list[str]()
    for path in walk(ctx, roots):
        if len(found) == MOST_FOUND or time.monotonic() > deadline:
            found.append("I stopped early. Give a narrower name or path for the rest.")
            return Result(joined("\n", found), source=False)
        if fnmatch(_folded(path.name), pattern) and (not text or _holds(ctx, path, text)):
            found.append(_entry(ctx, path, ctx.folders.show(path)))
            shown.append(_entry(ctx, path, ctx.folders.label(path)))
    said = joined("\n", found) or "Nothing matches. Hidden folders and PDFs' text are not searched."
    return Result(said, view=_bullets(shown, len(shown)), source=False)


def _bullets(lines: list[str], total: int) -> str:
    more = [tr("…and {n:,} more.", n=total - MOST_SHOWN)] * (total > MOST_SHOWN)
    return "\n".join([*(f"• {escape(line)}" for line in lines[:MOST_SHOWN]), *more])


def walk(ctx: Context, roots: list[Path]) -> Iterator[Path]:
    for root in roots:
        for folder, children, files in os.walk(root):
            children[:] = [
                child
                for child in sorted(children)
                if not child.startswith(".")
                and child not in SKIPPED_FOLDERS
                and Path(folder, child) not in roots
                and not ctx.folders.is_private(Path(folder, child))
            ]
            names = (*children, *sorted(files))
            yield from (Path(folder, name) for name in names if not name.startswith(OURS))


def _holds(ctx: Context, path: Path, text: str) -> bool:
    with suppress(Problem, OSError):
        real = ctx.folders.existing_file(str(path))
        return real.stat().st_size <= LARGEST_SEARCHED and _folded(text) in _folded(
            read_text(real, ctx.zone)
        )
    return False


def _entry(ctx: Context, path: Path, shown: str) -> str:
    status = path.lstat()
    if path.is_dir():
        return f"{shown}/"
    return f"{shown} (" + size(status.st_size) + ", " + moment(status.st_mtime, ctx.zone) + ")"


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


class Renamed(dict[Path, Path]):
    """Where the console sent each file, so that a page that has it open can follow it."""

    def follow(self, path: Path) -> Path:
        there = path
        for _ in range(len(self)):
            if there.exists() or there not in self:
                break
            there = self[there]
        return there
