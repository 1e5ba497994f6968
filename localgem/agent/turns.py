"""The one turn engine, for chat, jobs and Live: run, paused for a tap, resumed and stopped."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from localgem.agent import failures, groups, steering
from localgem.agent.activity import Activity
from localgem.agent.intake import LATE, Intake
from localgem.agent.orchestrator import OneCall, Orchestrator
from localgem.errors import DISK_FULL, is_storage_failure
from localgem.formatting import DAY, shorten
from localgem.language import tr, tr_later
from localgem.markup import escape
from localgem.registry.gate import Gate
from localgem.services import Services
from localgem.store.tables import Call, CallState, Kind, Origin, Turn, TurnState, now

BACKGROUND_AFTER = 20
MOST_ATTEMPTS = 3
STOP_GRACE = 1.5
UNANSWERED_CARD = 7 * DAY
CALL_ENDED = tr_later("The call ended before this was finished.")


class Responder(Protocol):
    """The model's side of a turn."""

    async def respond(self, calls: Sequence[Call]) -> bool:
        """Take the calls so far, which have all ended. Log more, or end the turn and say so."""


@dataclass
class RunningTurn:
    """A turn that this process is working on."""

    turn: Turn
    activity: Activity
    task: asyncio.Task[None] = field(init=False)
    reading: bool = True


