"""The same actions on each calendar that can be written."""

import random
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import icalendar
import pytest

from tests import samples
from tests.standins.gemini import call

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
    assert "15:00–16:00 (09:00 in America/New_York)" in made.receipt
    hours = [event["start"][11:13] for event in await agenda("2098-03-01")]
    assert hours == ["15", "14", "14", "14", "15"]


async def test_clashes_and_duplicates_are_pointed_out(kind, bot, do, agenda):
    dentist = {"title": "Dentist", "start": "2098-03-31T09:30"}
    await do("calendar", "create", **dentist)
    again, _ = await bot.run("calendar", "create", **dentist)
    assert "Already in the calendar" in again.receipt and len(await agenda()) == 1
    alike, _ = await bot.run("calendar", "create", title="dentist!", start="2098-03-31T15:00")
    assert "May duplicate “Dentist”" in alike.receipt
    after, _ = await bot.run("calendar", "create", title="Lunch", start="2098-03-31T10:30")
    assert "⚠️" not in after.receipt
    await bot.taint()
    [card] = await bot.attempt(
        "calendar",
        "create",
        title="Gym",
        start=f"{MONDAY}T09:00",
        repeat="FREQ=WEEKLY;BYDAY=MO,WE;UNTIL=20980601",
    )
    assert "Clashes with “Dentist”, Mon 31 Mar 2098, 09:30–10:30." in card.text
    assert "every Mon, Wed until 1 Jun 2098, from " in card.text


async def test_inviting_guests_always_asks(kind, bot, request):
    party = {"title": "Party", "start": f"{MONDAY}T19:00", "guests": ["sam@example.com"]}
    [card] = await bot.attempt("calendar", "create", **party)
    assert "sam@example.com" in card.text and "always need your approval" in card.text
    await bot.tap(card, "Approve")
    if kind == "google":
        assert ("calendar.events.insert", {"sendUpdates": "all"}) in request.getfixturevalue(
            kind
        ).calls
    else:
        assert "Nobody was invited" in bot.last_result
    [card] = await bot.attempt("calendar", "change", id=1, notes="Bring wine")
    assert "sam@example.com" in card.text and "always need your approval" in card.text


async def test_whats_on_today_takes_no_tap_and_a_photo_takes_one(bot, do, agenda):
    await do("calendar", "create", title="Holiday", start=str(datetime.now(UTC).date()))
    said = await bot.exchange("what's on today?", call("calendar", "list"), "A holiday.")
    assert said[-1].text == "A holiday." and "Holiday" in bot.last_result and bot.cards == []

    await bot.exchange("/new")
    party = {"title": "Mia's party", "start": f"{MONDAY}T15:00", "location": "12 Elm Road"}
    bot.gm.script(call("calendar", "create", **party))
    bot.tg.say_file("photo", samples.picture(), caption="Put this in my calendar")
    await bot.idle()
    [card] = bot.cards
    assert "Mon 24 Mar 2098, 15:00–16:00" in card.text and "12 Elm Road" in card.text
    assert await agenda() == []
    await bot.tap(card, "Approve", call("calendar", "export", id=2), "Here it is.")
    [file] = [message for message in bot.tg.sent if message.file_name]
    [event] = icalendar.Calendar.from_ical(file.data).events
    assert (file.file_name, event.start) == (
        "Mia's party.ics",
        datetime(2098, 3, 24, 15, tzinfo=UTC),
    )
    assert len(bot.cards) == 1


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
