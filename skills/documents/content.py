"""A document in pages or parts, as the readers hand it back, and ranges of those."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from localgem.kit.errors import Problem
from localgem.kit.language import tr

PART = 4000
# Stands for a picture in the text of an Office file, and names it within the zip.
PICTURE = re.compile(r"\[picture ((?:word|ppt)/media/[\w.-]+)\]")


class Locked(Problem):
    """The PDF at `args[0]` needs a password, or another one."""


@dataclass
class Content:
    """A document's whole text."""

    # What its pieces are called: Page, Slide, or Part if it has no pages of its own.
    unit: str
    pieces: list[str]
    note: str = ""


@dataclass
class Shown:
    """What the model is given."""

    text: str
    media: list[tuple[str, bytes]] = field(default_factory=list)


def in_parts(text: str, note: str = "") -> Content:
    return Content("Part", list(_parts(text)) or [""], note)


def not_read_yet(unit: str, numbers: list[int], total: int) -> str:
    return (
        f"Not read yet: {unit.lower()}s {ranges(numbers)} of {total}. Use documents.search, "
        "or documents.read with pages, or tell the owner what you left out."
    )


def _parts(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = start + PART
        if end < len(text):
            cuts = (text.rfind(gap, start + PART // 2, end) + 1 for gap in ("\n\n", "\n", " "))
            end = next(filter(None, cuts), end)
        yield text[start:end]
        start = end


def page_numbers(pages: str, total: int) -> list[int]:
    """From "3", "1-5,9" or "7-". Nothing means every page."""
    numbers: dict[int, None] = {}
    for piece in (pages.strip() or "1-").replace("–", "-").split(","):
        span = re.fullmatch(r"\s*(\d{1,9})\s*(-\s*(\d{0,9}))?\s*", piece)
        first = int(span[1]) if span else 0
        last = int(span[3] or total) if span and span[2] else first
        if not 1 <= first <= min(last, total):
            raise Problem(
                tr("Pages run from 1 to {total} here. Give them like 3 or 1-5,9.", total=total)
            )
        numbers |= dict.fromkeys(range(first, min(last, total) + 1))
    return list(numbers)


def ranges(numbers: list[int]) -> str:
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
