"""An event, and its times as the model writes them and the owner reads them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Protocol

from localgem.kit import repeats
from localgem.kit.formatting import clock, count, dated, moment, shorten
from localgem.kit.language import for_model, tr, tr_later
from localgem.skill import Json, Problem

# A `date` for an all-day event, and otherwise a `datetime` with a zone.
When = date

# The key of the household's calendar, and what the model calls it: an account may have a "Family".
FAMILY = "shared"
ONE_DAY = timedelta(days=1)
YEARS = range(1900, 2200)
REPEATS = ("DAILY", "WEEKLY", "MONTHLY", "YEARLY")
UNKNOWN_ZONE = tr_later("its time zone is unknown, so the time may be wrong")
RULE_HELP = tr_later(
    "Give repeat as an RRULE, such as FREQ=WEEKLY;BYDAY=MO,WE;COUNT=10. Daily is the most."
)


@dataclass(frozen=True)
class Event:
    title: str
    start: When
    # The first moment or day that is no longer part of it.
    end: When
    location: str = ""
    notes: str = ""
    repeat: str = ""
    guests: tuple[str, ...] = ()
    busy: bool = True
    zone_unknown: bool = False
    # Its calendar's key, its own or its series' key there, and which one of the series it is.
    calendar: str = ""
    key: str = ""
    occurrence: str = ""
    # The same in every calendar that has this event.
    uid: str = ""
    # In the family calendar.
    added_by: str = ""
    changed_by: str = ""

    @property
    def all_day(self) -> bool:
        return not isinstance(self.start, datetime)

    @property
    def target(self) -> str:
        return f"event:{self.calendar}:{self.key}:{self.occurrence}"

    @property
    def people(self) -> str:
        if self.calendar != FAMILY or not self.added_by:
            return ""
        added = tr("added by {name}", name=self.added_by)
        if self.changed_by in ("", self.added_by):
            return added
        return added + ", " + tr("changed by {name}", name=self.changed_by)

    def span(self, zone: tzinfo) -> tuple[datetime, datetime]:
        return instant(self.start, zone), instant(self.end, zone)

    def overlaps(self, start: datetime, end: datetime, zone: tzinfo) -> bool:
        begins, ends = self.span(zone)
        return begins < end and (ends > start or begins >= start)

    def when(self, zone: tzinfo, *, on: date | None = None) -> str:
        """`on` is a day that goes without saying."""
        if self.all_day:
            last = max(self.start, self.end - ONE_DAY)
            days = "" if self.start == last == on else period(self.start, last) + ", "
            return days + tr("all day")
        begins, ends = (edge.astimezone(zone) for edge in self.span(zone))
        first = clock(begins) if begins.date() == on else moment(begins.timestamp(), zone)
        if begins.date() == ends.date():
            span = first + "–" + clock(ends)
        else:
            span = tr("{start} to {end}", start=first, end=moment(ends.timestamp(), zone))
        return span + " (" + tr(UNKNOWN_ZONE) + ")" if self.zone_unknown else span

    def brief(self, zone: tzinfo) -> str:
        return tr("“{title}”, {when}", title=shorten(self.title, 40), when=self.when(zone))

    def times(self, zone: tzinfo) -> Json:
        """For the model, to which the end of an all-day event is its last day."""
        if self.all_day:
            return {"start": str(self.start), "end": str(max(self.start, self.end - ONE_DAY))}
        begins, ends = (f"{edge.astimezone(zone):%Y-%m-%dT%H:%M}" for edge in self.span(zone))
        return {"start": begins, "end": ends} | (
            {"caution": UNKNOWN_ZONE} if self.zone_unknown else {}
        )


@dataclass(frozen=True)
class Wanted:
    """The model's parameters. None leaves a text as it is, and "" clears it."""

    title: str | None
    start: str
    end: str
    location: str | None
    notes: str | None
    repeat: str
    zone: str
    guests: list[str] | None


class Calendar(Protocol):
    """What every kind of calendar does. It all blocks: use a thread.

    An `occurrence` of "" means the whole series. Writes return what `restore` needs to undo them.
    """

    key: str
    name: str
    writable: bool
    # Whether it mails guests by itself.
    invites: bool
    # Whether it is someone else's, who will see what is written in it.
    borrowed: bool

    def between(self, start: datetime, end: datetime) -> Iterable[Event]:
        """What it gives before it raises still counts."""

    def get(self, key: str, occurrence: str) -> Event | None: ...

    def create(self, event: Event) -> Json: ...

    def change(self, old: Event, new: Event) -> Json: ...

    def delete(self, event: Event) -> Json: ...

    def restore(self, ticket: Json) -> None: ...


