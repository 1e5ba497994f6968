"""The workspace and the granted folders in the console."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path

from localgem.kit.files import OURS
from localgem.kit.formatting import moment, size
from localgem.kit.language import tr
from localgem.kit.views import Control, Field, Looking, Page, Row, Section
from localgem.skill import Context

from . import browse

LONGEST_SHOWN = 50_000
SEARCH_SECONDS = 3
PICTURES = (".png", ".jpg", ".jpeg", ".webp")


def page(ctx: Context, looking: Looking) -> Page:
    folders = ctx.folders
    roots = [folders.workspace, *folders.granted]
    if looking.query:
        return Page([Section("", _found(ctx, roots, looking))])
    here = ctx.shared(browse.Renamed).follow(folders.resolve(looking.place or "."))
    way = [*takewhile(folders.covers, here.parents)][::-1]
    places = {_place(ctx, path): path.name for path in (roots[0], *way, here)}
    if here in roots:
        places = {_place(ctx, root): root.name for root in roots}
    places[""] = tr("Workspace")
    if here.is_file():
        row = _opened(ctx, here)
        return Page([Section("", [replace(row, controls=())])], row.controls, places)
    if not here.is_dir():
        return Page(places=places, empty=tr("It is no longer here."))
    start = f"{folders.show(here)}/".removeprefix("./")
    fields = [
        Field("path", tr("Name"), start, required=True),
        Field("text", tr("Text"), "", "long", blank=True),
    ]
    new = Control(tr("New text file"), "files._create", fields=fields)
    file, into = Field("path", tr("File"), kind="file"), {"folder": folders.show(here)}
    upload = Control(tr("Upload"), "files._upload", into, [file], style="primary")
    rows = [_row(ctx, path) for path in islice(_listed(ctx, here), looking.limit + 1)]
    empty = tr("Nothing here yet. Files that you send, and those that I make, are kept here.")
    return Page([Section("", rows)], [upload, new], places if len(places) > 1 else {}, empty)


def _listed(ctx: Context, folder: Path) -> Iterator[Path]:
    """Folders by name, and then files, newest first."""
    order = []
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                age = -entry.stat(follow_symlinks=False).st_mtime
                order.append((not entry.is_dir(), 0 if entry.is_dir() else age, entry.name))
    paths = (folder / name for *_, name in sorted(order) if not name.startswith(OURS))
    return (path for path in paths if not ctx.folders.is_private(path))


def _found(ctx: Context, roots: list[Path], looking: Looking) -> list[Row]:
    rows, deadline = list[Row](), time.monotonic() + SEARCH_SECONDS
    for path in browse.walk(ctx, roots):
        if len(rows) > looking.limit:
            break
        if time.monotonic() > deadline:
            return [*rows, Row("more", tr("There are too many files to search them all."))]
        if looking.matches(path.name) and not ctx.folders.is_private(path):
            rows.append(replace(_row(ctx, path), title=ctx.folders.label(path)))
    return rows


def _row(ctx: Context, path: Path) -> Row:
    shown = ctx.folders.show(path)
    row, this = Row(f"path:{shown}", path.name), {"path": shown}
    if shown.encode(errors="replace").decode() != shown:
        return replace(row, warning=tr("Its name is not valid text. Rename it on the computer."))
    try:
        status = path.lstat()
    except OSError:
        return replace(row, warning=tr("It can't be read."))
    if path.is_symlink():
        return replace(row, details=[tr("A link to another place")])
    name = Field("name", tr("Name"), path.name, required=True)
    folder = Field("folder", tr("Folder, or empty for the workspace"), _place(ctx, path.parent))
    controls = [
        Control(tr("Rename or move"), "files._rename", this, [name, folder], edits=True),
        Control(tr("Delete"), "files.delete", this, style="danger"),
    ]
    details = [tr("Folder")]
    if not path.is_dir():
        details = [size(status.st_size), moment(status.st_mtime, ctx.zone)]
        controls.insert(0, Control(tr("Download"), "files.send", this | {"original": True}))
    return replace(row, details=details, controls=controls, opens=shown)


def _opened(ctx: Context, path: Path) -> Row:
    row, this = _row(ctx, path), {"path": ctx.folders.show(path)}
    to = Field("to", tr("Name of the copy"), this["path"], required=True)
    more = [Control(tr("Copy"), "files.move", this | {"copy": True}, [to])]
    if path.suffix.lower() in PICTURES:
        more.append(Control(tr("Show"), "files.send", this))
    text = None
    with suppress(UnicodeDecodeError), path.open("rb") as file:
        if len(start := file.read(LONGEST_SHOWN + 1)) <= LONGEST_SHOWN and b"\0" not in start:
            text = start.decode()
    # A form would change these line ends, and it would lose a hidden key.
    if text is not None and "\r" not in text and text == ctx.settings.redact(text):
        whole = Field("text", tr("Text"), text, "long", blank=True)
        more.append(Control(tr("Edit"), "files.write", this, [whole], only_changes=True))
    shown = ctx.settings.redact(text or "")
    return replace(row, opens="", text=shown, controls=[*more, *row.controls])


def _place(ctx: Context, path: Path) -> str:
    return "" if path == ctx.folders.workspace else ctx.folders.show(path)
