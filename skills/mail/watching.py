"""Watches and rules on new mail, with no model call. Everything here blocks: use a thread."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import inf

from sqlalchemy import select, update

from localgem.kit.language import tr
from localgem.markup import escape
from localgem.skill import Button, Context, Json, Problem

from . import filing, reading
from .arrivals import Arrivals
from .connection import in_each
from .imap import INBOX, MOST_AT_ONCE, Fetched, Session
from .tables import FLAGS, Chase, Handle, Watch
from .threads import Outline

MOST_TOLD = 10


class Looking:
    """One look at a time, so that two cannot each tell of the same mail."""

    def __init__(self) -> None:
        self.lock = threading.Lock()


def look(ctx: Context) -> None:
    with ctx.shared(Looking).lock:
        watches = ctx.db.all(select(Watch).filter_by(active=True).order_by(Watch.id))
        chases = ctx.db.all(select(Chase).filter_by(active=True))
        if unreachable := in_each(ctx, partial(_look, ctx, watches, chases))[1]:
            raise Problem(unreachable)


def in_notice(mail: Json) -> str:
    subject = escape(mail.get("subject", tr("(no subject)")))
    return f"{escape(mail.get('from', ''))}\n**{subject}**\n{escape(mail['text'])}"


def _look(
    ctx: Context, watches: Sequence[Watch], chases: Sequence[Chase], session: Session
) -> None:
    inbox = Arrivals(session)
    # The conversations and UIDs that have been told of, so that no mail is announced twice.
    told = {(c.conversation, uid) for c in chases for uid in _close_if_answered(ctx, inbox, c)}
    found = [(watch, _matching(ctx, inbox, watch)) for watch in watches]
    for watch, items in found:
        if not watch.is_rule:
            news = [item.uid for item in items if (watch.conversation, item.uid) not in told]
            _tell(ctx.in_chat(watch.conversation) or ctx, inbox, watch, news)
            told.update((watch.conversation, uid) for uid in news)
    # All get their ids before any is moved.
    rules = [(w, [h.id for h in reading.handles(ctx, items)]) for w, items in found if w.is_rule]
    moved: set[int] = set()
    troubles = []
    for rule, ids in rules:
        try:
            # Of two rules that would move a mail, the older has its way.
            _apply(ctx, inbox, rule, [id for id in ids if not (rule.folder and id in moved)])
        except Problem as problem:
            troubles.append(tr("A rule could not be applied. {why}", why=str(problem)))
        moved.update(ids if rule.folder else ())
    if troubles:
        raise Problem(troubles[0])


def _matching(ctx: Context, inbox: Arrivals, watch: Watch) -> list[Fetched]:
    if not (items := inbox.headers(inbox.new_to(watch, reading.terms(watch.sender, watch.words)))):
        return []
    # Mail that was put back in the inbox, here or in another program, gets a new UID too.
    filed = select(Handle).filter_by(account=inbox.session.account.address, filed=True)
    back = ctx.db.all(filed.where(Handle.message_id.in_({i.mail.message_id for i in items})))
    ids = {handle.message_id for handle in back} - {""}
    places = {(handle.folder, handle.validity, handle.uid) for handle in back}
    return [
        item
        for item in items
        if item.mail.message_id not in ids and (INBOX, item.validity, item.uid) not in places
        if item.mail.is_bulk or not watch.only_bulk
    ]


def _tell(ctx: Context, inbox: Arrivals, watch: Watch, uids: Sequence[int]) -> None:
    mails = reading.listed(ctx, reading.previews(inbox.session, uids[-MOST_TOLD:]))
    shown = [f"📬 {in_notice(mail)}" for mail in mails]
    if len(uids) > MOST_TOLD:
        shown.append(tr("…and {more:,} more.", more=len(uids) - MOST_TOLD))
    with ctx.db.transaction():
        if inbox.advance(ctx, watch) and mails:
            stop = Button(tr("Stop this watch"), "mail.stop", (watch.id,))
            text, note = "\n\n".join(shown), f"New mail: {mails}"
            ctx.notify(text, about=watch.target, note=note, buttons=[stop])


def _close_if_answered(ctx: Context, inbox: Arrivals, chase: Chase) -> list[int]:
    """Returns the UID of the answer, if it has come."""
    sent, new = Outline(**chase.outline), inbox.headers(inbox.new_to(chase))
    # These came after it, whatever their dates say.
    came = {item.uid: replace(Outline.of(ctx, item), at=inf) for item in new}
    uids = [uid for uid, outline in came.items() if outline.answers(sent)][:1]
    mails = reading.listed(ctx, reading.previews(inbox.session, uids))
    with ctx.db.transaction():
        if not (inbox.advance(ctx, chase) and mails):
            return []
        ctx.db.change(chase, active=False)
        ctx.db.run(update(Handle).filter_by(id=chase.mail).values(settled=True))
        ctx.withdraw(chase.target)
        text = tr(
            "📬 The answer that you were waiting for has come, from {sender}",
            sender=in_notice(mails[0]),
        )
        (ctx.in_chat(chase.conversation) or ctx).notify(text, note=f"An awaited answer: {mails}")
    return uids


def _apply(ctx: Context, inbox: Arrivals, rule: Watch, ids: Sequence[int]) -> None:
    """The position moves last, so that what a crash leaves undone is done at the next look."""
    for first in range(0, len(ids), MOST_AT_ONCE):
        some = ids[first : first + MOST_AT_ONCE]
        if rule.mark and (setback := filing.mark(ctx, some, *FLAGS[rule.mark])[2]):
            raise Problem(setback)
        if rule.folder and (setback := filing.move(ctx, {rule.folder: some})[2]):
            raise Problem(setback)
    with ctx.db.transaction():
        if inbox.advance(ctx, rule) and ids:
            ctx.db.run(update(Watch).filter_by(id=rule.id).values(applied=Watch.applied + len(ids)))
