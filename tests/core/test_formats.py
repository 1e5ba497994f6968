"""What every release stored opens whole.

The files in formats/ are what one release wrote. Add some when a migration is released, and never
edit one. A `.sql` is a dump of its database.

`0.1.0.zip` was made with commit 544de42 and its own stand-ins. From 09:00 UTC on 2 January 2027, an
owner paired, raised the cap, and asked for all that is named below, with a scripted model and a
site on `SITE_PORT`. At 10:02, with the bot still running, its `localgem backup` wrote the zip.
`0.1.0.json` holds the messages with buttons that Telegram then had.
"""

import asyncio
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import pytest
from filelock import AsyncFileLock
from sqlalchemy import inspect

from localgem.app import open_database
from localgem.registry.discovery import Discovered
from tests.accounts import servers
from tests.computer.harness import Site
from tests.computer.test_routines import shop
from tests.extending.kit import contents, failure, value
from tests.standins.telegram import OWNER, Sent

FOLDER = Path(__file__).parent / "formats"
FORMATS = sorted(FOLDER.glob("*.sql"))
BACKUP = FOLDER / "0.1.0.zip"
SAVED_AT = 1_798_880_400
HOUR = 3600
SITE_PORT = 28731
CARD_NUMBER = "4111 1111 1111 1111"


def load(dump, home):
    with closing(sqlite3.connect(home / "localgem.db")) as db:
        db.executescript(dump.read_text("utf-8"))


def shape(home):
    with closing(open_database(home, Discovered())) as db:
        found = inspect(db.engine)
        return {
            table: (
                {(c["name"], str(c["type"]), c["nullable"]) for c in found.get_columns(table)},
                {(i["name"], *i["column_names"]) for i in found.get_indexes(table)},
            )
            for table in found.get_table_names()
        }


@pytest.mark.parametrize("dump", FORMATS, ids=lambda path: path.stem)
def test_it_migrates_to_exactly_todays_tables(dump, tmp_path):
    load(dump, tmp_path)
    assert shape(tmp_path) == shape(tmp_path / "fresh")


@pytest.mark.parametrize("dump", FORMATS, ids=lambda path: path.stem)
async def test_its_chat_card_and_belongings_all_still_work(dump, world, clock):
    clock.move_to(SAVED_AT + 60)
    load(dump, world.home)
    await world.start()
    for skill, action, params, kept in (
        ("scheduler", "list", {}, "Water the plants"),
        ("memory", "search", {"query": "vegetarian"}, "The owner is vegetarian"),
        ("people", "find", {"name": "Sam"}, "sam@example.com"),
        ("lists", "show", {"list": "shopping"}, "oat milk"),
        ("calendar", "list", {"start": "2099-01-01", "end": "2099-01-03"}, "Dentist"),
    ):
        assert kept in (await world.run(skill, action, **params))[0].result

    # The stand-ins never saw this card, nor issued these signatures.
    world.tg.fail("editMessageText", 400, "Bad Request: message to edit not found")
    [(signatures,)] = world.sql("SELECT group_concat(steps) FROM items")
    world.gm.signatures.update(signatures.split('"'))
    [(card,)] = world.sql("SELECT id FROM cards WHERE decision = ''")
    await world.app.controls.core.buttons["decide"](world.app.gate.context(), card, "approved")
    await world.tg.wait_for("OK")
    assert (world.workspace / "approved.txt").exists()
    assert "My code word is plum" in world.gm.requests[-1].text


def test_there_is_a_format_to_check():
    assert FORMATS


@pytest.fixture
async def site():
    site = Site()
    site.port = SITE_PORT
    site.pages |= {"/": shop(), "/gig": "<h1>Gig</h1><p>Seats: plenty</p>"}
    # The folder names this port, so tests that run side by side take turns.
    async with AsyncFileLock(Path(tempfile.gettempdir(), f"localgem-{SITE_PORT}.lock")), site:
        yield site


@pytest.fixture
async def postman(world):
    postman = servers.Postman()
    port = await postman.listen(asyncio.get_running_loop())
    with servers.dovecot() as dovecot:
        world.env |= (box := servers.Mailbox(dovecot, "ada@example.com")).env
        world.env["LOCALGEM_SMTP_URL"] = f"smtp://127.0.0.1:{port}"
        yield postman
        await world.stop()
        box.imap.logout()
    postman.close()


def rows(folder):
    """The keys of each table's rows."""
    with closing(sqlite3.connect(folder / "localgem.db")) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        # The search index is made from other tables.
        tables = [name for (name,) in tables if not name.startswith("memory_terms")]
        return {name: {row[0] for row in db.execute(f"SELECT * FROM {name}")} for name in tables}


