import socket

import pytest

from localgem.kit.addresses import web_address
from tests import samples
from tests.web.conftest import Site, article

RUSSIAN = "Аренда квартиры стоит девятьсот сорок евро в месяц, и договор заключён на целый год."
FRENCH = "Le loyer coûte 940 € par mois, et le bail a été signé à Genève pour une année entière."
CHINESE = "这套公寓的租金是每月九百四十欧元，租期为一年，合同已经签好了。"
POLISH = "Czynsz za mieszkanie wynosi dziewięćset euro miesięcznie, a umowę podpisano w Łodzi."
LONG = "The lease runs for twelve months, and the rent is 940 euros a month. " * 5


async def test_an_article_comes_as_markdown_without_its_menu_or_a_browser(bot, site):
    page = article("Lease", LONG + '<a href="/terms">See the terms</a>.', "<script>1</script>")
    url = site.put("/old", "", status=302, location=site.put("/lease", page))
    done, got = await bot.run("web", "fetch", url=url)
    assert (got["title"], got["url"]) == ("Lease", f"{site.url}/lease")
    assert f"[See the terms]({site.url}/terms)" in got["text"]
    assert "Shop" not in got["text"]
    assert done.result_tainted
    assert site.visits == ["/old", "/lease"]


async def test_struck_and_raised_text_stay_apart_in_an_article(bot, site):
    page = article("Lease", LONG + "Pets are <s>not</s> allowed, for $19<sup>99</sup>.")
    _, got = await bot.run("web", "fetch", url=site.put("/lease", page))
    assert got["text"].endswith("Pets are ~~not~~ allowed, for $19^99^.")


async def test_a_page_reads_whatever_it_says_of_its_charset(bot, site):
    cases = [
        (RUSSIAN, "cp1251", "windows-1251", ""),
        (RUSSIAN, "cp1251", "utf-8", ""),
        (RUSSIAN, "cp1251", "iso-8859-1", ""),
        (RUSSIAN, "cp1251", "no-such-charset", ""),
        (RUSSIAN, "cp1251", "utf-8", "utf-8"),
        (RUSSIAN, "koi8-r", "", "koi8-r"),
        (RUSSIAN, "utf-8", "windows-1251", "windows-1251"),
        (RUSSIAN, "utf-8-sig", "no-such-charset", "nor-this"),
        (RUSSIAN, "utf-16", "utf-8", ""),
        (FRENCH, "utf-8", "iso-8859-1", ""),
        (FRENCH, "cp1252", "iso-8859-1", ""),
        (POLISH, "iso8859-2", "iso-8859-1", "iso-8859-2"),
        (CHINESE, "gbk", "utf-8", ""),
        (CHINESE, "gbk", "gb2312", ""),
        ("Plain words, and nothing else at all.", "ascii", "utf-16", ""),
        ("Plain words, and nothing else at all.", "ascii", "base64", ""),
        (CHINESE, "gbk", "iso-8859-1", ""),
    ]
    for text, real, header, meta in cases:
        tag = f'<meta charset="{meta}">' if meta else ""
        body = article("Page", text, text).replace("<head>", f"<head>{tag}").encode(real)
        url = site.put("/page", body, "text/html" + (f"; charset={header}" if header else ""))
        done, _ = await bot.run("web", "fetch", url=url)
        assert text in done.result, (real, header, meta)


async def test_a_stray_byte_does_not_cost_the_page(bot, site):
    url = site.put("/page", article("Page", RUSSIAN).encode().replace(b"Shop", b"\xa9"))
    assert RUSSIAN in (await bot.run("web", "fetch", url=url))[1]["text"]


async def test_plain_text_json_and_a_fragment_come_through(bot, site):
    for body, kind in (("a < b", "text/plain"), ('{"a": 1}', "application/json")):
        assert (await bot.run("web", "fetch", url=site.put("/x", body, kind)))[1]["text"] == body
    assert (await bot.run("web", "fetch", url=site.put("/x", "Open")))[1]["text"] == "Open"


async def test_a_linked_pdf_is_read_in_the_same_call_even_if_served_as_a_page(bot, site):
    url = site.put("/pdf/2401.01234", samples.pdf("The rent is 940 euros."), "text/html")
    done, got = await bot.run("web", "fetch", url=url)
    assert "The rent is 940 euros." in done.result
    assert bot.app.services.folders.resolve(got["saved_as"]).name == "2401.01234.pdf"


