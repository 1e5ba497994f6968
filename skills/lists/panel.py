"""The /lists command and its buttons, which need no model."""

from collections.abc import Sequence

from localgem.kit.formatting import shorten
from localgem.kit.language import tr, tr_later
from localgem.skill import Button, Context

from . import views
from .rows import Row, any_tainted, list_names, name_of, rows_of, summable

MOST_BUTTONS = 40
NO_LISTS = tr_later(
    "No lists yet. Try “add milk to my shopping list” or “I spent 12 euros on lunch”."
)


def display(ctx: Context, name: str, keep: Sequence[int] = ()) -> None:
    """`keep` are items just ticked, which stay in view so that a wrong tap can be taken back."""
    rows = rows_of(ctx, name_of(ctx, name)) if name else []
    if not rows:
        names = list_names(ctx)[:MOST_BUTTONS]
        buttons = [Button(each, "lists.display", (each,)) for each in names]
        ctx.amend(tr("Which list?") if names else tr(NO_LISTS), buttons=buttons)
        return
    items = [row for row in views.in_view(rows, keep) if row.amount is None]
    buttons = [
        Button(f"{'↩️' if r.done else '✓'} {shorten(r.text, 24)}", "lists.mark", (r.id, not r.done))
        for r in items[:MOST_BUTTONS]
    ]
    buttons.append(Button(tr("All lists"), "lists.display", ("",)))
    text = views.as_markdown(rows[0].list, rows, summable(rows), keep)
    ctx.amend(text, buttons=buttons, tainted=any_tainted(rows))


def mark(ctx: Context, row_id: int, is_done: bool) -> str:
    if (row := ctx.db.get(Row, row_id)) is None or ctx.tapped is None:
        return tr("That is no longer on the list.")
    ctx.db.change(row, done=is_done)
    shown = [button["args"][0] for button in ctx.tapped.buttons]
    display(ctx, row.list, shown)
    return tr("Ticked off.") if is_done else tr("Back on the list.")
