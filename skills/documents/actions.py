"""The skill's actions. Each imports its modules when it first runs, to keep start-up quick."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from localgem.kit.files import safe_name, unused
from localgem.kit.formatting import DAY, count, shorten
from localgem.kit.language import english, tr
from localgem.kit.saving import as_targets, name_in_title, save_all, take_back
from localgem.skill import Context, Effect, Finding, Plan, Problem, Result, Skill

from . import cache, many_files, pdf_edits
from .content import Shown
from .delivery import deliver, destination, hand_over, plan_document
from .limits import LONGEST_MARKDOWN
from .worker import StillLocked, extracts, on_files

if TYPE_CHECKING:
    from .tables.querying import Answer

CREATED = (".pdf", ".docx", ".pptx", ".xlsx", ".png")

skill = Skill(
    "documents",
    "Read, search (folders too) and create PDF and Office files; total and chart tables.",
    hint="Sum tables by query (SQLite, FROM t); chart sends label,value rows as a picture. "
    "create: pdf docx pptx xlsx png; takes ![](path) and a ```chart bar Title block of CSV.",
    caches=["documents"],
    friends=["lists"],
    welcome="Send a PDF and say “summarise this”.",
    shared=True,
)


@skill.action(Effect.READ)
def read(ctx: Context, path: str, pages: str = "") -> Plan:
    """Read a PDF (scanned or locked too), Office file, table, book, mail, zip, picture or folder.
    `pages` is like "3" or "1-5,9", and counts a presentation's slides or a workbook's sheets."""
    return _reading(ctx, path, "read", pages, {tr("pages"): pages or tr("from the start")})


@skill.action(Effect.READ)
def search(ctx: Context, path: str, query: str) -> Plan:
    """Find the pages of a document or a folder that best match words or a "quoted phrase"."""
    return _reading(ctx, path, "search", query, {tr("looking for"): query})


def _reading(ctx: Context, path: str, job: str, wanted: str, details: dict[str, str]) -> Plan:
    from .reading import folder, paging

    if not (real := ctx.folders.resolve(path)).is_dir():
        ctx.folders.existing_file(path)

    async def run() -> Result:
        if real.is_dir():
            return await many_files.across(ctx, real, getattr(folder, job), wanted)
        shown: Shown = await on_files(ctx, [real], getattr(paging, job), wanted)
        return Result(shown.text, media=shown.media, source=ctx.folders.is_original(real))

    title = tr("Read {name}", name=name_in_title(ctx, path, real))
    return Plan(title, run=run, targets=as_targets(ctx, real), details=details)


skill.action(Effect.WORK, everyday=False)(many_files.unpack)


@skill.preview
async def preview(ctx: Context, path: Path) -> Result | None:
    from .reading import paging

    try:
        shown = await on_files(ctx, [path], paging.preview)
    except StillLocked as locked:
        return Result(english(str(locked)))
    return Result(shown.text, media=shown.media) if shown else None


@skill.action(Effect.WORK, repeatable=True)
def query(
    ctx: Context,
    path: str,
    sql: str,
    chart: Literal["bar", "line", "pie"] | None = None,
    title: str = "",
    dates: Literal["dmy", "mdy", "ymd"] | None = None,
    decimal: str = "",
    header_row: int | None = None,
) -> Plan:
    """Run one SQLite SELECT over a file's tables t, t2..., whose dates are ISO text. `chart` sends
    the owner a picture of the result: labels first, then numbers. `dates`, `decimal` ("." or ",")
    and `header_row` (0 for none) settle what a file leaves ambiguous."""
    from .tables import columns, querying

    if decimal not in ("", ".", ","):
        raise Problem(tr('decimal is "." or ",".'))
    real, hints = ctx.folders.existing_file(path), columns.Hints(dates, decimal or None, header_row)

    async def run() -> Result:
        answer = await on_files(ctx, [real], querying.query, sql, hints)
        source = not answer.invents_links and ctx.folders.is_original(real)
        warning = "Heed the notes above the rows." if answer.has_notes else ""
        found = Result(answer.text, view=answer.view, warning=warning, source=source)
        return await _with_chart(ctx, found, answer, chart, title) if chart else found

    name = name_in_title(ctx, path, real)
    return Plan(
        tr("Chart {name}", name=name) if chart else tr("Query {name}", name=name),
        Effect.WORK if chart else Effect.READ,
        details={tr("query"): sql},
        run=run,
        targets=as_targets(ctx, real),
        additions=0,
    )


async def _with_chart(
    ctx: Context, found: Result, answer: "Answer", kind: str, title: str
) -> Result:
    from .writing.charts import chart_of
    from .writing.creating import chart_pictures, require_printer

    try:
        # SQLite names a column such as sum(cost) by its expression.
        header = [re.sub(r"^\w+\((\w+)\)$", r"\1", name) for name in answer.header]
        drawing = chart_of(kind, title, header, answer.rows)
        await asyncio.to_thread(require_printer, ctx)
        [picture] = await chart_pictures(ctx, [drawing])
    except Problem as error:
        said = f"{found.data}\nNo chart was made: {english(str(error))}"
        return replace(found, data=said, warning="There is no chart.")
    name = safe_name(f"{_stem(title or tr('chart'))}.png")
    real = unused(ctx.folders.resolve(f"{tr('charts')}/{name}"))
    sent = await deliver(ctx, real, picture, send=True, about=ctx.folders.show(real))
    return replace(
        found,
        data=f"{found.data}\nChart: {sent.data}",
        confirmed=sent.confirmed,
        warning=sent.warning or found.warning,
        made=sent.made,
    )


@skill.action(Effect.WORK, trusted=True)
def create(ctx: Context, path: str, markdown: str, send: bool = False, template: str = "") -> Plan:
    """Make a .pdf, .docx, .pptx (a slide for each # or ##), .xlsx (a sheet for each table) or .png
    (one chart). ![caption](path) adds a picture. A block that starts ```chart bar Title (or line,
    pie) and holds CSV, labels first, adds a chart. `send` also sends the file to the owner.
    `template` is their letterhead to write on, or a deck for its theme. `look` shows it to you."""
    from .writing.creating import make, require_printer

    if len(markdown) > LONGEST_MARKDOWN:
        raise Problem(
            tr(
                "A document takes {longest_markdown:,} characters at most. Split it.",
                longest_markdown=LONGEST_MARKDOWN,
            )
        )
    real = destination(ctx, path, *CREATED)
    start = ctx.folders.existing_file(template) if template else None
    if real.suffix.lower() in (".pdf", ".png") and not start:
        require_printer(ctx)

    async def run() -> Result:
        made = await make(ctx, real, markdown, start)
        saved = await deliver(ctx, real, made.content, send, made.extent)
        if not made.flaws:
            return saved
        said = " ".join([saved.data, *made.flaws])
        return replace(saved, data=said, confirmed=False, warning="It is not all as you wrote it.")

    details = {tr("text"): markdown} | ({tr("made from"): start.name} if start else {})
    return plan_document(ctx, real, run, details, [start] if start else [])


@skill.action(Effect.WORK)
def _send_chart(ctx: Context, path: str, markdown: str) -> Plan:
    """For a picture that is part of an answer, whose file needs no receipt."""
    plan: Plan = create.function(ctx, path, markdown, send=True)

    async def run() -> Result:
        assert plan.run
        sent: Result = await plan.run()
        return replace(sent, receipt="", undo=None)

    return replace(plan, run=run)


@skill.action(Effect.WORK)
def merge(ctx: Context, paths: list[str], to: str, send: bool = False) -> Plan:
    """Join PDFs and pictures into one PDF, in order."""
    if not paths:
        raise Problem(tr("Give the files to merge."))
    return plan_pdf(ctx, paths, to, send, pdf_edits.merge, {})


@skill.action(Effect.WORK)
def extract(ctx: Context, path: str, pages: str, to: str, send: bool = False) -> Plan:
    """Copy pages such as "5,1-3", in that order, to a new PDF."""
    job = partial(pdf_edits.extract, pages=pages)
    return plan_pdf(ctx, [path], to, send, job, {tr("pages"): pages or tr("all")})


@skill.action(Effect.WORK)
def rotate(
    ctx: Context, path: str, degrees: int, to: str, pages: str = "", send: bool = False
) -> Plan:
    """Turn a PDF's pages clockwise."""
    if degrees % 90:
        raise Problem(tr("Pages turn by 90, 180 or 270 degrees, clockwise."))
    job = partial(pdf_edits.rotate, degrees=degrees % 360, pages=pages)
    details = {
        tr("pages"): pages or tr("all"),
        tr("turned"): tr("{degrees}° clockwise", degrees=degrees % 360),
    }
    return plan_pdf(ctx, [path], to, send, job, details)


def plan_pdf(
    ctx: Context,
    paths: Sequence[str],
    to: str,
    send: bool,
    job: Callable[..., bytes],
    details: dict[str, str],
) -> Plan:
    sources, real = list(map(ctx.folders.existing_file, paths)), destination(ctx, to, ".pdf")

    async def run() -> Result:
        return await deliver(ctx, real, await on_files(ctx, sources, job), send)

    names = ", ".join(source.name for source in sources)
    return plan_document(ctx, real, run, {tr("made from"): names, **details}, sources)


@skill.action(Effect.WORK)
def split(ctx: Context, path: str, every: int = 1, send: bool = False) -> Plan:
    """Cut a PDF into files of `every` pages, in a new folder of the workspace."""
    real = ctx.folders.existing_file(path)

    async def run() -> Result:
        parts, stem = await on_files(ctx, [real], pdf_edits.split, every), _stem(real.stem)
        folder = unused(ctx.folders.resolve(f"{stem} {tr('pages')}"))
        files = {folder / f"{stem} {pages}.pdf": content for pages, content in parts.items()}
        receipt = tr(
            "Wrote {files} in {folder}",
            files=count(len(files), "PDF"),
            folder=ctx.folders.show(folder),
        )
        saved = await asyncio.to_thread(save_all, ctx, files, receipt)
        sent = {ctx.folders.show(part): await hand_over(ctx, part, saved, send) for part in files}
        warning = max(part.warning for part in sent.values())
        return replace(saved, data={name: s.data for name, s in sent.items()}, warning=warning)

    title = tr("Save pages of {name} in the workspace", name=name_in_title(ctx, path, real))
    return Plan(title, run=run, details={tr("pages in each file"): str(every)}, additions=0)


@skill.undo
def unsplit(ctx: Context, files: list[dict[str, Any]]) -> None:
    """For the receipts of earlier versions."""
    take_back(ctx, {file["path"]: [file["was"], file["ticket"]] for file in files}, {})


@skill.action(Effect.WORK)
def render(ctx: Context, path: str, page: int = 1, send: bool = False) -> Plan:
    """Save a PDF's page as a picture in the workspace, and look at it."""
    source = ctx.folders.existing_file(path)

    async def run() -> Result:
        picture = await on_files(ctx, [source], pdf_edits.render, page)
        real = unused(ctx.folders.resolve(f"{_stem(source.stem)} {tr('page')} {page}.png"))
        saved = await deliver(ctx, real, picture, send, ctx.folders.show(real))
        return replace(saved, media=[("image/png", picture)])

    title = tr("Save pages of {name} in the workspace", name=name_in_title(ctx, path, source))
    return Plan(
        title, run=run, details={tr("page"): tr("{page}, as a picture", page=page)}, additions=0
    )


@skill.every(DAY, "clear out old copies of documents", despite="off")
def prune_extracts(ctx: Context) -> None:
    cache.prune(extracts(ctx))


@skill.forget
def forget_extracts(ctx: Context, scrub: Callable[[str], str]) -> None:
    """They can outlive their files, and are made again when they are needed."""
    for extract in extracts(ctx).glob("*"):
        extract.unlink(missing_ok=True)


@skill.doctor
def can_print(ctx: Context) -> list[Finding]:
    from localgem.kit.chromium import require_browser

    try:
        return [Finding("PDFs and charts", "ok", f"drawn by {require_browser(ctx.settings)}")]
    except Problem as error:
        return [Finding("PDFs and charts", "off", "need a browser to draw them", str(error))]


def _stem(words: str) -> str:
    return safe_name(shorten(words.replace("/", " ").replace(".", " "), 50)).lstrip("~")
