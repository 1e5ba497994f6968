"""Finding and listing a page's elements, through its frames, with the scripts in page/."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playwright.async_api import ElementHandle, Error, Frame

from localgem.kit.browsers import HEIGHT, WIDTH
from localgem.kit.computer.moves import SPAN, Point
from localgem.kit.computer.surface import Mark, Secrets
from localgem.kit.formatting import shorten
from localgem.kit.language import tr, tr_later
from localgem.skill import Json, Problem

_FILES = ("dom", "settling", "controls", "forms", "reading")
_SOURCE = "".join((Path(__file__).with_name("page") / f"{n}.js").read_text("utf-8") for n in _FILES)
_API = 'globalThis[Symbol.for("localgem")]'
SCRIPT = f"void ({_API} ??= (() => {{ const api = {{}};\n{_SOURCE}\nreturn api; }})())"
MOST_LISTED = 70
MOST_FRAMES = 6
SHOWN_OPTIONS = 12
# An advertisement's frame may never load, and must not hold up the page.
FRAME_PATIENCE = 2
GONE = tr_later("That element is gone or has changed. Look at the page again.")
_CALL = f"([name, ...args]) => {_API}?.[name](...args)"
_ROLES = {"chooser": "combobox", "editor": "editor", "segments": "date"}


@dataclass(frozen=True)
class Element:
    frame: Frame
    facts: Json
    # The frame's corner in the window.
    corner: Point = (0, 0)

    @property
    def target(self) -> Json:
        return {key: self.facts[key] for key in ("role", "name", "id", "row", "host", "secret")}

    @property
    def called(self) -> str:
        return f"“{shorten(self.facts['name'] or self.facts['role'], 60)}”"

    async def ask(self, name: str, *args: Any) -> Any:
        if self.frame.is_detached():
            return None
        return await ask(self.frame, name, self.facts["index"], *args)

    async def handle(self, part: str = "element") -> ElementHandle:
        held = await self.frame.evaluate_handle(_CALL, [part, self.facts["index"]])
        if (element := held.as_element()) is None:
            raise Problem(tr(GONE))
        return element

    async def examined(self) -> "Element":
        if not (facts := await self.ask("examine")):
            raise Problem(tr(GONE))
        return Element(self.frame, facts, self.corner)

    async def reach(self, spot: list[float] | None = None) -> Point:
        """Bring it into view, and give a pixel of the window at which a click lands on it."""
        if self.frame.parent_frame:
            await (await self.handle("face")).scroll_into_view_if_needed()
        if not (found := await self.ask("reach", spot)):
            raise Problem(tr(GONE))
        if "cover" in found:
            covered = tr_later("{called} is covered by “{cover}”, so it cannot be clicked.")
            hidden = tr_later("{called} is hidden, so it cannot be clicked.")
            why = covered if found["cover"] else hidden
            raise Problem(tr(why, called=self.called, cover=found["cover"]))
        box = self.frame.parent_frame and await (await self.handle("face")).bounding_box()
        x, y = found["inner"] if box else found["point"]
        return (box["x"] + x, box["y"] + y) if box else (x, y)

    async def inside(self) -> tuple[Frame, Point] | None:
        """The frame that this element holds, if any, and its corner."""
        origin = self.facts["origin"]
        child = await (await self.handle()).content_frame() if origin else None
        return (child, (self.corner[0] + origin[0], self.corner[1] + origin[1])) if child else None

    def spot(self, pixel: Point) -> list[float]:
        """Where a pixel lies in the element, as fractions of its size."""
        x, y, width, height = self.facts["box"]
        across, down = pixel[0] - self.corner[0] - x, pixel[1] - self.corner[1] - y
        return [round(across / (width or 1), 3), round(down / (height or 1), 3)]

    @property
    def position(self) -> Point | None:
        x, y = self.facts["point"] or (0, 0)
        at = to_position((self.corner[0] + x, self.corner[1] + y))
        return at if self.facts["point"] and all(0 <= value < SPAN for value in at) else None

    def mark(self, at: Point, *, secret: bool) -> Mark:
        x, y = self.facts["box"][:2]
        corner = to_position((self.corner[0] + x, self.corner[1] + y))
        return Mark(at, corner, self.facts["editable"], secret)

    def line(self, ref: int, secrets: Secrets, *, has_twin: bool) -> str:
        def quoted(text: str) -> str:
            return f'"{shorten(secrets.scrub(text), 60)}"'

        facts, at = self.facts, self.position
        options = facts["options"] or []
        more = ", …" if len(options) > SHOWN_OPTIONS else ""
        beside = facts["beside"] if has_twin and facts["beside"] != facts["name"] else ""
        words = [
            f"{ref} {_ROLES.get(facts['kind']) or shorten(facts['role'], 20)}",
            quoted(facts["name"]),
            f"= {quoted(', '.join(facts['value'].splitlines()))}" if facts["value"] else "",
            f"of [{', '.join(map(quoted, options[:SHOWN_OPTIONS]))}{more}]" if options else "",
            f"(row: {secrets.scrub(beside)})" if beside else "",
            shorten(secrets.scrub(facts["href"]), 80),
            "disabled" if facts["disabled"] else "",
            f"at {at[0]:.0f},{at[1]:.0f}" if at else facts.get("unseen") or "out of view",
        ]
        return " ".join(filter(None, words))


async def ask(frame: Frame, name: str, *args: Any) -> Any:
    if not (answer := await frame.evaluate(_CALL, ["asJson", name, *args])):
        # As in a sandbox, where no script runs by itself.
        await frame.evaluate(SCRIPT)
        answer = await frame.evaluate(_CALL, ["asJson", name, *args])
    return json.loads(answer or "null")


async def ask_each(frames: list[Frame], name: str, *args: Any) -> list[Any]:
    """An answer for each frame: None from one that went away or is too slow."""

    async def one(frame: Frame) -> Any:
        if frame.parent_frame is None:
            return await ask(frame, name, *args)
        with suppress(Error, TimeoutError):
            return await asyncio.wait_for(ask(frame, name, *args), FRAME_PATIENCE)

    return await asyncio.gather(*map(one, frames))


async def under(frame: Frame, pixel: Point | None, corner: Point = (0, 0)) -> Element | None:
    """The element at a pixel, or with none the one that has the keyboard."""
    if pixel:
        facts = await ask(frame, "at", pixel[0] - corner[0], pixel[1] - corner[1])
    else:
        facts = await ask(frame, "focused")
    if not facts:
        return None
    element = Element(frame, facts, corner)
    inner = await element.inside()
    return await under(inner[0], pixel, inner[1]) if inner else element


async def matching(frames: list[Frame], name: str, *args: Any) -> list[Element]:
    """The elements that each frame answers with, be they one or several."""
    answers = zip(frames, await ask_each(frames, name, *args), strict=True)
    found = ((f, a if isinstance(a, list) else [a]) for f, a in answers if a)
    return [Element(frame, facts) for frame, several in found for facts in several]


@dataclass
class Survey:
    title: str
    scrolled: list[int]
    elements: list[Element]
    # The frames in view.
    frames: list[Frame]
    messages: list[str]
    login: Json | None
    captcha: bool


async def survey(frame: Frame, corner: Point = (0, 0)) -> Survey:
    found = await ask(frame, "survey", MOST_LISTED)
    elements = [Element(frame, facts, corner) for facts in found["elements"]]
    holders = [element for element in elements if element.facts["origin"]][:MOST_FRAMES]
    inner = [part for part in await asyncio.gather(*map(_survey_inside, holders)) if part]
    own = [element for element in elements if not element.facts["origin"]]
    # A frame often holds the very thing to fill in, so even a crowded page leaves it some room.
    framed = [element for part in inner for element in part.elements]
    listed = own + framed[: max(MOST_LISTED - len(own), MOST_LISTED // 3)]
    frames = [frame, *(child for part in inner for child in part.frames)]
    return Survey(**found | {"elements": listed, "frames": frames})


async def _survey_inside(holder: Element) -> Survey | None:
    with suppress(Error, TimeoutError, Problem):
        async with asyncio.timeout(FRAME_PATIENCE):
            inner = await holder.inside()
            return await survey(*inner) if inner else None
    return None


def to_pixel(at: Point) -> Point:
    return at[0] * WIDTH / SPAN, at[1] * HEIGHT / SPAN


def to_position(pixel: Point) -> Point:
    return pixel[0] * SPAN / WIDTH, pixel[1] * SPAN / HEIGHT
