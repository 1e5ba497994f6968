"""A file's tables in SQLite, described to the model and queried by it."""

import json
import re
import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from localgem.kit.errors import Problem
from localgem.kit.formatting import cell_in_words, count, shorten
from localgem.kit.html import markdown_table
from localgem.kit.language import english, for_model, tr
from localgem.markup import escape, find_urls, without_receipt_signs

from ..cache import Source, cached
from ..content import page_numbers, ranges
from ..editing.references import column_letters
from ..editing.workbook import Workbook
from ..formats import parsing
from ..limits import MOST_CHARACTERS
from .columns import Hints, as_text
from .finding import Table, find_tables
from .grids import grids
from .sql import select

MOST_COLUMNS = 1900
# A table up to this long is shown whole, and a longer one by its first rows.
SHORT, FIRST = 60, 8
FEW_VALUES = 20
# A workbook of up to this many bytes is quick to open a second time, for its formulas.
SMALL = 300_000
# An answer of up to this many cells can be shown on a phone as it is.
MOST_VIEWED = 36
ADDS_UP = re.compile(r"\b(?:sum|total|avg)\s*\(", re.IGNORECASE)
KEEPS_APART = re.compile(r"\b(?:group|partition|where|case|iif|join)\b|=", re.IGNORECASE)
COMPANIONS = {"text": "{} as written", "unit": "unit of {}", "hours": "{} in hours, read as h:mm"}


@dataclass
class Answer:
    text: str
    header: list[str]
    rows: list[Any]
    view: str
    has_notes: bool
    # Whether the query put together an address that the file does not hold.
    invents_links: bool


