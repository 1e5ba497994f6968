"""A routine's steps as they are stored, and with the values and dates of one run."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from datetime import date
from itertools import takewhile
from urllib.parse import quote_plus

from localgem.kit.computer.moves import Move
from localgem.kit.language import english, joined, tr, tr_later
from localgem.skill import Json, Problem

from . import dates, deletions

POSTING = tr_later("This sends a form while you are signed in.")
# A replay waits and checks by itself.
UNSTORED = ("read_page", "check", "wait")
ENTERING = ("fill", "type", "pick_date")
DATED = (*ENTERING, "navigate", "download")
# Anything shorter turns up in other steps by chance.
SHORTEST_FOLLOWED = 3


def stored(moves: list[Move], today: date) -> list[Json]:
    """A password is never stored: the routine asks for it each time."""
    kept, waited = list[Move](), 0.0
    for index, move in enumerate(moves):
        if _is_overwritten(move, moves[index + 1 :]):
            continue
        target = move.target or {}
        if move.kind in ("type", "fill") and target.get("secret"):
            target = target | {"spot": [0.5, 0.5]}
            move = Move(
                "ask_secret", text=tr("the password"), target=target, cautions=move.cautions
            )
        elif move.kind == "click" and target.get("date"):
            move = Move("pick_date", text=target["date"], cautions=move.cautions)
        if move.kind == "wait":
            waited += move.count
        if move.kind in UNSTORED and not move.cautions:
            continue
        if move.target and waited:
            move, waited = replace(move, target=move.target | {"waited": waited}), 0
        # Saving the routine approves its forms, and a deletion is judged anew at each run.
        cautions = [
            c for c in english(move.cautions) if c != POSTING and not deletions.is_caution(c)
        ]
        move = with_form(move, lambda form: [_traced(field, form, kept) for field in form])
        kept.append(replace(move, cautions=cautions))
    return [asdict(_rewritten(move, lambda text: dates.relative(text, today))) for move in kept]


def with_form(move: Move, change: Callable[[list[Json]], list[Json]]) -> Move:
    """A press keeps what its form held then, for a replay to check before it presses."""
    if not (move.target and move.target.get("form")):
        return move
    return replace(move, target=move.target | {"form": change(move.target["form"])})


def scrubbed(step: Json, scrub: Callable[[str], str]) -> Json:
    move = with_form(
        Move(**step),
        lambda form: [f | {key: scrub(f[key]) for key in ("value", "wanted")} for f in form],
    )
    return asdict(replace(move, text=scrub(move.text), values=list(map(scrub, move.values))))


def usual_values(steps: list[Json], task: str) -> dict[str, str]:
    """What a run can be given, by name, and what it is otherwise."""
    moves = [Move(**step) for step in steps]
    values = {label: dates.in_words(_value(moves[index])) for label, index in _fields(moves)}
    picked = (move.target["name"] for move in moves if move.kind == "click" and move.target)
    return values | {
        name: name for name in picked if _is_in(name, task) and name not in values.values()
    }


def with_values(steps: list[Json], task: str, values: Mapping[str, str]) -> list[Move]:
    """Each is named by its field's label, or by the words of the task that it replaces."""
    moves = [Move(**step) for step in steps]
    fields, original = dict(_fields(moves)), list(moves)
    for name, new in values.items():
        wanted = name.strip().casefold()
        found = [index for label, index in fields.items() if label.casefold() == wanted]
        found = found or [i for i in fields.values() if _value(original[i]).casefold() == wanted]
        before, old = list(moves), _value(original[found[0]]) if found else name.strip()
        if len(old) >= SHORTEST_FOLLOWED and old != "off" and (found or _is_in(old, task)):
            moves = [_following(move, old, new) for move in moves]
        for index in found:
            value = dates.in_place_of(old, new)
            move = moves[index]
            several = value.split(", ") if len(move.values) > 1 else [value]
            moves[index] = (
                replace(move, values=several) if move.values else replace(move, text=value)
            )
        if not found and moves == before and wanted != new.casefold():
            usual = usual_values(steps, task).items()
            takes = joined(
                "; ", (tr("{name} (usually {value})", name=k, value=v) for k, v in usual)
            )
            raise Problem(
                tr(
                    "The routine has no value “{name}”. It takes: {values}.",
                    name=name,
                    values=takes or tr("none"),
                )
            )
    return [with_form(move, lambda form: _expected(form, original, moves)) for move in moves]


def task_with(steps: list[Json], task: str, values: Mapping[str, str]) -> str:
    """The task as the owner is shown it for one run."""
    usual = {name.casefold(): old for name, old in usual_values(steps, task).items()}
    for name, new in values.items():
        old = re.escape(usual.get(name.strip().casefold(), name.strip()))
        parts = re.split(rf"(?<![\w.:/-]){old}(?![\w:/-]|\.\w)", task, flags=re.IGNORECASE)
        remark = tr("(this time, {name}: {value})", name=name, value=new)
        task = new.join(parts) if len(parts) == 2 else f"{task} {remark}"
    return task


