"""A SOCKS5 proxy that holds a browser to the rules of `Network`.

Playwright's request routing sees neither redirects nor WebSockets. A proxy sees every connection,
and connects to the very address that it checked.
"""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from localgem.errors import Problem
from localgem.host.network import Network
from localgem.language import tr

_NO_LOGIN = b"\x05\x00"
_GRANTED = b"\x05\x00\x00\x01" + bytes(6)
_REFUSED = b"\x05\x02\x00\x01" + bytes(6)
_CONNECT_BY_NAME = b"\x05\x01\x00\x03"
_SECONDS_PER_ADDRESS = 8

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Guard:
    """With no network, it refuses everything."""

    def __init__(self, network: Network | None) -> None:
        self._network = network
        self._serving: set[asyncio.Task[None]] = set()
        self.url = ""
        # Why each host was last refused: the browser only learns that it was.
        self.refusals: dict[str, str] = {}

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[str]:
        """Serve on loopback, and give the proxy's URL."""
        server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.url = f"socks5://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        try:
            yield self.url
        finally:
            server.close()
            for task in self._serving:
                task.cancel()
            await asyncio.gather(*self._serving, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(reader, writer))
        self._serving.add(task)
        task.add_done_callback(self._serving.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError):
            _, methods = await reader.readexactly(2)
            await reader.readexactly(methods)
            writer.write(_NO_LOGIN)
            # Chromium spells every host as a name, even an address.
            if await reader.readexactly(4) != _CONNECT_BY_NAME:
                return
            (length,) = await reader.readexactly(1)
            host = (await reader.readexactly(length)).decode(errors="replace")
            port = int.from_bytes(await reader.readexactly(2))
            try:
                site_reader, site_writer = await self._connect(host, port)
            except Problem as problem:
                self.refusals[host] = str(problem)
                writer.write(_REFUSED)
                return
            self.refusals.pop(host, None)
            writer.write(_GRANTED)
            await asyncio.gather(_pour(reader, site_writer), _pour(site_reader, writer))

    async def _connect(self, host: str, port: int) -> Streams:
        if self._network is None:
            raise Problem(tr("This page is offline."))
        route = await self._network.route(host, port, encrypted=port == 443)
        for address in route.destinations:
            with suppress(OSError):
                async with asyncio.timeout(_SECONDS_PER_ADDRESS):
                    if route.proxy:
                        return await _tunnel(route.proxy, address, port)
                    return await asyncio.open_connection(address, port, flags=socket.AI_NUMERICHOST)
        raise Problem(
            tr(
                "{host}:{port} does not answer. Check the address, or try again later.",
                host=host,
                port=port,
            )
        )


async def _tunnel(proxy: str, host: str, port: int) -> Streams:
    from python_socks import ProxyConnectionError, ProxyError
    from python_socks.async_.asyncio import Proxy

    try:
        return await asyncio.open_connection(sock=await Proxy.from_url(proxy).connect(host, port))
    except (ProxyError, ProxyConnectionError, ValueError) as error:
        raise Problem(
            tr("This computer's proxy gave no connection to {host}:{port}.", host=host, port=port)
        ) from error


async def _pour(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    try:
        while chunk := await source.read(65536):
            sink.write(chunk)
            await sink.drain()
    finally:
        sink.close()
