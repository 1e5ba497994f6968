"""A skill, and the decorators that declare its parts."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Concatenate, Literal, NamedTuple, TypeAlias, TypeVar

from localgem.errors import Problem
from localgem.language import tr
from localgem.settings import Settings
from localgem.skill.context import Context
from localgem.skill.moving import Home, Offer
from localgem.skill.values import Claim, Dialogue, Effect, Finding, Function, Plan, Result
from localgem.store.schema import Schema

T = TypeVar("T")
# What a `def` or an `async def` gives.
Gives: TypeAlias = T | Awaitable[T]
# The strictest setting of /permissions under which periodic work still runs.
Despite = Literal["", "ask", "off"]

Line = Callable[[Context], str]
Work = Callable[[Context], Gives[None]]
Check = Callable[[Context], Gives[float | None]]
Handler = Callable[Concatenate[Context, ...], Gives[str | None]]
Answered = Callable[[Context, str], Gives[None]]
Preview = Callable[[Context, Path], Gives[Result | None]]
Terminal = Callable[[Context, list[str]], Gives[int]]
Setup = Callable[[Settings], Settings]
# Each connected account by its name, with the settings to save in order to disconnect it.
Accounts = Mapping[str, Mapping[str, str]]
Connect = Callable[[Settings, Dialogue], dict[str, str]]
Imports = Callable[[Context, Home], Iterable[Offer]]
Doctor = Callable[[Context], Gives[list[Finding]]]
Provide = Callable[[Context], "list[Skill]"]
Records = Callable[[Context], dict[str, str]]
Forget = Callable[[Context, Callable[[str], str]], None]

AnyFunction = TypeVar("AnyFunction", bound=Callable[Concatenate[Context, ...], Any])
AnyPlanner = TypeVar("AnyPlanner", bound=Callable[Concatenate[Context, ...], Gives[Plan]])
AnyHandler = TypeVar("AnyHandler", bound=Handler)


@dataclass
class Action:
    skill: "Skill"
    function: Function
    name: str
    effect: Effect
    everyday: bool = True
    trusted: bool = False
    repeatable: bool = False
    computer: bool = False
    household: bool = False
    planner: Function | None = None
    checker: Function | None = None
    # For an action made at run time: a JSON schema and a description, in place of types and a
    # docstring. Its functions then take `(ctx, params)`.
    parameters: dict[str, Any] | None = None
    about: str = ""

    @property
    def description(self) -> str:
        return " ".join((self.about or self.function.__doc__ or "").split())

    @property
    def internal(self) -> bool:
        """Only its skill's code, its `friends` and views call it. The model never hears of it."""
        named_outside = self.skill.outside and self.parameters is not None
        return self.name.startswith("_") and not named_outside

    def plan(self, function: AnyPlanner) -> AnyPlanner:
        """Declare `(ctx, <any of the parameters>) -> Plan`, for an action that returns none."""
        self.planner = function
        return function

    def recover(self, function: AnyFunction) -> AnyFunction:
        """Declare how to find out after a crash whether the call happened.

        `(ctx, <any of the parameters>)` returns its `Result` if it did, and None if it cannot tell.
        """
        self.checker = function
        return function


@dataclass(frozen=True)
class Command:
    description: str
    function: Handler
    # Runs at once, instead of after the messages before it.
    urgent: bool = False
    # The heading of a view in the console that shows its reply, and the hint in its search box.
    view: str = ""
    search: str = ""
    computer: bool = False


class View(NamedTuple):
    heading: str
    page: Function | str
    # The hint in its search box. With none, it has no box.
    search: str = ""


@dataclass(frozen=True)
class Periodic:
    function: Check
    # With none, it runs at every heartbeat.
    seconds: float = 0
    # What it does, to follow "I can't".
    purpose: str = ""
    despite: Despite = ""
    after_changes: bool = False


@dataclass
class Hooks:
    """Each may be declared several times, and all of them run."""

    prompt: list[Line] = field(default_factory=list)
    missing: list[Line] = field(default_factory=list)
    provide: list[Provide] = field(default_factory=list)
    load: list[Work] = field(default_factory=list)
    close: list[Work] = field(default_factory=list)
    periodic: list[Periodic] = field(default_factory=list)
    preview: list[Preview] = field(default_factory=list)
    recall: list[Callable[[Context, str], str]] = field(default_factory=list)
    answered: list[Answered] = field(default_factory=list)
    forget: list[Forget] = field(default_factory=list)
    records: list[Records] = field(default_factory=list)
    screenshot: list[Work] = field(default_factory=list)
    portraits: list[Action] = field(default_factory=list)
    terminal: list[Terminal] = field(default_factory=list)
    setup: list[Setup] = field(default_factory=list)
    connect: list[Connect] = field(default_factory=list)
    connected: list[Work] = field(default_factory=list)
    accounts: list[Callable[[Settings], Accounts]] = field(default_factory=list)
    imports: list[Imports] = field(default_factory=list)
    doctor: list[Doctor] = field(default_factory=list)


