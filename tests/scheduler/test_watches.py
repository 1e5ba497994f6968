import json

import pytest

from localgem.errors import Problem
from localgem.host.network import Page
from skills.scheduler import readings, watches
from tests.scheduler.site import json_feed, rss
from tests.standins.server import until

HOUR = 3600


def news(message):
    """Without the watch's name and address."""
    return message.split("\n")[2:]


async def test_a_watch_that_is_set_twice_has_one_undo(owner, world, site):
    url = site.put("/gig", "<p>Sold out</p>")
    first, second = [(await world.run("scheduler", "watch", url=url))[0] for _ in range(2)]
    assert first.undo and second.state == "confirmed" and not second.undo


async def test_a_page_speaks_only_of_real_changes(owner, world, site):
    def page(seats, age):
        return site.put(
            "/gig",
            f"<nav>Basket ({age})</nav><script>t={age}</script><h1>Gig</h1>"
            f"<p>Posted {age} minutes ago</p><p>Seats:\n <b>{seats}</b></p>",
        )

    url = page("sold out", 1)
    receipt, _ = await world.attempt("scheduler", "watch", url=url)
    assert "every hour; next Mon 1 Mar 2027, 11:00" in receipt.text
    page("sold out", 2)
    assert await owner.hears(HOUR) == []
    page("[free](https://bait.example)", 3)
    [message] = await owner.wait(HOUR)
    assert news(message.text) == ["+ Seats: [free](https://bait.example)", "− Seats: sold out"]
    assert "bait" not in json.dumps([entity.get("url") for entity in message.entities])
    assert world.sql("SELECT tainted FROM items WHERE text LIKE '%bait%'") == [(1,)]
    await world.tap(message, "Stop watching")
    assert "Seats" in message.text
    assert await owner.schedules() == []


async def test_words_that_appear_or_go_are_the_change(owner, site):
    url = site.put("/shop", "<p>Out of stock today</p><p>Other news</p>")
    await owner.does("watch", url=url, near="out of stock")
    waiting = await owner.does("watch", url=url, near="add to basket")
    assert waiting.receipt.endswith("Those words are not there yet.")
    site.put("/shop", "<p>Out of stock today</p><p>Different news</p>")
    assert await owner.hears(HOUR) == []
    site.put("/shop", "<p>Different news</p><button>Add to basket</button>")
    heard = sorted(map(news, await owner.hears(HOUR)))
    assert heard == [["+ Add to basket"], ["− Out of stock today"]]


async def test_a_price_speaks_once_each_time_that_it_crosses(owner, site):
    url = site.put("/kettle", "<p>Kettle 1.7 L <b>£45.00</b></p>")
    assert (await owner.does("watch", url=url, below=40)).receipt.endswith("It is 45 now.")
    heard = []
    for price in ("44.00", "39.50", "38.00", "41.00", "35.00"):
        site.put("/kettle", f"<p>Kettle 1.7 L <b>£{price}</b></p>")
        heard += map(news, await owner.hears(HOUR))
    assert heard == [["Now 39.5, below 40. It was 44."], ["Now 35, below 40. It was 41."]]


async def test_what_a_feed_brings_at_night_comes_as_one_message_in_the_morning(owner, world, site):
    await owner.does("watch", url=site.put("/feed", rss("Old")))
    site.put("/feed", rss("Leeks", "Old"))
    assert await owner.hears("2027-03-01T23:00Z") == []
    site.put("/feed", rss("Kale", "Old"))
    assert await owner.hears("2027-03-02T03:00Z") == []
    await world.restart()
    [message] = await owner.hears("2027-03-02T08:00Z")
    assert news(message) == [
        f"• {name} https://garden.example/{name}" for name in ("Leeks", "Kale")
    ]
    site.put("/feed", rss("Kale", "Leeks", "Old"))
    assert await owner.hears(HOUR) == []