class Turns:
    def __init__(self, services: Services, gate: Gate) -> None:
        self._services, self._db, self._log, self._gate = services, services.db, services.log, gate
        self._intake = Intake(services, gate)
        self.running: dict[int, RunningTurn] = {}
        # For turns whose model is not the chat's, kept while they wait for a tap.
        self._responders: dict[int, Responder] = {}

    def foreground(self, conversation: str) -> RunningTurn | None:
        here = (one for one in self.running.values() if one.turn.conversation == conversation)
        return next((one for one in here if not self._log.in_background(one.turn.id)), None)

    def start(
        self, turn: Turn, *, committed: bool = False, responder: Responder | None = None
    ) -> None:
        """Work on a turn from where its log ends, in place of any work on it so far."""
        if earlier := self.running.get(turn.id):
            earlier.task.cancel()
        if responder:
            self._responders[turn.id] = responder
        running = self.running[turn.id] = RunningTurn(turn, Activity(self._services, turn))
        running.activity.committed = committed
        with self._services.household.serving(turn.conversation):
            running.task = self._services.tasks.spawn(self._run(running))
        running.task.add_done_callback(lambda _: self._release(running))

    def resume(self, turn: Turn) -> None:
        if turn.id in self.running and not self.running[turn.id].task.done():
            return
        late = turn.late or now() - turn.asked_at > LATE
        moved = self._log.move(turn, TurnState.RUNNING, late=late, retry_at=None, failure="")
        # Another process's turn is taken up by that process's `recover`.
        if moved and self._services.channels.owns(turn.conversation):
            self.start(turn, committed=True)

    def resume_held(self, *, only_untimed: bool = False) -> None:
        """Try every kept request now, because something that held them has changed."""
        for turn in self._log.open_turns():
            if turn.state is TurnState.HELD and not (only_untimed and turn.retry_at):
                self.resume(turn)

    def recover(self) -> float | None:
        """Take up what a crash left and what has waited long enough. Returns when to look again."""
        for running in self.running.values():
            if self._log.state(running.turn.id) is TurnState.STOPPED:
                running.task.cancel()
        still_open, owns = self._log.open_turns(), self._services.channels.owns
        kept = self._responders.keys() & {turn.id for turn in still_open}
        self._responders = {number: self._responders[number] for number in kept}
        ours = (t for t in still_open if owns(t.conversation) or owns(t.mirror))
        turns = [t for t in ours if t.id not in self.running]
        for turn in turns:
            with self._services.household.serving(turn.conversation):
                self._take_up(turn)
        return min((t.retry_at for t in turns if t.retry_at and t.retry_at > now()), default=None)

    async def stop(self, turns: Sequence[Turn], why: str = "", *, report: bool = True) -> None:
        """End these turns with their model calls and child processes."""
        with self._db.transaction():
            # At once, so that nothing more of theirs can begin during the wait below.
            turns = [turn for turn in turns if self._log.move(turn, TurnState.STOPPED)]
            for turn in turns:
                self._gate.cards.withdraw(turn)
        if tasks := [self.running[turn.id].task for turn in turns if turn.id in self.running]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=STOP_GRACE)
        for turn in turns:
            stopped = (
                tr("Stopped “{title}”.", title=escape(turn.title)) if turn.title else tr("Stopped.")
            )
            # What was cut short may or may not have happened, which must always be said.
            cut = any(call.state is CallState.RUNNING for call in self._log.calls(turn.id))
            self.end(turn, TurnState.STOPPED, f"⏹ {tr(why) or stopped}" * (report or cut))

    def end(self, turn: Turn, state: TurnState, notice: str = "") -> None:
        failures.end(self._services, self._gate, turn, state, notice)

    def shut_down(self) -> None:
        """An orderly exit is no strike against the turns that it interrupts."""
        for running in self.running.values():
            self._db.change(running.turn, attempts=0)

    def _take_up(self, turn: Turn) -> None:
        if turn.route == "live" and turn.id not in self._responders:
            self.end(turn, TurnState.STOPPED, f"⏹ {tr(CALL_ENDED)}")
        elif turn.state is TurnState.RUNNING and turn.attempts >= MOST_ATTEMPTS:
            notice = tr(
                "I've set {request} aside: LocalGem went down each time it tried.",
                request=self._named(turn),
            )
            self.end(turn, TurnState.SET_ASIDE, f"❌ {notice}")
        elif turn.state is TurnState.RUNNING:
            self._db.change(turn, attempts=turn.attempts + 1)
            self.resume(turn)
        elif turn.state is TurnState.WAITING and now() - turn.active_at > UNANSWERED_CARD:
            notice = tr(
                "⌛ I've dropped {request}, which waited a week for your tap. Ask again if you "
                "still want it.",
                request=self._named(turn),
            )
            self.end(turn, TurnState.STOPPED, notice)
        elif turn.state is TurnState.HELD and _is_due(turn):
            self.resume(turn)

    async def _run(self, running: RunningTurn) -> None:
        turn, tasks = running.turn, self._services.tasks
        if turn.origin is Origin.OWNER and not turn.background:
            running.activity.start()
        loop = asyncio.get_running_loop()
        slow = loop.call_later(BACKGROUND_AFTER, tasks.soon, self._slow, running)
        try:
            with self._services.steering.reading(turn.conversation):
                await self._intake.read(turn)
                running.reading = False
                steered = await self._steer(running)
            if not steered:
                await self._go_round(turn, self._responder(running))
        except Exception as error:  # noqa: BLE001 - the owner is told, whatever it was
            running.activity.committed = True
            if is_storage_failure(error):
                # It is still running in the log, so `recover` takes it up when there is room.
                self._services.channels.alert(DISK_FULL)
                self._db.change(turn, attempts=0)
            elif groups.is_private_trouble(turn, error):
                groups.move(self._services, self._gate, turn)
            else:
                await failures.handle(self._services, self._gate, turn, error)
        finally:
            slow.cancel()
            running.activity.stop()

    async def _steer(self, running: RunningTurn) -> bool:
        """Says whether the turn was only a word to a task that is under way."""
        turn, services = running.turn, self._services
        if not (
            meant := await steering.sort(services, self._gate.context("chat", turn=turn), turn)
        ):
            return False
        running.activity.committed = True
        answered = steering.pass_on(services, turn, meant)
        await self.stop(
            [self._log.turn(one.turn_id) for one, *_ in meant if one.stopped and one.turn_id]
        )
        return answered and self._log.move(turn, TurnState.DONE)

    async def _go_round(self, turn: Turn, responder: Responder | None) -> None:
        if responder is None:
            self.end(turn, TurnState.STOPPED, f"⏹ {tr(CALL_ENDED)}")
            return
        while True:
            if turn.skill and self._services.permissions.level(turn.skill) == "off":
                self.end(turn, TurnState.STOPPED)
                return
            self._services.channels.refresh()
            calls = self._log.calls(turn.id)
            if not await self._gate.settle(turn, [call for call in calls if not call.parent_id]):
                self._log.move(turn, TurnState.WAITING)
                return
            if await responder.respond(self._log.calls(turn.id) if calls else []):
                return

    def _responder(self, running: RunningTurn) -> Responder | None:
        turn = running.turn
        if turn.route == "live":
            return self._responders.get(turn.id)
        if turn.route == "direct":
            return OneCall(self._services, self._gate, turn)
        chat = groups.GroupOrchestrator if groups.is_request(turn) else Orchestrator
        return chat(self._services, self._gate, turn, running.activity)

    def _named(self, turn: Turn) -> str:
        """Each message of a turn, read or not."""
        items, unread = (
            self._log.items(turn.id),
            self._services.inbox.pending(turn.conversation, turn.id),
        )
        names = [i.name or i.text for i in items if i.message_id and i.kind is not Kind.RECALL]
        for message in (pending.message for pending in unread):
            names.append(message.upload.name if message.upload else message.text or message.outside)
        quoted = [f"“{escape(shorten(name))}”" for name in filter(None, names or [turn.title])]
        return ", ".join(quoted) or tr("one of your messages")

    def _slow(self, running: RunningTurn) -> None:
        turn = running.turn
        if running.task.done() or self._log.in_background(turn.id):
            return
        self._gate.context(turn=turn).to_background()
        if not running.activity.drafting:
            notice = tr("⏳ I'm still on it. You can keep chatting, and /stop ends it.")
            self._services.outbox.post(turn.conversation, notice, silent=True)

    def _release(self, running: RunningTurn) -> None:
        if self.running.get(running.turn.id) is running:
            del self.running[running.turn.id]
            self._services.inbox.ready.add(running.turn.conversation)
            self._services.channels.refresh()


def _is_due(turn: Turn) -> bool:
    """Its time has come, or the clock has gone back since that was set."""
    return turn.retry_at is not None and not turn.active_at <= now() < turn.retry_at
