"""What an action returns or raises."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, Protocol

from localgem.errors import Problem
from localgem.store.outbox import Button

Function = Callable[..., Any]


class Effect(StrEnum):
    """What an action can do, which decides when it needs the owner's tap."""

    READ = "read"
    WORK = "work"
    FETCH = "fetch"
    CHANGE = "change"
    ACT = "act"


@dataclass(frozen=True)
class Plan:
    """What one call would do. A tap holds only while all of it stays the same."""

    # One plain line, such as "Delete notes.txt".
    title: str
    # Replaces the declared effect.
    effect: Effect | None = None
    # What a fetch opens. It needs no tap if the owner gave all of these, or a search did.
    urls: Sequence[str] = ()
    # What a fetch sets out to do. It needs no tap if these are the owner's very words.
    task: str = ""
    # What "Allow for this task" would grant. With none, the card has no such button.
    scopes: Sequence[str] = ()
    warning: str = ""
    # Replaces the parameters on the card, and so must show all that they mean.
    details: dict[str, str] | None = None
    # The name and content of a file to send just before the card, such as source code.
    attachment: tuple[str, bytes] | None = None
    # Carries the plan out, and returns data or a `Result`. It takes no arguments.
    run: Callable[[], Any] | None = None
    # What it acts on: a lasting id for each thing, and the name that the owner knows it by.
    # A newer card for one of them replaces this one.
    targets: Mapping[str, str] = field(default_factory=dict)
    # JSON that differs once a target has changed, such as a file's fingerprint.
    state: Any = None
    # What it keeps for later, such as a fact or an address, to compare with the owner's words.
    # A fetch with no `urls` or `task` needs no tap if the owner dictated these.
    words: str = ""
    # How many things `work` adds. Outside text may add only a few without a tap.
    additions: int = 1
    # Whether the owner may trust its `scopes` for good. After outside text, that covers it only if
    # its `urls`, and its `task` or else its `words`, are the owner's own.
    lasting: bool = False
    # Whether it only reads, and sends out nothing new. A lasting grant then needs no `words`.
    only_reads: bool = False
    # The same with the owner's own sentence, which runs unasked if the model has reworded them.
    verbatim: "Plan | None" = None
    # Safer forms of it. The first that a lasting grant covers runs in its place, if it would ask.
    instead: "Sequence[Plan]" = ()
    # For ticking things off, which loses nothing: the names of those that stay open. The owner may
    # then name just those, or mean the list that they were just shown.
    all_but: Sequence[str] | None = None
    # What others in the household will read. After outside text it takes a tap, unless the owner
    # dictated all of it, and said each of the `cues`, such as "Tom" or "everyone|all of us".
    reveals: str = ""
    cues: Sequence[str] = ()
    # How the owner may refer to the last thing of this skill's that they got a receipt for.
    called: Sequence[str] = ()
    # Whether it only adds `words` to its targets. The message before may then have named them.
    extends: bool = False
    # The targets that it may be an answer to. A reply to one of them needs no `cues`.
    answers: Sequence[str] = ()
    # Whether it only adds, and uses nothing that another skill could change first, such as a file.
    # As `work` it then passes a card, unless that is of its own skill and does not stand alone.
    stands_alone: bool = False


@dataclass(frozen=True)
class Undo:
    """A function declared with `Skill.undo`, and its JSON arguments."""

    function: Function
    args: dict[str, Any]


@dataclass(frozen=True)
class Result:
    """An action may return bare data instead, if that is all it has."""

    data: Any = None
    # One plain line for the owner, built from what was stored and not from what was asked.
    receipt: str = ""
    # Whether the effect was checked by reading it back.
    confirmed: bool = False
    undo: Undo | None = None
    # Overrides the action's `trusted`.
    tainted: bool | None = None
    # MIME types and bytes, for the model to look at.
    media: Sequence[tuple[str, bytes]] = ()
    # Link buttons to show under the turn's answer.
    links: Sequence[Button] = ()
    # The data as Markdown for the owner, so that asking for it takes no second model call.
    view: str = ""
    # Whether a read has sent the owner its answer itself, in place of a view.
    shown: bool = False
    # What the model must hear of before it answers, such as a clash.
    warning: str = ""
    # The ids, as in `Plan.targets`, of things that did not exist before this call.
    made: Sequence[str] = ()
    # Addresses that a search engine returned, which may be opened without a tap.
    found: Sequence[str] = ()
    # Whether the links in the data may be tapped: never if the model could have written them.
    # By default those of a read or a fetch may.
    source: bool | None = None
    # Whether a fetch turned out to change something, as by sending a form. It is logged as an act.
    acted: bool = False


@dataclass(frozen=True)
class Claim:
    """English words by which a model says that it used this skill, checked against the log."""

    said: str
    correction: str
    # Words by which the owner asks for it, so that any statement in reply is a claim.
    asked: str = ""
    # What bears it out, as "skill" or "skill.action". By default, any change by this skill.
    actions: Sequence[str] = ()


@dataclass(frozen=True)
class Finding:
    """One line of `localgem doctor`. `off` is for what is optional and not set up."""

    name: str
    state: Literal["ok", "off", "failed"]
    detail: str
    fix: str = ""


class Dialogue(Protocol):
    """The owner, in a terminal or in the chat. It blocks, and the model sees none of it."""

    @property
    def ended(self) -> bool:
        """Whether the owner has left, so that a long wait can end."""

    def say(self, text: str) -> None:
        """Plain text. Its addresses can be tapped, so it must hold no outside text."""

    def report(self, text: str, *, worked: bool) -> None:
        """How an attempt went, which may be in a server's words."""

    def open(self, url: str) -> None:
        """Give the owner a page to visit."""

    def ask(
        self, question: str, *, secret: bool = False, choices: Sequence[str] = (), empty: str = ""
    ) -> str:
        """What was typed or chosen. `empty` says what no answer does, such as "skip".

        Raises `EOFError` once the owner has left.
        """


class ForAgent(Problem):
    """Raised by a command that cannot read its words: the agent gets the owner's message."""


class Denied(Problem):
    """The owner refused a call that this one made, or its card was withdrawn."""


class Fixable(Problem):
    """Its receipt gets a button that puts it right. The handler is named as `skill.function`."""

    def __init__(self, message: str, remedy: Button) -> None:
        super().__init__(message)
        self.remedy = remedy


class Unavailable(Problem):
    """The skill that was called is turned off, not connected, or only the owner's."""


class NeedsTap(Problem):
    """The call was not run, because it would have had to ask."""
