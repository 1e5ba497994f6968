"""The words after /remind, read with no model: either all that says when is read, or nothing."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from localgem.kit.repeats import DAYS, WEEKDAYS

MINUTES = {"s": 1 / 60, "m": 1, "h": 60, "d": 24 * 60, "w": 7 * 24 * 60}
FLAGS = re.IGNORECASE | re.DOTALL

_UNIT = r"s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?"
_AMOUNT = rf"(\d{{1,4}}(?:[.,]\d\d?)?)\s*({_UNIT})(?![^\W\d])"
_DAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
# A wait's parts go from large to small, so "5m 30 min run" is a run of 30 minutes.
_WAIT = "".join(rf"(?>(?:\s*(?=[\d.,]+\s*{unit}){_AMOUNT})?)" for unit in "wdhms")
WAIT = re.compile(rf"(?:in\s+|(?P<every>every)\s+)?(?=\d)(?P<span>{_WAIT})[\s,]+", FLAGS)
DAY = re.compile(
    rf"(?:every\s+(day|weekday|{_DAY})|(?:on\s+)?(today|tomorrow|{_DAY}|\d{{4}}-\d\d-\d\d))[\s,]+",
    FLAGS,
)
TIME = re.compile(r"(?:at\s+)?(\d\d?(?:[:.]\d\d)?\s*[ap]\.?m\.?|\d\d?[:.]\d\d)[\s,]+", FLAGS)
# In English, whatever else may say when: by how it begins, by its numbers, or by its words.
MORE_TIME = re.compile(
    r"\A\W*(?:[-–—+&/]|[ap]\.?m\b|(?:a|and|or|to|in|on|at|of|for|from|this|the|half|past)\b)"
    r"|\d[-:./h]\d|\d ?(?:[ap]\.?m?|h|st|nd|rd|th|ish|x)\b|\b(?:at|by|in|on|the|around) \d"
    rf"|\b(?<!for )(?<!about )(?:{_DAY}s?|today|tonight|tom+or+ow|tmr?w?)\b"
    r"|\b(?:every\w*|each|next|until|till?|before|after|except|starting|again|repeat\w*|once|twice"
    r"|times?|later|noon|mid(?:day|night)|o.?clock|utc|gmt|(?-i:[ECMP]T|[A-Z]{1,2}[SDE]T)"
    r"|(?:minute|hour|(?:week|work)?day|(?:bi)?week|weekend|(?:fort|week)?night|month|quarter|year"
    r"|morning|afternoon|evening)(?:s|ly)?|daily|annually|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?"
    r"|apr(?:il)?|may|june?|july?|aug(?:ust)?|(?:sept?|oct|nov|dec)(?:[eo]m?ber)?)\b",
    FLAGS,
)
# Other words may say when in any language. Those that start like an English errand do not.
ERRAND = re.compile(
    r"\W*(?:ask|book|bring|buy|call|cancel|charge|check|clean|collect|cook|do|drink|eat|e?mail|feed"
    r"|finish|get|give|go|join|leave|lock|make|meet|move|order|pack|pay|phone|pick|print|put|read"
    r"|renew|reply|review|ring|send|stand|start|stop|stretch|submit|take|team|tell|text|turn|wake"
    r"|walk|wash|watch|water|write|\d+ min|\w+ (?:the|my|our|up|out|off|with|about|meeting))\b",
    FLAGS,
)


@dataclass(frozen=True)
class Request:
    text: str
    at: datetime
    repeat: str = ""


def read(words: str, sent_at: float, zone: tzinfo, *, last_resort: bool = False) -> Request | None:
    """Times count from when the command was sent, which after an outage may be long ago.

    As a `last_resort`, what follows a wait in minutes is the errand, in any language.
    """
    sent = datetime.fromtimestamp(sent_at, zone)
    words = re.sub(r"\Ame\s+", "", words, flags=FLAGS)
    if wait := WAIT.match(words):
        rest, counts = words[wait.end() :], not re.search("[hdw]", wait["span"], FLAGS)
        # After hours, more of the time may follow, as in "1h y media".
        text = _errand(rest, counts=counts, trusting=last_resort and counts)
        # In French and Portuguese, 18h is a time of day.
        is_clock = re.match(r"([7-9]|1\d|2[0-3])h\s", words) and not ERRAND.match(text)
        return _after(wait, text, sent) if text and not is_clock else None
    day, words = _take(DAY, words)
    clock, words = _take(TIME, words)
    if not day:
        day, words = _take(DAY, words)
    text = _errand(words, settled=bool(day and clock))
    hour = time_of_day(clock[1]) if clock else time(9)
    if not (text and hour and (clock or (day and not re.search(r"\d", text)))):
        return None
    every, which = (part.lower() for part in day.groups("")) if day else ("", "")
    try:
        return _on(text, sent, hour, every, which)
    except ValueError:  # no such date
        return None


def time_of_day(text: str) -> time | None:
    if not (match := re.fullmatch(r"(\d\d?)(?:[:.](\d\d))?\s*(?:([ap])\.?m\.?)?", text, FLAGS)):
        return None
    hour, minute, half = int(match[1]), int(match[2] or 0), (match[3] or "").lower()
    if minute > 59 or hour > (12 if half else 23):
        return None
    return time(hour % 12 + 12 * (half == "p") if half else hour, minute)


def _take(pattern: re.Pattern[str], words: str) -> tuple[re.Match[str] | None, str]:
    match = pattern.match(words)
    return match, words[match.end() :] if match else words


def _errand(
    words: str, *, settled: bool = False, counts: bool = False, trusting: bool = False
) -> str:
    """The words, or nothing if they may say more of when. `counts` lets a number begin them."""
    text = re.sub(r"\Ato\s+", "", words, flags=FLAGS)
    if MORE_TIME.search(text) or (text[:1].isdigit() and not counts):
        return ""
    # One word can only be the errand, in a script that parts its words.
    alone = re.fullmatch(r"[\W\d]*\w+\W*", text) and text.lower() != text.upper()
    return text if trusting or alone or ERRAND.match(text) or (settled and text.isascii()) else ""


def _after(match: re.Match[str], text: str, sent: datetime) -> Request | None:
    amounts = re.findall(_AMOUNT, match["span"].lower())
    minutes = sum(float(number.replace(",", ".")) * MINUTES[unit[0]] for number, unit in amounts)
    days, rest = divmod(minutes, MINUTES["d"])
    # Days keep the time on the clock; hours are real ones, even when the clocks change.
    by_days = not rest and all(unit[0] in "dw" for _, unit in amounts)
    at = (sent if by_days else sent.astimezone(UTC)) + timedelta(minutes=minutes)
    if not match["every"]:
        return Request(text, at)
    every = f"DAILY;INTERVAL={days:.0f}" if by_days else f"MINUTELY;INTERVAL={minutes:.0f}"
    if not by_days and not minutes % 60:
        every = f"HOURLY;INTERVAL={minutes / 60:.0f}"
    return Request(text, at, f"FREQ={every}") if minutes and not minutes % 1 else None


def _on(text: str, sent: datetime, clock: time, every: str, day: str) -> Request | None:
    at = datetime.combine(sent.date(), clock, sent.tzinfo)
    if every:
        days = {"day": "", "weekday": WEEKDAYS}.get(every, every[:2].upper())
        return Request(text, at, f"FREQ=WEEKLY;BYDAY={days}" if days else "FREQ=DAILY")
    if day[:1].isdecimal():
        at = datetime.combine(date.fromisoformat(day), clock, sent.tzinfo)
    elif day in ("today", "tomorrow"):
        at += timedelta(days=day == "tomorrow")
    elif day:
        at += timedelta(days=(list(DAYS).index(day[:2].upper()) - sent.weekday()) % 7)
        at += timedelta(weeks=at <= sent)
    else:
        at += timedelta(days=at <= sent)
    return Request(text, at) if at >= sent else None
