"""Deciding what in the inbox is handled next.

A conversation has one turn in the foreground at a time. Taps and urgent commands go around it.
"""

from dataclasses import replace
from itertools import takewhile

from sqlalchemy import func, select

from localgem.agent.controls import Controls
from localgem.agent.failures import DOWNLOAD
from localgem.agent.intake import LATE
from localgem.agent.turns import Turns
from localgem.language import is_typed, tr_later
from localgem.services import Services
from localgem.store.inbox import Incoming, Pending
from localgem.store.preferences import APP_LANGUAGE
from localgem.store.tables import Call, Item, Kind, Origin, Received, Turn, TurnState, now

MOST_MESSAGES = 20
STOP = tr_later("stop|halt")


class Dispatcher:
    def __init__(self, services: Services, turns: Turns, controls: Controls) -> None:
        self._services, self._inbox, self._db = services, services.inbox, services.db
        self._turns, self._controls, self._tasks = turns, controls, services.tasks
        # Inbox rows whose command or tap is being handled, by conversation.
        self._handling: dict[int, str] = {}

    def receive(self, message: Incoming) -> None:
        """Store what a channel brought. Once this returns, the channel may confirm it."""
        if self._inbox.has(message.key):
            return
        self.follow_language(message.language)
        with self._services.language.spoken():
            self._receive(message)

    def follow_language(self, tag: str) -> None:
        services = self._services
        if tag and tag != services.preferences.shared.get(APP_LANGUAGE):
            services.preferences.shared.set(APP_LANGUAGE, tag)
            services.language.code = services.preferences.language

    def _receive(self, message: Incoming) -> None:
        # Said as a word, it must not queue behind the very work that it is meant to stop.
        if is_typed(message.text, STOP) and self._is_working(message.conversation):
            message = replace(message, text="/stop")
        typed = "" if self._controls.knows(message) else self._services.questions.take(message)
        if not typed:
            self._inbox.put(message)
            return
        self._inbox.put_key_only(message.key, message.conversation)
        if typed == "secret":
            self._services.channels.of(message.conversation).erase(message)

    def is_busy(self, conversation: str) -> bool:
        return self._is_working(conversation) or bool(self._inbox.pending(conversation))

    def _is_working(self, conversation: str) -> bool:
        return any(one.turn.conversation == conversation for one in self._turns.running.values())

    def advance(self, conversation: str) -> None:
        if self._services.channels.owns(conversation):
            with self._services.household.serving(conversation):
                self._advance(conversation)

    def _advance(self, conversation: str) -> None:
        queue = []
        for pending in self._inbox.pending(conversation):
            if pending.message.job:
                self._start_job(pending)
            elif self._controls.is_urgent(pending.message):
                self._handle(pending)
            else:
                queue.append(pending)
        if not queue or conversation in self._handling.values():
            return
        if not queue[0].message.command:
            self._start_turn(list(takewhile(lambda pending: not pending.message.command, queue)))
        elif not self._turns.foreground(conversation):
            self._handle(queue[0])

    def _handle(self, pending: Pending) -> None:
        row = pending.row

        async def handle() -> None:
            try:
                await self._controls.handle(pending)
            finally:
                del self._handling[row.id]
            self._inbox.ready.add(row.conversation)

        if row.id not in self._handling:
            self._handling[row.id] = row.conversation
            self._tasks.spawn(handle())

    def _start_job(self, pending: Pending) -> None:
        job = pending.message
        with self._db.transaction():
            turn = self._services.log.begin(
                job.conversation,
                Origin.JOB,
                title=job.job,
                source=job.key,
                background=True,
                skill=job.skill,
            )
            self._inbox.claim([pending], turn.id)
            if job.call:
                self._db.change(turn, route="direct")
                call = Call(conversation=job.conversation, turn_id=turn.id, **job.call)
                call.tainted = False
                self._db.add(call)
        self._turns.start(turn, committed=True)

    def _start_turn(self, batch: list[Pending]) -> None:
        """Begin a turn, or add to one that has shown and done nothing yet."""
        conversation, last = batch[0].row.conversation, batch[-1]
        # A longer wait means that the clock has gone back since.
        if 0 < (wait := last.row.at + last.message.settle - now()) <= last.message.settle:
            self._tasks.soon(self._inbox.ready.add, conversation, delay=wait)
            return
        running = self._turns.foreground(conversation)
        if running and (running.activity.committed or running.task.done()):
            return
        turn = running.turn if running else self._unanswered(conversation)
        room = MOST_MESSAGES - (self._size(turn) if turn else 0)
        if running and room <= 0:
            return
        if room <= 0:
            turn, room = None, MOST_MESSAGES
        batch = batch[:room]
        first = batch[0].message
        late = not first.edited and now() - first.sent_at > LATE
        with self._db.transaction():
            turn = turn or self._services.log.begin(conversation, source=first.source, late=late)
            if turn.state is TurnState.HELD:
                late = turn.late or now() - turn.asked_at > LATE
                fresh = {"held_for": "", "background": False, "late": late}
                self._services.log.move(turn, TurnState.RUNNING, **fresh)
            self._inbox.claim(batch, turn.id)
        if not (running and running.reading):
            self._turns.start(turn)

    def _unanswered(self, conversation: str) -> Turn | None:
        """The last turn, if it is still waiting for Gemini's first word."""
        log = self._services.log
        turn = log.last_turn(conversation)
        if turn is None or turn.state is not TurnState.HELD or turn.origin is not Origin.OWNER:
            return None
        # Behind a file that never comes, no later message would be answered.
        if turn.held_for == DOWNLOAD:
            return None
        begun = self._db.first(select(Item.id).filter_by(turn_id=turn.id, kind=Kind.MODEL))
        return None if begun or turn.id < log.conversation(conversation).starts_at else turn

    def _size(self, turn: Turn) -> int:
        read = select(func.count(Item.message_id.distinct())).filter_by(turn_id=turn.id)
        unread = select(func.count(Received.id)).filter_by(handled=False, turn_id=turn.id)
        return (self._db.first(read) or 0) + (self._db.first(unread) or 0)
