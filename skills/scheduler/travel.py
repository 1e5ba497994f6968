"""Trips, and reminders that wait for a place. The owner's position is compared, never stored."""

import math
import re
from dataclasses import dataclass
from datetime import date, datetime, time, tzinfo

from localgem.kit.formatting import shorten
from localgem.kit.language import tr, tr_later
from localgem.markup import escape
from localgem.skill import (
    TRIPS,
    Context,
    Effect,
    Json,
    Plan,
    Position,
    Problem,
    Result,
    find_zone,
    now,
)

from . import series, store, zones
from .tables import UNTIMED, Schedule

# With no time given: the morning of a day of travel is spent where the night was.
CHANGEOVER = time(12)
# In metres. The gap between the two keeps a wavering signal from coming and going.
THERE, AWAY, VAGUEST = 150, 300, 500
EARTH_RADIUS = 6_371_000
POINT = re.compile(r"(-?\d+(?:\.\d+)?)(?:\s*[,;]\s*|\s+)(-?\d+(?:\.\d+)?)")
WAITING = store.ACTIVE.filter_by(due_at=UNTIMED)
HOW_TO_SHARE = tr_later("For that, share your live location with me (📎, then Location)")


@dataclass
class Sharing:
    seen: bool = False


def trip(
    ctx: Context,
    town: str,
    timezone: str,
    end: date | datetime,
    start: date | datetime | None = None,
) -> Plan:
    """Follow a trip's IANA `timezone` and weather from `start` (now) to `end`, and then home's.

    A day with no time means noon. Set it again to change its dates, and `cancel` it by its town.
    """
    store.check_new(ctx, town, tr("Give the town that the trip goes to."))
    town, zone, asked = shorten(town), find_zone(timezone), store.asked(ctx)
    trips = ctx.db.all(zones.PLANNED)
    namesakes = [each for each in trips if each.text.casefold() == town.casefold()]
    until = _instant(end, zone)
    since = namesakes[0].task["from"] if namesakes else asked
    if start and (isinstance(start, datetime) or start > datetime.now(ctx.zone).date()):
        since = _instant(start, zones.zone_on(ctx, _day(start)))
    elif start:
        since = asked
    if until <= max(since, asked):
        raise Problem(tr("A trip must end after it starts, and not in the past. Check its dates."))
    clashing = [each for each in trips if each.task["from"] < until and since < each.due_at]
    if others := [each for each in clashing if each not in namesakes or clashing[1:]]:
        raise Problem(
            tr("That overlaps trip number {id}. Change or cancel that first.", id=others[0].id)
        )
    first = _day(start) if start else datetime.fromtimestamp(since, ctx.zone).date()
    task = {"town": town, "zone": zone.key, "from": since, "until": until}
    task |= {"first": str(first), "last": str(_day(end))}
    values: Json = {"task": task, "due_at": until, "repeat": "", "clock": ""}

    def run() -> Result:
        if clashing:
            return store.update(ctx, clashing[0].id, "changed", **values)
        return store.add(ctx, "trip", town, **values)

    return Plan(
        tr("Set a trip to {town}", town=town),
        details={tr("when"): store.spell_trip(ctx, task)},
        targets={each.target: town for each in clashing},
        words="" if clashing else town,
        state=[each.version for each in clashing],
        run=run,
    )


def end_abandoned_trips(ctx: Context) -> None:
    """The core drops the trip that is under way when the owner says that they are elsewhere."""
    for each in ctx.db.all(zones.PLANNED):
        if each.task not in ctx.preferences.get(TRIPS, ()):
            ctx.db.change(each, state="done")


