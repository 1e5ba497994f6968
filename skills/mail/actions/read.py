"""Searching and reading. Nothing here marks a mail as read."""

import asyncio
from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from localgem.kit.formatting import clock, count, dated, shorten
from localgem.kit.language import tr, tr_later, trn
from localgem.markup import escape
from localgem.skill import Context, Effect, Json, Plan, Problem, Result

from ..account import named
from ..base import skill
from ..tables import find, folder_shown

if TYPE_CHECKING:
    from localgem.kit.invitations import Invitation

    from ..imap import Fetched

MOST_LISTED, MOST_IN_VIEW = 200, 15
# So many mails in a list are likely to be sorted next.
A_BATCH = 5
OUTDATED = {
    "cancelled": tr_later("📅 “{title}” has been cancelled since."),
    "changed or cancelled": tr_later("📅 “{title}” has been changed or cancelled since."),
}


@skill.action(Effect.READ)
async def search(
    ctx: Context,
    query: str = "",
    sender: str = "",
    unread: bool = False,
    since: date | None = None,
    before: date | None = None,
    folder: str = "",
    limit: int | None = None,
    account: str = "",
) -> Result:
    """The newest mails of the inbox; with a query or sender, of the archive too. The query is
    words, "a phrase", to:x or subject:x. A folder is a name, or sent, drafts, spam or trash.
    All accounts are searched unless one is named.
    """
    from .. import reading

    texts, dates = reading.terms(sender, query), {"SINCE": since, "BEFORE": before}
    most = None if limit is None else min(max(limit, 1), MOST_LISTED)
    wanted = reading.Query(texts, folder, dates, unread, most)
    chosen = [named(ctx, account)] if account else []
    found = await asyncio.to_thread(reading.search, ctx, wanted, chosen)
    await _add_invitations(ctx, found.items, found.entries)
    data = (
        unreachable(ctx, found.unreachable) | _next(ctx, found.entries) | {"mails": found.entries}
    )
    view = list(map(_in_view, found.entries[:MOST_IN_VIEW]))
    if (rest := len(found.entries[MOST_IN_VIEW:])) and found.more:
        view.append(trn("…and over {n:,} older mail.", "…and over {n:,} older mails.", rest))
    elif rest:
        view.append(trn("…and {n:,} older mail.", "…and {n:,} older mails.", rest))
    elif found.more:
        view.append(tr("There are older ones too."))
    if found.more:
        data["more"] = "There are older ones. Raise limit, or give before."
    # Several searches may share one message.
    sought = [
        tr("unread mail") if unread else tr("mail"),
        sender and tr("from {sender}", sender=sender),
        query and tr("with “{words}”", words=query),
    ]
    if folder.lower() not in ("", "inbox"):
        sought.append(tr("in {folder}", folder=folder_shown(folder)))
    elif folder or not texts:
        sought.append(tr("in your inbox"))
    what = " ".join(filter(None, sought))
    if not view:
        return Result(data, view=escape(tr("I found no {which_mail}.", which_mail=what)))
    return Result(data, view="\n\n".join([escape(f"{what[0].upper()}{what[1:]}:"), *view]))


@skill.action(Effect.READ)
def read(ctx: Context, id: int | str) -> Plan:
    """Read a mail and the rest of its thread. Here and in attachment, reply and forward, `id` can
    be words of the sender or subject, for the newest mail of the one conversation that they fit.
    """
    from ..naming import pick
    from ..reading import thread

    mail = pick(ctx, id)

    async def run() -> Json:
        item, entry = await asyncio.to_thread(thread, ctx, mail)
        await _add_invitations(ctx, [item], [entry])
        # The text may run past the end of what the model is shown.
        texts = {name: entry.pop(name) for name in ("text", "thread") if name in entry}
        return entry | _next(ctx, [entry]) | texts

    return Plan(
        tr("Read {sender_and_subject}", sender_and_subject=find(ctx, mail).line),
        details={},
        run=run,
    )


@skill.action(Effect.WORK, repeatable=True)
def attachment(ctx: Context, id: int | str, number: int = 1) -> Plan:
    """Read a mail's attachment. It is also saved, under a path to use or send."""
    from ..naming import pick

    mail = pick(ctx, id, with_files=True)

    async def run() -> Result:
        handle, path, is_new = await asyncio.to_thread(_save, ctx, mail, number)
        try:
            shown = await ctx.preview(path)
        except Problem as problem:
            shown = Result(f"It was saved, but could not be read: {problem}")
        data, made = {"path": handle, "content": shown.data}, [ctx.folders.target(path)] * is_new
        return Result(data, media=shown.media, made=made, source=True)

    return Plan(
        tr("Open an attachment of {sender_and_subject}", sender_and_subject=find(ctx, mail).line),
        details={},
        run=run,
        additions=0,
    )


