"""What a change to a schedule comes to, column by column."""

from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from typing import Any

from localgem.kit import repeats
from localgem.kit.formatting import HOUR, MINUTE
from localgem.kit.language import for_model, tr, tr_later
from localgem.skill import Context, Problem

from . import reminders, rules, series, store, watches, zones
from .tables import UNTIMED, Schedule

# So soon after a reminder, "move that" is about the time that has just been.
JUST_FIRED = 3 * HOUR
NO_TIME_LEFT = tr_later("It would have no time left after that. Cancel it instead.")


@dataclass(frozen=True)
class Change:
    text: str
    at: datetime | None
    repeat: str
    paused: bool | date | None
    once: bool
    skip: date | None
    nag: int | None
    unskip: date | None

    def is_for_one_time(self, schedule: Schedule) -> bool:
        """To move a one-off just once is simply to move it."""
        return bool(self.once or self.skip) and bool(schedule.repeat or not self.at)

    def verb(self, schedule: Schedule) -> str:
        if self.unskip:
            return "put back"
        if self.is_for_one_time(schedule):
            return "moved once" if self.at else "skipped once"
        return "changed" if self.paused is None else "paused" if self.paused else "resumed"


def as_meant(ctx: Context, schedule: Schedule, change: Change) -> Change:
    """To move a skipped day's time to its usual hour is to put it back."""
    if not (change.at and schedule.repeat and change.is_for_one_time(schedule)):
        return change
    day = _day(ctx, to := store.one_off(ctx, change.at)["due_at"])
    if str(day) not in schedule.skips or change.skip not in (None, day):
        return change
    usual = series.Series.of(schedule.timing, ctx.zone).back_to(day).times_on(day)
    return replace(change, at=None, once=False, skip=None, unskip=day) if usual == [to] else change


def changes(ctx: Context, schedule: Schedule, change: Change) -> dict[str, Any]:
    if schedule.kind == "trip":
        raise Problem(tr("To change a trip, set it again with its new dates."))
    if change.unskip:
        return _put_back(ctx, schedule, change, change.unskip)
    if change.is_for_one_time(schedule):
        return _one_time(ctx, schedule, change)
    values: dict[str, Any] = {}
    if change.text.strip() and schedule.kind == "job":
        values = {"task": {"prompt": change.text}, "tainted": schedule.tainted or ctx.tainted}
    elif change.text.strip():
        # A watch keeps its address, and so its label.
        stays = schedule.tainted and schedule.kind == "watch"
        values = {"text": change.text, "tainted": stays or ctx.tainted}
    if change.nag is not None:
        values |= _nagging(ctx, schedule, change.nag)
    if change.at or change.repeat:
        values.pop("state", None)
        values |= _retimed(ctx, schedule, change.at, change.repeat)
    if "due_at" in values and schedule.state not in store.LIVE:
        values["state"] = "active"
    if change.paused is not None:
        values["state"] = "paused" if change.paused else "active"
    if isinstance(change.paused, date):
        values["resumes_on"] = _resuming(ctx, schedule, values, change.paused)
    if not values:
        raise Problem(
            tr("Say what should change: its text, time or repeat, or whether it is paused.")
        )
    if change.at and schedule.repeat and not change.repeat and _is_as_it_is(schedule, values):
        raise Problem(
            tr("It already comes at that time.") + for_model('repeat="never" ends its repeating.')
        )
    if values.get("state", schedule.state) == "ended":
        raise Problem(tr("It was cancelled. Give it a new time to bring it back."))
    return values


def _is_as_it_is(schedule: Schedule, values: dict[str, Any]) -> bool:
    return all(getattr(schedule, name) == value for name, value in values.items())


def _one_time(ctx: Context, schedule: Schedule, change: Change) -> series.Timing:
    """Skip or move the next time, or one day's, and leave the rule as it is."""
    if not schedule.repeat or schedule.state not in store.LIVE:
        raise Problem(tr("It does not repeat. Move it or cancel it instead."))
    if change.text.strip() not in ("", schedule.text) or change.repeat or change.nag:
        raise Problem(tr("One time can only be moved or skipped. Change the rest apart from that."))
    zone, today = ctx.zone, _day(ctx, store.asked(ctx))
    to = store.one_off(ctx, change.at)["due_at"] if change.at else 0
    skips, nag_at, passed = {d for d in schedule.skips if d >= str(today)}, schedule.nag_at, 0.0
    own, moved = series.Series.of(schedule.timing, zone), sorted(schedule.moves)
    own_next = own.instant(own.clock)
    day = change.skip or (_day(ctx, to) if to else None)
    already_moved = [each for each in moved if _day(ctx, each) == day]
    times = own.times_on(day) if day else []
    # "Friday at 10, just once" of a daily one is about Friday's, and must not cost tomorrow's.
    is_that_days = len(times) == 1 and abs(times[0] - to) < abs(own_next - to)
    if times and (change.skip or is_that_days):
        if to and len(times) > 1:
            raise Problem(tr("It comes more than once that day. Only its next time can be moved."))
        skips.add(str(day))
        moved = [each for each in moved if each not in already_moved]
    elif already_moved:
        moved.remove(already_moved[0])
    elif to and str(day) in skips:
        pass  # It was skipped, and is wanted after all.
    elif not change.skip and moved and moved[0] < own_next:
        del moved[0]
    elif to and day == today and (change.skip or _is_just_over(ctx, schedule, own_next)):
        nag_at = 0
    elif change.skip:
        raise Problem(
            tr(
                "It has no time to come on {day}. Check the day.",
                day=zones.spell_day(change.skip),
            )
        )
    else:
        passed = own_next
        if not to and len(own.times_on(own.day(own.clock))) == 1:
            skips.add(str(own.day(own.clock)))
    extras = {"skips": sorted(skips), "moved": sorted({*moved, to} - {0}), "nag_at": nag_at}
    timing = series.upcoming(schedule.timing | extras, zone, passed)
    if "due_at" not in timing:
        raise Problem(tr(NO_TIME_LEFT))
    return timing


