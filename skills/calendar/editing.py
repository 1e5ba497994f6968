"""One edit of the calendar: the card, the write and the receipt all come from the same `Edit`."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from difflib import SequenceMatcher
from functools import cached_property

from localgem.kit.accounts import message_targets
from localgem.kit.formatting import clock, loosely, shorten
from localgem.kit.language import either_way, joined, tr, tr_later
from localgem.skill import Context, Effect, Json, Plan, Problem, Result, Undo

from . import ical, news
from .agenda import Agenda
from .base import restore
from .connecting import USUAL
from .events import FAMILY, ONE_DAY, Calendar, Event, in_words, instant
from .stores import Local

# How far into a series to look for clashes.
HORIZON = timedelta(days=60)
MOST_WARNINGS = 3
DUPLICATE = tr_later("“{title}” may duplicate {events}.")
CLASH = tr_later("“{title}” clashes with {events}.")
# Translators: words or phrases, parted by `|`, with which one asks for the family calendar.
OURS = tr_later("family|shared|share|household|our|us|everyone|everybody")
NOBODY_INVITED = "Nobody was invited. Use calendar.export, and mail.send that."


@dataclass
class Edit:
    ctx: Context
    agenda: Agenda
    calendar: Calendar
    old: Event | None
    new: Event | None
    # The occurrence that was picked, even if the edit is to its whole series.
    target: str = ""

    @property
    def event(self) -> Event:
        event = self.new or self.old
        assert event is not None
        return event

    @cached_property
    def neighbours(self) -> list[tuple[str, Event]]:
        """Events that the new times clash with or look like, each with which of the two."""
        new, old, zone = self.new, self.old, self.ctx.zone
        if new is None or (old and (old.start, old.end) == (new.start, new.end)):
            return []
        start, end = new.span(zone)
        start, end = start - ONE_DAY, end + (HORIZON if new.repeat else ONE_DAY)
        alone = replace(new, repeat="" if new.occurrence else new.repeat)
        times = [e.span(zone) for e in ical.between(ical.created(alone, ""), start, end, zone)]
        days = {begins.astimezone(zone).date() for begins, _ in times}
        found = []
        for other in self.agenda.between(start, end):
            if old and (other.calendar, other.key) == (old.calendar, old.key):
                continue
            titles = loosely(other.title[:99]), loosely(new.title[:99])
            alike = SequenceMatcher(None, *titles).ratio()
            if alike > 0.8 and other.span(zone)[0].astimezone(zone).date() in days:
                found.append((DUPLICATE, other))
            elif new.busy and other.busy and any(other.overlaps(*span, zone) for span in times):
                found.append((CLASH, other))
        return found

    @property
    def warnings(self) -> list[str]:
        zone, new = self.ctx.zone, self.new
        if new is None:
            return []
        title = shorten(new.title, 40)
        lines = [tr(how, title=title, events=other.brief(zone)) for how, other in self.neighbours]
        if len(lines) > MOST_WARNINGS:
            lines[MOST_WARNINGS:] = [tr("And {n} more.", n=len(lines) - MOST_WARNINGS)]
        lines += self._past
        if _skips_months(new):
            lines.append(tr("Months with no day {number} are skipped.", number=new.start.day))
        if self.agenda.unread:
            lines.append(
                tr(
                    "A calendar could not be read, so “{title}” may have other clashes.",
                    title=title,
                )
            )
        return lines

    @property
    def _past(self) -> list[str]:
        assert self.ctx.call is not None
        new = self.new
        if (
            new
            and not new.repeat
            and instant(new.end, self.ctx.zone).timestamp() < self.ctx.call.at
        ):
            return [tr("“{title}” is in the past.", title=shorten(new.title, 40))]
        return []

    def plan(self) -> Plan:
        event, old, zone = self.event, self.old, self.ctx.zone
        if not self.calendar.writable:
            raise Problem(tr("That calendar is read-only."))
        if self.new is None:
            title = tr("Delete {event}", event=self._describe(event))
        elif old:
            title = tr("Change {event}", event=self._describe(old))
        else:
            title = tr("Add {event}", event=self._describe(event))
        details = {
            tr("New title"): event.title if old and old.title != event.title else "",
            tr("New time"): event.when(zone) if old and old.when(zone) != event.when(zone) else "",
            tr("New repeat"): in_words(event.repeat, zone)
            if old and old.repeat != event.repeat
            else "",
            tr("Where"): event.location or (tr("(removed)") if old and old.location else ""),
            tr("Notes"): event.notes or (tr("(removed)") if old and old.notes else ""),
            tr("Calendar"): self.calendar.name,
        }
        if old and old.notes == event.notes and not event.guests:
            del details[tr("Notes")]
        warnings = self.warnings
        if event.guests:
            title += ", " + tr("with {guests}", guests=", ".join(event.guests))
            warnings.append(
                tr("The guests will be told by mail.")
                if self.calendar.invites
                else tr("This calendar mails nobody: the guests hear only what you send them.")
            )
        # The owner must have named a calendar in which someone else would read it.
        is_family = self.calendar.key == FAMILY
        borrowed = self.calendar.borrowed and not (old or is_family or self._is_usual_calendar())
        # A group's agent has no other calendar, and knows nothing private.
        reveals = is_family and not self.ctx.is_shared
        effect = Effect.CHANGE if old or borrowed else Effect.WORK
        invitation = message_targets(event.guests, title=event.title, start=str(event.start))
        return Plan(
            title,
            Effect.ACT if event.guests or self.new is None else effect,
            details={name: value for name, value in details.items() if value},
            warning=joined(" ", warnings),
            run=self._apply_afresh if self.ctx.call and self.ctx.call.title else self._apply,
            targets={self.target: old.title} if old else invitation,
            state=old and vars(old),
            words=self.calendar.name if borrowed else "",
            reveals=self._new_words() if reveals else "",
            cues=[either_way(OURS)] if reveals and not old else [],
            stands_alone=not old,
        )

    def _new_words(self) -> str:
        before, after = (
            [event.title, event.location, event.notes] if event else []
            for event in (self.old, self.new)
        )
        return " ".join(text for text in after if text and text not in before)

    def _has_several(self) -> bool:
        """The built-in calendar is always there, so beside an account it is not counted."""
        own = [each for each in self.agenda.calendars if each.writable and each.key != FAMILY]
        return len(own) > 1 + (not isinstance(self.calendar, Local))

    def _is_usual_calendar(self) -> bool:
        return self.calendar.name.casefold() == self.ctx.settings.get(USUAL).casefold()

    def _apply_afresh(self) -> Result:
        """After a card, whose earlier lines may have changed this event or added a clash."""
        old, new = self.old, self.new
        current = old and self.agenda.load(old)
        if current and old and new:
            changes = {name: value for name, value in vars(new).items() if value != vars(old)[name]}
            new = replace(current, **changes)
        return replace(self, old=current, new=new)._apply()

    def _apply(self) -> Result:
        old, new, calendar = self.old, self.new, self.calendar
        if not old and (twin := self._twin()):
            receipt = tr(
                "Already in the calendar, so not added again: {event}", event=self._describe(twin)
            )
            data = {"id": self.agenda.id_of(twin), "note": "It was there already."}
            return Result(data, receipt, confirmed=True, tainted=False)
        warnings, event = self.warnings, self.event
        if old and new:
            done, ticket = tr_later("Changed {event}"), calendar.change(old, new)
        elif new:
            done, ticket = tr_later("Added {event}"), calendar.create(new)
        else:
            done, ticket = tr_later("Deleted {event}"), calendar.delete(event)
        stored = calendar.get(ticket["key"], event.occurrence)
        receipt = tr(done, event=self._describe(stored or event))
        if calendar.key == FAMILY:
            receipt += ", " + tr("in the family calendar")
        elif self._has_several():
            receipt += ", " + tr("in the calendar “{name}”", name=calendar.name)
        if told := bool(event.guests) and calendar.invites:
            receipt += ", " + tr("telling {guests}", guests=", ".join(event.guests))
        uninvited = bool(stored and stored.guests and not calendar.invites)
        if uninvited:
            receipt += ", " + tr("inviting nobody")
        undo: Json = {"calendar": calendar.key, "ticket": ticket}
        if calendar.key == FAMILY:
            undo["told"] = news.tell(self.ctx, old, stored)
        shown = {"owner_was_warned": warnings} if warnings else {}
        return Result(
            {"id": self.agenda.id_of(stored), **stored.times(self.ctx.zone), **shown}
            if stored
            else "Deleted.",
            joined(" ⚠️ ", [receipt, *warnings]),
            confirmed=self._is_same(stored) if stored else new is None,
            undo=None if told else Undo(restore, undo),
            # Any title but the one just given may be someone else's words.
            tainted=bool(old or self.neighbours),
            # The receipt says the rest. These are slips that the model can mend.
            warning=joined(" ", [*self._past, *[NOBODY_INVITED] * uninvited]),
            made=[stored.target] if stored and not old else [],
        )

    def _twin(self) -> Event | None:
        """The same event but for capitals and accents, if this calendar has it already."""
        for how, other in self.neighbours:
            if how == DUPLICATE and other.calendar == self.calendar.key:
                whole = self.calendar.get(other.key, "") if self.event.repeat else other
                if whole and self._is_same(whole, loosely):
                    return whole
        return None

    def _is_same(self, other: Event, spelt: Callable[[str], str] = str) -> bool:
        new, zone = self.event, self.ctx.zone
        return (
            self.new is not None
            and (spelt(other.title), other.span(zone)) == (spelt(new.title), new.span(zone))
            and spelt(new.location) in spelt(other.location)
            and new.notes.split() in ([], other.notes.split())
            and set(new.guests) <= set(other.guests)
            and (not new.repeat or set(new.repeat.split(";")) <= set(other.repeat.split(";")))
        )

    def _describe(self, event: Event) -> str:
        zone, start = self.ctx.zone, event.start
        title, when = shorten(event.title) or tr("(no title)"), event.when(zone)
        if event.occurrence:
            text = tr("“{title}”, {when} only", title=title, when=when)
        elif event.repeat:
            repeat = in_words(event.repeat, zone)
            text = tr(
                "the series “{title}”, {repeat}, from {when}", title=title, repeat=repeat, when=when
            )
        else:
            text = tr("“{title}”, {when}", title=title, when=when)
        if isinstance(start, datetime) and start.utcoffset() != start.astimezone(zone).utcoffset():
            place = getattr(start.tzinfo, "key", "").rpartition("/")[2].replace("_", " ")
            if place:
                text += " " + tr("({time} in {place})", time=clock(start), place=place)
            else:
                text += " " + tr("({time} in its own time zone)", time=clock(start))
        return text


def _skips_months(event: Event) -> bool:
    by_date = "MONTHLY" in event.repeat and not re.search("BYDAY|=-", event.repeat)
    return by_date and not event.occurrence and event.start.day > 28
