"""Finds the installed browser and starts it behind the guard, without LocalGem's secrets."""

import asyncio
import os
import shlex
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from localgem.errors import Problem
from localgem.host.network import Network
from localgem.host.process import clean_environment, drop_keys_from_environment
from localgem.kit.browser_proxy import Guard
from localgem.language import tr
from localgem.settings import Settings

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, Page, Playwright

INSTALL = [sys.executable, "-P", "-m", "playwright", "install", "--no-shell", "chromium"]

_COMMANDS = ("google-chrome", "microsoft-edge", "chromium", "chromium-browser")
_PLACES = (
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "~/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "$PROGRAMFILES/Google/Chrome/Application/chrome.exe",
    "${PROGRAMFILES(X86)}/Google/Chrome/Application/chrome.exe",
    "$LOCALAPPDATA/Google/Chrome/Application/chrome.exe",
    "${PROGRAMFILES(X86)}/Microsoft/Edge/Application/msedge.exe",
)
_DOWNLOADED = ("chrome-linux*/chrome", "chrome-win*/chrome.exe", "chrome-mac*/*.app/*/MacOS/*")
# The first three are ours: the address bar's hidden pages make each window several times slower to
# open, and autofill describes forms to Google. The flag replaces Playwright's, so the rest are its.
_FEATURES_OFF = """
    WebUIOmniboxPopup WebUIOmniboxAimPopup AutofillServerCommunication
    AvoidUnnecessaryBeforeUnloadCheckSync DestroyProfileOnBrowserClose HttpsUpgrades LensOverlay
    HttpsFirstBalancedModeAutoEnable MediaRouter PaintHolding SuppressFullscreenFromUnfocusedView
    ThirdPartyStoragePartitioning AvoidCorsURLLoaderRestartOnRedirect TcpPortRandomizationWin
    OptimizationHints NetworkTimeServiceQuerying AimEnabled PreconnectToSearch msForceBrowserSignIn
    msEdgeUpdateLaunchServicesPreferredVersion
"""
_FLAGS = [
    f"--disable-features={','.join(_FEATURES_OFF.split())}",
    # Only the guard resolves names, and WebRTC would otherwise send UDP around it.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-smooth-scrolling",
]
_SCREEN_VARIABLES = ("DISPLAY", "XAUTHORITY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS")
_CLOSING_SECONDS = 5
# Each one is a whole browser, of some 300 MB.
_SCRATCH_PAGES_AT_ONCE = 2


def find_browser(settings: Settings) -> Path | None:
    """The owner's choice, else an installed browser, else one that Playwright downloaded."""
    if chosen := settings.get("LOCALGEM_BROWSER_PATH"):
        found = shutil.which(Path(chosen).expanduser())
        return Path(found) if found else None
    from platformdirs import user_cache_path

    cache = user_cache_path("ms-playwright", appauthor=False, opinion=False)
    cache = Path(settings.get("PLAYWRIGHT_BROWSERS_PATH") or cache)
    candidates = [
        *(Path(found) for found in map(shutil.which, _COMMANDS) if found),
        *(Path(os.path.expandvars(place)).expanduser() for place in _PLACES),
        *(path for tail in _DOWNLOADED for path in sorted(cache.glob(f"chromium-*/{tail}"))[::-1]),
    ]
    return next((path for path in candidates if path.is_file()), None)


def require_browser(settings: Settings) -> Path:
    if found := find_browser(settings):
        return found
    if chosen := settings.get("LOCALGEM_BROWSER_PATH"):
        raise Problem(
            tr(
                "There is no browser at {chosen}. Correct or remove LOCALGEM_BROWSER_PATH.",
                chosen=chosen,
            )
        )
    raise Problem(no_browser())


def screen_environment(settings: Settings) -> dict[str, str]:
    """For a program with a window. A service has no display of its own, so `.env` may name one."""
    named = {name: settings.get(name) for name in _SCREEN_VARIABLES if settings.get(name)}
    return clean_environment(settings.owners_secrets) | named


