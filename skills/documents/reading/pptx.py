"""A presentation as Markdown, slide by slide.

This walks the XML, because loading python-pptx takes longer than reading a usual deck.
"""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from localgem.kit.html import markdown_table, marked, merged_label

from ..content import Content
from ..editing.package import Package, named
from ..formats import attribute
from .equations import spelt

# As many as a sheet has rows.
MOST_POINTS = 2**20
SHAPES = ("sp", "pic", "grpSp", "graphicFrame", "cxnSp", "contentPart")
PLACEHOLDER = "{*}*/{*}nvPr/{*}ph"
# A master has one placeholder for all kinds of title, and one for all kinds of content.
ON_MASTER = {"title": "title", "ctrTitle": "title", "dt": "dt", "ftr": "ftr", "sldNum": "sldNum"}


def content(source: bytes, printed: bool = False) -> Content:
    package = Package(source)
    slides = (_Slide(package, part) for _, part in package.listed("sldId", "slide"))
    texts = [slide.text(printed) for slide in slides if not (printed and slide.is_hidden)]
    return Content("Slide", texts or [""])


class _Slide:
    def __init__(self, package: Package, part: str) -> None:
        self._package, self._part = package, part
        self.is_hidden = package[part].get("show") in ("0", "false")

    def text(self, printed: bool) -> str:
        texts = ["[hidden slide]"] if self.is_hidden else []
        texts += self._shapes(self._package[self._part].find("{*}cSld/{*}spTree"))
        for shape, holder in () if printed else self._placeholders("notesSlide"):
            if holder.get("type") == "body" and (notes := _text(shape)).strip():
                texts.append(f"Speaker notes: {notes}")
        return "\n\n".join(filter(str.strip, texts))

    def _shapes(self, group: Any) -> Iterator[str]:
        # A shape that holds an equation is wrapped.
        wrapped = group.findall("{*}AlternateContent/{*}Choice/{*}sp")
        for shape in sorted([s for s in group if named(s) in SHAPES] + wrapped, key=self._position):
            if named(shape) == "grpSp":
                yield from self._shapes(shape)
            elif named(shape) == "graphicFrame":
                yield self._frame(shape)
            elif named(shape) == "sp":
                is_title = ON_MASTER.get(attribute(shape.find(PLACEHOLDER), "type")) == "title"
                yield f"# {text}" if (text := _text(shape)) and is_title else text
            else:
                pictures = self._package.related(self._part, "image")
                embedded = (attribute(picture, "embed") for picture in shape.iter("{*}blip"))
                yield from (f"[picture {pictures[key]}]" for key in embedded if key in pictures)

    def _position(self, shape: Any) -> tuple[int, int]:
        """From the top, then from the left. A placeholder's may be its layout's or its master's."""
        for each in self._and_models(shape):
            for path in ("{*}xfrm/{*}off", "{*}*/{*}xfrm/{*}off"):
                if (corner := each.find(path)) is not None:
                    return int(corner.get("y")), int(corner.get("x"))
        return 0, 0

    def _and_models(self, shape: Any) -> Iterator[Any]:
        yield shape
        if (own := shape.find(PLACEHOLDER)) is None:
            return
        for model, holder in self._placeholders("slideLayout"):
            if holder.get("idx", "0") == own.get("idx", "0"):
                yield model
                kind = ON_MASTER.get(holder.get("type"), "body")
                masters = self._placeholders("slideLayout", "slideMaster")
                yield from (master for master, its in masters if its.get("type") == kind)

    def _placeholders(self, *kinds: str) -> Iterator[tuple[Any, Any]]:
        """Each shape that has one, in the part that these references lead to from the slide."""
        parts = [self._part]
        for kind in kinds:
            parts = [to for part in parts for to in self._package.related(part, kind).values()]
        for part in parts:
            for shape in self._package[part].iter("{*}sp"):
                if (holder := shape.find(PLACEHOLDER)) is not None:
                    yield shape, holder

    def _frame(self, shape: Any) -> str:
        if (table := shape.find(".//{*}tbl")) is not None:
            return _table(table)
        charts = self._package.related(self._part, "chart")
        part = charts.get(attribute(shape.find(".//{*}chart"), "id"))
        return _chart(self._package[part]) if part else "[a diagram or embedded file, not read]"


def _text(node: Any) -> str:
    lines = (
        "  " * int(attribute(line.find("{*}pPr"), "lvl") or 0) + "".join(map(_run, line))
        for line in node.iter("{*}p")
    )
    return "\n".join(lines).replace("~~~~", "").replace("^^", "")


def _run(node: Any) -> str:
    look = node.find("{*}rPr")
    height, struck = attribute(look, "baseline"), attribute(look, "strike") not in ("", "noStrike")
    text = "\n" if named(node) == "br" else spelt(node)
    return marked(text, struck=struck, raised=height[:1] > "0", lowered=height[:1] == "-")


def _table(table: Any) -> str:
    grid: list[list[str]] = []
    for row in table.findall("{*}tr"):
        cells = zip_longest(row.findall("{*}tc"), grid[-1] if grid else [], fillvalue="")
        grid.append([_cell(cell, above) for cell, above in cells if cell != ""])
    return markdown_table(grid)


def _cell(cell: Any, above: str) -> str:
    return merged_label(above) if cell.get("vMerge") in ("1", "true") else _text(cell)


def _chart(space: Any) -> str:
    title = "".join(_text(heading) for heading in space.findall("{*}chart/{*}title"))
    if not (series := list(space.iter("{*}ser"))):
        return f"[a chart of a kind that is not read] {title}"
    columns = [["", *_points(series[0], "cat", "xVal")]]
    columns += [
        [each.findtext("{*}tx//{*}v", ""), *_points(each, "val", "yVal")] for each in series
    ]
    return f"Chart: {title}\n\n{markdown_table(zip_longest(*columns, fillvalue=''))}"


def _points(series: Any, *kinds: str) -> list[str]:
    """Blank points are left out of the file. Of nested categories, the innermost come first."""
    points = [point for kind in kinds for point in series.findall(f"{{*}}{kind}//{{*}}pt")]
    values = {int(point.get("idx")): point.findtext("{*}v", "") for point in reversed(points)}
    return [values.get(place, "") for place in range(min(max(values, default=-1) + 1, MOST_POINTS))]
