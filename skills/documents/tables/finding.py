"""Finding the table in a grid: its header, and its rows without titles, gaps and totals."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from localgem.kit.amounts import Amount, signed
from localgem.kit.errors import Problem
from localgem.kit.formatting import shorten
from localgem.kit.language import for_model, tr

from .columns import NOTHING, Cell, Column, Hints, as_amount, as_day, as_text, typed
from .dates import from_serial, hours
from .grids import Grid

TOTAL = re.compile(
    r"\b(?:(?:sub|grand)?-?tota(?:ls?|le|al|ux)|sum|(?:zwischen|gesamt)?summe|gesamt|suma|razem"
    r"|итого?|всего|المجموع|الإجمالي)\b|[合总小][计計]",
    re.IGNORECASE,
)
# Other figures that are worked out from the rows, and stand among them.
SUMMARY = re.compile(
    r"(?:average|avg|mean|median|m(?:in|ax)imum|count|durchschnitt|moyenne|promedio|среднее"
    r"|média|(?:(?:opening|closing|starting|beginning|ending|previous|new) )?balance"
    r"(?: (?:brought |carried )?forward)?|(?:anfangs|end)?saldo|solde|остаток)[.:]?",
    re.IGNORECASE,
)
DATE_HEADING = re.compile(
    r"^(?:\w+[ _])?(?<!to )(?:date|datum|fecha|дата|日期)$|^(?:date|fecha) (?:of|de) "
    r"|^(?:day|when|jour|tag|d[ií]a)$",
    re.IGNORECASE,
)
# How far down a header is looked for.
TOP = 50
MOST_CHECKED = 20
MOST_SUMMARIES = 8

Row = tuple[int, list[Cell]]


@dataclass
class Table:
    name: str
    header: list[str]
    numbers: list[int]
    columns: list[Column]
    notes: list[str]
    # Where each column is in the sheet, from 0.
    places: list[int]


def find_tables(grid: Grid, hints: Hints) -> Iterator[Table]:
    rows = [(n, row) for n, row in enumerate(grid.rows, 1) if row.count("") < len(row)]
    chosen = hints.header_row
    while rows:
        above, header, rows = _cut_header(rows, chosen)
        end, chosen = _next_table(header, rows)
        yield _table(grid, hints, above, header, rows[:end])
        rows = rows[end:]


def _next_table(header: list[Cell], rows: list[Row]) -> tuple[int, int | None]:
    """Where another starts, and its header's row: after a gap, other words over the figures."""
    gaps = (i for i in range(1, len(rows) - 1) if rows[i][0] > rows[i - 1][0] + 1)
    for start in gaps if header else ():
        # It may have a title.
        index = min(start + (_filled(rows[start][1]) == 1), len(rows) - 2)
        (number, names), first = rows[index], rows[index + 1][1]
        if _filled(names) > 1 and not _is_data(names) and (shape := _shape(first)):
            over = [(names[i : i + 1], header[i : i + 1]) for i, _ in shape]
            headed = all(new and new[0] not in NOTHING for new, _ in over)
            if headed and any(new != old for new, old in over) and _filled(names) >= _filled(first):
                return start, number
    return len(rows), None


def _table(
    grid: Grid, hints: Hints, above: list[Row], header: list[Cell], rows: list[Row]
) -> Table:
    width = max(len(cells) for _, cells in [(0, header), *rows])
    if grid.delimiter and header:
        _refuse_overflow(rows, len(header))
    for cells in (header, *(cells for _, cells in rows)):
        cells += [""] * (width - len(cells))
    named = _filled(header)
    rows = [row for row in rows if row[1] != header]
    units = [rows.pop(0)] if len(rows) > 1 and _holds_units(rows[0][1], rows[1][1]) else []
    below: list[Row] = []
    while len(rows) > 1 and _is_footnote(rows[-1], rows[-2], named):
        below.insert(0, rows.pop())
    rows, summaries, doubtful = _without_summaries(rows)
    rows, totals, suspects = _without_totals(rows)
    notes = [
        *grid.notes,
        "" if named else "No header row was found; header_row names one.",
        _listed("Left out, above the header", above),
        _listed("Left out, as part of the header", units),
        _listed("Left out, below the table", below),
        _listed("Left out, as totals of other rows", sorted(totals + summaries)),
        _listed(
            "Counted, but they may be totals: check, and exclude them by _row",
            sorted(suspects + doubtful),
        ),
    ]
    columns = list(zip(*(cells for _, cells in rows), strict=True)) or [()] * width
    used = [i for i, cells in enumerate(columns) if header[i] != "" or cells.count("") < len(cells)]
    numbers = [number for number, _ in rows]
    names = [as_text(header[index]) for index in used]
    return Table(
        grid.name,
        names,
        numbers,
        typed([_dated(header[index], columns[index]) for index in used], numbers, hints, names),
        list(filter(None, notes)),
        used,
    )


