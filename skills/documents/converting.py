"""The steps of a conversion that run in a child: tables, text, pictures of pages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import BytesIO
from typing import Any

from localgem.kit.errors import Problem
from localgem.kit.formatting import count
from localgem.kit.language import tr

from . import libreoffice
from .cache import Source
from .content import PICTURE, Shown, page_numbers, ranges
from .formats import kind_of, parsing

MOST_SEEN, SEEN_SIDE = 12, 1100
# Words are in one cell if the gap between them is under this part of their height.
WORD_GAP = 0.6
Rows = list[list[str]]


def by_libreoffice(source: Source, to: str) -> bytes:
    kind_of(source.path)
    return libreoffice.convert(source.path.read_bytes(), source.path.name, to)


def as_markdown(source: Source, only_tables: bool) -> tuple[str, list[str]]:
    """For our own writers, with what they will leave out."""
    from .reading import extract
    from .tables.columns import as_text
    from .tables.grids import grids

    source = replace(source, printed=not only_tables)
    with parsing(source.path):
        kind = kind_of(source.path)
        if kind in ("picture", "zip", "other"):
            raise Problem(
                tr("{name} has no text or tables to make that from.", name=source.path.name)
            )
        if kind == "pdf" and only_tables:
            return "\n\n".join(_table(*table) for table in _pdf_tables(source)), []
        if only_tables or kind in ("workbook", "xml workbook", "csv"):
            found = [(g.name, [[*map(as_text, row)] for row in g.rows]) for g in grids(source)]
            tables = [_table(name, rows) for name, rows in found if any(map(any, rows))]
            if not tables:
                raise Problem(tr("{name} has no table.", name=source.path.name))
            plain = kind != "workbook"
            return "\n\n".join(tables), [] if plain else [
                "It has the values, but no formats or charts."
            ]
        content = extract(source, kind)
    text = {"Slide": "\n\n---\n\n", "Page": "\n\n"}.get(content.unit, "").join(content.pieces)
    if not text.strip():
        raise Problem(
            tr(
                "{name} has no text. Read it, and create the new file from that.",
                name=source.path.name,
            )
        )
    if kind == "pdf":
        text = _literal(text)
    # What is in a file may not pull in the owner's pictures.
    text = PICTURE.sub("", text).replace("![", "!\u200b[")
    return text, [] if kind == "text" else ["It has the text, but not the layout or pictures."]


def look(source: Source, pages: str) -> Shown:
    from .reading.pdf import opened

    is_pdf = kind_of(source.path) == "pdf"
    printed = source.path if is_pdf else by_libreoffice(source, "pdf")
    with parsing(source.path):
        document, media = opened(printed, source.password), []
        wanted = page_numbers(pages, len(document))
        for number in wanted[:MOST_SEEN]:
            page, buffer = document[number - 1], BytesIO()
            page.render(scale=SEEN_SIDE / max(page.get_size())).to_pil().save(buffer, "JPEG")
            media.append(("image/jpeg", buffer.getvalue()))
    said = count(len(document), "page") + f". The pictures show {ranges(wanted[:MOST_SEEN])}."
    return Shown(said, media)


def _literal(text: str) -> str:
    return re.sub(r"[][\\`*_~|<>&#]", r"\\\g<0>", text)


def _table(name: str, rows: Sequence[Sequence[str]]) -> str:
    across = max(map(len, rows))
    cells = [[_literal(c).replace("\n", "<br>") for c in row] for row in rows if any(row)]
    lines = [f"| {' | '.join(row + [''] * (across - len(row)))} |" for row in cells]
    return "\n".join(
        [f"## {_literal(name)}\n" * bool(name), lines[0], "|---" * across + "|", *lines[1:]]
    )


def _pdf_tables(source: Source) -> list[tuple[str, Rows]]:
    """A table that goes on over the page under the same header, or with none, is one table."""
    import pdfplumber

    from .reading.pdf import opened

    opened(source.path, source.password)
    tables: list[tuple[str, Rows]] = []
    with pdfplumber.open(source.path, password=source.password) as document:
        for page in document.pages:
            ruled = [[[cell or "" for cell in row] for row in t] for t in page.extract_tables()]
            ruled = [rows for rows in ruled if len(rows) > 1 and len(rows[0]) > 1]
            aligned = list(_aligned(page.extract_words()))
            # Shading on every other row looks like rules, and would give only those rows.
            for index, rows in enumerate(
                ruled if _size(ruled) >= 0.9 * _size(aligned) else aligned
            ):
                earlier = (
                    next((t for _, t in tables if t[0] == rows[0]), None) if not index else None
                )
                headless = not index and any(re.search(r"\d[.,]\d", cell) for cell in rows[0])
                if earlier:
                    earlier += rows[1:]
                elif headless and tables and len(tables[-1][1][0]) == len(rows[0]):
                    tables[-1][1].extend(rows)
                else:
                    name = tr("Page {number}", number=page.page_number)
                    tables.append((name + f" ({index + 1})" * bool(index), rows))
            page.close()
    if not tables:
        raise Problem(
            tr(
                "I found no table in the text of {name}. If it is a scan, read it and create the "
                "sheet from what you see.",
                name=source.path.name,
            )
        )
    return tables


def _size(tables: list[Rows]) -> int:
    return sum(len("".join(cell.split())) for rows in tables for row in rows for cell in row)


def _aligned(words: list[dict[str, Any]]) -> Iterator[Rows]:
    """Tables without rules: lines of several cells each, whose gaps line up."""
    from pdfplumber.utils.clustering import cluster_objects

    blocks: list[list[list[Any]]] = [[]]
    for line in cluster_objects(words, "top", 3):
        cells = _joined(line, WORD_GAP * line[0]["height"])
        above = blocks[-1][-1] if blocks[-1] else []
        drop = (line[0]["top"] - above[0]["bottom"]) / line[0]["height"] if above else 0
        under = [c for c in above if c["x0"] < cells[0]["x1"] and cells[0]["x0"] < c["x1"]]
        if len(cells) > 1:
            blocks += [[]] * (drop > 2.5)
            blocks[-1].append(cells)
        elif len(under) == 1 and drop < 0.7:
            # A cell that runs on to another line.
            under[0]["text"] += f" {cells[0]['text']}"
            above[0]["bottom"] = line[0]["bottom"]
        elif len(under) <= 1 and above and drop < 1.5:
            blocks[-1].append(cells)
        else:
            blocks.append([])
    for block in blocks:
        columns = _joined([cell for cells in block for cell in cells], 0)
        if len(columns) > 1 and sum(len(cells) > 1 for cells in block) > 1:
            yield [
                [
                    " ".join(c["text"] for c in cells if column["x0"] <= c["x0"] <= column["x1"])
                    for column in columns
                ]
                for cells in block
            ]


def _joined(boxes: list[Any], gap: float) -> list[Any]:
    """From left to right, with those made one that are no further apart than the gap."""
    joined: list[Any] = []
    for box in sorted(boxes, key=lambda box: box["x0"]):
        if joined and box["x0"] - joined[-1]["x1"] <= gap:
            joined[-1] |= {
                "text": f"{joined[-1]['text']} {box['text']}",
                "x1": max(joined[-1]["x1"], box["x1"]),
            }
        else:
            joined.append(dict(box))
    return joined
