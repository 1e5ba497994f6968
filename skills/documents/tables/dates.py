"""Dates as people write them, each with every way that it could be meant."""

import re
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

# How the names begin in English, German, French, Spanish, Italian, Portuguese, Dutch and Russian.
MONTHS = (
    *("jan|jän|ene|gen|янв", "feb|f[eé]v|фев", "mar|mär|maa|mrt|mrz|мар", "apr|avr|abr|апр"),
    *("ma[yig]|mei|ма[йя]", "jun|juin|giu|июн", "jul|juil|lug|июл", "aug|ao[uû]|ago|авг"),
    *("sep|set|сен", "o[ck]t|ott|out|окт", "nov|ноя", "de[cz]|déc|dic|дек"),
)
CLOCK = re.compile(
    r"(?:[ ,T]+| at )(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s?(?:([ap])\.?m\.?)?"
    r" ?(?:Z|UTC|GMT|(?-i:[A-Z]{2,3}T))? ?(?:[-+]\d\d:?(?:\d\d)?)?$",
    re.IGNORECASE,
)
YEAR, NAME, DAY = (
    r"(?P<y>\d{4}|\d\d)",
    r"(?P<m>[^\W\d]{3,10})\.?",
    r"(?P<d>\d\d?)(?:st|nd|rd|th|er)?",
)
WEEKDAY = r"(?:[^\W\d]{2,10}\.?,? )?"
CERTAIN = [
    re.compile(r"(?P<y>\d{4})(?:[-/年]|\. ?)(?P<m>\d\d?)(?:[-/月]|\. ?)(?P<d>\d\d?)[日.]?"),
    re.compile(rf"{WEEKDAY}{DAY}\.?(?: de | of |[-/ ])?{NAME},?(?: de |[-/ ])?{YEAR}(?: г\.)?"),
    re.compile(rf"{WEEKDAY}{NAME}[-/ ]{DAY},?[-/ ]{YEAR}"),
    re.compile(rf"(?P<y>\d{{4}})[-/ ]{NAME}[-/ ]{DAY}"),
]
EITHER_WAY = re.compile(rf"{WEEKDAY}(\d\d?)([-/.]) ?(\d\d?)\2 ?{YEAR}")


class Day(NamedTuple):
    # ISO text if the day comes first, and if the month does. None where that cannot be.
    dmy: str | None
    mdy: str | None


@lru_cache(maxsize=50_000)
def day(text: str) -> Day | None:
    """A time of day is kept as it was written, without its zone."""
    if not 6 <= len(text) <= 60:
        return None
    clock = ""
    if found := CLOCK.search(text):
        hour = int(found[1]) % 12 + 12 * (found[4] in "pP") if found[4] else int(found[1])
        try:
            clock = f" {time(hour, int(found[2]), int(found[3] or 0))}".removesuffix(" 00:00:00")
        except ValueError:
            return None
        text = text[: found.start()]
    if found := EITHER_WAY.fullmatch(text):
        first, _, second, year = found.groups()
        both = Day(_iso(year, second, first, clock), _iso(year, first, second, clock))
        return both if any(both) else None
    for pattern in CERTAIN:
        found = pattern.fullmatch(text)
        if found and (iso := _iso(found["y"], found["m"], found["d"], clock)):
            return Day(iso, iso)
    return None


def from_serial(text: str) -> str | None:
    """From a spreadsheet's count of days, for the years 1954 to 2091."""
    if not re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", text):
        return None
    seconds = round(float(text.replace(",", ".")) * 86400)
    return str(datetime.combine(date(1899, 12, 30), time()) + timedelta(seconds=seconds))


def _iso(year: str, month: str, day_of_month: str, clock: str) -> str | None:
    named = (n for n, starts in enumerate(MONTHS, 1) if re.match(starts, month, re.IGNORECASE))
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        number = int(month) if month.isdecimal() else next(named, 0)
        return f"{date(century + int(year), number, int(day_of_month))}{clock}"
    except ValueError:
        return None
