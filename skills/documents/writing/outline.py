"""Markdown as a flat list of blocks, from which every kind of document is written."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from io import BytesIO
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit
from markdown_it.tree import SyntaxTreeNode

from localgem.kit.errors import Problem
from localgem.kit.formatting import shorten
from localgem.kit.language import number, tr
from localgem.kit.media import as_seen, open_picture
from localgem.markup import URL

from ..limits import UNWRITABLE
from .charts import Chart, parse_chart

NAVY = "1F3A5F"
# Past this many columns, a table needs the page turned on its side.
WIDE = 8
LONGEST_SIDE = 2000
EMPHASIS = {"strong": "bold", "em": "italic", "s": "struck"}
FOOTNOTE = re.compile(r"\[\^(\d+)\]")
CITATION = re.compile(r"\^?(\d+)")
TICK_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}
# What stands in a column of figures where there is none.
PLACEHOLDER = re.compile(r"\W*(?:n/?a|tb[acd])?\W*", re.IGNORECASE)
WEB_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)


@dataclass(frozen=True)
class Span:
    text: str
    styles: frozenset[str] = frozenset()
    link: str = ""


@dataclass
class Text:
    spans: list[Span]
    heading: int = 0
    # How many lists it is inside, and for an item's first paragraph its bullet or number.
    depth: int = 0
    marker: str = ""
    quote: bool = False
    code: bool = False

    @property
    def plain(self) -> str:
        return "".join(span.text for span in self.spans)


@dataclass
class Table:
    rows: list[list[Text]]
    # For each column: left, center, right, or nothing to follow the script.
    aligns: list[str]

    @property
    def plain(self) -> list[list[str]]:
        return [[cell.plain for cell in row] for row in self.rows]

    @property
    def is_wide(self) -> bool:
        return len(self.aligns) > WIDE

    @property
    def is_right_to_left(self) -> bool:
        return right_to_left("".join(cell.plain for cell in self.rows[0]))

    @property
    def shares(self) -> list[float]:
        """The part of the width that each column should get."""
        needs = [min(40, max(map(width, column))) + 4 for column in zip(*self.plain, strict=True)]
        return [need / sum(needs) for need in needs]


@dataclass
class Picture:
    source: str
    caption: str
    # Set once the source has been checked against the folders that actions may use.
    path: Path = field(default_factory=Path)

    def prepared(self) -> tuple[bytes, int, int]:
        """Upright, of a size for print, and without the place where a photo was taken."""
        try:
            with open_picture(self.path) as original:
                image = as_seen(original)
                photo = original.format in ("JPEG", "MPO", "HEIF") and image.mode == "RGB"
        except Problem as error:
            raise Problem(
                tr(
                    "{source} cannot go in a document. {error}",
                    source=self.source,
                    error=str(error),
                )
            ) from error
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        buffer = BytesIO()
        image.save(buffer, "JPEG" if photo else "PNG", quality=88)
        return buffer.getvalue(), image.width, image.height


class Rule:
    pass


Block = Text | Table | Picture | Chart | Rule


def parse(markdown: str, sourced: set[str] | None) -> list[Block]:
    """A link that is not in `sourced` is spelt out, and not clickable. None allows them all."""
    options = {"html": False, "inline_definitions": True, "store_labels": True}
    parser = MarkdownIt("commonmark", options).enable(["table", "strikethrough"])
    markdown = UNWRITABLE.sub("", markdown)
    tree = SyntaxTreeNode(parser.parse(markdown))
    _refuse_extra_cells(tree, re.split(r"\r\n?|\n", markdown))
    blocks = list(_blocks(tree, Text([])))
    if sourced is not None:
        allowed = sourced | set(map(parser.normalizeLink, sourced))
        cells = (c for b in blocks if isinstance(b, Table) for row in b.rows for c in row)
        for text in (*(block for block in blocks if isinstance(block, Text)), *cells):
            text.spans = list(_spelt_out(text.spans, allowed))
    return blocks


def as_table(chart: Chart) -> Table:
    columns = [[chart.title or chart.axis, *chart.labels]]
    for name, values in chart.series:
        columns.append(
            [name, *("" if value is None else number(value, ".15g") for value in values)]
        )
    rows = [[Text([Span(cell)]) for cell in row] for row in zip(*columns, strict=True)]
    return Table(rows, ["", *["right"] * len(chart.series)])


def right_to_left(text: str) -> bool:
    directions = map(unicodedata.bidirectional, text)
    return next((way for way in directions if way in ("L", "R", "AL")), "L") != "L"


def width(text: str) -> int:
    """In Latin letters, of which a Chinese character takes two."""
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def title_of(blocks: list[Block]) -> str:
    return next((b.plain for b in blocks if isinstance(b, Text) and b.heading), "")[:250]


def _refuse_extra_cells(tree: SyntaxTreeNode, lines: list[str]) -> None:
    """Markdown drops them without a word."""
    for row in tree.walk():
        if row.type == "tr" and row.map and row.children[0].type == "td":
            line = lines[row.map[0]].lstrip("> \t").removeprefix("|")
            if "".join(escapedSplit(line)[len(row.children) :]).strip():
                raise Problem(
                    tr(
                        "The table row “{line}” has more cells than its header. Write a | inside "
                        "a cell as \\|.",
                        line=shorten(line),
                    )
                )


def _spelt_out(spans: list[Span], allowed: set[str]) -> Iterator[Span]:
    for link, group in groupby(spans, lambda span: span.link):
        label = list(group)
        if not link or link in allowed:
            yield from label
            continue
        yield from (replace(span, link="") for span in label)
        if "".join(span.text for span in label) not in (link, link.removeprefix("mailto:")):
            yield Span(f" ({link})")


def _blocks(parent: SyntaxTreeNode, setting: Text) -> Iterator[Block]:
    for node in parent.children:
        match node.type:
            case "heading" | "paragraph":
                level = int(node.tag[1]) if node.type == "heading" else 0
                text = replace(setting, spans=list(_spans(node)), heading=level)
                if text.marker and text.spans and (box := TICK_BOXES.get(text.spans[0].text[:4])):
                    text.spans[0] = replace(text.spans[0], text=box + text.spans[0].text[4:])
                if text.plain.strip():
                    yield text
                yield from _pictures(node)
            case "bullet_list" | "ordered_list":
                for place, item in enumerate(node.children, int(node.attrs.get("start", 1))):
                    marker = f"{place}." if node.type == "ordered_list" else "•"
                    yield from _blocks(
                        item, replace(setting, depth=setting.depth + 1, marker=marker)
                    )
            case "blockquote":
                yield from _blocks(node, replace(setting, quote=True))
            case "fence" if node.info.split()[:1] == ["chart"]:
                yield parse_chart(node.info, node.content)
            case "fence" | "code_block":
                code = Span(node.content.rstrip("\n"), frozenset({"code"}))
                yield replace(setting, spans=[code], code=True)
            case "table":
                yield _table(node)
                yield from _pictures(node)
            case "definition" if CITATION.fullmatch(node.meta["id"]) or not _is_used(node, parent):
                # Often a list of sources, which Markdown would leave out.
                label, address, title = (node.meta[part] for part in ("label", "url", "title"))
                note = f"[{label.removeprefix('^')}]: {unquote(address)} {title}".strip()
                yield replace(setting, spans=list(_with_links(note, Span(""))))
            case "hr":
                yield Rule()
        setting = replace(setting, marker="")


def _is_used(definition: SyntaxTreeNode, within: SyntaxTreeNode) -> bool:
    links = (node for node in within.walk() if node.type in ("link", "image"))
    return any(link.meta.get("label") == definition.meta["id"] for link in links)


def _table(node: SyntaxTreeNode) -> Table:
    lines = [line for part in node.children for line in part.children]
    rows = [[Text(list(_spans(cell))) for cell in line.children] for line in lines]
    aligns = []
    for index, head in enumerate(lines[0].children):
        cells = [
            row[index].plain for row in rows[1:] if not PLACEHOLDER.fullmatch(row[index].plain)
        ]
        figures = cells and all(re.fullmatch(r"\W{0,2}\d[\d\s.,]*\W{0,2}", c) for c in cells)
        chosen = str(head.attrs.get("style", "")).removeprefix("text-align:")
        aligns.append(chosen or ("right" if figures else ""))
    return Table(rows, aligns)


def _spans(parent: SyntaxTreeNode, look: Span = Span("")) -> Iterator[Span]:
    for node in parent.children:
        if node.type == "text":
            # The one tag that is honoured, as a table cell has no other way to break a line.
            text = re.sub(r"<br ?/?>", "\n", node.content)
            yield from _with_links(FOOTNOTE.sub(r"[\1]", text), look)
        elif node.type == "link" and (cited := CITATION.fullmatch(node.meta.get("label", ""))):
            # Markdown drops the brackets, and 940[1] would read as 9401.
            address = str(node.attrs["href"])
            link = address if WEB_LINK.match(address) else ""
            words = "".join(child.content for child in node.children)
            yield replace(look, text=f"[{cited[1]}]" if words == cited[0] else words, link=link)
        elif node.type == "code_inline":
            yield replace(look, text=node.content, styles=look.styles | {"code"})
        elif node.type in ("softbreak", "hardbreak"):
            yield replace(look, text="\n")
        elif node.type in EMPHASIS:
            yield from _spans(node, replace(look, styles=look.styles | {EMPHASIS[node.type]}))
        elif node.type == "link" and WEB_LINK.match(address := str(node.attrs["href"])):
            yield from _spans(node, replace(look, link=address))
        elif node.type != "image":
            yield from _spans(node, look)


def _with_links(text: str, look: Span) -> Iterator[Span]:
    for index, words in enumerate(re.split(rf"(?<!\S)({URL.pattern})", text)):
        if words:
            yield replace(look, text=words, link=look.link or (words if index % 2 else ""))


def _pictures(parent: SyntaxTreeNode) -> Iterator[Picture]:
    for node in parent.walk():
        if node.type == "image":
            yield Picture(unquote(str(node.attrs["src"])), node.content)
