"""Birthdays, and when it is time to get in touch."""

import calendar
import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta

from localgem.kit.formatting import dated
from localgem.kit.language import tr, trn
from localgem.skill import Problem

from .tables import Person

BIRTHDAY = re.compile(r"(?:(\d{4})-?|--)?(\d\d)-?(\d\d)(?:T.*)?")
LEAP_YEAR = 2000
# Apple's address book writes this for a year that is not known.
NO_YEAR = "1604"
# Someone who is overdue is named again after this many days, and not every morning.
NUDGE_AGAIN = 7


def parse_birthday(text: str) -> str:
    try:
        if not (match := BIRTHDAY.fullmatch(text.strip())):
            raise ValueError(text)
        year = None if match[1] in ("0000", NO_YEAR) else match[1]
        day = date(int(year or LEAP_YEAR), int(match[2]), int(match[3]))
    except ValueError as error:
        raise Problem(
            tr("“{text}” is not a birthday. Write YYYY-MM-DD, or MM-DD.", text=text)
        ) from error
    # A day's grace, for a birth in a zone that is ahead of UTC.
    if day > datetime.now(UTC).date() + timedelta(1):
        raise Problem(
            tr("“{text}” is in the future. Give the year of birth, or only MM-DD.", text=text)
        )
    return day.isoformat() if year else f"{day:%m-%d}"


def spell_birthday(birthday: str) -> str:
    born = birthday[:-6]
    return dated(
        date.fromisoformat(f"{born or LEAP_YEAR}-{birthday[-5:]}"), "yMMMd" if born else "MMMd"
    )


def occasions(person: Person, today: date, days: int) -> Iterator[dict[str, str]]:
    def occasion(kind: str, key: date, day: date, text: str) -> dict[str, str]:
        return {
            "key": f"{kind}:{person.id}:{key}",
            "name": person.name,
            "kind": kind,
            "date": day.isoformat(),
            "text": text,
        }

    if person.birthday and ((day := _next_birthday(person.birthday, today)) - today).days <= days:
        yield occasion("birthday", day, day, _birthday_on(person, day, today))
    if person.touch_days:
        since = date.fromisoformat(person.last_contact or person.touch_since)
        due = since + timedelta(person.touch_days)
        if (due - today).days <= days:
            overdue = max(0, (today - due).days)
            key = due + timedelta(overdue - overdue % max(NUDGE_AGAIN, person.touch_days))
            text = trn(
                "Get in touch with {name}: you wanted to every {n:,} day.",
                "Get in touch with {name}: you wanted to every {n:,} days.",
                person.touch_days,
                name=person.name,
            )
            if person.last_contact:
                text = trn(
                    "Get in touch with {name}: you last did {n:,} day ago.",
                    "Get in touch with {name}: you last did {n:,} days ago.",
                    (today - since).days,
                    name=person.name,
                )
            yield occasion("keep in touch", key, max(due, today), text)


def _birthday_on(person: Person, day: date, today: date) -> str:
    name, when = person.name, dated(day, "MMMEd")
    if not (born := person.birthday[:-6]):
        if day == today:
            return tr("{name}'s birthday is today.", name=name)
        return tr("{name}'s birthday is on {day}.", name=name, day=when)
    age = day.year - int(born)
    if day == today:
        return trn("{name} turns {n} today.", "{name} turns {n} today.", age, name=name)
    return trn("{name} turns {n} on {day}.", "{name} turns {n} on {day}.", age, name=name, day=when)


def _next_birthday(birthday: str, today: date) -> date:
    month, day = map(int, birthday[-5:].split("-"))
    # 29 February falls on the 28th in other years.
    days = (
        date(year, month, min(day, calendar.monthrange(year, month)[1]))
        for year in (today.year, today.year + 1)
    )
    return next(day for day in days if day >= today)
