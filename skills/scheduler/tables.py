"""The scheduler's tables."""

from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from localgem.skill import Schema


class Table(DeclarativeBase):
    pass


class Reminder(Table):
    __tablename__ = "reminders"
    # An id is never reused, because old buttons still carry it.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    conversation: Mapped[str]
    text: Mapped[str]
    tainted: Mapped[bool]
    due_at: Mapped[float]
    active: Mapped[bool] = mapped_column(default=True, index=True)
    # The message that asked for it, and the turn that set it.
    source: Mapped[str] = mapped_column(default="")
    turn_id: Mapped[int | None]


SCHEMA = Schema("scheduler", Table.metadata)
