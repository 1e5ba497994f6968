"""Removal and leaving, and what backups make of them."""

import io
import os
import subprocess
import sys
import threading
from asyncio import to_thread
from contextlib import suppress
from zipfile import ZipFile

from localgem.channels.telegram import members
from localgem.skill import Effect, Skill
from localgem.store import archive, backups
from tests.standins.gemini import call
from tests.standins.server import until
from tests.standins.telegram import OWNER
from tests.world import FORWARDED, MIA, TOM

from .helpers import does, holding, home_of, texts_to


async def join_with(world, user, words):
    await world.join(user)
    await does(world, user, "memory", "remember", text=f"My word is {words}")
    await does(world, user, "files", "write", path="diary.txt", text=words)
    await world.idle()


async def nest_endlessly(folder):
    """As code with a fault may: deeper than any path can be spelt."""
    step = "os.mkdir('n' * 15); os.chdir('n' * 15); open('f' * 15, 'w')"
    code = f"import os\nfor _ in range(270): {step}"
    await to_thread(subprocess.run, [sys.executable, "-c", code], cwd=folder, check=True)


async def test_a_removed_member_alone_gets_their_data_once_they_can_be_reached(bot, monkeypatch):
    monkeypatch.setattr(members, "RETRY", 0.05)
    await join_with(bot, TOM, "marzipan")
    bot.tg.fail("sendDocument", 403, "Forbidden: bot was blocked by the user", times=None)
    *_, card = await bot.exchange("Remove Tom", call("members", "remove", name="Tom"))
    await bot.tap(card, "Approve")
    await until(lambda: any(method == "sendDocument" for method, _ in bot.tg.calls))
    await bot.restart()
    requests = len(bot.gm.requests)
    assert await bot.exchange("Still there?", user=TOM) == []
    assert len(bot.gm.requests) == requests and holding(bot.home, "marzipan")

    bot.tg.heal()
    assert (await bot.tg.wait_for("Goodbye")).chat_id == TOM
    assert (await bot.tg.wait_for("They got a copy")).chat_id == OWNER
    [sent] = [message for message in bot.tg.sent if message.file]
    packed = ZipFile(io.BytesIO(sent.file.data))
    assert sent.chat_id == TOM and packed.read("workspace/diary.txt") == b"marzipan"
    assert b"marzipan" in packed.read("LocalGem/memory.md")
    assert holding(bot.home, "marzipan") == [] and not home_of(bot, TOM).exists()
    assert bot.context("lists").in_shared() is not None

    await bot.exchange(await bot.invite(), user=TOM)
    assert "marzipan" not in (await does(bot, TOM, "memory", "search", query="word")).result


async def test_who_leaves_can_read_all_that_was_kept_in_their_language_and_restore_it(bot):
    await bot.join(TOM)
    await bot.exchange("/settings language español", user=TOM)
    await does(bot, TOM, "memory", "remember", text="Soy zurdo")
    await does(bot, TOM, "lists", "log", list="gastos", text="anillo", amount=1249.9, unit="EUR")
    await does(
        bot, TOM, "scheduler", "remind", text="regar " * 30 + "el ficus", at="2099-01-05T10:00"
    )
    for title in ("Boda", "Bautizo"):
        await does(bot, TOM, "calendar", "create", title=title, start="2099-01-05T10:00")
    for note in ("uno", "dos", "tres", "cuatro"):
        await does(bot, TOM, "people", "save", name="Ana", note=note, last_contact="2020-03-01")
    await does(bot, OWNER, "scheduler", "tell", to="Tom", text="la llave [2] está en C:\\casa")
    await bot.tg.wait_for("la llave", count=2)
    await bot.exchange("¿Qué tal?", "Muy bien.", user=TOM)
    await bot.exchange("Cena el lunes", "Visto.", user=TOM, forward_origin=FORWARDED)
    await bot.exchange("Bórralo", *["Borrado. [did files.delete]"] * 2, user=TOM)
    await does(bot, OWNER, "members", "remove", name="Tom")
    await bot.tg.wait_for("Adiós")

    [sent] = [message for message in bot.tg.sent if message.file]
    packed = ZipFile(io.BytesIO(sent.file.data))
    expected = {
        "conversaciones.txt": [
            "Tú: ¿Qué tal?",
            "LocalGem: Muy bien.",
            "Cena el lunes",
            "la llave [2] está en C:\\casa",
            "⚠️ Esta vez no",
        ],
        "memoria.md": ["# Memoria de LocalGem", "Soy zurdo"],
        "listas.md": ["## gastos", "249,90"],
        "recordatorios.md": ["el ficus", "5 ene 2099"],
        "contactos.txt": ["Ana", "uno", "cuatro", "1 mar 2020"],
        "calendario.ics": ["SUMMARY:Boda", "SUMMARY:Bautizo"],
    }
    assert sorted(packed.namelist()) == sorted(
        ["localgem.db", *(f"LocalGem/{name}" for name in expected)]
    )
    for name, parts in expected.items():
        text = packed.read(f"LocalGem/{name}").decode()
        assert [part for part in parts if part not in text] == [], text
    assert packed.read("LocalGem/conversaciones.txt").count(b"Borrado.") == 1
    assert "⚠️" not in sent.text and not home_of(bot, TOM).exists()

    (bot.folder / "mine.zip").write_bytes(sent.file.data)
    assert (
        await bot.cli("--home", str(new := bot.folder / "new"), "restore", "mine.zip")
    ).code == 0
    assert holding(new, "zurdo") and not (new / "LocalGem").exists()


