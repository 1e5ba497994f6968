"""Named lists and logs: shopping, to-dos, expenses, habits. Code does the sums."""

import asyncio
import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from datetime import date, datetime, timedelta
from decimal import Decimal

from sqlalchemy import select

from localgem.kit.files import unused
from localgem.kit.formatting import dated, shorten
from localgem.kit.language import joined, tr, tr_later, trc, trn
from localgem.markup import escape
from localgem.skill import (
    Claim,
    Context,
    Effect,
    Json,
    Plan,
    Problem,
    Result,
    Skill,
    Undo,
)

from . import panel, places, sharing, store, todos, views
from .rows import (
    SCHEMA,
    Row,
    adding,
    any_tainted,
    as_typed,
    chosen_rows,
    is_money,
    is_to_do,
    list_names,
    matching,
    rows_of,
    spell_due,
    summable,
    today_of,
    total,
)

skill = Skill(
    "lists",
    "Keep shopping and to-do lists, and logs of expenses or habits with their totals.",
    hint="due reminds until done; add again moves it. log text: category, or 120/80; "
    "detail: shop, client; adds_up: money, hours, km; replaces: wrong entry's #id or text.",
    schema=SCHEMA,
    claim=Claim(
        r"\bI(?:['’]ve| have) (?:added|put) .{1,80} (?:to|on) (?:your|the) [\w -]{0,30}list\b",
        "Nothing was added to a list in this turn.",
        actions=["lists.add"],
    ),
    shared=True,
)

MOST_ITEMS, MOST_CATEGORIES = 500, 40
LONGEST = 500
TOO_LONG = tr_later("An item can have {longest} characters. Keep more in a note.")
CHANGED = tr_later("Changed on {list}: {items}")
CURRENCIES = {"€": "EUR", "euro": "EUR", "euros": "EUR", "£": "GBP", "dollar": "$", "dollars": "$"}

skill.prompt(store.names)
skill.receiver(sharing.hear)
skill.records(views.records)
for _undo in (store.revert, store.reword, sharing.withdraw, sharing.share_again):
    skill.undo(_undo)
skill.view("lists", "Lists and logs", f"{__name__}.view:page", search="Search items and entries")
skill.command("lists", "Your lists and logs; tap an item to tick it off")(panel.display)
skill.every(0, "bring back your to-dos", despite="ask")(todos.bring_back)
for _button in (
    panel.display,
    panel.mark,
    sharing.join,
    todos.finish,
    todos.put_off,
    todos.take_back,
):
    skill.button(_button)


