"""Sending, replying, forwarding and drafting."""

import asyncio
from dataclasses import replace
from typing import TYPE_CHECKING

from localgem.skill import Context, Effect, Plan, Problem, Result, Undo

from ..base import skill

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
) -> Result:
    """Send a plain-text mail to addresses or contacts' names. `files` are paths to attach."""
    from .. import letters

    return await _send(ctx, await letters.new(ctx, to, subject, body, cc, bcc, files))


@send.plan
async def _plan_send(
    ctx: Context, to: Names, subject: str, body: str, cc: Names, bcc: Names, files: Names
) -> Plan:
    from .. import letters

    return (await letters.new(ctx, to, subject, body, cc, bcc, files)).plan(ctx)


@skill.action(Effect.ACT)
async def reply(ctx: Context, id: int, body: str, all: bool = False, files: Names = None) -> Result:
    """Reply in the thread, to the sender or to all."""
    from .. import letters

    return await _send(ctx, await letters.reply(ctx, id, body, all, files))


@reply.plan
async def _plan_reply(ctx: Context, id: int, body: str, all: bool, files: Names) -> Plan:
    from .. import letters

    return (await letters.reply(ctx, id, body, all, files)).plan(ctx)


@skill.action(Effect.ACT)
async def forward(ctx: Context, id: int, to: list[str], body: str = "") -> Result:
    """Forward a mail with its attachments."""
    from .. import letters

    return await _send(ctx, await letters.forward(ctx, id, to, body))


@forward.plan
async def _plan_forward(ctx: Context, id: int, to: Names, body: str) -> Plan:
    from .. import letters

    return (await letters.forward(ctx, id, to, body)).plan(ctx)


@send.recover
@reply.recover
@forward.recover
def _recover(ctx: Context) -> Result | None:
    from ..sending import recover

    return recover(ctx)


@skill.action(Effect.CHANGE, repeatable=True)
async def draft(
    ctx: Context,
    body: str,
    to: Names = None,
    subject: str = "",
    cc: Names = None,
    files: Names = None,
    id: int | None = None,
) -> Result:
    """Save in Drafts, unsent: a new mail, or with `id` a reply to that mail."""
    from .. import sending

    letter = await _drafted(ctx, body, to, subject, cc, files, id)
    return Result(
        "Saved in Drafts, and not sent.",
        receipt=f"Saved a draft: {letter.summary}",
        confirmed=await asyncio.to_thread(sending.draft, ctx, letter),
        undo=Undo(discard, {"id": sending.message_id(ctx)}),
        tainted=id is not None,
    )


@draft.plan
async def _plan_draft(
    ctx: Context, body: str, to: Names, subject: str, cc: Names, files: Names, id: int | None
) -> Plan:
    return (await _drafted(ctx, body, to, subject, cc, files, id)).plan(ctx)


@skill.undo
def discard(ctx: Context, id: str) -> None:
    from .. import sending

    sending.discard(ctx, id)


async def _drafted(
    ctx: Context, body: str, to: Names, subject: str, cc: Names, files: Names, id: int | None
) -> "Letter":
    from .. import letters

    if id is None:
        letter = await letters.new(ctx, to, subject, body, cc, (), files)
    elif to or cc or subject:
        raise Problem("A reply takes its recipients and subject from the mail. Leave them out.")
    else:
        letter = await letters.reply(ctx, id, body, False, files)
    return replace(letter, verb="Draft")


async def _send(ctx: Context, letter: "Letter") -> Result:
    from .. import sending

    return await asyncio.to_thread(sending.send, ctx, letter)
