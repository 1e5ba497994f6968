"""A tap is bound to one plan, and one thing has one card."""

import asyncio
import threading
from datetime import UTC, datetime, timedelta

from localgem.skill import Effect, Result, Skill
from tests.core.notes import posted, with_notes
from tests.standins.gemini import call, calls, last
from tests.standins.server import until


def post(name, cover=""):
    return call("notes", "post", name=name, cover=cover)


async def test_a_tap_does_nothing_once_its_target_has_changed(world):
    await with_notes(world, a="as shown")
    [card] = await world.exchange("Post it", post("a"))
    await world.run("notes", "write", name="a", text="edited since")
    await world.tap(card, "Approve")
    assert posted(world) == []
    assert "changed since its card was shown" in world.last_result


async def test_the_lines_of_a_card_run_as_shown_although_one_alters_the_next(world):
    await with_notes(world, a="first")
    await world.exchange("/permissions notes ask")
    await world.exchange("Go", calls(call("notes", "write", name="a", text="second"), post("a")))
    await world.tap(world.cards[0], "Approve")
    assert posted(world) == ["first"]


async def test_a_newer_card_for_the_same_thing_replaces_the_older(world):
    await with_notes(world, a="A", b="B")
    [older] = await world.exchange("Post a", post("a"))
    [other] = await world.exchange("Post b", post("b"))
    [newer] = await world.exchange("Say hello first", post("a", "Hello "))
    assert older.text.endswith("Replaced by a newer card. Nothing was run.")
    for card in (older, other, newer):
        await world.tap(card, "Approve")
    assert posted(world) == ["B", "Hello A"]
    assert (await world.exchange("/tasks"))[0].text == "No tasks are open."


async def test_one_line_of_a_card_can_be_replaced_or_left_out(world):
    await with_notes(world, a="A", b="B", c="C")
    [card] = await world.exchange("Post all", calls(post("a"), post("b"), post("c")))
    await world.exchange("Say hello in a", post("a", "Hello "))
    await world.tap(card, "Leave out 3")
    assert "Number 1 was replaced. Number 3 was left out." in card.text
    await world.tap(card, "Approve")
    assert posted(world) == ["B"]


async def test_a_typed_yes_keeps_the_card_and_points_to_it_in_one_call(world):
    await with_notes(world, a="A")
    [card] = await world.exchange("Post a", post("a"))
    [pointer] = await world.exchange("Yes, send it", post("a"))
    assert "Tap Approve there" in pointer.text
    assert (world.cards, len(world.gm.requests)) == ([card], 2)
    await world.tap(card, "Approve")
    assert posted(world) == ["A"]


async def test_a_waiting_card_is_mentioned_once_and_its_expiry_is_said(world, clock):
    clock.move_to(datetime(2027, 3, 1, 8, 30, tzinfo=UTC))
    await with_notes(world, a="A")
    await world.exchange("Post a", post("a"))
    for hours, said in ((12.5, "Still waiting for your tap"), (12, "wasn't approved in time")):
        clock.shift(hours * 3600)
        world.wake()
        notice = await world.tg.wait_for(said)
        await world.idle()
    await world.restart()
    assert (await world.exchange("/tasks"))[0].text == "No tasks are open."
    assert sum(text.startswith(("⏳", "⌛")) for text in world.tg.texts) == 2
    await world.tap(notice, "Show it")
    await world.tap(world.cards[-1], "Approve")
    assert (len(world.cards), posted(world)) == (2, ["A"])


async def test_a_held_notice_of_expiry_is_dropped_once_the_card_is_asked_again(world, clock):
    clock.move_to(datetime(2027, 3, 1, 1, tzinfo=UTC))
    await with_notes(world, a="A")
    await world.exchange("/quiet 22:00-07:00")
    [card] = await world.exchange("Post a", post("a"))
    clock.shift(25 * 3600)
    world.wake()
    await until(lambda: "Ask again" in card.labels)
    held = "SELECT 1 FROM outbox WHERE state = 'HELD'"
    assert world.sql(held)
    await world.tap(card, "Ask again")
    assert not world.sql(held)


async def test_a_card_that_code_raised_survives_a_restart_and_runs_once(world):
    script = Skill("script", "Calls another skill.")

    @script.action(Effect.WORK)
    async def run(ctx):
        """Run it."""
        await ctx.run("notes", "post", name="a")

    world.skills.append(script)
    await with_notes(world, a="A")
    world.gm.script(call("script", "run"))
    world.tg.say("Go")
    [card] = await until(lambda: world.cards)
    # A card whose sending is cut short is rightly sent again.
    await until(lambda: not world.sql("SELECT 1 FROM outbox WHERE state = 'QUEUED'"))
    await world.restart()
    await world.idle()
    assert await world.tap(card, "Approve") == "Approved."
    assert (posted(world), len(world.cards)) == (["A"], 1)
    assert "✅ Posted a" in world.tg.texts


