"""The same actions on each calendar that can be written."""

import random
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import icalendar
import pytest

from tests import samples
from tests.standins.gemini import call, calls
from tests.standins.server import until

from . import conftest

PARIS = "Europe/Paris"
# A Monday. The clocks in Paris go forward on the Sunday after it.
MONDAY = "2098-03-24"


@pytest.fixture(params=["local", "caldav", "google"])
def kind(request, world):
    world.env["LOCALGEM_TIMEZONE"] = PARIS
    if request.param != "local":
        request.getfixturevalue(request.param)
    return request.param


@pytest.fixture
def agenda(do):
    async def listed(start=MONDAY, end="2098-04-30", **params):
        return (await do("calendar", "list", start=start, end=end, **params))["events"]

    return listed


def with_reply(reply, action, **params):
    return conftest.with_reply(reply, "calendar", action, **params)


def brief(events):
    return [f"{event['start'][5:]} {event['title']}" for event in events]


async def test_an_event_is_added_changed_deleted_and_each_undone(kind, bot, do, agenda, undo):
    text = {"title": "Zoë; 🎂, a\\b", "location": "Café", "notes": "One\r\nEND:VEVENT\nTwo"}
    made, data = await bot.run("calendar", "create", start=f"{MONDAY}T09:00", **text)
    assert made.state == "confirmed" and "Mon 24 Mar 2098, 09:00–10:00" in made.receipt
    [event] = await agenda()
    assert (event["id"], event["title"]) == (data["id"], text["title"])
    assert event["notes"] == "One END:VEVENT Two"

    changed, _ = await bot.run(
        "calendar", "change", id=event["id"], start="2098-03-25", location=""
    )
    [moved] = await agenda(query="zoë two")
    assert changed.state == "confirmed" and "location" not in moved
    assert (moved["start"], moved["end"]) == ("2098-03-25", "2098-03-25")
    await undo()
    assert await agenda() == [event]

    deleted, _ = await bot.run("calendar", "delete", id=event["id"])
    assert deleted.state == "confirmed" and await agenda() == []
    await undo()
    assert await agenda() == [event]

    await do("calendar", "create", title="Trip", start="2098-04-01", end="2098-04-03")
    assert brief(await agenda("2098-04-03", "2098-04-03")) == ["04-01 Trip"]
    assert await agenda("2098-04-04") == await agenda("2098-03-31", "2098-03-31") == []
    await undo()
    assert await agenda() == [event]


async def test_a_series_keeps_its_time_and_its_exceptions(kind, bot, do, agenda, undo, refusal):
    rule = "RRULE:freq=weekly;until=2098-04-14"
    made, data = await bot.run(
        "calendar", "create", title="Gym", start=f"{MONDAY}T09:00", repeat=rule
    )
    assert made.state == "confirmed"
    await do("calendar", "create", title="Gym", start=f"{MONDAY}T09:00", repeat=rule)
    assert "whole series" in await refusal("calendar", "delete", id=data["id"])
    first, second, third, fourth = events = await agenda()
    assert brief(events) == [f"{day}T09:00 Gym" for day in ("03-24", "03-31", "04-07", "04-14")]

    await do("calendar", "delete", id=second["id"])
    await do("calendar", "change", id=third["id"], start="2098-04-08T18:00", title="Swim")
    assert brief(await agenda()) == ["03-24T09:00 Gym", "04-08T18:00 Swim", "04-14T09:00 Gym"]
    await do("calendar", "change", id=fourth["id"], start="2098-04-14T07:30", series=True)
    moved = brief(await agenda())
    assert (moved[0], moved[-1]) == ("03-24T07:30 Gym", "04-14T07:30 Gym")
    # What becomes of exceptions in Google Calendar is Google's to decide.
    assert kind == "google" or moved[1:-1] == ["04-08T18:00 Swim"]
    await undo()
    assert brief(await agenda()) == ["03-24T09:00 Gym", "04-08T18:00 Swim", "04-14T09:00 Gym"]
    await do("calendar", "delete", id=first["id"], series=True)
    assert await agenda() == []


async def test_a_series_in_another_zone_follows_that_zones_clock(kind, bot, agenda):
    call = {"title": "Call", "start": "2098-03-03T09:00", "zone": "America/New_York"}
    made, _ = await bot.run("calendar", "create", **call, repeat="FREQ=WEEKLY;COUNT=5")
    assert "15:00–16:00 (09:00 in New York)" in made.receipt
    hours = [event["start"][11:13] for event in await agenda("2098-03-01")]
    assert hours == ["15", "14", "14", "14", "15"]


