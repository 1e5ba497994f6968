"""Answering an invitation, and keeping up with its organiser."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

from sqlalchemy import select

from localgem.kit.accounts import Recipient, own_addresses, recipient
from localgem.kit.formatting import DAY, MINUTE
from localgem.kit.language import tr, tr_later
from localgem.skill import Context, Effect, Plan, Problem, Result, now

from ..account import readable
from ..base import offer, skill
from ..tables import Meeting, account_of, find

if TYPE_CHECKING:
    from localgem.kit.invitations import Invitation

    from ..imap import Fetched
    from ..letters import Sender

Answer = Literal["accept", "decline", "maybe"]
STATUSES = {"accept": "ACCEPTED", "decline": "DECLINED", "maybe": "TENTATIVE"}
# The words for the card, the mail and the receipt.
WORDS = {
    "accept": (
        tr_later("Accept {meeting}"),
        tr_later("Accepted: {title}"),
        tr_later("Accepted {meeting}, and told {organiser}"),
    ),
    "decline": (
        tr_later("Decline {meeting}"),
        tr_later("Declined: {title}"),
        tr_later("Declined {meeting}, and told {organiser}"),
    ),
    "maybe": (
        tr_later("Say maybe to {meeting}"),
        tr_later("Tentatively accepted: {title}"),
        tr_later("Tentatively accepted {meeting}, and told {organiser}"),
    ),
}


@skill.action(Effect.ACT, everyday=False)
async def answer_invitation(ctx: Context, id: int, answer: Answer, note: str = "") -> Plan:
    """Answer the invitation in a mail. That also puts it in the calendar, and keeps it up to date
    there. `note` is a few words for the organiser.
    """
    from .. import invitations, letters, sending

    item, invitation = await asyncio.to_thread(_current, ctx, id)
    (title, subject, done), mail = WORDS[answer], item.mail
    [about] = await invitations.describe(ctx, [invitation])
    sender, what = _attendee(ctx, id, item, invitation), invitations.in_words(about)
    attendee, authors = sender.address.lower(), mail.addresses("from")
    subject = tr(subject, title=about["title"])
    letter = letters.Letter(
        "Reply",
        sender,
        [Recipient("", recipient(invitation.organiser).address)],
        subject,
        note.strip() or subject,
        references=letters.family(mail),
        original=id,
        calendar=invitation.reply(attendee, STATUSES[answer]),
        personal=False,
    )
    clashes = "" if answer == "decline" else invitations.warnings(about)

    async def run() -> Result:
        sent = await asyncio.to_thread(sending.send, ctx, letter)
        receipt = tr(done, meeting=what, organiser=invitation.organiser)
        return await _filed(
            ctx, replace(sent, receipt=receipt), item, invitation, attendee, answer, clashes
        )

    followed = tr(" or ").join(dict.fromkeys([invitation.organiser, *authors[:1]]))
    details = {
        tr("From"): sender.address,
        tr("To"): invitation.organiser,
        tr("Where"): about.get("location", ""),
        tr("Note"): note.strip(),
        tr("Calendar"): tr(
            "It is added, and changed or removed whenever {organiser} says so.", organiser=followed
        )
        * (answer != "decline"),
    }
    warnings = [
        clashes,
        tr("{address} is not on its list of guests.", address=attendee)
        * (attendee not in invitation.attendees),
        tr("It was sent by someone other than its organiser.")
        * (authors != [invitation.organiser]),
        tr("Your mail provider thinks that its sender is forged.") * mail.is_forged,
    ]
    return Plan(
        tr(title, meeting=what),
        details={name: value for name, value in details.items() if value},
        warning=" ".join(filter(None, warnings)),
        run=run,
        targets={f"invitation:{invitation.uid}:{min(invitation.versions)}": invitation.title},
        state=invitation.versions,
    )


@answer_invitation.recover
async def _recover(ctx: Context, id: int, answer: Answer) -> Result | None:
    from ..sending import recover

    if not (sent := await asyncio.to_thread(recover, ctx)):
        return None
    try:
        item, invitation = await asyncio.to_thread(_current, ctx, id)
    except Problem as problem:
        doubt = tr("⚠️ Check your calendar. {why}", why=str(problem))
        return replace(sent, receipt=sent.receipt + " " + doubt)
    attendee = _attendee(ctx, id, item, invitation).address.lower()
    return await _filed(ctx, sent, item, invitation, attendee, answer, "")


@skill.button
def answer_again(ctx: Context, id: int, answer: Answer) -> None:
    offer(ctx, tr("Answer an invitation"), "answer_invitation", id=id, answer=answer)


@skill.every(2 * MINUTE, "keep up with changes to meetings", despite="ask", after_changes=True)
async def follow(ctx: Context) -> None:
    active = select(Meeting).filter_by(active=True)
    for meeting in ctx.db.all(active.where(Meeting.until < now() - DAY)):
        ctx.db.change(meeting, active=False, unfiled=[])
    if not (meetings := ctx.db.all(active)) or not readable(ctx):
        return
    from .. import invitations
    from ..connection import in_each

    troubles = [
        (await asyncio.to_thread(in_each, ctx, partial(invitations.look, ctx, meetings)))[1]
    ]
    for meeting in ctx.db.all(active):
        if meeting.unfiled:
            why = await invitations.file(ctx, meeting.id)
            troubles.append(why if (ctx.db.get(Meeting, meeting.id) or meeting).unfiled else "")
    if any(troubles):
        raise Problem(" ".join(dict.fromkeys(filter(None, troubles))))


def _current(ctx: Context, id: int) -> tuple["Fetched", "Invitation"]:
    from .. import invitations, reading
    from ..connection import connect

    with connect(ctx, account_of(ctx, id)) as session:
        item = reading.fetch(session, find(ctx, id))
        if not (invitation := invitations.in_mail(item.mail)):
            raise Problem(
                tr("That mail has no invitation that can be answered. Reply to it instead.")
            )
        if invitation.cancels:
            raise Problem(tr("That mail cancels a meeting, so there is nothing to answer."))
        if invitation.organiser in own_addresses(ctx.settings):
            raise Problem(tr("That is your own invitation."))
        later = invitations.later_version(ctx, session, item, invitation)
    known = meeting.versions if (meeting := invitations.meeting_of(ctx, invitation)) else {}
    if later or all(version < known.get(n, []) for n, version in invitation.versions.items()):
        which = " " + tr("See mail {number}.", number=later) if later else ""
        raise Problem(tr("That invitation has been changed or cancelled since.") + which)
    return item, invitation


def _attendee(ctx: Context, id: int, item: "Fetched", invitation: "Invitation") -> "Sender":
    from .. import letters

    usual = letters.written_to(ctx, id, item.mail)
    invited = [
        a
        for a in (usual.address.lower(), *own_addresses(ctx.settings))
        if a in invitation.attendees
    ]
    return letters.chosen(ctx, invited[0]) if invited else usual


async def _filed(
    ctx: Context,
    sent: Result,
    item: "Fetched",
    invitation: "Invitation",
    attendee: str,
    answer: Answer,
    clashes: str,
) -> Result:
    from .. import invitations

    meeting = invitations.remember(ctx, invitation, item, attendee, STATUSES[answer])
    filed = (
        tr("It is not in your calendar") if answer == "decline" else tr("It is in your calendar")
    )
    if why := await invitations.file(ctx, meeting.id):
        filed = tr("⚠️ Your calendar could not be changed. {why}", why=why)
        if (ctx.db.get(Meeting, meeting.id) or meeting).unfiled:
            filed += " " + tr("I'll keep trying.")
    receipt = sent.receipt + (" " if sent.receipt.endswith(".") else ". ") + filed
    receipt += f" ⚠️ {clashes}" * bool(clashes)
    return replace(sent, data=None, receipt=receipt, warning=why)
