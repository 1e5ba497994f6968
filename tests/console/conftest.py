import asyncio
import json
import os
import secrets
import subprocess
import sys
from contextlib import AsyncExitStack, suppress

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from localgem.app import App
from localgem.channels.telegram.offline import OfflineTelegram
from localgem.channels.web.listener import Listener
from localgem.logs import start_logging
from localgem.settings import Settings
from tests.standins.server import until

from .live_standin import FakeLive
from .rig import EAVESDROP, chromium

expect.set_options(timeout=20_000)


class Caller:
    """The page's end of Live, for tests that need no browser."""

    def __init__(self, socket):
        self.socket, self.news, self.audio = socket, [], b""

    async def listen(self):
        with suppress(ConnectionClosed):
            async for message in self.socket:
                if isinstance(message, bytes):
                    self.audio += message
                else:
                    self.news.append(json.loads(message))

    def told(self, name):
        return [news[name] for news in self.news if name in news]

    async def ending(self):
        return (await until(lambda: self.told("ended")))[0]

    async def wish(self, source="", remarks=False, muted=False):
        await self.socket.send(json.dumps({"source": source, "remarks": remarks, "muted": muted}))


class Desk:
    """The console: a channel of the bot if that runs, or else of an application of its own."""

    def __init__(self, world, gemini, exits):
        self.world, self.gemini, self._exits = world, gemini, exits
        self.faults = []

    async def open(self, *skills, **env):
        app, offline_chat = self.world.app, ""
        if app is None:
            settings = Settings.load(self.world.env | env)
            start_logging(settings)
            app = App(settings, skills)
            self._exits.push_async_callback(app.close)
            app.channels.append(telegram := OfflineTelegram(app.services))
            app.start()
            offline_chat = telegram.main_chat
        listener, self.token = app.services.shared.get(Listener, app), secrets.token_urlsafe(24)
        self.console = (await listener.console(offline_chat)).console
        port = await self._exits.enter_async_context(
            listener.for_computer(0, self.token, "one-use")
        )
        self.origin = f"http://127.0.0.1:{port}"
        return self

    async def launch(self):
        """Run the real `localgem console`."""
        pipe = asyncio.subprocess.PIPE
        process = await self.world.spawn("console", "--no-open", stdout=pipe)
        self._exits.push_async_callback(process.wait)
        self._exits.callback(lambda: process.returncode is None and process.terminate())
        address = (await process.stdout.readline()).decode().split()[-1]
        self.origin, self.token = address.split("/?token=")
        return process

    @property
    def address(self):
        return f"{self.origin}/?token={self.token}"

    async def browser(self, *flags):
        playwright = await self._exits.enter_async_context(async_playwright())
        return await self._exits.enter_async_context(await chromium(playwright, *flags))

    async def page(self, view, *flags):
        page = await (await self.browser(*flags)).new_page()
        page.on("pageerror", self.faults.append)
        page.on("console", lambda line: line.type == "error" and self.faults.append(line.text))
        page.on("request", lambda r: r.url.startswith(self.origin) or self.faults.append(r.url))
        await page.add_init_script(EAVESDROP)
        await page.goto(f"{self.address}#{view}")
        return page

    async def socket(self, name):
        address = f"{self.origin.replace('http', 'ws')}/{self.token}/{name}"
        return await self._exits.enter_async_context(connect(address, origin=self.origin))

    async def dial(self, options=""):
        caller = Caller(await self.socket(f"live?{options}"))
        self._exits.callback(asyncio.create_task(caller.listen()).cancel)
        return caller

    async def call(self, options=""):
        """Both ends of a connected call."""
        number = len(self.gemini.sessions) + 1
        return await self.dial(options), await self.gemini.session(number)

    async def card(self):
        """The text of the open card, and a way to press its buttons."""

        def waiting():
            messages = self.console.messages("console:live")
            return [message for message in messages if message["card"] and message["buttons"]]

        (card,) = await until(waiting)
        taps = {button["label"]: button["tap"] for button in card["buttons"]}
        text = "".join(run["text"] for run in card["text"])
        return text, lambda label: self.console.tap("console:live", taps[label])


@pytest.fixture
async def desk(world, tmp_path, monkeypatch):
    """Not yet open, so that a test can choose its skills and settings."""
    async with FakeLive(tmp_path) as gemini, AsyncExitStack() as exits:
        monkeypatch.setenv("SSL_CERT_FILE", str(gemini.certificate))
        world.gm = gemini
        world.env |= {
            "GOOGLE_GEMINI_BASE_URL": gemini.url,
            "SSL_CERT_FILE": str(gemini.certificate),
        }
        exits.push_async_callback(world.stop)
        desk = Desk(world, gemini, exits)
        yield desk
        assert desk.faults == []
    assert gemini.violations == []


@pytest.fixture
def display():
    if sys.platform != "linux":
        pytest.skip("only on Linux")
    read, write = os.pipe()
    command = ["Xvfb", "-displayfd", str(write), "-screen", "0", "800x600x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, pass_fds=[write], stderr=subprocess.DEVNULL) as server:
        os.close(write)
        with os.fdopen(read) as numbers:
            yield f":{numbers.readline().strip()}"
        server.terminate()


@pytest.fixture
async def bot(desk):
    """With the Gemini that also takes calls."""
    return await desk.world.start()


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser_address(unused_tcp_port_factory):
    """One Chromium for a file. Each test has an event loop of its own, and so connects."""
    port = unused_tcp_port_factory()
    async with (
        async_playwright() as playwright,
        await chromium(playwright, f"--remote-debugging-port={port}"),
    ):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
async def tab(desk, browser_address):
    async with AsyncExitStack() as exits:
        playwright = await exits.enter_async_context(async_playwright())
        browser = await playwright.chromium.connect_over_cdp(browser_address)

        async def open_tab(view, **options):
            page = await exits.enter_async_context(await browser.new_page(**options))
            page.on("pageerror", desk.faults.append)
            page.on("console", lambda line: line.type == "error" and desk.faults.append(line.text))
            await page.goto(f"{desk.address}#{view}")
            return page

        yield open_tab