CHANGED_SINCE = tr_later("The event has changed since, and undoing would lose that change.")


def period(first: date, last: date) -> str:
    if first == last:
        return dated(first)
    return tr("{start} to {end}", start=dated(first), end=dated(last))


def instant(when: When, zone: tzinfo) -> datetime:
    """In UTC, since times in one zone compare by the clock and not by what came first."""
    exact = when if isinstance(when, datetime) else datetime.combine(when, time(), zone)
    return exact.astimezone(UTC)


def parse(text: str, zone: tzinfo) -> When:
    try:
        when = (datetime if len(text.strip()) > 10 else date).fromisoformat(text.strip())
    except ValueError as error:
        raise Problem(
            tr("{text!r} is no date.", text=text)
            + for_model("Write 2027-03-05T14:30, or 2027-03-05.")
        ) from error
    if when.year not in YEARS:
        raise Problem(tr("The year {year} is too far off. Check the date.", year=when.year))
    if not isinstance(when, datetime):
        return when
    local = when.replace(tzinfo=when.tzinfo or zone, microsecond=0).astimezone(UTC).astimezone(zone)
    if not when.tzinfo and local.hour != when.hour:
        raise Problem(
            tr("The clocks skip {text} in {zone}. Choose another time.", text=text, zone=zone)
        )
    return local


def timed(event: Event, start: str, end: str, zone: tzinfo) -> Event:
    """The event at new times. Without an end it keeps its length."""
    begins = parse(start, zone) if start else event.start
    all_day = not isinstance(begins, datetime)
    if end:
        ends = parse(end, zone)
        if all_day == isinstance(ends, datetime):
            raise Problem(tr("Give start and end both with a time, or both without."))
        ends += ONE_DAY * all_day
    elif not start:
        return event
    elif isinstance(begins, datetime):
        was = event.span(zone)
        length = timedelta(hours=1) if event.all_day else was[1] - was[0]
        ends = (instant(begins, zone) + length).astimezone(zone)
    else:
        ends = begins + (event.end - event.start if event.all_day else ONE_DAY)
    if instant(ends + timedelta(days=-all_day), zone) < instant(begins, zone):
        raise Problem(tr("It would end before it starts. Check the dates."))
    return replace(event, start=begins, end=ends, zone_unknown=event.zone_unknown and not start)


def rule(text: str, start: When, zone: tzinfo) -> str:
    """A checked RRULE, from one as a model may write it."""
    from dateutil.rrule import rrulestr

    try:
        parts = repeats.parse(text)
    except Problem as error:
        raise Problem(tr(RULE_HELP)) from error
    if parts["FREQ"] not in REPEATS:
        raise Problem(tr(RULE_HELP))
    if parts.keys() >= {"COUNT", "UNTIL"}:
        raise Problem(tr("A repeat ends by its COUNT or by its UNTIL. Give only one."))
    first = start if isinstance(start, datetime) else datetime.combine(start, time())
    try:
        if until := parts.get("UNTIL"):
            # The standard wants a day for all-day events, and otherwise a time in UTC.
            last = datetime.fromisoformat(until if "T" in until else f"{until}T235959")
            exact = instant(last.replace(tzinfo=last.tzinfo or zone), zone)
            parts["UNTIL"] = f"{exact:%Y%m%dT%H%M%SZ}" if first.tzinfo else f"{last:%Y%m%d}"
        text = repeats.spell({"FREQ": ""} | parts)
        fits = next(iter(rrulestr(text, dtstart=first)), None) == first
    except ValueError as error:
        raise Problem(tr(RULE_HELP)) from error
    if not fits:
        raise Problem(tr("The start must be the first day of the repeat. Change one of them."))
    return text


def in_words(repeat: str, zone: tzinfo) -> str:
    """An RRULE for a card. One from another app that has no plain words is shown as it is."""
    try:
        parts = repeats.parse(repeat)
        if "UNTIL" in parts:
            last = datetime.fromisoformat(parts["UNTIL"])
            parts["UNTIL"] = f"{last.astimezone(zone) if last.tzinfo else last:%Y%m%d}T2359"
    except (Problem, ValueError):
        return repeat
    words, times = repeats.describe(parts), int(parts.get("COUNT", 0))
    return words + ", " + count(times, "time") if times else words
