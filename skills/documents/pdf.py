"""A PDF as text, page by page, with the pages that text cannot convey attached as they are."""

import re
from io import BytesIO
from itertools import groupby
from pathlib import Path

from pypdf import PageObject, PdfReader, PdfWriter
from pypdf.errors import PyPdfError

from localgem.host.media import LARGEST_INLINE
from localgem.skill import Problem, Result

# One read stops after this much text, and says where to go on.
MOST_CHARACTERS = 12_000
MOST_ATTACHED = 20
# A page with less text than this is taken for a scan or a drawing.
SPARSE = 40


def read_pdf(path: Path, pages: str) -> Result:
    try:
        with path.open("rb") as file:
            reader = PdfReader(file)
            if reader.is_encrypted and not reader.decrypt(""):
                raise Problem(f"{path.name} is locked with a password. Send an unlocked copy.")
            return _read(reader, page_numbers(pages, len(reader.pages)))
    except (PyPdfError, ValueError, KeyError, AttributeError, TypeError, RecursionError) as error:
        raise Problem(f"{path.name} is a damaged PDF. Save or export it again.") from error


def page_numbers(pages: str, total: int) -> list[int]:
    numbers: list[int] = []
    for piece in (pages.strip() or "1-").replace("–", "-").split(","):
        span = re.fullmatch(r"\s*(\d+)\s*(-\s*(\d*))?\s*", piece)
        if not span or not 1 <= int(span[1]) <= total:
            raise Problem(f"Pages run from 1 to {total} here. Give them like 3 or 1-5,9.")
        last = int(span[3] or total) if span[2] else int(span[1])
        numbers += range(int(span[1]), max(int(span[1]), min(last, total)) + 1)
    return list(dict.fromkeys(numbers))


def _read(reader: PdfReader, wanted: list[int]) -> Result:
    sections: list[str] = []
    attached: list[int] = []
    for number in wanted:
        if sum(map(len, sections)) > MOST_CHARACTERS or len(attached) == MOST_ATTACHED:
            break
        page = reader.pages[number - 1]
        text = page.extract_text().strip()
        if len(text) < SPARSE or _has_pictures(page):
            attached.append(number)
        sections.append(f"--- Page {number} ---\n{text}")
    notes = [f"PDF of {len(reader.pages)} pages."]
    left_out = wanted[len(sections) :]
    content = _extract(reader, attached) if attached else b""
    if len(content) > LARGEST_INLINE:
        notes.append(f"The pictures on pages {_ranges(attached)} are too large to show together.")
        content, left_out = b"", sorted({*left_out, *attached})
    elif content:
        notes.append(f"The attached PDF holds pages {_ranges(attached)}, in that order.")
    if left_out:
        notes.append(
            f"Not read yet: pages {_ranges(left_out)}. Use documents.read with pages, "
            "or tell the owner which pages you left out."
        )
    media = [("application/pdf", content)] if content else []
    return Result("\n".join([" ".join(notes), *sections]), media=media)


def _has_pictures(page: PageObject) -> bool:
    resources = page.get("/Resources")
    return resources is not None and bool(resources.get_object().get("/XObject"))


def _extract(reader: PdfReader, numbers: list[int]) -> bytes:
    writer, buffer = PdfWriter(), BytesIO()
    for number in numbers:
        writer.add_page(reader.pages[number - 1])
    writer.write(buffer)
    return buffer.getvalue()


def _ranges(numbers: list[int]) -> str:
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
