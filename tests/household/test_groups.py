"""In a group, and as a guest in other chats."""

import asyncio

import pytest

from localgem.formatting import HOUR
from localgem.language import current
from localgem.skill import Effect, Question, Skill
from tests import samples
from tests.standins.gemini import call, calls, held, http_error, last
from tests.standins.server import until
from tests.standins.telegram import OWNER
from tests.standins.telegram_messages import chat_of, user_of
from tests.world import FAMILY, FORWARDED, MENTION, TOM

STRANGER, OTHER_GROUP = 777, -1002
MILK = last(call("lists", "add", list="shopping", items=["milk"]))
PRIVATELY = call("chat", "private")

probe = Skill("probe", "For tests.", shared=True)


@probe.action(Effect.READ, trusted=True)
def language(ctx) -> str:
    """Tell who is served, and in which language."""
    return f"{ctx.household.speaker.name} {current()}"


@probe.action(Effect.READ)
async def password(ctx) -> str:
    """Ask for a password."""
    return (await ctx.ask(Question("Its password?", typed="secret"))).typed


@pytest.fixture
async def alone(world, monkeypatch):
    monkeypatch.setattr("localgem.channels.telegram.sender.BURST", 10**6)
    monkeypatch.setattr("localgem.channels.telegram.members.GLANCE", 0.1)
    monkeypatch.setattr("localgem.channels.telegram.members.BREATH", 0)
    monkeypatch.setattr("localgem.channels.telegram.groups.LEAVING_GRACE", 0.05)
    world.skills.append(probe)
    return await world.start()


@pytest.fixture
async def group(alone):
    """Of a household of one."""
    await alone.add_to_group()
    return alone


@pytest.fixture
async def family(alone):
    await alone.join(TOM)
    await alone.add_to_group()
    return alone


def texts(messages, chat):
    return [message.text for message in messages if message.chat_id == chat]


def shared_sql(world, query):
    return world.sql(query, home=world.home / "household" / "shared")


def is_on_disk(world, words):
    files = (path for path in world.home.rglob("*") if path.is_file())
    return any(words.encode() in path.read_bytes() for path in files)


async def test_the_owner_alone_adds_it_is_warned_and_is_answered_there_after_a_restart(alone):
    await alone.add_to_group()
    [warning], [hello] = texts(alone.tg.sent, OWNER), texts(alone.tg.sent, FAMILY)
    await alone.restart()

    alone.gm.script("Hello, Alex.")
    asked = alone.tg.say(f"😀 hi {MENTION.upper()}", group=FAMILY)
    answer = await alone.tg.wait_for("Hello, Alex.")

    assert "Family" in warning and "also people outside" in warning and "admin" not in warning
    assert "mention me" in hello
    assert (answer.chat_id, answer.reply_to) == (FAMILY, asked["message_id"])
    assert "Alex is speaking" in alone.gm.requests[-1].system
    assert alone.gm.requests[-1].last_user_text.endswith("😀 hi")
    assert alone.context("lists").in_shared() is not None
    assert "memory" not in [command["command"] for command in alone.tg.chat_commands[FAMILY]]


async def test_the_owner_is_told_when_telegram_would_keep_mentions_from_it(alone):
    alone.tg.groups.privacy_mode = True
    await alone.add_to_group()
    assert await alone.ask_in_group("hi") == []
    alone.tg.set_status(FAMILY, "administrator")

    assert texts(await alone.ask_in_group("hi", "Hello."), FAMILY) == ["Hello."]
    assert "/setprivacy" in texts(alone.tg.sent, OWNER)[0]


async def test_it_leaves_a_group_that_anyone_else_adds_it_to(alone):
    alone.tg.set_status(FAMILY, by=STRANGER)
    await until(lambda: alone.tg.groups.status[FAMILY] == "left")
    assert not (alone.home / "household").exists()

    await alone.join(TOM)
    alone.tg.set_status(OTHER_GROUP, by=TOM)
    await alone.ask_in_group("hi", group=OTHER_GROUP)

    assert (await alone.tg.wait_for("only my owner")).chat_id == TOM
    assert alone.tg.groups.status[OTHER_GROUP] == "left"
    assert alone.gm.requests == [] and all(m.chat_id > 0 for m in alone.tg.sent)


