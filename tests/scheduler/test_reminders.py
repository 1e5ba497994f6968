from tests.standins.gemini import call, overloaded


async def test_a_reminder_keeps_the_owners_zone_and_not_the_computers(owner, world):
    owner.go("2027-03-02T10:00+05:30")
    await world.restart(LOCALGEM_TIMEZONE="Asia/Kolkata")
    receipt, _ = await world.attempt("scheduler", "remind", text="Call Sam", at="2027-03-02T18:00")
    assert receipt.text == "✅ Reminder set: Call Sam, Tue 2 Mar 2027, 18:00 (Asia/Kolkata)"
    assert await owner.hears("2027-03-02T12:29Z") == []
    assert await owner.hears("2027-03-02T12:30Z") == ["⏰ Call Sam"]


async def test_after_an_outage_late_ones_say_so_and_missed_repeats_collapse(owner, world):
    world.gm.responder = overloaded()
    owner.go("2027-03-02T08:50Z")
    await owner.does("remind", text="Dentist", at="2027-03-02T09:00")
    await owner.does("remind", text="Water", at="2027-03-02T09:00", repeat="FREQ=HOURLY")
    await world.stop()
    owner.go("2027-03-02T14:10Z")
    await world.start()
    assert await owner.hears(0) == [
        "⏰ Dentist\nThis is late: it was due Tue 2 Mar 2027, 09:00.",
        "⏰ Water\nThis is late: it came due 6 times while I was off, first Tue 2 Mar 2027, 09:00.",
    ]
    assert await owner.hears("2027-03-02T15:00Z") == ["⏰ Water"]
    assert world.gm.requests == []


async def test_repeats_follow_the_owner_to_a_new_zone_and_one_offs_keep_their_moment(owner, world):
    await owner.does("remind", text="Pills", at="2027-03-01T11:00", repeat="FREQ=DAILY")
    await owner.does("remind", text="Call", at="2027-03-02T20:00")
    assert await owner.hears("2027-03-01T11:00Z") == ["⏰ Pills"]
    world.preferences.set("zone", "America/New_York")
    [notice] = await owner.hears(60)
    assert "follow the clock in America/New_York" in notice
    assert "Tue 2 Mar 2027, 15:00: Call" in notice
    # Today's 11:00 comes round again in New York, and was already given.
    assert await owner.hears("2027-03-02T10:59-05:00") == []
    assert await owner.hears("2027-03-02T11:00-05:00") == ["⏰ Pills"]
    assert await owner.hears("2027-03-02T20:00Z") == ["⏰ Call"]


async def test_snooze_and_done_leave_a_series_running_and_stop_ends_it(owner, world):
    await owner.does("remind", text="Pills", at="2027-03-01T11:00", repeat="FREQ=DAILY")
    [fired] = await owner.wait("2027-03-01T11:00Z")
    await world.tap(fired, "Snooze 10 min")
    await world.tap(fired, "Snooze 10 min")
    [snoozed] = await owner.wait(600)
    await world.tap(snoozed, "Done")
    await world.tap(fired, "Done")
    [fired] = await owner.wait("2027-03-02T11:00Z")
    await world.tap(fired, "Stop repeating")
    assert fired.text == "🚫 Reminder cancelled: Pills, every day at 11:00"
    assert await owner.hears("2027-03-03T11:00Z") == []
    await world.tap(fired, "Undo")
    assert await owner.hears("2027-03-04T11:00Z") == ["⏰ Pills"]


async def test_after_outside_text_only_a_very_frequent_repeat_takes_a_tap(owner, world):
    await world.taint()
    at = "2027-03-02T09:00"
    await world.attempt("scheduler", "remind", text="Once", at=at)
    await world.attempt("scheduler", "remind", text="Daily", at=at, repeat="FREQ=DAILY")
    await owner.does("cancel", id="daily")
    assert world.cards == []
    for first, repeat in (
        (at, "FREQ=MINUTELY;INTERVAL=10"),
        # Its first day holds only the last minute of a burst.
        ("2027-03-01T10:59", "FREQ=MINUTELY;BYDAY=MO;BYHOUR=10"),
    ):
        [card] = await world.attempt("scheduler", "remind", text="Often", at=first, repeat=repeat)
        assert "When: every" in card.text
        await world.tap(card, "Deny")
    await world.attempt("scheduler", "change", id=1, repeat="FREQ=DAILY")
    assert len(world.cards) == 3
    listed, [only] = await world.run("scheduler", "list")
    assert only == {"id": 1, "at": "2027-03-02T09:00:00+00:00", "kind": "reminder", "text": "Once"}
    assert listed.result_tainted


