"""Telegram behind a line that resets, hangs, throttles or answers in its place."""

import asyncio

import pytest

from localgem import tasks
from localgem.channels.telegram import bot as client
from localgem.errors import Problem
from tests.standins.gemini import held, say
from tests.standins.server import until
from tests.standins.telegram_messages import chat_of
from tests.world import HOME_CHAT

MARK = "\n\n(This may be a repeat"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(client, "PAUSES", (0.01,))


def tries(world, method):
    return sum(name == method for name, _ in world.tg.calls)


async def drafting(bot, text="It is 42.", **fields):
    release = asyncio.Event()
    bot.gm.script(held(say(text), release, after_text=True))
    bot.tg.say("hi", **fields)
    await until(lambda: tries(bot, "sendMessageDraft"))
    return release


async def test_a_message_is_sent_until_telegram_has_it(bot):
    bot.tg.reset("sendMessage", times=7)
    [reply] = await bot.exchange("hi", "Take the pills.")
    assert reply.text.startswith(f"Take the pills.{MARK}")


async def test_every_copy_after_an_unanswered_one_says_that_it_may_be_a_repeat(bot):
    bot.tg.drop_after_accepting("sendMessage", times=2)
    first, *repeats = await bot.exchange("hi", "Maybe.")
    assert first.text == "Maybe."
    assert [repeat.text.startswith(f"Maybe.{MARK}") for repeat in repeats] == [True, True]
    assert bot.sql("SELECT state FROM outbox") == [("SENT",)]
    assert len(bot.gm.requests) == 1


async def test_a_stop_waits_for_the_answer_to_a_send_so_nothing_comes_twice(bot, monkeypatch):
    monkeypatch.setattr(tasks, "FINISHING_GRACE", 20)
    bot.tg.answer_late("sendMessage", 0.2)
    bot.app.services.outbox.post(HOME_CHAT, "a" * 4000 + "\n\n" + "b" * 4000)
    await until(lambda: bot.tg.sent)
    await bot.restart()
    await bot.idle()
    assert bot.tg.texts == ["a" * 4000, "b" * 4000]


async def test_a_stop_does_not_wait_for_an_answer_that_never_comes(bot, monkeypatch):
    monkeypatch.setattr(tasks, "FINISHING_GRACE", 0.05)
    bot.tg.hang_after_accepting("sendMessage")
    bot.app.services.outbox.post(HOME_CHAT, "Bins.")
    await until(lambda: bot.tg.sent)
    await bot.restart()
    await bot.idle()
    assert [MARK in text for text in bot.tg.texts] == [False, True]


async def test_no_repeat_is_sent_while_the_line_loses_every_answer(bot):
    await until(lambda: bot.tg.commands)
    bot.tg.drop_after_accepting("*", times=None)
    bot.app.services.outbox.post(HOME_CHAT, "Bins.")
    await until(lambda: tries(bot, "getMe") > 8)
    bot.tg.heal()
    await bot.idle()
    assert len(bot.tg.sent) == 2


@pytest.mark.parametrize("status", [200, 400, 403, 404, 502])
async def test_a_page_in_telegrams_place_loses_no_message(bot, status):
    bot.tg.answer_with_page("sendMessage", status, times=3)
    [reply] = await bot.exchange("hi", "Hello.")
    assert (reply.text[:6], MARK in reply.text) == ("Hello.", status == 502)


@pytest.mark.parametrize("status", [200, 401, 404, 409, 503])
async def test_a_page_in_telegrams_place_is_no_bad_token(world, status):
    world.tg.answer_with_page("deleteWebhook", status, times=5)
    world.tg.answer_with_page("getUpdates", status, times=30)
    await world.start()
    assert [reply.text for reply in await world.exchange("hi")] == ["OK"]


async def test_a_running_bot_outlasts_a_passing_refusal_of_its_token_but_not_a_lasting_one(bot):
    bot.tg.fail("getUpdates", 401, "Unauthorized", times=10)
    await bot.exchange("hi")
    assert (await bot.exchange("again"))[0].text == "OK"
    bot.tg.token = "1:another"
    bot.tg.say("wake the poll", user=666)
    await until(bot._serving.done)
    with pytest.raises(Problem, match="localgem setup"):
        await bot.stop()
    bot._serving = None


