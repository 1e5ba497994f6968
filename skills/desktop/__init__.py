"""This computer's screen, mouse, keyboard and clipboard."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Any, Literal

from filelock import FileLock, Timeout

from localgem.kit.computer import moves
from localgem.kit.computer.surface import PICTURE_TYPE
from localgem.kit.formatting import count, shorten
from localgem.kit.language import tr, tr_file, tr_later, trn
from localgem.markup import escape
from localgem.skill import Context, Effect, Finding, Json, Plan, Problem, Result, Skill

from .apps import open_app
from .desk import Desk, open_desk, require_desktop

skill = Skill(
    "desktop",
    "See this computer's screen, and work its windows, mouse and keyboard.",
    computer=True,
)

LONGEST_TEXT = 10_000
# Telegram shrinks anything larger.
SHARPEST_PHOTO = 2560
INPUT = tr_later("the mouse, keyboard and windows")

CLICKS = {
    "double_click": tr_later("It is a double click."),
    "right_click": tr_later("It is a right click."),
    "middle_click": tr_later("It is a middle click."),
}
# The card's title and the receipt.
SCROLLS = {
    "up": (tr_later("Scroll up"), tr_later("Scrolled up")),
    "down": (tr_later("Scroll down"), tr_later("Scrolled down")),
    "left": (tr_later("Scroll left"), tr_later("Scrolled left")),
    "right": (tr_later("Scroll right"), tr_later("Scrolled right")),
}

Work = Callable[[], Awaitable[Result]]


@skill.action(Effect.ACT)
async def run(ctx: Context, task: str, display: int = 1) -> Plan:
    """Do a task of several steps on the desktop. It sees nothing of this chat but `task`."""

    async def work() -> Any:
        loop = await asyncio.to_thread(import_module, "localgem.kit.computer.loop")
        async with _hands(ctx, display) as desk:
            await desk.call("check")
            async with loop.piloting(ctx, desk, loop.Owner(ctx, task), task) as pilot:
                answer = await loop.drive(ctx, pilot, task)
        return loop.finished(pilot, answer)

    warning = tr("Pictures of the screen will go to Gemini.")
    return _input(ctx, tr_later("Work the desktop: {text}"), task, work, display, warning)


@skill.action(Effect.WORK)
async def screenshot(ctx: Context, display: int = 1, look: bool = False) -> Plan:
    """Send the owner a picture of the screen. With `look`, you see it too."""

    async def work() -> Result:
        async with open_desk(ctx.settings, display) as desk:
            picture = await desk.picture(SHARPEST_PHOTO)
        ctx.say(
            "", file=await asyncio.to_thread(ctx.enclose, picture, tr_file("screen.png"), "photo")
        )
        media = [(PICTURE_TYPE, picture)] if look else []
        return Result("Sent to the owner.", confirmed=True, tainted=look, media=media)

    if look:
        return _peek(ctx, tr("Show Gemini the screen"), work)
    return Plan(tr("Take a screenshot"), details={}, additions=0, run=work)


@skill.screenshot
async def _look_again(ctx: Context) -> None:
    display = ctx.call.params.get("display") if ctx.call else None
    await ctx.run("desktop", "screenshot", display=display or 1, look=True)


@skill.action(Effect.READ, everyday=False)
async def windows(ctx: Context) -> Result:
    """List the titles of the open windows."""
    async with open_desk(ctx.settings) as desk:
        titles = await desk.titles()
    view = "\n".join(f"• {escape(title)}" for title in titles) or tr("No windows are open.")
    return Result(titles, view=view, source=False)


@skill.action(Effect.ACT, everyday=False, repeatable=True)
async def focus(ctx: Context, title: str) -> Plan:
    """Bring a window to the front, by part of its title."""

    async def work() -> Result:
        async with _hands(ctx) as desk:
            found, focused = await desk.focus(title)
        return Result(
            receipt=tr("Brought “{found}” to the front", found=shorten(found)), confirmed=focused
        )

    return _input(ctx, tr_later("Switch to the window {text}"), title, work)


@skill.action(Effect.ACT, name="open", everyday=False)
async def open_application(ctx: Context, app: str) -> Plan:
    """Start an application by its name."""

    async def work() -> Result:
        await open_app(ctx.settings, app)
        return Result(receipt=tr("Started {app}", app=shorten(app)), tainted=False)

    return _input(ctx, tr_later("Start {text}"), app, work)


@skill.action(Effect.ACT, name="type", everyday=False, trusted=True)
async def type_text(ctx: Context, text: str) -> Plan:
    """Type text, in any script, into the window in front."""
    receipt = trn("Typed {n:,} character", "Typed {n:,} characters", len(text))
    work = _making(ctx, "type", {"text": text}, receipt)
    warning = tr("It goes to whichever window is in front.")
    return _input(ctx, tr_later("Type {text}"), text, work, warning=warning)


@skill.action(Effect.ACT, everyday=False, trusted=True)
async def press(ctx: Context, keys: str) -> Plan:
    """Press a key or a chord, such as Enter or ctrl+s."""
    work = _making(ctx, "hotkey", {"keys": keys}, tr("Pressed {keys}", keys=keys))
    return _input(ctx, tr_later("Press {text}"), "+".join(moves.chord(keys)), work)


@skill.action(Effect.ACT, everyday=False, trusted=True)
async def click(
    ctx: Context,
    x: int,
    y: int,
    kind: Literal["click", "double_click", "right_click", "middle_click"] = "click",
    display: int = 1,
) -> Plan:
    """Click where `x` and `y` say, each from 0 to 999 across the screenshot."""
    work = _making(ctx, kind, {"x": x, "y": y}, tr("Clicked at {x},{y}", x=x, y=y), display)
    how = tr(CLICKS.get(kind, ""))
    return _input(ctx, tr_later("Click at {text}"), f"{x},{y}", work, display, how)


@skill.action(Effect.ACT, everyday=False, trusted=True)
async def scroll(
    ctx: Context,
    direction: Literal["up", "down", "left", "right"],
    notches: int = 5,
    x: int = 500,
    y: int = 500,
    display: int = 1,
) -> Plan:
    """Turn the mouse wheel over the position `x`, `y`, each from 0 to 999."""
    args = {"direction": direction, "magnitude_in_wheel_clicks": notches, "x": x, "y": y}
    title, receipt = SCROLLS[direction]
    work = _making(ctx, "scroll", args, tr(receipt), display)
    how = tr(
        "The wheel turns {steps}, over the point {x},{y}.", steps=count(notches, "step"), x=x, y=y
    )
    return _input(ctx, title, direction, work, display, how)


@skill.action(Effect.READ, everyday=False)
async def clipboard(ctx: Context) -> Plan:
    """Read the text on the clipboard."""

    async def work() -> Result:
        async with open_desk(ctx.settings) as desk:
            text = await desk.call("clipboard")
        return Result(text or "The clipboard holds no text.", source=False)

    return _peek(ctx, tr("Show Gemini the clipboard"), work)


@skill.action(Effect.ACT, everyday=False, trusted=True, repeatable=True)
async def copy(ctx: Context, text: str) -> Plan:
    """Put text on the clipboard."""

    async def work() -> Result:
        async with open_desk(ctx.settings) as desk:
            kept = await desk.call("clipboard", text)
        receipt = tr(
            "Copied {characters} to the clipboard", characters=count(len(text), "character")
        )
        return Result(receipt=receipt, confirmed=kept == text)

    require_desktop(ctx.settings)
    title = tr("Replace the clipboard's contents")
    return Plan(title, scopes=[tr("the clipboard")], details={tr("With"): text}, run=work)


@skill.action(Effect.READ, everyday=False, trusted=True)
async def check(ctx: Context) -> str:
    """Test screen and input access from inside the running bot, and count the displays."""
    async with open_desk(ctx.settings) as desk:
        displays = await desk.call("check")
        await desk.picture()
        await desk.titles()
    return count(displays, "display") + "; capture and input are allowed"


@skill.doctor
async def doctor(ctx: Context) -> list[Finding]:
    try:
        return [Finding("Desktop", "ok", await check.function(ctx))]
    except Problem as problem:
        return [Finding("Desktop", "off", str(problem))]


@asynccontextmanager
async def _hands(ctx: Context, display: int = 1) -> AsyncIterator[Desk]:
    """There is one mouse and one keyboard, so two tasks would garble each other."""
    try:
        held = FileLock(ctx.settings.home / "desktop.lock").acquire(blocking=False)
    except Timeout:
        raise Problem(
            tr("Another task is using the desktop. Wait for it, or end it with /stop.")
        ) from None
    with held:
        async with open_desk(ctx.settings, display) as desk:
            yield desk


def _making(ctx: Context, name: str, args: Json, receipt: str, display: int = 1) -> Work:
    wanted = moves.parse(name, args) or []

    async def work() -> Result:
        with ctx.listen(ctx.turn.title if ctx.turn else receipt) as listener:
            async with _hands(ctx, display) as desk:
                for move in wanted:
                    if heard := await listener.heard():
                        raise Problem(
                            tr("I stopped, because the owner wrote: {heard}", heard=" ".join(heard))
                        )
                    await desk.perform(move)
        return Result(receipt=receipt)

    return work


def _input(
    ctx: Context, title: str, what: str, work: Work, display: int = 1, warning: str = ""
) -> Plan:
    require_desktop(ctx.settings)
    if not what.strip() or len(what) > LONGEST_TEXT:
        raise Problem(
            tr(
                "Give between 1 and {longest_text:,} characters. For more, copy and paste.",
                longest_text=LONGEST_TEXT,
            )
        )
    short = shorten(what, 60)
    details = {tr("In full"): what} if short != what else {}
    details |= {tr("Display"): str(display)} if display != 1 else {}
    return Plan(
        tr(title, text=short), scopes=[tr(INPUT)], warning=warning, details=details, run=work
    )


def _peek(ctx: Context, title: str, work: Work) -> Plan:
    """The screen and the clipboard can hold anything, so outside text may not ask to see them."""
    require_desktop(ctx.settings)
    effect = Effect.ACT if ctx.tainted else None
    return Plan(title, effect, scopes=[tr("the screen and clipboard")], details={}, run=work)
