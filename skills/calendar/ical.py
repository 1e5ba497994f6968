"""Events from iCalendar text, and edits to it."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any

import icalendar

from localgem.kit.ical import (
    DAMAGE,
    PRODUCT,
    address_of,
    drop_stale_zone,
    every,
    is_zone_unknown,
    occurrence_name,
    occurrences,
    parse,
    split,
)
from localgem.kit.language import trn
from localgem.skill import Problem

from .events import ONE_DAY, Event, When, instant

# The owner's addresses, first the one that they invite from.
Mine = Sequence[str]

TEXTS = {
    "title": "SUMMARY",
    "location": "LOCATION",
    "notes": "DESCRIPTION",
    "added_by": "X-LOCALGEM-ADDED-BY",
    "changed_by": "X-LOCALGEM-CHANGED-BY",
}


def between(
    text: str, start: datetime, end: datetime, zone: tzinfo, me: Mine = ()
) -> Iterator[Event]:
    """The events that take place, each with its UID as its key. Damage is raised after the rest."""
    damaged, seen = 0, set()
    for series in split(text, f"{start - 2 * ONE_DAY:%Y%m%d}", f"{end + 2 * ONE_DAY:%Y%m%d}"):
        try:
            for event in _expand(parse(series), start, end, zone, me):
                # Series that share a UID also share their moved occurrences.
                if (same := replace(event, repeat="")) not in seen:
                    seen.add(same)
                    yield event
        except DAMAGE:
            damaged += 1
    if damaged:
        raise Problem(
            trn(
                "{n:,} damaged event had to be left out. See its own app.",
                "{n:,} damaged events had to be left out. See its own app.",
                damaged,
            )
        )


def _expand(calendar: Any, start: datetime, end: datetime, zone: tzinfo, me: Mine) -> list[Event]:
    shared, repeats = _shared(calendar), any(map(_is_series, calendar.events))
    return [
        replace(
            _event(part, zone, me), **shared, occurrence=occurrence_name(part) if repeats else ""
        )
        for part in occurrences(calendar, start.astimezone(zone), end.astimezone(zone))
        if str(part.get("STATUS")).upper() != "CANCELLED" and not _declined(part, me)
    ]


def get(text: str, occurrence: str, zone: tzinfo, me: Mine) -> Event | None:
    shared = _shared(calendar := parse(text))
    if (part := _occurrence(calendar, occurrence)) is None:
        return None
    return replace(_event(part, zone, me), **shared, occurrence=occurrence)


def event_of(calendar: Any, part: Any, zone: tzinfo, me: Mine = ()) -> Event:
    return replace(_event(part, zone, me), **_shared(calendar))


def timing(part: Any) -> list[Any]:
    """What decides on which days a series falls."""
    return [part.start, *(dict(rule) for rule in every(part, "RRULE"))]


def created(event: Event, me: Mine) -> str:
    calendar, part = _empty(), icalendar.Event()
    part.add("UID", event.key)
    if not event.busy:
        part.add("TRANSP", "TRANSPARENT")
    calendar.add_component(part)
    _write(part, Event("", date.min, date.min), event, me)
    return as_text(calendar)


def merged(texts: Iterable[str]) -> str:
    calendar = _empty()
    for text in texts:
        calendar.subcomponents += icalendar.Calendar.from_ical(text).events
    return as_text(calendar) if calendar.subcomponents else ""


def changed(text: str, old: Event, new: Event, me: Mine) -> str:
    """Only what differs is written, so alarms and whatever else the event holds are kept."""
    calendar = parse(text)
    part = _occurrence(calendar, old.occurrence)
    if not any(part is known for known in calendar.events):
        calendar.add_component(part)
    if not old.occurrence and old.start != new.start:
        _carry_exceptions(calendar, old.start, new.start)
    if isinstance(new.start, datetime):
        drop_stale_zone(calendar, new.start)
    _write(part, old, new, me)
    return as_text(calendar)


def without(text: str, occurrence: str) -> str | None:
    """None if nothing is left."""
    calendar = parse(text)
    master, part = _master(calendar), _occurrence(calendar, occurrence)
    calendar.subcomponents = [known for known in calendar.subcomponents if known is not part]
    master.add("EXDATE", part["RECURRENCE-ID"].dt)
    _touch(master)
    return as_text(calendar) if calendar.events else None


def _empty() -> Any:
    calendar = icalendar.Calendar()
    calendar.update({"VERSION": "2.0", "PRODID": PRODUCT})
    return calendar


def _is_series(part: Any) -> bool:
    return "RRULE" in part or "RDATE" in part or "RECURRENCE-ID" in part


def _master(calendar: Any) -> Any:
    return min(calendar.events, key=lambda part: "RECURRENCE-ID" in part)


def _occurrence(calendar: Any, occurrence: str) -> Any:
    """Its own component if it has one, or else a new one made from the series."""
    if not occurrence:
        return _master(calendar)
    for part in calendar.events:
        if occurrence_name(part) == occurrence:
            return part
    day = instant(datetime.fromisoformat(occurrence).date(), UTC)
    near = occurrences(calendar, day - ONE_DAY, day + 2 * ONE_DAY)
    return next((deepcopy(part) for part in near if occurrence_name(part) == occurrence), None)


def _carry_exceptions(calendar: Any, old: When, new: When) -> None:
    """When a series moves, the days that were skipped or moved must stay so."""

    def carried(when: When) -> When:
        if isinstance(when, datetime) and isinstance(old, datetime) and when.tzinfo:
            when = when.astimezone(old.tzinfo)
        return new + timedelta(days=when.toordinal() - old.toordinal())

    for part in calendar.events:
        skipped = part.exdates
        part.pop("EXDATE", None)
        for when in skipped:
            part.add("EXDATE", carried(when))
        if "RECURRENCE-ID" in part:
            part.add("RECURRENCE-ID", carried(part.pop("RECURRENCE-ID").dt))


def _event(part: Any, zone: tzinfo, me: Mine) -> Event:
    def placed(when: When) -> When:
        return when.replace(tzinfo=when.tzinfo or zone) if isinstance(when, datetime) else when

    title, location, notes, added_by, changed_by = (
        str(part.get(name, "")) for name in TEXTS.values()
    )
    start, free = placed(part.start), str(part.get("TRANSP")).upper() == "TRANSPARENT"
    people = every(part, "ATTENDEE")
    if people and "ORGANIZER" in part:
        people = [*people, part["ORGANIZER"]]
    return Event(
        title,
        start,
        placed(part.end),
        location,
        notes,
        guests=tuple(
            address for address in dict.fromkeys(map(address_of, people)) if address not in me
        ),
        # An all-day event takes up the day only if it says so.
        busy=not free and (isinstance(start, datetime) or "TRANSP" in part),
        key=str(part.get("UID", "")),
        uid=str(part.get("UID", "")),
        added_by=added_by,
        changed_by=changed_by,
    )


def _shared(calendar: Any) -> dict[str, Any]:
    """What every occurrence has from its series."""
    rules = [rule.to_ical().decode() for rule in every(_master(calendar), "RRULE")]
    return {"repeat": "".join(rules[:1]), "zone_unknown": is_zone_unknown(calendar)}


def _declined(part: Any, me: Mine) -> bool:
    mine = (who for who in every(part, "ATTENDEE") if address_of(who) in me)
    return any(who.params.get("PARTSTAT") == "DECLINED" for who in mine)


def _write(part: Any, old: Event, new: Event, me: Mine) -> None:
    for field, name in TEXTS.items():
        if getattr(new, field) != getattr(old, field):
            part.pop(name, None)
            part.add(name, getattr(new, field))
    if (new.start, new.end) != (old.start, old.end):
        for name in ("DTSTART", "DTEND", "DURATION"):
            part.pop(name, None)
        part.add("DTSTART", new.start)
        part.add("DTEND", new.end)
    if new.repeat != old.repeat:
        part["RRULE"] = icalendar.vRecur.from_ical(new.repeat)
    for guest in (guest for guest in new.guests if guest not in old.guests):
        part.add("ATTENDEE", f"mailto:{guest}", {"RSVP": "TRUE", "PARTSTAT": "NEEDS-ACTION"})
        if me and "ORGANIZER" not in part:
            part.add("ORGANIZER", f"mailto:{me[0]}")
    _touch(part)


def _touch(part: Any) -> None:
    part["SEQUENCE"] = icalendar.vInt(int(part.get("SEQUENCE", -1)) + 1)
    part["DTSTAMP"] = icalendar.vDatetime(datetime.now(UTC).replace(microsecond=0))


def as_text(calendar: Any) -> str:
    first = min(part.start.year for part in calendar.events)
    calendar.add_missing_timezones(date(first - 1, 1, 1), date(first + 15, 1, 1))
    for zone in calendar.timezones:
        # The library's note, in English, of the years that it covers.
        zone.pop("COMMENT", None)
    return str(calendar.to_ical().decode())
