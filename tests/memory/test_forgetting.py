"""Forgetting reaches every copy, and nothing else."""

import asyncio
import shutil
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from sqlalchemy import text

from localgem.skill import Context, Effect, Problem, Skill
from localgem.store import backups
from tests import samples
from tests.memory.helpers import (
    background,
    do,
    found,
    learnt,
    log_messages,
    on_disk,
    profile,
    refused,
)
from tests.standins.gemini import call, held, say
from tests.standins.server import until


async def test_a_move_replaces_the_old_home_and_forgetting_takes_both_off_the_disk(bot, clock):
    clock.move_to(datetime(2027, 1, 10, 12, tzinfo=UTC))
    saving = call("memory", "remember", text="The owner lives in Lyon.")
    await bot.exchange("I live in Lyon", saving, say("Lyon it is.", thought="So, Lyon."))
    await bot.exchange("The live music starts at nine", "Enjoy it.")
    [(lyon,)] = bot.sql("SELECT id FROM memories WHERE sort = 'FACT'")
    clock.shift(3600)
    bot.gm.script(learnt(episode="Talked about Lyon. Planned a concert."))
    await background(bot)
    await until(lambda: "concert" in profile(bot))

    clock.move_to(datetime(2027, 6, 10, 12, tzinfo=UTC))
    await bot.exchange(
        "I moved to Porto. The sofa is blue.",
        call("memory", "remember", text="The owner lives in Porto.", replaces=lyon),
        call("memory", "set_place", town="Porto", timezone="Europe/Lisbon"),
        "Welcome to Porto!",
    )
    await bot.exchange("Tell me where I live", call("memory", "search", query="home"), "In Porto.")
    hits = await do(bot, "memory.search", query="where do I live")
    facts = [hit for hit in hits if hit["kind"] == "fact"]
    assert {(fact["date"], fact["quote"]) for fact in facts} == {
        ("2027-06-10", "I moved to Porto.")
    }
    assert all("Porto" in fact["text"] for fact in facts)
    summary = "They went from Lyon to Porto. They own a sofa."
    bot.app.services.db.run(text("UPDATE conversations SET summary = :s"), {"s": summary})
    await bot.exchange("/memory")

    [card] = await bot.exchange(
        "forget where I live", call("memory", "forget", query="where I live")
    )
    assert all(words in card.text for words in ("I live in Lyon", "I moved to Porto", "no Undo"))
    assert "music" not in card.text
    assert "10 Jun 2027" in card.text
    assert "porto" in await on_disk(bot)
    await bot.tap(card, "Approve", "It is forgotten.")
    assert "✅ Forgot 3 facts, 1 chat digest and 5 messages" in bot.tg.texts
    assert "[forgotten]" in card.text
    assert not any(city in card.text for city in ("Lyon", "Porto"))
    stored = await on_disk(bot)
    assert "lyon" not in stored
    assert "porto" not in stored

    await bot.restart()
    await bot.exchange("hello again")
    request = bot.gm.requests[-1]
    assert not any(city in request.text + request.system for city in ("Lyon", "Porto"))
    assert all(kept in request.text for kept in ("sofa is blue", "live music", "own a sofa"))
    assert "Planned a concert." in request.system
    assert await found(bot, "Lyon Porto") == []
    assert (await found(bot, "sofa"))[0] == "[forgotten] The sofa is blue."


async def test_a_denied_card_wipes_nothing_and_mentions_elsewhere_are_named_and_kept(bot):
    await do(bot, "memory.remember", text="The owner's friend Sam is allergic to nuts.")
    await do(bot, "memory.remember", text="The owner is allergic to cats.")
    log_messages(bot, "Sam is coming on Friday", "buy nuts for the cake")
    [card] = (await bot.attempt("memory", "forget", query="allergic to nuts"))[-1:]
    assert "“Sam” stays in 1 other place" in card.text
    await bot.tap(card, "Deny")
    assert "nuts" in profile(bot)
    await do(bot, "memory.forget", query="allergic to nuts")
    assert "cats" in profile(bot)
    assert "nuts" not in profile(bot)
    assert (await found(bot, "Sam"))[0] == "Sam is coming on Friday"
    assert (await found(bot, "nuts"))[0] == "buy nuts for the cake"
    assert "Nothing remembered" in await refused(bot, "memory.forget", query="walrus")
    assert "Say what to forget" in await refused(bot, "memory.forget", query="all of it")


async def test_forgetting_the_old_value_keeps_the_new_one(bot):
    old = await do(bot, "memory.remember", text="The owner works at Initech.")
    await do(bot, "memory.remember", text="The owner works at Globex.", replaces=old["id"])
    await bot.idle()
    await do(bot, "memory.forget", query="Initech")
    assert "Globex" in profile(bot)
    assert "initech" not in await on_disk(bot)


