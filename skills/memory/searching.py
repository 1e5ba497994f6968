"""Search, as the model, /memory and the terminal all use it."""

import asyncio
from datetime import datetime
from typing import Any

from localgem.kit.formatting import dated, shorten
from localgem.skill import Context, Json

from . import embeddings, index
from .ranking import Hit, Ranking
from .tables import Sort

LONGEST_QUERY = 2000


async def find(ctx: Context, query: str, limit: int) -> list[Hit]:
    query = query.strip()[:LONGEST_QUERY]
    if not query:
        return []
    return await asyncio.to_thread(_find, ctx, query, limit, await embeddings.similar(ctx, query))


def _find(ctx: Context, query: str, limit: int, similar: dict[int, float]) -> list[Hit]:
    index.catch_up(ctx)
    return indexed(ctx, query, limit, similar)


def indexed(ctx: Context, query: str, limit: int, similar: dict[int, float]) -> list[Hit]:
    """Among what is indexed so far. It only reads."""
    hits = Ranking(ctx, query, similar).best(2 * limit + 5)
    # An edit or a corrected transcript takes a message out of the log after it was indexed.
    logged = [int(hit.row.ref[5:]) for hit in hits if hit.row.ref.startswith("item:")]
    # The question being answered is not evidence.
    asking = {said.id for said in ctx.history.said_in(ctx.turn_id)}
    gone = {f"item:{n}" for n in set(logged) - (ctx.history.standing(logged) - asking)}
    return [hit for hit in hits if hit.row.ref not in gone][:limit]


def day(ctx: Context, at: float) -> str:
    return datetime.fromtimestamp(at, ctx.zone).strftime("%Y-%m-%d")


def shown_day(ctx: Context, at: float) -> str:
    return dated(datetime.fromtimestamp(at, ctx.zone), "yMMMd")


def as_json(ctx: Context, row: Any) -> Json:
    """An imported message keeps its own id. Others have a "#id", or a handle for chat.recall."""
    details = {name: value for name, value in row.details.items() if name != "cues"}
    shown = {
        "id": details.pop("id", row.ref or f"#{row.id}"),
        "kind": row.sort.noun,
        "date": day(ctx, row.at),
        "from": row.speaker,
        "conversation": row.conversation if "id" in row.details else "",
        "text": row.text,
    }
    if row.sort is Sort.NOTE and len(row.text) > index.PASSAGE:
        shown["text"] = f"{shorten(row.text, index.PASSAGE)} [memory.read has the rest]"
    return {name: value for name, value in (shown | details).items() if value != ""}
