"""Which of a tab's requests are worth waiting for."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from playwright.async_api import Error, Page, Request

from localgem.kit.browser_proxy import Guard
from localgem.kit.language import tr

AWAITED = ("document", "xhr", "fetch", "script", "stylesheet")


class Traffic:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._open: set[Request] = set()
        self._background: set[str] = set()
        self._changed = asyncio.Event()
        self._downloading = False
        self.begun = 0
        # The requests since the last input that may have changed something.
        self.posts: list[Request] = []
        # Why the last page did not load.
        self.failure = ""
        # A new tab or a download is announced some time before Playwright hands it over.
        self._expecting = False

    def mark(self) -> None:
        """Before an input. What is open now is a long poll or a stream, and so are its repeats."""
        self._background = set(map(_endpoint, self._open))
        self.failure, self._expecting, self._downloading = "", False, False
        self.posts = []

    @property
    def busy(self) -> bool:
        awaited = (_endpoint(request) not in self._background for request in self._open)
        return self._expecting or any(awaited)

    @property
    def navigating(self) -> bool:
        return any(map(_is_page, self._open))

    async def wait_while(self, condition: Callable[[], bool], until: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(until and until - time.monotonic()):
                while condition():
                    self._changed.clear()
                    await self._changed.wait()

    def expect(self, something: bool) -> None:
        self._expecting = something
        self._changed.set()

    def download_began(self) -> None:
        self._downloading = True
        self.expect(False)

    def started(self, request: Request) -> None:
        if request.resource_type in AWAITED:
            self._open.add(request)
            if request.method not in ("GET", "HEAD", "OPTIONS"):
                self.posts.append(request)
            self.begun += _endpoint(request) not in self._background

    def ended(self, request: Request) -> None:
        self._open.discard(request)
        self._changed.set()
        if not (request.failure and _is_page(request)):
            return
        if "ABORTED" in request.failure:
            # So ends a navigation that was answered with a file.
            self._expecting = bool(request.existing_response) and not self._downloading
        elif "INVALID_AUTH_CREDENTIALS" in request.failure:
            self.failure = tr("This site wants a user name and password, and was not given them.")
        else:
            host = urlsplit(request.url).hostname or ""
            refusal = self._guard.refusals.get(host) if "SOCKS" in request.failure else ""
            self.failure = refusal or tr(
                "{host} did not load ({error}). Check the address.",
                host=host,
                error=request.failure,
            )

    def arrived(self, page: Page) -> None:
        """A page has been replaced or closed, and its requests may never report an end."""
        self._open = {request for request in self._open if _page_of(request) not in (page, None)}
        self._changed.set()


def _endpoint(request: Request) -> str:
    return request.url.partition("?")[0]


def _page_of(request: Request) -> Page | None:
    with suppress(Error):
        return request.frame.page
    return None


def _is_page(request: Request) -> bool:
    # The first request of a new tab has no frame yet.
    return request.is_navigation_request() and not (
        _page_of(request) and request.frame.parent_frame
    )
