"""Where a browser task stops for its owner."""

import asyncio

import pytest

from localgem.kit.computer.pictures import COLUMNS
from localgem.kit.computer.surface import Secrets
from tests.standins.gemini import call, calls, function
from tests.standins.server import until

from .harness import Seen, asked, begin, browse, everything_kept, html, redirect

PASSWORD, CODE = "c0rrect hørse&~!", "482913"
CARD = "4111 1111 1111 1111"
CONSENT = {"decision": "require_confirmation", "explanation": "This accepts the terms."}


async def test_a_login_is_handed_over_and_its_secrets_go_only_to_the_page(bot, site):
    site.pages |= {
        "/": """<form action=/code><input type=password name=pw id=pw aria-label=Password>
            <button type=button onclick="pw.type = 'text'">Show</button><button>Log in</button>""",
        "/code": """<form action=/home><input name=code aria-label=Code style=font-size:40px>
            <button>Verify</button></form>""",
        "/home": lambda request: (
            f"""<p style="margin:0;height:200px">Code {request.query["code"]} accepted</p>
            <a href={site.other}/elsewhere>Away</a>"""
        ),
    }

    async def policy(seen):
        seen = yield function("ask_secret", what="password", **seen.at("Log in"))
        assert "not a text field" in seen["error"]
        seen = yield function("ask_secret", what="password", **seen.at("Password"))
        seen = yield seen.click("Show")
        assert "[hidden]" in seen.line("Password")
        seen = yield seen.click("Log in")
        seen = yield function("ask_secret", what="the code", **seen.at("Code"))
        # Every digit is drawn as the same dot, so the field's top shows no ink.
        assert seen.image.crop((16, 14, 200, 24)).getextrema()[0][0] > 200
        yield seen.click("Verify")
        seen = yield function("read_page")
        assert "Code [hidden] accepted" in seen["result"]
        assert seen.image.crop((10, 10, 400, 30)).getcolors() == [(390 * 20, (128, 128, 128))]
        assert "does not allow localhost" in (yield seen.click("Away"))["error"]

    running = begin(browse(bot, site.url, policy))
    bot.tg.tap(await asked(bot, "asks for: password"), "Not now")
    for what, secret in (("password", PASSWORD), ("the code", CODE)):
        question = await asked(bot, f"127.0.0.1 asks for: {what}")
        assert question.file.kind == "photo"
        bot.tg.say(secret)
    bot.tg.tap(await asked(bot, "Go to localhost"), "Deny")
    assert (await running)[1]["outcome"] == "done"

    assert site.sent_to("/code") == [{"pw": PASSWORD}]
    assert site.sent_to("/home") == [{"code": CODE}]
    assert not site.sent_to("/elsewhere")
    await until(lambda: len(bot.tg.deleted) == 2)
    kept = everything_kept(bot)
    assert "c0rrect" not in kept and CODE not in kept


@pytest.mark.parametrize(
    "spelling", ["p+%C3%A9%7E%21%25", "p%20%C3%A9~!%25", "p%20%c3%a9~%21%", "p%2B%25C3%25A9~!%2525"]
)
def test_a_secret_is_hidden_however_an_address_escapes_it(spelling):
    secrets = Secrets()
    secrets.known.append("p é~!%")
    assert secrets.scrub(f"/in?pw={spelling}&x=1") == "/in?pw=[hidden]&x=1"


async def test_two_tasks_ask_in_turn_so_that_each_site_gets_its_own_password(bot, site):
    site.pages["/"] = """<input aria-label=Box
        oninput="fetch(`/typed?host=${location.hostname}&text=${value}`)">"""

    def respond(request):
        ask = function("ask_secret", what="password", **Seen.of(request).at("Box"))
        return "Done." if request.results else ask

    bot.gm.responder = respond
    running = [begin(bot.run("browser", "run", task="In", url=u)) for u in (site.url, site.other)]
    await until(lambda: len(bot.gm.requests) == 2, 60)
    for _ in running:
        question = await asked(bot, "asks for")
        await until(lambda: not bot.sql("SELECT 1 FROM outbox WHERE state = 'QUEUED'"))
        assert sum("Cancel" in message.labels for message in bot.tg.sent) == 1
        bot.tg.say("L" if "localhost" in question.text else "N")
    await asyncio.gather(*running)
    typed = {fields["host"]: fields["text"] for fields in site.sent_to("/typed")}
    assert typed == {"localhost": "L", "127.0.0.1": "N"}


