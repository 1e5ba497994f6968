"""/connect, and "connect my mail"."""

import asyncio
import re
from importlib import import_module

import httpx

from localgem.kit.accounts import numbered
from localgem.settings import Settings
from localgem.skill import Skill
from localgem.store import archive
from tests.standins.gemini import call
from tests.standins.server import until
from tests.world import FORWARDED

from .fake_google import CLIENT
from .servers import PASSWORD, mail


async def question(world, words):
    def waiting():
        return [m for m in world.tg.sent if m.text.startswith(words) and m.buttons]

    await until(waiting)
    return waiting()[-1]


async def answer(world, words, text=None, tap=""):
    asked = await question(world, words)
    said = world.tg.tap(asked, tap) if tap else world.tg.say(text)
    await until(lambda: not asked.buttons and (tap or said["message_id"] in world.tg.deleted))


def unset(world, pattern):
    return {name: world.env.pop(name) for name in [*world.env] if re.search(pattern, name)}


async def describe_account(world, address, account):
    await answer(world, "Your mail address", address)
    await answer(world, "Who hosts it", tap="Name its servers")
    await answer(world, "IMAP server", account["LOCALGEM_IMAP_URL"])
    await answer(world, "SMTP server", account["LOCALGEM_SMTP_URL"])


def assert_nowhere(world, *secrets):
    archive.pack(world.home, world.folder / "backup.zip", iter, [])
    files = [path for path in world.home.rglob("*") if path.is_file() and path.name != ".env"]
    seen = [path.read_bytes() for path in files]
    seen += [str(text).encode() for text in (world.tg.calls, [r.text for r in world.gm.requests])]
    assert not [secret for secret in secrets if any(secret.encode() in each for each in seen)]


async def test_mail_is_connected_in_words_and_works_at_once(box, smtp, world):
    account = unset(world, "MAIL|IMAP|SMTP")
    box.add(mail("Hello from Sam"))
    await world.start()
    await world.taint()
    [card] = await world.attempt("chat", "connect", name="mail")
    assert card.text.startswith("🔐 Connect mail")
    world.gm.script(call("mail", "search"), "Sam wrote.")
    world.tg.tap(card, "Approve")
    await describe_account(world, box.address, account)
    for password in ("a-wrong-password", PASSWORD):
        await answer(world, "App password", password)
    await world.tg.wait_for("Sam wrote.")
    await world.idle()
    said = "\n".join(world.tg.texts)
    assert "refused the login" in said and "✅ Connected mail" in said
    assert said.count("pass through Telegram") == 1 and "Hello from Sam" in world.last_result
    assert Settings.load(world.env).get("LOCALGEM_MAIL_PASSWORD") == PASSWORD
    assert_nowhere(world, PASSWORD, "a-wrong-password")


async def test_a_server_without_tls_is_named_and_alone_asked_for_again(box, smtp, world):
    account = unset(world, "MAIL|IMAP|SMTP")
    plain = account["LOCALGEM_SMTP_URL"]
    await world.start()
    world.tg.say("/connect mail")
    wrong = {"LOCALGEM_SMTP_URL": plain.replace("smtp://", "smtps://")}
    await describe_account(world, box.address, account | wrong)
    assert "I delete your answer" in (await question(world, "App password")).text
    await answer(world, "App password", PASSWORD)
    await world.tg.wait_for("does not begin with encryption")
    await answer(world, "SMTP server, for sending, such as", plain)
    await world.tg.wait_for("Connected mail")
    await world.attempt("skills", "list")
    assert "mail (connected account)" in world.last_result and "sms" not in world.last_result


async def test_cancelling_is_no_failure_to_the_owner_or_the_model(bot):
    [menu] = await bot.exchange("/connect")
    bot.tg.tap(menu, "SMS")
    await answer(bot, "Account SID", tap="Cancel")
    await bot.tg.wait_for("Nothing was connected")
    await bot.idle()
    await bot.exchange("hi", "Hello.")
    told = bot.gm.requests[-1].text
    assert "The owner started “Connect sms”" in told and "The owner left off" in told
    assert "A scheduled job" not in told and "This failed" not in told
    assert "❌" not in str(bot.tg.texts)


async def test_reconnecting_lets_go_of_the_old_server(box, smtp, provider, world, do):
    account = unset(world, "MAIL|IMAP|SMTP")
    Settings.load(world.env).saving(account)
    await world.start()
    await do("mail", "search")
    pool = world.context("mail").shared(import_module("localgem.bundled.mail.account").Pool)
    [(_, old)] = pool.boxes[1]
    world.tg.say("/connect mail")
    await describe_account(world, box.address, account | box.env)
    await answer(world, "App password", PASSWORD)
    await world.tg.wait_for("Connected mail")
    await do("mail", "search")
    [(_, new)] = pool.boxes[1]
    assert old.client.port != new.client.port == box.server.port


