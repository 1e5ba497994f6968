"""Reading a mail as its sender meant it, whatever wrote it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from email import message_from_bytes
from email.message import Message
from email.utils import getaddresses
from functools import cached_property

from localgem.kit.accounts import Recipient
from localgem.kit.files import safe_name
from localgem.kit.html import as_lines, parse, spell_out
from localgem.kit.mail import (
    bytes_of,
    children,
    decoded_words,
    file_name,
    is_body,
    leaves,
    raw_header,
    text_of,
)

# Nothing that could end a header, or a quoted string in an IMAP command.
MESSAGE_ID = re.compile(r"<[!#-;=?-\[\]-~]{1,250}>")
# A plain version with more words of its own than this is no mere stub.
STUB_WORDS = 50
PREFIXES = re.compile(r"^(\w{1,4} ?: *)+")
QUOTED = re.compile(r"^>.*\n?", re.MULTILINE)
# A line of dashes, or a heading such as "From: Sam <sam@example.com>" with another below it.
EARLIER_MAIL = re.compile(r"^(?:-{3,} ?\w.*-{3,}|_{10,}|\w+ ?: .*@.*\n\w+ ?: .*)$", re.MULTILINE)
QUOTES = "//blockquote[@type='cite' or contains(@class, 'quote')][not(ancestor::blockquote)]"


@dataclass(frozen=True)
class File:
    name: str
    content: bytes


class Mail:
    def __init__(self, source: bytes) -> None:
        self._source, self._message = source, message_from_bytes(source)

    def header(self, name: str) -> str:
        return decoded_words(raw_header(self._message, name))

    def people(self, name: str) -> list[Recipient]:
        # Split before decoding, so that an encoded comma or bracket stays part of a name.
        try:
            pairs = getaddresses([raw_header(self._message, name)])
        except RecursionError:  # brackets nested a thousand deep
            return []
        return [Recipient(decoded_words(who), address) for who, address in pairs if who or address]

    def names(self, name: str) -> str:
        return ", ".join(map(str, self.people(name)))

    def ids(self, name: str) -> list[str]:
        return MESSAGE_ID.findall(raw_header(self._message, name))

    @property
    def message_id(self) -> str:
        return next(iter(self.ids("message-id")), "")

    @property
    def own_ids(self) -> list[str]:
        """Microsoft gives outgoing mail another id, and notes the one that it had."""
        return [self.message_id, *self.ids("x-microsoft-original-message-id")]

    @property
    def topic(self) -> str:
        """The subject without its Re: and the like."""
        return PREFIXES.sub("", self.header("subject"))

    @property
    def is_bulk(self) -> bool:
        listed = self.header("list-unsubscribe") or self.header("list-id")
        return bool(listed) or self.header("precedence").lower() in ("bulk", "list", "junk")

    @property
    def is_automatic(self) -> bool:
        """Written by a program, as an absence note, a bounce or a read receipt is."""
        return (
            self.header("auto-submitted").lower() not in ("", "no")
            or self.header("precedence").lower() == "auto_reply"
            or bool(self.header("x-autoreply"))
            or self._message.get_content_type() == "multipart/report"
        )

    @property
    def own_words(self) -> str:
        return QUOTED.sub("", self.text).strip()

    @property
    def newest_words(self) -> str:
        """Also without an earlier mail that follows unmarked, as Outlook and forwards have it."""
        return EARLIER_MAIL.split(self.own_words, maxsplit=1)[0]

    @cached_property
    def calendars(self) -> list[bytes]:
        """Its iCalendar parts, in UTF-8 unless one names no charset."""
        kinds = ("text/calendar", "application/ics")
        parts = [part for part in leaves(self._message) if part.get_content_type() in kinds]
        return [
            bytes_of(part)
            if part.get_content_charset("utf-8") == "utf-8"
            else text_of(part).encode()
            for part in parts
        ]

    @property
    def is_forged(self) -> bool:
        return bool(re.search(r"\bdmarc=fail\b", self._checks))

    def is_signed(self, headers: Sequence[str]) -> bool:
        """Whether a DKIM signature covers these headers, and the provider found a valid one."""
        signatures = (
            re.sub(r"\s", "", str(s)).lower() for s in self._message.get_all("dkim-signature", [])
        )
        covered = (
            names.split(":") for s in signatures for names in re.findall(r"(?:^|;)h=([^;]*)", s)
        )
        return "dkim=pass" in self._checks and any(set(headers) <= set(names) for names in covered)

    @property
    def _checks(self) -> str:
        """What the owner's provider found. It may write several headers, and the sender others."""
        results = [
            str(each).lower() for each in self._message.get_all("authentication-results", [])
        ]
        names = [re.sub(r"^[^.;]*\.", "", each.partition(";")[0].strip()) for each in results]
        return " ".join(each for each, name in zip(results, names, strict=True) if name == names[0])

    def links(self, name: str) -> list[str]:
        """Those in a header such as List-Unsubscribe, where folding may have broken them."""
        return [re.sub(r"\s", "", link) for link in re.findall("<([^<>]+)>", self.header(name))]

    def addresses(self, *names: str) -> list[str]:
        return [who.address.lower() for name in names for who in self.people(name) if who.address]

    def is_from(self, addresses: Collection[str]) -> bool:
        return not set(self.addresses("from")).isdisjoint(addresses)

    def mentions(self, field: str, text: str) -> bool:
        """As an IMAP search of that field would find."""
        names = ("from", "to", "cc", "subject") if field == "TEXT" else (field,)
        texts = [*map(self.header, names), self.text if field == "TEXT" else ""]
        return any(text.casefold() in each.casefold() for each in texts)

    @property
    def ancestors(self) -> list[str]:
        return list(dict.fromkeys(self.ids("references") + self.ids("in-reply-to")))

    @cached_property
    def text(self) -> str:
        return _text(self._message).strip()

    @property
    def content(self) -> bytes:
        """The source without the headers that address it."""
        head, _, body = re.sub(rb"\r?\n", b"\r\n", self._source).partition(b"\r\n\r\n")
        kept = re.findall(
            rb"(?im)^(?:content-[\w-]+|mime-version):.*(?:\n[ \t].*)*\n", head + b"\r\n"
        )
        return b"".join([*kept, b"\r\n", body])

    @property
    def html(self) -> str:
        parts = (p for p in leaves(self._message) if is_body(p))
        return "".join(text_of(p) for p in parts if p.get_content_subtype() == "html")

    @cached_property
    def files(self) -> list[File]:
        return [
            File(safe_name(file_name(part)), bytes_of(part))
            for part in leaves(self._message)
            if not is_body(part)
        ]


