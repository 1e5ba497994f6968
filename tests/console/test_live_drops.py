"""A call holds: what is shown as sent is sent, and a drop loses nothing."""

import asyncio
import itertools
import json
import shutil
from datetime import UTC, datetime, timedelta
from io import BytesIO

import pytest
from PIL import Image
from playwright.async_api import expect
from websockets.asyncio.client import connect

from localgem.channels.console import live as page_end
from localgem.gemini import live, resuming, transport
from localgem.host.process import started
from tests.standins.server import until

from .rig import FLAGS
from .test_live_line import JPEG
from .test_live_page import begin
from .test_look import press

WORD = b"\x01\x02" * 320


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(live, "PAUSES", (0.1,) * 1000)


def in_an_hour():
    return (datetime.now(UTC) + timedelta(hours=1)).isoformat()


class Headed:
    """Chromium on a display, driven by its own protocol: Playwright keeps every tab visible."""

    def __init__(self, socket):
        self._socket, self._numbers = socket, itertools.count(1)

    async def ask(self, method, session=None, **params):
        asked = {"id": next(self._numbers), "method": method, "params": params}
        await self._socket.send(json.dumps(asked | ({"sessionId": session} if session else {})))
        while (answer := json.loads(await self._socket.recv())).get("id") != asked["id"]:
            pass
        return answer.get("result", {})

    async def tab(self, url):
        made = await self.ask("Target.createTarget", url=url)
        return (await self.ask("Target.attachToTarget", flatten=True, **made))["sessionId"]

    async def run(self, tab, script):
        answer = await self.ask("Runtime.evaluate", tab, expression=script, userGesture=True)
        return answer.get("result", {}).get("value")


@pytest.fixture
async def headed(world, display, tmp_path):
    flags = [flag for flag in FLAGS if "fake-ui" not in flag] + [
        "--auto-accept-camera-and-microphone-capture",
        "--auto-select-tab-capture-source-by-title=Shared",
        *("--no-sandbox", "--no-first-run", "--disable-gpu", "--window-size=700,500"),
        *("--remote-debugging-port=0", f"--user-data-dir={tmp_path / 'profile'}", "about:blank"),
    ]
    program = shutil.which("chromium") or shutil.which("google-chrome")
    environment, ports = world.environment | {"DISPLAY": display}, tmp_path / "profile"
    async with started([program, *flags], env=environment, stderr=asyncio.subprocess.DEVNULL):
        ports /= "DevToolsActivePort"
        port, path = await until(lambda: ports.exists() and ports.read_text().split(), 60)
        async with connect(f"ws://127.0.0.1:{port}{path}", proxy=None) as socket:
            yield Headed(socket)


