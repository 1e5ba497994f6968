"""What Telegram allows a bot in groups, and as a guest in chats that it is not in."""

import itertools
from dataclasses import dataclass, field

from . import telegram_rules as rules
from .telegram_messages import BOT
from .telegram_rules import Json, Refusal, require

MIGRATED = "Bad Request: group chat was upgraded to a supergroup chat"
TOO_OLD = "query is too old and response timeout expired or query ID is invalid"


@dataclass
class GroupRules:
    # BotFather's setting. With it, a bot that is no admin hears only commands and replies to it.
    privacy_mode: bool = False
    status: dict[int, str] = field(default_factory=dict)
    migrated: dict[int, int] = field(default_factory=dict)
    guest_queries: set[str] = field(default_factory=set)
    guest_answers: dict[str, str] = field(default_factory=dict)
    guest_ids: itertools.count = field(default_factory=itertools.count)

    def describe_bot(self) -> Json:
        can = {"can_join_groups": True, "supports_guest_queries": True}
        return BOT | can | {"can_read_all_group_messages": not self.privacy_mode}

    def hears(self, message: Json) -> bool:
        status = self.status.get(message["chat"]["id"], "member")
        if status != "member" or not self.privacy_mode:
            return status in ("member", "administrator")
        answers = message.get("reply_to_message", {}).get("from") == BOT
        service = message.keys() & {"migrate_to_chat_id", "migrate_from_chat_id"}
        return answers or bool(service) or message.get("text", "").startswith("/")

    def check_chat(self, chat_id: int) -> None:
        """The bot cannot always know of these in time, so they are no violations."""
        if chat_id in self.migrated:
            refusal = Refusal(400, MIGRATED, violation=False)
            refusal.parameters["migrate_to_chat_id"] = self.migrated[chat_id]
            raise refusal
        if (status := self.status.get(chat_id)) in ("left", "kicked"):
            why = "was kicked from" if status == "kicked" else "is not a member of"
            raise Refusal(403, f"Forbidden: bot {why} the supergroup chat", violation=False)

    def check_message(self, params: Json) -> None:
        if params["chat_id"] < 0:
            buttons = rules.buttons_of(params.get("reply_markup"))
            require(not any("web_app" in button for button in buttons), "BUTTON_TYPE_INVALID")
            require("message_effect_id" not in params, "can't use message effects in the chat")

    def leave(self, chat_id: int) -> bool:
        require(chat_id < 0, "chat member status can't be changed in private chats")
        self.status[chat_id] = "left"
        return True

    def answer_guest(self, params: Json) -> Json:
        query_id, result = params["guest_query_id"], params["result"]
        require(query_id in self.guest_queries, TOO_OLD)
        require(result["type"] == "article", "the stand-in reads only articles")
        require(result.get("title"), "ARTICLE_TITLE_EMPTY")
        require(1 <= len(result["id"].encode()) <= 64, "RESULT_ID_INVALID")
        text = result["input_message_content"]["message_text"]
        rules.check_message_text(text)
        require(rules.utf16_length(text) <= rules.MAX_TEXT, "MESSAGE_TOO_LONG")
        self.guest_queries.remove(query_id)
        self.guest_answers[query_id] = text
        return {"inline_message_id": f"inline-{query_id}"}
