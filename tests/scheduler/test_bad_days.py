"""Limits, backlogs, a full disk, a wrong clock, an upgrade, and Undo that comes late."""

import json
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import event

from tests.core.test_formats import FORMATS, SAVED_AT, load
from tests.standins.gemini import call, calls
from tests.world import FORWARDED, HOME_CHAT

DAY = 86400


def limit(world, level):
    world.app.services.permissions.set("scheduler", level)


async def one_of_each(owner, site):
    await owner.does("remind", text="Tea", at="2027-03-01T10:30")
    await owner.does("job", name="Word", repeat="HOURLY", prompt="Teach me.")
    await owner.does("watch", url=site.put("/p", "<p>One</p>"))
    site.put("/p", "<p>Two</p>")


async def test_turned_off_it_does_nothing_and_goes_on_when_turned_on(owner, world, site):
    await one_of_each(owner, site)
    await world.exchange("/permissions scheduler off")
    assert await owner.hears(2 * 3600) == []
    [refusal] = await world.exchange("/remind 5m stretch")
    assert "You turned scheduler off" in refusal.text
    assert (world.gm.requests, site.visits) == ([], ["/p"])
    limit(world, "default")
    heard = sorted(text[:5] for text in await owner.hears(0))
    assert heard == ["OK", "⏰ Tea", "👀 127"]


async def test_under_ask_what_was_approved_still_runs(owner, world, site):
    await one_of_each(owner, site)
    limit(world, "ask")
    assert len(await owner.hears(3601)) == 3
    assert world.cards == []
    await world.attempt("scheduler", "remind", text="New", at="2027-03-02T10:30")
    assert len(world.cards) == 1


async def test_a_backlog_comes_as_a_few_messages_and_loses_none(owner, world):
    for n in range(40):
        await owner.does("remind", text=f"Task {n}.", at=f"2027-03-02T09:{n:02}")
    await owner.does("remind", text="Now", at="2027-03-03T09:00")
    on_time, *lists = await owner.hears("2027-03-03T09:00Z")
    assert (on_time, len(lists)) == ("⏰ Now", 2)
    assert all("\n".join(lists).count(f": Task {n}.") == 1 for n in range(40))
    assert await owner.schedules() == []
    await world.exchange(
        "task 7 again at 5", call("scheduler", "change", id=8, at="2027-03-03T17:00")
    )
    assert "Late reminder 8, Tue 2 Mar 2027, 09:07: Task 7." in world.gm.requests[0].text
    assert await owner.hears("2027-03-03T17:00Z") == ["⏰ Task 7."]


async def test_on_a_full_disk_a_due_reminder_gives_a_sign_and_fires_later(owner, world):
    await owner.does("remind", text="Tea " + "終" * 3000, at="2027-03-01T11:00")
    pages = [1]

    @event.listens_for(world.app.services.db.engine, "checkout")
    def cap_the_file(connection, record, proxy):
        connection.execute(f"PRAGMA max_page_count={pages[0]}")

    owner.go("2027-03-01T11:00Z")
    await owner.tick()
    await world.tg.wait_for("disk is full")
    assert not any(text.startswith("⏰") for text in world.tg.texts)
    pages[0] = 10**9
    assert sum(text.startswith("⏰ Tea") for text in await owner.hears(60)) == 1


async def test_one_that_cannot_be_read_holds_up_no_other(owner, world):
    await owner.does("remind", text="Odd", at="2027-03-01T11:00", repeat="DAILY")
    await owner.does("remind", text="Tea", at="2027-03-01T11:00")
    with closing(sqlite3.connect(world.home / "localgem.db")) as db, db:
        db.execute("UPDATE schedules SET clock = 'damaged' WHERE id = 1")
    assert await owner.hears("2027-03-01T11:00Z") == ["⏰ Odd", "⏰ Tea"]
    assert (await owner.schedules())[0]["paused"]


async def test_what_fired_under_a_clock_that_was_ahead_comes_again_on_time(owner, world, site):
    await owner.does("remind", text="Pills", at="2027-03-02T08:00", repeat="DAILY")
    await owner.does("remind", text="Course", at="2027-03-02T08:30", repeat="FREQ=DAILY;COUNT=2")
    await owner.does("remind", text="Visa", at="2027-03-02T09:00")
    await owner.does("remind", text="Dropped", at="2027-03-02T09:00", repeat="DAILY")
    await owner.does("job", name="Word", repeat="FREQ=DAILY;BYHOUR=12", prompt="Teach me.")
    await owner.does("watch", url=site.put("/p", "<p>One</p>"))
    await owner.wait(60 * DAY)
    await owner.wait(DAY)
    await owner.does("cancel", id="dropped")
    await owner.does("watch", url=site.put("/q", "<p>One</p>"))
    await world.stop()
    owner.go("2027-03-01T13:00Z")
    await world.start()
    await owner.wait(0)
    assert "clock was ahead" in world.tg.texts[-1]
    site.put("/p", "<p>Two</p>")
    site.put("/q", "<p>Two</p>")
    assert [text[0] for text in await owner.hears(3601)] == ["👀", "👀"]
    for day, last in ((2, ["⏰ Visa"]), (3, [])):
        assert await owner.hears(f"2027-03-0{day}T08:00Z") == ["⏰ Pills"]
        assert await owner.hears(1800) == ["⏰ Course"]
        assert await owner.hears(1800) == last
        assert await owner.hears(3 * 3600) == ["OK"]
    assert [each["text"] for each in await owner.schedules() if each["kind"] == "reminder"] == [
        "Pills"
    ]