def _put_back(ctx: Context, schedule: Schedule, change: Change, day: date) -> series.Timing:
    others = change.at or change.skip or change.repeat or change.nag or change.paused is not None
    if others or change.text.strip() not in ("", schedule.text):
        raise Problem(tr("Put the day back first, and change the rest apart from that."))
    if not schedule.repeat or schedule.state not in store.LIVE or str(day) not in schedule.skips:
        raise Problem(tr("It is not skipped on {day}. Check the day.", day=zones.spell_day(day)))
    own = series.Series.of(schedule.timing, ctx.zone)
    if not (times := [t for t in own.back_to(day).times_on(day) if t > store.asked(ctx)]):
        raise Problem(
            tr(
                "It has no time to come on {day}. Give it a time.",
                day=zones.spell_day(day),
            )
        )
    moved = [each for each in schedule.moves if _day(ctx, each) != day]
    # Those that the rule has already gone past come as single times.
    moved += [each for each in times if each < own.instant(own.clock)]
    back = {"skips": [each for each in schedule.skips if each != str(day)], "moved": sorted(moved)}
    return series.upcoming(schedule.timing | schedule.exceptions | back, ctx.zone, 0)


def _is_just_over(ctx: Context, schedule: Schedule, own_next: float) -> bool:
    """Whether today's time has only now been, so that tomorrow's is not the one meant."""
    return _has_just_fired(ctx, schedule) and _day(ctx, own_next) > _day(ctx, store.asked(ctx))


def _has_just_fired(ctx: Context, schedule: Schedule) -> bool:
    return bool(store.asked(ctx) - schedule.last.get("fired", 0) < JUST_FIRED)


def _nagging(ctx: Context, schedule: Schedule, minutes: int) -> dict[str, Any]:
    if schedule.kind != "reminder":
        raise Problem(tr("Only a reminder can repeat until it is done."))
    values = {"nag_every": reminders.checked_nag(minutes)}
    again = store.asked(ctx) + minutes * MINUTE if minutes else 0
    if schedule.repeat and (schedule.nag_at or _has_just_fired(ctx, schedule)):
        return values | series.nagging_at(schedule, ctx.zone, again)
    if again and (schedule.nag_at or schedule.state == "done"):
        return values | {"due_at": again, "repeat": "", "clock": "", "nag_at": again}
    return values | ({"state": "done"} if schedule.nag_at else {})


def _resuming(ctx: Context, schedule: Schedule, values: dict[str, Any], day: date) -> str:
    series.check_year(day)
    if day <= _day(ctx, store.asked(ctx)):
        raise Problem(tr("A pause must end on a day after today."))
    timing, eve = schedule.timing | values, datetime.combine(day - timedelta(1), time.max, ctx.zone)
    if timing["repeat"] and "due_at" not in series.upcoming(timing, ctx.zone, eve.timestamp()):
        raise Problem(tr(NO_TIME_LEFT))
    return str(day)


def _retimed(ctx: Context, schedule: Schedule, at: datetime | None, repeat: str) -> series.Timing:
    if schedule.due_at == UNTIMED and not at:
        raise Problem(tr("That reminder waits for a place. Give it a time if it should repeat."))
    if not repeat and schedule.repeat:
        repeat = repeats.spell(rules.loosened(repeats.parse(schedule.repeat)))
    repeat = "" if repeat.lower() in ("never", "none") else repeat
    timing = store.first_timing(ctx, at or _same_time(ctx, schedule, repeat), repeat)
    if schedule.kind == "watch":
        watches.check_pace(ctx, timing)
    # Days off stay so, except one that the new time is on.
    skips = [day for day in schedule.skips if not at or day != str(at.date())]
    kept = series.upcoming(timing | {"skips": skips}, ctx.zone, 0) if repeat and skips else timing
    if "due_at" not in kept:
        raise Problem(tr(NO_TIME_LEFT))
    return {"nag_at": 0, "moved": [], "skips": []} | kept


def _same_time(ctx: Context, schedule: Schedule, repeat: str) -> datetime | None:
    """Where a new rule starts: from the schedule's own time, unless the rule names its own."""
    due = datetime.fromtimestamp(series.own_next(schedule, ctx.zone), ctx.zone)
    if not repeat:
        return due
    rule = repeats.parse(repeat)
    # One that counts real time has no time of day of its own.
    rolling = schedule.repeat and any(map(rules.is_elapsed, (rule, repeats.parse(schedule.repeat))))
    if "BYHOUR" in rule or rolling:
        return None
    if schedule.repeat and (rule["FREQ"] == "DAILY" or rule.keys() & {"BYDAY", "BYMONTHDAY"}):
        return datetime.combine(_day(ctx, store.asked(ctx)), due.time())
    return due


def _day(ctx: Context, instant: float) -> date:
    return datetime.fromtimestamp(instant, ctx.zone).date()
