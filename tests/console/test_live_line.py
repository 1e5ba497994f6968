"""The line to Gemini: drops, refusals, silence, money, and what the chat hears afterwards."""

import pytest

from localgem.channels.console import call as calling
from localgem.gemini import live
from tests.standins.server import until
from tests.world import HOME_CHAT

JPEG = b"\xff\xd8"
CARD_NUMBER = "4111 1111 1111 1111"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(live, "PAUSES", (0, 0.01, 0.01, 0.01))


async def test_the_ten_minute_hang_up_waits_for_the_reply_and_resumes(desk):
    await desk.open()
    caller, first = await desk.call()
    assert first.setup.context_window_compression.sliding_window
    await desk.gemini.give_handle(first)
    await first.hear("Go on")
    await first.send({"goAway": {"timeLeft": "50s"}})
    await first.say("To the end.")
    handle = await desk.gemini.give_handle(first)
    second = await desk.gemini.session(2)
    assert second.setup.session_resumption.handle == handle
    assert caller.told("text") == ["Go on", "To the end."]


async def test_words_said_during_an_outage_are_sent_after_it(desk, monkeypatch):
    monkeypatch.setattr(live, "PAUSES", (0.02,) * 1000)
    await desk.open()
    caller, _ = await desk.call()
    await desk.gemini.go_offline()
    await until(lambda: caller.told("state").count("reconnecting") > 1)
    await caller.socket.send(b"a" + b"\x01\x02" * 320)
    await desk.gemini.come_back()
    second = await desk.gemini.session(2)
    assert await until(lambda: second.audio) == b"\x01\x02" * 320


async def test_a_refused_handle_starts_afresh_with_the_call_so_far(desk):
    await desk.open()
    caller, first = await desk.call()
    await desk.gemini.give_handle(first)
    await first.hear(f"My locker is 58 and my card is {CARD_NUMBER}")
    await until(lambda: caller.told("text"))
    desk.gemini.handles.clear()
    first.drop()
    second = await desk.gemini.session(2)
    assert second.setup.session_resumption.handle is None
    assert "My locker is 58" in second.instructions and CARD_NUMBER not in second.instructions


async def test_each_refusal_is_explained_and_only_outages_are_retried(desk, world):
    await desk.open()
    for refusal, tries, said in [
        ((1007, "API key not valid. Please pass a valid API key."), 1, "refused your API key"),
        ((1008, "models/x is not found for API version v1beta"), 1, "doesn't offer gemini-4-live"),
        ((1011, "You exceeded your current quota"), 1, "It said: You exceeded"),
        ((1011, "Your project has exceeded its monthly spending cap."), 1, "at its cap"),
        ((1008, "Your project has been denied access."), 1, "denied access"),
        ((1011, "Internal error encountered."), 5, "overloaded"),
    ]:
        desk.gemini.attempts = 0
        desk.gemini.refusals.extend([refusal] * tries)
        assert said in await (await desk.dial()).ending()
        assert desk.gemini.attempts == tries
    assert world.sql("SELECT total(dollars) FROM charges") == [(0,)]


async def test_half_a_character_in_a_call_loses_no_words(desk):
    await desk.open()
    caller, gemini = await desk.call()
    await gemini.hear("Hello \ud83d")
    assert (await gemini.run("files", "write", path="a.txt", text="\udc00"))["outcome"] != "failed"
    assert caller.told("text") == ["Hello \ufffd"]


async def test_with_no_budget_nothing_connects(desk):
    await desk.open(LOCALGEM_DAILY_BUDGET_USD="0.01")
    assert "budget" in await (await desk.dial()).ending()
    assert desk.gemini.attempts == 0


async def test_with_no_key_it_says_what_to_run(desk):
    await desk.open(GEMINI_API_KEY="")
    assert "localgem setup" in await (await desk.dial()).ending()


async def test_a_call_holds_its_next_reply_against_the_bots_budget_too(bot, desk):
    await desk.open()
    caller, gemini = await desk.call()
    budget = bot.app.services.gemini.budget
    await until(lambda: budget.left() < 2 - 4096 * 12e-6)
    await gemini.hear("Hello")
    await gemini.say("Hello.", read=2000, written=100)
    await until(lambda: len(caller.told("text")) == 2 and len(bot.sql("SELECT 1 FROM charges")) > 1)
    assert "another tab" in await (await desk.dial()).ending()
    await caller.socket.close()
    await until(lambda: budget.left() == pytest.approx(2 - 2000 * 3e-6 - 100 * 12e-6))
    charged = "SELECT title FROM turns JOIN charges ON turn_id = turns.id WHERE dollars > 0"
    assert bot.sql(charged) == [("Hello",)]


async def test_frames_keep_to_one_a_second_and_the_newest_wins(desk):
    await desk.open()
    caller, gemini = await desk.call()
    await caller.socket.send(b"s" + JPEG + b"first")
    await until(lambda: gemini.frames)
    for number in range(20):
        await caller.socket.send(b"s" + JPEG + b"%d" % number)
    await until(lambda: gemini.frames[-1] == JPEG + b"19")
    assert len(gemini.frames) <= 3


async def test_a_silent_call_ends_by_itself(desk, monkeypatch):
    monkeypatch.setattr(calling, "SILENCE", 0.6)
    await desk.open()
    await desk.console.app.services.gemini.transport.sdk()
    caller = await desk.dial()
    assert "of silence" in await caller.ending()
    await until(lambda: all(session.closed for session in desk.gemini.sessions))
    assert desk.gemini.requests == []


async def test_telegram_hears_a_summary_and_can_recall_the_words(bot, desk):
    await desk.open()
    desk.gemini.script("They chose the Porto train.")
    caller, gemini = await desk.call()
    await caller.socket.send(b"c" + JPEG)
    await until(lambda: gemini.frames)
    await gemini.hear(f"Train or plane to Porto? Pay with {CARD_NUMBER}")
    await gemini.say("The train is calmer. " * 40)
    await until(lambda: len(caller.told("text")) == 2)
    await caller.socket.close()
    await until(lambda: bot.sql("SELECT 1 FROM items WHERE text LIKE 'They chose%' AND tainted"))
    summarised = str(desk.gemini.requests[0].body)
    assert "Train or plane" in summarised and CARD_NUMBER not in summarised

    await bot.exchange("What did we settle on?", "The train.")
    seen = str(bot.gm.requests[-1].body["input"])
    assert "They chose the Porto train." in seen and "chat.recall turn:1" in seen
    assert "The train is calmer" in (await bot.run("chat", "recall", handle="turn:1"))[1]


async def test_a_killed_console_closes_its_card_and_reports_when_it_next_starts(desk, world):
    world.process = await desk.launch()
    _, gemini = await desk.call()
    await gemini.hear("Tidy my downloads")
    await gemini.call("system", "shell", command="echo tidy")
    await until(lambda: world.sql("SELECT 1 FROM cards"))
    await world.kill()

    await desk.open()
    assert world.sql("SELECT decision FROM cards") == [("withdrawn",)]
    told = "SELECT text FROM items JOIN turns ON turn_id = turns.id WHERE conversation = ?"
    ((note,),) = world.sql(told, HOME_CHAT)
    assert "Owner: Tidy my downloads" in note and "cancelled" in note
