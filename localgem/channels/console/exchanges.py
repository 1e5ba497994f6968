"""A call's exchanges. Each is a turn of the turn engine, with Gemini Live as its model."""

import asyncio
import re
import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from localgem.agent import claims
from localgem.agent.history import PAGE
from localgem.agent.orchestrator import call_row, reason_to_stop
from localgem.agent.turns import CALL_ENDED
from localgem.channels.console.channel import LIVE, Console
from localgem.errors import Problem
from localgem.formatting import shorten
from localgem.gemini.live import LiveSession, ToolCall
from localgem.host.media import as_jpeg
from localgem.language import english, tr
from localgem.skill import Effect
from localgem.store.tables import (
    OPEN_CALLS,
    OPEN_TURNS,
    SUCCEEDED,
    Call,
    CallState,
    Card,
    Json,
    Kind,
    Turn,
    TurnState,
    now,
)
from localgem.tasks import invoke

# The model often says “one moment”, ends its reply, and only then makes its call.
AFTERTHOUGHT = 2
MOST_PICTURES, LONGEST_SIDE = 4, 1600
STOPPED = "The owner stopped this task. Wait until they speak."


@dataclass
class Exchange:
    """A `Responder` that hands outcomes to the model, and then waits for its next calls."""

    turn: Turn
    hand_over: Callable[["Exchange", Sequence[Call]], Awaitable[None]]
    # The calls whose outcome the model has yet to hear, by their rows' ids.
    owed: dict[int, ToolCall] = field(default_factory=dict)
    # The turns of the reads that ran beside its own work.
    asides: list[int] = field(default_factory=list)
    # Calls of earlier exchanges that this one's words may report on.
    inherited: list[Call] = field(default_factory=list)
    asked: bool = False
    answered: bool = False
    quiet_since: float | None = None
    finished: bool = False
    woken: asyncio.Event = field(default_factory=asyncio.Event)

    async def respond(self, calls: Sequence[Call]) -> bool:
        await self.hand_over(self, calls)
        while not (self.owed or self.finished):
            self.woken.clear()
            await self.woken.wait()
        return self.finished


