"""Recording how a call began and ended, for the model and for the owner's receipt."""

import asyncio
import json
import logging
from dataclasses import asdict
from typing import Any

from sqlalchemy import func, select

from localgem.errors import explain
from localgem.household import speaker_of
from localgem.language import english, tr
from localgem.markup import escape
from localgem.registry.planning import CHANGES_NOTHING, Planned, Unplanned
from localgem.registry.policy import Judged
from localgem.registry.receipts import Receipts, can_call, uses_handle
from localgem.services import Services
from localgem.skill import Action, Effect, Fixable, Result
from localgem.store.database import storable
from localgem.store.tables import OPEN_CALLS, Call, CallState, Json

logger = logging.getLogger(__name__)
trace = logging.getLogger("localgem.trace")

LONGEST_RESULT = 2_000_000
INTERRUPTED = (
    "It was interrupted, and may or may not have happened. Check before you repeat it; "
    "if you cannot, ask the owner."
)
SHOWN = "The owner is shown this, with a button that puts it right. Do not repeat it."
ALREADY_WAITING = "Not run: this very action is on a card, and only a tap there approves it."
LAST_RUN = select(func.max(Call.sequence))


def tap_above(title: str) -> str:
    return tr("👆 “{title}” is ready on its card above. Tap Approve there.", title=escape(title))


class Outcomes:
    def __init__(self, services: Services, receipts: Receipts) -> None:
        self._services, self._db, self._receipts = services, services.db, receipts

    def begin(self, judged: Judged) -> None:
        planned = judged.planned
        self._db.change(
            planned.call,
            sequence=(self._db.first(LAST_RUN) or 0) + 1,
            state=CallState.RUNNING,
            effect=planned.effect,
            title=planned.plan.title,
            targets=list(planned.plan.targets),
            authority=judged.verdict.authority,
            additions=judged.verdict.additions,
        )

    async def succeed(self, call: Call, action: Action, result: Result) -> None:
        if result.acted:
            self._db.change(call, effect=Effect.ACT)
        looked, undo = call.effect in CHANGES_NOTHING, result.undo
        if undo and not can_call(action.skill, undo):
            name = undo.function.__name__
            logger.warning("%s has no Undo: it needs @skill.undo, and fitting arguments.", name)
            undo = None
        receipt = result.receipt or ("" if looked or call.effect == Effect.WORK else call.title)
        text, media = await asyncio.shield(asyncio.to_thread(self._keep, call, result, receipt))
        redact = self._services.settings.redact
        speaks_for_itself = not result.warning and (result.view or result.shown or not looked)
        self.end(
            call,
            CallState.CONFIRMED if result.confirmed or looked else CallState.UNVERIFIED,
            result=text,
            # In a group, it may hold what another member wrote.
            result_tainted=bool(speaker_of(call.conversation))
            or (not action.trusted if result.tainted is None else result.tainted),
            receipt=redact(storable(receipt)),
            view=redact(storable(result.view)) if speaks_for_itself else None,
            media=media,
            links=[{"label": link.label, "url": link.url} for link in result.links],
            undo={"function": undo.function.__name__, "args": undo.args} if undo else None,
            made=list(result.made),
            found=list(result.found),
            source=looked if result.source is None else result.source,
        )

    def fail(self, call: Call, error: BaseException, *, trusted: bool) -> None:
        hide, reason = self._services.gemini.vault.hide, explain(error)
        why, told = hide(storable(reason)), hide(storable(english(reason)))
        tainted = not trusted or uses_handle(call)
        # A read that another action made is that action's to report.
        receipt = "" if call.parent_id and call.effect in CHANGES_NOTHING else why[:1000]
        cause = error.__cause__ if isinstance(error, Unplanned) else error
        links = [asdict(cause.remedy)] if receipt and isinstance(cause, Fixable) else []
        told = f"{told} {SHOWN}" if links and call.item_id else told
        self.end(
            call,
            CallState.FAILED,
            result=told,
            receipt=receipt,
            result_tainted=tainted,
            links=links,
        )

    def interrupt(self, call: Call, *, receipt: bool = True) -> None:
        """End a call that nothing is going to finish, if it has not ended."""
        if call.state is CallState.RUNNING and call.undo:
            # Its change to files was committed together with this receipt and Undo.
            done = call.undo["receipt"]
            result = f"{done}. It was then interrupted, so any later step may not have happened."
            self.end(call, CallState.CONFIRMED, result=result, receipt=done, result_tainted=True)
        elif call.state is CallState.RUNNING and call.effect not in CHANGES_NOTHING:
            self.doubt(call, receipt=receipt)
        elif call.state in OPEN_CALLS:
            self.end(call, CallState.CANCELLED, result="It was interrupted.")

    def doubt(self, call: Call, *, receipt: bool = True) -> None:
        self.end(call, CallState.UNKNOWN, result=INTERRUPTED, receipt=call.title * receipt)

    def already_waiting(self, planned: Planned, twin: Call) -> None:
        call = planned.call
        self.end(call, CallState.TWIN, result=ALREADY_WAITING, title=twin.title)
        text = tap_above(twin.title)
        self._services.outbox.post(call.conversation, text, tainted=True, turn_id=call.turn_id)

    def end(self, call: Call, state: CallState, **values: Any) -> None:
        with self._db.transaction():
            self._db.change(call, state=state, reported=not values.get("receipt"), **values)
            if not call.reported:
                self._receipts.expect(call)
        trace.debug("result %s.%s %s: %.2000s", call.skill, call.action, state, call.result)

    def _keep(self, call: Call, result: Result, receipt: str) -> tuple[str, list[Json]]:
        data = receipt if result.data is None else result.data
        # What a job's one call returns is its message to the owner.
        text = as_text(english(data) if call.item_id else data)
        if len(text) > LONGEST_RESULT:
            left_out = len(text) - LONGEST_RESULT
            text = f"{text[:LONGEST_RESULT]}\n[{left_out:,} more characters were left out]"
        if result.warning:
            text = f"[Warning: {storable(english(result.warning))}]\n{text}"
        # Masked now, because a page break could later cut a secret so that it no longer matches.
        hidden = self._services.gemini.vault.hide(text)
        return hidden, [self._services.blobs.keep(*piece) for piece in result.media]


def as_text(data: Any) -> str:
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False, default=str)
    return storable(text)
