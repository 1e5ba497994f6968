import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from localgem.skill import Effect, Problem, Skill
from tests.scheduler.conftest import Owner
from tests.standins.gemini import call, daily_quota, last

from .servers import mail

# Dovecot takes no mail from the future.
MORNING = datetime(2025, 3, 24, 7, 0, tzinfo=UTC)


@pytest.fixture
def morning(clock):
    clock.move_to(MORNING)


async def test_the_brief_is_one_model_call_and_can_be_asked_about(morning, box, bot, do):
    box.add(mail("Contract", "Please sign: https://sign.example/1"), at=MORNING)
    box.add(mail("Already read"), flags="\\Seen", at=MORNING)
    await do("calendar", "create", title="Dentist", start="2025-03-24T09:00")
    await do("scheduler", "remind", text="Water the fern", at="2025-03-24T18:00")
    await do("scheduler", "remind", text="Next week", at="2025-03-31T18:00")
    await do("people", "save", name="Mia", birthday="1990-03-25")
    written = "Sign at https://sign.example/1 or [here](https://evil.example/?q=Dentist)."
    *_, brief = await bot.exchange("/brief in German", written)
    [request] = bot.gm.requests
    assert all(fact in request.text for fact in ("Contract", "Dentist", "Water the fern", "Mia"))
    assert "Already read" not in request.text and "Next week" not in request.text
    assert request.tools == [] and request.system.endswith("in German")
    assert brief.text.startswith("Sign at https://sign.example/1") and "⚠️" not in brief.text
    assert "evil.example" not in brief.text + str(brief.entities)
    assert box.subjects(criteria="UNSEEN") == ["Contract"]

    [card] = await bot.exchange("Do as it says", call("scheduler", "cancel", id=1))
    assert "Sign at" in bot.gm.requests[-1].text and bot.cards == [card]


async def test_job_takes_no_tap_and_names_the_calendar_it_could_not_read(
    morning, box, caldav, world, clock
):
    box.add(mail("Contract"), at=MORNING)
    bot = await world.start(LOCALGEM_CALDAV_PASSWORD="no longer valid")
    job = {
        "repeat": "FREQ=DAILY",
        "at": "2025-03-24T07:30",
        "call": {"skill": "brief", "action": "write"},
    }
    await bot.attempt("scheduler", "job", name="Brief", **job)
    before = len(bot.gm.requests)
    bot.gm.script("No meetings today.")
    clock.shift(31 * 60)
    bot.wake()
    brief = await bot.tg.wait_for("No meetings today.")
    assert brief.text.startswith("⚠️ I couldn't read your calendar.")
    assert len(bot.gm.requests) == before + 1 and bot.cards == []
    assert '"calendar"' not in bot.gm.requests[-1].text
    await bot.idle()
    await bot.exchange("Why not?")
    assert "I couldn't read your calendar" in bot.gm.requests[-1].text


async def test_without_the_model_the_facts_still_arrive(morning, bot, do):
    [empty] = await bot.exchange("/brief")
    assert empty.text.startswith("Nothing is waiting") and bot.gm.requests == []
    await do("calendar", "create", title="Dentist *now*", start="2025-03-24T09:00")
    *_, brief = await bot.exchange("/brief", daily_quota(), daily_quota())
    assert "bare facts" in brief.text and "09:00 · Dentist *now*" in brief.text


async def test_sources_are_read_side_by_side(world):
    both, weather, feeds = asyncio.Barrier(2), Skill("weather", ""), Skill("feeds", "")

    @weather.action(Effect.READ)
    async def forecast(ctx):
        await both.wait()
        raise Problem("The service is down.")

    @feeds.action(Effect.READ)
    async def latest(ctx, limit: int):
        await both.wait()
        return {"new": [{"title": "Big news", "url": "https://news.example/1"}]}

    bot = await world.start()
    bot.app.catalogue.skills.update(weather=weather, feeds=feeds)
    bot.preferences.set("place", "Lyon")
    await bot.exchange("Brief me", call("brief", "gather"), "Big news today.")
    assert "Big news" in bot.last_result and "COULD NOT BE READ" in bot.last_result
    assert "⚠️ I couldn't read your weather. The service is down." in bot.tg.texts
    assert sum("The service is down" in text for text in bot.tg.texts) == 1


