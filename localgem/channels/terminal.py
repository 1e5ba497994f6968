"""The terminal as a channel: the same agent, with numbered choices in place of buttons."""

import asyncio
import re
import secrets
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from getpass import getpass
from pathlib import Path
from typing import Any, TextIO

from filelock import FileLock, Timeout

from localgem.app import App
from localgem.host.folders import safe_name
from localgem.language import tr
from localgem.services import Channel
from localgem.settings import Settings
from localgem.store.inbox import Incoming, Upload
from localgem.store.tables import Outgoing, TurnState

# A page or a model could otherwise redraw the screen, and with it a card.
CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
GLANCE = 0.02
# The conversation of the first terminal, and the name of its lock.
MAIN = "terminal"


class Terminal(Channel):
    def __init__(
        self, settings: Settings, conversation: str, out: TextIO | None = None, for_skill: str = ""
    ) -> None:
        self.conversation, self._out = conversation, out or sys.stdout
        self.app = App(settings, for_skill=for_skill)
        self.app.channels.append(self)
        self._services = self.app.services
        self.approves_all = False
        # For a command that reads a line only when a card or a question waits.
        self.offers_undo = True
        self._last_printed = ""
        self._shown: dict[int, str] = {}
        # The latest message with buttons, which a number answers.
        self._offer: Outgoing | None = None

    def reach(self, conversation: str) -> str | None:
        return conversation if conversation == self.conversation else None

    def owns(self, conversation: str) -> bool:
        return conversation == self.conversation

    def deliver(self, conversation: str) -> None:
        self.flush()

    async def download(self, upload: Upload) -> bytes:
        return await asyncio.to_thread(Path(upload.ref).read_bytes)

    def acknowledge(self, tap: Incoming, text: str) -> None:
        self.flush()
        if text not in self._last_printed:
            self._print(text)

    def alert(self, text: str) -> None:
        print(tr(text), file=sys.stderr)

    def send(self, text: str = "", **fields: Any) -> None:
        message = Incoming(secrets.token_hex(8), self.conversation, text, **fields)
        self.app.dispatcher.receive(message)

    def enter(self, line: str) -> None:
        """Take a typed line: the number or label of a button on offer, or else a message."""
        offer, self._offer = self._offer, None
        asked = self._services.questions.waiting(self.conversation)
        numbers_are_choices = not (asked and asked.question.typed)
        for number, button in enumerate(_choices(offer), 1):
            names = [button["label"].lower(), *[str(number)] * numbers_are_choices]
            if offer and line.strip().lower() in names:
                return self.send(tap=f"{offer.token}:{button['key']}")
        return self.send(line)

    @property
    def needs_answer(self) -> bool:
        asked = self._services.questions.waiting(self.conversation)
        return bool(asked or (self._offer and self._offer.slot.startswith("card:")))

    async def settle(self) -> None:
        """Wait until the agent is done, or needs the owner."""
        while True:
            self.flush()
            busy = self.app.dispatcher.is_busy(self.conversation)
            if not busy or (
                self.needs_answer and not self._services.inbox.pending(self.conversation)
            ):
                return
            await asyncio.sleep(GLANCE)

    async def read(self) -> str | None:
        """The next typed line, or None at the end of input."""
        asked = self._services.questions.waiting(self.conversation)
        if not sys.stdin.isatty():
            return await _in_daemon(input, "")
        return await _in_daemon(
            getpass if asked and asked.question.typed == "secret" else input, "> "
        )

    def flush(self) -> None:
        outbox = self._services.outbox
        shown = []
        while message := outbox.next_for(self.conversation):
            # After /undo, the changed receipt and the command's answer say the same.
            if message.file or message.text not in shown:
                self._show(message)
            shown += [message.text] if message.revision else []
            outbox.settle(message)
            if self.approves_all and message.slot.startswith("card:") and message.buttons:
                self.enter(tr("Approve"))

    def _show(self, message: Outgoing) -> None:
        from localgem.channels.richtext.render import render

        rich = render(message.text, message.links)
        # A terminal cannot edit, so of a changed message it prints only the new lines.
        before = self._shown.get(message.id, "").splitlines()
        self._shown[message.id] = rich.text
        lines = [line for line in rich.text.split("\n") if line not in before]
        lines += [f"  {e.url}" for e in rich.entities if e.url and e.url not in rich.text]
        lines += [f"  {b['label']}: {b['url']}" for b in message.buttons if b["url"]]
        if message.file:
            copy = self._services.outbox.folder / message.file["stored"]
            if copy.exists():
                named = copy.with_name(f"{copy.name}-{safe_name(message.file['name'])}")
                lines.append(tr("File: {path}", path=copy.rename(named)))
        asks = message.slot.startswith(("card:", "question:"))
        if (choices := _choices(message)) and (asks or self.offers_undo):
            lines.append("  ".join(f"[{n}] {b['label']}" for n, b in enumerate(choices, 1)))
            self._offer = message
        elif self._offer and self._offer.id == message.id:
            self._offer = None
        self._print("\n".join(lines))

    def _print(self, text: str) -> None:
        if text.strip():
            self._last_printed = text
            print(CONTROL_CODES.sub("\ufffd", text), file=self._out, flush=True)


class ClosedTerminal(Channel):
    """Runs what is approved elsewhere for a terminal that has closed, under that one's lock."""

    def __init__(self, app: App) -> None:
        self._app, self._lock = app, FileLock(app.services.settings.home / f"{MAIN}.lock")

    def owns(self, conversation: str) -> bool:
        return conversation == MAIN and self._lock.is_locked

    def deliver(self, conversation: str) -> None:
        if conversation == MAIN and not self._lock.is_locked and self._has_work():
            with suppress(Timeout):
                self._lock.acquire(blocking=False)
                self._app.turns.recover()
                self.refresh()

    def refresh(self) -> None:
        if self._lock.is_locked and not self._has_work():
            self._lock.release()

    def _has_work(self) -> bool:
        turns = self._app.services.log.open_turns(MAIN)
        running = self._app.turns.running
        return any(turn.state is TurnState.RUNNING or turn.id in running for turn in turns)


def _choices(message: Outgoing | None) -> list[dict[str, str]]:
    return [button for button in message.buttons if button["handler"]] if message else []


async def _in_daemon(read: Callable[[str], str], prompt: str) -> str | None:
    # Not the loop's executor, which at exit would wait for a line that may never come.
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str | None]()

    def wait() -> None:
        line = None
        with suppress(EOFError):
            line = read(prompt)
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(lines.put_nowait, line)

    threading.Thread(target=wait, daemon=True).start()
    return await lines.get()
