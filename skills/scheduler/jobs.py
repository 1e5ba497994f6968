"""Jobs: a prompt or one call, approved once and then run on a schedule."""

import re
from dataclasses import replace
from datetime import datetime
from typing import Any, NotRequired

from typing_extensions import TypedDict

from localgem.kit.formatting import HOUR, action_title, dollars, loosely, parameter_title, spelt
from localgem.kit.language import english, tr, tr_later, trn
from localgem.markup import escape
from localgem.skill import SUMMARY_AT, Button, Context, Effect, JobRun, Plan, Result, now

from . import reminders, series, store
from .tables import Schedule

MOST_FAILURES = 3
# From this many runs a day, the card points out the cost.
OFTEN = 5
# It only reads and tells the owner, so there is no prompt to approve.
BRIEF = ("brief", "write")
# Unlike other calls, it acts in a job with no further tap.
ROUTINE = ("browser", "replay")
BRIEF_NAME = tr_later("Brief")
# One of each form takes no tap.
BRIEF_NAMES = {
    "today": BRIEF_NAME,
    "evening": tr_later("Evening brief"),
    "week": tr_later("Weekly brief"),
}
JOBS = store.ACTIVE.filter_by(kind="job")


class Invocation(TypedDict):
    skill: str
    action: str
    params: NotRequired[dict[str, Any]]


def keep(ctx: Context, name: str, task: dict[str, Any], timing: series.Timing) -> Result:
    timing = series.caught_up(timing, ctx.zone)
    with ctx.db.transaction():
        # Looked up again, since an earlier line of the same card may have cancelled it.
        if earlier := store.job_named(ctx, name):
            fresh: dict[str, Any] = {"state": "active", "failures": 0, "trouble": ""}
            fresh |= {"tainted": ctx.tainted, "conversation": ctx.conversation, "task": task}
            return store.update(ctx, earlier.id, "replaced", **timing, **fresh)
        return store.add(ctx, "job", name, task=task, **timing)


def name_to_keep(ctx: Context, name: str, task: dict[str, Any]) -> str:
    """A name that may take no tap is later trusted, so it is the owner's or the usual one."""
    if not (usual := _brief_name(task)):
        return name
    # Or an evening brief that is called "Brief" would take the morning one's place.
    if (same := store.job_named(ctx, name)) and _brief_name(same.task) not in ("", usual):
        if tr(usual).casefold() != name.casefold():
            return tr(usual)
        return tr("Morning brief") if usual == BRIEF_NAME else f"{name} 2"
    if not (ctx.tainted and _is_the_one_brief(ctx, task, None)):
        return name
    taken = same or store.job_named(ctx, tr(usual))
    return name if taken or loosely(name) in _owners_words(ctx) else tr(usual)


def for_approval(
    ctx: Context,
    plan: Plan,
    name: str,
    task: dict[str, Any],
    timing: series.Timing,
    earlier: Schedule | None,
) -> Plan:
    """The plan, with all that the owner approves. An empty `timing` keeps that of `earlier`."""
    runs = series.most_in_a_day(timing, ctx.zone) if timing else 0
    when = store.times(ctx, earlier) if earlier and not timing else store.when(ctx, timing)
    details = {tr("name"): name, tr("when"): when} | (plan.details or {}) | _work_of(task)
    warning = tr(
        "Each time, I may look things up, message you, and add private things such as a list item "
        "or a file. For anything more, I'll ask first."
    )
    if _calls(task, ROUTINE):
        warning = tr(
            "Each time, it takes the steps that you saved, and sends or deletes whatever they do "
            "without asking. A payment still asks."
        )
    if "prompt" in task and runs >= OFTEN:
        warning += " " + trn(
            "It will use Gemini {n:,} time a day, within your daily budget of {budget}.",
            "It will use Gemini {n:,} times a day, within your daily budget of {budget}.",
            runs,
            budget=dollars(ctx.gemini.budget.daily),
        )
    if _is_brief(task) and runs < OFTEN and _is_the_one_brief(ctx, task, earlier):
        wishes = str(task["call"]["params"].get("wishes") or "")
        unchanged = earlier and earlier.task == task
        plan = replace(plan, effect=Effect.CHANGE, details=details, words=wishes * (not unchanged))
        if earlier:
            return plan
        usual = _brief_name(task)
        words = plan.words if name in (usual, tr(usual)) else f"{name} {plan.words}"
        if _is_timed_by_owner(ctx, timing):
            # Whatever they call it, it is an addition, and only its words need to be theirs.
            effect = Effect.CHANGE if words else Effect.WORK
            return replace(plan, effect=effect, targets={}, words=words)
        # The model chose the name, and could pick any word of any message.
        return replace(plan, targets=dict.fromkeys(plan.targets, tr(BRIEF_NAME)), words=words)
    return replace(plan, effect=Effect.ACT, details=details, warning=warning)


def fire(ctx: Context, job: Schedule) -> None:
    passed, timing = series.advance(job, ctx.zone)
    late, last = reminders.lateness(ctx, job.due_at, passed), job.last
    with ctx.db.transaction():
        if not store.is_unchanged(ctx, job):
            return
        if _is_overtaken(ctx, job, timing):
            ctx.db.change(job, **timing)
            return
        run = ctx.jobs.status(last["conversation"], last["key"]) if last else JobRun("ended")
        if run.state != "ended":
            # A repeat can be skipped; an only or final run waits its turn.
            if "due_at" in timing:
                ctx.db.change(job, **timing)
            if run.state == "waiting for a tap" and not last.get("told"):
                _point_to_card(ctx, job)
            return
        ctx.db.change(job, failures=job.failures + 1 if run.failure else 0, trouble=run.failure)
        if job.failures >= MOST_FAILURES:
            _pause(ctx, job)
            return
        prompt = job.task.get("prompt", job.text) + (f"\n[{english(late)}]" if late else "")
        key = ctx.jobs.start(ctx.conversation, job.text, prompt, job.task.get("call"))
        ctx.db.change(job, **timing, last={"key": key, "conversation": ctx.conversation})


