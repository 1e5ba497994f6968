"""Outgoing mail: what a card shows and what is sent both come from one `Letter`."""

import asyncio
import hashlib
import mimetypes
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from email import message_from_bytes, policy
from email.header import Header
from email.message import EmailMessage
from email.utils import format_datetime, formataddr

from localgem.kit.accounts import (
    Recipient,
    message_targets,
    opening,
    own_addresses,
    recipient,
    recipients,
    title_shown,
)
from localgem.kit.files import safe_name
from localgem.kit.formatting import moment, shorten, size
from localgem.kit.language import english, tr, tr_later, trc
from localgem.skill import Context, Plan, Problem, Result

from .account import NAME, Account, accounts, named
from .connection import connect
from .imap import Fetched
from .parsing import File, Mail
from .reading import fetch, is_mine, whole
from .tables import account_of, find

Names = Sequence[str] | None

LARGEST_FILES = 25_000_000
MOST_RECIPIENTS = 100
# How much of the original a reply quotes, and how much of that its card shows.
LONGEST_QUOTE, QUOTE_ON_CARD = 50_000, 300
# Headers are encoded here, and left alone after that: folding them again would also decode any
# `=?utf-8?…?=` in a subject, line breaks included.
WIRE = policy.SMTP.clone(cte_type="7bit", refold_source="none")
# A card's title, by the letter's verb.
TITLES = {
    "Send": tr_later("Send “{subject}” to {recipients}"),
    "Reply": tr_later("Reply “{subject}” to {recipients}"),
    "Forward": tr_later("Forward “{subject}” to {recipients}"),
    "Draft": tr_later("Draft “{subject}” to {recipients}"),
}


@dataclass(frozen=True)
class Sender:
    account: Account
    # The account's own address, or one of its aliases.
    address: str


@dataclass(frozen=True)
class Letter:
    verb: str
    sender: Sender
    to: Sequence[Recipient]
    subject: str
    body: str
    cc: Sequence[Recipient] = ()
    bcc: Sequence[Recipient] = ()
    files: Sequence[File] = ()
    references: Sequence[str] = ()
    warning: str = ""
    # The id of the mail that it answers or forwards.
    original: int | None = None
    # What follows the body: the mail that it answers.
    quote: str = ""
    # An iTIP reply, which goes beside the body.
    calendar: bytes = b""
    # A saved draft, whose parts go as they are.
    draft: Mail | None = None
    # Whether a person is to read it, and so might answer.
    personal: bool = True

    @property
    def addresses(self) -> list[str]:
        return list(dict.fromkeys(who.address for who in (*self.to, *self.cc, *self.bcc)))

    @property
    def summary(self) -> dict[str, str]:
        """What fills the places of a sentence about it."""
        return {
            "subject": shorten(self.subject) or tr("(no subject)"),
            "recipients": ", ".join(self.addresses) or tr("nobody yet"),
        }

    @property
    def wording(self) -> str:
        """The same for a draft and for the mail that is sent in its words."""
        to, files = sorted(map(str.lower, self.addresses)), [file.name for file in self.files]
        said = [to, self.subject, self.body.split(), files]
        return hashlib.sha256(repr(said).encode()).hexdigest()

    @property
    def targets(self) -> dict[str, str]:
        """The model may reword the subject or the body, and it is still the same letter."""
        addresses = [who.address for who in self.to] or self.addresses
        if self.original is None:
            return message_targets(addresses, subject=self.subject, opening=opening(self.body))
        original = f"{self.verb} {self.original}"
        return message_targets(addresses, subject=self.subject, original=original)

    def plan(self, ctx: Context, run: Callable[[], Result | Awaitable[Result]]) -> Plan:
        if len(self.addresses) > MOST_RECIPIENTS or not (self.addresses or self.verb == "Draft"):
            raise Problem(tr("Give between 1 and {most} recipients.", most=MOST_RECIPIENTS))
        _check_size(sum(len(file.content) for file in self.files))
        people = {tr("To"): self.to, tr("Cc"): self.cc, tr("Bcc"): self.bcc}
        details = {
            tr("From"): self.sender.address,
            **{name: ", ".join(map(str, group)) for name, group in people.items() if group},
            tr("Subject"): self.subject,
            tr("Body"): self.body,
        }
        if self.quote:
            quoted = re.sub(r"(?m)^> ?", "", self.quote)
            is_cut = len(" ".join(quoted.split())) > QUOTE_ON_CARD
            rest = " " + tr("(and the rest of that mail)") if is_cut else ""
            details[tr("Quoted below it")] = shorten(quoted, QUOTE_ON_CARD) + rest
        title = tr(TITLES[self.verb], **self.summary)
        digests = b"".join(hashlib.sha256(file.content).digest() for file in self.files)
        digest = hashlib.sha256(digests).hexdigest()
        if self.files:
            details[tr("Attached")] = ", ".join(
                f"{f.name} ({size(len(f.content))})" for f in self.files
            )
        return Plan(
            title_shown(ctx, title, former=f"{english(title)} (files #{digest[:12]})"),
            details=details,
            warning=self.warning,
            run=run,
            # A draft must not take the place of a letter that waits to be sent.
            targets={} if self.verb == "Draft" else self.targets,
            state=[digest, self.references, self.quote],
        )

    def source(self, ctx: Context, message_id: str, *, with_bcc: bool) -> bytes:
        message = EmailMessage(WIRE)
        name = self.sender.account.get(NAME) or ctx.settings.get(NAME)
        sender = Recipient(name, self.sender.address)
        plain = re.fullmatch(r"[ -~]{0,900}", self.subject) and "=?" not in self.subject
        headers = {
            "From": _people([sender]),
            "To": _people(self.to),
            "Cc": _people(self.cc),
            "Bcc": _people(self.bcc if with_bcc else ()),
            "Subject": self.subject
            if plain
            else Header(self.subject, "utf-8", 76, "Subject").encode(),
            "Date": format_datetime(datetime.now(ctx.zone)),
            "Message-ID": message_id,
            "In-Reply-To": "".join(self.references[-1:]),
            "References": "\n ".join(self.references),
        }
        for name, value in headers.items():
            if value:
                message.set_raw(name, value)
        if self.draft:
            return message.as_bytes().removesuffix(b"\r\n") + self.draft.content
        message.set_content("\n\n".join(filter(None, [self.body, self.quote])))
        if self.calendar:
            method = {"method": "REPLY", "charset": "utf-8"}
            message.add_alternative(self.calendar, "text", "calendar", params=method)
        for file in self.files:
            kind, packing = mimetypes.guess_type(file.name)
            if kind == "message/rfc822" and file.content.isascii():
                inner = message_from_bytes(file.content, policy=WIRE)
                message.add_attachment(inner, filename=file.name)
                continue
            if not kind or packing or kind.startswith("message/"):
                kind = "application/octet-stream"
            message.add_attachment(file.content, *kind.split("/"), filename=file.name)
        return message.as_bytes()


