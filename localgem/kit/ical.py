"""Reading iCalendar text as its own program shows it. Parsing blocks: use a thread.

Import this on first use: its libraries are slow to load.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Any

import icalendar
import recurring_ical_events
from icalendar.timezone.windows_to_olson import WINDOWS_TO_OLSON

from localgem.errors import Problem
from localgem.kit.text import decode
from localgem.language import tr
from localgem.settings import find_zone

PRODUCT = "-//LocalGem//EN"
# What `parse` and `occurrences` raise for a damaged event.
DAMAGE = (ValueError, KeyError, TypeError, AttributeError)
FLAGS = re.MULTILINE | re.IGNORECASE
VEVENT = re.compile(r"^BEGIN:VEVENT\s.*?^END:VEVENT\s*", FLAGS | re.DOTALL)
EDGES = re.compile(r"^DT(?:START|END)\b.*:(\d{8})", FLAGS)
OPEN_ENDED = re.compile(r"^(RRULE|RDATE|RECURRENCE-ID|DURATION)\b", FLAGS)
# Such a name must be in quotes, and often is not.
BARE_ZONE = re.compile(r';TZID=([^";\n]*?[:,][^";\n]*?)(?=(?:;VALUE=[\w-]+)?:\d{8}T)')
OFFSET = re.compile(r"\b(?:UTC|GMT)(?: ?([-+])(\d\d?)(?:[:.]?(\d\d))?)?\b")


def unfolded(content: bytes, name: str) -> str:
    """A file's text, with one property on each line."""
    # Lines are folded by the byte, sometimes inside a character.
    text = decode(content if b"\0" in content else re.sub(rb"\r?\n[ \t]", b"", content), name)
    lines = re.sub(r"\n[ \t]", "", re.sub(r"[\r\n]+", "\n", text)).lstrip("\ufeff \n").split("\n")
    return "\n".join(line.rstrip() for line in lines)


def split(text: str, first: str = "0", last: str = "9") -> Iterator[str]:
    """Each event or series as a calendar of its own, so that a damaged one spoils no other.

    Parsing is slow, so what is plainly not between those days (as 20270131) is left out.
    """
    *calendars, rest = re.split(r"^END:VCALENDAR\s*", text, flags=FLAGS)
    for calendar in calendars:
        head, by_uid = VEVENT.sub("", calendar), defaultdict(list)
        for block in VEVENT.findall(calendar):
            by_uid[_field(block, "UID") or block].append(block)
        for blocks in by_uid.values():
            for series in _apart(blocks) if blocks[1:] else blocks:
                days = [] if OPEN_ENDED.search(series) else EDGES.findall(series)
                if not days or (min(days) <= last and max(days) >= first):
                    yield f"{head}{series}END:VCALENDAR"
    if not calendars or "BEGIN:V" in rest:
        raise Problem(tr("It is cut short. Try again later."))


def parse(text: str) -> Any:
    """One calendar, with its times in its own zones. See `is_zone_unknown`."""
    calendar = icalendar.Calendar.from_ical(BARE_ZONE.sub(r';TZID="\1"', text))
    # The library keeps the first definition of each name that it ever saw, for all calendars.
    zones: dict[str, tzinfo | None] = {}
    for part in sorted(calendar.events, key=lambda part: "RECURRENCE-ID" in part):
        for name, value in _zoned(part):
            edges = value.dt if isinstance(value.dt, tuple) else (value.dt,)
            if isinstance(edges[0], datetime):
                if name not in zones:
                    zones[name] = _zone(calendar, name, edges[0].replace(tzinfo=None))
                placed = [_placed(edge, zones[name] or _offset(name)) for edge in edges]
                value.dt = tuple(placed) if placed[1:] else placed[0]
    return calendar


def occurrences(calendar: Any, start: datetime, end: datetime) -> list[Any]:
    for part in calendar.events:
        for rule in every(part, "RRULE"):
            if {"SECONDLY", "MINUTELY"} & set(rule.get("FREQ", [])):
                raise ValueError("Expanding it would take hours.")
            if "UNTIL" in rule and isinstance(part.start, datetime):
                rule["UNTIL"] = [_until(calendar, part.start, rule["UNTIL"][0])]
    return list(recurring_ical_events.of(calendar).between(start, end))


def drop_stale_zone(calendar: Any, when: datetime) -> None:
    """Remove a definition of this time's zone by which it would be read as another time."""
    if definition := _definition(calendar, getattr(when.tzinfo, "key", "")):
        own = _defined(definition.to_ical())
        if when.replace(tzinfo=own).utcoffset() != when.utcoffset():
            calendar.subcomponents.remove(definition)


def is_zone_unknown(calendar: Any) -> bool:
    """If so, its times are at the offset that the zone's name gives, or else have no zone."""
    names = {name for part in calendar.events for name, _ in _zoned(part)}
    return not all(_definition(calendar, name) or _named(name) for name in names)


def every(part: Any, name: str) -> list[Any]:
    found = part.get(name, [])
    return found if isinstance(found, list) else [found]


def address_of(person: Any) -> str:
    """An attendee's or organiser's. Apple names people by an id, with the address beside it."""
    text, beside = str(person or "").lower(), getattr(person, "params", {}).get("EMAIL", "")
    return (text if text.startswith("mailto:") else str(beside or text).lower()).removeprefix(
        "mailto:"
    )


