"""Finding and reading mail, under short ids. Everything here blocks: use a thread."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, tzinfo
from functools import partial

from sqlalchemy import select

from localgem.kit.accounts import own_addresses
from localgem.kit.formatting import shorten, size
from localgem.kit.language import tr
from localgem.skill import Context, Json, Problem

from .account import Account, accounts
from .connection import connect, in_each
from .imap import INBOX, Fetched, Refused, Session
from .parsing import Mail
from .tables import Handle, account_of, find, set_handled

NEWEST = 200
PREVIEW_BYTES, THREAD_BYTES = 8_000, 40_000
MOST_INVITATIONS, INVITATION_BYTES = 15, 2_000_000
LONGEST_THREAD, LONGEST_REPLY = 12, 2_000
MOST_WORDS = 8
# So few mails share this many characters, which saves reading them one by one.
FEW, ROOM_FOR_TEXTS = 8, 6_000
# Unless a limit is given. A few more are listed too if they are the last, to save a second search.
USUAL_LIMIT, STRAGGLERS = 30, 15
# The model sees this much of a result at once, and the starts of the mails shrink to fit it.
ROOM_FOR_LIST, SHORTEST_START, LONGEST_START = 14_000, 60, 160
# Signatures that the prompt leaves out, for results after which the model may need them.
ANSWERING = "mail.answer_invitation(id:int,answer:accept|decline|maybe,note?) also adds the event"


@dataclass(frozen=True)
class Query:
    texts: Sequence[tuple[str, str]]
    folder: str
    dates: dict[str, date | None]
    unread: bool
    limit: int | None


@dataclass
class Listing:
    items: list[Fetched]
    # What the model is told of each.
    entries: list[Json]
    more: bool
    # Why each account that could not be read could not.
    unreachable: str


class Replies:
    """Whom the newest sent mails of each account answered. Not every program sets the flag."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[int, int]] = {}
        self._recipients: dict[str, set[str]] = defaultdict(set)

    def catch_up(self, session: Session) -> None:
        if not (sent := session.find("sent")):
            return
        address, state = session.account.address, session.status(sent)
        if (before := self._seen.get(address, (0, 0))) != state:
            session.open(sent)
            first = before[1] if before[0] == state[0] else 0
            uids = [uid for uid in _newest(session, "ALL", (), 1) if uid >= first]
            for item in session.fetch(uids, preview=1):
                for id in item.mail.ancestors:
                    self._recipients[id].update(item.mail.addresses("to", "cc"))
            self._seen[address] = state

    def answer(self, mail: Mail) -> bool:
        # A forward may name the mail too, but goes to someone else.
        told = self._recipients.get(mail.message_id)
        return bool(told and told.intersection(mail.addresses("from", "reply-to")))


def terms(sender: str, words: str) -> list[tuple[str, str]]:
    """What to search for. Quotes keep a phrase together, and `from:` and the like pick a field."""
    found = re.findall(r'(?:(from|to|subject):)?(?:"([^"]+)"|(\S+))', words, re.IGNORECASE)
    if len(found) > MOST_WORDS:
        raise Problem(
            tr("Search for {most_words} words at most. Choose the rarest.", most_words=MOST_WORDS)
        )
    if re.search(r"\b(is|has|in|label|after|before|newer_than|older_than):\w", words):
        raise Problem(
            tr("Search takes plain words. Use the parameters for dates, folders and unread.")
        )
    if any(word in ("OR", "AND", "NOT") for *_, word in found):
        raise Problem(tr("Search finds mails that hold all of the words. Search for each in turn."))
    pairs = [(field.upper() or "TEXT", phrase or word) for field, phrase, word in found]
    pairs.append(("FROM", sender))
    return [(field, " ".join(text.split())) for field, text in pairs if text.strip()]


def search(ctx: Context, query: Query, chosen: Sequence[Account]) -> Listing:
    answers, unreachable = in_each(ctx, partial(_search, ctx, query), chosen)
    if not any(folders is None for *_, folders in answers):
        names = dict.fromkeys(name for *_, folders in answers for name in folders or ())
        raise Problem(
            tr(
                "There is no such folder. There are: {folders}. {why}",
                folders=", ".join(names),
                why=unreachable,
            )
        )
    found = [item for items, *_ in answers for item in items]
    more = any(older for _, older, _ in answers)
    limit = _limit(query, len(found), more=more)
    shown = sorted(found, key=lambda item: (item.arrived, item.uid))[-limit:]
    entries, replies = listed(ctx, shown), ctx.shared(Replies)
    for item, entry in zip(shown, entries, strict=True):
        if replies.answer(item.mail):
            entry["answered"] = True
    if len(shown) <= FEW:
        _give_texts(list(zip(shown, entries, strict=True)))
    return Listing(shown[::-1], entries[::-1], more or len(found) > limit, unreachable)


