"""Everything that can be searched is a row of one table, so that forgetting misses none of it."""

from enum import StrEnum
from typing import TYPE_CHECKING

from sqlalchemy import JSON, Connection, Enum, ForeignKey, Index, event
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from localgem.kit.language import tr, tr_later
from localgem.skill import Json, Schema, now

from .sentences import translated

if TYPE_CHECKING:
    from alembic.operations import Operations

# Speakers, as they are stored.
OWNER, OUTSIDER, LOCALGEM = tr_later("the owner"), tr_later("someone else"), "LocalGem"
# How a fact came to be kept.
ASKED, NOTICED, CORRECTED = "asked", "noticed", "corrected"
# The `always` of the fact that says what to call the owner.
OWNER_NAME = "owner"
# A spot is a session's number times this, plus a place in that session.
SESSION = 2**20
# In the index, this before a name marks an imported message as that person's.
SPOKEN_BY = "§"
# The index's terms in order. It stores nothing of its own.
VOCABULARY = "CREATE VIRTUAL TABLE memory_terms_used USING fts5vocab(memory_terms, row)"


class Table(DeclarativeBase):
    pass


class Sort(StrEnum):
    FACT = "fact"
    LESSON = "lesson"
    EPISODE = "episode"
    NOTE = "note"
    MESSAGE = "message"
    DOCUMENT = "document"

    @property
    def noun(self) -> str:
        """What the owner knows it as, in English."""
        return NAMES[self][0]

    @property
    def label(self) -> str:
        """The same at the start of a line, translated."""
        return tr(NAMES[self][1])


NAMES = {
    Sort.FACT: (tr_later("fact"), tr_later("Fact")),
    Sort.LESSON: (tr_later("preference"), tr_later("Preference")),
    Sort.EPISODE: (tr_later("episode"), tr_later("Episode")),
    Sort.NOTE: (tr_later("note"), tr_later("Note")),
    Sort.MESSAGE: (tr_later("message"), tr_later("Message")),
    Sort.DOCUMENT: (tr_later("document"), tr_later("Document")),
}


BELIEFS = (Sort.FACT, Sort.LESSON)


class Memory(Table):
    """Its text never changes: a new wording is a new row, and so gets its own vector."""

    __tablename__ = "memories"
    __table_args__ = (
        Index("memories_by_sort", "sort", "at"),
        Index("memories_in", "conversation", "ref"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    sort: Mapped[Sort] = mapped_column(Enum(Sort, native_enum=False))
    text: Mapped[str]
    tainted: Mapped[bool]
    at: Mapped[float] = mapped_column(default=now, index=True)
    # Who said it, or a document's name.
    speaker: Mapped[str] = mapped_column(default="")
    conversation: Mapped[str] = mapped_column(default="")
    # Its row in the full-text index. Neighbours in a chat or a document have neighbouring spots.
    spot: Mapped[int] = mapped_column(unique=True)
    # A handle in the log, such as item:5, or what identifies an imported message.
    ref: Mapped[str] = mapped_column(default="")
    turn_id: Mapped[int | None] = mapped_column(index=True)
    # A fact's `how`, `quote`, `always` and `cues`; a note's title and tags; an import's `id`.
    details: Mapped[Json] = mapped_column(JSON, default=dict)
    replaced_by: Mapped[int | None] = mapped_column(index=True)

    @property
    def shown(self) -> str:
        return translated(self.text)


class Vector(Table):
    __tablename__ = "memory_vectors"

    id: Mapped[int] = mapped_column(ForeignKey("memories.id", ondelete="CASCADE"), primary_key=True)
    numbers: Mapped[bytes]


@event.listens_for(Table.metadata, "after_create")
def _create_index(_metadata: object, connection: Connection, **_: object) -> None:
    for statement in (
        "CREATE VIRTUAL TABLE memory_terms USING fts5(terms, tokenize=ascii, detail=none)",
        """CREATE TRIGGER memory_deleted AFTER DELETE ON memories
           BEGIN DELETE FROM memory_terms WHERE rowid = old.spot; END""",
        VOCABULARY,
    ):
        connection.exec_driver_sql(statement)


def _add_vocabulary(op: "Operations") -> None:
    op.execute(VOCABULARY)


SCHEMA = Schema("memory", Table.metadata, [_add_vocabulary])
