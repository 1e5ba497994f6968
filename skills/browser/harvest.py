"""Saving a table, grid or list as a file, through its scrolling and its pages."""

import asyncio
import csv
import io
import re
import time
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from playwright.async_api import Error, Frame

from localgem.kit.computer.moves import Move
from localgem.kit.computer.surface import Halt, Secrets
from localgem.kit.formatting import count, shorten
from localgem.kit.language import english, tr, tr_later
from localgem.skill import Json, Problem

from . import payments
from .elements import Element, ask, matching
from .files import Files
from .tabs import Tabs

T = TypeVar("T")

MOST_PAGES, MOST_ROWS, MOST_SCROLLS = 500, 100_000, 5000
SHOWN_ROWS = 5
# How long a page's rows may take to follow its button.
PATIENCE = 4
# A spreadsheet would run these as formulas.
FORMULA = re.compile(r"[=@]|[+-](?![\d\s().,%$€£-]*$)")

# A row's cells by column, each its text and its link.
Row = dict[str, list[str]]


@dataclass
class Harvest:
    tabs: Tabs
    frame: Frame
    kind: str
    columns: dict[str, str | None] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    pages: int = 0
    total: int = 0
    # Why there may be more rows.
    doubt: str = ""
    # What the last reading found.
    shown: list[Json] = field(default_factory=list)
    # How many rows a page has been seen to show without scrolling.
    at_once: int = 0

    async def gather(self, most_pages: int) -> None:
        for _ in range(MOST_PAGES * (not most_pages)):
            if not await self._turn("back") or self.doubt:
                break
        self.doubt, earlier = "", list[Row]()
        while True:
            rows = await self._whole_page()
            # "Load more" keeps the rows that were there.
            self.rows += rows[len(earlier) :] if rows[: len(earlier)] == earlier else rows
            self.pages, earlier = self.pages + 1, rows
            if self.pages == most_pages or self.doubt:
                return
            if self.pages == MOST_PAGES or len(self.rows) >= MOST_ROWS:
                self.doubt = tr("that is the most that I save at once")
            if self.doubt or not await self._turn("next"):
                break
        if len(self.rows) < self.total and not self.doubt:
            self.doubt = tr("the page counts {total:,} rows", total=self.total)

    async def _read(self) -> list[Json]:
        found = await self._do(ask(self.frame, "rows", "", self.kind))
        if found:
            self.columns |= found["columns"]
            self.total = found["total"]
        self.shown = list(found["rows"]) if found else []
        return self.shown

    async def _scroll(self, *, from_start: bool) -> bool:
        self.tabs.traffic.mark()
        if moved := bool(await self._do(ask(self.frame, "scrollRows", from_start))):
            await self._do(self.tabs.settle())
        return moved

    async def _whole_page(self) -> list[Row]:
        by_number: dict[int, Row] = {}
        in_order: list[Row] = []
        first = self.shown or await self._read()
        if 0 < len(first) <= self.at_once:
            return [row["cells"] for row in first]
        await self._scroll(from_start=True)
        for _ in range(MOST_SCROLLS):
            seen = await self._read()
            if all((row["at"] or "").isdecimal() for row in seen):
                for row in seen:
                    by_number.setdefault(int(row["at"]), {}).update(row["cells"])
            else:
                in_order = _joined(in_order, [row["cells"] for row in seen])
            if len(by_number) + len(in_order) >= MOST_ROWS or not await self._scroll(
                from_start=False
            ):
                break
        else:
            self.doubt = tr("it never stopped scrolling")
        rows = in_order or [by_number[number] for number in sorted(by_number)]
        if not self.pages and rows == [row["cells"] for row in first]:
            self.at_once = len(rows)
        return rows

    async def rewind(self) -> None:
        """The page's menu is at its top."""
        if self.shown:
            with suppress(Error):
                await ask(self.frame, "scrollRows", True)

    async def _turn(self, way: str) -> bool:
        """Says whether other rows are now shown."""
        before = self.shown or await self._read()
        if not (facts := await self._do(ask(self.frame, "pager", way, self.pages))):
            return False
        control = Element(self.frame, facts)
        if await self._do(payments.would_pay(Move("click"), control, signed_in=True)):
            return False
        self.tabs.traffic.mark()
        await self._do(self._click(control))
        until = time.monotonic() + PATIENCE * (way == "next")
        while (rows := await self._read()) == before or not rows:
            if time.monotonic() > until:
                same = tr_later("page {number} showed no new rows")
                none = tr_later("page {number} showed no rows")
                self.doubt = tr(same if rows else none, number=self.pages + 1)
                return False
            await asyncio.sleep(0.2)
        return True

    async def _click(self, control: Element) -> None:
        await self.tabs.page.mouse.click(*await control.reach())
        await self.tabs.settle()

    async def _do(self, work: Coroutine[Any, Any, T]) -> T | None:
        """Each part has the whole deadline of a step."""
        return await self.tabs.attempt(work)

    def table(self) -> list[list[str]]:
        """With its heading. A column's links follow it, and empty columns are left out."""
        keys = list(dict.fromkeys(key for row in self.rows for key in row))
        keys = sorted(keys, key=int) if all(map(str.isdecimal, keys)) else keys
        columns = []
        for number, key in enumerate(keys, 1):
            name = self.columns.get(key, "" if key.isdecimal() else key)
            texts, links = zip(*(row.get(key, ["", ""]) for row in self.rows), strict=True)
            # The same under no heading in every row, it is a button such as Edit.
            if name == "" and any(self.columns.values()) and len(texts) > 1 == len(set(texts)):
                continue
            texts = tuple(_without_label(text, name or "") for text in texts)
            # The boxes that select rows are no data.
            heading = name or tr("Column {number}", number=number)
            if name is not None and (any(texts) or name):
                columns.append([heading, *texts])
            if any(links):
                columns.append([tr("{column} link", column=heading), *links])
        return [list(row) for row in zip(*columns, strict=True)]