@skill.action(Effect.READ, everyday=False)
def folders(ctx: Context) -> list[str]:
    """The names of the folders and labels."""
    from ..connection import in_each

    found, why = in_each(ctx, lambda session: session.folders)
    unreachable(ctx, why)
    return list(dict.fromkeys(name for names in found for name in names))


def unreachable(ctx: Context, why: str) -> Json:
    """Told by code as well, since a model may take an account that is down for an empty one."""
    if why and ctx.call and ctx.call.by_model:
        said = tr("⚠️ An account could not be read, so mail may be missing. {why}", why=why)
        ctx.say(escape(said), tainted=True)
    return {"unreachable": why} if why else {}


async def _add_invitations(ctx: Context, items: Sequence["Fetched"], entries: list[Json]) -> None:
    from .. import invitations, reading

    def find_them() -> list[tuple[Json, "Invitation"]]:
        pairs = zip(items, entries, strict=True)
        theirs = [(i, e) for i, e in pairs if i.mail.calendars and not reading.is_mine(ctx, i.mail)]
        newest = theirs[: reading.MOST_INVITATIONS]
        return [(e, found) for item, e in newest if (found := invitations.in_mail(item.mail))]

    if found := await asyncio.to_thread(find_them):
        described = await invitations.describe(ctx, [invitation for _, invitation in found])
        for (entry, invitation), about in zip(found, described, strict=True):
            if since := invitations.outdated(ctx, invitation, [other for _, other in found]):
                entry["old invitation"] = {"title": about["title"], "since": since}
            else:
                entry["cancels" if invitation.cancels else "invitation"] = about


def _next(ctx: Context, entries: Sequence[Json]) -> Json:
    """Signatures that the prompt leaves out, so that using them takes no call to describe."""
    from ..reading import ANSWERING

    hints = {
        ANSWERING: any("invitation" in entry for entry in entries),
        "mail.unsubscribe(id:int|[int]) for bulk mail; it leaves the mail in place": any(
            "bulk" in e for e in entries
        ),
        "mail.rule(sender?,query?,bulk?:bool,folder?,mark?:read|starred) for future mail": len(
            entries
        )
        >= A_BATCH,
        "mail.mark(ids,state:read|unread|starred|unstarred) mail.move(ids,folder)": len(entries)
        >= A_BATCH,
        "mail.draft(id,body) saves a reply unsent": len(entries) >= A_BATCH,
        "mail.send_draft(id)": any("draft" in entry.get("folder", "").lower() for entry in entries),
    }
    wanted = [hint for hint, applies in hints.items() if applies]
    return {"actions": wanted} if wanted and ctx.call and ctx.call.by_model else {}


def _in_view(mail: Json) -> str:
    at = datetime.fromisoformat(mail["at"])
    who = tr("To {recipients}", recipients=mail["to"]) if "to" in mail else mail.get("from", "")
    subject = escape(shorten(mail.get("subject", tr("(no subject)"))))
    lines = [f"{shorten(who, 60)}, {dated(at)}, {clock(at)}", shorten(mail["text"], 100)]
    if "account" in mail and "to" not in mail:
        lines[0] += tr(", to {own_address}", own_address=mail["account"])
    lines[0] += tr(" (answered)") * ("answered" in mail)
    lines[0] += " 📎" * ("attachments" in mail)
    if old := mail.get("old invitation"):
        lines[1] = tr(OUTDATED[old["since"]], title=shorten(old["title"]))
    elif about := mail.get("invitation") or mail.get("cancels"):
        from ..invitations import in_words, warnings

        kind = tr("Invitation") if "invitation" in mail else tr("Cancelled")
        lines[1] = f"📅 {kind}: {in_words(about)}. {warnings(about)}".strip()
    return "\n".join([f"{'🔵 ' * ('unread' in mail)}**{subject}**", *map(escape, lines)]).strip()


def _save(ctx: Context, id: int, number: int) -> tuple[str, Path, bool]:
    """The file's handle and path, and whether it was saved just now."""
    from ..reading import whole

    source = f"mail:{id}:{number}"
    if not (kept := (known := ctx.folders.received(source))):
        files = whole(ctx, id).mail.files
        if not 0 < number <= len(files):
            raise Problem(
                tr("That mail has {attachments}.", attachments=count(len(files), "attachment"))
            )
        kept = ctx.folders.receive(files[number - 1].name, files[number - 1].content, source)
    return f"file:{kept.id}", ctx.folders.resolve(kept.path), not known
