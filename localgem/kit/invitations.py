"""Invitations and cancellations (iTIP, RFC 5546). Parsing blocks: use a thread.

Import this on first use: its libraries are slow to load.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from typing import Any

import icalendar

from localgem.errors import Problem
from localgem.kit.ical import DAMAGE, PRODUCT, address_of, every, occurrence_name, parse, unfolded
from localgem.language import tr, trn

LARGEST = 1_000_000
# Anyone can mail one, and these rules could take hours to expand.
TOO_OFTEN = re.compile(
    r"^(?:RRULE|EXRULE)\b.*(?:SECONDLY|MINUTELY|HOURLY|BY(?:SECOND|MINUTE|HOUR)=\d+,)"
    r"|^BEGIN:(?:STANDARD|DAYLIGHT)\n(?:(?!END:).*\n)*?RRULE\b(?!.*FREQ=YEARLY)",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class Invitation:
    text: str
    calendar: Any
    cancels: bool
    uid: str
    organiser: str
    # The whole event or series first if it is there, and then single occurrences.
    parts: list[Any]

    @classmethod
    def read(cls, content: bytes) -> "Invitation | None":
        """None for what is damaged, and for what asks nothing, such as a ticket or a reply."""
        with suppress(Problem, OverflowError, IndexError, *DAMAGE):
            text = unfolded(content, "The invitation") if len(content) <= LARGEST else ""
            if not text or TOO_OFTEN.search(text):
                return None
            calendar = parse(text)
            method = str(calendar["METHOD"]).upper()
            parts = sorted(calendar.events, key=lambda part: "RECURRENCE-ID" in part)
            [uid] = {str(part["UID"]) for part in parts}
            found = cls(
                text, calendar, method == "CANCEL", uid, address_of(parts[0]["ORGANIZER"]), parts
            )
            timed = found.cancels or all(part.end >= part.start for part in parts)
            return found if method in ("REQUEST", "CANCEL") and timed and found.versions else None
        return None

    @property
    def title(self) -> str:
        return " ".join(str(self.parts[0].get("SUMMARY", "")).split()) or tr("(no title)")

    @property
    def is_whole(self) -> bool:
        return "RECURRENCE-ID" not in self.parts[0]

    @property
    def reach(self) -> str:
        """How much of a series it is about, in words. Empty if all of it."""
        if self.is_whole:
            return ""
        if others := len(self.parts[1:]):
            return trn("and {n:,} other date", "and {n:,} other dates", others)
        return tr("and all later dates") if is_onwards(self.parts[0]) else tr("that date only")

    @property
    def attendees(self) -> list[str]:
        return [address_of(who) for who in every(self.parts[0], "ATTENDEE")]

    @property
    def versions(self) -> dict[str, list[int]]:
        """Each part's SEQUENCE and DTSTAMP, which put its messages in order."""
        return {
            occurrence_name(part): [
                int(part.get("SEQUENCE", 0)),
                int(timestamp(part["DTSTAMP"].dt, UTC)) if "DTSTAMP" in part else 0,
            ]
            for part in self.parts
        }

    def reply(self, attendee: str, status: str) -> bytes:
        """An answer for a series covers its occurrences. Times are in UTC, so it needs no zones."""
        reply = icalendar.Calendar()
        reply.update({"VERSION": "2.0", "PRODID": PRODUCT, "METHOD": "REPLY"})
        for part in self.parts[:1] if self.is_whole else self.parts:
            answer = icalendar.Event()
            answer.add("UID", self.uid)
            answer.add("SEQUENCE", int(part.get("SEQUENCE", 0)))
            answer.add("DTSTAMP", datetime.now(UTC).replace(microsecond=0))
            answer.add("ORGANIZER", f"mailto:{self.organiser}")
            answer.add("ATTENDEE", f"mailto:{attendee}", {"PARTSTAT": status})
            answer.add("SUMMARY", self.title)
            answer.add("DTSTART", _in_utc(part.start))
            answer.add("DTEND", _in_utc(part.end))
            if which := part.get("RECURRENCE-ID"):
                reach = {name: value for name, value in which.params.items() if name == "RANGE"}
                answer.add("RECURRENCE-ID", _in_utc(which.dt), reach)
            reply.add_component(answer)
        return bytes(reply.to_ical())


def is_onwards(part: Any) -> bool:
    return str(part["RECURRENCE-ID"].params.get("RANGE")).upper() == "THISANDFUTURE"


def timestamp(when: date, zone: tzinfo) -> float:
    """A day, or a time with no zone of its own, counts in this one."""
    exact = when if isinstance(when, datetime) else datetime.combine(when, datetime.min.time())
    return exact.replace(tzinfo=exact.tzinfo or zone).timestamp()


def _in_utc(when: date) -> date:
    return when.astimezone(UTC) if isinstance(when, datetime) and when.tzinfo else when
