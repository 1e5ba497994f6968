"""A question about the public world, answered with its sources."""

import logging
import re
from dataclasses import dataclass, replace

from localgem.agent import prompts
from localgem.agent.activity import Activity
from localgem.errors import Problem
from localgem.formatting import moment
from localgem.gemini import steps
from localgem.gemini.client import Request
from localgem.gemini.failures import GeminiFailure, Trouble
from localgem.gemini.search import Grounded, grounded
from localgem.host.websearch import keyless_search
from localgem.language import english
from localgem.markup import cite
from localgem.skill import LANGUAGE, Button, Context
from localgem.store.tables import Json, now

logger = logging.getLogger(__name__)

MOST_SOURCES = 6
# No public question needs an account, a phone number or an address, and a search could leak it.
IDENTIFYING = re.compile(r"(\d[ .-]?){6}|@")
# The id and date before a fact, which are of no use here and look like such a number.
STAMP = re.compile(r"^#\d+ (\d{4}-\d\d-\d\d )?")
# The orchestrator would only meet these again, and keep the owner waiting twice.
OUT_OF_REACH = (Trouble.OFFLINE, Trouble.SILENT)
SEARCH: Json = {
    "type": "function",
    "name": "search",
    "description": "Ask a public search engine. Strangers see the query, so never use it for "
    "anything about this person or the people they know.",
    "parameters": {
        "type": "object",
        "properties": {"query": {"type": "string"}},
        "required": ["query"],
    },
}


@dataclass(frozen=True)
class Found:
    answer: str
    markdown: str
    links: list[str]
    suggestions: list[Button]


async def look_up(ctx: Context, question: str, recalled: str, activity: Activity) -> Found | None:
    """None hands the question over to the orchestrator."""
    lines = f"{ctx.preferences.get('profile', '')}\n{recalled}".splitlines()
    facts = (STAMP.sub("", line) for line in lines)
    known = "\n".join(dict.fromkeys(x for x in facts if x and not IDENTIFYING.search(x)))
    try:
        request = _request(ctx, question, known, prompts.GROUNDED_SOURCE)
        found = await grounded(ctx.gemini, request, activity.draft)
        found = found or await _without_grounding(ctx, question, known, activity)
    except Problem as problem:
        if isinstance(problem, GeminiFailure) and problem.trouble in OUT_OF_REACH:
            raise
        logger.info("Handing a lookup over: %s", problem)
        return None
    if found.reply.calls:
        return None
    sources = found.sources[:MOST_SOURCES]
    return Found(
        found.reply.text,
        cite(found.reply.text, ((hit.title, hit.url) for hit in sources)),
        [hit.url for hit in sources],
        [Button(f"🔎 {hit.title}", url=hit.url) for hit in found.suggestions],
    )


async def _without_grounding(
    ctx: Context, question: str, known: str, activity: Activity
) -> Grounded:
    """The model sees the question first, so that a private one never reaches a search engine."""
    request = _request(ctx, question, known, prompts.GROUNDED_SOURCE)
    choosing = replace(request, tools=[SEARCH, *request.tools])
    choice = await ctx.gemini.generate(choosing, on_text=activity.draft)
    if {call["name"] for call in choice.calls} != {"search"}:
        return Grounded(choice, [], [])
    query = str(choice.calls[0].get("arguments", {}).get("query") or question)
    hits = await keyless_search(ctx.gemini.vault.hide(query), typed=question)
    results = "\n".join(f"- {hit.title}: {hit.snippet}" for hit in hits)
    request = _request(ctx, question, known, prompts.KEYLESS_SOURCE)
    asked = steps.user_input(f"Search results:\n{results}", question)
    reply = await ctx.gemini.generate(replace(request, steps=[asked]), on_text=activity.draft)
    return Grounded(reply, hits, [])


def _request(ctx: Context, question: str, known: str, source: str) -> Request:
    place = ctx.preferences.place
    system = prompts.LOOKUP.format(
        source=source,
        time=english(moment(now(), ctx.zone)),
        zone=ctx.zone,
        place=f"They are in {place}." if place else "If you need their town, hand over.",
    )
    if language := ctx.preferences.get(LANGUAGE) or ctx.household.speakers_language:
        system += f"\n{prompts.IN_LANGUAGE.format(language)}"
    return Request(
        "lookup",
        [steps.user_input(question)],
        "lookup",
        f"{system}\n{prompts.KNOWN}\n{known}" if known else system,
        [prompts.HAND_OVER],
        max_output_tokens=4096,
        deadline=60,
        turn_id=ctx.turn_id,
    )