@skill.action(Effect.WORK, trusted=True, repeatable=True)
def add(ctx: Context, list: str, items: list[str], due: date | datetime | None = None) -> Plan:
    """Put items on a list, which is made if it is new. With a `due` day or time, they come back
    then and until they are done; an item that is there already gets the new date."""
    if not "".join(items).strip() or len(items) > MOST_ITEMS:
        raise Problem(tr("Give from 1 to {most_items} items.", most_items=MOST_ITEMS))
    if max(map(len, items)) > LONGEST:
        raise Problem(tr(TOO_LONG, longest=LONGEST))
    ctx, name, called = _open(ctx, list)
    when = todos.dated(ctx, due)["due"]
    asked = {text.casefold(): text for item in items if (text := shorten(item, LONGEST))}
    spelt = ", ".join(asked.values())
    is_open = Row.done.is_(False) & Row.amount.is_(None)
    known, alike = _already_there(rows_of(ctx, name, is_open) if due else [], asked)
    fresh = {key: text for key, text in asked.items() if key not in known.values()}
    moving = {row: row.text for row in known if row.due != when}

    def run() -> Result:
        with ctx.db.transaction():
            there = {row.text.casefold() for row in rows_of(ctx, name, Row.done.is_(False))}
            dates = todos.dated(ctx, due)
            new = [store.put(ctx, name, t, **dates) for key, t in fresh.items() if key not in there]
            moved = store.redate(ctx, moving, dates)
        if not (new or moved):
            receipt = tr("Already on {list}: {items}", list=called, items=spelt)
            return Result("No change.", receipt, True)
        undo = store.undoing(ctx, added=[row.id for row in new], dated=moved or [])
        texts = ", ".join(row.text for row in (*new, *moving))
        if new:
            data, receipt = "Added.", tr("Added to {list}: {items}", list=called, items=texts)
        else:
            data, receipt = "Changed.", tr(CHANGED, list=called, items=texts)
        if when:
            receipt += ", " + tr("due {when}", when=spell_due(when))
        if new and when:
            receipt += ". " + tr("I'll remind you")
        if passed_over := [text for key, text in fresh.items() if key in there]:
            receipt += ". " + tr(
                "Already on {list}: {items}", list=called, items=", ".join(passed_over)
            )
        if new and alike:
            also = tr("Also on it: {items}", items=_labels(alike))
            data, receipt = "Added. " + also, receipt + ". " + also
        outside = any_tainted([*moving, *alike]) or None
        made = [row.target for row in new]
        return Result(data, receipt, store.are_stored(ctx, new), undo, outside, made=made)

    return Plan(
        tr("Add to {list}", list=called),
        Effect.CHANGE if any(row.due for row in moving) else Effect.WORK,
        details={tr("what"): spelt} | ({tr("due"): spell_due(when)} if when else {}),
        targets=_targets(moving),
        words=spelt if len(moving) < len(asked) else "",
        reveals=places.revealed(ctx, *fresh.values()),
        additions=len(asked),
        stands_alone=True,
        run=run,
    )


@skill.action(Effect.WORK, trusted=True)
def log(
    ctx: Context,
    list: str,
    amount: float | None = None,
    unit: str = "",
    text: str = "",
    detail: str = "",
    adds_up: bool | None = None,
    day: date | None = None,
    replaces: str = "",
) -> Plan:
    """Record an expense, a measurement or a habit, today or on `day`. `text` is its category.
    `adds_up` says whether a total makes sense, and holds for the whole log.
    `replaces` is the "#id" or the category of an entry that this corrects."""
    if not math.isfinite(amount or 0):
        raise Problem(tr("The amount must be a number."))
    ctx, name, called = _open(ctx, list)
    unit = CURRENCIES.get(unit.strip().lower(), shorten(unit, 30))
    units = ctx.db.all(select(Row.unit).filter_by(list=name).where(Row.unit != "").distinct())
    # One spelling for a unit, or its total would be split. With none, a log's only unit is meant.
    unit = next((known for known in units if known.casefold() == unit.casefold()), unit)
    which = f"#{replaces}" if replaces.isdecimal() else replaces
    wrong = chosen_rows(ctx, name, [which], day=str(day or "")) if which else {}
    asked = datetime.fromtimestamp(ctx.call.at, ctx.zone) if ctx.call else datetime.now(ctx.zone)
    usual = units[0] if len(units) == 1 and amount is not None else ""
    fresh = Row(text="", detail="", unit=usual, day=str(asked.date()), time=f"{asked:%H:%M}")
    old = next(iter(wrong), fresh)
    text, given = shorten(text, LONGEST) or old.text, amount not in (None, 1)
    if amount is None and not wrong and (adds_up or not text):
        # A habit, done once more.
        amount, adds_up = 1, adds_up is not False
    entry: Json = {
        "amount": (old.amount or "") if amount is None else f"{Decimal(str(amount)).normalize():f}",
        "unit": unit or old.unit,
        "detail": shorten(detail, LONGEST) or old.detail,
        "day": str(day or old.day),
        "time": old.time if str(day or old.day) == old.day else "",
        "adds_up": old.adds_up if adds_up is None else adds_up,
    }

    def run() -> Result:
        with ctx.db.transaction():
            removed = store.take_out(ctx, wrong)
            row = store.put(ctx, name, text, tainted=bool(old.tainted), **entry)
        rows = rows_of(ctx, name)
        month = adding([r for r in rows if r.day[:7] == row.day[:7]], summable(rows))
        receipt = tr("Recorded under {list}: {entry}", list=called, entry=row.label)
        if wrong:
            receipt += " " + tr("(in place of: {entry})", entry=old.label)
        if len(month) > 1:
            which = dated(date.fromisoformat(row.day), "LLLL")
            receipt += ". " + tr("{month}'s total: {total}", month=which, total=total(month))
        return Result(
            {"id": row.id} | ({f"total for {row.day[:7]}": total(month)} if month else {}),
            receipt,
            store.are_stored(ctx, [row]),
            store.undoing(ctx, added=[row.id], removed=removed),
            ctx.db.first(select(Row.id).filter_by(list=name, tainted=True)) is not None,
            made=[row.target],
        )

    new = Row(text=text, **entry)
    details = {tr("entry"): new.label}
    details |= {tr("in place of"): old.label} if wrong else {}
    effect = Effect.CHANGE if wrong else Effect.WORK
    return Plan(
        tr("Record under {list}", list=called),
        effect,
        details=details,
        targets=_targets(wrong),
        reveals=places.revealed(ctx, *_news(ctx, name, new)) if ctx.is_shared else "",
        cues=["|".join(as_typed(new))] * bool(given and places.revealed(ctx, str(amount))),
        run=run,
    )


