"""The Bot API methods, and the chats that they act on."""

import itertools
import math
import re
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from . import telegram_rules as rules
from .telegram_groups import TOO_OLD, GroupRules
from .telegram_html import parse_html
from .telegram_messages import Sent, StoredFile
from .telegram_rules import Json, Refusal, bad_request, require
from .telegram_updates import UpdateQueue
from .telegram_wire import Upload


class BotApi:
    def __init__(self, owner: int, violations: list[str]) -> None:
        self.updates = UpdateQueue()
        self.groups = GroupRules()
        self.message_ids = itertools.count(1)
        self.threads: dict[int, set[int | None]] = {owner: {None}}
        self.incoming: set[tuple[int, int]] = set()
        self.open_queries: set[str] = set()
        self.files: dict[str, StoredFile] = {}
        self.download_links: dict[str, StoredFile] = {}
        self.sent: list[Sent] = []
        self.drafts: list[str] = []
        self.last_draft: Json = {}
        self.commands: list[Json] = []
        self.chat_commands: dict[int, list[Json]] = {}
        self.menu_buttons: dict[int | None, Json] = {}
        self.deleted: list[int] = []
        self.answers: dict[str, str] = {}
        # Pairs of (calls, seconds), per chat. Tests outrun a person, so messages start unlimited.
        self.flood_limits = {"draft": [(20, 5), (40, 30)], "message": [], "group": [(20, 60)]}
        # Sources differ on the unit. `rules.utf16_length` is the stricter, and `len` the other.
        self.length_limits: Json = {
            "text": rules.MAX_TEXT,
            "caption": rules.MAX_CAPTION,
            "measure": rules.utf16_length,
        }
        self._call_times: dict[tuple[str, int], list[float]] = defaultdict(list)
        self._violations = violations
        self.methods: dict[str, Callable[[Json], Any]] = {
            "getMe": lambda _: self.groups.describe_bot(),
            "leaveChat": lambda params: self.groups.leave(self._chat(params)),
            "answerGuestQuery": self.groups.answer_guest,
            "getUpdates": self.updates.poll,
            "deleteWebhook": self._delete_webhook,
            "getWebhookInfo": lambda _: {
                "url": "",
                "has_custom_certificate": False,
                "pending_update_count": len(self.updates.pending),
            },
            "setMyCommands": self._set_commands,
            "setChatMenuButton": self._set_menu_button,
            "sendMessage": self._send_message,
            "sendMessageDraft": self._send_draft,
            "sendChatAction": self._send_chat_action,
            "sendPhoto": partial(self._send_file, "photo"),
            "sendDocument": partial(self._send_file, "document"),
            "sendVoice": partial(self._send_file, "voice"),
            "sendVideo": partial(self._send_file, "video"),
            "editMessageText": self._edit_text,
            "editMessageCaption": self._edit_caption,
            "editMessageMedia": self._edit_media,
            "editMessageReplyMarkup": self._edit_markup,
            "deleteMessage": self._delete_message,
            "answerCallbackQuery": self._answer_query,
            "setMessageReaction": self._set_reaction,
            "getFile": self._get_file,
        }

    def store(
        self,
        kind: str,
        data: bytes,
        name: str | None = None,
        mime: str | None = None,
        size: int | None = None,
    ) -> StoredFile:
        file_id = f"file_{len(self.files) + 1}"
        self.files[file_id] = StoredFile(file_id, kind, data, size or len(data), name, mime)
        return self.files[file_id]

    def _delete_webhook(self, params: Json) -> bool:
        if params.get("drop_pending_updates"):
            self.updates.pending.clear()
        return True

    def _set_commands(self, params: Json) -> bool:
        commands = params.get("commands", [])
        require(len(commands) <= 100, "BOT_COMMANDS_TOO_MUCH")
        for command in commands:
            require(re.fullmatch(r"[a-z0-9_]{1,32}", command["command"]), "BOT_COMMAND_INVALID")
            require(1 <= len(command["description"]) <= 256, "BOT_COMMAND_DESCRIPTION_INVALID")
        if "chat_id" in (scope := params.get("scope", {})):
            self.chat_commands[self._chat(scope)] = commands
        else:
            self.commands[:] = commands
        return True

    def _set_menu_button(self, params: Json) -> bool:
        button = params.get("menu_button", {"type": "default"})
        require(
            button["type"] in ("default", "commands", "web_app"), "unsupported menu button type"
        )
        require(params.get("chat_id", 0) >= 0, "invalid chat_id specified")
        if button["type"] == "web_app":
            require(button.get("text"), "menu button text must be non-empty")
            rules.check_web_app(button["web_app"], "menu button")
        self.menu_buttons[self._chat(params) if "chat_id" in params else None] = button
        return True

    def _send_message(self, params: Json) -> Json:
        return self._create("sendMessage", params, *self._message_text(params))

    def _send_file(self, kind: str, params: Json) -> Json:
        file = self._uploaded(kind, params.get(kind))
        return self._create(f"send{kind.title()}", params, *self._caption(params), file)

    def _send_draft(self, params: Json) -> bool:
        chat_id = self._chat(params)
        require(chat_id > 0, "TEXTDRAFT_PEER_INVALID")
        require(params.get("draft_id"), "draft_id must be non-zero")
        text, _ = self._formatted(params, "text", "entities")
        require(self._fits("text", text), "message is too long")
        self._count_against_flood_limit("draft", chat_id)
        self.drafts.append(text)
        self.last_draft = params
        return True

    def _send_chat_action(self, params: Json) -> bool:
        rules.check_chat_action(params.get("action"))
        self._count_against_flood_limit("draft", self._chat(params))
        return True

    def _edit_text(self, params: Json) -> Json:
        message = self._editable(params)
        require(not message.file, "there is no text in the message to edit")
        return self._change(message, params, *self._message_text(params), None)

    def _edit_caption(self, params: Json) -> Json:
        message = self._editable(params)
        require(message.file, "there is no caption in the message to edit")
        return self._change(message, params, *self._caption(params), message.file)

    def _edit_media(self, params: Json) -> Json:
        message, media = self._editable(params), params.get("media", {})
        require(media.get("type") in ("photo", "document", "video", "audio"), "unsupported media")
        file = self._uploaded(media["type"], media.get("media"))
        return self._change(message, params, *self._caption(media), file)

    def _edit_markup(self, params: Json) -> Json:
        message = self._editable(params)
        return self._change(message, params, message.text, message.entities, message.file)

    def _delete_message(self, params: Json) -> bool:
        key = self._chat(params), params.get("message_id")
        require(self._exists(*key), "message to delete not found")
        if message := self._own_message(*key):
            message.deleted = True
        elif key[0] < 0:
            require(self.groups.status.get(key[0]) == "administrator", "message can't be deleted")
        self.incoming.discard(key)
        self.deleted.append(params["message_id"])
        return True

    def _answer_query(self, params: Json) -> bool:
        query_id, text = params.get("callback_query_id"), params.get("text", "")
        require(query_id in self.open_queries, TOO_OLD)
        require(len(text) <= 200, "MESSAGE_TOO_LONG")
        self.open_queries.remove(query_id)
        self.answers[query_id] = text
        return True

    def _set_reaction(self, params: Json) -> bool:
        exists = self._exists(self._chat(params), params.get("message_id"))
        require(exists, "message to react not found")
        rules.check_reactions(params.get("reaction", []))
        return True

    def _get_file(self, params: Json) -> Json:
        file = self.files.get(params.get("file_id"))
        require(file, "invalid file_id")
        require(file.size <= rules.MAX_DOWNLOAD_BYTES, "file is too big")
        self.download_links[file.path] = file
        return {**file.identity(), "file_path": file.path}

    def _create(
        self,
        method: str,
        params: Json,
        text: str,
        entities: list[Json],
        file: StoredFile | None = None,
    ) -> Json:
        chat_id, reply = self._chat(params), params.get("reply_parameters", {})
        reply_to = reply.get("message_id")
        if reply and not self._exists(chat_id, reply_to):
            require(reply.get("allow_sending_without_reply"), "message to be replied not found")
            reply_to = None
        rules.check_markup(params.get("reply_markup"))
        self._admit_message(params)
        thread_id = params.get("message_thread_id")
        message = Sent(next(self.message_ids), method, chat_id, thread_id, reply_to, text, entities)
        message.file, message.markup = file, params.get("reply_markup")
        self.sent.append(message)
        return message.as_message()

    def _change(
        self, message: Sent, params: Json, text: str, entities: list[Json], file: StoredFile | None
    ) -> Json:
        # An edit that names no keyboard removes the one that was there.
        markup = params.get("reply_markup")
        rules.check_markup(markup)
        before = message.text.strip(), message.entities, message.file, message.buttons
        after = text.strip(), entities, file, rules.buttons_of(markup)
        require(before != after, rules.NOT_MODIFIED)
        self._admit_message(params)
        if text != message.text:
            message.edits.append(message.text)
        message.past_buttons[:0] = message.buttons
        message.text, message.entities, message.file, message.markup = text, entities, file, markup
        return message.as_message()

    def _admit_message(self, params: Json) -> None:
        self.groups.check_message(params)
        chat_id = params["chat_id"]
        self._count_against_flood_limit("group" if chat_id < 0 else "message", chat_id)

    def _message_text(self, params: Json) -> tuple[str, list[Json]]:
        text, entities = self._formatted(params, "text", "entities")
        rules.check_message_text(text)
        require(self._fits("text", text), "message is too long")
        if not rules.previews_disabled(params):
            self._violations.append(f"link previews are not disabled for {text[:80]!r}")
        return text, entities

    def _caption(self, params: Json) -> tuple[str, list[Json]]:
        text, entities = self._formatted(params, "caption", "caption_entities")
        require(self._fits("caption", text), "message caption is too long")
        return text, entities

    def _fits(self, kind: str, text: str) -> bool:
        return self.length_limits["measure"](text) <= self.length_limits[kind]

    def _formatted(self, params: Json, text_key: str, entities_key: str) -> tuple[str, list[Json]]:
        text, entities = params.get(text_key, ""), params.get(entities_key, [])
        require(len(text.encode()) <= rules.MAX_RAW_TEXT_BYTES, "text is too long")
        if mode := params.get("parse_mode"):
            require(mode.lower() == "html", "unsupported parse_mode: the stand-in reads only HTML")
            text, entities = parse_html(text)
        rules.check_entities(text, entities)
        if len(entities) > rules.MAX_ENTITIES:
            self._violations.append(f"{len(entities)} entities: Telegram ignores those past 100")
        return text, entities[: rules.MAX_ENTITIES]

    def _uploaded(self, kind: str, source: object) -> StoredFile:
        if isinstance(source, Upload):
            rules.check_upload(kind, source.data)
            return self.store(kind, source.data, source.name)
        if source not in self.files or self.files[source].kind != kind:
            raise bad_request("wrong file identifier/HTTP URL specified")
        return self.files[source]

    def _chat(self, params: Json) -> int:
        threads = self.threads.get(params.get("chat_id"))
        require(threads, "chat not found")
        self.groups.check_chat(params["chat_id"])
        require(params.get("message_thread_id") in threads, "message thread not found")
        return params["chat_id"]

    def _editable(self, params: Json) -> Sent:
        key = self._chat(params), params.get("message_id")
        require(key not in self.incoming, "message can't be edited")
        message = self._own_message(*key)
        require(message, "message to edit not found")
        return message

    def _own_message(self, chat_id: int, message_id: int) -> Sent | None:
        live = (message for message in reversed(self.sent) if not message.deleted)
        return next((m for m in live if (m.chat_id, m.id) == (chat_id, message_id)), None)

    def _exists(self, chat_id: int, message_id: int) -> bool:
        key = chat_id, message_id
        return key in self.incoming or self._own_message(*key) is not None

    def _count_against_flood_limit(self, kind: str, chat_id: int) -> None:
        now, times = time.monotonic(), self._call_times[kind, chat_id]
        for calls, seconds in self.flood_limits[kind]:
            if len(times) >= calls and times[-calls] + seconds > now:
                wait = math.ceil(times[-calls] + seconds - now)
                raise Refusal(429, f"Too Many Requests: retry after {wait}", wait, violation=False)
        times.append(now)
