"""Writing rows, taking that back, and the names of lists that the prompt may give."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import delete, insert, update

from localgem.kit.formatting import shorten
from localgem.kit.language import tr
from localgem.kit.lexicon import loosely
from localgem.skill import Context, Json, Problem

from . import todos
from .rows import Row, list_names, today_of

# These names cannot be an outsider's orders, whoever chose them.
USUAL_NAMES = ("shopping", "groceries", "to-do", "todo", "expenses", "spending", "habits", "ideas")
# Those that the prompt may name, since the owner wrote them.
NAMED, IN_PROMPT, ROOM_FOR_NAMES = "named", "in prompt", 200
LONGEST_WORD = 15


def names(ctx: Context) -> str:
    if (known := ctx.state.get(NAMED)) is None:
        ctx.state.set(NAMED, known := list_names(ctx, Row.tainted.is_(False)))
    # A new name would empty Gemini's cache, so it waits while the chat's history still shows it.
    edition, shown = ctx.state.get(IN_PROMPT, (None, []))
    if edition != ctx.history.edition() or not set(shown) <= set(known):
        ctx.state.set(IN_PROMPT, (ctx.history.edition(), shown := known))
    return f"Lists: {shorten(', '.join(shown), ROOM_FOR_NAMES)}" if shown else ""


def put(ctx: Context, name: str, text: str, *, tainted: bool = False, **entry: Any) -> Row:
    entry = {"day": str(today_of(ctx))} | entry
    row = ctx.db.add(Row(list=name, text=text, tainted=tainted or ctx.tainted, **entry))
    is_new = name not in ctx.state.get(NAMED, ())
    if is_new and (not ctx.tainted or name in USUAL_NAMES or _is_owners(ctx, row)):
        _note_names(ctx, name)
    return row


def redate(ctx: Context, rows: Iterable[Row], columns: dict[str, str]) -> list[Json]:
    """Returns the changes, for Undo."""
    changes = [{"id": row.id, "was": row.due, "due": columns["due"]} for row in rows]
    ctx.db.run(update(Row).where(Row.id.in_([each["id"] for each in changes])).values(columns))
    return changes


def reword(ctx: Context, id: int, old: str, new: str) -> None:
    if not ctx.db.run(update(Row).filter_by(id=id, text=old).values(text=new)):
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
        _note_names(ctx)
    return [row.as_json() for row in latest]


def _note_names(ctx: Context, *new: str) -> None:
    trusted = {*new, *ctx.state.get(NAMED, ()), *list_names(ctx, Row.tainted.is_(False))}
    ctx.state.set(
        NAMED, [name for name in list_names(ctx) if name in trusted or name in USUAL_NAMES]
    )


def are_stored(ctx: Context, rows: Sequence[Row]) -> bool:
    return all(ctx.db.get(Row, row.id) for row in rows)


def revert(
    ctx: Context,
    added: Sequence[int] = (),
    ticked: Sequence[int] = (),
    removed: Sequence[Json] = (),
    dated: Sequence[Json] = (),
) -> None:
    with ctx.db.transaction():
        gone = ctx.db.run(delete(Row).where(Row.id.in_(added)).filter_by(done=False))
        still = update(Row).where(Row.id.in_(ticked)).filter_by(done=True)
        undone = gone + ctx.db.run(still.values(done=False))
        for change in dated:
            before = todos.dated(
                ctx, datetime.fromisoformat(was) if (was := change["was"]) else None
            )
            same = update(Row).filter_by(id=change["id"], due=change["due"])
            undone += ctx.db.run(same.values(before))
        if undone < len(added) + len(ticked) + len(dated):
            raise Problem(tr("The list has changed since, and undoing would lose that change."))
        if removed:
            ctx.db.run(insert(Row), removed)
        _note_names(ctx, *(row["list"] for row in removed if not row["tainted"]))