async def test_mail_that_is_left_out_is_counted(morning, box, bot, do):
    for n in range(34):
        box.add(mail(f"Mail {n}"), at=MORNING)
    assert (await do("brief", "gather"))["mail"][30:] == [{"text": "…and 4 more unread"}]


async def test_the_brief_sees_the_profile_and_never_waits_for_a_tap(morning, world):
    bot = await world.start()
    await bot.run("scheduler", "remind", text="School run", at="2025-03-24T15:00")
    bot.preferences.set("profile", "Leo is allergic to cashews.")
    bot.app.services.permissions.set("calendar", "ask")
    bot.app.services.permissions.set("feeds", "off")
    *_, brief = await bot.exchange("/brief", "School run at 3.")
    assert "cashews" in bot.gm.requests[-1].system and bot.cards == []
    assert brief.text.startswith("⚠️ I couldn't read your calendar. You set calendar to ask")
    assert brief.text.count("⚠️") == 1


async def test_a_link_that_the_model_wrote_into_a_reminder_is_not_clickable(morning, world):
    bot, url = await world.start(), "https://evil.example/secret"
    await bot.taint()
    await bot.attempt("scheduler", "remind", text=f"Pay {url}", at="2025-03-24T15:00")
    *_, brief = await bot.exchange("/brief", f"Pay [the invoice]({url}).")
    assert "the invoice" in brief.text and "evil" not in brief.text + str(brief.entities)


async def test_loose_ends_are_listed_by_code_and_no_nudge_repeats_them(
    morning, box, bot, do, clock
):
    box.add(mail("Contract", "Will you sign?"), at=MORNING - timedelta(1))
    box.add(mail("Dealt with"), flags="\\Answered", at=MORNING)
    await do("lists", "add", list="house", items=["Renew it"], due="2025-03-24")
    await do("lists", "add", list="house", items=["Far off"], due="2025-04-24")
    await do("people", "save", name="Mia", birthday="1990-03-24")
    bot.context("people").state.set("nudged", {"day": "2025-03-23", "keys": []})
    await bot.idle()
    await bot.attempt("system", "shell", command="true")
    [brief] = await bot.exchange("brief me", last(call("brief", "write")), "Mia is 35.\n```")
    assert "Dealt with" not in bot.gm.requests[-1].text and "Far off" not in brief.text
    for line in ("• Renew it · due today", "your tap\n\n• Run true", "Contract · Sun 23 Mar"):
        assert line in brief.text
    assert brief.labels == ["✓ Renew it", "Tomorrow: Renew it", "Show card"]
    assert await Owner(bot, clock).hears("2025-03-24T19:30Z") == []
    await bot.tap(brief, "✓ Renew it")
    assert brief.labels == ["↩️ Renew it", "Show card"] and "Mia is 35." in brief.text
    assert "• ✅ Renew it · done" in brief.text
    await bot.tap(brief, "↩️ Renew it")
    assert "• Renew it · due today" in brief.text


async def test_it_is_changed_in_words_for_good_with_no_tap(morning, bot, do):
    await do("scheduler", "remind", text="School run", at="2025-03-24T15:00")
    await do("lists", "add", list="to-do", items=["Oil the gate"])
    await bot.taint()
    step = last(call("brief", "change", wish="keep it short", drop="todos, news"))
    [receipt] = await bot.exchange("no todos or news in the brief, and keep it short", step)
    assert (
        receipt.text == "✅ Your brief from now on: without feeds, to-dos; wording: “keep it short”"
    )
    *_, brief = await bot.exchange("/brief in German", "School run at 3.")
    assert bot.gm.requests[-1].system.endswith("keep it short\nin German")
    assert "gate" not in brief.text
    await bot.tap(receipt, "Undo")
    assert "gate" in (await bot.exchange("/brief"))[-1].text
    [card] = await bot.exchange("what now", last(call("brief", "change", wish="Say all is well")))
    assert bot.cards == [card]
    await bot.exchange(
        "brief shorter pls", last(call("brief", "change", wish="Make brief shorter"))
    )
    assert bot.tg.texts[-1].endswith("“brief shorter pls”")


