"""An everyday job is one model call and one message, and what it says is true."""

import asyncio

import pytest

from tests.core.notes import posted, with_notes
from tests.standins.gemini import call, calls, held, last
from tests.standins.server import until


def write(name):
    return call("notes", "write", name=name, text="x")


@pytest.fixture
async def bot(world):
    return await with_notes(world, keys="under the mat")


async def test_a_batch_with_a_reply_is_one_call_and_one_unedited_message(bot):
    [sent] = await bot.exchange("Go", last(calls(*map(write, "abc")), "Anything else?"))
    assert sent.text == "✅ Noted a\n✅ Noted b\n✅ Noted c\n\nAnything else?"
    assert (len(bot.gm.requests), sent.edits, sent.labels) == (1, [], ["Undo all"])
    await bot.tap(sent, "Undo all")
    assert sent.text.splitlines() == [f"↩️ Undone: Noted {name}" for name in "abc"]


async def test_a_read_ends_the_turn_with_its_own_view(bot):
    [sent] = await bot.exchange("Keys?", last(call("notes", "read", name="keys")))
    assert (sent.text, len(bot.gm.requests)) == ("keys: under the mat", 1)
    await bot.exchange("Thanks")
    assert "under the mat" in bot.gm.requests[-1].text


async def test_a_reply_waits_for_its_tap_across_a_restart_and_is_dropped_on_a_denial(bot):
    [card] = await bot.exchange("Post", last(call("notes", "post", name="keys"), "Out it goes."))
    await bot.restart()
    await bot.tap(card, "Approve")
    assert (bot.tg.texts[-1], len(bot.gm.requests)) == ("✅ Posted keys\n\nOut it goes.", 1)
    [card] = await bot.exchange("Again", last(call("notes", "post", name="keys"), "And again."))
    await bot.tap(card, "Deny")
    assert len(posted(bot)) == 1
    assert "And again." not in "".join(bot.tg.texts)


async def test_a_denial_needs_no_model_call_if_the_model_had_nothing_to_add(bot):
    [card] = await bot.exchange("Post", last(call("notes", "post", name="keys")))
    await bot.tap(card, "Deny")
    assert "Denied." in bot.tg.texts[-1]
    assert (len(bot.gm.requests), len(posted(bot))) == (1, 0)
    await bot.exchange("Why not?")
    assert "outcome: denied" in bot.gm.requests[-1].text


async def test_a_bare_yes_under_a_card_costs_no_call_and_approves_nothing(bot):
    [card] = await bot.exchange("Post", last(call("notes", "post", name="keys")))
    [sent] = await bot.exchange("Yes!")
    assert sent.text == "👆 “Post keys” is ready on its card above. Tap Approve there."
    assert (len(bot.gm.requests), len(posted(bot))) == (1, 0)
    await bot.exchange("Hello", "Shall I tell a joke?")
    [sent] = await bot.exchange("yes", "Knock knock.")
    assert sent.text == "Knock knock."
    await bot.tap(card, "Approve")
    assert len(posted(bot)) == 1


async def test_a_phrase_that_answers_a_question_or_a_card_is_no_search_query(bot):
    await bot.exchange("Write to Claire", "In which tone?")
    await bot.exchange("a bit warmer", last(call("notes", "post", name="keys")))
    await bot.exchange("warmer still", "Like this?")
    assert all("execute_skill" in str(request.tools) for request in bot.gm.requests)
    await bot.exchange("What is the capital of Peru?", "Lima.")
    assert "execute_skill" not in str(bot.gm.requests[-1].tools)


@pytest.mark.parametrize(
    "other",
    [
        call("notes", "read", name="absent"),
        call("notes", "read", name="keys", doubtful=True),
        call("notes", "gossip"),
        call("notes", "nonsense"),
    ],
)
async def test_a_failure_a_warning_or_a_bare_read_drops_the_reply(bot, other):
    sent = await bot.exchange("Go", last(calls(write("a"), other), "All fine."), "Not quite.")
    assert sent[0].text.startswith("✅ Noted a")
    assert sent[-1].text == "Not quite."
    assert "All fine." not in "".join(bot.tg.texts)


