"""Turns that a skill starts for the owner, such as the runs of a scheduled job."""

import secrets
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import select

from localgem.formatting import shorten
from localgem.store.database import Database
from localgem.store.inbox import Inbox, Incoming
from localgem.store.log import Log
from localgem.store.tables import CallState, Json, Received, Turn, TurnState

# The label of the log item in which a run that is a check keeps what it found.
STATE_FOUND = "state"


@dataclass(frozen=True)
class JobRun:
    state: Literal["running", "waiting for a tap", "ended"]
    # Why it failed, if it did.
    failure: str = ""


class Jobs:
    def __init__(self, db: Database, inbox: Inbox, log: Log, skill: str) -> None:
        self._db, self._inbox, self._log, self._skill = db, inbox, log, skill

    def start(self, conversation: str, name: str, prompt: str, call: Json | None = None) -> str:
        """Run a prompt or one call that the owner approved. Returns the key of this run."""
        key = f"job:{secrets.token_hex(8)}"
        job = Incoming(key, conversation, text=prompt, job=name, call=call, skill=self._skill)
        self._inbox.put(job)
        return key

    def status(self, conversation: str, key: str) -> JobRun:
        turn = self._turn(conversation, key)
        if turn is None:
            queued = self._db.first(select(Received.id).filter_by(key=key, handled=False))
            return JobRun("running" if queued else "ended")
        if turn.state is TurnState.WAITING:
            return JobRun("waiting for a tap")
        if turn.state in (TurnState.RUNNING, TurnState.HELD):
            return JobRun("running")
        if any(item.label == STATE_FOUND for item in self._log.items(turn.id)):
            return JobRun("ended")
        # A run whose every call failed has failed, whatever the model said.
        calls = [c for c in self._log.calls(turn.id) if c.action != "describe" and not c.parent_id]
        failed = [call for call in calls if call.state in (CallState.FAILED, CallState.INVALID)]
        if not failed or failed != calls:
            return JobRun("ended", shorten(turn.failure, 300))
        last = failed[-1]
        shown = last.receipt if last.state is CallState.FAILED else ""
        return JobRun("ended", shorten(shown or last.result, 300))

    def drop_if_held(self, conversation: str, key: str) -> None:
        """A run that is waiting for Gemini or the budget must not outlive its job."""
        if (turn := self._turn(conversation, key)) and turn.state is TurnState.HELD:
            self._log.move(turn, TurnState.STOPPED)

    def _turn(self, conversation: str, key: str) -> Turn | None:
        runs = select(Turn).filter_by(conversation=conversation, source=key)
        return self._db.first(runs.order_by(Turn.id.desc()))
