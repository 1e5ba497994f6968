"""The stand-ins work with the real SDKs, and refuse what the real services refuse."""

import asyncio
import base64
import io
import json

import httpx
import pytest
import yaml
from google import genai
from PIL import Image
from telegram import Bot, InputMediaPhoto, LinkPreviewOptions, MessageEntity, WebAppInfo
from telegram import InlineKeyboardButton as Button
from telegram import InlineKeyboardMarkup as Keyboard
from telegram.error import (
    BadRequest,
    ChatMigrated,
    Conflict,
    Forbidden,
    InvalidToken,
    NetworkError,
    RetryAfter,
    TimedOut,
)

from localgem.channels.telegram.mentions import guest_answer
from tests.standins import gemini
from tests.standins.evidence import outside
from tests.standins.gemini import KEY, FakeGemini
from tests.standins.server import until
from tests.standins.telegram import OWNER, TOKEN, FakeTelegram
from tests.standins.telegram_spec import Spec

MODEL = "gemini-4-hydrogen"
NO_PREVIEW = {"link_preview_options": LinkPreviewOptions(is_disabled=True)}


@pytest.fixture
async def tg():
    async with FakeTelegram() as server:
        yield server
    assert not server.violations


@pytest.fixture
async def bot(tg):
    async with Bot(TOKEN, f"{tg.url}/bot", f"{tg.url}/file/bot") as bot:
        yield bot


@pytest.fixture
async def gm():
    async with FakeGemini() as server:
        yield server
    assert not server.violations


@pytest.fixture
async def sdk(gm):
    options = {"api_version": "v1beta", "base_url": gm.url, "retry_options": {"attempts": 1}}
    async with genai.Client(api_key=KEY, http_options=options).aio as client:
        yield client


@pytest.fixture
async def post(gm):
    async with httpx.AsyncClient(headers={"x-goog-api-key": KEY}, trust_env=False) as client:
        defaults = {"model": MODEL, "store": False, "input": "hi"}
        yield lambda **body: client.post(f"{gm.url}/v1beta/interactions", json=defaults | body)


def png(width=200, height=100):
    Image.new("RGB", (width, height)).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def keyboard(**action):
    return Keyboard([[Button("Approve it", **action)]])


def taken(violations):
    found = "\n".join(violations)
    violations.clear()
    return found


async def test_updates_stay_until_a_later_offset_confirms_them(tg, bot):
    poll = asyncio.create_task(bot.get_updates(timeout=10))
    await until(lambda: tg.polls)
    tg.say("/start now")
    (update,) = await poll
    assert update.message.entities[0].length == len("/start")
    assert len(await bot.get_updates()) == 1
    assert not await bot.get_updates(update.update_id + 1, allowed_updates=["callback_query"])
    tg.say("filtered out")
    assert not tg.pending
    assert tg.max_live_polls == 1


async def test_the_older_of_two_polls_gets_a_conflict(tg, bot):
    older = asyncio.create_task(bot.get_updates(timeout=10))
    await until(lambda: tg.polls)
    async with Bot(TOKEN, f"{tg.url}/bot") as rival:
        await rival.get_updates()
    with pytest.raises(Conflict):
        await older
    assert tg.max_live_polls == 2


async def test_a_card_is_edited_in_place_and_can_be_tapped_late(tg, bot):
    await bot.send_message(OWNER, "42", reply_markup=keyboard(callback_data="a"), **NO_PREVIEW)
    card = await tg.wait_for("42")
    assert card.labels == ["Approve it"]
    await bot.edit_message_text("<b>Done</b>", OWNER, card.id, parse_mode="HTML", **NO_PREVIEW)
    assert (card.text, card.edits, card.buttons) == ("Done", ["42"], [])
    with pytest.raises(BadRequest, match="not modified"):
        await bot.edit_message_reply_markup(OWNER, card.id)
    assert taken(tg.violations)
    query = tg.tap(card, "Approve")
    (update,) = await bot.get_updates()
    await update.callback_query.answer("Too late")
    assert (update.callback_query.data, tg.answers) == ("a", {query: "Too late"})


async def test_small_methods_are_recorded(tg, bot):
    said = tg.say("hi")["message_id"]
    await bot.set_my_commands([("stop", "Stop")])
    await bot.send_chat_action(OWNER, "typing")
    await bot.send_message_draft(OWNER, 1, "Hel", api_kwargs={"can_stop": True})
    await bot.set_message_reaction(OWNER, said, "👀")
    await bot.delete_message(OWNER, said)
    await bot.delete_webhook(drop_pending_updates=True)
    assert tg.commands == [{"command": "stop", "description": "Stop"}]
    assert (tg.drafts, tg.deleted, tg.pending) == (["Hel"], [said], [])


