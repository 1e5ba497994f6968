"""HTML as the text that a person would see. Parsing blocks: use a thread.

Struck text is ~~marked~~ and raised text is ^marked^, so that neither joins the words around it.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from html import unescape
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from localgem.kit.amounts import UNIT, amount

UNSEEN = frozenset({"script", "style", "template", "title", "svg", "annotation"})
HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
STYLE = f"translate(@style, '{ascii_uppercase} ', '{ascii_lowercase}')"
STRUCK = f"/descendant::*[self::s | self::del | self::strike or contains({STYLE}, 'line-through')]"
RAISED = f"/descendant::*[self::sup or contains({STYLE}, 'vertical-align:super')]"
LOOKS = {
    "line-through": re.compile("line-through", re.IGNORECASE),
    "vertical-align:super": re.compile(r"(vertical-align|text-position) *: *super", re.IGNORECASE),
    "display:none": HIDDEN,
}
PRICE = re.compile(rf"{UNIT}\s?[\d,]+\d\d|[\d.]+\d\d\s?{UNIT}")
# Rules for paper or another width, with the rules that they hold.
CONDITIONAL = re.compile(
    r"(?s)/\*.*?\*/|@media(?![^{}]*\b(?:screen|all)\s*\{)[^{}]*"
    r"\{(?>(?:[^{}]*+\{[^{}]*+\})*)[^{}]*\}"
)
MOST_RULES = 200
ORDINALS = ("st", "nd", "rd", "th", "er")
LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
EQUATIONS = {
    "mfrac": " {}/{}",
    "msup": "{}^{}^",
    "msub": "{}_{}",
    "msubsup": "{}_{}^{}^",
    "msqrt": "√{}",
    "mroot": "{}^1/{}^",
}
HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
BLOCKS = frozenset(
    {"p", "div", "section", "article", "header", "footer", "main", "nav", "aside", "blockquote"}
    | {"ul", "ol", "dt", "dd", "table", "caption", "tr", "figcaption", "pre", "hr", *HEADINGS}
    | {"option", "button", "label"}
)
SPACE = re.compile(r"\s+")
LONGEST_LINK = 300
LONGEST_LABEL = 200
# Merged cells may make a table this many times its size, so that a tiny page stays small.
MOST_GROWTH = 20


def parse(source: str) -> Any:
    """What its style sheets strike, raise or hide is written into each element's own style."""
    from lxml import etree, html

    parser = html.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True)
    # Mailing lists add their footers after the end, where the parser would stop.
    unclosed = re.sub(r"(?i)</(html|body)>", " ", source)
    try:
        tree = html.document_fromstring(unclosed.encode(errors="replace"), parser)
    except etree.ParserError:
        return html.Element("html")
    _apply_style_sheets(tree)
    return tree


def spell_out(tree: Any) -> Any:
    """Write into the tree's own text what only its look says. Returns the tree."""
    _mark_cents(tree)
    for node in _outermost(tree.xpath(RAISED)):
        if _joins(node.text_content().strip()):
            _enclose(node, "^")
    for node in reversed(list(tree.iter(*EQUATIONS))):
        parts = ["".join(part.itertext()) for part in node]
        node[:], node.text = [], _writable(equation(EQUATIONS[node.tag], parts))
    for node in tree.iter("sub"):
        node.text = _writable(node.text).translate(LOWERED)
    for node in _outermost(tree.xpath(STRUCK)):
        for part in node.xpath(".//text()[normalize-space()]"):
            marked = re.sub(r"(?s)\S(?:.*\S)?", r"~~\g<0>~~", _writable(part))
            setattr(part.getparent(), "tail" if part.is_tail else "text", marked)
    for node in list(tree.iter("s", "del", "strike", "sup", "sub")):
        node.tag = "span"
    for steps in tree.iter("ol"):
        number = _span(steps.get("start", "")) - 1
        for step in steps.iterchildren("li"):
            number = _span(step.get("value", str(number + 1)))
            step.set("value", _numbered(number, steps.get("type", "")))
    for table in tree.xpath("//table[not(.//table)][.//@rowspan or .//@colspan]"):
        _unmerge(table)
    return tree


def as_markdown(tree: Any) -> str:
    return re.sub(r"\n\s*\n *", "\n\n", _Reader(markdown=True, links=True).read(tree)).strip()


def as_lines(node: Any, *, links: bool = False, gap: str = " ") -> list[str]:
    """Lines end where a browser ends them. `gap` parts the cells of a table that is only layout."""
    lines = _Reader(links=links, gap=gap).read(node).split("\n")
    return [" ".join(words) for line in lines if (words := line.split())]


def as_line(source: str) -> str:
    lines = as_lines(spell_out(parse(source))) if "<" in source else unescape(source).split()
    return " ".join(lines)


def marked(text: str, *, struck: bool = False, raised: bool = False, lowered: bool = False) -> str:
    """A run of text from another format, marked as it would be in HTML."""
    marks = "~~" * struck + "^" * (raised and _joins(text.strip()))
    text = text.translate(LOWERED) if lowered else text
    return re.sub(r"\S(?:.*\S)?", rf"{marks}\g<0>{marks[::-1]}", text) if marks else text


