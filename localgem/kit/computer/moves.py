"""Computer Use calls, in every spelling that the models use, as a few plain moves."""

import re
from dataclasses import dataclass, field
from typing import Any

from localgem.errors import Problem
from localgem.formatting import shorten
from localgem.language import joined, tr, tr_later
from localgem.skill import Json

# Positions run from 0 to 999 across and down, whatever the size of the screen.
SPAN = 1000
CENTRE = (500.0, 500.0)
LONGEST_WAIT = 30
PIXELS_PER_NOTCH = 100
SEARCH_PAGE = "https://duckduckgo.com/"
ON, OFF = ("on", "true", "yes", "checked", "1"), ("off", "false", "no", "unchecked", "0", "")
BOXES = ("checkbox", "switch", "radio", "menuitemcheckbox", "menuitemradio")

_CLICKS = {
    "click": ("left", 1),
    "click_at": ("left", 1),
    "double_click": ("left", 2),
    "triple_click": ("left", 3),
    "middle_click": ("middle", 1),
    "right_click": ("right", 1),
}
_DIRECTIONS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
# The web's name for each key, and the names that X11, macOS and the models give it.
_KEYS = {
    "Control": "ctrl ctl",
    "Alt": "option opt",
    "Meta": "cmd command super win windows",
    "Enter": "return kpenter",
    "Escape": "esc",
    "Delete": "del",
    "Insert": "ins",
    "PageUp": "pgup prior",
    "PageDown": "pgdn next",
    "ArrowUp": "up",
    "ArrowDown": "down",
    "ArrowLeft": "left",
    "ArrowRight": "right",
    "PrintScreen": "print",
    "ContextMenu": "menu",
    "Space": "spacebar",
    **dict.fromkeys(("Shift", "Tab", "Backspace", "Home", "End", "CapsLock", "ControlOrMeta"), ""),
    **{f"F{number}": "" for number in range(1, 13)},
}
_SIGNS = "plus minus equal comma period slash backslash semicolon apostrophe grave asterisk"
_KEYS |= zip("+-=,./\\;'`*[]", [*_SIGNS.split(), "bracketleft", "bracketright"], strict=True)
_KEY_NAMES = {name: key for key, others in _KEYS.items() for name in (key.lower(), *others.split())}

Point = tuple[float, float]

# The usual kinds of move, as the owner is told them.
KINDS = (
    tr_later("click"),
    tr_later("type"),
    tr_later("press"),
    tr_later("scroll"),
    tr_later("hover"),
    tr_later("drag"),
    tr_later("wait"),
    tr_later("navigate"),
    tr_later("go back"),
    tr_later("go forward"),
    tr_later("fill"),
    tr_later("open"),
    tr_later("upload"),
    tr_later("download"),
    tr_later("pick date"),
    tr_later("sign in"),
    tr_later("ask secret"),
    tr_later("hand over"),
    tr_later("read page"),
    tr_later("switch tab"),
    tr_later("close tab"),
    tr_later("accept dialog"),
    tr_later("dismiss dialog"),
    tr_later("list windows"),
    tr_later("focus window"),
)


@dataclass(frozen=True)
class Move:
    """One thing to do. It is plain data, so that a routine can store it."""

    kind: str
    at: Point | None = None
    # How far a drag goes, in positions, or a scroll, in pixels.
    by: Point = (0, 0)
    text: str = ""
    # The keys of a chord, or the options of a list.
    values: list[str] = field(default_factory=list)
    button: str = "left"
    count: float = 1
    # A number from the list of the page's elements, or of its tabs.
    ref: int | None = None
    # What it was aimed at, in terms that outlast a change of layout.
    target: Json | None = None
    # Why the owner must agree first.
    cautions: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        detail = self.text or "+".join(self.values)
        name = self.target["name"] if self.target else ""
        if self.kind == "fill" and name:
            field, is_box = f"“{shorten(name, 60)}”", (self.target or {}).get("role") in BOXES
            if is_box and detail.lower() in (*ON, *OFF):
                ticks = detail.lower() in ON
                return (
                    tr("tick {field}", field=field) if ticks else tr("untick {field}", field=field)
                )
            value = shorten(", ".join(self.values), 200)
            return tr("set {field} to “{value}”", field=field, value=value)
        place = tr("at {x:.0f},{y:.0f}", x=self.at[0], y=self.at[1]) if self.at else ""
        if name:
            place = f"“{shorten(name, 60)}”"
            place = tr("in {field}", field=place) if detail else place
        words = [
            tr(self.kind.replace("_", " ")),
            f"“{shorten(detail, 200)}”" if detail else "",
            place,
        ]
        return joined(" ", filter(None, words))


