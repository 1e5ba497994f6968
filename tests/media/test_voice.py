import asyncio
import sys

from tests.media.samples import hear, tone
from tests.samples import OGG
from tests.standins.gemini import call, daily_quota, grounded, last, media
from tests.standins.server import until

SPEECH = media("audio/wav", tone("WAV"))


def notes(bot):
    return [message for message in bot.tg.sent if message.method == "sendVoice"]


def spoken(bot):
    return [request.last_user_text for request in bot.gm.requests if "tts" in request.model]


async def test_a_voice_note_is_answered_by_voice_with_no_ffmpeg_and_typed_words_are_not(
    bot, monkeypatch
):
    monkeypatch.setenv("PATH", "")
    await bot.exchange("/voice when spoken to")
    await bot.exchange("hi", "Typed.")
    bot.gm.script("How am I doing?", "You are doing **well**.", SPEECH)
    bot.tg.say_file("voice", OGG)
    [note] = await until(lambda: notes(bot))
    assert b"OpusHead" in note.data[:100]
    assert hear(note.data) == (0.5, 440)
    assert spoken(bot) == ["You are doing well."]
    assert bot.tg.texts[-2] == "You are doing well."
    assert bot.cards == []


async def test_voice_is_off_until_the_owner_turns_it_on_and_then_outlives_a_restart(bot):
    bot.gm.script("Hello there", "Unspoken.")
    bot.tg.say_file("voice", OGG)
    await bot.tg.wait_for("Unspoken.")
    [menu] = await bot.exchange("/voice loud")
    assert menu.text == "Choose one of the buttons. I answer in text only."
    await bot.tap(menu, "Always")
    assert (menu.text, menu.labels) == ("I also speak every answer.", ["Off", "When spoken to"])
    await bot.restart()
    await bot.exchange("What is the capital of Peru?", grounded("Lima."), SPEECH)
    await until(lambda: notes(bot))
    assert spoken(bot) == ["Lima."]


async def test_a_turn_that_ends_with_its_call_is_spoken_too_unless_media_is_off(bot):
    await bot.exchange("/voice always")
    found = grounded("Subió un 4%.", [("ine.example", "https://ine.example/r")])
    asking = last(call("web", "search", query="alquiler"), "Eso es todo.")
    await bot.exchange("Please do it", asking, found, SPEECH)
    await until(lambda: notes(bot))
    await bot.exchange("/permissions media off")
    await bot.exchange("hi", "Unspoken.")
    await bot.exchange("/permissions media default")
    await bot.exchange("hi", "Spoken.", SPEECH)
    await until(lambda: len(notes(bot)) == 2)
    assert spoken(bot) == ["Subió un 4%.\nEso es todo.", "Spoken."]


async def test_markup_code_and_addresses_are_not_read_out(bot):
    text = (
        "# Plan\n\n- See [the map](https://a.example/m) https://b.example/x\n\n```\nrm x\n```\n\n"
        "| Day | km |\n|-|-|\n| Mon | 5 |"
    )
    samples = tone()
    bot.gm.script(media("audio/l16", samples[:1001], samples[1001:]))
    await bot.run("media", "speak", text=text)
    assert spoken(bot) == ["Plan\nSee the map \nDay, km, \nMon, 5,"]
    assert hear((await until(lambda: notes(bot)))[0].data) == (0.5, 440)


async def test_a_long_text_is_spoken_whole_and_a_long_answer_only_begun(bot):
    text = "这是一个很长的句子。" * 200
    bot.gm.responder = SPEECH
    await bot.run("media", "speak", text=text)
    assert "".join(spoken(bot)) == text
    assert [part[-1] for part in spoken(bot)] == ["。", "。"]
    await bot.exchange("/voice always")
    await bot.exchange("hi", text)
    await bot.tg.wait_for("The rest is in the text.")
    assert len(spoken(bot)) == 3
    for refused, why in ((text * 9, "over half an hour"), ("🙂", "no words")):
        assert why in (await bot.run("media", "speak", text=refused))[0].result


async def test_speech_that_fails_loses_no_answer_and_is_explained_once(bot):
    await bot.exchange("/voice always")
    await bot.exchange("hi", "One.", daily_quota())
    await bot.tg.wait_for("I couldn't speak that")
    await bot.exchange("hi", "Two.", daily_quota())
    await until(lambda: len(spoken(bot)) == 2)
    await bot.exchange("hi", call("media", "speak", text="Three."), SPEECH, "Said it.")
    await bot.exchange("hi", "Four.", SPEECH)
    await until(lambda: len(notes(bot)) == 2)
    assert spoken(bot) == ["One.", "Two.", "Three.", "Four."]
    assert sum("couldn't speak" in text for text in bot.tg.texts) == 1


async def test_the_doctor_checks_that_opus_can_be_written(bot, monkeypatch):
    check, ctx = bot.app.catalogue.skill("media").hooks.doctor[0], bot.app.gate.context()
    assert [finding.state for finding in check(ctx)] == ["ok"]
    monkeypatch.setattr("soundfile.check_format", lambda *_: False)
    assert [finding.state for finding in check(ctx)] == ["failed"]


async def test_no_library_loads_before_its_first_use():
    heavy = (
        "PIL numpy soundfile pillow_heif filetype trafilatura lxml ddgs playwright pydantic google"
    )
    code = (
        "import sys, localgem.bundled.web, localgem.bundled.media;"
        f"print(sorted(set({heavy.split()}) & set(sys.modules)))"
    )
    child = await asyncio.create_subprocess_exec(sys.executable, "-c", code, stdout=-1)
    assert (await child.communicate())[0].strip() == b"[]"
