"""The owner's Telegram chats while the bot is stopped."""

import logging

from localgem.channels.telegram.channel import Telegram
from localgem.channels.telegram.pairing import Pairing
from localgem.channels.telegram.updates import Address
from localgem.language import english
from localgem.services import Channel, Services

logger = logging.getLogger(__name__)


class OfflineTelegram(Channel):
    """Their turns run, and what those say waits in the outbox.

    It reaches nobody, so reminders and notices stay due until they can really be sent.
    """

    largest_file = Telegram.largest_file

    def __init__(self, services: Services) -> None:
        self._owner = Pairing(services).owner
        self.main_chat = Address(self._owner).conversation if self._owner else ""
        self._last_alert = ""

    def owns(self, conversation: str) -> bool:
        address = Address.parse(conversation)
        return address is not None and address.chat_id == self._owner

    def alert(self, text: str) -> None:
        if text != self._last_alert:
            logger.warning(english(text))
        self._last_alert = text
