"""Reminders, jobs and watches. They are rows, and only a job's prompt ever calls a model."""

import asyncio
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from typing import Any

from localgem.kit.addresses import web_address
from localgem.kit.formatting import shorten
from localgem.kit.language import for_model, tr
from localgem.skill import (
    Claim,
    Context,
    Effect,
    Finding,
    Home,
    Offer,
    Plan,
    Problem,
    Result,
    Skill,
    Undo,
    gone,
)

from . import (
    controls,
    editing,
    household,
    jobs,
    reminders,
    series,
    store,
    ticking,
    travel,
    watches,
    wording,
    zones,
)
from .tables import SCHEMA, Schedule

# The start of a sentence that is no offer and no denial.
PLAINLY = r"(?:^|[.!?\n])(?![^.!?\n]*\b(?:if|once you|no reminder|any reminder)\b)[^.!?\n]*"
I_HAVE = r"\bI(?:['’]ve| have)?"

skill = Skill(
    "scheduler",
    "Reminders, scheduled jobs, and watches on pages, prices and feeds.",
    hint="trip(town,timezone,end,start?) repeat: RRULE|never. nag: minutes. id: or words. once: "
    "next only; no at skips. Same job name replaces. near: words beside it.",
    schema=SCHEMA,
    friends=["calendar"],
    welcome="Say “remind me at 6 to call Sam”.",
    claim=[
        Claim(
            said=rf"{PLAINLY}(?:\bI(?:['’]ll| will) remind you\b"
            r"|\breminders?(?:\b[^.?\n]{0,40} (?:is|are|ha(?:s|ve) been))?(?: now| all)? "
            rf"(?:set|scheduled)\b|{I_HAVE} (?:set|scheduled)\b[^.?\n]{{0,20}}\breminder)",
            asked=r"(?:^|[.!?\n])\s*(?:please,? |(?:can|could) you )*"
            r"(?:remind me\b(?! (?:what|who|how|why|where|when|which|again|of)\b)"
            r"|set (?:a|an) (?:reminder|alarm))",
            correction="No reminder was set in this turn.",
            actions=[
                "scheduler.remind",
                "scheduler.remind_at_place",
                "scheduler.tell",
                "scheduler.change",
                "scheduler.job",
                "scheduler.watch",
                "scheduler.mark_done",
                # These come back by themselves too.
                "lists.add",
                "lists.set_due",
                "mail.chase",
            ],
        ),
        Claim(
            said=rf"{PLAINLY}{I_HAVE} (?:cancell?ed|deleted|removed) (?:the|your|that)\b"
            r"[^.?\n]{0,30}\breminder",
            correction="No reminder was cancelled in this turn.",
            actions=["scheduler.cancel", "scheduler.change", "chat.undo"],
        ),
    ],
    shared=True,
)

# Whatever is due, the owner has asked for or approved.
skill.every(0, "send your reminders and run your jobs", despite="ask")(ticking.fire_due)
skill.every(0, "check your watches", despite="ask")(ticking.poll_due)
skill.prompt(household.prompt)
skill.receiver(household.receive)
skill.undo(store.restore)
skill.undo(controls.set_quiet_hours)
skill.command("remind", "Set a reminder: /remind 20m stretch", urgent=True)(controls.remind)
skill.command("reminders", "Your reminders, jobs and watches")(controls.overview)
skill.view("reminders", "Reminders and jobs", f"{__name__}.view:page", search="Search them all")
skill.command("quiet", "Quiet hours for watches and nudges")(controls.quiet)
skill.records(controls.records)
for _button in (
    *(reminders.done, reminders.snooze, controls.stop, controls.take_back, controls.resume),
    *(controls.page, controls.drop, controls.revive),
):
    skill.button(_button)

# A repeat counts as one addition for every so many messages that it sends in a day.
TIMES_AN_ADDITION = 3
# And a nag as one for each that it sends in this many minutes.
NAGGING_TIME = 30


@skill.action(Effect.WORK, trusted=True, repeatable=True)
def remind(ctx: Context, text: str, at: datetime, repeat: str = "", nag: int = 0) -> Plan:
    """Remind the owner of `text`. `at` is in the owner's zone unless it has an offset.

    `repeat` is an RRULE, such as FREQ=WEEKLY;BYDAY=MO,TH, that starts from `at`. With `nag`, it
    comes again after that many minutes each time, until it is done.
    """
    store.check_new(ctx, text, tr("Say what the reminder is about."))
    timing = store.first_timing(ctx, at, repeat) | {"nag_every": reminders.checked_nag(nag)}
    when, source = store.when(ctx, timing), ctx.turn.source if ctx.turn else ""
    details = {tr("text"): text} | ({tr("when"): when} if repeat else {})
    return Plan(
        tr("Set a repeating reminder") if repeat else tr("Set a reminder for {when}", when=when),
        details=details | ({tr("then"): store.nag_in_words(nag)} if nag else {}),
        additions=_additions(ctx, timing),
        stands_alone=True,
        run=lambda: reminders.keep(ctx, text, series.caught_up(timing, ctx.zone), source),
    )


