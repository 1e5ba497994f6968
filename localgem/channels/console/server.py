"""The console's page, files and two sockets, for those whom the listener has let in."""

import json
import mimetypes
from html import escape
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

from sqlalchemy import select
from websockets.asyncio.server import ServerConnection
from websockets.http11 import Response

from localgem.app import App
from localgem.channels.console import call_summary
from localgem.channels.console.channel import Console
from localgem.channels.console.dashboard import Dashboard
from localgem.channels.console.live import LiveSocket
from localgem.channels.web.responses import refusal, response
from localgem.channels.web.wording import translated
from localgem.language import tr, tr_later
from localgem.store.tables import Outgoing

STATIC = {path.name: path for path in (Path(__file__).parent / "static").iterdir()}
# Not `mimetypes`: on Windows it reads the registry, where scripts are often plain text.
TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
BUSY = tr_later("A call is going on in another tab, or on another device.")
GONE = tr_later("The call ended while the connection was gone.")


class Server:
    def __init__(self, app: App, offline_chat: str) -> None:
        self.console = Console(app, offline_chat)
        self._live: LiveSocket | None = None
        app.channels.append(self.console)
        # A call that a crash cut off.
        app.turns.recover()
        call_summary.tell_chat(self.console)

    @property
    def in_call(self) -> bool:
        return self._live is not None and not self._live.running.done()

    def content(self, token: str, name: str) -> Response:
        with self.console.services.language.spoken():
            return self._content(token, name)

    async def attend(
        self, socket: ServerConnection, name: str, options: dict[str, str], chat: str
    ) -> None:
        with self.console.services.language.spoken():
            if name == "live":
                await self._join_call(socket, options, chat)
            else:
                await Dashboard(self.console, socket).run()

    def _content(self, token: str, name: str) -> Response:
        if not name:
            links = "".join(
                f'<a href="#{view}" data-heading="{escape(tr(command.heading))}" '
                f'data-search="{escape(tr(command.search))}">{tr(view.capitalize())}</a>'
                for view, command in self.console.views.items()
            )
            page = translated(STATIC["index.html"]).replace("{token}", token)
            page = page.replace("{views}", links)
            return response(HTTPStatus.OK, page.encode(), "text/html; charset=utf-8")
        if name in STATIC and STATIC[name].suffix in TYPES:
            static = STATIC[name]
            return response(HTTPStatus.OK, translated(static).encode(), TYPES[static.suffix])
        services = self.console.services
        file = services.db.first(select(Outgoing.file).filter_by(token=name.removeprefix("file/")))
        if not file or not (path := services.outbox.folder / file["stored"]).exists():
            return refusal(HTTPStatus.NOT_FOUND, tr("There is nothing here, or no longer."))
        # Always a download: opened as a page, an outsider's file would hold the token.
        disposition = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file['name'])}"}
        kind = mimetypes.guess_type(file["name"])[0] if file["kind"] == "photo" else None
        return response(
            HTTPStatus.OK, path.read_bytes(), kind or "application/octet-stream", **disposition
        )

    async def _join_call(
        self, socket: ServerConnection, options: dict[str, str], chat: str
    ) -> None:
        have = int(options["have"]) if options.get("have", "").isdecimal() else 0
        live = self._live
        is_its_caller = live and live.caller and live.caller == options.get("call")
        if have and not is_its_caller:
            return await socket.send(json.dumps({"ended": tr(GONE)}))
        if live and live.is_talking and not is_its_caller:
            return await socket.send(json.dumps({"ended": tr(BUSY)}))
        if not (live and have):
            if live:
                live.end(tr("A call was started somewhere else."))
            live = self._live = LiveSocket(self.console, options, chat, live)
        return await live.attend(socket, have)
