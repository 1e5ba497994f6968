"""Doing what is due. Watches run apart from the rest, so that no slow site delays a reminder."""

import asyncio
from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from sqlalchemy import select

from localgem.kit import repeats
from localgem.kit.formatting import DAY, MINUTE, moment, shorten
from localgem.kit.language import tr, tr_later
from localgem.skill import TRIPS, Context, now

from . import departures, household, jobs, reminders, rules, series, store, travel, watches
from .tables import UNTIMED, Schedule

POLLS_AT_ONCE = 8
# A clock that goes back by less was only being set.
CLOCK_SLACK = 10 * MINUTE
CAME_EARLY = tr_later(
    "🕰 This computer's clock was ahead, so some reminders or jobs came too early. "
    "They will come again at the right time."
)
IS_WATCH = Schedule.kind == "watch"
RESUMING = select(Schedule).filter_by(state="paused").where(Schedule.resumes_on != "")
DUE_TIMES = select(Schedule.due_at).filter_by(state="active").order_by(Schedule.due_at)


def fire_due(ctx: Context) -> float | None:
    _follow_clock(ctx)
    _follow_owner(ctx)
    _end_pauses(ctx)
    travel.follow_position(ctx)
    departures.follow(ctx)
    household.keep_up(ctx)
    started, by_chat = now(), dict[str, tuple[Context, list[Schedule]]]()
    for here, schedule in _due(ctx, watching=False):
        by_chat.setdefault(here.conversation, (here, []))[1].append(schedule)
    for here, due in by_chat.values():
        with ctx.household.serving(here.conversation):
            reminders.fire(here, [each for each in due if each.kind == "reminder"])
            for job in (each for each in due if each.kind == "job"):
                jobs.fire(here, job)
        for trip in (each for each in due if each.kind == "trip"):
            ctx.db.change(trip, state="done")
    jobs.announce_brief(ctx)
    return ctx.db.first(DUE_TIMES.where(Schedule.due_at > started))


async def poll_due(ctx: Context) -> float | None:
    """A few at a time. A look that a restart cuts short is still due afterwards."""
    await asyncio.to_thread(watches.hand_over_held, ctx)
    due = list(islice(_due(ctx, watching=True), POLLS_AT_ONCE))
    for outcome in await asyncio.gather(*(_poll(*it) for it in due), return_exceptions=True):
        if outcome:
            raise outcome
    return now() if due else None


async def _poll(ctx: Context, watch: Schedule) -> None:
    with ctx.household.serving(ctx.conversation):
        await watches.poll(ctx, watch)


def _due(ctx: Context, *, watching: bool) -> Iterator[tuple[Context, Schedule]]:
    """Oldest first. One whose chat cannot be reached stays due."""
    due = store.ACTIVE.where(Schedule.due_at <= now(), IS_WATCH if watching else ~IS_WATCH)
    for schedule in ctx.db.all(due.where(~store.IS_SENT)):
        if here := ctx.in_chat(schedule.conversation):
            yield here, schedule


def _end_pauses(ctx: Context) -> None:
    """From the start of their day, so that what fell due since then still comes."""
    for paused in ctx.db.all(RESUMING):
        if paused.resumes_on <= str(datetime.now(ctx.zone).date()):
            values = {"state": "active", "resumes_on": ""} | series.resumed(paused, ctx.zone)
            with ctx.db.transaction():
                if store.find(ctx, paused.id).version == paused.version:
                    ctx.db.change(paused, **values)


def _follow_clock(ctx: Context) -> None:
    """Put back whatever moved on while the clock was ahead."""
    # If the clock is earlier than the owner's own request, it is behind now, and was right then.
    ahead = select(Schedule).where(
        Schedule.advanced_at > now() + CLOCK_SLACK, IS_WATCH | (Schedule.timed_at <= now())
    )
    rewound = [(each, series.rewound(each, ctx.zone)) for each in ctx.db.all(ahead)]
    if not rewound:
        return
    with ctx.db.transaction():
        early = False
        for schedule, timing in rewound:
            was = schedule.state, schedule.due_at
            state = "active" if timing and schedule.state == "done" else schedule.state
            if store.find(ctx, schedule.id).version == schedule.version:
                ctx.db.change(schedule, **timing, state=state, advanced_at=0)
            moved = was != (schedule.state, schedule.due_at)
            early |= moved and state == "active" and schedule.kind != "watch"
        if early:
            ctx.notify(tr(CAME_EARLY), timed=True, tainted=False)


def _follow_owner(ctx: Context) -> None:
    """Keep repeats at their time on the clock in a new zone, and say what did not move."""
    zone, before = ctx.zone, ctx.state.get("zone")
    if before == str(zone):
        return
    with ctx.db.transaction():
        ctx.state.set("zone", str(zone))
        travel.end_abandoned_trips(ctx)
        timed = Schedule.kind.in_(("reminder", "job")) & (Schedule.due_at != UNTIMED)
        kept = ctx.db.all(store.KEPT.where(timed))
        for schedule in ctx.db.all(store.KEPT.where(Schedule.repeat != "")):
            ctx.db.change(schedule, due_at=series.due_in(schedule, zone))
        lines = []
        if any(each.repeat and not rules.is_elapsed(repeats.parse(each.repeat)) for each in kept):
            lines.append(
                tr("Repeating reminders and jobs now follow the clock in {zone}.", zone=zone)
            )
        if once := [each for each in kept if not each.repeat][: store.MOST_NAMED]:
            lines.append(tr("One-off ones keep their moment. In {zone}, the next are:", zone=zone))
            lines += [f"• {moment(each.due_at, zone)}: {shorten(each.text)}" for each in once]
        if before and lines:
            text = store.as_markdown("🌍 " + "\n".join(lines))
            # A trip may begin or end in the night.
            ends = (t[end] for t in ctx.preferences.get(TRIPS, ()) for end in ("from", "until"))
            by_trip = any(0 <= now() - end < DAY for end in ends)
            ctx.notify(text, timed=not by_trip, tainted=store.is_tainted(once))