def remind_at_place(
    ctx: Context, text: str, place: str, point: str = "", leaving: bool = False
) -> Plan:
    """Remind the owner on reaching, or `leaving`, a `place` such as "home", by live location.

    `point` is the "latitude,longitude" of a pin that they sent: never guess it. Leave it out for
    a place that has had a reminder before.
    """
    store.check_new(ctx, text, tr("Say what the reminder is about."))
    if not (name := shorten(place)):
        raise Problem(tr("Give the place a name, such as home."))
    if not (where := _point(ctx, name, point)):
        ask = tr(
            "Where is {place}? Send me its pin (📎, then Location), and I can set that reminder.",
            place=name,
        )
        unset = Result(f"Nothing was set: ask for a pin of {name}.", view=escape(ask), source=False)
        return Plan(tr("Ask where {place} is", place=name), Effect.READ, run=lambda: unset)
    task = {"place": name, "point": where, "leaving": leaving}

    def run() -> Result:
        # At home, "when I get home" means the next time.
        at = ctx.position
        armed = (at is not None and _is_there(at, task) is True) == leaving
        with ctx.db.transaction():
            twins = [each for each in ctx.db.all(WAITING.filter_by(text=text)) if each.task == task]
            if twins:
                return store.set_again(ctx, twins[0])
            timing: Json = {"due_at": UNTIMED, "repeat": "", "clock": ""}
            kept = store.add(ctx, "reminder", text, task=task, last={"armed": armed}, **timing)
        return kept if at else store.with_remark(kept, tr(HOW_TO_SHARE))

    return Plan(
        tr("Set a reminder for when you leave {place}", place=name)
        if leaving
        else tr("Set a reminder for when you get to {place}", place=name),
        details={tr("text"): text},
        stands_alone=True,
        run=run,
    )


def follow_position(ctx: Context) -> None:
    """Make due the reminders whose place the owner has reached or left."""
    at, sharing = ctx.position, ctx.shared(Sharing)
    if not (at or sharing.seen):
        return
    with ctx.db.transaction():
        waiting = ctx.db.all(WAITING)
        for reminder in waiting if at else ():
            assert at is not None
            there = _is_there(at, reminder.task)
            if there is None:
                continue
            if there == reminder.task["leaving"] and not reminder.last.get("armed"):
                ctx.db.change(reminder, last={"armed": True})
            elif there != reminder.task["leaving"] and reminder.last.get("armed"):
                ctx.db.change(reminder, due_at=now())
        if waiting and not at:
            places = ", ".join(dict.fromkeys(each.task["place"] for each in waiting))
            text = "📍 " + tr(
                "Your live location has ended. For the reminder at {places}, share your live "
                "location with me (📎, then Location).",
                places=places,
            )
            ctx.notify(store.as_markdown(text), about="location", tainted=store.is_tainted(waiting))
        elif not sharing.seen:
            ctx.withdraw("location")
    sharing.seen = at is not None


def _point(ctx: Context, name: str, given: str) -> list[float]:
    if given.strip():
        match = POINT.fullmatch(given.strip())
        if not match or abs(float(match[1])) > 90 or abs(float(match[2])) > 180:
            raise Problem(tr("That is not on the map. Give the latitude, then the longitude."))
        return [float(match[1]), float(match[2])]
    placed = store.SOONEST_FIRST.where(Schedule.task["place"].as_string().is_not(None))
    for earlier in sorted(ctx.db.all(placed), key=lambda each: -each.id):
        if earlier.task["place"].casefold() == name.casefold():
            return list(earlier.task["point"])
    return []


def _is_there(at: Position, task: Json) -> bool | None:
    """None if the signal does not settle it."""
    north, east, other_north, other_east = map(
        math.radians, (at.latitude, at.longitude, *task["point"])
    )
    across = math.cos(north) * math.cos(other_north) * math.sin((east - other_east) / 2) ** 2
    angle = 2 * math.asin(min(1, math.sqrt(math.sin((north - other_north) / 2) ** 2 + across)))
    if (metres := angle * EARTH_RADIUS) > AWAY + at.accuracy:
        return False
    return True if metres <= THERE and at.accuracy <= VAGUEST else None


def _day(when: date) -> date:
    return when.date() if isinstance(when, datetime) else when


def _instant(when: date, zone: tzinfo) -> float:
    series.check_year(when)
    at = when if isinstance(when, datetime) else datetime.combine(when, CHANGEOVER)
    return series.instant_of(at, zone)
