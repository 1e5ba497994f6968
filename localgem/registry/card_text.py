"""What a card says. It shows the whole action, in words that code chose."""

import re
from collections.abc import Sequence

from localgem.formatting import parameter_title, shorten, spelt
from localgem.language import english, tr, tr_file
from localgem.markup import escape, fence
from localgem.registry.planning import Planned

# Past this, the whole of it goes in a file beside the card.
LONGEST_CARD = 7000
MOST_TITLES = 20
# These would let a card show something other than what runs.
INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f\u200b\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]"
)


def describe(actions: Sequence[Planned]) -> tuple[str, str]:
    """The card's Markdown, and the text of the file beside it if it needs one."""
    numbered = [(f"{n}. " * (len(actions) > 1), one) for n, one in enumerate(actions, 1)]
    text = "\n\n".join(_markdown(number, action) for number, action in numbered)
    if len(text) <= LONGEST_CARD:
        return text, ""
    lines = [f"🔐 **{n}{shown(one.plan.title[:200])}**" for n, one in numbered[:MOST_TITLES]]
    if more := len(actions[MOST_TITLES:]):
        lines.append(tr("…and {n:,} more.", n=more))
    lines.append(tr("It is too long for a message: read {file} above.", file=name_of_whole()))
    return "\n".join(lines), "\n\n".join(_plain(number, action) for number, action in numbered)


def name_of_whole() -> str:
    return tr_file("action.txt")


def reasons(of_each: Sequence[Sequence[str]]) -> str:
    """Why it asks, and what to beware of. What holds for only some lines says for which."""
    lines: dict[str, list[str]] = {}
    for number, said in enumerate(of_each, 1):
        for text in filter(None, said):
            lines.setdefault(text, []).append(str(number))
    common = " ".join(text for text, numbers in lines.items() if len(numbers) == len(of_each))
    others = [
        tr("For {numbers}: {reason}", numbers=", ".join(numbers), reason=text)
        if len(numbers) <= MOST_TITLES
        else tr("For most: {reason}", reason=text)
        for text, numbers in lines.items()
        if len(numbers) < len(of_each)
    ]
    return "\n".join(map(escape, filter(None, [common, *others])))


def in_brief(action: Planned) -> str:
    given = (action.plan.details or {}).items()
    details = "; ".join(f"{name}: {text}" for name, text in given if text not in action.plan.title)
    return f"{action.plan.title} ({shorten(details, 120)})" if details else action.plan.title


def visible(text: str) -> str:
    return INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], text)


def shown(text: str) -> str:
    return escape(visible(text).replace("\n", "\\n"))


def _details(action: Planned) -> dict[str, str]:
    if action.plan.details is not None:
        return action.plan.details
    skill, given = action.call.skill, action.call.params.items()
    return {parameter_title(skill, name): spelt(v) for name, v in given if v is not None}


def _markdown(number: str, action: Planned) -> str:
    lines = [f"🔐 **{number}{shown(action.plan.title)}**"]
    for name, value in _details(action).items():
        # Another program's name, such as userId, keeps its case.
        label = escape(name[0].upper() + name[1:] if name.partition(" ")[0].islower() else name)
        # Numbers are for the card's own lines, which its buttons name.
        if name.isdecimal() and "\n" not in value:
            lines.append(f"• {shown(value)}")
        elif "\n" in value or len(value) > 200 or english(name) in ("command", "code"):
            lines.append(f"{label}:\n{fence(visible(value))}")
        else:
            lines.append(f"{label}: {shown(value)}")
    return "\n".join(lines)


def _plain(number: str, action: Planned) -> str:
    details = (f"{name}: {value}" for name, value in _details(action).items())
    return visible("\n".join([number + action.plan.title, *details]))