async def test_a_stopped_turn_stays_stopped_whatever_its_threads_go_on_to_do(world):
    stubborn, release, loop = (
        Skill("stubborn", "Goes on."),
        threading.Event(),
        asyncio.get_running_loop(),
    )
    begun = asyncio.Event()

    @stubborn.action(Effect.WORK)
    def run(ctx):
        """Wait, and then ask for more."""
        loop.call_soon_threadsafe(begun.set)
        release.wait(60)
        more = asyncio.run_coroutine_threadsafe(ctx.run("notes", "post", name="a"), loop)
        more.add_done_callback(lambda _: loop.call_soon_threadsafe(begun.clear))
        return Result(receipt="Finished anyway", confirmed=True)

    world.skills.append(stubborn)
    await with_notes(world, a="A")
    world.gm.script(calls(call("stubborn", "run"), call("notes", "write", name="b", text="B")))
    world.tg.say("Go")
    await begun.wait()
    await world.exchange("/stop")
    release.set()
    await world.tg.wait_for("Finished anyway")
    await until(lambda: not begun.is_set())
    assert world.sql("SELECT state FROM turns") == [("STOPPED",)]
    assert (world.cards, world.sql("SELECT name FROM notes")) == ([], [("a",)])


async def test_a_card_says_what_waits_behind_it_and_outcomes_come_below_it(world):
    def write(name):
        return call("notes", "write", name=name, text="x")

    await with_notes(world, a="A")
    first, card = await world.exchange(
        "Go", last(calls(write("b"), post("a"), write("c")), "Mind!")
    )
    assert "I'll also do this: Note c" in card.text
    await world.tap(card, "Approve")
    assert first.text == "✅ Noted b"
    assert world.tg.texts[-2:] == ["✅ Posted a\n✅ Noted c", "Mind!"]


async def test_a_reminder_does_not_wait_behind_another_skills_card(world, clock):
    await with_notes(world, a="A")
    soon = datetime.now(UTC) + timedelta(minutes=30)
    remind = call("scheduler", "remind", text="Answer Sam", at=soon.isoformat())
    receipt, card = await world.exchange("Go", last(calls(post("a"), remind), ""))
    assert receipt.text.startswith("✅ Reminder set: Answer Sam")
    assert "also do this" not in card.text
    clock.move_to(soon + timedelta(seconds=1))
    world.wake()
    await world.tg.wait_for("⏰ Answer Sam")
    await world.tap(card, "Approve")
    assert posted(world) == ["A"]
    assert world.sql("SELECT count(*) FROM schedules") == [(1,)]


async def test_a_reminder_does_not_wait_behind_a_jobs_card(bot):
    job = call("scheduler", "job", name="News", repeat="FREQ=DAILY;BYHOUR=8", prompt="The news")
    remind = call("scheduler", "remind", text="Oven", at="2099-01-05T10:00")
    receipt, card = await bot.exchange("Go", last(calls(job, remind), ""))
    assert receipt.text.startswith("✅ Reminder set: Oven")
    await bot.tap(card, "Approve")
    assert bot.sql("SELECT kind FROM schedules ORDER BY id") == [("reminder",), ("job",)]


async def test_a_new_event_waits_for_a_card_that_deletes_its_twin(bot):
    dentist = {"title": "Dentist", "start": "2099-01-05T10:00"}
    await bot.run("calendar", "create", **dentist)
    again = calls(
        call("calendar", "delete", id="Dentist", day="2099-01-05"),
        call("calendar", "create", **dentist),
    )
    *_, card = await bot.exchange("Go", last(again, ""))
    assert "I'll also do this" in card.text
    await bot.tap(card, "Approve")
    assert bot.sql("SELECT count(*) FROM calendar_events") == [(1,)]


async def test_an_addition_waits_for_a_card_that_could_take_it_away(bot):
    await bot.run("lists", "add", list="camping", items=["tent"])
    await bot.taint()
    clear, add = (
        call("lists", "remove", list="camping"),
        call("lists", "add", list="camping", items=["map"]),
    )
    [card] = await bot.exchange("Go", last(calls(clear, add), ""))
    assert "I'll also do this: Add to camping (what: map)" in card.text
    await bot.tap(card, "Approve")
    assert bot.sql("SELECT text FROM list_rows WHERE NOT done") == [("map",)]
