"""Repeat rules (RRULE, RFC 5545): checked, and put into words."""

import re
from collections.abc import Iterable
from datetime import datetime, time

from localgem.errors import Problem
from localgem.formatting import clock, dated, listed
from localgem.language import english, joined, localised, tr, tr_later, trc, trn

Rule = dict[str, str]

UNITS = {
    "MINUTELY": "minute",
    "HOURLY": "hour",
    "DAILY": "day",
    "WEEKLY": "week",
    "MONTHLY": "month",
    "YEARLY": "year",
}
# Translators: days and months take the form that follows "every" and "in".
DAYS = {
    "MO": tr_later("Mon"),
    "TU": tr_later("Tue"),
    "WE": tr_later("Wed"),
    "TH": tr_later("Thu"),
    "FR": tr_later("Fri"),
    "SA": tr_later("Sat"),
    "SU": tr_later("Sun"),
}
WEEKDAYS = "MO,TU,WE,TH,FR"
MONTHS = (
    tr_later("Jan"),
    tr_later("Feb"),
    tr_later("Mar"),
    tr_later("Apr"),
    tr_later("May"),
    tr_later("Jun"),
    tr_later("Jul"),
    tr_later("Aug"),
    tr_later("Sep"),
    tr_later("Oct"),
    tr_later("Nov"),
    tr_later("Dec"),
)
ORDINALS = {
    1: tr_later("1st"),
    2: tr_later("2nd"),
    3: tr_later("3rd"),
    -1: tr_later("last"),
    -2: tr_later("2nd last"),
}
MOST_TIMES_NAMED = 6
EXAMPLE = tr_later("Give an RRULE such as FREQ=WEEKLY;BYDAY=MO,TH or FREQ=HOURLY;INTERVAL=2.")

_DAY, _MONTH_DAY = "|".join(DAYS), r"-?(0?[1-9]|[12]\d|3[01])"
SINGLE = {
    "FREQ": "|".join(UNITS),
    "INTERVAL": r"[1-9]\d{0,3}",
    "COUNT": r"[1-9]\d{0,3}",
    "UNTIL": r"\d{8}(T\d{6}Z?)?",
    "WKST": _DAY,
    "BYSETPOS": _MONTH_DAY,
}
LISTS = {
    "BYMONTH": r"0?[1-9]|1[0-2]",
    "BYMONTHDAY": _MONTH_DAY,
    "BYDAY": rf"([-+]?[1-5])?({_DAY})",
    "BYHOUR": r"[01]?\d|2[0-3]",
    "BYMINUTE": r"[0-5]?\d",
}


def parse(text: str) -> Rule:
    spelt = re.sub(r"\s", "", text.upper()).removeprefix("RRULE:")
    pairs = [part.partition("=") for part in spelt.split(";") if part]
    rule = {"FREQ": spelt} if spelt in UNITS else {name: value for name, _, value in pairs}
    if not rule.get("BYSECOND", "").strip("0"):
        rule.pop("BYSECOND", None)
    if "UNTIL" in rule:
        rule["UNTIL"] = re.sub("[-:]", "", rule["UNTIL"])
    for name, value in rule.items():
        pattern = SINGLE.get(name) or LISTS.get(name)
        values = value.split(",") if name in LISTS else [value]
        if not pattern or not all(re.fullmatch(pattern, each, re.ASCII) for each in values):
            raise Problem(
                tr(
                    "I can't repeat by “{part}”. {example}",
                    part=f"{name}={value}" if value else name,
                    example=tr(EXAMPLE),
                )
            )
    if "FREQ" not in rule or len(pairs) > len({name for name, _, _ in pairs}):
        raise Problem(
            tr("A repeat needs a FREQ, and each of its parts once. {example}", example=tr(EXAMPLE))
        )
    by_month = rule.keys() & {"BYMONTHDAY", "BYSETPOS"} or re.search(r"\d", rule.get("BYDAY", ""))
    if by_month and rule["FREQ"] not in ("MONTHLY", "YEARLY"):
        raise Problem(tr("A day of the month needs FREQ=MONTHLY or FREQ=YEARLY."))
    return rule


def spell(rule: Rule) -> str:
    return ";".join(f"{name}={value}" for name, value in rule.items())


