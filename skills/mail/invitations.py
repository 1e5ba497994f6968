"""Invitations in mail: reading them, and following those that the owner has answered."""

import asyncio
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from sqlalchemy import select

from localgem.kit.formatting import DAY, moment, shorten
from localgem.kit.language import english, joined, tr
from localgem.markup import escape
from localgem.skill import Button, Context, Json, NeedsTap, Problem, Unavailable, now

from . import reading
from .arrivals import Arrivals
from .imap import INBOX, Fetched, Session
from .parsing import Mail
from .tables import Meeting
from .threads import since

if TYPE_CHECKING:
    from localgem.kit.invitations import Invitation

# A series with no known end is followed for this long after its latest message.
LONGEST_SERIES = 730 * DAY
# Outlook moves a meeting's mail to the trash once it has been answered there.
FOLDERS = (INBOX, "archive", "trash")
GIST = ("SUMMARY", "DTSTART", "DTEND", "DURATION", "RRULE", "LOCATION")


class Following:
    def __init__(self) -> None:
        # An answer and the periodic work must not both take the same change from a queue.
        self.filing = asyncio.Lock()
        # Each folder's state at the last look, so that one with no new mail is not opened.
        self.seen: dict[tuple[str, str], object] = {}


def in_mail(mail: Mail) -> "Invitation | None":
    if not mail.calendars:
        return None
    from localgem.kit.invitations import Invitation

    return next(filter(None, map(Invitation.read, mail.calendars)), None)


async def describe(ctx: Context, invitations: Sequence["Invitation"]) -> list[Json]:
    """As the calendar sees them, or without clashes if it may not be read."""
    from localgem.kit.invitations import timestamp

    with suppress(Problem):
        texts = [each.text for each in invitations]
        return list(await ctx.run_without_tap("calendar", "_describe", texts=texts))
    return [
        {"title": shorten(each.title, 200), "caution": tr("It was not checked for clashes.")}
        | ({"when": moment(timestamp(start.dt, ctx.zone), ctx.zone)} if start else {})
        for each in invitations
        for start in [each.parts[0].get("DTSTART")]
    ]


def in_words(about: Json) -> str:
    return ", ".join(
        filter(None, [f"“{shorten(about['title'])}”", *map(about.get, ("when", "repeats"))])
    )


def warnings(about: Json) -> str:
    others = "; ".join(about.get("clashes", ()))
    clashes = others and tr(
        "“{title}” clashes with {events}.", title=shorten(about["title"], 40), events=others
    )
    return " ".join(filter(None, [clashes, about.get("caution")]))


def meeting_of(ctx: Context, invitation: "Invitation") -> Meeting | None:
    return ctx.db.first(
        select(Meeting).filter_by(uid=invitation.uid, organiser=invitation.organiser)
    )


def outdated(ctx: Context, invitation: "Invitation", others: Sequence["Invitation"]) -> str:
    """What has become of it, by the mails beside it or by those that were followed."""
    if invitation.cancels:
        return ""

    def is_behind(versions: Json) -> bool:
        return all(ours < versions.get(name, []) for name, ours in invitation.versions.items())

    same = [o for o in others if (o.uid, o.organiser) == (invitation.uid, invitation.organiser)]
    newer = [other for other in same if is_behind(other.versions)]
    if any(o.cancels and (o in newer or o.versions == invitation.versions) for o in same):
        return "cancelled"
    meeting = meeting_of(ctx, invitation)
    return "changed or cancelled" if newer or (meeting and is_behind(meeting.versions)) else ""


def later_version(
    ctx: Context, session: Session, item: Fetched, invitation: "Invitation"
) -> int | None:
    """The id of a mail that has changed or cancelled it since. Blocks: use a thread."""
    senders = {invitation.organiser, *item.mail.addresses("from")[:1]}
    start = f"UNDELETED {since(item.arrived.timestamp())}"
    for folder in dict.fromkeys(filter(None, map(session.find, FOLDERS))):
        session.open(folder)
        uids = {uid for who in senders for uid in session.search(start, [("FROM", who)])}
        for other, newer in _from_organiser(session, sorted(uids), invitation.uid, senders):
            ends = newer.cancels and newer.is_whole and not invitation.is_whole
            ours = invitation.versions
            changes = any(n in ours and v > ours[n] for n, v in newer.versions.items())
            if newer.organiser == invitation.organiser and (ends or changes):
                return reading.handles(ctx, [other])[0].id
    return None


