"""Gemini's bad days, and the budget."""

import asyncio
import json

import pytest

from localgem.gemini import client
from localgem.gemini.failures import Trouble, classify
from tests import samples
from tests.standins.evidence import outside
from tests.standins.gemini import (
    call,
    cut_stream,
    daily_quota,
    ended,
    function,
    held,
    http_error,
    needs_billing,
    overloaded,
    rate_limited,
    say,
    stream_error,
)
from tests.standins.server import until

MAIN, LITE = "gemini-4-hydrogen", "gemini-3.5-flash-lite"


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The waits between attempts, recorded instead of slept."""
    taken = []

    async def record(seconds):
        taken.append(seconds)

    monkeypatch.setattr(client, "sleep", record)
    return taken


def quota(quota_id, message="You exceeded your current quota."):
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "30s"}]
    return http_error(429, 429, message, details=details)


def models(bot):
    return [request.model for request in bot.gm.requests]


async def test_a_per_minute_limit_is_waited_out_only_if_the_lite_model_has_one_too(bot, pauses):
    limit = quota("RequestsPerMinutePerModel")
    *notices, answer = await bot.exchange("hi", limit, limit, "Hello.")
    assert (pauses, answer.text, models(bot)) == ([30], "Hello.", [MAIN, LITE, LITE])
    assert "per-minute limit" in notices[0].text


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        (quota("RequestsPerDayPerModel"), "today's quota"),
        (rate_limited(40), "per-minute limit"),
        (daily_quota(), "today's quota"),
        (quota("RequestsPerMinute", "Quota exceeded, limit: 0"), "needs billing"),
        (needs_billing(), "needs billing"),
    ],
)
async def test_a_spent_model_gives_way_to_a_cheaper_one_and_says_so_once(
    bot, pauses, failure, words
):
    notice, _ = await bot.exchange("hi", failure)
    assert words in notice.text
    assert LITE in notice.text
    assert len(await bot.exchange("again")) == 1
    assert (pauses, models(bot)) == ([], [MAIN, LITE, LITE])


async def test_a_rest_begun_while_the_clock_was_ahead_ends_when_it_is_put_right(bot, clock):
    clock.shift(400 * 86400)
    await bot.exchange("hi", daily_quota())
    clock.shift(-400 * 86400)
    await bot.exchange("again")
    assert models(bot) == [MAIN, LITE, MAIN]


async def test_with_every_model_spent_the_request_is_kept_and_answered_later(bot, clock):
    [notice] = await bot.exchange("hi", daily_quota(), daily_quota())
    assert "I've kept your request" in notice.text
    await bot.restart()
    assert len(bot.gm.requests) == 2
    clock.shift(12 * 3600)
    bot.wake()
    await bot.tg.wait_for("OK")


async def test_an_outage_keeps_every_message_and_the_next_one_retries(bot):
    await bot.gm.go_offline()
    [notice] = await bot.exchange("first")
    assert "can't reach Gemini" in notice.text
    await bot.gm.come_back()
    await bot.exchange("second")
    [request] = bot.gm.requests
    assert "first" in request.last_user_text
    assert "second" in request.last_user_text


async def test_a_voice_note_survives_an_outage(bot):
    bot.gm.script(*[overloaded()] * 3)
    bot.tg.say_file("voice", samples.OGG)
    notice = await bot.tg.wait_for("overloaded")
    await bot.tap(notice, "Try now", "Hello there", "Hi.")
    assert bot.tg.texts[-1] == "Hi."


async def test_a_bad_key_is_explained_and_the_request_answered_once_it_is_mended(world):
    good = world.env["GEMINI_API_KEY"]
    await world.start(GEMINI_API_KEY="a-wrong-key")
    [notice] = await world.exchange("hi")
    assert "localgem setup" in notice.text
    await world.restart(GEMINI_API_KEY=good)
    await world.tg.wait_for("OK")


async def test_a_cut_stream_is_retried_and_its_half_answer_never_sent(bot):
    assert [m.text for m in await bot.exchange("hi", cut_stream("Half"), "Whole.")] == ["Whole."]


@pytest.mark.parametrize(
    ("reply", "words", "attempts"),
    [
        (stream_error("malformed_function_call", "x"), "broken tool call", 3),
        (stream_error("safety", "x"), "safety filter", 1),
        (http_error(400, "content_blocked", "x"), "safety filter", 1),
        (stream_error("recitation", "x"), "copied a source", 1),
        (ended("incomplete"), "length limit", 1),
        (ended("something_new"), "something_new", 2),
        (ended("failed", "Half"), "failed", 2),
        (ended("completed"), "empty answer", 2),
    ],
)
async def test_a_bad_generation_is_explained_and_never_counted_as_done(bot, reply, words, attempts):
    [notice] = await bot.exchange("hi", *[reply] * attempts)
    assert words in notice.text
    assert len(bot.gm.requests) == attempts
    assert bot.sql("SELECT state FROM turns") != [("DONE",)]
    await bot.tap(notice, "Try again", "Better.")
    assert bot.tg.texts[-1] == "Better."


async def test_an_answer_cut_at_the_length_limit_says_so(bot):
    answer, note = await bot.exchange("hi", ended("incomplete", "Chapter one"))
    assert answer.text == "Chapter one"
    assert "length limit" in note.text


async def test_a_retired_model_brings_a_picker_and_then_the_answer(bot):
    bot.gm.models[:] = ["gemini-helium", "gemini-4-neon", "gemini-embedding-2"]
    [picker] = await bot.exchange("hi")
    assert picker.labels == ["gemini-helium ($1.5 in, $7.5 out)", "gemini-4-neon ($3 in, $15 out)"]
    await bot.tap(picker, "gemini-helium", "Hello.")
    assert bot.tg.texts[-1] == "Hello."
    assert [model for model in models(bot) if model != MAIN] == ["gemini-helium"]


async def test_the_model_is_chosen_by_command_or_setting_with_no_model_call(world):
    await world.start(LOCALGEM_MODEL_MAIN="gemini-3.8-flash")
    await world.exchange("hi")
    await world.exchange("/model gemini-helium")
    assert "no model called" in (await world.exchange("/model nonsense"))[0].text
    await world.exchange("hi")
    assert models(world) == ["gemini-3.8-flash", "gemini-helium"]


async def test_a_rejected_picture_cannot_break_the_conversation(bot):
    bad = http_error(400, "invalid_request", "Unable to process input image.")
    bot.gm.responder = lambda request: bad if request.media else "Fine."
    bot.tg.say_file("photo", samples.picture())
    await bot.idle()
    assert "going on without it" in bot.tg.texts[0]
    await bot.exchange("hi")
    assert [bool(request.media) for request in bot.gm.requests] == [True, False, False]


async def test_rejected_text_cannot_break_the_conversation(bot):
    bad = http_error(400, "invalid_request", "No.")
    bot.gm.responder = lambda request: bad if "poison" in request.text else "Fine."
    await bot.exchange("My code word is plum")
    assert "rejected" in (await bot.exchange("poison"))[0].text
    assert (await bot.exchange("hi"))[0].text == "Fine."
    assert "plum" in bot.gm.requests[-1].text


async def test_a_lookup_can_hand_over(bot):
    [answer] = await bot.exchange("When is Easter?", function("hand_over"), "From the agent.")
    assert answer.text == "From the agent."
    assert [request.grounded for request in bot.gm.requests] == [True, False]


async def test_the_cap_survives_a_restart_and_a_tap_extends_it(world):
    await world.start(LOCALGEM_DAILY_BUDGET_USD="0.50")
    await world.run("scheduler", "remind", text="Still fires", at="2099-01-01T00:00")
    costly = say("Dear.", usage={"total_input_tokens": 332_000})
    await world.exchange("hi", costly)
    await world.restart()
    [notice] = await world.exchange("more")
    [brief] = await world.exchange("and more")
    assert "budget of $0.50" in notice.text
    assert brief.text == "⏸ Kept for later. Today's budget is used up."
    [usage] = await world.exchange("/usage")
    assert "Today: $0.50 of $0.50" in usage.text
    assert "chat: $0.50, 1 call" in usage.text
    assert len(world.gm.requests) == 1

    await world.tap(notice, "Raise today's cap to $1.00", "Back.")
    assert world.tg.texts[-1] == "Back."
    assert "and more" in world.gm.requests[-1].text


async def test_calls_side_by_side_cannot_pass_the_cap_together(world):
    await world.start(LOCALGEM_DAILY_BUDGET_USD="0.30")

    async def use_every_token(request):
        await asyncio.sleep(0.05)
        allowed = request.body["generation_config"]["max_output_tokens"]
        return say("Long.", usage={"total_output_tokens": allowed, "total_thought_tokens": 0})

    world.gm.responder = use_every_token
    for topic in range(1, 6):
        world.tg.say("hi", message_thread_id=topic, is_topic_message=True)
    await world.idle()
    [(spent,)] = world.sql("SELECT total(dollars) FROM charges")
    assert 0.25 < spent <= 0.30


async def test_retries_are_counted(bot):
    await bot.exchange("hi", cut_stream("Half"), call("files", "list"), "Done.")
    assert [cost > 0 for (cost,) in bot.sql("SELECT dollars FROM charges")] == [True] * 3


async def test_an_idle_week_makes_no_model_call(bot, clock):
    for _ in range(7 * 4):
        clock.shift(6 * 3600)
        bot.wake()
        await asyncio.sleep(0.01)
    await until(lambda: bot.tg.polls)
    assert (bot.gm.requests, bot.tg.sent) == ([], [])


@pytest.mark.parametrize(
    ("name", "trouble", "wait"),
    [
        ("vercel-ai/google-429-retry-info.json", Trouble.RATE_LIMIT, 34.4),
        ("firebase/unary-failure-api-key.json", Trouble.BAD_KEY, None),
        ("firebase/unary-failure-unknown-model.json", Trouble.RETIRED, None),
    ],
)
def test_recorded_errors_are_told_apart(name, trouble, wait):
    body = json.loads(outside(f"gemini-recordings/{name}").read_text())
    for shape in (body, [body]):
        failure = classify(MAIN, body["error"]["code"], shape)
        assert (failure.trouble, failure.wait) == (trouble, wait)


async def test_a_request_waits_only_for_the_model_that_is_back_first(bot, clock):
    bot.gm.script(rate_limited(100), daily_quota())
    await bot.exchange("hi")
    bot.gm.script("Back.")
    clock.shift(130)
    bot.wake()
    await bot.tg.wait_for("Back.")


async def test_money_that_is_only_promised_does_not_hold_a_request_until_tomorrow(world, clock):
    await world.start(LOCALGEM_DAILY_BUDGET_USD="0.05")
    release = asyncio.Event()
    world.gm.script(held("First.", release), "Second.")
    world.tg.say("hi", message_thread_id=1)
    await until(lambda: world.gm.requests)
    world.tg.say("hi", message_thread_id=2)
    await world.tg.wait_for("⏸")
    release.set()
    await world.idle()
    clock.shift(60)
    world.wake()
    await world.tg.wait_for("Second.")


@pytest.mark.parametrize("status", [408, 499])
def test_a_timeout_is_not_taken_for_a_rejection_of_the_chat(status):
    assert classify("m", status, {"error": {"message": "Cancelled"}}).trouble is Trouble.OVERLOADED
