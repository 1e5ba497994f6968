"""Which links a document may hold: as in the chat, those that the model did not make up."""

import json

from sqlalchemy import select

from localgem.markup import find_urls
from localgem.skill import Context
from localgem.store.tables import Call, Item, Kind, Turn

RECENT_TURNS = 48


def sourced_links(ctx: Context, markdown: str) -> set[str] | None:
    """The addresses that the owner or a source gave first. None if the owner wrote it all."""
    if ctx.turn is None:
        return None
    if "http" not in markdown.lower():
        return set()
    recent = select(Turn.id).filter_by(conversation=ctx.conversation).order_by(Turn.id.desc())
    turns = ctx.db.all(recent.limit(RECENT_TURNS))
    said = [
        (item.at, item.kind is not Kind.MODEL, item.text)
        for item in ctx.db.all(select(Item).where(Item.turn_id.in_(turns)))
    ]
    for call in ctx.db.all(select(Call).where(Call.turn_id.in_(turns))):
        said += [(call.at, False, json.dumps(call.params, ensure_ascii=False))]
        said += [(call.at, True, call.result)]
    sourced: dict[str, bool] = {}
    for _, from_source, text in sorted(said):
        for url in find_urls(text.replace("\\n", " ")):
            sourced.setdefault(url, from_source)
    return {url for url, from_source in sourced.items() if from_source}