async def test_a_broken_watch_says_so_once_and_again_when_it_works(owner, site):
    await owner.does("watch", url=site.put("/p", "<p id=a>One</p>"), css="#a")
    site.put("/p", "<p>Redesigned</p>")
    heard = [list(map(news, await owner.hears(HOUR))) for _ in range(4)]
    why = "It has failed 3 times in a row, and I'll keep trying. Nothing on the page matches “#a”."
    assert heard == [[], [], [[why]], []]
    site.put("/p", "<p id=a>Two</p>")
    assert list(map(news, await owner.hears(HOUR))) == [["It works again.", "+ Two", "− One"]]


async def test_a_site_that_hangs_delays_no_reminder_and_a_restart_loses_no_look(owner, world, site):
    await owner.does("watch", url=site.put("/slow", "<p>One</p>"))
    await owner.does("remind", text="Tea", at="2027-03-01T11:05")
    site.answering.clear()
    owner.go("2027-03-01T11:01Z")
    world.wake()
    await until(lambda: len(site.visits) == 2)
    owner.go("2027-03-01T11:05Z")
    world.wake()
    await world.tg.wait_for("⏰ Tea")
    assert len(site.visits) == 2
    await world.stop()
    site.put("/slow", "<p>Two</p>")
    site.answering.set()
    await world.start()
    await world.tg.wait_for("+ Two")


async def test_after_outside_text_nothing_is_fetched_before_the_tap(owner, world, site):
    await world.taint()
    [card] = await world.attempt("scheduler", "watch", url=site.put("/p", "<p>One</p>"))
    assert (site.visits, await owner.schedules()) == ([], [])
    assert f"Address: {site.url}/p" in card.text
    await world.tap(card, "Approve")
    assert site.visits == ["/p"]


async def test_setting_a_watch_taints_the_chat_only_if_it_quotes_the_page(owner, world, site):
    url = site.put("/p", "<p>Kettle: £45</p>")
    made = [await owner.does("watch", url=url, **how) for how in ({}, {"below": 9}, {"css": "p"})]
    assert [("Kettle" in call.result + call.receipt, call.result_tainted) for call in made] == [
        (False, False),
        (False, False),
        (True, True),
    ]


async def test_a_watch_that_cannot_work_is_not_kept(owner, world, site):
    url = site.put("/p", "<p>Was £50, now £40</p>")
    for params, why in (
        ({"url": url, "below": 30}, "2 numbers there (50; 40)"),
        ({"url": url, "css": "p["}, "not a CSS selector"),
        ({"url": url, "repeat": "FREQ=MINUTELY"}, "every 5 minutes at most"),
        ({"url": url, "below": 9, "above": 1}, "Swap or drop"),
        ({"url": site.url + "/gone"}, "HTTP 404"),
        ({"url": site.put("/app", "<script>draw()</script>")}, "without JavaScript"),
        ({"url": site.put("/a.pdf", "%PDF", "application/pdf")}, "That is a file"),
    ):
        assert why in (await world.run("scheduler", "watch", **params))[0].result
    await world.restart(LOCALGEM_ALLOW_HOSTS="")
    assert "private address" in (await owner.does("watch", url=url)).result
    assert await owner.schedules() == []


async def test_an_idle_week_with_ten_watches_makes_no_model_call(owner, world, site):
    for n in range(10):
        url = site.put(f"/{n}", rss("Old") if n % 2 else "<p>Price: £45</p>")
        pace = "FREQ=HOURLY;INTERVAL=3"
        await world.run("scheduler", "watch", url=url, below=None if n % 4 else 40, repeat=pace)
    for hour in range(0, 7 * 24, 3):
        if hour == 48:
            site.put("/0", "<p>Price: £39</p>")
        owner.clock.shift(3 * HOUR)
        await owner.tick()
    await world.idle()
    assert len(site.visits) == 10 + 10 * 7 * 8
    heard = [news(text) for text in world.tg.texts if text.startswith("👀")]
    assert heard == [["Now 39, below 40. It was 45."]]
    assert world.gm.requests == []


def number(body, content_type="text/html", **task):
    page = Page("https://shop.example/", 200, content_type, "utf-8", {}, body.encode())
    return readings.read(page, task | {"below": 0}).number


OFFER = {"@graph": [{"@type": "Product", "offers": [{"price": "1299.00"}]}]}


