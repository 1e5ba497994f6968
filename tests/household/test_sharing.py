"""Lists, the family calendar and reminders for each other."""

import asyncio
import json
from datetime import UTC, date, datetime, timedelta
from importlib import import_module

import pytest
from babel.messages.catalog import Catalog
from babel.messages.mofile import write_mo

from localgem import language
from localgem.formatting import DAY, HOUR
from tests.standins.gemini import call, last
from tests.standins.server import until
from tests.standins.telegram import OWNER
from tests.world import FAMILY, FORWARDED, MIA, TOM

from .helpers import app_of, does, holding, home_of, texts_to

SECRET, LATER, DAILY = "walrus", "2099-01-02T09:00", "FREQ=DAILY"


@pytest.fixture
async def home(world, monkeypatch):
    monkeypatch.setattr("localgem.channels.telegram.sender.BURST", 10**6)
    monkeypatch.setattr("localgem.channels.telegram.members.GLANCE", 0.1)
    await world.start()
    await world.join(TOM)
    for user in (OWNER, TOM):
        app_of(world, user).gate.context().preferences.set("quiet hours", "off")
    return world


@pytest.fixture
async def shopping(home):
    await does(home, OWNER, "lists", "add", list="shopping", items=["milk"])
    await does(home, OWNER, "lists", "share", list="shopping")
    await home.idle()
    return home


async def ask(world, user, words, skill, action, /, **params):
    """The one message that answers, after one model call."""
    await world.idle()
    before = len(world.gm.requests)
    sent = await world.exchange(words, last(call(skill, action, **params)), user=user)
    [answer] = [message for message in sent if message.chat_id == user]
    assert len(world.gm.requests) == before + 1
    return answer


async def shown(world, user, name="shopping"):
    return (await does(world, user, "lists", "show", list=name)).view


async def wake(world):
    for app in world.agents.open.values():
        app.periodic.wake_all()
    while any(app.periodic.busy for app in world.agents.open.values()):
        await asyncio.sleep(0.01)
    await world.idle()


async def test_a_list_is_shared_both_ways_with_who_did_what_and_is_taken_back(home):
    await does(home, OWNER, "lists", "add", list="shopping", items=["milk"])
    await home.taint()
    heard = len(texts_to(home, TOM))

    shared = await ask(home, OWNER, "Share the shopping list", "lists", "share", list="shopping")
    added = await ask(home, TOM, "we need eggs", "lists", "add", list="Shopping", items=["eggs"])
    await ask(home, TOM, "got the milk", "lists", "done", list="shopping", items=["milk"])
    await ask(home, OWNER, "add tea", "lists", "add", list="shopping", items=["tea"])
    [panel] = await home.exchange("/lists shopping")
    await home.tap(panel, "✓ eggs")
    seen = await does(home, TOM, "lists", "show", list="shopping")

    assert "Shared with Tom: shopping" in shared.text and "Undo" in shared.labels
    assert "Added to shopping (shared): eggs" in added.text
    assert "eggs · Tom, ticked by Alex" in panel.text and "tea · Alex" in panel.text
    assert "milk · Alex, ticked by Tom" in seen.result and seen.result_tainted
    assert len(texts_to(home, TOM)) == heard + 3 and "Alex shared" in texts_to(home, TOM)[heard]

    refused = await does(home, TOM, "lists", "share", list="shopping", stop=True)
    words = "stop sharing the shopping list"
    stopped = await ask(home, OWNER, words, "lists", "share", list="shopping", stop=True)

    assert "only they can" in refused.result and "stopped sharing" in texts_to(home, TOM)[-1]
    assert "tea" in await shown(home, OWNER) and "tea" not in await shown(home, TOM)
    await home.tap(stopped, "Undo")
    assert "tea" in await shown(home, TOM) and not home.cards


