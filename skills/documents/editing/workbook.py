"""Reading and writing a workbook's cells, in its own XML."""

import re
from contextlib import suppress
from copy import deepcopy
from datetime import datetime, time, timedelta
from functools import cached_property, partial
from typing import Any

from localgem.kit.amounts import amount
from localgem.kit.errors import Problem
from localgem.kit.formatting import clock, dated, shorten
from localgem.kit.language import number, tr, tr_later

from ..limits import LONGEST_CELL
from ..tables.looks import TOKEN
from .package import Package, new, remove
from .references import (
    Place,
    address_of,
    checked,
    column_number,
    copied,
    corners,
    covers,
    place_of,
    sheet_name,
)

Value = str | float | bool | None
# Excel's own formats, by number.
DATE, DATE_AND_TIME, TEXT = 14, 22, 49
FORMATS = {1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%"}
PLAIN_FORMAT = re.compile(r"([^#0?]*)([#,]*0)(?:\.(0+))?([^#0?,]*)")
NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?")
COLUMN = re.compile(r'"[^"]*"|([\w.]*)\[(?!\d+\])(?:[^][]|\[[^]]*\])*\]')
UNNUMBERED = "*[local-name()='sheetData']/*[not(@r) or *[not(@r)]]"
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?")


class Workbook:
    def __init__(self, content: bytes) -> None:
        self.package = package = Package(content)
        self.root = package[package.main]
        listed = list(package.listed("sheet", "worksheet"))
        self.sheets = [Sheet(self, entry.get("name"), part) for entry, part in listed]
        self._first = next(
            e.get("name") for e, _ in listed if e.get("state", "visible") == "visible"
        )
        from_1904 = any(s.get("date1904") in ("1", "true") for s in self.root)
        self.day_zero = datetime.fromisoformat("1904-01-01" if from_1904 else "1899-12-30")

    def sheet(self, name: str) -> "Sheet":
        for sheet in self.sheets:
            if sheet.name.casefold() == (sheet_name(name) or self._first).casefold():
                return sheet
        names = ", ".join(sheet.name for sheet in self.sheets)
        raise Problem(tr("There is no sheet {name}. There are: {names}.", name=name, names=names))

    def parts(self, kind: str) -> list[Any]:
        return [self.package[n] for n in self.package.related(self.package.main, kind).values()]

    @cached_property
    def charts(self) -> list[Any]:
        return [self.package[n] for n in self.package.entries if re.search(r"/chart\w*\.xml$", n)]

    @cached_property
    def strings(self) -> list[Any]:
        return [item for part in self.parts("sharedStrings") for item in part]

    @cached_property
    def _styles(self) -> Any:
        return self.parts("styles")[0]

    def format_code(self, cell: Any) -> tuple[int, str]:
        number = int(self._styles.find("{*}cellXfs")[int(cell.get("s", 0))].get("numFmtId", 0))
        own = self._styles.find(f"{{*}}numFmts/*[@numFmtId='{number}']")
        return number, FORMATS.get(number, "") if own is None else own.get("formatCode")

    def format_of(self, cell: Any) -> int:
        """DATE for any format of a date, and otherwise its number."""
        number, code = self.format_code(cell)
        code = re.sub(r'"[^"]*"|\[[^]]*\]|\\.', "", code)
        dated = re.search("[dy]", code, re.I) or number in (*range(DATE, 18), DATE_AND_TIME)
        return DATE if dated else number

    def give_format(self, cell: Any, number: int) -> None:
        looks = self._styles.find("{*}cellXfs")
        look = deepcopy(looks[int(cell.get("s", 0))])
        look.attrib.update({"numFmtId": str(number), "applyNumberFormat": "1"})
        looks.append(look)
        looks.set("count", str(len(looks)))
        cell.set("s", str(len(looks) - 1))


class Sheet:
    def __init__(self, book: Workbook, name: str, part: str) -> None:
        self.book, self.name, self.part = book, name, part

    @cached_property
    def root(self) -> Any:
        """A row or a cell may leave out its number, and then follows the one before."""
        root, number = self.book.package[self.part], 0
        for row in root.iterfind("{*}sheetData/{*}row") if root.xpath(UNNUMBERED) else []:
            number, column = int(row.get("r", number + 1)), 0
            row.set("r", str(number))
            for cell in row.iterfind("{*}c"):
                column = place_of(cell.get("r"))[1] if cell.get("r") else column + 1
                cell.set("r", address_of(number, column))
        return root

    def related(self, kind: str) -> list[Any]:
        return [self.book.package[n] for n in self.book.package.related(self.part, kind).values()]

    @cached_property
    def rows(self) -> dict[int, Any]:
        return {int(row.get("r")): row for row in self.root.iterfind("{*}sheetData/{*}row")}

    def cells(self, number: int) -> dict[int, Any]:
        cells = self.rows[number].iterfind("{*}c") if number in self.rows else []
        return {column_number(cell.get("r").rstrip("0123456789")): cell for cell in cells}

    def value(self, place: Place) -> Value:
        return self.value_of(self.cells(place[0]).get(place[1]))

    def holds(self, place: Place) -> bool:
        cell = self.cells(place[0]).get(place[1])
        return cell is not None and bool(cell.find("{*}f") is not None or self.value_of(cell))

    def value_of(self, cell: Any) -> Value:
        if cell is None:
            return None
        kind, saved = cell.get("t", "n"), cell.findtext("{*}v")
        if kind == "inlineStr" or (kind == "s" and saved):
            item = self.book.strings[int(saved)] if kind == "s" else cell.find("{*}is")
            texts = [] if item is None else item.findall("{*}t") + item.findall("{*}r/{*}t")
            return "".join(text.text or "" for text in texts)
        if not saved:
            return None
        return float(saved) if kind == "n" else saved == "1" if kind == "b" else str(saved)

    def shown(self, cell: Any) -> str:
        value = self.value_of(cell)
        if not isinstance(value, float):
            return "empty" if value in (None, "") else str(value)
        at = self._time_in(cell)
        return f"{at:%F %H:%M}".removesuffix(" 00:00") if at else f"{value:.12g}"

    def _time_in(self, cell: Any) -> datetime | None:
        days = self.value_of(cell)
        if isinstance(days, float) and self.book.format_of(cell) == DATE and 0 < days < 2e6:
            return self.book.day_zero + timedelta(days)
        return None

    def displayed(self, cell: Any) -> str:
        """In the cell's own format, if that is a plain one."""
        value, tokens = (
            self.value_of(cell),
            TOKEN.findall(self.book.format_code(cell)[1].split(";")[0]),
        )
        if value in (None, ""):
            # A program that does not calculate saves a formula with no result.
            return tr("empty") if value == "" or cell.find("{*}f") is None else tr("a formula")
        if at := self._time_in(cell):
            return dated(at, "yMMMd") + ("" if at.time() == time() else ", " + clock(at))
        plain = PLAIN_FORMAT.fullmatch("".join(map("".join, tokens)))
        if not isinstance(value, float):
            return shorten(str(value), 40)
        if not plain:
            return number(value, ".12g")
        before, whole, decimals, after = plain.groups("")
        # Excel rounds a half up.
        size = abs(value) * (100 if "%" in (token[3] for token in tokens) else 1) * (1 + 1e-15)
        figure = number(size, "," * ("," in whole) + f".{len(decimals)}f")
        return "-" * (value < 0) + f"{before}{figure}{after}".strip()

    def label(self, cell: Any) -> str:
        """The first words to its left."""
        row, column = place_of(cell.get("r"))
        values = (self.value_of(other) for at, other in self.cells(row).items() if at < column)
        return shorten(next((v.strip(" :") for v in values if isinstance(v, str) and v), ""), 40)

    def cell(self, place: Place) -> Any:
        """It is made if need be, in the look of its row or column."""
        number, column = place
        if number not in self.rows:
            data, above = self.root.find("{*}sheetData"), sum(n < number for n in self.rows)
            self.rows[number] = new(data, "row", r=str(number))
            data.insert(above, self.rows[number])
        row, cells = self.rows[number], self.cells(number)
        if column not in cells:
            columns = self.root.iterfind("{*}cols/*")
            looks = [
                c.get("style") for c in columns if int(c.get("min")) <= column <= int(c.get("max"))
            ]
            look = row.get("s") or next(iter(looks), None)
            cells[column] = new(row, "c", r=address_of(*place), **({"s": look} if look else {}))
            row.insert(sum(other < column for other in cells), cells[column])
            row.attrib.pop("spans", None)
            for extent in self.root.iterfind("{*}dimension"):
                rows, across = zip(*corners(extent.get("ref")), place, strict=True)
                ends = address_of(min(rows), min(across)), address_of(max(rows), max(across))
                extent.set("ref", ":".join(ends))
        return cells[column]

    def write(self, place: Place, value: Value) -> None:
        self._require_writable(place)
        cell = self.cell(place)
        if cell.find("{*}f[@t='shared']") is not None:
            self.unshare_formulas()
        if isinstance(value, str) and value.startswith("="):
            store(cell, None)
            remove(*cell.findall("{*}f"))
            cell.insert(0, new(cell, "f", checked(value[1:])))
        else:
            value = self._meant(cell, value) if isinstance(value, str) else value
            remove(*cell.findall("{*}f"))
            store(cell, value)
        cell.attrib.pop("cm", None)

    def unshare_formulas(self) -> None:
        """A filled-down formula is stored once, in its first cell, on which the rest depend."""
        first: dict[str, tuple[str, Place]] = {}
        for formula in self.root.findall("{*}sheetData/*/*/{*}f[@t='shared']"):
            row, column = place_of(formula.getparent().get("r"))
            text, (top, left) = first.setdefault(formula.get("si"), (formula.text, (row, column)))
            formula.text = copied(text, row - top, column - left)
            for name in ("t", "si", "ref"):
                formula.attrib.pop(name, None)

    def name_tables(self) -> None:
        """Excel stores a table's own [Cost] as Table1[Cost]. Some programs leave the name out."""
        for table in self.related("table"):
            for formula in self.root.iterfind("{*}sheetData/*/*/{*}f"):
                text, place = formula.text or "", place_of(formula.getparent().get("r"))
                if "[" in text and covers(table.get("ref"), place):
                    formula.text = COLUMN.sub(partial(_in_table, table.get("displayName")), text)

    @cached_property
    def blocks(self) -> list[tuple[str, str]]:
        """The ranges in which only the first cell can be set, each "merged" or an "array"."""
        merged = self.root.iterfind("{*}mergeCells/*")
        arrays = self.root.iterfind("{*}sheetData/*/*/{*}f[@t='array']")
        return [(m.get("ref"), "merged") for m in merged] + [
            (formula.get("ref"), "array") for formula in arrays
        ]

    def _require_writable(self, place: Place) -> None:
        for cells, reason in self.blocks:
            if covers(cells, place) and place != corners(cells)[0]:
                merged = tr_later("The cells {cells} are merged. Set the first of them.")
                array = tr_later(
                    "The cells {cells} are filled by one formula. Set the first of them."
                )
                raise Problem(tr(merged if reason == "merged" else array, cells=cells))
        for table in self.related("table"):
            heads = table.get("headerRowCount") != "0" and corners(table.get("ref"))[0][0]
            if covers(table.get("ref"), place) and place[0] == heads:
                raise Problem(
                    tr(
                        "{cell} names a table's column. Rename it in Excel.",
                        cell=address_of(*place),
                    )
                )

    def _meant(self, cell: Any, text: str) -> Value:
        """A number or date that came as text would silently drop out of every sum."""
        was, look = self.value_of(cell), self.book.format_of(cell)
        if len(text) > LONGEST_CELL:
            raise Problem(
                tr(
                    "A cell holds {longest_cell:,} characters at most. Split the text.",
                    longest_cell=LONGEST_CELL,
                )
            )
        if text.startswith("'") or look == TEXT:
            return text.removeprefix("'")
        if NUMBER.fullmatch(text):
            return text if isinstance(was, str) and NUMBER.fullmatch(was) else float(text)
        if ISO_DATE.fullmatch(text) and not (isinstance(was, str) and ISO_DATE.fullmatch(was)):
            with suppress(ValueError):
                days = (datetime.fromisoformat(text) - self.book.day_zero) / timedelta(1)
                if look != DATE:
                    self.book.give_format(cell, DATE_AND_TIME if days % 1 else DATE)
                return days
        if isinstance(was, float) and (amount(text) or (look == DATE and text[:1].isdigit())):
            raise Problem(
                tr(
                    "Give {text} as a plain number (15% is 0.15) or an ISO date: the cell keeps "
                    "its own format. To store it as text, start it with '.",
                    text=text,
                )
            )
        return text


def _in_table(name: str, found: re.Match[str]) -> str:
    return name + found[0] if found[1] == "" else found[0]


def store(cell: Any, value: Value) -> None:
    """A cell's own value, or the saved result of its formula."""
    remove(*cell.findall("{*}v"), *cell.findall("{*}is"))
    for name in ("t", "vm"):
        cell.attrib.pop(name, None)
    formulas = len(cell.findall("{*}f"))
    if isinstance(value, bool):
        cell.set("t", "b")
        cell.insert(formulas, new(cell, "v", str(int(value))))
    elif isinstance(value, int | float):
        cell.insert(formulas, new(cell, "v", repr(value).removesuffix(".0")))
    elif formulas and value is not None:
        cell.set("t", "str")
        cell.insert(formulas, new(cell, "v", value))
    elif value:
        cell.set("t", "inlineStr")
        cell.insert(0, new(cell, "is"))
        cell[0].append(new(cell, "t", value))
