"""What the stand-ins share: a loopback server that can go offline, and a way to wait."""

import asyncio
import inspect
import socket
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any, Self

from aiohttp import web

# Above both services' limits, so that their own refusals are the ones a client sees.
MAX_BODY_BYTES = 256 * 2**20


async def until(probe: Callable[[], Any], timeout: float = 20) -> Any:
    """The first truthy value of `probe`, which may be sync or async."""
    deadline = time.monotonic() + timeout
    while True:
        value = probe()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        if time.monotonic() >= deadline:
            raise AssertionError(f"{probe!r} still gave {value!r} after {timeout} s")
        await asyncio.sleep(0.01)


def hang_up(request: web.Request) -> web.Response:
    """Close the connection; the response is only for aiohttp and reaches no one."""
    if request.transport:
        request.transport.abort()
    return web.Response()


class LoopbackServer:
    def __init__(self) -> None:
        self.violations: list[str] = []
        self.port = 0
        self._listener: asyncio.Server | None = None
        self._reserved: socket.socket | None = None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    async def handle(self, request: web.Request) -> web.StreamResponse:
        raise NotImplementedError

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=MAX_BODY_BYTES)
        app.router.add_route("*", "/{path:.*}", self._handle_or_report)
        # No access log: it would hold the token that tests look for in the product's logs.
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        await self._runner.setup()
        await self.come_back()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.go_offline()
        if self._reserved:
            self._reserved.close()
        await self._runner.cleanup()

    async def go_offline(self) -> None:
        """Cut every open connection and refuse new ones."""
        if self._listener is None:
            return
        self._listener.close()
        self._listener = None
        # Keeps parallel tests off the port. macOS would stall callers instead of refusing them.
        if sys.platform == "linux":
            self._reserved = self._bind()
        await asyncio.sleep(0.005)  # a connection just accepted takes a moment to be listed
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()
        await asyncio.sleep(0)

    async def come_back(self) -> None:
        if self._listener is not None:
            return
        bound, self._reserved = self._reserved or self._bind(), None
        self.port = bound.getsockname()[1]
        loop = asyncio.get_running_loop()
        self._listener = await loop.create_server(self._runner.server, sock=bound)

    def _bind(self) -> socket.socket:
        bound = socket.socket()
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind(("127.0.0.1", self.port))
        return bound

    async def _handle_or_report(self, request: web.Request) -> web.StreamResponse:
        try:
            return await self.handle(request)
        except ConnectionError:
            return hang_up(request)
        except Exception:  # noqa: BLE001 - the product would take it for an outage and hide it
            self.violations.append(f"The stand-in or its script failed:\n{traceback.format_exc()}")
            return hang_up(request)