def parse(name: str, args: Json) -> list[Move] | None:
    """The moves of a predefined action, or None if that is not one."""
    match name:
        case _ if name in _CLICKS:
            button, count = _CLICKS[name]
            return [Move("click", point(args), button=button, count=count)]
        case "move" | "hover_at":
            return [Move("hover", point(args))]
        case "mouse_down" | "mouse_up":
            return [Move(name, point(args))]
        case "drag_and_drop":
            start, end = point(args, "start_", ""), point(args, "end_", "destination_")
            return [Move("drag", start, by=(end[0] - start[0], end[1] - start[1]))]
        case "type" | "type_text_at":
            return _typing(args, legacy=name == "type_text_at")
        case "scroll" | "scroll_at" | "scroll_document":
            return [_scroll(args, 300 if name == "scroll" else 800)]
        case "press_key" | "hotkey" | "key_combination":
            return [Move("press", values=chord(args.get("keys") or args["key"]))]
        case "key_down" | "key_up":
            return [Move(name, values=chord(args["key"]))]
        case "wait" | "wait_5_seconds":
            seconds = float(args.get("seconds", 1 if name == "wait" else 5))
            return [Move("wait", count=max(0, min(seconds, LONGEST_WAIT)))]
        case "take_screenshot" | "open_web_browser":
            return []
        case "navigate" | "search":
            return [Move("navigate", text=str(args["url"]) if name == "navigate" else SEARCH_PAGE)]
        case "go_back" | "go_forward":
            return [Move(name)]
    return None


def point(args: Json, *prefixes: str) -> Point:
    prefixes = prefixes or ("",)
    prefix = next((p for p in prefixes if f"{p}x" in args), prefixes[0])
    x, y = float(args[f"{prefix}x"]), float(args[f"{prefix}y"])
    if not (0 <= x <= SPAN and 0 <= y <= SPAN):
        raise Problem(tr("{x:g},{y:g} is off the screen. Positions run from 0 to 999.", x=x, y=y))
    return min(x, SPAN - 1), min(y, SPAN - 1)


def chord(keys: Any) -> list[str]:
    """The web's names for keys given as a list, or as text such as `ctrl+shift+T`."""
    parts = [keys] if isinstance(keys, str) else keys
    names = [name for part in parts for name in re.split(r"(?<=[^+])\+(?=.)", str(part))]
    if not names:
        raise Problem(tr("No key was named. Give keys such as Enter or Control+S."))
    found = [_key(name.strip() or "space") for name in names]
    # In Control+A the capital is only a spelling, and must not press Shift.
    return [key.lower() if len(key) == 1 and len(found) > 1 else key for key in found]


def _key(name: str) -> str:
    if len(name) == 1:
        return name
    plain = re.sub(r"_[lr]$|[_ ]", "", name.lower())
    if plain not in _KEY_NAMES:
        raise Problem(
            tr(
                "There is no key {name!r}. Give keys such as Enter, PageDown or Control+S.",
                name=name,
            )
        )
    return _KEY_NAMES[plain]


def _typing(args: Json, *, legacy: bool) -> list[Move]:
    moves = [Move("click", point(args))] if "x" in args else []
    if args.get("clear_before_typing", legacy):
        moves += [Move("press", values=["ControlOrMeta", "a"]), Move("press", values=["Delete"])]
    # Enter can submit and Tab can reach a button, so each is a move that is checked by itself.
    text = str(args["text"]) + ("\n" if args.get("press_enter", legacy) else "")
    for piece in filter(None, re.split(r"([\n\t])", re.sub(r"\r\n?", "\n", text))):
        key = {"\n": "Enter", "\t": "Tab"}.get(piece)
        moves.append(Move("press", values=[key]) if key else Move("type", text=piece))
    return moves


def _scroll(args: Json, usual: float) -> Move:
    pixels = float(args.get("magnitude_in_pixels") or args.get("magnitude") or usual)
    if "magnitude_in_wheel_clicks" in args:
        pixels = float(args["magnitude_in_wheel_clicks"]) * PIXELS_PER_NOTCH
    if not 0 <= pixels <= 100 * PIXELS_PER_NOTCH:
        raise Problem(tr("Scroll by up to 10,000 pixels, or 100 wheel clicks, at a time."))
    across, down = _DIRECTIONS[str(args["direction"]).lower()]
    return Move("scroll", point(args) if "x" in args else CENTRE, (across * pixels, down * pixels))
