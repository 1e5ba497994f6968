"""Sending, replying, forwarding and drafting."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from sqlalchemy import select

from localgem.kit.formatting import HOUR, shorten
from localgem.kit.language import tr
from localgem.skill import Context, Effect, Plan, Problem, Result, Undo

from ..account import named
from ..base import skill
from ..tables import Accepted

if TYPE_CHECKING:
    from ..letters import Letter

Names = list[str] | None


@skill.action(Effect.ACT)
async def send(
    ctx: Context,
    to: list[str],
    subject: str,
    body: str,
    cc: Names = None,
    bcc: Names = None,
    files: Names = None,
    account: str = "",
) -> Plan:
    """Send a plain-text mail to addresses or contacts' names. `files` are paths to attach.
    `account` is the owner's address to send from, if not the main one.
    """
    from .. import letters

    sender = letters.chosen(ctx, account)
    return _sending(ctx, await letters.new(ctx, sender, to, subject, body, cc, bcc, files))


@skill.action(Effect.ACT)
async def reply(
    ctx: Context, id: int | str, body: str, all: bool = False, files: Names = None
) -> Plan:
    """Reply in the thread, to the sender or to all. The original is quoted below by itself."""
    from .. import letters, naming

    id = await asyncio.to_thread(naming.pick, ctx, id)
    return _sending(ctx, await letters.reply(ctx, id, body, all, files))


@skill.action(Effect.ACT)
async def forward(ctx: Context, id: int | str, to: list[str], body: str = "") -> Plan:
    """Forward a mail with its attachments."""
    from .. import letters, naming

    id = await asyncio.to_thread(naming.pick, ctx, id)
    return _sending(ctx, await letters.forward(ctx, id, to, body))


@skill.action(Effect.ACT, everyday=False)
def send_draft(ctx: Context, id: int) -> Plan:
    """Send a mail that is in Drafts, as it is."""
    from .. import filing, letters, sending

    letter = letters.saved(ctx, id)

    def run() -> Result:
        sent = sending.send(ctx, letter)
        try:
            filing.move(ctx, {"trash": [id]})
        except Problem:
            stop = " " if sent.receipt.endswith(".") else ". "
            return replace(sent, receipt=sent.receipt + stop + tr("It is still in Drafts too."))
        return sent

    return letter.plan(ctx, run)


@send_draft.recover
@send.recover
@reply.recover
@forward.recover
def _recover(ctx: Context) -> Result | None:
    from ..sending import recover

    return recover(ctx)


@skill.action(Effect.WORK, everyday=False, repeatable=True)
async def draft(
    ctx: Context,
    body: str,
    to: Names = None,
    subject: str = "",
    cc: Names = None,
    files: Names = None,
    id: int | None = None,
    account: str = "",
) -> Plan:
    """Save in Drafts, unsent: a new mail, or with `id` a reply to that mail."""
    from .. import letters, sending

    if id is None:
        letter = await letters.new(
            ctx, letters.chosen(ctx, account), to, subject, body, cc, (), files
        )
    elif to or cc or subject:
        raise Problem(tr("A reply takes its recipients and subject from the mail. Leave them out."))
    else:
        letter = await letters.reply(ctx, id, body, False, files)

    def run() -> Result:
        saved, holder = sending.draft(ctx, letter), letter.sender.account
        place = {"id": sending.message_id(ctx, holder), "uid": saved and saved.uid}
        how = {"id": saved.id, "to_send_it": "mail.send_draft(id)"} if saved else {}
        return Result(
            {"note": "Saved in Drafts, and not sent.", **how},
            receipt=tr(
                "Saved a draft: “{subject}” to {recipients}: “{body}”",
                **letter.summary,
                body=shorten(body, 1000),
            ),
            confirmed=saved is not None,
            undo=Undo(discard, place | {"account": holder.address}),
            tainted=id is not None,
        )

    return replace(letter, verb="Draft").plan(ctx, run)


@skill.undo
def discard(ctx: Context, id: str, uid: int | None = None, account: str = "") -> None:
    from .. import sending

    sending.discard(ctx, named(ctx, account), id, uid)


@skill.every(HOUR, "tidy the Sent folder", despite="ask", after_changes=True)
def drop_second_copies(ctx: Context) -> float | None:
    if not (copies := ctx.db.all(select(Accepted).where(Accepted.copy_uid.is_not(None)))):
        return None
    from .. import sending

    return sending.drop_second_copies(ctx, copies)


def _sending(ctx: Context, letter: "Letter") -> Plan:
    from ..sending import send

    return letter.plan(ctx, partial(send, ctx, letter))
