"""An Office file's parts as XML. The Office libraries would drop what they do not know."""

import posixpath
import zipfile
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any
from urllib.parse import unquote

from localgem.kit.formatting import cell_in_words, count, shorten
from localgem.kit.language import joined, tr

MOST_LISTED, IN_RECEIPT = 20, 3
MAIN_TYPES = {
    "wordprocessingml": "document",
    "presentationml": "presentation",
    "spreadsheetml": "sheet",
}


@dataclass
class Edited:
    content: bytes
    # A few words for the receipt, and the fuller account for the model.
    summary: str
    account: list[str]
    # What must be put right before the file is fit to send, and what the owner should hear.
    flaws: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


def rows_added(rows: Sequence[Sequence[object]], first: int) -> str:
    cells = ([cell_in_words(v) for v in row if v not in (None, "")] for row in rows[:3])
    given = "; ".join(map(", ".join, cells))
    said = tr("added {rows} at row {row}", rows=count(len(rows), "row"), row=first)
    return said + f" ({shorten(given + '; …' * (len(rows) > 3))})" * bool(given)


def in_brief(changes: list[str]) -> str:
    more = len(changes) - IN_RECEIPT
    first = joined(", ", changes[:IN_RECEIPT])
    return tr("{names} and {n} more", names=first, n=more) if more > 0 else first


class Package:
    def __init__(self, content: bytes) -> None:
        self._zip = zipfile.ZipFile(BytesIO(content))
        self.entries = {e.filename.replace("\\", "/"): e for e in self._zip.infolist()}
        self._opened: dict[str, tuple[Any, bytes]] = {}

    def __getitem__(self, name: str) -> Any:
        from lxml import etree

        if name not in self._opened:
            parser = etree.XMLParser(resolve_entities=False, huge_tree=True)
            root = etree.fromstring(self._zip.read(self.entries[name]), parser)
            self._opened[name] = root, _written(root)
        return self._opened[name][0]

    def related(self, name: str, kind: str) -> dict[str, str]:
        """The parts of a kind, such as "slide", that a part refers to, by the reference's id."""
        folder, file = posixpath.split(name)
        listing = posixpath.join(folder, "_rels", f"{file}.rels")
        paths = {
            link.get("Id"): posixpath.join("/", folder, unquote(link.get("Target")))
            for link in (self[listing] if listing in self.entries else [])
            if link.get("Type", "").endswith(f"/{kind}")
        }
        found = {key: posixpath.normpath(path)[1:] for key, path in paths.items()}
        return {key: part for key, part in found.items() if part in self.entries}

    @property
    def main(self) -> str:
        return next(iter(self.related("", "officeDocument").values()))

    def listed(self, tag: str, kind: str) -> Iterator[tuple[Any, str]]:
        """The main part's slides or sheets in their order, each with its part."""
        parts = self.related(self.main, kind)
        for entry in self[self.main].iter(f"{{*}}{tag}"):
            yield from ((entry, parts[v]) for k, v in entry.items() if "}id" in k and v in parts)

    def discard(self, name: str) -> None:
        del self.entries[name]
        for listing in [n for n in self.entries if n.endswith((".rels", "[Content_Types].xml"))]:
            for link in list(self[listing]):
                if link.get("Target", link.get("PartName", "")).endswith(posixpath.basename(name)):
                    remove(link)

    def saved(self) -> bytes:
        """A part that was not changed is copied byte for byte."""
        buffer = BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, entry in self.entries.items():
                root, was = self._opened.get(name, (None, b""))
                now = was if root is None else _written(root)
                archive.writestr(copy(entry), self._zip.read(entry) if now == was else now)
        return buffer.getvalue()


def as_document(template: bytes) -> bytes:
    """A dotx, potx or xltx differs from the usual file only in what it calls itself."""
    package = Package(template)
    for entry in package["[Content_Types].xml"]:
        for program, usual in MAIN_TYPES.items():
            kind = entry.get("ContentType", "")
            entry.set("ContentType", kind.replace(f"{program}.template", f"{program}.{usual}"))
    return package.saved()


def named(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def qualified(beside: Any, name: str) -> str:
    """A name in an element's own namespace, which differs in Strict files."""
    return f"{beside.tag.rpartition('}')[0]}}}{name}"


def new(beside: Any, name: str, text: str | None = None, /, **attributes: str) -> Any:
    element = beside.makeelement(qualified(beside, name), attributes)
    element.text = text
    if text and text != text.strip() and "drawingml" not in element.tag:
        element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
    return element


def remove(*elements: Any) -> None:
    for element in elements:
        element.getparent().remove(element)


def _written(root: Any) -> bytes:
    from lxml import etree

    return bytes(etree.tostring(root, encoding="UTF-8", xml_declaration=True, standalone=True))