def _dated(heading: Cell, cells: Sequence[Cell]) -> Sequence[Cell]:
    """A date that has lost its format is a count of days, known only by its heading."""
    if not DATE_HEADING.search(as_text(heading)):
        return cells
    days = {cell: from_serial(as_text(cell)) for cell in set(cells)}
    return [days[cell] or cell for cell in cells]


def _cut_header(rows: list[Row], chosen: int | None) -> tuple[list[Row], list[Cell], list[Row]]:
    if chosen is not None:
        above = [row for row in rows if row[0] < chosen]
        return above, dict(rows).get(chosen, []), [row for row in rows if row[0] > chosen]
    if len(rows) == 1 and _filled(rows[0][1]) == 1:
        return [], [], rows
    index = _header_index(rows[: 4 * TOP])
    cells, following = rows[index][1], rows[index + 1 : index + 6]
    if _is_data(cells) and (not following or _shape(cells) in [_shape(c) for _, c in following]):
        return rows[:index], [], rows[index:]
    return rows[:index], cells, rows[index + 1 :]


def _header_index(rows: list[Row]) -> int:
    """The fullest row of words above the data, or else the first row of the table's width."""
    widths = Counter(_filled(cells) for _, cells in rows)
    usual = max(widths, key=lambda width: (widths[width] * (width - 1), width))
    wide = [i for i, (_, cells) in enumerate(rows[:TOP]) if _filled(cells) > usual / 2] or [0]
    shapes = Counter(_shape(cells) for _, cells in rows if _is_data(cells))
    if not shapes:
        return wide[0]
    # Lines such as "Account, 1234" hold figures too, but not where the table's rows do.
    common = shapes.most_common(1)[0][0]
    start = next(i for i, (_, cells) in enumerate(rows) if _shape(cells) == common)
    if usual == 2 and start + 2 < len(rows):
        # With two columns they do, and only the gap before the header tells them apart.
        gaps = (
            i
            for i in wide
            if start < i < min(10, len(rows) - 1) and rows[i][0] > rows[i - 1][0] + 1
        )
        headed = any(i < start for i in wide) and rows[start - 1][0] + 1 == rows[start][0]
        start = next((i + 1 for i in gaps if not headed and not _is_data(rows[i][1])), start)
    labels = [i for i in wide if i < start and not _is_data(rows[i][1])]

    def merit(index: int) -> tuple[int, bool, int]:
        after_gap = index > 0 and rows[index][0] > rows[index - 1][0] + 1
        return _filled(rows[index][1]), after_gap and usual == 2, -index

    return max(labels, key=merit, default=wide[0])


def _filled(cells: Sequence[Cell]) -> int:
    return len(cells) - cells.count("")


def _shape(cells: Sequence[Cell]) -> tuple[tuple[int, bool], ...]:
    """Where a row has numbers and dates."""
    return tuple((i, bool(as_day(c))) for i, c in enumerate(cells) if as_day(c) or as_amount(c))


def _is_data(cells: Sequence[Cell]) -> bool:
    figures = [as_text(cells[index]) for index, _ in _shape(cells)]
    years = [int(text) for text in figures if re.fullmatch(r"(19|20)\d\d", text)]
    headings = len(years) == len(figures) > 1 and all(abs(a - b) == 1 for a, b in pairwise(years))
    return bool(figures) and not headings


def _refuse_overflow(rows: list[Row], width: int) -> None:
    lengths = Counter(len(cells) for _, cells in rows)
    usual = max(lengths, key=lambda length: (lengths[length], -length), default=0)
    for number, cells in rows:
        if any(cells[width:]) or (len(cells) > max(width, usual) and _filled(cells) >= width - 1):
            raise Problem(
                tr(
                    "Row {number} has {cells} cells, and the header has {width}: {line}. A comma"
                    " inside a value needs quotes around that value.",
                    number=number,
                    cells=len(cells),
                    width=width,
                    line=_line(cells),
                )
                + for_model(
                    "Fix the row, or query with header_row if the header is elsewhere (0 for none)."
                )
            )


