"""The scheduler's tables."""

from typing import TYPE_CHECKING, Any, Literal

from sqlalchemy import JSON, Column, Double, Index, Integer, String
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from localgem.skill import Schema, now

if TYPE_CHECKING:
    from alembic.operations import Operations

Kind = Literal["reminder", "job", "watch", "trip"]
# One that is `ended` was cancelled, and one that is `done` has had its last time.
State = Literal["active", "paused", "ended", "done"]
# The `due_at` of a reminder that waits for a place: the start of the year 2500.
UNTIMED = 16_725_225_600
# What has fired since a backup was made does not fire again when that is restored.
PROGRESS = {
    "due": "state = 'active' AND due_at <= :now",
    "identity": ["id", "text"],
    "columns": ["state", "due_at", "clock"],
}


class Table(DeclarativeBase):
    pass


class Schedule(Table):
    """A reminder, job, watch or trip. They share their ids, so one `cancel` serves all."""

    __tablename__ = "schedules"
    # An id is never reused, because old buttons still carry it.
    __table_args__ = (
        Index("schedules_due", "state", "due_at"),
        {"sqlite_autoincrement": True, "info": {"progress": PROGRESS}},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[Kind] = mapped_column(String)
    state: Mapped[State] = mapped_column(String, default="active")
    conversation: Mapped[str]
    # A reminder's words, or the name of a job or watch.
    text: Mapped[str]
    tainted: Mapped[bool]
    # Its next time of any kind: by its rule, moved, or a nag. For a trip, the end.
    due_at: Mapped[float]
    # The two halves of a `Series`; both are empty for a one-off.
    repeat: Mapped[str] = mapped_column(default="")
    clock: Mapped[str] = mapped_column(default="")
    # The days on which the rule is passed over, and single times that it does not give.
    skips: Mapped[list[str]] = mapped_column(JSON, default=list)
    moved: Mapped[list[float]] = mapped_column(JSON, default=list)
    # The minutes after which a reminder comes again until it is done, and when it next will.
    nag_every: Mapped[int] = mapped_column(default=0)
    nag_at: Mapped[float] = mapped_column(default=0)
    # The day on which a pause ends.
    resumes_on: Mapped[str] = mapped_column(default="")
    # What a job runs or a watch looks at, and what the last run or look left for the next.
    # For a reminder between two people, see `household`.
    task: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)
    last: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)
    failures: Mapped[int] = mapped_column(default=0)
    trouble: Mapped[str] = mapped_column(default="")
    # The message that asked for it, and the turn that set it.
    source: Mapped[str] = mapped_column(default="")
    turn_id: Mapped[int | None]
    # New at each of the owner's changes, so that an older card or Undo can tell that it is stale.
    version: Mapped[str] = mapped_column(default="")
    # For when the clock turns out to have been ahead: the timing that the owner gave, when they
    # gave it, and when it last moved on from there.
    began: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)
    timed_at: Mapped[float] = mapped_column(default=0)
    advanced_at: Mapped[float] = mapped_column(default=0, index=True)

    @property
    def target(self) -> str:
        return f"schedule:{self.id}"

    @property
    def recipients(self) -> dict[str, str]:
        """The ids and names of those that it is for, if it is for others."""
        return dict(self.task.get("to", {}))

    @property
    def sender(self) -> str:
        """The name of who it is from, if it is from another."""
        # A trip's "from" is when it begins.
        return "" if self.kind == "trip" else str(self.task.get("from", ""))

    @property
    def timing(self) -> dict[str, Any]:
        return {"due_at": self.due_at, "repeat": self.repeat, "clock": self.clock}

    @property
    def moves(self) -> list[float]:
        """A restored backup may hold some that have been."""
        return [each for each in self.moved if each >= self.due_at]

    @property
    def exceptions(self) -> dict[str, Any]:
        return {"skips": self.skips, "moved": self.moves, "nag_at": self.nag_at}


def _to_format_1(op: "Operations") -> None:
    """Held news moves into its watch's row, from where it is handed to the outbox."""
    for name, kind, default in (
        ("version", String(), ""),
        ("began", JSON(), "{}"),
        ("timed_at", Double(), "0"),
        ("advanced_at", Double(), "0"),
    ):
        op.add_column("schedules", Column(name, kind, nullable=False, server_default=default))
    op.create_index("ix_schedules_advanced_at", "schedules", ["advanced_at"])
    run = op.get_bind().exec_driver_sql
    run(
        "UPDATE schedules SET state = 'done' WHERE state = 'ended' AND repeat = '' AND due_at <= ?",
        (now(),),
    )
    # In newer SQLite a subquery's JSON comes out as plain text, hence the outer json().
    run(
        """UPDATE schedules SET last = json_set(last, '$.held', json((
               SELECT json_group_array(json_array(id, text, json(links)))
               FROM held_news WHERE schedule_id = schedules.id
           ))) WHERE id IN (SELECT schedule_id FROM held_news)"""
    )
    op.drop_table("held_news")


def _add_exceptions(op: "Operations") -> None:
    for name, kind, default in (
        ("skips", JSON(), "[]"),
        ("moved", JSON(), "[]"),
        ("nag_every", Integer(), "0"),
        ("nag_at", Double(), "0"),
        ("resumes_on", String(), ""),
    ):
        op.add_column("schedules", Column(name, kind, nullable=False, server_default=default))


SCHEMA = Schema("scheduler", Table.metadata, [_to_format_1, _add_exceptions])
