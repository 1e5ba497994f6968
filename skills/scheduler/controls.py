"""The commands and buttons. None needs a model, so they work while Gemini is down."""

import re
from collections.abc import Sequence
from datetime import time
from typing import Any

from localgem.kit.formatting import clock, moment, shorten
from localgem.kit.language import english, is_typed, tr, tr_file, tr_later, trc
from localgem.markup import escape
from localgem.skill import QUIET_HOURS, USUAL_QUIET_HOURS, Button, Context, ForAgent, Problem

from . import reminders, rules, series, shorthand, store
from .tables import Schedule

MOST_LISTED = 30
MARKS = {"reminder": "", "job": "⚙️ ", "watch": "👀 ", "trip": "🌍 "}
STOPPED_WATCH = "stopped:"
USAGE = tr_later(
    "Say when, then what: /remind 20m stretch, /remind 18:00 call Sam, /remind tomorrow 9am bins, "
    "/remind 2030-05-01 9:30 visa or /remind every weekday 8:00 pills."
)
# In dollars, what a model call in a long chat may need.
ONE_CALL = 0.02


def remind(ctx: Context, argument: str) -> None:
    if not argument:
        raise Problem(tr(USAGE))
    # Passed to the agent, it would wait for tomorrow's budget.
    spent = ctx.gemini.budget.left() < ONE_CALL
    if not (request := shorthand.read(argument, ctx.sent_at, ctx.zone, last_resort=spent)):
        raise ForAgent
    # One whose time came during an outage is kept, and fires at once as late.
    timing = series.first(ctx.zone, request.at, request.repeat, ctx.sent_at)
    with ctx.db.transaction():
        kept = reminders.keep(ctx, request.text, timing, ctx.source)
        reminder = store.find(ctx, kept.data["id"])
        # As a notice it is logged, so that "move that to 8" makes sense.
        ctx.notify(
            f"✅ {escape(kept.receipt)}",
            timed=True,
            about=reminder.target,
            note=f"{english(kept.receipt)}. Its id is {reminder.id}.",
            tainted=False,
            buttons=[Button(trc("reminder", "Cancel"), "scheduler.stop", (reminder.id,))],
        )


def overview(ctx: Context, argument: str = "") -> None:
    kept = in_order(ctx.db.all(store.KEPT))
    start = int(argument) if argument.isdecimal() and int(argument) < len(kept) else 0
    listed = list(enumerate(kept, 1))[start : start + MOST_LISTED]
    buttons = [
        Button(tr("Cancel {number}", number=number), "scheduler.drop", (each.id, start))
        for number, each in listed
    ]
    buttons += [
        Button(tr("Resume {number}", number=number), "scheduler.revive", (each.id, start))
        for number, each in listed
        if each.state == "paused"
    ]
    if len(kept) > start + MOST_LISTED:
        buttons.append(Button(tr("More"), "scheduler.page", (start + MOST_LISTED,)))
    ctx.amend(listing(ctx, kept, start), buttons=buttons, tainted=store.is_tainted(kept))


def in_order(schedules: Sequence[Schedule]) -> list[Schedule]:
    """By time, and then what has no time that matters: watches, and whatever is paused."""
    return sorted(schedules, key=lambda s: (s.state == "paused", s.kind == "watch", s.due_at))


def listing(ctx: Context, kept: Sequence[Schedule], start: int = 0) -> str:
    """The page from `start` on. With no buttons to match them, lines need no numbers."""
    shown = enumerate(kept[start : start + MOST_LISTED], start + 1)
    lines = [f"{'-' if ctx.call else f'{n}.'} {_line(ctx, each)}" for n, each in shown]
    if (rest := len(kept) - start - MOST_LISTED) > 0:
        lines.append("\n" + tr("…and {n:,} more.", n=rest))
    return "\n".join(lines) or tr("You have no reminders. Try “remind me at 6 to call Sam”.")


def records(ctx: Context) -> dict[str, str]:
    lines = []
    for each in in_order(ctx.db.all(store.KEPT)):
        lines.append(f"- {_line(ctx, each)}\n")
        # The line has only the start of a long text.
        rest = [
            each.text * (shorten(each.text) != each.text),
            *map(each.task.get, ("prompt", "url")),
        ]
        lines += [f"  - {escape(' '.join(text.split()))}\n" for text in filter(None, rest)]
    return {tr_file("reminders.md"): "".join(lines)}


def page(ctx: Context, start: int) -> None:
    overview(ctx, str(start))