@skill.action(Effect.READ, trusted=True)
def show(
    ctx: Context,
    list: str = "",
    since: date | None = None,
    until: date | None = None,
    only: str = "",
    chart: bool = False,
) -> Plan:
    """A list's open items, or a log's latest entries and totals, in all and for each category and
    detail. `only` keeps one category, shop or client. `chart` also sends a picture.
    With no name, all the names."""
    place, name, called = _open(ctx, list) if list.strip() else (ctx, "", "")
    if name not in list_names(place):
        return Plan(tr("Show your lists"), run=lambda: _names(ctx, asked_for_one=bool(name)))
    whole = rows_of(place, name)
    units, chosen = summable(whole), bool(since or until or only.strip())
    first, last = str(since or date.min), str(until or date.max)
    rows = [row for row in whole if first <= (row.due[:10] or row.day) <= last]
    rows = matching(rows, only) if only.strip() else rows

    month = _month_of(since, until, today_of(ctx))
    title = " · ".join(filter(None, [called, shorten(only), month]))

    def read() -> Result:
        data = views.as_data(rows, units, today_of(ctx))
        view = views.as_markdown(title, rows, units, chosen=chosen, total_first=bool(month))
        if only.strip() and not matching(whole, only):
            # "Nothing" would be a wrong answer if the owner's word for it is another.
            data["categories"], view = sorted({row.text for row in whole})[:MOST_CATEGORIES], ""
        if places.has_shared_namesake(place, name):
            data["note"] = f"This is the private one. The household's is “{name} (shared)”."
        return Result(data, tainted=place.is_shared or any_tainted(whole), view=view, source=False)

    async def draw() -> Result:
        result = await asyncio.to_thread(read)
        if block := await asyncio.to_thread(views.as_chart, title, rows, units):
            wanted = f"{tr('charts')}/{trc('of a list', 'log')} {today_of(ctx)}.png"
            path = ctx.folders.show(unused(ctx.folders.resolve(wanted)))
            try:
                await ctx.run("documents", "_send_chart", path=path, markdown=block)
            except Problem as problem:
                return replace(result, warning="There is no chart. " + str(problem))
        return result

    shown = {row.target: row.text for row in views.in_view(rows, chosen=chosen)}
    return Plan(tr("Show {name}", name=called), targets=shown, run=draw if chart else read)


