"""Google Calendar."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, tzinfo
from urllib.parse import quote
from zoneinfo import ZoneInfo, available_timezones

from localgem.kit.accounts import own_addresses
from localgem.kit.formatting import HOUR
from localgem.kit.google import Gone, Google
from localgem.kit.language import tr
from localgem.kit.remote import Remote
from localgem.skill import Context, Json, Problem

from .events import CHANGED_SINCE, ONE_DAY, Event, When, instant

TEXTS = {"title": "summary", "location": "location", "notes": "description"}
LARGEST_PAGE = 2500
UNTOLD = {"sendUpdates": "none"}


class GoogleCalendar:
    invites = True

    def __init__(self, google: Google, entry: Json, zone: tzinfo) -> None:
        self._google, self._zone, self._me = google, zone, own_addresses(google.settings)
        self._path = f"calendar/v3/calendars/{quote(entry['id'], safe='')}/events"
        self.key = f"google:{entry['id']}"
        self.name = str(entry.get("summaryOverride") or entry.get("summary", entry["id"]))
        self.writable = entry.get("accessRole") in ("owner", "writer")
        self.borrowed = entry.get("accessRole") != "owner"

    def between(self, start: datetime, end: datetime) -> list[Event]:
        # Google leaves out an event of no length at the very start, and has its own midnight.
        window = {"timeMin": (start - ONE_DAY).isoformat(), "timeMax": (end + ONE_DAY).isoformat()}
        items = self._google.pages(
            self._path, "items", **window, singleEvents=True, maxResults=LARGEST_PAGE
        )
        events = (self._event(item) for item in items if self._takes_place(item))
        return [event for event in events if event.overlaps(start, end, self._zone)]

    def get(self, key: str, occurrence: str) -> Event | None:
        with suppress(Gone):
            item = self._fetch(occurrence or key)
            if item.get("status") != "cancelled":
                return self._event(item)
        return None

    def create(self, event: Event) -> Json:
        body = _fields(Event("", date.min, date.min), event, [])
        body |= {"id": event.key, "transparency": "opaque" if event.busy else "transparent"}
        made = self._google.call("POST", self._path, params=_telling(event), json=body)
        return {"key": made["id"], "id": made["id"], "etag": made["etag"], "before": None}

    def change(self, old: Event, new: Event) -> Json:
        before = self._fetch(old.occurrence or old.key)
        body = _fields(old, new, before.get("attendees", []))
        return self.patch(before, body, _telling(new)) | {"key": old.key}

    def patch(self, before: Json, body: Json, telling: Json = UNTOLD) -> Json:
        after = self._google.call("PATCH", self._address(before["id"]), params=telling, json=body)
        # What a patch leaves out is kept, so what was not there must be named to be removed.
        was = {
            name: dict.fromkeys(value) | before[name]
            if isinstance(value, dict)
            else before.get(name)
            for name, value in body.items()
        }
        return {"id": before["id"], "etag": after["etag"], "before": was}

    def delete(self, event: Event) -> Json:
        return self.remove({"id": event.occurrence or event.key}, _telling(event)) | {
            "key": event.key
        }

    def remove(self, item: Json, telling: Json = UNTOLD) -> Json:
        self._google.call("DELETE", self._address(item["id"]), params=telling)
        return {"id": item["id"], "etag": None, "before": {"status": "confirmed"}}

    def family(self, uid: str) -> list[Json]:
        """The event with that iCalendar UID, and its occurrences that differ from the series."""
        items = self._google.pages(self._path, "items", iCalUID=uid)
        return [item for item in items if item.get("status") != "cancelled"]

    def occurrence(self, family: list[Json], original: When) -> Json | None:
        """The one that the series would have at that time."""
        found = [item for item in family if "originalStartTime" in item]
        for series in (item for item in family if "recurrence" in item):
            path = f"{self._address(series['id'])}/instances"
            exact = instant(original, self._zone) if isinstance(original, datetime) else original
            found += self._google.pages(path, "items", originalStart=exact.isoformat())
        return next((i for i in found if self.original_start(i) == instant(original, UTC)), None)

    def original_start(self, item: Json) -> datetime:
        return instant(self._when(item.get("originalStartTime") or item["start"]), UTC)

    def differences(self, item: Json | None, new: Event) -> Json:
        """In its texts and times, from what Google has."""
        old = self._event(item) if item else Event("", date.min, date.min)
        # Google adds words of its own to the invitations that it sends.
        notes = old.notes if item and old.notes and old.notes in new.notes else new.notes
        start, end = (self._in_named_zone(edge) for edge in (new.start, new.end))
        return _fields(old, replace(new, start=start, end=end, notes=notes, repeat=old.repeat), [])

    def adopt(self, body: Json, uid: str, organiser: str, original: When | None) -> Json:
        """Add a private copy of someone else's event."""
        body = body | {"iCalUID": uid, "organizer": {"email": organiser}}
        if original:
            body["originalStartTime"] = _edge(self._in_named_zone(original))
        made = self._google.call("POST", f"{self._path}/import", json=body)
        return {"id": made["id"], "etag": made["etag"], "before": None}

    def restore(self, ticket: Json) -> None:
        if ticket["etag"]:
            item = self._fetch(ticket["id"])
            if item["etag"] != ticket["etag"] or (not ticket["before"] and self._exceptions(item)):
                raise Problem(tr(CHANGED_SINCE))
        method = "PATCH" if ticket["before"] else "DELETE"
        self._google.call(method, self._address(ticket["id"]), json=ticket["before"])

    def _exceptions(self, item: Json) -> bool:
        """Each changed occurrence is an event of its own, which leaves the series' tag alone."""
        if "recurrence" not in item:
            return False
        family = self._google.pages(self._path, "items", iCalUID=item["iCalUID"], showDeleted=True)
        return any("recurringEventId" in member for member in family)

    def _in_named_zone(self, when: When) -> When:
        """Google knows zones only by their IANA names."""
        if (
            not isinstance(when, datetime)
            or getattr(when.tzinfo, "key", "") in available_timezones()
        ):
            return when
        local = when.replace(tzinfo=when.tzinfo or self._zone).astimezone(self._zone)
        return (
            local
            if when.utcoffset() in (None, local.utcoffset())
            else local.astimezone(ZoneInfo("UTC"))
        )

    def _is_me(self, who: Json) -> bool:
        return bool(who.get("self")) or who.get("email", "").lower() in self._me

    def _takes_place(self, item: Json) -> bool:
        mine = [who.get("responseStatus") for who in item.get("attendees", []) if self._is_me(who)]
        return not (
            item.get("status") == "cancelled"
            or item.get("eventType") == "workingLocation"
            or "declined" in mine
        )

    def _address(self, id: str) -> str:
        return f"{self._path}/{quote(id, safe='')}"

    def _fetch(self, id: str) -> Json:
        return self._google.call("GET", self._address(id))

    def _event(self, item: Json) -> Event:
        title, location, notes = (item.get(name, "") for name in TEXTS.values())
        rules = [line for line in item.get("recurrence", []) if line.startswith("RRULE:")]
        others = [who for who in item.get("attendees", []) if not self._is_me(who)]
        return Event(
            title,
            self._when(item["start"]),
            self._when(item["end"]),
            location or item.get("hangoutLink", ""),
            notes,
            repeat="".join(rules[:1]).removeprefix("RRULE:"),
            guests=tuple(who.get("email", "").lower() for who in others),
            busy=item.get("transparency") != "transparent",
            calendar=self.key,
            key=item.get("recurringEventId") or item["id"],
            occurrence=item["id"] if "recurringEventId" in item else "",
            uid=item.get("iCalUID", ""),
        )

    def _when(self, edge: Json) -> When:
        if edge.get("date"):
            return date.fromisoformat(edge["date"])
        zone = self._zone
        # Events that were imported can name a zone such as GMT+02:00.
        with suppress(KeyError, ValueError):
            zone = ZoneInfo(edge["timeZone"])
        return datetime.fromisoformat(edge["dateTime"]).astimezone(zone)