async def test_a_long_answer_of_emoji_fits_a_server_that_counts_utf16_units(bot):
    parts = await bot.exchange("hi", "😀" * 3000)
    assert "".join(part.text for part in parts) == "😀" * 3000
    assert len(parts) == tries(bot, "sendMessage") == 2


async def test_a_message_refused_as_too_long_is_split_again(bot):
    bot.tg.length_limits.update(text=900, caption=200)
    outbox, words = bot.app.services.outbox, [f"w{n}" for n in range(450)]
    outbox.post(HOME_CHAT, " ".join(words[:100]), file=outbox.enclose(b"a", "a.txt"))
    outbox.post(HOME_CHAT, " ".join(words[100:]))
    await bot.idle()
    assert " ".join(bot.tg.texts).split() == words
    assert all("too long" in refusal for refusal in bot.tg.violations)
    bot.tg.violations.clear()


async def test_half_a_surrogate_pair_loses_neither_draft_nor_answer(bot):
    bot.app.channels.of(HOME_CHAT).show_activity(HOME_CHAT, "Half \ud83d a smile.")
    [draft] = await until(lambda: bot.tg.drafts)
    assert (draft[:5], draft[-9:]) == ("Half ", " a smile.")
    bot.app.services.outbox.post(HOME_CHAT, "Half \ud83d a smile.")
    assert (await bot.tg.wait_for("a smile")).text == draft


async def test_an_upload_that_keeps_failing_holds_up_no_text_and_still_arrives(bot):
    bot.tg.reset("sendDocument", times=None)
    outbox = bot.app.services.outbox
    outbox.post(HOME_CHAT, "The film.", file=outbox.enclose(b"a", "a.mov"))
    outbox.post(HOME_CHAT, "Bins.")
    await bot.tg.wait_for("Bins.")
    bot.tg.heal()
    await bot.tg.wait_for("The film.")


async def test_an_alert_is_sent_until_telegram_has_it(bot):
    bot.tg.reset("sendMessage", times=3)
    bot.app.channels.alert("No room.")
    await bot.tg.wait_for(f"No room.{MARK}")


@pytest.mark.parametrize("topic", [None, 7])
async def test_the_stop_button_of_a_draft_stops_the_turn(bot, topic):
    await drafting(bot, message_thread_id=topic)
    bot.tg.stop_draft()
    assert (await bot.tg.wait_for("Stopped")).thread_id == topic


async def test_a_strangers_stop_button_stops_nothing(bot):
    release = await drafting(bot)
    for press in ({"chat": chat_of(666), "draft_id": 1}, {"chat": "odd"}):
        bot.tg.push({"stopped_message_generation": press})
    await until(lambda: not bot.tg.pending)
    release.set()
    await bot.idle()
    assert bot.tg.texts == ["It is 42."]


@pytest.mark.parametrize("method", ["sendMessageDraft", "sendChatAction"])
async def test_flood_control_on_a_courtesy_does_not_hold_the_answer(bot, method):
    bot.tg.fail(method, 429, "Too Many Requests: retry after 600", retry_after=600)
    release = asyncio.Event()
    bot.gm.script(held(say("It is 42."), release, after_text=True))
    bot.tg.say("hi")
    await until(lambda: tries(bot, method))
    release.set()
    await bot.tg.wait_for("It is 42.")


async def test_a_clock_put_back_does_not_stretch_flood_control(bot, clock):
    bot.tg.fail("sendMessage", 429, "Too Many Requests: retry after 1", retry_after=1)
    bot.app.services.outbox.post(HOME_CHAT, "Bins.")
    await until(lambda: bot.sql("SELECT 1 FROM preferences WHERE name = 'core:flood'"))
    clock.shift(-60 * 86400)
    await bot.tg.wait_for("Bins.")
