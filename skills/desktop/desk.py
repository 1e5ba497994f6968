"""The desktop as the loop sees it, by way of the worker process."""

import asyncio
import base64
import json
import platform
import re
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL
from typing import TYPE_CHECKING, Any

from localgem.kit.chromium import screen_environment
from localgem.kit.computer.launch import require_screen
from localgem.kit.computer.moves import CENTRE, Move
from localgem.kit.computer.surface import TEXT, Halt, Secrets, View, function
from localgem.kit.extras import missing
from localgem.kit.formatting import shorten
from localgem.kit.language import tr, tr_later
from localgem.kit.process import started
from localgem.skill import Json, Problem, Settings

from .apps import open_app

if TYPE_CHECKING:
    from localgem.kit.computer.pictures import Cover

DEADLINE = 30
SECONDS_PER_CHARACTER = 0.1
LARGEST_ANSWER = 100_000_000
_WORKER = Path(__file__).with_name("worker.py")
_LIBRARIES = ("mss", "pyautogui", "pyperclip")
_BROWSER_ONLY = ("navigate", "go_back", "go_forward")


class Desk:
    environment = "desktop"
    advice = f"The computer runs {platform.system()}. Leave any payment to the owner: hand_over."
    visible = True
    functions: Sequence[Json] = [
        function("list_windows", "List the titles of the open windows."),
        function("focus_window", "Bring a window to the front, by part of its title.", title=TEXT),
        function("launch_app", "Start an installed application, by its name.", name=TEXT),
    ]

    def __init__(
        self, settings: Settings, worker: asyncio.subprocess.Process, display: int
    ) -> None:
        self._settings, self._worker, self.display = settings, worker, display
        self.secrets = Secrets()
        self.held_keys: set[str] = set()
        self.holds_mouse = False
        self._clicked = CENTRE
        self._covers: list[Cover] = []

    async def call(self, name: str, *args: Any, seconds: float = DEADLINE) -> Any:
        """Run one of the worker's functions."""
        assert self._worker.stdin and self._worker.stdout
        try:
            async with asyncio.timeout(seconds):
                self._worker.stdin.write(json.dumps([name, self.display, *args]).encode() + b"\n")
                answer = json.loads(await self._worker.stdout.readline())
        except (TimeoutError, ValueError) as error:
            raise Halt(
                tr("The desktop stopped answering. Check that its session is open.")
            ) from error
        if "trouble" in answer:
            raise _explained(*answer["trouble"])
        return answer["result"]

    async def picture(self, *longest: int) -> bytes:
        return base64.b64decode(await self.call("picture", *longest))

    async def titles(self) -> list[str]:
        return [shorten(title, 200) for _, title in await self.call("windows")]

    async def focus(self, title: str) -> tuple[str, bool]:
        """The whole title, and whether the window was seen to take the keyboard."""
        windows, wanted = await self.call("windows"), title.casefold()
        found = [pair for pair in windows if pair[1].casefold() == wanted][:1]
        found = found or [pair for pair in windows if wanted in pair[1].casefold()]
        if len(found) != 1:
            titles = "; ".join(shorten(name) for _, name in found or windows) or tr("none")
            several = tr_later("Several windows match {title!r}. Choose among: {titles}.")
            none = tr_later("No window matches {title!r}. Choose among: {titles}.")
            raise Problem(tr(several if found else none, title=title, titles=titles))
        return found[0][1], await self.call("focus", found[0][0])

    @property
    def address(self) -> str:
        return f"desktop://{self.display}"

    def sent(self) -> list[str]:
        return []

    def heed(self, words: str) -> None:
        pass

    def parse(self, name: str, args: Json) -> list[Move] | None:
        match name:
            case "list_windows":
                return [Move(name)]
            case "focus_window":
                return [Move(name, text=str(args["title"]))]
            case "launch_app" | "open_app":
                return [Move("open", text=str(args.get("app_name") or args["name"]))]
        return None

    async def look(self, *, listing: bool = True) -> View:
        picture = await self.picture()
        for cover in self._covers:
            picture = await asyncio.to_thread(cover.apply, picture)
        return View(picture, {"url": self.address}, tr("your computer"))

    async def aim(self, move: Move) -> Move:
        return move

    async def perform(self, move: Move) -> str:
        match move.kind:
            case "list_windows":
                return self.secrets.scrub("\n".join(await self.titles()))
            case "focus_window":
                await self.focus(move.text)
            case "open":
                await open_app(self._settings, move.text)
                await self.call("settle")
            case kind if kind in _BROWSER_ONLY:
                raise Problem(tr("A desktop has no {kind}. Use the mouse and keyboard.", kind=kind))
            case "secret":
                await self._type_secret(move)
            # pyautogui has no key for é, and on X11 it presses > when asked for <.
            case "press" if re.fullmatch(r"<|[^ -~]", sign := "+".join(move.values)):
                await self._make(Move("type", text=sign))
            case _:
                await self._make(move)
        return ""

    async def owner_takes_over(self) -> None:
        await self.let_go()

    async def let_go(self) -> None:
        """A key that is left down would stay down for the owner too."""
        keys, mouse = list(self.held_keys), self.holds_mouse
        self.held_keys, self.holds_mouse = set(), False
        if keys or mouse:
            await self.call("let_go", keys, mouse, seconds=2)

    async def _type_secret(self, move: Move) -> None:
        """Unlike a page, a window cannot be made to show dots, so the picture is covered."""
        from localgem.kit.computer.pictures import Cover

        if move.at:
            await self._make(Move("click", move.at, count=3))
        before = await self.picture()
        await self._make(Move("type", text=move.text))
        after = await self.picture()
        self._covers.append(await asyncio.to_thread(Cover, before, after, self._clicked[1]))

    async def _make(self, move: Move) -> None:
        self._note(move)
        seconds = DEADLINE + len(move.text) * SECONDS_PER_CHARACTER
        await self.call("make", asdict(move), seconds=seconds)

    def _note(self, move: Move) -> None:
        if move.kind == "key_down":
            self.held_keys |= set(move.values)
        elif move.kind == "key_up":
            self.held_keys -= set(move.values)
        elif move.kind in ("mouse_down", "mouse_up"):
            self.holds_mouse = move.kind == "mouse_down"
        elif move.kind == "click" and move.at:
            self._clicked = move.at