async def save_table(
    tabs: Tabs, frames: list[Frame], files: Files, secrets: Secrets, move: Move
) -> str:
    found = await tabs.attempt(matching(frames, "rows", "".join(move.values), ""))
    if not found:
        raise Problem(tr("I see no such table or list here. Open its page, or use read_page."))
    chief = max(found, key=lambda each: len(each.facts["rows"]))
    harvest = Harvest(tabs, chief.frame, chief.facts["kind"])
    try:
        await harvest.gather(int(move.count))
    except Halt:
        raise
    except Problem as problem:
        if not harvest.rows:
            raise
        harvest.doubt = tr(
            "it stopped after page {number} ({problem})", number=harvest.pages, problem=str(problem)
        )
    table = await asyncio.to_thread(harvest.table)
    text = await asyncio.to_thread(_as_csv, table, secrets)
    name = f"{move.text.removesuffix('.csv')}.csv"
    saved = await files.keep(name, text.encode("utf-8-sig", errors="replace"))
    if table and files.saved:
        files.columns[files.saved[-1]] = list(map(secrets.scrub, table[0]))
    await tabs.attempt(harvest.rewind())
    rows, pages = english([count(len(harvest.rows), "row"), count(harvest.pages, "page")])
    told = f"It has {rows}, from {pages}."
    if harvest.doubt:
        files.doubts.append(tr("{name} may not be whole: {why}.", name=name, why=harvest.doubt))
        told += f" {english(files.doubts[-1])}"
    start = "\n".join(shorten(line, 300) for line in text.splitlines()[: SHOWN_ROWS + 1])
    return f"{saved} {told} It begins:\n{start}"


def _without_label(text: str, column: str) -> str:
    """An icon's name may repeat its column's, as in "paid: false"."""
    label, _, value = text.partition(": ")
    return value if value and label.replace("_", " ").casefold() == column.casefold() else text


def _joined(earlier: list[Row], later: list[Row]) -> list[Row]:
    """Two views of a list that was scrolled, without the rows that are in both."""
    for start in range(max(0, len(earlier) - len(later)), len(earlier)):
        if earlier[start] == later[0] and earlier[start:] == later[: len(earlier) - start]:
            return earlier[:start] + later
    return earlier + later


def _as_csv(table: list[list[str]], secrets: Secrets) -> str:
    written = io.StringIO()
    rows = ([f"'{cell}" if FORMULA.match(cell) else cell for cell in row] for row in table)
    csv.writer(written).writerows(rows)
    return secrets.scrub(written.getvalue())
