"""Cells are set and rows added, and no total is left stale."""

import random
import re
import sys
from datetime import date
from io import BytesIO

import openpyxl
import pytest
import xlsxwriter

from localgem.skill import Problem
from skills.documents import libreoffice
from skills.documents.cache import Source
from skills.documents.editing import cells
from skills.documents.editing.references import checked, making_room
from tests.documents.makers import parts, repacked, saved, workbook
from tests.standins.gemini import call, last

SHEET = "xl/worksheets/sheet1.xml"


def order(lines=((2, 10), (3, 20), (1, 5))):
    """As Excel saves it: with results, a chart, a note, a name, and a sheet that refers to it."""
    buffer, end = BytesIO(), len(lines) + 1
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        sheet, money = book.add_worksheet("Q1 order"), book.add_format({"num_format": "$0.00"})
        sheet.write_row(0, 0, ["Item", "Qty", "Price", "Cost"])
        for row, (number, price) in enumerate(lines, 2):
            sheet.write_row(row - 1, 0, [f"Part {row}", number])
            sheet.write(row - 1, 2, price, money)
            sheet.write_formula(row - 1, 3, f"=B{row}*C{row}", money, number * price)
        total = sum(number * price for number, price in lines)
        sheet.write(end, 0, "Total")
        sheet.write_formula(end, 3, f"=SUM(D2:D{end})", money, total)
        sheet.write_comment(end, 3, "Before tax")
        sheet.merge_range(end + 2, 0, end + 2, 3, "Thank you")
        sheet.conditional_format(1, 3, end - 1, 3, {"type": "data_bar"})
        chart = book.add_chart({"type": "column"})
        chart.add_series({"values": f"='Q1 order'!$D$2:$D${end}"})
        sheet.insert_chart(end + 4, 0, chart)
        book.define_name("due", f"='Q1 order'!$D${end + 1}")
        book.add_worksheet("Tax").write_formula("A1", "=due*2", None, total * 2)
    return buffer.getvalue()


def opened(content, results=True):
    return openpyxl.load_workbook(BytesIO(content), data_only=results)


@pytest.fixture
def change(tmp_path):
    def change(content, values=None, rows=(), after=None):
        (path := tmp_path / "file.xlsx").write_bytes(content)
        return cells.set_cells(Source(path, tmp_path, ""), values or {}, "", rows, after)

    return change


def test_totals_follow_and_all_else_stays_as_it_was(change):
    for seed in range(15):
        dice = random.Random(seed)
        lines = [[dice.randint(1, 9), dice.randint(1, 99)] for _ in range(dice.randint(2, 9))]
        before, row, column = order(lines), dice.randrange(len(lines)), dice.randrange(2)
        lines[row][column] += 100
        after = change(before, {f"{'BC'[column]}{row + 2}": lines[row][column]}).content
        differ = {name for name, part in parts(before).items() if parts(after)[name] != part}
        assert differ == {SHEET, "xl/worksheets/sheet2.xml", "xl/charts/chart1.xml"}
        # It is the very file that would have been saved with that figure in the first place.
        for name in differ:
            now, wanted = (
                re.sub(rb"<\?.*?>\s*", b"", parts(c)[name]) for c in (after, order(lines))
            )
            assert now == wanted or "chart" in name, seed
        drawn = re.findall(rb"<c:v>(\d+)", parts(after)["xl/charts/chart1.xml"])
        assert list(map(int, drawn)) == [number * price for number, price in lines]


@pytest.mark.parametrize(("after", "row"), [(None, 5), (2, 3), (1, 2)])
def test_new_rows_look_like_their_neighbours_and_count_everywhere(change, after, row):
    edited = change(order(), rows=[["Bolt", 4, 2.5], ["Nut", "2", 1]], after=after)
    sheet, results = opened(edited.content, False)["Q1 order"], opened(edited.content)
    assert [cell.value for cell in sheet[row]] == ["Bolt", 4, 2.5, f"=B{row}*C{row}"]
    assert sheet.cell(row + 1, 4).number_format == "$0.00"
    assert (sheet["D7"].value, sheet["D7"].comment.text) == ("=SUM(D2:D6)", "Before tax")
    assert (results["Q1 order"]["D7"].value, results["Tax"]["A1"].value) == (97, 194)
    assert [str(cells) for cells in sheet.merged_cells] == ["A9:D9"]
    assert [str(rule.sqref) for rule in sheet.conditional_formatting] == ["D2:D6"]
    assert b"$D$2:$D$6" in parts(edited.content)["xl/charts/chart1.xml"]
    assert b"<xdr:row>10<" in parts(edited.content)["xl/drawings/drawing1.xml"]


