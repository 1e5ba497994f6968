"""The page's end of Live: its microphone and frames go to a call, or wait for the wake phrase.

A call outlasts its socket. Each side counts what it got, and is sent the rest after a drop.
"""

import asyncio
import json
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress

from websockets.asyncio.server import ServerConnection, broadcast
from websockets.frames import CloseCode

from localgem.channels.console.call import LiveCall, Options
from localgem.channels.console.channel import LIVE, Console
from localgem.channels.console.wake import Spotter
from localgem.errors import Problem, explain
from localgem.formatting import MINUTE
from localgem.language import tr
from localgem.store.tables import Json
from localgem.tasks import until_one_ends

# The first byte of each binary message from the page.
AUDIO, SCREEN, CAMERA = b"a", b"s", b"c"
# A beat is a second. A frame that took more beats than this may be of what is no longer shared.
BEAT, STALE = 1, 3
# How long a call waits for its page, and how many messages it keeps for it.
LONGEST_AWAY, MOST_KEPT = MINUTE, 3000
# Any other way that a socket closes is the network's doing. With None, this side is closing it.
HUNG_UP = (None, CloseCode.NORMAL_CLOSURE, CloseCode.GOING_AWAY, CloseCode.NO_STATUS_RCVD, 4001)


class LiveSocket:
    def __init__(
        self, console: Console, chosen: Mapping[str, str], chat: str, earlier: "LiveSocket | None"
    ) -> None:
        self.caller, self._console = chosen.get("call"), console
        self._options = Options(chat or console.main_chat, "faces" in chosen)
        self._call = None if "wake" in chosen else LiveCall(console, self._send, self._options)
        self._spotter: Spotter | None = None
        self._woken, self._hung_up = asyncio.Event(), asyncio.Event()
        self._socket: ServerConnection | None = None
        self._left_at = time.monotonic()
        # The messages that the page may not have yet, each with its number.
        self._kept = deque[tuple[int, str | bytes]](maxlen=MOST_KEPT)
        self._sent = self._got = self._beats = 0
        self._echoed: int | None = None
        self.running: asyncio.Task[None] = console.app.tasks.spawn(self._run(earlier))

    @property
    def is_talking(self) -> bool:
        """As opposed to over, cut off from its page, or only waiting for the wake phrase."""
        there = self._socket is not None and self._socket.close_code is None
        return there and bool(self._call) and not self.running.done()

    def end(self, why: str) -> None:
        self._send({"ended": why})
        self._hung_up.set()

    async def attend(self, socket: ServerConnection, have: int) -> None:
        """Serve the page, which has that many of this call's messages already."""
        self._socket = socket
        missed = [message for number, message in self._kept if number >= have]
        self._beat(self._sent - len(missed))
        for message in missed:
            broadcast([socket], message)
        try:
            await until_one_ends(self._listen(socket), asyncio.wait([self.running]))
        finally:
            if socket is self._socket:
                self._socket, self._left_at = None, time.monotonic()
                self._choose("")
                if socket.close_code in HUNG_UP:
                    self._hung_up.set()
                    await asyncio.wait([self.running])

    async def _run(self, earlier: "LiveSocket | None") -> None:
        if earlier:
            # It may still be saying goodbye to Gemini.
            await asyncio.wait([earlier.running])
        self._console.clear(LIVE)
        await until_one_ends(self._take_calls(), self._keep_beating(), self._hung_up.wait())

    async def _keep_beating(self) -> None:
        while self._socket or time.monotonic() - self._left_at < LONGEST_AWAY:
            await asyncio.sleep(BEAT)
            self._beat(self._sent)
        self.end(tr("The call ended, because the connection was gone for a minute."))

    def _beat(self, sent: int) -> None:
        self._beats += 1
        beat = {"beat": self._beats, "sent": sent, "got": self._got}
        broadcast(filter(None, [self._socket]), json.dumps(beat))

    async def _take_calls(self) -> None:
        try:
            if not self._console.services.settings.gemini_key:
                raise Problem(tr("Live needs a Gemini key. Run `localgem setup`, then restart."))
            if self._call:
                self.end(await self._call.run())
                return
            self._spotter = await asyncio.to_thread(Spotter, self._console.services.settings)
            while True:
                self._woken.clear()
                self._send({"state": "waiting", "phrase": self._spotter.phrase})
                await self._woken.wait()
                assert self._call is not None
                await self._call.run()
                self._call = None
        except Exception as error:  # noqa: BLE001 - the owner is told, whatever it was
            self.end(explain(error))

    async def _listen(self, socket: ServerConnection) -> None:
        async for message in socket:
            if socket is not self._socket:
                return
            if isinstance(message, str):
                with suppress(ValueError, TypeError):
                    self._obey(json.loads(message))
                continue
            kind, content = message[:1], message[1:]
            self._got += kind == AUDIO
            if self._call and kind == AUDIO:
                self._call.session.speak(content)
            elif self._spotter and kind == AUDIO:
                await self._spot(self._spotter, content)
            elif self._echoed is not None and self._beats - self._echoed > STALE:
                self._send({"frame": True})
            elif self._call and kind in (SCREEN, CAMERA):
                self._call.see(content, camera=kind == CAMERA)

    def _obey(self, request: object) -> None:
        match request:
            case {"beat": int(beat), "sent": int(have)}:
                self._echoed = beat
                while self._kept and self._kept[0][0] < have:
                    self._kept.popleft()
            case {"source": str(source), "remarks": bool(remarks), "muted": bool(muted)}:
                self._options.remarks = remarks
                self._choose(source)
                if self._call:
                    self._call.session.muted = muted

    def _choose(self, source: str) -> None:
        if self._call and source != self._options.source:
            self._call.session.show(None)
        self._options.source = source

    async def _spot(self, spotter: Spotter, pcm: bytes) -> None:
        if await asyncio.to_thread(spotter.hears, pcm):
            # Made here, so that the very next piece of audio already has a call to wait on.
            self._call = LiveCall(self._console, self._send, self._options)
            while spotter.latest:
                self._call.session.speak(spotter.latest.popleft())
            self._woken.set()

    def _send(self, message: Json | bytes) -> None:
        encoded = message if isinstance(message, bytes) else json.dumps(message)
        self._kept.append((self._sent, encoded))
        self._sent += 1
        # `broadcast` never waits, so a slow page cannot hold up the call.
        broadcast(filter(None, [self._socket]), encoded)
