"""Chasing an answer that is due. Everything here blocks: use a thread."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from sqlalchemy import select

from localgem.kit.formatting import DAY, moment, shorten
from localgem.kit.language import english, tr, trn
from localgem.markup import escape
from localgem.skill import Button, Context, Problem

from . import naming, reading, watching
from .account import named
from .base import SENDING
from .connection import connect, in_each
from .imap import Fetched
from .tables import MORE_DAYS, Chase, account_of, find, last_sent
from .threads import Outline, Threads, received_since

# Gmail and Microsoft may take a moment to file their copy.
PAUSES = (1, 2, 0)


def sent_mail(ctx: Context, id: int | str | None) -> Fetched:
    """The owner's mail that is meant: by its id or its thread's, by words, or else the last."""
    if id is None or id == "":
        return _just_sent(ctx)
    id = naming.pick(ctx, id, ["sent"])
    with connect(ctx, account_of(ctx, id)) as session:
        item = reading.fetch(session, find(ctx, id), preview=1)
        if item.folder == session.find("drafts"):
            raise Problem(tr("That is a draft. Send it first."))
        if reading.is_mine(ctx, item.mail):
            return item
        thread = [other for found in reading.relatives(session, item) for other in found]
        mine = [other for other in thread if other.folder == session.find("sent")]
    if not mine:
        raise Problem(
            tr("You have sent nothing in that thread, so there is no answer to wait for.")
        )
    return max(mine, key=lambda other: (other.arrived, other.uid))


def answers(ctx: Context, sent: Sequence[Outline]) -> tuple[Threads, str]:
    """What may answer these in any account, and why any account could not be read."""
    found, unreachable = in_each(ctx, partial(received_since, ctx, sent=sent))
    return Threads(outline for outlines in found for outline in outlines), unreachable


def tell_of(ctx: Context, due: Sequence[Chase]) -> None:
    """Close those that were answered after all, and offer a follow-up for each of the rest."""
    # After a sleep, an answer in the inbox is news, and the look tells of it.
    with suppress(Problem):
        watching.look(ctx)
    received, unreachable = answers(ctx, [Outline(**chase.outline) for chase in due])
    for chase in due:
        sent = Outline(**chase.outline)
        with ctx.db.transaction():
            row = ctx.db.get(Chase, chase.id)
            if not (row and row.active and (row.stage, row.due_at) == ("waiting", chase.due_at)):
                continue
            if received.answer(sent):
                ctx.db.change(chase, active=False)
                continue
            ctx.db.change(chase, stage="told")
            text = tr(
                "⏳ No answer yet from {who} to “{subject}”, sent {when}.",
                **awaited(sent),
                when=moment(sent.at, ctx.zone),
            )
            if unreachable:
                text += " " + tr(
                    "It may be in an account that I could not read. {why}", why=unreachable
                )
            buttons = [
                Button(tr("Follow up"), "mail.follow_up", (chase.id,)),
                Button(
                    trn("Wait {n} day", "Wait {n} days", MORE_DAYS),
                    "mail.wait",
                    (chase.id, chase.due_at, MORE_DAYS * DAY),
                ),
                Button(tr("Stop waiting"), "mail.give_up", (chase.mail,)),
            ]
            note = (
                english(text) + f" It is mail {chase.mail}: mail.reply to it writes to them again."
            )
            chat = ctx.in_chat(chase.conversation) or ctx
            chat.notify(escape(text), about=chase.target, note=note, buttons=buttons)


def chased_with(ctx: Context, ids: Sequence[int]) -> list[int]:
    """The chased mails that these follow up or answer."""
    chases = ctx.db.all(select(Chase).filter_by(active=True).where(Chase.mail.not_in(ids)))
    outlines = []
    for id in ids if chases else ():
        with suppress(Problem), connect(ctx, account_of(ctx, id)) as session:
            outlines.append(Outline.of(ctx, reading.fetch(session, find(ctx, id), preview=1)))
    return [c.mail for c in chases if any(o.continues(Outline(**c.outline)) for o in outlines)]


def awaited(sent: Outline) -> dict[str, str]:
    """What fills the places of a sentence about it."""
    return {"who": shorten(sent.who), "subject": shorten(sent.subject) or tr("(no subject)")}


def _just_sent(ctx: Context) -> Fetched:
    assert ctx.call is not None
    # Else a send that was refused or failed would leave an older mail to be taken for it.
    calls = ctx.history.done_in(ctx.turn_id) if ctx.turn_id else []
    earlier = [call for call in calls if call.id < ctx.call.id]
    sends = [call for call in earlier if f"{call.skill}.{call.action}" in SENDING]
    if (sends and not sends[-1].succeeded) or not (sent := last_sent(ctx)):
        raise Problem(tr("No mail has just been sent. Give the id of the one that is meant."))
    for pause in PAUSES:
        with connect(ctx, named(ctx, sent.account)) as session:
            session.open(session.make("sent"))
            uids = session.holding([sent.message_id]).get(sent.message_id, [])
            if items := session.fetch(uids[-1:], preview=1):
                return items[0]
        time.sleep(pause)
    raise Problem(tr("That mail is not in the Sent folder, so its thread cannot be followed."))
