"""Invitations that came by mail, as events. Everything here blocks: use a thread."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any

import icalendar

from localgem.kit.formatting import shorten
from localgem.kit.ical import address_of, every, occurrence_name, parse
from localgem.kit.invitations import Invitation, is_onwards
from localgem.kit.language import tr
from localgem.skill import Context, Json, Problem

from . import ical
from .agenda import Agenda
from .editing import HORIZON, MOST_WARNINGS
from .events import ONE_DAY, Calendar, Event, in_words, instant
from .google import GoogleCalendar
from .stores import Store

RESPONSES = {"ACCEPTED": "accepted", "DECLINED": "declined", "TENTATIVE": "tentative"}


class Conflict(Problem):
    """Trying again would not help."""

    def __init__(self) -> None:
        super().__init__(tr("Another organiser's event in the calendar has the same id."))


@dataclass(frozen=True)
class Filing:
    invitation: Invitation
    attendee: str
    # The owner's PARTSTAT. With none it is an update, which keeps the answer and adds no event.
    status: str

    @property
    def may_add(self) -> bool:
        return self.status not in ("", "DECLINED")


def describe(ctx: Context, agenda: Agenda, invitation: Invitation) -> Json:
    zone, part = ctx.zone, invitation.parts[0]
    # A cancellation may give the series' start, or none, for the date that it means.
    if invitation.cancels and not invitation.is_whole:
        length = part.end - part.start if "DTSTART" in part else timedelta()
        part = icalendar.Event()
        part.add("DTSTART", invitation.parts[0]["RECURRENCE-ID"].dt)
        part.add("DURATION", length)
    if "DTSTART" not in part:
        return {"title": shorten(invitation.title, 200)}
    event = ical.event_of(invitation.calendar, part, zone)
    about = {
        "title": shorten(invitation.title, 200),
        "when": event.when(zone),
        "repeats": invitation.reach or (event.repeat and in_words(event.repeat, zone)),
        "location": shorten(event.location, 200),
    }
    clashes = [] if invitation.cancels else _clashes(agenda, invitation, event, zone)
    names = [other.brief(zone) for other in clashes]
    if len(names) > MOST_WARNINGS:
        names[MOST_WARNINGS:] = [tr("{n} more", n=len(names) - MOST_WARNINGS)]
    unsure = {"caution": tr("A calendar could not be read, so it may have other clashes.")}
    found = {name: value for name, value in about.items() if value}
    return found | {"clashes": names} | (unsure if agenda.unread else {})


def file(ctx: Context, filing: Filing, place: Json) -> Json:
    """Bring the calendar that has the event up to date, or else add it to the usual one."""
    agenda = Agenda(ctx)
    own = [each for each in agenda.calendars if each.writable and not each.borrowed]
    for calendar in [agenda.of(place["calendar"])] if place else own:
        if found := _file_in(calendar, filing, place.get("key", ""), ctx.zone, adding=False):
            return found
    if agenda.unread and not place and not filing.may_add:
        raise Problem(agenda.unread[0])
    return (
        _file_in(agenda.for_writing(""), filing, "", ctx.zone, adding=True)
        if filing.may_add
        else {}
    )


def _clashes(agenda: Agenda, invitation: Invitation, event: Event, zone: tzinfo) -> list[Event]:
    start, end = event.span(zone)
    times = [(start, end)]
    if event.repeat and invitation.is_whole:
        start = max(start, datetime.now(UTC))
        end = start + HORIZON
        times = [each.span(zone) for each in ical.between(invitation.text, start, end, zone)]
    return [
        other
        for other in agenda.between(start, min(end, start + HORIZON))
        if other.busy and other.uid != invitation.uid
        if any(other.overlaps(*span, zone) for span in times)
    ]


def _file_in(calendar: Calendar, filing: Filing, key: str, zone: tzinfo, *, adding: bool) -> Json:
    """Empty if it is not there. Otherwise its place, and the tickets that undo what was done."""
    if isinstance(calendar, GoogleCalendar):
        family = calendar.family(filing.invitation.uid)
        if not (family or adding):
            return {}
        tickets = list(_in_google(calendar, filing, family, zone))
    else:
        assert isinstance(calendar, Store)
        key = key or _key_in(calendar, filing.invitation)
        if not ((before := calendar.load(key)) or adding):
            return {}
        tickets = [calendar.rewrite(key, before, _merged(before, filing))]
    return {"place": {"calendar": calendar.key, "key": key}, "tickets": tickets}


def _key_in(store: Store, invitation: Invitation) -> str:
    """A server may have filed it by itself. Not all can be asked for a UID, so its day is read."""
    part = invitation.parts[0]
    if when := part.get("RECURRENCE-ID") or part.get("DTSTART"):
        start = instant(when.dt, UTC)
        for key, text in store.texts(start - ONE_DAY, start + ONE_DAY):
            # Parsing is slow, and the local calendar gives all that it has.
            likely = invitation.uid.replace("\\", "") in re.sub(r"\r?\n[ \t]|\\", "", text)
            if likely and any(
                str(part.get("UID")) == invitation.uid for part in parse(text).events
            ):
                return key
    return f"{hashlib.sha256(invitation.uid.encode()).hexdigest()[:32]}.ics"


def _merged(before: str | None, filing: Filing) -> str | None:
    """The stored text with the invitation worked in. None if nothing is left of the event."""
    invitation = filing.invitation
    calendar = parse(before or invitation.text)
    known = {occurrence_name(part): part for part in calendar.events} if before else {}
    if any(address_of(part.get("ORGANIZER")) != invitation.organiser for part in known.values()):
        raise Conflict
    earlier = dict(known)
    for part in invitation.parts:
        name = occurrence_name(part)
        if invitation.cancels:
            _cancel(known, part)
            continue
        old = earlier.get(name, earlier.get(""))
        if not name and old is not None and ical.timing(old) == ical.timing(part):
            # The occurrences that were cancelled one by one stay so.
            for day in set(old.exdates) - set(part.exdates):
                part.add("EXDATE", day)
        elif not name:
            known.clear()
        known[name] = _as_copy(part, old, filing)
    if filing.status and invitation.is_whole:
        for part in known.values():
            _set_status(part, filing.attendee, filing.status)
    zones = {str(z["TZID"]): z for z in (*calendar.timezones, *invitation.calendar.timezones)}
    calendar.subcomponents = [*zones.values(), *known.values()]
    calendar.pop("METHOD", None)
    return ical.as_text(calendar) if known else None


def _as_copy(part: Any, old: Any, filing: Filing) -> Any:
    """With the owner's alarms, and none of the sender's: an alarm can send mail."""
    part.subcomponents = [] if old is None else old.subcomponents
    # Or the server would send the organiser an answer of its own (RFC 6638).
    part["ORGANIZER"] = icalendar.vCalAddress(f"mailto:{filing.invitation.organiser}")
    part["ORGANIZER"].params["SCHEDULE-AGENT"] = "CLIENT"
    before = [] if old is None else every(old, "ATTENDEE")
    kept = [who.params.get("PARTSTAT") for who in before if address_of(who) == filing.attendee]
    _set_status(part, filing.attendee, filing.status or next(filter(None, kept), "NEEDS-ACTION"))
    return part


def _set_status(part: Any, attendee: str, status: str) -> None:
    others = [who for who in every(part, "ATTENDEE") if address_of(who) != attendee]
    part["ATTENDEE"] = others
    part.add("ATTENDEE", f"mailto:{attendee}", {"PARTSTAT": status})


def _cancel(known: dict[str, Any], part: Any) -> None:
    if "RECURRENCE-ID" not in part:
        known.clear()
        return
    when, master = part["RECURRENCE-ID"].dt, known.get("")
    known.pop(occurrence_name(part), None)
    if is_onwards(part):
        for name, other in list(known.items()):
            if name and instant(other["RECURRENCE-ID"].dt, UTC) >= instant(when, UTC):
                del known[name]
    if master is not None:
        master.add("EXDATE", when)
        if is_onwards(part) and "RRULE" in master:
            master["RRULE"] = _ended(every(master, "RRULE")[0], when)


def _ended(rule: Any, before: date) -> Any:
    last = (
        instant(before, UTC) - timedelta(seconds=1)
        if isinstance(before, datetime)
        else before - ONE_DAY
    )
    return icalendar.vRecur({n: v for n, v in rule.items() if n != "COUNT"} | {"UNTIL": [last]})


def _in_google(
    calendar: GoogleCalendar, filing: Filing, family: list[Json], zone: tzinfo
) -> Iterator[Json]:
    """Google mails nobody for any of this. It may have filed or updated the event by itself."""
    invitation = filing.invitation
    if any(
        item.get("organizer", {}).get("email", "").lower() != invitation.organiser
        for item in family
    ):
        raise Conflict
    for part in invitation.parts:
        which = part["RECURRENCE-ID"].dt if "RECURRENCE-ID" in part else None
        series = next((item for item in family if "originalStartTime" not in item), None)
        item = calendar.occurrence(family, which) if which else series
        if invitation.cancels:
            yield from _cancel_in_google(calendar, part, item, family)
        elif item or filing.may_add:
            event = ical.event_of(invitation.calendar, part, zone)
            body = calendar.differences(item, replace(event, repeat="", guests=()))
            body |= _for_google(part, item, filing)
            if item and body:
                yield calendar.patch(item, body)
            elif not item:
                yield calendar.adopt(body, invitation.uid, invitation.organiser, which)
                family = calendar.family(invitation.uid)
    # An answer to a series is also one to its occurrences that were moved.
    for item in family if filing.status and invitation.is_whole else ():
        if "originalStartTime" in item:
            yield calendar.patch(item, {"attendees": _answered(item.get("attendees", []), filing)})


def _cancel_in_google(
    calendar: GoogleCalendar, part: Any, item: Json | None, family: list[Json]
) -> Iterator[Json]:
    """Moved occurrences go before their series, so that Undo can bring each of them back."""
    if "RECURRENCE-ID" in part and not is_onwards(part):
        yield from map(calendar.remove, [item] if item else [])
        return
    start = part["RECURRENCE-ID"].dt if "RECURRENCE-ID" in part else None
    for each in sorted(family, key=lambda each: "originalStartTime" not in each):
        if "recurrence" in each and start:
            lines = [
                f"RRULE:{_ended(icalendar.vRecur.from_ical(line[6:]), start).to_ical().decode()}"
                if line.startswith("RRULE:")
                else line
                for line in each["recurrence"]
            ]
            yield calendar.patch(each, {"recurrence": lines})
        elif not start or calendar.original_start(each) >= instant(start, UTC):
            yield calendar.remove(each)


def _for_google(part: Any, item: Json | None, filing: Filing) -> Json:
    body: Json = {}
    if not item:
        body["sequence"] = int(part.get("SEQUENCE", 0))
    if "RRULE" in part and "RECURRENCE-ID" not in part:
        lines = [f"RRULE:{rule.to_ical().decode()}" for rule in every(part, "RRULE")]
        for day in part.exdates:
            timed = isinstance(day, datetime)
            lines.append(
                f"EXDATE:{instant(day, UTC):%Y%m%dT%H%M%SZ}"
                if timed
                else f"EXDATE;VALUE=DATE:{day:%Y%m%d}"
            )
        if lines != (item or {}).get("recurrence"):
            body["recurrence"] = lines
    elif item and "recurrence" in item:
        body["recurrence"] = None
    if filing.status:
        invited = [{"email": address_of(who)} for who in every(part, "ATTENDEE")]
        body["attendees"] = _answered(item.get("attendees", []) if item else invited, filing)
    return body


def _answered(guests: list[Json], filing: Filing) -> list[Json]:
    others = [who for who in guests if who.get("email", "").lower() != filing.attendee]
    return [*others, {"email": filing.attendee, "responseStatus": RESPONSES[filing.status]}]
