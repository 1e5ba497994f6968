"""The calendar skill's tables."""

from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from localgem.skill import Schema


class Table(DeclarativeBase):
    pass


class LocalEvent(Table):
    """An event or series of the local calendar, as iCalendar text."""

    __tablename__ = "calendar_events"

    key: Mapped[str] = mapped_column(primary_key=True)
    text: Mapped[str]


class Handle(Table):
    """A short id for an event, or for one occurrence, that the model has seen."""

    __tablename__ = "calendar_handles"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    calendar: Mapped[str]
    key: Mapped[str] = mapped_column(index=True)
    occurrence: Mapped[str]


SCHEMA = Schema("calendar", Table.metadata)