def describe(source: Source, pages: str) -> str:
    """`pages` picks sheets."""
    db, tables = _database(source, Hints())
    names = list(tables)
    wanted, book = page_numbers(pages, len(names)), _small_workbook(source)
    sections = ["For any total, count or ranking use documents.query; don't work it out yourself."]
    for place, page in enumerate(wanted):
        if sum(map(len, sections)) > MOST_CHARACTERS // 2:
            rest = ", ".join(
                f"{names[n - 1]} {tables[names[n - 1]]['name']}" for n in wanted[place:]
            )
            sections.append(f"Not shown: {rest}. Read pages {ranges(wanted[place:])} for those.")
            break
        name = names[page - 1]
        table = tables[name]
        limit = SHORT if table["rows"] <= SHORT else FIRST
        cursor = db.execute(f"SELECT * FROM {name} LIMIT {limit}")
        # A sheet of a few cells may hold a whole letter in one.
        longest = max(200, MOST_CHARACTERS // 2 // (len(table["columns"]) * (table["rows"] or 1)))
        header = [column[0] for column in cursor.description]
        rows = _shown(header, cursor.fetchall(), longest, table["rows"])
        lines = [_schema(name, table), *table["notes"], *_remarks(table, table["columns"]), rows]
        if book and table["rows"] <= SHORT:
            shown = {row for (row,) in db.execute(f"SELECT _row FROM {name}")}
            # An odd sheet that cannot be edited can still be read.
            with suppress(Problem), parsing(source.path):
                lines += _other_cells(book, table["name"], shown)
        sections.append("\n".join(lines))
    return "\n\n".join(sections)


def _small_workbook(source: Source) -> Workbook | None:
    with suppress(Problem), parsing(source.path):
        if source.path.suffix.lower() in (".xlsx", ".xlsm") and source.path.stat().st_size < SMALL:
            return Workbook(source.path.read_bytes())
    return None


def _other_cells(book: Workbook, name: str, shown: set[int]) -> list[str]:
    """What set_cells needs and the table does not show: formulas, and the rows left out of it."""
    cells = []
    for sheet in (sheet for sheet in book.sheets if sheet.name == name):
        sheet.unshare_formulas()
        for row in sheet.rows:
            for cell in sheet.cells(row).values():
                if formula := cell.findtext("{*}f"):
                    cells.append(f"{cell.get('r')} ={shorten(formula, 200)}")
                elif row not in shown and sheet.value_of(cell) not in (None, ""):
                    cells.append(f"{cell.get('r')} {shorten(sheet.shown(cell), 40)}")
    listed = shorten("; ".join(cells), MOST_CHARACTERS // 6)
    return [f"\n_row is the sheet's row number. Formulas and other cells: {listed}"] * bool(cells)


def query(source: Source, sql: str, hints: Hints) -> Answer:
    with parsing(source.path):
        db, tables = _database(source, hints)
    try:
        header, rows, total, used = select(db, sql, {n: t["doubts"] for n, t in tables.items()})
    except sqlite3.Error as error:
        schemas = "\n".join(_schema(name, table) for name, table in tables.items())
        raise Problem(
            tr("The query failed.")
            + for_model(f"SQLite says: {error}. Give one SQLite SELECT over:\n{schemas}")
        ) from error
    notes = []
    for name, table in tables.items():
        if name in used:
            _refuse_mixed_sums(sql, table["units"], used[name])
            notes += [*table["notes"], *_remarks(table, used[name])]
    text = "\n".join([*notes, _shown(header, rows, 2000, total)])
    invented = set(find_urls(text))
    for name in tables if invented else []:
        for row in db.execute(f"SELECT * FROM {name}"):
            invented -= set(find_urls(" ".join(map(str, row))))
    return Answer(text, header, rows, _view(header, rows), bool(notes), bool(invented))


def _refuse_mixed_sums(sql: str, units: dict[str, str], used: set[str]) -> None:
    for key in used & units.keys() if ADDS_UP.search(sql) else ():
        if units[key] not in used or not KEEPS_APART.search(sql):
            raise Problem(
                tr(
                    "Column {key} mixes currencies, units, or money in and out, which cannot be "
                    "added together. GROUP BY {units}, or filter by it.",
                    key=key,
                    units=units[key],
                )
            )


def _view(header: list[str], rows: list[Any]) -> str:
    """Nothing if a column is headed by a piece of SQL, such as sum(amount)."""
    if not 0 < len(rows) * len(header) <= MOST_VIEWED or any("(" in name for name in header):
        return ""
    names = " · ".join(escape(name.replace("_", " ")) for name in header)
    lines = (" · ".join(escape(_viewed(cell) or "–") for cell in row) for row in rows)
    return without_receipt_signs("\n".join([f"**{names}**", *lines]))


def _viewed(cell: Any) -> str:
    return "" if cell is None else shorten(cell_in_words(cell), 200)


def _database(source: Source, hints: Hints) -> tuple[sqlite3.Connection, dict[str, Any]]:
    def build(db: sqlite3.Connection) -> None:
        tables: dict[str, Any] = {}
        for grid in grids(source):
            found = list(find_tables(grid, hints))
            for table in found:
                name = f"t{len(tables) + 1}" if tables else "t"
                if table is not found[-1]:
                    table.notes.append(
                        f"Under it is a table with other columns: t{len(tables) + 2}."
                    )
                tables[name] = _store(db, name, table)
        if not tables:
            raise Problem(tr("{name} has no table, or only empty ones.", name=source.path.name))
        db.execute("CREATE TABLE _about AS SELECT ? AS tables", [json.dumps(tables)])

    db = cached(source, repr(hints), build)
    return db, json.loads(db.execute("SELECT tables FROM _about").fetchone()[0])


def _store(db: sqlite3.Connection, name: str, table: Table) -> dict[str, Any]:
    data: dict[str, Sequence[Any]] = {"_row": table.numbers}
    kinds = {"_row": "row in the file"}
    doubts: dict[str, str] = {}
    cautions: dict[str, str] = {}
    units: dict[str, Sequence[Any]] = {}
    for place, (heading, column) in enumerate(zip(table.header, table.columns, strict=True), 1):
        key = _identifier(db, heading, place, data)
        data[key], kinds[key] = column.values, column.kind + _summary(column.kind, column.values)
        if heading.lower().replace(" ", "_") != key and heading:
            kinds[key] = f"{shorten(heading)!r}, {kinds[key]}"
        if column.units:
            units[key] = column.units.values
            if not any(column.units is other for other in table.columns):
                column.companions["unit"] = units[key]
        if (table.name and len(table.numbers) <= SHORT) or table.places[-1] >= len(table.places):
            # For set_cells. A long table's are left out where they are A, B, C and so on.
            kinds[key] += f", column {column_letters(table.places[place - 1] + 1)}"
        for ending, values in column.companions.items():
            extra = _identifier(db, f"{key}_{ending}", place, data)
            data[extra], kinds[extra] = values, COMPANIONS[ending].format(key)
        doubts |= {key: column.doubt} if column.doubt else {}
        cautions |= {key: f"\nColumn {key} ".join(column.cautions)} if column.cautions else {}
    if len(data) > MOST_COLUMNS:
        raise Problem(
            tr(
                "A table may have {most_columns:,} columns at most. Split it.",
                most_columns=MOST_COLUMNS,
            )
        )
    # The types make `amount > '5'` and `code = 7` compare as they are meant.
    types = {key: _affinity(values) for key, values in data.items()}
    db.execute(f"CREATE TABLE {name} ({', '.join(f'{key} {types[key]}' for key in data)})")
    marks = ", ".join("?" * len(data))
    db.executemany(f"INSERT INTO {name} VALUES ({marks})", zip(*data.values(), strict=True))
    about = {"name": table.name, "rows": len(table.numbers), "notes": table.notes}
    about["units"] = {key: k for key in units for k in data if data[k] is units[key]}
    return about | {"columns": kinds, "doubts": doubts, "cautions": cautions}


def _affinity(values: Sequence[Any]) -> str:
    first = next((value for value in values if value is not None), "")
    # Whole amounts are REAL too, because SQLite would cut 7 / 2 to 3.
    return {str: "TEXT COLLATE NOCASE", float: "REAL", int: "INTEGER"}[type(first)]


def _identifier(db: sqlite3.Connection, heading: str, place: int, taken: dict[str, Any]) -> str:
    """A name that needs no quotes, so that a heading can never be more than a name."""
    letters = (c if unicodedata.category(c)[0] in "LMN" else " " for c in heading.lower())
    name = "_".join("".join(letters).split())[:50] or f"c{place}"
    name = f"c{name}" if name[0].isdigit() else name
    try:
        plain = db.execute(f"SELECT {name} FROM (SELECT 7 AS `{name}`)").fetchone() == (7,)
    except sqlite3.Error:
        plain = False
    name += "" if plain else "_"
    while name in taken:
        name += f"_{place}"
    return name


def _summary(kind: str, values: Sequence[Any]) -> str:
    """Enough to write a filter without looking first."""
    if len(values) <= SHORT or not (present := set(values) - {None}):
        return ""
    if kind != "text":
        return f" from {as_text(min(present))} to {as_text(max(present))}"
    if len(present) > FEW_VALUES:
        return ""
    return ": " + " / ".join(shorten(value, 30) for value in sorted(present))


def _schema(name: str, table: dict[str, Any]) -> str:
    sheet = f" (sheet {table['name']})" if table["name"] else ""
    columns = ", ".join(f"{key} ({kind})" for key, kind in table["columns"].items())
    return f"Table {name}{sheet}, {english(count(table['rows'], 'row'))}: {columns}"


def _remarks(table: dict[str, Any], columns: Any) -> Iterator[str]:
    for key, remark in (table["doubts"] | table["cautions"]).items():
        if key in columns:
            yield f"Column {key} {remark}"


def _shown(header: list[str], rows: list[Any], longest_cell: int, total: int) -> str:
    kept: list[list[str]] = []
    room = MOST_CHARACTERS
    for row in rows:
        cells = [_spelt(cell, longest_cell) for cell in row]
        room -= sum(map(len, cells)) + 3 * len(cells) + 2
        if room < 0 and kept:
            break
        kept.append(cells)
    more = (
        f"\nOnly the first {len(kept):,} of {total:,} rows are shown." if total > len(kept) else ""
    )
    return markdown_table([header, *kept]) + more + ("" if total else "\nNo rows.")


def _spelt(cell: Any, longest: int) -> str:
    if isinstance(cell, float):
        return as_text(cell)
    return "" if cell is None else shorten(str(cell), longest)
