"""Text is changed where it stands, and all else stays as it was."""

import random
from copy import deepcopy
from io import BytesIO

import docx
import pptx
import pytest
from docx.oxml.ns import nsdecls, qn
from docx.oxml.parser import parse_xml

from skills.documents.cache import Source
from skills.documents.editing import text
from tests.documents.makers import parts, saved, word
from tests.standins.gemini import call, calls, last

WORDS = ["rent", "is", "due", "within", "130", "days", "of", "naïve", "Москва", "<b>", "&"]


def settled(content, keep):
    """The paragraphs once every tracked change is accepted ("ins") or rejected ("del")."""
    document, drop = docx.Document(BytesIO(content)), {"ins": "del", "del": "ins"}[keep]
    lines = [""]
    for paragraph in document.element.body.iter(qn("w:p")):
        kept = paragraph.xpath(f".//*[self::w:t or self::w:delText][not(ancestor::w:{drop})]")
        lines[-1] += "".join(node.text or "" for node in kept)
        lines += [] if paragraph.xpath(f"w:pPr/w:rPr/w:{drop}") else [""]
    return lines[:-1]


def letters(paragraphs):
    return [
        (letter, run.font.bold, run.font.italic)
        for paragraph in paragraphs
        for run in paragraph.runs
        for letter in run.text
    ]


@pytest.fixture
def edit(tmp_path):
    def edit(document, find, replace, only=0, tracked=False):
        content = document if isinstance(document, bytes) else saved(document)
        (path := tmp_path / "file").write_bytes(content)
        return text.edit(Source(path, tmp_path, ""), find, replace, only, "Ann" * tracked).content

    return edit


@pytest.mark.parametrize("kind", ["docx", "tracked", "pptx"])
def test_an_edit_changes_nothing_else_however_the_text_is_cut_into_runs(edit, kind):
    for seed in range(12):
        dice = random.Random(seed)
        if kind == "pptx":
            document = pptx.Presentation()
            frame = document.slides.add_slide(document.slide_layouts[1]).placeholders[1].text_frame
        else:
            document = frame = docx.Document()
        for _ in range(4):
            line = " ".join(dice.sample([*WORDS, "30 weeks", "30 weeks"], 8))
            paragraph, cuts = frame.add_paragraph(), sorted(dice.sample(range(len(line)), 7))
            for start, end in zip([0, *cuts], [*cuts, len(line)], strict=True):
                run = paragraph.add_run()
                run.text = line[start:end]
                run.font.bold, run.font.italic = dice.choices([True, None], k=2)
        before, old = saved(document), letters(frame.paragraphs)
        after = edit(before, "30 weeks", "45 ~~~", tracked=kind == "tracked")
        differ = [name for name, part in parts(after).items() if parts(before)[name] != part]
        assert list(parts(after)) == list(parts(before))
        assert differ == ["ppt/slides/slide1.xml" if kind == "pptx" else "word/document.xml"]
        lines = [paragraph.text for paragraph in frame.paragraphs]
        wanted = [line.replace("30 weeks", "45 ~~~") for line in lines]
        if kind == "tracked":
            assert (settled(after, "del"), settled(after, "ins")) == (lines, wanted)
            continue
        if kind == "pptx":
            frame = pptx.Presentation(BytesIO(after)).slides[0].placeholders[1].text_frame
        else:
            frame = docx.Document(BytesIO(after))
        assert [paragraph.text for paragraph in frame.paragraphs] == wanted
        expected = []
        for index, piece in enumerate("".join(lines).split("30 weeks")):
            if index:
                expected += [(letter, *old[0][1:]) for letter in "45 ~~~"]
                del old[: len("30 weeks")]
            expected += old[: len(piece)]
            del old[: len(piece)]
        assert letters(frame.paragraphs) == expected, seed