def drop(ctx: Context, id: int, start: int) -> str:
    store.update(ctx, id, "cancelled", state="ended")
    page(ctx, start)
    return tr("Cancelled.")


def revive(ctx: Context, id: int, start: int) -> str:
    store.update(ctx, id, "resumed", state="active")
    page(ctx, start)
    return tr("Resumed.")


def stop(ctx: Context, id: int) -> str:
    state = store.find(ctx, id).state
    if state == "done":
        return tr("It has already gone off.")
    if state != "ended":
        halted = store.update(ctx, id, "cancelled", state="ended")
        assert halted.undo
        undo = Button(tr("Undo"), "scheduler.take_back", tuple(halted.undo.args.values()))
        _report(ctx, id, f"🚫 {escape(halted.receipt)}", undo)
    return tr("Cancelled.")


def take_back(ctx: Context, id: int, values: dict[str, Any], version: str) -> str:
    store.restore(ctx, id, values, version)
    schedule = store.find(ctx, id)
    text = "↩️ " + tr("Kept: {schedule}", schedule=_line(ctx, schedule))
    _report(ctx, id, text, Button(trc("reminder", "Cancel"), "scheduler.stop", (id,)))
    return tr("Undone.")


def resume(ctx: Context, id: int) -> str:
    receipt = store.update(ctx, id, "resumed", state="active").receipt
    _report(
        ctx, id, f"✅ {escape(receipt)}", Button(trc("reminder", "Cancel"), "scheduler.stop", (id,))
    )
    return tr("Resumed.")


def quiet(ctx: Context, argument: str) -> None:
    if argument:
        set_quiet_hours(ctx, read_hours(argument))
    advice = tr(
        "They hold watches and nudges, never a reminder or job that you timed. Change them with "
        "`/quiet 23:00-07:00` or `/quiet {off}`.",
        off=tr("off"),
    )
    ctx.say(f"{quiet_in_words(ctx)}. {advice}")


def read_hours(text: str) -> str:
    if is_typed(text, "off") or is_typed(text, "no"):
        return "off"
    times = [shorthand.time_of_day(part) for part in re.split(r"\s*(?:[-–—]|to)\s*", text.strip())]
    if len(times) != 2 or None in times or times[0] == times[1]:
        raise Problem(
            tr(
                "Give quiet hours as two different times, such as 22:00-08:00, or as {off}.",
                off=tr("off"),
            )
        )
    return "-".join(f"{each:%H:%M}" for each in times)


def quiet_hours(ctx: Context) -> str:
    return str(ctx.preferences.get(QUIET_HOURS, USUAL_QUIET_HOURS))


def set_quiet_hours(ctx: Context, span: str, instead_of: str = "") -> None:
    if instead_of and quiet_hours(ctx) != instead_of:
        raise Problem(tr("Quiet hours have been changed since, so I've left them as they are."))
    ctx.preferences.set(QUIET_HOURS, span)


def quiet_in_words(ctx: Context) -> str:
    start, _, end = quiet_hours(ctx).partition("-")
    if not end:
        return tr("Quiet hours are off")
    start, end = (clock(time.fromisoformat(each)) for each in (start, end))
    return tr("Quiet hours are {start} to {end}", start=start, end=end)


def _report(ctx: Context, id: int, markdown: str, button: Button) -> None:
    """Rewrite the tapped message, unless it holds a watch's news: that is worth keeping."""
    schedule = store.find(ctx, id)
    assert ctx.tapped
    slot = ctx.tapped.slot
    if schedule.kind == "watch" and not slot.startswith(STOPPED_WATCH):
        slot = STOPPED_WATCH + ctx.tapped.token
    ctx.say(markdown, buttons=[button], slot=slot, tainted=store.is_tainted([schedule]))


def _line(ctx: Context, schedule: Schedule) -> str:
    time = moment(schedule.due_at, ctx.zone) if schedule.repeat else store.spell(ctx, schedule)
    time = tr("Paused") if schedule.state == "paused" else escape(time[0].upper() + time[1:])
    name = f"{MARKS[schedule.kind]}{escape(shorten(schedule.text))}"
    words = (
        [f"**{tr('Trip')}** {name}", time] if schedule.kind == "trip" else [f"**{time}** {name}"]
    )
    if schedule.repeat:
        words.append(rules.describe(schedule.repeat))
    words += store.remarks(ctx, schedule)
    if schedule.trouble:
        words.append(f"⚠️ {escape(shorten(schedule.trouble))}")
    return " · ".join(words)