async def test_an_edited_message_moves_its_reminder(owner, world):
    world.gm.script(call("scheduler", "remind", text="Tea", at="2027-03-01T15:00"), "Set.")
    message = world.tg.say("remind me at 3 of tea")
    await world.idle()
    world.gm.script(call("scheduler", "remind", text="Tea", at="2027-03-01T16:00"), "Moved.")
    world.tg.edit(message, "remind me at 4 of tea")
    await world.idle()
    assert [each["at"] for each in await owner.schedules()] == ["2027-03-01T16:00:00+00:00"]


async def test_a_series_can_be_moved_paused_reshaped_and_put_back(owner, world):
    await owner.does("remind", text="Bins", at="2027-03-02T07:00", repeat="FREQ=WEEKLY")
    steps = [
        ({"at": "2027-03-04T08:30"}, "changed: Bins, every Thu at 08:30; next Thu 4 Mar"),
        ({"repeat": "FREQ=DAILY"}, "every day at 08:30; next Tue 2 Mar"),
        ({"paused": True}, "paused: Bins"),
        ({"paused": False}, "resumed: Bins, every day at 08:30; next Tue 2 Mar"),
        ({"repeat": "never"}, "changed: Bins, Tue 2 Mar 2027, 08:30"),
    ]
    for params, receipt in steps:
        assert receipt in (await owner.does("change", id=1, **params)).receipt
    await world.tap(world.tg.sent[-1], "Undo")
    assert await owner.hears("2027-03-02T08:30Z") == ["⏰ Bins"]
    assert await owner.hears("2027-03-03T08:30Z") == ["⏰ Bins"]


async def test_remind_works_with_gemini_down_and_keeps_text_as_text(owner, world):
    await world.gm.go_offline()
    [receipt] = await world.exchange("/remind 20m *stretch* [now](x)")
    assert receipt.text == "✅ Reminder set: *stretch* [now](x), Mon 1 Mar 2027, 10:20 (UTC)"
    assert await owner.hears(20 * 60) == ["⏰ *stretch* [now](x)"]
    [usage] = await world.exchange("/remind")
    assert "/remind 20m stretch" in usage.text
    command = world.tg.say("/remind 15:00 tea")
    await world.idle()
    world.tg.edit(command, "/remind 16:00 tea")
    await world.idle()
    assert [each["at"] for each in await owner.schedules()] == ["2027-03-01T16:00:00+00:00"]


async def test_what_remind_cannot_read_waits_for_gemini_as_the_owners_message(owner, world):
    await world.gm.go_offline()
    [notice] = await world.exchange("/remind 9am Jan 15 dentist")
    assert "kept your request" in notice.text
    assert world.sql("SELECT 1 FROM schedules") == []
    await world.gm.come_back()
    await world.restart()
    remind = call("scheduler", "remind", text="dentist", at="2028-01-15T09:00")
    await world.tap(notice, "Try now", remind, "Done.")
    typed = world.sql("SELECT tainted FROM items WHERE text = '/remind 9am Jan 15 dentist'")
    assert (typed, world.cards) == ([(0,)], [])
    assert [each["at"] for each in await owner.schedules()] == ["2028-01-15T09:00:00+00:00"]


async def test_the_list_pages_and_cancels(owner, world):
    for day in range(1, 32):
        await world.run("scheduler", "remind", text=f"Day {day}", at=f"2027-05-{day:02}T09:00")
    await world.idle()
    [listing] = await world.exchange("/reminders")
    assert listing.text.endswith("…and 1 more.")
    await world.tap(listing, "More")
    assert listing.text == "31. Mon 31 May 2027, 09:00 Day 31"
    await world.tap(listing, "Cancel 31")
    assert len(await owner.schedules()) == 30
    assert "more" not in listing.text


async def test_quiet_hours_hold_a_nudge_and_never_a_timed_reminder(owner, world):
    await world.run("people", "save", name="Sam Lee", birthday="1990-03-02")
    await world.exchange("/quiet 9pm-11am")
    await owner.does("remind", text="Night pill", at="2027-03-02T03:00")
    assert await owner.hears("2027-03-02T03:00Z") == ["⏰ Night pill"]
    assert await owner.hears("2027-03-02T10:59Z") == []
    assert await owner.hears("2027-03-02T11:00Z") == ["Sam Lee turns 37 today."]
    await world.restart()
    assert await owner.hears(3600) == []
    assert world.sql("SELECT count(*) FROM calls WHERE action = 'upcoming'") == [(0,)]
    assert world.gm.requests == []


