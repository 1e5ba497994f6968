"""Which zone a time is meant and shown in, when a trip lies between now and then."""

from datetime import date, datetime, tzinfo
from zoneinfo import ZoneInfo

from sqlalchemy import select

from localgem.kit.formatting import dated, moment
from localgem.kit.language import english, phrase, tr, zone_name
from localgem.skill import TRIPS, Context

from .tables import Schedule

PLANNED = select(Schedule).filter_by(kind="trip", state="active").order_by(Schedule.due_at)


def publish_trips(ctx: Context) -> None:
    """The core reads the owner's zone from these."""
    ctx.preferences.set(TRIPS, [trip.task for trip in ctx.db.all(PLANNED)] or None)


def zone_on(ctx: Context, day: date) -> tzinfo:
    """Where the owner wakes up that day, so that "6:00, leave for the airport" is at home."""
    if day <= datetime.now(zone := ctx.zone).date():
        return zone
    for trip in ctx.preferences.get(TRIPS, ()):
        if trip["first"] < str(day) <= trip["last"]:
            return ZoneInfo(trip["zone"])
    return ctx.preferences.zone_at(0)


def localised(ctx: Context, at: datetime) -> datetime:
    return at if at.tzinfo else at.replace(tzinfo=zone_on(ctx, at.date()))


def time_of(ctx: Context, due_at: float) -> str:
    """On the clock that the owner will then have, which is named if it is not today's."""
    here, there = ctx.zone, ctx.preferences.zone_at(due_at)
    if there != here and zone_on(ctx, datetime.fromtimestamp(due_at, there).date()) == there:
        return moment(due_at, there) + " (" + zone_name(there) + ")"
    return moment(due_at, here)


def on_clock(instant: float, zone: tzinfo) -> str:
    """For example `Sun 10 Jan 2027, 12:00 New York time`."""
    name = zone_name(zone)
    city = phrase(*(each.rpartition("/")[2].replace("_", " ") for each in (name, english(name))))
    return tr("{when} {city} time", when=moment(instant, zone), city=city)


def spell_day(day: date | str) -> str:
    return dated(date.fromisoformat(str(day)))
