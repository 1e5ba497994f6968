"""All of the owner's calendars as one. Everything here blocks: use a thread."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from datetime import date, datetime, time, timedelta
from functools import cached_property

from sqlalchemy import select

from localgem.kit.formatting import shorten
from localgem.kit.language import english, joined, tr
from localgem.skill import Context, Json, Problem

from . import caldav, google
from .connecting import CALDAV, FEEDS, GOOGLE, USUAL
from .events import ONE_DAY, YEARS, Calendar, Event, instant
from .stores import Family, Local, Subscription
from .tables import Handle

MOST_CHOICES = 5


class Agenda:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        # Why each calendar that could not be read could not.
        self.unread: list[str] = []
        self._refusals: dict[str, Problem] = {}

    @cached_property
    def calendars(self) -> list[Calendar]:
        ctx, found = self._ctx, list[Calendar]()
        accounts: dict[str, tuple[str, Callable[[Context], Sequence[Calendar]]]] = {
            "google": (GOOGLE, google.calendars),
            "caldav": (CALDAV[0], caldav.calendars),
        }
        for kind, (setting, calendars) in accounts.items():
            try:
                found += calendars(ctx) if ctx.settings.get(setting) else []
            except Problem as problem:
                self._refusals[kind] = problem
                self.unread.append(str(problem))
        found += [] if ctx.is_shared else [Local(ctx)]
        try:
            found += [Family(shared)] if (shared := ctx.with_shared_db()) else []
        except Problem as problem:
            self.unread.append(str(problem))
        return [*found, *(Subscription(ctx, u) for u in ctx.settings.get_list(FEEDS))]

    def for_writing(self, name: str) -> Calendar:
        name = name or self._ctx.settings.get(USUAL)
        for calendar in self.calendars:
            # With the first account down, an event must not end up in the next one unnoticed.
            is_first = not self._refusals or calendar.key.startswith("google:")
            names = calendar.name.casefold(), english(calendar.name).casefold(), calendar.key
            fits = name.casefold() in names if name else is_first
            if fits and calendar.writable:
                return calendar
        unknown = Problem(tr("No calendar named {name} can be written.", name=name))
        raise next(iter(self._refusals.values()), unknown)

    def of(self, key: str) -> Calendar:
        for calendar in self.calendars:
            if calendar.key == key:
                return calendar
        gone = Problem(tr("That event's calendar is no longer connected."))
        raise self._refusals.get(key.partition(":")[0], gone)

    def between(self, start: datetime, end: datetime) -> list[Event]:
        def read(calendar: Calendar) -> list[Event]:
            found: list[Event] = []
            try:
                found.extend(calendar.between(start, end))
            except Problem as problem:
                why = str(problem)
                named = english(why).startswith(english(calendar.name))
                self.unread.append(why if named else calendar.name + ": " + why)
            return found

        with ThreadPoolExecutor(8) as pool:
            # The context holds the owner's language.
            readings = [pool.submit(copy_context().run, read, each) for each in self.calendars]
        events = [event for reading in readings for event in reading.result()]
        # A subscription to Outlook also shows the invitations that were filed here.
        zone, feeds = self._ctx.zone, {c.key for c in self.calendars if isinstance(c, Subscription)}
        own = {(e.uid, e.span(zone)) for e in events if e.calendar not in feeds} if feeds else set()
        events = [e for e in events if e.calendar not in feeds or (e.uid, e.span(zone)) not in own]
        return sorted(events, key=lambda event: (event.span(zone), event.title))

    def pick(self, id: int | str, *, series: bool, day: date | None = None) -> Event | Handle:
        """The event with that id, or the one coming event with those words in its title.

        With `series`, words may fit several occurrences of one series, and give the next. With a
        `day`, only that day's events are looked at.
        """
        if isinstance(id, str) and not id.isdecimal():
            return self._named(id, series, day)
        handle = self._ctx.db.get(Handle, int(id)) if 0 < int(id) < 2**63 else None
        if handle is None:
            raise Problem(tr("I don't know that event. List the events again."))
        if day and not handle.occurrence and not series:
            that_day = self._during(day, 1)
            same = (e for e in that_day if (e.calendar, e.key) == (handle.calendar, handle.key))
            return next(iter(self._begun_on(day, list(same))), handle)
        return handle

    def load(self, picked: Event | Handle, *, series: bool = False) -> Event:
        """The event as it is now, or its whole series."""
        if event := self.of(picked.calendar).get(picked.key, "" if series else picked.occurrence):
            return event
        raise Problem(tr("That event has been deleted or moved since. List the events again."))

    def _named(self, words: str, series: bool, day: date | None) -> Event:
        assert self._ctx.call is not None
        zone, wanted = self._ctx.zone, re.findall(r"\w+", words.casefold())
        first = day or datetime.fromtimestamp(self._ctx.call.at, zone).date()
        fitting = [
            event
            for event in self._during(first, 1 if day else 366)
            if wanted and all(word in event.title.casefold() for word in wanted)
        ]
        # A subscription may mirror a calendar that can be written.
        fitting = [event for event in fitting if self.of(event.calendar).writable] or fitting
        fitting = self._begun_on(day, fitting)
        if not fitting:
            if day:
                why = tr("No event that day is called “{title}”.", title=shorten(words))
            else:
                why = tr("No coming event is called “{title}”.", title=shorten(words))
            raise Problem(joined(" ", [why, *self.unread]))
        if len({(e.calendar, e.key, "" if series else e.occurrence) for e in fitting}) > 1:
            choices = (event.brief(zone) for event in fitting[:MOST_CHOICES])
            raise Problem(
                tr(
                    "More than one event fits: {choices}. Which is meant?",
                    choices=joined("; ", choices),
                )
            )
        return fitting[0]

    def _during(self, first: date, days: int) -> list[Event]:
        if first.year not in YEARS:
            raise Problem(tr("The year {year} is too far off. Check the date.", year=first.year))
        zone = self._ctx.zone
        return self.between(instant(first, zone), instant(first + ONE_DAY * days, zone))

    def _begun_on(self, day: date | None, events: list[Event]) -> list[Event]:
        """Friday's night shift is the one that begins on Friday, if there is one."""
        zone = self._ctx.zone
        return [e for e in events if e.span(zone)[0].astimezone(zone).date() == day] or events

    def id_of(self, event: Event) -> int:
        db = self._ctx.db
        place = {"calendar": event.calendar, "key": event.key, "occurrence": event.occurrence}
        return db.first(select(Handle.id).filter_by(**place)) or db.add(Handle(**place)).id

    def as_data(self, events: Sequence[Event], longest_notes: int) -> list[Json]:
        names = {calendar.key: calendar.name for calendar in self.calendars}
        with self._ctx.db.transaction():
            entries = [
                {"id": self.id_of(event), "title": shorten(event.title, 200)}
                | event.times(self._ctx.zone)
                | {
                    "location": shorten(event.location, 300),
                    "notes": shorten(event.notes, longest_notes),
                    "repeats": event.repeat or bool(event.occurrence),
                    "who": event.people,
                    "guests": event.guests[:20],
                    "calendar": len(names) > 1 and names[event.calendar],
                }
                for event in events
            ]
        return [{name: value for name, value in entry.items() if value} for entry in entries]

    def free(
        self, first: date, last: date, hours: tuple[time, time], minutes: int
    ) -> list[tuple[datetime, datetime]]:
        zone, gaps = self._ctx.zone, []
        events = self.between(instant(first, zone), instant(last + ONE_DAY, zone))
        busy = [event.span(zone) for event in events if event.busy]
        for day in (first + ONE_DAY * n for n in range((last - first).days + 1)):
            opens, closes = (instant(datetime.combine(day, hour, zone), zone) for hour in hours)
            cursor = max(opens, instant(datetime.now(zone), zone))
            for begins, ends in [*(s for s in busy if s[0] < closes), (closes, closes)]:
                if begins - cursor >= timedelta(minutes=minutes):
                    gaps.append((cursor.astimezone(zone), begins.astimezone(zone)))
                cursor = max(cursor, ends)
        return gaps
