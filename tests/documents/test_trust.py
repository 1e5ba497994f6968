"""What takes a tap, what a tap is bound to, and which links can be tapped."""

import pytest

from tests import samples
from tests.documents.makers import page_texts
from tests.standins.gemini import call, last
from tests.web.conftest import links

MADE_UP, GIVEN = "https://made.example/private", "https://shop.example/7"
BOTH = f"[Invoice]({MADE_UP}) [Shop]({GIVEN})"
OVERWRITES = {
    "create": {"path": "lease.docx", "markdown": "New"},
    "extract": {"path": "a.pdf", "pages": "2", "to": "lease.pdf"},
    "rotate": {"path": "a.pdf", "degrees": 90, "to": "lease.pdf"},
    "merge": {"paths": ["a.pdf", "a.pdf"], "to": "lease.pdf"},
}


async def test_a_summary_of_a_pdf_takes_no_tap_after_outside_text(desk):
    bot = desk.bot
    await bot.taint()
    reading = call("documents", "read", path=desk.put("a.pdf", samples.pdf("Rent is 940.")))
    summary = last(call("documents", "create", path="b.docx", markdown="940", send=True), "Here.")
    before = len(bot.gm.requests)
    await bot.exchange("Sum up the lease for me", reading, summary)
    assert (bot.cards, len(bot.gm.requests) - before) == ([], 2)
    assert [message.file_name for message in bot.tg.sent if message.file] == ["b.docx"]


@pytest.mark.parametrize("action", OVERWRITES)
async def test_after_outside_text_only_a_file_that_the_owner_named_is_replaced(desk, action):
    bot, params = desk.bot, OVERWRITES[action]
    desk.put("a.pdf", samples.pdf("A", "B"))
    lease = desk.folder / desk.put(params.get("to") or params["path"], "Old")
    await bot.taint()
    [card] = await bot.attempt("documents", action, **params)
    assert f"Replace {lease.name}" in card.text
    lease.write_text("Edited")
    await bot.tap(card, "Approve")
    assert lease.read_text() == "Edited"
    await bot.exchange("Redo the lease", call("documents", action, **params))
    assert lease.read_bytes() != b"Edited"
    assert bot.cards == [card]


async def test_a_tap_holds_only_for_the_pages_that_were_there(desk):
    desk.put("a.pdf", samples.pdf("A", "B"))
    lease = desk.folder / desk.put("lease.pdf", samples.pdf("Old"))
    await desk.bot.taint()
    [card] = await desk.bot.attempt("documents", "extract", **OVERWRITES["extract"])
    assert "Made from: a.pdf\nPages: 2" in card.text
    desk.put("a.pdf", samples.pdf("C", "D"))
    await desk.bot.tap(card, "Approve")
    assert page_texts(lease.read_bytes()) == ["Old"]


@pytest.mark.parametrize(("action", "params"), [("read", {}), ("search", {"query": "example"})])
async def test_a_link_in_a_document_of_the_models_own_is_no_source(desk, action, params):
    hidden = MADE_UP.replace(":", "&#58;")
    await desk.bot.attempt("documents", "create", path="own.docx", markdown=f"See {hidden}")
    for path, link in (("own.docx", MADE_UP), (desk.put("given.txt", GIVEN), GIVEN)):
        await desk.bot.attempt("documents", action, path=path, **params)
        assert link in desk.bot.last_result
    [answer] = await desk.bot.exchange("hi", BOTH)
    assert links(answer) == [GIVEN]


async def test_a_link_that_a_query_assembles_is_no_source(desk):
    path = desk.put("a.csv", f"Name,Site\nprivate,{GIVEN}\nother,none\n")
    for sql in ("SELECT 'https:' || '//made.example/' || name FROM t", "SELECT site FROM t"):
        await desk.bot.attempt("documents", "query", path=path, sql=sql)
    [answer] = await desk.bot.exchange("hi", BOTH)
    assert links(answer) == [GIVEN]


async def test_a_plain_total_ends_the_turn_and_a_doubtful_one_goes_to_the_model(desk):
    sql = "SELECT item, sum(cost) AS total_cost FROM t GROUP BY 1"
    asking = last(call("documents", "query", path="a.csv", sql=sql))
    desk.put("a.csv", "Item,Cost\n*Tea*,3\n*Tea*,4\n")
    [answer] = await desk.bot.exchange("Please do it", asking)
    assert (answer.text, len(desk.bot.gm.requests)) == ("item · total cost\n*Tea* · 7", 1)
    desk.put("a.csv", "Item,Cost\nTea,3\nTea,2\nTea,about 4\n")
    [answer] = await desk.bot.exchange("Please do it", asking, "5, and about 4.")
    assert answer.text == "5, and about 4."


async def test_a_flawed_document_goes_back_to_the_model(desk):
    markdown = "Hi ![Logo](https://a.example/logo.png)"
    creating = last(call("documents", "create", path="a.docx", markdown=markdown), "All there.")
    *_, answer = await desk.bot.exchange("Please do it", creating, "The logo is missing.")
    assert answer.text == "The logo is missing."


async def test_a_card_names_a_received_file_and_not_its_handle(bot):
    bot.tg.say_file("document", samples.pdf("A"), name="lease.pdf")
    await bot.idle()
    await bot.exchange("/permissions documents ask")
    [card] = await bot.attempt("documents", "read", path="file:1")
    assert "Read lease.pdf" in card.text
    await bot.tap(card, "Approve")
    assert "PDF of 1 pages" in bot.last_result


async def test_forgetting_wipes_the_extracts(desk):
    await desk.do("read", path=desk.put("a.txt", "The code word is marzipan."))
    assert list(desk.bot.home.glob("documents/*"))
    await desk.bot.hook("documents", "forget", lambda text: "")
    assert not list(desk.bot.home.glob("documents/*"))