async def test_files_travel_both_ways(tg, bot):
    tg.say_file("photo", png())
    (update,) = await bot.get_updates()
    assert await (await update.message.photo[-1].get_file()).download_as_bytearray() == png()
    await bot.send_document(OWNER, b"text", filename="Счёт 報告.txt", caption="Here")
    photo = await bot.send_photo(OWNER, png())
    await photo.edit_media(InputMediaPhoto(png(50, 50), caption="Now"))
    assert (tg.sent[0].file_name, tg.sent[0].data) == ("Счёт 報告.txt", b"text")
    assert (tg.sent[1].text, tg.sent[1].data) == ("Now", png(50, 50))

    big = tg.say_file("document", b"x", size=21 * 2**20)
    with pytest.raises(BadRequest, match="too big"):
        await bot.get_file(big["document"]["file_id"])
    with pytest.raises(BadRequest, match=r"(?i)dimensions"):
        await bot.send_photo(OWNER, png(2100, 100))
    assert taken(tg.violations)


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"text": "x" * 4097}, "too long"),
        ({"text": " \n"}, "non-empty"),
        ({"entities": [MessageEntity("bold", 0, 1)]}, "splits"),
        ({"entities": [MessageEntity("bold", 0, 3)]}, "outside"),
        ({"entities": [MessageEntity("text_link", 0, 2, url="notes.txt")]}, "invalid"),
        ({"text": "a<br>", "parse_mode": "HTML"}, 'start tag "br" at byte offset 1'),
        ({"reply_markup": keyboard(callback_data="é" * 33)}, "BUTTON_DATA_INVALID"),
        ({"reply_markup": keyboard(url="http://localhost/")}, "invalid"),
        ({"reply_to_message_id": 99}, "replied not found"),
        ({"message_thread_id": 99}, "thread not found"),
        ({"chat_id": 99}, "chat not found"),
    ],
)
async def test_telegram_refuses_invalid_messages(tg, bot, fields, error):
    with pytest.raises(BadRequest):
        await bot.send_message(**{"chat_id": OWNER, "text": "😀", **NO_PREVIEW, **fields})
    assert error in taken(tg.violations)
    assert not tg.sent


async def test_telegram_refuses_in_a_group_what_only_private_chats_allow(tg, bot):
    tg.set_status(-1)
    said = tg.say("hi", group=-1, message_thread_id=3, is_topic_message=None)
    app = Keyboard([[Button("Open", web_app=WebAppInfo("https://example.com"))]])
    for request in (
        bot.send_message_draft(-1, 1, "hi"),
        bot.send_message(-1, "hi", reply_markup=app, **NO_PREVIEW),
        bot.send_message(-1, "hi", message_thread_id=3, **NO_PREVIEW),
        bot.delete_message(-1, said["message_id"]),
    ):
        with pytest.raises(BadRequest):
            await request
        assert taken(tg.violations)


@pytest.mark.filterwarnings("ignore::telegram.warnings.PTBDeprecationWarning")
async def test_telegram_limits_a_group_and_closes_one_that_has_moved_or_was_left(tg, bot):
    tg.set_status(-1)
    for _ in range(20):
        await bot.send_message(-1, "hi", **NO_PREVIEW)
    with pytest.raises(RetryAfter):
        await bot.send_message(-1, "hi", **NO_PREVIEW)
    tg.migrate(-1, -2)
    await bot.leave_chat(-2)
    for chat, error in ((-1, ChatMigrated), (-2, Forbidden)):
        with pytest.raises(error):
            await bot.send_message(chat, "hi", **NO_PREVIEW)


async def test_a_guest_may_answer_once_and_send_nothing_else(tg, bot):
    query, answer = tg.summon("@localgem_test_bot hi", group=-1), guest_answer()
    await bot.answer_guest_query(query, answer)
    for request in (bot.answer_guest_query(query, answer), bot.send_chat_action(-1, "typing")):
        with pytest.raises(BadRequest):
            await request
        assert taken(tg.violations)


async def test_what_telegram_accepts_in_silence_is_still_a_violation(tg, bot):
    tg.length_limits["measure"] = len
    await bot.send_message(OWNER, "😀" * 4096)
    assert "previews" in taken(tg.violations)
    entities = [MessageEntity("bold", offset, 1) for offset in range(101)]
    await bot.send_message(OWNER, "x" * 101, entities=entities, **NO_PREVIEW)
    assert "101 entities" in taken(tg.violations)


