"""The mail skill's tables."""

from typing import TYPE_CHECKING, Any, Literal

from sqlalchemy import JSON, Boolean, Column, Double, Index, Integer, String, select, update
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from localgem.kit.language import current, phrase, tr, tr_later
from localgem.skill import Context, Json, Problem, Schema

from .account import Account, accounts, named

if TYPE_CHECKING:
    from alembic.operations import Operations


FLAGS = {
    "read": ("Seen", True),
    "unread": ("Seen", False),
    "starred": ("Flagged", True),
    "unstarred": ("Flagged", False),
}
# How long a chase goes on after a follow-up, or when it is put off.
MORE_DAYS = 3
USUAL_FOLDERS = {
    "inbox": tr_later("Inbox"),
    "archive": tr_later("Mail archive"),
    "sent": tr_later("Sent mail"),
    "drafts": tr_later("Drafts"),
    "spam": tr_later("Spam"),
    "trash": tr_later("Trash"),
}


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
    # The other party and the subject, for cards.
    line: Mapped[str]
    filed: Mapped[bool] = mapped_column(default=False)
    # Read or answered here, so no longer new. The server's own mark is left to the owner.
    handled: Mapped[bool] = mapped_column(default=False)
    # The owner said that it needs no answer.
    settled: Mapped[bool] = mapped_column(default=False)
    # For a draft that was saved here: a digest of its recipients and its words.
    wording: Mapped[str] = mapped_column(default="")
    # Gmail takes the labels off mail in its trash and spam. They go back on when it comes out.
    labels: Mapped[str] = mapped_column(default="")


class Accepted(Table):
    """A mail that the server took, noted at once in case the process dies."""

    __tablename__ = "mail_accepted"

    message_id: Mapped[str] = mapped_column(primary_key=True)
    # Our copy in Sent and when it was made, for as long as the server may still add its own.
    copy_uid: Mapped[int | None]
    copied_at: Mapped[float | None]
    account: Mapped[str] = mapped_column(default="")
    at: Mapped[float] = mapped_column(default=0)
    # Both are empty for what was not written to a person, such as a request to unsubscribe.
    recipients: Mapped[str] = mapped_column(default="")
    subject: Mapped[str] = mapped_column(default="")


class Follower(Table):
    """Something that waits for new mail."""

    __abstract__ = True

    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)
    conversation: Mapped[str]
    active: Mapped[bool] = mapped_column(default=True)
    # How far it has looked into each account's folders: UIDVALIDITY, last UID, and when.
    positions: Mapped[Json] = mapped_column(JSON, default=dict)


class Watch(Follower):
    """With a folder or a mark it is a rule, which files the mail instead of telling of it."""

    __tablename__ = "mail_watches"
    __table_args__ = ({"sqlite_autoincrement": True},)

    sender: Mapped[str]
    words: Mapped[str]
    only_bulk: Mapped[bool] = mapped_column(default=False)
    folder: Mapped[str] = mapped_column(default="")
    mark: Mapped[str] = mapped_column(default="")
    # How many mails the rule has been applied to.
    applied: Mapped[int] = mapped_column(default=0)

    @property
    def target(self) -> str:
        return f"watch:{self.id}"

    @property
    def is_rule(self) -> bool:
        return bool(self.folder or self.mark)


class Chase(Follower):
    """A sent mail whose answer is due."""

    __tablename__ = "mail_chases"
    # What was told since a backup was made is not told again when that is restored.
    __table_args__ = (
        {
            "sqlite_autoincrement": True,
            "info": {
                "progress": {
                    "due": "active AND stage = 'waiting'",
                    "identity": ["id", "mail"],
                    "columns": ["active", "stage", "due_at"],
                }
            },
        },
    )

    # The mail's `Handle`, and its `threads.Outline`.
    mail: Mapped[int]
    outline: Mapped[Json] = mapped_column(JSON)
    due_at: Mapped[float]
    stage: Mapped[Literal["waiting", "told", "drafted"]] = mapped_column(String, default="waiting")

    @property
    def target(self) -> str:
        return f"chase:{self.id}"


