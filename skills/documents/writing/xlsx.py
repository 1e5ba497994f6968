"""Blocks as a workbook: a sheet for each table, with real numbers and dates, and no formulas."""

import re
from datetime import datetime
from functools import cache
from io import BytesIO
from textwrap import wrap
from typing import Any

from xlsxwriter import Workbook

from localgem.kit.amounts import amount
from localgem.kit.errors import Problem
from localgem.kit.language import current, tr

from ..limits import LONGEST_CELL
from ..tables.columns import Hints, typed
from .charts import COLOURS, Chart
from .outline import NAVY, Block, Picture, Table, Text, right_to_left, title_of, width

LINE = 100
# How many rows a chart or a picture covers.
EXHIBIT_ROWS = 20
CHART_TYPES = {"bar": "column", "line": "line", "pie": "pie"}
# Digits that are a name and not a quantity: +44 20..., 415 555 013, 1e5.
NOT_A_QUANTITY = re.compile(r"^\+\d[\d ]{6,}$|\d[eE]\d|^[CD][Rr]|(?:[CD][Rr]|\d ?[CDHS])\.?$")


def write(blocks: list[Block]) -> bytes:
    buffer = BytesIO()
    with Workbook(buffer, {"in_memory": True}) as book:
        book.set_properties({"title": title_of(blocks)})
        for group in _sheets(blocks):
            _Sheet(book, group)
    return buffer.getvalue()


def _sheets(blocks: list[Block]) -> list[list[Block]]:
    """Each table after the first starts a sheet, taking along the heading that introduces it."""
    groups: list[list[Block]] = [[]]
    for block in blocks:
        last = groups[-1]
        earlier = enumerate(last if isinstance(block, Table) else [])
        if tables := [index for index, other in earlier if isinstance(other, Table)]:
            headings = (i for i in range(tables[0], len(last)) if _is_heading(last[i]))
            start = max(headings, default=len(last))
            groups[-1:] = last[:start], last[start:]
        groups[-1].append(block)
    return groups


def _is_heading(block: Block) -> bool:
    return isinstance(block, Text) and block.heading > 0