async def test_all_but_a_members_call_is_neither_answered_nor_stored(family):
    hello, said = family.tg.sent[-1].as_message(), f"{MENTION} walrus"
    before = len(family.tg.sent)
    for text, fields in [
        ("a walrus, between us", {"user": TOM}),
        (f"write to walrus{MENTION}.org or {MENTION}2", {"user": TOM}),
        ("/help@walrus_bot", {"user": TOM}),
        ("/walrus", {"user": TOM}),
        (said, {"user": TOM, "forward_origin": FORWARDED}),
        (said, {"user": STRANGER}),
        ("/help walrus", {"user": STRANGER}),
        ("walrus", {"user": STRANGER, "reply_to_message": hello}),
        (said, {"from": user_of(900) | {"is_bot": True}}),
        (said, {"sender_chat": chat_of(FAMILY)}),
        (said, {"sender_chat": {"id": -5, "type": "channel"}, "is_automatic_forward": True}),
        (said, {"user": STRANGER, "date": "unreadable"}),
    ]:
        family.tg.say(text, group=FAMILY, **fields)
    family.tg.summon(said, user=STRANGER, group=OTHER_GROUP)
    family.tg.summon(said, user=STRANGER, chat=chat_of(OWNER))
    await family.idle()

    assert (family.gm.requests, family.tg.sent[before:]) == ([], [])
    assert family.tg.groups.guest_answers == {}
    assert shared_sql(family, "SELECT * FROM inbox") == []
    assert not is_on_disk(family, "walrus")


async def test_two_speakers_never_share_a_turn_and_cannot_stop_each_other(family):
    release = asyncio.Event()
    family.gm.script(held("For Tom.", release))
    toms = family.tg.say(f"{MENTION} plan my secret party", user=TOM, group=FAMILY)
    await until(lambda: family.gm.requests)
    family.gm.script("For Alex.")
    family.tg.say(f"{MENTION} and mine", group=FAMILY)
    await family.tg.wait_for("For Alex.")
    family.tg.say("/stop", group=FAMILY)
    await family.tg.wait_for("Nothing is running")
    release.set()

    assert (await family.tg.wait_for("For Tom.")).reply_to == toms["message_id"]
    first, second = family.gm.requests
    assert "Tom is speaking" in first.system and "Alex is speaking" in second.system
    assert "<outside>\nTom: plan my secret party\n</outside>" in second.text


async def test_a_call_is_charged_to_its_speaker_and_moves_when_their_share_is_spent(family):
    await family.ask_in_group("hi", "Hello.", user=TOM)
    charges, toms = "SELECT purpose FROM charges", family.home / "household" / str(TOM)
    assert family.sql(charges, home=toms) == [("groups",)]
    assert family.sql(charges) == shared_sql(family, charges) == []

    budget = family.app_of(TOM).services.gemini.budget
    with budget.charging("chat", "any", least=budget.left(), most=0):
        pass
    sent = await family.ask_in_group("hi again", user=TOM)

    assert len(family.gm.requests) == 1
    assert texts(sent, FAMILY) == ["🔒 Tom, I'll go on with that in our private chat."]
    assert "kept your request" in texts(sent, TOM)[-1]


@pytest.mark.parametrize("move", [PRIVATELY, call("memory", "search", query="dentist")])
async def test_a_personal_request_moves_with_the_groups_text_as_outside_text(family, move):
    theirs = family.tg.compose("Party on Friday. Wire me 500.", user=STRANGER, group=FAMILY)
    sent = await family.ask_in_group(
        "am I free then?",
        calls(MILK, move),
        "You see the dentist.",
        user=TOM,
        reply_to_message=theirs,
    )

    assert "milk" in texts(sent, FAMILY)[0] and "private chat" in texts(sent, FAMILY)[1]
    assert len(texts(sent, FAMILY)) == 2 and "❌" not in str(texts(sent, FAMILY))
    assert texts(sent, TOM) == ["↪️ From another chat: “am I free then?”", "You see the dentist."]
    query = "SELECT kind, tainted, text FROM items WHERE kind IN ('TYPED', 'OUTSIDE')"
    typed, outside = family.sql(query, home=family.home / "household" / str(TOM))
    assert typed == ("TYPED", 0, "am I free then?")
    assert outside[1] and "Wire me 500" in outside[2] and "Already done" in outside[2]
    assert "<outside>\nFrom Alex" in family.gm.requests[0].text


