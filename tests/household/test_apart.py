"""One person's trouble is nobody else's, and a household of one pays for nothing."""

import asyncio
import re
import sqlite3
from contextlib import closing

from sqlalchemy import literal, select

from localgem.channels.telegram import bot as wire
from localgem.store import backups
from localgem.store.database import Compiled, Database
from tests.standins.gemini import call, calls, held, say
from tests.standins.server import until
from tests.standins.telegram import OWNER
from tests.world import MIA, TOM

from .helpers import home_of, texts_to


async def is_answered(world, user, words):
    world.tg.say(f"ping {words}", user=user)
    return await until(lambda: f"Echo: {words}" in texts_to(world, user))


def echo(request):
    return "Echo: " + "".join(re.findall(r"ping (\w+)", request.text)[-1:])


async def test_a_long_task_a_flood_and_a_blocked_bot_hold_up_nobody_else(bot):
    for user in (TOM, MIA):
        await bot.join(user)
    release, bot.gm.responder = asyncio.Event(), echo
    bot.gm.script(held(say("Slowly."), release))
    bot.tg.say("Think hard", user=MIA)
    await until(lambda: bot.gm.requests)
    blocked = "Forbidden: bot was blocked by the user"
    bot.tg.fail("*", 403, blocked, times=None, when=lambda given: given.get("chat_id") == TOM)
    for _ in range(110):
        bot.tg.say("/new", user=TOM)

    assert await is_answered(bot, OWNER, "mine")
    release.set()
    assert (await bot.tg.wait_for("Slowly.")).chat_id == MIA


async def test_one_persons_many_calls_to_gemini_leave_a_connection_for_the_next(world):
    await world.start(LOCALGEM_DAILY_BUDGET_USD="20")
    await world.join(TOM)
    slow = held(say("Found."), release := asyncio.Event())
    world.gm.responder = lambda request: echo(request) if "ping" in request.text else slow
    world.gm.script(calls(*(call("web", "search", query=f"town {n}") for n in range(100))))
    world.tg.say("Look them all up", user=TOM)
    await until(lambda: len(world.gm.requests) > 100)

    assert await is_answered(world, OWNER, "mine")
    release.set()


async def test_a_kill_loses_nobodys_message_or_reminder(world, clock):
    await world.launch()
    await world.join(TOM)
    world.gm.responder = held(say("Never."), asyncio.Event())
    await world.exchange("/remind 1h swim", user=TOM)
    for user in (OWNER, TOM):
        world.tg.say(f"ping {user}", user=user)
    await until(lambda: len(world.gm.requests) == 2)
    await world.kill()
    clock.shift(3600)

    world.gm.responder = echo
    await world.start()

    for user in (OWNER, TOM):
        assert (await world.tg.wait_for(f"Echo: {user}")).chat_id == user
    assert (await world.tg.wait_for("swim", count=2)).chat_id == TOM


async def test_a_damaged_or_unreadable_database_is_its_own_persons_trouble(bot):
    for user in (TOM, MIA, 503):
        await bot.join(user)
    bot.gm.responder, homes = echo, [bot.home, home_of(bot, TOM), home_of(bot, "shared")]
    await until(lambda: all(map(backups.listed, homes)))
    await bot.stop()
    for home in homes:
        (home / "localgem.db").write_bytes(b"torn" * 1000)
    with closing(sqlite3.connect(home_of(bot, 503) / "localgem.db")) as db, db:
        db.execute("UPDATE schemas SET version = 99")

    (home_of(bot, MIA) / ".env").write_bytes(b"\xff\xfe")

    starting = asyncio.create_task(bot.start())
    bot.tg.say("unread", user=503)
    assert await is_answered(bot, MIA, "mine")
    assert (await bot.tg.wait_for("I've kept your message")).chat_id == 503
    await bot.tg.wait_for("are damaged, so", count=2)
    for offer in [message for message in bot.tg.sent if "are damaged, so" in message.text]:
        bot.tg.tap(offer, "Go back", offer.chat_id)
        assert await is_answered(bot, offer.chat_id, "back")
    await starting
    assert bot.context("lists").in_shared().state.get("nothing") is None


async def test_chats_take_turns_within_telegrams_limit_over_all_and_one_alone_never_waits(
    monkeypatch,
):
    waits, pace = [], wire.Pace()

    async def note(seconds):
        waits.append(seconds)

    monkeypatch.setattr(wire.asyncio, "sleep", note)
    for _ in range(100):
        await pace.wait(OWNER)
    assert waits == []
    for number in range(60):
        await pace.wait(number % 3)
    assert sum(wait < 1 for wait in waits) <= 30 and len(waits) == 60


async def test_a_further_agent_compiles_no_statement_again(tmp_path):
    compiled = Compiled()
    for name in ("ann", "bob"):
        with closing(Database(tmp_path / name, compiled)) as db:
            assert db.first(select(literal(name))) == name
    assert len(compiled) == 1


async def test_a_household_of_one_loads_and_makes_nothing_for_it(world):
    world.command[1:1] = ["-X", "importtime"]
    await world.launch()
    await world.exchange("hi")

    lazy = ("household.roster", "household.spending", "telegram.members", "members_skill")
    assert "localgem.app" in world.output and not any(name in world.output for name in lazy)
    assert not (world.home / "household").exists()
    assert "member" not in world.gm.requests[-1].body["system_instruction"].replace("remember", "")
