"""/call and the bot's menu button, which open the console as a Telegram Mini App."""

import asyncio
import logging
import re
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from telegram import Bot, MenuButtonDefault, MenuButtonWebApp, WebAppInfo
from telegram.error import TelegramError

from localgem.app import App
from localgem.channels.telegram.pairing import Pairing
from localgem.errors import Problem
from localgem.formatting import MINUTE
from localgem.host import tailscale
from localgem.language import current, english, tr, tr_later
from localgem.markup import escape
from localgem.skill import Button, Context
from localgem.tasks import until_one_ends

if TYPE_CHECKING:
    from localgem.channels.web.access import Access

logger = logging.getLogger(__name__)

USUAL_PORT = 8765
RETRY = MINUTE
ORIGIN = re.compile(r"(https://[a-z0-9-]+(?:\.[a-z0-9-]+)+)(?::443|(:\d{1,5}))?/?")
# The Tailscale name that the owner approved, and the address that the menu button leads to.
APPROVED, MENU = "phone:tailscale", "phone:menu"

INVITATION = tr_later("""\
📞 Tap **Call** to talk with me, show me your camera, or approve a card. \
The menu button opens it too.

If you get no microphone there, open the second button in your browser. \
That link works once, within five minutes.""")
MEMBERS_INVITATION = tr_later("""\
📞 Tap **Call** to talk with me, show me your camera, or approve a card. \
If the computer's owner uses Tailscale, your phone must be in their network.

If you get no microphone there, open the second button in your browser. \
That link works once, within five minutes.""")
NO_WAY = tr_later("""\
To call me, your phone needs a private way to this computer. The shortest is Tailscale:

1. Install it on this computer and on your phone, from https://tailscale.com/download
2. Sign in to both with the same account.
3. Send /call again.

If you run an HTTPS proxy of your own, point it at port {port} of this computer, set \
`LOCALGEM_PUBLIC_URL` to its address, and restart me. \
At the computer, `localgem console` takes calls.""")
CARD = tr_later("""\
🔐 **Let your phone reach me through Tailscale**

While I run, devices in your Tailscale network can reach my console at {name}. \
It stays off the internet, and opens only from Telegram, to each person's own things. \
Your other Tailscale settings stay as they are, and `/call off` takes this back.

The computer's name goes into a public list of certificates, as for any HTTPS site.""")