class Upgraded:
    """Today's bot on the released folder, with the old messages still in the chat."""

    def __init__(self, world, restored):
        self.world, self.restored = world, restored
        self.messages = [
            Sent(method="sendMessage", chat_id=OWNER, **message)
            for message in json.loads(BACKUP.with_suffix(".json").read_text("utf-8"))
        ]
        world.tg.continue_from(self.messages)

    async def open(self):
        world = self.world
        with ZipFile(BACKUP) as archive:
            archive.extractall(world.folder / "released")
            if not self.restored:
                archive.extractall(world.home)
        if self.restored:
            assert "ask again about 7 cards" in (await world.cli("restore", str(BACKUP))).out
        [(signatures,)] = world.sql("SELECT group_concat(steps) FROM items")
        world.gm.signatures.update(signatures.split('"'))
        del world.env["LOCALGEM_OWNER_ID"]
        world.env["LOCALGEM_DAILY_BUDGET_USD"] = "0.0001"
        await world.start(LOCALGEM_ALLOW_HOSTS=f"127.0.0.1:{SITE_PORT}")
        if self.restored:
            await world.tg.wait_for("may already have been done", count=7)

    async def press(self, words, label):
        [message] = [m for m in self.messages if words in m.text]
        return await self.world.tap(message, label)

    async def approve(self, words):
        answer = await self.press(words, "Approve")
        if self.restored:
            assert answer == "This was already replaced."
            again = [card for card in self.world.cards if words in card.text][-1]
            answer = await self.world.tap(again, "Approve")
        assert answer == "Approved."


@pytest.fixture(params=["in place", "restored"])
def upgraded(request, clock, world):
    clock.move_to(SAVED_AT + 1.5 * HOUR)
    return Upgraded(world, request.param == "restored")


async def test_a_released_folder_keeps_its_rows_files_chat_and_settings(upgraded, world):
    await upgraded.open()
    released, today = rows(world.folder / "released"), rows(world.home)
    # Preferences were renamed, and held news is a notice now. Both are checked by their effects.
    for table in released.keys() - {"preferences", "held_news"}:
        assert released[table] <= today.get(table, set()), table
    for folder in ("workspace", "trash", "skills"):
        assert contents(world.home / folder) == contents(world.folder / "released" / folder)

    world.tg.say("Hello", user=666)
    assert [message.text for message in await world.exchange("Hello")] == ["OK"]
    assert "My code word is plum" in world.gm.requests[-1].text
    assert not any("4111" in request.text for request in world.gm.requests)
    assert "of $0.50" in (await world.exchange("/usage"))[-1].text
    assert "21:00 to 11:00" in (await world.exchange("/quiet"))[-1].text
    assert {"weather: off", "crypto: ask"} < {*(await world.exchange("/permissions"))[-1].labels}
    assert world.context("").household.people == () and not (world.home / "household").exists()
    assert await upgraded.press("Today's budget", "Raise") == "Today's cap is $0.50."
    panel = next(message for message in upgraded.messages if "crypto: ask" in message.labels)
    assert await world.tap(panel, "weather: off") == "weather: default"


async def test_its_cards_run(upgraded, world, postman):
    await upgraded.open()
    for card in ("Write card.txt", "Run echo", "Delete draft.txt", "Send “Lunch”", "Stocktake"):
        await upgraded.approve(card)
    await upgraded.approve("skill triple")
    await upgraded.approve("saffron")
    assert not [text for text in world.tg.texts if "❌" in text]
    files = contents(world.workspace)
    assert (files["card.txt"], files["approved.txt"]) == (CARD_NUMBER, "ran\n")
    assert "draft.txt" not in files
    assert [(mail["To"], mail["Subject"]) for mail in postman.mails] == [
        ("sam@example.com", "Lunch")
    ]
    assert "Stocktake" in str(await value(world, "scheduler", "list"))
    assert await value(world, "triple", "run", n=7) == 21
    assert "saffron" in str(await value(world, "lists", "show", list="shopping"))


async def test_its_undos_undo(upgraded, world):
    await upgraded.open()
    for receipt in ("Replaced plan.txt", "Moved old.txt", "Code replaced"):
        assert await upgraded.press(receipt, "Undo") == "Undone."
    names = ("plan", "old", "data", "draft")
    assert contents(world.workspace) == {f"{name}.txt": f"my {name}" for name in names}

    for words, skill, action, params in (
        ("Water the plants", "scheduler", "list", {}),
        ("Greeting", "scheduler", "list", {}),
        ("127.0.0.1/gig", "scheduler", "list", {}),
        ("The owner is vegetarian", "memory", "search", {"query": "owner vegetarian"}),
        ("oat milk", "lists", "show", {"list": "shopping"}),
        ("Dentist", "calendar", "list", {"start": "2027-02-01", "end": "2027-02-02"}),
        ("tea", "browser", "routines", {}),
    ):
        assert words in (await world.run(skill, action, **params))[0].result
        [receipt] = [m for m in upgraded.messages if words in m.text and "Undo" in m.labels]
        assert await world.tap(receipt, "Undo") == "Undone."
        assert words not in (await world.run(skill, action, **params))[0].result
    assert await upgraded.press("skill double is ready", "Undo") == "Undone."
    await failure(world, "double", "run", n=7)


async def test_its_schedules_fire_and_its_routine_and_skill_run(upgraded, site, world, clock):
    await upgraded.open()
    assert await value(world, "double", "run", n=7) == 14
    await value(world, "browser", "replay", name="tea")
    assert site.sent_to("/sent") == [{"item": "Tea", "note": "hot", "size": "L"}]
    assert not world.gm.requests and not any("Seats" in text for text in world.tg.texts)

    world.gm.script("Good day to you.")
    clock.move_to(SAVED_AT + 3 * HOUR + 1)
    world.wake()
    for news in ("Seats: plenty", "⏰ Take out the bins", "Good day to you."):
        await world.tg.wait_for(news)
    assert "Greet the owner warmly" in world.gm.requests[0].text
