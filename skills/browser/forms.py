"""Filling in fields of every kind, and reading them back before anything is sent."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from playwright.async_api import Error

from localgem.kit.amounts import amount
from localgem.kit.computer.moves import BOXES, OFF, ON
from localgem.kit.formatting import shorten
from localgem.kit.language import joined, tr, tr_later
from localgem.skill import Json, Problem

from . import dates
from .elements import Element
from .gestures import LONGEST_KEYED
from .tabs import Tabs

KEYED_TYPES = ("text", "search", "email", "tel", "url", "textarea")
MOST_SCROLLS = 30


@dataclass(frozen=True)
class Entered:
    element: Element
    wanted: Sequence[str]


class Forms:
    def __init__(self, tabs: Tabs) -> None:
        self._tabs = tabs
        # What was set since the last other input, which a page may yet change back.
        self.entered: list[Entered] = []
        # The text field that was left so that it would commit, and that Enter is still meant for.
        self.left: Element | None = None
        # The fields that a routine found changed. If the model lets them be, the site sets them.
        self.varying: set[str] = set()

    async def fill(self, element: Element, values: list[str]) -> str:
        """Returns a remark for the model, if there is one. A failure names the field."""
        self.left = None
        self._forget(element)
        try:
            entered, remark = await self._set(element, values)
            await entered.element.ask("touch")
            await self._leave(entered.element)
        except Error as error:
            # As when a list sends its form the moment that it changes.
            if "context was destroyed" in str(error):
                await self._tabs.settle()
                return f"The page was replaced once {element.called} was set."
            raise Problem(
                tr("{called} would not take a value. Try the mouse.", called=element.called)
            ) from error
        if fault := await _fault(entered):
            raise Problem(fault)
        self.entered.append(entered)
        return remark

    async def check(self) -> str:
        """Read every field back. Each fault is told once, so that the model can overrule it."""
        faults = [(entered, await _fault(entered)) for entered in self.entered]
        self.entered = [entered for entered, fault in faults if not fault]
        if wrong := [fault for _, fault in faults if fault]:
            raise Problem(joined(" ", wrong))
        return ""

    async def check_before_sending(self) -> None:
        # A combobox drops text that is none of its options only once it is left.
        for entered in self.entered:
            facts = await entered.element.ask("examine")
            if facts and facts["kind"] == "chooser" and await entered.element.ask("hasFocus"):
                await self._leave(entered.element)
        await self.check()

    async def held(self, control: Element, expected: Sequence[Json]) -> list[Json]:
        """What the control's form holds, which must be what a routine `expected` of it."""
        fields, faults = await control.ask("fields") or [], []
        for number, field in enumerate(fields):
            field["nth"] = sum(other["name"] == field["name"] for other in fields[:number])
        now = {(field["name"], field["nth"]): field["value"] for field in fields}
        for field in expected:
            value, called = now.get((field["name"], field["nth"])), shorten(field["name"], 60)
            if value is None and field["touched"]:
                faults.append(tr("“{field}” is no longer in the form.", field=called))
            elif value is not None and not _is_as_expected(field, value):
                self.varying.add(field["name"])
                wanted = shorten(field["wanted"], 200)
                faults.append(
                    tr(
                        "“{field}” reads “{value}”, and not “{wanted}”.",
                        field=called,
                        value=shorten(value, 200),
                        wanted=wanted,
                    )
                )
        if faults:
            raise Problem(joined(" ", faults))
        return [field for field in fields if field["touched"] or field["name"] not in self.varying]

    async def typed(self, element: Element, text: str) -> None:
        """After keystrokes. A field may drop some, or a combobox all."""
        facts = await element.ask("examine")
        if not facts or facts["role"] not in KEYED_TYPES or facts["secret"] or not facts["value"]:
            return
        value = facts["value"]
        kept = _plain(text) in _plain(value) or same(text, value)
        # A terminal's unseen field only catches keys, and the boxes of a code pass the keyboard on.
        if not kept and facts["drawn"] and await element.ask("hasFocus"):
            raise Problem(
                tr(
                    "{called} reads “{value}” after that typing.",
                    called=element.called,
                    value=shorten(value, 200),
                )
            )
        self._forget(element)
        if facts["kind"] == "chooser":
            self.entered.append(Entered(element, [value]))

    async def pick_date(self, field: Element, day: date) -> bool:
        """In the calendar that is open."""
        if not (index := await field.ask("day", day.year, day.month, day.day)):
            return False
        await self._click(Element(field.frame, {"index": index, "name": str(day), "role": ""}))
        return True

    def _forget(self, element: Element) -> None:
        def is_replaced(earlier: Json) -> bool:
            radios = earlier["role"] == element.facts["role"] == "radio"
            return all(earlier[k] == element.facts[k] for k in ("role", "name", "id")) and (
                radios or earlier["row"] == element.facts["row"]
            )

        self.entered = [each for each in self.entered if not is_replaced(each.element.facts)]

    async def _set(self, element: Element, values: list[str]) -> tuple[Entered, str]:
        facts, text, remark = element.facts, "".join(values), ""
        day = dates.from_iso(text)
        if facts["kind"] == "toggle":
            return await self._toggle(element, text.strip()), ""
        if facts["kind"] == "select":
            values = [_option(element, facts["options"], value) for value in values]
            handle = await element.handle()
            # That closes its popup, which would put the old choice back at the next key.
            await handle.evaluate("list => list.blur()")
            await handle.select_option(index=list(map(facts["options"].index, values)), force=True)
        elif facts["kind"] == "segments":
            if not day:
                raise Problem(tr("{called} takes a date, as YYYY-MM-DD.", called=element.called))
            for number, digits in enumerate(text.split("-")):
                await element.ask("focusSegment", number)
                await self._tabs.page.keyboard.type(digits)
        elif day and facts["role"] != "date" and facts["kind"] != "editor":
            await self._date(element, day)
        elif facts["kind"] in ("chooser", ""):
            remark = await self._choose(element, values)
        else:
            await self._write(element, text)
        return Entered(element, values), remark

    async def _toggle(self, element: Element, word: str) -> Entered:
        if word.lower() not in (*ON, *OFF) or element.facts["role"] == "radio":
            if sibling := await element.ask("sibling", word):
                element, word = Element(element.frame, sibling), "on"
            elif word.lower() not in (*ON, *OFF):
                raise Problem(
                    tr(
                        "{called} is either on or off, and cannot be “{word}”.",
                        called=element.called,
                        word=word,
                    )
                )
        entered = Entered(element, ["on" if word.lower() in ON else "off"])
        if await _fault(entered):
            # A styled box's own input is often out of any mouse's reach.
            await (await element.handle()).evaluate("box => box.click()")
            await self._tabs.settle()
        if await _fault(entered):
            await self._click(element)
        return entered

    async def _write(self, element: Element, text: str) -> None:
        handle, keyboard = await element.handle(), self._tabs.page.keyboard
        if element.facts["kind"] == "text":
            await self._replace(element, text)
            self.left = element
            # A mask may take only keystrokes.
            keyed = element.facts["role"] in KEYED_TYPES and len(text) <= LONGEST_KEYED
            if keyed and "\n" not in text and await _fault(Entered(element, [text])):
                await handle.focus()
                await self._retype(text)
            return
        await handle.focus()
        # Or the keys would go to some other field.
        if not await element.ask("hasFocus"):
            raise Problem(tr("{called} takes no typing. Use the mouse.", called=element.called))
        if element.facts["role"] == "spinbutton":
            await keyboard.type(text)
            return
        await keyboard.press("ControlOrMeta+a")
        # An editor hears of the selection a moment later.
        await self._tabs.settle()
        await (keyboard.insert_text(text) if text else keyboard.press("Delete"))

    async def _replace(self, element: Element, text: str) -> None:
        if element.facts["role"] == "file":
            raise Problem(tr("{called} takes a file. Use upload_file.", called=element.called))
        typed, keyboard = await element.ask("prepare", text), self._tabs.page.keyboard
        if typed is None:
            raise Problem(tr("{called} is hidden, or behind a dialog.", called=element.called))
        if typed:
            await (keyboard.insert_text(text) if text else keyboard.press("Delete"))

    async def _date(self, element: Element, day: date) -> None:
        if element.facts["editable"]:
            await self._replace(
                element, dates.written(day, dates.pattern_of(element.facts["hint"]))
            )
            await self._leave(element)
            if not await _fault(Entered(element, [day.isoformat()])):
                return
        await self._open(element)
        if not await self.pick_date(element, day) and element.facts["kind"] == "chooser":
            await self._choose(element, [day.isoformat()])

    async def _choose(self, element: Element, values: list[str]) -> str:
        remark, offered = "", dict[str, Element]()
        for value in values:
            if _among(value, await _lines(element)) and len(values) > 1:
                continue
            await self._open(element)
            if option := await self._find_option(element, value, offered):
                await self._click(option)
                continue
            # What is left is free text, if the field keeps it.
            if element.facts["editable"] and await element.ask("takesSearch"):
                await self._retype(value)
            await self._leave(element)
            listed = shorten(", ".join(offered), 1500)
            if await _fault(Entered(element, [value])):
                missing = tr(
                    "{called} has no option “{value}”.", called=element.called, value=value
                )
                raise Problem(missing + tr(" It offers: {options}", options=listed) * bool(listed))
            remark = f"{element.called} kept the text, but it is none of: {listed}" * bool(listed)
        for extra in [line for line in await _lines(element) if not _among(line, values)]:
            if len(await _lines(element)) > 1:
                await self._drop(element, extra, offered)
        return remark

    async def _drop(self, element: Element, extra: str, offered: dict[str, Element]) -> None:
        """A field of several keeps what it held, until that is crossed out or clicked again."""
        if index := await element.ask("remover", extra):
            await self._click(Element(element.frame, {"index": index, "name": extra, "role": ""}))
        elif extra not in offered:
            return
        else:
            await self._open(element)
            if option := await self._find_option(element, extra, offered):
                await self._click(option)
        if extra in await _lines(element):
            await self._leave(element)
            raise Problem(
                tr(
                    "{called} also holds “{extra}”. Remove it with the mouse.",
                    called=element.called,
                    extra=extra,
                )
            )

    async def _find_option(
        self, element: Element, value: str, offered: dict[str, Element]
    ) -> Element | None:
        async def listed() -> Element | None:
            found = []
            for option in await element.ask("options") or []:
                label = " ".join(option["lines"])
                offered[label] = Element(element.frame, option | {"name": label, "role": ""})
                if any(_plain(value) == _plain(text) for text in (label, *option["lines"][:1])):
                    found.append((label != value, label))
            return offered[min(found)[1]] if found else None

        if option := await listed():
            return option
        # A server's search may know only a part of the label.
        for words in dict.fromkeys([value, *value.split()[:1]]):
            if await element.ask("takesSearch"):
                await self._retype(words)
                await self._tabs.settle()
                if option := await listed():
                    return option
        for _ in range(MOST_SCROLLS):
            if not await element.ask("scrollOptions"):
                break
            await self._tabs.settle()
            if option := await listed():
                return option
        return None

    async def _open(self, element: Element) -> None:
        if not await element.ask("isOpen"):
            await self._click(element)

    async def _click(self, element: Element) -> None:
        await self._tabs.page.mouse.click(*await element.reach())
        await self._tabs.settle()

    async def _retype(self, text: str) -> None:
        keyboard = self._tabs.page.keyboard
        await keyboard.press("ControlOrMeta+a")
        await (keyboard.type(" ".join(text.split())) if text else keyboard.press("Delete"))

    async def _leave(self, element: Element) -> None:
        await element.ask("leave")
        await self._tabs.settle()


