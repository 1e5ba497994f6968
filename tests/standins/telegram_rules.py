"""The Bot API's limits, with the words in which it refuses."""

import io
from typing import Any
from urllib.parse import urlsplit

from PIL import Image
from telegram.constants import ChatAction, MessageEntityType, ReactionEmoji

Json = dict[str, Any]

MAX_TEXT = 4096
MAX_CAPTION = 1024
MAX_RAW_TEXT_BYTES = 32_768
MAX_ENTITIES = 100
MAX_DOWNLOAD_BYTES = 20 * 2**20
MAX_UPLOAD_BYTES = 50 * 2**20
MAX_PHOTO_BYTES = 10 * 2**20
NOT_MODIFIED = (
    "message is not modified: specified new message content and reply markup are exactly "
    "the same as a current content and reply markup of the message"
)


class Refusal(Exception):
    """An error reply. `violation` is false when the request itself was sound."""

    def __init__(
        self, status: int, description: str, retry_after: int | None = None, violation: bool = True
    ) -> None:
        super().__init__(description)
        self.status = status
        self.description = description
        self.parameters = {} if retry_after is None else {"retry_after": retry_after}
        self.violation = violation


def bad_request(reason: str) -> Refusal:
    return Refusal(400, f"Bad Request: {reason}")


def require(condition: object, reason: str) -> None:
    if not condition:
        raise bad_request(reason)


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def check_message_text(text: str) -> None:
    require(text, "message text is empty")
    require(text.strip(), "text must be non-empty")


def check_entities(text: str, entities: list[Json]) -> None:
    boundaries, position = {0}, 0
    for character in text:
        position += 2 if ord(character) > 0xFFFF else 1
        boundaries.add(position)
    for entity in entities:
        problem = f"can't parse entities: {entity}"
        start, length = entity.get("offset", -1), entity.get("length", 0)
        require(entity.get("type") in set(MessageEntityType), f"{problem} has an unsupported type")
        require(0 <= start < start + length <= position, f"{problem} is empty or outside the text")
        require({start, start + length} <= boundaries, f"{problem} splits a UTF-16 symbol")
        if entity["type"] == "text_link":
            url = entity.get("url", "")
            require(is_valid_url(url), f"entity URL '{url}' is invalid: Wrong HTTP URL")


def is_valid_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return False
    if parts.scheme not in ("http", "https", "tg") or port == 0:
        return False
    if not host or any(character.isspace() for character in url):
        return False
    # Telegram refuses hosts without a dot, such as localhost.
    return parts.scheme == "tg" or "." in host.strip(".") or ":" in host


def buttons_of(markup: Json | None) -> list[Json]:
    return [button for row in (markup or {}).get("inline_keyboard", []) for button in row]


def check_markup(markup: Json | None) -> None:
    buttons = buttons_of(markup)
    require(len(buttons) <= 100, "reply markup is too long")
    for button in buttons:
        require(button.get("text"), "can't parse inline keyboard button: text is empty")
        actions = button.keys() - {"text", "style", "icon_custom_emoji_id"}
        require(len(actions) == 1, "can't parse inline keyboard button: it needs one action")
        require(button.get("style") in (None, "success", "danger", "primary"), "invalid style")
        if "callback_data" in button:
            require(1 <= len(button["callback_data"].encode()) <= 64, "BUTTON_DATA_INVALID")
        if "url" in button:
            problem = f"inline keyboard button URL '{button['url']}' is invalid: Wrong HTTP URL"
            require(is_valid_url(button["url"]), problem)
        if "web_app" in button:
            check_web_app(button["web_app"], "inline keyboard button")


def check_web_app(web_app: Json, where: str) -> None:
    problem = f"{where} Web App URL '{web_app['url']}' is invalid"
    require(is_valid_url(web_app["url"]), f"{problem}: Wrong HTTP URL")
    require(web_app["url"].startswith("https://"), f"{problem}: Only HTTPS links are allowed")


def check_upload(kind: str, data: bytes) -> None:
    require(data, "file must be non-empty")
    if len(data) > MAX_UPLOAD_BYTES:
        raise Refusal(413, "Request Entity Too Large")
    if kind == "photo":
        require(len(data) <= MAX_PHOTO_BYTES, "file is too big for a photo")
        size = image_size(data)
        require(size, "IMAGE_PROCESS_FAILED")
        require(sum(size) <= 10_000 and max(size) <= 20 * min(size), "PHOTO_INVALID_DIMENSIONS")
    if kind == "voice":
        is_opus = data.startswith(b"OggS") and b"OpusHead" in data[:512]
        is_mp3 = data.startswith(b"ID3") or data[:2] >= b"\xff\xe0"
        require(is_opus or is_mp3 or data[4:8] == b"ftyp", "voice must be OGG/Opus, MP3 or M4A")


def image_size(data: bytes) -> tuple[int, int] | None:
    try:
        with Image.open(io.BytesIO(data)) as image:
            return image.size
    except OSError:
        return None


def check_chat_action(action: str | None) -> None:
    require(action in set(ChatAction), "wrong parameter action in request")


def check_reactions(reactions: list[Json]) -> None:
    require(len(reactions) <= 1, "REACTIONS_TOO_MANY")
    for reaction in reactions:
        require(reaction.get("emoji") in set(ReactionEmoji), "REACTION_INVALID")


def previews_disabled(params: Json) -> bool:
    return params.get("link_preview_options", {}).get("is_disabled") is True