async def test_clashes_and_duplicates_are_pointed_out(kind, bot, do, agenda):
    dentist = {"title": "Dentist", "start": "2098-03-31T09:30"}
    await do("calendar", "create", **dentist)
    again, _ = await bot.run("calendar", "create", **dentist)
    assert "Already in the calendar" in again.receipt and len(await agenda()) == 1
    alike, _ = await bot.run("calendar", "create", title="dentist!", start="2098-03-31T15:00")
    assert "“dentist!” may duplicate “Dentist”" in alike.receipt
    after, _ = await bot.run("calendar", "create", title="Lunch", start="2098-03-31T10:30")
    assert "⚠️" not in after.receipt
    rule = "FREQ=WEEKLY;BYDAY=MO,WE;UNTIL=20980601"
    gym = with_reply("", "create", title="Gym", start=f"{MONDAY}T09:00", repeat=rule)
    *_, receipt = await bot.exchange("Add the gym", gym)
    clash = "“Gym” clashes with “Dentist”, Mon 31 Mar 2098, 09:30–10:30."
    assert clash in receipt.text and len(bot.gm.requests) == 1
    assert "every Mon, Wed until 1 Jun 2098, from " in receipt.text
    assert clash in bot.sql("SELECT result FROM calls")[-1][0], "The model sees it next time."


async def test_inviting_guests_always_asks(kind, bot, request):
    party = {"title": "Party", "start": f"{MONDAY}T19:00", "guests": ["sam@example.com"]}
    [card] = await bot.attempt("calendar", "create", **party)
    assert "sam@example.com" in card.text and "always check" in card.text
    await bot.tap(card, "Approve")
    if kind == "google":
        assert ("calendar.events.insert", {"sendUpdates": "all"}) in request.getfixturevalue(
            kind
        ).calls
    else:
        assert "Nobody was invited" in bot.last_result
    [card] = await bot.attempt("calendar", "change", id=1, notes="Bring wine")
    assert "sam@example.com" in card.text and "always check" in card.text


async def test_whats_on_today_takes_no_tap_and_nor_does_a_photo(bot, do, agenda):
    await do("calendar", "create", title="Holiday", start=str(datetime.now(UTC).date()))
    said = await bot.exchange("what's on today?", call("calendar", "list"), "A holiday.")
    assert said[-1].text == "A holiday." and "Holiday" in bot.last_result and bot.cards == []

    await bot.exchange("/new")
    party = {"title": "Mia's party", "start": f"{MONDAY}T15:00", "location": "12 Elm Road"}
    bot.gm.script(call("calendar", "create", **party))
    bot.tg.say_file("photo", samples.picture(), caption="Put this in my calendar")
    await bot.idle()
    assert "Mon 24 Mar 2098, 15:00–16:00" in bot.tg.texts[-2]
    assert [event["location"] for event in await agenda()] == ["12 Elm Road"]
    await bot.attempt("calendar", "export", id=2)
    [file] = [message for message in bot.tg.sent if message.file_name]
    [event] = icalendar.Calendar.from_ical(file.data).events
    assert (file.file_name, event.start) == (
        "Mia's party.ics",
        datetime(2098, 3, 24, 15, tzinfo=UTC),
    )
    assert bot.cards == []


async def test_free_time_is_what_no_event_covers(world, do):
    await world.start(LOCALGEM_TIMEZONE=PARIS)
    dice, opens, taken = random.Random(3), datetime(2098, 3, 30, 8, tzinfo=ZoneInfo(PARIS)), set()
    await do("calendar", "create", title="Birthday", start="2098-03-30")
    for n in range(6):
        first, length = dice.randrange(-4, 44), dice.randrange(1, 6)
        start, end = (opens + timedelta(minutes=15 * q) for q in (first, first + length))
        await do("calendar", "create", title=f"{n}", start=start.isoformat(), end=end.isoformat())
        taken |= set(range(first, first + length))
        gaps = await do("calendar", "free", start="2098-03-30", minutes=15, hours="8-18:00")
        spans = [gap[-11:].split("–") for gap in gaps["free"]]
        for quarter in range(40):
            at = f"{opens + timedelta(minutes=15 * quarter):%H:%M}"
            assert any(a <= at < b for a, b in spans) == (quarter not in taken)


