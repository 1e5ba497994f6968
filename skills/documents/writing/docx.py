"""Blocks as a Word document, with real styles, lists and tables so that it can be edited."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from io import BytesIO
from typing import Any

import docx
from docx.enum.section import WD_ORIENTATION
from docx.enum.table import WD_TABLE_DIRECTION
from docx.enum.text import WD_ALIGN_PARAGRAPH as Align
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml.ns import nsdecls, qn
from docx.oxml.parser import OxmlElement, parse_xml
from docx.shared import Emu, Mm, Pt, RGBColor

from localgem.kit.language import current

from .charts import COLOURS, Chart
from .outline import NAVY, Block, Picture, Span, Table, Text, right_to_left, title_of

PAPERS = {"A4": (210, 297), "Letter": (215.9, 279.4)}
MARGIN, TALLEST = 22, Mm(130)
TABLE_STYLE = "Ruled Table"
RULE = 'w:val="single" w:sz="4" w:color="D5DAE1"'
RULED_TABLE = f"""<w:style {nsdecls("w")} w:type="table" w:customStyle="1" w:styleId="RuledTable">
<w:name w:val="{TABLE_STYLE}"/><w:basedOn w:val="TableNormal"/>
<w:tblPr><w:tblBorders><w:bottom {RULE}/><w:insideH {RULE}/></w:tblBorders></w:tblPr>
<w:tblStylePr w:type="firstRow"><w:rPr><w:b/><w:bCs/><w:color w:val="FFFFFF"/></w:rPr>
<w:tcPr><w:shd w:val="clear" w:color="auto" w:fill="{NAVY}"/></w:tcPr></w:tblStylePr></w:style>"""
STYLES = (*(f"Heading {n}" for n in range(1, 7)), "Quote", "List Paragraph", "Caption", TABLE_STYLE)
BODY = re.compile(r"\{\{ ?body ?\}\}|\[body\]|«body»", re.IGNORECASE)
LAST_IF_EMPTY = (
    "*[not(self::w:sectPr)][last()][self::w:p][not(.//w:r/*[not(self::w:rPr)] | .//w:sectPr)]"
)
# Word wants right-to-left words in runs of their own.
RIGHT_TO_LEFT = re.compile(
    "([\u0590-\u08ff](?:[^A-Za-z\u00c0-\u058f\u0900-\uffff]*[\u0590-\u08ff])?)"
)
LEVEL = (
    '<w:lvl w:ilvl="{0}"><w:start w:val="{1}"/><w:numFmt w:val="{2}"/><w:lvlText w:val="{3}"/>'
    '<w:pPr><w:ind w:left="{4}" w:hanging="360"/></w:pPr></w:lvl>'
)


def write(blocks: list[Block], paper: str, charts: list[bytes], template: bytes | None) -> bytes:
    """`charts` holds a picture of each chart, in order."""
    wide = any(isinstance(block, Table) and block.is_wide for block in blocks)
    document, buffer, ending = _blank(paper, wide), BytesIO(), []
    if template:
        document = _on_letterhead(template, document)
        ending = _cut_at_body(document)
    about = document.core_properties
    about.title, about.created = title_of(blocks), datetime.now(UTC)
    about.modified = about.created
    writer = _Writer(document, iter(charts))
    for block in blocks:
        writer.add(block)
    for element in ending:
        document.element.body.insert_element_before(element, "w:sectPr")
    document.save(buffer)
    return buffer.getvalue()


def _blank(paper: str, wide: bool) -> Any:
    document: Any = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    # The template would otherwise open in compatibility mode.
    for mode in document.settings.element.xpath("//*[@w:name='compatibilityMode']"):
        mode.set(qn("w:val"), "15")
    page = document.sections[0]
    page.page_width, page.page_height = map(Mm, sorted(PAPERS[paper], reverse=wide))
    page.orientation = WD_ORIENTATION.LANDSCAPE if wide else WD_ORIENTATION.PORTRAIT
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(MARGIN)
    # Numbers start on the second page, so that a letter or an invoice has none.
    page.different_first_page_header_footer = True
    footer = page.footer.paragraphs[0]
    footer.alignment = Align.CENTER
    footer.paragraph_format.element.append(_element("fldSimple", instr="PAGE"))
    styles = document.styles
    # Or Word would mark every word of another language as misspelt.
    for language in styles.element.xpath("//w:lang") * (current() != "en"):
        language.set(qn("w:val"), current())
    styles.element.append(parse_xml(RULED_TABLE))
    styles["Normal"].font.name, styles["Normal"].paragraph_format.space_after = "Calibri", Pt(7)
    for level, points in enumerate((22, 15, 12, 11, 11, 11), 1):
        style = styles[f"Heading {level}"]
        style.font.size, style.font.color.rgb = Pt(points), RGBColor.from_string(NAVY)
        style.element.rPr.find(qn("w:sz")).addnext(_element("szCs", val=str(points * 2)))
        for stale in style.element.rPr.findall(qn("w:szCs"))[1:]:
            style.element.rPr.remove(stale)
        style.paragraph_format.space_after = Pt(4)
    return document


def _on_letterhead(template: bytes, blank: Any) -> Any:
    """Word saves only the styles that a file has used, so ours stand in for the rest."""
    document: Any = docx.Document(BytesIO(template))
    for name in STYLES:
        if name not in document.styles:
            document.styles.element.append(blank.styles[name].element)
    if all(link.reltype != RELATIONSHIP_TYPE.NUMBERING for link in document.part.rels.values()):
        document.part.relate_to(blank.part.numbering_part, RELATIONSHIP_TYPE.NUMBERING)
    return document


def _cut_at_body(document: Any) -> list[Any]:
    """Take out and return what follows {{body}}. With no such mark, the text goes at the end."""
    body = document.element.body
    mark = next((p for p in body.p_lst if BODY.fullmatch(p.text.strip())), None)
    ending = (
        [] if mark is None else [mark, *mark.xpath("following-sibling::*[not(self::w:sectPr)]")]
    )
    for element in ending:
        body.remove(element)
    while mark is None and (spare := body.xpath(LAST_IF_EMPTY)):
        body.remove(spare[0])
    return ending[1:]


class _Writer:
    def __init__(self, document: Any, charts: Iterator[bytes]) -> None:
        self.document, self._charts, self._after_table = document, charts, False
        # By depth: the open list, and the marker that would continue it.
        self._lists: dict[int, tuple[int, str]] = {}
        page = document.sections[-1]
        self._width = (
            (page.page_width or Mm(210)) - (page.left_margin or 0) - (page.right_margin or 0)
        )

    def add(self, block: Block) -> None:
        match block:
            case Text():
                self._text(block)
            case Table():
                self._table(block)
            case Picture():
                self._picture(block.prepared()[0], block.caption)
            case Chart():
                self._picture(next(self._charts), "")
            case _:
                line = parse_xml(f"<w:pBdr {nsdecls('w')}><w:bottom {RULE}/></w:pBdr>")
                self.document.add_paragraph().paragraph_format.element.get_or_add_pPr().append(line)
        self._after_table = isinstance(block, Table)

    def _text(self, text: Text) -> None:
        style = "Quote" if text.quote else "List Paragraph" if text.depth else None
        paragraph = self.document.add_paragraph(
            style=f"Heading {text.heading}" if text.heading else style
        )
        if self._after_table and not text.heading:
            paragraph.paragraph_format.space_before = Pt(10)
        if text.marker:
            numbering = paragraph.paragraph_format.element.get_or_add_pPr().get_or_add_numPr()
            numbering.get_or_add_ilvl().val = min(text.depth, 9) - 1
            numbering.get_or_add_numId().val = self._list(text)
        elif text.depth or text.quote or text.code:
            paragraph.paragraph_format.left_indent = Pt(20 * max(text.depth, 1))
        _fill(paragraph, text)

    def _list(self, item: Text) -> int:
        number, expected = self._lists.get(item.depth, (0, ""))
        start = item.marker.rstrip(".")
        if item.marker != expected:
            root = self.document.part.numbering_part.element
            taken = map(int, root.xpath("w:abstractNum/@w:abstractNumId"))
            kind, depth = max(taken, default=0) + 1, min(item.depth, 9)
            look = (start, "decimal", f"%{depth}.") if start.isdecimal() else (1, "bullet", start)
            level = LEVEL.format(depth - 1, *look, 400 * depth)
            xml = f'<w:abstractNum {nsdecls("w")} w:abstractNumId="{kind}">{level}</w:abstractNum>'
            root.insert(len(root.findall(qn("w:numPicBullet"))), parse_xml(xml))
            number = root.add_num(kind).numId
        self._lists[item.depth] = number, f"{int(start) + 1}." if start.isdecimal() else start
        return number

    def _table(self, source: Table) -> None:
        if self._after_table:
            self.document.add_paragraph()
        table = self.document.add_table(0, len(source.aligns), TABLE_STYLE)
        table.autofit = False
        xml = self.document.element.body.tbl_lst[-1]
        xml.tblPr.find(qn("w:tblLook")).attrib.update(
            {qn("w:firstColumn"): "0", qn("w:val"): "0420"}
        )
        if source.is_right_to_left:
            table.table_direction = WD_TABLE_DIRECTION.RTL
        for column, share in zip(table.columns, source.shares, strict=True):
            column.width = Emu(int(self._width * share))
        for texts in source.rows:
            row = table.add_row()
            if texts is source.rows[0]:
                xml.tr_lst[0].get_or_add_trPr().append(_element("tblHeader"))
            for cell, text, align in zip(row.cells, texts, source.aligns, strict=True):
                paragraph = cell.paragraphs[0]
                paragraph.paragraph_format.space_before = Pt(2)
                paragraph.paragraph_format.space_after = Pt(2)
                # In a right-to-left paragraph Word swaps left and right.
                if align == "center" or (align and not right_to_left(text.plain)):
                    paragraph.alignment = getattr(Align, align.upper())
                _fill(paragraph, text)

    def _picture(self, content: bytes, caption: str) -> None:
        paragraph = self.document.add_paragraph()
        paragraph.alignment, paragraph.paragraph_format.space_before = Align.CENTER, Pt(8)
        shape = paragraph.add_run().add_picture(BytesIO(content))
        scale = min(1, self._width / shape.width, TALLEST / shape.height)
        shape.width, shape.height = int(shape.width * scale), int(shape.height * scale)
        if caption:
            paragraph.paragraph_format.keep_with_next = True
            below = self.document.add_paragraph(style="Caption")
            below.alignment = Align.CENTER
            _fill(below, Text([Span(caption)]))


def _fill(paragraph: Any, text: Text) -> None:
    xml = paragraph.paragraph_format.element
    if right_to_left(text.plain):
        later = ("w:spacing", "w:ind", "w:contextualSpacing", "w:jc")
        xml.get_or_add_pPr().insert_element_before(_element("bidi"), *later)
    for span in text.spans:
        parent = xml
        if span.link:
            parent = _element("hyperlink")
            link = paragraph.part.relate_to(
                span.link, RELATIONSHIP_TYPE.HYPERLINK, is_external=True
            )
            parent.set(qn("r:id"), link)
            xml.append(parent)
        for words in filter(None, RIGHT_TO_LEFT.split(span.text)):
            font = paragraph.add_run(words).font
            font.bold = font.cs_bold = "bold" in span.styles or None
            font.italic = font.cs_italic = "italic" in span.styles or None
            font.strike, font.rtl = "struck" in span.styles or None, right_to_left(words) or None
            if "code" in span.styles:
                font.name, font.size = "Consolas", Pt(9.5)
            if span.link:
                font.underline, font.color.rgb = True, RGBColor.from_string(COLOURS[0])
            parent.append(font.element)


def _element(name: str, **attributes: str) -> Any:
    return OxmlElement(f"w:{name}", {qn(f"w:{key}"): value for key, value in attributes.items()})
