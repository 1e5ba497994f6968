"""Documents and tables read as a person sees them, or say that they can be read two ways."""

import random
import re
from datetime import date, timedelta
from io import BytesIO

import docx
import openpyxl
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.styles import Font
from pptx import Presentation
from pypdf import PdfWriter
from pypdf.generic import ContentStream

from localgem.errors import Problem
from localgem.language import english
from skills.documents.cache import Source
from skills.documents.reading import paging
from skills.documents.tables import querying
from skills.documents.tables.columns import Hints
from tests import samples
from tests.documents.makers import repacked, saved, unzipped, workbook, zipped


@pytest.fixture
def source(tmp_path):
    def put(content, name="a.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Source(tmp_path / name, tmp_path / "cache")

    return put


def ask(file, sql, **hints):
    return querying.query(file, f"SELECT {sql}" + " FROM t" * ("FROM" not in sql), Hints(**hints))


def sheet(*cells):
    book = openpyxl.Workbook()
    book.active.append(["Item", "Value"])
    for row, (value, code) in enumerate(cells, 2):
        book.active.append([f"Thing {chr(95 + row)}", value])
        book.active.cell(row, 2).number_format = code
    return book


CURRENCIES = ((100, '"$"#,##0.00'), (20, "#,##0.00\\ [$€-407]"), (3000, "[$¥-411]#,##0"), (5, "$0"))


@pytest.mark.parametrize(
    ("content", "name", "unit"),
    [
        (saved(sheet(*CURRENCIES)), "a.xlsx", "value_unit"),
        ("Item,Value\nA,$100\nB,20 €\nC,¥3000\nD,$5", "a.csv", "value_unit"),
        ("Value,Paid in\n100,USD\n20,EUR\n3000,JPY\n5,USD", "a.csv", "paid_in"),
    ],
    ids=["formats", "signs", "a column"],
)
def test_currencies_are_never_added_together(source, content, name, unit):
    file = source(content, name)
    for sql in ("sum(value)", f"avg(value), {unit}"):
        with pytest.raises(Problem, match=f"GROUP BY {unit}"):
            ask(file, sql)
    assert ask(file, f"sum(value) FROM t GROUP BY {unit} ORDER BY 1").rows == [
        (20,),
        (105,),
        (3000,),
    ]


@pytest.mark.parametrize(
    ("value", "code", "shown", "kind"),
    [
        (42, '"INV-"0000', "INV-0042", "text"),
        (123, "00000", "00123", "text"),
        (4155550123, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "(415) 555-0123", "text"),
        (timedelta(hours=37.5), "[h]:mm", "37:30", "text"),
        (2.5, '0.0" kg"', 2.5, "number in kg"),
        (0.15, "0%", 0.15, "number in fractions (0.15 shows as 15%)"),
        (12500, '"£"#,##0,"k"', 12500, "number in £"),
        (-30, '#,##0.00" DR";#,##0.00" CR"', -30, "number"),
        (1234.5, "#,##0.00_);[Red](#,##0.00)", 1234.5, "number"),
    ],
)
def test_a_cell_keeps_what_its_format_shows(source, value, code, shown, kind):
    file = source(saved(sheet((value, code))), "a.xlsx")
    assert ask(file, "value").rows == [(shown,)]
    assert f"value ({kind}, column B)" in querying.describe(file, "")


def test_lengths_of_time_add_up_without_their_total(source):
    file = source("Week,Worked\nOne,37:30\nTwo,8:15\nTotal,45:45\n")
    assert ask(file, "sum(worked_hours)").rows == [(45.75,)]


def test_a_workbook_whose_formats_are_unreadable_gives_its_values_and_says_so(source):
    content = repacked(saved(sheet((3, "$0"))), "xl/styles.xml", lambda x: x + b"<")
    answer = ask(source(content, "a.xlsx"), "sum(value)")
    assert answer.rows == [(3,)]
    assert "formats could not be read" in answer.text


def test_struck_cells_are_named(source):
    book = sheet((3, "0"), (4, "0"))
    book.active["B3"].font = Font(strike=True)
    assert (
        "Struck out in whole or part, yet counted: _row 3"
        in ask(source(saved(book), "a.xlsx"), "sum(value)").text
    )


@pytest.mark.parametrize(
    ("cells", "read"),
    [
        (["10-SET-45", "12-SET-20"], None),
        (["10-DECK-20", "12-MARBLE-21"], None),
        (["Lot 13.11.12", "Lot 14.11.12"], None),
        (["1.2.10", "1.3.11"], None),
        (["+447700900123", "7700900124", "7700900125"], None),
        (["$5.00", "--", "$-", "$ -", "--"], [5, None, 0, 0, None]),
        (["01/15/2026 as of 01/14/2026"], ["2026-01-15"]),
        (["Fri 15 janv. 2027", "sábado, 16 de enero de 2027"], ["2027-01-15", "2027-01-16"]),
        (["02/01/26", "28/01/26"], ["2026-01-02", "2026-01-28"]),
        (["99-11-30", "00-01-02"], ["1999-11-30", "2000-01-02"]),
    ],
)
def test_a_column_is_read_whole_or_kept_as_text(source, cells, read):
    file = source("\n".join(["N;Cell", *(f"{n};{cell}" for n, cell in enumerate(cells))]))
    assert [cell for (cell,) in ask(file, "cell").rows] == (read or cells)


def test_a_two_digit_year_is_asked_about_or_named(source):
    file = source("Day,N\n26-11-30,1\n26-12-01,2\n")
    with pytest.raises(Problem, match="can be read in two ways") as question:
        ask(file, "min(day)")
    assert re.search("could be 2030-11-26 or 2026-11-30.*dates=ymd", english(question.value))
    assert ask(file, "min(day)", dates="ymd").rows == [("2026-11-30",)]
    assert "may be a century late" in ask(source("Born,N\n25/03/60,1\n"), "born").text


def test_a_table_in_any_regional_style_gives_the_true_total_or_a_question(source):
    chance, answered = random.Random(16), 0
    minuses = ["-{}", "({})", "{}-", "−{}", "{} CR"]
    spellings = ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%y-%m-%d", "%y/%m/%d", "%d-%m-%y", "%d-%b-%y"]
    for _ in range(300):
        group, mark = chance.choice([",.", ".,", " ,", "'.", "\u202f,", ("", "."), ("", ",")])
        unit = chance.choice(["{}", "${}", "{} €", "CHF {}", "R$ {}", "{} zł", "₹{}"])
        minus, spelling = chance.choice(minuses), chance.choice(spellings)
        gap, places = chance.choice(",;\t"), chance.choice([0, 2, 2, 3])
        sizes = [chance.randint(1, 10 ** chance.randint(2, 8)) for _ in range(chance.randint(2, 9))]
        values = [n if i == 0 or chance.random() < 0.7 else -n for i, n in enumerate(sizes)]
        period = chance.choice([30, 400, 2000])
        days = [date(2021, 1, 1) + timedelta(chance.randrange(period)) for _ in values]
        lines = ["Statement", ""] * chance.randint(0, 1) + [gap.join(["Day", "Shop", "Paid"])]
        for day, value in zip(days, values, strict=True):
            digits = f"{abs(value) / 10**places:,.{places}f}".translate({44: group, 46: mark})
            paid = (minus if value < 0 else "{}").format(unit.format(digits))
            lines.append(gap.join([f"{day:{spelling}}", "Shop X", f'"{paid}"']))
        file = source("\n".join(lines))
        for sql, truth in ("sum(paid)", sum(values) / 10**places), ("max(day)", str(max(days))):
            try:
                answer = ask(file, sql)
            except Problem as question:
                assert "Ask the owner which" in english(question), lines
            else:
                assert answer.rows == [(truth,)], lines
                answered += 1
    assert answered > 400


def test_word_keeps_struck_and_raised_text_equations_and_merged_cells(source):
    document = docx.Document()
    document.styles.add_style("Gone", docx.enum.style.WD_STYLE_TYPE.CHARACTER).font.strike = True
    line = document.add_paragraph("Pets are ")
    line.add_run("n").font.strike = True
    line.add_run("ot ", "Gone")
    line.add_run("allowed for £40")
    line.add_run("1").font.superscript = True
    line.add_run(", or 1")
    half = "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
    line._p.append(parse_xml(f"<m:oMath {nsdecls('m')}>{half}</m:oMath>"))
    table = document.add_table(3, 2)
    for cell, text in zip(table._cells, ["Region", "Cost", "North", "3", "", "4"], strict=True):
        cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    file = source(saved(document), "a.docx")
    assert "Pets are ~~not~~ allowed for £40^1^, or 1 1/2" in paging.read(file, "").text
    assert ask(file, "region, sum(cost) FROM t GROUP BY 1").rows == [("North", 7)]


def test_slides_keep_struck_and_raised_text_and_merged_cells(source):
    deck = Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    line = shapes.add_textbox(0, 0, 9, 9).text_frame.paragraphs[0]
    for text, look in ("$25", {"strike": "sngStrike"}), (" $19", {}), ("99", {"baseline": "30000"}):
        (run := line.add_run()).text = text
        run.font._element.attrib.update(look)
    table = shapes.add_table(2, 2, 9, 9, 99, 99).table
    table.cell(0, 0).text = "North"
    table.cell(0, 0).merge(table.cell(1, 0))
    text = paging.read(source(saved(deck), "a.pptx"), "").text
    assert "~~$25~~ $19^99^" in text
    assert text.count("| North |") == 2


@pytest.mark.parametrize(
    ("drawing", "attached"),
    [(b"ET", 0), (b"ET 90 604 m 120 604 l S", 1), (b"5 Ts /F1 8 Tf (1) Tj ET", 1)],
)
def test_a_pdf_page_with_struck_or_raised_text_is_looked_at(source, drawing, attached):
    writer, stream = PdfWriter(clone_from=BytesIO(samples.pdf("x"))), ContentStream(None, None)
    [font] = writer.pages[0]["/Resources"]["/Font"]
    words = b"BT /F1 12 Tf 50 600 Td (Pets are not allowed in the flat, and the fee is 40) Tj "
    stream.set_data((words + drawing).replace(b"/F1", font.encode()))
    writer.pages[0].replace_contents(stream)
    writer.write(buffer := BytesIO())
    assert len(paging.read(source(buffer.getvalue(), "a.pdf"), "").media) == attached


def test_a_web_page_keeps_its_equations_and_its_clause_numbers(source):
    page = "<ol start=4><li>Add <math><mfrac><mn>1</mn><mn>2</mn></mfrac></math><li>Stir</ol>"
    assert paging.read(source(page, "a.html"), "").text.split() == [
        "4.",
        "Add",
        "1/2",
        "5.",
        "Stir",
    ]


BOOK = workbook(A=[["Item", "Cost"], ["Tea", 3], ["Pie", 4]])
XML_BOOK = """<?xml version="1.0"?><?mso-application progid="Excel.Sheet"?>
<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"
 xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet"><Worksheet ss:Name="A"><Table>
<Row><Cell><Data ss:Type="String">Item</Data></Cell><Cell><Data ss:Type="String">Cost</Data></Cell>
</Row><Row><Cell><Data ss:Type="String">Tea</Data></Cell>
<Cell><Data ss:Type="Number">3</Data></Cell></Row>
<Row><Cell ss:Index="2"><Data ss:Type="Number">4</Data></Cell></Row></Table>
</Worksheet></Workbook>"""
PAGE_BOOK = "<meta charset=utf-8><table><tr><td>Item<td>Cost<tr><td>Tea<td>3<tr><td>Pie<td>4"


def strict(content):
    usual = rb"schemas.openxmlformats.org/(officeDocument|\w+ml)/2006/"
    return zipped(
        {n: re.sub(usual, rb"purl.oclc.org/ooxml/\1/", p) for n, p in unzipped(content).items()}
    )


def test_workbooks_that_other_programs_save_are_read(source):
    for name, content in {
        "slashes.xlsx": zipped({n.replace("/", "\\"): p for n, p in unzipped(BOOK).items()}),
        "strict.xlsx": strict(BOOK),
        "xml.xls": XML_BOOK,
        "page.xls": PAGE_BOOK,
        "wide page.xls": PAGE_BOOK.encode("utf-16"),
    }.items():
        assert ask(source(content, name), "sum(cost)").rows == [(7,)], name
    letter = "Dear Ada, " * 99 + "goodbye"
    assert letter in querying.describe(source(workbook(A=[[letter]]), "one.xlsx"), "")


def test_strict_word_files_and_templates_are_read(source):
    (document := docx.Document()).add_paragraph("Hello")
    template = repacked(
        saved(document),
        "[Content_Types].xml",
        lambda x: x.replace(b"document.main", b"template.main"),
    )
    for content in strict(saved(document)), template:
        assert paging.read(source(content, "a.docx"), "").text == "Hello"


@pytest.mark.parametrize(
    ("heading", "marks"),
    [("Type", "Debit Credit"), ("Ccy", "GHS UYU"), ("In", "usd jpy"), ("Size", "kg g")],
)
def test_what_a_column_of_its_own_keeps_apart_is_not_added(source, heading, marks):
    one, other = marks.split()
    file = source(f"Item,Value,{heading}\nA,100,{one}\nB,30,{other}\nC,50,{one}")
    with pytest.raises(Problem, match=f"GROUP BY {heading.lower()}"):
        ask(file, "sum(value)")


@pytest.mark.parametrize("cells", ["100,00;CR 30,00;50,00", "100,00 H;30,00 S;50,00 H"])
def test_a_side_may_come_first_or_be_one_letter(source, cells):
    file = source("Item;Value\n" + "".join(f"A;{cell}\n" for cell in cells.split(";")))
    assert ask(file, "sum(value)").rows == [(120,)]


def test_a_pages_style_sheet_strikes_raises_and_hides(source):
    page = """<style>#was, .sale > i {TEXT-DECORATION: LINE-THROUGH} .gone, .tab {display: none}
    .tab.on {display: block} @media print {.screen {display: none}}</style>
    <p class="sale screen"><b id=was>not</b> <i>£50</i> <b class=gone>Sold out</b>
    <b class="tab on">at</b> <b>$19<span class=c>99</span></b> <input type=checkbox checked>"""
    seen = paging.read(source(page, "a.html"), "").text
    assert seen.split() == ["~~not~~", "~~£50~~", "at", "$19^99^", "☑"]


def test_a_word_files_ticks_and_signs_are_read(source):
    document = docx.Document()
    runs = (
        '<w:sym w:font="Wingdings" w:char="F0FE"/><w:t>5</w:t>',
        '<w:rPr><w:rFonts w:ascii="Symbol"/></w:rPr><w:t>m</w:t>',
        '<w:t>g</w:t><w:fldChar><w:ffData><w:checkBox><w:default w:val="1"/>'
        '<w:checked w:val="0"/></w:checkBox></w:ffData></w:fldChar>',
    )
    document.add_paragraph()._p.extend(parse_xml(f"<w:r {nsdecls('w')}>{r}</w:r>") for r in runs)
    assert paging.read(source(saved(document), "a.docx"), "").text == "☑5μg☐"


def test_another_table_under_the_first_is_not_added_to_it(source):
    file = source("Item,Cost\nTea,2\nPie,3\n\nMore,Cost\nJam,4\n\nStaff\nName,Age,Desk\nAda,36,1")
    assert ask(file, "sum(cost)").rows == [(9,)]
    assert ask(file, "name, age FROM t2").rows == [("Ada", 36)]


def test_hidden_rows_are_named_and_a_times_zone_is_kept(source):
    book = sheet(("2026-01-17T09:00:00-05:00", "@"), ("2026-01-18 09:00 CET", "@"))
    book.active.row_dimensions[3].hidden = True
    answer = ask(source(saved(book), "a.xlsx"), "value_text")
    assert "1 row hidden" in answer.text
    assert "-05:00" in answer.text
