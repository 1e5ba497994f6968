"""Which mails still want an answer, told from headers and flags. It all blocks: use a thread."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial

from sqlalchemy import select

from localgem.kit.accounts import MAILBOX, own_addresses
from localgem.kit.formatting import DAY, shorten
from localgem.skill import Context, Json, now

from . import reading
from .connection import in_each
from .imap import INBOX, MOST_AT_ONCE, Fetched, Session
from .parsing import PREFIXES
from .tables import Accepted, Chase, Handle

LOOK_BACK, MOST_LOOKED_AT = 30 * DAY, 2_000
# How many mails one search may ask about.
MOST_ASKED = 20
ADDRESS_OR_ID = re.compile(r"<[^<>]+>|[^\s<>(),;:\"]+@[^\s<>(),;:\"]+")
# Not the one in a web address.
QUESTION = re.compile(r"\?(?![\w%=&])|[？¿؟]")
# What gateways and help desks add to a subject.
TAG = re.compile(r"\[[^][]*\]")
UNATTENDED = re.compile(r"(?:no|do[-_.]?not)[-_.]?reply|^mailer-daemon@|^postmaster@|^bounce")


@dataclass(frozen=True)
class Outline:
    """All of a mail that tells what answers it. It can be stored as JSON."""

    id: str
    ancestors: list[str]
    subject: str
    topic: str
    # The other side: whom the owner wrote to, or who wrote to the owner.
    who: str
    people: list[str]
    mine: bool
    automatic: bool
    at: float

    @classmethod
    def of(cls, ctx: Context, item: Fetched) -> "Outline":
        return cls.given(own_addresses(ctx.settings), item)

    @classmethod
    def given(cls, own: Collection[str], item: Fetched) -> "Outline":
        """With the owner's addresses at hand, which saves time over thousands of mails."""
        mail = item.mail
        headers = ("to", "cc") if (mine := mail.is_from(own)) else ("from", "reply-to")
        return cls(
            mail.message_id,
            mail.ancestors,
            shorten(mail.header("subject"), 300),
            shorten(mail.topic, 300),
            shorten(mail.names(headers[0]), 200),
            mail.addresses(*headers),
            mine,
            mail.is_automatic,
            item.arrived.timestamp(),
        )

    @cached_property
    def gist(self) -> str:
        """What is left of a subject whichever program answers it: its words."""
        words = re.findall(r"\w+", PREFIXES.sub("", TAG.sub("", self.topic).strip()))
        return (" ".join(words) or self.topic).casefold()

    @property
    def keys(self) -> set[str]:
        """Mails of one thread share one of these, as do those that only have the same subject."""
        return {self.id, *self.ancestors, self.gist} - {""}

    def continues(self, other: "Outline") -> bool:
        """Whether it comes after the other in one thread. Dates count only where headers do not."""
        if other.id in self.ancestors or self.id in other.ancestors or self.id == other.id:
            return other.id in self.ancestors
        by_headers = not set(self.ancestors).isdisjoint(other.ancestors)
        # Some programs keep nothing of a thread but its subject.
        is_reply = self.mine != other.mine or PREFIXES.match(TAG.sub("", self.subject).strip())
        by_subject = bool(is_reply and self.gist) and self.gist == other.gist
        return (by_headers and self.at > other.at) or (
            by_subject and self.at >= other.at and self._meets(other) and not by_headers
        )

    def is_with(self, other: "Outline") -> bool:
        """Whether both are of one conversation."""
        shared = self.keys & other.keys
        return bool(shared - {self.gist}) or (bool(shared) and self._meets(other))

    def answers(self, other: "Outline") -> bool:
        # Anyone may answer the owner, but the owner's forward to a third person answers nobody.
        to_them = not self.mine or self._meets(other)
        return self.mine != other.mine and to_them and not self.automatic and self.continues(other)

    def _meets(self, other: "Outline") -> bool:
        return not set(self.people).isdisjoint(other.people)