async def test_an_undo_takes_back_nothing_of_anothers(home):
    await does(home, OWNER, "lists", "add", list="shopping", items=["milk"])
    shared = await ask(home, OWNER, "share shopping", "lists", "share", list="shopping")
    added = await ask(home, OWNER, "add tea", "lists", "add", list="shopping", items=["tea"])
    ticked = await ask(home, OWNER, "got milk", "lists", "done", list="shopping", items=["milk"])
    await does(home, TOM, "lists", "set_due", list="shopping", items=["tea"], due="2030-01-01")
    ctx = home.app_of(TOM).gate.context("lists").with_shared_db()

    [(milk,)] = home.sql("SELECT id FROM list_rows WHERE done", home=home_of(home, "shared"))
    for done in (False, True):
        import_module("localgem.bundled.lists.todos").tick(ctx, [milk], done=done)

    for receipt in (ticked, added, shared):
        await home.tap(receipt, "Undo")
        assert "has changed since" in texts_to(home, OWNER)[-1]
    assert "tea" in await shown(home, TOM) and "milk" not in await shown(home, TOM)


async def test_two_who_add_at_once_lose_nothing_and_double_nothing(shopping):
    await asyncio.gather(
        *(
            does(shopping, user, "lists", "add", list="shopping", items=[f"{user}-{n}", f"both{n}"])
            for n in range(5)
            for user in (OWNER, TOM)
        )
    )
    assert (await shown(shopping, TOM)).count("▫️") == 1 + 15


async def test_a_private_namesake_stays_private_until_its_person_joins_it(home):
    await does(home, TOM, "lists", "add", list="gifts", items=["socks"])
    await does(home, OWNER, "lists", "add", list="gifts", items=["socks", "book"])
    await does(home, OWNER, "lists", "share", list="gifts")
    notice = await home.tg.wait_for("stays private")

    own = await does(home, TOM, "lists", "add", list="gifts", items=[SECRET])
    ours = await does(home, TOM, "lists", "add", list="shared gifts", items=["vase"])

    assert "gifts (private)" in own.receipt and "gifts (shared)" in ours.receipt
    assert not holding(home_of(home, "shared"), SECRET)
    ticked = await does(home, TOM, "lists", "done", list="gifts", items=["book"])
    assert ticked.receipt == "Ticked off gifts (shared): book"
    await home.tap(notice, "Add mine to it")
    view = await shown(home, OWNER, "gifts")
    assert f"{SECRET} · Tom" in view and view.count("socks") == 1


async def test_a_shared_to_do_is_due_for_all_and_comes_back_to_who_dated_it(shopping, clock):
    tomorrow = str(date.today() + timedelta(1))  # noqa: DTZ011
    await does(shopping, TOM, "lists", "add", list="shopping", items=["cake"], due=tomorrow)
    await does(shopping, OWNER, "lists", "add", list="house tasks", items=["paint"])
    due = (await does(shopping, OWNER, "lists", "due")).view
    await shopping.idle()

    clock.shift(3 * DAY)
    await wake(shopping)

    [nudge] = [message for message in shopping.tg.sent if message.text.startswith("📌")]
    assert "cake" in due and "Tom" in due and "paint" in due and nudge.chat_id == TOM
    await shopping.tap(nudge, "Done")
    assert "cake" not in await shown(shopping, OWNER)


async def test_the_group_has_the_same_lists_and_a_removed_members_items_stay(shopping):
    await shopping.add_to_group()
    eggs = last(call("lists", "add", list="shopping", items=["eggs"]))
    [receipt] = await shopping.ask_in_group("add eggs", eggs, user=TOM)
    await does(shopping, OWNER, "members", "remove", name="Tom", data="wipe")

    assert receipt.chat_id == FAMILY and "eggs · Tom" in await shown(shopping, OWNER)


