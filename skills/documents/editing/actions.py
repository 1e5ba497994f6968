"""The actions that change an Office file, or make one file from another."""

import asyncio
import math
import re
from collections.abc import Callable
from dataclasses import replace as amended
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from localgem.kit.files import safe_name, unused, version
from localgem.kit.formatting import shorten, size, spelt
from localgem.kit.language import english, for_model, joined, tr
from localgem.kit.saving import as_targets, name_in_title, plan_write, save
from localgem.skill import Context, Effect, Plan, Problem, Result

from .. import libreoffice, pdf_edits
from ..actions import plan_pdf, skill
from ..delivery import deliver, destination, hand_over, plan_document
from ..formats import kind_of
from ..limits import LONGEST_MARKDOWN, UNWRITABLE
from ..worker import apart, on_files

if TYPE_CHECKING:
    from ..writing.creating import Made
    from .package import Edited

__all__ = ["skill"]

Value = str | int | float | bool | None
CONVERTED = ("pdf", "docx", "pptx", "xlsx")
PHOTOS = (".jpg", ".jpeg", ".png", ".heic", ".webp", ".tif", ".tiff")
TEMPLATES = {".dotx": ".docx", ".potx": ".pptx", ".xltx": ".xlsx"}
OFFICE = {
    "docx": "docx docm dotx doc odt rtf",
    "pptx": "pptx pptm potx ppsx ppt pps odp",
    "xlsx": "xlsx xlsm xltx xlsb xls ods",
}


@skill.action(Effect.CHANGE)
def edit(
    ctx: Context,
    path: str,
    find: str = "",
    replace: str | None = None,
    only: int = 0,
    tracked: bool = False,
    accept: bool = False,
    to: str = "",
    send: bool = False,
) -> Plan:
    """Replace text wherever it is in a docx or pptx, or `only` at its nth place. All else stays as
    it was. A new line starts a paragraph. `tracked` makes Word's tracked changes, `to` saves a copy
    instead, and `send` sends the result to the owner. `accept`, without `find`, accepts all tracked
    changes, for a clean copy."""
    from . import text

    if accept:
        if find or replace or tracked:
            raise Problem(
                tr("Tracked changes are accepted apart from other changes.")
                + for_model("Use `accept` in a call of its own, after them.")
            )
        return plan_change(
            ctx, path, to, send, text.accept, {tr("tracked changes"): tr("accept them all")}
        )
    if not find.strip() or replace is None or find == replace:
        raise Problem(tr("Give the text to find, and a different text to put in its place."))
    replace = UNWRITABLE.sub("", replace)
    # Never a name from the file, which may be that of the other side.
    author = ctx.preferences.get("owner name", tr("Author")) if tracked else ""
    job = partial(text.edit, find=find, replace=replace, only=only, author=author)
    details = {tr("find"): find, tr("replace with"): replace or tr("nothing")}
    where = tr("place {number}", number=only) if only else tr("everywhere")
    details[tr("where")] = where + tr(", tracked") * tracked
    return plan_change(ctx, path, to, send, job, details)


@skill.action(Effect.CHANGE)
def set_cells(
    ctx: Context,
    path: str,
    cells: dict[str, Value] | None = None,
    add_rows: list[list[Value]] | None = None,
    after: int | None = None,
    sheet: str = "",
    to: str = "",
    send: bool = False,
) -> Plan:
    """Change an xlsx or CSV, as in {"B2": 4, "Costs!C3": "=A3*B3"}, and recalculate. Dates are ISO.
    `add_rows` go under the last row of data, or `after` a row, and totals and charts take them in;
    null fills a formula down. `to` saves a copy instead, and `send` sends it to the owner."""
    from .cells import set_cells

    cells, rows = cells or {}, add_rows or []
    if not cells and not any(rows):
        raise Problem(
            tr("Say what to change.") + for_model('Give `cells`, such as {"B2": 4}, or `add_rows`.')
        )
    require_writable([*cells.values(), *(value for row in rows for value in row)])
    job = partial(set_cells, cells=cells, sheet=sheet, rows=rows, after=after)
    adding = tr("new rows") if after is None else tr("new rows after row {row}", row=after)
    details = {
        tr("sheet"): sheet,
        tr("set"): "\n".join(f"{cell}: {spelt(value)}" for cell, value in cells.items()),
        adding: "\n".join(map(spelt, rows)),
    }
    return plan_change(ctx, path, to, send, job, {k: text for k, text in details.items() if text})


