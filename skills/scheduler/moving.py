"""Another agent's schedules as jobs, for `localgem import`."""

import math
import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from localgem.kit import repeats
from localgem.kit.formatting import DAY
from localgem.kit.language import tr
from localgem.skill import Context, Home, Offer, Problem, Timetable, find_zone, now

from . import store

NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
# Both 0 and 7 are Sunday.
WEEK = ("SU", *repeats.DAYS)
PART = re.compile(r"(?:[*?]|(\w+)(?:-(\w+))?)(?:/([1-9]\d*))?")
UNITS = {"WEEKLY": 7 * 24 * 60, "DAILY": 24 * 60, "HOURLY": 60, "MINUTELY": 1}


def offers(ctx: Context, home: Home) -> Iterator[Offer]:
    for each in home.timetables:
        # Without what changes at every run.
        source = each.name, each.prompt, each.cron, each.minutes or str(each.at)
        title = tr("The schedule “{name}”", name=each.name)
        try:
            if store.job_named(ctx, each.name):
                raise Problem(tr("you have a job of that name here"))
            at, repeat = _timing(ctx, each)
            when = store.when(ctx, store.first_timing(ctx, at, repeat))
        except Problem as problem:
            yield Offer(source, title, refusal=str(problem))
        else:
            params = {"name": each.name, "prompt": each.prompt, "repeat": repeat}
            params |= {"at": at.isoformat()} if at else {}
            yield Offer(source, f"{title}, {when}:\n{each.prompt}", "job", params)


def _timing(ctx: Context, each: Timetable) -> tuple[datetime | None, str]:
    at, runs = each.at, f";COUNT={each.runs}" * bool(each.runs)
    if each.cron:
        _require_same_clock(ctx, each.zone)
        return None, as_rule(each.cron) + runs
    if not each.minutes:
        return at and at.astimezone(ctx.zone), ""
    if at and (late := now() - at.timestamp()) > 0:
        at += timedelta(minutes=math.ceil(late / 60 / each.minutes) * each.minutes)
    unit = next(unit for unit, minutes in UNITS.items() if each.minutes % minutes == 0)
    return at and at.astimezone(
        ctx.zone
    ), f"FREQ={unit};INTERVAL={each.minutes // UNITS[unit]}{runs}"


def _require_same_clock(ctx: Context, name: str) -> None:
    """A repeat here follows the owner's clock."""
    home = ctx.preferences.zone_at(0)
    zones = (find_zone(name) if name else home), home
    for time in range(int(now()), int(now() + 366 * DAY), int(DAY)):
        if len({datetime.fromtimestamp(time, zone).utcoffset() for zone in zones}) > 1:
            raise Problem(
                tr(
                    "it follows the clock in {name}, and mine is {home}. Change mine in /settings "
                    "and import again, or ask me for it in the chat",
                    name=name,
                    home=home,
                )
            )


def as_rule(cron: str) -> str:
    try:
        minute, hour, day, month, weekday = NICKNAMES.get(cron, cron).upper().split()
        minutes, hours = _values(minute, 0, 59), _values(hour, 0, 23)
        days = [-1] if day == "L" else _values(day, 1, 31)
        months = _values(month, 1, 12, [name.upper() for name in repeats.MONTHS])
        weekday, _, nth = weekday.partition("#")
        names = ["SUN", *(name.upper() for name in repeats.DAYS.values())]
        chosen = {WEEK[number] for number in _values(weekday, 0, 7, names)}
    except ValueError as error:
        raise Problem(tr("I can't follow “{cron}”; ask me for it in words", cron=cron)) from error
    if not {day, weekday} & {"*", "?"}:
        raise Problem(tr("it runs on days of the month and on weekdays; ask me for it as two jobs"))
    rule = {"FREQ": "MONTHLY" if nth or len(days) < 31 else "DAILY"}
    rule["BYMONTH"] = _listed(months) * (len(months) < 12)
    rule["BYMONTHDAY"] = _listed(days) * (len(days) < 31)
    rule["BYDAY"] = _listed([nth + d for d in repeats.DAYS if d in chosen]) * (len(chosen) < 7)
    if len(hours) == 24 and rule["FREQ"] == "DAILY":
        rule["FREQ"] = "HOURLY"
    else:
        rule["BYHOUR"] = _listed(hours)
    rule["BYMINUTE"] = _listed(minutes)
    return repeats.spell({name: value for name, value in rule.items() if value})


def _values(field: str, least: int, most: int, names: Sequence[str] = ()) -> list[int]:
    def number(word: str) -> int:
        return names.index(word) + least if word in names else int(word)

    values: set[int] = set()
    for part in field.split(","):
        if not (match := PART.fullmatch(part)):
            raise ValueError(part)
        start, end, step = match.groups()
        first = number(start) if start else least
        last = number(end) if end else first if start and not step else most
        # As in FRI-SUN.
        last = last or (most if first and most == 7 else 0)
        if not least <= first <= last <= most:
            raise ValueError(part)
        values.update(range(first, last + 1, int(step or 1)))
    return sorted(values)


def _listed(values: Sequence[object]) -> str:
    return ",".join(map(str, values))
