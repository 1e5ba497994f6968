"""What a schedule makes of a repeat rule."""

from datetime import datetime, tzinfo

from localgem.kit import repeats
from localgem.kit.language import tr
from localgem.kit.repeats import DAYS, LISTS, Rule

STAMP = "%Y%m%dT%H%M%S"
SHORTEST_MONTH = 28


def is_elapsed(rule: Rule) -> bool:
    """Whether it counts real time ("every 2 hours") instead of following the wall clock."""
    return rule["FREQ"] in ("MINUTELY", "HOURLY") and rule.keys().isdisjoint(LISTS)


def explicit(rule: Rule, start: datetime, zone: tzinfo) -> Rule:
    """Write in all that the rule takes from its start, so that any occurrence can be the start."""
    implied, frequency = {}, rule["FREQ"]
    if frequency not in ("MINUTELY", "HOURLY"):
        implied = {"BYHOUR": str(start.hour), "BYMINUTE": str(start.minute)}
    if rule.keys().isdisjoint({"BYDAY", "BYMONTHDAY"}):
        implied |= {
            "WEEKLY": {"BYDAY": list(DAYS)[start.weekday()]},
            "MONTHLY": {"BYMONTHDAY": str(start.day)},
            "YEARLY": {"BYMONTH": str(start.month), "BYMONTHDAY": str(start.day)},
        }.get(frequency, {})
    if until := rule.get("UNTIL"):
        end = datetime.fromisoformat(until if "T" in until else f"{until}T235959")
        rule = rule | {"UNTIL": f"{end.astimezone(zone) if end.tzinfo else end:{STAMP}}"}
    return rule | {name: value for name, value in implied.items() if name not in rule}


def loosened(rule: Rule) -> Rule:
    """The rule without the single day and time that a new start should replace."""
    kept = {"BYDAY"} if rule["FREQ"] != "WEEKLY" else set()
    if not rule.get("BYMONTHDAY", "1").isdecimal():
        kept |= {"BYMONTHDAY"}
    if rule["FREQ"] != "YEARLY" or rule.keys() & kept:
        kept |= {"BYMONTH"}
    return {n: v for n, v in rule.items() if n not in LISTS or n in kept or "," in v}


def short_month_day(rule: Rule) -> int:
    """The 29th, 30th or 31st, if that is the rule's one day. RFC 5545 would skip short months."""
    day = rule.get("BYMONTHDAY", "")
    plain = rule.keys().isdisjoint({"BYDAY", "BYSETPOS"})
    once = "," not in rule.get("BYHOUR", "") + rule.get("BYMINUTE", "")
    months = rule.get("BYMONTH", "")
    each_period = rule["FREQ"] == "MONTHLY" or months.isdecimal()
    fits = plain and once and each_period and day.isdecimal()
    return int(day) if fits and int(day) > SHORTEST_MONTH else 0


def describe(repeat: str, *, count: bool = True) -> str:
    rule = repeats.parse(repeat)
    words = repeats.describe(rule, or_last_day=bool(short_month_day(rule)))
    if count and "COUNT" in rule:
        words += " " + tr("({n} to go)", n=int(rule["COUNT"]))
    return words
