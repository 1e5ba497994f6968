"""Automatic backups, damage, and going back."""

import asyncio
import os
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from filelock import FileLock

from localgem.agent import safekeeping
from localgem.errors import Damaged
from localgem.store import backups, restoring
from tests.standins.gemini import call, calls
from tests.standins.server import until
from tests.world import HOME_CHAT


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr(safekeeping, "LOOK_EVERY", 0.05)


def zero_page(home, table):
    with closing(sqlite3.connect(home / "localgem.db")) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])
    with (home / "localgem.db").open("rb+") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))


DAMAGES = {
    "emptied": lambda home: (home / "localgem.db").write_bytes(b""),
    "deleted": lambda home: (home / "localgem.db").unlink(),
    "overwritten": lambda home: (home / "localgem.db").write_bytes(b"no database" * 999),
    "a page of the inbox": lambda home: zero_page(home, "inbox"),
    "a page of the preferences": lambda home: zero_page(home, "preferences"),
}


async def go_back(world, label="Go back"):
    world.tg.tap(await world.tg.wait_for("are damaged, so"), label)
    return await world.tg.wait_for("I've gone back to" if label == "Go back" else "started afresh")


@pytest.mark.parametrize("damage", DAMAGES)
async def test_damage_at_the_start_is_told_and_one_tap_goes_back(bot, damage):
    await bot.exchange("My code word is plum")
    await bot.stop()
    DAMAGES[damage](bot.home)
    damaged = b"".join(path.read_bytes() for path in bot.home.glob("localgem.db"))
    bot.process = await bot.spawn("run")
    offer = await bot.tg.wait_for("go back to my backup of", 60)
    bot.tg.say("Are you there?")
    await until(lambda: not bot.tg.pending)
    bot.tg.tap(offer, "Go back", user=666)
    await go_back(bot)
    await bot.tg.wait_for("OK", count=2)
    assert "plum" in bot.gm.requests[-1].text
    assert "Are you there?" in bot.gm.requests[-1].text
    assert await bot.tap(offer, "Go back") == "This offer has ended."
    kept = b"".join(path.read_bytes() for path in bot.home.glob("before-restore-*/localgem.db"))
    assert len(kept) == len(damaged)


async def test_damage_that_no_query_meets_is_found_and_replaces_no_backup(bot, monkeypatch):
    await until(lambda: backups.listed(bot.home))
    good = backups.listed(bot.home)
    zero_page(bot.home, "masked")
    monkeypatch.setattr(safekeeping, "CHECK_EVERY", 0)
    monkeypatch.setattr(safekeeping, "SOONEST", 0)
    monkeypatch.setattr(safekeeping, "LATEST", 0)
    await bot.tg.wait_for("are damaged, so")
    for attempt in (backups.take, backups.replace_all_copies):
        with pytest.raises(Damaged):
            attempt(bot.home)
    assert backups.listed(bot.home) == good
    assert bot.gm.requests == []
    with FileLock(bot.home / "console.lock"):
        bot.tg.tap(bot.tg.sent[0], "Go back")
        await bot.tg.wait_for("Close that and try again")
    bot.tg.tap(await bot.tg.wait_for("are damaged, so", count=2), "Go back")
    await bot.tg.wait_for("I've gone back")
    assert (await bot.exchange("hi"))[-1].text == "OK"


async def test_a_failing_query_is_told_and_a_damaged_backup_is_passed_over(bot):
    await until(lambda: backups.listed(bot.home))
    backups.take(bot.home)
    backups.listed(bot.home)[0].path.write_bytes(b"torn")
    zero_page(bot.home, "inbox")
    bot.app.services.db.engine.dispose()
    bot.tg.say("hi")
    await go_back(bot)
    await bot.tg.wait_for("OK")


async def test_with_no_backup_the_paired_owner_can_start_afresh(bot):
    bot.app.services.preferences.set("owner", int(bot.env.pop("LOCALGEM_OWNER_ID")))
    await bot.stop()
    for backup in backups.listed(bot.home):
        backup.path.unlink()
    DAMAGES["emptied"](bot.home)
    assert "localgem restore" in (await bot.cli("ask", "hi")).err
    assert "--afresh" in (await bot.cli("restore")).err
    bot.process = await bot.spawn("run")
    await go_back(bot, "Start afresh")
    assert (await bot.exchange("hi"))[-1].text == "OK"


async def test_a_stop_just_after_the_start_still_notes_who_the_owner_is(world, monkeypatch):
    write_ledger = backups.write_ledger
    monkeypatch.setattr(backups, "write_ledger", lambda *a: (write_ledger(*a), time.sleep(0.2)))
    await world.start()
    await until(lambda: backups.read_ledger(world.home))
    world.app.services.preferences.set("owner", 77)
    await world.stop()
    assert backups.read_ledger(world.home)["limits"] == {backups.OWNER: 77}


