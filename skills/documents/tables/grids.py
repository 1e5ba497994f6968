"""The cells of a file's sheets or tables, as they were saved."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from io import BytesIO, StringIO
from itertools import islice
from pathlib import Path
from typing import Any

from localgem.kit.errors import Problem
from localgem.kit.formatting import count, shorten
from localgem.kit.language import english, tr
from localgem.kit.text import read_decoded

from ..cache import Source
from ..content import ranges
from ..formats import attribute, kind_of, parsing, standard, xml
from ..limits import MOST_ROWS
from ..reading import extract
from .columns import Cell, as_amount
from .looks import formatted, looks

END = "\uffff"
DELIMITERS = "\t;,|"
TABLE = re.compile(r"^(\|.*\|) *\n\|[-:| ]+\| *$((?:\n\|.*\| *$)*)", re.MULTILINE)
# calamine gives an empty cell for both.
UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
HIDDEN_ROW = re.compile(rb'<row [^>]*hidden="(?:1|true)"[^>]*>\s*<c ')
FORMULA_ERROR = re.compile(rb"<v>#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!)</v>")


@dataclass
class Grid:
    name: str
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    # With one, a row longer than the header shows that it was not quoted.
    delimiter: str = ""


def grids(source: Source) -> Iterator[Grid]:
    kind = kind_of(source.path)
    if kind in ("pdf", "picture", "zip", "other"):
        raise Problem(
            tr(
                "{name} has no rows to query. Read it, write its table to a CSV file, and query "
                "that.",
                name=source.path.name,
            )
        )
    if kind == "workbook":
        yield from _sheets(source.path, source.printed)
    elif kind == "xml workbook":
        yield from _xml_sheets(source.path)
    elif kind == "csv" or (kind == "text" and source.path.suffix.lower() != ".md"):
        yield _delimited(source.path, source.zone)
    else:
        content = extract(source, kind)
        text = ("\n\n" if content.unit == "Slide" else "").join(content.pieces)
        for table in TABLE.finditer(text):
            lines = (table[1] + table[2]).split("\n")
            rows = (re.split(r"(?<!\\)\|", line)[1:-1] for line in lines)
            cells: list[list[Cell]] = [[c.strip().replace(r"\|", "|") for c in row] for row in rows]
            yield Grid("", cells, [content.note])


def _delimited(path: Path, zone: str) -> Grid:
    text, caution = read_decoded(path, zone)
    csv.field_size_limit(len(text) + 1)
    # Excel's way to name the delimiter. The line stays, empty, so that rows keep their numbers.
    named = re.match(r'"?sep=(.)"?(?=[\r\n])', text)
    text = text[named.end() if named else 0 :].rstrip("\x1a")
    delimiter = named[1] if named else max(DELIMITERS, key=lambda d: _fit(text[:200_000], d))
    rows: list[list[Cell]] = []
    for row in _rows(text + "\n" + END, delimiter):
        rows.append([_unwrapped(_tidy(cell)) for cell in row])
        if len(rows) > MOST_ROWS + 1:
            raise Problem(
                tr(
                    "{name} has over {most_rows:,} rows, which is the limit. Split it.",
                    name=path.name,
                    most_rows=MOST_ROWS,
                )
            )
    # The mark added above is a row of its own, unless an open quote swallowed it.
    if rows.pop() != [END]:
        raise Problem(
            tr(
                "{name} opens a quote in row {number} and never closes it. Fix that.",
                name=path.name,
                number=len(rows) + 1,
            )
        )
    swallowing = _swallowing(rows, delimiter) if '"' in text else ""
    return Grid("", rows, [english(caution), swallowing], delimiter)


def _swallowing(rows: list[list[Cell]], delimiter: str) -> str:
    """Two stray quotes make one cell of all the rows between them."""
    for number, row in enumerate(rows, 1):
        for cell in map(str, row):
            if cell.count(delimiter) >= cell.count("\n") * (len(row) - 1) > 0:
                return (
                    f"A quoted cell in row {number} spans lines that look like rows, and they are "
                    f"not counted: {shorten(cell)!r}. Tell the owner if that is a stray quote."
                )
    return ""


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _fit(text: str, delimiter: str) -> float:
    """How many rows it cuts to one length. `csv.Sniffer` is misled by titles and decimal commas."""
    rows = [row for row in islice(_rows(text, delimiter), 200) if row]
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    if not lengths:
        # One column of 12,50 under a heading, which its commas would cut in two.
        numbers = all(re.fullmatch(r"\D{0,4}[\d.,\s]+\D{0,4}", row[0]) for row in rows[1:])
        return len(rows) if numbers and rows and not set(DELIMITERS) & set(rows[0][0]) else 0
    return max(lengths.values())


def _tidy(cell: str) -> str:
    return cell.replace("\xa0", " ").strip().strip("\0\ufeff\u200b\u200e\u200f")


def _unwrapped(cell: str) -> str:
    """Exports write ="007" to keep the zeros."""
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def _sheets(path: Path, printed: bool) -> Iterator[Grid]:
    from python_calamine import (
        CalamineError,
        CalamineWorkbook,
        MergedCellsNotSupported,
        SheetTypeEnum,
        SheetVisibleEnum,
    )

    # First, because zipfile stops at the size that an entry declares, and calamine does not.
    notes = _without_values(path) if zipfile.is_zipfile(path) else []
    content = standard(path.read_bytes())
    book = CalamineWorkbook.from_filelike(BytesIO(content))
    is_open_document = content[:2] == b"PK" and "mimetype" in zipfile.ZipFile(path).namelist()
    for about in book.sheets_metadata:
        hidden = "" if about.visible == SheetVisibleEnum.Visible else " (hidden)"
        if about.typ != SheetTypeEnum.WorkSheet or (printed and hidden):
            continue
        try:
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=not is_open_document)
        except CalamineError as error:
            if "Cell limit" not in str(error):
                raise
            raise Problem(
                tr(
                    "{name} has a sheet that spans over 100 million cells. Delete the stray cells "
                    "far below or beside its table.",
                    name=path.name,
                )
            ) from error
        rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
        # Most words and dates come up again and again.
        as_cell = lru_cache(maxsize=50_000, typed=True)(_cell)
        for row in rows:
            row[:] = [value if type(value) is float else as_cell(value) for value in row]
        merged, struck = list[Any](), dict[int, None]()
        with suppress(MergedCellsNotSupported):
            merged += sheet.merged_cell_ranges or []
        seen, unseen = [], []
        try:
            with parsing(path):
                seen = list(looks(content, about.name))
        except Problem:
            unseen = ["The cells' formats could not be read, so currencies may be missing. Say so."]
        for top, left, code, is_struck, height, text in seen:
            if top < len(rows) and left < len(rows[top]) and (cell := rows[top][left]) != "":
                rows[top][left] = text or (
                    formatted(cell, code) if isinstance(cell, float) else cell
                )
                merged += [((top, left), (top + height - 1, left))] * (height > 1)
                struck |= {top + 1: None} if is_struck else {}
        _spread(rows, merged)
        places = shorten(ranges(list(struck)), 200)
        remark = f"Struck out in whole or part, yet counted: _row {places}. Tell the owner."
        yield Grid(about.name + hidden, rows, notes + unseen + [remark] * bool(struck))


def _xml_sheets(path: Path) -> Iterator[Grid]:
    """Excel 2003's XML, which many systems still export as .xls."""
    book = xml(path.read_bytes().lstrip())
    codes = {
        attribute(n.getparent(), "ID"): attribute(n, "Format") for n in book.iter("{*}NumberFormat")
    }
    for sheet in book.iter("{*}Worksheet"):
        rows: list[list[Cell]] = []
        merged = []
        for row in sheet.iter("{*}Row"):
            rows += [[] for _ in range(max(1, int(attribute(row, "Index") or 0) - len(rows)))]
            cells = rows[-1]
            for cell in row.iterfind("{*}Cell"):
                cells += [""] * (int(attribute(cell, "Index") or 0) - len(cells) - 1)
                top, down = len(rows) - 1, int(attribute(cell, "MergeDown") or 0)
                merged.append(((top, len(cells)), (top + down, 0)))
                data = cell.find("{*}Data")
                text = "" if data is None else _tidy("".join(data.itertext()))
                # Formats with names, such as Standard, show no unit.
                code = re.sub(r"^[A-Za-z /]+$", "", codes.get(attribute(cell, "StyleID"), ""))
                is_number = text and attribute(data, "Type") == "Number"
                cells.append(formatted(float(text), code) if is_number else text)
                cells += [""] * int(attribute(cell, "MergeAcross") or 0)
        _spread(rows, merged)
        yield Grid(attribute(sheet, "Name"), rows)