def _text(part: Message) -> str:
    if part.get_content_type() == "message/rfc822":
        inner = children(part)[0]
        heading = (
            f"{n}: {decoded_words(raw_header(inner, n))}" for n in ("From", "Date", "Subject")
        )
        return "\n".join(["--- Attached mail ---", *heading, "", _text(inner)])
    if part.get_content_maintype() == "multipart" and part.is_multipart():
        if part.get_content_subtype() != "alternative":
            return "\n\n".join(text for child in children(part) if (text := _text(child).strip()))
        versions = sorted(children(part), key=lambda one: one.get_content_type() != "text/plain")
        texts = [text for version in versions if (text := _text(version).strip())]
        return _as_seen(texts[0], texts[-1]) if texts[1:] else "".join(texts)
    if not is_body(part):
        return ""
    return _from_html(text_of(part)) if part.get_content_subtype() == "html" else text_of(part)


def _from_html(source: str) -> str:
    tree = spell_out(parse(source))
    # Marked as plain mail marks it, so that a thread can leave it out.
    for quote in tree.xpath(QUOTES):
        lines = [f"> {line}" for line in as_lines(quote, links=True)]
        quote.clear(keep_tail=True)
        quote.tag, quote.text = "pre", re.sub("[\0-\t\v-\x1f\ufffe\uffff]", " ", "\n".join(lines))
    return "\n".join(as_lines(tree, links=True))


def _as_seen(plain: str, shown: str) -> str:
    """Mail programs show the rich version. The plain one keeps quoting, if it says the same."""
    in_plain, in_shown = (set(re.findall(r"[^\W_]+", text)) for text in (plain, shown))
    if in_shown <= in_plain and "~~" not in shown:
        return plain
    # The rich version may be all pictures.
    is_fuller = len(in_plain - in_shown) > max(STUB_WORDS, 3 * len(in_shown))
    return f"{shown}\n\n--- Its plain version ---\n{plain}" if is_fuller else shown
