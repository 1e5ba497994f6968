"""The proxy that a skill's programs see. It reads each request, HTTPS too, for the broker.

Its certificates come from an authority that lives in memory, and that only the sandbox trusts.
"""

import asyncio
import json
import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import h11
import trustme

from localgem.kit.confined import Stop
from localgem.kit.formatting import shorten, size
from localgem.kit.language import english, tr
from localgem.kit.web import Page
from localgem.skill import Context, Problem

from .access import LOCAL
from .broker import LARGEST_BODY, Broker
from .outgoing import NOT_PASSED_ON, Request

AT_ONCE = 16
TRUSTING = "SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO"
# Node ignores proxy settings, so its connections are led here instead.
FOR_NODE = """\
const { prototype } = require("net").Socket, { connect } = prototype, [plain, tls, hosts] = %s;
prototype.connect = function (...given) {
  const [to, then] = Array.isArray(given[0]) ? given[0] : given;
  const inside = !to.host || /^(localhost|127\\.0\\.0\\.1|::1)$/.test(to.host);
  if (to.path || (inside && !hosts.includes(`${to.host}:${to.port}`))) return connect.apply(this, given);
  return connect.call(this, { ...to, host: "127.0.0.1", port: this.encrypted ? tls : plain }, then);
};
"""  # noqa: E501


