"""The research run: plan, read, check, and go round again where the answer is weak.

It knows the question and nothing else, so it has nothing to leak. The model never picks an
address: the pages come from search engines and from the question. They never come from Gemini's
grounding, whose terms forbid crawling its links and rewriting its answers into reports.
"""

import asyncio
from collections.abc import Sequence
from urllib.parse import urlsplit

from localgem.kit.formatting import count, shorten
from localgem.kit.language import english, tr, trn
from localgem.kit.web import Hit
from localgem.markup import escape, find_urls, without_links
from localgem.skill import Context, Problem, Result

from . import sources
from .findings import locate, plan_searches, read_pages, upheld
from .pages import Article

MOST_ROUNDS = 3
QUERIES_A_ROUND = 4
PAGES_A_ROUND = 8
CLAIMS_A_ROUND = 12


class Study:
    def __init__(self, ctx: Context, question: str) -> None:
        self._ctx, self._question = ctx, question
        self._asked: list[str] = []
        self._tried: set[str] = set()
        self._read: list[Article] = []
        self._unread: list[str] = []
        # Each claim, with the sources that bear it out. One with none failed its check.
        self._claims: dict[str, list[Article]] = {}
        self._uncertain: list[str] = []

    async def run(self) -> Result | None:
        """The report, or None if not one page could be read."""
        self._ctx.to_background()
        ending = tr("Research stopped.")
        try:
            await self._go_round()
            checked = count(sum(map(bool, self._claims.values())), "checked finding")
            ending = tr(
                "Read {pages}: {findings}.", pages=count(len(self._read), "page"), findings=checked
            )
        finally:
            self._show(ending)
        found = [*self._tried, *(page.url for page in self._read)]
        return Result(self._report(), found=found) if self._read else None

    async def _go_round(self) -> None:
        self._show(tr("Planning…"))
        queries = await plan_searches(self._ctx, self._question)
        named = [Hit("", url) for url in find_urls(self._question)]
        for _ in range(MOST_ROUNDS):
            fresh = await self._gather(named, queries)
            if not fresh:
                return
            self._show(
                trn(
                    "Checking claims against {n} page…",
                    "Checking claims against {n} pages…",
                    len(fresh),
                )
            )
            try:
                queries = await self._weigh(fresh)
            except Problem as problem:
                if not any(self._claims.values()):
                    raise
                self._uncertain.append(f"The research ended early. {english(str(problem))}")
                return
            if not queries:
                return

    async def _gather(self, named: Sequence[Hit], queries: Sequence[str]) -> list[Article]:
        queries = [q for q in dict.fromkeys(queries) if q not in self._asked][:QUERIES_A_ROUND]
        self._asked += queries
        self._show(tr("Searching and reading: {queries}", queries=shorten("; ".join(queries), 300)))
        hits = [*named, *await sources.find(self._ctx, queries)]
        new = list({hit.url: hit for hit in hits if hit.url not in self._tried}.values())
        chosen, about = new[:PAGES_A_ROUND], " ".join([self._question, *queries])
        self._tried |= {hit.url for hit in chosen}
        articles = await asyncio.gather(*(sources.read(self._ctx, hit, about) for hit in chosen))
        self._unread += [h.url for h, page in zip(chosen, articles, strict=True) if page is None]
        # Two addresses may lead to one page, which must not count as two sources.
        known = {article.url for article in self._read}
        fresh = list({a.url: a for a in articles if a and a.url not in known}.values())
        self._read += fresh
        return fresh

    async def _weigh(self, fresh: Sequence[Article]) -> list[str]:
        """Take what these pages establish. Returns what to search for next."""
        pages = [
            f"Source {number}: {page.title} ({urlsplit(page.url).netloc})\n{page.text}"
            for number, page in enumerate(fresh, 1)
        ]
        so_far = _sections(
            {
                "Checked so far": [text for text, backing in self._claims.items() if backing],
                "Failed their check": self._failed(),
                "Uncertain so far": self._uncertain,
            }
        )
        reading = await read_pages(self._ctx, *pages, f"{so_far}Question: {self._question}")
        claims = reading.claims[:CLAIMS_A_ROUND]
        citations = await upheld(self._ctx, await asyncio.to_thread(locate, claims, fresh))
        for claim in claims:
            backing = self._claims.setdefault(without_links(claim.text), [])
            backing += [citation.source for citation in citations if citation.claim == claim.text]
        self._uncertain = list(map(without_links, reading.uncertain))
        weak = [shorten(text, 200) for text in self._failed()]
        return [query for query in [*reading.queries, *weak] if query not in self._asked]

    def _failed(self) -> list[str]:
        return [text for text, backing in self._claims.items() if not backing]

    def _report(self) -> str:
        cited = list(dict.fromkeys(page for pages in self._claims.values() for page in pages))
        findings = [
            f"{text} " + "".join(f"[{cited.index(page) + 1}]" for page in dict.fromkeys(pages))
            for text, pages in self._claims.items()
            if pages
        ]
        return _sections(
            {
                "Findings, each checked against its sources": findings or ["None."],
                "Claimed but not borne out; never state these as fact": self._failed(),
                "Uncertain; tell the owner": self._uncertain,
                "Sources": [f"[{n}] {page.title} {page.url}" for n, page in enumerate(cited, 1)],
                "Could not be read": [shorten(url, 120) for url in self._unread],
            }
        ).rstrip()

    def _show(self, state: str) -> None:
        """One message that follows the run. A job works quietly."""
        ctx = self._ctx
        if ctx.turn and ctx.call and not ctx.in_job:
            text = f"🔎 **{escape(shorten(self._question))}**\n{escape(state)}"
            ctx.say(text, slot=f"research:{ctx.turn.id}:{ctx.call.id}", tainted=True)


def _sections(sections: dict[str, list[str]]) -> str:
    return "".join(
        f"{heading}:\n" + "".join(f"- {line}\n" for line in lines) + "\n"
        for heading, lines in sections.items()
        if lines
    )
