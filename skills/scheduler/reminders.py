"""Setting and firing reminders. They are rows, and they fire with no model call."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from localgem.kit.formatting import HOUR, MINUTE, moment, shorten
from localgem.kit.language import english, joined, tr, tr_later, trn
from localgem.markup import URL, escape, find_urls
from localgem.skill import Button, Context, Json, Problem, Result, now

from . import series, store
from .tables import Schedule

LATE = 2 * MINUTE
TOMORROW = 24 * 60
SNOOZES = {
    10: tr_later("Snooze 10 min"),
    60: tr_later("Snooze 1 hour"),
    TOMORROW: tr_later("Snooze tomorrow"),
}
# More late ones than this come as lists, instead of one message each.
MOST_APART, MOST_IN_A_LIST = 5, 20
LONGEST_NAG = 7 * 24 * 60
# A nag goes on into quiet hours for this long after the time that the owner gave.
INSISTS = HOUR


def checked_nag(minutes: int) -> int:
    if not 0 <= minutes <= LONGEST_NAG:
        raise Problem(tr("A reminder can come again after a minute, or after a week at most."))
    return minutes


def keep(
    ctx: Context, text: str, timing: series.Timing, source: str, task: Json | None = None
) -> Result:
    """Store a reminder once. If the message that set it was edited, move it instead."""
    twins = store.ACTIVE.filter_by(kind="reminder", text=text, conversation=ctx.conversation)
    with ctx.db.transaction():
        to = (task := task or {}).get("to", {})
        found = [twin for twin in ctx.db.all(twins) if twin.recipients == to and not twin.sender]
        for twin in found:
            if (twin.due_at, twin.repeat) == (timing["due_at"], timing["repeat"]):
                if timing.get("nag_every", 0) not in (0, twin.nag_every):
                    return store.update(ctx, twin.id, "changed", nag_every=timing["nag_every"])
                kept = store.as_new(ctx, twin)
                # Only the turn that set it may treat it as its own.
                own = ctx.turn and twin.turn_id == ctx.turn_id
                return kept if own else replace(kept, undo=None, made=())
        for twin in found:
            if source and twin.source == source and (twin.turn_id != ctx.turn_id or not ctx.turn):
                moved = store.update(ctx, twin.id, "moved", **timing, turn_id=ctx.turn_id)
                return replace(moved, made=[twin.target])
        return store.add(
            ctx, "reminder", text, **timing, task=task, source=source, turn_id=ctx.turn_id
        )


def fire(ctx: Context, due: Sequence[Schedule]) -> None:
    """Send one chat's reminders, given oldest first. A backlog goes last, in a few messages."""
    due = [reminder for reminder in due if not _nag(ctx, reminder)]
    late = sum(now() - reminder.due_at > LATE for reminder in due)
    backlog = due[:late] if late > MOST_APART else []
    batches = [[reminder] for reminder in due[len(backlog) :]]
    batches += [[*backlog[n : n + MOST_IN_A_LIST]] for n in range(0, len(backlog), MOST_IN_A_LIST)]
    for batch in batches:
        advanced = [(reminder, *_advance(ctx, reminder)) for reminder in batch]
        # One transaction, so that a crash or a full disk neither loses one nor fires it twice.
        with ctx.db.transaction():
            taken = [each for each in advanced if store.is_unchanged(ctx, each[0])]
            if len(taken) == 1:
                _send(ctx, *taken[0])
            elif taken:
                _send_list(ctx, [(reminder, passed) for reminder, passed, _ in taken])
            for reminder, _, timing in taken:
                ctx.db.change(reminder, **timing, last={"fired": now()})


def lateness(ctx: Context, due_at: float, passed: int) -> str:
    if now() - due_at <= LATE:
        return ""
    due = moment(due_at, ctx.zone)
    if passed > 1:
        return trn(
            "This is late: it came due {n:,} time while I was off, first {when}.",
            "This is late: it came due {n:,} times while I was off, first {when}.",
            passed,
            when=due,
        )
    return tr("This is late: it was due {when}.", when=due)


def done(ctx: Context, id: int) -> str:
    reminder = store.find(ctx, id)
    if single := _single(ctx, reminder):
        store.update(ctx, single.id, "done", state="ended")
    if reminder.repeat and reminder.nag_at:
        nag_again(ctx, id, 0)
    ctx.amend(f"✅ {escape(with_sender(reminder))}", tainted=bool(reminder.sender))
    return tr("Done.")


def snooze(ctx: Context, id: int, minutes: int) -> str:
    reminder = store.find(ctx, id)
    # "Tomorrow" keeps the time on the clock; the others are real minutes.
    start = datetime.now(ctx.zone if minutes == TOMORROW else UTC)
    timing = series.first(ctx.zone, until := start + timedelta(minutes=minutes), "", now())
    with ctx.db.transaction():
        if single := _single(ctx, reminder):
            store.update(ctx, single.id, "snoozed", **timing, state="active")
        elif reminder.nag_every and reminder.state == "active":
            nag_again(ctx, id, timing["due_at"])
            # Its own next time may come first.
            until = datetime.fromtimestamp(store.find(ctx, id).due_at, UTC)
        else:
            kept: Json = {"source": _tapped(ctx), "tainted": reminder.tainted}
            kept |= {"task": {"from": reminder.sender}} if reminder.sender else {}
            store.add(ctx, "reminder", reminder.text, **timing, **kept)
    snoozed = tr("Snoozed until {when}.", when=moment(until.timestamp(), ctx.zone))
    ctx.amend(f"💤 {escape(with_sender(reminder))}\n{snoozed}", tainted=bool(reminder.sender))
    return tr("Snoozed.")


