"""What is made is fit to send to a client."""

from io import BytesIO

import docx
import pptx
import pypdfium2
import pytest
from PIL import Image

from localgem.kit.chromium import scratch_page
from localgem.settings import Settings
from skills.documents.writing import drawing, outline
from skills.documents.writing.charts import chart_of, parse_chart
from skills.documents.writing.drawing import chart_html
from skills.documents.writing.pptx import write
from tests.documents.makers import page_texts, parts

SALES = [("2026-02", "North", 5), ("2026-01", "South", 10116.2), ("2026-02", "South", 7)]
CHART = "```chart bar Sales\nMonth,Revenue\nJan,10116.2\nFeb,9000\n```"
TABLE = "| A | B |\n|-|-|\n"


def slides(markdown):
    return list(pptx.Presentation(BytesIO(write(outline.parse(markdown, None)))).slides)


@pytest.mark.parametrize("rows", [SALES, [(b, a, n) for a, b, n in SALES]])
def test_month_region_and_revenue_is_a_series_for_each_region(rows):
    chart = chart_of("line", "", ["a", "b", "revenue"], rows)
    assert chart.labels == ["2026-01", "2026-02"]
    assert chart.series == [("North", [None, 5]), ("South", [10116.2, 7])]


@pytest.mark.parametrize(
    ("figures", "label", "code"),
    [
        (("10116.2", "9000"), ">10,116<", "#,##0"),
        (("$4.5", "$12"), ">$4.50<", '"$"#,##0.00'),
        (("31.5%", "33%"), ">33.0%<", '#,##0.0"%"'),
        (("0.0012", "0.003"), ">0.0030<", "#,##0.0000"),
    ],
)
def test_a_charts_figures_are_formatted_alike(figures, label, code):
    chart = parse_chart("chart bar", "x,y\na,{}\nb,{}".format(*figures))
    assert label in chart_html(chart)
    assert chart.number_format == code


def test_a_deck_has_a_theme_of_its_own():
    made = parts(write(outline.parse(f"## Sales\n\n{CHART}", None)))
    assert b'<a:dk2><a:srgbClr val="1F3A5F"/>' in made["ppt/theme/theme1.xml"]
    [chart] = (part for name, part in made.items() if name.startswith("ppt/charts/chart"))
    assert b'formatCode="#,##0"' in chart
    assert b'schemeClr val="accent1"' in chart


@pytest.mark.parametrize(
    "body",
    [f"{CHART}\n\nSource: us.", f"Intro.\n\n{TABLE}|1|2|\n\nA note.", "- A\n" * 5 + f"\n{CHART}"],
)
def test_a_few_lines_share_the_slide_of_their_chart_or_table(body):
    [slide] = slides(f"## Sales\n\n{body}")
    boxes = [(s.left, s.top, s.left + s.width, s.top + s.height) for s in slide.shapes]
    for index, (left, top, right, bottom) in enumerate(boxes):
        assert all(
            b[0] >= right or b[2] <= left or b[1] >= bottom or b[3] <= top for b in boxes[:index]
        )


@pytest.mark.parametrize("items", range(10, 26, 3))
def test_what_overflows_is_shared_evenly(items):
    bullets = [
        len(s.placeholders[1].text_frame.paragraphs) for s in slides("## A\n" + "- b\n" * items)
    ]
    tables = [s for slide in slides(f"## A\n{TABLE}" + "|1|2|\n" * items) for s in slide.shapes]
    rows = [len(shape.table.rows) - 1 for shape in tables if shape.has_text_frame is False]
    for sizes in (bullets, rows):
        assert sum(sizes) == items
        assert min(sizes) >= max(sizes) - 2


async def test_only_pages_after_the_first_are_numbered(desk):
    await desk.do("create", path="a.pdf", markdown="Words.\n\n" * 50)
    first, second = page_texts((desk.folder / "a.pdf").read_bytes())
    assert ("1" in first, "2" in second) == (False, True)
    await desk.do("create", path="a.docx", markdown="Words.")
    assert docx.Document(desk.folder / "a.docx").sections[0].different_first_page_header_footer


async def test_code_draws_a_chart_from_a_table_with_no_install(desk):
    code = "import pandas\npandas.read_csv('a.csv').plot().figure.savefig('a.png')"
    desk.put("a.csv", "a\n1\n2\n")
    call, _ = await desk.bot.run("code", "run", code=code)
    assert (desk.folder / "a.png").exists(), call.result


@pytest.mark.parametrize("gap", ["", "–", "-", "—", "n/a", "TBC"])
def test_a_placeholder_leaves_a_column_of_figures_on_the_right(gap):
    [table] = outline.parse(f"{TABLE}| {gap} | £1,200.50 |\n| {gap} | {gap} |", None)
    assert table.aligns == ["", "right"]


@pytest.mark.parametrize("first", [1, 9, 99])
def test_a_lists_numbers_stand_clear_of_its_text(first):
    [slide] = slides(f"## Steps\n\n{first}. Sign\n{first + 1}. Kick off")
    one, two = slide.placeholders[1].text_frame.paragraphs
    widest = two.runs[0].font.size * 0.6 * len(f"{first + 1}.")
    assert int(one._p.pPr.get("marL")) == -int(two._p.pPr.get("indent")) > widest


async def test_text_keeps_clear_of_a_pdf_letterhead_on_every_page(desk):
    paper = Image.new("RGB", (612, 792), "white")
    for box in [(400, 20, 590, 200), (0, 0, 90, 792), (0, 690, 612, 792)]:
        paper.paste("navy", box)
    paper.save(desk.folder / "head.pdf")
    await desk.do("create", path="a.pdf", markdown="Some words. " * 600, template="head.pdf")
    pages = list(pypdfium2.PdfDocument(desk.folder / "a.pdf"))
    assert len(pages) > 1
    for page in pages:
        letters, drawn = page.get_textpage(), page.render().to_pil().convert("L")
        assert page.get_size() == (612, 792)
        assert drawn.getpixel((500, 100)) < 60
        assert letters.get_text_bounded(90, 102, 612, 592) == letters.get_text_bounded()


def test_a_quotation_and_the_last_words_are_not_lost_on_a_slide_for_a_list():
    deck = slides("# A\n## B\n- c\n## D\n> Well done.\n## E\nf\n## Thanks\nada@example.com")
    titled = [slide.slide_layout.element.get("type") == "title" for slide in deck]
    assert titled == [True, False, True, False, True]


def test_a_pie_of_shares_gives_each_once_and_its_labels_whole():
    rows = "Source,Share\nPrint advertising in the local weekly papers,40%\nWeb,60%"
    drawn = drawing.chart_html(*outline.parse(f"```chart pie\n{rows}\n```", None))
    assert "papers" in drawn
    assert drawn.count("%") == 2


async def test_no_label_of_a_chart_is_cut_off(world):
    labels = ["RECIBO ALQUILER DESPACHO", "WWW MAMMUT COM MÜNCHEN", "Commonwealth mummy warehouse"]
    labels += ["TRANSFERENCIA A COMUNIDAD DE PROPIETARIOS MAYOR 12", "東京都水道局 水道料金"]
    async with scratch_page(Settings.load(world.env), None, javascript=True) as page:
        for label in labels:
            rows = [[label, 450], *([f"Shop {n}", n] for n in range(6))]
            await page.set_content(chart_html(chart_of("bar", "", ["who", "paid"], rows)))
            await page.add_style_tag(content="* { font-family: 'Noto Sans' }")
            starts = await page.eval_on_selector_all("text", "all => all.map(t => t.getBBox().x)")
            assert min(starts) >= 0, label
