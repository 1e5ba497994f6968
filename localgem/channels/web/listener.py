"""The console's loopback ports. It is loaded only for someone who has been let in."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

from websockets.asyncio import server as sockets
from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from localgem.app import App
from localgem.channels.web.access import MOST_SOCKETS, Access, Session, same
from localgem.channels.web.responses import as_mini_app, refusal, response
from localgem.channels.web.wording import translated
from localgem.errors import Problem
from localgem.language import tr, tr_later
from localgem.store.tables import now
from localgem.tasks import until_one_ends

if TYPE_CHECKING:
    from localgem.channels.console.server import Server

HOST = "127.0.0.1"
SOCKETS = ("look", "live")
LARGEST_MESSAGE = 4 * 2**20
GLANCE = 0.5
SESSION_OVER = 4001
# All that a stranger is given.
ENTRANCE = {
    "/": ("enter.html", "text/html; charset=utf-8"),
    "/enter.js": ("enter.js", "text/javascript"),
}
NOT_LET_IN = tr_later(
    "This way in has expired or was already used. Send /call in Telegram for a new one."
)
OTHER_PAGE = "Only the console's own page may ask this."
TOO_MANY = tr_later("That was too many requests. Try again in a minute.")


@dataclass
class Port:
    server: sockets.Server
    users: int = 0


class Listener:
    """One for each application, because the computer and the phone may share a port."""

    def __init__(self, app: App) -> None:
        self._app, self._ports, self._binding = app, dict[int, Port](), asyncio.Lock()
        self._server: Server | None = None
        # In every local address and in no cookie, which all ports of this computer would share.
        self._token = ""
        # Works once. It is for starting a browser, whose command line other users can read.
        self._ticket = ""
        self.outside: Access | None = None
        # Each member's own way in, which lasts only as long as the owner's is open.
        self._members: dict[App, Access] = {}

    async def console(self, offline_chat: str = "") -> "Server":
        """From its first use on, the console is one of the application's channels."""
        if self._server is None:
            await asyncio.to_thread(import_module, "localgem.channels.console.server")
        from localgem.channels.console.server import Server
        from localgem.channels.terminal import ClosedTerminal

        if self._server is None:
            self._app.channels.append(ClosedTerminal(self._app))
            self._server = Server(self._app, offline_chat)
        return self._server

    @asynccontextmanager
    async def for_computer(self, port: int, token: str, ticket: str) -> AsyncIterator[int]:
        async with self.listening(port) as port:
            self._token, self._ticket = token, ticket
            try:
                yield port
            finally:
                self._token = self._ticket = ""

    @asynccontextmanager
    async def for_phone(self, origin: str) -> AsyncIterator[Access]:
        """Meanwhile, a proxy at that address may lead to any port that is `listening`."""
        self.outside = Access(self._app.services, origin)
        try:
            yield self.outside
        finally:
            self.outside = None
            self._members.clear()

    def ways_in(self) -> dict[App, Access]:
        """For each person, while the way from outside is open. A session belongs to just one."""
        if not self.outside:
            return {}
        apps = (app for app in self._app.agents.open.values() if app is not self._app)
        self._members = {
            app: self._members.get(app) or Access(app.services, self.outside.origin)
            for app in apps
            if app.services.household.me
        }
        return {self._app: self.outside, **self._members}

    def sign_out(self, member: App) -> None:
        self._members.pop(member, None)

    @asynccontextmanager
    async def listening(self, number: int) -> AsyncIterator[int]:
        async with self._binding:
            port = self._ports.get(number) or Port(await self._bind(number))
            number = next(iter(port.server.sockets)).getsockname()[1]
            self._ports[number], port.users = port, port.users + 1
        try:
            yield number
        finally:
            port.users -= 1
            if not port.users:
                self._ports.pop(number).server.close()
                # Browsers open spare connections that never speak, and would hold up the exit.
                patience = 2 if self._server and self._server.in_call else 0.2
                with suppress(TimeoutError):
                    await asyncio.wait_for(port.server.wait_closed(), patience)

    async def _bind(self, port: int) -> sockets.Server:
        taken = Problem(
            tr("Port {port} is taken or not allowed. Change LOCALGEM_CONSOLE_PORT.", port=port)
        )
        if port:
            # With `reuse_port`, this user's other LocalGem would get half of the requests.
            with suppress(OSError):
                (await asyncio.open_connection(HOST, port))[1].close()
                raise taken
        try:
            return await sockets.serve(
                self._connected,
                HOST,
                port,
                # `localgem console` keeps the port bound, so that nobody takes it in a handover.
                reuse_port=bool(port) and sys.platform == "linux",
                process_request=self._respond,
                compression=None,
                server_header=None,
                ping_interval=5,
                close_timeout=1,
                max_size=LARGEST_MESSAGE,
            )
        except OSError as error:
            raise taken from error

    async def _respond(self, socket: ServerConnection, request: Request) -> Response | None:
        """None lets a socket open."""
        (token, name, _), host = _parse(request), _header(request, "Host").lower()
        if self.outside and host in self.outside.hosts and not _is_local(socket, host):
            with self._app.services.language.spoken():
                answer = await self._respond_to_outside(self.outside, request)
            return answer and as_mini_app(answer)
        if not _is_local(socket, host):
            return refusal(HTTPStatus.FORBIDDEN, "This is not the console's address.")
        if same(token, self._ticket):
            self._ticket = ""
            return response(
                HTTPStatus.SEE_OTHER, b"", "text/plain", Location=f"/?token={self._token}"
            )
        if not same(token, self._token):
            advice = "Open the whole address that `localgem console` printed."
            advice += " A proxy must pass on the Host header." * bool(self.outside)
            return refusal(HTTPStatus.UNAUTHORIZED, advice)
        if not _is_from(request, f"http://{host}"):
            return refusal(HTTPStatus.FORBIDDEN, OTHER_PAGE)
        return await self._content(token, name)

    async def _respond_to_outside(self, access: Access, request: Request) -> Response | None:
        (token, name, options), path = _parse(request), request.path.partition("?")[0]
        if not _is_from(request, access.origin):
            return refusal(HTTPStatus.FORBIDDEN, OTHER_PAGE)
        if path in ENTRANCE:
            file, kind = ENTRANCE[path]
            content = await asyncio.to_thread(translated, Path(__file__).with_name(file))
            return response(HTTPStatus.OK, content.encode(), kind)
        if path == "/enter" and (session := self._enter(request, options.get("chat", ""))):
            cookie = {"Set-Cookie": session.set_cookie}
            return response(HTTPStatus.OK, f"/{session.token}/".encode(), "text/plain", **cookie)
        app, own, session = self._visitor(request)
        if not (own and session):
            # Counted after the checks, so that a stranger cannot lock the owner out.
            patient = access.failures.allows()
            status = HTTPStatus.UNAUTHORIZED if patient else HTTPStatus.TOO_MANY_REQUESTS
            return refusal(status, tr(NOT_LET_IN))
        if not session.requests.allows() or (name in SOCKETS and session.sockets >= MOST_SOCKETS):
            return refusal(HTTPStatus.TOO_MANY_REQUESTS, tr(TOO_MANY))
        if name == "link" and session.signed:
            return response(HTTPStatus.OK, own.link(session.chat).encode(), "text/plain")
        with app.tasks.entered():
            return await _listener_of(app)._content(token, name)

    def _enter(self, request: Request, chat: str) -> Session | None:
        once, signed = _header(request, "X-Once"), _header(request, "X-Init-Data")
        ways = self.ways_in().values()
        sessions = (way.enter_by_link(once) or way.enter_by_telegram(signed, chat) for way in ways)
        return next(filter(None, sessions), None)

    def _visitor(self, request: Request) -> tuple[App, Access | None, Session | None]:
        """Whose session a request from outside has. With none, it can only be the computer's."""
        for app, access in self.ways_in().items():
            if session := access.session(_parse(request)[0], _header(request, "Cookie")):
                return app, access, session
        return self._app, None, None

    async def _content(self, token: str, name: str) -> Response | None:
        server = await self.console()
        return None if name in SOCKETS else await asyncio.to_thread(server.content, token, name)

    async def _connected(self, socket: ServerConnection) -> None:
        assert socket.request is not None
        token, name, options = _parse(socket.request)
        app, access, session = self._visitor(socket.request)

        def is_welcome() -> bool:
            if not (access and session):
                return same(token, self._token)
            holds = access is self.ways_in().get(app) and access.holds(session)
            if holds and name == "live":
                session.renewed = now()
            return holds

        if not is_welcome():
            return
        if session:
            session.sockets += 1
        try:
            with suppress(ConnectionClosed), app.tasks.entered():
                server = await _listener_of(app).console()
                attending = server.attend(socket, name, options, session.chat if session else "")
                await until_one_ends(attending, _show_out(socket, is_welcome, session))
        finally:
            if session:
                session.sockets -= 1


def _listener_of(app: App) -> Listener:
    """A member's has no port. It only holds their console."""
    return app.services.shared.get(Listener, app)


async def _show_out(
    socket: ServerConnection, is_welcome: Callable[[], bool], session: Session | None
) -> None:
    while is_welcome():
        await asyncio.sleep(GLANCE)
    await socket.close(SESSION_OVER if session else CloseCode.GOING_AWAY)


def _is_local(socket: ServerConnection, host: str) -> bool:
    port = socket.local_address[1]
    return host in (f"{HOST}:{port}", f"localhost:{port}")


def _is_from(request: Request, origin: str) -> bool:
    """A browser names the origin of every socket, and of whatever another site's script asks."""
    named = _header(request, "Origin")
    return named == origin or not (named or _parse(request)[1] in SOCKETS)


def _header(request: Request, name: str) -> str:
    return "; ".join(request.headers.get_all(name))


def _parse(request: Request) -> tuple[str, str, dict[str, str]]:
    """The page is `/?token=T` or `/T/`, and all that it loads is `/T/name`."""
    path, _, query = request.path.partition("?")
    options = dict(parse_qsl(query))
    token, _, name = path.removeprefix("/").partition("/")
    return token or options.get("token", ""), name, options
