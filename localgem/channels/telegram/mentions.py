"""Messages that call on the bot from outside a private chat: in a group, or as a guest."""

import re
from dataclasses import replace

from telegram import (
    InlineQueryResultArticle,
    InputTextMessageContent,
    Message,
    MessageEntity,
    Update,
)

from localgem.channels.telegram.bot import NO_PREVIEW
from localgem.channels.telegram.updates import translate
from localgem.language import tr
from localgem.store.inbox import Incoming


def author_of(message: Message) -> int | None:
    """Nobody, if it was posted by a bot, or in the name of a channel or of the group."""
    user = message.from_user
    return user.id if user and not (user.is_bot or message.sender_chat) else None


def is_relayed(message: Message) -> bool:
    """Whether its sender passed on another's words, whose mentions are then not theirs."""
    return bool(message.forward_origin or message.via_bot)


def mentions(message: Message, bot_id: int, username: str) -> bool:
    kinds: list[str | None] = [MessageEntity.MENTION, MessageEntity.TEXT_MENTION]
    found = message.parse_entities(kinds) | message.parse_caption_entities(kinds)
    return not is_relayed(message) and any(
        entity.user.id == bot_id if entity.user else text.casefold() == f"@{username}".casefold()
        for entity, text in found.items()
    )


def request_in(message: Message, key: str, bot_id: int, username: str) -> list[Incoming]:
    """The message without its mention, after any file of someone's that it replies to."""
    if not (own := translate(Update(0, message), "")):
        return []
    bare = re.sub(rf"(?<!\w)@{re.escape(username)}\b[,:]? ?", "", own.text, flags=re.IGNORECASE)
    own = replace(own, key=key, text=(username and bare.strip()) or own.text)
    target = message.reply_to_message
    if not (target and own.reply_to) or (target.from_user and target.from_user.id == bot_id):
        return [own]
    if not own.quotes_owner:
        author = target.sender_chat or target.from_user
        name = author and (author.full_name or getattr(author, "title", ""))
        written = f"From {name}, written {target.date:%Y-%m-%d %H:%M} UTC:"
        own = replace(own, quote=f"{written}\n{own.quote}")
    # Nobody called on the bot with it, so it has not been kept.
    if (theirs := translate(Update(0, target), "")) and theirs.upload:
        file = Incoming(f"{key}:file", own.conversation, forwarded=True, upload=theirs.upload)
        return [replace(file, message_id=own.message_id, sent_at=own.sent_at), own]
    return [own]


def guest_answer() -> InlineQueryResultArticle:
    """All that another chat ever sees. No model writes it, so it can hold nothing private."""
    text = tr("🔒 I'll answer in our private chat.")
    content = InputTextMessageContent(text, link_preview_options=NO_PREVIEW)
    return InlineQueryResultArticle("private", text, content)
