"""Searching and reading. Nothing here marks a mail as read."""

from datetime import date
from typing import Any

from localgem.skill import Context, Effect, Problem

from ..base import skill

MOST_LISTED = 200


@skill.action(Effect.READ)
def search(
    ctx: Context,
    query: str = "",
    sender: str = "",
    unread: bool = False,
    since: date | None = None,
    before: date | None = None,
    folder: str = "",
    limit: int = 30,
) -> dict[str, Any]:
    """The newest mails of the inbox; with a query or sender, of the archive too. The query is
    words, "a phrase", to:x or subject:x. A folder is a name, or sent, drafts, spam or trash.
    """
    from .. import reading

    texts, dates = reading.terms(sender, query), {"SINCE": since, "BEFORE": before}
    return reading.search(ctx, texts, folder, dates, unread, min(max(limit, 1), MOST_LISTED))


@skill.action(Effect.READ)
def read(ctx: Context, id: int) -> dict[str, Any]:
    """Read a mail and the rest of its thread."""
    from ..reading import thread

    return thread(ctx, id)


@skill.action(Effect.WORK, repeatable=True)
def attachment(ctx: Context, id: int, number: int = 1) -> dict[str, str]:
    """Save a mail's attachment, and get a path to read or send."""
    from ..reading import whole

    source = f"mail:{id}:{number}"
    if not (kept := ctx.folders.received(source)):
        files = whole(ctx, id).files
        if not 0 < number <= len(files):
            raise Problem(f"Mail {id} has no attachment {number}. mail.read lists them.")
        kept = ctx.folders.receive(files[number - 1].name, files[number - 1].content, source)
    return {"path": f"file:{kept.id}"}


@skill.action(Effect.READ, everyday=False)
def folders(ctx: Context) -> list[str]:
    """The names of the folders and labels."""
    from ..connection import connect

    with connect(ctx.settings) as session:
        return list(session.folders)