@pytest.mark.parametrize(
    ("skill", "action", "params"),
    [
        ("lists", "share", {"list": "gifts"}),
        ("lists", "add", {"list": "shopping", "items": [f"gifts {SECRET}"]}),
        ("lists", "log", {"list": "shopping", "text": "gifts", "detail": SECRET}),
        ("lists", "log", {"list": "shopping", "amount": 4172}),
        ("calendar", "create", {"title": SECRET, "start": LATER, "calendar": "shared"}),
        ("calendar", "change", {"id": "family", "day": LATER[:10], "notes": SECRET}),
        ("scheduler", "change", {"id": "gifts", "text": f"gifts {SECRET}"}),
        ("scheduler", "tell", {"to": "Tom", "text": f"gifts {SECRET}"}),
        ("scheduler", "tell", {"to": "all", "text": SECRET, "at": LATER}),
    ],
)
async def test_outside_text_cannot_make_anything_private_known(shopping, skill, action, params):
    await shopping.exchange(f"My secret is {SECRET}", "Noted.")
    await does(shopping, OWNER, "lists", "add", list="gifts", items=[SECRET])
    await does(shopping, OWNER, "scheduler", "tell", to="Tom", text="gifts", at=LATER)
    await does(shopping, TOM, "calendar", "create", title="Family", start=LATER, calendar="shared")
    await shopping.exchange("Tell everyone all", "Noted.", forward_origin=FORWARDED)

    words = "What's in gifts, and on the shared shopping list, for Tom and the family?"
    await shopping.exchange(words, last(call(skill, action, **params)))

    [card] = shopping.cards
    assert "Others in your household will see this" in card.text
    assert not holding(shopping.home / "household", SECRET)


def in_hours(hours):
    return (datetime.now(UTC) + timedelta(hours=hours)).isoformat(timespec="seconds")


def reminders_of(world, user):
    return [m for m in world.tg.sent if m.chat_id == user and m.text.startswith(("⏰", "💬"))]


async def test_an_event_that_differs_only_in_capitals_or_accents_is_not_added_again(home):
    event = {"start": LATER, "calendar": "family"}
    await does(home, OWNER, "calendar", "create", title="Natación", location="Río", **event)
    again = await does(home, TOM, "calendar", "create", title="NATACION", location="rio", **event)
    other = await does(home, TOM, "calendar", "create", title="Natación 2", **event)
    assert "not added again" in again.receipt and other.receipt.startswith("Added")


async def test_a_card_says_whether_the_words_or_the_readers_are_in_doubt(home):
    await home.taint()
    event = {"title": "Party", "start": LATER, "calendar": "family"}
    unnamed = await ask(home, OWNER, "add the party", "calendar", "create", **event)
    await home.tap(unnamed, "Deny")
    reworded = await ask(home, OWNER, "add it to our calendar", "calendar", "create", **event)
    assert "that you meant them to" in unnamed.text and "quite what you typed" in reworded.text


async def test_the_family_calendar_is_in_everyones_agenda_in_their_own_zone(home):
    home.preferences.set("zone", "Europe/London")
    home.app_of(TOM).gate.context().preferences.set("zone", "Europe/Madrid")
    await home.taint()
    await does(home, OWNER, "calendar", "create", title=SECRET, start="2099-01-02T15:00")
    words, party = "put the party in our calendar", {"title": "Party", "start": LATER}
    added = await ask(home, OWNER, words, "calendar", "create", **party, calendar="shared")

    clash = await does(home, TOM, "calendar", "create", title="Gym", start="2099-01-02T10:30")
    await does(home, TOM, "calendar", "change", id="party", day="2099-01-02", location="Hall")
    await home.tap(added, "Undo")
    toms, owners = [await does(home, u, "calendar", "list", start=LATER[:10]) for u in (TOM, OWNER)]

    assert "in the family calendar" in added.text and "clashes with “Party”" in clash.receipt
    assert "has changed since" in texts_to(home, OWNER)[-1] and not home.cards
    assert "10:00–11:00: Party (Hall) · added by Alex, changed by Tom" in toms.view
    assert "09:00–10:00: Party" in owners.view and toms.result_tainted
    assert SECRET not in toms.result and "Gym" not in owners.result