@asynccontextmanager
async def scratch_page(
    settings: Settings, network: Network | None, *, javascript: bool
) -> AsyncIterator["Page"]:
    """A page in a blank profile of its own. With no network it is wholly offline."""
    with await _room_for_a_page(settings):
        async with open_browser(
            settings, Guard(network), java_script_enabled=javascript, accept_downloads=False
        ) as context:
            yield await context.new_page()


async def _room_for_a_page(settings: Settings) -> AbstractContextManager[object]:
    """Memory is the computer's, so the limit holds across the bot and its commands."""
    while True:
        for number in range(_SCRATCH_PAGES_AT_ONCE):
            with suppress(Timeout):
                return FileLock(settings.home / f"page-{number}.lock").acquire(blocking=False)
        await asyncio.sleep(0.1)


@asynccontextmanager
async def open_browser(
    settings: Settings,
    guard: Guard,
    *,
    profile: Path | None = None,
    visible: bool = False,
    **options: Any,
) -> AsyncIterator["BrowserContext"]:
    """Start a browser, on a blank profile unless one is given. `options` go to its context."""
    executable = require_browser(settings)
    api = await asyncio.to_thread(import_module, "playwright.async_api")
    async with AsyncExitStack() as stack:
        proxy: Any = {"server": await stack.enter_async_context(guard.listening())}
        chromium = (await _start_driver(settings, stack)).chromium
        launch: dict[str, Any] = {
            "executable_path": executable,
            "headless": not visible,
            "args": _FLAGS,
            "env": screen_environment(settings),
            # Chromium refuses to start its sandbox as root.
            "chromium_sandbox": sys.platform == "win32" or os.geteuid() != 0,
        }
        try:
            if profile:
                profile.mkdir(mode=0o700, parents=True, exist_ok=True)
                context = await chromium.launch_persistent_context(
                    profile, proxy=proxy, **launch, **options
                )
                stack.push_async_callback(briefly, context.close)
            else:
                # What Chromium sends home by itself meets a second guard, which refuses it all.
                dead_end = await stack.enter_async_context(Guard(None).listening())
                browser = await chromium.launch(proxy={"server": dead_end}, **launch)
                stack.push_async_callback(briefly, browser.close)
                context = await browser.new_context(proxy=proxy, **options)
        except api.Error as error:
            raise Problem(_why_not_started(executable, str(error))) from error
        yield context


async def _start_driver(settings: Settings, stack: AsyncExitStack) -> "Playwright":
    from playwright.async_api import async_playwright

    drop_keys_from_environment(settings.owners_secrets)
    manager = async_playwright()
    stack.push_async_callback(briefly, manager.__aexit__)
    # Cancelled halfway through its start, the driver could never be stopped.
    starting = asyncio.ensure_future(manager.start())
    stack.push_async_callback(asyncio.wait, [starting])
    return await asyncio.shield(starting)


async def briefly(close: Callable[[], Awaitable[object]]) -> None:
    """A browser that hangs is left to the driver, which kills it on the way out."""
    with suppress(Exception):
        await asyncio.wait_for(close(), _CLOSING_SECONDS)


def no_browser() -> str:
    return tr(
        "This needs Chrome, Edge or Chromium, and none is installed. Install one, or run: "
        "{command}",
        command=shlex.join(INSTALL),
    )


def _why_not_started(executable: Path, log: str) -> str:
    if "ProcessSingleton" in log or "already in use" in log:
        return tr(
            "The signed-in browser is open in another LocalGem. Close that one and try again."
        )
    if "XServer" in log or "X server" in log:
        return tr("A visible browser needs a display, and there is none. Run it hidden instead.")
    if "sandboxing failed" in log or "No usable sandbox" in log:
        return tr(
            "{program} cannot start its sandbox on this system. Install Chrome or Chromium from "
            "the system's packages, which set the sandbox up. In a container, allow user "
            "namespaces, as LocalGem's compose.yaml does.",
            program=executable,
        )
    return tr(
        "{program} did not start: {reason}. Check that it opens by hand.",
        program=executable,
        reason=log.splitlines()[0],
    )
