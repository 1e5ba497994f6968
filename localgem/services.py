"""The parts of one agent that the core's layers share. Skills see them only through `Context`."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, TypeVar

from localgem.errors import DISK_FULL, is_storage_failure
from localgem.gemini.client import Gemini
from localgem.host.folders import Folders
from localgem.host.network import Network
from localgem.host.trash import Trash
from localgem.household import Household
from localgem.language import Language, tr
from localgem.settings import Settings
from localgem.store.blobs import Blobs
from localgem.store.database import Database
from localgem.store.inbox import Inbox, Incoming, Upload
from localgem.store.log import Log
from localgem.store.notices import Notices
from localgem.store.outbox import Outbox
from localgem.store.position import LiveLocation
from localgem.store.preferences import Permissions, Preferences
from localgem.store.questions import Questions
from localgem.store.steering import Steering
from localgem.tasks import Tasks, Wakeups

T = TypeVar("T")


@dataclass(frozen=True)
class Door:
    """How someone who is invited comes in, and who invites them."""

    # An invitation's code completes it.
    link: str
    owner: int
    first_name: str


class Channel:
    """A way to the owner. By itself, it stands for one that this process does not serve."""

    largest_file: int = 2**40
    plays_voice: bool = False
    # The company whose servers carry what the owner types, if any.
    carrier: str = ""

    @property
    def holds_notices(self) -> bool:
        """Whether it knows that what falls due must wait, because the bot is stopped."""
        return False

    def owns(self, conversation: str) -> bool:
        """Whether that conversation is this channel's, so that this process runs its turns."""
        return False

    def reach(self, conversation: str) -> str | None:
        """Where this channel takes unprompted messages meant for that conversation, if anywhere."""
        return None

    def in_private(self, conversation: str) -> str:
        """Where only that conversation's person can read and tap."""
        return conversation

    def deliver(self, conversation: str) -> None:
        """The outbox has something new in a conversation, which may be another channel's."""

    def refresh(self) -> None:
        """Some turn has begun, moved on or ended."""

    def show_activity(self, conversation: str, draft: str) -> bool:
        """Show a draft, or with none that work is going on. Says whether it could."""
        return False

    async def download(self, upload: Upload) -> bytes:
        """Raises `ConnectionError` if trying later may work."""
        raise ConnectionError(tr("I can't fetch that file from here."))

    def acknowledge(self, tap: Incoming, text: str) -> None:
        """Flash a few words in answer to a tap."""

    def erase(self, message: Incoming) -> None:
        """Take a secret that the owner typed off their screen."""

    def alert(self, text: str) -> None:
        """Tell the owner without the outbox, for when nothing can be stored."""

    async def door(self) -> Door | None:
        """If others can join the household through this channel."""
        return None

    def status(self) -> str:
        return ""


class Channels(list[Channel]):
    """The channels that are open now."""

    def of(self, conversation: str) -> Channel:
        return next((channel for channel in self if channel.owns(conversation)), Channel())

    def owns(self, conversation: str) -> bool:
        return any(channel.owns(conversation) for channel in self)

    def reach(self, conversation: str = "") -> str | None:
        return next(filter(None, (channel.reach(conversation) for channel in self)), None)

    def deliver(self, conversation: str) -> None:
        for channel in self:
            channel.deliver(conversation)

    def refresh(self) -> None:
        for channel in self:
            channel.refresh()

    def alert(self, text: str) -> None:
        for channel in self:
            channel.alert(text)


class Shared:
    """One object of each kind for this agent, in place of a module's global."""

    def __init__(self) -> None:
        self._made: dict[object, Any] = {}
        self._making = threading.RLock()

    def get(self, make: Callable[..., T], *arguments: Any) -> T:
        with self._making:
            if make not in self._made:
                self._made[make] = make(*arguments)
            made: T = self._made[make]
            return made


@dataclass(frozen=True)
class Services:
    settings: Settings
    household: Household
    db: Database
    # The core's own values, which no skill can write.
    preferences: Preferences
    permissions: Permissions
    log: Log
    inbox: Inbox
    outbox: Outbox
    notices: Notices
    questions: Questions
    steering: Steering
    gemini: Gemini
    network: Network
    folders: Folders
    trash: Trash
    blobs: Blobs
    tasks: Tasks
    language: Language
    # The skills that have just changed something, and so may have periodic work to do.
    changed: Wakeups
    channels: Channels = field(default_factory=Channels)
    shared: Shared = field(default_factory=Shared)
    location: LiveLocation = field(default_factory=LiveLocation)

    @property
    def zone(self) -> tzinfo:
        return self.preferences.zone

    async def record(self, write: Callable[[], object]) -> None:
        """Store what has already happened. On a full disk this waits, since only it knows."""
        while True:
            try:
                if inspect.isawaitable(writing := write()):
                    await writing
                return
            except Exception as error:
                if not is_storage_failure(error):
                    raise
            self.channels.alert(DISK_FULL)
            await asyncio.sleep(1)
