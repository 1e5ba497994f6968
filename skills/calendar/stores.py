"""Calendars that keep iCalendar text: the local one, subscriptions, and the base of CalDAV."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from sqlalchemy import delete, insert, select

from localgem.kit.accounts import own_addresses
from localgem.kit.formatting import MINUTE, size
from localgem.kit.ical import unfolded
from localgem.kit.language import tr, tr_later
from localgem.kit.remote import Remote, in_words
from localgem.skill import Context, Json, Problem

from . import ical
from .connecting import feed_name
from .events import CHANGED_SINCE, FAMILY, Event
from .tables import LocalEvent

LARGEST_FEED = 50_000_000
FEED_LIFETIME = 15 * MINUTE
# Outlook answers with an error unless this has the form of a browser's:
# https://github.com/nextcloud/calendar/issues/7234
HEADERS = {"user-agent": "Mozilla/5.0 (Linux) Chrome/139 LocalGem"}
JUST_DELETED = tr_later("The event has just been deleted elsewhere. List the events again.")


class Store(ABC):
    key: str
    name: str
    writable, invites, borrowed = True, False, False

    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.me = own_addresses(ctx.settings)

    @abstractmethod
    def texts(self, start: datetime, end: datetime) -> Iterable[tuple[str, str]]:
        """The key and text of at least all that falls in that time."""

    @abstractmethod
    def load(self, key: str) -> str | None: ...

    @abstractmethod
    def save(self, key: str, text: str | None) -> None:
        """None removes it."""

    def between(self, start: datetime, end: datetime) -> Iterator[Event]:
        damage = None
        for key, text in self.texts(start, end):
            try:
                for event in ical.between(text, start, end, self.ctx.zone, self.me):
                    yield replace(event, calendar=self.key, key=key or event.key)
            except Problem as problem:
                damage = problem
        if damage:
            raise damage

    def get(self, key: str, occurrence: str) -> Event | None:
        text = self.load(key)
        event = ical.get(text, occurrence, self.ctx.zone, self.me) if text else None
        return event and replace(event, calendar=self.key, key=key)

    def create(self, event: Event) -> Json:
        return self.rewrite(f"{event.key}.ics", None, ical.created(event, self.me))

    def change(self, old: Event, new: Event) -> Json:
        text = self._existing(old.key)
        return self.rewrite(old.key, text, ical.changed(text, old, new, self.me))

    def delete(self, event: Event) -> Json:
        text = self._existing(event.key)
        rest = ical.without(text, event.occurrence) if event.occurrence else None
        return self.rewrite(event.key, text, rest)

    def restore(self, ticket: Json) -> None:
        if self.load(ticket["key"]) != ticket["after"]:
            raise Problem(tr(CHANGED_SINCE))
        self.save(ticket["key"], ticket["before"])

    def _existing(self, key: str) -> str:
        if text := self.load(key):
            return text
        raise Problem(tr(JUST_DELETED))

    def rewrite(self, key: str, before: str | None, text: str | None) -> Json:
        self.save(key, text)
        # Loaded again, because a server writes it in its own way.
        return {"key": key, "before": before, "after": self.load(key)}


class Local(Store):
    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx)
        self.key, self.name = "local", tr("Local")

    def texts(self, start: datetime, end: datetime) -> Iterable[tuple[str, str]]:
        rows = self.ctx.db.rows(select(LocalEvent.key, LocalEvent.text))
        return [(row.key, row.text) for row in rows]

    def load(self, key: str) -> str | None:
        return self.ctx.db.first(select(LocalEvent.text).filter_by(key=key))

    def save(self, key: str, text: str | None) -> None:
        keep = insert(LocalEvent).prefix_with("OR REPLACE").values(key=key, text=text)
        self.ctx.db.run(keep if text else delete(LocalEvent).filter_by(key=key))


class Family(Local):
    """The shared agent's local calendar. Several people write it, so each edit is a transaction."""

    borrowed = True

    def __init__(self, shared: Context) -> None:
        super().__init__(shared)
        self.key, self.name = FAMILY, tr("Family")
        self._who = speaker.name if (speaker := shared.household.speaker) else ""

    def create(self, event: Event) -> Json:
        with self.ctx.db.transaction():
            return super().create(replace(event, added_by=self._who))

    def change(self, old: Event, new: Event) -> Json:
        with self.ctx.db.transaction():
            self._require(old)
            return super().change(replace(old, changed_by=""), replace(new, changed_by=self._who))

    def delete(self, event: Event) -> Json:
        with self.ctx.db.transaction():
            self._require(event)
            return super().delete(event)

    def restore(self, ticket: Json) -> None:
        with self.ctx.db.transaction():
            super().restore(ticket)

    def _require(self, event: Event) -> None:
        if not self.get(event.key, event.occurrence):
            raise Problem(tr(JUST_DELETED))


class Subscription(Store):
    writable = False

    def __init__(self, ctx: Context, url: str) -> None:
        super().__init__(ctx)
        # Never the whole address: that is the secret which opens the calendar.
        self._url, self.key, self.name = url, f"feed:{zlib.crc32(url.encode()):x}", feed_name(url)

    def texts(self, start: datetime, end: datetime) -> Iterable[tuple[str, str]]:
        remote = Remote.of(self.ctx)
        packed = remote.kept(
            self._url, FEED_LIFETIME, lambda: zlib.compress(download(remote, self._url).encode(), 1)
        )
        return [("", zlib.decompress(packed).decode())]

    def load(self, key: str) -> str | None:
        raise Problem(tr("{name} is a subscription, which can only be listed.", name=self.name))

    def save(self, key: str, text: str | None) -> None:
        self.load(key)


def download(remote: Remote, url: str) -> str:
    name, address = feed_name(url), url.replace("webcal://", "https://", 1)
    response = remote.request(name, "GET", address, follow_redirects=True, headers=HEADERS)
    if response.is_error:
        raise Problem(
            tr(
                "{name} answered “{reason}”. If its address has changed, send /connect calendar "
                "or run `localgem setup calendar`.",
                name=name,
                reason=in_words(response),
            )
        )
    if len(response.content) > LARGEST_FEED:
        raise Problem(
            tr(
                "{name} is over the {size} limit for a subscription.",
                name=name,
                size=size(LARGEST_FEED),
            )
        )
    text = unfolded(response.content, name)
    if not text.upper().startswith("BEGIN:VCALENDAR"):
        raise Problem(
            tr(
                "{name} gave something other than a calendar. Use the address of its .ics.",
                name=name,
            )
        )
    return text
