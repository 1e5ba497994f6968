"""Requests are valid and bounded, whatever is in the log."""

import random
from datetime import UTC, datetime

import pytest

from localgem.agent import history
from localgem.gemini import steps
from localgem.gemini.client import Request
from localgem.skill import Effect, Result, Skill
from localgem.store.tables import Call, CallState, Kind, TurnState
from tests import samples
from tests.standins.gemini import SKIP_SIGNATURE, call, last, overloaded
from tests.standins.server import until

THOUGHT = {"type": "thought", "signature": SKIP_SIGNATURE}


def random_turn(services, rng, conversation):
    """A turn that ended, or was killed, at any point."""
    turn = services.log.begin(conversation, state=rng.choice(list(TurnState)[3:]))
    for _ in range(rng.randint(1, 3)):
        kind = rng.choice([Kind.TYPED, Kind.OUTSIDE])
        text = "x" * rng.choice([0, 5, 3000, 40_000])
        services.log.append(turn, kind, text, tainted=kind is Kind.OUTSIDE, label="Sent")
    for _ in range(rng.randint(0, 3)):
        asked = [
            {"type": "function_call", "id": f"c{rng.random()}", "name": "f", "arguments": {}}
            for _ in range(rng.randint(1, 3))
        ]
        item = services.log.append(turn, Kind.MODEL, "", tainted=False, steps=[THOUGHT, *asked])
        for _ in asked:
            row = Call(conversation=conversation, turn_id=turn.id, item_id=item.id, params={})
            row.skill, row.action, row.tainted = "s", "a", False
            row.state, row.result = rng.choice(list(CallState)), "r" * rng.choice([0, 9, 60_000])
            row.result_tainted = rng.random() < 0.5
            services.db.add(row)
    return turn


@pytest.mark.parametrize("seed", range(4))
async def test_every_request_is_valid_wherever_the_log_is_cut_or_trimmed(bot, seed):
    rng, services, name = random.Random(seed), bot.app.services, "elsewhere"
    turns = []
    for _ in range(12):
        turns.append(turn := random_turn(services, rng, name))
        bounds = {"starts_at": rng.choice(turns).id, "cooled_before": rng.choice(turns).id}
        services.db.change(services.log.conversation(name), **bounds)
        for budget in (0, 5000, 30_000, history.BUDGET):
            seen = await history.build(services, turn, history.Limits(budget))
            await services.gemini.generate(Request("chat", seen.steps))
            assert seen.tainted or "<outside>" not in bot.gm.requests[-1].text
        if rng.random() < 0.5:
            said = [steps.model_output("Done.")]
            services.log.append(turn, Kind.MODEL, "Done.", tainted=False, steps=said)
    assert len(bot.gm.requests) == 48


async def test_large_results_are_paged_so_that_requests_fit_even_with_no_summary(bot):
    bot.gm.token_limit = 30_000
    bot.gm.responder = lambda request: "OK" if request.tools else overloaded()
    await bot.exchange("ask before deleting anything")
    for n in range(12):
        (bot.workspace / f"{n}.txt").write_text(f"line {n} " * 8000 + "THE-END")
    reads = [call("files", "read", path=f"{n}.txt") for n in range(12)]
    await bot.exchange("Read them all", *reads, "Read.")
    assert bot.tg.texts[-1] == "Read."
    assert max(request.tokens for request in bot.gm.requests) < 30_000
    assert "ask before deleting anything" in bot.gm.requests[-1].text
    assert "chat.recall handle=call:12 start=16000" in bot.last_result

    await bot.attempt("chat", "recall", handle="call:12", start=60_000)
    assert "THE-END" in bot.last_result
    await bot.attempt("files", "delete", path="0.txt")
    assert len(bot.cards) == 1


async def test_a_smaller_model_limit_shrinks_the_request(bot):
    (bot.workspace / "a.txt").write_text("word " * 20_000)
    bot.gm.token_limit = 3800
    assert (await bot.attempt("files", "read", path="a.txt"))[-1].text == "OK"


