"""Lists and logs in the console."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from sqlalchemy import func, select

from localgem.kit import views as console
from localgem.kit.formatting import dated
from localgem.kit.language import tr, trn
from localgem.kit.views import Control, Field, Looking, Page, Section
from localgem.skill import Context, Problem

from . import places, todos, views
from .panel import NO_LISTS
from .rows import (
    SHARED_IDS,
    Row,
    adding,
    list_names,
    quantity,
    rows_of,
    spell_due,
    summable,
    today_of,
    total,
)

IS_ITEM = Row.amount.is_(None)
MOST_TICKED = 10


def page(ctx: Context, looking: Looking) -> Page:
    if looking.query:
        return Page([Section("", [r for p in places.every(ctx) for r in _found(p, looking)])])
    # Its list may have been taken back meanwhile.
    with suppress(Problem):
        return _one(*places.of_list(ctx, looking.place), looking)
    return _all(ctx)


def _lists(ctx: Context) -> Iterator[console.Row]:
    tallies = select(
        Row.list,
        func.count().filter(IS_ITEM, ~Row.done).label("open"),
        func.count(Row.amount).label("entries"),
    )
    found = {
        each.list: (each.open, each.entries) for each in ctx.db.rows(tallies.group_by(Row.list))
    }
    for name in list_names(ctx):
        (still, entries), address = found.get(name, (0, 0)), places.address(ctx.is_shared, name)
        details = [trn("{n:,} item open", "{n:,} items open", still)] * bool(still)
        details += [tr("{total:,} in the log", total=entries)] * bool(entries)
        title = places.title(ctx, name)
        yield console.Row(f"list:{address}", title, details or [tr("All done")], opens=address)


def _all(ctx: Context) -> Page:
    rows = [row for place in places.every(ctx) for row in _lists(place)]
    name = Field("list", tr("Name"), required=True)
    sums = {"true": tr("Add up"), "false": tr("Do not add up")}
    adds_up = Field("adds_up", tr("Amounts"), "true", choices=sums)
    controls = [
        Control(tr("New list"), "lists.add", fields=[name, *_item_fields()], style="primary"),
        Control(tr("New log"), "lists.log", fields=[name, *_entry_fields(), adds_up]),
    ]
    return Page([Section("", rows)], controls, empty=tr(NO_LISTS))


def _one(ctx: Context, name: str, looking: Looking) -> Page:
    today = today_of(ctx)
    own, this = select(Row).filter_by(list=name), {"list": places.address(ctx.is_shared, name)}
    items = own.where(IS_ITEM, ~Row.done).order_by(Row.due == "", Row.due, Row.id)
    ticked = own.where(IS_ITEM, Row.done).order_by(Row.id.desc()).limit(MOST_TICKED)
    latest = own.where(~IS_ITEM).order_by(Row.day.desc(), Row.id.desc())
    still, done, entries = (
        ctx.db.all(query)
        for query in (items.limit(looking.limit + 1), ticked, latest.limit(looking.limit + 1))
    )
    controls = [Control(tr("Add items"), "lists.add", this, _item_fields(), style="primary")]
    if entries:
        fields = _entry_fields(Row(text="", detail="", unit=entries[0].unit, day=""))
        controls = controls * bool(still or done) + [
            Control(tr("Add an entry"), "lists.log", this, fields, style="primary"),
            Control(tr("Chart"), "lists.show", this | {"chart": True}),
        ]
    if still or done or entries:
        controls.append(Control(tr("Remove all"), "lists.remove", this, style="danger"))
    if ctx.is_shared:
        controls.append(Control(tr("Stop sharing"), "lists.share", this | {"stop": True}))
    elif ctx.household.others:
        controls.append(Control(tr("Share with the household"), "lists.share", this))
    sections = [
        Section("", [_row(row, today) for row in still]),
        Section(tr("Totals"), list(_totals(ctx, name, entries[0].day[:7])) if entries else []),
        Section(tr("Entries"), [_row(row, today) for row in entries]),
        Section(tr("Ticked off"), [_row(row, today) for row in done]),
    ]
    return Page(
        sections,
        controls,
        {"": tr("All lists"), looking.place: places.title(ctx, name)},
        tr("There is nothing on it."),
    )


def _found(ctx: Context, looking: Looking) -> list[console.Row]:
    texts = select(Row.id, Row.list, Row.text, Row.detail).order_by(Row.done, Row.id.desc())
    ids = [r.id for r in ctx.db.rows(texts) if looking.matches(r.list, r.text, r.detail)]
    found = select(Row).where(Row.id.in_(ids[: looking.limit + 1]))
    today = today_of(ctx)
    rows = ctx.db.all(found.order_by(Row.done, Row.id.desc()))
    return [_row(row, today, places.title(ctx, row.list)) for row in rows]


def _totals(ctx: Context, name: str, month: str) -> Iterator[console.Row]:
    """Of the latest month."""
    deciding = select(func.max(Row.id)).filter_by(list=name).where(Row.adds_up.is_not(None))
    units = summable(ctx.db.all(select(Row).where(Row.id.in_(deciding.group_by(Row.unit)))))
    if summed := adding(rows_of(ctx, name, Row.day >= month), units):
        groups = views.largest(summed, lambda row: row.text)
        parts = [f"{part}: {total(group)}" for part, group in groups.items()]
        title = f"{dated(date.fromisoformat(f'{month}-01'), 'yMMMM')}: {total(summed)}"
        yield console.Row("total", title, folded={tr("By category"): parts * (len(parts) > 1)})


def _row(row: Row, today: date, where: str = "") -> console.Row:
    own = {"list": places.address(row.id > SHARED_IDS, row.list)}
    this = own | {"items": [f"#{row.id}"]}
    remove = Control(tr("Remove"), "lists.remove", this, style="danger")
    if row.amount is not None:
        title = " ".join(filter(None, [row.amount and quantity(row.value, row.unit), row.text]))
        wrong = own | {"replaces": f"#{row.id}"}
        correct = Control(tr("Correct"), "lists.log", wrong, _entry_fields(row), only_changes=True)
        details = [where, spell_due(f"{row.day}T{row.time}"), row.detail, row.people]
        return console.Row(row.target, title, details, [correct, remove])
    if row.done:
        again = Control(tr("Add again"), "lists.add", own | {"items": [row.text]})
        details = [where, tr("ticked off")] * bool(where) + [row.people]
        return console.Row(f"ticked:{row.id}", row.text, details, [again, remove])
    due = Field("due", tr("Due, or empty for no date"), row.due, "when")
    controls = [
        Control(tr("Done"), "lists.done", this),
        Control(tr("Date"), "lists.set_due", this, [due], edits=True),
    ]
    words = Field("text", tr("Item"), row.text, required=True)
    controls.append(Control(tr("Edit"), "lists._reword", this, [words], only_changes=True))
    details = [where, todos.state_of(row, today), row.people]
    return console.Row(row.target, row.text, details, [*controls, remove])


def _item_fields() -> list[Field]:
    items = Field("items", tr("Items, one to a line"), kind="lines", required=True)
    return [items, Field("due", tr("Due"), kind="when")]


def _entry_fields(row: Row | None = None) -> list[Field]:
    row = row or Row(text="", detail="", unit="", day="")
    return [
        Field("amount", tr("Amount"), row.amount or "", "number"),
        Field("unit", tr("Unit, such as EUR or km"), row.unit),
        Field("text", tr("Category"), row.text),
        Field("detail", tr("Shop, client or remark"), row.detail),
        Field("day", tr("Day") if row.day else tr("Day, if not today"), row.day, "date"),
    ]