class Threads:
    """Outlines by thread, so that each is compared with only a few."""

    def __init__(self, outlines: Iterable[Outline]) -> None:
        self._by_key: dict[str, list[Outline]] = defaultdict(list)
        for outline in outlines:
            for key in outline.keys:
                self._by_key[key].append(outline)

    def near(self, outline: Outline) -> list[Outline]:
        return [other for key in outline.keys for other in self._by_key.get(key, ())]

    def answer(self, outline: Outline) -> bool:
        return any(other.answers(outline) for other in self.near(outline))


def waiting(ctx: Context) -> tuple[Json, str]:
    """The newest mail of each thread that awaits an answer, and why any account was not read."""
    surveys, unreachable = in_each(ctx, partial(_survey, ctx))
    # Again, since an answer may have come to another account, or gone from one.
    everything = Threads(outline for _, seen in surveys for outline in seen)
    owed = [pair for found, _ in surveys for pair in found if not everything.answer(pair[1])]
    threads = Threads(outline for _, outline in owed)
    newest: dict[object, tuple[Fetched, Outline, float]] = {}
    for item, outline in sorted(owed, key=lambda pair: pair[1].at, reverse=True):
        same_side = [other for other in threads.near(outline) if other.mine == outline.mine]
        if not any(o.continues(outline) and not outline.continues(o) for o in same_side):
            since = min([outline.at, *(o.at for o in same_side if outline.continues(o))])
            newest.setdefault(outline.id or id(item), (item, outline, since))
    sides: Json = {"on_them": [], "on_me": []}
    zone = ctx.zone
    handles = reading.handles(ctx, [item for item, *_ in newest.values()])
    for handle, (_, outline, since) in zip(handles, newest.values(), strict=True):
        entry = {"id": handle.id, "who": outline.who, "subject": outline.subject}
        entry["since"] = f"{datetime.fromtimestamp(since, zone):%Y-%m-%dT%H:%M}"
        if outline.mine and outline.at > since:
            entry["followed_up"] = f"{datetime.fromtimestamp(outline.at, zone):%Y-%m-%d}"
        sides["on_them" if outline.mine else "on_me"].append(entry)
    return sides, unreachable


def received_since(
    ctx: Context, session: Session, sent: Sequence[Outline], seen_in_inbox: Collection[int] = ()
) -> list[Outline]:
    """What may answer these mails, wherever it was filed, and even if it was thrown away."""
    found: list[Outline] = []
    for folder in session.incoming:
        answered = Threads(found)
        if not (left := [outline for outline in sent if not answered.answer(outline)]):
            break
        session.open(folder)
        if session.count:
            uids = _may_answer(session, left, seen_in_inbox if folder == INBOX else ())
            found += _outlines(ctx, session.fetch(sorted(uids)[-MOST_LOOKED_AT:], preview=1))
    return found


def since(at: float) -> str:
    """A search for what came after that time, and a little more: the server has its own zone."""
    return f"SINCE {datetime.fromtimestamp(at - DAY, UTC):%d-%b-%Y}"


def _survey(ctx: Context, session: Session) -> tuple[list[tuple[Fetched, Outline]], list[Outline]]:
    """One account's mails that await an answer, and all that it has which could be one."""
    chased = {chase.outline["id"] for chase in ctx.db.all(select(Chase).filter_by(active=True))}
    settled = set(ctx.db.all(select(Handle.message_id).filter_by(settled=True))) - {""}
    notices = select(Accepted.message_id).where(Accepted.at > 0, Accepted.recipients == "")
    settled.update(ctx.db.all(notices))
    recent: list[tuple[Fetched, Outline]] = []
    for folder in filter(None, (INBOX, session.find("sent"))):
        session.open(folder)
        uids = session.search(f"UNDELETED OR FLAGGED {since(now() - LOOK_BACK)}")[-MOST_LOOKED_AT:]
        if folder != INBOX and chased:
            uids += [uid for its in session.holding(chased).values() for uid in its]
        items = session.fetch(sorted(set(uids)), preview=1)
        recent += zip(items, _outlines(ctx, items), strict=True)
    seen = [outline for _, outline in recent]
    threads, own = Threads(seen), set(own_addresses(ctx.settings))
    # Settling the newest mail of a thread settles those before it.
    ended = Threads(outline for item, outline in recent if settled & set(item.mail.own_ids))
    unanswered = [
        (item, outline)
        for item, outline in recent
        if outline.mine == (item.folder != INBOX)
        and not any(last is outline or last.continues(outline) for last in ended.near(outline))
        and _may_be_owed(item, outline, own)
        and not threads.answer(outline)
    ]
    owed = []
    for folder in {item.folder for item, _ in unanswered}:
        session.open(folder)
        owed += _asking(session, [p for p in unanswered if p[0].folder == folder], chased)
    in_inbox = [item.uid for item, _ in recent if item.folder == INBOX]
    return owed, seen + received_since(ctx, session, [o for _, o in owed if o.mine], in_inbox)


