"""A strict Telegram Bot API on loopback, with a user and faults that tests control."""

import asyncio
import inspect
import io
import itertools
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from aiohttp import web
from PIL import Image
from telegram import ChatMemberAdministrator

from .server import LoopbackServer, hang_up, until
from .telegram_messages import BOT, Sent, chat_of, user_of
from .telegram_methods import BotApi
from .telegram_rules import Json, Refusal, bad_request, image_size, utf16_length
from .telegram_spec import available_spec
from .telegram_wire import read_params, take_attachments

__all__ = ["OWNER", "TOKEN", "FakeTelegram", "Sent"]

TOKEN = "123456:canary-token-AAbbCCddEEffGGhhIIjjKK"
OWNER = 4242
ROUTE = re.compile(r"(?P<download>/file)?/bot(?P<token>[^/]*)/(?P<rest>.+)")
COMMAND = re.compile(r"/[A-Za-z0-9_]{1,64}(@\w+)?(?![\w/])")
MENTION = re.compile(r"(?<![\w/])@\w{4,}")


@dataclass
class Page:
    """What a proxy or a captive portal answers in Telegram's place."""

    status: int


@dataclass
class Lag:
    """The request is acted on at once, and answered after this long."""

    seconds: float


@dataclass
class Fault:
    method: str
    effect: Refusal | Page | Lag | Literal["hang", "drop", "reset", "swallow"]
    times: int | None
    when: Callable[[Json], object] | None = None