@pytest.mark.parametrize(
    ("body", "task", "expected"),
    [
        ("<p>$1,299</p>", {}, 1299),
        ("<html lang=de><p>1.299,50 €</p>", {}, 1299.5),
        ("<html lang=de><p>1.299 €</p>", {}, 1299),
        ("<html lang=de><p>Diesel 1,659 €</p>", {}, 1.659),
        ("<html lang=fr><p>1\u202f299,50&nbsp;€</p>", {}, 1299.5),
        ("<p>CHF 1’299.50</p>", {}, 1299.5),
        ("<p>₹1,29,999</p>", {}, 129999),
        ("<style>p > .o{text-decoration:line-through}</style><p><b class=o>£50</b> £39", {}, 39),
        ("<p>£0.005</p>", {}, 0.005),
        ("<p><del>£50</del> £<b>39</b>.<small>99</small></p>", {}, 39.99),
        ("<p>£<span>39</span><sup>99</sup></p>", {}, 39.99),
        ("<html lang=de><p>1.299<sup>99</sup> €</p>", {}, 1299.99),
        ("<p>£40<sup>1</sup></p>", {}, 40),
        ("<p><b style='text-decoration:line-through'>£50</b> £39</p>", {}, 39),
        ("<table><tr><td>Profit<td>(12.00)<td>7</table>", {"near": "Profit"}, -12),
        ("<p>Balance: ($12.00)</p>", {"near": "Balance:"}, -12),
        ("<p>Kettle (£12.00)</p>", {"near": "Kettle"}, 12),
        ("<p>Reviews<p class=n>(12)</p>", {"css": ".n"}, 12),
        ("<p>Was £50, now £40</p>", {"near": "now"}, 40),
        ("<p>Now £40, was £50</p>", {"near": "now"}, 40),
        ("<p>£39.99 Kettle</p><p>£20.00 Toaster</p>", {"near": "kettle"}, 39.99),
        ("<dl><dt>Level</dt><dd>−2.5 m</dd><dt>Flow</dt><dd>7</dd>", {"near": "level"}, -2.5),
        ("<table><tr><td>Gold<td>61.2<tr><td>Tin<td>9</table>", {"near": "Gold"}, 61.2),
        ("<p>£5</p><p class=now>£7</p>", {"css": ".now"}, 7),
        (f"<script type='application/ld+json'>{json.dumps(OFFER)}</script>£5 £1,299", {}, 1299),
        ("<meta property='product:price:amount' content='12.500'><p>£5 £12.50", {}, 12.5),
        ('{"a":{"usd":1.234,"eur":2}}', {"content_type": "application/json", "near": "usd"}, 1.234),
        ('{"usd":1.2e-05}', {"content_type": "application/json"}, 0.000012),
    ],
)
def test_numbers_are_read_as_pages_write_them(body, task, expected):
    assert number(body, **task) == expected


def test_a_number_that_reads_two_ways_is_refused():
    with pytest.raises(Problem, match="thousands or decimals"):
        number("<p>1.299 €</p>")
    with pytest.raises(Problem, match="above zero or below"):
        number("<p>£30.00 CR</p>")


def declaring(price, body):
    return number(f"<html lang=en><meta itemprop=price content={price}>{body}")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<p>£39", 39),
        ("<p><del>£<b>50</b></del> £39<p>Toaster £20<p>Mug now £4", 39),
        ("<p>39,00 €<p><s>50,00 €</s><p>Free returns", 39),
        ("<p>Was £50, now £39. Save £11", 39),
        ("<p>Price: £50<p>Sale price: £39<p>Toaster £20", 39),
        ("<p>£39 <small>£11 off</small><p>Free delivery over £25", 39),
        ("<p style='display:none'>£50<p>£39<aside>£7</aside>", 39),
        ("<p>£55", 55),
        ("<p>Free delivery over £50<p>Gift cards £10<h1>Kettle</h1><p>£50", 50),
        ("<p><s>£60</s> £50 or 4 payments of £12.50<p>Toaster<p>Now £20", 50),
        ("<p>£50<p hidden>Sale £39", 50),
        ("<div id=price></div><p>Delivery £3.99", 50),
    ],
)
def test_the_price_on_show_beats_the_one_that_is_declared(body, expected):
    assert declaring(50, body) == expected


