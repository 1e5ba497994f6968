"""Reminders. They are rows, and they fire with no model call."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import select

from localgem.markup import escape, find_urls
from localgem.skill import Button, Claim, Context, Effect, Plan, Problem, Result, Skill, Undo
from localgem.store.tables import now
from localgem.words import MINUTE, moment, shorten

from .tables import SCHEMA, Reminder

skill = Skill(
    "scheduler",
    "Set, list, change and cancel reminders.",
    schema=SCHEMA,
    claim=Claim(
        said=r"\bI(?:['’]ll| will) remind you|\breminder\b[^.?\n]{0,40}\b(set|scheduled)\b"
        r"|\b(I|I['’]ve|I have) (set|scheduled)\b[^.?\n]{0,20}\breminder",
        asked=r"\bremind me\b(?! (what|who|how|why|where|when|which|again|of))"
        r"|\bset (a|an) (reminder|alarm)",
        correction="No reminder was set in this turn.",
    ),
)

LATE = 2 * MINUTE
SNOOZES = {"10 min": 10, "1 hour": 60, "Tomorrow": 24 * 60}
MOST_LISTED = 30
ACTIVE = select(Reminder).filter_by(active=True).order_by(Reminder.due_at)


@skill.action(Effect.WORK, trusted=True, repeatable=True)
def remind(ctx: Context, text: str, at: datetime) -> Result:
    """Remind the owner of `text`. `at` is in the owner's zone unless it has an offset."""
    due_at = _timestamp(ctx, at)
    source = ctx.turn.source if ctx.turn else ""
    with ctx.db.transaction():
        for twin in ctx.db.all(ACTIVE.filter_by(text=text, conversation=ctx.conversation)):
            edited = source and twin.source == source and twin.turn_id != ctx.turn_id
            if twin.due_at == due_at:
                return _result(ctx, "Reminder set", twin, {"active": False})
            if edited:
                return _update(ctx, twin, "Reminder moved", due_at=due_at, turn_id=ctx.turn_id)
        reminder = Reminder(conversation=ctx.conversation, text=text, tainted=ctx.tainted)
        reminder.due_at, reminder.source, reminder.turn_id = due_at, source, ctx.turn_id
        return _result(ctx, "Reminder set", ctx.db.add(reminder), {"active": False})


@remind.plan
async def _plan_remind(ctx: Context, text: str, at: datetime) -> Plan:
    if ctx.in_job:
        raise Problem("A scheduled job cannot create schedules.")
    if not text.strip():
        raise Problem("Say what the reminder is about.")
    return Plan(f"Set a reminder for {_when(ctx, _instant(ctx, at))}", details={"text": text})


@skill.action(Effect.READ, name="list")
def list_reminders(ctx: Context) -> Result:
    """List the reminders to come."""
    reminders = ctx.db.all(ACTIVE)
    listed = [_as_data(ctx, reminder) | {"text": reminder.text} for reminder in reminders]
    return Result(listed, tainted=any(reminder.tainted for reminder in reminders))


@skill.action(Effect.CHANGE, trusted=True, repeatable=True)
def change(ctx: Context, id: int, text: str = "", at: datetime | None = None) -> Result:
    """Change a reminder's text or time. One that has fired is set again by a new time."""
    reminder = _find(ctx, id)
    values: dict[str, object] = {"text": text, "tainted": ctx.tainted} if text else {}
    if at:
        values |= {"due_at": _timestamp(ctx, at), "active": True}
    if not values:
        raise Problem("Give a new text, a new time or both.")
    return _update(ctx, reminder, "Reminder changed", **values)


@change.plan
def _plan_change(ctx: Context, id: int) -> Plan:
    return Plan(f"Change the reminder “{shorten(_find(ctx, id).text)}”")


@skill.action(Effect.CHANGE, trusted=True, repeatable=True)
def cancel(ctx: Context, id: int) -> Result:
    """Cancel a reminder."""
    return _update(ctx, _find(ctx, id), "Reminder cancelled", active=False)


@cancel.plan
def _plan_cancel(ctx: Context, id: int) -> Plan:
    return Plan(f"Cancel the reminder “{shorten(_find(ctx, id).text)}”", details={})


@skill.undo
def restore(ctx: Context, id: int, values: dict[str, object]) -> None:
    ctx.db.change(_find(ctx, id), **values)


@skill.tick
def fire(ctx: Context) -> float | None:
    for reminder in ctx.db.all(ACTIVE.where(Reminder.due_at <= now())):
        if conversation := ctx.channel.reach(reminder.conversation):
            _deliver(ctx, reminder, conversation)
    upcoming = ctx.db.first(ACTIVE.where(Reminder.due_at > now()))
    return upcoming.due_at if upcoming else None


