"""What kind of document a file is, and whether it is safe to open."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

from localgem.kit.errors import Problem
from localgem.kit.formatting import size
from localgem.kit.language import tr, tr_later
from localgem.kit.media import sniff

from .limits import LARGEST_FILE, LARGEST_TREE, LARGEST_UNPACKED

Kind = Literal[
    "pdf", "picture", "docx", "pptx", "doc", "ppt", "odt", "rtf", "epub", "eml", "msg", "ics",
    "zip", "workbook", "xml workbook", "csv", "html", "text", "other",
]  # fmt: skip
TABLES = ("workbook", "xml workbook", "csv")

# An Office file is a zip, or in old versions a set of streams, known by what it holds.
MAIN_PARTS: dict[str, Kind] = {
    "word/document": "docx",
    "ppt/presentation": "pptx",
    "xl/workbook": "workbook",
}
MIME_TYPES: dict[bytes, Kind] = {
    b"opendocument.spreadsheet": "workbook",
    b"opendocument": "odt",
    b"epub": "epub",
}
STREAMS: dict[str, Kind] = {
    "WordDocument": "doc",
    "PowerPoint Document": "ppt",
    "Workbook": "workbook",
    "Book": "workbook",
    "__properties_version1.0": "msg",
}
OPENINGS: dict[bytes, Kind] = {
    rb"\{\\rtf": "rtf",
    rb"BEGIN:VCALENDAR": "ics",
    rb"<.*<(\w+:)?Workbook\b[^>]*office:spreadsheet": "xml workbook",
    rb"(<\?xml[^>]*>\s*)?<(!doctype h|html|table)": "html",
    rb"MIME-Version:|Return-Path:|Received: from|Delivered-To:": "eml",
}
SUFFIXES: dict[str, Kind] = {".html": "html", ".htm": "html", ".eml": "eml", ".xls": "csv"}
OLD_OFFICE = bytes.fromhex("d0cf11e0a1b11ae1")
NEVER_TEXT = (".pdf", ".docx", ".pptx", ".xlsx", ".xlsm", ".ods", ".odt", ".epub", ".zip")
UNREADABLE = tr_later(
    "I read PDF, Office and OpenDocument files, RTF, EPUB, mail, calendars, zip, CSV, HTML, text "
    "and pictures."
)
# Each library knows only the commonest spelling of these, and calamine drops a run's look.
RESPELT = {
    rb"purl\.oclc\.org/ooxml/(\w+)/": rb"schemas.openxmlformats.org/\1/2006/",
    rb"ms-word\.\w+\.macroEnabled\w*(?=\.main)|openxml[\w.-]+processingml\.template(?=\.main)": (
        b"openxmlformats-officedocument.wordprocessingml.document"
    ),
    rb"presentationml\.(?:slideshow|template)(?=\.main)": b"presentationml.presentation",
    rb'(<strike(?: val="(?:1|true)")? ?/>(?:<[^/][^>]*/>)*</rPr><t\b[^>]*>)([^<]+)': rb"\1~~\2~~",
    rb'("superscript" ?/>(?:<[^/][^>]*/>)*</rPr><t\b[^>]*>)(\d[^<]*)': rb"\1^\2^",
}


def kind_of(path: Path) -> Kind:
    length, suffix = path.stat().st_size, path.suffix.lower()
    if not length:
        raise Problem(tr("{name} is empty.", name=path.name))
    if length > LARGEST_FILE:
        raise Problem(
            tr(
                "{name} is over the {size} limit. Split it.",
                name=path.name,
                size=size(LARGEST_FILE),
            )
        )
    with path.open("rb") as file:
        head = file.read(1024)
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _zipped(path)
    if head.startswith(OLD_OFFICE):
        return _streamed(path)
    if head.startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in head):
        return "pdf"
    # Some signatures are two letters, with which a table may begin as well: BMI, MZ.
    if suffix in (".csv", ".tsv"):
        return "csv"
    if suffix not in (".txt", ".md") and (mime_type := sniff(head)) not in ("", "application/rtf"):
        return "picture" if mime_type.startswith("image/") else "other"
    if suffix in NEVER_TEXT:
        raise damaged(path)
    # What banks export as .xls is often a web page, or text with tabs.
    start = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    for opening, kind in OPENINGS.items():
        if re.match(opening, start, re.IGNORECASE | re.DOTALL):
            return kind
    return "html" if suffix == ".xls" and start[:1] == b"<" else SUFFIXES.get(suffix, "text")


def standard(content: bytes) -> bytes:
    """An Office file as the libraries expect it: not Strict, no template, no backslashes."""
    if not content.startswith(b"PK"):
        return content
    with zipfile.ZipFile(BytesIO(content)) as old:
        names, buffer = old.namelist(), BytesIO()
        telling = {"[Content_Types].xml", "_rels/.rels"} & set(names)
        sheets = (old.read(name) for name in names if re.match(r"xl/(shared|worksheets/)", name))
        sample = b"".join([*map(old.read, telling), *(part for part in sheets if b"<rPr" in part)])
        changes = {odd: usual for odd, usual in RESPELT.items() if re.search(odd, sample)}
        if not changes and not any("\\" in entry.orig_filename for entry in old.infolist()):
            return content
        with zipfile.ZipFile(buffer, "w") as new:
            for name in names:
                part = old.read(name)
                for odd, usual in changes.items() if name.endswith((".xml", ".rels")) else ():
                    part = re.sub(odd, usual, part)
                new.writestr(name.replace("\\", "/"), part)
    return buffer.getvalue()


def xml(content: bytes) -> Any:
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    return etree.fromstring(content, parser)


def attribute(node: Any, name: str) -> str:
    """In whichever namespace. Empty if it, or the node, is missing."""
    pairs = () if node is None else node.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), "")


def has_password(path: Path) -> Problem:
    return Problem(
        tr(
            "{name} is locked by a password or copy protection. Send an unlocked copy.",
            name=path.name,
        )
    )


def damaged(path: Path) -> Problem:
    return Problem(
        tr("{name} is damaged or incomplete. Save or download it again.", name=path.name)
    )


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Parsers meet a broken file with every kind of error, and Rust's are not `Exception`s."""
    try:
        yield
    except (Problem, MemoryError, PermissionError):
        raise
    except BaseException as error:
        raise damaged(path) from error