@asynccontextmanager
async def open_desk(settings: Settings, display: int = 1) -> AsyncIterator[Desk]:
    require_desktop(settings)
    command, env = (
        [sys.executable, "-P", str(_WORKER), platform.system()],
        screen_environment(settings),
    )
    async with started(command, env=env, stderr=DEVNULL, limit=LARGEST_ANSWER) as worker:
        desk = Desk(settings, worker, display)
        try:
            yield desk
        finally:
            with suppress(Problem):
                await desk.let_go()
        # Only the worker, because the program that now holds the clipboard must stay.
        with suppress(ProcessLookupError):
            worker.kill()
        await worker.wait()


def require_desktop(settings: Settings) -> None:
    require_screen(settings)
    if settings.get("WAYLAND_DISPLAY") or settings.get("XDG_SESSION_TYPE") == "wayland":
        raise Problem(
            tr(
                "This desktop runs Wayland, which lets no program see or work other windows. "
                "Choose an X11 session (often called “Xorg”) on the login screen."
            )
        )
    if not all(map(find_spec, _LIBRARIES)):
        raise missing("desktop")


def _explained(code: str, detail: str) -> Problem:
    match code:
        case "permission":
            import psutil

            return Halt(
                tr(
                    "macOS has not given the {permission} permission to {exe}. Add that program in "
                    "System Settings > Privacy & Security > {permission}, then restart LocalGem. "
                    "Terminal's permission does not cover the background service.",
                    permission=detail,
                    exe=psutil.Process().exe(),
                )
            )
        case "display":
            return Halt(
                tr(
                    "The screen cannot be captured ({detail}). Check that the desktop session is "
                    "open and unlocked, and on Linux that DISPLAY and XAUTHORITY in .env are its "
                    "own.",
                    detail=detail,
                )
            )
        case "program":
            return Halt(
                tr("This needs {program}. Install it from the system's packages.", program=detail)
            )
        case "corner":
            return Halt(
                tr("The pointer is in a corner of the screen, which means stop. Move it away.")
            )
        case "number":
            return Halt(
                tr("There is no such display. They are numbered from 1 to {last}.", last=detail)
            )
        case "key":
            return Problem(
                tr("This keyboard has no {key} key. Type it as text instead.", key=detail)
            )
    return Problem(tr("The desktop refused that: {detail}", detail=detail))