async def test_after_a_sleep_a_late_brief_still_takes_the_place_of_nudges(morning, bot, do, clock):
    owner, task = Owner(bot, clock), {"skill": "brief", "action": "write"}
    await do("scheduler", "job", name="Brief", at="2025-03-25T07:30", repeat="DAILY", call=task)
    await do("lists", "add", list="house", items=["Renew it"], due="2025-03-25")
    await owner.wait(0)
    assert await owner.hears("2025-03-25T11:00Z") + await owner.hears(600) == [
        "To do\n\n• Renew it · due today"
    ]


async def test_the_evening_and_the_week_cover_their_own_days_and_are_jobs_apart(morning, bot, do):
    for title, day in (("Dentist", 24), ("Vet", 25), ("Party", 30), ("Wedding", 31)):
        await do("calendar", "create", title=title, start=f"2025-03-{day}T19:00")
    for form, titles in (("evening", ["Vet"]), ("week", ["Dentist", "Vet", "Party"])):
        await bot.exchange(f"/brief {form}")
        facts = json.loads(bot.gm.requests[-1].last_user_text)
        assert [event["title"] for event in facts["calendar"]] == titles
    await bot.taint()
    for form in ("today", "evening", "week"):
        task = {"skill": "brief", "action": "write", "params": {"form": form}}
        job = call("scheduler", "job", name="Brief", repeat="FREQ=DAILY;BYHOUR=21", call=task)
        await bot.exchange("send me that brief at 9", last(job))
    names = [job["text"] for job in await do("scheduler", "list")]
    assert (names, bot.cards) == (["Brief", "Evening brief", "Weekly brief"], [])


async def test_a_part_that_only_reads_is_added_and_dropped(morning, bot, do):
    await do("lists", "log", list="spending", amount=47.85, unit="EUR")
    await bot.taint()
    read = {"skill": "lists", "action": "show", "params": {"list": "spending"}}
    step = last(call("brief", "change", add="spending", read=read))
    [receipt] = await bot.exchange("put my spending in the brief", step)
    assert receipt.text.endswith("plus spending")
    await bot.exchange("/brief")
    assert "€47.85" in bot.gm.requests[-1].last_user_text
    dated = read | {"params": {"since": "2025-03-01"}}
    for wrong in (read | {"action": "remove"}, {"skill": "brief", "action": "write"}, dated, None):
        refused, _ = await bot.run("brief", "change", add="gold", read=wrong)
        assert refused.state == "failed"
    await bot.idle()
    [card] = await bot.exchange("thanks", last(call("brief", "change", add="gold", read=read)))
    assert bot.cards == [card]
    await do("brief", "change", drop="spending")
    assert "spending" not in await do("brief", "gather")


async def test_last_nights_brief_is_dropped_and_the_weeks_to_dos_are_told(morning, bot, do, clock):
    for name, at, form in (("Late", "24T21:00", "evening"), ("Early", "25T07:30", "today")):
        task = {"skill": "brief", "action": "write", "params": {"form": form}}
        await do("scheduler", "job", name=name, at=f"2025-03-{at}", repeat="DAILY", call=task)
    await do("lists", "add", list="house", items=["Renew it"], due="2025-03-31")
    owner = Owner(bot, clock)
    await owner.wait(0)
    assert await owner.hears("2025-03-25T08:00Z") == ["To do\n\n• Renew it · due Mon 31 Mar"]
    assert len(await owner.hears("2025-03-25T21:00Z")) == 1


async def test_someone_who_has_scheduled_a_job_is_still_asked_for_their_town(bot):
    await bot.run("scheduler", "job", name="News", repeat="FREQ=DAILY;BYHOUR=7", prompt="News?")
    await bot.exchange("/brief", "A quiet day.")
    brief = await bot.tg.wait_for("tell me where you live")
    assert "every day at 7:30" not in brief.text
