"""The days that a query speaks of."""

import re
from datetime import date, datetime, timedelta

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
# The most exact come first. A month alone needs a word like "in", because May is also a verb.
SPELLINGS = [
    re.compile(spelling, re.IGNORECASE)
    for spelling in (
        rf"\b{_YEAR}-(?P<month>\d\d)(?:-{_DAY})?",
        rf"\b{_DAY}\s+(?:of\s+)?{_MONTH}(?:[,\s]+{_YEAR})?",
        rf"\b{_MONTH}\s+{_DAY}(?:[,\s]+{_YEAR})?",
        rf"\b{_MONTH}[,\s]+{_YEAR}",
        rf"\b(?:in|during|last|of|early|late|mid)[\s-]+{_MONTH}",
        rf"\b(?:in|during|of)\s+{_YEAR}",
    )
]
# How many days ago each begins and ends, loosely, as people use them.
RECENT = {
    "today": (0, 0),
    "yesterday": (1, 1),
    "this week": (7, 0),
    "last week": (14, 3),
    "this month": (31, 0),
    "last month": (62, 14),
}


def period(query: str, today: date, newest: datetime) -> tuple[date, date] | None:
    """The first and last day. With no year, it is the latest that `newest` allows."""
    for spelling in SPELLINGS:
        if found := spelling.search(query):
            try:
                return _days(found.groupdict(), newest.date())
            except ValueError:
                return None
    for words, (first, last) in RECENT.items():
        if words in query.lower():
            return today - timedelta(first), today - timedelta(last)
    return None


def _days(parts: dict[str, str | None], newest: date) -> tuple[date, date]:
    year, name, day = int(parts.get("year") or 0), parts.get("month"), int(parts.get("day") or 0)
    if not name:
        return date(year, 1, 1), date(year, 12, 31)
    month = int(name) if name.isdigit() else MONTHS.index(name[:3].lower()) + 1
    first = date(year or newest.year - (month > newest.month), month, day or 1)
    return first, first if day else (first + timedelta(31)).replace(day=1) - timedelta(1)