def describe(rule: Rule, *, or_last_day: bool = False) -> str:
    """For example `every 2 weeks on Mon, Thu at 09:00`. The COUNT is left to the caller."""
    interval, unit = int(rule.get("INTERVAL", 1)), UNITS[rule["FREQ"]]
    words, days = [_every(interval, unit)], rule.get("BYDAY", "")
    if days and interval == 1 and unit in ("day", "week"):
        words = [
            tr("every weekday")
            if days == WEEKDAYS
            else tr("every {weekdays}", weekdays=_days(days))
        ]
    elif days:
        words.append(
            tr("on weekdays") if days == WEEKDAYS else tr("on {weekdays}", weekdays=_days(days))
        )
    if (dates := _numbers(rule, "BYMONTHDAY")) == [-1]:
        words.append(tr("on the last day"))
    elif dates:
        in_order = sorted(dates, key=lambda n: n < 0)
        words.append(tr("on the {nth} day", nth=_series(map(_day_of_month, in_order))))
    if or_last_day:
        words.append(tr("(or the last)"))
    if months := _numbers(rule, "BYMONTH"):
        words.append(tr("in {months}", months=_series(tr(MONTHS[n - 1]) for n in months)))
    words.append(_times(_numbers(rule, "BYHOUR"), _numbers(rule, "BYMINUTE"), unit))
    if "BYSETPOS" in rule:
        words.append(tr("(only the {nth} of them)", nth=_ordinal(int(rule["BYSETPOS"]))))
    if "UNTIL" in rule:
        end = datetime.fromisoformat(rule["UNTIL"])
        hour = "" if (end.hour, end.minute) == (23, 59) else ", " + clock(end)
        words.append(tr("until {date}", date=dated(end, "yMMMd") + hour))
    return joined(" ", filter(None, words))


def _every(n: int, unit: str) -> str:
    once, several = {
        "minute": (tr("every minute"), trn("every {n} minute", "every {n} minutes", n)),
        "hour": (tr("every hour"), trn("every {n} hour", "every {n} hours", n)),
        "day": (tr("every day"), trn("every {n} day", "every {n} days", n)),
        "week": (tr("every week"), trn("every {n} week", "every {n} weeks", n)),
        "month": (tr("every month"), trn("every {n} month", "every {n} months", n)),
        "year": (tr("every year"), trn("every {n} year", "every {n} years", n)),
    }[unit]
    return once if n == 1 else several


def _numbers(rule: Rule, name: str) -> list[int]:
    return sorted({int(number) for number in rule.get(name, "").split(",") if number})


def _days(days: str) -> str:
    return _series(map(_day, days.split(",")))


def _series(parts: Iterable[str]) -> str:
    """English can do without the "and", since its words are short."""
    parts = list(parts)
    return localised(english(joined(", ", parts)), lambda _: listed(parts))


def _day(day: str) -> str:
    weekday = tr(DAYS[day[-2:]])
    if day[:-2] == "-1":
        return tr("the last {weekday}", weekday=weekday)
    if day[:-2]:
        return tr("the {nth} {weekday}", nth=_ordinal(int(day[:-2])), weekday=weekday)
    return weekday


def _ordinal(n: int) -> str:
    if n in ORDINALS:
        return tr(ORDINALS[n])
    if n < 0:
        return tr("{nth} last", nth=_ordinal(-n))
    endings = {1: "st", 2: "nd", 3: "rd"} if n // 10 != 1 else {}
    return localised(f"{n}{endings.get(n % 10, 'th')}", lambda _: tr("{n}th", n=n))


def _day_of_month(n: int) -> str:
    """Most languages count these, and do not rank them."""
    ranked = _ordinal(n)
    if n < 0:
        return ranked
    return localised(english(ranked), lambda _: trc("day of the month", "{n}th", n=n))


def _times(hours: list[int], minutes: list[int], unit: str) -> str:
    if unit not in ("minute", "hour") and 0 < len(hours) * len(minutes) <= MOST_TIMES_NAMED:
        times = joined(", ", (clock(time(hour, minute)) for hour in hours for minute in minutes))
        return tr("at {time}", time=times)
    past = ", ".join(f":{minute:02}" for minute in minutes)
    words = [tr("at {minutes_past}", minutes_past=past)] if minutes else []
    if len(hours) > 1 and hours == list(range(hours[0], hours[-1] + 1)):
        start, end = clock(time(hours[0])), clock(time(hours[-1], 59))
        words.append(tr("from {start_time} to {end_time}", start_time=start, end_time=end))
    elif hours:
        words.append(tr("in the hours {hours}", hours=", ".join(f"{hour:02}" for hour in hours)))
    return joined(" ", words)
