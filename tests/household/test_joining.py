"""Invitations, and what an agent can know of the others."""

from localgem.formatting import DAY
from localgem.skill import Person, Role, Skill
from tests.standins.telegram import OWNER
from tests.world import MIA, TOM

from .helpers import texts_to


async def test_an_invitation_lets_one_person_in_even_after_a_restart(bot):
    opening = await bot.invite()
    await bot.restart()

    [own] = await bot.exchange(opening)
    await bot.exchange(opening, user=TOM)
    await bot.exchange(opening, user=MIA)
    [answer] = await bot.exchange("hi", "Hello, Tom.", user=TOM)

    assert (answer.chat_id, answer.text) == (TOM, "Hello, Tom.")
    assert "Send it on" in own.text
    assert "/connect" in texts_to(bot, TOM)[0] and "localgem setup" not in texts_to(bot, TOM)[0]
    assert "Tom has joined" in texts_to(bot, OWNER)[-1]
    assert (await bot.tg.wait_for("already used")).chat_id == MIA
    assert bot.context("").household.people == [Person(OWNER, "Alex", True), Person(TOM, "Tom")]


async def test_an_invitation_expires_and_a_guessed_one_gets_no_answer(bot, clock):
    opening = await bot.invite()
    await bot.exchange(opening + "x", user=MIA)
    clock.shift(DAY + 1)
    await bot.exchange(opening, user=TOM)

    assert (await bot.tg.wait_for("expired")).chat_id == TOM
    assert texts_to(bot, MIA) == []
    assert [path.name for path in (bot.home / "household").iterdir()] == ["people.json"]


async def test_what_is_handed_arrives_once_as_outside_text_and_all_see_one_shared_agent(world):
    post = Skill("post", "")

    @post.receiver
    def note(ctx, sender, words):
        ctx.say(f"{sender.name}: {words}, {ctx.tainted}, {ctx.in_shared().state.get('seen')}")

    world.skills.append(post)
    await world.start()
    ctx = world.context("post")
    assert ctx.in_shared() is None
    await world.join(TOM)

    ctx.in_shared().state.set("seen", "by all")
    for _ in range(2):
        ctx.household.hand(ctx.household.named("tom"), "post.note", "same", words="milk")
    await world.idle()

    assert texts_to(world, TOM)[1:] == ["Alex: milk, True, by all"]
    assert ctx.in_shared().household.role is Role.SHARED