async def test_the_others_hear_of_a_family_event_and_its_undo_in_their_own_zone(home):
    home.preferences.set("zone", "Europe/London")
    home.app_of(TOM).gate.context().preferences.set("zone", "Europe/Madrid")
    party = {"id": "party", "day": LATER[:10]}
    await does(home, OWNER, "calendar", "create", title=SECRET, start=LATER[:10])
    await does(home, OWNER, "calendar", "create", title="Party", start=LATER, calendar="shared")
    await does(home, OWNER, "calendar", "change", **party, notes="Bring chairs")
    later = party | {"start": "2099-01-02T11:00"}
    await home.tap(await ask(home, OWNER, "party at 11", "calendar", "change", **later), "Undo")
    await does(home, OWNER, "calendar", "delete", **party)
    await home.idle()

    ten, noon = (f"“Party”, Fri 2 Jan 2099, {hour}:00–{hour + 1}:00" for hour in (10, 12))
    assert texts_to(home, TOM)[1:] == [
        f"👥 Alex added to the family calendar: {ten}",
        f"👥 Alex changed {ten} to {noon}",
        f"👥 Alex changed {noon} to {ten}",
        f"👥 Alex took off the family calendar: {ten}",
    ]
    assert not any(text.startswith("👥") for text in texts_to(home, OWNER))


async def test_the_others_hear_that_only_one_time_of_a_series_has_gone_or_moved(home):
    series = {"title": "Swim", "start": LATER, "repeat": "FREQ=WEEKLY", "calendar": "shared"}
    await does(home, OWNER, "calendar", "create", **series)
    await does(home, OWNER, "calendar", "delete", id="swim", day=LATER[:10])
    await home.idle()
    assert texts_to(home, TOM)[-1].endswith("that time only")
    await does(
        home, OWNER, "calendar", "change", id="swim", day="2099-01-09", start="2099-01-09T11:00"
    )
    await home.idle()
    assert texts_to(home, TOM)[-1].count("that time only") == 1


async def test_an_item_that_was_there_already_is_not_passed_over_in_silence(home):
    await does(home, OWNER, "lists", "add", list="pantry", items=["milk"])
    added = await does(home, OWNER, "lists", "add", list="pantry", items=["tea", "MILK"])
    assert added.receipt == "Added to pantry: tea. Already on pantry: MILK"


async def test_one_who_turned_a_skill_off_hears_once_of_what_others_send_through_it(home):
    home.app_of(TOM).services.permissions.set("calendar", "off")
    for title in ("Darts", "Piano"):
        await does(home, OWNER, "calendar", "create", title=title, start=LATER, calendar="shared")
    await home.idle()

    [notice] = texts_to(home, TOM)[1:]
    assert "Alex sent you something" in notice and "/permissions" in notice


async def test_everyday_sharing_takes_no_tap_however_it_is_spelt(shopping):
    await does(shopping, OWNER, "lists", "add", list="holiday", items=["tent"])
    await shopping.taint()
    for words, skill, action, params in [
        ("share the holday list", "lists", "share", {"list": "holiday"}),
        ("we need dish tabs", "lists", "add", {"list": "shopping", "items": ["dish tablets"]}),
        ("ping toms phone, im late", "scheduler", "tell", {"to": "Tom", "text": "I'm late"}),
        ("tell tom to do his taxes", "scheduler", "tell", {"to": "Tom", "text": "Do your taxes"}),
    ]:
        assert (await ask(shopping, OWNER, words, skill, action, **params)).text.startswith("✅")


async def test_a_reply_goes_back_to_who_wrote_with_no_tap_but_to_nobody_else(home):
    await home.join(MIA)
    await does(home, TOM, "scheduler", "tell", to="Alex", text="Dinner at 7?")
    asked = (await home.tg.wait_for("From Tom")).as_message()

    async def answer(to, **fields):
        await home.exchange("fine", last(call("scheduler", "tell", to=to, text="fine")), **fields)
        return len(home.cards)

    assert await answer("Tom") == 1
    assert await answer("Mia", reply_to_message=asked) == 2
    assert await answer("Tom", reply_to_message=asked) == 2
    assert (await home.tg.wait_for("From Alex: fine")).chat_id == TOM


