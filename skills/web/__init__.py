"""The public web."""

import asyncio
import mimetypes
from dataclasses import asdict
from email.message import Message
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

from localgem.kit.addresses import web_address
from localgem.kit.formatting import DAY, moment, shorten, size
from localgem.kit.gemini import Request, grounded, steps
from localgem.kit.language import english, tr
from localgem.kit.media import picture_for_model, sniff
from localgem.kit.web import Page, public_search
from localgem.markup import cite, find_urls, without_links, without_receipt_signs
from localgem.skill import Button, Context, Effect, Plan, Problem, Result, Skill, now

from . import maps

skill = Skill(
    "web",
    "Search the web and Google Maps, read pages, and research a question with checked citations.",
    hint="search, places (Maps, routes, near me) show answers in the query's language. "
    "research is deep, cited.",
    searches=True,
    shared=True,
)
skill.every(DAY, "clear old answers from Google Maps", despite="off")(maps.drop_old_answers)

SEARCHER = (
    "Search the web, and answer briefly in the query's language, with the figures and dates "
    "found. It is {time}."
)
UNCHECKED = (
    "No page could be read, so this is Google's answer, unchecked. "
    "Tell the owner so, and pass it on unchanged."
)
DOCUMENTS = (
    *(".pdf", ".docx", ".xlsx", ".pptx", ".doc", ".xls", ".ppt", ".odt", ".ods", ".odp", ".rtf"),
    *(".csv", ".tsv", ".epub", ".eml", ".msg", ".zip"),
)
MOST_SOURCES, MOST_BUTTONS, MOST_SUGGESTIONS = 6, 3, 5


@skill.action(Effect.READ)
async def search(ctx: Context, query: str) -> Plan:
    """Search the web."""
    if not query.strip():
        raise Problem(tr("Say what to search for."))

    run = partial(_search, ctx, query)
    return Plan(
        tr("Search for “{query}”", query=shorten(query)),
        run=run,
        details={tr("looking for"): query},
    )


@skill.action(Effect.READ)
def places(ctx: Context, question: str) -> Plan:
    """Send the owner Google Maps' answer on places, opening hours or a route. "Near me" is their
    live location or their town; put a pin's "latitude,longitude" in the question."""
    if not question.strip():
        raise Problem(tr("Give the question about a place."))

    async def run() -> Result:
        if ctx.settings.gemini_key and (found := await maps.answer(ctx, question)):
            return found
        town = ctx.preferences.place
        return await _search(ctx, f"{question} (from {town})" if town else question)

    return Plan(
        tr("Look on the map for “{question}”", question=shorten(question)),
        run=run,
        details={tr("asked"): question},
    )


@skill.action(Effect.FETCH)
async def fetch(ctx: Context, url: str) -> Plan:
    """Read a page as Markdown, or a linked document or picture. Any file is also saved."""
    run = partial(_fetch, ctx, web_address(url))
    return Plan(
        tr("Open {url}", url=shorten(url)), urls=[url], run=run, details={tr("address"): url}
    )


@skill.action(Effect.READ)
def research(ctx: Context, question: str) -> Plan:
    """Read many pages on a self-contained question. Gives checked, cited findings and doubts."""
    from .study import Study

    if not question.strip():
        raise Problem(tr("Give the question to research."))

    async def run() -> Result:
        if found := await Study(ctx, question).run() or await _ask_google(ctx, question, UNCHECKED):
            return found
        raise Problem(
            tr("No page on this could be found and read. Try other words, or again later.")
        )

    # With no address in it, the question goes only where a search would: to the search engines.
    urls = find_urls(question)
    effect, details = Effect.FETCH if urls else Effect.READ, {tr("question"): question}
    return Plan(
        tr("Research “{question}”", question=shorten(question)),
        effect,
        urls,
        run=run,
        details=details,
    )


async def _search(ctx: Context, query: str) -> Result:
    if answer := await _ask_google(ctx, query):
        return answer
    # No view: these are not an answer until the model has read them.
    hits = await public_search(ctx, query)
    return Result(list(map(asdict, hits)), found=[hit.url for hit in hits])


async def _fetch(ctx: Context, url: str) -> Result:
    from .pages import is_page, is_text, read_article

    page = await ctx.network.get(url)
    name = _file_name(page)
    # Servers give a table the type of plain text, or of a page.
    table = name.lower().endswith((".csv", ".tsv")) and b"<" not in page.body[:100]
    # An answer from a service is no more a file than a page is, unless it is sent as one.
    served = is_page(page) or page.content_type.endswith(("json", "xml"))
    sent = table or "attachment" in page.headers.get("content-disposition", "")
    if is_text(page) and served and not sent:
        return Result(asdict(await read_article(ctx, page, links=True)))
    kept = await asyncio.to_thread(ctx.folders.receive, name, page.body, page.url)
    path, handle = ctx.folders.workspace / kept.path, f"file:{kept.id}"
    mime_type = sniff(page.body) or page.content_type
    about = {"url": page.url, "saved_as": handle, "type": f"{mime_type}, " + size(len(page.body))}
    try:
        if mime_type.startswith("image/"):
            return Result(about, media=[await asyncio.to_thread(picture_for_model, path)])
        if path.suffix.lower() in DOCUMENTS:
            about["note"] = f"For scanned pages or more, call documents on {handle}."
            about["text"] = await ctx.run("documents", "read", path=handle)
        elif is_text(page):
            about["text"] = (await read_article(ctx, page, links=True)).text
    except Problem as problem:
        about["note"] = "It could not be read. " + str(problem)
    return Result(about)


async def _ask_google(ctx: Context, query: str, note: str = "") -> Result | None:
    request = Request(
        "search",
        [steps.user_input(query)],
        "lookup",
        SEARCHER.format(time=english(moment(now(), ctx.zone))),
        max_output_tokens=4096,
        turn_id=ctx.turn_id,
    )
    found = await grounded(ctx.gemini, request) if ctx.settings.gemini_key else None
    if found is None:
        return None
    # Google's terms let these links be shown but not crawled, so only the owner gets them.
    links = [Button(hit.title, url=hit.url) for hit in found.sources[:MOST_BUTTONS]]
    links += [
        Button(f"🔎 {hit.title}", url=hit.url) for hit in found.suggestions[:MOST_SUGGESTIONS]
    ]
    # The query can put any address into the answer, and only the sources are Google's.
    answer = without_receipt_signs(without_links(found.reply.text))
    data = {"answer": answer, "sources": list(dict.fromkeys(hit.title for hit in found.sources))}
    if note:
        return Result({"note": note, **data}, links=links)
    view = cite(answer, ((hit.title, hit.url) for hit in found.sources[:MOST_SOURCES]))
    return Result(data, links=links, view=view, found=[hit.url for hit in found.sources])


def _file_name(page: Page) -> str:
    """The name that the site gives, with the suffix that addresses like /pdf/2401.01234 lack."""
    headers = Message()
    headers["content-disposition"] = page.headers.get("content-disposition", "")
    name = headers.get_filename() or unquote(urlsplit(page.url).path).rpartition("/")[2]
    named = Path(name).suffix.lower() in DOCUMENTS
    mime_type = sniff(page.body) or page.content_type
    if named or (mimetypes.guess_type(name)[0] and mime_type != "application/pdf"):
        return name
    return (name or "download") + (mimetypes.guess_extension(mime_type) or "")
