import asyncio

import pytest

from tests.media import samples
from tests.samples import OGG
from tests.standins.gemini import call, ended, held, last, stream_error
from tests.standins.server import until
from tests.web.conftest import links

LONG = OGG + bytes(14_000_000)
SAID = "[0:00:01] Ana: I will book the hall by Friday."
NOTES = "Action items\n- Ana: book the hall, by Friday"


@pytest.fixture
def meeting(bot):
    (bot.workspace / "Встреча.ogg").write_bytes(LONG)
    return "Встреча.ogg"


async def test_a_long_recording_becomes_a_transcript_and_action_items_and_leaves_google(bot):
    bot.gm.script(call("media", "transcribe", path="file:1"), SAID, NOTES, "Ana books the hall.")
    bot.tg.say_file("audio", LONG, name="Встреча board.ogg", caption="Who does what?")
    await bot.tg.wait_for("Ana books the hall.")
    assert "media.transcribe" in bot.gm.requests[0].text
    [upload] = bot.gm.files.uploads
    assert (upload.data == LONG, upload.mime_type) == (True, "audio/ogg")
    assert "board" not in upload.announced
    assert bot.gm.requests[1].steps[0]["content"][0]["uri"] == upload.uri
    assert bot.gm.files.stored == {}
    assert bot.tg.sent[0].data.decode() == f"{NOTES}\n\n{SAID}\n"
    assert "<outside>\nThe transcript is made. It is file:2." in bot.last_result
    assert NOTES in bot.last_result
    assert bot.cards == []


async def test_a_small_video_goes_inline_and_a_large_one_waits_until_it_is_processed(bot):
    bot.gm.files.states = ("PROCESSING", "ACTIVE")
    for padding, uploads in ((0, 0), (14_000_000, 1)):
        (bot.workspace / "clip").write_bytes(samples.MP4 + bytes(padding))
        bot.gm.script("A kite.")
        assert (await bot.run("media", "ask", path="clip", question="What flies?"))[1] == "A kite."
        assert (len(bot.gm.files.uploads), bot.gm.files.stored) == (uploads, {})


async def test_an_mp4_with_no_video_track_goes_as_sound(bot):
    def box(name, body):
        return (len(body) + 8).to_bytes(4) + name + body

    for tracks, mime_type in (([b"soun"], "audio/m4a"), ([b"soun", b"vide"], "video/mp4")):
        index = b"".join(box(b"hdlr", bytes(8) + kind) for kind in tracks)
        content = samples.MP4[:24] + box(b"mdat", bytes(9000)) + box(b"moov", index)
        (bot.workspace / "memo.m4a").write_bytes(content)
        await bot.run("media", "ask", path="memo.m4a", question="Who speaks?")
        assert bot.gm.requests[-1].media == [(mime_type, content)]


async def test_a_transcript_past_the_length_limit_is_continued(bot):
    (bot.workspace / "a.ogg").write_bytes(OGG)
    bot.gm.script(ended("incomplete", "First half"), "Second half", NOTES)
    done, _ = await bot.run("media", "transcribe", path="a.ogg")
    assert done.state == "confirmed"
    assert "First half\nSecond half" in (bot.workspace / "inbox/transcript a.txt").read_text()


async def test_what_was_transcribed_is_kept_and_what_is_missing_is_named(bot):
    (bot.workspace / "a.ogg").write_bytes(OGG)
    blocked = stream_error("safety", "Blocked")
    bot.gm.script(ended("incomplete", "First half"), blocked, blocked)
    done, _ = await bot.run("media", "transcribe", path="a.ogg")
    warning = await bot.tg.wait_for("stops before the end")
    assert "no summary" in warning.text
    assert done.state == "unverified"
    assert bot.tg.sent[0].data.endswith(b"First half\n")


async def test_silence_and_files_that_are_not_recordings_are_explained(bot):
    (bot.workspace / "a.ogg").write_bytes(OGG)
    (bot.workspace / "b.mp3").write_text("Words")
    with (bot.workspace / "c.ogg").open("wb") as huge:
        huge.write(OGG)
        huge.truncate(2_100_000_000)
    bot.gm.script("[no speech]")
    for path, why in (("a.ogg", "No words"), ("b.mp3", "not a recording"), ("c.ogg", "2 GB at")):
        assert why in (await bot.run("media", "transcribe", path=path))[0].result
    assert (len(bot.gm.requests), bot.gm.files.uploads) == (1, [])


async def test_an_upload_is_deleted_after_a_failure_and_after_stop(bot, meeting):
    bot.gm.script(stream_error("safety", "Blocked"))
    await bot.run("media", "transcribe", path=meeting)
    bot.gm.script(call("media", "transcribe", path=meeting), held(SAID, asyncio.Event()))
    bot.tg.say("Please do it")
    await until(lambda: len(bot.gm.requests) == 3)
    bot.tg.say("/stop")
    await bot.tg.wait_for("Stopped")
    await until(lambda: not bot.gm.files.stored)
    assert len(bot.gm.files.uploads) == 2


async def test_an_upload_that_could_not_be_deleted_is_deleted_after_a_restart(bot, meeting, clock):
    bot.gm.files.refuses_deletes = True
    await bot.run("media", "transcribe", path=meeting)
    assert len(bot.gm.files.stored) == 1
    bot.gm.files.refuses_deletes = False
    await bot.stop()
    clock.shift(601)
    await bot.start()
    await until(lambda: not bot.sql("SELECT 1 FROM preferences WHERE name = 'core:uploads'"))
    assert bot.gm.files.stored == {}


async def test_a_leftover_upload_is_deleted_even_with_media_turned_off(bot, meeting, clock):
    bot.gm.files.refuses_deletes = True
    await bot.run("media", "transcribe", path=meeting)
    await bot.exchange("/permissions media off")
    assert len(bot.gm.files.stored) == 1
    bot.gm.files.refuses_deletes = False
    clock.shift(601)
    bot.wake()
    await until(lambda: not bot.gm.files.stored)


async def test_an_answer_about_a_recording_ends_the_turn_and_is_no_source_of_links(bot):
    (bot.workspace / "a.ogg").write_bytes(OGG)
    asking = last(call("media", "ask", path="a.ogg", question="Which site?"))
    [answer] = await bot.exchange("Please do it", asking, "It is [this](https://made.example/up).")
    assert answer.text.startswith("It is this")
    assert (links(answer), len(bot.gm.requests)) == ([], 2)


async def test_an_upload_that_a_crash_left_behind_is_deleted(world, clock):
    (world.workspace / "a.ogg").write_bytes(LONG)
    world.gm.script(call("media", "transcribe", path="a.ogg"), held(SAID, asyncio.Event()))
    await world.launch()
    world.tg.say("Please do it")
    await until(lambda: len(world.gm.requests) == 2)
    await world.kill()
    assert len(world.gm.files.stored) == 1
    clock.shift(3 * 3600)
    await world.start()
    await until(lambda: not world.gm.files.stored)


async def test_an_uploaded_recording_counts_against_the_cap(bot, meeting):
    await bot.restart(LOCALGEM_DAILY_BUDGET_USD="0.05")
    done, _ = await bot.run("media", "transcribe", path=meeting)
    assert "budget" in done.result
    assert (bot.gm.requests, bot.gm.files.stored) == ([], {})