def _may_be_owed(item: Fetched, outline: Outline, own: set[str]) -> bool:
    mail = item.mail
    people = [who for who in outline.people if who not in own and not UNATTENDED.search(who)]
    if outline.mine:
        return bool(people) and not outline.automatic
    only_copied = own.isdisjoint(mail.addresses("to")) and own & set(mail.addresses("cc"))
    personal = people and not (outline.automatic or mail.is_bulk)
    starred = "\\Flagged" in item.flags
    return bool(personal) and "\\Answered" not in item.flags and (starred or not only_copied)


def _asking(
    session: Session, mails: Sequence[tuple[Fetched, Outline]], chased: Collection[str]
) -> list[tuple[Fetched, Outline]]:
    """Those that open a thread, put a question, or are starred or chased. A thank-you is none."""
    meetings = set(session.with_calendar([item.uid for item, _ in mails]))
    wanted = {
        item.uid
        for item, outline in mails
        if "\\Flagged" in item.flags
        or outline.id in chased
        or (not outline.ancestors and outline.subject == outline.topic and item.uid not in meetings)
    }
    unsure = [item.uid for item, _ in mails if item.uid not in wanted and item.uid not in meetings]
    starts = session.fetch(unsure, reading.PREVIEW_BYTES)
    wanted.update(item.uid for item in starts if QUESTION.search(item.mail.newest_words))
    return [(item, outline) for item, outline in mails if item.uid in wanted]


def _may_answer(session: Session, sent: Sequence[Outline], seen: Collection[int]) -> set[int]:
    """Mails of the open folder that are from those people, or in reply to those mails."""
    batches = [sent[first : first + MOST_ASKED] for first in range(0, len(sent), MOST_ASKED)]
    if len(batches) > 1:
        # Each search is a trip, and has the server read the folder again. Listing may take fewer.
        new = sorted(set(session.search(_after(sent))).difference(seen))
        if len(new) <= MOST_AT_ONCE * len(batches):
            wanted = {*_people(sent), *(outline.id.strip("<>").lower() for outline in sent)}
            listed = session.headers(new, "FROM IN-REPLY-TO").items()
            return {uid for uid, text in listed if wanted.intersection(_mentioned(text))}
    return {uid for batch in batches for uid in _from_or_about(session, batch)}.difference(seen)


def _from_or_about(session: Session, sent: Sequence[Outline]) -> list[int]:
    senders = [f'FROM "{who}"' for who in sorted(_people(sent))]
    replies = [f'HEADER In-Reply-To "{outline.id}"' for outline in sent if outline.id]
    return session.any_of(_after(sent), senders, replies)


def _after(sent: Sequence[Outline]) -> str:
    return f"UNDELETED {since(min(outline.at for outline in sent))}"


def _people(sent: Sequence[Outline]) -> set[str]:
    return {who for outline in sent for who in outline.people[:5] if MAILBOX.fullmatch(who)}


def _mentioned(headers: str) -> list[str]:
    return [found.strip("<>") for found in ADDRESS_OR_ID.findall(headers.lower())]


def _outlines(ctx: Context, items: Iterable[Fetched]) -> list[Outline]:
    own = own_addresses(ctx.settings)
    return [Outline.given(own, item) for item in items]
