"""An outbox row as the Telegram messages that carry it."""

import zlib
from dataclasses import dataclass, replace

from telegram import InlineKeyboardButton, InlineKeyboardMarkup, MessageEntity, WebAppInfo

from localgem.channels.richtext.links import find_addresses
from localgem.channels.richtext.render import Rich, render, utf16_offsets
from localgem.channels.telegram.bot import REPEAT
from localgem.channels.telegram.split import split
from localgem.language import tr
from localgem.store.outbox import Enclosure
from localgem.store.tables import Json, Outgoing

# Room is left to mark a repeat, in any language.
REPEAT_ROOM = 90
TEXT_LIMIT = 4096 - REPEAT_ROOM
CAPTION_LIMIT = 1024 - REPEAT_ROOM
# About what fits across a phone.
ROW_WIDTH = 30
MOST_BUTTONS = 100


@dataclass(frozen=True)
class Part:
    rich: Rich
    file: Enclosure | None = None
    buttons: tuple[Json, ...] = ()

    @property
    def digest(self) -> int:
        return zlib.crc32(ascii(self).encode())

    @property
    def entities(self) -> list[MessageEntity] | None:
        return entities(self.rich)

    def keyboard(self, token: str) -> InlineKeyboardMarkup | None:
        rows: list[list[InlineKeyboardButton]] = []
        for button in self.buttons[:MOST_BUTTONS]:
            app = WebAppInfo(button["url"]) if button.get("web_app") else None
            key = InlineKeyboardButton(
                button["label"],
                url=None if app else button["url"] or None,
                web_app=app,
                callback_data=None if button["url"] else f"{token}:{button['key']}",
                style=button["style"] or None,
            )
            row = [*rows[-1], key] if rows else []
            if row and len(row) <= 3 and max(len(k.text) for k in row) * len(row) <= ROW_WIDTH:
                rows[-1] = row
            else:
                rows.append([key])
        return InlineKeyboardMarkup(rows) if rows else None

    def marked_as_repeat(self) -> "Part":
        return replace(
            self, rich=replace(self.rich, text=self.rich.text + tr(REPEAT)[:REPEAT_ROOM])
        )

    def simpler(self) -> "Part | None":
        """The next form to try when Telegram refuses this one."""
        if self.file and self.file.kind != "document":
            return replace(self, file=replace(self.file, kind="document"))
        if any(button["url"] for button in self.buttons):
            return replace(self, buttons=tuple(b for b in self.buttons if not b["url"]))
        return replace(self, rich=_plain(self.rich)) if self.rich.entities else None


def entities(rich: Rich) -> list[MessageEntity] | None:
    return [MessageEntity(**vars(entity)) for entity in rich.entities] or None


def parts_of(message: Outgoing, limit: int = TEXT_LIMIT) -> list[Part]:
    rich = render(message.text, message.links)
    parts = [Part(piece) for piece in split(rich, limit)]
    if message.file:
        file = Enclosure(**message.file)
        room = CAPTION_LIMIT * limit // TEXT_LIMIT
        if len(parts) == 1 and utf16_offsets(parts[0].rich.text)[-1] <= room:
            parts = [Part(parts[0].rich, file)]
        else:
            parts.insert(0, Part(Rich(""), file))
    # Markdown made only of markup renders as nothing.
    parts = parts or [Part(Rich(message.text.strip()[: limit // 2] or "…"))]
    return [*parts[:-1], replace(parts[-1], buttons=tuple(message.buttons))]


def _plain(rich: Rich) -> Rich:
    """With no entities Telegram links every address itself, so guarded ones are disarmed."""
    offsets, text = utf16_offsets(rich.text), list(rich.text)
    allowed = {entity.offset for entity in rich.entities if entity.url}
    for start, end, _ in find_addresses(rich.text):
        if offsets[start] not in allowed:
            text[start:end] = rich.text[start:end].replace(".", "\N{ONE DOT LEADER}")
    return Rich("".join(text))
