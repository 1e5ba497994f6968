"""Looking at the calendars."""

import asyncio
from collections import Counter
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import groupby
from math import inf
from operator import itemgetter
from typing import TYPE_CHECKING

from localgem.kit.formatting import clock, dated, shorten
from localgem.kit.language import joined, tr, trn
from localgem.markup import escape
from localgem.skill import Context, Effect, Json, Problem, Result

from ..base import skill
from ..events import ONE_DAY, YEARS, Event, instant, period

if TYPE_CHECKING:
    from ..agenda import Agenda

MOST_LISTED, LONGEST_SPAN = 200, timedelta(days=5 * 366)
MOST_IN_VIEW, LONGEST_AGENDA = 40, timedelta(days=31)
# A reminder at the same hours on this many days takes one line, which spells out this many hours.
OFTEN, MOST_HOURS = 3, 4
# Its day, its place in that day, and its words. A time is its place.
Line = tuple[date, float, str]


@skill.action(Effect.READ, name="list")
async def list_events(
    ctx: Context, start: date | None = None, end: date | None = None, query: str = ""
) -> Result:
    """The events of all calendars from the day `start` (today) to the day `end` (the same). With
    a `query`, those that mention its words, by default from a month ago to a year ahead.
    """
    today = datetime.now(ctx.zone).date()
    first = start or (today - 31 * ONE_DAY if query else today)
    last = _last_day(first, end or (max(first, today) + 366 * ONE_DAY if query else first))
    events, data = await asyncio.to_thread(_listed, ctx, first, last, query)
    # Code that asks, such as the brief's, has sources of its own for these.
    is_agenda = ctx.call and ctx.call.by_model and not query and last - first < LONGEST_AGENDA
    others, regular, tainted = await _besides(ctx, first, last) if is_agenda else ([], [], False)
    if others or regular:
        data["besides"] = [f"{day} " + line for day, _, line in others] + regular
    view = _view(events, others, first, ctx.zone)
    if regular:
        view = "\n".join([view, f"\n**{tr('Repeating')}**", *map(escape, regular)]).strip()
    if not view and query:
        view = escape(tr("No event mentions “{query}”.", query=query))
    view = view or escape(tr("Nothing on {days}.", days=period(first, last)))
    return Result(data, tainted=bool(events) or tainted, view=view, warning=_warning(data))


@skill.action(Effect.READ)
def free(
    ctx: Context, start: date, end: date | None = None, minutes: int = 30, hours: str = "9-18"
) -> Result:
    """Free stretches of at least `minutes` on those days, within `hours` such as "8:30-17"."""
    try:
        opens, closes = (
            time.max
            if hour.startswith("24")
            else time.fromisoformat(hour.zfill(5 if ":" in hour else 2))
            for hour in hours.replace(" ", "").split("-")
        )
    except ValueError as error:
        raise Problem(tr('Give hours as "9-18" or "8:30-17".')) from error
    if opens >= closes or not 0 < minutes <= 24 * 60:
        raise Problem(tr("The hours must end after they start, and minutes be between 1 and 1440."))
    agenda = _agenda(ctx)
    gaps = agenda.free(start, _last_day(start, end or start), (opens, closes), minutes)
    spelt = [f"{since:%a %Y-%m-%d %H:%M}–{until:%H:%M}" for since, until in gaps[:MOST_LISTED]]
    data = {"hours": hours, "free": spelt, **_unread(ctx, agenda, anything=True)}
    days = [
        tr(
            "**{day}** is free {times}",
            day=dated(day),
            times=", ".join(f"{clock(since)}–{clock(until)}" for since, until in its),
        )
        for day, its in groupby(gaps[:MOST_LISTED], lambda gap: gap[0].date())
    ]
    view = "\n".join(days) or trn(
        "No stretch of {n:,} minute is free then.",
        "No stretch of {n:,} minutes is free then.",
        minutes,
    )
    return Result(data, tainted=bool(agenda.unread), view=view, warning=_warning(data))


@skill.action(Effect.READ, everyday=False)
def calendars(ctx: Context) -> Json:
    """The calendars, and which of them can be written. New events go to the first of those."""
    agenda = _agenda(ctx)
    found = [
        {"name": calendar.name, "writable": calendar.writable} for calendar in agenda.calendars
    ]
    return {"calendars": found, **_unread(ctx, agenda, anything=True)}


def _agenda(ctx: Context) -> "Agenda":
    from ..agenda import Agenda

    return Agenda(ctx)


def _listed(ctx: Context, first: date, last: date, query: str) -> tuple[list[Event], Json]:
    agenda = _agenda(ctx)
    events = agenda.between(instant(first, ctx.zone), instant(last + ONE_DAY, ctx.zone))
    for word in query.casefold().split():
        events = [
            e for e in events if word in f"{e.title} {e.location} {e.notes} {e.guests}".casefold()
        ]
    shown = agenda.as_data(events[:MOST_LISTED], 300 if len(events) > 5 else 3000)
    more = {"more": "There are later ones. Ask for fewer days."} if events[MOST_LISTED:] else {}
    return events, {"events": shown, **more, **_unread(ctx, agenda, anything=bool(events))}


