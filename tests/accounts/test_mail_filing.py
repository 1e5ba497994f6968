import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.core.test_formats import FOLDER, SAVED_AT, load
from tests.standins.gemini import call, calls
from tests.world import HOME_CHAT

from . import servers
from .conftest import look
from .servers import mail


async def test_triage_of_thirty_mails_takes_one_tap_and_is_undone(box, bot):
    for n in range(30):
        box.add(mail(f"Mail {n:02}"), flags="\\Seen" if n == 0 else "")
    everything = box.subjects()
    triage = calls(
        call("mail", "mark", ids=list(range(1, 21)), state="read"),
        call("mail", "archive", ids=list(range(1, 21))),
        call("mail", "trash", ids=list(range(21, 29))),
        call("mail", "label", ids=[29, 30], name="Später"),
        call("mail", "mark", ids=[30], state="starred"),
    )
    [card] = await bot.exchange("Tidy my inbox", call("mail", "search"), triage)
    assert all(subject in card.text for subject in everything)
    await bot.tap(card, "Approve", "Tidied.")
    assert box.subjects("Archive", "SEEN") == everything[:20]
    assert box.subjects("Bin") == everything[20:28]
    assert box.subjects() == box.subjects("Sp&AOQ-ter") == everything[28:]
    assert box.subjects(criteria="FLAGGED") == ["Mail 29"]
    receipt = bot.tg.sent[-2]
    assert "✅ Archived 20 mails\n✅ Moved 8 mails to the trash" in receipt.text

    assert await bot.tap(receipt, "Undo") == "Undone."
    assert box.subjects() == everything and len(bot.cards) == 1
    assert box.subjects(criteria="OR SEEN FLAGGED") == ["Mail 00"]
    assert box.subjects("Archive") == box.subjects("Bin") == box.subjects("Sp&AOQ-ter") == []


async def test_mail_that_another_program_removed_is_reported(box, bot, do, refusal, undo):
    for subject in "ABC":
        box.add(mail(subject))
    await do("mail", "search")
    await do("mail", "label", ids=[1], name="Keep")
    box.imap.select("INBOX")
    box.imap.store("1", "+FLAGS", "\\Deleted")
    box.imap.expunge()
    assert "last copies" in await undo() and box.subjects("Keep") == ["A"]
    assert "1 mail. 1 not done" in (await bot.run("mail", "archive", ids=[1, 2]))[0].receipt
    assert "Search for them again" in await refusal("mail", "trash", ids=[1])
    assert "one line" in await refusal("mail", "move", ids=[3], folder="a\r\nA1 DELETE Keep")


async def test_an_id_never_comes_to_mean_another_mail(box, bot, do, refusal):
    box.add(mail("First"), "Work")
    await do("mail", "search", folder="work")
    # Dovecot can damage its index if a folder that is open elsewhere is deleted and made again.
    await do("mail", "search")
    assert box.imap.delete("Work")[0] == "OK"
    box.add(mail("Second"), "Work")
    assert "moved or deleted" in await refusal("mail", "trash", ids=[1])
    assert box.subjects("Work") == ["Second"]


async def test_nothing_is_ever_taken_out_of_an_all_mail_folder(box, bot, do, undo):
    box.imap.create('"All Mail"')
    box.add(mail("A"))
    await do("mail", "search")
    await do("mail", "archive", ids=[1])
    assert (box.subjects(), box.subjects("All Mail")) == ([], ["A"])
    await undo()
    assert box.subjects() == box.subjects("All Mail") == ["A"]
    assert len((await do("mail", "search", sender="sam"))["mails"]) == 1


async def test_mail_gets_its_gmail_labels_back_from_the_trash(box, provider, bot, do, undo):
    provider.gmail, provider.labels = True, rb'\Inbox "\\Sent" "\\Important" Taxes "A (b) UID 9"'
    box.add(mail("A"))
    await do("mail", "search")
    await do("mail", "trash", ids=[1])
    await undo()
    assert box.subjects() == ["A"] and provider.added == [rb'"\\Important" Taxes "A (b) UID 9"']


@pytest.fixture
def old_server():
    with servers.dovecot("imap_capability = IMAP4rev1 UIDPLUS") as server:
        yield server


async def test_a_server_without_move_loses_nothing_else(old_server, world, do):
    box = servers.Mailbox(old_server, "ada@example.com")
    box.add(mail("Marked by another program"), flags="\\Deleted")
    box.add(mail("Junk"))
    await world.start(**box.env)
    await do("mail", "search")
    await do("mail", "move", ids=[1], folder="spam")
    assert (box.subjects(), box.subjects("Junk")) == (["Marked by another program"], ["Junk"])
    box.imap.logout()


