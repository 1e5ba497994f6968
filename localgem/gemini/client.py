"""The one way to call the model: masked, within the budget, and retried with judgement."""

import logging
from asyncio import sleep
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from localgem.formatting import HOUR, duration
from localgem.gemini.budget import Budget
from localgem.gemini.failures import QUOTA_TROUBLES, GeminiFailure, Trouble
from localgem.gemini.models import DEFAULTS, TEXT_ROLES, Role, price
from localgem.gemini.steps import GROUNDING, UNSIGNED_THOUGHT, Reply, estimate_tokens, unsigned
from localgem.gemini.transport import Transport
from localgem.gemini.vault import Vault
from localgem.language import tr
from localgem.settings import Settings
from localgem.store.database import Database
from localgem.store.preferences import Preferences
from localgem.store.tables import Json, now

logger = logging.getLogger(__name__)

Listener = Callable[[str], None]

# The pause before each further attempt.
RETRIES = {
    Trouble.OFFLINE: (0.5, 2),
    Trouble.CUT: (0, 1),
    Trouble.OVERLOADED: (0.5, 2),
    Trouble.RATE_LIMIT: (5, 30),
    Trouble.LIMITED: (5, 30),
    Trouble.MALFORMED: (0, 0),
    Trouble.EMPTY: (0,),
    Trouble.UNKNOWN: (0,),
}
LONGEST_PAUSE = 90
NOTICED_PAUSE = 5
MODEL_TROUBLES = (*QUOTA_TROUBLES, Trouble.OVERLOADED)
# Gemini bills these although they bring no answer.
BILLED_TROUBLES = (Trouble.CUT, Trouble.MALFORMED, Trouble.RECITATION, Trouble.UNKNOWN)
DEADLINE = 300
# How long a text model may be silent. A turn that met this gets longer, in case it needs to.
PATIENCE, SECOND_PATIENCE = 55, 180
FEWEST_OUTPUT_TOKENS = 512
MOST_SEARCHES = 10


@dataclass(frozen=True)
class Request:
    """`purpose` is the kind of work, as /usage shows it."""

    purpose: str
    steps: Sequence[Json]
    role: Role = "main"
    system: str = ""
    tools: Sequence[Json] = ()
    config: Json = field(default_factory=dict)
    response_format: Json | None = None
    max_output_tokens: int = 32_768
    # For output that is priced by the image or by the second instead of by the token.
    fixed_price: float | None = None
    # Input that the request only points to, as in the Files API.
    uploaded_tokens: int = 0
    # Off where the owner approved a price, since a second attempt could be billed as well.
    retry: bool = True
    # A longer one marks slow work, which may be silent throughout, as media models may.
    deadline: float = DEADLINE
    turn_id: int | None = None

    @property
    def grounded(self) -> bool:
        return any(tool["type"] in GROUNDING for tool in self.tools)