def listed(ctx: Context, items: Sequence[Fetched]) -> list[Json]:
    zone, pairs = ctx.zone, zip(items, handles(ctx, items), strict=True)
    entries = [about(ctx, handle, item, zone) for item, handle in pairs]
    room = (ROOM_FOR_LIST - len(str(entries))) // max(len(entries), 1) - len(', "text": ""')
    length = min(max(room, SHORTEST_START), LONGEST_START)
    for item, entry in zip(items, entries, strict=True):
        entry["text"] = shorten(item.mail.own_words, length)
    return entries


def previews(session: Session, uids: Sequence[int]) -> list[Fetched]:
    """The start of each mail, and all of those that hold an invitation, which comes last."""
    items = session.fetch(uids, THREAD_BYTES if len(uids) <= FEW else PREVIEW_BYTES)
    cut = session.with_calendar([item.uid for item in items if item.is_cut])[-MOST_INVITATIONS:]
    fuller = {item.uid: item for item in session.fetch(cut, INVITATION_BYTES)}
    items = [fuller.get(item.uid, item) for item in items]
    with_files = session.with_files([item.uid for item in items if item.is_cut])
    return [replace(item, has_files=item.uid in with_files) for item in items]


def thread(ctx: Context, id: int) -> tuple[Fetched, Json]:
    handle = find(ctx, id)
    with connect(ctx, account_of(ctx, id)) as session:
        item = fetch(session, handle)
        mail, others = item.mail, dict[str, tuple[float, Json]]()
        # The mail itself is worth reading even if the server will not find the rest.
        with suppress(Refused):
            for found in relatives(session, item):
                for other, its in zip(found, handles(ctx, found), strict=True):
                    if len(text := other.mail.own_words) > LONGEST_REPLY:
                        text = f"{text[:LONGEST_REPLY]}… [mail.read {its.id} has the rest]"
                    entry = about(ctx, its, other, ctx.zone) | {"text": text}
                    others.setdefault(other.mail.message_id, (other.arrived.timestamp(), entry))
    if not ctx.in_job:
        set_handled(ctx, id)
    others.pop(mail.message_id, None)
    rest = [entry for _, entry in sorted(others.values(), key=lambda pair: pair[0])]
    files = enumerate(mail.files, 1)
    more = {
        **{name: mail.names(name) for name in ("to", "cc", "reply-to")},
        "attachments": [f"{n}. {file.name} ({size(len(file.content))})" for n, file in files],
        "text": mail.text,
        "thread": rest[-LONGEST_THREAD:],
    }
    return item, about(ctx, handle, item, ctx.zone) | {
        name: value for name, value in more.items() if value
    }


def whole(ctx: Context, id: int) -> Fetched:
    with connect(ctx, account_of(ctx, id)) as session:
        return fetch(session, find(ctx, id))


def fetch(session: Session, handle: Handle, preview: int = 0) -> Fetched:
    session.open(handle.folder)
    if session.validity == handle.validity and (
        items := session.fetch([handle.uid], preview, every_header=True)
    ):
        return items[0]
    raise Problem(tr("That mail has been moved or deleted since. Search for it again."))


def handles(ctx: Context, items: Sequence[Fetched]) -> list[Handle]:
    def place(mail: Fetched | Handle) -> tuple[str, str, int, int]:
        return mail.account, mail.folder, mail.validity, mail.uid

    if not items:
        return []
    folders, uids = {item.folder for item in items}, {item.uid for item in items}
    with ctx.db.transaction():
        query = select(Handle).where(Handle.folder.in_(folders), Handle.uid.in_(uids))
        known = {place(handle): handle for handle in ctx.db.all(query)}
        for item in items:
            if place(item) not in known:
                mail = item.mail
                to = is_mine(ctx, mail) and mail.names("to")
                who = tr("To {recipients}", recipients=to) if to else ""
                line = f"{shorten(who or mail.names('from'))}: {shorten(mail.header('subject'))}"
                handle = Handle(line=line, message_id=mail.message_id)
                handle.account, handle.folder, handle.validity, handle.uid = place(item)
                known[place(item)] = ctx.db.add(handle)
    return [known[place(item)] for item in items]


