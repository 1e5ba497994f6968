"""Recording how a call ended, for the model and for the owner's receipt."""

import asyncio
import json
import logging
from dataclasses import replace
from typing import Any

from localgem.context import Services
from localgem.errors import explain
from localgem.registry.receipts import Receipts, uses_handle
from localgem.skill import Action, Effect, Result
from localgem.store.database import storable
from localgem.store.tables import Call, CallState, Json

trace = logging.getLogger("localgem.trace")

LONGEST_RESULT = 2_000_000
CHANGES_NOTHING = (Effect.READ, Effect.FETCH)
INTERRUPTED = (
    "It was interrupted, and may or may not have happened. Check before you repeat it; "
    "if you cannot, ask the owner."
)


class Outcomes:
    def __init__(self, services: Services, receipts: Receipts) -> None:
        self._services, self._db, self._receipts = services, services.db, receipts

    async def succeed(self, call: Call, action: Action, result: Result) -> None:
        if call.effect in CHANGES_NOTHING:
            result = replace(result, confirmed=True)
        elif call.effect != Effect.WORK:
            result = replace(result, receipt=result.receipt or call.title)
        text, media = await asyncio.shield(asyncio.to_thread(self._keep, result))
        undo = result.undo
        self.end(
            call,
            CallState.CONFIRMED if result.confirmed else CallState.UNVERIFIED,
            result=text,
            result_tainted=not action.trusted if result.tainted is None else result.tainted,
            receipt=self._services.settings.redact(result.receipt),
            media=media,
            links=[{"label": link.label, "url": link.url} for link in result.links],
            undo={"function": undo.function.__name__, "args": undo.args} if undo else None,
        )

    def _keep(self, result: Result) -> tuple[str, list[Json]]:
        text = as_text(result.receipt if result.data is None else result.data)
        if len(text) > LONGEST_RESULT:
            left_out = len(text) - LONGEST_RESULT
            text = f"{text[:LONGEST_RESULT]}\n[{left_out:,} more characters were left out]"
        # Masked now, because a page break could later cut a secret so that it no longer matches.
        hidden = self._services.gemini.vault.hide(text)
        return hidden, [self._services.blobs.keep(*piece) for piece in result.media]

    def fail(self, call: Call, error: Exception, *, trusted: bool) -> None:
        why = self._services.gemini.vault.hide(explain(error))
        tainted = not trusted or uses_handle(call)
        # A read that another action made is that action's to report.
        receipt = "" if call.parent_id and call.effect in CHANGES_NOTHING else why[:1000]
        self.end(call, CallState.FAILED, result=why, receipt=receipt, result_tainted=tainted)

    def end(self, call: Call, state: CallState, **values: Any) -> None:
        with self._db.transaction():
            self._db.change(call, state=state, **values)
            if call.receipt:
                self._receipts.post(call)
        trace.debug("result %s.%s %s: %.2000s", call.skill, call.action, state, call.result)


def as_text(data: Any) -> str:
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False, default=str)
    return storable(text)
