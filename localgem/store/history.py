"""The log as skills may read it."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any

from sqlalchemy import Select, func, select

from localgem.language import tr
from localgem.store.database import Database
from localgem.store.links import sourced_links
from localgem.store.outbox import Button
from localgem.store.tables import (
    OPEN_CALLS,
    SUCCEEDED,
    Attachment,
    Call,
    CallState,
    Card,
    Conversation,
    Item,
    Kind,
    Turn,
    Written,
    now,
)

PAGE = 250


@dataclass(frozen=True)
class Said:
    """One entry of a chat. chat.recall opens it as `item:<id>`."""

    id: int
    turn_id: int
    kind: Kind
    text: str
    tainted: bool
    # The name of the file that it shows, if any.
    name: str
    at: float
    conversation: str
    # Of its turn: "lookup" or "agent", and a state such as "running" or "set aside".
    route: str
    state: str

    @property
    def by_owner(self) -> bool:
        return self.kind in (Kind.TYPED, Kind.SPOKEN) and not self.tainted


@dataclass(frozen=True)
class Done:
    """One call of an action. chat.recall opens it as `call:<id>`."""

    id: int
    turn_id: int | None
    skill: str
    action: str
    effect: str
    title: str
    targets: list[str]
    state: CallState
    # On whose word it ran, such as "message" or "tap".
    authority: str
    # Whether outside text may have shaped the call, and whether its result holds any.
    tainted: bool
    result_tainted: bool
    at: float

    @property
    def ended(self) -> bool:
        return self.state not in OPEN_CALLS

    @property
    def succeeded(self) -> bool:
        return self.state in SUCCEEDED


@dataclass(frozen=True)
class WaitingCard:
    target: str
    title: str
    # Shows it again at the foot of the chat.
    button: Button


SAID = (
    select(*(getattr(Item, f.name, None) or getattr(Turn, f.name) for f in fields(Said)))
    .join_from(Item, Turn)
    .where(Item.kind != Kind.RECALL)
    .order_by(Item.id)
)
DONE = select(*(getattr(Call, f.name) for f in fields(Done))).order_by(Call.id)
EDITION = Conversation.starts_at + Conversation.cooled_before


class History:
    """Everything comes oldest first."""

    def __init__(self, db: Database, conversation: str) -> None:
        self._db, self._conversation = db, conversation

    def said_after(self, item_id: int, limit: int = PAGE) -> list[Said]:
        return self._said(SAID.where(Item.id > item_id).limit(limit))

    def owners_words_after(self, item_id: int, limit: int = PAGE) -> list[Said]:
        own = SAID.where(Item.kind.in_((Kind.TYPED, Kind.SPOKEN)), ~Item.tainted)
        return self._said(own.where(Item.id > item_id).limit(limit))

    def said_in(self, *turn_ids: int | None) -> list[Said]:
        return self._said(SAID.where(Item.turn_id.in_(turn_ids)))

    def done_after(self, call_id: int, limit: int = PAGE) -> list[Done]:
        return self._done(DONE.where(Call.id > call_id).limit(limit))

    def done_in(self, *turn_ids: int | None) -> list[Done]:
        return self._done(DONE.where(Call.turn_id.in_(turn_ids)))

    def done_by(self, skill: str, action: str) -> list[Done]:
        """This reads the whole log: use a thread."""
        return self._done(DONE.filter_by(skill=skill, action=action))

    def waiting_cards(self) -> list[WaitingCard]:
        """In any chat."""
        waiting = select(Card.id, func.group_concat(Call.title, "; ").label("title")).join(
            Call, Call.card_id == Card.id
        )
        waiting = waiting.where(Card.decision == "", Card.expires_at > now()).group_by(Card.id)
        return [
            WaitingCard(
                f"card:{row.id}", row.title, Button(tr("Show card"), "show_card", (row.id,))
            )
            for row in self._db.rows(waiting)
        ]

    def result(self, call_id: int) -> str:
        """What the model was told, or why the call failed."""
        return self._db.first(select(Call.result).filter_by(id=call_id)) or ""

    def standing(self, item_ids: Collection[int]) -> set[int]:
        """Those that no edit or corrected transcript has taken back."""
        return set(self._db.all(select(Item.id).where(Item.id.in_(item_ids), Item.text != "")))

    def edition(self) -> int:
        """Changes whenever a chat's past is shortened, and Gemini's cache of it is lost anyway."""
        return int(self._db.first(select(func.total(EDITION))) or 0)

    def file_taint(self) -> dict[str, bool]:
        """For each file received or written, whether outside text may have shaped it. Blocks."""
        changes = select(Call.tainted, Call.targets, Call.made).where(
            Call.state.in_(SUCCEEDED), Call.effect.not_in(("read", "fetch"))
        )
        taint = dict.fromkeys(self._db.all(select(Written.path)), True)
        # The tainted come last, so that they prevail.
        for call in self._db.rows(changes.order_by(Call.tainted)):
            files = (t for t in (*call.targets, *call.made) if t.startswith("path:"))
            taint |= {target.removeprefix("path:"): call.tainted for target in files}
        unchecked = self._db.all(select(Written.path).filter_by(version=""))
        return taint | dict.fromkeys([*unchecked, *self._db.all(select(Attachment.path))], True)

    def sourced_links(self, markdown: str) -> set[str]:
        """The addresses that this chat may make clickable in that text. Blocks: use a thread."""
        return sourced_links(self._db, self._conversation, markdown)

    def _said(self, query: Select[Any]) -> list[Said]:
        return [Said(**row._asdict()) for row in self._db.rows(query)]

    def _done(self, query: Select[Any]) -> list[Done]:
        return [Done(**row._asdict()) for row in self._db.rows(query)]
