"""From Telegram's updates to `Incoming`, with the owner's words kept apart from others'."""

import json
from dataclasses import dataclass, replace
from typing import Any, Literal

from telegram import Message, MessageEntity, Update

from localgem.household import chat_of, speaker_of
from localgem.language import tr_file
from localgem.store.inbox import Incoming, Upload
from localgem.store.position import Position

# Albums have no end marker, and the parts of a long paste are not linked.
ALBUM_QUIET = 1.0
PASTE_QUIET = 2.0
NEAR_LIMIT = 3800
LONGEST_QUOTE = 4096

SHARED_KINDS = (
    "contact",
    "venue",
    "location",
    "poll",
    "dice",
    "checklist",
    "story",
    "rich_message",
)


@dataclass(frozen=True)
class Address:
    chat_id: int
    thread_id: int | None = None
    # For the shared agent: the member whom it is serving there.
    speaker: int | None = None

    @classmethod
    def parse(cls, conversation: str) -> "Address | None":
        channel, *numbers = chat_of(conversation).split(":")
        if channel != "telegram":
            return None
        return replace(cls(*map(int, numbers)), speaker=speaker_of(conversation))

    @property
    def conversation(self) -> str:
        chat = f"telegram:{self.chat_id}" + (f":{self.thread_id}" if self.thread_id else "")
        return f"{chat}@{self.speaker}" if self.speaker else chat


def chat_id_of(raw: dict[str, Any]) -> int:
    """That of the chat in which an update happened, or 0. Those of groups are negative."""
    event: dict[str, Any] = next((value for value in raw.values() if isinstance(value, dict)), {})
    match event.get("message") or event:
        case {"chat": {"id": int(chat_id)}}:
            return chat_id
    return 0


def translate(update: Update, bot_id: str) -> Incoming | None:
    key = f"{bot_id}:{update.update_id}"
    if query := update.callback_query:
        home = Address(query.from_user.id).conversation
        return Incoming(f"{key}:{query.id}", home, tap=query.data or "none")
    message = update.message or update.edited_message
    if message is None:
        return None
    text, upload = _text(message), _upload(message)
    # An inline bot writes its message, although the owner is named as the sender.
    relayed = bool(message.forward_origin or message.via_bot)
    outside = [_origin(message), text] if relayed else []
    outside += _shared(message)
    if message.sticker:
        outside.append(f"A sticker: {message.sticker.emoji or ''}")
    if not (text or upload or outside):
        return None
    return Incoming(
        # After a quiet week Telegram starts again from a random id, so that alone is not unique.
        f"{key}:{message.message_id}",
        Address(message.chat_id, message.message_thread_id).conversation,
        text="" if relayed else text,
        outside="\n".join(filter(None, outside)),
        forwarded=relayed,
        upload=upload,
        message_id=message.message_id or None,
        sent_at=message.date.timestamp(),
        edited=update.edited_message is not None,
        settle=ALBUM_QUIET if message.media_group_id else PASTE_QUIET * (len(text) > NEAR_LIMIT),
        language=(message.from_user and message.from_user.language_code) or "",
        **_reply(message),
    )


def live_position(message: Message | None) -> Position | None:
    """Where a live location has got to. Its last update has no period, and so has ended."""
    if not (message and (at := message.location)) or message.forward_origin or message.via_bot:
        return None
    period = at.to_dict().get("live_period", 0)
    if not (period or message.edit_date):
        return None
    until = message.date.timestamp() + period if period else 0
    return Position(at.latitude, at.longitude, at.horizontal_accuracy or 0, until)


def _text(message: Message) -> str:
    """The text or caption, with where each hidden link really leads."""
    wanted: list[str | None] = [MessageEntity.TEXT_LINK]
    hidden = message.parse_entities(wanted) | message.parse_caption_entities(wanted)
    targets = [f"(“{label}” links to {entity.url} )" for entity, label in hidden.items()]
    return "\n".join([message.text or message.caption or "", *targets])


def _upload(message: Message) -> Upload | None:
    for attribute, (name, kind) in _file_kinds().items():
        if found := getattr(message, attribute):
            file = found[-1] if attribute == "photo" else found
            source = f"{message.chat_id}/{message.message_id}/{file.file_unique_id}"
            given = getattr(file, "file_name", None) or name
            return Upload(file.file_id, given, source, kind, file.file_size or 0)
    return None


def _file_kinds() -> dict[str, tuple[str, Literal["speech", "recording", "file"]]]:
    """Each with the name for one that has none of its own."""
    return {
        "voice": (tr_file("voice note.ogg"), "speech"),
        "video_note": (tr_file("video note.mp4"), "speech"),
        "audio": (tr_file("audio"), "recording"),
        "document": (tr_file("file"), "file"),
        "video": (tr_file("video.mp4"), "file"),
        "photo": (tr_file("photo.jpg"), "file"),
    }


def _origin(message: Message) -> str:
    origin = message.forward_origin
    if origin is None:
        return f"Through the bot {message.via_bot.name if message.via_bot else ''}:"
    authors = (getattr(origin, field, None) for field in ("sender_user", "sender_chat", "chat"))
    author = next(filter(None, authors), None)
    name = (author.full_name or author.title) if author else getattr(origin, "sender_user_name", "")
    return f"From {name}, written {origin.date:%Y-%m-%d %H:%M} UTC:"


def _shared(message: Message) -> list[str]:
    if live_position(message):
        return ["A live location"]
    fields = message.to_dict()
    return [
        f"{kind.capitalize()}: {json.dumps(fields[kind], ensure_ascii=False)}"
        for kind in SHARED_KINDS
        if kind in fields
    ]


def _reply(message: Message) -> dict[str, Any]:
    target, selected = message.reply_to_message, message.quote.text if message.quote else ""
    # In a topic, every message is a reply to the one that created it.
    if target is None or target.forum_topic_created:
        return {"quote": selected or ("(in another chat)" if message.external_reply else "")}
    upload = _upload(target)
    own = target.from_user == message.from_user and not (target.forward_origin or target.via_bot)
    quote = selected or "\n".join(filter(None, [_text(target), *_shared(target)])) or "(no text)"
    return {
        "reply_to": target.message_id,
        "quote": quote[:LONGEST_QUOTE],
        "quotes_owner": own and not _shared(target),
        "quoted_upload": upload.source if upload else "",
    }