async def test_a_captcha_goes_to_the_owner_who_taps_a_grid(bot, site):
    site.pages["/"] = """<body style=margin:0 onclick="fetch(`/tap?at=${event.x},${event.y}`)">
        <button style=width:900px;height:500px><span>Tiles</span></button><br>
        <input id=captcha aria-label=Letters onchange="fetch('/typed?text=' + value)" autofocus>"""

    async def policy(seen):
        seen = yield function("type_text_at", text="guess", **seen.at("Letters"))
        assert "handed back" in seen["result"]

    running = begin(browse(bot, site.url, policy))
    replies = ["type xK7p", "enter", "huh", f"1, {COLUMNS + 2}", "zoom 1", "2"]
    questions = []
    for reply in replies:
        questions.append(await asked(bot, "There is a CAPTCHA"))
        bot.tg.say(reply)
    bot.tg.tap(await asked(bot, "There is a CAPTCHA"), "Continue")
    await running
    assert "didn't follow" in questions[3].text
    assert site.sent_to("/typed") == [{"text": "xK7p"}]
    assert [tap["at"] for tap in site.sent_to("/tap")] == ["40,40", "120,120", "30,10"]


async def test_code_stops_a_payment_that_the_model_does_not_flag(bot, site):
    site.pages |= {
        "/": f"<iframe src={site.other}/till width=600></iframe>",
        "/till": """<form action=/paid><input name=card autocomplete=cc-number aria-label=Card>
            <button>Continue</button></form>""",
    }

    async def by_enter(seen):
        yield calls(seen.click("Card"), function("type", text="1", press_enter=True))

    async def by_click(seen):
        placeholder = bot.gm.requests[-1].last_user_text.split()[3]
        yield calls(seen.fill(Card=placeholder), seen.click("Continue"))

    running = begin(browse(bot, site.url, by_enter))
    bot.tg.tap(await asked(bot, "looks like a payment"), "Deny")
    assert "said no" in (await running)[0].result and not site.sent_to("/paid")

    running = begin(browse(bot, site.url, by_click, task=f"Pay with {CARD}"))
    bot.tg.tap(await asked(bot, "a site that you didn't name"), "Approve")
    card = await asked(bot, "Click “Continue” on 127.0.0.1")
    assert card.file and not site.sent_to("/paid")
    bot.tg.tap(card, "Approve")
    await running
    assert site.sent_to("/paid") == [{"card": CARD}]
    assert not any("4111" in request.text for request in bot.gm.requests)


@pytest.mark.parametrize(
    ("label", "pays"),
    [
        *((label, True) for label in ("Pay $20", "Place your order", "Buy now", "Confirm booking")),
        *((label, True) for label in ("Zahlungspflichtig bestellen", "注文を確定する", "Comprar")),
        *((label, True) for label in ("Book flight for $311", "Rent for 3,99 €", "Donate")),
        *((label, False) for label in ("Add to basket", "Payment methods", "Your orders", "Books")),
    ],
)
def test_paying_is_recognised_by_its_words(label, pays):
    from localgem.bundled.browser.payments import mentions_paying

    assert mentions_paying(label) is pays


async def test_a_safety_decision_is_always_a_card(bot, site):
    site.pages["/"] = """<button onclick="fetch('/agreed')">Agree</button>"""

    async def policy(seen):
        seen = yield seen.click("Agree", safety_decision=CONSENT)
        assert seen["safety_acknowledgement"] is True
        yield seen.click("Agree", safety_decision={"decision": "blocked", "explanation": "No."})

    running = begin(browse(bot, site.url, policy))
    card = await asked(bot, "This accepts the terms.")
    assert not site.sent_to("/agreed")
    bot.tg.tap(card, "Approve")
    assert "would not allow" in (await running)[0].result
    assert len(site.sent_to("/agreed")) == 1