def remember(
    ctx: Context, invitation: "Invitation", item: Fetched, attendee: str, status: str
) -> Meeting:
    """Note the answer, and that the calendar has yet to get it."""
    with ctx.db.transaction():
        meeting = meeting_of(ctx, invitation) or ctx.db.add(
            Meeting(
                conversation=ctx.conversation,
                uid=invitation.uid,
                organiser=invitation.organiser,
                sender=next(iter(item.mail.addresses("from")), ""),
                attendee=attendee,
                # So that what has come meanwhile for single occurrences is taken too.
                since=item.arrived.timestamp(),
                until=now(),
            )
        )
        ctx.db.change(meeting, active=True, attendee=attendee)
        _queue(ctx, meeting, invitation, {"status": status})
    return meeting


def look(ctx: Context, meetings: Sequence[Meeting], session: Session) -> None:
    """Queue what their organisers have sent. Blocks: use a thread."""
    seen = ctx.shared(Following).seen
    for folder in (name for name in session.incoming if name != session.find("spam")):
        place = session.account.address, folder
        state = folder != INBOX and (session.status(folder), [each.id for each in meetings])
        if state and seen.get(place) == state:
            continue
        arrivals = Arrivals(session, folder)
        for meeting in meetings:
            senders = {meeting.organiser, meeting.sender} - {""}
            new = arrivals.headers(arrivals.new_to(meeting, otherwise=meeting.since))
            uids = [item.uid for item in new if senders.intersection(item.mail.addresses("from"))]
            found = list(_from_organiser(session, uids, meeting.uid, senders))
            handles = reading.handles(ctx, [item for item, _ in found])
            with ctx.db.transaction():
                if arrivals.advance(ctx, meeting):
                    for handle, (_, invitation) in zip(handles, found, strict=True):
                        _take(ctx, meeting.id, invitation, handle.id)
        seen[place] = state


async def file(ctx: Context, id: int) -> str:
    """Give the calendar what it has yet to get, in order. Returns why it did not take something.

    What may work later stays in the queue.
    """
    from localgem.kit.invitations import Invitation

    why = ""
    async with ctx.shared(Following).filing:
        while (meeting := ctx.db.get(Meeting, id)) and meeting.unfiled:
            change = meeting.unfiled[0]
            invitation = await asyncio.to_thread(Invitation.read, change["text"].encode())
            assert invitation is not None
            params = {"text": change["text"], "attendee": meeting.attendee, "place": meeting.place}
            try:
                filed = await ctx.run_without_tap(
                    "calendar", "_file", **params, status=change.get("status", "")
                )
            except (Unavailable, NeedsTap) as problem:
                filed = {"failed": str(problem), "for_good": True}
            why, again = filed.get("failed", why), "failed" in filed and not filed["for_good"]
            [about] = await describe(ctx, [invitation]) if change.get("mail") else [{}]
            with ctx.db.transaction():
                queue = (ctx.db.get(Meeting, id) or meeting).unfiled
                # Another process may have dealt with it meanwhile.
                if queue[:1] != [change]:
                    continue
                if about:
                    _tell(
                        ctx.in_chat(meeting.conversation) or ctx, meeting, invitation, about, filed
                    )
                unfiled = [change | {"mail": None}] * again + queue[1:]
                ctx.db.change(meeting, unfiled=unfiled, place=filed.get("place", meeting.place))
                # An event that was declined, cancelled or deleted has nothing left to follow.
                over = invitation.is_whole and (
                    invitation.cancels or change.get("status") == "DECLINED"
                )
                if not unfiled and (over or not filed):
                    ctx.db.change(meeting, active=False, place={})
            if again:
                break
    return why