@pytest.mark.filterwarnings("ignore::telegram.warnings.PTBDeprecationWarning")
async def test_scripted_telegram_faults_are_not_violations(tg, bot):
    tg.fail("sendMessage", 429, "Too Many Requests: retry after 3", retry_after=3)
    tg.hang("sendMessage")
    tg.drop_after_accepting("sendMessage")
    for error in (RetryAfter, TimedOut, NetworkError):
        with pytest.raises(error):
            await bot.send_message(OWNER, "hi", read_timeout=0.5, **NO_PREVIEW)
    assert tg.texts == ["hi"]
    await tg.go_offline()
    with pytest.raises(NetworkError, match="ConnectError"):
        await bot.get_me()
    await tg.come_back()
    assert (await bot.get_me()).username == "localgem_test_bot"
    tg.token = "1:revoked"
    with pytest.raises(InvalidToken):
        await bot.get_me()


async def test_requests_and_updates_fit_the_published_specification(tg, bot):
    spec = Spec(outside("telegram-spec/api.min.json"))
    await bot.send_photo(OWNER, png(), "Card", reply_markup=keyboard(callback_data="a"))
    tg.edit(tg.say("/new", message_thread_id=5, reply_to_message=tg.sent[0].as_message()), "hi")
    for kind in ("photo", "document", "voice", "audio", "video", "video_note"):
        tg.say_file(kind, png(), name="a.bin", mime="application/octet-stream")
    tg.tap(tg.sent[0], "Approve")
    assert spec.check(tg.pending, "Array of Update") == []
    with pytest.raises(BadRequest):
        await bot.send_message(OWNER, "x", api_kwargs={"link_preview_options": {"disabled": True}})
    assert "link_preview_options.disabled is unknown" in taken(tg.violations)


def user(*content):
    return {"type": "user_input", "content": list(content) or [{"type": "text", "text": "hi"}]}


def result_for(call, **changes):
    answer = {"call_id": call["id"], "name": call["name"], "result": json.dumps({"a": 'é "b"'})}
    return {"type": "function_result", **answer, **changes}


def audio(mime, data=b"OggS voice"):
    return {"type": "audio", "mime_type": mime, "data": base64.b64encode(data).decode()}


THOUGHT = {"type": "thought", "signature": gemini.SKIP_SIGNATURE}
ONE, TWO = ({"type": "function_call", "id": i, "name": "f", "arguments": {}} for i in "12")
SAID = {"type": "model_output", "content": [{"type": "text", "text": "Well"}]}


async def test_a_parallel_tool_round_works_through_the_sdk(gm, sdk):
    batch = gemini.calls(gemini.call("web", "fetch", url="u"), gemini.function("f"), text="Wait")
    gm.script(batch, lambda request: f"{len(request.results)} results")
    history = [user(audio("audio/ogg"), {"type": "text", "text": "Listen"})]
    first = await sdk.interactions.create(model=MODEL, input=history, store=False)
    steps = [step.model_dump() for step in first.steps]
    history += steps + [result_for(step) for step in steps[2:]]
    stream = await sdk.interactions.create(model=MODEL, input=history, store=False, stream=True)
    events = [event async for event in stream]
    deltas = [event.delta for event in events if event.event_type == "step.delta"]
    assert [delta.text for delta in deltas if delta.type == "text"] == ["2 r", "esu", "lts"]
    assert events[-1].interaction.status == "completed"
    request = gm.requests[-1]
    assert (request.media, request.last_user_text) == ([("audio/ogg", b"OggS voice")], "Listen")
    assert 'é "b"' in request.text
    assert f"models/{MODEL}" in [model.name async for model in await sdk.models.list()]


async def test_a_grounded_answer_cites_bytes_and_can_be_replayed(gm, sdk, post):
    gm.script(gemini.grounded("21°C", [("example.com", "https://example.com/")], ["weather"]))
    tools = [{"type": "google_search"}]
    reply = await sdk.interactions.create(model=MODEL, input="hi", store=False, tools=tools)
    assert reply.steps[1].content[0].annotations[0].end_index == 5
    assert gm.requests[0].grounded
    history = [user(), *(step.model_dump() for step in reply.steps), user()]
    assert (await post(input=history)).is_success


async def test_the_sdk_knows_every_streamed_delta(gm, sdk):
    replies = gemini.grounded("a"), gemini.say("a", thought="b"), gemini.media("image/png", png())
    for reply in (*replies, gemini.call("web", "search", query="q")):
        gm.script(reply)
        stream = await sdk.interactions.create(model=MODEL, input="hi", store=False, stream=True)
        async for event in stream:
            parts = event, getattr(event, "step", None), getattr(event, "delta", None)
            assert not any("Unknown" in type(part).__name__ for part in parts), event


