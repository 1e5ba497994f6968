import struct
from io import BytesIO

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pptx import Presentation
from pptx.chart.data import CategoryChartData, XyChartData
from pptx.enum.chart import XL_CHART_TYPE

from localgem.errors import Problem
from localgem.kit.text import decode, read_text
from tests import samples
from tests.documents.makers import page_texts, repacked, saved, workbook
from tests.standins.server import until

FILLER = "This page says nothing of note, at some length, and then says it again.\n" * 20
SHEET = "xl/worksheets/sheet1.xml"
BOOK = workbook(A=[["a", "b"], [1, 2]])


async def test_a_long_pdf_is_paged_and_indexed_once(desk, clock):
    pages = [FILLER] * 120
    pages[86], pages[99] = FILLER + "The deposit is refunded in May.", None
    path = desk.put("long.pdf", samples.pdf(*pages))
    opening = await desk.do("read", path=path)
    assert "Not read yet: pages 9-120" in opening
    assert len(opening) < 13_000
    assert "refunded in May" in await desk.do("read", path=path, pages="87")
    assert "1 to 120" in await desk.refusal("read", path=path, pages="121")

    found = await desk.do("search", path=path, query="what's the deposit refund?")
    assert found.index("--- Page 87 ---") == found.index("---")
    assert "Pages 100 have little or no text" in found
    [index] = desk.bot.home.glob("documents/*")
    made = index.stat().st_ino
    assert "0 have some" in await desk.do("search", path=path, query="zebra")
    assert [kept.stat().st_ino for kept in desk.bot.home.glob("documents/*")] == [made]

    desk.put(path, samples.pdf("A zebra."))
    assert "A zebra." in await desk.do("search", path=path, query="zebra")
    clock.shift(9 * 86400)
    desk.bot.wake()
    await until(lambda: not list(desk.bot.home.glob("documents/*")))


async def test_a_long_scan_names_the_pages_left_out(desk):
    path = desk.put("scan.pdf", samples.pdf(*[None] * 25))
    assert "Not read yet: pages 21-25" in await desk.do("read", path=path)
    assert [len(page_texts(pdf)) for pdf in await desk.attachments(path)] == [20]


async def test_a_page_with_a_table_is_attached_so_that_its_columns_survive(desk):
    figures = "\n".join(f"Item number {n}     {n}.50" for n in range(6))
    [attached] = await desk.attachments(desk.put("a.pdf", samples.pdf(FILLER, figures)))
    assert [text[:4] for text in page_texts(attached)] == ["Item"]


async def test_words_are_found_in_a_script_without_spaces(desk):
    path = desk.put("a.txt", FILLER * 9 + "押金将在五月退还。" + FILLER * 9)
    assert "押金将在五月退还" in await desk.do("search", path=path, query="退还")


async def test_a_word_file_keeps_what_is_easily_lost(desk):
    document = docx.Document()
    document.add_heading("Terms", 1)
    for text in ("Rent", "Deposit"):
        document.add_paragraph(text, "List Number")
    document.element.body.sectPr.addprevious(
        parse_xml(
            f"<w:sdt {nsdecls('w')}><w:sdtContent><w:p><w:r><w:lastRenderedPageBreak/></w:r>"
            "<w:del><w:r><w:delText>ten</w:delText></w:r></w:del>"
            "<w:ins><w:r><w:t>twelve months</w:t></w:r></w:ins></w:p></w:sdtContent></w:sdt>"
        )
    )
    table = document.add_table(3, 2)
    for cell, text in zip(table._cells, ["Item", "Cost", "a|b", "3", "c", "4"], strict=True):
        cell.text = text
    document.add_picture(BytesIO(samples.picture()))
    document.sections[0].footer.paragraphs[0].text = "Draft only"
    document.add_comment(document.paragraphs[1].runs, "Too high")
    path = desk.put("lease.docx", saved(document))
    text = await desk.do("read", path=path)
    assert "# Terms\n\n1. Rent[comment 0]\n\n2. Deposit\n--- Page 2 ---\ntwelve months" in text
    assert "| Item | Cost |\n| - | - |\n| a\\|b | 3 |" in text
    assert all(words in text for words in ("Draft only", "[comment 0] Too high", "as if accepted"))
    assert await desk.attachments(path) == [samples.picture()]
    assert "| 7 |" in await desk.do("query", path=path, sql="SELECT sum(cost) FROM t")


async def test_slides_are_numbered_and_keep_their_notes(desk):
    deck = Presentation()
    for title in ("One", "Two"):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text = title
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "In a group"
    slide.notes_slide.notes_text_frame.text = "Pause here"
    text = await desk.do("read", path=desk.put("a.pptx", saved(deck)), pages="2")
    assert text == "--- Slide 2 ---\nIn a group\n\n# Two\n\nSpeaker notes: Pause here"


