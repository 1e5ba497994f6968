"""Keeping schedules, and saying what was kept."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import select

from localgem.kit.formatting import DAY, clock, moment, shorten
from localgem.kit.language import joined, tr, tr_later, trn, zone_name
from localgem.kit.pacing import MOST_IN_A_DAY
from localgem.markup import escape
from localgem.skill import Context, Problem, Result, Undo, now

from . import rules, series, wording, zones
from .tables import UNTIMED, Kind, Schedule

LIVE = ("active", "paused")
SOONEST_FIRST = select(Schedule).order_by(Schedule.due_at, Schedule.id)
ACTIVE = SOONEST_FIRST.filter_by(state="active")
KEPT = SOONEST_FIRST.where(Schedule.state.in_(LIVE))
IS_SENT = Schedule.task["by"].as_string().is_not(None)
SENT = SOONEST_FIRST.where(IS_SENT)
MOST_NAMED = 10
# A course of medicine has fewer times than this.
LONGEST_COURSE = 1000
BOT_IS_STOPPED = tr_later("The bot is stopped, so this can only come once it is started")


def asked(ctx: Context) -> float:
    return ctx.call.at if ctx.call else ctx.sent_at


def refuse_in_job(ctx: Context) -> None:
    if ctx.in_job:
        raise Problem(tr("A scheduled job cannot create or change schedules. Just say it now."))


def check_new(ctx: Context, words: str, if_empty: str) -> None:
    refuse_in_job(ctx)
    if not words.strip():
        raise Problem(if_empty)


def first_timing(ctx: Context, at: datetime | None, repeat: str) -> series.Timing:
    """A repeat follows whatever clock the owner has, and a one-off that of its own day."""
    return one_off(ctx, at) if at and not repeat else series.first(ctx.zone, at, repeat, asked(ctx))


def one_off(ctx: Context, at: datetime) -> series.Timing:
    return series.first(ctx.zone, zones.localised(ctx, at), "", asked(ctx))


def find(ctx: Context, id: int) -> Schedule:
    schedule = ctx.db.get(Schedule, id) if 0 < id < 2**63 else None
    if schedule is None:
        raise Problem(tr("There is no reminder, job or watch number {id}.", id=id))
    return schedule


def resolve(ctx: Context, which: str) -> Schedule:
    """The one with that id or those words. One that went off in the last day counts too."""
    if (number := which.strip().removeprefix("#")).isdecimal():
        return find(ctx, int(number))
    wanted = which.strip().casefold()
    # A word may be the start of one, except in scripts that put no spaces between them.
    patterns = [rf"(?<![a-z0-9]){word}" for word in re.findall(r"\w+", wanted)]
    lately = SOONEST_FIRST.where(Schedule.state == "done", Schedule.due_at > asked(ctx) - DAY)
    fitting = [
        each
        for each in (*ctx.db.all(KEPT), *ctx.db.all(lately))
        if patterns and all(re.search(p, f"{each.text.casefold()} {each.kind}") for p in patterns)
    ]
    found = [each for each in fitting if each.text.casefold() == wanted] or fitting
    if len(found) == 1:
        return found[0]
    if not found:
        raise Problem(
            tr("No reminder, job or watch has the words “{words}”.", words=shorten(which))
        )
    # Their texts may be a stranger's, so they are told apart by time.
    raise Problem(
        tr(
            "{n} have the words “{words}”: {times}. Which one?",
            n=len(found),
            words=shorten(which),
            times=joined("; ", (_by_time(ctx, each) for each in found[:MOST_NAMED])),
        )
    )


def _by_time(ctx: Context, schedule: Schedule) -> str:
    if schedule.due_at == UNTIMED:
        return tr("number {id} is for a place", id=schedule.id)
    time = moment(schedule.due_at, ctx.zone)
    if schedule.state == "done":
        return tr("number {id} went off {when}", id=schedule.id, when=time)
    return tr("number {id} is for {when}", id=schedule.id, when=time)


def with_token(ctx: Context, token: str) -> Schedule | None:
    return ctx.db.first(SOONEST_FIRST.where(Schedule.task["token"].as_string() == token))


def came_lately(sent: Schedule) -> list[float]:
    return [time for time in sent.last.get("came", ()) if time > now() - DAY]


def _check_pace(ctx: Context, sent: Schedule) -> None:
    """Inside the transaction that has just stored it, so that no way of changing one is missed."""
    for id, name in sent.recipients.items() if sent.state in LIVE else ():
        total = 0
        for each in (each for each in ctx.db.all(SENT) if id in each.recipients):
            near = each.repeat or sent.repeat or abs(each.due_at - sent.due_at) < DAY
            if each.state in LIVE and near:
                total += series.most_in_a_day(each.timing, ctx.zone)
            total += len(came_lately(each)) * (sent.due_at < now() + DAY)
        if total > MOST_IN_A_DAY:
            raise Problem(
                tr(
                    "{name} would get more than {n} messages from you through me in a day.",
                    name=name,
                    n=MOST_IN_A_DAY,
                )
            )


def job_named(ctx: Context, name: str) -> Schedule | None:
    jobs = ctx.db.all(KEPT.filter_by(kind="job"))
    # An earlier version kept names apart that differ only in their capitals.
    alike = [job for job in jobs if job.text.strip().casefold() == name.strip().casefold()]
    return min(alike, key=lambda job: job.text != name, default=None)


def add(ctx: Context, kind: Kind, text: str, **values: Any) -> Result:
    values = {"conversation": ctx.conversation, "tainted": ctx.tainted} | timed(ctx, values)
    schedule = Schedule(kind=kind, text=text, version=secrets.token_hex(6), **values)
    with ctx.db.transaction():
        _check_pace(ctx, ctx.db.add(schedule))
        if kind == "trip":
            zones.publish_trips(ctx)
        return as_new(ctx, schedule)


def as_new(ctx: Context, schedule: Schedule) -> Result:
    before = {"state": "ended", "version": secrets.token_hex(6)}
    return replace(_result(ctx, "set", schedule.id, before), made=[schedule.target])


def set_again(ctx: Context, twin: Schedule, **timing: Any) -> Result:
    """What runs like that already is left alone, so its first receipt keeps the only Undo."""
    if twin.state == "active" and twin.repeat == timing.get("repeat", twin.repeat):
        return replace(as_new(ctx, twin), undo=None, made=())
    return update(ctx, twin.id, "set", **timing, state="active")


def update(ctx: Context, id: int, verb: str, *, day: date | None = None, **values: Any) -> Result:
    """Make one of the owner's changes. `verb` and `day` choose its receipt's heading."""
    values = {"version": secrets.token_hex(6)} | timed(ctx, values)
    if "state" in values:
        values.setdefault("resumes_on", "")
    with ctx.db.transaction():
        schedule = find(ctx, id)
        if schedule.recipients and "text" in values and (speaker := ctx.household.speaker):
            # In a group it may be another who changes its words.
            values["task"] = schedule.task | {"by": speaker.name}
        if schedule.state == "done" and values.get("state") == "ended":
            values |= {"state": "done", "advanced_at": 0}
        elif schedule.state == "done" and "state" in values and "due_at" not in values:
            raise Problem(tr("It has already gone off. Give it a new time."))
        before = {name: getattr(schedule, name) for name in values}
        _save(ctx, schedule, values)
        return _result(ctx, verb, id, before, day)


def restore(ctx: Context, id: int, values: dict[str, Any], version: str = "") -> None:
    """Take a change back, unless something has happened since that this would overwrite."""
    with ctx.db.transaction():
        schedule = find(ctx, id)
        if schedule.version == values.get("version"):
            return
        if schedule.version != version:
            raise Problem(tr("It has been changed since, so I've left it as it is."))
        if schedule.state == "done" and values.get("state") not in ("ended", "done"):
            raise Problem(tr("It has already gone off."))
        _save(ctx, schedule, values)


def timed(ctx: Context, values: dict[str, Any]) -> dict[str, Any]:
    """These columns, and a note of the new timing if they hold one."""
    if "due_at" not in values:
        return values
    began = {name: values[name] for name in ("due_at", "repeat", "clock")}
    plain: dict[str, Any] = {"skips": [], "moved": [], "nag_at": 0}
    return plain | values | {"began": began, "timed_at": ctx.sent_at, "advanced_at": now()}


def when(ctx: Context, timing: series.Timing, *, upcoming: bool = True) -> str:
    if not timing["repeat"]:
        return zones.time_of(ctx, timing["due_at"])
    words = rules.describe(timing["repeat"])
    if upcoming:
        words += "; " + tr("next {when}", when=moment(timing["due_at"], ctx.zone))
        words += _course(ctx, timing)
    return words


def _course(ctx: Context, timing: series.Timing) -> str:
    """What "every 8 hours (20 to go)" leaves to be worked out: its hours and its end."""
    own = series.Series.of(timing, ctx.zone)
    if not 1 < int(own.rule.get("COUNT", 0)) <= LONGEST_COURSE:
        return ""
    if not (times := [t for t in map(own.instant, own.occurrences()) if t > timing["due_at"]]):
        return ""
    that_day = [t for t in times[:-1] if t < timing["due_at"] + DAY and rules.is_elapsed(own.rule)]
    hours = [clock(datetime.fromtimestamp(t, ctx.zone)) for t in that_day]
    then = (
        ", " + tr("then {times}", times=joined(", ", hours)) if 0 < len(hours) < MOST_NAMED else ""
    )
    return then + "; " + tr("last {when}", when=moment(times[-1], ctx.zone))


def spell(ctx: Context, schedule: Schedule, *, upcoming: bool = True) -> str:
    """When a stored one comes."""
    if schedule.kind == "trip":
        return spell_trip(ctx, schedule.task)
    if schedule.due_at == UNTIMED:
        return spell_place(schedule.task)
    return when(ctx, schedule.timing, upcoming=upcoming)


def spell_trip(ctx: Context, task: dict[str, Any]) -> str:
    zone, before = ZoneInfo(task["zone"]), ctx.preferences.zone_at(task["from"] - 1)
    end = zones.on_clock(task["until"], zone)
    if task["from"] > asked(ctx):
        return tr("from {start} until {end}", start=zones.on_clock(task["from"], before), end=end)
    return tr("until {end}", end=end)


def spell_place(task: dict[str, Any]) -> str:
    if task["leaving"]:
        return tr("when you leave {place}", place=task["place"])
    return tr("when you get to {place}", place=task["place"])


def remarks(ctx: Context, schedule: Schedule) -> list[str]:
    """Whatever its rule and its next time leave unsaid."""
    said = between_whom(schedule)
    if schedule.state not in LIVE:
        return said
    today = str(datetime.now(ctx.zone).date()) if schedule.skips else ""
    moves = {each: str(datetime.fromtimestamp(each, ctx.zone).date()) for each in schedule.moves}
    off = [day for day in schedule.skips if day >= today and day not in moves.values()]
    said += [tr("not on {day}", day=zones.spell_day(day)) for day in off]
    said += [
        tr("{when} instead", when=zones.time_of(ctx, each))
        if day in schedule.skips
        else tr("{when} as well", when=zones.time_of(ctx, each))
        for each, day in moves.items()
        if each != schedule.due_at
    ]
    if schedule.nag_every:
        said.append(nag_in_words(schedule.nag_every))
    if schedule.resumes_on:
        said.append(tr("back on {day}", day=zones.spell_day(schedule.resumes_on)))
    return said


def between_whom(schedule: Schedule) -> list[str]:
    if schedule.sender:
        return [tr("from {name}", name=schedule.sender)]
    if not (names := ", ".join(schedule.recipients.values())):
        return []
    if schedule.task.get("also_me"):
        return [tr("for {names} and you", names=names)]
    return [tr("for {names}", names=names)]


def nag_in_words(minutes: int) -> str:
    if minutes % 60:
        return trn(
            "again every minute until it is done",
            "again every {n:,} minutes until it is done",
            minutes,
        )
    return trn(
        "again every hour until it is done",
        "again every {n:,} hours until it is done",
        minutes // 60,
    )


def with_remark(result: Result, remark: str) -> Result:
    return replace(result, receipt=result.receipt + ". " + remark)


def times(ctx: Context, schedule: Schedule) -> str:
    """As `when`, without what each firing changes, which would make a card stale."""
    repeat = schedule.repeat
    return rules.describe(repeat, count=False) if repeat else spell(ctx, schedule)


def as_data(ctx: Context, schedule: Schedule, zone: tzinfo) -> dict[str, Any]:
    extras = {"paused": schedule.state == "paused", "trouble": schedule.trouble}
    extras["note"] = joined("; ", remarks(ctx, schedule))
    task = {"when": spell(ctx, schedule)} if schedule.kind == "trip" else schedule.task
    task = {} if between_whom(schedule) else task
    return {
        **_id_and_time(schedule, zone),
        "kind": schedule.kind,
        "text": schedule.text,
        **task,
        **{name: value for name, value in extras.items() if value},
    }


def as_markdown(text: str) -> str:
    return "\n".join(map(escape, text.split("\n")))


def is_tainted(schedules: Sequence[Schedule]) -> bool:
    """An error can quote a page or a file."""
    return any(schedule.tainted or schedule.trouble for schedule in schedules)


def is_unchanged(ctx: Context, schedule: Schedule) -> bool:
    """Ask inside the transaction that fires it, so that no second process fires it too."""
    same = ACTIVE.filter_by(id=schedule.id, due_at=schedule.due_at, version=schedule.version)
    return ctx.db.first(same) is not None


def _save(ctx: Context, schedule: Schedule, values: dict[str, Any]) -> None:
    was, state = schedule.state, values.get("state", schedule.state)
    if schedule.recipients and was == "done":
        raise Problem(tr("It has already reached them. Send a new one."))
    if schedule.recipients and values.get("nag_every"):
        raise Problem(tr("Only they can have it come again until it is done."))
    returning = schedule.kind == "job" and was not in LIVE and state in LIVE
    if returning and job_named(ctx, schedule.text):
        raise Problem(tr("Another job has that name now. Cancel that one first."))
    ctx.db.change(schedule, **values)
    if schedule.kind == "trip":
        zones.publish_trips(ctx)
    if state != "active":
        # Whatever it had waiting to run or to say stops with it.
        ctx.withdraw(schedule.target)
        if "key" in schedule.last:
            ctx.jobs.drop_if_held(schedule.last["conversation"], schedule.last["key"])
    elif was != "active":
        ctx.db.change(schedule, failures=0, trouble="")
    if schedule.repeat and ("due_at" in values or was != state == "active"):
        # The owner may have moved since, and repeats that fell meanwhile are not wanted.
        ctx.db.change(schedule, due_at=series.due_in(schedule, ctx.zone))
        if state == "active" and schedule.due_at <= now():
            ctx.db.change(schedule, **series.advance(schedule, ctx.zone)[1])
            if schedule.state != "active":
                raise Problem(tr("It has no time to come. Give it a new one."))
    _check_pace(ctx, schedule)


def receipt(ctx: Context, verb: str, stored: Schedule, day: date | None = None) -> str:
    heading = wording.heading(stored.kind, verb, day) + f": {shorten(stored.text, 200)}"
    # Its time may by now be that of its next nag.
    if verb == "done":
        return joined("; ", [heading, *between_whom(stored)])
    coming = stored.state == "active"
    said = spell(ctx, stored, upcoming=coming)
    on_this_clock = ctx.preferences.zone_at(stored.due_at) == ctx.zone
    if coming and on_this_clock and stored.kind != "trip" and stored.due_at != UNTIMED:
        said += _zone_if_news(ctx)
    said = joined("; ", [said, *remarks(ctx, stored)])
    if stored.state == "paused" and verb != "paused":
        said += "; " + tr("it is still paused")
    return heading + ", " + said


def _result(
    ctx: Context, verb: str, id: int, before: dict[str, Any], day: date | None = None
) -> Result:
    stored = find(ctx, id)
    waits = stored.state == "active" and stored.kind != "trip" and ctx.bot_is_stopped
    return Result(
        _id_and_time(stored, ctx.zone),
        receipt=receipt(ctx, verb, stored, day) + (". " + tr(BOT_IS_STOPPED)) * waits,
        warning=BOT_IS_STOPPED * waits,
        confirmed=True,
        undo=Undo(restore, {"id": id, "values": before, "version": stored.version}),
        # The receipt quotes its text, and the owner may quote the receipt.
        tainted=stored.tainted or None,
    )


def _zone_if_news(ctx: Context) -> str:
    """The first receipt in a zone names it, so that a wrong one is noticed."""
    if ctx.state.get("zone named") == str(ctx.zone):
        return ""
    ctx.state.set("zone named", str(ctx.zone))
    return " (" + zone_name(ctx.zone) + ")"


def _id_and_time(schedule: Schedule, zone: tzinfo) -> dict[str, Any]:
    if schedule.due_at == UNTIMED:
        return {"id": schedule.id}
    at = datetime.fromtimestamp(schedule.due_at, zone).isoformat(timespec="seconds")
    return {"id": schedule.id, "at": at} | ({"repeat": schedule.repeat} if schedule.repeat else {})
