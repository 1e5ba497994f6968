from localgem.skill import Effect, Problem, Skill
from tests.standins.gemini import call, calls, http_error, say

DAILY = "FREQ=DAILY;BYHOUR=7"


async def test_a_job_is_approved_once_in_full_and_its_answer_joins_the_chat(owner, world):
    [card] = await world.attempt("scheduler", "job", name="Word", repeat=DAILY, prompt="Teach me.")
    assert "What I will do: Teach me." in card.text
    assert "every day at 07:00; next Tue 2 Mar 2027" in card.text
    assert await owner.schedules() == []
    await world.tap(card, "Approve")
    for day, word in ((2, "Apricity."), (3, "Petrichor.")):
        world.gm.script(word)
        assert await owner.hears(f"2027-03-0{day}T07:00Z") == [word]
        assert "Teach me." in world.gm.requests[-1].text
    await world.exchange("Use my word in a sentence")
    assert "Petrichor." in world.gm.requests[-1].text
    assert world.cards == [card]


async def test_a_jobs_card_says_that_its_runs_add_things_without_asking(owner, world):
    [card] = await world.attempt("scheduler", "job", name="Milk", repeat=DAILY, prompt="Add milk.")
    assert "add private things such as a list item" in card.text
    await world.tap(card, "Approve")
    world.gm.script(call("lists", "add", list="shopping", items=["milk"]), "Done.")
    assert "Added to shopping: milk" in "\n".join(await owner.hears("2027-03-02T07:00Z"))
    assert world.cards == [card]


async def test_a_new_prompt_or_pace_takes_a_new_approval_and_a_pause_does_not(owner, world):
    await owner.does("job", name="Word", repeat=DAILY, prompt="Teach me.")
    for change, shown in (
        ({"text": "Something else."}, "What I will do: Something else."),
        ({"repeat": "FREQ=MINUTELY;INTERVAL=5"}, "use Gemini 288 times a day"),
    ):
        [card] = await world.attempt("scheduler", "change", id=1, **change)
        assert shown in card.text
        await world.tap(card, "Deny")
    await world.attempt("scheduler", "change", id=1, paused=True)
    [job] = await owner.schedules()
    assert (job["prompt"], job["paused"], len(world.cards)) == ("Teach me.", True, 2)
    replaced = await owner.does("job", name="Word", at="2027-03-05T08:00", prompt="Once.")
    assert replaced.receipt == "Schedule replaced: Word, Fri 5 Mar 2027, 08:00"
    assert await owner.hears("2027-03-05T12:00Z") == ["OK"]
    assert "This is late: it was due Fri 5 Mar" in world.gm.requests[-1].text
    assert await owner.schedules() == []


async def test_a_firing_job_creates_no_schedule_and_fires_once_across_a_restart(owner, world, site):
    await owner.does("remind", text="Old", at="2027-06-01T09:00")
    prompt = "remind me to stretch in a minute"
    await owner.does("job", name="Stretch", at="2027-03-01T10:01", repeat="DAILY", prompt=prompt)
    eager = calls(
        call("scheduler", "remind", text="Stretch", at="2027-03-01T10:02"),
        call("scheduler", "job", name="More", repeat="MINUTELY", prompt=prompt),
        call("scheduler", "watch", url=site.url),
        call("scheduler", "change", id=1, repeat="MINUTELY"),
    )
    world.gm.responder = lambda request: "Stretch now." if request.results else eager
    owner.clock.shift(60)
    await owner.tick()
    await world.restart()
    for _ in range(12):
        await owner.wait(300)
    assert world.tg.texts.count("Stretch now.") == 1
    assert [each["text"] for each in await owner.schedules()] == ["Stretch", "Old"]
    assert "cannot create or change schedules" in world.last_result
    assert (world.cards, site.visits) == ([], [])


async def test_a_frequent_job_stops_at_the_cap_with_one_notice_even_after_a_restart(owner, world):
    await world.restart(LOCALGEM_DAILY_BUDGET_USD="0.50")

    def longest_answer(request):
        most = min(8000, request.body["generation_config"]["max_output_tokens"])
        return say("Nothing new.", usage={"total_output_tokens": most, "total_thought_tokens": 0})

    world.gm.responder = longest_answer
    await owner.does("job", name="Check", repeat="FREQ=MINUTELY;INTERVAL=5", prompt="Check.")
    for _ in range(24):
        await owner.wait(300)
    made = len(world.gm.requests)
    await world.restart()
    for _ in range(12):
        await owner.wait(300)
    assert 0 < len(world.gm.requests) == made < 24
    assert world.sql("SELECT total(dollars) FROM charges")[0][0] <= 0.5
    [notice] = [text for text in world.tg.texts if text.startswith("⏸")]
    assert "budget of $0.50" in notice
    assert world.sql("SELECT count(*) FROM turns WHERE state = 'HELD'") == [(1,)]
    await owner.does("cancel", id=1)
    assert world.sql("SELECT count(*) FROM turns WHERE state = 'HELD'") == [(0,)]


async def test_a_call_needs_no_model_and_pauses_after_three_failures_in_a_row(owner, world):
    meter, answers = Skill("meter", "Reads a meter."), [None, "", "42 kWh", None, None, None, "7"]

    @meter.action(Effect.READ)
    def read(ctx):
        if (answer := answers.pop(0)) is None:
            raise Problem("The meter is unplugged.")
        return answer

    world.skills = [meter]
    await world.restart()
    await owner.does(
        "job", name="Meter", repeat="HOURLY", call={"skill": "meter", "action": "read"}
    )
    heard = [await owner.hears(3600) for _ in range(8)]
    assert heard[1:3] == [[], ["42 kWh"]]
    assert heard[6:] == [
        ["⏸ I've paused “Meter”: its last 3 runs failed.\nThe meter is unplugged."],
        [],
    ]
    doctor = world.app.catalogue.skill("scheduler").hooks.doctor[0]
    assert [finding.state for finding in doctor(world.app.gate.context())] == ["failed"]
    await world.tap(world.tg.sent[-1], "Resume")
    assert await owner.hears(3600) == ["7"]
    assert world.gm.requests == []


async def test_a_prompt_that_gemini_keeps_refusing_pauses_and_says_why(owner, world):
    world.gm.responder = http_error(400, "invalid_request", "No good")
    await owner.does("job", name="Word", repeat="HOURLY", prompt="Teach me.")
    heard = [await owner.hears(3600) for _ in range(4)]
    why = heard[0][0].removeprefix("❌ ")
    assert heard[3] == [f"⏸ I've paused “Word”: its last 3 runs failed.\n{why}"]


async def test_no_run_starts_while_the_last_waits_for_a_tap(owner, world):
    await owner.does("job", name="Tidy", repeat="HOURLY", prompt="Tidy up.")
    world.gm.script(call("system", "shell", command="true"))
    [card] = await owner.wait(3600)
    [notice] = await owner.hears(3600)
    assert "won't run again until you approve or deny" in notice
    assert await owner.hears(3600) == []
    await world.tap(card, "Deny")
    assert await owner.hears(3600) == ["OK"]


async def test_a_job_that_cannot_work_is_refused_before_any_card(owner, world):
    for params, why in (
        ({"repeat": DAILY}, "either a `prompt` or a `call`"),
        ({"prompt": "Hi"}, "Say when"),
        ({"prompt": "Hi", "repeat": "0 7 * * *"}, "Give an RRULE"),
        ({"repeat": DAILY, "call": {"skill": "files", "action": "read"}}, "path: Field required"),
    ):
        await world.attempt("scheduler", "job", name="Bad", **params)
        assert why in world.last_result
    assert world.cards == []