async def test_a_long_chat_is_summarised_with_both_sides_and_its_taint_and_originals_kept(bot):
    bot.gm.responder = lambda request: "OK" if request.tools else "SUMMARY of the tiles"
    await bot.exchange("we chose the green tiles")
    await bot.taint()
    for n in range(59):
        await bot.exchange(f"filler {n}")
    await until(lambda: bot.sql("SELECT 1 FROM conversations WHERE summary != ''"))
    [summarising] = [request for request in bot.gm.requests if not request.tools]
    assert "green tiles" in summarising.text
    assert "Assistant: Noted." in summarising.text

    await bot.exchange("hi")
    assert "<outside>\nSUMMARY of the tiles" in bot.gm.requests[-1].text
    assert "green" not in bot.gm.requests[-1].text
    await bot.attempt("chat", "recall", handle="turn:1")
    assert "we chose the green tiles" in bot.last_result


async def test_a_zero_byte_does_not_cut_a_result_short(world):
    scanner = Skill("scanner", "Reads badly made pages.")

    @scanner.action(Effect.READ)
    def read(ctx) -> str:
        """Read one."""
        return "The \0rst page. The last page."

    world.skills.append(scanner)
    await world.start()
    await world.attempt("scanner", "read")
    assert "The last page." in world.last_result


async def test_what_a_read_sent_the_owner_stays_in_view_after_a_pause(world, clock):
    herald = Skill("herald", "Tells the news.")

    @herald.action(Effect.READ)
    def tell(ctx) -> Result:
        """Tell it."""
        ctx.say(news := "Nothing much. " * 30 + "The invoice is due.")
        return Result(news, shown=True)

    world.skills.append(herald)
    await world.start()
    await world.exchange("Tell me", last(call("herald", "tell")))
    await world.exchange("Thanks")
    await world.exchange("Bye")
    clock.shift(7200)
    await world.exchange("Pay that")
    asked = next(r.text for r in reversed(world.gm.requests) if "execute_skill" in str(r.tools))
    assert "You ran herald.tell" in asked and "The invoice is due." in asked


def extends(request, before):
    return request.system == before.system and request.steps[: len(before.steps)] == before.steps


@pytest.mark.parametrize("seed", range(3))
async def test_between_pauses_each_request_extends_the_one_before(bot, clock, seed):
    rng = random.Random(seed)
    (bot.workspace / "a.txt").write_text("word " * 300)
    for n in range(12):
        replies = rng.choice(
            [
                ["Hello."],
                [call("files", "read", path="a.txt"), "Read."],
                [last(call("files", "write", path=f"{n}.txt", text="x"), "There.")],
                [call("files", "nonsense"), call("files", "list"), "Listed."],
            ]
        )
        await bot.exchange(f"message {n}", *replies)
        clock.shift(rng.randint(0, 600))
    requests = bot.gm.requests
    assert all(map(extends, requests[1:], requests))


async def test_heavy_results_and_pictures_leave_in_rare_batches(bot):
    for n in range(15):
        bot.gm.script(f"Picture {n} is red.")
        bot.tg.say_file("photo", samples.picture(), caption=f"Look at {n}")
        await bot.idle()
    requests = bot.gm.requests
    assert max(len(request.media) for request in requests) <= 5
    assert sum(map(extends, requests[1:], requests)) >= 10
    assert "Picture 0 is red." in requests[-1].text


async def test_a_turn_that_resumes_hours_later_is_told_the_time(bot, clock):
    clock.move_to(datetime(2027, 3, 1, 9, tzinfo=UTC))
    [card] = await bot.attempt("system", "shell", command="true")
    clock.shift(5 * 3600)
    await bot.tap(card, "Approve")
    assert "[It is now]\nMon 1 Mar 2027, 14:00" in bot.gm.requests[-1].text


async def test_an_empty_summary_takes_nothing_out_of_view(bot, monkeypatch):
    monkeypatch.setattr("localgem.agent.compaction.LONG_CHAT", 4)
    bot.gm.responder = lambda request: "OK" if request.tools else call("files", "list")
    for n in range(7):
        await bot.exchange(f"message {n}")
    assert not all(request.tools for request in bot.gm.requests)
    assert "message 0" in bot.gm.requests[-1].text