@skill.action(Effect.WORK, everyday=False)
def fill(
    ctx: Context, path: str, fields: dict[str, Value | list[Value]], to: str, send: bool = False
) -> Plan:
    """Fill in a PDF form, whose fields reading it lists; a tick box takes true or false. Or fill a
    docx, pptx or xlsx template: a field is a {{name}} or [name] in it, other text to replace, or a
    cell. Lists fill a table's rows, such as {"item": ["Tea", "Cups"], "price": [4, 9]}."""
    from . import cells, text

    entries = {name: "" if entry is None else entry for name, entry in fields.items()}
    ticks = {True: tr("ticked"), False: tr("not ticked")}
    lines = (f"{n}: {ticks[e] if isinstance(e, bool) else spelt(e)}" for n, e in entries.items())
    details, suffix = (
        {tr("filled in"): "\n".join(lines)},
        ctx.folders.existing_file(path).suffix.lower(),
    )
    if suffix not in (".docx", ".pptx", ".xlsx", ".xlsm", *TEMPLATES):
        return plan_pdf(ctx, [path], to, send, partial(pdf_edits.fill, entries=entries), details)
    if not entries or not all(map(str.strip, entries)):
        raise Problem(tr("Give the fields to fill in, each by its name."))
    require_writable([v for e in entries.values() for v in (e if isinstance(e, list) else [e])])
    job = partial((cells if suffix.startswith(".xl") else text).fill, fields=entries)
    return plan_change(ctx, path, to, send, job, details)


@skill.action(Effect.WORK, everyday=False)
def convert(ctx: Context, path: str, to: str, send: bool = False) -> Plan:
    """Make a file into `to`: pdf, docx, pptx or xlsx, or a name that ends so. An Office file or a
    folder of photos becomes a PDF, a PDF's tables an xlsx, and a PDF a smaller PDF."""
    sources = _sources(ctx, path)
    if (kind := to.lower().lstrip(".")) in CONVERTED:
        original = Path(ctx.folders.original_name(ctx.folders.resolve(path)))
        name = original.stem + f" {tr('smaller')}" * (
            original.suffix.lower() == ".pdf" == f".{kind}"
        )
        to = ctx.folders.show(unused(ctx.folders.workspace / safe_name(f"{name}.{kind}")))
    real = destination(ctx, to, *(f".{kind}" for kind in CONVERTED))

    async def run() -> Result:
        made = await _converted(ctx, sources, real)
        about = joined(
            ", ", filter(None, [ctx.folders.show(real), size(len(made.content)), made.extent])
        )
        saved = await deliver(ctx, real, made.content, send, about)
        warning = saved.warning or "Tell the owner what it lacks." * bool(made.flaws)
        return amended(saved, data=" ".join([saved.data, *made.flaws]), warning=warning)

    names = shorten(", ".join(source.name for source in sources), 300)
    return plan_document(ctx, real, run, {tr("made from"): names}, sources)


def _sources(ctx: Context, path: str) -> list[Path]:
    if not (folder := ctx.folders.resolve(path)).is_dir():
        return [ctx.folders.existing_file(path)]
    photos = [f for f in folder.iterdir() if f.suffix.lower() in PHOTOS and f.name[0] != "."]
    if not photos:
        raise Problem(tr("{name} has no photos. To join other files, use merge.", name=folder.name))
    # So that 2.jpg comes before 10.jpg.
    photos.sort(key=lambda photo: re.sub(r"\d+", lambda n: n[0].zfill(20), photo.name.lower()))
    return [ctx.folders.existing_file(str(photo)) for photo in photos]


