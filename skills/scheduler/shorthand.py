"""The words after /remind, read with no model. What is unclear is refused, never guessed."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from localgem.kit.repeats import DAYS, WEEKDAYS
from localgem.skill import Problem

USAGE = (
    "Say when, then what: /remind 20m stretch, /remind 18:00 call Sam, /remind tomorrow 9am bins, "
    "/remind 2030-05-01 9:30 visa or /remind every weekday 8:00 pills."
)
MINUTES = {"s": 1 / 60, "m": 1, "h": 60, "d": 24 * 60, "w": 7 * 24 * 60}
USUAL_TIME = time(9)

_UNIT = r"s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?"
_AMOUNT = rf"(\d{{1,4}}(?:[.,]\d\d?)?)\s*({_UNIT})(?![^\W\d])"
_TIME = r"(\d\d?)(?:[:.](\d\d))?\s*([ap]m)?"
_DAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?"
_WHICH_DAY = (
    rf"every\s+(?P<every>day|weekday|{_DAY})"
    rf"|(?:on\s+)?(?P<day>today|tomorrow|{_DAY}|\d{{4}}-\d\d-\d\d)"
)
FLAGS = re.IGNORECASE | re.DOTALL
# A wait's parts go from large to small, so "5m 30 min run" is a run of 30 minutes.
_WAIT = "".join(rf"(?:\s*(?=[\d.,]+\s*{unit}){_AMOUNT})?+" for unit in "wdhms")
WAIT = re.compile(rf"(?:in\s+|(?P<every>every)\s+)?(?=\d)(?P<span>{_WAIT})[\s,]+", FLAGS)
DAY = re.compile(rf"(?:{_WHICH_DAY})(?:[\s,]+|\Z)", FLAGS)
TIME = re.compile(r"(?:at\s+)?((?>\d\d?(?:[:.]\d\d)?(?:\s*[ap]m\b)?))(?:[\s,]+|\Z)", FLAGS)
# More about when, in words that are not read here.
UNREAD = re.compile(
    r"(at\s+)?(\d+[:h.]\d|noon|midnight)|at\s+\d|(in the |at )?(morning|afternoon|evening|night)\b",
    FLAGS,
)
# A time or a day among the words, which would be lost to a default.
STRAY_TIME = re.compile(r"\b(\d\d?:\d\d|\d\d?\s*[ap]m|at \d\d?|noon|midnight)\b", FLAGS)
STRAY_DAY = re.compile(
    rf"\A(next|this) ({_DAY}|week|month)\b"
    rf"|(?<!for )(?<!about )\b(tomorrow|(on|next|every) {_DAY}|every day)\W*\Z",
    FLAGS,
)


@dataclass(frozen=True)
class Request:
    text: str
    at: datetime
    repeat: str = ""


def read(words: str, sent_at: float, zone: tzinfo) -> Request:
    """Times count from when the command was sent, which after an outage may be long ago."""
    sent = datetime.fromtimestamp(sent_at, zone)
    words = re.sub(r"\Ame\s+", "", words, flags=FLAGS)
    if wait := WAIT.match(words):
        return _after(wait, _what(words[wait.end() :]), sent)
    day, words = _take(DAY, words)
    clock, words = _take(TIME, words)
    if not day:
        day, words = _take(DAY, words)
    if not (day or clock):
        raise Problem(USAGE)
    if (not clock and STRAY_TIME.search(words)) or (not day and STRAY_DAY.search(words)):
        raise Problem("Put the day and the time first, as in /remind fri 5pm call Sam.")
    which = {name: (value or "").lower() for name, value in day.groupdict().items()} if day else {}
    return _on(_what(words), sent, clock[1] if clock else "", **which)


def time_of_day(text: str) -> time | None:
    if not (match := re.fullmatch(_TIME, text, FLAGS)):
        return None
    hour, minute, half = int(match[1]), int(match[2] or 0), (match[3] or "").lower()
    if minute > 59 or hour > (12 if half else 23):
        return None
    return time(hour % 12 + 12 * (half == "pm") if half else hour, minute)


def _take(pattern: re.Pattern[str], words: str) -> tuple[re.Match[str] | None, str]:
    match = pattern.match(words)
    return match, words[match.end() :] if match else words


def _what(words: str) -> str:
    if not words or UNREAD.match(words):
        raise Problem(USAGE)
    return re.sub(r"\Ato\s+", "", words)


def _after(match: re.Match[str], text: str, sent: datetime) -> Request:
    amounts = re.findall(_AMOUNT, match["span"].lower())
    minutes = sum(float(number.replace(",", ".")) * MINUTES[unit[0]] for number, unit in amounts)
    days, rest = divmod(minutes, MINUTES["d"])
    # Days keep the time on the clock; hours are real ones, even when the clocks change.
    by_days = not rest and all(unit[0] in "dw" for _, unit in amounts)
    at = (sent if by_days else sent.astimezone(UTC)) + timedelta(minutes=minutes)
    if not match["every"]:
        return Request(text, at)
    if not minutes or minutes % 1:
        raise Problem("A repeat needs a whole number of minutes, one at least.")
    every = f"DAILY;INTERVAL={days:.0f}" if by_days else f"MINUTELY;INTERVAL={minutes:.0f}"
    if not by_days and not minutes % 60:
        every = f"HOURLY;INTERVAL={minutes / 60:.0f}"
    return Request(text, at, f"FREQ={every}")


def _on(text: str, sent: datetime, spelt: str, day: str = "", every: str = "") -> Request:
    if spelt and spelt.isdecimal():
        raise Problem(f"Is “{spelt}” a time or a wait? Write it like 9:00, 9pm or 20m.")
    clock = time_of_day(spelt) if spelt else USUAL_TIME
    if clock is None:
        raise Problem(f"{spelt} is not a time of day. Write it like 18:30 or 6:30pm.")
    at = datetime.combine(sent.date(), clock, sent.tzinfo)
    if every:
        days = {"day": "", "weekday": WEEKDAYS}.get(every, every[:2].upper())
        return Request(text, at, f"FREQ=WEEKLY;BYDAY={days}" if days else "FREQ=DAILY")
    if day[:1].isdecimal():
        try:
            at = datetime.combine(date.fromisoformat(day), clock, sent.tzinfo)
        except ValueError as error:
            raise Problem(f"{day} is not a date. Write it as year-month-day.") from error
    elif day in ("today", "tomorrow"):
        at += timedelta(days=day == "tomorrow")
    elif day:
        at += timedelta(days=(list(DAYS).index(day[:2].upper()) - sent.weekday()) % 7)
        at += timedelta(weeks=at <= sent)
    else:
        at += timedelta(days=at <= sent)
    if at < sent:
        raise Problem(f"{at.day} {at:%b %Y, %H:%M} has passed. Choose a later time.")
    return Request(text, at)
