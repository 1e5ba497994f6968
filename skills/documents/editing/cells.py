"""Setting a workbook's cells, and bringing all that depends on them up to date."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from localgem.kit.errors import Problem
from localgem.kit.formatting import count, shorten
from localgem.kit.language import english, for_model, tr

from .. import libreoffice
from ..cache import Source
from ..formats import kind_of, parsing
from . import delimited
from .package import MOST_LISTED, Edited, in_brief, named, new, remove, rows_added
from .references import REFERENCE, Place, address_of, corners, place_of
from .rows import add_rows, totals_left_behind
from .text import PLACEHOLDER, placeholders, unfilled
from .totals import stale, totals
from .workbook import Sheet, Value, Workbook, store

BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")


def set_cells(
    source: Source,
    cells: Mapping[str, Value],
    sheet: str,
    rows: Sequence[Sequence[Value]],
    after: int | None,
) -> Edited:
    """`cells` are addressed as they were before any rows are added."""
    with parsing(source.path):
        if source.path.suffix.lower() in (".csv", ".tsv"):
            return delimited.set_cells(source, cells, rows, after)
        book = _opened(source)
        wanted = {}
        for key, value in cells.items():
            name, _, address = key.rpartition("!")
            wanted[book.sheet(name or sheet), place_of(address)] = value
        touched = {each for each, _ in wanted} | ({book.sheet(sheet)} if rows else set())
        sound = {cell for each in touched for cell, adds_up, _ in _typed_totals(each) if adds_up}
        results = {cell: each.value_of(cell) for each, cell in _formula_cells(book)}
        changed, said, flaws = [], [], list[str]()
        for (each, place), value in wanted.items():
            cell = each.cell(place)
            changed.append((each, cell, _with_formula(each, cell), each.displayed(cell)))
            each.write(place, value)
            sound.discard(cell)
            results.pop(cell, None)
        if rows:
            added = add_rows(book.sheet(sheet), rows, after)
            said.append(rows_added(rows, added[0]))
            flaws += totals_left_behind(book.sheet(sheet), added)
        content, cautions = _recalculated(book, source.path.name)
        fresh = Workbook(content)

        def now(each: Sheet, cell: Any) -> tuple[str, Sheet, Any]:
            twin, address = fresh.sheet(each.name), cell.get("r")
            name = f"{each.name}!" * (each is not book.sheet(sheet)) + address
            return name, twin, twin.cell(place_of(address))

        # The model gets exact values and formulas, and the owner what the sheet shows.
        told = said[:]
        for index, (each, cell, was, looked) in enumerate(changed):
            name, twin_sheet, twin_cell = now(each, cell)
            exact = shorten(_with_formula(twin_sheet, twin_cell), 40)
            said.insert(index, f"{name} {shorten(was, 40)} → {exact}")
            name = f"{label} ({name})" if (label := twin_sheet.label(twin_cell)) else name
            note = tr(" (a new formula)") if cell.find("{*}f") is not None else ""
            note = note or tr(" (no longer a formula)") * ("(=" in was)
            told.insert(index, f"{name} " + looked + " → " + twin_sheet.displayed(twin_cell) + note)
        moved, broken, last = [], [], {}
        for each, cell in _formula_cells(book) if not cautions else []:
            name, twin_sheet, twin_cell = now(each, cell)
            result, earlier = twin_sheet.value_of(twin_cell), results.get(cell)
            if not _same(result, earlier):
                moved.append(f"{name} = {twin_sheet.shown(twin_cell)}")
                last[each is book.sheet(sheet)] = name, twin_sheet, twin_cell
                was_error = isinstance(earlier, str) and earlier.startswith("#")
                broken += [moved[-1]] * (twin_cell.get("t") == "e" and not was_error)
        flaws += [f"Now in error: {', '.join(broken[:MOST_LISTED])}."] if broken else []
        for each in touched:
            for cell, adds_up, total in _typed_totals(fresh.sheet(each.name)):
                if not adds_up and each.cell(place_of(cell.get("r"))) in sound:
                    flaws.append(stale(cell.get("r"), total))
        if book.parts("pivotCacheDefinition"):
            cautions.append(
                "Pivot tables keep their old figures until the file is opened in Excel."
            )
        account = [f"{'; '.join(english(said[:MOST_LISTED]))}."]
        if moved:
            # Totals come last.
            listed = ", ".join(moved[-MOST_LISTED:])
            account.append(count(len(moved), "formula") + f" recalculated, ending with: {listed}.")
        summary = in_brief(told)
        if last:
            name, each, cell = last.get(True) or last[False]
            if label := each.label(cell):
                # A row of totals has one label for all of them.
                row = each.cells(place_of(cell.get("r"))[0]).values()
                several = sum(isinstance(each.value_of(other), float) for other in row) > 1
                name = f"{label} ({name})" if several else label
            summary += "; " + tr("{cell} is now {value}", cell=name, value=each.displayed(cell))
        return Edited(content, summary, account, flaws, cautions)


def fill(source: Source, fields: Mapping[str, Any]) -> Edited:
    """A field is a placeholder or a cell. A list fills the cells from there down."""
    with parsing(source.path):
        book = _opened(source)
        texts = {
            (sheet.name, number, column): text
            for sheet in book.sheets
            for number in sheet.rows
            for column, cell in sheet.cells(number).items()
            if isinstance(text := sheet.value_of(cell), str) and cell.find("{*}f") is None
        }
    found = [mark for text in texts.values() for mark in PLACEHOLDER.findall(text)]
    cells: dict[str, Value] = {}
    for name, entry in fields.items():
        entries = entry if isinstance(entry, list) else [entry]
        marks = [mark for mark in placeholders(name, found) if mark in found]
        starts = [key for key, text in texts.items() if text.strip() in marks]
        if not marks:
            sheet, _, address = name.rpartition("!")
            starts = [(sheet, *place_of(address))]
        for sheet, row, column in starts:
            for down, value in enumerate(entries):
                if down and book.sheet(sheet).holds((row + down, column)):
                    raise Problem(
                        tr("There is no room for all of {name}.", name=name)
                        + for_model("Add rows with set_cells.")
                    )
                cells[f"{sheet}!{address_of(row + down, column)}"] = value
        for mark in marks:
            for key in [key for key, text in texts.items() if mark in text]:
                texts[key] = texts[key].replace(mark, ", ".join(map(str, entries)))
                if key not in starts:
                    cells[f"{key[0]}!{address_of(*key[1:])}"] = f"'{texts[key]}"
    edited = set_cells(source, cells, "", [], None)
    edited.cautions += unfilled([m for text in texts.values() for m in PLACEHOLDER.findall(text)])
    return edited


def _opened(source: Source) -> Workbook:
    content = source.path.read_bytes()
    if kind_of(source.path) != "workbook" or b"workbook.xml" not in content:
        raise Problem(
            tr("{name} is not an xlsx or a CSV. Convert it to xlsx first.", name=source.path.name)
        )
    return Workbook(content)


def _formula_cells(book: Workbook) -> Iterator[tuple[Sheet, Any]]:
    for sheet in book.sheets:
        yield from ((sheet, f.getparent()) for f in sheet.root.findall("{*}sheetData/*/*/{*}f"))


def _with_formula(sheet: Sheet, cell: Any) -> str:
    formula = cell.findtext("{*}f")
    return sheet.shown(cell) + ("" if formula is None else f" (={formula or 'a formula'})")


def _same(one: Value, other: Value) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-12, abs_tol=1e-9)
    return one == other


def _typed_totals(sheet: Sheet) -> Iterator[tuple[Any, bool, float]]:
    """Each plain number in a row of totals, whether those above add up to it, and their sum."""
    rows = (
        (number, {column: sheet.value_of(cell) for column, cell in sheet.cells(number).items()})
        for number in sorted(sheet.rows)
    )
    for place, adds_up, total in totals(rows):
        if (cell := sheet.cell(place)).find("{*}f") is None:
            yield cell, adds_up, total


def _recalculated(book: Workbook, name: str) -> tuple[bytes, list[str]]:
    """A result that cannot be worked out here is taken out, so that no old one is ever read."""
    package, cautions = book.package, []
    for chain in package.related(package.main, "calcChain").values():
        package.discard(chain)
    for cache in book.parts("pivotCacheDefinition"):
        cache.set("refreshOnLoad", "1")
    if any(_formula_cells(book)):
        if (settings := book.root.find("{*}calcPr")) is None:
            earlier = [part for part in book.root if named(part) in BEFORE_CALCULATION]
            earlier[-1].addnext(settings := new(book.root, "calcPr"))
        settings.set("fullCalcOnLoad", "1")
        for sheet in book.sheets:
            sheet.name_tables()
        if content := _by_engine(package.saved()):
            book = Workbook(content)
        elif not _by_libreoffice(book, name):
            cautions.append(
                "I could not work out this workbook's formulas, so they have no results until it "
                "is opened in a spreadsheet program. Give no total from it."
            )
    for chart in book.charts:
        for cache in chart.iter("{*}numCache", "{*}strCache"):
            _refresh(book, cache)
    return book.package.saved(), cautions


def _by_engine(content: bytes) -> bytes | None:
    # It has no wheels for Windows on ARM, and refuses a workbook that it cannot calculate truly.
    with suppress(ImportError, OSError):
        from formualizer import recalculate_xlsx_bytes

        outcome = recalculate_xlsx_bytes(content)
        return None if outcome["summary"]["unknown_functions"] else bytes(outcome["bytes"])
    return None


def _by_libreoffice(book: Workbook, name: str) -> bool:
    """Only its results are taken, as its own copy would lose much of the file's look."""
    formulas = list(_formula_cells(book))
    for sheet, cell in formulas[:]:
        if (array := cell.find("{*}f[@t='array']")) is not None:
            formulas += [(sheet, sheet.cell(place)) for place in _places(array.get("ref"))]
    for _, cell in formulas:
        store(cell, None)
    try:
        twin = Workbook(libreoffice.convert(book.package.saved(), name, "xlsx"))
    except Problem:
        return False
    results = [twin.sheet(sheet.name).cell(place_of(cell.get("r"))) for sheet, cell in formulas]
    if any(result.findtext("{*}v") == "#NAME?" for result in results):
        return False
    for (sheet, cell), result in zip(formulas, results, strict=True):
        store(cell, twin.sheet(sheet.name).value_of(result))
        if result.get("t") == "e" and cell.find("{*}f") is not None:
            cell.set("t", "e")
    return True


def _places(cells: str) -> list[Place]:
    (top, left), (bottom, right) = corners(cells)
    return [(row, column) for row in range(top, bottom + 1) for column in range(left, right + 1)]


def _refresh(book: Workbook, cache: Any) -> None:
    """A chart keeps a copy of its figures, which is all that a phone's preview draws."""
    found = REFERENCE.fullmatch(cache.getparent().findtext("{*}f") or "")
    with suppress(Problem):
        if found and found["sheet"]:
            sheet = book.sheet(found["sheet"])
            values = [sheet.value(place) for place in _places(found["cells"])]
            remove(*cache.findall("{*}ptCount"), *cache.findall("{*}pt"))
            points = [new(cache, "ptCount", val=str(len(values)))]
            for index, value in enumerate(values):
                if isinstance(value, float) or (value and named(cache) == "strCache"):
                    points.append(new(cache, "pt", idx=str(index)))
                    text = f"{value:.15g}" if isinstance(value, float) else str(value)
                    points[-1].append(new(cache, "v", text))
            start = len(cache.findall("{*}formatCode"))
            cache[start:start] = points
