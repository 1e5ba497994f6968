"""From what the model asks for to an `Edit`. Everything here blocks: use a thread."""

import hashlib
from dataclasses import replace
from datetime import date, datetime, timedelta

from localgem.kit.accounts import recipient
from localgem.kit.files import safe_name
from localgem.kit.language import for_model, tr
from localgem.skill import Context, Problem, find_zone

from . import ical
from .agenda import Agenda
from .editing import Edit
from .events import ONE_DAY, Event, Wanted, parse, rule, timed
from .stores import Store


def creating(ctx: Context, wanted: Wanted, calendar_name: str) -> Edit:
    assert ctx.call is not None
    if not (wanted.title or "").strip():
        raise Problem(tr("Give the event a title."))
    agenda, today = Agenda(ctx), datetime.fromtimestamp(ctx.call.at, ctx.zone).date()
    parse(wanted.start, ctx.zone)
    # The same key after a crash, so that no calendar takes the event twice.
    key = hashlib.sha256(f"{ctx.call.id} {ctx.call.at}".encode()).hexdigest()[:32]
    new = _revised(ctx, Event("", today, today + ONE_DAY, key=key), wanted)
    calendar = agenda.for_writing(calendar_name)
    return Edit(ctx, agenda, calendar, None, replace(new, busy=not new.all_day))


def changing(ctx: Context, id: int | str, wanted: Wanted, series: bool, day: date | None) -> Edit:
    agenda = Agenda(ctx)
    one = _meant(agenda.load(agenda.pick(id, series=series, day=day)), series)
    if one.occurrence and wanted.repeat and not series:
        raise Problem(tr("A repeat belongs to the whole series.") + for_model("Add series=true."))
    old, new = one, _revised(ctx, one, replace(wanted, repeat=""))
    if series and one.occurrence:
        # The times were given for one occurrence, and the series moves as that one does.
        old = agenda.load(one, series=True)
        back = timedelta(days=_day(old, old) - _day(one, old))
        first = _revised(ctx, old, replace(wanted, start="", end="", repeat=""))
        moved = replace(first, start=new.start + back, end=new.end + back)
        new = moved if wanted.start or wanted.end else first
    if not new.occurrence and (wanted.repeat or (new.repeat and new.start != old.start)):
        new = replace(new, repeat=rule(wanted.repeat or new.repeat, new.start, ctx.zone))
    if new == old:
        raise Problem(tr("That would change nothing. Give what is to be different."))
    return Edit(ctx, agenda, agenda.of(old.calendar), old, new, one.target)


def deleting(ctx: Context, id: int | str, series: bool, day: date | None) -> Edit:
    agenda = Agenda(ctx)
    old = _meant(agenda.load(agenda.pick(id, series=series, day=day), series=series), series)
    return Edit(ctx, agenda, agenda.of(old.calendar), old, None, old.target)


def as_file(ctx: Context, id: int | str) -> tuple[str, bytes]:
    agenda = Agenda(ctx)
    event = agenda.load(agenda.pick(id, series=True), series=True)
    calendar = agenda.of(event.calendar)
    text = isinstance(calendar, Store) and calendar.load(event.key)
    name = safe_name(f"{event.title.replace('/', '-')[:60] or tr('event')}.ics")
    return name, (text or ical.created(event, "")).encode()


def _meant(event: Event, series: bool) -> Event:
    if event.repeat and not event.occurrence and not series:
        raise Problem(
            tr("That is a whole series.")
            + for_model("Add series=true, or list the day to pick one.")
        )
    return event


def _revised(ctx: Context, event: Event, wanted: Wanted) -> Event:
    zone = find_zone(wanted.zone) if wanted.zone else ctx.zone
    event = timed(event, wanted.start, wanted.end, zone)
    invited = [recipient(guest).address.lower() for guest in wanted.guests or ()]
    return replace(
        event,
        title=" ".join((wanted.title or "").split()) or event.title,
        location=event.location if wanted.location is None else " ".join(wanted.location.split()),
        notes=event.notes if wanted.notes is None else wanted.notes,
        repeat=rule(wanted.repeat, event.start, zone) if wanted.repeat else event.repeat,
        guests=tuple(dict.fromkeys([*event.guests, *invited])),
    )


def _day(event: Event, series: Event) -> int:
    start = event.start
    if isinstance(start, datetime) and isinstance(series.start, datetime):
        start = start.astimezone(series.start.tzinfo)
    return start.toordinal()
