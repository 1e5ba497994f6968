"""Adding to the index, and keeping it up with the log."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import delete, insert, select, text

from localgem.kit.formatting import DAY, HOUR, shorten
from localgem.kit.language import tr
from localgem.skill import Context, Done, Json, Kind, Problem, Said, now

from .tables import LOCALGEM, OUTSIDER, OWNER, SESSION, SPOKEN_BY, Memory, Sort
from .terms import SENTENCE_END, terms

PASSAGE = 1200
# Replies wait while a batch is written.
BATCH = 250
# A longer silence begins a new session.
PAUSE = HOUR
SPEAKERS = {
    Kind.TYPED: OWNER,
    Kind.SPOKEN: OWNER,
    Kind.OUTSIDE: OUTSIDER,
    Kind.NOTE: LOCALGEM,
    Kind.MODEL: LOCALGEM,
}
MARK, LAST_SESSION = "indexed", "session"

BLANK: Json = {
    "speaker": "",
    "conversation": "",
    "ref": "",
    "turn_id": None,
    "details": {},
    "replaced_by": None,
}
ADD_TERMS = text("REPLACE INTO memory_terms (rowid, terms) VALUES (:spot, :terms)")


def add(ctx: Context, sort: Sort, words: str, *, tainted: bool, **columns: Any) -> Memory:
    """Store one thing that stands alone."""
    row = {"sort": sort, "text": words, "tainted": tainted, "at": now(), "spot": new_session(ctx)}
    return add_row(ctx, row | columns)


def add_row(ctx: Context, row: Json) -> Memory:
    with ctx.db.transaction():
        write(ctx, [row])
        return ctx.db.all(select(Memory).filter_by(spot=row["spot"]))[0]


def relabel(ctx: Context, memory: Memory, details: Json) -> None:
    ctx.db.change(memory, details=memory.details | details)
    ctx.db.run(ADD_TERMS, {"spot": memory.spot, "terms": _terms(as_row(memory))})


def write(ctx: Context, rows: Sequence[Json]) -> None:
    if rows:
        indexed = [{"spot": row["spot"], "terms": _terms(row)} for row in rows]
        with ctx.db.transaction():
            ctx.db.run(insert(Memory), [BLANK | row for row in rows])
            ctx.db.run(ADD_TERMS, indexed)


def by_id(ctx: Context, given: str) -> Memory:
    """The row that "#12" or "12" names."""
    digits = given.strip().removeprefix("#")
    if digits.isdecimal() and len(digits) < 16 and (memory := ctx.db.get(Memory, int(digits))):
        return memory
    raise Problem(tr("That is no longer in memory. Look it up again, with a search or /memory."))


def as_row(memory: Memory) -> Json:
    return {column.name: getattr(memory, column.name) for column in Memory.__table__.columns}


def remove(ctx: Context, memory_id: int) -> None:
    ctx.db.run(delete(Memory).filter_by(id=memory_id))


def new_session(ctx: Context) -> int:
    """Its first spot. Counted apart from the rows, so that none is used twice."""
    with ctx.db.transaction():
        last = ctx.state.get(LAST_SESSION, 0) + 1
        ctx.state.set(LAST_SESSION, last)
    return int(last * SESSION)


class Spots:
    """Hands out spots, so that a conversation's messages are neighbours."""

    def __init__(self, ctx: Context, latest: Json) -> None:
        self._ctx = ctx
        # Each conversation's last spot, and its time.
        self.latest = latest

    def after(self, conversation: str, at: float) -> int:
        spot, then = self.latest.get(conversation, (None, 0))
        if spot is None or abs(at - then) > PAUSE:
            spot = new_session(self._ctx)
        self.latest[conversation] = (spot + 1, at)
        return int(spot + 1)


def passages(words: str) -> Iterator[tuple[int, str]]:
    """Pieces short enough to be a search result, cut between sentences, with their offsets."""
    start = 0
    while start < len(words):
        end = start + PASSAGE
        if end < len(words):
            breaks = [found.end() for found in SENTENCE_END.finditer(words, start + 1, end)]
            end = breaks[-1] if breaks else words.rfind(" ", start + 1, end) + 1 or end
        if piece := words[start:end].strip():
            yield start, piece
        start = end


def catch_up(ctx: Context) -> None:
    """Index what was logged since the last time. Blocks: use a thread."""
    while True:
        mark = ctx.state.get(MARK, {"item": 0, "call": 0, "latest": {}})
        items = ctx.history.said_after(mark["item"], BATCH)
        calls = ctx.history.done_after(mark["call"], BATCH)
        # Reads end in any order, and the mark must not pass one that may be under way.
        unfinished = (c for c in calls if not c.ended and c.effect in ("", "read"))
        running = min((call.id for call in unfinished if call.at > now() - DAY), default=None)
        calls = [call for call in calls if running is None or call.id < running]
        if not items and not calls:
            return
        with ctx.db.transaction():
            if ctx.state.get(MARK, mark) != mark:
                continue
            spots = Spots(ctx, mark["latest"])
            rows = [
                row for item in items if item.kind in SPEAKERS for row in _from_item(item, spots)
            ]
            write(ctx, rows)
            for call in calls:
                paths = [t.removeprefix("path:") for t in call.targets if t.startswith("path:")]
                if call.effect == "read" and call.succeeded and paths:
                    _add_document(ctx, call, paths[0])
            mark["item"] = items[-1].id if items else mark["item"]
            mark["call"] = calls[-1].id if calls else mark["call"]
            ctx.state.set(MARK, mark)


def last_said(ctx: Context) -> float:
    """When anything that is indexed was last said in any chat."""
    return float(
        max((at for _, at in ctx.state.get(MARK, {}).get("latest", {}).values()), default=0)
    )


def _from_item(item: Said, spots: Spots) -> Iterator[Json]:
    sort = Sort.DOCUMENT if item.name else Sort.MESSAGE
    speaker = shorten(item.name) or SPEAKERS[item.kind]
    for start, piece in passages(item.text):
        yield {
            "sort": sort,
            "text": piece,
            "tainted": item.tainted,
            "at": item.at,
            "speaker": speaker,
            "conversation": item.conversation,
            "spot": spots.after(item.conversation, item.at),
            "ref": f"item:{item.id}",
            "turn_id": item.turn_id,
            "details": {"start": start} if start else {},
        }


def _add_document(ctx: Context, call: Done, path: str) -> None:
    result = ctx.history.result(call.id)
    # A document is a conversation of its own, named so that reading it again adds nothing.
    digest = f"document:{hashlib.sha256(result.encode()).hexdigest()[:24]}"
    if ctx.db.first(select(Memory.id).filter_by(conversation=digest)):
        return
    first = new_session(ctx)
    common = {
        "sort": Sort.DOCUMENT,
        "tainted": call.tainted or call.result_tainted,
        "at": call.at,
        "speaker": shorten(path),
        "conversation": digest,
        "ref": f"call:{call.id}",
    }
    pieces = enumerate(passages(result), first)
    write(ctx, [common | {"spot": n, "text": t, "details": {"start": s}} for n, (s, t) in pieces])


def _terms(row: Json) -> str:
    found = terms(row["text"], common=True)
    if row["sort"] == Sort.DOCUMENT:
        found += terms(row["speaker"])
    elif row["sort"] == Sort.NOTE:
        found += terms(" ".join(row["details"].values()))
    elif "id" in row.get("details", {}):
        found += [SPOKEN_BY + name for name in terms(row["speaker"], common=True)[:1]]
    return " ".join(set(found))
