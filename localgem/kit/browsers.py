"""The running browsers: each starts on first use and closes when idle."""

import asyncio
import json
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from localgem.kit.browser_proxy import Guard
from localgem.kit.chromium import briefly, open_browser
from localgem.kit.formatting import MINUTE
from localgem.language import tr
from localgem.skill import Context, Problem, now

if TYPE_CHECKING:
    from playwright.async_api import Browser, BrowserContext

WIDTH, HEIGHT = 1280, 800
DEADLINE = 30
IDLE = 5 * MINUTE
MOST_TASKS = 3
# A service worker could answer a navigation where the fence does not see it.
_OPTIONS: dict[str, Any] = {
    "viewport": {"width": WIDTH, "height": HEIGHT},
    "service_workers": "block",
}


@dataclass
class Running:
    stack: AsyncExitStack
    guard: Guard
    context: "BrowserContext"
    users: int = 0
    used_at: float = field(default_factory=now)
    broken: bool = False

    @property
    def browser(self) -> "Browser":
        assert self.context.browser
        return self.context.browser

    async def blank_profile(self) -> "BrowserContext":
        try:
            async with asyncio.timeout(DEADLINE):
                return await self.browser.new_context(proxy={"server": self.guard.url}, **_OPTIONS)
        except TimeoutError as error:
            self.broken = True
            raise Problem(
                tr("The browser had hung. Try again, and it will be restarted.")
            ) from error


class Holder(Protocol):
    async def aclose(self) -> None: ...


@dataclass(frozen=True)
class Parked:
    """A finished task's tabs, which keep their profile until something else needs the room."""

    holder: Holder
    signed_in: bool
    at: float = field(default_factory=now)


class Browsers:
    def __init__(self, ctx: Context) -> None:
        self._settings, self._network = ctx.settings, ctx.network
        self._profile = ctx.settings.home / "browser"
        # Keyed by whether it is signed in, and whether it is visible.
        self._running: dict[tuple[bool, bool], Running] = {}
        self._changing, self._profile_free = asyncio.Lock(), asyncio.Lock()
        self._room = asyncio.Semaphore(MOST_TASKS)
        self._parked: dict[str, Parked] = {}
        self._waiting = Counter[bool]()
        # The signed-in profile's HTTP logins by origin, which Chromium forgets as it closes.
        self.http_logins: dict[str, tuple[str, str]] = {}

    @asynccontextmanager
    async def lend(
        self, signed_in: bool, visible: bool
    ) -> AsyncIterator[tuple[Running, "BrowserContext"]]:
        """The signed-in profile serves one task at a time. A blank one is new for each task."""
        async with AsyncExitStack() as stack:
            room = self._profile_free if signed_in else self._room
            self._waiting[signed_in] += 1
            try:
                rivals = [name for name, one in self._parked.items() if one.signed_in == signed_in]
                if room.locked() and rivals:
                    await self._evict(rivals[0])
                await stack.enter_async_context(room)
            finally:
                self._waiting[signed_in] -= 1
            running = await self._start(signed_in, visible)
            stack.callback(self._release, running)
            if signed_in:
                context = running.context
                stack.push_async_callback(briefly, lambda: self._keep_cookies(context))
            else:
                context = await running.blank_profile()
                stack.push_async_callback(briefly, context.close)
            yield running, context

    async def park(self, conversation: str, holder: Holder, signed_in: bool) -> None:
        """Keep a task's tabs for a follow-up in that chat, unless another task is waiting."""
        await self._evict(conversation)
        if signed_in and (running := self._running.get((True, False))):
            await briefly(lambda: self._keep_cookies(running.context))
        if self._waiting[signed_in] or conversation in self._parked:
            await holder.aclose()
        else:
            self._parked[conversation] = Parked(holder, signed_in)

    def unpark(self, conversation: str) -> Holder | None:
        parked = self._parked.pop(conversation, None)
        return parked.holder if parked else None

    async def close_idle(self) -> None:
        for conversation, parked in list(self._parked.items()):
            if parked.at + IDLE < now() and self._parked.get(conversation) is parked:
                await self._evict(conversation)
                if running := self._running.get((parked.signed_in, False)):
                    running.used_at = parked.at
        async with self._changing:
            for key, running in list(self._running.items()):
                if not running.users and running.used_at + IDLE < now():
                    await self._stop(key)

    async def close(self) -> None:
        await asyncio.gather(*map(self._evict, list(self._parked)))
        await asyncio.gather(*map(self._stop, list(self._running)))

    async def _evict(self, conversation: str) -> None:
        if holder := self.unpark(conversation):
            await holder.aclose()

    async def _start(self, signed_in: bool, visible: bool) -> Running:
        key = (signed_in, visible)
        async with self._changing:
            if signed_in:
                await self._stop((True, not visible))
            running = self._running.get(key)
            if running is None or running.broken or not running.browser.is_connected():
                await self._stop(key)
                stack, guard = AsyncExitStack(), Guard(self._network)
                profile = self._profile if signed_in else None
                opening = open_browser(
                    self._settings, guard, profile=profile, visible=visible, **_OPTIONS
                )
                context = await stack.enter_async_context(opening)
                running = self._running[key] = Running(stack, guard, context)
                if signed_in:
                    with suppress(OSError, ValueError):
                        await self._restore_cookies(context)
            running.users += 1
            return running

    def _release(self, running: Running) -> None:
        running.users, running.used_at = running.users - 1, now()

    async def _stop(self, key: tuple[bool, bool]) -> None:
        if running := self._running.pop(key, None):
            await running.stack.aclose()

    @property
    def _cookies(self) -> Path:
        return self._profile / "session-cookies.json"

    async def _keep_cookies(self, context: "BrowserContext") -> None:
        """Chromium drops some when it closes, and writes the rest only now and then."""
        cookies = await context.cookies()
        self._cookies.touch(mode=0o600)
        self._cookies.write_text(json.dumps(cookies), encoding="utf-8")

    async def _restore_cookies(self, context: "BrowserContext") -> None:
        key = itemgetter("name", "domain", "path")
        present, kept = (
            set(map(key, await context.cookies())),
            json.loads(self._cookies.read_bytes()),
        )
        await context.add_cookies([cookie for cookie in kept if key(cookie) not in present])