class FakeTelegram(LoopbackServer):
    def __init__(self, token: str = TOKEN) -> None:
        super().__init__()
        self.token = token
        self._api = api = BotApi(OWNER, self.violations)
        self.sent, self.drafts, self.deleted = api.sent, api.drafts, api.deleted
        self.commands, self.answers, self.pending = api.commands, api.answers, api.updates.pending
        self.flood_limits, self.length_limits = api.flood_limits, api.length_limits
        self.menu_buttons, self.chat_commands = api.menu_buttons, api.chat_commands
        self.groups = api.groups
        self.calls: list[tuple[str, Json]] = []
        self.polls = 0
        self.max_live_polls = 0
        self._live_polls: list[web.Request] = []
        self._faults: list[Fault] = []
        self._healed = asyncio.Event()
        self._query_ids = itertools.count(7000)
        self._spec = available_spec()

    # What the user does

    def continue_from(self, messages: list[Sent]) -> None:
        """Begin with a chat that an earlier bot left."""
        self.sent.extend(messages)
        self._api.message_ids = itertools.count(max(message.id for message in messages) + 100)

    def push(self, update: Json) -> Json:
        query = update.get("callback_query", {})
        if query:
            self._api.open_queries.add(query["id"])
        if message := update.get("message") or update.get("edited_message"):
            chat_id = message["chat"]["id"]
            # Outside forums a reply has a thread too, to which nothing can be sent.
            topic = chat_id > 0 or message.get("is_topic_message")
            threads = self._api.threads.setdefault(chat_id, {None})
            threads.add(message.get("message_thread_id") if topic else None)
            self._api.incoming.add((chat_id, message["message_id"]))
            if chat_id < 0 and not self.groups.hears(message):
                return update
        return self._api.updates.push(update)

    def say(self, text: str | None = None, *, user: int = OWNER, **fields: Any) -> Json:
        """With `group`, in that one."""
        self.push({"message": (message := self.compose(text, user=user, **fields))})
        return message

    def compose(
        self, text: str | None = None, *, user: int = OWNER, group: int = 0, **fields: Any
    ) -> Json:
        """A message that has not reached the bot."""
        message = {
            "message_id": next(self._api.message_ids),
            "date": int(time.time()),
            "chat": chat_of(group or user),
            "from": user_of(user),
            **_text_fields(text),
            "caption_entities": _text_fields(fields.get("caption")).get("entities"),
            **({"is_topic_message": True} if fields.get("message_thread_id") else {}),
            **fields,
        }
        return {name: value for name, value in message.items() if value is not None}

    def summon(self, text: str, **fields: Any) -> str:
        """Call on the bot as a guest, which lets it answer once and send nothing there."""
        self.groups.guest_queries.add(query_id := f"guest-{next(self.groups.guest_ids)}")
        self.push({"guest_message": self.compose(text, guest_query_id=query_id, **fields)})
        return query_id

    def set_status(self, group: int, status: str = "member", by: int = OWNER) -> None:
        """Add the bot to a group, or make it an "administrator", or have it "kicked"."""
        old, self.groups.status[group] = self.groups.status.get(group, "left"), status
        self._api.threads.setdefault(group, {None})
        change = {"chat": chat_of(group), "from": user_of(by), "date": int(time.time())}
        members = {"old_chat_member": _member(old), "new_chat_member": _member(status)}
        self.push({"my_chat_member": change | members})

    def migrate(self, old: int, new: int, by: int = OWNER) -> None:
        """Make a group a supergroup, in which the bot first appears as if just added."""
        self.groups.migrated[old] = new
        self.set_status(new, by=by)
        self.say(user=by, group=old, migrate_to_chat_id=new)
        self.say(user=by, group=new, migrate_from_chat_id=old)

    def say_file(
        self,
        kind: str,
        data: bytes,
        *,
        name: str | None = None,
        mime: str | None = None,
        size: int | None = None,
        **fields: Any,
    ) -> Json:
        attachment = self._api.store(kind, data, name, mime, size).as_message_fields()
        if kind == "photo" and (thumbnail := _thumbnail(data)):
            # Sizes come smallest first, which catches a bot that takes the first.
            attachment["photo"].insert(0, self._api.store(kind, thumbnail).as_attachment())
        return self.say(**attachment, **fields)

    def edit(self, message: Json, new_text: str) -> Json:
        edited = {k: v for k, v in message.items() if k not in ("entities", "caption_entities")}
        edited |= _text_fields(new_text) if "text" in message else {"caption": new_text}
        edited["edit_date"] = int(time.time())
        self.push({"edited_message": edited})
        return edited

    def tap(self, message: Sent, label: str, user: int = OWNER) -> str:
        """Press a button, even one since removed: a phone can show a stale keyboard."""
        buttons = [b for b in message.buttons + message.past_buttons if "callback_data" in b]
        matches = [button for button in buttons if label in button["text"]]
        assert matches, f"No button {label!r} among {[button['text'] for button in buttons]}"
        query = {
            "id": str(next(self._query_ids)),
            "from": user_of(user),
            "chat_instance": str(message.chat_id),
            "message": message.as_message(),
            "data": matches[0]["callback_data"],
        }
        if message.deleted:
            query["message"] = {"chat": chat_of(message.chat_id), "message_id": message.id}
            query["message"]["date"] = 0  # marks it as inaccessible
        self.push({"callback_query": query})
        return query["id"]

    def stop_draft(self) -> None:
        """Press the Stop button of the draft that is showing."""
        draft = self._api.last_draft
        assert draft.get("can_stop"), "The draft has no Stop button"
        press = {name: draft[name] for name in ("draft_id", "message_thread_id") if name in draft}
        self.push({"stopped_message_generation": {"chat": chat_of(draft["chat_id"]), **press}})

    # What the user sees

    @property
    def texts(self) -> list[str]:
        return [message.text for message in self.sent]

    async def wait_for(self, substring: str, timeout: float = 20, count: int = 1) -> Sent:
        def matches() -> list[Sent]:
            return [message for message in self.sent if substring in message.text][count - 1 :]

        try:
            return (await until(matches, timeout))[0]
        except AssertionError:
            raise AssertionError(
                f"No message number {count} with {substring!r} in {timeout} s.\n"
                f"Sent: {self.texts}\nViolations: {self.violations}"
            ) from None

    # Faults. File downloads go by the method name "download", and "*" is every method.

    def fail(
        self,
        method: str,
        status: int,
        description: str,
        *,
        retry_after: int | None = None,
        times: int | None = 1,
        when: Callable[[Json], object] | None = None,
    ) -> None:
        refusal = Refusal(status, description, retry_after, violation=False)
        self._faults.append(Fault(method, refusal, times, when))

    def hang(self, method: str, times: int | None = 1) -> None:
        self._faults.append(Fault(method, "hang", times))

    def drop_after_accepting(self, method: str, times: int | None = 1) -> None:
        self._faults.append(Fault(method, "drop", times))

    def hang_after_accepting(self, method: str, times: int | None = 1) -> None:
        self._faults.append(Fault(method, "swallow", times))

    def answer_late(self, method: str, seconds: float, times: int | None = 1) -> None:
        self._faults.append(Fault(method, Lag(seconds), times))

    def reset(self, method: str = "*", times: int | None = 1) -> None:
        """Cut the connection once the request is read, without acting on it."""
        self._faults.append(Fault(method, "reset", times))

    def answer_with_page(self, method: str, status: int, times: int | None = 1) -> None:
        self._faults.append(Fault(method, Page(status), times))

    def heal(self) -> None:
        """Forget all faults, and close the connections that were left hanging."""
        self._faults.clear()
        self._healed.set()
        self._healed = asyncio.Event()

    # Serving

    async def handle(self, request: web.Request) -> web.StreamResponse:
        route = ROUTE.fullmatch(request.path)  # already decoded, so %3A is a colon here
        try:
            if not route:
                raise Refusal(404, "Not Found")
            if route["token"] != self.token:
                raise Refusal(401, "Unauthorized", violation=False)
            if route["download"]:
                return await self._respond(request, "download", {"file_path": route["rest"]})
            return await self._call(request, route["rest"])
        except Refusal as refusal:
            if refusal.violation:
                self.violations.append(f"{route['rest'] if route else request.path}: {refusal}")
            body = {"ok": False, "error_code": refusal.status, "description": refusal.description}
            if refusal.parameters:
                body["parameters"] = refusal.parameters
            return web.json_response(body, status=refusal.status)
        finally:
            self._live_polls = [poll for poll in self._live_polls if poll is not request]

    async def _call(self, request: web.Request, name: str) -> web.Response:
        method = next((m for m in self._api.methods if m.lower() == name.lower()), None)
        if method is None:
            raise Refusal(404, "Not Found: method not found")
        params = await read_params(request)
        attachments = take_attachments(params)
        self.calls.append((method, params))
        if self._spec and (problems := self._spec.check_request(method, params)):
            raise bad_request("; ".join(problems))
        if method == "editMessageMedia" and params["media"].get("media") in attachments:
            params["media"]["media"] = attachments[params["media"]["media"]]
        if method == "getUpdates":
            self.polls += 1
            self._live_polls.append(request)
            connected = [
                p for p in self._live_polls if p.transport and not p.transport.is_closing()
            ]
            self.max_live_polls = max(self.max_live_polls, len(connected))
        return await self._respond(request, method, params)

    async def _respond(self, request: web.Request, method: str, params: Json) -> web.Response:
        effect = self._next_fault(method, params)
        if isinstance(effect, Refusal):
            raise effect
        if isinstance(effect, Page):
            page = f"<html><h1>{effect.status}</h1></html>"
            return web.Response(status=effect.status, text=page, content_type="text/html")
        if effect == "hang":
            await self._healed.wait()
        if effect in ("hang", "reset"):
            return hang_up(request)
        if method == "download":
            file = self._api.download_links.get(params["file_path"])
            if file is None:
                raise Refusal(404, "Not Found")
            response = web.Response(body=file.data)
        else:
            result = self._api.methods[method](params)
            if inspect.isawaitable(result):
                result = await result
            response = web.json_response({"ok": True, "result": result})
        if isinstance(effect, Lag):
            await asyncio.sleep(effect.seconds)
            return response
        if effect == "swallow":
            await self._healed.wait()
        return hang_up(request) if effect else response

    def _next_fault(self, method: str, params: Json) -> Refusal | Page | Lag | str | None:
        for fault in self._faults:
            if (
                fault.method in (method, "*")
                and fault.times != 0
                and (not fault.when or fault.when(params))
            ):
                if fault.times is not None:
                    fault.times -= 1
                return fault.effect
        return None


def _text_fields(text: str | None) -> Json:
    found = [("bot_command", COMMAND.match(text or ""))]
    found += [("mention", mention) for mention in MENTION.finditer(text or "")]
    entities = [
        {"type": kind, "offset": utf16_length(text[: at.start()]), "length": len(at[0])}
        for kind, at in found
        if at
    ]
    return {"text": text, "entities": entities} if entities else {"text": text}


def _member(status: str) -> Json:
    rights = inspect.signature(ChatMemberAdministrator).parameters.values()
    needed = {right.name: False for right in rights if right.default is right.empty}
    more = {"administrator": needed, "kicked": {"until_date": 0}}.get(status, {})
    return more | {"status": status, "user": BOT}


def _thumbnail(data: bytes) -> bytes | None:
    if max(image_size(data) or [0]) <= 90:
        return None
    with Image.open(io.BytesIO(data)) as image:
        image.thumbnail((90, 90))
        image.convert("RGB").save(thumbnail := io.BytesIO(), "JPEG")
    return thumbnail.getvalue()
