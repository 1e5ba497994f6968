"""Sharing a list with the household, and taking it back."""

from collections.abc import Sequence

from sqlalchemy import delete

from localgem.kit.formatting import listed
from localgem.kit.language import either_way, joined, tr, tr_later
from localgem.markup import escape
from localgem.skill import Button, Context, Json, Person, Plan, Problem, Result, Undo

from . import panel, places, store
from .rows import Row, SharedList, any_tainted, list_names, name_of, rows_of

# Translators: words or phrases, parted by `|`, with which one asks to share a list, and to stop.
ASKING, STOPPING = tr_later("share|sharing"), tr_later("stop|unshare|private")
MOST_ON_CARD = 30


def share(ctx: Context, list: str, stop: bool = False) -> Plan:
    """Share a list or log with the household, or start an empty one. It joins a shared one of the
    same name. With `stop`, whoever shared it takes it back as their private list."""
    shared, name = places.of_household(ctx), name_of(ctx, places.unmarked(list))
    if ctx.is_shared and (stop or name not in list_names(ctx)):
        raise Problem(tr("That only works in our private chat."))
    if stop:
        return _stopping(ctx, shared, name_of(shared, name))
    rows = [] if ctx.is_shared else rows_of(ctx, name)
    details = {tr("with"): ", ".join(person.name for person in ctx.household.others)}
    if rows:
        open_first = sorted(rows, key=lambda row: row.done)[:MOST_ON_CARD]
        more = [tr("…and {n:,} more.", n=len(rows) - MOST_ON_CARD)] * (len(rows) > MOST_ON_CARD)
        details[tr("what")] = joined(", ", [*(row.label for row in open_first), *more])
    return Plan(
        tr("Share the list {list}", list=name),
        details=details,
        state=[row.id for row in rows],
        words=name,
        reveals=name,
        cues=[either_way(ASKING)],
        run=lambda: give(ctx, name),
    )


def give(ctx: Context, name: str) -> Result:
    shared = places.of_household(ctx)
    there = name_of(shared, name)
    is_new = there not in list_names(shared)
    if not is_new and (ctx.is_shared or not rows_of(ctx, name)):
        return Result("No change.", tr("{list} is already shared", list=there), confirmed=True)
    with shared.db.transaction():
        store.enlist(shared, there)
        moved, doubles = _copy(rows := rows_of(ctx, name), shared, there)
    store.take_out(ctx, rows)
    names = listed(person.name for person in ctx.household.others)
    receipt = tr("Shared with {names}: {list}", names=names or tr("the household"), list=there)
    if ticked := sum(row.done for row in rows):
        receipt += ", " + tr("with what is ticked off ({n:,})", n=ticked)
    undo = {"name": there, "ids": moved, "doubles": doubles, "whole": is_new}
    return Result("Shared.", receipt, True, Undo(withdraw, undo))


def withdraw(ctx: Context, name: str, ids: list[int], doubles: list[Json], whole: bool) -> None:
    """Undo `give`. `whole` says that it began the shared list, and did not join one."""
    shared = places.of_household(ctx)
    with shared.db.transaction():
        rows = [row for row in rows_of(shared, name) if whole or row.id in ids]
        touched = any(row.changed_by not in ("", places.signature(shared)) for row in rows)
        if touched or name not in list_names(shared) or set(ids) - {row.id for row in rows}:
            raise Problem(tr(store.CHANGED_SINCE))
        _take(ctx, name, rows, [Row(**each) for each in doubles], whole=whole)


def share_again(ctx: Context, name: str, ids: list[int]) -> None:
    """Undo a stop, unless that would show the others something that they never had."""
    if {row.id for row in rows_of(ctx, name)} != set(ids):
        raise Problem(tr("The list has changed since. Ask me to share it again."))
    give(ctx, name)


def hear(ctx: Context, sender: Person, name: str, is_shared: bool, key: str) -> None:
    who, buttons = {"name": sender.name, "list": name}, []
    if is_shared:
        text = tr("👥 {name} shared the list “{list}” with you. You can add and tick off.", **who)
        address = places.address(True, name)
        buttons.append(Button(tr("Show it"), "lists.display", (address,)))
        if (own := name_of(ctx, name)) in list_names(ctx):
            text += " " + tr(
                "Your own list of that name stays private, and I use it unless you say “shared”."
            )
            buttons.append(Button(tr("Add mine to it"), "lists.join", (own,)))
    else:
        text = tr("👥 {name} stopped sharing the list “{list}”.", **who)
    # With a slot, it is one message even if this runs twice.
    ctx.notify(escape(text), buttons=buttons, slot=f"list:{sender.id}:{key}")


def join(ctx: Context, name: str) -> str:
    shared = places.of_household(ctx)
    if name_of(shared, name) not in list_names(shared):
        raise Problem(tr(store.NO_LONGER_SHARED))
    receipt = give(ctx, name).receipt
    panel.display(ctx, name)
    return receipt


def _stopping(ctx: Context, shared: Context, name: str) -> Plan:
    listed = shared.db.get(SharedList, name)
    sharer = listed and ctx.household.person(listed.shared_by)
    if sharer and sharer != ctx.household.me:
        raise Problem(tr("{name} shared that list, so only they can stop it.", name=sharer.name))

    def run() -> Result:
        if not listed:
            return Result("No change.", tr("{list} is not shared", list=name), confirmed=True)
        with shared.db.transaction():
            ids = _take(ctx, name, rows := rows_of(shared, name), whole=True)
        undo = Undo(share_again, {"name": name, "ids": ids})
        receipt = tr("No longer shared, and now your own: {list}", list=name)
        return Result("It is private now.", receipt, True, undo, any_tainted(rows))

    title, cues = tr("Stop sharing the list {list}", list=name), [either_way(STOPPING)]
    return Plan(title, details={}, words=name, cues=cues, run=run)


def _take(
    ctx: Context, name: str, rows: Sequence[Row], doubles: Sequence[Row] = (), *, whole: bool
) -> list[int]:
    """Inside a transaction of the shared database. Returns their new ids."""
    shared = places.of_household(ctx)
    with ctx.db.transaction():
        moved, _ = _copy([*rows, *doubles], ctx, name_of(ctx, name))
    store.take_out(shared, rows)
    if whole:
        shared.db.run(delete(SharedList).filter_by(name=name))
        store.announce(ctx, name, is_shared=False)
    return moved


def _copy(rows: Sequence[Row], to: Context, name: str) -> tuple[list[int], list[Json]]:
    """Returns the copies' ids, and the open items that were there already.

    No transaction spans two databases. So the copies are committed before the rows are deleted,
    and after a kill in between, the second try knows them by where they came from.
    """
    me = to.household.me
    assert me is not None
    there = rows_of(to, name)
    copies = {row.moved_from: row.id for row in there}
    listed = {(r.text.casefold(), r.due) for r in there if r.amount is None and not r.done}
    moved, doubles = [], []
    for row in rows:
        origin, values = f"{me.id}:{row.id}", row.as_json()
        if origin in copies:
            moved.append(copies[origin])
        elif row.amount is None and not row.done and (row.text.casefold(), row.due) in listed:
            doubles.append(values)
        else:
            if to.is_shared:
                values |= {"added_by": row.added_by or me.name, "comes_to": me.id}
                values["changed_by"] = row.done * (row.changed_by or me.name)
            else:
                own = {key: "" for key in ("added_by", "changed_by") if values[key] == me.name}
                values |= own | {"comes_to": 0, "conversation": to.conversation}
            moved.append(store.insert_row(to, values | {"list": name, "moved_from": origin}).id)
    return moved, doubles
