"""The writer for each kind of Office file, and reading a new document back."""

import unicodedata
from collections import Counter
from contextlib import nullcontext
from io import BytesIO
from pathlib import Path

from localgem.kit.formatting import count
from localgem.kit.language import english

from ..editing.package import as_document
from ..formats import parsing
from ..reading import from_bytes
from .outline import Block, Table, Text


def office_file(
    kind: str, blocks: list[Block], paper: str, charts: list[bytes], template: Path | None
) -> bytes:
    with parsing(template) if template else nullcontext():
        start = as_document(template.read_bytes()) if template else None
        if kind == "docx":
            from . import docx

            return docx.write(blocks, paper, charts, start)
        if kind == "pptx":
            from . import pptx

            return pptx.write(blocks, start)
    from . import xlsx

    return xlsx.write(blocks)


def read_back(content: bytes, kind: str, blocks: list[Block]) -> tuple[str, str]:
    """The document's extent, such as "2 pages", and the letters that it lacks."""
    if kind == "xlsx":
        from python_calamine import CalamineWorkbook

        book = CalamineWorkbook.from_filelike(BytesIO(content))
        sheets = [book.get_sheet_by_name(name).to_python() for name in book.sheet_names]
        extent, found = count(len(sheets), "sheet"), f"{book.sheet_names} {sheets}"
    else:
        document = from_bytes(content, kind)
        extent = "" if kind == "docx" else count(len(document.pieces), document.unit.lower())
        found = "".join(document.pieces)
    texts = [block.plain for block in blocks if isinstance(block, Text)]
    cells = [c for b in blocks if isinstance(b, Table) for row in b.plain for c in row]
    if kind == "xlsx":
        from ..tables.columns import as_amount, as_day

        # Numbers and dates are stored as values, and no longer as they were spelt.
        cells = [cell for cell in cells if not as_amount(cell) and not as_day(cell)]
    # Letters are counted because a PDF gives lines, columns and right-to-left words in any order.
    lost = _letters("".join(texts + cells)) - _letters(found)
    return english(extent), "".join(lost)[:20]


def _letters(text: str) -> Counter[str]:
    return Counter(filter(str.isalnum, unicodedata.normalize("NFKD", text)))
