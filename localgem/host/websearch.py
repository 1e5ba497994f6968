"""Web search with no key, for Gemini keys that have no search grounding."""

import asyncio
import re
from dataclasses import dataclass

from localgem.errors import Problem
from localgem.language import tr

DEADLINE = 25
# A mail address, or more digits than a date or a price has.
PERSONAL = re.compile(r"\S+@\S+\.\w+|\d(?:[ ().-]{0,2}\d){8,}")


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    snippet: str = ""


async def keyless_search(query: str, limit: int = 6, *, typed: str = "") -> list[Hit]:
    """Strangers see the query, so it loses any address or account that was not `typed`."""
    query = PERSONAL.sub(lambda found: found[0] if found[0] in typed else "", query)
    try:
        return await asyncio.wait_for(asyncio.to_thread(_search, query, limit), DEADLINE)
    except TimeoutError as error:
        raise Problem(tr("The search engines did not answer. Try again in a minute.")) from error


def _search(query: str, limit: int) -> list[Hit]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        found = DDGS().text(query, max_results=limit)
    except DDGSException as error:
        # The library has one error for both, and passes on an engine's own as its argument.
        if isinstance(error.args[0], Exception):
            raise Problem(
                tr("The search engines could not be reached. Try again later.")
            ) from error
        raise Problem(
            tr("The web search found nothing. Try other words, or again later.")
        ) from error
    return [Hit(hit["title"], hit["href"], hit["body"]) for hit in found]
