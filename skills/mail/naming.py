"""Finding the one mail that a few words mean. Everything here blocks: use a thread."""

import re
import unicodedata
from collections.abc import Sequence
from functools import partial

from sqlalchemy import select

from localgem.kit.formatting import shorten
from localgem.kit.language import for_model, joined, tr
from localgem.skill import Context, Problem, now

from . import reading, threads
from .connection import in_each
from .imap import INBOX, Fetched, Session
from .tables import Chase, find, folder_shown
from .threads import Outline

MOST_LOOKED_AT, MOST_CHOICES = 50, 5


def pick(
    ctx: Context,
    id: int | str,
    folders: Sequence[str] = (INBOX, "archive", "sent"),
    *,
    with_files: bool = False,
) -> int:
    """The id itself, or for words the newest mail that they fit in the first folder with any."""
    if isinstance(id, int) or id.isdecimal():
        return int(id)
    for folder in folders:
        found, unreachable = in_each(ctx, partial(_fitting, _words(id), folder, with_files))
        if unreachable:
            raise Problem(
                tr("The mail may be in an account that I could not read. {why}", why=unreachable)
            )
        if items := [item for its in found for item in its]:
            return _only(ctx, id, [each.id for each in reading.handles(ctx, _newest(ctx, items))])
    sought = {
        "folders": joined(tr(" or "), (folder_shown(f.lower()) for f in folders)),
        "words": shorten(id),
    }
    none = (
        tr(
            "No mail with an attachment in {folders} has “{words}” in its sender, recipient or "
            "subject.",
            **sought,
        )
        if with_files
        else tr("No mail in {folders} has “{words}” in its sender, recipient or subject.", **sought)
    )
    raise Problem(none + for_model("mail.search looks in the text too."))


def awaiting(ctx: Context, id: int | str) -> int:
    """The id itself, or for words the one mail among those that await an answer."""
    if isinstance(id, int) or id.isdecimal():
        return int(id)
    chases = ctx.db.all(select(Chase).filter_by(active=True))
    chased = [chase.outline | {"id": chase.mail} for chase in chases]
    sides, wanted = threads.waiting(ctx)[0], _words(_plain(id))
    # A chased mail may have been followed up since, which is then the one listed.
    for entries in ([*sides["on_them"], *sides["on_me"]], chased):
        names = {each["id"]: _plain(f"{each['who']} {each['subject']}") for each in entries}
        if ids := [n for n, name in names.items() if wanted and all(w in name for w in wanted)]:
            return _only(ctx, id, ids)
    raise Problem(
        tr("No mail with “{words}” awaits an answer.", words=shorten(id))
        + for_model("mail.waiting lists those.")
    )


def _fitting(words: Sequence[str], name: str, with_files: bool, session: Session) -> list[Fetched]:
    if not (words and (folder := session.find(name))):
        return []
    session.open(folder)
    fields = ("TO" if name == "sent" else "FROM", "SUBJECT")
    found = [
        {uid for field in fields for uid in session.search("UNDELETED", [(field, word)])}
        for word in words
    ]
    uids = sorted(set.intersection(*found))[-MOST_LOOKED_AT:]
    items = session.fetch(session.with_files(uids) if with_files else uids, preview=1)
    # Sent is never tidied, and what was sent long ago is seldom meant.
    recent = [item for item in items if item.arrived.timestamp() > now() - threads.LOOK_BACK]
    return recent if recent and name == "sent" else items


def _newest(ctx: Context, items: Sequence[Fetched]) -> list[Fetched]:
    """One mail of each conversation, the newest first."""
    ordered = sorted(items, key=lambda item: (item.arrived, item.uid), reverse=True)
    outlines = [Outline.of(ctx, item) for item in ordered]
    return [i for n, i in enumerate(ordered) if not any(map(outlines[n].is_with, outlines[:n]))]


def _only(ctx: Context, words: str, ids: Sequence[int]) -> int:
    if len(ids) > 1:
        choices = "; ".join(f"{id} ({find(ctx, id).line})" for id in ids[:MOST_CHOICES])
        if ids[MOST_CHOICES:]:
            choices += "; " + tr("and older ones")
        raise Problem(
            tr(
                "Several conversations fit “{words}”. Give an id: {choices}.",
                words=shorten(words),
                choices=choices,
            )
        )
    return ids[0]


def _words(text: str) -> list[str]:
    return re.findall(r"\w[\w@.+-]*", text)[: reading.MOST_WORDS]


def _plain(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).casefold()