@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize(
    ("find", "replace", "wanted"),
    [
        ("30 days", "45 days", ["Pay in 45 days, not 130 days.", "Ann’s annual fee.", "End."]),
        ("Ann's", "Bo's", ["Pay in 30 days, not 130 days.", "Bo’s annual fee.", "End."]),
        ("Pay", "Now Pay", ["Now Pay in 30 days, not 130 days.", "Ann’s annual fee.", "End."]),
        ("Ann’s annual fee.", "", ["Pay in 30 days, not 130 days.", "End."]),
        (
            "fee.",
            "fee.\n\nNew.",
            ["Pay in 30 days, not 130 days.", "Ann’s annual fee.", "New.", "End."],
        ),
        (
            "End.",
            "New.\nEnd.",
            ["Pay in 30 days, not 130 days.", "Ann’s annual fee.", "New.", "End."],
        ),
        (", not 130 days.\n\nAnn’s", " the", ["Pay in 30 days the annual fee.", "End."]),
        (
            "Ann’s annual fee.\nEnd.",
            "Ann’s\nannual End.",
            ["Pay in 30 days, not 130 days.", "Ann’s", "annual End."],
        ),
        ("Ann’s annual fee.\nEnd.", "A\nB\nC", ["Pay in 30 days, not 130 days.", "A", "B", "C"]),
    ],
)
def test_clauses_are_changed_added_joined_and_taken_out(
    edit, tmp_path, find, replace, wanted, tracked
):
    document = word("Pay in 3|0 da|ys, not 130 days.", "Ann’s |annual| fee.", "End.")
    after = edit(document, find, replace, tracked=tracked)
    assert settled(after, "ins") == wanted
    assert {p.style.name for p in docx.Document(BytesIO(after)).paragraphs} == {"List Number"}
    if tracked:
        assert settled(after, "del") == [paragraph.text for paragraph in document.paragraphs]
        (path := tmp_path / "file").write_bytes(after)
        clean = docx.Document(BytesIO(text.accept(Source(path, tmp_path, "")).content))
        assert [paragraph.text for paragraph in clean.paragraphs] == wanted
        assert not clean.element.xpath("//@w:author")


def test_a_tracked_change_can_be_changed_again(edit):
    once = edit(word("Pay soon."), "soon", "in ten days", tracked=True)
    twice = edit(once, "ten", "two", tracked=True)
    assert (settled(twice, "del"), settled(twice, "ins")) == (["Pay soon."], ["Pay in two days."])
    body = docx.Document(BytesIO(twice)).element
    assert not body.xpath("//w:ins//w:ins | //w:ins//w:del | //w:ins[not(*)]")
    assert "ten" not in body.xpath("string()")
    assert len(set(ids := body.xpath("//@w:id"))) == len(ids)


def test_a_persons_tracked_insertion_is_struck_out_even_under_the_same_name(edit):
    document = word("Pay ")
    theirs = f'<w:ins {nsdecls("w")} w:id="1" w:author="Ann"><w:r><w:t>900</w:t></w:r></w:ins>'
    document.paragraphs[0]._p.append(parse_xml(theirs))
    body = docx.Document(BytesIO(edit(document, "900", "950", tracked=True))).element
    assert body.xpath("//w:ins/w:del//w:delText/text()") == ["900"]


@pytest.mark.parametrize(("owner", "signed"), [("Bo Chen", "Bo Chen"), ("", "Author")])
async def test_tracked_changes_bear_the_owners_name_and_never_the_files(desk, owner, signed):
    if owner:
        await desk.bot.run("memory", "set_style", owner_name=owner)
    document = word("Pay soon.")
    document.core_properties.last_modified_by = "Their lawyer"
    path = desk.put("a.docx", saved(document))
    await desk.do("edit", path=path, find="soon", replace="now", tracked=True)
    body = docx.Document(desk.folder / path).element
    assert set(body.xpath("//@w:author")) == {signed}


def test_both_copies_of_a_text_box_are_one_place(edit):
    document = word("Acme", "Acme")
    box = f"<w:txbxContent>{deepcopy(document.paragraphs[0]._p).xml}</w:txbxContent>"
    mc = 'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
    both = f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
    xml = f"<w:r {nsdecls('w')} {mc}><mc:AlternateContent>{both}</mc:AlternateContent></w:r>"
    document.paragraphs[0]._p.append(parse_xml(xml))
    body = docx.Document(BytesIO(edit(document, "Acme", "Zed", only=3))).element
    assert body.xpath("//w:t/text()") == ["Acme", "Zed", "Zed", "Acme"]


async def test_tables_headers_and_notes_are_reached(desk):
    document = word("Acme pays.")
    document.add_table(1, 1).cell(0, 0).text = "For Acme"
    document.sections[0].header.paragraphs[0].text = "Acme Ltd"
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = slide.notes_slide.notes_text_frame.text = "Acme"
    slide.shapes.add_table(1, 1, 0, 0, 9, 9).table.cell(0, 0).text = "Acme"
    for name, made, where in (("a.docx", document, "header"), ("a.pptx", deck, "notes of slide 1")):
        said = await desk.do("edit", path=desk.put(name, saved(made)), find="Acme", replace="Zed")
        assert "Changed 3 places" in said
        assert f"({where}): Zed" in said
        assert "Acme" not in await desk.do("read", path=name)


