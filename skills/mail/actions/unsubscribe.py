"""Leaving lists by their List-Unsubscribe header: with one click (RFC 8058), or by mail."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from localgem.kit.accounts import recipient
from localgem.kit.formatting import count, shorten
from localgem.kit.language import joined, tr, trn
from localgem.markup import escape
from localgem.skill import Context, Effect, Plan, Problem, Result

from ..base import skill
from ..tables import account_of, find

if TYPE_CHECKING:
    from ..letters import Letter
    from ..parsing import Mail

ONE_CLICK = {"List-Unsubscribe": "One-Click"}
MOST_AT_ONCE, MOST_NAMED = 50, 5
LONGEST_REQUEST = 500


@dataclass(frozen=True)
class Exit:
    """The ways out of one list. Only the headers say what they are, and never the mail's text."""

    name: str
    list: tuple[str, ...]
    post: str
    letter: "Letter | None"
    # A page on which only a person can do it.
    page: str
    signed: bool

    @property
    def how(self) -> str:
        ways = (
            [tr("by one click at {site}", site=urlsplit(self.post).hostname)] if self.post else []
        )
        if letter := self.letter:
            # Words that the list chose go out in the owner's name, so they are shown.
            words = [w for w in dict.fromkeys([letter.subject, letter.body]) if w != "unsubscribe"]
            way = tr(
                "by a mail from {own_address} to {address}",
                own_address=letter.sender.address,
                address=letter.addresses[0],
            )
            saying = tr(" that says “{words}”", words=" / ".join(words)) if words else ""
            ways.append(way + saying)
        if not ways:
            return (
                tr("only on its own page, which I'll link to")
                if self.page
                else tr("which gives no way")
            )
        return joined(tr(", or else "), ways)


@skill.action(Effect.ACT, everyday=False)
def unsubscribe(ctx: Context, id: int | list[int]) -> Plan:
    """Leave the list of each of these mails. The mails themselves stay where they are."""
    ids = list(dict.fromkeys([id] if isinstance(id, int) else id))
    if not 0 < len(ids) <= MOST_AT_ONCE:
        raise Problem(tr("Give between 1 and {most} mails.", most=MOST_AT_ONCE))
    by_list: dict[tuple[str, ...], Exit] = {}
    for way in sorted(_exits(ctx, ids), key=lambda way: not (way.post or way.letter)):
        by_list.setdefault(way.list, way)
    exits = list(by_list.values())
    usable = [way for way in exits if way.post or way.letter]
    others = [way for way in exits if way not in usable]
    if not usable and not any(way.page for way in others):
        raise Problem(
            tr(
                "{names} gave no way to unsubscribe. A rule can file such mail.",
                names=_names(others),
            )
        )

    async def run() -> Result:
        # Providers allow only a few connections at once.
        mailing = asyncio.Lock()
        leaving = (_leave(ctx, way, n, mailing) for n, way in enumerate(usable))
        outcomes = list(zip(usable, await asyncio.gather(*leaving), strict=True))
        done = [way for way, outcome in outcomes if not isinstance(outcome, Problem)]
        lines = [
            tr("Not unsubscribed from {name}: {why}", name=way.name, why=str(why))
            for way, why in outcomes
            if way not in done
        ]
        if usable and not done:
            raise Problem(joined(" ", lines))
        lines += [
            tr("{name} can be left only on its own page: {page}", name=way.name, page=way.page)
            if way.page
            else tr("{name} gave no way to unsubscribe.", name=way.name)
            for way in others
        ]
        receipt = tr("Unsubscribed from {names}", names=_names(done)) if done else ""
        if done and lines:
            receipt += ". " + trn("⚠️ {n} list not left", "⚠️ {n} lists not left", len(lines))
        return Result(
            joined("\n", filter(None, [receipt, *lines])),
            receipt,
            confirmed=all(outcome for _, outcome in outcomes),
            view="\n".join(map(escape, lines)),
            source=True,
        )

    if not usable:
        return Plan(
            tr("Find out how to leave {names}", names=_names(others)),
            Effect.READ,
            details={},
            run=run,
        )
    unsigned = [way for way in usable if not way.signed]
    return Plan(
        tr("Unsubscribe from {names}", names=_names(usable)),
        details={str(n): f"{way.name}, {way.how}" for n, way in enumerate(exits, 1)},
        warning=tr(
            "I can't confirm who really sent the mail from {names}. If it is spam, unsubscribing "
            "tells its sender that you read it.",
            names=_names(unsigned),
        )
        * bool(unsigned),
        run=run,
        targets={f"list:{way.list}": way.name for way in usable},
        state=[way.post for way in usable],
    )


def _exits(ctx: Context, ids: list[int]) -> list[Exit]:
    from ..connection import connect
    from ..reading import fetch

    exits = []
    for id in ids:
        with connect(ctx, account_of(ctx, id)) as session:
            exits.append(_exit(ctx, id, fetch(session, find(ctx, id), preview=1).mail))
    return exits


def _exit(ctx: Context, id: int, mail: "Mail") -> Exit:
    from ..letters import Letter, written_to

    sender, links = written_to(ctx, id, mail), mail.links("list-unsubscribe")
    listed = [host.lower() for host in ctx.settings.get_list("LOCALGEM_ALLOW_HOSTS")]
    pages, secure, letter = [], [], None
    for link in links:
        with suppress(ValueError, Problem):
            url = urlsplit(link)
            if url.scheme in ("https", "http") and url.hostname and not url.username:
                pages.append(link)
                # The standard wants https. A host of the owner's own may do without.
                secure += [link] * (url.scheme == "https" or url.netloc.lower() in listed)
            elif url.scheme == "mailto" and not letter:
                # Other fields, such as cc, are not taken. A plus is no space here (RFC 6068).
                pairs = (pair.partition("=") for pair in url.query.split("&"))
                fields = {name.lower(): " ".join(unquote(text).split()) for name, _, text in pairs}
                subject, body = (fields.get(name) or "unsubscribe" for name in ("subject", "body"))
                if len(subject + body) <= LONGEST_REQUEST:
                    to = [recipient(unquote(url.path))]
                    letter = Letter("Send", sender, to, subject, body, personal=False)
    one_click = re.sub(r"\s", "", mail.header("list-unsubscribe-post")).lower()
    post = next(iter(secure), "") if one_click == "list-unsubscribe=one-click" else ""
    headers = ["list-unsubscribe", *["list-unsubscribe-post"] * bool(post)]
    return Exit(
        shorten(mail.names("from"), 70),
        (sender.address, mail.header("list-id"), *mail.addresses("from")[:1]),
        post,
        letter,
        next(iter(pages), ""),
        mail.is_signed(headers),
    )


async def _leave(ctx: Context, way: Exit, number: int, mailing: asyncio.Lock) -> bool | Problem:
    """Whether the other side clearly took the request, or why it could not be made."""
    from ..sending import send

    try:
        with suppress(*[Problem] * bool(way.letter)):
            if way.post:
                # The standard forbids a redirect, so one may or may not mean yes.
                return (await ctx.network.get(way.post, form=ONE_CLICK)).status < 300
        assert way.letter is not None
        async with mailing:
            return (await asyncio.to_thread(send, ctx, way.letter, number)).confirmed
    except Problem as problem:
        return problem


def _names(exits: list[Exit]) -> str:
    if len(exits) > MOST_NAMED:
        return count(len(exits), "sender")
    return ", ".join(way.name for way in exits)