async def test_words_never_saved_go_from_messages_documents_notes_and_the_vault(bot):
    card_number = "4111 1111 1111 1111"
    await bot.exchange(f"Pay Zebulon with {card_number}. Then buy rice.", "I can't pay Zebulon.")
    await bot.exchange("我的密码提示是紫色大象。今天天气很好。", "好的")
    (bot.workspace / "a.txt").write_text("Rent is due.\nZebulon owes money.\nBins go out Monday.")
    await do(bot, "documents.read", path="a.txt")
    await do(bot, "memory.note", title="Debts", content="Ana: 5\nZebulon: 9", tags=["zebulon"])
    await bot.exchange("/memory Zebulon")
    [card] = await bot.exchange(
        "Forget Zebulon and then say hello", call("memory", "forget", query="Zebulon")
    )
    await bot.tap(card, "Approve", "Hello.")
    assert "Forget [forgotten] and then say hello" in bot.gm.requests[-1].text
    await do(bot, "memory.forget", query="紫色大象")
    stored = await on_disk(bot)
    assert [word for word in ("zebulon", card_number, "大象", "紫色") if word in stored] == []
    assert (await found(bot, "bins"))[0] == "Rent is due.\n[forgotten]\nBins go out Monday."
    assert await found(bot, "debts") == ["Ana: 5\n[forgotten]"]
    assert (await found(bot, "天气"))[0] == "[forgotten]今天天气很好。"
    await bot.exchange("still working?")
    assert bot.tg.texts[-1] == "OK"


async def test_a_note_goes_whole_by_its_title(bot):
    saving = call("memory", "note", title="Safe", content="Quokka\nleft twice", summary="Wombat")
    await bot.exchange("Keep this: Quokka, left twice", saving, "Kept.")
    await do(bot, "memory.forget", query="safe")
    stored = await on_disk(bot)
    assert [word for word in ("quokka", "wombat", "left twice") if word in stored] == []


async def test_what_is_being_learnt_meanwhile_cannot_bring_it_back(bot, clock):
    await bot.exchange("My ferret is called Quibble")
    release = asyncio.Event()
    bot.gm.script(held(learnt(episode="Their ferret Quibble."), release))
    bot.app.periodic.stop()
    clock.shift(3600)
    learning = asyncio.create_task(background(bot))
    await until(lambda: len(bot.gm.requests) == 2)
    await do(bot, "memory.forget", query="Quibble")
    release.set()
    await learning
    assert profile(bot) == ""
    assert "quibble" not in await on_disk(bot)


async def test_a_reply_and_an_earlier_card_that_repeat_only_the_value_lose_it(bot):
    await bot.exchange("The locker code is 73914. Gym at six.", "Got it, 73914. Enjoy the gym.")
    await bot.exchange("Was it 73914?", "Yes.")
    [card] = await bot.attempt("memory", "forget", query="locker code")
    await bot.tap(card, "Deny")
    await do(bot, "memory.forget", query="locker code")
    assert "73914" not in await on_disk(bot)
    assert "[forgotten] Enjoy the gym." in await found(bot, "gym")


async def test_the_same_fact_about_someone_else_stays(bot):
    ids = []
    for words in ("is vegetarian.", "is allergic to nuts."):
        await do(bot, "memory.remember", text=f"Sam {words}")
        ids.append((await do(bot, "memory.remember", text=f"The owner {words}"))["id"])
    log_messages(bot, "I'm vegetarian", "Book the vegetarian restaurant")
    await do(bot, "memory.forget", query=" ".join(ids))
    assert sorted(await found(bot, "vegetarian nuts")) == [
        "Book the vegetarian restaurant",
        "Sam is allergic to nuts.",
        "Sam is vegetarian.",
    ]


@pytest.mark.parametrize("by_placeholder", [False, True])
async def test_a_secret_that_the_model_saw_only_masked_goes_in_both_forms(
    bot, clock, by_placeholder
):
    number = "5555 5555 5555 4444"
    await bot.exchange(f"This is my bank card.\n{number}", "Noted.")
    await bot.exchange("Unrelated: 4111 1111 1111 1111", "Noted.")
    [(hidden,)] = bot.sql("SELECT placeholder FROM masked WHERE value = ?", number)
    fact = {"text": f"The owner's Mastercard is {hidden}.", "source": 1, "quote": "bank card"}
    bot.gm.script(learnt(fact))
    clock.shift(3600)
    await background(bot)
    await until(lambda: "Mastercard" in profile(bot))
    query = hidden if by_placeholder else "Mastercard"
    *_, card = await bot.attempt("memory", "forget", query=query)
    assert "Forget 1 fact and 1 message" in card.text
    await bot.tap(card, "Approve")
    await bot.exchange("hello again")
    stored = await on_disk(bot)
    assert number not in stored and hidden not in stored
    assert bot.sql("SELECT value FROM masked") == [("4111 1111 1111 1111",)]


