"""Reading and appending to the log of turns."""

import asyncio
from typing import Any

from sqlalchemy import bindparam, select, update

from localgem.formatting import MINUTE, shorten
from localgem.store.database import Database, refresh
from localgem.store.tables import (
    OPEN_TURNS,
    Call,
    Conversation,
    Item,
    Kind,
    Origin,
    Turn,
    TurnState,
    now,
)

COOLING = 30 * MINUTE
NOT_KEPT = "[No longer kept.]"
# The states from which each can be reached. Nothing leads out of STOPPED or DONE.
REACHED_FROM = {
    TurnState.RUNNING: (*OPEN_TURNS, TurnState.FAILED, TurnState.SET_ASIDE),
    TurnState.WAITING: (TurnState.RUNNING, TurnState.WAITING),
    TurnState.HELD: (TurnState.RUNNING,),
    TurnState.DONE: (TurnState.RUNNING, TurnState.WAITING),
    TurnState.FAILED: (TurnState.RUNNING,),
    TurnState.SET_ASIDE: (TurnState.RUNNING,),
    TurnState.STOPPED: OPEN_TURNS,
}
MOVES = {
    state: update(Turn).where(Turn.id == bindparam("key"), Turn.state.in_(earlier))
    for state, earlier in REACHED_FROM.items()
}
STATE = select(Turn.state, Turn.background).where(Turn.id == bindparam("id"))
ITEMS = select(Item).filter_by(turn_id=bindparam("id")).order_by(Item.id)
CALLS = select(Call).filter_by(turn_id=bindparam("id")).order_by(Call.id)
LAST = select(Turn).filter_by(conversation=bindparam("name")).order_by(Turn.id.desc()).limit(1)
BEFORE = LAST.where(Turn.id < bindparam("id"))
LAST_OF_OWNER = LAST.filter_by(origin=Origin.OWNER)


class Stopped(asyncio.CancelledError):
    """Ends the work on a turn that was stopped, as cancelling its task does."""


class Log:
    def __init__(self, db: Database) -> None:
        self._db = db

    def conversation(self, name: str) -> Conversation:
        return self._db.get(Conversation, name) or self._db.add(Conversation(name=name))

    def turn(self, turn_id: int) -> Turn:
        turn = self._db.get(Turn, turn_id)
        assert turn is not None
        return turn

    def last_turn(self, conversation: str) -> Turn | None:
        return next(iter(self._db.all(LAST, {"name": conversation})), None)

    def before(self, turn: Turn) -> Turn | None:
        return next(iter(self._db.all(BEFORE, {"name": turn.conversation, "id": turn.id})), None)

    def begin(self, conversation: str, origin: Origin = Origin.OWNER, **fields: Any) -> Turn:
        """Open a turn. After a pause Gemini's cache is empty, so the past is shortened then."""
        with self._db.transaction():
            spoke = next(iter(self._db.all(LAST_OF_OWNER, {"name": conversation})), None)
            turn = self._db.add(Turn(conversation=conversation, origin=origin, **fields))
            if spoke is None or now() - spoke.active_at > COOLING:
                turns = select(Turn).filter_by(conversation=conversation)
                since = turns.where(Turn.id > (spoke.id if spoke else 0))
                fresh = since.where(Turn.active_at > now() - COOLING).order_by(Turn.id)
                first = self._db.first(fresh) or turn
                self._db.change(self.conversation(conversation), cooled_before=first.id)
        return turn

    def move(self, turn: Turn, state: TurnState, **values: Any) -> bool:
        """The one place where a turn's state changes. Says whether it could."""
        values = {"state": state, "active_at": now()} | values
        if moved := bool(self._db.run(MOVES[state], values | {"key": turn.id})):
            refresh(turn, values)
        return moved

    def state(self, turn_id: int) -> TurnState:
        state: TurnState = self._db.rows(STATE, {"id": turn_id})[0].state
        return state

    def raise_if_stopped(self, turn_id: int | None) -> None:
        if turn_id and self.state(turn_id) is TurnState.STOPPED:
            raise Stopped

    def open_turns(self, conversation: str | None = None) -> list[Turn]:
        turns = self._db.all(select(Turn).where(Turn.state.in_(OPEN_TURNS)).order_by(Turn.id))
        return [t for t in turns if conversation in (None, t.conversation, t.mirror)]

    def to_background(self, turn_id: int) -> None:
        """Let the conversation go on while this turn works."""
        self._db.run(update(Turn).filter_by(id=turn_id).values(background=True))

    def in_background(self, turn_id: int) -> bool:
        return bool(self._db.rows(STATE, {"id": turn_id})[0].background)

    def start_afresh(self, conversation: str) -> None:
        """Empty the context. The log keeps everything."""
        last = self.last_turn(conversation)
        starts_at = last.id + 1 if last else 0
        self._db.change(
            self.conversation(conversation), starts_at=starts_at, summary="", summary_tainted=False
        )

    def append(self, turn: Turn, kind: Kind, text: str, *, tainted: bool, **fields: Any) -> Item:
        return self._db.add(Item(turn_id=turn.id, kind=kind, text=text, tainted=tainted, **fields))

    def notice(self, conversation: str, text: str, *, tainted: bool, about: str = "") -> Turn:
        """Record what LocalGem said by itself, so that the owner's reply makes sense."""
        with self._db.transaction():
            turn = self.begin(
                conversation, origin=Origin.NOTICE, state=TurnState.DONE, title=shorten(text)
            )
            label = "LocalGem sent the owner this by itself; it is not a request"
            targets = [about] if about else []
            self.append(turn, Kind.NOTE, text, tainted=tainted, label=label, targets=targets)
        return turn

    def drop_results(self, skill: str, action: str, before: float) -> None:
        old = update(Call).filter_by(skill=skill, action=action).where(Call.at < before)
        self._db.run(old.where(Call.result != NOT_KEPT).values(result=NOT_KEPT))

    def items(self, turn_id: int) -> list[Item]:
        return self._db.all(ITEMS, {"id": turn_id})

    def calls(self, turn_id: int) -> list[Call]:
        return self._db.all(CALLS, {"id": turn_id})
