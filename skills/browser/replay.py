"""Making a routine's steps again without the model."""

import asyncio
import time
from dataclasses import replace

from localgem.kit.computer.moves import Move
from localgem.kit.computer.pilot import Pilot
from localgem.kit.computer.surface import Halt, Unsure
from localgem.kit.language import tr
from localgem.skill import Json, Problem

from . import elements, logins
from .elements import Element
from .functions import CHECK
from .surface import ANSWERS, KEYED, Browser

# How long an element may take to appear, before the page counts as changed.
PATIENCE = 3
LOGGING_IN = ("sign_in", "ask_secret", "hand_over")
# A link to the form, a click and a name, a click and the password.
LONGEST_LOGIN = 6


async def follow(
    pilot: Pilot, browser: Browser, moves: list[Move], pages: dict[str, str] | None
) -> str:
    """Returns why it could not go on, or nothing. `pages` is given the text of each one left."""
    start = 0
    await pilot.look()
    for index, move in enumerate(moves):
        try:
            if not index or (index == start + 1 and moves[start].kind == "navigate"):
                start = index + await _needless_login(browser, moves[index:])
            if index < start:
                pilot.made.append(move)
                continue
            await _make(pilot, browser, move)
            if move.kind == "fill" and [m.kind for m in moves[index + 1 : index + 2]] != ["fill"]:
                await pilot.make(CHECK)
        except Halt:
            raise
        except Problem as problem:
            return tr(
                "step {number} ({step}): {problem}",
                number=index + 1,
                step=str(move),
                problem=str(problem),
            )
        if move.kind in ("fill", "type"):
            continue
        doing = tr("Step {number}: {step}", number=index + 1, step=str(move))
        await pilot.owner.show(await pilot.look(), doing)
        if pages is not None:
            pages[browser.address] = await browser.text(main=True)
    return ""


async def _make(pilot: Pilot, browser: Browser, move: Move) -> None:
    if move.kind == "sign_in" and not await logins.form_of(browser):
        pilot.made.append(move)
        return
    # A session that has run out is no change to the page.
    at_login = move.kind not in LOGGING_IN and bool(pilot.view and pilot.view.login)
    if at_login and not (move.target and await _find(browser, move.target)):
        await browser.perform(Move("sign_in"))
    try:
        await pilot.make(await _retarget(browser, move))
    except Unsure as fault:
        # The recorded run went on from this very fault, and the form is checked before it is sent.
        if fault.code != (move.target or {}).get("fault"):
            raise


async def _needless_login(browser: Browser, moves: list[Move]) -> int:
    """How many of the next steps only log in, where the browser is signed in already."""
    kinds, end = [move.kind for move in moves[:LONGEST_LOGIN]], 0
    if asks := [index for index, kind in enumerate(kinds) if kind in LOGGING_IN]:
        first = moves[asks[0]]
        if first.kind == "ask_secret":
            # With the button after it.
            end = (asks[0] + 2) * ((first.target or {}).get("role") == "password")
        elif asks[0] <= 1 and (first.kind == "sign_in" or browser.signed_in):
            end = asks[0] + 1
    if not end or kinds[0] == "navigate" or any(move.cautions for move in moves[:end]):
        return 0
    if browser.shows_captcha or await logins.form_of(browser):
        return 0
    return 0 if moves[0].target and await _find(browser, moves[0].target) else min(end, len(moves))


async def _retarget(browser: Browser, move: Move) -> Move:
    if move.target is None:
        return move
    if move.kind in (*KEYED, *ANSWERS):
        found = (await browser.aim(replace(move, target=None))).target or {}
        same = all(found.get(key) == move.target.get(key) for key in ("role", "host"))
        if not (
            same
            and (found.get("name") == move.target["name"] or await _has_keyboard(browser, move))
        ):
            raise Problem(tr("Something else has the keyboard now."))
        return move
    until = time.monotonic() + PATIENCE + move.target.get("waited", 0)
    while not (element := await _find(browser, move.target)):
        if time.monotonic() > until:
            raise Problem(tr("The element is not on the page."))
        await asyncio.sleep(0.2)
    return replace(move, at=None, ref=browser.refer_to(element))


async def _has_keyboard(browser: Browser, move: Move) -> bool:
    """For a field that an earlier release knew by another name."""
    element = move.target and "row" in move.target and await _find(browser, move.target)
    return bool(element and await browser.tabs.attempt(element.ask("hasFocus")))


async def _find(browser: Browser, target: Json) -> Element | None:
    if "row" not in target:
        return None
    found = await browser.tabs.attempt(elements.matching(browser.tabs.page.frames, "find", target))
    here = [element for element in found or [] if element.facts["host"] == target["host"]]
    return here[0] if len(here) == 1 else None