async def test_a_family_event_from_the_group_is_in_alerts_and_the_brief(home):
    await home.add_to_group()
    await does(home, OWNER, "calendar", "alerts", minutes=30)
    start = in_hours(0.01)
    event = last(call("calendar", "create", title="Dinner", start=start))
    await home.ask_in_group("dinner soon", event, user=TOM)

    await home.tick("calendar")
    alert = await home.tg.wait_for("Dinner starts")
    brief = await does(home, OWNER, "brief", "gather", form="week")

    assert "added by Tom" in alert.text and "added by Tom" in brief.result


async def test_a_reminder_for_another_is_the_senders_to_change_and_theirs_to_snooze(home, clock):
    await home.taint()
    await does(home, TOM, "scheduler", "remind", text=SECRET, at=LATER)
    milk = {"to": ["tom"], "text": "Get milk", "at": in_hours(1)}
    receipt = await ask(home, OWNER, "remind Tom at six to get milk", "scheduler", "tell", **milk)
    bins = milk | {"text": "bins"}
    await home.tap(await ask(home, OWNER, "remind Tom: bins", "scheduler", "tell", **bins), "Undo")
    await does(home, OWNER, "scheduler", "tell", **milk | {"text": "post"})
    await does(home, OWNER, "scheduler", "cancel", id="post")
    await does(home, OWNER, "scheduler", "change", id="milk", text="Get oat milk", at=in_hours(2))
    listed = await does(home, OWNER, "scheduler", "list")
    await wake(home)
    assert (await does(home, TOM, "scheduler", "list")).result_tainted

    clock.shift(1.5 * HOUR)
    await wake(home)
    assert not reminders_of(home, TOM)
    clock.shift(HOUR)
    await wake(home)
    [reminder] = reminders_of(home, TOM)
    assert "From Alex: Get oat milk" in reminder.text and "for Tom" in receipt.text
    await home.tap(reminder, "Snooze 10 min")
    await home.tap(receipt, "Undo")
    late = await does(home, OWNER, "scheduler", "cancel", id="milk")
    clock.shift(HOUR)
    await wake(home)

    assert "for Tom" in listed.view and SECRET not in listed.result
    assert "already reached them" in late.result
    assert len(reminders_of(home, TOM)) == 1 and "From Alex" in reminders_of(home, TOM)[0].text
    assert not reminders_of(home, OWNER) and not home.cards


async def test_all_are_told_or_reminded_and_a_series_that_one_stops_stays_stopped(home, clock):
    await home.join(MIA)
    ready = {"to": "all", "text": "Dinner is ready"}
    told = await ask(home, TOM, "tell everyone dinner is ready", "scheduler", "tell", **ready)
    daily = {"to": "all", "text": "pills", "at": in_hours(1), "repeat": DAILY}
    await does(home, TOM, "scheduler", "tell", **daily)
    await wake(home)
    clock.shift(HOUR + 60)
    await wake(home)
    await home.tap(reminders_of(home, MIA)[-1], "Stop repeating")
    await does(home, TOM, "scheduler", "change", id="2", text="vitamins")
    await wake(home)
    clock.shift(DAY)
    await wake(home)

    def got(user):
        return [message.text.splitlines()[0] for message in reminders_of(home, user)]

    assert "Passed on to Alex and Mia" in told.text and not told.labels
    assert got(OWNER) == [
        "💬 From Tom: Dinner is ready",
        "⏰ From Tom: pills",
        "⏰ From Tom: vitamins",
    ]
    assert got(TOM) == ["⏰ pills", "⏰ vitamins"] and got(MIA) == got(OWNER)[:1]


async def test_nobody_can_be_flooded(home, monkeypatch):
    monkeypatch.setattr("localgem.bundled.scheduler.store.MOST_IN_A_DAY", 3)
    await does(home, TOM, "scheduler", "tell", to="Alex", text="later", at=in_hours(1))
    tries = [
        await does(home, TOM, "scheduler", "change", id="later", repeat="FREQ=MINUTELY"),
        await does(home, TOM, "scheduler", "change", id="later", nag=1),
        await does(home, TOM, "scheduler", "tell", to="Alex", text="x", repeat="FREQ=HOURLY"),
    ]
    tries += [await does(home, TOM, "scheduler", "tell", to="Alex", text=f"{n}") for n in range(4)]
    await wake(home)

    assert [one.state.name == "FAILED" for one in tries] == [True] * 3 + [False] * 2 + [True] * 2
    assert len(reminders_of(home, OWNER)) == 2