async def test_more_than_twenty_megabytes_inline_is_refused(gm, post):
    assert (await post(input=[user(audio("audio/wav", bytes(16 * 2**20)))])).status_code == 400
    assert "20 MB" in taken(gm.violations)


async def test_settings_for_other_kinds_of_work_are_accepted(post):
    schema = {"type": "object", "properties": {"a": {"type": "string"}}}
    image = {"type": "image", "mime_type": "image/png", "data": base64.b64encode(png()).decode()}
    for body in (
        {"response_format": {"type": "text", "mime_type": "application/json", "schema": schema}},
        {"response_format": {"type": "image", "aspect_ratio": "16:9"}},
        {"generation_config": {"speech_config": [{"voice": "Kore"}], "thinking_level": "low"}},
        {"tools": [{"type": "computer_use", "environment": "browser"}]},
        {"input": [user(), THOUGHT, ONE, result_for(ONE, result=[image])]},
        {"input": [user(), THOUGHT, ONE, result_for(ONE, result={"any": ["object"]})]},
        {"input": [user(), ONE, result_for(ONE), SAID, user()]},
    ):
        response = await post(**body)
        assert response.is_success, response.text


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ({"store": True}, "store must be false"),
        ({"model": "gemini-0"}, "Unknown model"),
        ({"generation_config": {"presence_penalty": 1}}, "presence_penalty"),
        ({"generation_config": {"thinking_level": "minimal"}}, "Thinking level"),
        ({"tools": [{"type": "google_search"}, {"type": "function", "name": "f"}]}, "validated"),
        ({"input": [user({"type": "text", "text": "a", "tainted": True})]}, "tainted"),
        ({"input": [user({"type": "text", "text": ""})]}, "Empty text"),
        ({"input": [user(audio("application/ogg"))]}, "mime_type"),
        ({"input": [user(audio("audio/mp3"))]}, "Ogg"),
        ({"input": [user(audio("audio/ogg") | {"data": "b'x'"})]}, "Base64"),
        ({"input": [SAID, user()]}, "must start"),
        ({"input": [user(), SAID]}, "must end"),
        ({"input": [user(), ONE, result_for(ONE)]}, "missing a thought"),
        ({"input": [user(), SAID, THOUGHT, ONE, result_for(ONE)]}, "missing a thought"),
        ({"input": [user(), THOUGHT | {"signature": "AAAA"}, SAID, user()]}, "Corrupted"),
        ({"input": [user(), THOUGHT, ONE, user()]}, "no results"),
        ({"input": [user(), THOUGHT, ONE, TWO, result_for(TWO), result_for(ONE)]}, "do not match"),
        ({"input": [user(), THOUGHT, ONE, result_for(ONE, name="g")]}, "do not match"),
        ({"input": [user(), result_for(ONE)]}, "do not match"),
    ],
)
async def test_gemini_refuses_invalid_requests(gm, post, body, error):
    assert (await post(**body)).is_client_error
    assert error in taken(gm.violations)


async def test_scripted_gemini_faults_are_not_violations(gm, post):
    gm.script(
        gemini.rate_limited(30), gemini.cut_stream("Half"), gemini.stream_error("safety", "x")
    )
    assert (await post()).headers["Retry-After"] == "30"
    assert "interaction.completed" not in (await post(stream=True)).text
    assert "event: error" in (await post(stream=True)).text
    gm.token_limit = 10
    assert "token count" in (await post(input="x" * 100)).text
    gm.models.remove(MODEL)
    assert (await post()).status_code == 404
    gm.key = "another"
    assert KEY in (await post()).text


async def test_a_held_reply_pauses_after_its_first_text(gm, sdk):
    release = asyncio.Event()
    gm.script(gemini.held("abc", release, after_text=True))
    stream = await sdk.interactions.create(model=MODEL, input="hi", store=False, stream=True)
    deltas = (event.delta async for event in stream if event.event_type == "step.delta")
    texts = (delta.text async for delta in deltas if delta.type == "text")
    assert await anext(texts) == "a"
    second = asyncio.ensure_future(anext(texts))
    assert not (await asyncio.wait([second], timeout=0.1))[0]
    release.set()
    assert [await second] + [text async for text in texts] == ["b", "c"]


async def test_requests_that_google_accepted_are_accepted(gm, post):
    path = outside("gemini-recordings/pydantic-ai/test_stateless_tool_history_stream.yaml")
    for exchange in yaml.safe_load(path.read_bytes())["interactions"]:
        body = exchange["request"]["body"]["content"]
        if body.get("stream"):
            gm.script(gemini.raw_events(exchange["response"]["body"]["content"]))
        response = await post(**body)
        assert response.is_success, response.text
    assert len(gm.requests) == 3
