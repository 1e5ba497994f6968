"""Which groups the bot is in, and what of their talk reaches the shared agent.

Whatever is not a member calling on it ends here, before anything is stored or logged.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any

from telegram import (
    Bot,
    BotCommand,
    BotCommandScopeChat,
    CallbackQuery,
    ChatMember,
    ChatMemberUpdated,
    Message,
    Update,
    User,
)
from telegram.error import TelegramError

from localgem.agent.groups import introduction
from localgem.agent.intake import LATE
from localgem.app import Agents, App
from localgem.channels.telegram.bot import NO_PREVIEW
from localgem.channels.telegram.group_channel import GroupChannel
from localgem.channels.telegram.mentions import author_of, is_relayed, mentions, request_in
from localgem.channels.telegram.updates import Address, chat_id_of
from localgem.errors import explain, is_storage_failure
from localgem.household import Person, speaker_of
from localgem.household.roster import Roster
from localgem.language import Language, code_of, tr
from localgem.store import departures
from localgem.store.inbox import COMMAND, Incoming
from localgem.store.tables import Json, now
from localgem.tasks import Tasks

logger = logging.getLogger(__name__)

ABSENT = (ChatMember.LEFT, ChatMember.BANNED)
# A group that becomes a supergroup may look like a new one, until the news of that arrives.
LEAVING_GRACE = 5
ALBUMS_KEPT = 20


class Groups:
    def __init__(self, agents: Agents, roster: Roster, bot: Bot, tasks: Tasks) -> None:
        self._agents, self._roster, self._bot, self._tasks = agents, roster, bot, tasks
        self._me: User | None = None
        # Those whose caption called on the bot. Their other pictures have none.
        self._albums: deque[str] = deque(maxlen=ALBUMS_KEPT)
        self._tidied_for: object = None

    def channel_of(self, shared: App) -> GroupChannel:
        """Added at first use."""
        if not shared.channels:
            shared.channels.append(GroupChannel(shared, self._bot, self._roster))
        channel = shared.channels[0]
        assert isinstance(channel, GroupChannel)
        return channel

    async def take(self, updates: list[Json]) -> list[Json]:
        """Returns them with a bare number in place of each that was a group's."""
        ours = [raw for raw in updates if self._is_ours(raw)]
        # The owner may have changed its privacy mode before adding it.
        if ours and (not self._me or any("my_chat_member" in raw for raw in ours)):
            self._me = await self._bot.get_me()
        for raw in sorted(ours, key=lambda raw: not _migration(raw)):
            update = None
            try:
                self._take(update := Update.de_json(raw, self._bot), _migration(raw))
            except Exception as error:
                if is_storage_failure(error):
                    raise
                logger.info("Could not take a group's update: %s", type(error).__name__)
                self._apologise(update)
        if ours and (shared := self._agents.open.get(self._roster.shared_home)):
            await shared.services.db.flush()
        return [{"update_id": raw["update_id"]} if raw in ours else raw for raw in updates]

    async def tidy(self) -> None:
        """End and erase the talk of members who were removed, and in groups that the bot left."""
        record, shared = self._roster.record, self._agents.open.get(self._roster.shared_home)
        # A roster that cannot be read has no owner, and says nothing of who has left.
        if not (shared and record.owner) or record is self._tidied_for:
            return
        channel, db = self.channel_of(shared), shared.services.db
        for name in departures.conversations(db):
            if speaker_of(name) and not channel.owns(name):
                await shared.turns.stop(shared.services.log.open_turns(name), report=False)
                departures.erase(db, name, instead := channel.reach(name))
                channel.deliver(instead or "")
        self._tidied_for = record

    def _is_ours(self, raw: Json) -> bool:
        chat_id = chat_id_of(raw)
        if "guest_message" in raw:
            return bool(self._roster.group_ids(chat_id))
        if chat_id < 0:
            return True
        # The shared agent's cards are in private chats too.
        if (query := raw.get("callback_query")) and self._person(query.get("from", {}).get("id")):
            try:
                return bool(self._agents.shared().services.outbox.tapped(query.get("data", "")))
            except Exception as error:  # noqa: BLE001 - their own agent must still get its taps
                logger.info("Could not ask the shared agent: %s", explain(error))
        return False

    def _take(self, update: Update, migration: tuple[int, int] | None) -> None:
        if migration:
            if self._roster.migrate_group(*migration):
                self._set_menu(migration[1])
        elif change := update.my_chat_member:
            self._follow(change)
        elif query := update.callback_query:
            self._tap(query)
        elif (message := update.effective_message) and self._calls_on_bot(message):
            self._receive(message, update.update_id if update.edited_message else None)

    def _follow(self, change: ChatMemberUpdated) -> None:
        chat, by, owners = change.chat, change.from_user, self._agents.owners_app
        known, added = self._roster.group_ids(chat.id), change.old_chat_member.status in ABSENT
        if change.new_chat_member.status in ABSENT:
            self._roster.drop_group(chat.id)
        elif known[1:] or (known and not added):
            return
        elif owners and chat.type != chat.CHANNEL and owners.channels.owns(_private_chat(by.id)):
            self._join(owners, change)
        elif added:
            self._try(self._leave(chat.id, by))

    def _join(self, owners: App, change: ChatMemberUpdated) -> None:
        """A repeat after a crash does only what is left to do."""
        chat, by, services = change.chat, change.from_user, owners.services
        owners.dispatcher.follow_language(by.language_code or "")
        zone = services.preferences.shared.get("zone") or str(services.settings.zone)
        self._roster.add_group(chat.id, by.id, by.first_name, zone)
        owner, key = self._roster.people[0], f"{chat.id} {change.date}"
        hears_all = change.new_chat_member.status == ChatMember.ADMINISTRATOR
        hears_all |= bool(self._me and self._me.can_read_all_group_messages)
        title = chat.title or ""
        services.household.hand(owner, "core.added_to_group", key, title=title, hears_all=hears_all)
        shared, conversation = self._shared(), Address(chat.id, None, by.id).conversation
        with services.language.spoken():
            shared.services.outbox.post(conversation, introduction(), slot=f"hello:{key}")
        self.channel_of(shared).heard_from(chat.id)
        self._set_menu(chat.id)

    async def _leave(self, chat_id: int, by: User) -> None:
        await asyncio.sleep(LEAVING_GRACE)
        if self._roster.group_ids(chat_id):
            return
        await self._bot.leave_chat(chat_id)
        if self._person(by.id):
            with self._language_of(by).spoken():
                text = tr("I've left that group, because only my owner can add me to one.")
            await self._bot.send_message(by.id, text, link_preview_options=NO_PREVIEW)

    def _calls_on_bot(self, message: Message) -> bool:
        me, target = self._me, message.reply_to_message
        if not (me and self._roster.group_ids(message.chat_id)):
            return False
        if not self._person(author_of(message)):
            return False
        if (command := COMMAND.fullmatch(message.text or "")) and not is_relayed(message):
            if named := command[0].split()[0].partition("@")[2]:
                return named.casefold() == (me.username or "").casefold()
            # Without a name, it may be meant for another bot.
            shared, name = self._shared(), command[1].lower()
            if name in shared.controls.commands or f"/{name}" in shared.catalogue.withheld:
                return True
        answers = bool(target and target.from_user == me and not target.forum_topic_created)
        album = message.media_group_id
        called = answers or album in self._albums or mentions(message, me.id, me.username or "")
        if called and album and album not in self._albums:
            self._albums.append(album)
        return called

    def _receive(self, message: Message, edit: int | None) -> None:
        assert self._me and message.from_user
        shared, user = self._shared(), message.from_user
        # Outside forums a reply has a thread too, which cannot be sent to.
        thread = message.message_thread_id if message.is_topic_message else None
        conversation = Address(message.chat_id, thread, user.id).conversation
        # Not by its update, since the same message may also come as a guest's.
        key = f"{message.chat_id}:{message.message_id}"
        # An edit that adds the mention to a fresh message is the first that is heard of it.
        if edit and (shared.services.inbox.has(key) or now() - message.date.timestamp() > LATE):
            key = f"{key}:{edit}"
        else:
            edit = None
        if own := self._app_of(user):
            own.dispatcher.follow_language(user.language_code or "")
        request = request_in(message, key, self._me.id, self._me.username or "")
        with shared.services.household.serving(conversation):
            for one in request[-1:] if edit else request:
                shared.dispatcher.receive(
                    replace(one, conversation=conversation, edited=bool(edit), language="")
                )
        self.channel_of(shared).heard_from(message.chat_id)

    def _tap(self, query: CallbackQuery) -> None:
        user, chat_id = query.from_user, query.message.chat.id if query.message else 0
        with self._language_of(user).spoken():
            if not (person := self._person(user.id)):
                self._try(query.answer(tr("Only people of the household can use my buttons.")))
                return
            shared = self._shared()
            tap = shared.services.outbox.tapped(query.data or "")
            on = Address.parse(tap.message.conversation) if tap else None
            chats = self._roster.group_ids(chat_id) or [person.id]
            if not (tap and on and on.chat_id in chats):
                self._try(query.answer(tr("This button is too old to use. Please ask again.")))
            # A skill's buttons and Undo change what is shared. The rest steer one person's work.
            elif on.speaker != person.id and "." not in tap.handler and tap.handler != "undo":
                self._try(query.answer(tr("Only the person who asked can use this button.")))
            else:
                conversation = replace(on, speaker=person.id).conversation
                key = f"{chat_id}:tap:{query.id}"
                shared.dispatcher.receive(Incoming(key, conversation, tap=query.data or ""))
                self.channel_of(shared).heard_from(chat_id)

    def _apologise(self, update: Update | None) -> None:
        """Past the outbox, since the shared agent's records may be what is wrong."""
        message = update and (update.message or update.guest_message)
        if not (message and message.from_user and self._person(author_of(message))):
            return
        me = self._me
        if me and self._roster.group_ids(message.chat_id):
            target = message.reply_to_message
            if mentions(message, me.id, me.username or "") or (target and target.from_user == me):
                with self._language_of(message.from_user).spoken():
                    text = tr("❌ I can't answer here just now. Write to me in our private chat.")
                self._try(message.reply_text(text, link_preview_options=NO_PREVIEW))

    def _set_menu(self, chat_id: int) -> None:
        shared = self._shared()
        with shared.services.language.spoken():
            commands = shared.controls.commands.items()
            menu = [BotCommand(name, tr(c.description)) for name, (_, c) in commands]
        self._try(self._bot.set_my_commands(menu, BotCommandScopeChat(chat_id)))

    def _shared(self) -> App:
        self.channel_of(shared := self._agents.shared())
        return shared

    def _person(self, user_id: int | None) -> Person | None:
        return next((person for person in self._roster.people if person.id == user_id), None)

    def _app_of(self, user: User) -> App | None:
        person = self._person(user.id)
        return self._agents.open.get(self._roster.home_of(person)) if person else None

    def _language_of(self, user: User) -> Language:
        own = self._app_of(user)
        return own.services.language if own else Language(code_of(user.language_code or "") or "en")

    def _try(self, request: Coroutine[Any, Any, object]) -> None:
        async def attempt() -> None:
            with suppress(TelegramError):
                await request

        self._tasks.spawn(attempt())


def _private_chat(user_id: int) -> str:
    return Address(user_id).conversation


def _migration(raw: Json) -> tuple[int, int] | None:
    """A group's old id and its new one. Telegram tells of them in both chats."""
    match raw.get("message"):
        case {"chat": {"id": old}, "migrate_to_chat_id": new}:
            return old, new
        case {"chat": {"id": new}, "migrate_from_chat_id": old}:
            return old, new
    return None
