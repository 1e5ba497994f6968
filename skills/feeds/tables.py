"""The subscriptions."""

from sqlalchemy import JSON
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from localgem.skill import Schema


class Table(DeclarativeBase):
    pass


class Subscription(Table):
    __tablename__ = "subscriptions"

    id: Mapped[int] = mapped_column(primary_key=True)
    url: Mapped[str] = mapped_column(unique=True)
    title: Mapped[str]
    # An ended one stays, so that Undo also brings back what was already read.
    active: Mapped[bool] = mapped_column(default=True)
    seen: Mapped[list[str]] = mapped_column(JSON)
    # What the last turn to ask was given: it gets the same again if it was interrupted.
    turn_id: Mapped[int | None]
    given: Mapped[list[str]] = mapped_column(JSON, default=list)
    trouble: Mapped[str] = mapped_column(default="")


SCHEMA = Schema("feeds", Table.metadata)