class Meeting(Follower):
    """An invitation that the owner has answered, whose changes are followed."""

    __tablename__ = "mail_meetings"

    uid: Mapped[str]
    organiser: Mapped[str]
    # Who mailed it, which may be the organiser's service or assistant.
    sender: Mapped[str]
    # The owner's address in it.
    attendee: Mapped[str]
    # The latest SEQUENCE and DTSTAMP, for the whole under "" and for single occurrences.
    versions: Mapped[Json] = mapped_column(JSON, default=dict)
    # For each of those, a digest of its title, time and place.
    gists: Mapped[Json] = mapped_column(JSON, default=dict)
    # Where the calendar has filed it, and the answers and changes that it has yet to get.
    place: Mapped[Json] = mapped_column(JSON, default=dict)
    unfiled: Mapped[list[Json]] = mapped_column(JSON, default=list)
    # From when to when its organiser's mail counts.
    since: Mapped[float]
    until: Mapped[float]


def _leave_timing_to_the_core(op: "Operations") -> None:
    with op.batch_alter_table("mail_watches", table_kwargs={"sqlite_autoincrement": True}) as table:
        table.drop_column("due_at")
        table.drop_column("failures")
    with op.batch_alter_table("mail_accepted") as table:
        table.drop_column("answer")
        table.add_column(Column("copy_uid", Integer))
        table.add_column(Column("copied_at", Double))


def _add_handled(op: "Operations") -> None:
    op.add_column("mail_handles", Column("handled", Boolean, nullable=False, server_default="0"))


def _follow_through(op: "Operations") -> None:
    added = {
        "mail_handles": {"settled": Boolean, "wording": String, "labels": String},
        "mail_accepted": {"account": String, "at": Double, "recipients": String, "subject": String},
        "mail_watches": {
            "only_bulk": Boolean,
            "folder": String,
            "mark": String,
            "applied": Integer,
        },
    }
    for name, columns in added.items():
        for column, kind in columns.items():
            default = "" if kind is String else "0"
            op.add_column(name, Column(column, kind, nullable=False, server_default=default))
    op.add_column("mail_watches", Column("positions", JSON, nullable=False, server_default="{}"))
    op.execute(
        "UPDATE mail_watches SET positions = json_object('', json_array(validity, last_uid, 0))"
    )
    with op.batch_alter_table("mail_watches", table_kwargs={"sqlite_autoincrement": True}) as table:
        table.drop_column("validity")
        table.drop_column("last_uid")

    def create(name: str, columns: Json, **options: Any) -> None:
        shared = {"conversation": String, "active": Boolean, "positions": JSON}
        every = (Column(n, kind, nullable=False) for n, kind in (shared | columns).items())
        op.create_table(name, Column("id", Integer, primary_key=True), *every, **options)

    chase = {"mail": Integer, "outline": JSON, "due_at": Double, "stage": String}
    create("mail_chases", chase, sqlite_autoincrement=True)
    texts = dict.fromkeys(("uid", "organiser", "sender", "attendee"), String)
    values = dict.fromkeys(("versions", "gists", "place", "unfiled"), JSON)
    create("mail_meetings", {**texts, **values, "since": Double, "until": Double})


SCHEMA = Schema("mail", Table.metadata, [_leave_timing_to_the_core, _add_handled, _follow_through])


def find(ctx: Context, id: int) -> Handle:
    handle = ctx.db.get(Handle, id) if 0 < id < 2**63 else None
    if handle is None or handle.account not in (each.address for each in accounts(ctx)):
        raise Problem(tr("I don't know that mail. Search for it again."))
    return handle


def folder_shown(name: str) -> str:
    """The model names the usual folders in English, whatever the owner's language."""
    usual = USUAL_FOLDERS.get(name.lower())
    return phrase(tr(usual), name) if usual and current() != "en" else name


def account_of(ctx: Context, id: int) -> Account:
    return named(ctx, find(ctx, id).account)


def last_sent(ctx: Context) -> Accepted | None:
    letters = select(Accepted).where(Accepted.recipients != "")
    return ctx.db.first(letters.order_by(Accepted.at.desc()))


def set_handled(ctx: Context, *ids: int, handled: bool = True) -> None:
    ctx.db.run(update(Handle).where(Handle.id.in_(ids)).values(handled=handled))