def relatives(session: Session, item: Fetched) -> Iterator[list[Fetched]]:
    """The mails of its thread, folder by folder. Its own folder must be open."""
    gmail = session.gmail_thread(item.uid)
    places = [session.folder, INBOX, session.find("sent"), session.find("archive")]
    for folder in dict.fromkeys(filter(None, places)) if item.mail.message_id else ():
        session.open(folder)
        uids = session.search(gmail) if gmail else session.related(item.mail, LONGEST_THREAD)
        yield session.fetch(uids[-LONGEST_THREAD:], THREAD_BYTES)


def is_mine(ctx: Context, mail: Mail) -> bool:
    return mail.is_from(own_addresses(ctx.settings))


def about(ctx: Context, handle: Handle, item: Fetched, zone: tzinfo) -> Json:
    mail = item.mail
    entry = {
        "id": handle.id,
        "from": shorten(mail.names("from"), 200),
        "to": is_mine(ctx, mail) and shorten(mail.names("to"), 200),
        "subject": shorten(mail.header("subject"), 300),
        "at": f"{item.arrived.astimezone(zone):%Y-%m-%dT%H:%M}",
        "account": len(accounts(ctx)) > 1 and handle.account,
        "folder": handle.folder != INBOX and handle.folder,
        "unread": "\\Seen" not in item.flags and not handle.handled,
        "answered": "\\Answered" in item.flags,
        "starred": "\\Flagged" in item.flags,
        "attachments": item.has_files or len(mail.files) > len(mail.calendars),
        "bulk": bool(mail.header("list-unsubscribe")),
    }
    return {name: value for name, value in entry.items() if value}


def _search(
    ctx: Context, query: Query, session: Session
) -> tuple[list[Fetched], bool, list[str] | None]:
    """What one account has, whether it has more, and its folders if it lacks the one asked for."""
    criteria = ["UNDELETED", *["UNSEEN"] * query.unread]
    criteria += [f"{name} {day:%d-%b-%Y}" for name, day in query.dates.items() if day]
    # Someone who looks for a mail does not know whether they archived it.
    names = [query.folder] if query.folder else [INBOX, "archive"] if query.texts else [INBOX]
    if not (folders := list(filter(None, map(session.find, names)))):
        return [], False, list(session.folders)
    ctx.shared(Replies).catch_up(session)
    found: list[Fetched] = []
    more, most = False, query.limit or USUAL_LIMIT + STRAGGLERS
    for name in folders:
        session.open(name)
        old = _handled(ctx, session) if query.unread else set()
        uids = _newest(session, " ".join(criteria), query.texts, most + 1 + len(old))
        uids = [uid for uid in uids if uid not in old]
        more |= len(uids) > most
        # Gmail's archive also holds what is in the inbox.
        seen = {item.mail.message_id for item in found} - {""}
        here = previews(session, uids[-_limit(query, len(uids), more=more) :])
        found += [item for item in here if item.mail.message_id not in seen]
    return found, more, None


def _limit(query: Query, found: int, *, more: bool) -> int:
    are_the_last = not more and found <= USUAL_LIMIT + STRAGGLERS
    return query.limit or USUAL_LIMIT + STRAGGLERS * are_the_last


def _give_texts(found: Sequence[tuple[Fetched, Json]]) -> None:
    """Shortest first, so that the room which one leaves goes to the longer ones."""
    texts = [(item.mail.own_words, entry) for item, entry in found]
    room = ROOM_FOR_TEXTS
    for number, (text, entry) in enumerate(sorted(texts, key=lambda pair: len(pair[0]))):
        share = room // (len(texts) - number)
        entry["text"] = text[:share] + "… [mail.read has the rest]" * (len(text) > share)
        room -= len(text[:share])


def _handled(ctx: Context, session: Session) -> set[int]:
    place = {"account": session.account.address, "folder": session.folder}
    uids = select(Handle.uid).filter_by(**place, validity=session.validity, handled=True)
    return set(ctx.db.all(uids))


def _newest(
    session: Session, criteria: str, texts: Sequence[tuple[str, str]], wanted: int
) -> list[int]:
    """Look back in growing steps, so that the work follows the answer and not the mailbox."""
    uids: list[int] = []
    last, step = session.count, NEWEST
    while last > 0 and len(uids) < wanted:
        uids[:0] = session.search(f"{max(1, last - step + 1)}:{last} {criteria}", texts)
        last, step = last - step, step * 100
    return uids
