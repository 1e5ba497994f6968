"""The shared agent's way to the household's groups, and to its members for their taps."""

import asyncio
import time
from collections import deque
from dataclasses import replace

from sqlalchemy import select
from telegram import Bot, ReplyParameters
from telegram.error import ChatMigrated, Forbidden

from localgem.app import App
from localgem.channels.telegram.channel import OverTelegram
from localgem.channels.telegram.drafts import Drafts
from localgem.channels.telegram.parts import Part
from localgem.channels.telegram.sender import Sender
from localgem.channels.telegram.updates import Address
from localgem.household.roster import Roster
from localgem.services import Services
from localgem.store.tables import Json, Outgoing, Received

# Telegram allows 20 messages a minute in a group, whoever they answer.
MOST_MESSAGES, WINDOW = 20, 61
# It shows "typing" for five seconds.
TYPING = 4


class GroupSender(Sender):
    """One for each group, so that its flood limit holds up no other chat."""

    def __init__(self, bot: Bot, services: Services, roster: Roster) -> None:
        super().__init__(bot, services, services.tasks)
        self._roster = roster
        self._sent: deque[float] = deque(maxlen=MOST_MESSAGES)

    async def _deliver(self, address: Address, message: Outgoing) -> None:
        try:
            await super()._deliver(address, message)
        except ChatMigrated as migrated:
            self._roster.migrate_group(address.chat_id, migrated.new_chat_id)
            moved = replace(address, chat_id=migrated.new_chat_id).conversation
            self._db.change(message, conversation=moved, parts=[], last_message_id=None)
            self._outbox.ready.add(moved)
        except Forbidden:
            # Telegram keeps the news of a removal for only a day.
            self._roster.drop_group(address.chat_id)
            raise

    async def _send_noting_doubt(self, address: Address, message: Outgoing, part: Part) -> int:
        await self._keep_pace()
        return await super()._send_noting_doubt(address, message, part)

    async def _edit(self, address: Address, message: Outgoing, part: Part, sent: Json) -> int:
        await self._keep_pace()
        return await super()._edit(address, message, part, sent)

    async def _keep_pace(self) -> None:
        while len(self._sent) == MOST_MESSAGES:
            if (wait := self._sent[0] + WINDOW - time.monotonic()) <= 0:
                break
            await asyncio.sleep(wait)
        self._sent.append(time.monotonic())

    def _in_reply(self, message: Outgoing) -> ReplyParameters | None:
        """To its request, since several people may be waiting."""
        asked = select(Received.message_id).filter_by(
            conversation=message.conversation, turn_id=message.turn_id
        )
        asked = asked.where(Received.message_id.is_not(None), Received.at <= message.at)
        message_id = self._db.first(asked.order_by(Received.id.desc()))
        return ReplyParameters(message_id, allow_sending_without_reply=True) if message_id else None


class GroupChannel(OverTelegram):
    def __init__(self, app: App, bot: Bot, roster: Roster) -> None:
        super().__init__(app, bot)
        self._roster = roster
        self._senders: dict[int, Sender] = {}
        self._typed_at: dict[Address, float] = {}

    def owns(self, conversation: str) -> bool:
        address = self._of_member(conversation)
        return address is not None and (
            address.chat_id == address.speaker or bool(self._roster.group_ids(address.chat_id))
        )

    def reach(self, conversation: str) -> str | None:
        """Where the group is now. If the bot has left it, the private chat of who had asked."""
        if not (address := self._of_member(conversation)):
            return None
        if ids := self._roster.group_ids(address.chat_id):
            return replace(address, chat_id=ids[-1]).conversation
        return self.in_private(conversation)

    def in_private(self, conversation: str) -> str:
        address = Address.parse(conversation)
        assert address is not None and address.speaker
        return Address(address.speaker, None, address.speaker).conversation

    def deliver(self, conversation: str) -> None:
        if (address := Address.parse(conversation)) and self.owns(conversation):
            with self._services.household.serving(conversation):
                self._sender_for(address.chat_id).wake(conversation)

    def heard_from(self, chat_id: int) -> None:
        self._sender_for(chat_id).owner_is_back()

    def show_activity(self, conversation: str, draft: str) -> bool:
        """Only private chats have drafts, so a group sees typing until the answer is whole."""
        if address := Address.parse(conversation):
            chat, at = replace(address, speaker=None), time.monotonic()
            if at - self._typed_at.get(chat, -TYPING) >= TYPING:
                self._typed_at[chat] = at
                Drafts(self._bot, self._sender_for(chat.chat_id), self._tasks).show(chat, "")
        return not draft

    def _of_member(self, conversation: str) -> Address | None:
        address = Address.parse(conversation)
        known = address and self._services.household.person(address.speaker or 0)
        return address if known else None

    def _sender_for(self, chat_id: int) -> Sender:
        if chat_id not in self._senders:
            self._senders[chat_id] = (
                GroupSender(self._bot, self._services, self._roster)
                if chat_id < 0
                else Sender(self._bot, self._services, self._tasks)
            )
        return self._senders[chat_id]
