"""A deck to start from: our own theme, or the owner's without its slides."""

import re
from io import BytesIO
from typing import Any

from pptx import Presentation
from pptx.enum.dml import MSO_THEME_COLOR
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls, qn
from pptx.util import Inches

from localgem.kit.errors import Problem
from localgem.kit.language import tr

from .charts import COLOURS
from .outline import NAVY

WIDTH, HEIGHT, LEFT, ACROSS = 13.333, 7.5, 0.7, 11.933
PALETTE = {"dk1": "1C2128", "dk2": NAVY, "lt2": "F4F6F9", "hlink": COLOURS[0]}
PALETTE |= {f"accent{number}": colour for number, colour in enumerate(COLOURS[:6], 1)}
BAR = (
    f"<p:sp {nsdecls('p', 'a')}>"
    '<p:nvSpPr><p:cNvPr id="{}" name="Bar"/><p:cNvSpPr/><p:nvPr userDrawn="1"/></p:nvSpPr><p:spPr>'
    '<a:xfrm><a:off x="{}" y="{}"/><a:ext cx="{}" cy="{}"/></a:xfrm><a:prstGeom prst="rect"/>'
    '<a:solidFill><a:schemeClr val="{}"/></a:solidFill></p:spPr></p:sp>'
)
STYLE = (
    f"<a:lvl1pPr {nsdecls('a')} " + 'marL="0" indent="0" algn="l"><a:buNone/><a:defRPr sz="{}00">'
    '<a:solidFill><a:schemeClr val="{}"/></a:solidFill></a:defRPr></a:lvl1pPr>'
)
TITLES = (PP_PLACEHOLDER.TITLE, PP_PLACEHOLDER.CENTER_TITLE)
BODIES = (PP_PLACEHOLDER.OBJECT, PP_PLACEHOLDER.BODY, PP_PLACEHOLDER.SUBTITLE)


def own_deck() -> Any:
    """The look is in the theme, master and layouts, so slides added by hand have it too."""
    deck: Any = Presentation()
    master, stretch = deck.slide_master, Inches(WIDTH) / deck.slide_width
    deck.slide_width, deck.slide_height = Inches(WIDTH), Inches(HEIGHT)
    deck.element.sldSz.attrib.pop("type", None)
    for layout in (master, *deck.slide_layouts):
        for offset in layout.element.xpath("//p:sp//a:off | //p:sp//a:xfrm/a:ext"):
            across = "x" if "x" in offset.attrib else "cx"
            offset.set(across, str(int(int(offset.get(across)) * stretch)))
    _recolour(master)
    _paint(master, MSO_THEME_COLOR.BACKGROUND_2)
    _bar(master, 0, 0, WIDTH, 1.35, "tx2")
    _bar(master, 0, 1.35, WIDTH, 0.06, "accent2")
    _place(master.placeholders[0], 0.12, 1.11)
    _place(master.placeholders[1], 1.7, 5.2)
    [title] = master.element.xpath("//p:titleStyle/a:lvl1pPr")
    title.set("algn", "l")
    title.find(qn("a:defRPr")).attrib.update({"sz": "3000", "b": "1"})
    title.find(f".//{qn('a:schemeClr')}").set("val", "bg1")
    for level in master.element.xpath("//p:bodyStyle//a:defRPr"):
        level.set("sz", "2000")
    for gap in master.element.xpath("//p:bodyStyle//a:spcBef/a:spcPct"):
        gap.set("val", "35000")
    for layout in list(deck.slide_layouts):
        if (kind := layout.element.get("type")) in ("title", "secHead"):
            layout.element.set("showMasterSp", "0")
            _paint(layout, MSO_THEME_COLOR.TEXT_2)
            _bar(layout, LEFT + 0.1, 4.05, 1.6, 0.08, "accent2")
            heading, words, *_ = layout.placeholders
            _place(heading, 1.3, 2.6, STYLE.format(48 if kind == "title" else 40, "bg1"), "b")
            _place(words, 4.3, 2.2, STYLE.format(24, "bg2"), "t")
        elif kind not in ("obj", "twoObj", "titleOnly", "blank"):
            deck.slide_layouts.remove(layout)
    return deck


def emptied(template: bytes) -> Any:
    deck: Any = Presentation(BytesIO(template))
    for slide in deck.element.xpath("p:sldIdLst/*"):
        deck.part.drop_rel(slide.rId)
    # Sections and custom shows name the slides.
    for listing in deck.element.xpath("p:sldIdLst/* | p:custShowLst | .//p:ext[*/*/*/*[@id]]"):
        listing.getparent().remove(listing)
    return deck


def layout_for(deck: Any, kind: str) -> Any:
    """By PowerPoint's own name for the kind. A deck without that has one with a title and text."""
    layouts = [
        layout
        for master in deck.slide_masters
        for layout in master.slide_layouts
        if slot(layout, TITLES) is not None
    ]
    roomy = [layout for layout in layouts if slot(layout, BODIES[:2]) is not None]
    if not roomy:
        raise Problem(
            tr("That deck has no layout with a title and text, so it cannot be a template.")
        )
    roomy.sort(key=lambda it: (it.element.get("type") != "obj", -_area(slot(it, BODIES[:2]))))
    covers = [it for it in layouts if kind == "title" and slot(it, BODIES[2:]) is not None]
    named = (it for it in layouts if it.element.get("type") == kind)
    usable = (it for it in named if kind not in ("title", "obj") or slot(it, BODIES) is not None)
    return [*usable, *covers, *roomy][0]


def slot(slide: Any, kinds: tuple[PP_PLACEHOLDER, ...]) -> Any:
    """The largest placeholder of those kinds."""
    fitting = (shape for shape in slide.placeholders if shape.placeholder_format.type in kinds)
    return max(fitting, key=_area, default=None)


def _area(shape: Any) -> int:
    return int((shape.width or 0) * (shape.height or 0))


def _recolour(master: Any) -> None:
    [link] = (it for it in master.part.rels.values() if it.reltype == RELATIONSHIP_TYPE.THEME)
    old, xml = link.target_part, link.target_part.blob.decode()
    for name, colour in PALETTE.items():
        xml = re.sub(f"(?s)(?<=<a:{name}>).*?(?=</a:{name}>)", f'<a:srgbClr val="{colour}"/>', xml)
    xml = xml.replace('name="Office Theme"', 'name="Navy"')
    old.blob = xml.encode()


def _paint(layout: Any, colour: MSO_THEME_COLOR) -> None:
    layout.background.fill.solid()
    layout.background.fill.fore_color.theme_color = colour


def _bar(layout: Any, left: float, top: float, across: float, down: float, colour: str) -> None:
    shapes, box = layout.element.cSld.spTree, map(Inches, (left, top, across, down))
    shapes.insert(2, parse_xml(BAR.format(100 + len(shapes), *box, colour)))


def _place(shape: Any, top: float, height: float, style: str = "", anchor: str = "") -> None:
    shape.left, shape.top, shape.width, shape.height = map(Inches, (LEFT, top, ACROSS, height))
    if style:
        shape.element.txBody.find(qn("a:lstStyle"))[:] = [parse_xml(style)]
        shape.element.txBody.bodyPr.set("anchor", anchor)