class Gemini:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        preferences: Preferences,
        transport: Transport,
        budget: Budget,
    ) -> None:
        self._settings, self.preferences, self.transport = settings, preferences, transport
        self.budget = budget
        self.vault = Vault(db, preferences, settings)
        self._slow_turns: set[int] = set()
        # Hashes, so that a history which was refused once goes right from then on.
        self._refused_signatures: set[int] = set()

    @property
    def payer(self) -> Budget:
        """The budget that a call is charged to."""
        return self.budget

    def model(self, role: Role) -> str:
        configured = self._settings.get(f"LOCALGEM_MODEL_{role.upper()}", DEFAULTS[role])
        return str(self.preferences.get(f"model:{role}") or configured)

    def choose(self, role: Role, model: str) -> None:
        self.preferences.set(f"model:{role}", model)
        self.preferences.set(f"resting:{model}", None)

    def rest_left(self, name: str) -> float:
        """Seconds until a model, or grounding, is worth trying again."""
        left: float = self.preferences.get(f"resting:{name}", 0) - now()
        # No limit lasts much over a day, so a later end was set while the clock was ahead.
        return left if 0 < left <= 26 * HOUR else 0

    async def generate(
        self,
        request: Request,
        *,
        on_text: Listener | None = None,
        notify: Listener = logger.info,
    ) -> Reply:
        """Get a usable reply, from the lite model if the usual one cannot serve.

        `on_text` gets the whole text so far, and `notify` what the owner should know meanwhile.
        """
        model = self.model(request.role)
        rest = self.rest_left(model)
        if rest and self._spare(request, model):
            return await self._stand_in(request, rest, on_text, notify)
        try:
            return await self._persist(request, model, on_text, notify)
        except GeminiFailure as failure:
            if failure.trouble not in MODEL_TROUBLES or not self._spare(request, model):
                raise
            rest = failure.wait or 120
            reply = await self._stand_in(request, rest, on_text, notify)
            self.preferences.set(f"resting:{model}", now() + rest)
            notify(
                tr(
                    "{failure} I'm using {model} for the next {duration}.",
                    failure=failure,
                    model=self.model("lite"),
                    duration=duration(rest),
                )
            )
            return reply

    async def _stand_in(
        self, request: Request, rest: float, on_text: Listener | None, notify: Listener
    ) -> Reply:
        """Ask the lite model, while the usual one has `rest` seconds to wait."""
        try:
            return await self._persist(request, self.model("lite"), on_text, notify)
        except GeminiFailure as failure:
            if failure.trouble in MODEL_TROUBLES and failure.wait:
                failure.wait = min(failure.wait, rest)
            raise

    def _spare(self, request: Request, model: str) -> bool:
        cheaper = price(self.model("lite")) < price(model)
        return cheaper and request.role in TEXT_ROLES and not request.grounded

    async def _persist(
        self, request: Request, model: str, on_text: Listener | None, notify: Listener
    ) -> Reply:
        seen: Counter[Trouble] = Counter()
        while True:
            try:
                return await self._attempt(request, model, on_text)
            except GeminiFailure as failure:
                trouble = failure.trouble
                logger.info("%s failed: %s", model, failure)
                seen[trouble] += 1
                if trouble is Trouble.SIGNATURE:
                    if seen[trouble] > 1:
                        raise GeminiFailure(
                            Trouble.REJECTED, model, detail=failure.detail
                        ) from None
                    request = self._without_signatures(request)
                    continue
                if trouble is Trouble.DAILY_QUOTA:
                    failure.wait = _quota_wait(failure.wait)
                elif trouble is Trouble.BILLING:
                    failure.wait = 6 * HOUR
                elif trouble is Trouble.SILENT and request.turn_id:
                    self._slow_turns.add(request.turn_id)
                pauses = RETRIES.get(trouble, ())[seen[trouble] - 1 :] if request.retry else ()
                # A key with no grounding is refused with a bare 429, which waiting never cures.
                if not pauses or (request.grounded and trouble in QUOTA_TROUBLES):
                    raise
                pause = failure.wait or pauses[0]
                # Nobody is kept waiting while the lite model could answer.
                if pause >= (NOTICED_PAUSE if self._spare(request, model) else LONGEST_PAUSE):
                    raise
                if pause >= NOTICED_PAUSE and seen[trouble] == 1:
                    notify(
                        tr(
                            "{failure} I'll go on in {duration}.",
                            failure=failure,
                            duration=duration(pause),
                        )
                    )
            await sleep(pause)

    def _without_signatures(self, request: Request) -> Request:
        signed = (step for step in request.steps if step["type"] == "thought")
        self._refused_signatures.update(hash(step.get("signature")) for step in signed)
        return replace(request, steps=list(unsigned(request.steps)))

    async def _attempt(self, request: Request, model: str, on_text: Listener | None) -> Reply:
        body = self._body(request, model)
        await self.transport.connection()
        rate, fixed = price(model), request.fixed_price
        if fixed is None:
            least = rate.dollars(estimate_tokens(body) + request.uploaded_tokens)
            searching = self.payer.search_cost(MOST_SEARCHES if request.grounded else 0)
            # Near the cap, a shorter answer is better than none.
            room = (self.payer.left() - least - searching) / rate.dollars(0, 1)
            tokens = max(FEWEST_OUTPUT_TOKENS, min(request.max_output_tokens, int(room)))
            body["generation_config"]["max_output_tokens"] = tokens
            most = least + searching + rate.dollars(0, tokens)
        else:
            least = most = fixed
        reply, patience = Reply(), self._patience(request)
        with self.payer.charging(
            request.purpose, model, least=least, most=most, turn_id=request.turn_id
        ) as charge:
            try:
                await self.transport.stream(
                    body, reply, on_text, deadline=request.deadline, patience=patience
                )
            except GeminiFailure as failure:
                stalled = failure.trouble is Trouble.SILENT and reply.begun
                if not (reply.steps or stalled or failure.trouble in BILLED_TROUBLES):
                    least = 0
                raise
            finally:
                self.payer.settle(charge, _cost(request, reply, model, least), len(reply.searches))
        reply.dollars = charge.dollars
        _check(reply, model)
        return reply

    def _patience(self, request: Request) -> float:
        if request.role not in TEXT_ROLES or request.deadline > DEADLINE:
            return request.deadline
        return SECOND_PATIENCE if request.turn_id in self._slow_turns else PATIENCE

    def _body(self, request: Request, model: str) -> Json:
        thinking = {"thinking_level": "low"} if request.role in TEXT_ROLES else {}
        history = [
            UNSIGNED_THOUGHT if hash(step.get("signature", 0)) in self._refused_signatures else step
            for step in request.steps
        ]
        prose = {"input": history, "system_instruction": request.system}
        optional = {"tools": list(request.tools), "response_format": request.response_format}
        body = {
            key: value for key, value in (self.vault.hide_in(prose) | optional).items() if value
        }
        return body | {"model": model, "generation_config": thinking | request.config}


