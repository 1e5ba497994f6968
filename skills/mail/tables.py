"""The mail skill's tables."""

from sqlalchemy import Index
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from localgem.skill import Context, Problem, Schema

from .account import ADDRESS


class Table(DeclarativeBase):
    pass


class Handle(Table):
    """A short id for a mail that the model has seen. It follows the mail when that is filed."""

    __tablename__ = "mail_handles"
    __table_args__ = (Index("mail_place", "folder", "uid"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    account: Mapped[str]
    folder: Mapped[str]
    # The folder's UIDVALIDITY. When it changes, the same UID is some other mail.
    validity: Mapped[int]
    uid: Mapped[int]
    message_id: Mapped[str]
    # Sender and subject, for cards.
    line: Mapped[str]
    filed: Mapped[bool] = mapped_column(default=False)


class Accepted(Table):
    """The mail server's answer to a send, kept at once in case the process dies."""

    __tablename__ = "mail_accepted"

    message_id: Mapped[str] = mapped_column(primary_key=True)
    answer: Mapped[str]


class Watch(Table):
    __tablename__ = "mail_watches"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    conversation: Mapped[str]
    sender: Mapped[str]
    words: Mapped[str]
    active: Mapped[bool] = mapped_column(default=True)
    # How far into the inbox it has looked, and when.
    validity: Mapped[int]
    last_uid: Mapped[int]
    due_at: Mapped[float]
    failures: Mapped[int] = mapped_column(default=0)


SCHEMA = Schema("mail", Table.metadata)


def find(ctx: Context, id: int) -> Handle:
    handle = ctx.db.get(Handle, id) if 0 < id < 2**63 else None
    if handle is None or handle.account != ctx.settings.get(ADDRESS):
        raise Problem(f"There is no mail {id}. mail.search gives the ids.")
    return handle
