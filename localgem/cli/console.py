"""`localgem console`: served by the bot while that runs, and otherwise by this process."""

import asyncio
import secrets
import socket
import sys
import threading
import time
import webbrowser
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from localgem.cli.handover import HANDOVER_SECONDS, HOST, Request, ask_bot, serving_console
from localgem.cli.process import (
    TERMINATED,
    AlreadyRunning,
    alone,
    configured,
    is_running,
    run_until_stopped,
)
from localgem.errors import Problem
from localgem.footprint import settle
from localgem.settings import Settings
from localgem.tasks import until_one_ends

if TYPE_CHECKING:
    from localgem.app import App

GLANCE = 0.2
HOLDS_PORT = sys.platform == "linux"


def console(arguments: Namespace) -> None:
    settings = configured()
    try:
        with alone(settings, "console"), _reserved(settings) as port:
            Keeper(settings, port, opens=not arguments.no_open).run()
    except AlreadyRunning as error:
        raise Problem(
            "The console is already running. Open the address that it printed, or stop it first."
        ) from error


@contextmanager
def _reserved(settings: Settings) -> Iterator[int]:
    """A free port. On Linux it stays bound, and only this user's processes can listen on it."""
    wanted = settings.console_port
    # The bot may be listening there for the phone. If someone else is, the bot says so.
    shared = bool(wanted) and is_running(settings)
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
        if sys.platform == "linux":
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, shared)
        try:
            holder.bind((HOST, wanted))
        except OSError as error:
            if not shared:
                advice = "Change or remove LOCALGEM_CONSOLE_PORT."
                raise Problem(f"Port {wanted} is taken or not allowed. {advice}") from error
        port = wanted or holder.getsockname()[1]
        if sys.platform == "linux":
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, False)
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, True)
        else:
            holder.close()
        yield port


class Keeper:
    """Keeps the console at one address, while the bot comes and goes."""

    def __init__(self, settings: Settings, port: int, *, opens: bool) -> None:
        self._settings, self._announced = settings, False
        ticket = secrets.token_urlsafe(24) if opens else ""
        self._request = Request(port, secrets.token_urlsafe(24), ticket)

    def run(self) -> None:
        ended = 0
        while ended != TERMINATED:
            if self._announced and not HOLDS_PORT:
                # Whoever took the port between two servers could learn the token from the page.
                self._request = replace(self._request, token=secrets.token_urlsafe(24))
                self._announced = False
            if is_running(self._settings):
                ended = run_until_stopped(self._through_bot())
                continue
            # The lock outlasts the event loop, which waits for the threads of its actions.
            with suppress(AlreadyRunning), alone(self._settings, "agent"):
                ended = run_until_stopped(self._by_itself())

    async def _through_bot(self) -> None:
        deadline = time.monotonic() + HANDOVER_SECONDS
        while await asyncio.to_thread(is_running, self._settings):
            if await ask_bot(self._settings, self._request, self._announce):
                return
            if time.monotonic() > deadline:
                raise Problem("The bot is running, but didn't open the console. Restart the bot.")

    async def _by_itself(self) -> None:
        from localgem.app import App

        app = App(self._settings)
        try:
            await until_one_ends(self._serve(app), self._until_a_bot_starts())
        finally:
            await app.close()

    async def _serve(self, app: "App") -> None:
        from localgem.channels.telegram.offline import OfflineTelegram

        app.channels.append(telegram := OfflineTelegram(app.services))
        app.start()
        async with serving_console(app, self._request, telegram.main_chat):
            self._announce()
            if self._settings.gemini_key:
                await app.services.gemini.transport.sdk()
            # A full collection over the loaded SDK would hold up the sound for a tenth of a second.
            settle()
            await asyncio.Future()

    async def _until_a_bot_starts(self) -> None:
        while not await asyncio.to_thread(is_running, self._settings):
            await asyncio.sleep(GLANCE)

    def _announce(self) -> None:
        if self._announced:
            return
        request, page = self._request, f"http://{HOST}:{self._request.port}/?token="
        self._announced, self._request = True, replace(request, ticket="")
        print(f"The console is at {page}{request.token}\nCtrl+C stops it.", flush=True)
        if request.ticket:
            # With some browsers, `open` returns only when they close.
            opening = [page + request.ticket]
            threading.Thread(target=webbrowser.open, args=opening, daemon=True).start()