def occurrence_name(part: Any) -> str:
    """Empty for a whole event or series."""
    if "RECURRENCE-ID" not in part:
        return ""
    when = part["RECURRENCE-ID"].dt
    return str((when.astimezone(UTC) if getattr(when, "tzinfo", None) else when).isoformat())


def _field(block: str, name: str) -> str:
    found = re.search(rf"^{name}[;:](.*(?:\n[ \t].*)*)", block, FLAGS)
    return found[1].strip() if found else ""


def _apart(blocks: list[str]) -> list[str]:
    """Of events with one UID, a later version of one replaces it, and the others all stand."""
    moved = [block for block in blocks if _field(block, "RECURRENCE-ID")]
    masters = [block for block in dict.fromkeys(blocks) if not _field(block, "RECURRENCE-ID")]
    latest: dict[str, int] = {}
    kept = []
    for version, block in sorted(((_version(block), block) for block in masters), reverse=True):
        marks = filter(None, (_field(block, "SUMMARY"), _field(block, "DTSTART")))
        if max((latest.setdefault(mark, version) for mark in marks), default=0) <= version:
            kept.append(block)
    owners = {block for block in kept if _field(block, "(?:RRULE|RDATE)")} or kept[:1]
    return [block + "".join(moved) * (block in owners) for block in kept] or ["".join(moved)]


def _version(block: str) -> int:
    return int(number) if (number := _field(block, "SEQUENCE")[:9]).isdecimal() else 0


def _zoned(part: Any) -> Iterator[tuple[str, Any]]:
    for name in ("DTSTART", "DTEND", "RECURRENCE-ID", "EXDATE", "RDATE"):
        for line in every(part, name):
            if zone := line.params.get("TZID"):
                yield from ((str(zone), value) for value in getattr(line, "dts", [line]))


def _placed(edge: Any, zone: tzinfo | None) -> Any:
    return edge.replace(tzinfo=zone) if isinstance(edge, datetime) else edge


def _definition(calendar: Any, name: str) -> Any:
    return next((zone for zone in calendar.timezones if zone.get("TZID") == name), None)


def _zone(calendar: Any, name: str, first: datetime) -> tzinfo | None:
    known, definition = _named(name), _definition(calendar, name)
    # Our own definitions are only extracts of the known zones.
    if not definition or (known and calendar.get("PRODID") == PRODUCT):
        return known
    own = _defined(definition.to_ical())
    # Where the two agree, the known one also has the years that a definition leaves out.
    days = [day for day in _seasons(first) if _covers(definition, day)]
    return known if known and all(known.utcoffset(d) == own.utcoffset(d) for d in days) else own


def _covers(definition: Any, day: datetime) -> bool:
    """Many programs write out only a year or two of clock changes."""
    parts = definition.subcomponents
    changes = [when for part in parts for when in (part["DTSTART"].dt, *dict(part.rdates))]
    days = [when.toordinal() for when in changes]
    lasts = len(parts) == 1 or any("RRULE" in part for part in parts)
    return bool(days) and min(days) <= day.toordinal() and (lasts or day.toordinal() <= max(days))


def _seasons(day: datetime) -> list[datetime]:
    return [day + timedelta(weeks=13 * quarter) for quarter in range(4)]


@lru_cache(maxsize=100)
def _defined(definition: bytes) -> Any:
    zone: Any = icalendar.Timezone.from_ical(definition)
    try:
        return zone.to_tz(lookup_tzid=False)
    except ValueError:  # a definition may be no more than a well-known name
        return find_zone(zone.tz_name)


@lru_cache(maxsize=100)
def _named(name: str) -> tzinfo | None:
    """By its IANA or Windows name, or as Outlook shows it: (UTC+01:00) Amsterdam, Berlin."""
    offset = _offset(name)
    place = OFFSET.sub("", name).strip("() ") if offset else name
    if not place:
        return offset
    region = re.sub(r" (Standard |Daylight )?Time\b.*", " Standard Time", place)
    paths = [place.split("/", n)[-1] for n in range(place.count("/") + 1)]
    cities = re.split(r" ?[,/] ?", place)[:8] if offset else []
    for guess in (WINDOWS_TO_OLSON.get(name), WINDOWS_TO_OLSON.get(region), *paths, *cities):
        with suppress(Problem):
            zone = find_zone(guess) if guess else None
            seasons = _seasons(datetime.now(UTC).replace(tzinfo=None))
            if zone and (not offset or offset.utcoffset(None) in map(zone.utcoffset, seasons)):
                return zone
    return None


def _offset(name: str) -> tzinfo | None:
    if "/GMT" in name or not (found := OFFSET.search(name)):
        return None
    span = timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0))
    return timezone(-span if found[1] == "-" else span)


def _until(calendar: Any, start: datetime, until: Any) -> datetime:
    """A repeat's end in UTC. A day alone counts to its end, where the event is."""
    last = until if isinstance(until, datetime) else datetime.combine(until, time(23, 59, 59))
    zone = start.tzinfo
    if not zone or start.tzname() == "UTC":
        zone = _named(str(calendar.get("X-WR-TIMEZONE", ""))) or zone
    return last.replace(tzinfo=zone).astimezone(UTC) if zone and not last.tzinfo else last