@skill.action(Effect.READ, name="due", trusted=True)
def list_due(ctx: Context, until: date | None = None) -> Plan:
    """What is still to do: the items of all lists that are due by a day, then undated to-dos."""
    today, everywhere = today_of(ctx), places.every(ctx)
    rows = sorted((r for p in everywhere for r in p.db.all(todos.DATED)), key=lambda row: row.due)
    rows = [row for row in rows if row.due[:10] <= str(until or date.max)]
    for place in everywhere:
        for name in filter(is_to_do, list_names(place)):
            rows += rows_of(place, name, ~Row.done, Row.due == "", Row.amount.is_(None))
    shown = rows[: views.MOST_ENTRIES]

    def run() -> Result:
        data = [todos.as_data(row, today) for row in rows]
        if not (ctx.call and ctx.call.by_model):
            # For code that shows them itself.
            for row, item in zip(rows, data, strict=True):
                buttons = todos.buttons_for(row, alone=False) * ("" < row.due[:10] <= str(today))
                item |= {"key": row.target, "buttons": list(map(asdict, buttons))}
                item["tainted"] = row.tainted
        lines = [f"▫️ {escape(todos.line(row, today))}" for row in shown]
        if rest := len(rows) - len(shown):
            lines.append(tr("…and {n:,} more.", n=rest))
        view = "\n".join(lines) or tr("Nothing is due.")
        return Result(data, tainted=any_tainted(rows), view=view, source=False)

    return Plan(tr("Show what is due"), targets={row.target: row.text for row in shown}, run=run)


@skill.action(Effect.CHANGE, everyday=False, trusted=True, repeatable=True)
def set_due(ctx: Context, list: str, items: list[str], due: date | datetime | None = None) -> Plan:
    """Give items another due day or time, or with no `due` take it away."""
    ctx, name, called = _open(ctx, list)
    rows = chosen_rows(ctx, name, items, only_open=True)
    when, texts = todos.dated(ctx, due)["due"], ", ".join(row.text for row in rows)

    def run() -> Result:
        with ctx.db.transaction():
            changes = store.redate(ctx, rows, todos.dated(ctx, due))
        undo = store.undoing(ctx, dated=changes) if any(c["was"] != when for c in changes) else None
        state = tr("due {when}", when=spell_due(when)) if when else tr("with no date")
        receipt = tr(CHANGED, list=called, items=texts) + ", " + state
        return Result("Changed.", receipt, store.are_stored(ctx, [*rows]), undo, any_tainted(rows))

    details = {tr("what"): texts, tr("due"): spell_due(when) if when else tr("no date")}
    return Plan(
        tr("Change a date on {list}", list=called), details=details, targets=_targets(rows), run=run
    )


@skill.action(Effect.CHANGE, trusted=True)
def _reword(ctx: Context, list: str, items: list[str], text: str) -> Plan:
    """Change the words of one item."""
    if len(text) > LONGEST:
        raise Problem(tr(TOO_LONG, longest=LONGEST))
    ctx, name, called = _open(ctx, list)
    rows = chosen_rows(ctx, name, items[:1], only_open=True)
    row = next(iter(rows))

    def run() -> Result:
        undo = Undo(store.reword, {"id": row.id, "old": text, "new": row.text})
        store.reword(ctx, row.id, row.text, text)
        return Result("Changed.", tr(CHANGED, list=called, items=text), True, undo, row.tainted)

    return Plan(
        tr("Reword an item on {list}", list=called),
        details={tr("new text"): text},
        reveals=places.revealed(ctx, text),
        targets=_targets(rows),
        run=run,
    )


