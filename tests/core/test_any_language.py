"""Code goes by what words mean, whatever they were translated into."""

import asyncio
import gettext

import pytest

from localgem import language
from localgem.skill import Effect, Question, Result, Skill
from tests.standins.gemini import call
from tests.standins.server import until


class Marked(gettext.NullTranslations):
    def gettext(self, message):
        return f"«{message}»" if "|" not in message else "basta|para"

    def ngettext(self, one, many, n):
        return self.gettext(one if n == 1 else many)


@pytest.fixture
async def bot(world, monkeypatch):
    skill = Skill("pets", "Pets.")

    @skill.action(Effect.WORK)
    def feed(ctx) -> Result:
        """Feed them."""
        return Result(receipt=language.tr("Fed them"), confirmed=True)

    @skill.action(Effect.ACT)
    def sell(ctx) -> str:
        """Sell them."""
        return "Sold."

    @skill.action(Effect.READ)
    async def name(ctx) -> str:
        """Name one."""
        return (await ctx.ask(Question("Which name?", typed="text"))).typed

    monkeypatch.setattr(language, "catalogue", lambda _: Marked())
    world.skills = [skill]
    await world.start()
    return world


async def speak(bot, name):
    await bot.exchange(f"/settings language {name}")
    bot.wake()
    await until(lambda: bot.app.services.language.code == language.code_of(name))


async def test_a_card_outlasts_a_change_of_language(bot):
    [card] = await bot.exchange("Sell them", call("pets", "sell"))
    await speak(bot, "Spanish")
    await bot.tap(card, "Approve")
    assert "Sold." in bot.last_result


async def test_a_job_does_not_repeat_its_receipt_in_english(bot):
    await speak(bot, "Spanish")
    ctx, before = bot.context("pets"), len(bot.tg.sent)
    ctx.jobs.start(ctx.conversation, "Feed", "", {"skill": "pets", "action": "feed", "params": {}})
    await bot.idle()
    assert [message.text for message in bot.tg.sent[before:]] == ["✅ «Fed them»"]


@pytest.mark.parametrize(
    ("typed", "ending"), [("¡Basta!", "Stopped"), ("«cancel»", "«Cancelled.»")]
)
async def test_typed_words_are_understood_as_translated(bot, typed, ending):
    await speak(bot, "Spanish")
    asking = asyncio.create_task(bot.exchange("Name one", call("pets", "name")))
    await until(lambda: any("Which name?" in message.text for message in bot.tg.sent))
    await bot.exchange(typed)
    await asking
    assert any(ending in message.text for message in bot.tg.sent)


async def test_the_command_menu_follows_the_language(bot):
    for name, description in (("Spanish", "«What I can do»"), ("English", "What I can do")):
        await speak(bot, name)
        await bot.exchange("/help")
        entry = {"command": "help", "description": description}
        await until(lambda entry=entry: any(entry in m for m in bot.tg.chat_commands.values()))
