"""Changing a person, reporting it from what was stored, and taking it back."""

import json
import zlib
from collections.abc import Callable
from typing import Any

from sqlalchemy import delete, insert

from localgem.kit.language import tr, tr_later
from localgem.skill import Context, Json, Problem, Result, Undo

from . import book
from .tables import Person

CHANGED = tr_later("That contact has changed since, and undoing would lose the change.")


def revert(
    ctx: Context,
    added: list[int] | None = None,
    changed: list[Json] | None = None,
    removed: Json | None = None,
    were: list[int] | None = None,
) -> None:
    with ctx.db.transaction():
        for person_id, was in zip(added or [], were or [], strict=False):
            if (person := ctx.db.get(Person, person_id)) and _checksum(person) != was:
                raise Problem(tr(CHANGED))
        for change in reversed(changed or []):
            person = ctx.db.get(Person, change["id"])
            if person is None or any(getattr(person, k) != v for k, v in change["new"].items()):
                raise Problem(tr(CHANGED))
            ctx.db.change(person, **change["old"])
        for person_id in added or []:
            ctx.db.run(delete(Person).filter_by(id=person_id))
        if removed:
            ctx.db.run(insert(Person).values(removed))


def undoing(added: list[Person], changed: list[Json]) -> Undo | None:
    args = {"added": [p.id for p in added], "were": [*map(_checksum, added)], "changed": changed}
    return Undo(revert, args) if added or changed else None


def _checksum(person: Person) -> int:
    return zlib.crc32(json.dumps(person.as_json() | {"tainted": None}).encode())


def is_outside(ctx: Context) -> bool:
    """Whether what this call keeps may be an outsider's words.

    After outside text, a change runs on the owner's message only if they wrote its `words`.
    """
    done = ctx.history.done_in(ctx.turn_id) if ctx.tainted else []
    own = (call.authority == "message" for call in done if ctx.call and call.id == ctx.call.id)
    return ctx.tainted and not any(own)


def amend(
    ctx: Context, person_id: int, change: Callable[[Person], Json], *, outside: bool = False
) -> Result:
    """Read afresh, since an earlier line of the same card may have changed them."""
    with ctx.db.transaction():
        if (person := ctx.db.get(Person, person_id)) is None:
            raise Problem(tr("That contact was removed meanwhile."))
        if not (news := change(person)):
            return report(ctx, tr_later("Already known: {contact}"), person, None)
        written = write(
            ctx, person, news | {"tainted": person.tainted or outside or is_outside(ctx)}
        )
    return report(ctx, tr_later("Updated {contact}"), person, undoing([], [written]))


def write(ctx: Context, person: Person, news: Json) -> Json:
    """Returns what `revert` needs. Taint is never taken back, as later changes may rest on it."""
    new = {name: value for name, value in news.items() if name != "tainted"}
    change = {"id": person.id, "old": {name: getattr(person, name) for name in new}, "new": new}
    ctx.db.change(person, **news)
    return change


def report(ctx: Context, receipt: str, person: Person, undo: Undo | None) -> Result:
    stored = ctx.db.get(Person, person.id)
    assert stored is not None
    receipt = tr(receipt, contact=book.describe(stored))
    return Result(as_shown(stored), receipt, True, undo, stored.tainted)


def as_shown(person: Person) -> dict[str, Any]:
    known = {name: value for name, value in person.as_json().items() if value}
    shown = {
        name: value
        for name, value in known.items()
        if name not in ("tainted", "touch_since", "photo")
    }
    return shown | {"emails": person.emails, "phones": person.phones}