class Phone:
    """Keeps the way from outside open while the owner wants one. Otherwise it loads nothing."""

    def __init__(self, app: App, bot: Bot) -> None:
        self._app, self._bot, self._preferences = app, bot, app.services.preferences
        self._settings = app.services.settings
        self._url = self._settings.get("LOCALGEM_PUBLIC_URL")
        self._access: Access | None = None
        self._keeping: asyncio.Task[None] | None = None
        self._changing = asyncio.Lock()
        core = app.controls.core
        core.command("call", "Talk with me aloud", urgent=True)(
            self._call if self._settings.is_owners else self._call_as_member
        )
        core.button(self.decide_on_tailscale)
        app.controls.adopt(core)
        if self._is_wanted or self._preferences.get(MENU):
            app.tasks.spawn(self._start())

    @property
    def _is_wanted(self) -> bool:
        return bool(self._url or self._preferences.get(APPROVED))

    async def _call(self, ctx: Context, argument: str) -> str:
        async with self._changing:
            if argument.lower() == "off":
                self._preferences.set(APPROVED, None)
                await self._reopen()
                if self._url:
                    return tr("I've signed every phone out. LOCALGEM_PUBLIC_URL still leads here.")
                return tr("Your phone can no longer reach me. /call turns that on again.")
            if not self._url and not tailscale.program():
                port = self._settings.console_port or USUAL_PORT
                ctx.say(tr(NO_WAY, port=port), links=["https://tailscale.com/download"])
            elif self._url or (name := await tailscale.name()) == self._preferences.get(APPROVED):
                await self._invite(ctx)
            else:
                buttons = [
                    Button(tr("Approve"), "decide_on_tailscale", (name, True), style="success"),
                    Button(tr("Deny"), "decide_on_tailscale", (name, False), style="danger"),
                ]
                ctx.say(tr(CARD, name=escape(name)), buttons=buttons)
        return ""

    async def _call_as_member(self, ctx: Context, argument: str) -> str:
        """By the way that the owner has opened, if any, to the member's own console."""
        from localgem.channels.web.listener import Listener

        owners = self._app.agents.owners_app
        listener = owners and owners.services.shared.get(Listener, owners)
        if not (listener and (access := listener.ways_in().get(self._app))):
            return tr("Calls need a way to the computer, which its owner opens by sending /call.")
        if argument.lower() == "off":
            listener.sign_out(self._app)
            return tr("I've signed your phone out.")
        ctx.say(tr(MEMBERS_INVITATION), buttons=_ways_to_call(access, ctx.conversation))
        return ""

    async def decide_on_tailscale(self, ctx: Context, name: str, approved: bool) -> str:
        async with self._changing:
            if not (ctx.tapped and ctx.tapped.buttons):
                return tr("This was already decided.")
            ending = tr("Approved.") if approved else tr("Denied. Nothing was changed.")
            ctx.amend(f"{ctx.tapped.text}\n\n**{ending}**")
            if approved:
                self._preferences.set(APPROVED, name)
                await self._close()
                await self._invite(ctx)
        return ending

    async def _invite(self, ctx: Context) -> None:
        if not self._access:
            await self._reopen()
        assert self._access is not None
        ctx.say(tr(INVITATION), buttons=_ways_to_call(self._access, ctx.conversation))
        await self._set_menu()

    async def _start(self) -> None:
        async with self._changing:
            try:
                await self._reopen()
            except Problem as problem:
                logger.warning("Your phone can't reach the console yet. %s", english(str(problem)))

    async def _close(self) -> None:
        if self._keeping:
            self._keeping.cancel()
            await asyncio.wait([self._keeping])

    async def _reopen(self) -> None:
        """Ends every session. Raises why the way, if it is wanted, is not open again."""
        await self._close()
        if self._is_wanted:
            opened = asyncio.Future[None]()
            self._keeping = self._app.tasks.spawn(self._keep_open(opened))
            await opened
        else:
            await self._set_menu()

    async def _keep_open(self, opened: asyncio.Future[None]) -> None:
        while True:
            try:
                await self._serve(opened)
            except Exception as error:  # noqa: BLE001 - /call tells the owner, whatever it was
                if not opened.done():
                    opened.set_exception(error)
            # Tailscale may start after LocalGem, or be restarted.
            await asyncio.sleep(RETRY)

    async def _serve(self, opened: asyncio.Future[None]) -> None:
        from localgem.channels.web.listener import Listener

        listener = self._app.services.shared.get(Listener, self._app)
        port, ends = self._settings.console_port, asyncio.Future[object]()
        async with AsyncExitStack() as stack:
            if self._url:
                origin = _origin(self._url)
                await stack.enter_async_context(listener.listening(port or USUAL_PORT))
            else:
                port = await stack.enter_async_context(listener.listening(port))
                serving = tailscale.serving(self._preferences.get(APPROVED), port)
                origin, ends = await stack.enter_async_context(serving)
            self._access = await stack.enter_async_context(listener.for_phone(origin))
            try:
                if not opened.done():
                    opened.set_result(None)
                await until_one_ends(asyncio.wait([ends]), self._keep_menu())
            finally:
                self._access = None

    async def _keep_menu(self) -> None:
        """Telegram may be out of reach at first, or the owner not yet paired."""
        while True:
            await self._set_menu()
            await asyncio.sleep(RETRY)

    async def _set_menu(self) -> None:
        owner = Pairing(self._app.services).owner
        wanted = [owner, self._access.origin, current()] if self._access else None
        if not owner or wanted == self._preferences.get(MENU):
            return
        call = self._access and MenuButtonWebApp(tr("Call"), WebAppInfo(f"{self._access.origin}/"))
        try:
            await self._bot.set_chat_menu_button(owner, call or MenuButtonDefault())
            self._preferences.set(MENU, wanted)
        except TelegramError as error:
            logger.info("The menu button was not set: %s", error)


def _ways_to_call(access: "Access", chat: str) -> list[Button]:
    address = f"{access.origin}/?{urlencode({'chat': chat})}"
    return [
        Button(tr("Call"), url=address, web_app=True),
        Button(tr("Open in a browser"), url=access.link(chat)),
    ]


def _origin(url: str) -> str:
    """With a path, the other pages of that site could read the console's."""
    if not (match := ORIGIN.fullmatch(url.lower())):
        raise Problem(
            tr(
                "LOCALGEM_PUBLIC_URL must be an HTTPS address with no path, such as "
                "https://gem.example.com or https://example.com:8443. Correct it, and restart me."
            )
        )
    return match[1] + (match[2] or "")