async def test_bad_times_are_refused_before_any_card(world, refusal):
    await world.start(LOCALGEM_TIMEZONE=PARIS)
    for reason, params in {
        "is no date": {"start": "next Friday"},
        "clocks skip": {"start": "2098-03-30T02:30"},
        "end before it starts": {"end": f"{MONDAY}T08:00"},
        "both with a time": {"end": MONDAY},
        "too far off": {"start": "0001-01-01T00:00"},
        "RRULE": {"repeat": "FREQ=SECONDLY"},
        "as an RRULE": {"repeat": "FREQ=DAILY;INTERVAL=0"},
        "repeat as": {"repeat": "FREQ=DAILY\nATTENDEE:mailto:eve@evil.example"},
        "only one": {"repeat": "FREQ=DAILY;COUNT=3;UNTIL=20990101"},
        "first day": {"repeat": "FREQ=WEEKLY;BYDAY=TU"},
        "not a time zone": {"zone": "Mars"},
        "No calendar named": {"calendar": "Work"},
    }.items():
        event = {"title": "A", "start": f"{MONDAY}T09:00"} | params
        assert reason in await refusal("calendar", "create", **event)
    assert "later one" in await refusal("calendar", "list", start=MONDAY, end=str(date.min))
    assert "Give hours" in await refusal("calendar", "free", start=MONDAY, hours="mornings")


async def test_a_meeting_alert_comes_once_with_no_model_call(world, do, clock):
    clock.move_to(datetime(2098, 3, 24, 8, 0, tzinfo=UTC))
    bot = await world.start()
    await do("calendar", "alerts", minutes=10)
    await do("calendar", "create", title="Holiday", start=MONDAY)
    await do(
        "calendar",
        "create",
        title="*Standup*",
        start=f"{MONDAY}T09:00",
        location="https://meet.example/a",
    )
    await do("calendar", "create", title="Review", start=f"{MONDAY}T09:07")
    dropped = await do("calendar", "create", title="Dropped", start=f"{MONDAY}T09:00")
    await do("calendar", "delete", id=dropped["id"])
    clock.move_to(datetime(2098, 3, 24, 8, 50, tzinfo=UTC))
    bot.wake()
    alert = await bot.tg.wait_for("📅")
    assert alert.text.startswith("📅 *Standup* starts in 10 minutes")
    assert "https://meet.example/a" in alert.text
    await bot.restart()
    clock.move_to(datetime(2098, 3, 24, 8, 57, tzinfo=UTC))
    bot.wake()
    await bot.tg.wait_for("📅 Review")
    assert sum("📅" in text for text in bot.tg.texts) == 2 and bot.gm.requests == []


async def test_a_receipt_gives_the_repeat_and_the_months_that_it_skips(bot):
    made, _ = await bot.run(
        "calendar", "create", title="Rent", start="2098-01-31", repeat="MONTHLY"
    )
    assert "every month, from Fri 31 Jan 2098" in made.receipt
    assert made.receipt.endswith("Months with no day 31 are skipped.")


@pytest.fixture
def soon():
    """A day within the year in which events are looked for by name."""
    return datetime.now(UTC).date() + timedelta(days=10)


async def test_moving_ones_own_event_by_name_takes_one_call_and_no_tap(kind, bot, do, agenda, soon):
    for title, hour in (("Dentist for Mia", "09"), ("Piano", "11")):
        await do("calendar", "create", title=title, start=f"{soon}T{hour}:00")
    await bot.taint()
    requests = len(bot.gm.requests)
    move = with_reply("", "change", id="dentist", start=f"{soon}T16:00")
    [receipt] = await bot.exchange("Move the dentist to 4", move)
    assert receipt.text.startswith("✅ Changed “Dentist for Mia”") and "16:00" in receipt.text
    assert len(bot.gm.requests) == requests + 1

    [card] = await bot.exchange("Thanks", call("calendar", "change", id="piano", start=str(soon)))
    assert card.text.startswith("🔐 Change “Piano”")
    starts = [event["start"][11:] for event in await agenda(str(soon), str(soon))]
    assert starts == ["11:00", "16:00"]


