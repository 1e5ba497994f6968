"""From Markdown to a file's bytes, read back."""

import asyncio
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

from localgem.kit.chromium import find_browser, require_browser, scratch_page
from localgem.kit.language import for_model, tr
from localgem.skill import Context, Problem

from .. import libreoffice
from ..formats import kind_of
from ..worker import apart, on_files
from . import html, letterhead, outline
from .charts import Chart
from .files import office_file, read_back
from .outline import Block, Picture, Span, Text

# Where paper is Letter. Everywhere else it is A4.
LETTER_COUNTRIES = ("US", "CA", "MX", "PH")


@dataclass
class Made:
    content: bytes
    extent: str = ""
    # What the reader will miss. With any, the document is not confirmed.
    flaws: list[str] = field(default_factory=list)


async def make(ctx: Context, path: Path, markdown: str, template: Path | None = None) -> Made:
    kind, flaws = path.suffix.lower()[1:], []
    if template:
        wanted, kind = kind, await apart(ctx, kind_of, template)
        if kind not in ("docx", "pptx", "pdf") or wanted not in (kind, "pdf"):
            raise Problem(tr("A template is a docx, pptx or PDF, and makes its like or a PDF."))
    # The owner wrote all of a command that they ran themselves.
    sourced = None
    if ctx.turn or ctx.tainted:
        sourced = await asyncio.to_thread(ctx.history.sourced_links, markdown)
    blocks = await apart(ctx, outline.parse, markdown, sourced)
    for index, block in enumerate(blocks):
        if isinstance(block, Picture) and block.source.lower().startswith(
            ("http:", "https:", "//")
        ):
            blocks[index] = Text([Span(f"{block.caption} ({block.source})".strip())])
            flaws.append("A picture from the web is only named. To include it, web.fetch it first.")
        elif isinstance(block, Picture):
            block.path = ctx.folders.existing_file(block.source)
        elif isinstance(block, Chart) and kind == "docx" and not find_browser(ctx.settings):
            blocks[index] = outline.as_table(block)
            flaws.append("With no browser to draw it, a chart became a table. Tell the owner.")
    charts = [block for block in blocks if isinstance(block, Chart)]
    if all(isinstance(block, outline.Rule) for block in blocks):
        raise Problem(tr("The Markdown has no content."))
    if kind == "png":
        if len(blocks) != 1 or not charts:
            raise Problem(tr("A .png is made from one chart block and nothing else."))
        [picture] = await chart_pictures(ctx, charts)
        return Made(picture)
    content = await _content(ctx, kind, blocks, charts, template)
    if template and wanted != kind:
        kind, content = "pdf", await apart(ctx, libreoffice.convert, content, template.name, "pdf")
    extent, lost = await apart(ctx, read_back, content, kind, blocks)
    if lost:
        flaws.append(
            f"Reading it back did not find all of the text ({lost}). "
            "This computer may lack a font for that script. Tell the owner to check it."
        )
    return Made(content, extent, list(dict.fromkeys(flaws)))


def require_printer(ctx: Context) -> None:
    try:
        require_browser(ctx.settings)
    except Problem as error:
        raise Problem(
            str(error)
            + for_model(
                "Tell the owner that, and meanwhile send a .docx instead of a PDF, or an "
                ".xlsx for a chart: those need no browser."
            )
        ) from error


async def chart_pictures(ctx: Context, charts: list[Chart]) -> list[bytes]:
    if not charts:
        return []
    async with scratch_page(ctx.settings, None, javascript=False) as tab:
        await tab.set_content(html.page([*charts]))
        return [await figure.screenshot() for figure in await tab.locator(".chart").all()]


async def _print_pdf(ctx: Context, page: str) -> bytes:
    async with scratch_page(ctx.settings, None, javascript=False) as tab:
        await tab.set_content(page)
        return await tab.pdf(
            prefer_css_page_size=True, print_background=True, outline=True, tagged=True
        )


async def _content(
    ctx: Context, kind: str, blocks: list[Block], charts: list[Chart], template: Path | None
) -> bytes:
    paper = _paper(str(ctx.zone))
    if kind == "pdf" and template:
        await asyncio.to_thread(require_printer, ctx)
        style = await on_files(ctx, [template], letterhead.page_style)
        printed = await _print_pdf(ctx, await apart(ctx, html.page, blocks, paper, style))
        return await on_files(ctx, [template], letterhead.put_under, printed)
    if kind == "pdf":
        return await _print_pdf(ctx, await apart(ctx, html.page, blocks, paper))
    pictures = await chart_pictures(ctx, charts if kind == "docx" else [])
    return await apart(ctx, office_file, kind, blocks, paper, pictures, template)


def _paper(zone: str) -> str:
    rows = (
        line.split("\t")
        for line in (files("tzdata") / "zoneinfo" / "zone.tab").read_text("utf-8").splitlines()
    )
    return "Letter" if any(r[0] in LETTER_COUNTRIES and r[2] == zone for r in rows) else "A4"
