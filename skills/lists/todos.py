"""Items with a due date, which come back until they are ticked off. No model is called.

Their times are readings of the wall clock, so they follow clock changes and trips.
"""

import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

from sqlalchemy import Select, func, select, update

from localgem.kit.formatting import shorten
from localgem.kit.language import english, joined, tr, tr_later
from localgem.markup import escape, without_links
from localgem.skill import Button, Context, Json, Problem

from . import places
from .rows import Row, spell_due

MORNING, AFTERNOON = time(9), time(17)
# Something added this close to the afternoon's nudge is still fresh in the mind.
FRESH = timedelta(hours=1)
# A time that the owner gave breaks quiet hours, unless it is over by this much.
STALE = timedelta(hours=1)
OVERDUE_AGAIN = timedelta(days=7)
# More at once than this come as one message.
MOST_APART, MOST_TOGETHER = 3, 10
NEAR = {
    -1: tr_later("overdue since yesterday"),
    0: tr_later("due today"),
    1: tr_later("due tomorrow"),
}
YEARS = range(1971, 2500)
DATED = select(Row).filter_by(done=False).where(Row.due != "").order_by(Row.due, Row.id)
COMING = select(Row).filter_by(done=False).where(Row.comes > "").order_by(Row.comes, Row.id)


def dated(ctx: Context, due: date | None) -> Json:
    """The columns of an item that is due then. Midnight stands for the whole day."""
    if due is None:
        return {"due": "", "comes": ""}
    if due.year not in YEARS:
        raise Problem(tr("The year {year} is too far off. Check the date.", year=due.year))
    clock = _clock(ctx)
    if isinstance(due, datetime) and due.time() != time.min:
        at = (due.astimezone(ctx.zone) if due.tzinfo else due).replace(tzinfo=None)
        stored, chances = _stamp(at), [at] * (at >= clock)
    else:
        day = date(due.year, due.month, due.day)
        morning, afternoon = (datetime.combine(day, hour) for hour in (MORNING, AFTERNOON))
        stored = str(day)
        chances = [morning] * (morning > clock) + [afternoon] * (afternoon > clock + FRESH)
    comes = chances[0] if chances else datetime.combine(clock.date() + timedelta(1), MORNING)
    me = ctx.household.me if ctx.is_shared else None
    whither = {"conversation": ctx.conversation, "comes_to": me.id if me else 0}
    return {"due": stored, "comes": _stamp(comes)} | whither


def bring_back(ctx: Context) -> float | None:
    """When it is due, the morning after, and then once a week."""
    return min(filter(None, map(_bring_back, places.every(ctx))), default=None)


def _coming(ctx: Context) -> Select[Row]:
    """A shared item comes back to whoever gave it its date, or once they have left to the owner."""
    if not (ctx.is_shared and (me := ctx.household.me)):
        return COMING.filter_by(comes_to=0)
    others = [0, *(person.id for person in ctx.household.others)]
    return COMING.where(Row.comes_to.not_in(others) if me.is_owner else Row.comes_to == me.id)


def _bring_back(ctx: Context) -> float | None:
    if ctx.db.first(coming := _coming(ctx)) is None:
        return None
    clock, by_chat = _clock(ctx), dict[str, tuple[Context, list[Row]]]()
    # One that came while the computer's clock was ahead would otherwise be silent until then.
    beyond = Row.comes > _stamp(clock + OVERDUE_AGAIN + timedelta(2))
    for row in ctx.db.all(coming.where(beyond, func.date(Row.comes) > func.date(Row.due))):
        ctx.db.change(row, comes=dated(ctx, datetime.fromisoformat(row.due))["comes"])
    for row in ctx.db.all(coming.where(Row.comes <= _stamp(clock))):
        on_time = row.comes == row.due and row.comes >= _stamp(clock - STALE)
        may_go = on_time or not (ctx.is_quiet or ctx.summary_is_due)
        if may_go and (here := ctx.in_chat(ctx.household.inherited(row.conversation))):
            by_chat.setdefault(here.conversation, (here, []))[1].append(row)
    for here, rows in by_chat.values():
        # One transaction, so that a crash neither loses one nor brings it back twice.
        with ctx.db.transaction(), ctx.household.serving(here.conversation):
            told = ctx.told_today
            still = [r for r in rows if ctx.db.first(coming.filter_by(id=r.id, comes=r.comes))]
            _send(here, [row for row in still if row.target not in told or row.comes == row.due])
            for row in still:
                early = row.due[:10] >= str(clock.date())
                day = clock.date() + (timedelta(1) if early else OVERDUE_AGAIN)
                ctx.db.change(row, comes=_stamp(datetime.combine(day, MORNING)))
    following = ctx.db.first(coming.where(Row.comes > _stamp(clock)))
    if following is None:
        return None
    return datetime.fromisoformat(following.comes).replace(tzinfo=ctx.zone).timestamp()


def state_of(row: Row, today: date) -> str:
    """For example `due today, 15:00`."""
    if not row.due:
        return ""
    days = (date.fromisoformat(row.due[:10]) - today).days
    if near := NEAR.get(days):
        return joined(", ", filter(None, [tr(near), row.due[11:]]))
    when = spell_due(row.due)
    return tr("overdue since {when}", when=when) if days < 0 else tr("due {when}", when=when)


def line(row: Row, today: date) -> str:
    return row.signed(joined(" · ", filter(None, [row.text, state_of(row, today)])))


def as_data(row: Row, today: date) -> Json:
    data = {"id": f"#{row.id}", "list": row.list, "text": row.text, "due": row.due}
    return data | {"when": row.signed(state_of(row, today))}


