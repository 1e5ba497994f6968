"""Outlook's msg as an ordinary mail, so that one reader serves for both."""

import re
from contextlib import suppress
from dataclasses import replace
from email.message import EmailMessage
from pathlib import Path
from typing import Any

import olefile
from compressed_rtf import decompress
from oxmsg import Message
from oxmsg.storage import Storage

from localgem.kit.language import tr
from localgem.kit.mail import decoded_words
from localgem.kit.text import decode

from . import rtf

# The numbers of Outlook's properties.
ROLE, RICH_TEXT, HTML, SHORT_NAME, DISPLAY_NAME = 0x0C15, 0x1009, 0x1013, 0x3704, 0x3001
RECIPIENTS = {"To": (1, None), "Cc": (2,), "Bcc": (3,)}
ATTACHED_ITEM, PROPERTIES = "__substg1.0_3701000D", "__properties_version1.0"


def as_mail(path: Path) -> bytes:
    with olefile.OleFileIO(str(path)) as file:
        return bytes(_mail(Storage.from_ole(file)))


def _mail(storage: Any) -> EmailMessage:
    item, mail = Message(storage), EmailMessage()
    headers = {"From": decoded_words(item.sender or ""), "Subject": item.subject}
    for name, kinds in RECIPIENTS.items():
        people = (p for p in item.recipients if p.properties.int_prop_value(ROLE) in kinds)
        headers[name] = ", ".join(_address(who.name, who.email_address) for who in people)
    for name, value in headers.items():
        if value:
            mail[name] = " ".join(value.split())
    if item.sent_date:
        mail["Date"] = item.sent_date
    words, kind = _body(item)
    mail.set_content(words, kind)
    for file, held in zip(item.attachments, storage.iter_attachment_storages(), strict=True):
        names = file.file_name, *map(file.properties.str_prop_value, (SHORT_NAME, DISPLAY_NAME))
        name = " ".join(next(filter(None, names), "attachment").split())
        inner = (s for s in held.storages if s.name == ATTACHED_ITEM)
        content = file.file_bytes
        if found := next((s for s in inner if PROPERTIES in [x.name for x in s.streams]), None):
            content, name = (
                bytes(_mail(_as_whole(found))),
                re.sub(r"(\.msg|\.eml)?$", ".eml", name, count=1),
            )
        elif content is None:
            content, name = b"Outlook kept only a link to it, or a picture.", f"{name}.txt"
        mail.add_attachment(content, "application", "octet-stream", filename=name)
    return mail


def _address(name: str, address: str) -> str:
    """Within a firm, Exchange may know a person only by a path in its directory."""
    quoted = '"' + re.sub(r'["\\]', "", name) + '"'
    return quoted if "@" not in address else f"{quoted} <{address}>" if name != address else address


def _as_whole(storage: Any) -> Any:
    """An attached mail's list of properties lacks eight bytes of a file's heading."""
    streams = (
        replace(s, bytes_=s.bytes_[:24] + bytes(8) + s.bytes_[24:]) if s.name == PROPERTIES else s
        for s in storage.streams
    )
    return replace(storage, streams=tuple(streams))


def _body(item: Message) -> tuple[str, str]:
    """The version that Outlook shows, and whether it is html or plain."""
    properties = item.properties
    if page := properties.binary_prop_value(HTML):
        return decode(page, tr("The mail"), properties.body_encoding), "html"
    if item.html_body:
        return item.html_body, "html"
    rich = b""
    # The library raises a bare Exception at a wrong checksum. The plain version then serves.
    with suppress(Exception):
        rich = decompress(properties.binary_prop_value(RICH_TEXT))
    if rb"\fromhtml" in rich[:200]:
        return rtf.wrapped_html(rich), "html"
    is_plain = not rich or (item.body and rb"\fromtext" in rich[:200])
    return item.body or "" if is_plain else rtf.as_text(rich, tr("The mail")), "plain"
