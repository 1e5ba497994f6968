"""A page as it stands once its scripts have drawn it."""

import asyncio
from contextlib import AsyncExitStack, suppress
from importlib import import_module
from typing import TYPE_CHECKING

from localgem.host.network import Page
from localgem.kit.browsers import Browsers
from localgem.kit.chromium import briefly, scratch_page
from localgem.language import tr
from localgem.skill import Context, Json, Problem

if TYPE_CHECKING:
    from playwright.async_api import Page as Tab
    from playwright.async_api import Response

LOADING_SECONDS, SETTLING_SECONDS = 40, 5
# Waits until the text is there and holds still, then gives what is on show, shadow roots included.
_DRAWN = """async () => {
  const text = () => document.body?.innerText.trim() ?? "";
  const holding = () => !text() || /^\\W*(loading|please wait)\\b.{0,30}$/im.test(text());
  for (let tries = 0, before; tries < 30 && (holding() || text() !== before); tries++) {
    before = text();
    await new Promise((done) => setTimeout(done, 400));
    if (tries > 5 && !holding()) break;
  }
  const inert = document.implementation.createHTMLDocument();
  const copy = (node) => {
    const twin = inert.importNode(node), element = node instanceof Element;
    if (element && !node.matches("head,head *,script") && getComputedStyle(node).display === "none")
      twin.setAttribute("hidden", "");
    const inner = node.assignedNodes?.({ flatten: true }) ?? (node.shadowRoot ?? node).childNodes;
    if (!twin.hidden) for (const child of inner) twin.appendChild(copy(child));
    return twin;
  };
  return copy(document.documentElement).outerHTML;
}"""


async def rendered(ctx: Context, url: str, *, signed_in: bool = False) -> Page:
    """In a blank profile, or in the one that keeps the owner's logins."""
    # A browser would open a file of this computer's as readily, and no proxy would see that.
    if not url.lower().startswith(("http://", "https://")):
        raise Problem(tr("Only a web address can be fetched. Give a full http(s):// URL."))
    playwright = await asyncio.to_thread(import_module, "playwright.async_api")
    async with AsyncExitStack() as stack:
        if signed_in:
            browsers = ctx.shared(Browsers, ctx)
            _, profile = await stack.enter_async_context(browsers.lend(True, False))
            tab = await profile.new_page()
            stack.push_async_callback(briefly, tab.close)
            if login := browsers.http_logins.get(origin := "/".join(url.split("/")[:3])):
                await _answer_challenges(tab, origin, *login)
        else:
            opening = scratch_page(ctx.settings, ctx.network, javascript=True)
            tab = await stack.enter_async_context(opening)
        try:
            # Playwright's own timeouts do not cover a script that never yields.
            async with asyncio.timeout(LOADING_SECONDS):
                response = await tab.goto(url, wait_until="domcontentloaded")
                return await _read(tab, response)
        except (playwright.Error, TimeoutError) as error:
            if "INVALID_AUTH_CREDENTIALS" in str(error):
                return Page(url, 401, "text/html", None, {}, b"")
            raise Problem(tr("The page did not load in a browser. Try another source.")) from error


async def _answer_challenges(tab: "Tab", origin: str, user: str, password: str) -> None:
    """Give that origin its HTTP login, once."""
    session = await tab.context.new_cdp_session(tab)
    unused = {origin: {"response": "ProvideCredentials", "username": user, "password": password}}

    async def answer(event: Json) -> None:
        method, reply = "Fetch.continueRequest", {"requestId": event["requestId"]}
        if challenge := event.get("authChallenge"):
            method = "Fetch.continueWithAuth"
            reply["authChallengeResponse"] = unused.pop(
                challenge["origin"], {"response": "Default"}
            )
        await briefly(lambda: session.send(method, reply))

    session.on("Fetch.requestPaused", answer)
    session.on("Fetch.authRequired", answer)
    pages = {"patterns": [{"resourceType": "Document"}], "handleAuthRequests": True}
    await session.send("Fetch.enable", pages)


async def _read(tab: "Tab", response: "Response | None") -> Page:
    from playwright.async_api import TimeoutError as TooSlow

    status, headers = (response.status, response.headers) if response else (200, {})
    if status >= 400 and status != 401:
        raise Problem(tr("The site answered with error {status}. Try again later.", status=status))
    kind = headers.get("content-type", "text/html").partition(";")[0].strip().lower()
    if response and "html" not in kind:
        return Page(tab.url, status, kind, None, headers, await response.body())
    # Some pages poll for ever; what they show by now will do.
    with suppress(TooSlow):
        await tab.wait_for_load_state("networkidle", timeout=SETTLING_SECONDS * 1000)
    source = await tab.evaluate(_DRAWN)
    return Page(tab.url, status, kind, "utf-8", headers, source.encode(errors="replace"))
