"""Times, sizes and counts as the owner reads them."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, tzinfo

from localgem.language import in_twelve_hours, joined, localised, number, phrase, tr, trc, trn

MINUTE, HOUR, DAY = 60, 3600, 86400
# CLDR's name for each choice of a date's parts, and its English.
DATE_FORMS = {
    "yMMMEd": "{0:%a} {0.day} {0:%b %Y}",
    "MMMEd": "{0:%a} {0.day} {0:%b}",
    "yMMMd": "{0.day} {0:%b %Y}",
    "MMMd": "{0.day} {0:%b}",
    "MMMMEd": "{0:%A} {0.day} {0:%B}",
    "MMMMd": "{0.day} {0:%B}",
    "Ed": "{0:%a} {0.day}",
    "yMMM": "{0:%b %Y}",
    "yMMMM": "{0:%B %Y}",
    "LLLL": "{0:%B}",
    "LLL": "{0:%b}",
    "EEEE": "{0:%A}",
    "E": "{0:%a}",
}


def dated(day: date, parts: str = "yMMMEd") -> str:
    """For example `Tue 5 Jan 2027`. `parts` is one of `DATE_FORMS`."""

    def translate(code: str) -> str:
        from babel.dates import format_date, format_skeleton

        if len(set(parts)) == 1:
            return format_date(day, parts, code)
        return format_skeleton(parts, datetime.combine(day, time()), locale=code)

    return localised(DATE_FORMS[parts].format(day), translate)


def clock(at: datetime | time) -> str:
    """`18:00`, or `6 PM` for someone who reads it that way."""
    if not in_twelve_hours():
        return f"{at:%H:%M}"
    digits = f"{at.hour % 12 or 12}:{at:%M}".removesuffix(":00")
    return phrase(f"{digits} {'AM' if at.hour < 12 else 'PM'}", f"{at:%H:%M}")


def moment(timestamp: float, zone: tzinfo) -> str:
    """For example `Tue 5 Jan 2027, 18:00`."""
    local = datetime.fromtimestamp(timestamp, zone)
    return dated(local) + ", " + clock(local)


def listed(parts: Iterable[str]) -> str:
    """For example `milk, eggs and tea`."""
    *others, last = list(parts) or [""]
    return tr("{others} and {last}", others=joined(", ", others), last=last) if others else last


def titled(name: str) -> str:
    """A skill's name at the start of a line. One with no vowel is spelt out, as SMS is."""
    return tr(name.capitalize() if set(name) & set("aeiouy") else name.upper())


def named(name: str) -> str:
    """A skill's name within a line."""
    return localised(name, lambda _: titled(name))


def action_title(skill: str, action: str) -> str:
    """For a call that has no words of its own, such as `Files: read`."""
    return titled(skill) + ": " + tr(action.replace("_", " "))


def parameter_title(skill: str, name: str) -> str:
    # The keys of any other skill are secrets.
    is_pressed = (skill, name) == ("desktop", "keys")
    return trc("keyboard", "keys") if is_pressed else tr(name.replace("_", " "))


def count(amount: int, noun: str) -> str:
    """The noun must be written out in the call, or else it stays English."""
    one = "{n:,} " + noun.replace("{", "{{").replace("}", "}}")
    return trn(one, one + "s", amount)


def duration(seconds: float) -> str:
    def fills(unit: int) -> bool:
        return seconds >= 1.5 * unit or seconds == unit

    if fills(DAY):
        return count(round(seconds / DAY), "day")
    if fills(HOUR):
        return count(round(seconds / HOUR), "hour")
    if fills(MINUTE):
        return count(round(seconds / MINUTE), "minute")
    return count(round(max(seconds, 0)), "second")


def size(byte_count: int) -> str:
    for unit, name in ((10**9, tr("GB")), (10**6, tr("MB")), (10**3, tr("kB"))):
        if byte_count >= unit:
            return number(round(byte_count / unit, 1), "g") + " " + name
    return count(byte_count, "byte")


def dollars(amount: float) -> str:
    return tr("${amount}", amount=number(amount, ".4f" if 0 < amount < 0.01 else ".2f"))


def shorten(text: str, limit: int = 80) -> str:
    """One line of at most `limit` characters."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def spelt(value: object, *, inner: bool = False) -> str:
    """A JSON value in plain words."""
    if isinstance(value, bool):
        return tr("yes") if value else tr("no")
    if isinstance(value, list):
        text = joined(", ", (spelt(each, inner=True) for each in value))
    elif isinstance(value, dict):
        text = ", ".join(f"{key}: {spelt(each, inner=True)}" for key, each in value.items())
    else:
        return f"“{value}”" if inner and isinstance(value, str) else str(value)
    return f"({text})" if inner else text


def cell_in_words(value: object) -> str:
    """A table's value, with a number or an ISO day or month as the language writes it."""
    if isinstance(value, float):
        return number(value, ".15g")
    text = str(value)
    # 2010-11 may be a season.
    if re.fullmatch(r"\d{4}-\d\d", text) and int(text[2:4]) + 1 == int(text[5:]):
        return text
    if iso := re.fullmatch(r"(\d{4}-\d\d)(-\d\d)?((?<=-\d\d)[ T]\d\d:[\d:]+)?", text):
        with suppress(ValueError):
            day = dated(
                date.fromisoformat(iso[1] + (iso[2] or "-01")), "yMMMd" if iso[2] else "yMMM"
            )
            return localised(text, lambda _: f"{day} {(iso[3] or '')[1:]}".strip())
    return text


def loosely(text: str) -> str:
    """People leave out capitals and accents."""
    apart = unicodedata.normalize("NFD", text.strip().casefold())
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", apart))
