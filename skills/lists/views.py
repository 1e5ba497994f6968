"""A list or a log as the model and the owner are shown it."""

import csv
import io
import math
from collections.abc import Callable, Sequence
from datetime import date

from localgem.kit.formatting import dated, shorten
from localgem.kit.language import tr, tr_file, tr_later
from localgem.markup import escape, fence
from localgem.skill import Context, Json

from .rows import (
    SIGNS,
    Row,
    adding,
    grouped,
    is_money,
    list_names,
    rows_of,
    streak,
    total,
    totals_by,
)

MOST_ENTRIES, LATEST, MOST_GROUPS = 50, 10, 20
OTHER = tr_later("Other")
BAR = 8
MOST_POINTS = 2000


def as_data(rows: Sequence[Row], units: dict[str, bool], today: date) -> Json:
    items = [row for row in rows if row.amount is None]
    entries = [row for row in rows if row.amount is not None]
    data: Json = {"entries": len(entries)} if entries or not items else {}
    if items:
        data["open"] = [row.signed(row.label) for row in items if not row.done]
        data["done lately"] = [row.signed(row.text) for row in items if row.done][-LATEST:]
    if summed := adding(entries, units):
        data |= {"total": total(summed)} | _breakdowns(summed)
    if unsure := [row for row in entries if row.amount and row.unit not in units]:
        data["only if such amounts add up"] = {"sum": total(unsure)} | _breakdowns(unsure)
    if entries:
        data |= {
            "days": len({row.day for row in entries}),
            "streak": streak(entries, today),
            "latest": [f"#{row.id} " + row.signed(row.label) for row in entries[-MOST_ENTRIES:]],
        }
    return data


def in_view(rows: Sequence[Row], keep: Sequence[int] = (), *, chosen: bool = False) -> list[Row]:
    """The latest entries, then the open items and those to `keep` though they are ticked."""
    entries = [row for row in rows if row.amount is not None]
    items = [row for row in rows if row.amount is None and (not row.done or row.id in keep)]
    items.sort(key=lambda row: (not row.due, row.due))
    return [*entries[-(MOST_ENTRIES if chosen else LATEST) :], *items]


def as_markdown(
    title: str,
    rows: Sequence[Row],
    units: dict[str, bool],
    keep: Sequence[int] = (),
    *,
    chosen: bool = False,
    total_first: bool = False,
) -> str:
    """`chosen` rows are those of one period or category, and get one total."""
    entries, shown = [r for r in rows if r.amount is not None], in_view(rows, keep, chosen=chosen)
    lines = [escape(row.signed(row.label)) for row in shown if row.amount is not None]
    if earlier := len(entries) - len(lines):
        lines.insert(0, tr("…{n:,} earlier, then:", n=earlier))
    if summed := adding(entries, units):
        totals = [*map(escape, _totals(summed, chosen=chosen, all_shown=not earlier))]
        first = [totals.pop(), ""] if total_first else []
        lines = [*first, *lines, *[""] * bool(totals), *totals]
    items = (row for row in shown if row.amount is None)
    lines += [f"{'☑️' if r.done else '▫️'} {escape(r.signed(r.label))}" for r in items]
    empty = tr("All done.") if rows else tr("Nothing found.")
    return "\n".join([f"**{escape(title)}**", *(lines or [empty])])


def largest(entries: Sequence[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    """The entries by category or detail, largest first, with the many small ones as one."""
    groups = grouped(entries, lambda row: key(row).casefold()).values()
    named: dict[str, list[Row]] = {}
    for place, group in enumerate(sorted(groups, key=lambda g: -sum(row.value for row in g))):
        name = key(group[0]) if place < MOST_GROUPS else ""
        named.setdefault(name[:1].upper() + name[1:] or tr(OTHER), []).extend(group)
    return named


def as_chart(title: str, rows: Sequence[Row], units: dict[str, bool]) -> str:
    """A chart block, in the commonest unit: totals by category if there are several, or by day."""
    by_unit = grouped([row for row in rows if row.amount], lambda row: row.unit)
    if not by_unit:
        return ""
    unit, entries = max(by_unit.items(), key=lambda item: len(item[1]))
    kind, groups = "bar", largest(entries, lambda row: row.text)
    if not units.get(unit):
        kind, groups = "line", grouped(entries, lambda row: f"{row.day} {row.time}".strip())
        groups = {when: group[-1:] for when, group in groups.items()}
    elif len(groups) == 1:
        kind, groups = "line", grouped(entries, lambda row: row.day)
    sign, table = SIGNS.get(unit, unit), io.StringIO()
    # With its sign, a chart shows money's cents in full.
    money = SIGNS.get(unit, unit) if is_money(unit) else ""
    points = [
        (shorten(label, 40), f"{money}{sum(r.value for r in g):f}") for label, g in groups.items()
    ]
    csv.writer(table, lineterminator="\n").writerows([("", sign or title), *points[-MOST_POINTS:]])
    heading = f"{title} ({sign})" if sign else title
    if units.get(unit):
        heading = f"{title}: {total(entries)}"
    opening, _, body = fence(table.getvalue().strip(), "chart").partition("\n")
    return f"{opening} {kind} {heading.replace('`', '')}\n{body}"


def _bars(groups: dict[str, list[Row]]) -> list[str]:
    """Each group's size beside the largest, if they are in one unit."""
    sums = [max(sum(row.value for row in group), 0) for group in groups.values()]
    if not max(sums) or len({row.unit for group in groups.values() for row in group}) > 1:
        return [""] * len(sums)
    lengths = (math.ceil(BAR * amount / max(sums)) for amount in sums)
    return [f"{'█' * length}{'░' * (BAR - length)} " for length in lengths]


def _breakdowns(entries: Sequence[Row]) -> Json:
    data = {
        "by month": totals_by(entries, lambda row: row.day[:7]),
        "by text": totals_by(entries, lambda row: row.text.casefold()),
    }
    if any(row.detail for row in entries):
        details = largest(entries, lambda row: row.detail)
        data["by detail"] = {name: total(group) for name, group in details.items()}
    return data


def _totals(entries: Sequence[Row], *, chosen: bool, all_shown: bool) -> list[str]:
    """Of all that was chosen; or else of the last months, and of the very last in its parts."""
    months = [
        (tr("Total for {month}", month=dated(date.fromisoformat(f"{month}-01"), "yMMMM")), group)
        for month, group in grouped(entries, lambda row: row.day[:7]).items()
    ]
    *before, (name, last) = [(tr("Total"), entries)] if chosen else months[-3:]
    blocks = [[f"{month}: {total(group)}" for month, group in before]]
    for key in (lambda row: row.detail, lambda row: row.text):
        groups = largest(last, key)
        # With one entry to each, their totals would only repeat the entries.
        repeats = any(len(group) > 1 for part, group in groups.items() if part != tr(OTHER))
        if len(groups) > 1 and (repeats or not all_shown):
            lines = [f"{part}: {total(group)}" for part, group in groups.items()]
            blocks.append([bar + line for bar, line in zip(_bars(groups), lines, strict=True)])
    blocks[-1].append(f"{name}: {total(last)}")
    return [line for block in blocks if block for line in ("", *block)][1:]


def records(ctx: Context) -> dict[str, str]:
    lines = []
    for name in list_names(ctx):
        lines += [f"## {escape(name)}", ""]
        lines += [f"- {'☑️ ' * row.done}{escape(row.label)}" for row in rows_of(ctx, name)]
        lines.append("")
    return {tr_file("lists.md"): "\n".join(lines)}
