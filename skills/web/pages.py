"""The readable part of a page, with its scripts run if it is empty without them."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module

from localgem.kit import html
from localgem.kit.chromium import scratch_page
from localgem.kit.formatting import shorten, size
from localgem.kit.language import english, tr
from localgem.kit.media import sniff
from localgem.kit.text import decode
from localgem.kit.web import Page
from localgem.skill import Context, Problem

TEXT_TYPES = re.compile(r"text/(?!csv).*|.*[/+](json|xml|javascript)")
HTML = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)
RUNS_CODE = re.compile(rb"<script|http-equiv=.?refresh", re.IGNORECASE)
# In characters. Less is a notice such as "Loading…" or "Please turn on JavaScript".
THIN = 250
LARGEST_HTML = 5_000_000
LOADING_SECONDS = 20
SETTLING_SECONDS = 5


@dataclass(frozen=True)
class Article:
    url: str
    title: str
    text: str


def is_text(page: Page) -> bool:
    """Servers often give a document the type of a page, or no type at all."""
    if page.body.startswith((b"%PDF-", b"PK\x03\x04")):
        return False
    if page.content_type:
        return bool(TEXT_TYPES.fullmatch(page.content_type))
    return not sniff(page.body)


def is_page(page: Page) -> bool:
    return "html" in page.content_type or (not page.content_type and bool(HTML.match(page.body)))


async def read_article(ctx: Context, page: Page, *, links: bool) -> Article:
    if not is_page(page):
        return Article(page.url, "", await asyncio.to_thread(_decode, page))
    article = await asyncio.to_thread(lambda: _extract(page.url, _decode(page), links))
    if len(article.text) < THIN and RUNS_CODE.search(page.body):
        try:
            article = await asyncio.to_thread(_extract, *await _render(ctx, page.url), links)
        except Problem as problem:
            if not article.text:
                raise
            why = english(str(problem))
            note = f"[There may be more, but the page's scripts could not be run. {why}]"
            return replace(article, text=f"{article.text}\n\n{note}")
    if not article.text:
        raise Problem(tr("The page has no text. Try another source."))
    return article


def _decode(page: Page) -> str:
    # One stray byte would make the whole page look like some other charset.
    as_utf8 = page.body.decode("utf-8-sig", errors="replace")
    if as_utf8.count("\ufffd") < (len(page.body) - len(as_utf8)) / 10:
        return as_utf8
    return decode(page.body, tr("The page"), page.charset)


def _extract(url: str, source: str, links: bool) -> Article:
    import trafilatura

    cut = source[:LARGEST_HTML]
    # trafilatura picks the article from among the menus, and refuses a mere fragment.
    tree = trafilatura.load_html(cut)
    tree = html.spell_out(html.parse(cut) if tree is None else tree)
    title = shorten(tree.findtext(".//title") or "", 150)
    article = trafilatura.extract(
        tree, url=url, output_format="markdown", include_links=links, favor_recall=True
    )
    text = (article or "\n".join(html.as_lines(tree, links=links))).replace(r"\~\~", "~~")
    if text and len(source) > LARGEST_HTML:
        text = f"[Only the first {english(size(LARGEST_HTML))} of this page were read.]\n\n{text}"
    return Article(url, title, text)


async def _render(ctx: Context, url: str) -> tuple[str, str]:
    """Where the page ends up, and its HTML there."""
    playwright = await asyncio.to_thread(import_module, "playwright.async_api")
    async with scratch_page(ctx.settings, ctx.network, javascript=True) as tab:
        try:
            # Playwright's own timeouts do not cover a script that never yields.
            async with asyncio.timeout(LOADING_SECONDS):
                await tab.goto(url, wait_until="domcontentloaded")
                # Some pages poll for ever; what they show by now will do.
                with suppress(playwright.TimeoutError):
                    await tab.wait_for_load_state("networkidle", timeout=SETTLING_SECONDS * 1000)
                return tab.url, await tab.content()
        except (playwright.Error, TimeoutError) as error:
            raise Problem(tr("The page did not load in a browser. Try another source.")) from error