async def test_a_slide_reads_in_its_layouts_order_with_every_point_of_its_charts(desk):
    deck, bars, dots = Presentation(), CategoryChartData(), XyChartData()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = "Sales", "Up"
    slide.shapes.title.element.addprevious(slide.placeholders[1].element)
    bars.categories = ["May", "June", "July"]
    bars.add_series("Tea", (1, None, 2.5))
    dots.add_series("Fit").add_data_point(3, 4)
    slide.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, 0, 5_000_000, 9, 9, bars)
    slide.shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, 0, 6_000_000, 9, 9, dots)
    text = await desk.do("read", path=desk.put("a.pptx", saved(deck)))
    assert "# Sales\n\nUp\n\nChart" in text
    assert "| May | 1 |\n| June |  |\n| July | 2.5 |" in text
    assert text.endswith("| 3 | 4 |")


async def test_a_web_page_keeps_its_tables_and_drops_its_scripts(desk):
    page = "<h1>Bill</h1><script>x()</script><table><tr><th>A<th>B<tr><td><td><b>2</b></table>"
    text = await desk.do("read", path=desk.put("a.html", page))
    assert text == "# Bill\n\n| A | B |\n| - | - |\n|  | 2 |"
    assert "no text" in await desk.do("read", path=desk.put("b.html", "<script>x()</script>"))


def claiming(content, name, size):
    """The zip, saying that one entry unpacks to `size`."""
    field = content.rindex(name.encode()) - 22
    return content[:field] + struct.pack("<I", size) + content[field + 4 :]


async def test_bad_files_are_refused_with_their_cause(desk):
    word = saved(docx.Document())
    bomb = repacked(word, "word/document.xml", lambda xml: xml + b" " * 101_000_000)
    padded = repacked(BOOK, SHEET, lambda xml: xml + b" " * 5_000_000)
    for name, (content, reason) in {
        "cut.pdf": (samples.pdf(FILLER)[:200], "damaged"),
        "login.pdf": (b"<html>Please sign in</html>", "damaged"),
        "cut.docx": (word[:9000], "damaged"),
        "torn.docx": (repacked(word, "word/document.xml", lambda xml: xml[:99]), "damaged"),
        "torn.xlsx": (repacked(BOOK, SHEET, lambda xml: xml[:-70]), "damaged"),
        "bomb.docx": (bomb, "the limit is 100 MB"),
        "bomb.xlsx": (claiming(BOOK, SHEET, 4 * 10**9), "unpacks to 4 GB, and the limit is 1 GB"),
        "liar.xlsx": (claiming(padded, SHEET, 900), "damaged"),
        "old.doc": (bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600), "damaged"),
        "empty.pdf": (b"", "is empty"),
        "noise.bin": (bytes(range(256)) * 9, "is not text"),
        "song.ogg": (samples.OGG, "I read PDF"),
    }.items():
        said = await desk.refusal("read", path=desk.put(name, content))
        assert reason in said, name
        assert name in said


async def test_a_tiny_file_with_a_vast_sheet_is_refused(desk):
    far = b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>'
    content = repacked(BOOK, SHEET, lambda xml: xml.replace(b"</sheetData>", far))
    assert "100 million cells" in await desk.refusal("read", path=desk.put("vast.xlsx", content))


@pytest.mark.parametrize(
    ("zone", "encoding", "texts"),
    [
        ("Europe/Madrid", "cp1252", ["España;78,50", "Béchar;6\nMaría;4", "Città è là", "été"]),
        ("UTC", "cp1252", ["Größe;Maß\nÖl;5", "«\xa0Été\xa0», déjà réglé", "5 €", "está"]),
        ("Europe/Warsaw", "cp1250", ["Łódź;5\nżółć;7\nKraków;2"]),
        ("Europe/Moscow", "cp1251", ["Эссекс", "5 шт"]),
        ("Asia/Tokyo", "cp932", ["モンテプラタ\nアインデフラ"]),
        ("Asia/Taipei", "big5", ["標籤元件"]),
    ],
)
def test_a_few_words_are_read_in_the_owners_code_page(tmp_path, zone, encoding, texts):
    for text in texts:
        (path := tmp_path / "a.csv").write_bytes(text.encode(encoding))
        assert read_text(path, zone) == text


def test_a_declared_encoding_is_used_unless_it_cannot_be_true():
    assert decode("да".encode("koi8-r"), "page", "koi8-r") == "да"
    assert decode("да".encode(), "page", "no-such-encoding") == "да"
    assert decode("да".encode("utf-8-sig"), "page", "latin-1") == "да"
    with pytest.raises(Problem, match="is not text"):
        decode(samples.picture(), "a")