def require_field(element: Element) -> None:
    if not element.facts["kind"] and element.facts["role"] != "button":
        raise Problem(tr("{called} is not a field.", called=element.called))
    if element.facts["disabled"]:
        raise Problem(tr("{called} is disabled.", called=element.called))


def _is_as_expected(field: Json, value: str) -> bool:
    wanted = field["wanted"]
    if field["role"] in BOXES:
        return (wanted.lower() in ON) == (value == "on")
    # A date that no step sets may be today's, or a fixed one.
    fixed = field["step"] is None and value == field["value"]
    return fixed or same(wanted, value) or sorted(wanted.split(", ")) == sorted(value.split(", "))


def same(wanted: str, shown: str) -> bool:
    """Whether a field shows a value, though it may have tidied it: 12.50, or (555) 0100."""
    if day := dates.from_iso(wanted):
        return dates.shows(shown, day)
    one, other = amount(wanted.strip()), amount(shown.strip())
    if one and other:
        mark = "," if one.point is None else "."
        return one.read(mark) in (other.point, other.comma)
    if re.fullmatch(r"[\d\s()+./-]{7,}", wanted) and not other:
        return re.sub(r"\D", "", wanted) == re.sub(r"\D", "", shown)
    return _plain(wanted) == _plain(shown)


