"""A PDF as text, page by page, with the pages that text cannot convey attached as they are."""

import re
from io import BytesIO
from pathlib import Path

import pypdfium2 as pdfium
from pypdfium2 import raw

from localgem.kit.errors import Problem
from localgem.kit.language import tr

from ..cache import Source
from ..content import Content, Locked, Shown, not_read_yet, page_numbers, ranges
from ..limits import MOST_ATTACHED, MOST_CHARACTERS

# A page with less text than this is taken for a scan or a drawing.
SPARSE = 40
# A picture on less of the page than this is taken for a logo.
LOGO = 0.02
# This many lines and shapes, or lines of text that end in a figure, make a chart or a table.
SHAPES, FIGURES = 8, 4
ENDS_IN_FIGURE = re.compile(r"\d\W{0,2}$", re.MULTILINE)
# Fonts without a character map give these, and right-to-left text comes out of order.
UNRELIABLE = re.compile("[\x00-\x08\ue000-\uefff\ufffd\u0590-\u06ff\ufb50-\ufdff]")
GARBLED = 10
THIN = 3
# Attachments are sent again with every later request, so heavy scans are redrawn smaller.
HEAVY = 4_000_000
LONGEST_SIDE = 1700


def opened(source: Path | bytes, password: str = "") -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(source, password or None)
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise Locked(source) from error
        if error.err_code == raw.FPDF_ERR_SECURITY:
            raise Problem(
                tr("The PDF is protected by DRM or a certificate. Print it to PDF.")
            ) from error
        raise
    document.init_forms()
    return document


def content(source: Path | bytes, password: str = "") -> Content:
    document = opened(source, password)
    texts = [_text(document[index]) for index in range(len(document))]
    scans = [number for number, text in enumerate(texts, 1) if len(text) < SPARSE]
    note = f"Pages {ranges(scans)} have little or no text to search. Read them to see them."
    return Content("Page", texts, note if scans else "")


def read(source: Source, pages: str) -> Shown:
    document = opened(source.path, source.password)
    wanted = page_numbers(pages, len(document))
    sections: list[str] = []
    attached: list[int] = []
    for number in wanted:
        page = document[number - 1]
        text = _text(page)
        full = sum(map(len, sections)) + len(text) > MOST_CHARACTERS
        if sections and (full or len(attached) == MOST_ATTACHED):
            break
        if _must_be_seen(page, text):
            attached.append(number)
        sections.append(f"--- Page {number} ---\n{text}")
    notes = [f"PDF of {len(document)} pages."]
    if attached:
        notes.append(f"The attached PDF holds pages {ranges(attached)}, in that order.")
        notes.append("Where it differs from the text below, trust it.")
    if left_out := wanted[len(sections) :]:
        notes.append(not_read_yet("Page", left_out, len(document)))
    if files := document.count_attachments():
        notes.append(f"Not read: {files} embedded files.")
    form = document.get_formtype() != raw.FORMTYPE_NONE
    if form:
        from ..pdf_edits import describe_fields

        sections.append(describe_fields(source))
    media = [("application/pdf", _extract(document, attached, form))] if attached else []
    return Shown("\n".join([" ".join(notes), *sections]), media)


def picture(source: Source, page: int) -> bytes:
    document, buffer = opened(source.path, source.password), BytesIO()
    [number] = page_numbers(str(page), len(document))
    _drawn(document[number - 1]).to_pil().save(buffer, "PNG")
    return buffer.getvalue()


def _text(page: pdfium.PdfPage) -> str:
    # PDFium marks a hyphen that ends a line, and joins the two lines.
    text: str = page.get_textpage().get_text_range()
    return re.sub("[\x02\ufffe]", "-", text).replace("\r\n", "\n").strip()


def _must_be_seen(page: pdfium.PdfPage, text: str) -> bool:
    if len(text) < SPARSE or len(ENDS_IN_FIGURE.findall(text)) >= FIGURES:
        return True
    if len(UNRELIABLE.findall(text)) >= GARBLED or _is_marked_up(page):
        return True
    shapes, pictured, letters = 0, 0.0, page.get_textpage()
    if _has_raised_digits(letters):
        return True
    for item in page.get_objects([raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_IMAGE]):
        if item.type == raw.FPDF_PAGEOBJ_PATH:
            shapes += 1
            left, bottom, right, top = item.get_bounds()
            # A thin line through letters strikes them out.
            if top - bottom < THIN and letters.get_text_bounded(left, bottom, right, top).strip():
                return True
        elif item.level:
            # Inside a group, its size on the page is not known.
            return True
        else:
            left, bottom, right, top = item.get_bounds()
            pictured += (right - left) * (top - bottom)
        if shapes >= SHAPES or pictured > LOGO * page.get_width() * page.get_height():
            return True
    return False


def _has_raised_digits(letters: pdfium.PdfTextPage) -> bool:
    """In the text, £40 with a footnote 1 is £401."""
    for pair in re.finditer(r"\d(?=\d)", letters.get_text_range()):
        if pair.end() < letters.count_chars():
            (_, low, _, high), after = map(letters.get_charbox, pair.span())
            if abs(after[1] - low) > (high - low) / 3:
                return True
    return False


def _is_marked_up(page: pdfium.PdfPage) -> bool:
    """Form entries, stamps and notes are not part of a page's text."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        raw.FPDFPage_CloseAnnot(annotation)
        if kind != raw.FPDF_ANNOT_LINK:
            return True
    return False


def _extract(document: pdfium.PdfDocument, numbers: list[int], form: bool) -> bytes:
    copy, buffer = pdfium.PdfDocument.new(), BytesIO()
    copy.import_pages(document, [number - 1 for number in numbers])
    copy.save(buffer)
    # Copied pages lose the form that their fields belong to.
    if form or buffer.tell() > HEAVY:
        first, *rest = (_drawn(document[number - 1]).to_pil() for number in numbers)
        buffer = BytesIO()
        first.save(buffer, "PDF", save_all=True, append_images=rest, quality=55, resolution=150)
    return buffer.getvalue()


def _drawn(page: pdfium.PdfPage) -> pdfium.PdfBitmap:
    return page.render(scale=LONGEST_SIDE / max(page.get_size()))
