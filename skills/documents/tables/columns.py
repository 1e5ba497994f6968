"""A column's cells as values of one type. Where they could be read two ways, neither is chosen."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any

from localgem.kit.amounts import UNIT, Amount, amount, minus_side, signed
from localgem.kit.formatting import count, shorten
from localgem.kit.language import english

from .dates import ORDERS, REMARK, ZONE, Day, day, hours

# Text, or a number that a workbook stored as one. An empty cell is "".
Cell = str | float
NOTHING = {"", "-", "--", "---", "–", "—", "n/a", "N/A", "NA", "null", "NULL", "None", "NaN", "nan"}
SAMPLE = 400
SAME_UNITS = {"EUR": "€", "GBP": "£", "US$": "USD"}
SETTINGS = {"date": [f"dates={o}" for o in ORDERS], "number": ['decimal="."', 'decimal=","']}
DECADE = 3653
CURRENCY = re.compile(
    r"(?i)\b(?:currency|curr?|ccy|währung|devise|divisa|moneda|moeda|[vw]aluta|валюта)\b"
)
MEASURES = {
    "mg",
    "g",
    "kg",
    "t",
    "oz",
    "lb",
    "lbs",
    "ml",
    "cl",
    "l",
    "gal",
    "mm",
    "cm",
    "m",
    "km",
    "ft",
    "mi",
    "s",
    "min",
    "h",
    "hr",
    "hrs",
    "days",
}
SIDES = [
    set(pair.split("/"))
    for pair in [
        "cr/dr",
        "credit/debit",
        "crédit/débit",
        "crédito/débito",
        "haben/soll",
        "bij/af",
        "+/-",
        "income/expense",
        "deposit/withdrawal",
    ]
]


class Quantity(float):
    """A workbook's number, with the unit that its format shows."""

    unit = ""


@dataclass(frozen=True)
class Hints:
    """What the owner has said about a file."""

    dates: str | None = None
    decimal: str | None = None
    header_row: int | None = None


@dataclass
class Column:
    kind: str
    values: Sequence[Cell | None]
    # Why no query may use it.
    doubt: str = ""
    # Told to every query that uses it, each after the column's name.
    cautions: list[str] = field(default_factory=list)
    # More columns, by the ending of their names, for what the values leave out.
    companions: dict[str, Sequence[Cell | None]] = field(default_factory=dict)
    # The unit of each row, if they differ. No query may add the column up without them.
    units: "Column | None" = None


def as_amount(cell: Cell) -> Amount | None:
    if isinstance(cell, str):
        return amount(cell)
    return Amount(float(cell), float(cell), getattr(cell, "unit", ""))


def as_day(cell: Cell) -> Day | None:
    return day(cell) if isinstance(cell, str) else None


def as_text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else f"{cell:.15g}"


def typed(
    columns: Sequence[Sequence[Cell]], rows: Sequence[int], hints: Hints, header: Sequence[str] = ()
) -> list[Column]:
    """`rows` holds each row's number in the file, for messages."""
    kinds = [_kind(cells, hints) for cells in columns]
    parsers: dict[str, Callable[[Cell], Any]] = {"number": as_amount, "date": as_day}
    parsed = [
        list(map(parsers[kind], cells)) if kind in parsers and not _is_plain(cells) else []
        for kind, cells in zip(kinds, columns, strict=True)
    ]
    fits = [_ways(kind, readings) for kind, readings in zip(kinds, parsed, strict=True)]
    found = []
    for kind, cells, readings, ways in zip(kinds, columns, parsed, fits, strict=True):
        if not readings:
            found.append(_text_column(cells) if kind == "text" else Column(kind, cells))
            continue
        names, said = (ORDERS, hints.dates) if kind == "date" else (".,", hints.decimal)
        if said and (names.index(said) in ways or not ways):
            ways = {names.index(said)}
        # A column that proves nothing follows the others of its kind.
        ways = (
            ways.intersection(*(f for k, f in zip(kinds, fits, strict=True) if k == kind)) or ways
        )
        found.append(_column(kind, cells, readings, ways, rows))
    _link_units(found, header)
    return found


def _is_plain(cells: Sequence[Cell]) -> bool:
    """Whether a workbook stored them all as numbers without a unit, which need no reading."""
    return set(map(type, cells)) == {float}