class _Sheet:
    def __init__(self, book: Any, blocks: list[Block]) -> None:
        self._book, self._row = book, 0
        self._format = cache(lambda **look: book.add_format({"valign": "top", **look}))
        table = next((i for i, block in enumerate(blocks) if isinstance(block, Table)), 1)
        name, naming = self._name(blocks[:table])
        self._sheet = book.add_worksheet(name)
        self._sheet.fit_to_pages(1, 0)
        # Text in the other direction would otherwise run off the edge of the sheet.
        self._side = "left"
        if right_to_left("".join(str(b.plain) for b in blocks if isinstance(b, Text | Table))):
            self._side = "right"
            self._sheet.right_to_left()
        for block in blocks:
            match block:
                case Text() if block is not naming:
                    self._text(block)
                case Table():
                    self._table(block)
                case Chart():
                    self._chart(block)
                case Picture():
                    self._picture(block)

    def _name(self, above: list[Block]) -> tuple[str | None, Block | None]:
        """The last heading names the sheet, and gets no cell if that says it all."""
        heading = next((b for b in reversed(above) if isinstance(b, Text) and b.heading), None)
        name = re.sub(r"[][:*?/\\\n]", " ", heading.plain)[:31].strip(" '") if heading else ""
        taken = {sheet.name.lower() for sheet in self._book.worksheets()}
        if not heading or name.lower() in {"", "history", *taken}:
            free = (
                tr("Sheet{number}", number=n) for n in range(len(taken) + 1, 2 * len(taken) + 2)
            )
            return next(name for name in free if name.lower() not in taken), None
        return name, heading if name == heading.plain and len(above) == 1 else None

    def _string(self, column: int, text: str, **look: Any) -> None:
        if len(text) > LONGEST_CELL:
            raise Problem(
                tr(
                    "A cell holds {longest_cell:,} characters at most. Split the text.",
                    longest_cell=LONGEST_CELL,
                )
            )
        look = {"align": self._side, "reading_order": 2 if right_to_left(text) else 0} | look
        self._sheet.write_string(self._row, column, text, self._format(**look))

    def _text(self, text: Text) -> None:
        look = {"bold": True, "font_size": 14, "font_color": f"#{NAVY}"} if text.heading else {}
        links = "".join(f" <{span.link}>" for span in text.spans if span.link not in text.plain)
        lines = f"{text.marker} {text.plain}{links}".strip().split("\n")
        for line in (part for whole in lines for part in wrap(whole, LINE, break_long_words=False)):
            self._sheet.set_row(self._row, 22 if text.heading else None)
            self._string(0, line, indent=max(text.depth - 1, 0), **look)
            self._row += 1

    def _header(self, names: list[str], aligns: list[str]) -> None:
        self._row += bool(self._row)
        for index, (name, align) in enumerate(zip(names, aligns, strict=True)):
            self._string(
                index,
                name,
                bold=True,
                font_color="white",
                bg_color=f"#{NAVY}",
                align=align,
                indent=1,
            )
        self._row += 1

    def _table(self, table: Table) -> None:
        header, *rows = table.plain
        # In Markdown a point is a decimal point, unless the column itself shows otherwise.
        columns = typed(
            [cells[1:] for cells in zip(header, *rows, strict=True)],
            range(len(rows)),
            Hints(decimal="."),
        )
        self._header(header, ["right" if "number" in c.kind else self._side for c in columns])
        self._sheet.autofilter(self._row - 1, 0, self._row + len(rows) - 1, len(header) - 1)
        if self._row < 6:
            self._sheet.freeze_panes(self._row, 0)

        for index, cells in enumerate(zip(*table.plain, strict=True)):
            self._sheet.set_column(index, index, min(max(8, *map(width, cells)) + 6, 60))

        for place, texts in enumerate(table.rows[1:]):
            if (lines := max(_lines(text.plain) for text in texts)) > 1:
                self._sheet.set_row(self._row, min(16 * lines, 409))
            for index, (text, column) in enumerate(zip(texts, columns, strict=True)):
                self._cell(index, text, column.kind, column.values[place])
            self._row += 1
        self._row += 1

    def _cell(self, index: int, text: Text, kind: str, value: Any) -> None:
        bold = any("bold" in span.styles for span in text.spans)
        link = next((span.link for span in text.spans if span.link), "")
        if kind == "date" and value and value > "1901":
            shape = _date_format() + " hh:mm" * (" " in value)
            look = self._format(num_format=shape, bold=bold, align=self._side, indent=1)
            self._sheet.write_datetime(self._row, index, datetime.fromisoformat(value), look)
        elif isinstance(value, float) and not NOT_A_QUANTITY.search(text.plain):
            shape = _number_format(text.plain, value)
            look = self._format(num_format=shape, bold=bold, align="right", indent=1)
            self._sheet.write_number(self._row, index, value / (100 if "%" in shape else 1), look)
        elif link:
            self._sheet.write_url(self._row, index, link, string=text.plain)
        elif text.plain:
            self._string(index, text.plain, bold=bold, text_wrap=True, indent=1)

    def _chart(self, source: Chart) -> None:
        names = [source.axis, *(name for name, _ in source.series)]
        self._header(names, [self._side, *["right"] * len(source.series)])
        name, first, last = self._sheet.name, self._row, self._row + len(source.labels) - 1
        for label in source.labels:
            self._string(0, label)
            self._row += 1
        chart = self._book.add_chart({"type": CHART_TYPES[source.kind]})
        figures = self._format(num_format=source.number_format)
        for index, (_, values) in enumerate(source.series, 1):
            self._sheet.write_column(first, index, values, figures)
            paint = {"color": f"#{COLOURS[index - 1]}"}
            slices = [{"fill": {"color": f"#{colour}"}} for colour in COLOURS]
            looks: dict[str, Any] = {
                "bar": {"fill": paint},
                "line": {"line": paint},
                "pie": {"points": slices},
            }
            cells = {
                "name": [name, first - 1, index],
                "categories": [name, first, 0, last, 0],
                "values": [name, first, index, last, index],
            }
            chart.add_series(cells | looks[source.kind])
        # A title that looks like Sheet1!A1 would be taken for a reference.
        chart.set_title({"name": source.heading.replace("!", "!\u200b"), "name_font": {"size": 13}})
        chart.set_legend({"none": source.kind != "pie" and len(source.series) == 1})
        if source.kind != "pie":
            chart.set_x_axis({"label_position": "low"})
            faint = {"visible": True, "line": {"color": "#E3E6EA"}}
            chart.set_y_axis({"major_gridlines": faint, "num_format": source.axis_format})
        chart.set_size({"width": 640, "height": 20 * (EXHIBIT_ROWS - 2)})
        self._sheet.insert_chart(self._row + 1, 0, chart)
        self._row += EXHIBIT_ROWS

    def _picture(self, source: Picture) -> None:
        content, _, down = source.prepared()
        scale = min(1, 20 * (EXHIBIT_ROWS - 2) / down)
        self._string(0, source.caption, italic=True)
        placing = {"image_data": BytesIO(content), "x_scale": scale, "y_scale": scale}
        self._sheet.insert_image(self._row + 1, 0, "picture", placing)
        self._row += EXHIBIT_ROWS


def _lines(cell: str) -> int:
    return sum(width(line) // 55 + 1 for line in cell.split("\n"))


def _number_format(text: str, value: float) -> str:
    """Shows the number as it was written: its decimals, grouping and currency."""

    digits = re.sub(r"\D", "", text)
    decimals = max(len(digits) - len(str(int(abs(value)))), len(f"{value:.15g}".partition(".")[2]))
    unit = found.unit if (found := amount(text)) else ""
    large = abs(value) >= 1000 or unit not in ("", "%")
    grouped = large and not re.search(r"(?<![.,\d])\d{4}", text)
    shape = ("#,##0" if grouped else "0") + ("." + "0" * decimals if decimals else "")
    if unit in ("", "%"):
        return shape + unit
    return f'{shape} "{unit}"' if text.rstrip(")-").endswith(unit) else f'"{unit}"{shape}'


def _date_format() -> str:
    """The language's short date, with the whole year. English has no one order, so it is ISO."""
    if current() == "en":
        return "yyyy-mm-dd"
    from babel.dates import get_date_format

    return re.sub("y+", "yyyy", get_date_format("short", current()).pattern.lower())
