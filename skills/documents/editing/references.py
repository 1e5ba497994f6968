"""Cell addresses, and the references to them in formulas."""

import re
from collections.abc import Callable
from functools import cache, reduce

from localgem.kit.errors import Problem
from localgem.kit.language import tr

from ..limits import MOST_ROWS

Place = tuple[int, int]  # row and column, from 1
MOST_COLUMNS = 16_384
_CELL = r"\$?[A-Z]{1,3}\$?\d+"
# Text and a table's columns are matched only to be passed over.
REFERENCE = re.compile(
    r""""[^"]*"|(?P<sheet>(?:'(?:[^']|'')+'|(?:\[\d+\])?[\w.]+)!)?"""
    rf"(?<![\w.$])(?P<cells>{_CELL}(?::{_CELL})?|\$?[A-Z]{{1,3}}:\$?[A-Z]{{1,3}}|\$?\d+:\$?\d+)"
    r"(?![\w(\[!.])|'(?:[^']|'')+'|\[[^][]*\]"
)
# Excel stores the functions that came after 2007 with a prefix.
NEWER = """CONCAT DAYS IFNA IFS ISOWEEKNUM MAXIFS MINIFS NUMBERVALUE RANK.EQ STDEV.P STDEV.S SWITCH
    TEXTJOIN XLOOKUP XMATCH XOR"""
REACH_OUTSIDE = ("HYPERLINK", "RTD", "CALL", "INFO", "REGISTER.ID")


def place_of(address: str) -> Place:
    if parts := re.fullmatch(r"\$?([A-Z]{1,3})\$?([1-9]\d*)", address.strip().upper()):
        row, column = int(parts[2]), column_number(parts[1])
        if row <= MOST_ROWS and column <= MOST_COLUMNS:
            return row, column
    raise Problem(
        tr("{address} is not one cell. Give each like B2, or Sheet2!B2.", address=address)
    )


def address_of(row: int, column: int) -> str:
    return f"{column_letters(column)}{row}"


def corners(cells: str) -> tuple[Place, Place]:
    return place_of(cells.partition(":")[0]), place_of(cells.rpartition(":")[2])


def covers(cells: str, place: Place) -> bool:
    (top, left), (bottom, right) = corners(cells)
    return top <= place[0] <= bottom and left <= place[1] <= right


def sheet_name(prefix: str) -> str:
    name = prefix.removesuffix("!")
    return name[1:-1].replace("''", "'") if name.startswith("'") else name


def copied(formula: str, down: int, across: int = 0) -> str:
    """As it would read if it were copied to another cell."""

    def move(part: re.Match[str]) -> str:
        if part[0].isdigit():
            return str(int(part[0]) + down)
        return part[0] if part[0][0] == "$" else column_letters(column_number(part[0]) + across)

    return _changed(formula, lambda _, cells: re.sub(r"\$?(?:[A-Z]+|\d+)", move, cells))


def making_room(formula: str, home: str, sheet: str, after: int, added: int, edge: int) -> str:
    """As it reads once rows are added to `sheet`.

    `edge` is the row beside them, above or below. A range that stops there takes them in, unless it
    only runs along that row.
    """

    def move(prefix: str, cells: str) -> str:
        if (sheet_name(prefix) or home).casefold() != sheet.casefold():
            return cells
        parts = re.split(r"(\d+)", cells)
        rows = list(map(int, parts[1::2]))
        moved = [min(row + added * (row > after), MOST_ROWS) for row in rows]
        if len(rows) == 2 and (
            rows[0] < rows[1] or parts[0].strip("$") == parts[2].strip(":$") != ""
        ):
            moved[1] += added * (rows[1] == edge == after)
            moved[0] -= added * (rows[0] == edge == after + 1)
        parts[1::2] = map(str, moved)
        return "".join(parts)

    return _changed(formula, move)


def checked(formula: str) -> str:
    """A new formula as it is stored. It may only calculate, so a sheet cannot leak when opened."""
    from openpyxl.utils import FORMULAE

    def stored(call: re.Match[str]) -> str:
        if not (name := (call[1] or "").upper()):
            return call[0]
        if name in NEWER.split():
            return f"_xlfn.{name}("
        if name not in FORMULAE or name in REACH_OUTSIDE or name.startswith("CUBE"):
            raise Problem(
                tr(
                    "I don't write {name} in a formula. Use Excel's plain English functions.",
                    name=name,
                )
            )
        return f"{name}("

    bare = re.sub(r'"[^"]*"', "", formula)
    if re.search(r"[|\\]|(?<![\w\[\],:@])\[[^]]*\][^,()]*!|[/:.][^'!]*\.\w+'!|'\w+:", bare):
        raise Problem(tr("A formula may only refer to this workbook."))
    if not formula.strip() or bare.count("(") != bare.count(")") or '"' in bare:
        raise Problem(tr("The formula ={formula} is not complete.", formula=formula))
    return re.sub(r""""[^"]*"|'[^']*'|\[[^]]*\]|(?:_xlfn\.)?([\w.]+)\s*\(""", stored, formula)


def _changed(formula: str, change: Callable[[str, str], str]) -> str:
    def each(found: re.Match[str]) -> str:
        prefix = found["sheet"] or ""
        return prefix + change(prefix, found["cells"]) if found["cells"] else found[0]

    return REFERENCE.sub(each, formula)


@cache
def column_number(letters: str) -> int:
    return reduce(lambda number, letter: number * 26 + ord(letter) - 64, letters, 0)


def column_letters(column: int) -> str:
    return column_letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column > 0 else ""
