"""A chart's data, from a query's rows or from a `chart` block in Markdown."""

import csv
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Decimal, localcontext
from functools import cached_property
from typing import Any

from localgem.kit.amounts import amount
from localgem.kit.errors import Problem
from localgem.kit.formatting import cell_in_words
from localgem.kit.language import number, tr, tr_later

MOST_POINTS = {"bar": 60, "line": 2000, "pie": 12}
COLOURS = [
    *("2F6DB5", "E8833A", "3B9C6B", "C8453F", "8667B8", "D9B12F"),
    *("3AA6B9", "D470A2", "8C6248", "7F8892", "9BBB45", "1F3A5F"),
]
USAGE = tr_later(
    "A chart block starts with ```chart bar Title (or line, or pie) and holds CSV: a header, then "
    "rows of a label and plain numbers such as 1234.5."
)


@dataclass
class Chart:
    kind: str
    title: str
    axis: str
    labels: list[str]
    series: list[tuple[str, list[float | None]]]
    # A currency sign or %, if all the figures were written with it.
    unit: str = ""

    @property
    def heading(self) -> str:
        return self.title or ", ".join(name for name, _ in self.series)

    @cached_property
    def values(self) -> list[float]:
        return [value for _, values in self.series for value in values if value is not None]

    @cached_property
    def decimals(self) -> int:
        """The same for every label, and none where the figures run to thousands."""
        largest = max(map(abs, self.values)) or 1
        most = 0 if largest >= 1000 else max(2, 2 - math.floor(math.log10(largest)))
        exact = (n for n in range(most) if all(round(v, n) == round(v, most) for v in self.values))
        places = next(exact, most)
        return 2 if places == 1 and self.unit not in ("", "%") else places

    @property
    def axis_format(self) -> str:
        """Across a span this wide, the ticks are whole numbers."""
        whole = max(self.values) - min(self.values) >= 10
        return re.sub(r"\.0+", "", self.number_format) if whole else self.number_format

    @property
    def number_format(self) -> str:
        """As Office programs spell what `figure` does."""
        digits = "#,##0" + ("." + "0" * self.decimals) * bool(self.decimals)
        return f'{digits}"%"' if self.unit == "%" else f'"{self.unit}"' * bool(self.unit) + digits

    def figure(self, value: float, decimals: int | None = None) -> str:
        # Halves go up, as in Office programs.
        with localcontext(rounding=ROUND_HALF_UP):
            places = self.decimals if decimals is None else decimals
            digits = number(Decimal(str(abs(value))), f",.{places}f")
        if self.unit not in ("", "%"):
            digits = tr("{currency_sign}{amount}", currency_sign=self.unit, amount=digits)
        return "-" * (value < 0) + digits + "%" * (self.unit == "%")


def parse_chart(info: str, body: str) -> Chart:
    _, kind, title = [*info.split(maxsplit=2), "", ""][:3]
    rows = [row for row in csv.reader(body.strip().splitlines(), skipinitialspace=True) if row]
    if kind not in MOST_POINTS or not rows or any(len(row) != len(rows[0]) for row in rows):
        raise Problem(tr(USAGE))
    units = set()

    def figure(cell: str) -> float | str | None:
        with suppress(ValueError):
            return float(cell) if cell.strip() else None
        if not (found := amount(cell)) or (value := found.read(".")) is None:
            return cell
        units.add(found.unit)
        return value

    points = [[row[0], *map(figure, row[1:])] for row in rows[1:]]
    if len(units) > 1:
        raise Problem(tr("A chart's figures must all be in one unit. {usage}", usage=tr(USAGE)))
    try:
        chart = chart_of(kind, title.strip('" '), rows[0], points)
    except NotNumbers as error:
        raise Problem(str(error) + " " + tr(USAGE)) from error
    return replace(chart, unit="".join(units))


class NotNumbers(Problem):
    pass


def _by_group(rows: Sequence[Sequence[Any]]) -> bool:
    """Whether each row is two labels and a figure, such as a month, a region and its revenue."""
    labels, groups = ({row[column] for row in rows} for column in (0, 1))
    years = all(group in range(1900, 2200) for group in groups) and len(labels) < len(rows)
    words = all(group is None or isinstance(group, str) for group in groups) and any(groups)
    return (years or words) and len({(row[0], row[1]) for row in rows}) == len(rows)


def _spread(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> tuple[list[str], list[Any]]:
    """A series for each group. Dates go along the axis, or else whichever has more labels."""
    figures = {(_label(one), _label(other)): figure for one, other, figure in rows}
    sides = [list(dict.fromkeys(side)) for side in zip(*figures, strict=True)]
    dated = [all(label[:4].isdigit() for label in side) for side in sides]
    sides = [sorted(side) if dates else side for side, dates in zip(sides, dated, strict=True)]
    along = max((0, 1), key=lambda i: (len(sides[i]) > len(COLOURS), dated[i], len(sides[i])))
    return [header[along], *sides[1 - along]], [
        [label, *(figures.get((g, label) if along else (label, g)) for g in sides[1 - along])]
        for label in sides[along]
    ]


def _label(cell: Any) -> str:
    if cell is None:
        return tr("(blank)")
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def chart_of(kind: str, title: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> Chart:
    if len(header) == 3 and rows and _by_group(rows):
        title = title or header[2]
        if kind == "pie":
            header, rows = header[::2], [(f"{_label(a)}, {_label(b)}", n) for a, b, n in rows]
        else:
            header, rows = _spread(header, rows)
    values = [value for row in rows for value in row[1:] if value is not None]
    if not values or not all(isinstance(v, int | float) and math.isfinite(v) for v in values):
        raise NotNumbers(
            tr("A chart needs a column of labels, then one or more columns of numbers.")
        )
    if len(rows) > MOST_POINTS[kind] or len(header) - 1 > len(COLOURS):
        raise Problem(
            tr(
                "A chart of this kind holds {most_points} rows and {number} series at most. Group "
                "the "
                "rows, or keep the largest.",
                most_points=MOST_POINTS[kind],
                number=len(COLOURS),
            )
        )
    if kind == "pie" and (len(header) > 2 or min(values) < 0 or not sum(values)):
        raise Problem(tr("A pie needs one column of positive numbers. Use a bar chart."))
    labels = [str.__str__(cell_in_words(_label(row[0]))) for row in rows]
    series = [(name, [row[i] for row in rows]) for i, name in enumerate(header) if i]
    return Chart(kind, title, header[0], labels, series)