def on_day(move: Move, today: date) -> Move:
    """A stored step as it is made on that day, with its cautions in the owner's language."""
    move = replace(move, cautions=list(map(tr, move.cautions)))
    return _rewritten(move, lambda text: dates.on(today, text))


def listed(moves: list[Move]) -> str:
    """For a card."""
    shown = [_rewritten(move, dates.in_words) for move in moves if move.kind != "answer"]
    asks = tr(" (asks you)")
    return "\n".join(f"{n}. {m}{asks * bool(m.cautions)}" for n, m in enumerate(shown, 1))


def _is_overwritten(move: Move, later: list[Move]) -> bool:
    """Whether a field was set again before the form was sent, as after a refusal."""

    def field(fill: Move) -> list[str]:
        return [(fill.target or {}).get(key, "") for key in ("role", "name", "id")]

    same_form = takewhile(lambda each: each.kind in ("fill", "scroll", *UNSTORED), later)
    named = move.kind == "fill" and not (move.target or {}).get("row")
    return named and any(each.kind == "fill" and field(each) == field(move) for each in same_form)


def _traced(field: Json, form: list[Json], earlier: list[Move]) -> Json:
    """With the step that set it, if one did."""
    is_alone = sum(other["name"] == field["name"] for other in form) == 1
    for index, move in reversed(list(enumerate(earlier))):
        day = move.kind in ENTERING and dates.from_iso(_value(move))
        shown = day and dates.shows(field["value"], day)
        named = (move.target or {}).get("name") == field["name"] and field["touched"]
        if move.kind in ENTERING and named and (is_alone or _value(move) == field["value"]):
            return field | {"step": index, "wanted": _value(move) if shown else field["value"]}
        if move.kind == "pick_date" and shown:
            return field | {"step": index, "wanted": move.text}
    return field | {"step": None, "wanted": field["value"]}


def _expected(form: list[Json], usual: list[Move], moves: list[Move]) -> list[Json]:
    """What a form should hold, once a run's values are in its steps."""
    pairs = list(zip(usual, moves, strict=True))
    new = {n: _value(b) for n, (a, b) in enumerate(pairs) if _value(a) != _value(b)}
    # Another row or address opens another record, whose other fields are its own.
    if any(map(_opens_another, usual, moves)):
        form = [field for field in form if field["touched"] and field["role"] != "checkbox"]
    # A radio button's step may now pick its neighbour, and is read back by itself.
    if any((moves[index].target or {}).get("role") == "radio" for index in new):
        form = [field for field in form if field["role"] != "radio"]
    return [field | {"wanted": new.get(field["step"], field["wanted"])} for field in form]


def _opens_another(usual: Move, move: Move) -> bool:
    if move.kind == "navigate":
        return move.text != usual.text
    target = move.target or {}
    renamed = target.get("role") == "link" and target["name"] != (usual.target or {})["name"]
    return renamed or "within" in target


def _fields(moves: list[Move]) -> Iterator[tuple[str, int]]:
    labels: list[str] = []
    for index, move in enumerate(moves):
        if move.kind in ENTERING:
            label = (move.target or {}).get("name", "").strip(" :*")
            labels.append(label := label or ("Date" if move.kind == "pick_date" else "Text"))
            yield f"{label} {labels.count(label)}" if labels.count(label) > 1 else label, index


def _following(move: Move, old: str, new: str) -> Move:
    """A step that picked the old value, or its row, or looked for it, picks the new one."""
    if move.kind in ("navigate", "download"):
        return replace(move, text=move.text.replace(quote_plus(old), quote_plus(new)))
    if move.kind == "answer":
        return replace(move, values=[line.replace(old, new) for line in move.values])
    if not (target := move.target) or "row" not in target:
        return move
    if move.kind not in ENTERING and _is_in(old, target["name"]):
        name = new if len(target["name"]) == len(old) else target["name"].replace(old, new)
        target = target | {"name": name}
    if _is_in(old, target["row"]):
        target = target | {"within": new}

    def picked(field: Json) -> Json:
        is_old = field["step"] is None and field["value"].casefold() == old.casefold()
        return field | {"value": new, "wanted": new} if is_old else field

    return with_form(replace(move, target=target), lambda form: list(map(picked, form)))


def _is_in(words: str, text: str) -> bool:
    return len(words) >= SHORTEST_FOLLOWED and words.casefold() in text.casefold()


def _value(move: Move) -> str:
    return move.text or ", ".join(move.values)


def _rewritten(move: Move, change: Callable[[str], str]) -> Move:
    move = with_form(move, lambda form: [f | {"wanted": change(f["wanted"])} for f in form])
    if move.kind not in DATED:
        return move
    return replace(move, text=change(move.text), values=list(map(change, move.values)))
