"""The steps from each format of the core's tables to the next. Never edit a released one."""

from typing import TYPE_CHECKING

from sqlalchemy import JSON, Boolean, Column, Integer, String

from localgem.store.database import CORE
from localgem.store.schema import Schema
from localgem.store.tables import Table

if TYPE_CHECKING:
    from alembic.operations import Operations


def _to_format_1(op: "Operations") -> None:
    """Plans, notices and codes; and the core's own preferences apart from the skills'."""
    added = {
        "turns": ((String, "", "skill mirror failure"),),
        "items": ((String, "", "name"), (JSON, "[]", "targets")),
        "calls": (
            (String, "", "digest reply"),
            (JSON, "[]", "targets made found"),
            (Integer, "0", "additions"),
            (Boolean, "0", "source"),
            (Boolean, "1", "reported"),
        ),
        "conversations": ((Boolean, "0", "summary_tainted"),),
        "cards": ((Integer, "0", "mentions"),),
        "outbox": ((String, "", "skill about note"),),
    }
    for table, groups in added.items():
        for kind, default, names in groups:
            for name in names.split():
                op.add_column(table, Column(name, kind, nullable=False, server_default=default))
    op.add_column("calls", Column("view", String))
    for statement in (
        """UPDATE calls SET authority = CASE authority
           WHEN 'your tap' THEN 'tap' WHEN 'your message' THEN 'message'
           WHEN 'your grant for the task' THEN 'grant' WHEN 'a job that you approved' THEN 'job'
           WHEN 'the command line' THEN 'command' ELSE '' END""",
        "UPDATE calls SET source = effect IN ('read', 'fetch')",
        """UPDATE items SET name = substr(text, 7, instr(text || char(10), char(10)) - 7)
           WHERE kind = 'OUTSIDE' AND text GLOB 'Name: *'""",
        "UPDATE turns SET skill = 'scheduler' WHERE origin = 'JOB'",
        "UPDATE turns SET failure = 'It gave no answer.' WHERE state IN ('FAILED', 'SET_ASIDE')",
        """UPDATE preferences SET name = 'core:' || name
           WHERE name IN ('permissions', 'cap', 'owner', 'salt', 'flood', 'told', 'uploads')
           OR name GLOB 'model:*' OR name GLOB 'resting:*' OR name GLOB 'secret:*'
           OR name GLOB 'live:*'""",
        "UPDATE preferences SET name = 'quiet hours' WHERE name = 'scheduler.quiet'",
        "UPDATE preferences SET name = replace(name, '.', ':') WHERE name GLOB 'scheduler.*'",
    ):
        op.get_bind().exec_driver_sql(statement)


def _add_written_files(op: "Operations") -> None:
    path = Column("path", String, primary_key=True)
    op.create_table("written_files", path, Column("version", String, nullable=False))
    for paths in (
        "json_extract(undo, '$.args.path'), '' FROM calls WHERE undo LIKE '%unwrite%'",
        "key, '' FROM calls, json_each(undo, '$.args.written')",
    ):
        op.get_bind().exec_driver_sql(f"INSERT OR IGNORE INTO written_files SELECT {paths}")


def _add_sequence(op: "Operations") -> None:
    op.add_column("calls", Column("sequence", Integer, nullable=False, server_default="0"))
    op.get_bind().exec_driver_sql("UPDATE calls SET sequence = id")
    op.create_index("ix_calls_sequence", "calls", ["sequence"])


SCHEMA = Schema(CORE, Table.metadata, [_to_format_1, _add_written_files, _add_sequence])
