"""When a schedule is due.

A series keeps its next occurrence as a reading of the wall clock, with no zone. So 09:00 stays
09:00 through clock changes and moves, and no reading can come round twice.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import islice, takewhile
from typing import Any

from localgem.kit import repeats
from localgem.kit.formatting import DAY, MINUTE, moment
from localgem.kit.language import tr
from localgem.kit.repeats import Rule
from localgem.skill import Problem, now

from . import rules
from .tables import Schedule

# The columns `due_at`, `repeat` and `clock`, or the `state` of a series that has run out.
# It may also hold the exceptions: `skips`, `moved` and `nag_at`.
Timing = dict[str, Any]

YEAR = 366 * DAY
# Well inside what every zone and platform can show.
YEARS = range(1971, 2500)


@dataclass(frozen=True)
class Series:
    rule: Rule
    clock: datetime
    owner_zone: tzinfo
    skips: Collection[str] = ()

    @classmethod
    def of(cls, timing: Timing, zone: tzinfo) -> "Series":
        clock = datetime.fromisoformat(timing["clock"])
        return cls(repeats.parse(timing["repeat"]), clock, zone, timing.get("skips", ()))

    @property
    def zone(self) -> tzinfo:
        return UTC if rules.is_elapsed(self.rule) else self.owner_zone

    def instant(self, clock: datetime) -> float:
        """A skipped reading falls just after the gap; a doubled one, on its first pass."""
        return clock.replace(tzinfo=self.zone, fold=0).timestamp()

    def occurrences(self) -> Iterator[datetime]:
        from dateutil.rrule import rrulestr

        rule = dict(self.rule)
        until = rule.pop("UNTIL", "")
        end = instant_of(datetime.fromisoformat(until), self.owner_zone) if until else None
        if day := rules.short_month_day(rule):
            days = ",".join(map(str, range(rules.SHORTEST_MONTH, day + 1)))
            rule |= {"BYMONTHDAY": days, "BYSETPOS": "-1"}
        for clock in rrulestr(repeats.spell(rule), dtstart=self.clock):
            if end and self.instant(clock) > end:
                return
            yield clock

    def day(self, clock: datetime) -> date:
        return datetime.fromtimestamp(self.instant(clock), self.owner_zone).date()

    def times_on(self, day: date) -> list[float]:
        if not 0 <= (day - self.day(self.clock)).days <= 2 * YEAR // DAY:
            return []
        so_far = takewhile(lambda clock: self.day(clock) <= day, self.occurrences())
        return [self.instant(clock) for clock in so_far if self.day(clock) == day]

    def back_to(self, day: date) -> "Series":
        """Started again by one of its own days, if it has gone past that."""
        if day > self.day(self.clock):
            return self
        start = datetime.combine(day, datetime.min.time())
        if unit := {"HOURLY": "hours", "MINUTELY": "minutes"}.get(self.rule["FREQ"]):
            step = timedelta(**{unit: int(self.rule.get("INTERVAL", 1))})
            start = self.clock - step * ((self.clock - start + timedelta(1)) // step)
        return replace(self, clock=start, rule={n: v for n, v in self.rule.items() if n != "COUNT"})

    def after(self, time: float) -> tuple[int, Timing]:
        """How many occurrences are due by `time`, and the timing of the next."""
        passed, rule = 0, self.rule
        for used, clock in enumerate(self.occurrences()):
            if self.skips and str(self.day(clock)) in self.skips:
                continue
            if self.instant(clock) > time:
                if "COUNT" in rule:
                    rule = rule | {"COUNT": str(int(rule["COUNT"]) - used)}
                timing = {"repeat": repeats.spell(rule), "clock": clock.isoformat()}
                return passed, timing | {"due_at": self.instant(clock)}
            passed += 1
        return passed, {"state": "done"}


def first(zone: tzinfo, at: datetime | None, repeat: str, asked: float) -> Timing:
    """The timing of a new schedule. A repeat starts at its first time from `at` on.

    It counts from when it was `asked` for, so that a card says the same whenever it is tapped.
    """
    if at:
        check_year(at)
    if repeat:
        try:
            return _first_of_series(zone, at, repeats.parse(repeat), asked)
        except (ValueError, OverflowError) as error:
            raise Problem(
                tr(
                    "“{repeat}” gives no valid time. {example}",
                    repeat=repeat,
                    example=tr(repeats.EXAMPLE),
                )
            ) from error
    if at is None:
        raise Problem(tr("Say when: give a time, a repeat or both."))
    if (due_at := instant_of(at, zone)) < asked - MINUTE:
        raise Problem(
            tr(
                "{when} has passed: it is now {now}. Choose a later time.",
                when=moment(due_at, zone),
                now=moment(asked, zone),
            )
        )
    return {"due_at": due_at, "repeat": "", "clock": ""}


def check_year(day: date) -> None:
    if day.year not in YEARS:
        raise Problem(tr("The year {year} is too far off. Check the date.", year=day.year))


def upcoming(timing: Timing, zone: tzinfo, after: float) -> Timing:
    """A series' timing with its exceptions, leaving out the rule's own times up to `after`."""
    return _with_exceptions(Series.of(timing, zone).after(after)[1], timing)


def nagging_at(schedule: Schedule, zone: tzinfo, time: float) -> Timing:
    """A series' timing with its next nag then, or with 0 none."""
    return upcoming(schedule.timing | schedule.exceptions | {"nag_at": time}, zone, 0)