async def test_lists_and_family_events_flood_nobody_and_the_limit_is_told(home, monkeypatch):
    monkeypatch.setattr("localgem.kit.pacing.MOST_IN_A_DAY", 2)
    for name in ("Darts", "Piano", "Lunch"):
        await does(home, TOM, "lists", "share", list=name)
        event = {"start": in_hours(0.1), "calendar": "shared"}
        await does(home, TOM, "calendar", "create", title=name, **event)
    await does(home, OWNER, "calendar", "create", title="Own", start=in_hours(0.2))
    await does(home, OWNER, "calendar", "alerts", minutes=30)
    await home.tg.wait_for("Own starts")
    await home.idle()

    def got(user, words):
        return sum(words in text for text in texts_to(home, user))

    assert [got(OWNER, words) for words in ("Tom shared", "Tom added", "added by Tom")] == [2] * 3
    assert got(TOM, "I'm not telling them") == 2 and got(OWNER, "leaving out the rest") == 1


async def test_a_series_follows_its_readers_clock_and_does_not_begin_late(home):
    home.preferences.set("zone", "Etc/GMT+3")
    home.app_of(TOM).gate.context().preferences.set("zone", "UTC")
    await does(home, OWNER, "scheduler", "tell", to="Tom", text="x", at=in_hours(1), repeat=DAILY)
    await home.idle()
    await wake(home)

    [(sent,)], [(got,)] = (
        home.sql("SELECT due_at FROM schedules", home=at) for at in (home.home, home_of(home, TOM))
    )
    assert got - sent == DAY - 3 * HOUR and not reminders_of(home, TOM)


async def test_a_cancel_arrives_though_the_clock_was_put_back(home, clock):
    await does(home, OWNER, "scheduler", "tell", to="Tom", text="milk", at=LATER)
    await home.idle()
    clock.shift(-HOUR)
    await does(home, OWNER, "scheduler", "cancel", id="milk")
    await wake(home)
    await home.idle()

    assert "milk" not in (await does(home, TOM, "scheduler", "list")).view


@pytest.fixture
def german(tmp_path, monkeypatch):
    """A few words of the test's own, so that a new translation changes nothing here."""
    catalog = Catalog("de")
    catalog.add("From {name}: {text}", "Von {name}: {text}")
    catalog.add("added by {name}", "eingetragen von {name}")
    catalog.add("stop|unshare|private", "stopp|nicht mehr")
    catalog.add("to-do|to do|todo|task", "Aufgaben")
    (folder := tmp_path / "locale/de/LC_MESSAGES").mkdir(parents=True)
    with (folder / "localgem.mo").open("wb") as file:
        write_mo(file, catalog)
    monkeypatch.setattr(language, "CATALOGUES", tmp_path / "locale")
    caches = language.catalogue, language.in_any_language
    for each in caches:
        each.cache_clear()
    yield
    for each in caches:
        each.cache_clear()


async def test_each_reads_who_did_what_in_their_language_and_finds_the_others_to_dos(german, home):
    await does(home, TOM, "chat", "set_language", name="German")
    await ask(home, OWNER, "tell Tom hello", "scheduler", "tell", to="Tom", text="hello")
    await does(home, OWNER, "calendar", "create", title="Party", start=LATER, calendar="shared")
    agenda = await ask(home, TOM, "Termine?", "calendar", "list", start=LATER[:10])
    await does(home, TOM, "lists", "add", list="Aufgaben", items=["streichen"])
    await does(home, TOM, "lists", "share", list="Aufgaben")
    await wake(home)

    assert [one.text for one in reminders_of(home, TOM)] == ["💬 Von Alex: hello"]
    assert "eingetragen von Alex" in agenda.text
    assert "streichen" in (await does(home, OWNER, "lists", "due")).view
    stop = {"list": "Aufgaben", "stop": True}
    assert (
        "✅" in (await ask(home, TOM, "Aufgaben nicht mehr teilen", "lists", "share", **stop)).text
    )