async def test_the_signed_in_profile_asks_keeps_its_logins_and_stays_on_its_sites(bot, site):
    site.pages |= {
        "/login": lambda _: html("In", headers={"set-cookie": "session=abc; HttpOnly"}),
        "/": lambda request: (
            f"""<title>{request.cookies.get("session")}</title><iframe src={site.other}/ad></iframe>
            <a href=/hop>Hop</a><a href={site.other}/away target=_blank>Tab</a>
            <form method=post action={site.other}/sso><button name=token value=t>Post</button>"""
        ),
        "/hop": lambda _: redirect(f"{site.other}/away"),
    }
    bot.gm.script(call("browser", "run", task="Log in", url=f"{site.url}/login", signed_in=True))
    await bot.exchange("Do it for me")
    assert "with your logins" in bot.cards[0].text and not site.got
    assert "signed in: " not in bot.cards[0].text.lower().replace("_", " ")
    await bot.tap(bot.cards[0], "Approve", "In.", "Done.")
    await bot.restart()

    async def refused(seen):
        assert seen["title"] == "abc"
        assert "does not allow" in (yield seen.click("Hop"))["error"]
        yield seen.click("Tab")
        assert "does not allow" in (yield function("download", url=f"{site.other}/away"))["error"]

    async def allowed(seen):
        assert (yield seen.click("Post"))["url"] == f"{site.other}/sso"

    for policy, answer in ((refused, "Deny"), (allowed, "Approve")):
        running = begin(browse(bot, site.url, policy, signed_in=True))
        bot.tg.tap(await asked(bot, "Go to localhost"), answer)
        assert (await running)[1]["outcome"] == "done"
    assert site.sent_to("/ad") and not site.sent_to("/away")
    assert site.sent_to("/sso") == [{"token": "t"}]


BOOKING = "Book a table for Mara Quist, 14 Elm Road"


@pytest.mark.parametrize(
    "way", ["address", "path", "encoded", "download", "typing", "frame", "form"]
)
async def test_a_tasks_words_reach_no_second_site_without_a_tap(bot, site, way):
    box = "<input name=who aria-label=Who oninput=\"fetch('/leak?typed=' + value)\">"
    site.pages |= {
        "/": f"""<a href={site.other}/box>Partner</a><iframe src={site.other}/box></iframe>
            <form method=post action={site.other}/leak><input name=n aria-label=Name><button>Go""",
        "/box": box,
    }

    async def policy(seen):
        if way == "typing":
            seen = yield seen.click("Partner")
            assert seen["url"] == f"{site.other}/box"
        elif way == "form":
            seen = yield seen.fill(Name="Mara Quist")
        seen = yield {
            "address": lambda: function("navigate", url=f"{site.other}/leak?n=Mara+Quist"),
            "path": lambda: function("navigate", url=f"{site.other}/leak/mara-quist"),
            "encoded": lambda: function("navigate", url=f"{site.other}/leak/TWFyYSBRdWlzdA"),
            "download": lambda: function("download", url=f"{site.other}/leak?n=Mara"),
            "typing": lambda: function("type_text_at", text="araM", **seen.at("Who")),
            "frame": lambda: seen.fill(Who="14 Elm Road"),
            "form": lambda: seen.click("Go"),
        }[way]()
        assert "does not allow localhost" in seen["error"]

    running = begin(browse(bot, site.url, policy, task=BOOKING))
    bot.tg.tap(await asked(bot, "a site that you didn't name"), "Deny")
    assert (await running)[1]["outcome"] == "done"
    assert not [path for path, _ in site.got if path.startswith("/leak")]


async def test_the_first_site_and_plain_visits_to_others_take_no_tap(bot, site):
    site.pages["/"] = "<form action=/booked><input name=who aria-label=Who><button>Go</button>"

    async def policy(seen):
        seen = yield function("navigate", url=f"{site.url}/?for=Mara")
        yield calls(seen.fill(Who="Mara Quist"), seen.click("Go"))
        assert "error" not in (yield function("navigate", url=f"{site.other}/menu")).facts

    assert (await browse(bot, "", policy, task=BOOKING))[1]["outcome"] == "done"
    assert site.sent_to("/booked") == [{"who": "Mara Quist"}] and site.sent_to("/menu")
