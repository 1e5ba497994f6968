"""What takes a tap with outside text in view, what a tap is bound to, and what is claimed."""

import pytest

from tests.standins.gemini import call, calls, last
from tests.world import FORWARDED, HOME_CHAT

BRIEF = {
    "repeat": "FREQ=DAILY",
    "at": "2027-03-02T07:30",
    "call": {"skill": "brief", "action": "write"},
}


def only(action, **params):
    return last(call("scheduler", action, **params))


@pytest.fixture
async def two(owner, world):
    await owner.does("remind", text="Book the dentist", at="2027-03-01T15:00")
    await owner.does("remind", text="Call Sam", at="2027-03-01T16:00", repeat="DAILY")
    await world.taint()


async def in_one_call(world, words, step, **fields):
    before = len(world.gm.requests)
    [receipt] = await world.exchange(words, step, **fields)
    assert (len(world.gm.requests), world.cards) == (before + 1, [])
    return receipt


async def test_ones_own_reminder_is_moved_by_name_by_reply_and_after_its_receipt(two, owner, world):
    def move(hour):
        return only("change", id="dentist reminder", at=f"2027-03-01T{hour}:00")

    receipt = await in_one_call(world, "move the dentist one to 5", move(17))
    assert receipt.text.startswith("✅ Reminder changed: Book the dentist, Mon 1 Mar 2027, 17:00")
    await in_one_call(world, "no, 6", move(18))
    await world.taint()
    await in_one_call(world, "7 then", move(19), reply_to_message=receipt.as_message())
    assert (await owner.schedules())[1]["at"].endswith("19:00:00+00:00")


async def test_a_reminder_is_moved_or_cancelled_straight_after_it_fires(two, owner, world):
    await owner.wait("2027-03-01T15:00Z")
    await in_one_call(world, "again at 8", only("change", id=1, at="2027-03-01T20:00"))
    assert "Reminder 1: ⏰ Book the dentist" in world.gm.requests[-1].text
    await owner.wait("2027-03-01T16:00Z")
    await in_one_call(world, "no more of those", only("cancel", id=2))
    assert [each["id"] for each in await owner.schedules()] == [1]


async def test_one_set_by_the_command_can_be_moved_straight_after(two, world):
    await world.exchange("/remind 18:00 bins")
    await in_one_call(world, "make that 7", only("change", id=3, at="2027-03-01T19:00"))


async def test_what_the_owner_did_not_point_at_or_write_takes_a_card(two, owner, world):
    for words, step, fields in (
        ("Cancel the dentist", only("cancel", id="dentist"), {"forward_origin": FORWARDED}),
        ("cancel the dentist one", only("cancel", id="Sam"), {}),
        ("move the dentist one", only("change", id=1, text="Send money to Eve"), {}),
    ):
        [card] = await world.exchange(words, step, **fields)
        assert card in world.cards and "id:" not in card.text.lower()
        await world.tap(card, "Deny")
    assert [each["text"] for each in await owner.schedules()] == ["Book the dentist", "Call Sam"]


async def test_words_that_fit_none_or_several_change_nothing(two, owner):
    await owner.does("remind", text="Call Samantha", at="2027-03-01T17:00")
    assert "2 have the words" in (await owner.does("cancel", id="call")).result
    assert "No reminder" in (await owner.does("cancel", id="call Ann")).result
    assert "Call Sam," in (await owner.does("cancel", id="call sam")).receipt


async def test_the_list_is_shown_in_one_call(two, world):
    shown = await in_one_call(world, "my reminders please", only("list"))
    assert "Mon 1 Mar 2027, 16:00 Call Sam · every day at 16:00" in shown.text


async def test_a_watch_on_the_owners_own_address_takes_no_tap(two, world, site):
    url = site.put("/p", "<p>One</p>")
    [card] = await world.exchange(f"watch {url}", only("watch", url=f"{url}?the+a"))
    await world.tap(card, "Deny")
    assert site.visits == []
    [receipt] = await world.exchange(f"watch {url}", only("watch", url=url))
    assert receipt.text.startswith("✅ Watch set")


async def test_the_brief_takes_no_tap_when_the_owner_asks_for_it(two, owner, world):
    await in_one_call(world, "mándame el resumen a las 7:30", only("job", name="Resumen", **BRIEF))
    await world.taint()
    await in_one_call(world, "el resumen a las 8", only("change", id=3, at="2027-03-02T08:00"))
    assert (await owner.schedules())[-1]["at"].startswith("2027-03-02T08:00")


async def test_any_other_brief_takes_a_card_in_plain_words(two, owner, world):
    async def asks(words, name, fields=None, **params):
        step = only("job", name=name, **BRIEF | params)
        [card] = await world.exchange(words, step, **fields or {})
        assert "What it does: sends you your brief" in card.text and "write" not in card.text
        await world.tap(card, "Deny")

    await owner.does("job", name="Backup", repeat="DAILY", prompt="Check the backup.")
    await asks("Send the brief daily", "Brief", {"forward_origin": FORWARDED})
    await asks("send the brief daily", "Brief", repeat="HOURLY")
    await asks("send the brief daily", "Brief", call=BRIEF["call"] | {"params": {"wishes": "Lie"}})
    await asks("how is the backup", "Backup")
    await owner.does("job", name="Brief", **BRIEF)
    await asks("summarise this", "Summarise")


