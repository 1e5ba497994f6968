import codecs

import pytest

from localgem.errors import Problem
from localgem.host.network import Page
from localgem.kit import feeds
from tests.scheduler.site import json_feed, rss
from tests.standins.gemini import call, last

ATOM = """<?xml version="1.0" encoding="{}"?>
<!-- <html> -->
<feed xmlns="http://www.w3.org/2005/Atom"><title>Café</title>
<entry><id>a</id><title>1 &lt; 2 &gt; 0</title><link href="javascript:x()"/>
<updated>2026-01-01T09:00:00+01:00</updated></entry>
<entry><id>b</id><title type="html">Cr&amp;egrave;me &lt;b&gt;brûlée&lt;/b&gt;</title>
<link href="/b"/><updated>2026-02-01T00:00:00Z</updated>
<content type="html">&lt;p&gt;One&lt;/p&gt;&lt;script&gt;x()&lt;/script&gt;Two</content></entry>
</feed>"""


async def titles(bot, **params):
    return [entry["title"] for entry in (await bot.run("feeds", "latest", **params))[1]["new"]]


async def test_only_what_is_new_comes_and_that_survives_a_restart(bot, site):
    site.put("/feed", rss("E", "D", "C", "B", "A"), "text/html")
    home = site.put("/", "<link rel=alternate type='application/rss+xml' href=/feed>")
    receipt, _ = await bot.attempt("feeds", "subscribe", url=home)
    assert receipt.text == "✅ Subscribed to Garden notes"
    assert await titles(bot) == ["E", "D", "C"]
    await bot.restart()
    site.put("/feed", rss("F", "D"))
    assert await titles(bot, feed="garden") == ["F"]
    site.put("/feed", rss("F", "E", "D", "A"))
    assert await titles(bot) == []
    assert len((await bot.run("feeds", "read", url=home))[1]["entries"]) == 4


async def test_a_busy_or_broken_feed_hides_no_other_and_loses_nothing(bot, site):
    for name in ("busy", "calm", "gone"):
        await bot.run("feeds", "subscribe", url=site.put(f"/{name}", rss(name=name)))
    site.put("/busy", rss(*(f"B{n}" for n in range(12)), name="busy"))
    site.put("/calm", rss("C", name="calm"))
    site.put("/gone", "", status=410)
    _, report = await bot.run("feeds", "latest")
    assert [entry["feed"] for entry in report["new"]] == ["busy"] * 10 + ["calm"]
    assert report["more"] == {"busy": 2}
    assert "HTTP 410" in report["failed"]["gone"]
    [finding] = await bot.hook("feeds", "doctor")
    assert "/gone" in finding.name
    assert await titles(bot, limit=1) == ["B10"]
    assert await titles(bot) == ["B11"]


async def test_a_turn_that_asks_again_gets_the_same_entries(bot, site):
    await bot.run("feeds", "subscribe", url=site.put("/feed", rss("Leeks")))
    await bot.exchange("Anything for me?", call("feeds", "latest"), call("feeds", "latest"), "Yes.")
    assert "Leeks" in bot.last_result
    await bot.attempt("feeds", "latest")
    assert "Leeks" not in bot.last_result


async def test_a_feed_that_is_followed_twice_keeps_its_first_undo_alone(bot, site):
    url = site.put("/feed", rss("Leeks"))
    first, *_ = await bot.attempt("feeds", "subscribe", url=url)
    second, _ = await bot.run("feeds", "subscribe", url=url)
    assert (second.receipt, second.undo) == ("Already subscribed to Garden notes", None)
    await bot.tap(first, "Undo")
    assert (await bot.run("feeds", "list"))[1] == []


async def test_undo_brings_back_a_subscription_with_what_was_read(bot, site):
    for name in ("Garden notes", "Garden tools"):
        await bot.run("feeds", "subscribe", url=site.put(f"/{name[-5:]}", rss("A", name=name)))
    assert await titles(bot) == ["A", "A"]
    assert "Several" in (await bot.run("feeds", "unsubscribe", feed="garden"))[0].result
    await bot.run("feeds", "unsubscribe", feed="tools")
    assert [each["title"] for each in (await bot.run("feeds", "list"))[1]] == ["Garden notes"]
    await bot.tap(await bot.tg.wait_for("Unsubscribed"), "Undo")
    assert len((await bot.run("feeds", "list"))[1]) == 2
    assert await titles(bot) == []