def _streamed(path: Path) -> Kind:
    import olefile

    with parsing(path), olefile.OleFileIO(str(path)) as streams:
        if streams.exists("EncryptedPackage"):
            raise has_password(path)
        return next((kind for name, kind in STREAMS.items() if streams.exists(name)), "other")


def _zipped(path: Path) -> Kind:
    with parsing(path), zipfile.ZipFile(path) as archive:
        entries, names = archive.infolist(), [n.replace("\\", "/") for n in archive.namelist()]
        stated = archive.open("mimetype").read(100) if "mimetype" in names else b""
    kinds = [kind for mark, kind in MIME_TYPES.items() if mark in stated]
    if "[Content_Types].xml" in names:
        kinds += [k for part, k in MAIN_PARTS.items() if any(n.startswith(part) for n in names)]
    if not kinds:
        return "zip"
    kind = kinds[0]
    checks = [(sum(entry.file_size for entry in entries), LARGEST_UNPACKED)]
    if kind != "workbook":
        markup = (entry.file_size for entry in entries if entry.filename.endswith("ml"))
        checks.append((sum(markup), LARGEST_TREE))
    for unpacked, limit in checks:
        if unpacked > limit:
            raise Problem(
                tr(
                    "{name} unpacks to {size}, and the limit is {limit}. If it is a real "
                    "document, split it.",
                    name=path.name,
                    size=size(unpacked),
                    limit=size(limit),
                )
            )
    return kind