def caught_up(timing: Timing, zone: tzinfo) -> Timing:
    """A new timing without the repeats that fell while its card waited."""
    if not timing.get("repeat") or timing["due_at"] > now() or timing.get("moved"):
        return timing
    start = datetime.fromtimestamp(timing["due_at"], zone)
    return timing | first(zone, start, timing["repeat"], now())


def advance(schedule: Schedule, zone: tzinfo, nag_at: float = 0) -> tuple[int, Timing]:
    """How many of its times are due, nags aside, and its columns once they are dealt with."""
    at = now()
    passed, timing = int(schedule.nag_at != schedule.due_at), {"state": "done"}
    moved = [each for each in schedule.moves if each > at]
    try:
        if schedule.repeat:
            passed, timing = Series.of(schedule.timing | schedule.exceptions, zone).after(at)
            passed += len(schedule.moves) - len(moved)
        timing = _with_exceptions(timing, schedule.exceptions | {"moved": moved, "nag_at": nag_at})
    except (Problem, ValueError, OverflowError):
        # It must not hold up the others.
        timing = {
            "state": "paused",
            "trouble": tr("I can't work out its next time. Give it a new one."),
        }
    return passed, timing | {"began": schedule.began or schedule.timing, "advanced_at": now()}


def resumed(schedule: Schedule, zone: tzinfo) -> Timing:
    """Its timing from the day on which its pause ends. A one-off keeps its time of day."""
    day = date.fromisoformat(schedule.resumes_on)
    start = datetime.combine(day, datetime.min.time(), zone).timestamp()
    if schedule.repeat:
        later = {"moved": [each for each in schedule.moves if each >= start], "nag_at": 0}
        return upcoming(schedule.timing | schedule.exceptions | later, zone, start - 1)
    if schedule.due_at >= start:
        return {}
    clock = datetime.fromtimestamp(schedule.due_at, zone).time()
    return {"due_at": datetime.combine(day, clock, zone).timestamp(), "nag_at": 0}


def rewound(schedule: Schedule, zone: tzinfo) -> Timing:
    """The timing that it would have now, had the clock never been ahead. Empty if none is left."""
    began = schedule.began
    if not began["repeat"]:
        return began if began["due_at"] > now() else {}
    timing = upcoming(began | schedule.exceptions, zone, now())
    if schedule.kind == "watch" and "due_at" in timing:
        # It started at whatever the clock then said.
        return first(zone, None, timing["repeat"], now())
    return timing if "due_at" in timing else {}