@dataclass
class Skill:
    name: str
    # One sentence for the owner.
    description: str
    # For the model, in every prompt: only what the name and the signatures do not say.
    hint: str = ""
    schema: Schema | None = None
    claim: Claim | Sequence[Claim] | None = None
    # Instructions that "describe" gives before the signatures.
    manual: str = ""
    # Whether someone else wrote the manual and the actions' names and descriptions. They then stay
    # out of the prompt, and whatever quotes them is tainted.
    outside: bool = False
    # Whether it stands for searching the web, so that limiting it also ends the router's lookups.
    searches: bool = False
    # Its folders in the data folder that backups leave out.
    caches: Sequence[str] = ()
    # One sentence for /start: something to try, or how to connect it.
    welcome: str = ""
    # The other skills whose code may call its internal actions.
    friends: Sequence[str] = ()
    # Whether it reaches the computer, so that in a household only the owner has it.
    computer: bool = False
    # Whether the household's shared agent has it too, for groups and for `ctx.in_shared()`.
    shared: bool = False
    actions: dict[str, Action] = field(default_factory=dict)
    commands: dict[str, Command] = field(default_factory=dict)
    buttons: dict[str, Handler] = field(default_factory=dict)
    receivers: dict[str, Handler] = field(default_factory=dict)
    undoers: dict[str, Function] = field(default_factory=dict)
    views: dict[str, View] = field(default_factory=dict)
    hooks: Hooks = field(default_factory=Hooks)

    @property
    def offered(self) -> list[Action]:
        return [action for action in self.actions.values() if not action.internal]

    @property
    def claims(self) -> Sequence[Claim]:
        return [self.claim] if isinstance(self.claim, Claim) else self.claim or []

    def action(
        self,
        effect: Effect = Effect.ACT,
        *,
        name: str = "",
        everyday: bool = True,
        trusted: bool = False,
        repeatable: bool = False,
        computer: bool = False,
        household: bool = False,
    ) -> Callable[[Function], Action]:
        """Declare `(ctx, typed parameters...)`, with a docstring for the model.

        One declared `-> Plan` changes nothing itself: its plan is shown if need be, and then run.
        `everyday` puts its signature in every prompt. `trusted` says that its results hold no
        outside text. `repeatable` says that running it twice does no more than running it once.
        `computer` says that it reaches the computer, so that a household's members do not have it.
        `household` keeps it out of the prompt of an owner who is alone.
        """
        if callable(effect):
            raise Problem(tr("Call the decorator, as in @skill.action(Effect.READ)."))

        def declare(function: Function) -> Action:
            called = name or function.__name__
            marks = everyday, trusted, repeatable, computer, household
            action = Action(self, function, called, effect, *marks)
            self.actions[called] = action
            return action

        return declare

    def command(
        self,
        name: str,
        description: str,
        *,
        urgent: bool = False,
        view: str = "",
        search: str = "",
        computer: bool = False,
    ) -> Callable[[AnyHandler], AnyHandler]:
        """Declare a slash command, `(ctx, argument)`. Markdown that it returns is the reply."""

        def declare(function: AnyHandler) -> AnyHandler:
            self.commands[name] = Command(description, function, urgent, view, search, computer)
            return function

        return declare

    def view(self, name: str, heading: str, page: Function | str, *, search: str = "") -> None:
        """Add a view to the console: `def page(ctx, looking) -> Page`; see `localgem.kit.views`.

        It cannot write to the database. Given as "module:function", it is imported at first use.
        With no `heading`, it only adds to another skill's view of that name.
        """
        if not (name.isascii() and name.isalnum()):
            raise Problem(tr("A view's name may hold only letters and digits."))
        self.views[name] = View(heading, page, search)

    def button(self, function: AnyHandler) -> AnyHandler:
        """Declare `(ctx, *args)` for `Button(label, "<skill>.<function>", args)`.

        It may run twice. Text that it returns is shown briefly.
        """
        self.buttons[function.__name__] = function
        return function

    def receiver(self, function: AnyHandler) -> AnyHandler:
        """Declare `(ctx, sender, **arguments)` for `ctx.household.hand(to, "<skill>.<function>")`.

        It runs in the agent of the person that it was handed to, maybe twice. `sender` is a
        `Person`, or None for the shared agent.
        """
        self.receivers[function.__name__] = function
        return function

    def undo(self, function: AnyFunction) -> AnyFunction:
        """Declare `(ctx, **args)`, which takes an action back or raises `Problem`."""
        self.undoers[function.__name__] = function
        return function

    def every(
        self,
        seconds: float,
        purpose: str = "",
        *,
        despite: Despite = "",
        after_changes: bool = False,
    ) -> Callable[[Check], Check]:
        """Declare periodic work. It may return an earlier time at which to run again.

        With `after_changes`, it also runs once the skill has changed something. If it raises, it is
        tried less and less often, and after half an hour the owner is told "I can't <purpose>".
        It pauses while the skill is set to ask or off: `despite="ask"` is for carrying out what
        the owner approved, and `despite="off"` for cleaning up.
        """

        def declare(function: Check) -> Check:
            self.hooks.periodic.append(Periodic(function, seconds, purpose, despite, after_changes))
            return function

        return declare

    def tick(self, function: Check) -> Check:
        """Declare periodic work for every few seconds, as `every(0)` does."""
        return self.every(0)(function)

    def prompt(self, function: Line) -> Line:
        """Declare a few untainted lines for every prompt. It must be instant."""
        return _added(self.hooks.prompt, function)

    def recall(self, function: Callable[[Context, str], str]) -> Callable[[Context, str], str]:
        """Declare a few untainted lines that bear on the owner's message, to be sent with it."""
        return _added(self.hooks.recall, function)

    def missing(self, function: Line) -> Line:
        """Declare how to connect this skill, or nothing if it is ready. It must be instant."""
        return _added(self.hooks.missing, function)

    def preview(self, function: Preview) -> Preview:
        """Declare how to show the model a file that arrives."""
        return _added(self.hooks.preview, function)

    def answered(self, function: Answered) -> Answered:
        """Declare what follows a turn's answer, given its Markdown."""
        return _added(self.hooks.answered, function)

    def forget(self, function: Forget) -> Forget:
        """Declare `def (ctx, scrub)`, which wipes the skill's copies of what is being forgotten.

        `scrub` returns a text without the forgotten sentences.
        """
        return _added(self.hooks.forget, function)

    def records(self, function: Records) -> Records:
        """Declare `def (ctx)`, which gives all that the skill keeps as texts, by file name.

        A member who leaves gets them, so they are for a person to read.
        """
        return _added(self.hooks.records, function)

    def close(self, function: Work) -> Work:
        """Declare how to release what the skill holds when LocalGem stops."""
        return _added(self.hooks.close, function)

    def screenshot(self, function: Work) -> Work:
        """Declare how Live sees the screen after an `act`: run an action that gives a picture."""
        return _added(self.hooks.screenshot, function)

    def portraits(self, action: Action) -> Action:
        """Mark the action that gives Live people's names, and their photos in the same order."""
        return _added(self.hooks.portraits, action)

    def terminal(self, function: Terminal) -> Terminal:
        """Declare the command `localgem <skill> ...`, which returns its exit code.

        Its docstring is its line in `localgem --help`.
        """
        return _added(self.hooks.terminal, function)

    def setup(self, function: Setup) -> Setup:
        """Declare a `localgem setup <skill>` that needs the terminal. Prefer `connect`."""
        return _added(self.hooks.setup, function)

    def connect(self, function: Connect) -> Connect:
        """Declare the dialogue of /connect and `localgem setup`. It returns settings to save."""
        return _added(self.hooks.connect, function)

    def connected(self, function: Work) -> Work:
        """Declare how to let go of the earlier account, once /connect has changed the settings."""
        return _added(self.hooks.connected, function)

    def imports(self, function: Imports) -> Imports:
        """Declare `def (ctx, home)`, which offers calls that bring over another agent's things."""
        return _added(self.hooks.imports, function)

    def doctor(self, function: Doctor) -> Doctor:
        """Declare checks for `localgem doctor`, which call no model."""
        return _added(self.hooks.doctor, function)

    def provide(self, function: Provide) -> Provide:
        """Declare skills that come and go at run time. It must be instant."""
        return _added(self.hooks.provide, function)

    def load(self, function: Work) -> Work:
        """Declare what runs before each call, and may fill in `actions` and `manual`."""
        return _added(self.hooks.load, function)


def _added(hooks: list[T], function: T) -> T:
    hooks.append(function)
    return function