def merged_label(text: str) -> str:
    """What a cell that is merged downwards says in its later rows. A number counts once."""
    return "" if len(text) > LONGEST_LABEL or amount(text.strip()) else text


def equation(pattern: str, parts: Sequence[str]) -> str:
    """Parts beyond the pattern's last place all go there."""
    last, parts = pattern.count("{}") - 1, [part.strip() for part in parts]
    fitted = [*[*parts, "", ""][:last], "".join(parts[last:])]
    return pattern.format(*(p if re.fullmatch(r"[\w.]*|\(.*\)", p) else f"({p})" for p in fitted))


def markdown_table(rows: Iterable[Sequence[object]]) -> str:
    cells = [[" ".join(str(cell).split()).replace("|", r"\|") for cell in row] for row in rows]
    if not cells:
        return ""
    widest = max(map(len, cells))
    cells.insert(1, ["-"] * widest)
    return "\n".join(f"| {' | '.join(row + [''] * (widest - len(row)))} |" for row in cells)


@dataclass(frozen=True)
class _Reader:
    markdown: bool = False
    links: bool = False
    gap: str = " "

    def read(self, root: Any) -> str:
        from lxml import etree

        # A stack, because pages nest deeper than Python recurses.
        texts: list[list[str]] = [[]]
        walk = etree.iterwalk(root, events=("start", "end"))
        for event, node in walk:
            if event == "end":
                pieces = texts.pop()
                texts[-1] += [self._dress(node, "".join(pieces))] if pieces else []
                texts[-1].append("" if node is root else _spaced(node.tail or ""))
            elif node is not root and _is_hidden(node):
                walk.skip_subtree()
                texts.append([])
            elif node.tag == "pre" or (node.tag == "table" and self._is_grid(node)):
                walk.skip_subtree()
                texts.append([node.text_content() if node.tag == "pre" else self._grid(node)])
            else:
                texts.append([_spaced(node.text or "")])
        return "".join(texts[0])

    def _dress(self, node: Any, text: str) -> str:
        tag = node.tag
        if tag in ("input", "option") and self.markdown:
            return _entry(node, text)
        if tag in BLOCKS:
            heading = self.markdown and tag in HEADINGS
            return f"\n\n{'#' * int(tag[1])} {text.strip()}\n\n" if heading else f"\n\n{text}\n\n"
        if self.markdown and tag == "li" and node.getparent().tag == "ol":
            return f"\n{node.get('value')}. {text.strip()}"
        if tag in ("li", "br"):
            return f"\n- {text.strip()}" if self.markdown and tag == "li" else f"\n{text.strip()}"
        if tag in ("td", "th") and node.getprevious() is not None:
            return self.gap + text
        if tag == "img" and self.links:
            alt: str = _spaced(node.get("alt", ""))
            return f"[a picture, not read: {alt}]" if self.markdown else alt
        if tag == "a" and self.links and (link := node.get("href", "")).startswith("http"):
            if self.markdown:
                return f"[{text}]({link})"
            return f"{text} ({link})" if len(link) <= LONGEST_LINK else text
        return text

    def _is_grid(self, table: Any) -> bool:
        """Tables within tables, and in plain text a lone row or column, are there for layout."""
        rows_and_columns = "boolean(.//tr[2] | tbody[../thead]) and boolean(.//tr/*[2])"
        if table.find(".//table") is not None or table.find(".//tr") is None:
            return False
        return self.markdown or bool(table.xpath(rows_and_columns))

    def _grid(self, table: Any) -> str:
        rows = [cells for row in _rows(table) if (cells := list(map(self._cell, _cells(row))))]
        caption = "".join(map(self.read, table.findall("caption")))
        if self.markdown and any(map(any, rows)):
            return f"{caption}\n\n{markdown_table(rows)}"
        return "\n".join([caption, *(" | ".join(row) for row in rows if any(row))])

    def _cell(self, cell: Any) -> str:
        text = self.read(cell).removeprefix(self.gap) if len(cell) else cell.text or ""
        return " ".join(text.split())


def _apply_style_sheets(tree: Any) -> None:
    """Shops, word processors and books strike, raise and hide text by a rule in a style sheet."""
    sheets = "".join(sheet.text or "" for sheet in tree.iter("style"))
    shown = {
        name
        for selectors, body in _rules(sheets)
        if "display" in body and not HIDDEN.search(body)
        for name in re.findall(r"[.#][\w-]+", selectors)
    }
    looks = [
        (selector.strip(), style)
        for selectors, body in _rules(CONDITIONAL.sub("", sheets))
        for style, look in LOOKS.items()
        if look.search(body)
        for selector in selectors.split(",")
        # Another rule may show it again.
        if look is not HIDDEN
        or (re.fullmatch(r"\s*[.#][\w-]+\s*", selector) and selector.strip() not in shown)
    ]
    if not looks:
        return
    from cssselect import SelectorError

    used = {name for names in tree.xpath("//@class | //@id") for name in names.split()}
    looks = [look for look in looks if used.issuperset(re.findall(r"[.#]([\w-]+)", look[0]))]
    for selector, style in list(dict.fromkeys(looks))[:MOST_RULES]:
        with suppress(SelectorError):
            for node in tree.cssselect(selector):
                # A long passage is a tab or an answer, which a click would show.
                is_kept = (
                    "display" in node.get("style", "") or len(node.text_content()) > LONGEST_LABEL
                )
                if not (HIDDEN.search(style) and is_kept):
                    node.set("style", f"{_writable(node.get('style'))};{style}")