def buttons_for(row: Row, *, alone: bool) -> list[Button]:
    """`alone` says that the message is about this item and no other."""
    if alone:
        return [
            Button(tr("Done"), "lists.finish", (row.id, True), style="success"),
            Button(tr("Tomorrow"), "lists.put_off", (row.id, True, 1)),
            Button(tr("Next week"), "lists.put_off", (row.id, True, 7)),
        ]
    return [
        Button(f"✓ {shorten(row.text, 18)}", "lists.finish", (row.id, False)),
        Button(
            tr("Tomorrow: {text}", text=shorten(row.text, 10)), "lists.put_off", (row.id, False, 1)
        ),
    ]


def tick(ctx: Context, ids: Sequence[int], *, done: bool = True) -> list[int]:
    """Returns those that this changed: of two who tick at once, the first has done it."""
    wanted = update(Row).where(Row.id.in_(ids), Row.done != done).returning(Row.id)
    return [
        row.id for row in ctx.db.rows(wanted.values(done=done, changed_by=places.signature(ctx)))
    ]


def finish(ctx: Context, id: int, alone: bool) -> str:
    ctx, row = places.row(ctx, id)
    tick(ctx, [id])
    _redraw(ctx, row, alone, "✅", "" if alone else tr("done"), [_undo(row, alone, "")])
    return tr("Ticked off.")


def put_off(ctx: Context, id: int, alone: bool, days: int) -> str:
    ctx, row = places.row(ctx, id)
    if row.done:
        return tr("That is already ticked off.")
    undo, later = _undo(row, alone, row.due), f"{_clock(ctx).date() + timedelta(days)}"
    # An old message's button must not bring it forward.
    if later > row.due[:10]:
        dates = dated(ctx, datetime.fromisoformat(later + row.due[10:]))
        ctx.db.change(row, **dates, changed_by=places.signature(ctx))
    said = tr("Put off until {when}.", when=(when := spell_due(row.due)))
    state = said if alone else tr("put off until {when}", when=when)
    _redraw(ctx, row, alone, "💤", state, [undo])
    return said


def take_back(ctx: Context, id: int, alone: bool, due: str) -> str:
    """Undo a put-off to its earlier `due`, or with none a tick."""
    (ctx, row), today = places.row(ctx, id), _clock(ctx).date()
    if ctx.is_shared and row.changed_by != places.signature(ctx):
        return tr("That item has changed since, so I've left it as it is.")
    if due := due or (row.due if row.comes <= _stamp(_clock(ctx)) else ""):
        ctx.db.change(row, **dated(ctx, datetime.fromisoformat(due)))
    ctx.db.change(row, done=False)
    _redraw(ctx, row, alone, "📌", state_of(row, today), buttons_for(row, alone=alone))
    return tr("Undone.")


def _send(ctx: Context, rows: Sequence[Row]) -> None:
    today = _clock(ctx).date()
    size = 1 if len(rows) <= MOST_APART else MOST_TOGETHER
    for batch in (rows[n : n + size] for n in range(0, len(rows), size)):
        alone = len(batch) == 1
        ctx.notify(
            "\n".join(f"📌 {escape(line(row, today))}" for row in batch),
            timed=True,
            about=batch[0].target if alone else "",
            # A shared item is in another database than its message, so a kill may repeat this.
            slot=f"{batch[0].target}:{batch[0].comes}" if ctx.is_shared else "",
            note="\n".join(f"Item #{r.id} on {r.list}: {english(line(r, today))}" for r in batch),
            tainted=any(row.tainted for row in batch),
            buttons=[button for row in batch for button in buttons_for(row, alone=alone)],
        )


def _redraw(ctx: Context, row: Row, alone: bool, mark: str, state: str, own: list[Button]) -> None:
    """In a message about several things, only this item's line and buttons change."""
    assert ctx.tapped
    buttons: list[Button] = []
    for shown in ctx.tapped.buttons:
        if shown["handler"].startswith(f"{ctx.skill}.") and shown["args"][0] == row.id:
            buttons, own = buttons + own, []
        else:
            buttons.append(Button(**{key: value for key, value in shown.items() if key != "key"}))
    if alone and mark == "💤":
        text = f"{mark} {escape(row.text)}\n{state}"
    elif alone:
        text = f"{mark} {escape(' · '.join(filter(None, [row.text, state])))}"
    else:
        text = _restated(ctx.tapped.text, row, mark, state)
    ctx.amend(text, buttons=buttons, tainted=row.tainted)


def _restated(text: str, row: Row, mark: str, state: str) -> str:
    """Its last line about the item, since a brief has the model's words before its to-dos."""
    name = "|".join(re.escape(escape(each)) for each in (row.text, without_links(row.text)))
    found = list(re.finditer(rf"^(?:(- )(?:[✅💤] )?|[📌✅💤] )({name}) · .*$", text, re.MULTILINE))
    if not found:
        return text
    old, bullet = found[-1], found[-1][1] or ""
    start = bullet if bullet and mark == "📌" else f"{bullet}{mark} "
    state = escape(state or tr("to do"))
    return f"{text[: old.start()]}{start}{old[2]} · {state}{text[old.end() :]}"


def _undo(row: Row, alone: bool, due: str) -> Button:
    label = tr("Undo") if alone else f"↩️ {shorten(row.text, 24)}"
    return Button(label, "lists.take_back", (row.id, alone, due))


def _clock(ctx: Context) -> datetime:
    return datetime.now(ctx.zone).replace(tzinfo=None)


def _stamp(at: datetime) -> str:
    return at.isoformat(timespec="minutes")