async def _converted(ctx: Context, sources: list[Path], real: Path) -> "Made":
    from .. import converting
    from ..writing.creating import Made, make, require_printer

    to, suffix = real.suffix.lower()[1:], sources[0].suffix.lower()
    kind = await asyncio.to_thread(kind_of, sources[0])
    if to == "pdf" and kind in ("pdf", "picture"):
        return Made(
            await on_files(ctx, sources, pdf_edits.shrink if kind == "pdf" else pdf_edits.merge)
        )
    if suffix == f".{to}":
        raise Problem(tr("{name} is already that kind of file.", name=sources[0].name))
    family = next((newest for newest, older in OFFICE.items() if suffix[1:] in older.split()), "")
    native = bool(family) and to in ("pdf", family) and kind != "csv"
    program = await asyncio.to_thread(libreoffice.find)
    if native and program and (ctx.household.has_computer or libreoffice.can_be_walled_in()):
        return Made(await on_files(ctx, sources[:1], converting.by_libreoffice, to))
    if to == "pdf":
        await asyncio.to_thread(require_printer, ctx)
    markdown, lacks = await on_files(ctx, sources[:1], converting.as_markdown, to == "xlsx")
    if len(markdown) > LONGEST_MARKDOWN:
        raise Problem(tr("{name} is too long to convert. Split it.", name=sources[0].name))
    made = await make(ctx, real, markdown)
    made.flaws += lacks + [f"{libreoffice.INSTALL}, for a true copy."] * (native and not program)
    return made


@skill.action(Effect.READ, everyday=False)
def look(ctx: Context, path: str, pages: str = "") -> Plan:
    """See a PDF's or Office file's pages as they would print, to check one before it is sent."""
    from .. import converting

    real = ctx.folders.existing_file(path)

    async def run() -> Result:
        shown = await on_files(ctx, [real], converting.look, pages)
        return Result(shown.text, media=shown.media, source=False)

    return Plan(
        tr("Look at {name}", name=name_in_title(ctx, path, real)),
        run=run,
        details={tr("pages"): pages} if pages else {},
        targets=as_targets(ctx, real),
    )


def require_writable(values: list[Any]) -> None:
    for value in values:
        if UNWRITABLE.search(str(value)) or (isinstance(value, float) and not math.isfinite(value)):
            raise Problem(tr("An Office file cannot hold {value!r}.", value=value))


def plan_change(
    ctx: Context,
    path: str,
    to: str,
    send: bool,
    job: Callable[..., "Edited"],
    details: dict[str, str],
) -> Plan:
    from .package import as_document

    source = ctx.folders.existing_file(path)
    suffix = source.suffix.lower()
    real = destination(ctx, to, TEMPLATES.get(suffix, suffix)) if to else source

    async def run() -> Result:
        edited = await on_files(ctx, [source], job)
        if real.suffix.lower() != suffix:
            edited.content = await apart(ctx, as_document, edited.content)
        verb = "Changed" if real == source else ""
        saved = await asyncio.to_thread(save, ctx, real, edited.content, verb, edited.summary)
        place = f"Saved as {to}; {path} is unchanged."
        if real == source:
            place = f"Saved in place: {path} is now the changed file."
        said = "\n".join(english([*edited.account, *edited.flaws, *edited.cautions, place]))
        saved = await hand_over(ctx, real, amended(saved, data=said), send and not edited.flaws)
        warning = "Heed what the result says." * bool(edited.flaws or edited.cautions)
        return amended(saved, warning=saved.warning or warning, source=False)

    title = tr("Change {name}", name=name_in_title(ctx, path, source))
    if real != source:
        name = ctx.folders.label(real)
        title = tr("Replace {name}", name=name) if real.exists() else tr("Create {name}", name=name)
        details = {tr("made from"): source.name, **details}
    return plan_write(ctx, real, title, run, details=details, state=version(source))