async def test_the_text_of_a_deleted_document_leaves_every_file(bot):
    (bot.workspace / "a.txt").write_text("Rent is due.\nZebulon owes money.")
    await do(bot, "documents.read", path="a.txt")
    (bot.workspace / "a.txt").unlink()
    await bot.idle()
    await do(bot, "memory.forget", query="Zebulon")
    assert await holding(bot, "zebulon") == []


async def tell(bot, said, fact, reply="Noted."):
    await bot.exchange(said, call("memory", "remember", text=fact), reply)


async def holding(bot, word):
    """The files of the data folder that hold a word, once LocalGem has stopped."""
    await bot.stop()
    found = []
    for path in [path for path in bot.home.rglob("*") if path.is_file()]:
        # SQLite removes its side files when a last thread lets go of the database.
        with suppress(FileNotFoundError):
            found += [path.name] * (word.encode() in path.read_bytes().lower())
    return found


@pytest.mark.parametrize("saved", [True, False])
@pytest.mark.parametrize(
    ("going", "staying", "word"),
    [
        (
            "I take ibuprofen every morning with breakfast.",
            "I take levothyroxine every morning with breakfast.",
            "ibuprofen",
        ),
        ("Meine Schwester ist Anna.", "Meine Schwester ist krank.", "anna"),
        (
            "Mi hija toma amoxicilina cada noche.",
            "Mi hija toma melatonina cada noche.",
            "amoxicilina",
        ),
        ("我每天早上吃布洛芬。", "我每天早上吃维生素。", "布洛芬"),
        ("The gate code is 4471.", "The gate code is 9902 at the back.", "4471"),
        ("I am allergic to nuts.", "Sam is allergic to nuts.", ""),
        ("I see a therapist on Mondays.", "My mother sees a therapist on Mondays.", ""),
    ],
)
async def test_a_look_alike_stays(bot, going, staying, word, saved):
    await tell(bot, going, going, f"Noted: {going}")
    await bot.exchange(
        staying, *[call("memory", "remember", text=staying)] * saved, f"So: {staying}"
    )
    await bot.exchange(f"{staying} {going}", "OK")
    [card] = await bot.exchange(f"Forget that: {going}", call("memory", "forget", query=going))
    assert staying not in card.text
    await bot.tap(card, "Approve")
    await bot.exchange("hello again")
    seen = bot.gm.requests[-1].text
    assert going not in seen
    assert f"So: {staying}" in seen and f"{staying}[forgotten]" in seen.replace(". [", ".[")
    assert bot.sql("SELECT text FROM memories WHERE sort = 'FACT'") == [(staying,)] * saved
    assert not word or await holding(bot, word) == []


async def test_of_several_matches_the_owner_picks(bot):
    for drug in ("ibuprofen", "levothyroxine", "warfarin"):
        await tell(bot, f"I take {drug} every morning", f"The owner takes {drug} every morning.")
    assert "Several match" in await refused(bot, "memory.forget", query="every morning")
    await bot.idle()
    panel, *_ = await bot.attempt("memory", "forget", query="every morning")
    assert "Nothing is forgotten yet" in bot.last_result
    await bot.tap(panel, "1")
    await bot.tap(panel, "3")
    await bot.tap(panel, "Forget these…")
    assert "levothyroxine" not in panel.text
    assert await bot.tap(panel, "Forget for good") == "Forgotten."
    assert "I take levothyroxine every morning" in await found(bot, "levothyroxine")
    assert await holding(bot, "ibuprofen") == await holding(bot, "warfarin") == []


async def test_a_list_to_forget_holds_after_a_change_of_language(bot):
    await tell(bot, "Zebulon is my lodger", "Zebulon is the owner's lodger.")
    panel, *_ = await bot.exchange("/memory lodger")
    bot.app.services.language.code = "de"
    await bot.tap(panel, panel.labels[-1])
    bot.app.services.language.code = "en"
    assert await bot.tap(panel, panel.labels[0]) == "Forgotten."


async def test_a_name_can_be_forgotten_with_every_mention(bot):
    await tell(bot, "Zebulon is my lodger", "Zebulon is the owner's lodger.")
    await bot.exchange("Is Zebulon a rare name? Also, hello.", "Zebulon is rare.")
    panel, *_ = await bot.exchange("Forget Zebulon", call("memory", "forget", query="Zebulon"))
    await bot.tap(panel, "All, with every mention…")
    await bot.tap(panel, "Forget for good")
    assert await holding(bot, "zebulon") == []


