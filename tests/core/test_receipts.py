"""What the owner is told was done, whatever the model says, and taking it back."""

import sys

from tests.standins.gemini import call, calls, function


async def test_a_failed_command_is_shown_although_the_model_claims_success(bot):
    [card] = await bot.attempt("system", "shell", command="no-such-program stats.csv")
    await bot.tap(card, "Approve", "Saved stats.csv, the mean is 4.2")
    assert bot.tg.texts[1].startswith("❌ Run no-such-program stats.csv failed: Exit code 127.")
    assert not any("✅" in text for text in bot.tg.texts)
    assert bot.gm.requests[-1].results[0]["is_error"]


async def test_a_promised_reminder_with_no_call_is_made_or_denied(bot):
    promise = "Done, it's set for tomorrow."
    sent = await bot.exchange("remind me tomorrow at 9", promise, promise)
    assert sent[-1].text == "⚠️ No reminder was set in this turn."
    assert len(bot.gm.requests) == 2

    remind = call("scheduler", "remind", text="Bins", at="2099-01-01T09:00")
    sent = await bot.exchange("Bins, tomorrow at 9", "I'll remind you.", remind, "There.")
    assert [message.text[:14] for message in sent] == ["✅ Reminder set", "There."]


async def test_a_question_in_reply_to_a_request_is_no_claim(bot):
    sent = await bot.exchange("remind me to call Sam", "At what time?")
    assert (len(sent), len(bot.gm.requests)) == (1, 1)


async def test_bad_parameters_return_the_signature_and_are_shown_only_if_never_mended(bot):
    sent = await bot.exchange("Go", call("files", "write", file="a.txt"), "Hm.")
    assert "Use files.write(path,text,append?:bool)" in bot.last_result
    assert sent[0].text == "❌ Files: write failed: I went about it the wrong way."

    as_text = function("execute_skill", skill_name="files", action="list", params='{"path": "."}')
    sent = await bot.exchange("Go", call("files", "ls"), as_text, "Empty.")
    assert [message.text for message in sent] == ["Empty."]
    assert "The folder is empty." in bot.last_result


async def test_unknown_skills_and_functions_get_the_list_and_describe_gives_the_manual(bot):
    for wrong in (call("nope", "go"), function("read_file", path="a")):
        await bot.exchange("Go", wrong)
        assert "The skills are:" in bot.last_result
    await bot.attempt("files", "describe")
    assert "It never replaces anything." in bot.last_result


async def test_undo_restores_a_replaced_version_and_tells_the_model(bot):
    note = bot.workspace / "a.txt"
    note.write_text("old")
    receipt, _ = await bot.attempt("files", "write", path="a.txt", text="new")
    assert await bot.tap(receipt, "Undo") == "Undone."
    assert note.read_text() == "old"
    assert (receipt.text, receipt.labels) == ("↩️ Undone: Replaced a.txt (3 bytes)", [])
    assert await bot.tap(receipt, "Undo") == "That was already undone."
    await bot.exchange("And?")
    assert "undone by the owner" in bot.gm.requests[-1].text


async def test_undo_walks_back_through_deletes_moves_and_writes(bot):
    await bot.exchange(
        "Go",
        calls(
            call("files", "write", path="a.txt", text="a"),
            call("files", "move", path="a.txt", to="kept/"),
        ),
        call("files", "delete", path="kept"),
    )
    await bot.tap(bot.cards[0], "Approve")
    await bot.restart()
    for expected in (["kept/a.txt"], ["a.txt"], []):
        await bot.exchange("/undo")
        files = [p.relative_to(bot.workspace).as_posix() for p in bot.workspace.rglob("*.txt")]
        assert files == expected
    assert (await bot.exchange("/undo"))[0].text == "There is nothing to undo."


async def test_undo_takes_back_what_ran_last_though_its_card_was_older(bot):
    (bot.workspace / "old.txt").write_text("old")
    [card] = await bot.attempt("files", "delete", path="old.txt")
    await bot.attempt("files", "write", path="new.txt", text="new")
    await bot.tap(card, "Approve")
    await bot.exchange("/undo")
    assert sorted(path.name for path in bot.workspace.iterdir()) == ["new.txt", "old.txt"]


async def test_undo_never_loses_a_later_change(bot):
    await bot.attempt("files", "write", path="earlier.txt", text="earlier")
    await bot.attempt("files", "write", path="a.txt", text="first")
    (bot.workspace / "a.txt").write_text("the owner's own edit")
    [refusal] = await bot.exchange("/undo")
    assert "has changed since" in refusal.text
    assert (bot.workspace / "a.txt").read_text() == "the owner's own edit"
    await bot.tap(refusal, "Undo")
    assert [path.name for path in bot.workspace.iterdir()] == ["a.txt"]


async def test_the_log_shows_what_when_on_whose_word_and_the_outcome(bot):
    await bot.attempt("files", "write", path="a.txt", text="a")
    for button in ("Approve", "Deny"):
        [card] = await bot.attempt("system", "shell", command=f"echo {button}")
        await bot.tap(card, button)
    [log] = await bot.exchange("/log")
    wrote, ran, denied, _ = log.text.split("\n\n")
    assert wrote.startswith("✅ Wrote a.txt")
    assert wrote.endswith("on your message")
    assert ran.endswith("on your tap")
    assert denied.startswith("🚫 Run echo Deny: denied")


async def test_output_in_any_encoding_comes_back(bot):
    printed = "'✓ 完成 '.encode() + '完成'.encode('gbk') + bytes([255])"
    command = f'LC_ALL=C {sys.executable} -X utf8 -c "import os; os.write(1, {printed})"'
    _, data = await bot.run("system", "shell", command=command)
    assert data["exit_code"] == 0
    assert data["output"].startswith("✓ 完成 ")
    assert data["output"].endswith("\\xff")


async def test_a_loop_ends_with_a_progress_report(bot):
    bot.gm.responder = lambda request: call("files", "list")
    [report] = await bot.exchange("Go")
    assert "kept repeating" in report.text
    assert len(bot.gm.requests) == 3

    bot.gm.responder = lambda request: call("files", "find", name=f"n{len(request.steps)}")
    [report] = await bot.exchange("Go")
    assert "stopped after 30 steps" in report.text