async def _fault(entered: Entered) -> str:
    """How a field differs from what it was set to. One that is gone has nothing left to send."""
    element, wanted = entered.element, entered.wanted
    if not (facts := await element.ask("examine")):
        return ""
    value, text = facts["value"], "".join(wanted)
    if facts["secret"]:
        right = bool(value) == bool(text)
    elif facts["kind"] in ("select", "chooser", ""):
        lines = [
            value,
            *value.splitlines(),
            *value.split(", "),
            facts["name"] * (not facts["kind"]),
        ]
        right = all(_among(each, lines) for each in wanted)
    else:
        # A code editor shows the numbers of its lines too.
        coded = facts["kind"] == "editor" and facts["role"] == "textarea"
        held = coded and all(_plain(line) in _plain(value) for line in text.splitlines()[:20])
        right = held or same(text[:20_000], value)
    if right:
        return ""
    other = tr_later("{called} reads “{value}”, and not “{wanted}”.")
    empty = tr_later("{called} is empty, and not “{wanted}”.")
    return tr(
        other if value else empty,
        called=element.called,
        value=shorten(value, 200),
        wanted=shorten(", ".join(wanted), 200),
    )


async def _lines(element: Element) -> list[str]:
    facts = await element.ask("examine")
    return list(facts["value"].splitlines()) if facts else []


def _among(value: str, lines: Sequence[str]) -> bool:
    return any(same(value, line) for line in lines)


def _plain(text: str) -> str:
    return "".join(text.casefold().split()).replace("\u200b", "").replace("\ufeff", "")


def _option(element: Element, labels: list[str], wanted: str) -> str:
    found = [label for label in labels if label == wanted]
    if found := found or [label for label in labels if _plain(label) == _plain(wanted)]:
        return found[0]
    near = [label for label in labels if wanted.casefold() in label.casefold()] or labels
    listed = shorten(", ".join(near), 3000)
    missing = tr("{called} has no option “{value}”.", called=element.called, value=wanted)
    raise Problem(missing + tr(" It offers: {options}", options=listed))