async def test_backups_roll_whatever_the_clock_does(bot, clock):
    await bot.stop()
    for days in (60, -60, 0, 1, 0, 0, 1, 1, 0, 0):
        clock.shift(days * 86400)
        backups.take(bot.home)
    kept = backups.listed(bot.home)
    assert [(kept[0].at - backup.at + 3600) // 86400 for backup in kept] == [0, 0, 1, 2]


async def test_a_backup_made_mid_task_repeats_nothing(bot):
    command = "echo sent >> sent; while [ ! -e go ]; do sleep 0.05; done"
    [card] = await bot.exchange("Send it", call("system", "shell", command=command))
    bot.tg.tap(card, "Approve")
    await until((bot.workspace / "sent").exists)
    bot.tg.reset("sendMessage", times=None)
    bot.app.services.outbox.post(HOME_CHAT, "On its way.")
    assert (await bot.cli("backup", "saved.zip")).code == 0
    bot.tg.heal()
    (bot.workspace / "go").touch()
    await bot.exchange("Thanks")
    await bot.stop()
    said, asked = len(bot.tg.sent), len(bot.gm.requests)

    assert "• Send it" in (await bot.cli("restore", "saved.zip")).out
    await bot.start()
    await bot.idle()
    assert (len(bot.tg.sent), len(bot.gm.requests)) == (said, asked)
    await bot.tap(card, "Approve")
    assert (bot.workspace / "sent").read_text() == "sent\n"
    assert (await bot.exchange("hi"))[-1].text == "OK"


async def test_a_card_that_waited_in_the_backup_is_asked_again_with_a_warning(bot):
    send = call("system", "shell", command="echo sent >> ../../sent")
    note = call("files", "write", path="sent.txt", text="it")
    [card] = await bot.exchange("Send it", calls(send, note))
    assert (await bot.cli("backup", "saved.zip")).code == 0
    await bot.tap(card, "Approve")
    await bot.stop()

    assert "ask again about 1 card" in (await bot.cli("restore", "saved.zip")).out
    await bot.start()
    again = await bot.tg.wait_for("may already have been done")
    assert "already replaced" in await bot.tap(card, "Approve")
    await bot.tap(again, "Deny")
    assert (bot.folder / "sent").read_text() == "sent\n"
    assert bot.sql("SELECT state FROM calls") == [("DENIED",), ("UNKNOWN",)]


async def test_going_back_fires_the_reminders_that_never_came_and_no_others(bot, clock):
    for hours, text in ((1, "Pills"), (3, "Bins")):
        at = (datetime.now(UTC) + timedelta(hours=hours)).isoformat()
        await bot.run("scheduler", "remind", text=text, at=at)
    backups.take(bot.home)
    before = backups.listed(bot.home)[0].path.read_bytes()
    clock.shift(2 * 3600)
    bot.wake()
    await bot.tg.wait_for("⏰ Pills")
    await bot.idle()
    await bot.stop()
    backups.listed(bot.home)[0].path.write_bytes(before)
    DAMAGES["emptied"](bot.home)
    clock.shift(2 * 3600)
    restoring.go_back(bot.home, backups.newest_good(bot.home))
    await bot.start()
    await bot.tg.wait_for("⏰ Bins")
    assert sum("⏰ Pills" in text for text in bot.tg.texts) == 1


async def test_a_zip_keeps_a_name_that_is_not_utf8_and_names_the_packages(bot):
    await bot.stop()
    odd = bot.workspace / os.fsdecode(b"caf\xe9 100%.txt")
    odd.write_text("menu")
    (bot.home / "sandbox/packages/1/pandas-3.0.dist-info").mkdir(parents=True)
    assert "pandas" in (await bot.cli("backup", "saved.zip")).out
    bot.env["LOCALGEM_HOME"] = str(other := bot.folder / "other")
    assert "install pandas" in (await bot.cli("restore", "saved.zip")).out
    assert (other / "workspace" / odd.name).read_text() == "menu"


async def test_no_copy_keeps_what_was_forgotten(bot):
    bot.app.services.preferences.set("secret", "plum-77")
    backups.take(bot.home)
    (bot.home / "before-restore-1").mkdir()
    for name in ("before-migration-1.db", "before-restore-1/localgem.db"):
        backups.copy_checked(bot.home / "localgem.db", bot.home / name)
    bot.app.services.preferences.set("secret", None)
    backups.replace_all_copies(bot.home)
    [copy] = [path for path in bot.home.rglob("*.db") if path != bot.home / "localgem.db"]
    assert copy == backups.newest_good(bot.home).path
    assert b"plum-77" not in copy.read_bytes()


async def test_a_database_that_never_came_to_be_is_not_a_damaged_one(world):
    backups.make_folder(world.home)
    (world.home / "localgem.db").touch()
    await world.start()
    assert [sent.text for sent in await world.exchange("hi", "Hello.")] == ["Hello."]


async def test_going_back_loosens_neither_permissions_nor_the_cap(bot):
    await asyncio.to_thread(backups.take, bot.home)
    early = shutil.copy(backups.listed(bot.home)[0].path, bot.folder / "early.db")
    await bot.exchange("hi")
    await bot.exchange("/permissions system off")
    spent = bot.sql("SELECT total(dollars) FROM charges")
    await bot.stop()
    restoring.go_back(bot.home, backups.Backup(1, 1, early))
    await bot.start()
    assert bot.app.services.permissions.level("system") == "off"
    assert bot.sql("SELECT total(dollars) FROM charges") == spent != [(0,)]