@skill.action(Effect.ACT, trusted=True, repeatable=True)
async def job(
    ctx: Context,
    name: str,
    repeat: str = "",
    prompt: str = "",
    call: jobs.Invocation | None = None,
    at: datetime | None = None,
) -> Plan:
    """Run `prompt`, or one `call` with no model, on the RRULE `repeat` or once `at` a time.

    The prompt must say all that a run needs. A job of the same name is replaced.
    """
    store.check_new(ctx, name, tr("Give the job a short name."))
    if bool(prompt.strip()) == bool(call):
        raise Problem(
            tr("Say what the job is to do.") + for_model("Give it either a `prompt` or a `call`.")
        )
    task: dict[str, Any] = {"call": {"params": {}, **call}} if call else {"prompt": prompt}
    if call:
        await ctx.check(call["skill"], call["action"], call.get("params", {}))
    timing = await asyncio.to_thread(store.first_timing, ctx, at, repeat)
    name = jobs.name_to_keep(ctx, name, task)
    earlier = store.job_named(ctx, name)
    plan = Plan(
        tr("Replace the job “{name}”", name=shorten(name))
        if earlier
        else tr("Schedule the job “{name}”", name=shorten(name)),
        run=partial(jobs.keep, ctx, name, task, timing),
        targets={earlier.target if earlier else f"job:{name.casefold()}": name},
        state=earlier and earlier.version,
        stands_alone=not earlier,
    )
    return await asyncio.to_thread(jobs.for_approval, ctx, plan, name, task, timing, earlier)


@skill.action(Effect.CHANGE, repeatable=True)
def watch(
    ctx: Context,
    url: str,
    near: str = "",
    css: str = "",
    below: float | None = None,
    above: float | None = None,
    repeat: str = "",
    down: bool = False,
    signed_in: bool = False,
) -> Plan:
    """Tell the owner when a page, feed or JSON changes, or its price goes `below` or `above`.

    `near` keeps the lines or entries with those words, which may be yet to appear; `css` keeps
    what a selector matches. A shop's page usually needs neither. It looks hourly by default.
    With `down` it tells only when the site goes down or comes back. `signed_in` uses the browser's
    logins.
    """
    store.check_new(ctx, url, tr("Give the address to watch."))
    if not all(math.isfinite(limit or 0) for limit in (below, above)):
        raise Problem(tr("The limits must be ordinary numbers."))
    if below is not None and above is not None and below > above:
        raise Problem(tr("Every number is below the one or above the other. Swap or drop a limit."))
    if len(ctx.db.all(store.KEPT.filter_by(kind="watch"))) >= watches.MOST_WATCHES:
        raise Problem(
            tr(
                "{most_watches} watches is the limit. Cancel one in /reminders.",
                most_watches=watches.MOST_WATCHES,
            )
        )
    timing = series.first(ctx.zone, None, repeat or "FREQ=HOURLY", store.asked(ctx))
    watches.check_pace(ctx, timing)
    address = web_address(url)
    given = {
        "url": address,
        "near": near.strip(),
        "css": css.strip(),
        "below": below,
        "above": above,
        "down": down or None,
        "signed_in": signed_in or None,
    }
    task = {name: value for name, value in given.items() if value not in ("", None)}
    return Plan(
        tr("Watch {url}", url=shorten(url)),
        Effect.ACT if signed_in else None,
        details=watches.details(task) | {tr("looks"): store.when(ctx, timing, upcoming=False)},
        urls=[address],
        words=address.partition("://")[2],
        run=partial(watches.start, ctx, task, timing),
    )


@skill.action(Effect.READ)
def _between(ctx: Context, start: float, end: float) -> list[dict[str, Any]]:
    """The times at which reminders will come, for the agenda."""
    return [
        {"text": reminders.with_sender(each), "tainted": each.tainted, "times": times}
        for each in ctx.db.all(store.KEPT.filter_by(kind="reminder"))
        if not each.recipients or each.task.get("also_me")
        if (times := [time for time in series.times_until(each, ctx.zone, end) if time >= start])
    ]


