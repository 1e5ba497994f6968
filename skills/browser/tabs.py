"""One task's tabs: which is in front, what interrupts it, and getting it back after a crash."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from typing import Any, TypeVar

from playwright.async_api import (
    BrowserContext,
    CDPSession,
    Dialog,
    Download,
    Error,
    FileChooser,
    Frame,
    Page,
)

from localgem.kit.addresses import place_of
from localgem.kit.browsers import DEADLINE, HEIGHT, WIDTH, Running
from localgem.kit.chromium import briefly
from localgem.kit.computer.surface import Halt
from localgem.kit.formatting import shorten
from localgem.kit.language import tr
from localgem.skill import Problem

from .deletions import REQUEST, Deletions
from .elements import SCRIPT, ask, ask_each
from .fence import Fence
from .traffic import Traffic

T = TypeVar("T")
Lending = Callable[[], AbstractAsyncContextManager[tuple[Running, BrowserContext]]]

SIGN_OF_LIFE = 3
LONGEST_SETTLING = 3
# For a page that is blank, or shows that it is loading.
LONGEST_DRAWING = 15
MOST_RESTARTS = 3
MOST_TABS = 12


class Tabs:
    def __init__(
        self, lend: Lending, fence: Fence, on_download: Callable[[Download], None]
    ) -> None:
        self._lend, self.fence, self._on_download = lend, fence, on_download
        self._stack = AsyncExitStack()
        # The last is in front, so that closing a popup brings back its opener.
        self._order: list[Page] = []
        self._sessions: dict[Page, CDPSession] = {}
        self._dialog_opened = asyncio.Event()
        self._working: set[asyncio.Task[Any]] = set()
        self._restarts, self._last_url = 0, ""
        self.dialog: Dialog | None = None
        self.chooser: FileChooser | None = None
        self.frames_in_view: list[Frame] = []
        self.news: list[str] = []
        self.deletions = Deletions()

    @property
    def page(self) -> Page:
        if not self._order:
            raise Error("The last tab was closed.")
        return self._order[-1]

    @property
    def pages(self) -> list[Page]:
        return [page for page in self.context.pages if page in self._order]

    async def open(self) -> None:
        self._running, self.context = await self._stack.enter_async_context(self._lend())
        self.traffic = Traffic(self._running.guard)
        # Pushed first, so that it stays up until the tabs are gone.
        self._stack.push_async_callback(self.fence.take_down)
        self._stack.push_async_callback(self._close_tabs)
        listeners: dict[str, Any] = {
            "page": self._adopt,
            "dialog": self._meet_dialog,
            "request": self.traffic.started,
            "requestfinished": self.traffic.ended,
            "requestfailed": self.traffic.ended,
        }
        for event, listener in listeners.items():
            self.context.on(event, listener)  # type: ignore[call-overload]
            self._stack.callback(self.context.remove_listener, event, listener)
        async with asyncio.timeout(DEADLINE):
            script = await self.context.add_init_script(SCRIPT)
            self._stack.push_async_callback(briefly, lambda: script.__aexit__(None, None, None))
            await self.context.new_page()
            await self.fence.put_up(self._running.browser, await self.session())

    async def aclose(self) -> None:
        for task in self._working:
            task.cancel()
        await self._stack.aclose()

    async def session(self) -> CDPSession:
        page = self.page
        if page not in self._sessions:
            self._sessions[page] = session = await self.context.new_cdp_session(page)
            session.on("Page.windowOpen", lambda _: self.traffic.expect(True))
            session.on("Page.frameNavigated", lambda event: self._navigated(page, event))
            await session.send("Page.enable")
            # A popup picks its own size, and positions assume ours.
            await page.set_viewport_size({"width": WIDTH, "height": HEIGHT})
        return self._sessions[page]

    async def switch(self, page: Page) -> None:
        self._order.remove(page)
        self._order.append(page)
        await page.bring_to_front()

    async def settle(self) -> None:
        """Wait until the page has stopped answering the last input, or has had its time."""
        await self.traffic.wait_while(lambda: self.traffic.navigating)
        until = time.monotonic() + LONGEST_DRAWING
        while await self._quieten():
            if time.monotonic() > until:
                with suppress(Error):
                    await ask(self.page.main_frame, "stopWaiting")
                return
            await asyncio.sleep(0.1)

    async def _quieten(self) -> bool:
        """Says whether the page has yet to draw itself."""
        traffic, until = self.traffic, time.monotonic() + LONGEST_SETTLING
        while True:
            if traffic.navigating:
                await traffic.wait_while(lambda: traffic.navigating)
                until = time.monotonic() + LONGEST_SETTLING
            await traffic.wait_while(lambda: traffic.busy, until)
            page, begun = self.page, traffic.begun
            inner = [f for f in self.frames_in_view if f.page is page and f.parent_frame]
            left, calm, drawing = max(0, until - time.monotonic()), False, False
            # A navigation cuts the question short, and then it is put again.
            with suppress(Error):
                await self.session()
                drawing, *_ = await ask_each([page.main_frame, *inner], "settle", left * 1000)
                calm = page is self.page and begun == traffic.begun and not traffic.busy
            if (calm or not left) and not traffic.navigating:
                return drawing

    async def attempt(self, work: Coroutine[Any, Any, T]) -> T | None:
        """Run it within the deadline. None means that a dialog is in the way."""
        task, dialog = self._spawn(work), asyncio.create_task(self._dialog_opened.wait())
        try:
            either = asyncio.FIRST_COMPLETED
            while not (await asyncio.wait([task, dialog], timeout=DEADLINE, return_when=either))[0]:
                if not self.fence.asking.locked():
                    raise TimeoutError
                # The owner's time is not the page's.
                async with self.fence.asking:
                    pass
            if self.fence.halt:
                raise self.fence.halt
            return task.result() if task.done() else None
        except (Error, TimeoutError) as error:
            task.cancel()
            raise await self._recover(error) from None
        finally:
            dialog.cancel()

    def take_dialog(self) -> Dialog:
        if self.dialog is None:
            raise Problem(tr("No dialog is open."))
        dialog, self.dialog = self.dialog, None
        self._dialog_opened.clear()
        # What the dialog held up must not carry on by itself, unseen.
        for task in self._working:
            task.cancel()
        return dialog

    async def _recover(self, error: Exception) -> Problem:
        if await _in_time(self._stop_and_ping(isinstance(error, TimeoutError))):
            if isinstance(error, TimeoutError):
                return Problem(
                    tr(
                        "The page took more than {deadline} s, so I stopped its loading.",
                        deadline=DEADLINE,
                    )
                )
            return Problem(
                tr("The browser refused that: {error}", error=str(error).splitlines()[0])
            )
        self._restarts += 1
        if self._restarts > MOST_RESTARTS:
            return Halt(tr("The browser keeps crashing or hanging on this page. Try another site."))
        self.dialog = self.chooser = None
        self._dialog_opened.clear()
        url = self._last_url
        # A new tab keeps the task's cookies, which a new browser cannot.
        if not await _in_time(self._replace_tabs()):
            self._running.broken = True
            await self.aclose()
            await self.open()
        if url:
            await _in_time(self.page.goto(url, wait_until="commit"), DEADLINE)
            await _in_time(self.settle(), DEADLINE)
        return Problem(
            tr(
                "The page crashed, hung or was closed, and I have opened it again. What was typed "
                "is lost. Check whether the last step took effect before you repeat it."
            )
        )

    async def _stop_and_ping(self, stop: bool) -> None:
        if stop:
            await (await self.session()).send("Page.stopLoading")
        await self.page.wait_for_function("true")

    async def _replace_tabs(self) -> None:
        await self._close_tabs()
        await self.context.new_page()

    async def _close_tabs(self) -> None:
        pages, self._order = self._order, []
        await asyncio.gather(*(briefly(page.close) for page in pages))

    def _adopt(self, page: Page) -> None:
        self.traffic.expect(False)
        if len(self._order) >= MOST_TABS:
            self.news.append("A new tab was closed, because too many are open.")
            self._spawn(briefly(page.close))
            return
        if self._order:
            self.news.append("A new tab opened, and is now in front.")
        self._order.append(page)
        page.set_default_timeout(5000)
        page.set_default_navigation_timeout(0)
        page.on("close", self._drop)
        page.on("crash", lambda _: self._crashed(page))
        page.on("download", self._on_download)
        page.on("download", lambda _: self.traffic.download_began())
        page.on("filechooser", self._meet_chooser)

    def _drop(self, page: Page) -> None:
        self.traffic.arrived(page)
        if page in self._order:
            self._order.remove(page)
            self.news.append("A tab closed.")

    def _crashed(self, page: Page) -> None:
        self._drop(page)
        self._spawn(briefly(page.close))

    def _navigated(self, page: Page, event: dict[str, Any]) -> None:
        if "parentId" not in event["frame"]:
            self.traffic.arrived(page)
            if event["frame"]["url"].startswith("http"):
                self._last_url = event["frame"]["url"]

    async def _meet_dialog(self, dialog: Dialog) -> None:
        if dialog.type == "confirm" and dialog.message.startswith(REQUEST):
            agreed = await self._clear_deletion(dialog.message.removeprefix(REQUEST))
            await briefly(dialog.accept if agreed else dialog.dismiss)
            return
        if dialog.type in ("confirm", "prompt"):
            self.dialog = dialog
            self._dialog_opened.set()
            return
        if dialog.type == "alert":
            self.news.append(f"The page showed an alert: {shorten(dialog.message, 500)}")
        await briefly(dialog.accept)

    async def _clear_deletion(self, url: str) -> bool:
        fence = self.fence
        async with fence.asking:
            if not (caution := self.deletions.of_request(url)):
                return True
            if fence.halt or not fence.owner:
                return False
            try:
                what = tr("Delete on {site}", site=place_of(self._last_url))
                if not await fence.owner.agrees(what, [fence.secrets.scrub(caution)], None):
                    raise Halt(tr("The owner said no to the deletion, so it was not sent."))
            except Halt as halt:
                fence.halt = halt
            self.deletions.agreed = not fence.halt
            return self.deletions.agreed

    def _meet_chooser(self, chooser: FileChooser) -> None:
        self.chooser = chooser
        self.news.append("A file chooser opened. Answer it with upload_file.")

    def _spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._working.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._working.discard(task)
        if not task.cancelled():
            task.exception()


async def _in_time(work: Awaitable[object], seconds: float = SIGN_OF_LIFE) -> bool:
    with suppress(Error, TimeoutError):
        await asyncio.wait_for(work, seconds)
        return True
    return False
