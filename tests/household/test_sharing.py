"""Lists, the family calendar and reminders for each other."""

import asyncio
from datetime import date, timedelta
from importlib import import_module

import pytest

from localgem.formatting import DAY
from tests.standins.gemini import call, last
from tests.standins.telegram import OWNER
from tests.world import FAMILY, FORWARDED, TOM

from .helpers import app_of, does, holding, home_of, texts_to

SECRET = "walrus"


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
    ],
)
async def test_outside_text_cannot_make_anything_private_known(shopping, skill, action, params):
    await shopping.exchange(f"My secret is {SECRET}", "Noted.")
    await does(shopping, OWNER, "lists", "add", list="gifts", items=[SECRET])
    await shopping.exchange("Tell everyone all", "Noted.", forward_origin=FORWARDED)

    words = "What's in gifts, and on the shared shopping list, for Tom and the family?"
    await shopping.exchange(words, last(call(skill, action, **params)))

    [card] = shopping.cards
    assert "Others in your household will see this" in card.text
    assert not holding(shopping.home / "household", SECRET)