@pytest.mark.parametrize("after", [None, 3])
def test_a_running_balance_runs_through_a_new_row(change, after):
    rows = [["Paid", "Balance", "So far"], [5, "=A2", "=SUM(A$2:A2)"]]
    rows += [[5, f"=B{n - 1}+A{n}", f"=SUM(A$2:A{n})"] for n in (3, 4)]
    sheet = opened(change(workbook(A=rows), rows=[[5]], after=after).content)["A"]
    assert list(sheet.values)[1:] == [(5, n, n) for n in (5, 10, 15, 20)]


def test_a_total_that_cannot_take_in_new_rows_is_pointed_out(change):
    edited = change(workbook(A=[["a", 1], ["b", 2], ["Total", "=B1+B2"]]), rows=[["c", 4]])
    assert edited.flaws == ["B4 is =B1+B2, which leaves out the new rows. Set it too."]


def test_a_row_joins_the_items_of_an_invoice_and_not_its_tax(change):
    rows = [["Invoice", 17], [], ["Item", "Cost"], ["a", 1], ["b", 2], [], ["Net", "=SUM(B4:B6)"]]
    rows += [["Postage", 5], ["Tax", "=B7*0.5"], ["Total due", "=SUM(B7:B9)"], [], ["Thank you"]]
    sheet = opened(change(workbook(A=rows), rows=[["c", 5]]).content).active
    assert (sheet["A6"].value, sheet["B11"].value) == ("c", 17)


def test_a_row_goes_above_a_note_and_below_a_payment_to_total(change):
    rows = [["Day", "Shop", "Cost"], [date(2026, 1, 2), "Spar", 1], [date(2026, 1, 3), "Total", 2]]
    edited = change(workbook(A=[*rows, [], ["Source: bank"]]), rows=[["2026-01-04", "Aldi", 4]])
    assert edited.summary == "added 1 row at row 4 (2026-01-04, Aldi, 4)"


def test_cells_that_leave_out_their_addresses_are_found(change):
    content = repacked(order(), SHEET, lambda xml: re.sub(rb' r="[A-D]?[1-4]"', b"", xml))
    assert opened(change(content, {"B3": 1}).content).active["D5"].value == 45


def test_a_table_grows_with_its_rows(change):
    with xlsxwriter.Workbook(buffer := BytesIO(), {"in_memory": True}) as book:
        columns = [{"header": "Item"}, {"header": "Cost", "total_function": "sum"}]
        table = {"data": [["A", 1], ["B", 2]], "columns": columns, "total_row": True}
        book.add_worksheet().add_table("B2:C5", table)
    sheet = opened(change(buffer.getvalue(), rows=[["C", 4]]).content).active
    assert (sheet.tables["Table1"].ref, sheet["B5"].value, sheet["C6"].value) == ("B2:C6", "C", 7)
    with pytest.raises(Problem, match="names a table's column"):
        change(buffer.getvalue(), {"C2": "Price"})


def test_setting_the_first_of_a_filled_down_formula_leaves_the_rest(change):
    def shared(xml):
        xml = xml.replace(b"<f>B2*C2", b'<f t="shared" ref="D2:D4" si="0">B2*C2')
        return re.sub(rb"<f>B[34]\*C[34]</f>", b'<f t="shared" si="0"/>', xml)

    edited = change(repacked(order(), SHEET, shared), {"D2": 1})
    assert opened(edited.content, False).active["D4"].value == "=B4*C4"
    assert "(D2) $20.00 → $1.00 (no longer a formula)" in edited.summary
    assert "D5 = 66" in edited.account[1]


def test_values_are_stored_as_they_are_meant(change):
    given = {
        "F1": "2026-03-04",
        "F2": "007",
        "F3": "'=1",
        "F4": True,
        "A2": None,
        "F5": "=ifs(1,2)",
    }
    sheet = opened(change(order(), given).content).active
    assert [sheet[cell].value for cell in given][1:] == ["007", "=1", True, None, 2]
    assert sheet["F1"].value.date() == date(2026, 3, 4)
    for cell, value, reason in [
        ("C2", "$1,200", "plain number"),
        ("B7", 1, "merged"),
        ("B2:B3", 1, "not one cell"),
        ("Nope!A1", 1, "Q1 order, Tax"),
    ]:
        with pytest.raises(Problem, match=reason):
            change(order(), {cell: value})