async def test_a_picture_is_shown_and_another_file_is_kept_under_its_given_name(bot, site):
    done, _ = await bot.run("web", "fetch", url=site.put("/p", samples.picture(), "image/jpeg"))
    assert [piece["mime_type"] for piece in done.media] == ["image/jpeg"]
    named = 'attachment; filename="../../song.ogg"'
    url = site.put("/get", samples.OGG, "application/octet-stream", content_disposition=named)
    await bot.run("web", "fetch", url=url)
    assert (bot.workspace / "inbox/song.ogg").read_bytes() == samples.OGG


async def test_a_page_that_needs_javascript_is_rendered_behind_the_guard(bot, site):
    async with Site() as unlisted:
        site.put("/data", LONG, "text/plain")
        script = f"""
            fetch("{unlisted.url}/ping").catch(() => 0).then(() => fetch("/data"))
              .then(reply => reply.text()).then(text => app.innerHTML = `<p>${{text}}</p>`)"""
        shell = f'<html><body><div id="app">Loading…</div><script>{script}</script></body></html>'
        _, got = await bot.run("web", "fetch", url=site.put("/app", shell))
        assert got["text"] == LONG.strip()
        assert unlisted.visits == []


async def test_without_a_browser_a_thin_page_says_that_there_may_be_more(bot, site):
    await bot.restart(LOCALGEM_BROWSER_PATH=str(bot.folder / "none"))
    url = site.put("/app", article("App", "Loading the figures now.<script>1</script>"))
    _, got = await bot.run("web", "fetch", url=url)
    assert "Loading the figures now." in got["text"]
    assert "There may be more" in got["text"]


async def test_a_private_address_is_refused_directly_and_by_redirect(bot, site):
    async with Site() as unlisted:
        private = unlisted.put("/admin", "Private")
        for url in (private, site.put("/hop", "", status=302, location=private)):
            done, _ = await bot.run("web", "fetch", url=url)
            assert "is a private address" in done.result
        assert unlisted.visits == []
    done, _ = await bot.run("web", "fetch", url=f"{site.url}/gone")
    assert "HTTP 404" in done.result


async def test_after_outside_text_only_an_address_that_the_owner_typed_opens_untapped(bot, site):
    url = site.put("/lease", article("Lease", LONG))
    await bot.taint()
    await bot.exchange(f"Keep {url} in mind for me")
    await bot.attempt("web", "fetch", url=url)
    assert bot.cards == []
    await bot.attempt("web", "fetch", url=f"{url}?note=private")
    assert (len(bot.cards), site.visits) == (1, ["/lease"])


async def test_a_table_is_saved_whatever_type_it_is_served_as(bot, site):
    for kind in ("text/csv", "text/plain", "text/html", "application/octet-stream"):
        _, got = await bot.run("web", "fetch", url=site.put("/a.csv", "Item,Cost\nTea,3\n", kind))
        assert bot.app.services.folders.resolve(got["saved_as"]).read_text() == "Item,Cost\nTea,3\n"
    _, got = await bot.run("web", "fetch", url=site.put("/a.csv", article("About it", LONG)))
    assert "saved_as" not in got


OPENERS = [("web", "fetch"), ("feeds", "read"), ("feeds", "subscribe"), ("scheduler", "watch")]


async def test_words_that_are_no_address_are_not_looked_up(bot, monkeypatch):
    names, resolve = [], socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *a, **k: names.append(host) or resolve(host, *a, **k)
    )
    for skill, action in OPENERS:
        for words in ("my bank statement", "mailto:sam@site.test", "https://"):
            done, _ = await bot.run(skill, action, url=words)
            assert "is not a web address" in done.result
    assert set(names) <= {"127.0.0.1"}


@pytest.mark.parametrize(("skill", "action"), OPENERS)
async def test_an_address_needs_no_scheme_though_its_query_has_one(bot, site, skill, action):
    url = site.put("/news", article("News", LONG)).removeprefix("http://")
    await bot.run(skill, action, url=f" {url}?next=https://site.test/")
    assert site.visits[0] == "/news"


def test_only_a_home_address_goes_without_encryption_unasked():
    assert web_address("93.184.216.34/a?b=c") == "https://93.184.216.34/a?b=c"
    assert web_address("192.168.1.5/a") == "http://192.168.1.5/a"