async def test_sharing_goes_on_while_the_console_is_hidden(desk, headed):
    await desk.open()
    shared = await headed.tab("data:text/html,<title>Shared</title>")
    console = await headed.tab(f"{desk.address}#live")
    await until(lambda: headed.run(console, "Boolean(start.onclick)"))
    await headed.run(console, "start.click()")
    gemini = await desk.gemini.session()
    await headed.run(console, "document.getElementById('screen').click()")
    await until(lambda: gemini.frames)

    async def model_sees(colour):
        await headed.run(shared, f"document.body.style.background = 'rgb{colour}'")

        def is_shown():
            frame = Image.open(BytesIO(gemini.frames[-1]))
            pixel = frame.getpixel((frame.width // 2, frame.height // 2))
            return pixel == pytest.approx(colour, abs=80)

        await until(is_shown)
        assert (await headed.run(console, "indicators.textContent")).endswith("Sharing screen")

    await headed.ask("Page.bringToFront", shared)
    await until(lambda: headed.run(console, "document.hidden"))
    await model_sees((255, 0, 0))
    await model_sees((0, 0, 0))
    await headed.ask("Page.bringToFront", console)
    await headed.run(console, "preview.style.translate = '0 300vh'")
    await model_sees((0, 255, 0))
    await headed.run(console, "location.hash = 'activity'")
    await until(lambda: headed.run(console, "!preview.checkVisibility()"))
    await model_sees((0, 0, 255))


async def test_the_page_tells_the_truth_through_a_drop(desk, patient, monkeypatch):
    monkeypatch.setitem(transport.LIVE_SOCKET, "ping_interval", 0.2)
    await desk.open()
    page, first = await begin(desk)
    indicators, state = page.locator("#indicators"), page.locator("#state")
    await desk.gemini.give_handle(first)
    await first.hear("Remind me to stretch")
    said = await first.run("scheduler", "remind", text="Stretch", at=in_an_hour())
    assert "bot is stopped" in said["result"]
    await expect(page.locator("#feed")).to_contain_text("only come once it is started")

    # The line dies in mid-reply without a word, and for now no other can be had.
    await first.content(outputTranscription={"text": "That is"})
    desk.gemini.refusals.extend([(1011, "Internal error encountered.")] * 1000)
    first.fall_silent()
    await expect(state).to_contain_text("Reconnecting")
    await page.evaluate("location.hash = 'activity'")
    await expect(indicators.get_by_text("Reconnecting")).to_be_visible()
    await page.evaluate("location.hash = 'live'")

    # Neither a frame nor a sound from the outage may follow a stop or a mute.
    await page.evaluate("""() => {
        const send = WebSocket.prototype.send;
        WebSocket.prototype.send = function (data) {
            window.framed ||= data[0] === "c".charCodeAt();
            window.silent = data.slice(1).some?.(Boolean) ? 0 : window.silent + 1;
            send.call(this, data);
        };
    }""")
    await press(page, "Share camera")
    await expect(indicators).to_contain_text("Sharing camera is paused")
    await until(lambda: page.evaluate("window.framed"))
    await press(page, "Share camera")
    await press(page, "Mute")
    await page.evaluate("window.silent = 0")
    await until(lambda: page.evaluate("window.silent > 25"))
    attempts = desk.gemini.attempts
    await until(lambda: desk.gemini.attempts > attempts + 3)
    desk.gemini.refusals.clear()
    second = await desk.gemini.session(2)
    await expect(page.locator("#feed")).to_contain_text("nothing was sent late")
    await until(lambda: len(second.audio) > 32_000)
    assert not second.frames and not any(second.audio)
    [(recap, wants_reply)] = second.recaps
    assert "Remind me to stretch" in recap and "That is" in recap and wants_reply

    async with page.expect_event("dialog") as asked:
        await page.evaluate("setTimeout(() => location.reload())")
    assert (await asked.value).type == "beforeunload"
    await (await asked.value).dismiss()
    assert not second.closed


async def test_a_resumed_model_gets_the_outcome_and_cannot_run_it_twice(desk, world):
    await desk.open()
    caller, first = await desk.call()
    await first.hear("An old request")
    await first.say("An old answer.")
    await desk.gemini.give_handle(first)
    await first.hear("Add eggs")
    done = await first.run("lists", "add", list="shopping", items=["eggs"])
    # Neither the end of a reply that held only the call, nor a handle, means that it was answered.
    await first.content(turnComplete=True)
    await desk.gemini.give_handle(first)
    await first.play(WORD)
    await until(lambda: caller.audio)
    first.drop()
    second = await desk.gemini.session(2)
    [(recap, wants_reply)] = await until(lambda: second.recaps)
    assert "Add eggs" in recap and "confirmed" in recap and "old" not in recap and wants_reply
    assert await second.run("lists", "add", list="shopping", items=["eggs"]) == done
    assert world.sql("SELECT count(*) FROM calls") == [(1,)]

    await second.say("Added.")
    await second.play(WORD)
    await until(lambda: caller.audio == WORD * 2)
    second.drop()
    third = await desk.gemini.session(3)
    [(recap, wants_reply)] = await until(lambda: third.recaps)
    assert "Added." in recap and resuming.GO_ON not in recap and not wants_reply


async def test_speech_that_a_dying_line_swallowed_is_sent_again_but_none_that_was_answered(desk):
    await desk.open()
    caller, first = await desk.call()
    await caller.socket.send(b"a" + bytes(640))
    await until(lambda: first.audio)
    await first.say("Yes?")
    await until(lambda: caller.told("text"))
    await caller.socket.send(b"a" + WORD)
    await until(lambda: first.audio.endswith(WORD))
    first.drop()
    second = await desk.gemini.session(2)
    assert await until(lambda: second.audio) == WORD


async def test_each_connection_starts_the_pauses_afresh_until_the_line_only_flaps(
    desk, monkeypatch
):
    monkeypatch.setattr(live, "PAUSES", (0, 600))
    monkeypatch.setattr(live, "MOST_DROPS", 4)
    await desk.open()
    caller = await desk.dial()
    for number in range(1, 5):
        await until(lambda number=number: caller.told("state").count("on") == number)
        (await desk.gemini.session(number)).drop()
    assert "reach Gemini" in await caller.ending()


async def test_a_close_in_mid_call_is_explained_by_its_code(desk):
    await desk.open()
    caller, gemini = await desk.call()
    await desk.gemini.give_handle(gemini)
    await until(lambda: "on" in caller.told("state"))
    desk.gemini.refusals.extend([(1011, "You exceeded your current quota")] * 2)
    await gemini.socket.close(code=1011, message=b"You exceeded your current quota")
    assert "You exceeded" in await caller.ending()


async def test_every_passing_close_resumes_from_the_last_handle_that_can(desk, patient):
    await desk.open()
    _, gemini = await desk.call()
    for number, code in enumerate((1000, 1001, 1011), 2):
        handle = await desk.gemini.give_handle(gemini)
        # As during a tool call.
        await gemini.send({"sessionResumptionUpdate": {"newHandle": "", "resumable": False}})
        await gemini.socket.close(code=code)
        gemini = await desk.gemini.session(number)
        assert gemini.setup.session_resumption.handle == handle


async def test_recorded_replies_are_billed_at_googles_own_counts(desk, world):
    await desk.open()
    caller, gemini = await desk.call()
    await gemini.replay("test_audio_in_server_vad_turn")
    await gemini.replay("test_text_in_audio_out_turn")
    billed = "SELECT dollars FROM charges WHERE turn_id ORDER BY id"
    await until(lambda: len(world.sql(billed)) == 2)
    await caller.socket.close()
    # What was read, and what was said or thought.
    counts = [(1197, 37 + 28), (1131, 26 + 24)]
    prices = [pytest.approx((read * 3 + written * 12) / 1e6) for read, written in counts]
    assert [dollars for (dollars,) in world.sql(billed)] == prices


async def test_a_page_that_comes_back_gets_what_it_missed_and_one_that_does_not_is_hung_up(
    desk, monkeypatch
):
    monkeypatch.setattr(page_end, "BEAT", 0.05)
    await desk.open()
    caller, gemini = await desk.call("call=mine")
    await caller.socket.send(b"a" + WORD)
    await until(lambda: gemini.audio and "on" in caller.told("state"))
    # A frame that was held up for seconds may come after its sharing has stopped.
    await caller.socket.send(json.dumps({"beat": -9, "sent": 0}))
    await caller.socket.send(b"c" + JPEG)
    await until(lambda: caller.told("frame"))
    assert not gemini.frames

    have = sum("beat" not in news for news in caller.news)
    caller.socket.transport.abort()
    await gemini.play(WORD)
    await gemini.say("Still there?")
    assert "connection was gone" in await (await desk.dial("call=other&have=1")).ending()
    back = await desk.dial(f"call=mine&have={have}")
    await until(lambda: back.told("text") == ["Still there?"])
    assert back.audio == WORD and back.told("got")[0] == 1 and not back.told("state")

    monkeypatch.setattr(page_end, "LONGEST_AWAY", 0)
    back.socket.transport.abort()
    await until(lambda: gemini.closed)