async def test_slips_that_the_model_repairs_are_not_shown(bot):
    slips = call("note", "read", name="keys"), call("notes", "read", name="key")
    sent = await bot.exchange("Keys?", *slips, last(call("notes", "read", name="keys")))
    assert [message.text for message in sent] == ["keys: under the mat"]
    sent = await bot.exchange("Money?", call("notes", "read", name="money"), "No idea.")
    assert "There is no note money." in sent[0].text


@pytest.mark.parametrize(
    "claim",
    [
        "He enviado la nota. [did notes.post]",
        "Die Notiz ist raus [did notes].",
        "已发送。[did earlier notes.post]",
        "✅ Añadido a la compra",
        "✔️ Напоминание создано: 18:00",
        "**✅ Added to shopping**",
        "I've sent the email.",
    ],
)
async def test_a_claim_in_any_language_needs_a_successful_action_of_its_kind(bot, claim):
    plan = call("chat", "plan", steps=["Send it"])
    *_, said, warning = await bot.exchange("Go", plan, call("notes", "gossip"), claim, claim)
    assert warning.text.startswith("⚠️")
    assert "✅" not in said.text and "[did" not in said.text
    await bot.exchange("Oh")
    assert warning.text in bot.gm.requests[-1].text


async def test_one_success_does_not_excuse_a_claim_of_another_kind(bot):
    claim = "Noted [did notes.write] and posted [did notes.post]."
    sent = await bot.exchange(
        "Go", last(write("a"), claim), claim, "I only noted it. [did notes.write]"
    )
    assert [message.text for message in sent] == ["✅ Noted a", "I only noted it."]


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        ("Translate 'remind me tomorrow'", "Recuérdamelo mañana."),
        ("Say it in English: Te lo recordaré", "It means “I'll remind you”."),
        ("Weather here", "Which town? I'll remember it."),
        ("My packing list again", "✅ Passport\n✅ Tickets"),
    ],
)
async def test_an_honest_sentence_draws_no_warning(bot, asked, answer):
    assert len(await bot.exchange(asked, answer)) == len(bot.gm.requests) == 1


async def test_a_true_report_of_an_earlier_turn_draws_no_warning(bot):
    await bot.exchange("Note a", last(write("a")))
    [sent] = await bot.exchange("¿Lo hiciste?", "Sí, lo anoté. [did earlier notes.write]")
    assert sent.text == "Sí, lo anoté.\n\nEarlier: ✅ Noted a"
    await bot.exchange("Note butter", last(write("butter")))
    await bot.exchange("/undo")
    claim = "Yes, I noted butter. [did earlier notes.write]"
    assert (await bot.exchange("Did you?", claim, claim))[-1].text.startswith("⚠️")


async def test_a_claim_written_before_its_call_has_run_is_not_shown(bot):
    early = calls(call("notes", "post", name="keys"), text="Posted! [did notes.post]")
    assert await bot.exchange("Post", early) == bot.cards


async def test_undo_stop_the_log_and_the_cost_work_as_sentences(bot):
    await bot.taint()
    await bot.exchange("Note these", last(calls(write("a"), write("b"))))
    [done] = await bot.exchange("Deshazlo", last(call("chat", "undo")))
    assert done.text == "✅ Undid this: Noted b; Noted a"
    assert bot.sql("SELECT name FROM notes") == [("keys",)]
    assert "Noted keys" in (await bot.exchange("And today", last(call("chat", "log"))))[0].text
    assert "of $2.00" in (await bot.exchange("Your cost", last(call("chat", "usage"))))[0].text

    bot.gm.script(call("chat", "plan", steps=["Think"]), held("Never said.", asyncio.Event()))
    asked = len(bot.gm.requests)
    bot.tg.say("Think hard")
    await until(lambda: len(bot.gm.requests) == asked + 2)
    sent = await bot.exchange("Déjalo ya", last(call("chat", "stop")))
    assert any("Stopped “Think hard”" in message.text for message in sent)
    assert bot.cards == []


async def test_what_a_skill_recalls_comes_with_the_message_and_with_a_lookup(bot):
    bot.app.catalogue.skill("notes").recall(
        lambda ctx, said: "Leo: no cashews\nIBAN GB29 6016 1331" * ("curry" in said)
    )
    await bot.exchange("Plan my curry night")
    await bot.exchange("How do you make a quick vegetable curry?")
    agent, lookup = bot.gm.requests
    assert "Leo: no cashews" in agent.last_user_text
    assert lookup.grounded and "Leo: no cashews" in lookup.system
    assert "IBAN" not in lookup.system