class Exchanges:
    def __init__(
        self,
        console: Console,
        chat: str,
        session: LiveSession,
        show: Callable[[Json], None],
        shared_screen: Callable[[], Awaitable[bytes | None]],
    ) -> None:
        self._console, self._chat, self._session, self._show = console, chat, session, show
        self._shared_screen, self._gate = shared_screen, console.app.gate
        self._services, self._log = console.services, console.services.log
        # Whether the model has seen outside content. It stays so for the rest of the call.
        self.tainted = False
        self.current: Exchange | None = None
        self._open: dict[int, Exchange] = {}
        # Each side's line so far, with its id on the page. The two arrive in any order.
        self._lines: dict[Kind, tuple[str, str]] = {}
        # Calls that the model has not claimed yet, each with the last turn as it ended.
        self._unclaimed: dict[Call, int] = {}
        self._last_turn = 0
        self._stopped = False

    @property
    def busy(self) -> bool:
        return any(exchange.owed for exchange in self._open.values())

    def add_words(self, words: str, *, owners: bool) -> None:
        if owners and self.current and self.current.answered:
            self._leave()
        self._stopped &= not owners
        exchange = self.current = self.current or self._begin()
        exchange.quiet_since, exchange.asked = None, exchange.asked or owners
        exchange.answered |= exchange.asked and not owners
        kind = Kind.SPOKEN if owners else Kind.MODEL
        line, text = self._lines.get(kind) or (secrets.token_hex(4), "")
        self._lines[kind] = line, (text := text + words)
        self._show({"line": line, "owners": owners, "text": text.strip()})

    def end_reply(self, *, resumes: bool = False) -> None:
        """One that `resumes` after a drop still rests on the owner's words, so its turn waits."""
        if exchange := self.current:
            self._write(exchange)
            exchange.answered = True
            exchange.quiet_since = None if exchange.owed or resumes else now()

    def end_if_quiet(self) -> None:
        if self.current and now() - (self.current.quiet_since or now()) > AFTERTHOUGHT:
            self._leave()

    def add_calls(self, asked: Sequence[ToolCall], refusal: str = "") -> None:
        """Log the calls, which the engine then takes in order."""
        self.review()
        db, log = self._services.db, self._log
        exchange = self.current = self.current or self._begin()
        self._write(exchange)
        exchange.answered, exchange.quiet_since = exchange.answered or exchange.asked, None
        so_far = [call for n in (exchange.turn.id, *exchange.asides) for call in log.calls(n)]
        refusal = STOPPED if self._stopped else refusal or reason_to_stop(so_far)
        if exchange.owed and not refusal and all(map(self._only_reads, asked)):
            # A read needs none of the turn's words or grants, so it need not wait for its work.
            aside = self._begin(exchange.turn.title)
            exchange.asides.append(aside.turn.id)
            exchange = aside
        with db.transaction():
            item = log.append(exchange.turn, Kind.MODEL, "", tainted=self.tainted)
            for one in asked:
                call = db.add(call_row(exchange.turn, item, one.name, one.arguments))
                exchange.owed[call.id] = one
                if refusal:
                    db.change(call, state=CallState.CANCELLED, result=refusal)
                    self._answer(exchange, call)
        exchange.woken.set()

    def cancel(self, ids: Sequence[str]) -> None:
        """Drop those calls that have not begun. One that has is left to finish."""
        db = self._services.db
        for exchange in self._open.values():
            for call in self._log.calls(exchange.turn.id):
                if call.id not in exchange.owed or exchange.owed[call.id].id not in ids:
                    continue
                card = db.get(Card, call.card_id) if call.card_id else None
                if card and not card.decision:
                    self._gate.cards.decide(card, "withdrawn")
                    self._console.app.turns.resume(exchange.turn)
                elif call.state is CallState.NEW:
                    db.change(call, state=CallState.CANCELLED, result="It was not run.")

    def review(self) -> None:
        """Take note of the turns that were ended from outside, as by Stop."""
        for exchange in list(self._open.values()):
            if (state := self._log.state(exchange.turn.id)) in OPEN_TURNS:
                continue
            if exchange is self.current or exchange.owed:
                self._stopped |= state is TurnState.STOPPED
            if exchange is self.current:
                self._leave()
            for call in self._ended(exchange, self._log.calls(exchange.turn.id)):
                self._answer(exchange, call)
            self._finish_if_over(exchange)

    async def hang_up(self) -> None:
        self._leave()
        await self._console.app.turns.stop([one.turn for one in self._open.values()], CALL_ENDED)
        self.review()

    def _begin(self, title: str = "") -> Exchange:
        turn = self._log.begin(LIVE, route="live", mirror=self._chat, background=True, title=title)
        exchange = self._open[turn.id] = Exchange(turn, self._hand_over)
        self._last_turn = turn.id
        self._console.app.turns.start(turn, committed=True, responder=exchange)
        return exchange

    def _leave(self) -> None:
        """The talk moves on. The exchange's turn stays open until its work is over."""
        if exchange := self.current:
            self._write(exchange)
            self.current = None
            self._finish_if_over(exchange)

    def _only_reads(self, asked: ToolCall) -> bool:
        skill = self._gate.catalogue.find(str(asked.arguments.get("skill_name")))
        action = skill.actions.get(str(asked.arguments.get("action"))) if skill else None
        return action is not None and action.effect is Effect.READ

    def _ended(self, exchange: Exchange, calls: Sequence[Call]) -> list[Call]:
        return [call for call in calls if call.id in exchange.owed and call.state not in OPEN_CALLS]

    async def _hand_over(self, exchange: Exchange, calls: Sequence[Call]) -> None:
        self._gate.receipts.post_due(exchange.turn.id)
        ended, skills = self._ended(exchange, calls), self._gate.catalogue.skills
        on_screen = [name for name, skill in skills.items() if skill.hooks.screenshot]
        acts = [call for call in ended if call.effect == Effect.ACT and call.state in SUCCEEDED]
        last_move = [call for call in acts if call.skill in on_screen][-1:]
        for call in ended:
            try:
                pictures = await self._pictures(exchange.turn, call, moved=call in last_move)
                self._answer(exchange, call, pictures)
            except Problem as problem:
                self._answer(exchange, call, why_not=str(problem))
        self._finish_if_over(exchange)

    async def _pictures(self, turn: Turn, call: Call, *, moved: bool) -> list[bytes]:
        """What a call returned to look at; or after a move on the screen, the screen as it is."""
        media = call.media[:MOST_PICTURES]
        if moved and not media:
            if frame := await self._shared_screen():
                return [frame]
            for screenshot in self._gate.catalogue.skill(call.skill).hooks.screenshot:
                await invoke(screenshot, self._gate.context(call.skill, turn=turn, call=call))
            media = [m for c in self._log.calls(turn.id) if c.parent_id == call.id for m in c.media]
        folder = self._services.blobs.folder
        paths = [folder / one["name"] for one in media if one["mime_type"].startswith("image/")]
        return [await asyncio.to_thread(as_jpeg, path, LONGEST_SIDE) for path in paths]

    def _answer(
        self, exchange: Exchange, call: Call, pictures: Sequence[bytes] = (), why_not: str = ""
    ) -> None:
        outcome = {"outcome": str(call.state)}
        outcome["outside" if call.result_tainted else "result"] = call.result[:PAGE]
        if len(call.result) > PAGE:
            outcome["more"] = f"chat.recall handle=call:{call.id} start={PAGE}"
        if why_not:
            outcome["no picture"] = why_not
        if len(call.media) > len(pictures):
            outcome["not shown"] = f"{len(call.media) - len(pictures)} of its pictures or pages"
        if asked := exchange.owed.pop(call.id, None):
            self.tainted |= call.result_tainted or bool(pictures)
            self._unclaimed[call] = self._last_turn
            self._session.answer(asked, outcome, pictures)

    def _write(self, exchange: Exchange) -> None:
        turn, lines, self._lines = exchange.turn, self._lines, {}
        for kind in (Kind.SPOKEN, Kind.MODEL):
            if kind in lines and (text := self._services.settings.redact(lines[kind][1].strip())):
                self._log.append(turn, kind, text, tainted=self.tainted and kind is Kind.MODEL)
                if kind is Kind.MODEL:
                    self._inherit(exchange, text)
                elif not turn.title:
                    self._services.db.change(turn, title=shorten(text))

    def _inherit(self, exchange: Exchange, said: str) -> None:
        """The report on an action may come in the exchange after it, but only once."""
        request, waiting = self._words(exchange.turn, Kind.SPOKEN), self._unclaimed
        self._unclaimed = {}
        for call, last_turn in waiting.items():
            skill, name = self._gate.catalogue.find(call.skill), f"{call.skill}.{call.action}"
            own = [c for c in skill.claims if name in (c.actions or [name])] if skill else []
            if not any(c.asked and re.search(c.asked, request, re.IGNORECASE) for c in own):
                exchange.inherited.append(call)
            claimed = any(re.search(c.said, said, re.IGNORECASE) for c in own)
            if last_turn >= exchange.turn.id and not claimed:
                self._unclaimed[call] = last_turn

    def _words(self, turn: Turn, kind: Kind) -> str:
        return " ".join(item.text for item in self._log.items(turn.id) if item.kind is kind).strip()

    def _finish_if_over(self, exchange: Exchange) -> None:
        if exchange is self.current or exchange.owed or exchange.finished:
            return
        turn, services = self._open.pop(exchange.turn.id).turn, self._services
        exchange.finished = True
        exchange.woken.set()
        self._gate.receipts.post_all(turn.id)
        self._log.move(turn, TurnState.DONE, active_at=exchange.quiet_since or now())
        # What was spoken cannot be held back, so a false claim is corrected on the page.
        if said := self._words(turn, Kind.MODEL):
            calls = [*exchange.inherited, *self._log.calls(turn.id)]
            for correction in claims.corrections(services, self._gate.catalogue, turn, said, calls):
                services.outbox.post(LIVE, text := "⚠️ " + tr(correction), turn_id=turn.id)
                self._log.append(
                    turn, Kind.NOTE, english(text), tainted=False, label="LocalGem added"
                )
