"""The /lists command and its buttons, which need no model."""

from collections.abc import Sequence
from contextlib import suppress

from localgem.kit.formatting import shorten
from localgem.kit.language import tr, tr_later
from localgem.skill import Button, Context, Problem

from . import places, todos, views
from .rows import Row, any_tainted, list_names, rows_of, summable

MOST_BUTTONS = 40
NO_LISTS = tr_later(
    "No lists yet. Try “add milk to my shopping list” or “I spent 12 euros on lunch”."
)


def display(ctx: Context, name: str, keep: Sequence[int] = ()) -> None:
    """`keep` are items just ticked, which stay in view so that a wrong tap can be taken back."""
    place = ctx
    if not (name or ctx.tapped):
        every = [places.address(p.is_shared, n) for p, n in places.all_lists(ctx)]
        name = every[0] if len(every) == 1 else ""
    with suppress(Problem):
        place, name = places.of_list(ctx, name)
    if name not in list_names(place):
        buttons = [
            Button(
                places.title(place, each), "lists.display", (places.address(place.is_shared, each),)
            )
            for place in places.every(ctx)
            for each in list_names(place)[:MOST_BUTTONS]
        ]
        ctx.amend(tr("Which list?") if buttons else tr(NO_LISTS), buttons=buttons)
        return
    rows = rows_of(place, name)
    items = [row for row in views.in_view(rows, keep) if row.amount is None]
    buttons = [
        Button(f"{'↩️' if r.done else '✓'} {shorten(r.text, 24)}", "lists.mark", (r.id, not r.done))
        for r in items[:MOST_BUTTONS]
    ]
    buttons.append(Button(tr("All lists"), "lists.display", ("",)))
    text = views.as_markdown(places.title(place, name), rows, summable(rows), keep)
    ctx.amend(text, buttons=buttons, tainted=place.is_shared or any_tainted(rows))


def mark(ctx: Context, row_id: int, is_done: bool) -> str:
    place = places.of_row(ctx, row_id)
    if (row := place.db.get(Row, row_id)) is None or ctx.tapped is None:
        return tr("That is no longer on the list.")
    todos.tick(place, [row_id], done=is_done)
    shown = [button["args"][0] for button in ctx.tapped.buttons]
    display(ctx, places.address(place.is_shared, row.list), shown)
    return tr("Ticked off.") if is_done else tr("Back on the list.")