@skill.command("reminders", "Your reminders")
def reminders(ctx: Context, argument: str = "") -> None:
    coming = ctx.db.all(ACTIVE)
    listed = list(enumerate(coming[:MOST_LISTED], 1))
    lines = [f"{n}. **{moment(r.due_at, ctx.zone)}** {escape(shorten(r.text))}" for n, r in listed]
    if len(coming) > MOST_LISTED:
        lines.append(f"\n…and {len(coming) - MOST_LISTED} later ones.")
    ctx.amend(
        "\n".join(lines) or "You have no reminders. Try “remind me at 6 to call Sam”.",
        buttons=[Button(f"Cancel {n}", "scheduler.drop", (r.id,)) for n, r in listed],
        tainted=any(reminder.tainted for reminder in coming),
    )


@skill.button
def drop(ctx: Context, id: int) -> str:
    ctx.db.change(_find(ctx, id), active=False)
    reminders(ctx)
    return "Cancelled."


@skill.button
def done(ctx: Context, id: int) -> str:
    reminder = _find(ctx, id)
    ctx.db.change(reminder, active=False)
    ctx.amend(f"✅ {escape(reminder.text)}")
    return "Done."


@skill.button
def snooze(ctx: Context, id: int, minutes: int) -> str:
    reminder = _find(ctx, id)
    # "Tomorrow" keeps the time on the clock; the others are real minutes.
    start = datetime.now(ctx.zone if minutes == SNOOZES["Tomorrow"] else UTC)
    ctx.db.change(reminder, due_at=(start + timedelta(minutes=minutes)).timestamp(), active=True)
    ctx.amend(f"💤 {escape(reminder.text)}\nSnoozed until {moment(reminder.due_at, ctx.zone)}.")
    return "Snoozed."


def _deliver(ctx: Context, reminder: Reminder, conversation: str) -> None:
    text = f"⏰ {escape(reminder.text)}"
    if now() - reminder.due_at > LATE:
        text += f"\nThis is late: it was due {moment(reminder.due_at, ctx.zone)}."
    buttons = [Button("Done", "scheduler.done", (reminder.id,), style="success")]
    buttons += [
        Button(f"Snooze {label.lower()}", "scheduler.snooze", (reminder.id, minutes))
        for label, minutes in SNOOZES.items()
    ]
    # One transaction, so that neither a crash nor a second process fires it twice.
    with ctx.db.transaction():
        if not ctx.db.first(ACTIVE.filter_by(id=reminder.id, due_at=reminder.due_at)):
            return
        ctx.db.change(reminder, active=False)
        links = [] if reminder.tainted else find_urls(reminder.text)
        ctx.outbox.post(conversation, text, buttons=buttons, links=links, tainted=reminder.tainted)
        said = f"Reminder {reminder.id}: {reminder.text}"
        ctx.log.notice(conversation, said, tainted=reminder.tainted)


def _instant(ctx: Context, at: datetime) -> float:
    return (at if at.tzinfo else at.replace(tzinfo=ctx.zone)).timestamp()


def _timestamp(ctx: Context, at: datetime) -> float:
    if (due_at := _instant(ctx, at)) < now() - MINUTE:
        raise Problem(
            f"{moment(due_at, ctx.zone)} has passed: it is now {moment(now(), ctx.zone)}. "
            "Choose a later time."
        )
    return due_at


def _find(ctx: Context, id: int) -> Reminder:
    reminder = ctx.db.get(Reminder, id)
    if reminder is None:
        raise Problem(f"There is no reminder {id}. scheduler.list gives the ids.")
    return reminder


def _update(ctx: Context, reminder: Reminder, verb: str, **values: object) -> Result:
    before = {name: getattr(reminder, name) for name in values}
    ctx.db.change(reminder, **values)
    return _result(ctx, verb, reminder, before)


def _result(ctx: Context, verb: str, reminder: Reminder, before: dict[str, object]) -> Result:
    stored = _find(ctx, reminder.id)
    return Result(
        _as_data(ctx, stored),
        receipt=f"{verb}: {shorten(stored.text, 200)}, {_when(ctx, stored.due_at)}",
        confirmed=True,
        undo=Undo(restore, {"id": stored.id, "values": before}),
    )


def _as_data(ctx: Context, reminder: Reminder) -> dict[str, object]:
    at = datetime.fromtimestamp(reminder.due_at, ctx.zone).isoformat(timespec="seconds")
    return {"id": reminder.id, "at": at}


def _when(ctx: Context, timestamp: float) -> str:
    return f"{moment(timestamp, ctx.zone)} ({ctx.zone})"