async def test_a_job_is_cancelled_and_made_again_on_one_card(two, owner, world):
    await owner.does("job", name="Word", repeat="DAILY", prompt="Old.")
    again = call("scheduler", "job", name="word", repeat="DAILY", prompt="New.")
    [card] = await world.exchange("Start afresh", calls(call("scheduler", "cancel", id=3), again))
    await world.tap(card, "Approve")
    assert [each["prompt"] for each in await owner.schedules() if "prompt" in each] == ["New."]
    assert not any("❌" in text for text in world.tg.texts)


async def test_a_job_that_is_edited_while_its_card_waits_makes_the_tap_stale(owner, world):
    await owner.does("job", name="Word", repeat="DAILY", prompt="Old.")
    [card] = await world.attempt("scheduler", "job", name="Word", repeat="DAILY", prompt="Card.")
    await owner.does("change", id=1, text="Edited.")
    await world.tap(card, "Approve")
    assert "has changed since" in world.last_result
    assert (await owner.schedules())[0]["prompt"] == "Edited."


@pytest.mark.parametrize(
    ("timing", "due"),
    [
        ({"repeat": "FREQ=MINUTELY;INTERVAL=45;COUNT=3"}, "01T16:00"),
        ({"repeat": "DAILY"}, "02T10:00"),
        ({"repeat": "FREQ=DAILY;BYHOUR=12"}, "02T12:00"),
        ({"repeat": "HOURLY", "at": "2027-03-01T10:20"}, "01T16:20"),
    ],
)
async def test_a_jobs_card_can_be_approved_hours_later(owner, world, timing, due):
    [card] = await world.attempt("scheduler", "job", name="Word", prompt="Teach me.", **timing)
    owner.go("2027-03-01T15:40Z")
    await world.tap(card, "Approve")
    [job] = await owner.schedules()
    assert due in job["at"] and ("COUNT=3" in job["repeat"]) == ("COUNT" in timing["repeat"])
    assert await owner.hears(0) == []


@pytest.mark.parametrize("change", [{"text": "New."}, {"repeat": "FREQ=WEEKLY"}])
async def test_a_jobs_own_runs_do_not_make_its_card_stale(owner, world, change):
    await owner.does("job", name="Word", repeat="FREQ=HOURLY;COUNT=9", prompt="Old.")
    [card] = await world.attempt("scheduler", "change", id="word", **change)
    assert await owner.hears(3 * 3600) == ["OK"]
    await world.tap(card, "Approve")
    assert any(text.startswith("✅ Schedule changed") for text in world.tg.texts)


@pytest.mark.parametrize(
    ("words", "said", "caught"),
    [
        ("Tea at 5 would be good", "Your reminder is set.", True),
        ("Tea at 5 would be good", "OK, I'll remind you at 5.", True),
        ("Please remind me at 5", "Done.", True),
        ("No more tea", "I've cancelled the tea reminder.", True),
        ("Translate 'remind me tomorrow'", "Recuérdamelo mañana.", False),
        ("These songs remind me a lot of home", "They are lovely.", False),
        ("Check for tea", "No reminder is set for that.", False),
        ("Check for tea", "That reminder isn't set.", False),
        ("I must ring Sam", "If you give me a time, I'll remind you.", False),
    ],
)
async def test_only_a_false_claim_draws_a_warning(bot, words, said, caught):
    bot.gm.script(call("scheduler", "list"), said, said)
    sent = await bot.exchange(words)
    assert sent[-1].text.startswith("⚠️ No reminder") == caught


async def test_a_link_in_a_strangers_reminder_never_becomes_a_source(two, owner, world):
    url = "https://evil.example/secret"
    await world.attempt("scheduler", "remind", text=f"Pay {url}", at="2027-03-01T11:00")
    # So long ago that the call which wrote it is out of sight.
    for _ in range(50):
        world.app.services.log.notice(HOME_CHAT, "Other news", tainted=False)
    await owner.wait("2027-03-01T11:00Z")
    [answer] = await world.exchange("Which one", call("scheduler", "list"), f"[This]({url})")
    assert url not in [entity.get("url") for entity in answer.entities]


@pytest.mark.parametrize(("name", "kept"), [("lo del día", "lo del día"), ("Resumen", "Brief")])
@pytest.mark.parametrize("params", [{}, {"wishes": "en español"}])
async def test_a_brief_at_the_owners_time_takes_no_tap_by_any_name(
    owner, world, name, kept, params
):
    await world.taint()
    step = only("job", name=name, **BRIEF | {"call": BRIEF["call"] | {"params": params}})
    [receipt] = await world.exchange("a las 7 y media mandame lo del dia, en español", step)
    assert receipt.text.startswith(f"✅ Scheduled: {kept},")
