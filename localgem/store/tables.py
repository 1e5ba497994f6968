"""The core's tables. Times are seconds since the epoch."""

import time
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import JSON, Enum, ForeignKey, Index
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

Json = dict[str, Any]


def now() -> float:
    return time.time()


class Table(DeclarativeBase):
    type_annotation_map: ClassVar = {
        Json: JSON(none_as_null=True),
        list[Json]: JSON,
        list[str]: JSON,
        StrEnum: Enum(StrEnum, native_enum=False),
    }


class Preference(Table):
    __tablename__ = "preferences"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[Any] = mapped_column(JSON)


class Received(Table):
    """The inbox. A handled row keeps only enough to recognise a repeat or an edit."""

    __tablename__ = "inbox"
    __table_args__ = (
        Index("inbox_pending", "handled", "conversation"),
        Index("inbox_message", "conversation", "message_id"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(unique=True)
    conversation: Mapped[str]
    message_id: Mapped[int | None]
    digest: Mapped[str]
    payload: Mapped[Json | None]
    turn_id: Mapped[int | None]
    attempts: Mapped[int] = mapped_column(default=0)
    handled: Mapped[bool] = mapped_column(default=False)
    at: Mapped[float] = mapped_column(default=now)


class Conversation(Table):
    """Where a conversation's context begins, as turn ids."""

    __tablename__ = "conversations"

    name: Mapped[str] = mapped_column(primary_key=True)
    starts_at: Mapped[int] = mapped_column(default=0)
    # In turns before this one, results and pictures have given way to handles.
    cooled_before: Mapped[int] = mapped_column(default=0)
    summary: Mapped[str] = mapped_column(default="")
    summary_tainted: Mapped[bool] = mapped_column(default=False)


class TurnState(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"  # for a tap on a card
    HELD = "held"  # until Gemini or the budget allows it
    DONE = "done"
    STOPPED = "stopped"
    FAILED = "failed"
    SET_ASIDE = "set aside"  # kept, but never sent to the model again


OPEN_TURNS = (TurnState.RUNNING, TurnState.WAITING, TurnState.HELD)


class Origin(StrEnum):
    OWNER = "owner"
    JOB = "job"
    NOTICE = "notice"  # something that LocalGem said by itself


class Turn(Table):
    """One request, and all the work done for it."""

    __tablename__ = "turns"
    __table_args__ = (Index("turns_in", "conversation", "id"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    conversation: Mapped[str]
    origin: Mapped[Origin] = mapped_column(default=Origin.OWNER)
    state: Mapped[TurnState] = mapped_column(default=TurnState.RUNNING, index=True)
    title: Mapped[str] = mapped_column(default="")
    route: Mapped[str] = mapped_column(default="")
    # The message that began it, or the job's own name for this run.
    source: Mapped[str] = mapped_column(default="")
    # The skill that started a job.
    skill: Mapped[str] = mapped_column(default="")
    # A second conversation that shows its cards and their outcomes, and can stop it.
    mirror: Mapped[str] = mapped_column(default="")
    failure: Mapped[str] = mapped_column(default="")
    grants: Mapped[list[str]] = mapped_column(default=list)
    background: Mapped[bool] = mapped_column(default=False)
    # Set when the work starts long after it was asked for.
    late: Mapped[bool] = mapped_column(default=False)
    attempts: Mapped[int] = mapped_column(default=0)
    held_for: Mapped[str] = mapped_column(default="")
    retry_at: Mapped[float | None]
    asked_at: Mapped[float] = mapped_column(default=now)
    active_at: Mapped[float] = mapped_column(default=now)


class Kind(StrEnum):
    TYPED = "typed"
    SPOKEN = "spoken"
    OUTSIDE = "outside"  # a forward, a quote or a file
    NOTE = "note"  # from LocalGem's code to the model
    RECALL = "recall"  # what the skills know that bears on the message
    MODEL = "model"


class Item(Table):
    """One entry in a turn's log. The results of a model item's calls are in `Call`."""

    __tablename__ = "items"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    turn_id: Mapped[int] = mapped_column(ForeignKey("turns.id", ondelete="CASCADE"), index=True)
    kind: Mapped[Kind]
    text: Mapped[str]
    tainted: Mapped[bool]
    # What code knows about the item. It is never tainted, so it stays when the text gives way.
    label: Mapped[str] = mapped_column(default="")
    # The name of the file that it shows, and the ids of what it is about.
    name: Mapped[str] = mapped_column(default="")
    targets: Mapped[list[str]] = mapped_column(default=list)
    steps: Mapped[list[Json]] = mapped_column(default=list)
    media: Mapped[list[Json]] = mapped_column(default=list)
    message_id: Mapped[int | None]
    at: Mapped[float] = mapped_column(default=now)


class CallState(StrEnum):
    NEW = "new"
    ASKING = "asking"
    APPROVED = "approved"
    RUNNING = "running"
    CONFIRMED = "confirmed"
    UNVERIFIED = "unverified"
    FAILED = "failed"
    INVALID = "invalid"  # named no real action, or had bad parameters
    UNKNOWN = "unknown"  # interrupted, and may or may not have happened
    DENIED = "denied"
    CANCELLED = "cancelled"
    TWIN = "already on a card"
    UNDONE = "undone"


OPEN_CALLS = (CallState.NEW, CallState.ASKING, CallState.APPROVED, CallState.RUNNING)
SUCCEEDED = (CallState.CONFIRMED, CallState.UNVERIFIED)


class Authority(StrEnum):
    """On whose word a call runs."""

    MESSAGE = "message"
    TAP = "tap"
    GRANT = "grant"
    TRUST = "trust"
    JOB = "job"
    COMMAND = "command"


class Call(Table):
    """The action log: every call that reached the gate, and how it ended."""

    __tablename__ = "calls"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    conversation: Mapped[str] = mapped_column(index=True)
    turn_id: Mapped[int | None] = mapped_column(index=True)
    # The model item that made the call, or the call whose code did.
    item_id: Mapped[int | None]
    parent_id: Mapped[int | None]
    skill: Mapped[str]
    action: Mapped[str]
    params: Mapped[Any] = mapped_column(JSON)
    tainted: Mapped[bool]
    state: Mapped[CallState] = mapped_column(default=CallState.NEW, index=True)
    effect: Mapped[str] = mapped_column(default="")
    title: Mapped[str] = mapped_column(default="")
    authority: Mapped[str] = mapped_column(default="")
    # Of the whole plan that its card showed.
    digest: Mapped[str] = mapped_column(default="")
    targets: Mapped[list[str]] = mapped_column(default=list)
    additions: Mapped[int] = mapped_column(default=0)
    card_id: Mapped[int | None] = mapped_column(index=True)
    scopes: Mapped[list[str]] = mapped_column(default=list)
    result: Mapped[str] = mapped_column(default="")
    result_tainted: Mapped[bool] = mapped_column(default=False)
    media: Mapped[list[Json]] = mapped_column(default=list)
    links: Mapped[list[Json]] = mapped_column(default=list)
    receipt: Mapped[str] = mapped_column(default="")
    # False while its receipt has still to be posted.
    reported: Mapped[bool] = mapped_column(default=True)
    undo: Mapped[Json | None]
    made: Mapped[list[str]] = mapped_column(default=list)
    found: Mapped[list[str]] = mapped_column(default=list)
    source: Mapped[bool] = mapped_column(default=False)
    # What the owner sees of it if its round ends the turn. None if the model must see it first.
    view: Mapped[str | None]
    # What follows the receipts in their message, once this call has ended the turn.
    reply: Mapped[str] = mapped_column(default="")
    # Its place in the order in which calls ran. One that waited on a card ran after newer ones.
    sequence: Mapped[int] = mapped_column(default=0, index=True)
    at: Mapped[float] = mapped_column(default=now)


# The `expires_at` of a card that the owner has yet to be shown.
NOT_OFFERED = 0


class Card(Table):
    """A request for approval. Its calls point to it."""

    __tablename__ = "cards"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    conversation: Mapped[str]
    turn_id: Mapped[int | None]
    text: Mapped[str]
    # A second conversation that shows the card too.
    mirror: Mapped[str] = mapped_column(default="")
    expires_at: Mapped[float]
    # 1 once the owner was reminded of it, and 2 once told that it expired.
    mentions: Mapped[int] = mapped_column(default=0)
    decision: Mapped[str] = mapped_column(default="", index=True)


class Delivery(StrEnum):
    HELD = "held"  # a notice that waits for quiet hours to end
    QUEUED = "queued"
    SENT = "sent"
    UNKNOWN = "delivery unknown"
    REFUSED = "refused"


class Outgoing(Table):
    """The outbox. Posting to a used slot changes its row, and so edits its message."""

    __tablename__ = "outbox"
    __table_args__ = (
        Index("outbox_pending", "state", "conversation"),
        Index("outbox_slot", "conversation", "slot"),
        Index("outbox_message", "conversation", "last_message_id"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    token: Mapped[str] = mapped_column(unique=True)
    conversation: Mapped[str]
    slot: Mapped[str]
    turn_id: Mapped[int | None]
    text: Mapped[str]
    tainted: Mapped[bool]
    silent: Mapped[bool]
    # A notice's sender and subject, and while it is held, what the log will say of it.
    skill: Mapped[str] = mapped_column(default="")
    about: Mapped[str] = mapped_column(default="")
    note: Mapped[str] = mapped_column(default="")
    links: Mapped[list[str]]
    buttons: Mapped[list[Json]]
    # Every button that the message has had, so that a late or double tap is still understood.
    taps: Mapped[Json]
    file: Mapped[Json | None]
    revision: Mapped[int] = mapped_column(default=0)
    state: Mapped[Delivery] = mapped_column(default=Delivery.QUEUED)
    # Sends of the next part that began and were never answered.
    doubts: Mapped[int] = mapped_column(default=0)
    parts: Mapped[list[Json]] = mapped_column(default=list)
    last_message_id: Mapped[int | None]
    at: Mapped[float] = mapped_column(default=now)


class Attachment(Table):
    """A file that the owner sent. Its handle is `file:<id>`."""

    __tablename__ = "attachments"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    # Relative to the workspace, so that the data folder can move.
    path: Mapped[str] = mapped_column(index=True)
    source: Mapped[str] = mapped_column(index=True)
    at: Mapped[float] = mapped_column(default=now)


class Written(Table):
    """A file that an action or code wrote, so that the model may be the author of its text."""

    __tablename__ = "written_files"

    path: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str]


class Charge(Table):
    """One model call, at list price."""

    __tablename__ = "charges"
    __table_args__ = (Index("charges_by_time", "at", "dollars"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    purpose: Mapped[str]
    model: Mapped[str]
    turn_id: Mapped[int | None]
    dollars: Mapped[float]
    searches: Mapped[int] = mapped_column(default=0)
    at: Mapped[float] = mapped_column(default=now)


class Masked(Table):
    """A secret that was hidden from the model, kept for actions that the owner approves."""

    __tablename__ = "masked"

    placeholder: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]
