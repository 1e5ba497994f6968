"""Adding rows to a sheet, as a person would: like the row above, and inside the totals."""

import re
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

from localgem.kit.errors import Problem
from localgem.kit.language import for_model, tr

from ..limits import MOST_ROWS
from ..tables.finding import TOTAL
from .package import new
from .references import REFERENCE, address_of, copied, corners, making_room, place_of
from .workbook import DATE, Sheet, Value, store

# Outside the cells, these hold formulas, and these attributes hold ranges.
FORMULAS = (
    "f",
    "formula",
    "formula1",
    "formula2",
    "sqref",
    "definedName",
    "calculatedColumnFormula",
)
RANGES = ("ref", "sqref")


def add_rows(sheet: Sheet, rows: Sequence[Sequence[Value]], after: int | None) -> range:
    """Values start in the table's first column. Where there is none, a formula is filled down."""
    for each in sheet.book.sheets:
        each.unshare_formulas()
    after = _end_of_data(sheet) if after is None else after
    if after < 0 or max([after, *sheet.rows]) + len(rows) > MOST_ROWS:
        raise Problem(tr("A sheet's rows run from 1 to {most_rows:,}.", most_rows=MOST_ROWS))
    added = range(after + 1, after + len(rows) + 1)
    # Under a heading, the row below is the one to look like.
    like = after + 1 if _has_figures(sheet, after + 1) and not _has_figures(sheet, after) else after
    like = after if like > after and _is_total(sheet, like) else like
    model = deepcopy(sheet.rows.get(like, new(sheet.root, "row")))
    above, below = _formulas(sheet, like), _formulas(sheet, after + 1)
    first = min(_filled(sheet, like) + _filled(sheet, like - 1), default=1)
    _make_room(sheet, after, len(rows), like)
    moved = _formulas(sheet, like if like == after else added.stop)
    for number, values in zip(added, rows, strict=True):
        if len(model):
            twin = deepcopy(model)
            twin.attrib.pop("hidden", None)
            _renumber(twin, number)
            sheet.root.find("{*}sheetData").insert(sum(n < number for n in sheet.rows), twin)
            sheet.rows[number] = twin
        for column, cell in sheet.cells(number).items():
            for formula in cell.findall("{*}f"):
                formula.text = copied(
                    moved[column], number - (after if like == after else added.stop)
                )
                if formula.get("ref"):
                    formula.set("ref", copied(formula.get("ref"), number - like))
        given = {first + index: value for index, value in enumerate(values) if value is not None}
        for column, cell in sheet.cells(number).items():
            if column not in given:
                store(cell, None)
        for column, value in given.items():
            sheet.write((number, column), value)
    # A running balance goes on from the last new row.
    for column, formula in above.items():
        if like == after and below.get(column) == copied(formula, 1):
            following = sheet.cell((added.stop, column)).find("{*}f")
            following.text = copied(moved[column], len(rows) + 1)
    return added


def _end_of_data(sheet: Sheet) -> int:
    used = [number for number in sheet.rows if _filled(sheet, number, typed_in=True)]
    totals = {number for number in used if _is_total(sheet, number)} | set(_summing_rows(sheet))
    data = [n for n in used if n not in totals and _has_figures(sheet, n, typed_in=True)]
    # A total at the top has no rows above it to end.
    totals = {total for total in totals if data and total > data[0]}
    if not totals:
        tables = [corners(table.get("ref"))[1][0] for table in sheet.related("table")]
        used = [n for n in used if len(tables) != 1 or n <= tables[0]]
        # A line of words by itself, under a table of several columns, is a note.
        wide = [n for n in used if len(_filled(sheet, n)) > 1 or _has_figures(sheet, n)]
        end = max(wide or used, default=0)
        while end + 1 in used:
            end += 1
        return end
    ends = {max(n for n in data if n < total) for total in totals}
    # Tax or a discount between two totals is no table of its own.
    ends = {end for end in ends if end == min(ends) or {end - 1} & set(data)}
    if len(ends) > 1:
        listed = ", ".join(map(str, sorted(ends)))
        raise Problem(
            tr("There are totals under rows {listed}. Say which to add to.", listed=listed)
            + for_model("Use `after`.")
        )
    return max(n for n in used if n < min(totals))


def _summing_rows(sheet: Sheet) -> Iterator[int]:
    """Those with a formula over the cells above it, other than one that is filled down."""
    for formula in sheet.root.iterfind("{*}sheetData/*/*/{*}f"):
        text, (row, column) = formula.text or "", place_of(formula.getparent().get("r"))
        for found in REFERENCE.finditer(text):
            if not found["sheet"] and re.fullmatch(r".*\d:\D+\d+", found["cells"] or ""):
                (_, left), (bottom, right) = corners(found["cells"])
                if left == right == column and bottom < row:
                    near = (
                        _formulas(sheet, row + d).get(column) == copied(text, d) for d in (-1, 1)
                    )
                    yield from [] if any(near) else [row]