async def _besides(ctx: Context, first: date, last: date) -> tuple[list[Line], list[str], bool]:
    """Lines for those days' birthdays, to-dos and reminders, those for the reminders that come on
    most days, and whether any may be outside text."""
    zone, today = ctx.zone, datetime.now(ctx.zone).date()
    lines, regular, tainted = [], [], False
    # A skill that is off, or set to ask, is left out.
    with suppress(Problem):
        for found in await ctx.run_without_tap("people", "upcoming", days=(last - today).days):
            if (
                found["kind"] == "birthday"
                and first <= (day := date.fromisoformat(found["date"])) <= last
            ):
                lines.append((day, 0.0, "🎂 " + found["text"]))
                tainted = True
    span = {
        "start": instant(first, zone).timestamp(),
        "end": instant(last + ONE_DAY, zone).timestamp(),
    }
    with suppress(Problem):
        for found in await ctx.run_without_tap("scheduler", "_between", **span):
            tainted |= found["tainted"]
            own, summary = _reminder(shorten(found["text"]), found["times"], zone)
            lines += own
            regular += [summary] * bool(summary)
    with suppress(Problem):
        for found in await ctx.run_without_tap("lists", "due", until=str(last)):
            # What is overdue is still to do today.
            if found["due"] and first <= (day := max(today, date.fromisoformat(found["due"][:10]))):
                line = f"📌 {shorten(found['text'])} · " + found["when"]
                lines += [(day, 1.0, line)] * (day <= last)
                tainted |= found["tainted"]
    shown = sorted(lines)
    if rest := shown[MOST_IN_VIEW:]:
        more = tr("…and {n:,} more reminders, to-dos or birthdays from here on.", n=len(rest))
        shown[MOST_IN_VIEW:] = [(rest[0][0], inf, more)]
    return shown, regular[:MOST_IN_VIEW], tainted


def _reminder(text: str, times: list[float], zone: tzinfo) -> tuple[list[Line], str]:
    """A line for each day. If it comes on most days, one line, and the days that differ."""
    moments = (datetime.fromtimestamp(each, zone) for each in times)
    days = {day: tuple(m.time() for m in its) for day, its in groupby(moments, datetime.date)}

    def line(hours: tuple[time, ...]) -> str:
        if len(hours) > MOST_HOURS:
            more = trn("(and {n:,} more time)", "(and {n:,} more times)", len(hours) - 1)
            return f"⏰ {clock(hours[0])}: {text} " + more
        return f"⏰ {', '.join(map(clock, hours))}: {text}"

    first, last, summary = min(days), max(days), ""
    off = [day for n in range((last - first).days) if (day := first + ONE_DAY * n) not in days]
    [(usual, often)] = Counter(days.values()).most_common(1)
    if often >= OFTEN and len(off) < often:
        summary = line(usual) + " · " + tr("daily, {days}", days=period(first, last))
        if off:
            summary += ", " + tr("not {days}", days=joined(", ", (dated(day, "Ed") for day in off)))
        days = {
            day: hours
            for day, hours in days.items()
            # The first day's earlier times may be over.
            if hours != (usual[-len(hours) :] if day == first else usual)
        }
    return [
        (day, datetime.combine(day, hours[0], zone).timestamp(), line(hours))
        for day, hours in days.items()
    ], summary


def _last_day(first: date, last: date) -> date:
    if first.year not in YEARS or not timedelta(0) <= last - first <= LONGEST_SPAN:
        raise Problem(tr("The end must be the start's day or a later one, within five years."))
    return last


def _view(events: list[Event], others: list[Line], first: date, zone: tzinfo) -> str:
    """Day by day. An event that began earlier is shown under the first day."""

    def day_of(event: Event) -> date:
        return max(first, event.span(zone)[0].astimezone(zone).date())

    def line(event: Event) -> str:
        when = event.when(zone, on=day_of(event))
        place = f" ({shorten(event.location, 60)})" if event.location else ""
        who = f" · {event.people}" if event.people else ""
        return escape(f"• {when}: {shorten(event.title) or tr('(no title)')}{place}{who}")

    lines = [(day_of(e), e.span(zone)[0].timestamp(), line(e)) for e in events[:MOST_IN_VIEW]]
    # Past the last event that is shown, a day of reminders alone would look free.
    last = lines[-1][0] if events[MOST_IN_VIEW:] else date.max
    lines += [(day, at, escape(text)) for day, at, text in others if day <= last]
    days = [
        "\n".join([f"**{dated(day)}**", *(text for _, _, text in its)])
        for day, its in groupby(sorted(lines, key=itemgetter(0, 1)), itemgetter(0))
    ]
    rest = len(events[MOST_IN_VIEW:])
    return "\n\n".join(days + [tr("…and {n:,} more.", n=rest)] * bool(rest))


def _warning(data: Json) -> str:
    return "A calendar could not be read. The owner was told." * ("unread" in data)


def _unread(ctx: Context, agenda: "Agenda", *, anything: bool) -> Json:
    """Told by code as well, since a model may take a calendar that is down for an empty one."""
    if not agenda.unread:
        return {}
    why = joined(" ", dict.fromkeys(agenda.unread))
    if not anything:
        raise Problem(why)
    if ctx.call and ctx.call.by_model:
        warning = tr("A calendar could not be read, so events may be missing.")
        ctx.say(escape(f"⚠️ {warning} {why}"), tainted=True)
    return {"unread": why}