def _holds_units(cells: list[Cell], following: list[Cell]) -> bool:
    """Whether a row has words only where the next has figures, or in brackets."""
    figures = dict(_shape(following))
    words = ((i, as_text(cell)) for i, cell in enumerate(cells) if cell != "")
    return not _shape(cells) and all(i in figures or text[0] in "([" for i, text in words)


def _is_footnote(row: Row, before: Row, named: int) -> bool:
    apart = row[0] > before[0] + 1 or named > 2 or _filled(before[1]) == 1
    return named > 1 and _filled(row[1]) == 1 and apart and not _shape(row[1])


def _without_summaries(rows: list[Row]) -> tuple[list[Row], list[Row], list[Row]]:
    """An average or a balance at either end is left out if it lacks what the other rows have."""
    ends = dict(rows[:2] + rows[-MOST_SUMMARIES:])
    labelled = [row for row in ends.items() if any(SUMMARY.fullmatch(str(c)) for c in row[1])]
    usual = [row for row in rows[:5] if row not in labelled and not TOTAL.search(_line(row[1]))]
    undated = (row for row in labelled if not any(map(as_day, row[1])))
    left_out = {row[0]: row for row in undated if _stands_out(row[1], usual)}
    doubtful = [row for row in labelled if row[0] not in left_out]
    return [row for row in rows if row[0] not in left_out], list(left_out.values()), doubtful


def _without_totals(rows: list[Row]) -> tuple[list[Row], list[Row], list[Row]]:
    """A row is a total if it says so and adds up. "Total" is also a petrol station."""
    kept: list[Row] = []
    totals: list[Row] = []
    suspects: list[Row] = []
    since = 0
    distinct = set(chain.from_iterable(cells for _, cells in rows))
    labels: dict[Cell, str] = {
        c: c for c in distinct if isinstance(c, str) and len(c) < 40 and TOTAL.search(c)
    }
    for row in rows:
        cells, last = row[1], row is rows[-1]
        label = next(filter(None, map(labels.get, cells)), "") if labels else ""
        # Unlike the rows above, a total leaves cells empty or has its label where a date belongs.
        odd = bool(label or last) and _stands_out(cells, kept[-5:])
        if not (label or (odd and all(as_amount(cell) for cell in cells if cell != ""))):
            kept.append(row)
            continue
        leads = label == next(cell for cell in cells if cell != "")
        # Adding up is slow, and a shop of that name may be in thousands of rows.
        checked = (odd or leads) and (last or len(suspects) < MOST_CHECKED)
        groups = (
            [kept[since:], kept if last or len(totals) < MOST_CHECKED else []] if checked else []
        )
        plain = TOTAL.fullmatch(label.lower().removeprefix("grand ").strip(" :"))
        bare = plain and odd and leads and not any(map(as_day, cells))
        if bare or any(_adds_up(cells, g) for g in groups if len(g) > 1 or odd):
            totals.append(row)
            since = len(kept)
            continue
        kept.append(row)
        if odd or leads:
            suspects.append(row)
    return kept, totals, suspects


def _stands_out(cells: list[Cell], above: list[Row]) -> bool:
    return bool(above) and all(
        _filled(cells) < _filled(other) or len(_shape(cells)) < len(_shape(other))
        for _, other in above
    )


def _adds_up(cells: list[Cell], rows: list[Row]) -> bool:
    for index, cell in enumerate(cells):
        if total := _figure(cell):
            *parts, total = filter(None, signed([*(_figure(r[index]) for _, r in rows), total]))
            for mark in ".,":
                added = math.fsum(part.read(mark) or 0 for part in parts)
                if added and abs(added - (total.read(mark) or 0)) < 0.011:
                    return True
    return False


def _figure(cell: Cell) -> Amount | None:
    return as_amount(cell if (length := hours(as_text(cell))) is None else length)


def _line(cells: Sequence[Cell]) -> str:
    return shorten(" | ".join(as_text(cell) for cell in cells if cell != ""), 100)


def _listed(what: str, rows: list[Row]) -> str:
    shown = "; ".join(f"row {number} ({_line(cells)})" for number, cells in rows[:8])
    more = (
        f"; and {len(rows) - 8:,} more (header_row=0 keeps titles as rows)" if len(rows) > 8 else ""
    )
    return f"{what}: {shown}{more}." if rows else ""
