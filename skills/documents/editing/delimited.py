"""Setting the cells of a CSV file. Only they are rewritten, in the style of their column."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal

from localgem.kit.amounts import amount, signed
from localgem.kit.errors import Problem
from localgem.kit.formatting import count, shorten
from localgem.kit.language import for_model, joined, tr
from localgem.kit.text import rewritten

from ..cache import Source
from ..tables.columns import Hints
from ..tables.dates import day
from ..tables.finding import find_tables
from ..tables.grids import grids
from .package import MOST_LISTED, Edited, in_brief, rows_added
from .references import Place, address_of, place_of
from .totals import stale, totals
from .workbook import Value

LINE_END = re.compile(r"\r\n|\r|\n")
# A spreadsheet program would run these when it opens the file.
FORMULA = re.compile(r"\s*(?:=|[-+@].*[(|!])", re.DOTALL)
DATE_STYLES = [
    gap.join(order).replace("%Y", year)
    for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"), ("%d", "%b", "%Y"))
    for gap in "./- "
    for year in ("%Y", "%y")
] + ["%Y/%m/%d", "%Y.%m.%d", "%b %d, %Y", "%d %B %Y", "%B %d, %Y"]


def set_cells(
    source: Source,
    cells: Mapping[str, Value],
    rows: Sequence[Sequence[Value]],
    after: int | None,
) -> Edited:
    """`cells` are addressed as they were before any rows are added."""
    [grid] = grids(source)
    shown = [list(map(str, row)) for row in grid.rows]
    tables = [table.numbers for table in find_tables(grid, Hints()) if table.numbers]
    if rows and after is None and tables[1:]:
        raise Problem(
            tr("{name} has several tables.", name=source.path.name)
            + for_model("Say `after` which row.")
        )
    wanted = {place_of(key.rpartition("!")[2]): value for key, value in cells.items()}
    first = after if rows else min(wanted)[0]
    numbers = next((t for t in tables[::-1] if t[0] - 1 <= (first or 0) or t is tables[0]), [])
    data = [shown[number - 1] for number in numbers]
    style, width = _Style(data, grid.delimiter), max(map(len, data or shown), default=0)
    if after is None:
        after = numbers[-1] if numbers else _last_filled(shown)
    if not 0 <= after <= len(shown):
        raise Problem(
            tr("{name} has {rows}.", name=source.path.name, rows=count(_last_filled(shown), "row"))
        )
    sound = {place for place, adds_up, _ in totals(style.values(shown)) if adds_up}
    changes: dict[Place, str] = {}
    said = []
    for place, value in wanted.items():
        row, column = place
        if row > _last_filled(shown):
            raise Problem(
                tr("Row {row} is past the end of {name}.", row=row, name=source.path.name)
                + for_model("Use add_rows.")
            )
        line = shown[row - 1]
        line += [""] * (column - len(line))
        was = line[column - 1]
        changes[place] = line[column - 1] = style.spelt(value, column - 1, was)
        label = next((c for c in line[: column - 1] if c and not amount(c)), "")
        name = f"{shorten(label, 40)} ({address_of(*place)})" if label else address_of(*place)
        old, new = (shorten(cell, 40) or tr("empty") for cell in (was, changes[place]))
        said.append(f"{name} " + old + " → " + new)
    if any(len(row) > width for row in rows):
        raise Problem(
            tr(
                "A row of {name} has {cells}. Give no more.",
                name=source.path.name,
                cells=count(width, "cell"),
            )
        )
    added = [
        [style.spelt(value, column) for column, value in enumerate(row)] + [""] * (width - len(row))
        for row in rows
    ]
    said += [rows_added(rows, after + 1)] if rows else []
    shown[after:after] = added
    sound = {(row + len(added) * (row > after), column) for row, column in sound - changes.keys()}
    flaws = [
        stale(address_of(*place), total)
        for place, adds_up, total in totals(style.values(shown))
        if place in sound and not adds_up
    ]
    content = rewritten(
        source.path, lambda text: _with(text, grid.delimiter, changes, added, after), source.zone
    )
    return Edited(content, in_brief(said), [joined("; ", said[:MOST_LISTED]) + "."], flaws)


def _last_filled(rows: list[list[str]]) -> int:
    return max((number for number, row in enumerate(rows, 1) if any(row)), default=0)


def _with(
    text: str, delimiter: str, changes: Mapping[Place, str], added: list[list[str]], after: int
) -> str:
    """The file's text, in which all else keeps its quotes, spaces and line ends."""
    body = text.rstrip("\x1a")
    field = rf'(?: *"(?>(?:[^"]|"")*)")?[^{re.escape(delimiter)}\r\n]*'
    record = rf"(?!\Z)({field}(?>(?:{re.escape(delimiter)}{field})*))({LINE_END.pattern}|\Z)"
    records = [list(found) for found in re.findall(record, body)]
    ending = records[0][1] or "\r\n"

    def fields(line: str) -> list[str]:
        return re.findall(rf"({field}){re.escape(delimiter)}", line + delimiter)

    def quoted(cell: str, like: str) -> str:
        needed = like.lstrip()[:1] == '"' or set(cell) & {delimiter, *'"\r\n'} or cell[:1] == " "
        return '"' + cell.replace('"', '""') + '"' if needed else cell

    for (row, column), cell in changes.items():
        line = fields(records[row - 1][0])
        line += [""] * (column - len(line))
        line[column - 1] = quoted(cell, line[column - 1])
        records[row - 1][0] = delimiter.join(line)
    above = fields(records[max(after - 1, 0)][0])
    for offset, cells in enumerate(added):
        line = list(map(quoted, cells, above + [""] * len(cells)))
        records.insert(after + offset, [delimiter.join(line), ending])
    if added and after and not records[after - 1][1]:
        records[after - 1][1], records[-1][1] = ending, ""
    return "".join(map("".join, records)) + text[len(body) :]