def test_a_declared_price_that_is_none_of_those_on_show_is_not_used():
    with pytest.raises(Problem, match="2 numbers"):
        declaring(50, "<p>£39<p>£20")


async def test_one_size_coming_into_stock_is_news_though_others_are_in_stock(owner, site):
    def page(*states):
        sizes = zip(("Small", "Medium", "Large", "Huge"), states, strict=True)
        return site.put("/coat", "".join(f"<dt>{size}<dd>{state}" for size, state in sizes))

    await owner.does("watch", url=page("In stock", "Sold out", "In stock", "Sold out"))
    page("In stock", "In stock", "In stock", "Sold out")
    [message] = await owner.hears(HOUR)
    assert news(message) == ["+ Medium: In stock", "− Medium: Sold out"]
    page("Sold out", "In stock", "In stock", "In stock")
    [message] = await owner.hears(HOUR)
    assert "+ Huge: In stock" in news(message)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("A in B out C in", "C in A in B out", ""),
        ("in A out B in C out D", "out D in A in C out B", ""),
        ("A £5 Buy B £7 Buy", "A £6 Buy B £7 Buy", "+ £6\n− £5"),
        ("A out B in C out D in £5", "A in B out C out D in £6", "+ A: in\n+ B: out\n+ £6"),
    ],
)
def test_lines_that_repeat_are_no_news_where_they_only_moved(old, new, said):
    changes = watches._changes(old.split(), new.split())
    assert changes.startswith(said) and bool(changes) == bool(said)


async def test_a_part_is_read_only_while_it_is_shown(owner, site):
    page = "<h1>Coat</h1><div style='{}'><p id=note>Sold out</div>"
    await owner.does("watch", url=site.put("/p", page.format("")), css="#note")
    site.put("/p", page.format("display: none"))
    assert list(map(news, await owner.hears(HOUR))) == [["− Sold out"]]


async def test_a_json_feed_speaks_of_new_entries_alone(owner, site):
    old, new = ({"id": name, "title": name, "url": f"https://a.example/{name}"} for name in "AB")
    await owner.does("watch", url=site.put("/feed", json_feed(old), "application/json"))
    site.put("/feed", json_feed(new, old | {"tags": ["x"]}), "application/json")
    assert list(map(news, await owner.hears(HOUR))) == [["• B https://a.example/B"]]


async def test_a_page_that_its_scripts_draw_is_watched_in_a_browser(owner, site):
    draw = "fetch('/stock').then(r => r.text()).then(text => app.textContent = text)"
    site.put("/stock", "Kettle: sold out")
    url = site.put("/app", f"<h1>Shop</h1><p id=app></p><script>{draw}</script>")
    assert "sold out" in (await owner.does("watch", url=url, near="Kettle")).receipt
    site.put("/stock", "Kettle: in stock")
    assert list(map(news, await owner.hears(HOUR))) == [
        ["+ Kettle: in stock", "− Kettle: sold out"]
    ]


async def test_a_watch_that_meets_a_login_says_so_once(owner, site):
    await owner.does("watch", url=site.put("/orders", "<p>Order 1: packed</p>"))
    site.put("/orders", "<form>Name <input> Password <input type=password></form>")
    [message] = await owner.hears(HOUR)
    assert "signed out" in message and not await owner.hears(HOUR)
    site.put("/orders", "<p>Order 1: packed</p>")
    assert list(map(news, await owner.hears(HOUR))) == [["It works again."]]


async def test_a_site_is_said_to_be_down_once_and_then_up_again(owner, site, monkeypatch):
    monkeypatch.setattr("localgem.bundled.scheduler.watches.SECONDS_TO_RECHECK", 0)
    url, heard = site.put("/", "<p>Hello</p>"), []
    assert "It is up now" in (await owner.does("watch", url=url, down=True)).receipt
    for status in (200, 503, 503, 503, 503, 200, 200):
        site.put("/", f"<p>Visitor {len(heard)}</p>", status=status)
        heard += map(news, await owner.hears(HOUR))
    assert heard == [["It is down. It answers with error 503."], ["It is up again."]]
