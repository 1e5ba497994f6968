"""What is stored: every version of every added skill, and the file that lists MCP servers."""

from pathlib import Path
from typing import Any, Literal

from sqlalchemy import JSON, ColumnElement, String, delete, select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from localgem.skill import Context, Schema, now

State = Literal["draft", "enabled", "disabled", "earlier"]


class Table(DeclarativeBase):
    pass


class Version(Table):
    __tablename__ = "skill_versions"
    # An id is never reused, because Undo buttons still carry it.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(index=True)
    number: Mapped[int]
    state: Mapped[State] = mapped_column(String, default="draft", index=True)
    digest: Mapped[str]
    manifest: Mapped[dict[str, Any]] = mapped_column(JSON)
    # Where it came from, in words for the card.
    origin: Mapped[str]
    at: Mapped[float] = mapped_column(default=now)
    # The files as a zip, so that a backup of the database holds them.
    archive: Mapped[bytes] = mapped_column(deferred=True)


SCHEMA = Schema("skills", Table.metadata)
CURRENT = select(Version).where(Version.state.in_(("enabled", "disabled")))
INSTALLED = CURRENT.order_by(Version.state.desc(), Version.id.desc())


def installed(ctx: Context) -> list[Version]:
    """Enabled ones first, and the newest first among those."""
    return ctx.db.all(INSTALLED)


def drop_drafts(ctx: Context, which: ColumnElement[bool]) -> None:
    ctx.db.run(delete(Version).filter_by(state="draft").where(which))


def config_file(ctx: Context) -> Path:
    return ctx.settings.home / "mcp.json"