def _from_organiser(
    session: Session, uids: Sequence[int], uid: str, senders: set[str]
) -> Iterator[tuple[Fetched, "Invitation"]]:
    """Every guest knows the event's id, so only its sender's word counts."""
    for item in session.fetch(
        session.with_calendar(uids), reading.INVITATION_BYTES, every_header=True
    ):
        authors, invitation = item.mail.addresses("from"), in_mail(item.mail)
        genuine = len(authors) == 1 and authors[0] in senders and not item.mail.is_forged
        if genuine and invitation and invitation.uid == uid:
            yield item, invitation


def _take(ctx: Context, id: int, invitation: "Invitation", mail: int) -> None:
    meeting = ctx.db.get(Meeting, id)
    assert meeting is not None
    known, guests = meeting.versions, invitation.attendees
    # A cancellation is the last word, even if it was sent in the same second.
    is_newer = any(
        version > known.get(name, [-1]) or (invitation.cancels and version == known[name])
        for name, version in invitation.versions.items()
    )
    called_off = str(invitation.parts[0].get("STATUS")).upper() == "CANCELLED"
    of_others = invitation.cancels and guests and meeting.attendee not in guests and not called_off
    if is_newer and invitation.organiser == meeting.organiser and not of_others:
        # A new list of guests or a new description is filed, but is not worth a message.
        is_news = any(meeting.gists.get(name) != gist for name, gist in _gists(invitation).items())
        _queue(ctx, meeting, invitation, {"mail": mail if is_news else None})


def _queue(ctx: Context, meeting: Meeting, invitation: "Invitation", change: Json) -> None:
    from localgem.kit.invitations import timestamp

    ends = [
        now() + LONGEST_SERIES
        if "RRULE" in part or "RDATE" in part
        else timestamp(part.end, ctx.zone)
        for part in ([] if invitation.cancels else invitation.parts)
    ]
    ctx.db.change(
        meeting,
        versions=meeting.versions | invitation.versions,
        gists=meeting.gists | _gists(invitation),
        unfiled=[*meeting.unfiled, change | {"text": invitation.text}],
        until=max([meeting.until, *ends]),
    )


def _gists(invitation: "Invitation") -> dict[str, str]:
    from localgem.kit.ical import every, occurrence_name

    def gist(part: object) -> str:
        lines = [value.to_ical() for name in GIST for value in every(part, name)]
        return hashlib.sha256(repr([invitation.cancels, lines]).encode()).hexdigest()[:16]

    return {occurrence_name(part): gist(part) for part in invitation.parts}


def _tell(
    ctx: Context, meeting: Meeting, invitation: "Invitation", about: Json, filed: Json
) -> None:
    if not filed:
        return
    names = {"organiser": meeting.organiser, "meeting": in_words(about)}
    if invitation.cancels:
        lines = [tr("📅 {organiser} has cancelled {meeting}.", **names)]
    else:
        if "location" in about:
            names["meeting"] += tr(", at {place}", place=about["location"])
        lines = [tr("📅 {organiser} has changed a meeting. It is now {meeting}.", **names)]
        lines += [warnings(about), tr("I have not sent them a new answer.")]
    mail = meeting.unfiled[0]["mail"]
    answers = {} if invitation.cancels else {"accept": tr("Accept"), "decline": tr("Decline")}
    buttons = [Button(label, "mail.answer_again", (mail, each)) for each, label in answers.items()]
    if "failed" in filed:
        retry = "" if filed["for_good"] else " " + tr("I'll keep trying.")
        lines.append(tr("⚠️ I could not change your calendar. {why}", why=filed["failed"]) + retry)
    else:
        lines.append(tr("Your calendar is up to date."))
        undo = (filed["place"]["calendar"], filed["tickets"])
        buttons += [Button(tr("Undo"), "calendar.take_back", undo)] * bool(filed["tickets"])
    text = joined("\n", filter(None, lines))
    note = f"{english(text)}\nIt is mail {mail}; {reading.ANSWERING}"
    ctx.notify("\n".join(map(escape, text.split("\n"))), note=note, buttons=buttons)