def _kind(cells: Sequence[Cell], hints: Hints) -> str:
    filled = [cell for cell in cells if cell not in NOTHING]
    sample = filled[:: len(filled) // SAMPLE + 1]
    days = list(filter(None, map(as_day, sample)))
    sure = sum(not found.like_code or bool(hints.dates) for found in days)
    if sure > len(sample) / 2 or (sure and len(days) == len(sample)):
        return "date"
    numbers = sum(as_amount(cell) is not None for cell in sample)
    # One value such as 01234 or +447700900123 shows that the rest are codes too.
    texts = (cell for cell in filled if isinstance(cell, str))
    codes = (text.lstrip("+").replace(" ", "").isdecimal() and not amount(text) for text in texts)
    return "number" if numbers > len(sample) / 2 and not any(codes) else "text"


def _text_column(cells: Sequence[Cell], doubt: str = "") -> Column:
    texts = [as_text(cell) or None for cell in cells]
    column, filled = Column("text", texts, doubt), [t for t in texts if t and t not in NOTHING]
    if filled and all(hours(text) is not None for text in filled):
        column.companions["hours"] = [text and hours(text) for text in texts]
    elif filled and not doubt and all(map(day, filled)):
        column.cautions.append(
            "is kept as text. If it holds dates and not codes, query with dates=dmy."
        )
    return column


def _ways(kind: str, readings: Sequence[Any]) -> set[int]:
    """The decimal marks, or the orders of a date, that can read every cell."""
    distinct = set(filter(None, readings))
    ways = range(len(ORDERS) if kind == "date" else 2)
    return {way for way in ways if all(reading[way] is not None for reading in distinct)}


def _span(readings: Sequence[Any], way: int) -> int:
    days = [reading[way][:10] for reading in readings if reading]
    return (date.fromisoformat(max(days)) - date.fromisoformat(min(days))).days


def _link_units(columns: list[Column], header: Sequence[str]) -> None:
    """A column of currencies gives the unit of the numbers that it is nearest to.

    One of measures, or of debit and credit, speaks only for the numbers beside it.
    """
    sets = {
        index: set(map(str, set(column.values) - {None}))
        for index, column in enumerate(columns)
        if column.kind == "text"
    }
    named = {index for index, heading in enumerate(header) if CURRENCY.search(heading)}
    currencies = [i for i, s in sets.items() if s and (i in named or _are_currencies(s))]
    numbers = [index for index, column in enumerate(columns) if column.kind.startswith("number")]
    for index in numbers if currencies else []:
        column, nearest = columns[index], min(currencies, key=lambda i: (abs(i - index), -i))
        if column.kind == "number" and not column.units and len(sets[nearest]) > 1:
            column.units = columns[nearest]
            column.cautions.append("may be in several currencies: never add these up together.")
    for index, words in sets.items() if numbers else ():
        column = columns[min(numbers, key=lambda i: abs(i - index))]
        if len(words & MEASURES) > max(1, len(words) / 2):
            column.cautions.append("may be in several units: never add these up together.")
        elif _are_sides(words) and all(float(value or 0) >= 0 for value in column.values):
            column.cautions.append("has no signs, so money in and money out look alike in it.")
        else:
            continue
        column.units = column.units or columns[index]


def _are_currencies(words: set[str]) -> bool:
    return all(re.fullmatch(UNIT, word) or re.fullmatch(UNIT, word.upper()) for word in words)


def _are_sides(words: set[str]) -> bool:
    """Single letters could as well be grades or sizes, unless there are no others."""
    lower = {word.lower() for word in words} if len(words) < 9 else set()
    return lower in ({"c", "d"}, {"h", "s"}) or any(pair <= lower for pair in SIDES)


def _column(
    kind: str, cells: Sequence[Cell], readings: Sequence[Any], ways: set[int], rows: Sequence[int]
) -> Column:
    if side := kind == "number" and minus_side(readings):
        readings = signed(readings)
    column, every = Column(kind, []), range(len(ORDERS) if kind == "date" else 2)
    if (
        2 in ways
        and len(ways) > 1
        and (two := next((r for r in readings if r and r[2] != r[min(ways)]), None))
    ):
        # 17/01/26 could have its year first, but not if that scatters the rows over decades.
        written, span = as_text(cells[readings.index(two)]), _span(readings, 2)
        if span >= _span(readings, min(ways)) and (span > DECADE or "-" not in written):
            ways = ways - {2}
            if span <= DECADE:
                column.cautions.append(
                    f"takes the end of {written} for its year; dates=ymd if not."
                )
    order = [*sorted(ways), *every]
    distinct = dict.fromkeys(filter(None, readings))
    for reading in distinct if len(ways) != 1 else ():
        meant = {reading[way]: way for way in ways or every if reading[way] is not None}
        if len(meant) > 1:
            index = readings.index(reading)
            options = (SETTINGS[kind][way] for way in meant.values())
            return _text_column(
                cells,
                f"is ambiguous: {cells[index]} in row {rows[index]} could be "
                f"{' or '.join(map(as_text, meant))}. "
                f"Ask the owner which, then query with {' or '.join(options)}.",
            )
    values = {r: next(r[way] for way in order if r[way] is not None) for r in distinct}
    column.values = list(map(values.get, readings))
    if kind == "date":
        _note_what_dates_omit(column, cells)
    strays = [i for i, r in enumerate(readings) if r is None and cells[i] not in NOTHING]
    if strays:
        examples = ", ".join(
            f"{shorten(as_text(cells[i]), 30)!r} in row {rows[i]}" for i in strays[:5]
        )
        column.cautions.append(
            f"has {english(count(len(strays), 'cell'))} with no {kind}, counted as NULL: "
            f"{examples}. Tell the owner if that affects the answer."
        )
        column.companions["text"] = [as_text(cell) or None for cell in cells]
    if side:
        column.cautions.append(f"counts the amounts marked {side} as negative. Tell the owner.")
        column.companions["text"] = [as_text(cell) or None for cell in cells]
    if kind == "number":
        marks = [r and SAME_UNITS.get(r.unit, r.unit) for r in readings]
        if len(units := list(dict.fromkeys(filter(None, marks)))) > 1:
            column.cautions.append(f"mixes {', '.join(units)}: never add these up together.")
            column.units = Column("text", marks)
        elif shown := units + sorted({r.side for r in readings if r and r.side and not side}):
            column.kind += f" in {' '.join(shown)}"
    return column


def _note_what_dates_omit(column: Column, cells: Sequence[Cell]) -> None:
    texts, far = list(map(as_text, cells)), str(datetime.now(UTC).year + 10)
    pairs = dict(zip(texts, map(str, column.values), strict=True))
    if guess := next(
        ((t, d) for t, d in pairs.items() if far < d[:4] < "3" and d[:4] not in t), None
    ):
        column.cautions.append(
            f"reads {guess[0]} as {guess[1]}, which may be a century late. Say so."
        )
    if guess or any(REMARK.search(text) or ZONE.search(text) for text in pairs):
        column.companions["text"] = [text or None for text in texts]
