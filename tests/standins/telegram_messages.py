"""Messages and files as the Bot API describes them."""

import time
from dataclasses import dataclass, field

from .telegram_rules import Json, buttons_of, image_size

BOT = {"id": 123456, "is_bot": True, "first_name": "LocalGem", "username": "localgem_test_bot"}
FOLDER_AND_SUFFIX = {
    "photo": ("photos", ".jpg"),
    "document": ("documents", ""),
    "voice": ("voice", ".oga"),
    "audio": ("music", ""),
    "video": ("videos", ".mp4"),
    "video_note": ("video_notes", ".mp4"),
}

FIRST_NAMES = {501: "Tom", 502: "Mia", 503: "Ben", 504: "Eva", 505: "Kim"}


def user_of(user_id: int) -> Json:
    name = FIRST_NAMES.get(user_id, "Alex")
    return {"id": user_id, "is_bot": False, "first_name": name, "language_code": "en"}


def chat_of(chat_id: int) -> Json:
    group = {"type": "supergroup", "title": "Family"}
    return {"id": chat_id, **(group if chat_id < 0 else {"type": "private"})}


@dataclass
class StoredFile:
    id: str
    kind: str
    data: bytes = field(repr=False)
    size: int
    name: str | None = None
    mime: str | None = None

    @property
    def path(self) -> str:
        folder, suffix = FOLDER_AND_SUFFIX[self.kind]
        return f"{folder}/{self.id}{suffix}"

    def identity(self) -> Json:
        return {"file_id": self.id, "file_unique_id": f"u-{self.id}", "file_size": self.size}

    def as_attachment(self) -> Json:
        described = self.identity()
        if self.kind == "photo":
            width, height = image_size(self.data) or (1280, 720)
            return {**described, "width": width, "height": height}
        if self.kind != "document":
            described["duration"] = 3
        if self.kind == "video":
            described |= {"width": 1280, "height": 720}
        if self.kind == "video_note":
            return {**described, "length": 240}
        if self.name and self.kind != "voice":
            described["file_name"] = self.name
        if self.mime:
            described["mime_type"] = self.mime
        return described

    def as_message_fields(self) -> Json:
        attachment = self.as_attachment()
        return {self.kind: [attachment] if self.kind == "photo" else attachment}


@dataclass
class Sent:
    """A message that the bot created. Edits change it in place."""

    id: int
    method: str
    chat_id: int
    thread_id: int | None = None
    reply_to: int | None = None
    text: str = ""
    entities: list[Json] = field(default_factory=list)
    file: StoredFile | None = None
    edits: list[str] = field(default_factory=list)
    deleted: bool = False
    date: int = field(default_factory=lambda: int(time.time()), repr=False)
    markup: Json | None = field(default=None, repr=False)
    past_buttons: list[Json] = field(default_factory=list, repr=False)

    @property
    def buttons(self) -> list[Json]:
        return buttons_of(self.markup)

    @property
    def labels(self) -> list[str]:
        return [button["text"] for button in self.buttons]

    @property
    def file_name(self) -> str | None:
        return self.file.name if self.file else None

    @property
    def data(self) -> bytes | None:
        return self.file.data if self.file else None

    def as_message(self) -> Json:
        message = {
            "message_id": self.id,
            "date": self.date,
            "chat": chat_of(self.chat_id),
            "from": BOT,
            **(self.file.as_message_fields() if self.file else {}),
        }
        optional = {
            "caption" if self.file else "text": self.text,
            "caption_entities" if self.file else "entities": self.entities,
            "reply_markup": self.markup if self.buttons else None,
            "message_thread_id": self.thread_id,
            "is_topic_message": self.thread_id is not None,
        }
        return message | {name: value for name, value in optional.items() if value}