def _is_total(sheet: Sheet, number: int) -> bool:
    values = [v for v in map(sheet.value_of, sheet.cells(number).values()) if v not in (None, "")]
    labels = [value for value in values if isinstance(value, str)]
    if len(labels) != 1 or len(labels[0].split()) > 3 or not TOTAL.match(labels[0]):
        return False
    # With a date, it is a payment to a firm of that name.
    figures = (c for c in sheet.cells(number).values() if isinstance(sheet.value_of(c), float))
    return all(sheet.book.format_of(cell) != DATE for cell in figures)


def _filled(sheet: Sheet, number: int, typed_in: bool = False) -> list[int]:
    return [
        column
        for column, cell in sheet.cells(number).items()
        if (
            not typed_in
            if cell.find("{*}f") is not None
            else sheet.value_of(cell) not in (None, "")
        )
    ]


def _has_figures(sheet: Sheet, number: int, typed_in: bool = False) -> bool:
    return any(
        isinstance(sheet.value_of(cell), float) and not (typed_in and cell.find("{*}f") is not None)
        for cell in sheet.cells(number).values()
    )


def _formulas(sheet: Sheet, number: int) -> dict[int, str]:
    found = {column: cell.findtext("{*}f") for column, cell in sheet.cells(number).items()}
    return {column: text for column, text in found.items() if text is not None}


def _renumber(row: Any, number: int) -> None:
    row.set("r", str(number))
    for cell in row.iterfind("{*}c[@r]"):
        cell.set("r", f"{cell.get('r').rstrip('0123456789')}{number}")


def _make_room(sheet: Sheet, after: int, added: int, like: int) -> None:
    book, move = sheet.book, partial(making_room, sheet=sheet.name, after=after, added=added)
    for cells, reason in sheet.blocks:
        if reason != "merged" and corners(cells)[0][0] <= after < corners(cells)[1][0]:
            raise Problem(
                tr(
                    "The cells {cells} are filled by one formula, so no row can go between them.",
                    cells=cells,
                )
            )
    own = [sheet.root, *sheet.related("table"), *sheet.related("comments")]
    own += sheet.related("threadedComment") + sheet.related("pivotTable")
    others = [book.root, *book.charts, *(s.root for s in book.sheets if s is not sheet)]
    for home, root in [*((sheet.name, root) for root in own), *(("", root) for root in others)]:
        for formula in root.iter(*(f"{{*}}{name}" for name in FORMULAS)):
            text, cell = formula.text or "", formula.getparent().get("r")
            row = place_of(cell)[0] if home and cell else 0
            if row == like:
                # That row's own running sum is no total of the rows, unless its end is fixed.
                fixed = r"\$\d+$" if like == after else r"\$\d+:"
                formula.text = _own(text, fixed, like, partial(move, home=home))
            else:
                formula.text = move(text, home, edge=like) or None
    for root in own:
        for name in RANGES:
            for holder in root.xpath(f"descendant-or-self::*[@{name}]"):
                block = holder.tag.endswith(("}mergeCell", "}f", "}hyperlink", "}comment"))
                cells = holder.get(name)
                if name == "sqref" and not holder.tag.endswith("}selection"):
                    cells = re.sub(rf"(?<!\S)[A-Z]+{after}(?!\S)", r"\g<0>:\g<0>", cells)
                holder.set(name, move(cells, sheet.name, edge=0 if block else like))
    for merged in sheet.root.findall("{*}mergeCells/*"):
        if {row for row, _ in corners(merged.get("ref"))} == {after}:
            for down in range(1, added + 1):
                merged.addnext(new(merged, "mergeCell", ref=copied(merged.get("ref"), down)))
            merged.getparent().attrib.pop("count", None)
    for cache in book.parts("pivotCacheDefinition"):
        for source in cache.iterfind(".//{*}worksheetSource[@ref]"):
            source.set("ref", move(source.get("ref"), source.get("sheet", ""), edge=like))
    # Pictures, charts and notes count rows from 0.
    for drawing in sheet.related("drawing") + sheet.related("vmlDrawing"):
        for start in drawing.xpath(
            "//*[local-name()='from']/*[local-name()='row']|//*[local-name()='Row']"
        ):
            if int(start.text) >= after:
                for edge in [start, *start.getparent().getparent().findall("{*}to/{*}row")]:
                    edge.text = str(int(edge.text) + added)
    for page_end in sheet.root.iterfind("{*}rowBreaks/*"):
        page_end.set("id", str((row := int(page_end.get("id"))) + added * (row >= after)))
    for number, line in sheet.rows.items():
        _renumber(line, number + added * (number > after))
    del sheet.rows, sheet.blocks


def _own(formula: str, fixed: str, edge: int, move: Callable[..., str]) -> str:
    return REFERENCE.sub(lambda f: move(f[0], edge=edge * bool(re.search(fixed, f[0]))), formula)


def totals_left_behind(sheet: Sheet, added: range) -> Iterator[str]:
    """A total such as =B2+B3 names its cells one by one, and so does not take in new rows."""
    for number in (n for n in sheet.rows if n >= added.stop):
        for column, formula in _formulas(sheet, number).items():
            named = {found["cells"] for found in REFERENCE.finditer(formula.replace("$", ""))}
            if {address_of(added.start - back, column) for back in (1, 2)} <= named:
                cell = address_of(number, column)
                yield f"{cell} is ={formula}, which leaves out the new rows. Set it too."