class _Authority:
    def __init__(self) -> None:
        self._authority = trustme.CA(organization_name="LocalGem")
        self.certificate = self._authority.cert_pem.bytes()
        self.posing_as = lru_cache(64)(self._posing_as)

    def _posing_as(self, host: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._authority.issue_cert(host).configure_cert(context)
        return context


class Proxy:
    """For one run. Making the first blocks: use a thread."""

    def __init__(self, ctx: Context, broker: Broker) -> None:
        self._broker, self._authority = broker, ctx.shared(_Authority)
        self._serving: set[asyncio.Task[None]] = set()
        self._room, self._stops = asyncio.Semaphore(AT_ONCE), asyncio.Queue[Stop]()
        # A program may give up while the owner reads its card. The request still stands.
        self._unclaimed: list[tuple[Request, asyncio.Task[Page]]] = []

    @property
    def waited(self) -> float:
        return self._broker.waited

    def prepare(self, folder: Path, ports: Sequence[int]) -> dict[str, str]:
        declared, authority = self._broker.declared, folder / "authority.pem"
        authority.write_bytes(self._authority.certificate)
        (folder / "node.cjs").write_text(FOR_NODE % json.dumps([*ports, declared.hosts]))
        (folder / "wgetrc").write_text(f"ca_certificate={authority}\n")
        own = "" if any(map(LOCAL.fullmatch, declared.hosts)) else "localhost,127.0.0.1"
        proxies = dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{ports[0]}")
        proxies["no_proxy"] = own
        return {
            **self._broker.placeholders,
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            **dict.fromkeys(TRUSTING.split(), str(authority)),
            "NODE_OPTIONS": f"--require {json.dumps(str(folder / 'node.cjs'))}",
            "WGETRC": str(folder / "wgetrc"),
        }

    async def serve(self, plain: socket.socket, secure: socket.socket) -> None:
        by_name = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        by_name.sni_callback = self._choose_certificate
        servers = [
            await asyncio.start_server(self._accept, sock=listener, ssl=context)
            for listener, context in ((plain, None), (secure, by_name))
        ]
        try:
            raise await self._stops.get()
        finally:
            for server in servers:
                server.close()
            for task in self._serving:
                task.cancel()
            await asyncio.gather(*self._serving, return_exceptions=True)

    async def settle(self) -> None:
        """After the run: see through the requests that their programs did not wait for."""
        for request, sending in self._unclaimed:
            try:
                page = await sending
                ending = (
                    f"was answered with {page.status}: {page.body[:3000].decode(errors='ignore')}"
                )
            except (Problem, Stop) as error:
                ending = f"failed: {error}"
            self._broker.notes.append(
                f"The command stopped waiting, but its request went on. "
                f"{english(request.title)} {ending}"
            )

    async def close(self) -> None:
        for _, sending in self._unclaimed:
            sending.cancel()
        await asyncio.gather(*(task for _, task in self._unclaimed), return_exceptions=True)

    def _choose_certificate(
        self, connection: ssl.SSLObject | ssl.SSLSocket, host: str | None, _: object
    ) -> None:
        with suppress(ValueError):
            connection.context = self._authority.posing_as(host or "localhost")

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._serving) >= 8 * AT_ONCE:
            writer.close()
            return
        task = asyncio.create_task(self._serve(reader, writer))
        self._serving.add(task)
        task.add_done_callback(self._serving.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """One request, and then the connection is closed."""
        http = h11.Connection(h11.SERVER)
        with suppress(OSError, EOFError, ValueError, h11.ProtocolError):
            async with self._room:
                try:
                    head, body = await _receive(http, reader, writer)
                    if head.method == b"CONNECT":
                        host, _, port = head.target.decode().lower().rpartition(":")
                        self._broker.admit(host, int(port))
                        writer.write(http.send(h11.Response(status_code=200, headers=[])))
                        if port != "80":
                            await writer.start_tls(self._authority.posing_as(host))
                        http = h11.Connection(h11.SERVER)
                        head, body = await _receive(http, reader, writer)
                    secure = writer.get_extra_info("ssl_object") is not None
                    page = await self._answer(_as_request(head, body, secure), reader)
                    status, headers, body = page.status, dict(page.headers), page.body
                    body = b"" if head.method == b"HEAD" else body
                except Problem as problem:
                    self._broker.notes.append(shorten(english(str(problem)), 300))
                    status, headers, body = 403, {}, f"LocalGem: {problem}\n".encode()
                except Stop as stop:
                    self._stops.put_nowait(stop)
                    await reader.read()
                    return
                sent = [
                    (n.encode(), v.encode())
                    for n, v in headers.items()
                    if not NOT_PASSED_ON.fullmatch(n)
                ]
                sent += [(b"content-length", b"%d" % len(body)), (b"connection", b"close")]
                writer.write(http.send(h11.Response(status_code=status, headers=sent)) + body)
                await writer.drain()

    async def _answer(self, request: Request, reader: asyncio.StreamReader) -> Page:
        """A program that tries again gets the answer to its first try, so nothing is done twice."""
        if earlier := next((pair for pair in self._unclaimed if pair[0] == request), None):
            self._unclaimed.remove(earlier)
        sending = earlier[1] if earlier else asyncio.create_task(self._broker.send(request))
        leaving = asyncio.create_task(_until_closed(reader))
        try:
            await asyncio.wait([sending, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            if not sending.done():
                if self._broker.is_asking or request.changes:
                    self._unclaimed.append((request, sending))
                else:
                    sending.cancel()
        if not sending.done():
            raise EOFError
        return sending.result()


async def _until_closed(reader: asyncio.StreamReader) -> None:
    with suppress(OSError):
        while await reader.read(1 << 16):
            pass


async def _receive(
    http: h11.Connection, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> tuple[h11.Request, bytes]:
    head, body = None, bytearray()
    while True:
        event = http.next_event()
        if event is h11.NEED_DATA:
            if http.they_are_waiting_for_100_continue:
                writer.write(http.send(h11.InformationalResponse(status_code=100, headers=[])))
            http.receive_data(await reader.read(1 << 16))
        elif isinstance(event, h11.Request):
            head = event
        elif isinstance(event, h11.Data):
            body += event.data
            if len(body) > LARGEST_BODY:
                raise Problem(tr("A request can hold {size} at most.", size=size(LARGEST_BODY)))
        elif head and isinstance(event, h11.EndOfMessage):
            return head, bytes(body)
        else:
            raise EOFError


def _as_request(head: h11.Request, body: bytes, secure: bool) -> Request:
    headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
    url = head.target.decode()
    if url.startswith("/"):
        url = f"{'https' if secure else 'http'}://{headers.get('host', '')}{url}"
    return Request.of(head.method.decode(), url, headers, body)
