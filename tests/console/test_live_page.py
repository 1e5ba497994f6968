"""Live in Chromium, with its fake microphone, camera and screen."""

from io import BytesIO

import numpy
import soundfile
from PIL import Image
from playwright.async_api import expect

from tests.standins.server import until

from .rig import spoken, tone
from .test_look import press, visit

PITCH = 440


async def begin(desk, *flags):
    page = await desk.page("live", *flags)
    await press(page, "Start call")
    return page, await desk.gemini.session()


def microphone(folder, samples):
    soundfile.write(folder / "microphone.wav", samples, 16_000)
    return f"--use-file-for-fake-audio-capture={folder / 'microphone.wav'}"


async def test_speech_goes_both_ways_and_an_interruption_silences_it(desk, tmp_path):
    await desk.open()
    hum = numpy.frombuffer(tone(2, 16_000, PITCH), "<i2")
    page, gemini = await begin(desk, microphone(tmp_path, hum))
    await until(lambda: len(gemini.audio) >= 16_000)
    heard = numpy.frombuffer(gemini.audio[:16_000], "<i2")
    assert abs(abs(numpy.fft.rfft(heard)).argmax() * 16_000 / len(heard) - PITCH) < 10
    await expect(page.locator("#indicators")).to_have_text("● Microphone on")

    await gemini.replay("test_audio_in_server_vad_turn")
    await gemini.replay("test_text_in_audio_out_turn")
    lines = ["YouHello, my name is Marcelo.", "LocalGemHello, Marcelo.", "LocalGemHello there."]
    await expect(page.locator(".words")).to_have_text(lines)

    # A minute of sound is queued, so only the interruption can end it within the wait.
    second = tone(1)
    for _ in range(60):
        await gemini.play(second)
    await until(lambda: page.evaluate("loudness() > 0.2"))
    await gemini.content(interrupted=True)
    await until(lambda: page.evaluate("loudness() == 0"))
    await gemini.play(second * 5)
    await until(lambda: page.evaluate("loudness() > 0.2"))

    await press(page, "Mute")
    await until(lambda: not any(gemini.audio[-3200:]))
    await expect(page.locator("#state")).to_have_text("Muted. LocalGem can't hear you.")
    await press(page, "End call")
    await until(lambda: gemini.closed)
    await expect(page.locator("#indicators")).to_be_hidden()


async def test_the_camera_taints_so_a_fact_takes_a_card_shown_in_both_places(bot, desk):
    await desk.open()
    page, gemini = await begin(desk)
    assert (await gemini.run("memory", "remember", text="Likes tea"))["outcome"] == "confirmed"
    await expect(page.locator("#feed")).to_contain_text("Likes tea")

    await press(page, "Share camera")
    await expect(page.locator("#indicators")).to_contain_text("Sharing camera")
    await until(lambda: gemini.frames)
    assert Image.open(BytesIO(gemini.frames[0])).size == (640, 480)
    await gemini.hear("Save this recipe")
    asked = await gemini.call("memory", "remember", text="Soup takes leeks")
    card = page.locator("#feed .card")
    await expect(card).to_contain_text("I heard: “Save this recipe”")
    await until(lambda: bot.cards)

    # The card is open, and sound still flows both ways.
    before = len(gemini.audio)
    await gemini.play(tone(1) * 3)
    await until(lambda: page.evaluate("loudness() > 0.2"))
    await until(lambda: len(gemini.audio) > before)
    assert asked not in gemini.answers

    await visit(page, "Files")
    await expect(page.locator("#indicators")).to_contain_text("Waiting for your tap")
    await visit(page, "Live")
    for width, height in ((390, 560), (844, 390)):
        await page.set_viewport_size({"width": width, "height": height})
        for label in ("End call", "Share camera", "Approve"):
            await expect(page.get_by_role("button", name=label)).to_be_in_viewport(ratio=0.9)
        await expect(card.get_by_text("Remember this")).to_be_in_viewport(ratio=0.9)

    await press(page, "Approve")
    assert (await gemini.answer(asked))["outcome"] == "confirmed"
    await expect(card).to_contain_text("Approved.")
    _, found = await bot.run("memory", "search", query="Leeks")
    assert "Soup" in str(found)
    await until(lambda: "Approved." in bot.cards[0].text)


async def test_a_still_screen_is_sent_once_and_again_when_it_changes(desk):
    await desk.open()
    page, gemini = await begin(desk)
    # A canvas is the screen, because Chromium's fake one never keeps still.
    await page.evaluate("""() => {
        const pen = document.createElement("canvas").getContext("2d");
        Object.assign(pen.canvas, { width: 1920, height: 1080 });
        window.words = "";
        setInterval(() => {
            Object.assign(pen, { fillStyle: "white" }).fillRect(0, 0, 1920, 1080);
            Object.assign(pen, { fillStyle: "black", font: "16px serif" }).fillText(words, 99, 99);
        }, 100);
        navigator.mediaDevices.getDisplayMedia = async () => pen.canvas.captureStream();
    }""")
    await press(page, "Share screen")
    await until(lambda: gemini.frames)
    await until(lambda: numpy.asarray(Image.open(BytesIO(gemini.frames[-1]))).min() > 250)
    sent, then = len(gemini.frames), len(gemini.audio)
    await until(lambda: len(gemini.audio) > then + 2.2 * 32_000)
    assert len(gemini.frames) == sent
    await page.evaluate("words = 'Error 42'")
    await until(lambda: len(gemini.frames) > sent)


async def test_a_dropped_line_resumes_and_the_budget_ends_the_call(desk, world):
    await desk.open(LOCALGEM_DAILY_BUDGET_USD="0.15")
    page, first = await begin(desk)
    handle = await desk.gemini.give_handle(first)
    await first.say("Before the drop.")
    await expect(page.locator(".words")).to_have_count(1)
    first.drop()
    second = await desk.gemini.session(2)
    assert second.setup.session_resumption.handle == handle
    await until(lambda: second.audio)
    await expect(page.locator("#state")).to_contain_text("Listening")

    await second.say("A dear reply.", read=20_000, written=1000)
    await expect(page.locator("#state")).to_have_text("The call ended at today's budget.")
    await until(lambda: second.closed)
    ((spent,),) = world.sql("SELECT total(dollars) FROM charges")
    assert 0.0756 <= spent <= 0.15

    await page.get_by_role("button", name="Raise today's cap").click()
    await expect(page.locator("#spent")).to_contain_text("of $0.65")
    await press(page, "Start call")
    await desk.gemini.session(3)


async def test_the_options_are_off_at_first_and_the_wake_phrase_starts_a_call(desk, tmp_path):
    await desk.open()
    page = await desk.page("live", microphone(tmp_path, spoken("hey local gem")))
    assert await page.locator("input:checked").count() == 0
    await page.get_by_label("wake phrase").check()
    await page.get_by_label("Remark").check()
    await press(page, "Start call")
    indicators = page.locator("#indicators")
    await expect(indicators).to_contain_text("Remarks on")
    await desk.gemini.session()
    await expect(indicators).to_contain_text("Microphone on")