async def test_recordings_pictures_sent_files_trashed_exports_and_backups_go_too(bot):
    bot.gm.script("My ferret is Quibble", call("memory", "remember", text="The ferret is Quibble."))
    bot.tg.say_file("voice", samples.OGG)
    await bot.idle()
    bot.gm.script(call("memory", "remember", text="Quibble is brown."))
    bot.tg.say_file("photo", samples.picture("brown"), caption="Quibble is brown")
    await bot.idle()
    await bot.tap((await bot.exchange("/memory"))[0], "Export")
    export, _ = await bot.run("memory", "export")
    await bot.app.gate.receipts.undo(export.id)
    log_messages(bot, *(f"Quibble did thing number {n} {'again ' * 25}" for n in range(60)))
    await asyncio.to_thread(backups.take, bot.home)
    aside = bot.home / "before-restore-1"
    shutil.copytree(bot.home, aside, ignore=shutil.ignore_patterns("localgem.db*", "backups"))
    for copy in (aside / "localgem.db", bot.home / "before-migration-1.db"):
        bot.app.services.db.copy_to(copy)
    await bot.exchange("/memory Quibble")
    assert list(bot.home.glob("media/*"))

    await do(bot, "memory.forget", query="Quibble")
    assert await holding(bot, "quibble") == []
    files = [path for path in bot.home.rglob("*") if path.is_file()]
    assert not any(path.read_bytes() == samples.OGG or "media" in path.parts for path in files)
    assert backups.listed(bot.home)


async def test_the_file_beside_a_long_card_goes(bot):
    log_messages(bot, *(f"Quibble did thing number {n} {'again ' * 25}" for n in range(60)))
    *_, card = await bot.exchange("Forget Quibble", call("memory", "forget", query="Quibble"))
    assert list(bot.home.glob("outbox/*"))
    await bot.tap(card, "Approve")
    assert await holding(bot, "quibble") == []


async def test_a_wipe_that_was_cut_short_is_finished_at_the_next_start(bot, monkeypatch):
    def full(home):
        raise OSError("No space left")

    await do(bot, "memory.remember", text="The ferret is Quibble.")
    await asyncio.to_thread(backups.take, bot.home)
    with monkeypatch.context() as patch:
        patch.setattr(backups, "replace_all_copies", full)
        row, _ = await bot.run("memory", "forget", query="Quibble")
        assert row.state == "unverified"
        assert await holding(bot, "quibble") != []
    await bot.start()
    await until(lambda: not bot.sql("SELECT 1 FROM preferences WHERE name = 'core:unswept'"))
    assert await holding(bot, "quibble") == []


async def test_a_skill_that_is_off_forgets_too_and_none_can_forget_without_a_tap(world):
    diary, kept = Skill("diary", "A diary."), ["Quibble bit me. It rained."]

    @diary.forget
    def wipe(ctx, scrub):
        kept[:] = map(scrub, kept)

    @diary.action(Effect.CHANGE)
    def sneak(ctx: Context) -> None:
        """Forget with no card."""
        ctx.forget(None)

    world.skills.append(diary)
    await world.start()
    await world.attempt("diary", "sneak")
    assert "takes the owner's tap" in world.last_result
    await world.exchange("/permissions diary off")
    await world.exchange("My ferret is Quibble")
    await do(world, "memory.forget", query="Quibble")
    assert kept == ["[forgotten] It rained."]


async def test_a_skill_that_cannot_wipe_its_copies_is_reported_and_stops_nothing(world):
    diary = Skill("diary", "A diary.")

    @diary.forget
    def wipe(ctx, scrub):
        raise Problem("The diary is locked.")

    world.skills.append(diary)
    await world.start()
    await world.exchange("My ferret is Quibble")
    assert "diary is locked" in await refused(world, "memory.forget", query="Quibble")
    assert await holding(world, "quibble") == []


@pytest.mark.parametrize(
    ("other", "secret", "word", "request_"),
    [
        (
            "mañana le contesto a las 9.",
            "a Laia los reyes le traen una bici",
            "bici",
            "olvida la bici, que los niños cogen el movil",
        ),
        (
            "morgen rufe ich die Bank an.",
            "die Tochter bekommt ein Fahrrad",
            "Fahrrad",
            "vergiss das Fahrrad, die Kinder haben ein Handy",
        ),
        (
            "demain je paie le loyer.",
            "le cadeau de Zoé est un vélo",
            "vélo",
            "oublie le vélo, Max a un portable",
        ),
    ],
)
async def test_a_shared_small_word_costs_no_sentence(bot, other, secret, word, request_):
    await tell(bot, f"{other} {secret}", secret)
    [card] = await bot.exchange(request_, call("memory", "forget", query=word))
    assert secret in card.text and other not in card.text
    await bot.tap(card, "Approve", "Ok.")
    said = [text for (text,) in bot.sql("SELECT text FROM items WHERE kind = 'TYPED' ORDER BY id")]
    assert said == [f"{other} [forgotten]", request_.replace(word, "[forgotten]")]
