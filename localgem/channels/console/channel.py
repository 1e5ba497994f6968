"""The console as a channel. The call and each tab are conversations, which the page draws."""

import asyncio
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import delete, select

from localgem.app import App
from localgem.channels.richtext.layout import lay_out
from localgem.language import tr
from localgem.registry.card_text import visible
from localgem.services import Channel
from localgem.skill.declarations import View
from localgem.store.inbox import Incoming
from localgem.store.tables import Json, Outgoing

PREFIX = "console:"
LIVE = f"{PREFIX}live"
MOST_MESSAGES = 100
LONGEST_ATTACHED = 100_000
OWN_VIEWS = ("activity", "approvals", "live", "skills", "spending")


class Console(Channel):
    largest_file = 500_000_000

    def __init__(self, app: App, offline_chat: str = "") -> None:
        """`offline_chat` is the owner's main chat, for when no channel reaches it."""
        self.app, self.services, self._offline_chat = app, app.services, offline_chat
        views = (pair for skill in app.catalogue for pair in skill.views.items())
        declared = {name: view for name, view in views if view.heading}
        # The commands whose reply stands for a view.
        self.replying = {
            name: command
            for name, (_, command) in app.controls.commands.items()
            if command.view and name not in (*declared, *OWN_VIEWS)
        }
        declared |= {name: View(c.view, "", c.search) for name, c in self.replying.items()}
        self.views = {name: declared[name] for name in sorted(declared) if name not in OWN_VIEWS}
        self._watchers: set[asyncio.Event] = set()
        self._toasts: dict[str, asyncio.Future[str]] = {}

    @property
    def main_chat(self) -> str:
        return self.app.channels.reach() or self._offline_chat

    @property
    def holds_notices(self) -> bool:
        return not self.app.channels.reach()

    def owns(self, conversation: str) -> bool:
        return conversation.startswith(PREFIX)

    def deliver(self, conversation: str) -> None:
        outbox = self.services.outbox
        while self.owns(conversation) and (message := outbox.next_for(conversation)):
            outbox.settle(message)
        self.refresh()

    def refresh(self) -> None:
        for watcher in self._watchers:
            watcher.set()

    @contextmanager
    def watching(self) -> Iterator[asyncio.Event]:
        """An event that is set whenever something was said, or a turn moved, in any chat."""
        self._watchers.add(changed := asyncio.Event())
        try:
            yield changed
        finally:
            self._watchers.remove(changed)

    def acknowledge(self, tap: Incoming, text: str) -> None:
        if (toast := self._toasts.pop(tap.key, None)) and not toast.done():
            toast.set_result(text)

    async def tap(self, conversation: str, tap: str) -> str:
        """Press a message's button, and return what it flashes."""
        toast = self._toasts[key := secrets.token_hex(8)] = asyncio.Future[str]()
        self.services.inbox.put(Incoming(key, conversation, tap=tap))
        return await toast

    def clear(self, conversation: str) -> None:
        self.services.db.run(delete(Outgoing).filter_by(conversation=conversation))

    def clear_ended(self, conversation: str, under_way: Iterable[int]) -> None:
        """Only what was said by turns other than these."""
        said = delete(Outgoing).filter_by(conversation=conversation)
        self.services.db.run(
            said.where(Outgoing.turn_id.is_not(None), Outgoing.turn_id.not_in(under_way))
        )

    def conversation_of(self, token: str) -> str:
        """That of one of the console's own messages."""
        found = self.services.db.first(select(Outgoing.conversation).filter_by(token=token))
        return found if found and self.owns(found) else ""

    def is_card(self, token: str) -> bool:
        slot = self.services.db.first(select(Outgoing.slot).filter_by(token=token))
        return (slot or "").startswith("card:")

    def messages(self, conversation: str, after: int = 0) -> list[Json]:
        rows = select(Outgoing).filter_by(conversation=conversation).order_by(Outgoing.id.desc())
        rows = rows.where(~Outgoing.slot.startswith("attached:"), Outgoing.id > after)
        return [self.draw(row) for row in reversed(self.services.db.all(rows.limit(MOST_MESSAGES)))]

    def draw(self, message: Outgoing) -> Json:
        kind, is_open = message.slot.partition(":")[0], bool(message.buttons)
        questions = self.services.questions
        asked = questions.waiting(message.conversation) if kind == "question" and is_open else None
        return {
            "id": message.token,
            "card": kind == "card",
            "asks": kind in ("card", "question") and is_open,
            "closed": kind in ("card", "question") and not is_open,
            "text": runs(message.text, message.links),
            "buttons": [
                {name: button[name] for name in ("label", "url", "style")}
                | {"tap": f"{message.token}:{button['key']}"}
                | {"undoes": button["handler"] == "undo"}
                for button in message.buttons
            ],
            "file": message.file and {name: message.file[name] for name in ("name", "kind")},
            "attached": list(self._attached(message)) if kind == "card" and is_open else [],
            "typed": asked.question.typed if asked else "",
        }

    def _attached(self, card: Outgoing) -> Iterator[Json]:
        """The files that go with a card. Text is shown, since it is there to be read first."""
        slots = f"attached:{card.slot}:", f"attached:{card.slot};"
        files = select(Outgoing).filter_by(conversation=card.conversation)
        for row in self.services.db.all(files.where(Outgoing.slot.between(*slots))):
            assert row.file is not None
            path, text = self.services.outbox.folder / row.file["stored"], ""
            with suppress(OSError, UnicodeDecodeError):
                if path.stat().st_size <= LONGEST_ATTACHED:
                    text = visible(path.read_text("utf-8"))
            yield {"id": row.token, "name": row.file["name"], "text": text}


def place_of(conversation: str) -> str:
    channel = conversation.split(":")[0]
    return {"console": tr("Console"), "terminal": tr("Terminal")}.get(channel, channel.title())


def plain(markdown: str) -> str:
    return "".join(run.text for run in lay_out(markdown, []))


def runs(markdown: str, links: Iterable[str] = ()) -> list[Json]:
    """Markdown as pieces of plain text with their styles, so that the page never parses any."""
    return [
        {
            "text": run.text,
            "styles": sorted(mark.type for mark in run.marks),
            "url": next((mark.url for mark in run.marks if mark.url), None),
        }
        for run in lay_out(markdown, list(links))
    ]