def _rules(sheets: str) -> Iterator[tuple[str, str]]:
    for rule in sheets.split("}"):
        selectors, _, body = rule.rpartition("{")
        yield re.split("[{;]|<!--", selectors)[-1], body


def _mark_cents(tree: Any) -> None:
    """A price's last two digits, which a style sheet that is elsewhere sets apart."""
    for node in tree.xpath("//*[self::span or self::small][@class or @style][string-length() = 2]"):
        digits, price = node.text or "", node.getparent()
        if (
            digits.isdecimal()
            and len(price) < 5
            and PRICE.fullmatch(whole := price.text_content().strip())
        ):
            after = (node.tail or "") + "".join(n.text_content() for n in node.itersiblings())
            if not re.search(r"\d", after) and re.search(rf"\d{digits}\D*$", whole):
                node.tag = "sup"


def _entry(field: Any, label: str) -> str:
    """What a saved form holds."""
    if field.tag == "option":
        return f"\n{label}" + " (chosen)" * (field.get("selected") is not None)
    if (kind := field.get("type", "").lower()) in ("checkbox", "radio"):
        return "☐ " if field.get("checked") is None else "☑ "
    return "" if kind in ("hidden", "password") else f" {field.get('value', '')} "


def _numbered(number: int, kind: str) -> str:
    return chr(ord(kind) + number - 1) if kind in ("a", "A") and 0 < number < 27 else str(number)


def _spaced(text: str) -> str:
    """Most text has only single spaces, and looking is several times faster than replacing."""
    return text if "  " not in text and text.isprintable() else SPACE.sub(" ", text)


def _joins(raised: str) -> bool:
    return raised not in ORDINALS and bool(re.match(r"\W?\w", raised)) and raised[0] not in "[("


def _is_hidden(node: Any) -> bool:
    # A page that hides its whole body shows it once its scripts have run.
    styled = node.get("hidden") is not None or HIDDEN.search(node.get("style", ""))
    return node.tag in UNSEEN or (bool(styled) and node.tag != "body")


def _outermost(nodes: list[Any]) -> Iterator[Any]:
    inside: set[Any] = set()
    for node in nodes:
        if node not in inside:
            inside.update(node.iter())
            yield node


def _rows(table: Any) -> list[Any]:
    return [row for row in table.iter("tr") if not any(map(_is_hidden, (row, row.getparent())))]


def _cells(row: Any) -> list[Any]:
    return [cell for cell in row.iterchildren("td", "th") if not _is_hidden(cell)]


def _writable(text: str | None) -> str:
    """lxml reads control characters, and refuses to write them."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", text or "")


def _enclose(node: Any, mark: str) -> None:
    node.text = mark + _writable(node.text)
    last, end = (node[-1], "tail") if len(node) else (node, "text")
    setattr(last, end, _writable(getattr(last, end)) + mark)


def _unmerge(table: Any) -> None:
    """Give each row a cell in each column. A merged label is in each row; a number counts once."""
    room = MOST_GROWTH * sum(1 for _ in table.iter("td", "th"))
    # By column: how many more rows a cell from above covers, and its text there.
    above: dict[int, tuple[int, str]] = {}
    group = None
    for row in _rows(table):
        if row.getparent() is not group:
            above, group = {}, row.getparent()
        own, cells, last = _cells(row)[::-1], list[Any](), max(above, default=-1)
        while own or len(cells) <= last:
            if room <= 0:
                return
            if len(cells) not in above and own:
                cell = own.pop()
                down, across = (_span(cell.attrib.pop(name, "")) for name in ("rowspan", "colspan"))
                label = " ".join(as_lines(cell)) if down != 1 else ""
                label = _writable(merged_label(label))
                for column in range(len(cells), len(cells) + min(across or 1, 100)):
                    above[column] = (down or room, label if column == len(cells) else "")
                    last = max(last, column)
            else:
                cell, room = row.makeelement("td"), room - 1
                cell.text = above.get(len(cells), (0, ""))[1]
            cells.append(cell)
        row[:] = cells
        above = {column: (left - 1, text) for column, (left, text) in above.items() if left > 1}


def _span(attribute: str) -> int:
    return int(found[0]) if (found := re.search(r"\d{1,6}", attribute)) else 1
