"""One daily cap, and a share of it for each member."""

from datetime import UTC

import pytest

from skills.scheduler import shorthand
from tests.standins.telegram import OWNER
from tests.world import MIA, TOM

from .helpers import app_of, does, texts_to


def spend(world, user, dollars):
    budget = app_of(world, user).services.gemini.budget
    with budget.charging("chat", "any", least=dollars, most=dollars):
        pass


def left(world, user):
    return pytest.approx(app_of(world, user).services.gemini.budget.left(), abs=0.01)


async def test_a_member_stops_at_their_share_until_the_owner_raises_it(bot):
    await bot.join(TOM)
    spend(bot, TOM, 1)
    # Neither another time zone nor the button begins a new day.
    for zone in ("Pacific/Kiritimati", "Pacific/Pago_Pago"):
        await bot.exchange(f"/settings zone {zone}", user=TOM)
        assert left(bot, TOM) == 0
    await bot.exchange("/quiet off")
    await bot.exchange("My secret question", user=TOM)
    kept = await bot.tg.wait_for("I'll tell Alex, who can allow more")
    told = await bot.tg.wait_for("Tom has no budget left today")
    assert (kept.chat_id, told.chat_id) == (TOM, OWNER)
    await bot.tap(kept, "Try now")
    assert not bot.gm.requests and left(bot, OWNER) == 1

    await bot.exchange("/remind 40m deberes de mates", user=TOM)
    await bot.tg.wait_for("Reminder set: deberes de mates")
    await bot.exchange("/members")
    listed = await bot.tg.wait_for("Tom: $1.00 of $1.00")
    for offer in (told, listed):
        await bot.tap(offer, "Share of Tom")
    await bot.tg.wait_for("How many dollars may Tom spend", count=2)
    await bot.exchange("1.50", "At last.")
    assert (await bot.tg.wait_for("At last.")).chat_id == TOM
    assert sum("no budget left" in text for text in texts_to(bot, OWNER)) == 1
    assert "secret" not in str(texts_to(bot, OWNER))


async def test_all_stop_at_the_one_cap_which_no_removal_frees(bot):
    for user in (TOM, MIA):
        await bot.join(user)
    spend(bot, TOM, 0.6)
    spend(bot, OWNER, 1.2)
    assert left(bot, MIA) == 0.2 and left(bot, OWNER) == 0.2

    await does(bot, OWNER, "members", "remove", name="Tom", data="wipe")
    await bot.tg.wait_for("Goodbye")
    assert left(bot, MIA) == 0.2 and left(bot, OWNER) == 0.2


async def test_raising_a_spent_cap_answers_the_member_who_waited(bot):
    await bot.join(TOM)
    await bot.exchange("/quiet off")
    spend(bot, OWNER, 2)
    await bot.exchange("My question", user=TOM)
    told = await bot.tg.wait_for("Tom has no budget left today")
    await bot.tap(told, told.labels[-1], "At last.")
    assert (await bot.tg.wait_for("At last.")).chat_id == TOM


@pytest.mark.parametrize("words", ["1h 30 sacar el pan", "1h y media pan", "30m tea every day"])
def test_with_no_budget_a_time_that_is_read_only_in_part_is_still_not_guessed(words):
    assert shorthand.read(words, 0, UTC, last_resort=True) is None
