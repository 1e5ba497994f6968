"""Questions that a running action puts to the owner, such as a password for a locked file.

Unlike approvals these wait in memory, because the action that asks lives there too.
"""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from localgem.errors import Problem
from localgem.formatting import HOUR, MINUTE, duration
from localgem.language import is_typed, tr, tr_later
from localgem.store.inbox import Incoming
from localgem.store.outbox import Button, Enclosure, Outbox
from localgem.store.preferences import Preferences
from localgem.store.tables import now

CANCEL = tr_later("Cancel")
# Translators: what people type instead of tapping Cancel. `|` parts synonyms.
GIVING_UP = tr_later("cancel|never mind|forget it")
# A secret sent after its question closed is still a secret.
LATE_SECRETS = HOUR
TOO_LATE = tr_later(
    "I had asked for a password or code, but that task has ended, so I discarded your "
    "message unread. If it was something else, send it again."
)
OUT_OF_TURN = tr_later(
    "That may have held a password, so I discarded it unread. Type or paste each answer when I "
    "ask for it, or send /stop to talk about something else."
)


@dataclass(frozen=True)
class Question:
    """With `typed`, the owner's next message answers it, and is neither stored nor sent on."""

    text: str
    # They are shown translated, and the answer is one of them as given.
    choices: Sequence[str] = ()
    typed: Literal["", "text", "secret"] = ""
    file: Enclosure | None = None
    timeout: float = 15 * MINUTE
    # For one that a menu asked, which people walk away from: the next question cancels it.
    gives_way: bool = False


@dataclass(frozen=True)
class Answer:
    choice: str = ""
    typed: str = ""


@dataclass(frozen=True)
class Open:
    conversation: str
    question: Question
    answer: asyncio.Future[Answer]


class Questions:
    def __init__(self, outbox: Outbox, preferences: Preferences) -> None:
        self._outbox, self._preferences = outbox, preferences
        self._open: dict[str, Open] = {}
        self._floors: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._private: set[str] = set()

    @contextmanager
    def in_private(self, conversation: str) -> Iterator[None]:
        """For a run of questions: a secret may go to the wrong one, or come out of turn."""
        if conversation in self._private:
            raise Problem(
                tr("We are in the middle of connecting something. Finish that, or /stop.")
            )
        self._private.add(conversation)
        try:
            yield
        finally:
            self._private.remove(conversation)

    async def ask(self, conversation: str, question: Question) -> Answer:
        """Wait for the answer. Cancel, or no answer in time, raises `Problem`."""
        # One at a time, or a password meant for one question could go to another.
        if (earlier := self.waiting(conversation)) and earlier.question.gives_way:
            earlier.answer.set_result(Answer(choice=CANCEL))
        elif earlier:
            self._outbox.post(conversation, tr("👆 First answer or cancel my question above."))
        async with self._floors[conversation]:
            return await self._ask(conversation, question)

    async def _ask(self, conversation: str, question: Question) -> Answer:
        slot = f"question:{secrets.token_hex(6)}"
        asked = Open(conversation, question, asyncio.get_running_loop().create_future())
        buttons = [
            Button(tr(label), "answer", (slot, label)) for label in (*question.choices, CANCEL)
        ]
        if question.typed == "secret":
            self._expect_secret(conversation, now() + question.timeout + LATE_SECRETS)
        self._open[slot] = asked
        self._outbox.post(
            conversation,
            question.text,
            buttons=buttons,
            file=question.file,
            slot=slot,
            tainted=True,
        )
        ending = tr("No longer waiting.")
        try:
            answer = await asyncio.wait_for(asked.answer, question.timeout)
            ending = (
                tr("Cancelled.")
                if answer.choice == CANCEL
                else tr(answer.choice) or tr("Answered.")
            )
        except TimeoutError as error:
            raise Problem(
                tr("The owner did not answer in {duration}.", duration=duration(question.timeout))
            ) from error
        finally:
            del self._open[slot]
            self._outbox.post(conversation, f"{question.text}\n\n**{ending}**", slot=slot)
        if question.typed == "secret":
            self._expect_secret(conversation, None)
        if answer.choice == CANCEL:
            raise Problem(tr("The owner cancelled this."))
        return answer

    def choose(self, slot: str, choice: str) -> bool:
        asked = self._open.get(slot)
        if asked is None or asked.answer.done():
            return False
        asked.answer.set_result(Answer(choice=choice))
        return True

    @property
    def asking(self) -> set[str]:
        """The conversations with an open question, or between two of a run."""
        return self._private | {asked.conversation for asked in self._open.values()}

    def waiting(self, conversation: str) -> Open | None:
        unanswered = (asked for asked in self._open.values() if not asked.answer.done())
        return next((asked for asked in unanswered if asked.conversation == conversation), None)

    def take(self, message: Incoming) -> Literal["", "text", "secret"]:
        """Use a message as a typed answer if one is expected, and say which kind it was."""
        typed = message.text and not message.upload
        if message.edited or message.job:
            return ""
        asked, private = self.waiting(message.conversation), message.conversation in self._private
        if typed and asked and any(is_typed(message.text, word) for word in (CANCEL, GIVING_UP)):
            asked.answer.set_result(Answer(choice=CANCEL))
            return "text"
        if typed and asked and asked.question.typed:
            asked.answer.set_result(Answer(typed=message.text))
            return "secret" if private else asked.question.typed
        if private and (message.text or message.forwarded):
            self._outbox.post(message.conversation, tr(OUT_OF_TURN))
            return "secret"
        if not typed or self._preferences.get(f"secret:{message.conversation}", 0) < now():
            return ""
        self._expect_secret(message.conversation, None)
        self._outbox.post(message.conversation, tr(TOO_LATE))
        return "secret"

    def _expect_secret(self, conversation: str, until: float | None) -> None:
        self._preferences.set(f"secret:{conversation}", until)