async def new(
    ctx: Context,
    sender: Sender,
    to: Names,
    subject: str,
    body: str,
    cc: Names = None,
    bcc: Names = None,
    files: Names = None,
) -> Letter:
    direct, copied, blind = [await recipients(ctx, group) for group in (to, cc, bcc)]
    attached = await asyncio.to_thread(_read_files, ctx, files)
    return Letter("Send", sender, direct, " ".join(subject.split()), body, copied, blind, attached)


async def reply(ctx: Context, id: int, body: str, everyone: bool, files: Names) -> Letter:
    item = await asyncio.to_thread(whole, ctx, id)
    mail = item.mail
    senders, mine = _usable(mail, "from"), is_mine(ctx, mail)
    to = _usable(mail, "to") if mine else _usable(mail, "reply-to") or senders
    if not to:
        raise Problem(tr("That mail has no address to reply to."))
    known = {*own_addresses(ctx.settings), *(who.address.lower() for who in to)}
    others = [*_usable(mail, "to"), *_usable(mail, "cc")] if everyone else []
    diverted = not mine and {who.address for who in to} != {who.address for who in senders}
    sender = written_to(ctx, id, mail)
    return replace(
        await new(ctx, sender, (), _prefixed("Re", mail), body, files=files),
        verb="Reply",
        original=id,
        to=to,
        cc=[who for who in others if who.address.lower() not in known],
        references=family(mail),
        quote=await asyncio.to_thread(_quote, mail, _when(ctx, item)),
        warning=tr("That mail asks for replies at an address other than its sender's.") * diverted,
    )


async def forward(ctx: Context, id: int, to: Names, body: str) -> Letter:
    item = await asyncio.to_thread(whole, ctx, id)
    mail = item.mail
    letter = await new(
        ctx, written_to(ctx, id, mail), to, _prefixed(trc("subject", "Fwd"), mail), body
    )
    return await asyncio.to_thread(_enclosing, replace(letter, original=id), mail, _when(ctx, item))