async def test_text_that_is_not_there_changes_nothing_and_shows_the_nearest(desk):
    path = desk.put("a.docx", content := saved(word("Other.", "Pay in 130 days.")))
    said = await desk.refusal("edit", path=path, find="30 days", replace="1 day")
    assert "nearest is: Pay in 130 days." in said
    assert "1 place" in await desk.refusal("edit", path=path, find="Pay", replace="x", only=2)
    assert (desk.folder / path).read_bytes() == content


async def test_a_receipt_quotes_a_changed_clause_to_its_end(bot):
    (bot.workspace / "a.docx").write_bytes(saved(word("Cancel for a full refund.")))
    clause = "a refund of all that was paid before the event, less the deposit, which is kept"
    edited, _ = await bot.run(
        "documents", "edit", path="a.docx", find="a full refund", replace=clause
    )
    assert f"is now “{clause}”" in edited.receipt


async def test_change_that_clause_takes_one_call_and_no_tap_and_can_be_undone(bot):
    content = saved(word("Pay in |30| days."))
    change = call("documents", "edit", path="file:1", find="30 days", replace="45 days", send=True)
    bot.gm.script(last(change, "Here it is."))
    bot.tg.say_file("document", content, name="Lease v2.docx", caption="Make it 45, send it back")
    await bot.idle()
    [file] = bot.tg.sent
    assert (len(bot.gm.requests), bot.cards, file.file_name) == (1, [], "Lease v2.docx")
    assert settled(file.data, "ins") == ["Pay in 45 days."]
    assert "“30 days” is now “45 days”" in file.text and "inbox" not in file.text
    assert "file:1 is now the changed file" in str(bot.sql("SELECT result FROM calls"))
    await bot.tap(file, "Undo")
    assert [path.read_bytes() for path in bot.workspace.rglob("*.docx")] == [content]


async def test_several_changes_in_one_round_all_reach_the_file_that_is_sent(desk):
    path = desk.put("lease.docx", saved(word("Ann pays 900.")))
    await desk.bot.taint()
    one = call("documents", "edit", path=path, find="Ann", replace="Bo")
    two = call("documents", "edit", path=path, find="900", replace="950", send=True)
    sent = await desk.bot.exchange("In the lease it's Bo and 950", calls(one, two), "Done.")
    [file] = (message for message in sent if message.file)
    assert (settled(file.data, "ins"), desk.bot.cards) == (["Bo pays 950."], [])


async def test_after_outside_text_a_file_that_the_owner_did_not_name_takes_a_tap(desk):
    path = desk.put("will.docx", content := saved(word("All to Ann.")))
    await desk.bot.taint()
    [card] = await desk.bot.attempt("documents", "edit", path=path, find="Ann", replace="Eve")
    assert "Find: Ann\nReplace with: Eve" in card.text
    assert (desk.folder / path).read_bytes() == content


async def test_a_clean_copy_has_no_tracked_changes_and_can_be_undone(bot, edit):
    document, by = word("Pay in 30 days."), f'{nsdecls("w")} w:id="1" w:author="Bo"'
    document.sections[0].header.paragraphs[0].text = "30 days"
    document.paragraphs[0]._p.pPr.append(parse_xml(f"<w:pPrChange {by}><w:pPr/></w:pPrChange>"))
    document.add_table(2, 1).rows[0]._tr.get_or_add_trPr().append(parse_xml(f"<w:del {by}/>"))
    content = edit(document, "30", "45", tracked=True)
    bot.gm.script(last(call("documents", "edit", path="file:1", accept=True, send=True), "Here."))
    bot.tg.say_file("document", content, name="Lease.docx", caption="Clean copy, no red lines")
    await bot.idle()
    [file] = bot.tg.sent
    clean = docx.Document(BytesIO(file.data))
    assert (clean.paragraphs[0].text, len(clean.tables[0].rows)) == ("Pay in 45 days.", 1)
    assert not [name for name, part in parts(file.data).items() if b"w:author" in part]
    await bot.tap(file, "Undo")
    assert [path.read_bytes() for path in bot.workspace.rglob("*.docx")] == [content]


async def test_text_is_not_taken_out_for_want_of_a_replacement(desk):
    path = desk.put("a.docx", saved(word("Pay.")))
    assert "in its place" in await desk.refusal("edit", path=path, find="Pay")