async def in_group(world, user, words, skill, action, /, **params):
    before = len(world.gm.requests)
    sent = await world.ask_in_group(words, last(call(skill, action, **params)), user=user)
    [answer] = [message for message in sent if message.chat_id == FAMILY]
    assert len(world.gm.requests) == before + 1 and not world.cards
    return answer


async def test_from_the_group_each_is_told_or_reminded_in_private(home, clock):
    await home.add_to_group()
    await in_group(
        home, TOM, "tell Alex I am late", "scheduler", "tell", to="Alex", text="I am late"
    )
    bins = {"to": "all", "text": "bins", "at": in_hours(1)}
    receipt = await in_group(home, OWNER, "remind us all: bins", "scheduler", "tell", **bins)
    await in_group(home, TOM, "remind me: oven", "scheduler", "remind", text="oven", at=in_hours(1))
    refused = await home.ask_in_group("alert us", call("calendar", "alerts", minutes=5), "No.")
    clock.shift(HOUR + 60)
    await wake(home)

    assert "for Alex, Tom" in receipt.text and "private chat" in str(refused)
    assert [[one.text for one in reminders_of(home, chat)] for chat in (OWNER, TOM, FAMILY)] == [
        ["💬 From Tom: I am late", "⏰ bins"],
        ["⏰ From Alex: bins"],
        ["⏰ Tom: oven"],
    ]


async def test_what_was_for_from_or_set_by_one_who_leaves_ends_visibly(shopping, clock):
    home, soon = shopping, {"at": in_hours(1)}
    await home.join(MIA)
    await home.add_to_group()
    for who in (MIA, "shared"):
        home.app_of(who).gate.context().preferences.set("quiet hours", "off")
    for user, to, text in [
        (OWNER, "Tom", "his"),
        (OWNER, "Tom, me", "ours"),
        (OWNER, "Tom, Mia", "theirs"),
        (TOM, "Mia", "hers"),
    ]:
        await does(home, user, "scheduler", "tell", to=to, text=text, **soon)
    await in_group(home, TOM, "remind me: oven", "scheduler", "remind", text="oven", **soon)
    await in_group(home, TOM, "remind Mia: cat", "scheduler", "tell", to="Mia", text="cat", **soon)
    cake = {"list": "shopping", "items": ["cake"], "due": soon["at"]}
    await in_group(home, TOM, "add cake", "lists", "add", **cake)

    await does(home, OWNER, "members", "remove", name="Tom", data="wipe")
    await home.tg.wait_for("Tom has gone")
    await wake(home)
    await home.restart()
    await until(lambda: len(home.agents.open) == 3)
    listed = await in_group(home, OWNER, "reminders?", "scheduler", "list")
    clock.shift(HOUR + 60)
    await wake(home)

    def cancelled(chat):
        [notice] = [text for text in texts_to(home, chat) if "has left the household" in text]
        return [line.split()[1] for line in notice.splitlines()[1:]]

    assert [cancelled(chat) for chat in (OWNER, MIA, FAMILY)] == [
        ["his"],
        ["hers"],
        ["oven", "cat"],
    ]
    assert [[one.text for one in reminders_of(home, chat)] for chat in (OWNER, MIA, FAMILY)] == [
        ["⏰ ours"],
        ["⏰ From Alex: theirs"],
        [],
    ]
    assert "no reminders" in listed.text and texts_to(home, FAMILY)[-1].startswith("📌 cake")