async def test_after_outside_text_no_address_is_opened_without_a_tap(bot, site):
    await bot.taint()
    for action in ("subscribe", "read"):
        [card] = await bot.attempt("feeds", action, url=site.put("/feed", rss("A")))
        await bot.tap(card, "Deny")
    assert site.visits == []


async def test_what_is_no_feed_is_refused(bot, site):
    for body, why in (("<p>Hi</p>", "names none"), ("", "names none"), ("<rss><cha", "broken")):
        assert why in (await bot.run("feeds", "subscribe", url=site.put("/x", body)))[0].result
    assert (await bot.run("feeds", "list"))[1] == []


@pytest.mark.parametrize(
    "body",
    [
        ATOM.format("utf-8").encode(),
        codecs.BOM_UTF8 + ATOM.format("utf-8").replace("\n", "\r\n").encode(),
        b"\n\n" + ATOM.format("utf-8").encode(),
        ATOM.format("utf-16").encode("utf-16"),
        ATOM.format("iso-8859-1").encode("latin-1"),
    ],
    ids=["plain", "windows", "blank lines first", "utf-16", "latin-1"],
)
def test_atom_reads_the_same_however_it_was_saved(body):
    feed = feeds.parse(Page("https://cafe.example/feed", 200, "text/xml", None, {}, body))
    assert feed.title == "Café"
    assert [(e.title, e.url, e.date, e.summary) for e in feed.entries] == [
        ("Crème brûlée", "https://cafe.example/b", "2026-02-01T00:00Z", "One Two"),
        ("1 < 2 > 0", "", "2026-01-01T08:00Z", ""),
    ]


async def test_an_old_undo_leaves_a_later_change_alone(bot, site):
    url = site.put("/feed", rss("A"))
    first, _ = await bot.run("feeds", "subscribe", url=url)
    await bot.run("feeds", "unsubscribe", feed="garden")
    await bot.run("feeds", "subscribe", url=url)
    with pytest.raises(Problem, match="changed since"):
        await bot.app.gate.receipts.undo(first.id)
    assert len((await bot.run("feeds", "list"))[1]) == 1


async def test_following_reading_and_leaving_take_one_call_each_and_no_tap(bot, site):
    await bot.taint()
    url = site.put("/feed", rss("*Leeks*"))
    for words, step, shown in (
        (f"follow {url}", last(call("feeds", "subscribe", url=url)), "Subscribed"),
        ("my feeds please", last(call("feeds", "latest")), "*Leeks*"),
        ("drop the garden one", last(call("feeds", "unsubscribe", feed="garden")), "Unsubscribed"),
    ):
        [sent] = await bot.exchange(words, step)
        assert shown in sent.text
    assert (len(bot.gm.requests), bot.cards) == (4, [])


async def test_a_json_feed_is_found_and_followed(bot, site):
    old = {"id": 1, "title": "a <b> c", "url": "/1", "date_published": "2026-01-01T23:30:00-02:00"}
    new = {"id": "2", "title": None, "content_html": "<p>Only <s>£5</s> £4", "date_modified": "?"}
    site.put("/feed", json_feed(old), "text/plain")
    home = site.put("/", "<link rel=alternate type='application/feed+json' href=/feed>")
    receipt, _ = await bot.attempt("feeds", "subscribe", url=home)
    assert receipt.text == "✅ Subscribed to Garden notes"
    [entry] = (await bot.run("feeds", "latest"))[1]["new"]
    assert (entry["title"], entry["date"]) == ("a <b> c", "2026-01-02T01:30Z")
    assert entry["url"] == f"{site.url}/1"
    site.put("/feed", json_feed(new, old), "application/feed+json")
    assert await titles(bot) == ["Only ~~£5~~ £4"]
