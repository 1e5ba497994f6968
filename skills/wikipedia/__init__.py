"""Wikipedia, in any of its languages."""

import re

from localgem.kit.formatting import shorten
from localgem.kit.language import current, tr
from localgem.kit.public_api import PublicApi, link
from localgem.markup import escape
from localgem.skill import Context, Effect, Json, Plan, Problem, Result, Skill

skill = Skill("wikipedia", "Search Wikipedia and read its articles.", shared=True)

API = PublicApi(
    "Wikipedia", "LOCALGEM_WIKIPEDIA_URL", "https://{language}.wikipedia.org", wants_contact=True
)

# It becomes part of the host's name, so it must be a code and nothing more.
LANGUAGE = re.compile(r"simple|[a-z]{2,3}(-[a-z]{1,9}){0,2}")
PAGES: dict[str, str | int] = {
    "action": "query",
    "format": "json",
    "formatversion": 2,
    "prop": "extracts|info|pageprops",
    "explaintext": 1,
    "inprop": "url",
    "ppprop": "disambiguation",
    "redirects": 1,
}
MOST_FOUND = 3
LONGEST_QUERY, LONGEST_OPENING = 300, 900


@skill.action(Effect.READ, everyday=False)
async def search(ctx: Context, query: str, language: str = "") -> Result:
    """The opening of each of the best articles. `language` is a code such as de, or the owner's."""
    wanted = {"generator": "search", "gsrsearch": query, "gsrlimit": MOST_FOUND, "exintro": 1}
    if not (pages := await _pages(ctx, language, wanted)):
        raise Problem(
            tr("Wikipedia has nothing on “{query}”. Try other words.", query=shorten(query))
        )
    # The pages come in no useful order; `index` is their rank.
    best, *others = found = list(map(_article, sorted(pages, key=lambda p: p.get("index", 0))))
    view = (
        f"**{link(best['title'], best['url'])}**\n{escape(shorten(best['text'], LONGEST_OPENING))}"
    )
    if others:
        links = ", ".join(link(other["title"], other["url"]) for other in others)
        view += "\n\n" + tr("Also on Wikipedia: {articles}", articles=links)
    return Result(found, view="" if "note" in best else view, found=[one["url"] for one in found])


@search.plan
async def _plan_search(ctx: Context, query: str) -> Plan:
    if not query.strip() or len(query) > LONGEST_QUERY:
        raise Problem(
            tr(
                "Search for a few words, {longest_query} characters at most.",
                longest_query=LONGEST_QUERY,
            )
        )
    return Plan(
        tr("Search Wikipedia for “{query}”", query=shorten(query)), details={tr("words"): query}
    )


@skill.action(Effect.READ, everyday=False)
async def read(ctx: Context, title: str, language: str = "") -> Json:
    """A whole article, without its tables."""
    pages = await _pages(ctx, language, {"titles": title})
    if len(pages) != 1 or pages[0].keys() & {"missing", "invalid", "special"}:
        raise Problem(
            tr("There is no article “{title}”. A search may find it.", title=shorten(title))
        )
    return _article(pages[0])


@read.plan
async def _plan_read(ctx: Context, title: str) -> Plan:
    return Plan(
        tr("Read “{title}” on Wikipedia", title=shorten(title)), details={tr("article"): title}
    )


async def _pages(ctx: Context, language: str, wanted: Json) -> list[Json]:
    if not LANGUAGE.fullmatch(language := language.lower() or current()):
        raise Problem(tr("Give the language as Wikipedia's code for it, such as en, de or zh."))
    url = f"{API.root(ctx).replace('{language}', language)}/w/api.php"
    reply = await API.get(ctx, url, PAGES | wanted)
    # MediaWiki reports its errors with status 200.
    if "error" in reply:
        raise Problem(tr("Wikipedia refused: {info}", info=shorten(reply["error"]["info"], 300)))
    return list(reply.get("query", {}).get("pages", []))


def _article(page: Json) -> Json:
    article = {"title": page["title"], "url": page["fullurl"], "text": page.get("extract", "")}
    ambiguous = "disambiguation" in page.get("pageprops", {})
    return article | ({"note": "This page only lists meanings; pick one."} if ambiguous else {})