async def test_a_clock_that_is_behind_for_a_while_repeats_nothing(owner):
    await owner.does("remind", text="Pills", at="2027-03-01T11:00", repeat="DAILY")
    await owner.does("remind", text="Visa", at="2027-03-01T11:00")
    assert len(await owner.hears("2027-03-01T11:00Z")) == 2
    assert await owner.hears(-60 * DAY) == []
    assert await owner.hears("2027-03-01T12:00Z") == []
    assert await owner.hears("2027-03-02T11:00Z") == ["⏰ Pills"]


async def receipt_of(owner, action, **params):
    await owner.does(action, **params)
    return owner.world.tg.sent[-1]


async def test_undo_never_loses_a_later_change_but_works_in_reverse_order(owner, world):
    made = await receipt_of(owner, "remind", text="Tea", at="2027-03-01T11:00")
    first = await receipt_of(owner, "change", id=1, at="2027-03-01T12:00")
    second = await receipt_of(owner, "change", id=1, at="2027-03-01T13:00")
    for stale in (made, first):
        await world.tap(stale, "Undo")
        assert "has been changed since" in world.tg.texts[-1]
    for receipt, hour in ((second, 12), (first, 11)):
        await world.tap(receipt, "Undo")
        assert f"T{hour}:00" in (await owner.schedules())[0]["at"]
    await world.tap(made, "Undo")
    assert await owner.schedules() == []


async def test_no_old_button_fires_a_finished_reminder_again(owner, world):
    [made] = await world.exchange("/remind 11:00 tea")
    await world.tap(made, "Cancel")
    await world.tap(made, "Undo")
    paused = await receipt_of(owner, "change", id=1, paused=True)
    resumed = await receipt_of(owner, "change", id=1, paused=False)
    assert await owner.hears("2027-03-01T11:00Z") == ["⏰ tea"]
    for message, label in ((resumed, "Undo"), (paused, "Undo"), (made, "Cancel"), (made, "Undo")):
        await world.tap(message, label)
    assert "already gone off" in (await owner.does("change", id=1, paused=False)).result
    await owner.wait(60)
    assert sum(text.startswith("⏰") for text in world.tg.texts) == 1


async def test_undoing_a_pause_days_later_brings_no_missed_repeats(owner, world):
    await owner.does("remind", text="Pills", at="2027-03-01T11:00", repeat="DAILY")
    paused = await receipt_of(owner, "change", id=1, paused=True)
    owner.go("2027-03-04T10:00Z")
    await world.tap(paused, "Undo")
    assert await owner.hears(3600) == ["⏰ Pills"]


async def test_undoing_quiet_hours_keeps_later_ones(owner, world):
    first = await receipt_of(owner, "quiet", hours="23:00-06:00")
    await world.exchange("/quiet off")
    await world.tap(first, "Undo")
    assert world.preferences.get("quiet hours") == "off"


async def test_a_flood_of_reminders_from_a_forward_ends_at_one_card(owner, world):
    flood = (call("scheduler", "remind", text=f"Buy {n}", at="2027-04-01T09:00") for n in range(60))
    await world.exchange("Set them all", calls(*flood), forward_origin=FORWARDED)
    [card] = world.cards
    await world.tap(card, "Deny")
    assert len(await owner.schedules()) == 10


@pytest.mark.parametrize("state", ["active", "ended"])
async def test_an_upgrade_keeps_held_news_and_old_undo_rows(world, owner, state):
    await world.stop()
    for path in world.home.glob("localgem.db*"):
        path.unlink()
    load(FORMATS[0], world.home)
    row = "INSERT INTO schedules VALUES(?, ?, ?, ?, ?, 0, ?, ?, ?, ?, '{}', 0, '', '', NULL)"
    task, hourly = json.dumps({"url": "https://shop.example/"}), ("FREQ=HOURLY", "2099-01-01T09:00")
    with closing(sqlite3.connect(world.home / "localgem.db")) as db, db:
        db.execute(row, (2, "watch", state, HOME_CHAT, "Shop", 4070941200, *hourly, task))
        db.execute(row, (3, "reminder", "ended", HOME_CHAT, "Past", SAVED_AT, "", "", "{}"))
        for text in ("+ Leeks", "+ Kale"):
            db.execute(
                "INSERT INTO held_news VALUES(NULL, 2, ?, '[\"https://a.example\"]')", (text,)
            )
    owner.go("2027-01-02T23:00Z")
    world.tg.fail("editMessageText", 400, "Bad Request: message to edit not found", times=99)
    await world.start()
    await owner.wait(0)
    assert not any("Leeks" in text for text in world.tg.texts)
    await owner.wait("2027-01-03T08:00Z")
    await world.restart()
    await owner.wait(60)
    assert [text for text in world.tg.texts if text.startswith("👀")] == [
        "👀 Shop\nhttps://shop.example/\n+ Leeks\n+ Kale"
    ]
    restore = world.app.catalogue.skill("scheduler").undoers["restore"]
    with pytest.raises(Exception, match="already gone off"):
        restore(world.context("scheduler"), id=3, values={"state": "active"})
    assert await world.app.gate.receipts.undo(1)
    assert "reminder" not in [each["kind"] for each in await owner.schedules()]


async def test_forgetting_wipes_past_reminders_and_leaves_those_to_come(owner, world):
    for hour in (11, 12):
        await owner.does("remind", text="The code is 4711", at=f"2027-03-01T{hour}:00")
    await owner.wait("2027-03-01T11:00Z")
    await world.hook("scheduler", "forget", lambda text: text.replace("4711", ""))
    assert world.sql("SELECT id FROM schedules WHERE text LIKE '%4711'") == [(2,)]