async def test_who_leaves_with_damaged_records_gets_the_last_backup_and_is_told(bot):
    await join_with(bot, TOM, "marzipan")
    await bot.stop()
    backups.take(home_of(bot, TOM))
    (home_of(bot, TOM) / "localgem.db").write_bytes(b"torn" * 1000)
    await bot.start()
    await bot.run("members", "remove", name="Tom")
    await bot.tg.wait_for("Goodbye")
    [sent] = [message for message in bot.tg.sent if message.file]
    assert b"marzipan" in ZipFile(io.BytesIO(sent.file.data)).read("LocalGem/memory.md")
    assert "missing or out of date" in sent.text
    assert holding(bot.home, "marzipan") == []


async def test_erasing_takes_read_only_and_deep_folders_and_what_a_killed_restore_left(world):
    if os.geteuid() == 0:
        world.command[:0] = ["setpriv", "--bounding-set=-dac_override"]
    await world.launch()
    await world.join(TOM)
    # As a skill's code leaves it when it unpacks an archive.
    (unpacked := home_of(world, TOM) / "skill-data/diary/unpacked").mkdir(parents=True)
    (unpacked / "page.txt").write_text("marzipan")
    unpacked.chmod(0o500)
    archive.pack(world.home, world.folder / "saved.zip", iter, (), [home_of(world, TOM)])
    archive.unpack(world.folder / "saved.zip", world.home / "restoring-killed", iter)

    await nest_endlessly(unpacked.parent)

    *_, card = await world.exchange(
        "Remove Tom", call("members", "remove", name="Tom", data="wipe")
    )
    world.tg.tap(card, "Approve")
    await world.tg.wait_for("Goodbye")
    assert holding(world.home, "marzipan") == []


async def test_work_that_outlasts_a_removal_leaves_nothing(world):
    slow, began, removed, ended = Skill("slow", ""), *(threading.Event() for _ in range(3))

    @slow.action(Effect.READ)
    def download(ctx):
        began.set()
        removed.wait(20)
        with suppress(Exception):
            ctx.folders.receive("mail.txt", b"words")
        ended.set()

    world.skills.append(slow)
    await world.start()
    await world.join(TOM)
    world.gm.script(call("slow", "download"))
    world.tg.say("Get it", user=TOM)
    await until(began.is_set)
    await does(world, OWNER, "members", "remove", name="Tom", data="wipe")
    await world.tg.wait_for("Goodbye")
    removed.set()
    await until(ended.is_set)

    await world.restart()
    await until(lambda: not home_of(world, TOM).exists())


async def test_a_backup_brings_everyone_back_but_one_who_has_left(bot):
    await join_with(bot, TOM, "marzipan")
    await join_with(bot, MIA, "liquorice")
    await bot.exchange("/quiet off", user=MIA)
    bot.context("lists").in_shared().state.set("kept", "by all")
    assert "everyone" in (await bot.cli("backup", "saved.zip")).out
    await does(bot, MIA, "files", "write", path="diary.txt", text="later")
    bot.context("lists").in_shared().state.set("kept", None)
    *_, listed = await bot.exchange("/members", user=TOM)
    await bot.tap(listed, "Leave")
    bot.tg.tap(bot.tg.sent[-1], "Erase the data", TOM)
    await bot.tg.wait_for("They got no copy")
    await join_with(bot, 503, "nougat")
    await bot.stop()

    elsewhere = await bot.cli("--home", str(bot.folder / "new"), "restore", "saved.zip")
    assert "Members restored: Tom, Mia." in elsewhere.out
    assert "Members restored: Mia." in (await bot.cli("restore", "saved.zip")).out
    await bot.start()

    assert (await bot.tg.wait_for("A backup was restored")).chat_id == MIA
    assert [person.name for person in bot.context("").household.others] == ["Mia", "Ben"]
    assert (home_of(bot, MIA) / "workspace/diary.txt").read_text() == "liquorice"
    assert "liquorice" in (await does(bot, MIA, "memory", "search", query="word")).result
    assert bot.context("lists").in_shared().state.get("kept") == "by all"
    assert holding(home_of(bot, 503), "nougat") and holding(bot.home, "marzipan") == []
    assert not any(message.file for message in bot.tg.sent) and "Goodbye" in texts_to(bot, TOM)[-1]


async def test_a_backup_covers_members_whom_a_damaged_roster_has_lost(bot):
    await join_with(bot, TOM, "marzipan")
    await bot.stop()
    (bot.home / "household/people.json").write_text("{")

    await bot.cli("backup", "saved.zip")
    await bot.cli("--home", str(new := bot.folder / "new"), "restore", "saved.zip")
    kept = {path.name for path in holding(new / "household" / str(TOM), "marzipan")}
    assert kept >= {"diary.txt", "localgem.db"}


async def test_one_members_overlong_paths_spoil_nobodys_backup(bot):
    await join_with(bot, TOM, "marzipan")
    await bot.stop()
    await nest_endlessly(home_of(bot, TOM) / "workspace")

    assert (await bot.cli("backup", "saved.zip")).code == 0
    restored = await bot.cli("--home", str(new := bot.folder / "new"), "restore", "saved.zip")
    assert "its path is too long" in restored.err
    assert (new / "household" / str(TOM) / "workspace/diary.txt").read_text() == "marzipan"
