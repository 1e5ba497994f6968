"""A document's whole text, by the reader for its kind."""

from importlib import import_module

from localgem.kit.language import english
from localgem.kit.text import read_decoded

from ..cache import Source
from ..content import Content, in_parts
from ..formats import TABLES, Kind, standard

CONVERTED = {"doc": "docx", "ppt": "pptx"}
# Each has `text(source)`, and loads its library when it is first used.
READERS = {"odt": "odt", "rtf": "rtf", "ics": "ics"} | dict.fromkeys(
    ("epub", "eml", "msg", "zip"), "bundles"
)


def extract(source: Source, kind: Kind) -> Content:
    if kind in ("pdf", "docx", "pptx"):
        return from_bytes(source.path.read_bytes(), kind, source.password, source.printed)
    if kind in CONVERTED:
        from ..libreoffice import convert

        newer = convert(source.path.read_bytes(), source.path.name, CONVERTED[kind])
        return from_bytes(newer, CONVERTED[kind], printed=source.printed)
    if kind in TABLES:
        from ..tables.columns import as_text
        from ..tables.grids import grids

        rows = (row for grid in grids(source) for row in grid.rows)
        return in_parts("\n".join(" | ".join(map(as_text, row)) for row in rows))
    if kind in READERS:
        return in_parts(import_module(f".{READERS[kind]}", __name__).text(source))
    text, caution = read_decoded(source.path, source.zone)
    if kind == "html":
        from localgem.kit import html

        # All of it is kept, as it may be a receipt and not an article.
        tree = html.spell_out(html.parse(text))
        text = f"{tree.findtext('head/title') or ''}\n\n{html.as_markdown(tree)}".strip()
    return in_parts(text.replace("\r\n", "\n"), english(caution))


def from_bytes(content: bytes, kind: str, password: str = "", printed: bool = False) -> Content:
    if kind == "pdf":
        from . import pdf

        return pdf.content(content, password)
    if kind == "docx":
        from . import docx

        return docx.content(standard(content), printed)
    from . import pptx

    return pptx.content(standard(content), printed)
