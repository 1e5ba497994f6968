"""Finding a research run's sources, and the passages in them that bear on its question."""

import asyncio
import logging
import re
import secrets
import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import chain, zip_longest
from urllib.parse import urlsplit

from localgem.kit.language import tr
from localgem.kit.web import Hit, Page, public_search
from localgem.skill import Context, Problem

from .pages import Article, is_text, read_article

logger = logging.getLogger(__name__)

SECONDS_A_PAGE = 15
# In characters.
PASSAGE = 600
EXCERPT = 6000
LONGEST_SEARCHED = 1_000_000
# Scripts without spaces are matched by pairs of characters, and other words by their stems.
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
TERM = re.compile(rf"(?=([{UNSPACED}]{{2}}))|([^\W{UNSPACED}]{{2,6}})[^\W{UNSPACED}]*")


async def find(ctx: Context, queries: Sequence[str]) -> list[Hit]:
    """Every query's best hit first, then every query's second, and so on."""

    async def search(query: str) -> list[Hit]:
        try:
            return await public_search(ctx, query)
        except Problem as problem:
            logger.info("A research query failed: %s", problem)
            return []

    ranked = zip_longest(*await asyncio.gather(*map(search, queries)))
    return [hit for hit in chain.from_iterable(ranked) if hit]


async def read(ctx: Context, hit: Hit, about: str) -> Article | None:
    """The passages of a page that bear on `about`, or None if it cannot be read."""
    try:
        page = await ctx.network.get(hit.url, timeout=SECONDS_A_PAGE)
        if is_text(page):
            article = await read_article(ctx, page, links=False)
        else:
            article = Article(page.url, "", await _read_pdf(ctx, page, about))
    except Problem as problem:
        logger.info("A research source was left out: %s", problem)
        return None
    title = article.title or hit.title or urlsplit(article.url).netloc
    return Article(article.url, title, await asyncio.to_thread(excerpt, article.text, about))


def excerpt(text: str, about: str) -> str:
    """The opening and the best-matching passages, in their own order."""
    if len(text) <= EXCERPT:
        return text
    passages = textwrap.wrap(text[:LONGEST_SEARCHED], PASSAGE, replace_whitespace=False)
    wanted = _terms(about)
    matches = [_terms(passage) & wanted for passage in passages]
    spread = Counter(chain.from_iterable(matches))
    # A term that is everywhere says little.
    scores = [sum(1 / spread[term] for term in terms) for terms in matches]
    best = sorted(range(1, len(passages)), key=lambda index: -scores[index])
    kept = sorted([0, *best[: EXCERPT // PASSAGE - 1]])
    return " ".join(
        passages[index] + ("" if index + 1 in kept else "\n[…]\n") for index in kept
    ).removesuffix("\n")


def _terms(text: str) -> set[str]:
    return {pair or stem for pair, stem in TERM.findall(text.casefold())}


async def _read_pdf(ctx: Context, page: Page, about: str) -> str:
    # A stranger's locked file must not make LocalGem ask the owner for a password.
    if not page.body.startswith(b"%PDF-") or b"/Encrypt" in page.body:
        raise Problem(tr("It is neither a page nor an open PDF."))
    path = ctx.folders.workspace / f"source-{secrets.token_hex(4)}.pdf"
    try:
        await asyncio.to_thread(path.write_bytes, page.body)
        text = str(await ctx.run_without_tap("documents", "read", path=path.name))
        if len(text) > EXCERPT:
            # A read may end before a long document does.
            text += "\n" + await ctx.run_without_tap(
                "documents", "search", path=path.name, query=about
            )
        return text
    finally:
        path.unlink(missing_ok=True)
