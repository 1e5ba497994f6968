"""What a skill shows in the console. It is all plain text: nothing here is read as markup."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from localgem.formatting import loosely
from localgem.language import number, tr

ROWS_AT_A_TIME = 25
# `lines` gives a list, and so does `several`, whose `value` is choices with commas between.
# `when` is a day with or without a time, and `point` a latitude and longitude. A `file` is
# uploaded to the inbox, like one that is sent in the chat, and gives its path.
Kind = Literal[
    "text", "long", "lines", "several", "number", "date", "datetime", "when", "point", "file"
]


@dataclass(frozen=True)
class Field:
    """One parameter that the owner fills in. Left empty, it is not passed, unless `blank`."""

    name: str
    label: str
    value: str = ""
    kind: Kind = "text"
    # Values, and what the owner knows them as.
    choices: Mapping[str, str] = field(default_factory=dict)
    required: bool = False
    # How else to take its value away, for a form that passes only changes.
    if_emptied: str = ""
    # For a file: what may be typed in its place.
    otherwise: str = ""
    # Whether it shows only once More options is pressed.
    rare: bool = False
    # Whether no text at all is a value too.
    blank: bool = False


@dataclass(frozen=True)
class Control:
    """A button that runs "skill.action" through the gate, after a form if it has `fields`.

    A form is refused if its row, or what its fields began with, has changed since it was opened.
    """

    label: str
    action: str = ""
    params: Mapping[str, Any] = field(default_factory=dict)
    fields: Sequence[Field] = ()
    # Whether a field that the owner left as it was is not passed either.
    only_changes: bool = False
    # In place of an action: a handler as in `Button`, which is given the values of `params`.
    button: str = ""
    style: Literal["", "danger", "primary"] = ""
    # In place of an action: how a request to the agent begins. What is filled in follows it.
    request: str = ""
    # Makes the action's parameters of the form's, where they differ. It may raise a `Problem`.
    shape: Callable[[dict[str, Any]], dict[str, Any]] = dict
    # Whether the fields begin with how things are, so that with none changed nothing runs.
    edits: bool = False


@dataclass(frozen=True)
class Row:
    # The same for as long as it is the same thing, and unique on its page.
    key: str
    title: str
    details: Sequence[str] = ()
    controls: Sequence[Control] = ()
    # A word or two for its state, such as "Paused".
    tag: str = ""
    warning: str = ""
    # A longer text, whose line breaks are kept.
    text: str = ""
    # The place that its title leads to.
    opens: str = ""
    rows: Sequence["Row"] = ()
    # Paragraphs that show only once their heading is pressed.
    folded: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Section:
    """Rows past `Looking.limit` give way to Show more, so give one more if there are any."""

    heading: str
    rows: Sequence[Row]


@dataclass(frozen=True)
class Page:
    sections: Sequence[Section] = ()
    controls: Sequence[Control] = ()
    # The places to offer at the top, and their names. A view opens at "".
    places: Mapping[str, str] = field(default_factory=dict)
    # What to say if there are no rows.
    empty: str = ""


@dataclass(frozen=True)
class Looking:
    """Where in a view one tab is, and what it searches for."""

    place: str = ""
    query: str = ""
    limit: int = ROWS_AT_A_TIME

    @cached_property
    def words(self) -> list[str]:
        return folded(self.query).split()

    def matches(self, *texts: str) -> bool:
        """Whether the texts hold every word of the search, whatever its case and accents."""
        whole = folded("\n".join(texts)) if self.words else ""
        return all(word in whole for word in self.words)


def counted(name: str, total: int) -> str:
    """A place's name, with how much is there."""
    return f"{name} ({number(total)})" if total else name


def yes_or_no(name: str, label: str, *, rare: bool = False) -> Field:
    return Field(name, label, choices={"": tr("No"), "true": tr("Yes")}, rare=rare)


def folded(text: str) -> str:
    """Most text takes the quick way, which counts in a year of it."""
    return text.lower() if text.isascii() else loosely(text)