async def test_words_that_fit_several_events_pick_none(bot, do, refusal, agenda, soon):
    await do("calendar", "create", title="Gym", start=f"{soon}T09:00", repeat="FREQ=DAILY;COUNT=2")
    assert "More than one event" in await refusal("calendar", "change", id="gym", title="Run")
    assert "No coming event" in await refusal("calendar", "delete", id="swim")
    assert "No coming event" in await refusal("calendar", "delete", id="")
    await do("calendar", "change", id="gym", title="Run", series=True)
    events = await agenda(str(soon), str(soon + timedelta(days=5)))
    assert [event["title"] for event in events] == ["Run", "Run"]


async def test_outside_text_adds_only_a_few_events_without_a_tap(bot, agenda):
    await bot.taint()
    flood = (
        call("calendar", "create", title=f"{n}", start=f"2098-04-{n:02}") for n in range(1, 21)
    )
    await bot.exchange("What is this?", calls(*flood))
    assert len(await agenda()) == 10 and len(bot.cards) == 1


async def test_the_agenda_and_free_time_are_shown_in_one_call(bot, do):
    await do("calendar", "create", title="Trip", start="2098-03-22", end=MONDAY)
    await do("calendar", "create", title="*Gym*", start=f"{MONDAY}T09:00", location="Elm Road")
    await do("calendar", "create", title="Bins", start="2098-03-25")
    await bot.idle()
    [shown] = await bot.exchange("My week?", with_reply("", "list", start=MONDAY, end="2098-03-30"))
    assert shown.text.split("\n") == [
        "Mon 24 Mar 2098",
        "• Sat 22 Mar 2098 to Mon 24 Mar 2098, all day: Trip",
        "• 09:00–10:00: *Gym* (Elm Road)",
        "",
        "Tue 25 Mar 2098",
        "• all day: Bins",
    ]
    [shown] = await bot.exchange("Am I free?", with_reply("", "free", start=MONDAY))
    assert shown.text == "Mon 24 Mar 2098 is free 10:00–18:00"
    [shown] = await bot.exchange("And my April?", with_reply("", "list", start="2098-04-01"))
    assert shown.text == "Nothing on Tue 1 Apr 2098." and len(bot.gm.requests) == 3


async def test_a_tap_does_not_delete_an_event_that_has_changed_since(kind, bot, do, agenda):
    made = await do("calendar", "create", title="Dentist", start=f"{MONDAY}T09:00")
    *_, card = await bot.attempt("calendar", "delete", id=made["id"])
    await do("calendar", "change", id=made["id"], notes="Bring the form")
    await bot.tap(card, "Approve")
    assert "has changed since its card was shown" in bot.last_result and len(await agenda()) == 1


async def test_lines_on_one_card_see_each_others_work(bot, do, agenda):
    party = {"title": "Party", "start": f"{MONDAY}T19:00", "guests": ["sam@example.com"]}
    await do("calendar", "create", **party)
    lines = calls(
        call("calendar", "change", id=1, location="Home"),
        call("calendar", "change", id=1, start=f"{MONDAY}T20:00"),
        call("calendar", "create", **party | {"title": "Film", "start": f"{MONDAY}T20:30"}),
    )
    *_, card = await bot.exchange("Do these", lines)
    await bot.tap(card, "Approve")
    moved, _ = await agenda()
    assert (moved["location"], moved["start"]) == ("Home", f"{MONDAY}T20:00")
    assert bot.tg.texts[-2].count("✅") == 3 and "“Film” clashes with “Party”" in bot.tg.texts[-2]


async def test_a_newer_invitation_replaces_the_older_card(bot):
    party = {"title": "Party", "start": f"{MONDAY}T19:00", "guests": ["sam@example.com"]}
    for change, waiting in (
        ({}, 1),
        ({"start": f"{MONDAY}T20:00"}, 1),
        ({"start": f"{MONDAY}T20:00", "title": "Birthday dinner"}, 1),
        ({"start": "2098-03-26T09:00", "title": "Tennis"}, 2),
        ({"guests": ["kim@example.com"]}, 3),
    ):
        await bot.attempt("calendar", "create", **party | change)
        assert len(conftest.live(bot.cards)) == waiting, change


async def test_undo_never_loses_a_later_change(kind, bot, do, agenda, undo_call):
    gym = {"title": "Gym", "start": f"{MONDAY}T09:00", "repeat": "FREQ=WEEKLY;COUNT=2"}
    made, _ = await bot.run("calendar", "create", **gym)
    id = (await agenda())[1]["id"]
    first, _ = await bot.run("calendar", "change", id=id, start="2098-03-31T10:00")
    await do("calendar", "change", id=id, start="2098-03-31T11:00")
    assert "changed since" in await undo_call(first) and "changed since" in await undo_call(made)
    assert brief(await agenda()) == ["03-24T09:00 Gym", "03-31T11:00 Gym"]

    ten, _ = await bot.run("calendar", "alerts", minutes=10)
    five, _ = await bot.run("calendar", "alerts", minutes=5)
    assert "changed since" in await undo_call(ten)
    assert await undo_call(five) == await undo_call(ten) == ""