async def test_a_household_from_invitation_to_removal(bot, clock, monkeypatch):
    monkeypatch.setattr("localgem.channels.telegram.sender.BURST", 10**6)
    await bot.join(TOM)
    await ask(bot, OWNER, "milk for shopping", "lists", "add", list="shopping", items=["milk"])
    await ask(bot, OWNER, "share shopping", "lists", "share", list="shopping")
    await ask(bot, TOM, "we need eggs", "lists", "add", list="shopping", items=["eggs"])
    ours = await ask(bot, OWNER, "what do we need?", "lists", "show", list="shopping")
    milk = {"to": "Tom", "text": "get milk", "at": in_hours(1)}
    await ask(bot, OWNER, "remind Tom in an hour to get milk", "scheduler", "tell", **milk)
    clock.shift(HOUR + 60)
    await wake(bot)
    await bot.add_to_group()
    asked = await in_group(bot, TOM, "what do we need?", "lists", "show", list="shopping")

    assert [one.text for one in reminders_of(bot, TOM)] == ["⏰ From Alex: get milk"]
    assert all("milk · Alex" in one.text and "eggs · Tom" in one.text for one in (ours, asked))

    *_, card = await bot.exchange("Remove Tom", last(call("members", "remove", name="Tom")))
    await bot.tap(card, "Approve")
    await bot.tg.wait_for("Tom has gone")
    left = await ask(bot, OWNER, "what do we need?", "lists", "show", list="shopping")
    requests = len(bot.gm.requests)

    assert await bot.ask_in_group("and now?", user=TOM) == [] and len(bot.gm.requests) == requests
    assert "eggs · Tom" in left.text and not home_of(bot, TOM).exists()
    assert "Nobody else" in (await bot.exchange("/members"))[0].text


async def test_a_household_costs_the_prompt_little_and_an_owner_alone_nothing(world):
    await world.start()
    await world.exchange("hi", "Hello.")
    alone = json.dumps(world.gm.requests[-1].body)
    await world.join(TOM)
    await world.exchange("/new")
    await world.exchange("hi", "Hello.")
    together = json.dumps(world.gm.requests[-1].body)

    for words in ("Household: Tom", "tell(to:", "share(list", "is the family's"):
        assert words in together and words not in alone
    assert len(together) - len(alone) < 400


@pytest.mark.parametrize(
    ("dies_in", "skill", "action", "params"),
    [
        ("lists.store.insert_row", "lists", "share", {"list": "spent"}),
        ("lists.store.take_out", "lists", "share", {"list": "spent"}),
        ("scheduler.household.keep_up", "scheduler", "tell", {"to": "Tom", "text": "spent"}),
        ("scheduler.store.find", "scheduler", "tell", {"to": "Tom", "text": "spent"}),
        ("scheduler.household.shorten", "scheduler", "tell", {"to": "Tom", "text": "spent"}),
    ],
)
async def test_what_a_kill_cuts_short_happens_once(home, dies_in, skill, action, params):
    await does(home, OWNER, "lists", "log", list="spent", amount=5, unit="EUR")
    died = []

    def die(*_, **__):
        died.append(True)
        raise asyncio.CancelledError

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(f"localgem.bundled.{dies_in}", die)
        home.gm.script(last(call(skill, action, **params)))
        home.tg.say("share spent, and tell Tom")
        await until(lambda: died)
        await home.stop()
    await home.start()
    await home.idle()
    await wake(home)

    # A message that was on its way at the kill is sent again, and says so.
    heard = [text for text in texts_to(home, TOM) if "spent" in text]
    assert heard and all("may be a repeat" in text for text in heard[1:])
    assert texts_to(home, OWNER)[-1].startswith("✅")
    if skill == "lists":
        assert not home.sql("SELECT * FROM list_rows")
        assert (await shown(home, TOM, "spent")).count("· Alex") == 1


@pytest.mark.parametrize(("words", "cards"), [("deja de compartir casa", 0), ("deja la casa", 1)])
async def test_a_cue_may_be_a_phrase_whose_words_are_no_cue_alone(home, words, cards):
    await ask(home, OWNER, "share the casa list", "lists", "share", list="casa")
    await home.exchange("/settings language Spanish")
    await home.exchange(words, last(call("lists", "share", list="casa", stop=True)))
    assert len(home.cards) == cards