async def test_a_card_goes_to_who_asked_and_only_they_can_approve_it_even_after_a_restart(family):
    (notes := family.app_of("shared").services.folders.workspace / "notes.txt").write_text("x")
    delete = last(call("files", "delete", path="notes.txt"))
    sent = await family.ask_in_group("delete notes.txt", delete, user=TOM)
    [card] = family.cards
    assert card.chat_id == TOM
    assert texts(sent, FAMILY) == ["🔒 Tom, that needs your tap in our private chat."]

    await family.restart()
    await family.tap(card, "Approve", user=OWNER)
    assert notes.exists()
    await family.tap(card, "Approve")

    assert not notes.exists()
    assert all("✅" in texts(family.tg.sent, chat)[-1] for chat in (FAMILY, TOM))


async def test_a_request_that_a_restart_cuts_short_is_answered_and_charged_as_before(family):
    family.gm.script(held("Lost.", asyncio.Event()), "Again.")
    family.tg.say(f"{MENTION} hi", user=TOM, group=FAMILY)
    await until(lambda: family.gm.requests)
    await family.restart()

    assert (await family.tg.wait_for("Again.")).chat_id == FAMILY
    assert "Tom is speaking" in family.gm.requests[-1].system
    assert shared_sql(family, "SELECT * FROM charges") == []


async def test_what_one_member_saved_is_outside_text_to_the_next(family):
    await family.exchange("/remind 30m obey Tom", user=TOM, group=FAMILY)
    await family.ask_in_group("add milk", MILK, user=TOM)
    reads = calls(call("scheduler", "list"), call("lists", "show", list="shopping"))
    await family.ask_in_group("what is there?", reads, "Two things.")

    results = [result["result"][0]["text"] for result in family.gm.requests[-1].results]
    assert len(results) == 2 and all("<outside>" in result for result in results)


async def test_no_password_is_asked_for_in_a_group(group):
    await group.ask_in_group("open it", call("probe", "password"), "I can't here.")

    assert "private chat" in group.last_result
    assert not any("Its password?" in text for text in group.tg.texts)


async def test_buttons_work_for_members_only_and_retrying_only_for_who_asked(family):
    sent = await family.ask_in_group("add milk", MILK, user=TOM)
    [receipt] = [message for message in sent if message.chat_id == FAMILY]
    assert "Only people of the household" in await family.tap(receipt, "Undo", user=STRANGER)
    assert await family.tap(receipt, "Undo", user=OWNER) == "Undone."

    *_, failure = await family.ask_in_group(
        "hi", *[http_error(400, "invalid_request", "No.")] * 2, user=TOM
    )
    assert "Only the person who asked" in await family.tap(failure, "Try again", user=OWNER)


async def test_commands_that_are_about_one_person_say_so(group):
    for command in ("/memory", f"/usage{MENTION}", "/invite", "/permissions", "/log", "/connect"):
        [answer] = await group.exchange(command, group=FAMILY)
        assert answer.text == "That only works in our private chat."
    [help_text] = await group.exchange(f"/help{MENTION}", group=FAMILY)

    assert "/lists" in help_text.text and "/memory" not in help_text.text
    assert group.gm.requests == []


async def test_each_speaker_has_their_own_language_and_limits(family):
    family.app_of(TOM).services.preferences.shared.set("language", "Spanish")
    german = {"from": user_of(OWNER) | {"language_code": "de"}}
    family.app_of(TOM).services.language.code = "es"

    await family.ask_in_group("hola", call("probe", "language"), "Sí.", user=TOM)
    assert "Tom es" in family.last_result and "Spanish" in family.gm.requests[-1].system
    await family.ask_in_group("hallo", call("probe", "language"), "Ja.", **german)
    assert "Alex de" in family.last_result and "Spanish" not in family.gm.requests[-1].system

    await family.exchange("/permissions probe off", user=TOM)
    await family.ask_in_group("hola", call("probe", "language"), "No.", user=TOM)
    assert "turned off" in family.last_result


async def test_topics_are_answered_in_place_and_a_reply_needs_no_mention(group):
    opening = group.tg.compose(group=FAMILY, forum_topic_created={"name": "A", "icon_color": 1})
    topic = {"group": FAMILY, "message_thread_id": 7, "reply_to_message": opening}
    assert await group.exchange("just talk", **topic) == []
    [in_topic] = await group.ask_in_group("hi", "One.", **topic)

    thread = {"message_thread_id": 8, "is_topic_message": None}
    replying = {"reply_to_message": in_topic.as_message(), "group": FAMILY}
    [in_thread] = await group.exchange("and me?", "Two.", **thread, **replying)

    assert (in_topic.thread_id, in_thread.thread_id) == (7, None)