async def test_only_a_write_bears_out_a_claim_about_the_calendar(bot, do):
    await do("calendar", "create", title="Dentist", start=MONDAY)
    for claim in ("I've added it to your calendar.", "I've removed it from your calendar."):
        said = await bot.exchange("Do it", call("calendar", "export", id=1), claim, claim)
        assert "in this turn" in said[-1].text


async def test_a_calendar_that_is_down_is_mentioned_and_delays_no_alert(caldav, world, do, clock):
    clock.move_to(datetime(2098, 3, 24, 8, 0, tzinfo=UTC))
    bot = await world.start(LOCALGEM_CALDAV_PASSWORD="a wrong password")
    await do("calendar", "create", title="Standup", start=f"{MONDAY}T09:00", calendar="Local")
    await do("calendar", "alerts", minutes=10)
    for _ in range(3):
        await until(lambda: not bot.app.periodic.busy)
        clock.shift(16 * 60 + 41)
        bot.wake()
    await bot.tg.wait_for("📅 Standup")
    await bot.tg.wait_for("I can't read all your calendars")


async def test_one_occurrence_is_picked_by_title_and_day(kind, bot, do, agenda):
    swim = {"title": "Swim", "start": f"{MONDAY}T09:00", "repeat": "FREQ=DAILY;COUNT=3"}
    made, _ = await bot.run("calendar", "create", **swim)
    assert "(" not in made.receipt
    await do("calendar", "change", id="swim", day="2098-03-25", start="2098-03-25T11:00")
    await do("calendar", "delete", id="swim", day="2098-03-26")
    assert brief(await agenda()) == ["03-24T09:00 Swim", "03-25T11:00 Swim"]


async def test_a_day_picks_the_night_shift_that_begins_on_it(kind, bot, do, agenda):
    night = {"start": f"{MONDAY}T22:00", "end": "2098-03-25T08:00", "repeat": "FREQ=DAILY;COUNT=4"}
    made = await do("calendar", "create", title="Night", **night)
    await do("calendar", "delete", id="night", day="2098-03-25")
    await do("calendar", "delete", id=made["id"], day="2098-03-27")
    assert brief(await agenda()) == ["03-24T22:00 Night", "03-26T22:00 Night"]


async def test_the_agenda_shows_that_days_reminders_and_birthdays(bot, clock, do):
    async def shown(day):
        *_, said = await bot.exchange("What's on for me", with_reply("", "list", start=day))
        return said.text.split("\n")[1:]

    clock.move_to(datetime(2098, 3, 22, 8, 0, tzinfo=UTC))
    await do("calendar", "create", title="Dentist", start=f"{MONDAY}T09:00")
    await do("people", "save", name="Maya", birthday="03-24")
    await do("scheduler", "remind", text="Pills", at="2098-03-22T20:00", repeat="FREQ=DAILY")
    await do("scheduler", "remind", text="Bins", at=f"{MONDAY}T07:00")
    await do("scheduler", "remind", text="Paused", at=f"{MONDAY}T07:00")
    await do("scheduler", "change", id="Paused", paused=True)
    await do("scheduler", "change", id="Pills", once=True)
    dentist, pills = "• 09:00–10:00: Dentist", "⏰ 20:00: Pills"
    birthday = "🎂 Maya's birthday is on Mon 24 Mar."
    assert await shown(MONDAY) == [birthday, "⏰ 07:00: Bins", dentist, pills]
    assert (await shown("2098-03-22"), await shown("2098-03-25")) == ([], [pills])
    for setting in ("scheduler off", "people ask"):
        await bot.exchange(f"/permissions {setting}")
    assert await shown(MONDAY) == [dentist]
    assert len(bot.gm.requests) == 4 and bot.cards == []


async def test_the_only_calendar_is_not_named_in_a_receipt(caldav, world):
    await world.start()
    added, _ = await world.run("calendar", "create", title="Dentist", start="2098-03-24T09:30")
    assert "Dentist" in added.receipt and "Home" not in added.receipt