async def test_google_is_signed_in_to_from_a_phone(google, world, do, monkeypatch):
    monkeypatch.setattr("webbrowser.open", None)
    unset(world, "GOOGLE_.*(ID|SECRET|TOKEN)")
    await world.start()
    [menu] = await world.exchange("/connect")
    world.tg.tap(menu, "Drive")
    client, secret = CLIENT.values()
    await answer(world, "Client ID", client)
    await answer(world, "Client secret", secret)
    page = (await world.tg.wait_for("code_challenge")).text
    visit = await asyncio.to_thread(httpx.get, page, trust_env=False)
    await answer(world, "Paste the last address", visit.headers["location"])
    await world.tg.wait_for("Connected drive")
    await do("drive", "list")
    assert world.gm.requests == []
    assert_nowhere(world, secret, visit.headers["location"], *google.issued)


async def test_what_comes_out_of_turn_steers_nothing_and_is_kept_nowhere(world):
    skill, checked = Skill("safe", "A safe."), asyncio.Event()
    loop = asyncio.get_running_loop()

    @skill.connect
    def connect(settings, owner):
        code = owner.ask("Code", secret=True)
        asyncio.run_coroutine_threadsafe(checked.wait(), loop).result(60)
        return {"LOCALGEM_SAFE_KEY": code}

    world.skills.append(skill)
    await world.start()
    world.tg.say("/connect safe")
    await question(world, "Code")
    forward = world.tg.say("a-forwarded-code", forward_origin=FORWARDED)
    await answer(world, "Code", "the-true-code")
    early = world.tg.say("typed-too-early")
    await until(lambda: {forward["message_id"], early["message_id"]} <= {*world.tg.deleted})
    checked.set()
    await world.tg.wait_for("Connected safe")
    assert world.context("safe").settings.get("LOCALGEM_SAFE_KEY") == "the-true-code"
    assert_nowhere(world, "a-forwarded-code", "the-true-code", "typed-too-early")


async def test_cancelling_or_stopping_saves_nothing_and_frees_the_chat(bot):
    bot.tg.say("/connect sms")
    await answer(bot, "Account SID", tap="Cancel")
    await bot.tg.wait_for("Nothing was connected")
    bot.tg.say("/connect calendar")
    await question(bot, "Which one")
    assert "may or may not" not in str(await bot.exchange("/stop"))
    assert (await bot.exchange("hi", "Hello."))[-1].text == "Hello."
    assert (bot.home / ".env").read_text() == ""
    assert "\n".join(bot.tg.texts).count("pass through Telegram") == 1


async def test_a_password_sent_after_a_restart_is_still_deleted(bot):
    bot.tg.say("/connect sms")
    await answer(bot, "Account SID", "AC123")
    await question(bot, "Auth token")
    await bot.stop()
    late = bot.tg.say("a-late-token")
    await bot.start()
    await until(lambda: late["message_id"] in bot.tg.deleted)
    await bot.idle()
    assert_nowhere(bot, "a-late-token")


async def test_the_owner_is_told_of_an_answer_that_could_not_be_deleted(bot):
    bot.tg.fail("deleteMessage", 400, "Bad Request: message can't be deleted")
    bot.tg.say("/connect sms")
    await question(bot, "Account SID")
    bot.tg.say("AC123")
    await bot.tg.wait_for("Please delete it yourself")


async def test_a_set_up_that_needs_the_terminal_still_runs_there(world):
    from localgem.cli.setup import connect

    skill = Skill("old", "Written for the first release.")
    skill.setup(lambda settings: settings.saving({"LOCALGEM_OLD": "yes"}))
    assert connect(skill, Settings.load(world.env)).get("LOCALGEM_OLD") == "yes"
    world.skills.append(skill)
    await world.start()
    assert "`localgem setup old`" in (await world.exchange("/connect old"))[0].text
    assert "hunter2" not in (await world.exchange("/connect mail hunter2"))[0].text


async def test_an_account_is_disconnected_after_a_card_and_the_others_stay(box, smtp, world):
    first = unset(world, "MAIL|IMAP|SMTP")
    second = {numbered(name, 2): value for name, value in first.items()}
    feeds = {"LOCALGEM_CALENDAR_URLS": "https://a.example/1#School,https://a.example/2#Club"}
    saved = first | second | {"LOCALGEM_MAIL2_ADDRESS": "me@work.example"} | feeds
    Settings.load(world.env).saving(saved)
    await world.start()
    await world.attempt("chat", "disconnect", name="mail")
    assert f"{box.address}, me@work.example" in world.last_result and not world.cards
    for name, account in (("mail", "WORK"), ("calendar", "school")):
        [card] = await world.attempt("chat", "disconnect", name=name, account=account)
        await world.tap(card, "Approve")
    assert "✅ Disconnected me@work.example" in "\n".join(world.tg.texts)
    left = first | {"LOCALGEM_CALENDAR_URLS": "https://a.example/2#Club"}
    for settings in (Settings.load(world.env), world.app.services.settings):
        assert {name: settings.get(name) for name in saved if settings.get(name)} == left
    [card] = await world.attempt("chat", "disconnect", name="mail")
    await world.tap(card, "Approve")
    assert PASSWORD not in settings.env_file.read_text()
    await world.attempt("mail", "search")
    assert "/connect" in world.last_result
