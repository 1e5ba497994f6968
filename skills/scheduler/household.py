"""Reminders and messages for others in the household.

The sender keeps a row, which they change like any other but which never fires. Each version of it
is handed to the recipients, whose agents keep an ordinary reminder. Nothing comes back.

The sender's `task` has "to", "by" and "token", and "also_me" for "remind us all". A recipient's has
"from", the same "token", which version it "got", and the id of the other row's "keeper", unless
that is a group. With "message", it is passed on at once.
"""

import secrets
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from sqlalchemy import select

from localgem.kit.formatting import listed, shorten
from localgem.kit.language import either_way, is_typed, tr, tr_later
from localgem.skill import Context, Json, Person, Plan, Problem, Result, now

from . import reminders, series, store
from .tables import Schedule

# Translators: words or phrases, parted by `|`, that stand for the whole household.
EVERYONE = tr_later("all|us|everyone|everybody|family|household|both")
LONGEST, LATELY = 1000, 50
HANDED = ("text", "state", "due_at", "repeat", "clock", "skips", "moved", "resumes_on")
UNHANDED = store.SENT.where(Schedule.last["handed"].as_string().is_distinct_from(Schedule.version))


def prompt(ctx: Context) -> str:
    if not (others := ctx.household.others):
        return ""
    names = ", ".join(person.name for person in others)
    return f"Household: {names}. tell reminds them (to: names or all; no at: now), verbatim."


def tell(
    ctx: Context, to: list[str] | str, text: str, at: datetime | None = None, repeat: str = ""
) -> Plan:
    """Remind people of the household, by name or "all", or with no time pass `text` on now.
    It is listed, changed and cancelled like the owner's own reminders."""
    store.check_new(ctx, text, tr("Say what the reminder is about."))
    if len(text) > LONGEST:
        raise Problem(tr("A message for another can have {n:,} characters.", n=LONGEST))
    people, cues = _meant(ctx, to)
    others = [person for person in people if person != ctx.household.me]
    if not (others and (speaker := ctx.household.speaker)):
        raise Problem(tr("That names nobody else in the household."))
    names, is_timed = listed(person.name for person in others), bool(at or repeat)
    task: Json = {"to": {str(person.id): person.name for person in others}, "by": speaker.name}
    # The same after a crash, so that it is sent once.
    task["token"] = f"{speaker.id}:{store.asked(ctx)}:{ctx.call and ctx.call.id}"
    details = {tr("text"): text}
    if is_timed:
        timing, title = store.first_timing(ctx, at, repeat), tr("Remind {names}", names=names)
        details[tr("when")] = store.when(ctx, timing)
        task["also_me"] = others != people
    else:
        timing, title = {}, tr("Tell {names}", names=names)
        task["message"] = True
    run = partial(_keep, ctx, text, timing, task)
    answers = _last_from(ctx, others[0]) if len(others) == 1 else []
    return Plan(title, details=details, reveals=text, cues=cues, answers=answers, run=run)


def keep_up(ctx: Context) -> None:
    """Hand over what has changed, and move the sender's rows on as the recipients' fire."""
    if not ctx.household.people:
        return
    for sent in ctx.db.all(UNHANDED):
        _hand_over(ctx, sent)
    for sent in ctx.db.all(store.SENT.filter_by(state="active").where(Schedule.due_at <= now())):
        _, timing = series.advance(sent, ctx.zone)
        with ctx.db.transaction():
            if sent.last.get("handed") != sent.version or not store.is_unchanged(ctx, sent):
                continue
            if sent.task.get("also_me"):
                own = {"conversation": sent.conversation, "tainted": sent.tainted}
                store.add(ctx, "reminder", sent.text, **_at(sent.due_at), **own)
            came = [*store.came_lately(sent), now()]
            ctx.db.change(sent, **timing, last=sent.last | {"came": came})