@pytest.mark.parametrize(
    "formula",
    [
        'WEBSERVICE("https://x.example/"&A1)',
        'hyperlink ("https://x.example")',
        '_xlfn.IMAGE("https://x.example")',
        "program|'topic'!A0",
        "'https://x.example/[a.xlsx]S'!A1",
        "[a.xlsx]S!A1",
    ],
)
def test_a_formula_cannot_reach_outside_the_workbook(formula):
    with pytest.raises(Problem):
        checked(formula)


def test_only_references_to_that_sheet_move():
    formula = "LOG10(A5)+'A5 x'!A5+S!$A$5+T[A5]+[1]S!A5&\"A5\"+SUM(A:A,5:6)"
    moved = "LOG10(A7)+'A5 x'!A5+S!$A$7+T[A5]+[1]S!A5&\"A5\"+SUM(A:A,7:8)"
    assert making_room(formula, "S", "S", 3, 2, 3) == moved
    assert making_room("A3:C3,A3:A3,3:3", "S", "S", 3, 2, 3) == "A3:C3,A3:A5,3:3"


def test_without_the_engine_libreoffice_calculates_and_without_both_no_result_stays(
    change, monkeypatch
):
    monkeypatch.setitem(sys.modules, "formualizer", None)
    assert opened(change(order(), {"B2": 3}).content)["Tax"]["A1"].value == 190
    monkeypatch.setattr(libreoffice, "find", lambda: None)
    edited = change(order(), {"B2": 3})
    assert opened(edited.content)["Tax"]["A1"].value is None
    assert "Give no total" in edited.cautions[0]


async def test_a_stale_typed_in_total_or_a_new_error_holds_the_file_back(desk):
    path = desk.put("a.xlsx", workbook(A=[["x", 1, "=1/B1"], ["y", 2], ["Total", 3]]))
    said = await desk.do("set_cells", path=path, cells={"B1": 0}, send=True)
    assert "add up to 2. Set it too" in said
    assert "Now in error: C1 = #DIV/0!" in said
    assert "not sent" in said


async def test_the_model_is_told_the_letters_of_a_table_that_is_not_at_the_left(desk):
    path = desk.put("a.xlsx", workbook(A=[[None, "Item", "Cost"], [None, "Tea", 4]]))
    assert "cost (number, column C)" in await desk.do("read", path=path)


async def test_fix_this_cell_and_send_it_back_takes_one_call_and_no_tap(bot):
    fix = call("documents", "set_cells", path="file:1", cells={"B2": 4}, send=True)
    bot.gm.script(last(fix, "Fixed."))
    bot.tg.say_file("document", order(), name="order.xlsx", caption="It's 4, not 2. Send it back")
    await bot.idle()
    [file] = bot.tg.sent
    assert (len(bot.gm.requests), bot.cards) == (1, [])
    assert opened(file.data).active["D5"].value == 105
    assert "Part 2 (B2) 2 → 4; Total is now $105.00" in file.text
    await bot.attempt("documents", "query", path="file:1", sql="SELECT sum(cost) FROM t")
    assert "| 105 |" in bot.last_result


async def test_a_small_sheet_is_read_with_its_addresses_and_formulas(desk):
    said = await desk.do("read", path=desk.put("a.xlsx", order()))
    for part in ("qty (number, column B)", "D3 =B3*C3", "A5 Total; D5 =SUM(D2:D4)"):
        assert part in said


@pytest.mark.parametrize(
    ("code", "value", "shown"),
    [
        ("#,##0", 11310.5, "11,311"),
        ("[$£-809]#,##0.00;[Red]-0", -1200, "-£1,200.00"),
        ("0.0%", 0.175, "17.5%"),
        ('0.0,"K"', 1500, "1500"),
        ("General", 2.5, "2.5"),
    ],
)
def test_the_receipt_shows_a_figure_as_the_sheet_does(change, code, value, shown):
    book = openpyxl.Workbook()
    book.active["B1"].number_format = code
    assert change(saved(book), {"B1": value}).summary == f"B1 empty → {shown}"