@skill.action(Effect.READ, name="list")
def list_schedules(ctx: Context) -> Plan:
    """List the reminders, jobs and watches, soonest first."""
    kept = ctx.db.all(store.KEPT)
    ordered = controls.in_order(kept)

    def run() -> Result:
        zone = ctx.zone
        return Result(
            [store.as_data(ctx, each, zone) for each in kept],
            tainted=store.is_tainted(kept),
            view=controls.listing(ctx, ordered),
            source=False,
        )

    shown = {each.target: each.text for each in ordered[: controls.MOST_LISTED]}
    return Plan(tr("List your reminders, jobs and watches"), targets=shown, run=run)


@skill.action(Effect.CHANGE, trusted=True, repeatable=True)
def change(
    ctx: Context,
    id: str,
    text: str = "",
    at: datetime | None = None,
    repeat: str = "",
    paused: bool | date | None = None,
    once: bool = False,
    skip: date | None = None,
    nag: int | None = None,
    unskip: date | None = None,
) -> Plan:
    """Change a schedule's text (a job's prompt), time, repeat ("never" ends it) or nag, or pause it
    for good or until a day.

    `id` may be words of its text. A new time moves the whole series, and sets a reminder that has
    fired again. With `once`, only the next time moves, or with no `at` is skipped. `skip` does
    the same for that day's, and `unskip` puts a day's back.
    """
    store.refuse_in_job(ctx)
    schedule = store.resolve(ctx, id)
    wanted = editing.Change(text, at, repeat, paused, once, skip, nag, unskip)
    # Run again after a crash, it must not skip a second time.
    version = f"{ctx.call.id} {ctx.call.at}" if ctx.call else ""
    if schedule.version == version:
        receipt = store.receipt(ctx, wanted.verb(schedule), schedule, unskip)
        done = Result(receipt=receipt, confirmed=True)
        return _altering("change", schedule, lambda: replace(done, tainted=schedule.tainted))
    wanted = editing.as_meant(ctx, schedule, wanted)
    values, verb = editing.changes(ctx, schedule, wanted), wanted.verb(schedule)
    timing, details = values if "due_at" in values else {}, {}
    new_text = text if values.get("text", schedule.text) != schedule.text else ""
    if new_text:
        details[tr("new text")] = new_text
    if timing:
        details[tr("when")] = store.when(ctx, timing)
    if timing and schedule.repeat and not timing["repeat"]:
        details[tr("when")] += "; " + tr("it no longer repeats")
    if verb != "changed":
        details[tr("it will be")] = wording.outcome(verb, wanted.unskip)
    if verb == "moved once" and at:
        details[tr("to")] = store.when(ctx, store.one_off(ctx, at))
    days = {
        tr("instead of") if at else tr("not on"): wanted.skip,
        tr("back on"): values.get("resumes_on"),
    }
    details |= {label: zones.spell_day(day) for label, day in days.items() if day}
    if nag is not None:
        details[tr("then")] = store.nag_in_words(nag) if nag else tr("no more until its next time")

    def run() -> Result:
        current = series.caught_up(values, ctx.zone)
        return store.update(ctx, schedule.id, verb, day=wanted.unskip, **current, version=version)

    plan = replace(_altering("change", schedule, run), details=details)
    if verb == "skipped once":
        return plan
    # What the owner approved was this prompt at these times, until they cancelled it.
    if schedule.kind == "job" and (text or timing or schedule.state not in store.LIVE):
        task = values.get("task", schedule.task)
        return jobs.for_approval(ctx, plan, schedule.text, task, timing, schedule)
    is_one_time = verb == "moved once" or wanted.unskip
    more = schedule.kind == "reminder" and not is_one_time and (timing or nag)
    additions = _additions(ctx, schedule.timing | values) if more else 1
    reveals = new_text if schedule.recipients else ""
    return replace(plan, words=new_text, reveals=reveals, additions=additions)


@skill.action(Effect.CHANGE, trusted=True, repeatable=True)
def cancel(ctx: Context, id: str) -> Plan:
    """Cancel a reminder, job, watch or trip. `id` may be words of its text."""
    schedule = store.resolve(ctx, id)
    run = partial(store.update, ctx, schedule.id, "cancelled", state="ended")
    details = {tr("when"): store.times(ctx, schedule)}
    return replace(_altering("cancel", schedule, run), details=details)