def calendars(ctx: Context) -> list[GoogleCalendar]:
    google = Google(Remote.of(ctx), "calendar")
    entries = google.remote.kept("Google's calendars", HOUR, lambda: shown(google))
    return [GoogleCalendar(google, entry, ctx.zone) for entry in entries]


def shown(google: Google) -> list[Json]:
    """The calendars that are ticked in Google Calendar, the owner's own first."""
    entries = google.pages("calendar/v3/users/me/calendarList", "items")
    ticked = [entry for entry in entries if entry.get("selected") or entry.get("primary")]
    return sorted(ticked, key=lambda entry: not entry.get("primary"))


def _telling(event: Event) -> Json:
    return {"sendUpdates": "all"} if event.guests else {}


def _fields(old: Event, new: Event, attendees: list[Json]) -> Json:
    body: Json = {
        n: getattr(new, f) for f, n in TEXTS.items() if getattr(new, f) != getattr(old, f)
    }
    if (new.start, new.end) != (old.start, old.end):
        body |= {"start": _edge(new.start), "end": _edge(new.end)}
    if new.repeat != old.repeat:
        body["recurrence"] = [f"RRULE:{new.repeat}"]
    if added := [{"email": guest} for guest in new.guests if guest not in old.guests]:
        body["attendees"] = attendees + added
    return body


def _edge(when: When) -> Json:
    if isinstance(when, datetime):
        return {"dateTime": when.isoformat(), "timeZone": str(when.tzinfo), "date": None}
    return {"date": when.isoformat(), "dateTime": None, "timeZone": None}
