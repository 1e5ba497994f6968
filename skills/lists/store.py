"""Writing rows, taking that back, and the names of lists that the prompt may give."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import column, delete, insert, select, table, update

from localgem.kit.formatting import loosely, shorten
from localgem.kit.language import tr, tr_later
from localgem.kit.pacing import tell_others
from localgem.skill import Context, Json, Problem, Undo

from . import places, todos
from .rows import SHARED_IDS, Row, SharedList, list_names, today_of

# These names cannot be an outsider's orders, whoever chose them.
USUAL_NAMES = ("shopping", "groceries", "to-do", "todo", "expenses", "spending", "habits", "ideas")
# Those that the prompt may name, since the owner wrote them.
NAMED, IN_PROMPT, ROOM_FOR_NAMES = "named", "in prompt", 200
LONGEST_WORD = 15
CHANGED_SINCE = tr_later("The list has changed since, and undoing would lose that change.")
NO_LONGER_SHARED = tr_later("That list is no longer shared.")
COUNTERS = table("sqlite_sequence", column("name"), column("seq"))
LAST_ID = select(COUNTERS.c.seq).where(COUNTERS.c.name == Row.__tablename__)


def names(ctx: Context) -> str:
    if (known := ctx.state.get(NAMED)) is None:
        ctx.state.set(NAMED, known := list_names(ctx, Row.tainted.is_(False)))
    if shared := [place for place in places.every(ctx) if place.is_shared]:
        # A name that only another member has typed is outside text.
        usual = [name for name in list_names(shared[0]) if name in USUAL_NAMES]
        known = usual if ctx.is_shared else sorted({*known, *usual})
    # A new name would empty Gemini's cache, so it waits while the chat's history still shows it.
    edition, shown = ctx.state.get(IN_PROMPT, (None, []))
    if edition != ctx.history.edition() or not set(shown) <= set(known):
        ctx.state.set(IN_PROMPT, (ctx.history.edition(), shown := known))
    return f"Lists: {shorten(', '.join(shown), ROOM_FOR_NAMES)}" if shown else ""


def put(ctx: Context, name: str, text: str, *, tainted: bool = False, **entry: Any) -> Row:
    entry = {"day": str(today_of(ctx))} | entry
    entry |= dict.fromkeys(("added_by", "changed_by"), places.signature(ctx))
    if ctx.household.is_shared:
        enlist(ctx, name)
    _require_shared(ctx, [name])
    row = insert_row(ctx, {"list": name, "text": text, "tainted": tainted or ctx.tainted} | entry)
    is_new = name not in ctx.state.get(NAMED, ())
    if is_new and (not ctx.tainted or name in USUAL_NAMES or _is_owners(ctx, row)):
        note_names(ctx, name)
    return row


def insert_row(ctx: Context, values: Json) -> Row:
    """Inside a transaction. It gets a new id."""
    id = max(ctx.db.first(LAST_ID) or 0, SHARED_IDS) + 1 if ctx.is_shared else None
    return ctx.db.add(Row(**values | {"id": id, "tainted": values["tainted"] or ctx.is_shared}))


def enlist(shared: Context, name: str) -> None:
    """Inside a transaction: make it a shared list, if it is none."""
    if shared.db.get(SharedList, name) is None:
        speaker = shared.household.speaker
        shared.db.add(SharedList(name=name, shared_by=speaker.id if speaker else 0))
        announce(shared, name, is_shared=True)


def announce(ctx: Context, name: str, *, is_shared: bool) -> None:
    """Before the commit, so that no kill loses it."""
    tell_others(ctx, "lists.hear", name, name=name, is_shared=is_shared)


def _require_shared(ctx: Context, names: Iterable[str]) -> None:
    if ctx.is_shared and not set(names) <= set(list_names(ctx)):
        raise Problem(tr(NO_LONGER_SHARED))


def redate(ctx: Context, rows: Iterable[Row], columns: Json) -> list[Json]:
    """Returns the changes, for Undo."""
    changes = [{"id": row.id, "was": row.due, "due": columns["due"]} for row in rows]
    same = update(Row).where(Row.id.in_([each["id"] for each in changes]))
    ctx.db.run(same.values(columns | {"changed_by": places.signature(ctx)}))
    return changes


def reword(ctx: Context, id: int, old: str, new: str) -> None:
    place, same = places.of_row(ctx, id), update(Row).filter_by(id=id, text=old)
    if not place.db.run(same.values(text=new, changed_by=places.signature(place))):
        raise Problem(tr("That item has changed since, so I've left it as it is."))


def _is_owners(ctx: Context, row: Row) -> bool:
    """Whether they named its list, or gave the row and the name adds one word: too few to obey."""
    own = " ".join(loosely(s.text) for s in ctx.history.said_in(ctx.turn_id) if s.by_owner)
    said, name = set(re.findall(r"\w+", own)), loosely(row.list)
    added = " ".join(word for word in name.split() if word not in said)
    gave = any(part and loosely(part) in own for part in (row.text, row.amount))
    return name in own or (gave and (added.isalpha() or not added) and len(added) <= LONGEST_WORD)


def take_out(ctx: Context, rows: Iterable[Row]) -> list[Json]:
    """Returns them as they last were, for Undo."""
    with ctx.db.transaction():
        latest = [row for shown in rows if (row := ctx.db.get(Row, shown.id))]
        for row in latest:
            ctx.db.run(delete(Row).filter_by(id=row.id))
        note_names(ctx)
    return [row.as_json() for row in latest]


def note_names(ctx: Context, *new: str) -> None:
    if ctx.is_shared:
        ctx.state.set(NAMED, sorted({*new, *ctx.state.get(NAMED, ())}))
        return
    trusted = {*new, *ctx.state.get(NAMED, ()), *list_names(ctx, Row.tainted.is_(False))}
    kept = {name for place in places.every(ctx) for name in list_names(place)}
    ctx.state.set(NAMED, sorted(kept & {*trusted, *USUAL_NAMES}))


def are_stored(ctx: Context, rows: Sequence[Row]) -> bool:
    return all(ctx.db.get(Row, row.id) for row in rows)


def undoing(ctx: Context, **changes: Sequence[Any]) -> Undo:
    """It says whose change it was, since in a group another may tap it."""
    return Undo(revert, {**changes, "by": places.signature(ctx)})


def revert(
    ctx: Context,
    added: Sequence[int] = (),
    ticked: Sequence[int] = (),
    removed: Sequence[Json] = (),
    dated: Sequence[Json] = (),
    by: str = "",
) -> None:
    ids = [*added, *ticked, *(each["id"] for each in (*removed, *dated))]
    ctx = places.of_row(ctx, max(ids, default=0))
    # What another has changed since is theirs to keep.
    own = Row.changed_by == by
    with ctx.db.transaction():
        gone = ctx.db.run(delete(Row).where(Row.id.in_(added), own).filter_by(done=False))
        still = update(Row).where(Row.id.in_(ticked), own).filter_by(done=True)
        undone = gone + ctx.db.run(still.values(done=False))
        for change in dated:
            before = todos.dated(
                ctx, datetime.fromisoformat(was) if (was := change["was"]) else None
            )
            same = update(Row).where(own).filter_by(id=change["id"], due=change["due"])
            undone += ctx.db.run(same.values(before))
        if undone < len(added) + len(ticked) + len(dated):
            raise Problem(tr(CHANGED_SINCE))
        if removed:
            _require_shared(ctx, (row["list"] for row in removed))
            ctx.db.run(insert(Row), removed)
        note_names(ctx, *(row["list"] for row in removed if not row["tainted"]))