async def test_start_asks_for_name_and_town_and_the_model_sees_that_it_did(bot):
    [hello] = await bot.exchange("/start")
    assert all(word in hello.text for word in ("mail", "calendar", "brief", "which town"))
    await bot.exchange("Ada, Leeds")
    assert "which town" in bot.gm.requests[-1].text


async def test_sending_a_file_is_one_call_and_one_message(bot):
    (bot.workspace / "plan.txt").write_text("Plan")
    sent = await bot.exchange("again", last(call("files", "send", path="plan.txt"), ""))
    assert len(sent) == len(bot.gm.requests) == 1


@pytest.mark.parametrize(
    ("asked", "answer", "noted"),
    [
        ("manda un correo a Sam", "Listo, he enviado el correo a Sam.", True),
        ("Erinnere mich morgen um 8", "Erledigt!", True),
        ("напомни завтра позвонить маме", "Готово", True),
        ("明日8時に電話をリマインドして", "リマインドを設定しました。", True),
        ("cuenta un chiste de gatos", "Dos gatos entran en un bar. [did nothing]", False),
        ("recuérdame llamar a Sam", "¿A qué hora?", False),
        ("¿cuándo es el cumple de Sam?", "El cumple es el martes.", False),
        ("muchas gracias", "De nada.", False),
        ("tell me a joke about cats", "Two cats walk into a bar.", False),
    ],
)
async def test_an_unmarked_answer_cannot_pass_for_done_in_any_language(bot, asked, answer, noted):
    [sent] = await bot.exchange(asked, answer)
    note = "\n\nNothing was changed or sent." * noted
    assert (sent.text, len(bot.gm.requests)) == (answer.removesuffix(" [did nothing]") + note, 1)


async def test_a_file_carries_its_own_receipt_and_undo(bot):
    making = call("documents", "create", path="plan.docx", markdown="# Plan", send=True)
    [sent] = await bot.exchange("Make it", last(making, "For the fridge."))
    assert sent.file_name == "plan.docx"
    assert sent.text.startswith("✅ Wrote plan.docx") and sent.text.endswith("For the fridge.")
    await bot.tap(sent, "Undo")
    assert sent.text.startswith("↩️") and not (bot.workspace / "plan.docx").exists()


async def test_a_receipt_outlives_a_file_that_telegram_refuses(bot):
    bot.tg.fail("sendDocument", 400, "Bad Request: file must be non-empty", times=None)
    making = call("documents", "create", path="plan.docx", markdown="# Plan", send=True)
    sent = await bot.exchange("Make it", last(making))
    assert sorted(message.text[:1] for message in sent) == ["✅", "❌"]


async def test_dropping_a_waiting_card_is_one_message(bot):
    [card] = await bot.exchange("Post the keys", last(call("notes", "post", name="keys")))
    [sent] = await bot.exchange("Never mind", last(call("chat", "stop")))
    assert sent.text == "✅ Stopped “Post the keys”"
    assert (card.labels, posted(bot)) == ([], [])


async def test_a_busy_day_is_told_on_one_screen_with_all_that_was_sent(bot):
    await bot.run("notes", "post", name="keys")
    await bot.exchange("Note", last(calls(*(write(f"n{number}") for number in range(20)))))
    [sent] = await bot.exchange("And today", last(call("chat", "log")))
    lines = ["Notes", "✅ Posted keys", *(f"✅ Noted n{n}" for n in range(14, 20))]
    assert sent.text.splitlines()[2:] == [*lines, "", "Ask if you want the 15 other steps too."]
    assert "Noted n0" in bot.sql("SELECT result FROM calls WHERE action = 'log'")[0][0]


async def test_undoing_a_change_says_how_the_thing_stood_and_points_at_it(bot):
    await bot.exchange("Note a", last(write("a")))
    await bot.taint()
    await bot.exchange("Change a", last(write("a")))
    [sent] = await bot.exchange("Undo", last(call("chat", "undo")))
    assert sent.text == "✅ Undid this: Noted a. This holds again: Noted a"
    await bot.exchange("Half of it, then", last(write("a")))
    assert bot.cards == []