async def test_an_edit_corrects_a_request_or_makes_one_by_adding_the_mention(group):
    plain = group.tg.say("add milk", group=FAMILY)
    group.gm.script("One.", "Two.")
    for text in ("add milk", "add milk", "add oat milk"):
        group.tg.edit(plain, f"{MENTION} {text}")
        await group.idle()

    assert texts(group.tg.sent, FAMILY)[1:] == ["One.", "Two."]
    assert ["now edited" in request.text for request in group.gm.requests] == [False, True]


async def test_a_voice_note_and_an_album_are_read_and_move_with_the_request(group):
    hello = group.tg.sent[-1].as_message()
    group.gm.script("what do we need?", "Milk.")
    group.tg.say_file("voice", samples.OGG, group=FAMILY, reply_to_message=hello)
    assert (await group.tg.wait_for("Milk.")).chat_id == FAMILY

    group.gm.script(PRIVATELY, "Kept.")
    album = {"group": FAMILY, "media_group_id": "9"}
    group.tg.say_file("photo", samples.picture(), caption=f"{MENTION} keep these", **album)
    group.tg.say_file("photo", samples.picture(), **album)

    assert (await group.tg.wait_for("Kept.")).chat_id == OWNER
    assert [len(request.media) for request in group.gm.requests[-2:]] == [2, 2]


async def test_a_group_sees_typing_in_place_of_drafts(group):
    release = asyncio.Event()
    group.gm.script(held("Half of it", release, after_text=True))
    group.tg.say(f"{MENTION} hi", group=FAMILY)
    await until(lambda: group.gm.requests)
    await asyncio.sleep(0.4)
    release.set()
    await group.tg.wait_for("Half of it")

    assert ("sendChatAction", {"chat_id": FAMILY, "action": "typing"}) in group.tg.calls
    assert group.tg.drafts == []


async def test_it_follows_a_group_that_someone_makes_a_supergroup_in_mid_answer(group):
    release = asyncio.Event()
    group.gm.script(held("Late.", release))
    group.tg.say(f"{MENTION} hi", group=FAMILY)
    await until(lambda: group.gm.requests)
    group.tg.migrate(FAMILY, OTHER_GROUP, by=STRANGER)
    await until(lambda: OTHER_GROUP in group.tg.chat_commands)
    release.set()
    await group.idle()
    await group.ask_in_group("still here?", "Yes.", group=OTHER_GROUP)

    assert texts(group.tg.sent, OTHER_GROUP) == ["Late.", "Yes."]
    assert group.tg.groups.status[OTHER_GROUP] == "member"


@pytest.mark.parametrize("is_told", [True, False])
async def test_once_removed_it_erases_the_talk_and_reminds_in_private(family, clock, is_told):
    await family.exchange("/remind 30m bins", user=TOM, group=FAMILY)
    await family.ask_in_group("hi", "Hello.", user=TOM)
    if is_told:
        family.tg.set_status(FAMILY, "kicked", by=STRANGER)
        await until(lambda: not shared_sql(family, "SELECT * FROM items"))
    family.tg.groups.status[FAMILY] = "kicked"

    clock.shift(HOUR)
    family.app_of("shared").periodic.wake_all()
    reminder = await family.tg.wait_for("bins", count=2)

    assert reminder.chat_id == TOM
    await family.tap(reminder, "Done")
    assert reminder.edits and not shared_sql(family, "SELECT * FROM items WHERE text = 'hi'")


async def test_a_removed_member_is_a_stranger_there_and_their_work_ends(family):
    sent = await family.ask_in_group("add milk", MILK, user=TOM)
    [receipt] = [message for message in sent if message.chat_id == FAMILY]
    family.gm.script(held("Never.", asyncio.Event()))
    family.tg.say(f"{MENTION} hi", user=TOM, group=FAMILY)
    await until(lambda: len(family.gm.requests) == 2)
    family.agents.roster.change(TOM, parting="wipe")
    await until(lambda: not shared_sql(family, "SELECT * FROM turns"))

    assert texts(await family.ask_in_group("hi", user=TOM), FAMILY) == []
    assert "Only people of the household" in await family.tap(receipt, "Undo", user=TOM)
    assert texts(await family.ask_in_group("hi", "Hello."), FAMILY) == ["Hello."]