@skill.action(Effect.CHANGE, trusted=True)
def done(ctx: Context, list: str, items: list[str]) -> Plan:
    """Tick items off."""
    ctx, name, called = _open(ctx, places.for_ticking(ctx, list, items))
    rows = chosen_rows(ctx, name, items, only_open=True)

    def run() -> Result:
        ids = todos.tick(ctx, [row.id for row in rows])
        receipt = tr("Ticked off {list}: {items}", list=called, items=_labels(rows))
        undo = store.undoing(ctx, ticked=ids) if ids else None
        return Result("Done.", receipt, store.are_stored(ctx, [*rows]), undo, any_tainted(rows))

    details = {tr("what"): _labels(rows)}
    ticking = {row.id for row in rows}
    left = [row.text for row in rows_of(ctx, name, ~Row.done) if row.id not in ticking]
    return Plan(
        tr("Tick off {list}", list=called),
        details=details,
        targets=_targets(rows),
        run=run,
        all_but=left,
    )


@skill.action(Effect.CHANGE, trusted=True)
def remove(ctx: Context, list: str, items: list[str] | None = None) -> Plan:
    """Take out items, or log entries by "#id". With no `items`, the whole list goes."""
    ctx, name, called = _open(ctx, list)
    rows = chosen_rows(ctx, name, items)

    def run() -> Result:
        undo = store.undoing(ctx, removed=store.take_out(ctx, rows))
        receipt = tr("Removed from {list}: {items}", list=called, items=_labels(rows))
        return Result("Removed.", receipt, True, undo, any_tainted(rows))

    title = trn(
        "Remove {n:,} row from {list}", "Remove {n:,} rows from {list}", len(rows), list=called
    )
    # Each row, since to name a list, as in adding to it, is not to ask for it to be emptied.
    return Plan(title, details={tr("what"): _labels(rows)}, targets=_targets(rows), run=run)


skill.action(Effect.CHANGE, trusted=True, repeatable=True, household=True)(sharing.share)


def _open(ctx: Context, given: str) -> tuple[Context, str, str]:
    """A list's place, its name there, and what receipts call it."""
    place, name = places.of_list(ctx, given)
    return place, name, places.title(place, name)


def _news(ctx: Context, name: str, entry: Row) -> list[str]:
    """Those of an entry's words that its log does not have yet."""
    known = {part for row in rows_of(ctx, name) for part in (row.text, row.detail, row.unit)}
    unit = "" if is_money(entry.unit) else entry.unit
    return [part for part in (entry.text, entry.detail, unit) if part not in known]


def _already_there(rows: list[Row], asked: dict[str, str]) -> tuple[dict[Row, str], list[Row]]:
    """The items that are meant, each with its key in `asked`, and those that only look alike."""
    known = {row: key for row in rows if (key := row.text.casefold()) in asked}
    alike: list[Row] = []
    for key in asked.keys() - known.values():
        found = [row for row in matching(rows, key) if row not in known]
        # One word is how people refer to a task, and more may be a task of their own.
        if len(found) == 1 and found[0].due and " " not in key:
            known[found[0]] = key
        else:
            alike += found
    return known, alike


def _month_of(since: date | None, until: date | None, today: date) -> str:
    """Its name, if the period is one month, whole or so far."""
    if not since or since.day != 1 or (last := until or today).replace(day=1) != since:
        return ""
    is_whole = last >= today or (last + timedelta(1)).day == 1
    return dated(since, "yMMMM") if is_whole else ""


def _names(ctx: Context, *, asked_for_one: bool) -> Result:
    outside = ctx.db.first(select(Row.id).filter_by(tainted=True)) is not None
    found = places.all_lists(ctx)
    known = [places.title(*each) for each in found]
    outside |= any(place.is_shared for place, _ in found)
    view = (
        tr("Your lists: {lists}", lists=escape(", ".join(known))) if known else tr(panel.NO_LISTS)
    )
    # With a name that is wrong, the model may be able to tell which was meant.
    return Result({"lists": known}, tainted=outside, view="" if asked_for_one and known else view)


def _targets(rows: Mapping[Row, str]) -> dict[str, str]:
    return {row.target: called for row, called in rows.items()}


def _labels(rows: Iterable[Row]) -> str:
    return joined(", ", (row.label for row in rows))