def due_in(schedule: Schedule, zone: tzinfo) -> float:
    """When its next time of any kind falls in this zone. A one-off keeps its moment."""
    return min(filter(None, [own_next(schedule, zone), *schedule.moves, schedule.nag_at]))


def own_next(schedule: Schedule, zone: tzinfo) -> float:
    if not schedule.repeat:
        return schedule.due_at
    series = Series.of(schedule.timing, zone)
    return series.instant(series.clock)


def times_until(schedule: Schedule, zone: tzinfo, end: float) -> list[float]:
    """Its coming times, nags aside. A paused one has those from the end of its pause."""
    timing = schedule.timing | schedule.exceptions
    if schedule.state != "active":
        if not (schedule.state == "paused" and schedule.resumes_on):
            return []
        timing |= (
            {"repeat": "", "due_at": end}
            if "state" in (later := resumed(schedule, zone))
            else later
        )
    own = [timing["due_at"]] * (timing["due_at"] != timing["nag_at"])
    if timing["repeat"]:
        series = Series.of(timing, zone)
        clocks = takewhile(lambda c: series.instant(c) < end, islice(series.occurrences(), 20_000))
        own = [series.instant(c) for c in clocks if str(series.day(c)) not in series.skips]
    return sorted(time for time in {*own, *timing["moved"]} if time < end)


def most_in_a_day(timing: Timing, zone: tzinfo) -> int:
    if not timing["repeat"]:
        return 1
    series = Series.of(timing, zone)
    coming, day = islice(series.occurrences(), DAY // MINUTE), timedelta(days=1)
    times = list(takewhile(lambda time: time < series.clock + timedelta(seconds=YEAR), coming))
    return max(bisect_left(times, time + day) - n for n, time in enumerate(times))


def _with_exceptions(own: Timing, given: Timing) -> Timing:
    """When the rule has run out, what is left goes on as a one-off."""
    moved, nag_at = given.get("moved", []), given.get("nag_at", 0)
    exceptions = {"skips": given.get("skips", []), "moved": moved, "nag_at": nag_at}
    if not (times := [each for each in (own.get("due_at"), *moved, nag_at) if each]):
        return own | exceptions
    rule = own if "due_at" in own else {"repeat": "", "clock": ""}
    return rule | exceptions | {"due_at": min(times)}


def _first_of_series(zone: tzinfo, at: datetime | None, rule: Rule, asked: float) -> Timing:
    if at and instant_of(at, zone) < asked - YEAR:
        raise Problem(
            tr("That start is over a year ago. Give the next time that it should happen.")
        )
    if at is None and "BYHOUR" in rule:
        rule = {**rule, "BYMINUTE": rule.get("BYMINUTE", "0")}
    start = at or datetime.fromtimestamp(asked, zone)
    if rules.is_elapsed(rule):
        start = datetime.fromtimestamp(instant_of(start, zone), UTC).replace(microsecond=0)
    else:
        start = (start.astimezone(zone) if start.tzinfo else start).replace(second=0, microsecond=0)
    rule = rules.explicit(rule, start, zone)
    # Times already past are skipped, and do not use up the count.
    count = {"COUNT": rule.pop("COUNT")} if "COUNT" in rule else {}
    _, timing = Series(rule, start.replace(tzinfo=None), zone).after(asked)
    if "due_at" not in timing:
        raise Problem(
            tr(
                "“{repeat}” has no time to come. Check its dates.",
                repeat=repeats.describe(rule),
            )
        )
    return timing | {"repeat": repeats.spell(rule | count)}


def instant_of(at: datetime, zone: tzinfo) -> float:
    return (at if at.tzinfo else at.replace(tzinfo=zone)).timestamp()
