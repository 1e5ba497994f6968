"""Running the model's SQL: it can only read, and only for so long."""

import re
import sqlite3
import time
from collections import defaultdict
from decimal import Decimal
from fnmatch import translate
from functools import lru_cache, partial
from typing import Any

from localgem.kit.errors import Problem
from localgem.kit.language import phrase, tr

from ..limits import LONGEST_QUERY
from ..writing.charts import MOST_POINTS

MOST_KEPT = max(MOST_POINTS.values()) + 1
MOST_COUNTED = 2_000_000
LONGEST_VALUE = 1_000_000
READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
QUOTED = re.compile(r"""'[^']*'|"([^"`]*)\"""")


def select(
    db: sqlite3.Connection, sql: str, doubts: dict[str, dict[str, str]]
) -> tuple[list[str], list[Any], int, dict[str, set[str]]]:
    """The header, the first rows, how many there are in all, and the columns read, by table.

    `doubts` says, by table and column, why a column may not be used.
    """
    used: dict[str, set[str]] = defaultdict(set)
    # SQLite drops the errors of callbacks, so they leave their reasons here.
    refusals: list[str] = []

    def authorise(action: int, table: str | None, column: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ:
            used[str(table)].add(str(column))
            if doubt := doubts.get(str(table), {}).get(str(column)):
                shown = tr("The column {name} can be read in two ways.", name=column)
                refusals.append(phrase(shown, f"Column {column} {doubt}"))
                return sqlite3.SQLITE_DENY
        return sqlite3.SQLITE_OK if action in READING else sqlite3.SQLITE_DENY

    for name in ("sum", "total", "avg"):
        db.create_window_function(name, 1, partial(_Exact, name, refusals))
    # SQLite's own know only the letters A to Z.
    db.create_function("lower", 1, lambda v: v.lower() if isinstance(v, str) else v)
    db.create_function("upper", 1, lambda v: v.upper() if isinstance(v, str) else v)
    db.create_function("like", 2, _like)
    db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LONGEST_VALUE)
    db.set_authorizer(authorise)
    deadline = time.monotonic() + LONGEST_QUERY
    db.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
    try:
        # In double quotes, a misspelt column would silently be taken for a string.
        cursor = db.execute(QUOTED.sub(lambda m: m[0] if m[1] is None else f"`{m[1]}`", sql))
        rows = cursor.fetchmany(MOST_KEPT)
        total = len(rows) + sum(1 for _ in zip(range(MOST_COUNTED), cursor, strict=False))
    except sqlite3.DatabaseError as error:
        if refusals:
            raise Problem(refusals[0]) from error
        if time.monotonic() > deadline:
            raise Problem(
                tr(
                    "The query ran for {longest_query} seconds. Simplify it.",
                    longest_query=LONGEST_QUERY,
                )
            ) from error
        raise
    finally:
        db.set_authorizer(None)
        db.set_progress_handler(None, 0)
    if total > MOST_COUNTED:
        raise Problem(
            tr(
                "The query gives over {most_counted:,} rows. Group or filter them.",
                most_counted=MOST_COUNTED,
            )
        )
    if not cursor.description:
        raise sqlite3.ProgrammingError("it selects nothing")
    return [column[0] for column in cursor.description], rows, total, used


class _Exact:
    """Sums in decimal, so that cents add up, and refuses text, which SQLite would count as 0."""

    def __init__(self, name: str, refusals: list[str]) -> None:
        self._name, self._refusals, self._sum, self._count = name, refusals, Decimal(), 0

    def step(self, value: Any, sign: int = 1) -> None:
        if isinstance(value, str | bytes):
            self._refusals.append(
                tr(
                    "The query adds up text, such as {example!r}. If these are quantities, take "
                    "their units off with replace() and CAST them AS REAL, one unit at a time.",
                    example=value[:60],
                )
            )
            raise TypeError
        if value is not None:
            self._sum += sign * Decimal(repr(value))
            self._count += sign

    def inverse(self, value: Any) -> None:
        self.step(value, -1)

    def value(self) -> Any:
        if not self._count:
            return 0 if self._name == "total" else None
        return float(self._sum / (self._count if self._name == "avg" else 1))

    finalize = value


def _like(pattern: Any, text: Any) -> bool | None:
    if pattern is None or text is None:
        return None
    return bool(_pattern(str(pattern).casefold()).match(str(text).casefold()))


@lru_cache(maxsize=64)
def _pattern(like: str) -> re.Pattern[str]:
    # By way of a shell pattern, whose translation never backtracks without end.
    wildcards = {"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"}
    return re.compile(translate("".join(wildcards.get(letter, letter) for letter in like)))