@skill.action(Effect.CHANGE, trusted=True)
def mark_done(ctx: Context, id: str, snooze_until: datetime | None = None) -> Plan:
    """Mark a reminder that has gone off as done, or snooze it. A repeat goes on as it was."""
    store.refuse_in_job(ctx)
    reminder = store.resolve(ctx, id)
    if reminder.kind != "reminder":
        raise Problem(tr("That is no reminder. Use change or cancel."))
    timing = store.one_off(ctx, snooze_until) if snooze_until else {}

    def run() -> Result:
        again = series.caught_up(timing, ctx.zone) if timing else {}
        if not reminder.repeat:
            verb, state = ("snoozed", "active") if again else ("done", "ended")
            return store.update(ctx, reminder.id, verb, **again, state=state)
        if reminder.state == "active" and (reminder.nag_at or (again and reminder.nag_every)):
            return reminders.nag_again(ctx, reminder.id, again.get("due_at", 0))
        if again:
            again["tainted"] = reminder.tainted or ctx.tainted
            again["task"] = {"from": reminder.sender} if reminder.sender else {}
            return store.add(ctx, "reminder", reminder.text, **again)
        receipt = tr("Done for now: {text}", text=reminder.text)
        return Result("It will repeat as usual.", receipt, True, tainted=reminder.tainted)

    plan = _altering("snooze" if timing else "tick off", reminder, run)
    return replace(plan, details={tr("until"): store.when(ctx, timing)} if timing else {})


@skill.action(Effect.CHANGE, trusted=True, repeatable=True)
def quiet(ctx: Context, hours: str) -> Plan:
    """Set the hours, such as 22:00-08:00 or off, in which watches and nudges wait."""
    span, before = controls.read_hours(hours), controls.quiet_hours(ctx)

    def run() -> Result:
        was = controls.quiet_hours(ctx)
        controls.set_quiet_hours(ctx, span)
        undo = Undo(controls.set_quiet_hours, {"span": was, "instead_of": span})
        return Result(None, controls.quiet_in_words(ctx), True, undo if was != span else None)

    targets = {"preference:quiet hours": tr("quiet")}
    return Plan(
        tr("Set quiet hours to off")
        if span == "off"
        else tr("Set quiet hours to {span}", span=span),
        details={},
        targets=targets,
        state=before,
        run=run,
    )


skill.action(Effect.WORK, trusted=True, repeatable=True, household=True)(household.tell)
skill.action(Effect.CHANGE, everyday=False, trusted=True, repeatable=True)(travel.trip)
skill.action(Effect.WORK, everyday=False, trusted=True, repeatable=True)(travel.remind_at_place)


@skill.forget
def _forget(ctx: Context, scrub: Callable[[str], str]) -> None:
    """Those that are still to come are the owner's to cancel; the past ones are only copies."""
    for past in ctx.db.all(store.SOONEST_FIRST.where(Schedule.state.not_in(store.LIVE))):
        task = past.task | ({"prompt": scrub(past.task["prompt"])} if "prompt" in past.task else {})
        if "place" in task and scrub(about := f"{past.text} {task['place']}") != about:
            task = task | {"place": gone(), "point": []}
        if "town" in task:
            task = task | {"town": scrub(task["town"])}
        if (text := scrub(past.text)) != past.text or task != past.task:
            ctx.db.change(past, text=text, task=task)
    zones.publish_trips(ctx)


@skill.imports
def _offers(ctx: Context, home: Home) -> Iterable[Offer]:
    from .moving import offers

    return offers(ctx, home)


@skill.doctor
def _check(ctx: Context) -> list[Finding]:
    failing = store.KEPT.where(Schedule.failures >= min(jobs.MOST_FAILURES, watches.BROKEN_AFTER))
    return [
        Finding(f"{each.kind.title()} “{each.text}”", "failed", each.trouble, "See /reminders.")
        for each in ctx.db.all(failing)
    ]


def _additions(ctx: Context, timing: series.Timing) -> int:
    nags = math.ceil(NAGGING_TIME / timing["nag_every"]) if timing.get("nag_every") else 1
    return math.ceil(series.most_in_a_day(timing, ctx.zone) / TIMES_AN_ADDITION) + nags - 1


def _altering(deed: str, schedule: Schedule, run: Callable[[], Result]) -> Plan:
    title = wording.title(deed, schedule)
    called = [tr("that reminder"), tr("this reminder")] * (schedule.kind == "reminder")
    targets = {schedule.target: schedule.text}
    return Plan(title, run=run, targets=targets, state=schedule.version, called=called)