class _Style:
    """How a table writes its numbers and dates."""

    def __init__(self, data: list[list[str]], delimiter: str) -> None:
        self._data, self._usual_mark = data, "," if delimiter == ";" else "."

    def values(self, rows: list[list[str]]) -> Iterator[tuple[int, dict[int, Value]]]:
        width = max(map(len, rows), default=0)
        marks = [self._mark(column) for column in range(width)]
        columns = [signed([amount("".join(r[i : i + 1])) for r in rows]) for i in range(width)]
        for index, row in enumerate(rows):
            figures = ((i, columns[i][index]) for i in range(len(row)))
            yield index + 1, {i + 1: n.read(marks[i]) if n else row[i] for i, n in figures}

    def spelt(self, value: Value, column: int, was: str = "") -> str:
        if value is None or isinstance(value, bool):
            return "" if value is None else str(value).upper()
        if not isinstance(value, str):
            return self._number(Decimal(str(value)), column, was)
        if FORMULA.match(text := value.removeprefix("'")):
            raise Problem(
                tr("A CSV file holds no formulas. Give the value, or convert it to xlsx.")
            )
        if re.fullmatch(r"-?[1-9]\d*\.\d\d?|-?0\.\d+", value) and self._figures(column):
            return self._number(Decimal(value), column, was)
        with suppress(ValueError):
            if re.fullmatch(r"\d{4}-\d\d-\d\d", value):
                return self._date(date.fromisoformat(value), column)
        return text

    def _cells(self, column: int) -> list[str]:
        return list(dict.fromkeys(row[column] for row in self._data if column < len(row)))

    def _figures(self, column: int) -> list[str]:
        return list(filter(amount, self._cells(column)))

    def _mark(self, column: int) -> str:
        """The decimal mark that the column proves, or else the rest of the table."""
        for cells in (self._cells(column), (cell for row in self._data[:200] for cell in row)):
            for found in filter(None, map(amount, cells)):
                if found.point is None or found.comma is None:
                    return "," if found.point is None else "."
        return self._usual_mark

    def _number(self, value: Decimal, column: int, was: str) -> str:
        mark, figures = self._mark(column), self._figures(column)
        fractions = [re.search(rf"\d[{mark}](\d+)|$", cell) for cell in figures]
        usual = min((len(found[1] or "") for found in fractions if found), default=0)
        places = max(usual, len(f"{value.normalize():f}".partition(".")[2]))
        groups = re.findall(rf"\d([^\d{mark}\n])\d{{3}}(?!\d)", "\n".join(figures))
        digits = f"{abs(value):,.{places}f}".translate({44: "".join(groups[:1]), 46: mark})
        # The currency is the cell's own, or the one that the whole column has.
        amounts = [(cell, amount(cell)) for cell in ([was] if amount(was) else figures)]
        if len({found.unit for _, found in amounts if found}) == 1:
            bare = re.sub(
                r"[-−+()]|^[CD][Rr]\.?|(?:[CD][Rr]|(?<=[\d ])[CDHS])\.?$", "", amounts[-1][0]
            ).strip()
            digits = re.sub(r"[.,]?\d(?:.*\d)?", digits, bare)
        return "-" * (value < 0) + digits

    def _date(self, value: date, column: int) -> str:
        dated = list(filter(day, self._cells(column)))
        fitting = (s for s in DATE_STYLES if dated and all(_is_like(cell, s) for cell in dated))
        ways = list(dict.fromkeys(map(value.strftime, fitting)))
        if len({way for way in ways if not re.search("[a-z]", way)}) > 1:
            raise Problem(
                tr(
                    "The file's dates, such as {example}, may have the day or the month first. Ask "
                    "the owner which, and give {value} as {ways}.",
                    example=dated[0],
                    value=value,
                    ways=f" {tr('or')} ".join(ways),
                )
            )
        return ways[0] if ways else str(value)


def _is_like(cell: str, style: str) -> bool:
    with suppress(ValueError):
        return bool(datetime.strptime(cell, style).replace(tzinfo=UTC))
    return False
