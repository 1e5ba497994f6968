"""Repeat rules (RRULE, RFC 5545): checked, and put into words."""

import re
from datetime import datetime

from localgem.errors import Problem
from localgem.language import tr

Rule = dict[str, str]

UNITS = {
    "MINUTELY": "minute",
    "HOURLY": "hour",
    "DAILY": "day",
    "WEEKLY": "week",
    "MONTHLY": "month",
    "YEARLY": "year",
}
DAYS = {"MO": "Mon", "TU": "Tue", "WE": "Wed", "TH": "Thu", "FR": "Fri", "SA": "Sat", "SU": "Sun"}
WEEKDAYS = "MO,TU,WE,TH,FR"
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
MOST_TIMES_NAMED = 6
EXAMPLE = "Give an RRULE such as FREQ=WEEKLY;BYDAY=MO,TH or FREQ=HOURLY;INTERVAL=2."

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
                    "I can't repeat by “{name}{value}{value2}”. {example}",
                    name=name,
                    value="=" if value else "",
                    value2=value,
                    example=EXAMPLE,
                )
            )
    if "FREQ" not in rule or len(pairs) > len({name for name, _, _ in pairs}):
        raise Problem(
            tr("A repeat needs a FREQ, and each of its parts once. {example}", example=EXAMPLE)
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
    words = [f"every {unit}" if interval == 1 else f"every {interval} {unit}s"]
    days = rule.get("BYDAY", "")
    if days and interval == 1 and unit in ("day", "week"):
        words = [f"every {'weekday' if days == WEEKDAYS else _days(days)}"]
    elif days:
        words.append(f"on {'weekdays' if days == WEEKDAYS else _days(days)}")
    if dates := _numbers(rule, "BYMONTHDAY"):
        words.append(f"on the {', '.join(map(_ordinal, dates))} day")
    if or_last_day:
        words.append("(or the last)")
    if months := _numbers(rule, "BYMONTH"):
        words.append(f"in {', '.join(MONTHS[month - 1] for month in months)}")
    words.append(_times(_numbers(rule, "BYHOUR"), _numbers(rule, "BYMINUTE"), unit))
    if "BYSETPOS" in rule:
        words.append(f"(only the {_ordinal(int(rule['BYSETPOS']))} of them)")
    if "UNTIL" in rule:
        end = datetime.fromisoformat(rule["UNTIL"])
        words.append(f"until {end.day} {end:%b %Y, %H:%M}".removesuffix(", 23:59"))
    return " ".join(filter(None, words))


def _numbers(rule: Rule, name: str) -> list[int]:
    return sorted({int(number) for number in rule.get(name, "").split(",") if number})


def _days(days: str) -> str:
    return ", ".join(
        f"the {_ordinal(int(day[:-2]))} {DAYS[day[-2:]]}" if day[:-2] else DAYS[day]
        for day in days.split(",")
    )


def _ordinal(number: int) -> str:
    if number < 0:
        return "last" if number == -1 else f"{_ordinal(-number)} last"
    endings = {1: "st", 2: "nd", 3: "rd"} if number // 10 != 1 else {}
    return f"{number}{endings.get(number % 10, 'th')}"


def _times(hours: list[int], minutes: list[int], unit: str) -> str:
    if unit not in ("minute", "hour") and 0 < len(hours) * len(minutes) <= MOST_TIMES_NAMED:
        return "at " + ", ".join(f"{hour:02}:{minute:02}" for hour in hours for minute in minutes)
    words = [f"at {', '.join(f':{minute:02}' for minute in minutes)}"] if minutes else []
    if len(hours) > 1 and hours == list(range(hours[0], hours[-1] + 1)):
        words.append(f"from {hours[0]:02}:00 to {hours[-1]:02}:59")
    elif hours:
        words.append(f"in the hours {', '.join(f'{hour:02}' for hour in hours)}")
    return " ".join(words)