def nag_again(ctx: Context, id: int, time: float) -> Result:
    """Put off a series' nagging until then, or with 0 end it until the series next comes."""
    with ctx.db.transaction():
        timing = series.nagging_at(store.find(ctx, id), ctx.zone, time)
        result = store.update(ctx, id, "snoozed", **timing)
        if time:
            return result
        after = store.find(ctx, id)
    receipt = tr("Done: {text}", text=shorten(after.text, 200))
    if after.state == "active":
        receipt += ". " + tr("Next: {when}", when=moment(after.due_at, ctx.zone))
    return replace(result, receipt=receipt)


def _advance(ctx: Context, reminder: Schedule) -> tuple[int, series.Timing]:
    again = now() + reminder.nag_every * MINUTE if reminder.nag_every else 0
    return series.advance(reminder, ctx.zone, again)


def _nag(ctx: Context, reminder: Schedule) -> bool:
    """Deal with one that is due only because it is not yet done. Says whether it was."""
    if reminder.nag_at != reminder.due_at:
        return False
    passed, timing = _advance(ctx, reminder)
    with ctx.db.transaction():
        if not passed and store.is_unchanged(ctx, reminder):
            if not ctx.is_quiet or now() - reminder.last.get("fired", 0) <= INSISTS:
                _send(ctx, reminder, 0, timing)
            ctx.db.change(reminder, **timing)
    return not passed


def _send(ctx: Context, reminder: Schedule, passed: int, timing: series.Timing) -> None:
    nagged = reminder.nag_at == reminder.due_at
    due_at = series.own_next(reminder, ctx.zone) if nagged else reminder.due_at
    remark = lateness(ctx, due_at, passed) if passed else tr("This comes again until you tap Done.")
    is_message = reminder.task.get("message")
    # A group must be told whose it is.
    whose = f"{one.name}: " if ctx.is_shared and (one := ctx.household.speaker) else ""
    first = ("💬 " if is_message else "⏰ ") + whose + with_sender(reminder)
    text = joined("\n", filter(None, [first if reminder.text else "⏰", remark]))
    buttons = [Button(tr("Done"), "scheduler.done", (reminder.id,), style="success")]
    buttons += [
        Button(tr(label), "scheduler.snooze", (reminder.id, minutes))
        for minutes, label in SNOOZES.items()
    ]
    if timing.get("repeat"):
        buttons.append(Button(tr("Stop repeating"), "scheduler.stop", (reminder.id,)))
    ctx.notify(
        store.as_markdown(text),
        timed=True,
        about=reminder.target,
        note=_for_log(reminder, f"Reminder {reminder.id}: {english(text)}"),
        tainted=reminder.tainted,
        buttons=[] if is_message else buttons,
        links=_links(reminder),
    )


def _send_list(ctx: Context, taken: Sequence[tuple[Schedule, int]]) -> None:
    lines = {
        each.id: f"{moment(each.due_at, ctx.zone)}: {with_sender(each)}"
        + (" " + trn("(due {n:,} time)", "(due {n:,} times)", passed) if passed > 1 else "")
        for each, passed in taken
    }
    ctx.notify(
        store.as_markdown("\n".join(f"• {line}" for line in lines.values())),
        timed=True,
        heading=tr("⏰ These reminders are late. Tell me if you want one again."),
        note="\n".join(_for_log(e, f"Late reminder {e.id}, {lines[e.id]}") for e, _ in taken),
        tainted=any(each.tainted for each, _ in taken),
        links=[link for each, _ in taken for link in _links(each)],
    )


def with_sender(reminder: Schedule) -> str:
    if reminder.sender:
        return tr("From {name}: {text}", name=reminder.sender, text=reminder.text)
    return reminder.text


def _for_log(reminder: Schedule, text: str) -> str:
    """The log counts as a source of links, and the model may have made these up."""
    return URL.sub(lambda url: url[0].replace("://", ": "), text) if reminder.tainted else text


def _links(reminder: Schedule) -> list[str]:
    return [] if reminder.tainted else find_urls(reminder.text)


def _single(ctx: Context, reminder: Schedule) -> Schedule | None:
    """The one-off that a tap is about: a series goes on, and only its snoozed copy is touched."""
    if not reminder.repeat:
        return reminder
    return ctx.db.first(store.ACTIVE.filter_by(source=_tapped(ctx)))


def _tapped(ctx: Context) -> str:
    assert ctx.tapped
    return f"snoozed:{ctx.tapped.token}"