def _check(reply: Reply, model: str) -> None:
    """Raise unless the reply holds something to show or to do."""
    cut_short = reply.status in ("incomplete", "requires_continuation", "budget_exceeded")
    if cut_short and (reply.calls or not reply.text):
        raise GeminiFailure(Trouble.TRUNCATED, model)
    if not cut_short and reply.status not in ("completed", "requires_action"):
        raise GeminiFailure(Trouble.UNKNOWN, model, detail=reply.status)
    if not reply.blocks and not reply.calls:
        raise GeminiFailure(Trouble.EMPTY, model)


def _cost(request: Request, reply: Reply, model: str, least: float) -> float:
    """By Gemini's own count, or else `least` and an estimate of what had been written."""
    if request.fixed_price is not None:
        made = any(block["type"] == request.role for block in reply.blocks)
        # One that broke off may have been made all the same.
        if made or not (reply.status or reply.error):
            return least
        least = 0
    read, written, cached = (
        sum(reply.usage.get(f"total_{kind}_tokens") or 0 for kind in kinds)
        for kinds in (("input", "tool_use"), ("output", "thought"), ("cached",))
    )
    counted = price(model).dollars(read, written, min(cached, read))
    if reply.status and reply.usage:
        return counted
    written = min(reply.written_tokens, request.max_output_tokens)
    return max(counted, least + price(model).dollars(0, written))


def _quota_wait(stated: float | None) -> float:
    """A daily limit may state a wait of seconds; it really ends at midnight in California."""
    if stated and stated > HOUR:
        return stated
    tomorrow = datetime.now(ZoneInfo("America/Los_Angeles")) + timedelta(days=1)
    return tomorrow.replace(hour=0, minute=1, second=0).timestamp() - now()
