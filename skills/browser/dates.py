"""Dates as forms write them, and as a routine keeps them: counted from the day of its run."""

import re
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

from localgem.kit.formatting import count
from localgem.kit.language import tr, tr_later

ISO = "%Y-%m-%d"
# %e and %o are the day and the month with no zero before them.
FORMATS = (
    *(ISO, "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%e/%o/%Y", "%o/%e/%Y", "%e.%o.%Y", "%e %B %Y", "%B %e, %Y", "%e %b %Y", "%b %e, %Y"),
)
# A date further off than this, such as a birthday, has nothing to do with the run.
NEAR = 62
# So many days from the run, or the first or last day of the month so many months from it.
RELATIVE = re.compile(r"\{\{(day|first|last)([+-]\d{1,3}):([^{}]+)\}\}")
IN_WORDS = {
    "day": (
        tr_later("({span} before the run)"),
        tr_later("(the day of the run)"),
        tr_later("({span} after the run)"),
    ),
    "first": (
        tr_later("(the first day of the month {span} before the run)"),
        tr_later("(the first day of the month of the run)"),
        tr_later("(the first day of the month {span} after the run)"),
    ),
    "last": (
        tr_later("(the last day of the month {span} before the run)"),
        tr_later("(the last day of the month of the run)"),
        tr_later("(the last day of the month {span} after the run)"),
    ),
}
DAYS_AWAY = {"yesterday": -1, "today": 0, "tomorrow": 1}
_PLACEHOLDERS = {"yyyy": "%Y", "jjjj": "%Y", "aaaa": "%Y", "mm": "%m", "dd": "%d", "tt": "%d"}


def from_iso(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if re.fullmatch(r"\d{4}-\d\d-\d\d", text) else None
    except ValueError:
        return None


def written(day: date, pattern: str) -> str:
    return day.strftime(pattern.replace("%e", str(day.day)).replace("%o", str(day.month)))


def pattern_of(placeholder: str) -> str:
    """The format that a field asks for, as in dd/mm/yyyy, or else ISO."""
    found = re.search(r"(?:(?:yyyy|jjjj|aaaa|mm|dd|tt|jj)[ ./-]?){3}", placeholder.lower())
    if not found:
        return ISO
    return re.sub("[a-z]+", lambda part: _PLACEHOLDERS.get(part[0], "%d"), found[0].strip())


def shows(text: str, day: date) -> bool:
    """Whether a field's text is that day, in any order of its parts."""
    numbers = [int(number) for number in re.findall(r"\d{1,4}", text)[:3]]
    named = day.strftime("%b").lower() in text.lower()
    parts = [day.day] if named else [day.day, day.month]
    years = (day.year, day.year % 100)
    return any(sorted(numbers[: len(parts) + 1]) == sorted([*parts, year]) for year in years)


def relative(text: str, today: date) -> str:
    """The text with its dates near today counted from today. 02/01 is the nearer of two days."""
    for away in sorted(range(-NEAR, NEAR + 1), key=abs) if re.search(r"\d{4}", text) else ():
        day = today + timedelta(away)
        months = (day.year - today.year) * 12 + day.month - today.month
        code = f"day{away:+}"
        if away and day.day == 1 and away not in (-1, 1):
            code = f"first{months:+}"
        elif (day + timedelta(1)).day == 1 and abs(away) > 1:
            code = f"last{months:+}"
        for pattern in FORMATS:
            if (shown := written(day, pattern)) in text:
                text = re.sub(
                    rf"(?<!\d){re.escape(shown)}(?!\d)", f"{{{{{code}:{pattern}}}}}", text
                )
    return text


def on(today: date, text: str) -> str:
    """The text with its dates as they are for a run on that day."""

    def actual(found: re.Match[str]) -> str:
        away = int(found[2])
        if found[1] == "day":
            return written(today + timedelta(away), found[3])
        end = 1 if found[1] == "first" else 31
        return written(today + relativedelta(months=away, day=end), found[3])

    return RELATIVE.sub(actual, text)


def in_words(text: str) -> str:
    def words(found: re.Match[str]) -> str:
        away, (before, same, after) = int(found[2]), IN_WORDS[found[1]]
        span = count(abs(away), "day") if found[1] == "day" else count(abs(away), "month")
        return tr(before if away < 0 else after if away else same, span=span)

    return RELATIVE.sub(words, text)


def in_place_of(kept: str, given: str) -> str:
    """A value for a step. If both are dates, it is written the way that the step writes one."""
    if not (found := RELATIVE.fullmatch(kept)):
        return given
    if (word := given.strip().lower()) in DAYS_AWAY:
        return f"{{{{day{DAYS_AWAY[word]:+}:{found[3]}}}}}"
    return written(day, found[3]) if (day := from_iso(word)) else given