def announce_brief(ctx: Context) -> None:
    """Say when the next is due, so that nudges which fall with it, as after a sleep, wait."""
    briefs = [job for job in ctx.db.all(JOBS) if _is_brief(job.task)]
    coming, said = briefs[0].due_at if briefs else None, ctx.preferences.get(SUMMARY_AT)
    runs = (ctx.jobs.status(b.last["conversation"], b.last["key"]) for b in briefs if b.last)
    if coming != said and not (said and any(run.state == "running" for run in runs)):
        ctx.preferences.set(SUMMARY_AT, coming)


def _work_of(task: dict[str, Any]) -> dict[str, str]:
    """What each run does, for the card."""
    if "prompt" in task:
        return {tr("what I will do"): task["prompt"]}
    call, params = task["call"], task["call"]["params"]
    if _is_brief(task):
        shown = {
            tr("what it does"): tr("sends you your brief"),
            tr("kind of brief"): tr(_brief_name(task)) if "form" in params else "",
            tr("wishes"): str(params.get("wishes") or ""),
        }
        return {label: value for label, value in shown.items() if value}
    if _calls(task, ROUTINE):
        does = tr("runs your browser routine “{name}”", name=params.get("name"))
        given = params.get("values") or {}
    else:
        does = action_title(call["skill"], call["action"])
        given = {parameter_title(call["skill"], name): value for name, value in params.items()}
    values = {tr("with {parameter}", parameter=name): spelt(v) for name, v in given.items()}
    return {tr("what it does"): does} | values


def _is_overtaken(ctx: Context, job: Schedule, following: series.Timing) -> bool:
    """Whether it is a brief from an earlier day that would only double one of today's."""
    form = _brief_name(job.task)
    if form in ("", BRIEF_NAMES["week"]) or "due_at" not in following:
        return False
    latest = max(series.times_until(job, ctx.zone, now() + 1), default=job.due_at)
    missed, today, coming = (
        datetime.fromtimestamp(at, ctx.zone).date() for at in (latest, now(), following["due_at"])
    )
    is_over = missed < today and now() - latest > HOUR
    return is_over and (form == BRIEF_NAMES["evening"] or coming == today)


def _owners_words(ctx: Context) -> str:
    said = ctx.history.said_in(ctx.turn_id)
    return loosely("\n".join(each.text for each in said if each.by_owner))


def _is_timed_by_owner(ctx: Context, timing: series.Timing) -> bool:
    """Whether they wrote its time of day, in a turn that brought and read no outside text."""
    brought = any(s.tainted and s.kind != "model" for s in ctx.history.said_in(ctx.turn_id))
    done = ctx.history.done_in(ctx.turn_id)
    if brought or any(call.result_tainted and call.skill != ctx.skill for call in done):
        return False
    due = datetime.fromtimestamp(timing["due_at"], ctx.zone)
    numbers = set(map(int, re.findall(r"\d{1,2}", _owners_words(ctx))))
    return bool({due.hour, due.hour % 12} & numbers) and due.minute in {0, 30, *numbers}


def _calls(task: dict[str, Any], action: tuple[str, str]) -> bool:
    return "call" in task and (task["call"]["skill"], task["call"]["action"]) == action


def _is_brief(task: dict[str, Any]) -> bool:
    return _calls(task, BRIEF)


def _brief_name(task: dict[str, Any]) -> str:
    """In English, so that it also tells the forms apart."""
    form = task["call"]["params"].get("form") if _is_brief(task) else ""
    return BRIEF_NAMES.get(str(form), BRIEF_NAME) if _is_brief(task) else ""


def _is_the_one_brief(ctx: Context, task: dict[str, Any], earlier: Schedule | None) -> bool:
    """A second brief of one form takes a tap, as does one in the place of another job."""
    if earlier and earlier.state in store.LIVE:
        return _is_brief(earlier.task)
    jobs = ctx.db.all(store.KEPT.filter_by(kind="job"))
    return all(_brief_name(job.task) != _brief_name(task) for job in jobs)


def _pause(ctx: Context, job: Schedule) -> None:
    ctx.db.change(job, state="paused", last={})
    news = tr("I've paused “{name}”: its last {n} runs failed.", name=job.text, n=job.failures)
    text = f"⏸ {news}\n{job.trouble}"
    buttons = [
        Button(tr("Resume"), "scheduler.resume", (job.id,)),
        Button(tr("Cancel it"), "scheduler.stop", (job.id,)),
    ]
    note = f"Job {job.id}: {text}"
    ctx.notify(store.as_markdown(text), timed=True, about=job.target, note=note, buttons=buttons)


def _point_to_card(ctx: Context, job: Schedule) -> None:
    ctx.db.change(job, last=job.last | {"told": True})
    text = tr(
        "“{name}” won't run again until you approve or deny what its last run asked for.",
        name=escape(job.text),
    )
    ctx.notify(f"⏳ {text}", timed=True, about=job.target, tainted=job.tainted)