def receive(
    ctx: Context, sender: Person | None, task: Json, values: Json, got: tuple[float, str]
) -> None:
    """`got` is when this version was handed over, and which it is."""
    # As after "remind us all" in a group.
    if (me := ctx.household.me) and task["from"] == me.name:
        task = task | {"from": ""}
    values |= {
        "tainted": True,
        "task": task | {"got": got, "called_off": values["state"] == "ended"},
    }
    with ctx.db.transaction():
        own = store.with_token(ctx, task["token"])
        if own is None:
            own = store.find(ctx, store.add(ctx, "reminder", **values).data["id"])
            if own.repeat:
                ctx.db.change(own, due_at=series.due_in(own, ctx.zone))
            # On this person's clock, its first time was over before it was sent.
            if own.repeat and own.due_at < min(got[0], values["due_at"]):
                ctx.db.change(own, **series.advance(own, ctx.zone)[1])
        elif _is_news(own, values, got):
            # On this person's clock, a series may have no time left.
            with suppress(Problem):
                store.update(ctx, own.id, "changed", **values)


def _is_news(own: Schedule, values: Json, got: tuple[float, str]) -> bool:
    (before, known), (at, version) = own.task["got"], got
    has_come = own.state == "done" and own.due_at == values["due_at"]
    # What its recipient has cancelled, its sender cannot bring back.
    is_refused = own.state == "ended" and not own.task["called_off"]
    return at > before and version != known and not (has_come or is_refused)


def _meant(ctx: Context, to: list[str] | str) -> tuple[list[Person], list[str]]:
    """The people, and the words by which the speaker will have named them."""
    household = ctx.household
    names = [name.strip() for name in (to.split(",") if isinstance(to, str) else to)]
    if any(is_typed(name, EVERYONE) for name in names):
        return list(household.people), [either_way(EVERYONE)]
    found = (household.speaker if name == "me" else household.named(name) for name in names)
    people = list(dict.fromkeys(filter(None, found)))
    return people, [one.name.capitalize() for one in people if one != household.speaker]


def _last_from(ctx: Context, person: Person) -> list[str]:
    theirs = select(Schedule).where(Schedule.task["from"].as_string() == person.name)
    return [one.target for one in ctx.db.all(theirs.order_by(Schedule.id.desc()).limit(LATELY))]


def _keep(ctx: Context, text: str, timing: series.Timing, task: Json) -> Result:
    if sent := store.with_token(ctx, task["token"]):
        result = store.as_new(ctx, sent)
    elif timing:
        source = ctx.turn.source if ctx.turn else ""
        result = reminders.keep(ctx, text, series.caught_up(timing, ctx.zone), source, task)
    else:
        result = store.add(ctx, "reminder", text, **_at(now()), task=task)
    keep_up(ctx)
    if timing:
        return result
    names = listed(task["to"].values())
    receipt = tr("Passed on to {names}: {text}", names=names, text=shorten(text, 200))
    return replace(result, data="Passed on.", receipt=receipt, undo=None)


def _hand_over(ctx: Context, sent: Schedule) -> None:
    """A kill may repeat this, and `receive` then knows the version."""
    task = {"from": sent.task["by"], "token": sent.task["token"], "message": "message" in sent.task}
    task["keeper"] = me.id if (me := ctx.household.me) else None
    # Later than the last one, even if the clock has been put back.
    at = max(now(), sent.last.get("handed_at", 0) + 1e-3)
    values, got = {name: getattr(sent, name) for name in HANDED}, (at, sent.version)
    for id in sent.recipients:
        if person := ctx.household.person(int(id)):
            key = secrets.token_hex()
            ctx.household.hand(person, "scheduler.receive", key, task=task, values=values, got=got)
    with ctx.db.transaction():
        last = store.find(ctx, sent.id).last
        ctx.db.change(sent, last=last | {"handed": sent.version, "handed_at": at})


def _at(time: float) -> series.Timing:
    return {"due_at": time, "repeat": "", "clock": ""}
