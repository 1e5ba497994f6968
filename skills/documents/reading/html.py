"""A saved page as Markdown. All of it is kept, as it may be a receipt and not an article."""

import re
from typing import Any

import lxml.html

from ..content import markdown_table

UNSEEN = ("script", "style", "template", "head", "svg")
BLOCKS = ("p", "div", "section", "article", "blockquote", "ul", "ol", "dt", "dd", "tr", "table")


def markdown(html: str) -> str:
    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True)
    root = lxml.html.document_fromstring(html.encode(), parser)
    text = f"{root.findtext('.//title') or ''}\n\n{_text(root)}"
    return re.sub(r"\n\s*\n *", "\n\n", text).strip()


def _text(node: Any) -> str:
    tag = str(node.tag)
    if tag in UNSEEN:
        return ""
    if tag == "pre":
        return f"\n\n{node.text_content()}\n\n"
    # A table that holds tables is there for layout.
    if tag == "table" and node.find(".//table") is None:
        table = markdown_table(filter(None, map(_cells, node.iter("tr"))))
        return f"\n\n{node.findtext('caption') or ''}\n\n{table}\n\n"
    inner = _spaced(node.text) + "".join(_text(child) + _spaced(child.tail) for child in node)
    if re.fullmatch("h[1-6]", tag):
        return f"\n\n{'#' * int(tag[1])} {inner.strip()}\n\n"
    if tag == "a" and node.get("href", "").startswith("http"):
        return f"[{inner}]({node.get('href')})"
    if tag == "img":
        return f"[a picture, not read: {node.get('alt', '')}]"
    if tag in ("li", "br"):
        return f"\n{'- ' * (tag == 'li')}{inner.strip()}"
    return f"\n\n{inner}\n\n" if tag in BLOCKS else inner + " " * (tag in ("td", "th"))


def _cells(row: Any) -> list[str]:
    cells = []
    for cell in row.iterchildren("td", "th"):
        span = cell.get("colspan", "")
        cells += [_text(cell), *[""] * (min(int(span), 100) - 1 if span.isdecimal() else 0)]
    return cells


def _spaced(text: str | None) -> str:
    return re.sub(r"\s+", " ", text or "")