async def test_a_watch_tells_of_matching_mail_once_with_no_model_call(box, bot, clock, do, undo):
    await bot.exchange("/quiet off")
    box.add(mail("Before"))
    await bot.taint()
    await bot.exchange("Tell me when Sam writes", call("mail", "watch", sender="sam"))
    assert bot.cards == []
    await do("mail", "search")
    await do("mail", "archive", ids=[1])
    await undo()
    requests = len(bot.gm.requests)
    box.add(mail("Other", sender="kim@example.com"))
    box.add(mail("*Keys* [x](https://evil.example)", "Under the mat."))
    await look(bot, clock)
    told = await bot.tg.wait_for("📬")
    assert told.text == "📬 Sam <sam@example.com>\n*Keys* [x](https://evil.example)\nUnder the mat."

    await bot.restart()
    box.add(mail("Second"))
    await look(bot, clock)
    assert "Keys" not in (await bot.tg.wait_for("Second")).text
    assert len(bot.gm.requests) == requests and box.subjects(criteria="SEEN") == []
    await bot.exchange("What did he say there?", "Under the mat.")
    assert "Under the mat." in bot.gm.requests[-1].text
    await bot.tap(told, "Stop this watch")
    assert await do("mail", "watches") == []


async def test_a_watch_that_keeps_failing_says_so(box, bot, clock, do, dead_imap):
    await bot.exchange("/quiet off")
    await do("mail", "watch")
    await bot.restart(LOCALGEM_IMAP_URL=dead_imap)
    for _ in range(6):
        await look(bot, clock, 601)
    assert sum("I can't check for new mail" in text for text in bot.tg.texts) == 1


async def test_quiet_hours_hold_a_watch_until_the_morning(box, bot, clock, do):
    clock.move_to(datetime(2025, 3, 24, 23, 0, tzinfo=UTC))
    await do("mail", "watch")
    box.add(mail("At night"))
    clock.shift(3600)
    await bot.tick("mail")
    await bot.idle()
    assert not any("At night" in text for text in bot.tg.texts)
    clock.shift(8 * 3600)
    await look(bot, clock)
    await bot.tg.wait_for("At night")


async def test_a_watch_pauses_while_mail_is_turned_off(box, bot, clock, do):
    await bot.exchange("/quiet off")
    await do("mail", "watch")
    await bot.exchange("/permissions mail off")
    box.add(mail("Meanwhile"))
    await look(bot, clock)
    assert bot.sql("SELECT 1 FROM mail_handles") == []
    await bot.exchange("/permissions mail default")
    await look(bot, clock)
    await bot.tg.wait_for("Meanwhile")


async def test_undo_leaves_mail_that_was_filed_again_since(box, bot, do, undo_call):
    for subject in "AB":
        box.add(mail(subject))
    await do("mail", "search")
    archived, _ = await bot.run("mail", "archive", ids=[1, 2])
    await do("mail", "move", ids=[2], folder="Taxes")
    assert "1 mail went back. 1 mail had been moved" in await undo_call(archived)
    assert (box.subjects(), box.subjects("Taxes")) == (["A"], ["B"])


async def test_asking_for_a_watch_again_has_nothing_to_undo(box, bot):
    (first, _), (second, _) = [await bot.run("mail", "watch", sender="sam") for _ in range(2)]
    assert first.undo and not second.undo


async def test_a_named_mail_is_filed_with_no_tap_but_never_trashed(box, bot, do):
    box.add(mail("Newsletter", sender="a@b.io"))
    await bot.exchange("Check my mail", call("mail", "search"), "One.")
    await bot.exchange("Archive the newsletter", call("mail", "archive", ids=[1]))
    assert bot.cards == [] and box.subjects("Archive") == ["Newsletter"]
    assert "Archived 1 mail: a@b.io: Newsletter" in "".join(bot.tg.texts)
    await bot.exchange("Who sent the newsletter?", call("mail", "trash", ids=[1]))
    assert len(bot.cards) == 1 and box.subjects("Bin") == []


async def test_undoing_a_label_leaves_mail_that_was_moved_there_since(box, bot, do, undo_call):
    box.add(mail("A"))
    await do("mail", "search")
    labelled, _ = await bot.run("mail", "label", ids=[1], name="Taxes")
    await do("mail", "move", ids=[1], folder="Taxes")
    assert "moved there since" in await undo_call(labelled)


async def test_a_watch_of_the_first_release_goes_on(box, world, do, clock):
    # Later, its waiting card would expire, and the stand-in has no such message to edit.
    clock.move_to(SAVED_AT + 60)
    box.add(mail("Before"))
    validity = int(box.imap.status("INBOX", "(UIDVALIDITY)")[1][0].split()[-1].rstrip(b")"))
    load(FOLDER / "0.1.0.sql", world.home)
    with closing(sqlite3.connect(world.home / "localgem.db")) as db, db:
        row = "INSERT INTO mail_watches VALUES (7, ?, 'sam', '', 1, ?, 1, 0, 3)"
        db.execute(row, (HOME_CHAT, validity))
        # Or the stand-in's first messages would pass for repeats of these.
        db.execute("DELETE FROM inbox")
    bot = await world.start()
    await bot.exchange("/quiet off")
    box.add(mail("After"))
    await bot.tick("mail")
    assert "Before" not in (await bot.tg.wait_for("After")).text
    assert (await do("mail", "watch", sender="kim"))["id"] == 8