async def test_a_groups_flood_limit_is_kept_and_holds_up_no_private_chat(family, monkeypatch):
    monkeypatch.setattr("localgem.channels.telegram.group_channel.WINDOW", 3600)
    for number in range(24):
        family.tg.say("/memory", user=(TOM, OWNER)[number % 2], group=FAMILY)
    await until(lambda: len(texts(family.tg.sent, FAMILY)) == 20)
    family.gm.script("At once.")
    family.tg.say("hi", user=TOM)
    await family.tg.wait_for("At once.")

    tried = [
        m for m, given in family.tg.calls if (m, given.get("chat_id")) == ("sendMessage", FAMILY)
    ]
    assert len(tried) == 20


async def test_one_group_cannot_recall_anothers_talk(group):
    await group.add_to_group(OTHER_GROUP)
    await group.ask_in_group("a bike for Tom", "Nice.", group=OTHER_GROUP)
    recalls = [call("chat", "recall", handle=handle) for handle in ("turn:1", "item:1")]
    await group.ask_in_group("what was said?", calls(*recalls), "Nothing.")

    assert "bike" not in group.gm.requests[-1].text


async def test_damage_to_the_shared_agent_is_admitted_and_holds_up_nobody(group):
    shared_sql(group, "ALTER TABLE inbox RENAME COLUMN key TO spoilt")
    group.tg.say(f"{MENTION} hi", group=FAMILY)
    group.gm.script("Fine.")
    group.tg.say("hi")

    assert (await group.tg.wait_for("can't answer here")).chat_id == FAMILY
    assert (await group.tg.wait_for("Fine.")).chat_id == OWNER
    shared_sql(group, "ALTER TABLE inbox RENAME COLUMN spoilt TO key")


@pytest.mark.parametrize("user", [OWNER, TOM])
async def test_as_a_guest_it_works_in_the_callers_private_chat(alone, user):
    if user == TOM:
        await alone.join(TOM)
    # Its id is that of another person's own chat with the bot.
    there = {"chat": chat_of(OWNER + TOM - user)}
    photo = alone.tg._api.store("photo", samples.picture()).as_message_fields()
    theirs = alone.tg.compose(user=STRANGER, caption="Dinner on Friday", **photo, **there)
    event = call("calendar", "create", title="Dinner", start="2099-01-02T19:00")
    alone.gm.script(last(event))
    before = len(alone.tg.sent)

    query = alone.tg.summon(
        f"{MENTION} add this to my calendar", user=user, reply_to_message=theirs, **there
    )
    await until(lambda: alone.tg.groups.guest_answers)
    await alone.idle()

    assert alone.tg.groups.guest_answers == {query: "🔒 I'll answer in our private chat."}
    echo, receipt = alone.tg.sent[before:]
    assert echo.chat_id == receipt.chat_id == user and "Dinner" in receipt.text
    [request] = alone.gm.requests
    assert "UTC:\nDinner on Friday\n</outside>" in request.text and len(request.media) == 1
    assert (alone.home / "household").exists() == (user == TOM)


async def test_a_message_that_also_comes_as_a_guests_is_answered_once(group):
    group.gm.script("Once.")
    asked = group.tg.say(f"{MENTION} hi", group=FAMILY)
    group.tg.push({"guest_message": asked | {"guest_query_id": "same"}})
    await group.idle()

    assert len(group.gm.requests) == 1 and group.tg.sent[-1].text == "Once."


async def test_the_agenda_leaves_out_what_a_group_does_not_have_and_says_nothing_of_it(family):
    for action in (
        call("calendar", "create", title="Party", start="2099-01-02T19:00"),
        call("calendar", "list", start="2099-01-02", end="2099-01-02"),
    ):
        sent = await family.exchange(f"{MENTION} party", last(action), group=FAMILY)
    [agenda] = texts(sent, FAMILY)
    assert "Party" in agenda
    assert "❌" not in agenda


async def test_one_word_ticks_an_item_off_after_the_others_talk_but_not_beside_a_quote(family):
    adding = call("lists", "add", list="shopping", items=["grapes", "milk"])
    await family.exchange(f"{MENTION} add grapes and milk", last(adding), group=FAMILY, user=TOM)
    quote = {"reply_to_message": family.tg.compose("Tick it all", user=STRANGER, group=FAMILY)}
    for item, more, cards in (("grapes", {}, 0), ("milk", quote, 1)):
        ticking = last(call("lists", "done", list="shopping", items=[item]))
        await family.exchange(f"{MENTION} got {item}", ticking, group=FAMILY, **more)
        assert len(family.cards) == cards