def _spread(rows: list[list[Cell]], merged: list[Any]) -> None:
    """A label merged down several rows belongs to each of them. A number counts once."""
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and not as_amount(rows[top][left]) and any(row):
                row[left] = rows[top][left]


def _cell(value: object) -> Cell:
    if isinstance(value, str):
        return _tidy(value)
    if type(value) is int:
        return float(value)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
        length = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}".removesuffix(":00")
        return "-" * (value.days < 0) + length
    return value.isoformat(" ", "seconds") if isinstance(value, datetime) else str(value)


def _without_values(path: Path) -> list[str]:
    uncalculated = errors = hidden = 0
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith((".xml", ".rels", ".bin")):
                with archive.open(name) as sheet:
                    while chunk := sheet.read(1 << 22):
                        # A formula whose result is empty text has been calculated.
                        for found in UNCALCULATED.finditer(chunk):
                            cell = chunk[chunk.rfind(b"<c ", 0, found.start()) : found.start()]
                            uncalculated += b't="str"' not in cell
                        hidden += len(HIDDEN_ROW.findall(chunk)) if b' hidden="' in chunk else 0
                        errors += len(FORMULA_ERROR.findall(chunk))
    formulas, faulty, rows = english(
        [count(uncalculated, "formula"), count(errors, "error cell"), count(hidden, "row")]
    )
    notes = {
        f"The workbook has {formulas} with no saved result, read as empty. "
        "Tell the owner: saving it in a spreadsheet program fills them in.": uncalculated,
        f"The workbook has {faulty} such as #N/A, read as empty. Tell the owner.": errors,
        f"The workbook has {rows} hidden or filtered out, yet counted. Tell the owner.": hidden,
    }
    return [note for note, cells in notes.items() if cells]
