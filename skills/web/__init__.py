"""The public web."""

import asyncio
from dataclasses import asdict
from urllib.parse import unquote, urlsplit

from localgem.gemini import steps
from localgem.gemini.client import Request
from localgem.gemini.search import grounded
from localgem.host.websearch import keyless_search
from localgem.skill import Button, Context, Effect, Plan, Result, Skill
from localgem.store.tables import now
from localgem.words import moment, shorten, size

from .pages import is_text, page_text

skill = Skill("web", "Search the web and read pages.")

SEARCHER = "Search the web, and report the facts found, with figures and dates. It is {time}."


@skill.action(Effect.READ)
async def search(ctx: Context, query: str) -> Result:
    """Search the web."""
    system = SEARCHER.format(time=moment(now(), ctx.zone))
    request = Request(
        "search",
        [steps.user_input(query)],
        "lookup",
        system,
        max_output_tokens=4096,
        turn_id=ctx.turn_id,
    )
    found = await grounded(ctx.gemini, request) if ctx.settings.gemini_key else None
    if found is None:
        return Result([asdict(hit) for hit in await keyless_search(ctx.gemini.vault.hide(query))])
    # Google's terms let these links be shown but not crawled, so only the owner gets them.
    links = [Button(hit.title, url=hit.url) for hit in found.sources[:3]]
    links += [Button(f"🔎 {hit.title}", url=hit.url) for hit in found.suggestions]
    sites = list(dict.fromkeys(hit.title for hit in found.sources))
    return Result({"answer": found.reply.text, "sources": sites}, links=links)


@search.plan
async def _plan_search(ctx: Context, query: str) -> Plan:
    return Plan(f"Search for “{shorten(query)}”")


@skill.action(Effect.FETCH)
async def fetch(ctx: Context, url: str) -> dict[str, str]:
    """Read a page as Markdown. Any other file is saved, for documents.read or files.send."""
    page = await ctx.network.get(url if "://" in url else f"https://{url}")
    if is_text(page):
        return {"url": page.url, **await asyncio.to_thread(page_text, page)}
    name = unquote(urlsplit(page.url).path).rpartition("/")[2] or "download"
    kept = await asyncio.to_thread(ctx.folders.receive, name, page.body)
    about = f"{page.content_type}, {size(len(page.body))}"
    return {"url": page.url, "saved_as": f"file:{kept.id}", "type": about}


@fetch.plan
async def _plan_fetch(ctx: Context, url: str) -> Plan:
    return Plan(f"Open {shorten(url)}", urls=[url])
