"""Keeps the owner's logins, and the words of a task, on the sites that the owner named."""

import asyncio
import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import unquote_plus, urlsplit

from playwright.async_api import Browser, CDPSession, Error

from localgem.kit.addresses import BARE_SITE, site_of
from localgem.kit.chromium import briefly
from localgem.kit.computer.owner import Owner
from localgem.kit.computer.surface import Halt, Secrets
from localgem.kit.language import tr, tr_later
from localgem.markup import find_urls
from localgem.skill import Json, Problem

from .logins import ask_for_login

HOLDS_LOGINS = tr_later(
    "The browser holds your logins, and this site is not one that you approved."
)
TAKES_WORDS = tr_later("This could give details from your task to a site that you didn't name:")
# Anything shorter turns up in an address by chance.
SHORTEST_TYPED = 3
WORD, PLAIN = re.compile(r"[^\W_]+"), re.compile(r"[a-z]{1,12}|\d{1,2}")
MOST_PLAIN = 3
UNANSWERED = {"response": "Default"}


class Fence:
    """It pauses each page request of the whole browser, which catches redirects and new tabs."""

    def __init__(self, secrets: Secrets, http_logins: dict[str, tuple[str, str]]) -> None:
        self.secrets, self.http_logins, self._task = secrets, http_logins, ""
        # Nobody, while the tabs only wait for a follow-up. Whatever would ask is then refused.
        self.owner: Owner | None = None
        self.holds_logins = False
        self._challenged: set[str] = set()
        self.sites: set[str] = set()
        # Whether even a visit to another site asks, and whether taking text there does.
        self.confines = self.guards_words = False
        self._typed: list[str] = []
        self._typed_in_frames: list[str] = []
        self.asking = asyncio.Lock()
        self.halt: Halt | None = None
        self.refused: set[str] = set()
        self._session: CDPSession | None = None
        self._judging: set[asyncio.Task[None]] = set()

    def heed(self, words: str) -> None:
        """Take in a task, or a correction, with the sites that it names."""
        self._task += f"\n{words}"
        self.approve(find_urls(words))
        if not self.confines:
            self.approve(f"https://{name}" for name in BARE_SITE.findall(words))

    def covers(self, url: str) -> bool:
        return self._covers(site_of(url))

    def approve(self, urls: Iterable[str]) -> None:
        self.sites |= set(filter(None, map(site_of, urls)))

    async def put_up(self, browser: Browser, tab: CDPSession) -> None:
        """Watch the profile that this tab is in."""
        profile = (await tab.send("Target.getTargetInfo"))["targetInfo"]["browserContextId"]
        self._session = session = await browser.new_browser_cdp_session()

        def paused(event: Json) -> None:
            task = asyncio.create_task(self._judge(session, profile, event))
            self._judging.add(task)
            task.add_done_callback(self._judging.discard)

        session.on("Fetch.requestPaused", paused)
        session.on("Fetch.authRequired", paused)
        pages = {"patterns": [{"resourceType": "Document"}], "handleAuthRequests": True}
        await session.send("Fetch.enable", pages)

    async def take_down(self) -> None:
        for task in self._judging:
            task.cancel()
        session, self._session = self._session, None
        if session:
            await briefly(session.detach)

    async def _allows(self, url: str, words: str) -> bool:
        """Whether the browser may go there, or with `words`, give those to that site."""
        site, words = site_of(url), words * self.guards_words
        if not (self.confines or words) or self._covers(site):
            return True
        async with self.asking:
            if self.owner and not (self._covers(site) or site in self.refused or self.halt):
                reasons = [tr(HOLDS_LOGINS), url] if self.confines else [tr(TAKES_WORDS), words]
                reasons = list(map(self.secrets.scrub, reasons))
                try:
                    agreed = await self.owner.agrees(tr("Go to {site}", site=site), reasons, None)
                    (self.sites if agreed else self.refused).add(site)
                except Halt as halt:
                    self.halt = halt
        return self._covers(site)

    async def clear_address(self, url: str) -> None:
        """Before the browser goes to an address that the model wrote."""
        parts = urlsplit(url)
        # A site's own name is likely to be in the task, as in "look it up on Wikipedia".
        labels = (parts.hostname or "").removeprefix("www.").split(".")
        subdomains = [] if labels[-1].isdigit() else labels[:-2]
        extras = parts.query or parts.fragment or "@" in parts.netloc
        plain = not extras and self._is_plain([*subdomains, unquote_plus(parts.path)])
        await self._require(url, "" if plain else url)

    async def clear_typing(self, text: str, field_url: str, page_url: str) -> None:
        """On another site any text counts, because a page can have the task spelt in any code."""
        # An approved site chose its frames, such as a search box, and those may have a few words.
        framed = self._covers(site_of(page_url)) and not self._covers(site_of(field_url))
        self._typed_in_frames += [text] * framed
        if not (framed and self._is_plain(self._typed_in_frames)):
            await self._require(field_url, text)
        self._typed.append(text)

    async def _require(self, url: str, words: str) -> None:
        if not await self._allows(url, words):
            raise self.halt or not_allowed(site_of(url))

    def _is_plain(self, texts: list[str]) -> bool:
        """Whether these are a few short words, none of them from the task."""
        pieces, task = WORD.findall(" ".join(texts)), WORD.findall(self._task.casefold())
        quoted = any(w in "".join(pieces) if len(w) > 3 else w in pieces for w in task)
        return len(pieces) <= MOST_PLAIN and all(map(PLAIN.fullmatch, pieces)) and not quoted

    def _covers(self, site: str) -> bool:
        return any(f".{site}".endswith(f".{approved}") for approved in self.sites)

    async def _passes(self, request: Json) -> bool:
        """A form on an approved site may be aimed at another."""
        sent = f"{request['url']} {request.get('postData', '')}"
        plain = f"{sent} {unquote_plus(sent)}".casefold()
        carried = [t for t in self._typed if len(t) >= SHORTEST_TYPED and t.casefold() in plain]
        return await self._allows(request["url"], ", ".join(carried))

    async def _judge(self, session: CDPSession, profile: str, event: Json) -> None:
        kind = None
        # A tab's main frame has the tab's own id. A frame within a page is no target, or not a tab.
        with suppress(Error):
            found = await session.send("Target.getTargetInfo", {"targetId": event["frameId"]})
            kind = found["targetInfo"]["type"], found["targetInfo"]["browserContextId"]
        request = {"requestId": event["requestId"]}
        with suppress(Error):
            if challenge := event.get("authChallenge"):
                own = kind == ("page", profile) and challenge.get("source") != "Proxy"
                answer = await self._meet(challenge["origin"], event) if own else UNANSWERED
                await session.send(
                    "Fetch.continueWithAuth", request | {"authChallengeResponse": answer}
                )
            elif kind != ("page", profile) or await self._passes(event["request"]):
                await session.send("Fetch.continueRequest", request)
            else:
                await session.send("Fetch.failRequest", request | {"errorReason": "Aborted"})

    async def _meet(self, origin: str, event: Json) -> Json:
        """Answer the browser's own login box. A second challenge to one request means a refusal."""
        again = event["requestId"] in self._challenged
        self._challenged.add(event["requestId"])
        if again:
            self.http_logins.pop(origin, None)
        async with self.asking:
            try:
                if origin not in self.http_logins and self.owner and not self.halt:
                    place = origin.partition("://")[2]
                    if login := await ask_for_login(self.owner, place, again=again):
                        self.http_logins[origin] = login
            except Halt as halt:
                self.halt = halt
        if origin not in self.http_logins:
            return UNANSWERED
        user, password = self.http_logins[origin]
        self.secrets.known.append(password)
        self.approve([origin])
        self.confines = self.holds_logins = True
        return {"response": "ProvideCredentials", "username": user, "password": password}


def not_allowed(site: str) -> Problem:
    return Problem(
        tr("The owner does not allow {site}. Stay on the sites already open.", site=site)
    )