async def test_a_nudge_to_keep_in_touch_does_not_come_every_day(owner, world):
    await world.run("people", "save", name="Ana", touch_days=7)
    await world.idle()
    [nudge] = await owner.hears("2027-03-08T09:00Z")
    assert nudge.startswith("Get in touch with Ana")
    assert await owner.hears("2027-03-09T09:00Z") == []


async def test_the_prompt_line_is_small_and_names_every_parameter(owner, world):
    await world.exchange("hi")
    [line] = [x for x in world.gm.requests[0].system.splitlines() if x.startswith("scheduler:")]
    assert len(line.encode()) <= 600
    assert [word for word in line.split() if "+" in word] == ["+trip,remind_at_place"]
    assert "RRULE" in line
    assert "call?:{skill,action,params" in line


async def test_the_model_snoozes_or_ticks_off_what_has_fired_and_a_repeat_goes_on(owner, world):
    owner.go("2027-03-02T08:50Z")
    await owner.does("remind", text="Pills", at="2027-03-02T09:00", repeat="FREQ=DAILY")
    await owner.does("remind", text="Bins", at="2027-03-02T09:00")
    assert len(await owner.hears("2027-03-02T09:00Z")) == 2
    await owner.does("mark_done", id="pills")
    for words in ("pills", "bins"):
        await owner.does("mark_done", id=words, snooze_until="2027-03-02T09:30")
    await owner.does("mark_done", id="bins")
    assert await owner.hears("2027-03-02T09:30Z") == ["⏰ Pills"]
    assert await owner.hears("2027-03-03T09:00Z") == ["⏰ Pills"]


async def test_reminders_and_jobs_are_listed_in_time_order(owner, world):
    owner.go("2027-03-02T08:00Z")
    await owner.does("remind", text="Later", at="2027-03-02T18:00")
    await world.run("scheduler", "job", name="Sooner", prompt="Hi", at="2027-03-02T09:00")
    view = (await world.run("scheduler", "list"))[0].view
    assert view.index("Sooner") < view.index("Later")


async def test_a_receipt_names_the_zone_only_when_it_is_news(owner, world):
    async def receipt(text):
        return (await owner.does("remind", text=text, at="2027-03-02T18:00")).receipt

    assert (await receipt("One")).endswith("18:00 (UTC)")
    assert (await receipt("Two")).endswith("18:00")
    world.preferences.set("zone", "Asia/Tokyo")
    assert (await receipt("Three")).endswith("18:00 (Asia/Tokyo)")
    assert (await owner.does("list")).targets == ["schedule:3", "schedule:1", "schedule:2"]


async def test_a_change_that_changes_nothing_says_how_to_end_a_repeat(owner, world):
    await owner.does("remind", text="Bag", at="2027-03-02T08:00", repeat="FREQ=WEEKLY;BYDAY=TU,TH")
    refused = await owner.does("change", id=1, at="2027-03-02T08:00", repeat="")
    assert refused.state == "failed" and 'repeat="never"' in refused.result
    await world.taint()
    [card] = await world.attempt("scheduler", "change", id="1", repeat="never")
    assert "it no longer repeats" in card.text


async def test_a_snooze_past_the_next_time_says_when_it_really_comes(owner, world):
    twice = "FREQ=DAILY;BYHOUR=11,21"
    await owner.does("remind", text="Pills", at="2027-03-01T11:00", repeat=twice, nag=15)
    [fired] = await owner.wait("2027-03-01T11:00Z")
    await world.tap(fired, fired.labels[3])
    assert "Snoozed until Mon 1 Mar 2027, 21:00" in fired.text
    assert len(await owner.hears("2027-03-01T21:00Z")) == 1


async def test_a_reminder_that_is_done_shows_no_time_of_a_nag(owner):
    await owner.does("remind", text="Answer Sam", at="2027-03-01T10:30", nag=15)
    await owner.hears("2027-03-01T10:30Z")
    assert (await owner.does("mark_done", id=1)).receipt == "Reminder done: Answer Sam"