def saved(ctx: Context, id: int) -> Letter:
    """A draft as it now is, whichever program wrote it. Blocks: use a thread."""
    with connect(ctx, account_of(ctx, id)) as session:
        item = fetch(session, find(ctx, id))
        mail, in_drafts = item.mail, item.folder == session.find("drafts")
    if not in_drafts or (mail.people("from") and not is_mine(ctx, mail)):
        raise Problem(tr("That is not one of your drafts. It may have been sent or deleted since."))
    groups = [_usable(mail, header) for header in ("to", "cc", "bcc")]
    if sum(map(len, groups)) < len(mail.addresses("to", "cc", "bcc")):
        raise Problem(tr("One of that draft's recipients has no valid address. Mend it first."))
    to, cc, bcc = groups
    sender, subject = written_to(ctx, id, mail), mail.header("subject")
    return Letter(
        "Send", sender, to, subject, mail.text, cc, bcc, mail.files, mail.ancestors, draft=mail
    )


def chosen(ctx: Context, name: str) -> Sender:
    account, address = named(ctx, name), name.strip().lower()
    return Sender(account, address if address in account.addresses[1:] else account.address)


def written_to(ctx: Context, id: int, mail: Mail) -> Sender:
    """The owner's address in that mail, which may have been passed on from another account."""
    holder = account_of(ctx, id)
    candidates = [address for each in (holder, *accounts(ctx)) for address in each.addresses]
    for headers in (["from"], ["to"], ["cc"], ["x-original-to", "delivered-to"]):
        present = mail.addresses(*headers)
        if address := next((each for each in candidates if each in present), ""):
            return chosen(ctx, address)
    return Sender(holder, holder.address)


def family(mail: Mail) -> list[str]:
    """The References of an answer to that mail."""
    ids = list(filter(None, [*mail.ancestors, mail.message_id]))
    return ids[:1] + ids[1:][-20:]


def _when(ctx: Context, item: Fetched) -> str:
    """As the owner saw it in a list."""
    return moment(item.arrived.timestamp(), ctx.zone)


def _quote(mail: Mail, when: str) -> str:
    if not mail.text:
        return ""
    text = mail.text[:LONGEST_QUOTE] + "\n[…]" * (len(mail.text) > LONGEST_QUOTE)
    # With no words of its own, so that it suits a reply in any language.
    heading = ", ".join(filter(None, [mail.names("from"), when]))
    lines = [f"{heading}:", "", *text.splitlines()]
    return "\n".join(f"> {line}".rstrip() for line in lines)


def _enclosing(letter: Letter, mail: Mail, when: str) -> Letter:
    headers = {
        tr("From"): mail.header("from"),
        tr("Date"): when,
        tr("Subject"): mail.header("subject"),
        tr("To"): mail.header("to"),
    }
    heading = [f"--- {tr('Forwarded mail')} ---", *map(": ".join, headers.items())]
    text = "\n".join([letter.body, "", *heading, "", mail.text])
    # Tickets and receipts need their layout.
    layout = [File("original.html", mail.html.encode("utf-8-sig"))] if mail.html else []
    return replace(letter, verb="Forward", body=text.strip(), files=[*mail.files, *layout])


def _prefixed(prefix: str, mail: Mail) -> str:
    subject = mail.header("subject")
    has_it = re.match(f"({prefix}|{english(prefix)}):", subject, re.IGNORECASE)
    return subject if has_it else f"{prefix}: {subject}"


def _usable(mail: Mail, header: str) -> list[Recipient]:
    people = []
    for who in mail.people(header):
        with suppress(Problem):
            people.append(Recipient(who.name, recipient(who.address).address))
    return people


def _people(people: Sequence[Recipient]) -> str:
    return ",\n ".join(formataddr((shorten(who.name), who.address)) for who in people)


def _read_files(ctx: Context, paths: Names) -> list[File]:
    found = [ctx.folders.existing_file(path) for path in paths or ()]
    _check_size(sum(path.stat().st_size for path in found))
    return [File(safe_name(ctx.folders.original_name(path)), path.read_bytes()) for path in found]


def _check_size(total: int) -> None:
    if total > LARGEST_FILES:
        raise Problem(
            tr(
                "The attachments are {size}, and mail takes {most} at most. Send fewer, or share "
                "them with drive.",
                size=size(total),
                most=size(LARGEST_FILES),
            )
        )
