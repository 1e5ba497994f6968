"""Finding the skills and checking each, so that a bad one can break only itself."""

import inspect
import logging
import pkgutil
import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.metadata import entry_points

from localgem import bundled
from localgem.errors import Problem, explain
from localgem.language import tr
from localgem.registry import signatures
from localgem.settings import PACKAGE
from localgem.skill import Skill
from localgem.store import migrations, schema
from localgem.store.database import CORE, Database

logger = logging.getLogger(__name__)

# Where a skill comes from, how to load it, and whether it is LocalGem's own.
Candidate = tuple[str, Callable[[], object], bool]

ENTRY_POINTS = "localgem.skills"
NAME = re.compile(r"\w[\w-]*")
# Telegram refuses the whole menu over one command that is not like this.
COMMAND = re.compile(r"[a-z][a-z0-9_]{0,31}")


class Discovered:
    """LocalGem's own skills, then those of installed packages, then any given.

    If `first` names one of its own, the others wait for `load_rest`: most commands need none.
    Without the `computer`, whatever says that it reaches the computer is withheld. The
    `shared` agent has only the skills that say that it may.
    """

    def __init__(
        self,
        given: Iterable[Skill] = (),
        reserved: Iterable[str] = (),
        first: str = "",
        *,
        computer: bool = True,
        shared: bool = False,
    ) -> None:
        self.skills: dict[str, Skill] = {}
        # Why each skill, or part of one, was left out.
        self.faults: dict[str, str] = {}
        # Each `skill`, `skill.action` and `/command` that this agent does not have.
        self.withheld: set[str] = set()
        self._computer, self._shared = computer, shared
        self._taken, self._waiting = {CORE, *reserved}, _candidates(given)
        if first in _own_names():
            self._load([(first, partial(_bundled, first), True)])
            self._waiting = (other for other in self._waiting if other[0] != first)
        else:
            self.load_rest()

    def load_rest(self) -> bool:
        """Says whether there were any."""
        self._load(rest := list(self._waiting))
        return bool(rest)

    def update_tables(self, db: Database) -> None:
        """A skill whose tables cannot be brought up to date is left out."""
        schemas = {name: skill.schema for name, skill in self.skills.items() if skill.schema}
        for name, error in schema.prepare(db, {CORE: migrations.SCHEMA, **schemas}).items():
            self.leave_out(name, explain(error))

    def _load(self, candidates: Iterable[Candidate]) -> None:
        for origin, load, own in candidates:
            try:
                skill = load()
                if not isinstance(skill, Skill) or skill.name in {*self.skills, *self._taken}:
                    raise Problem(tr("It must be a Skill, with a name that no other has."))
                _check(skill, thoroughly=not own)
            except (Exception, SystemExit) as error:  # noqa: BLE001 - the rest must still load
                self.leave_out(origin, _located(error))
            else:
                self.add(skill)

    def add(self, skill: Skill) -> None:
        if self._computer:
            self.skills[skill.name] = skill
        elif skill.computer or (self._shared and not skill.shared):
            self.withheld |= {skill.name, *(f"/{name}" for name in skill.commands)}
        else:
            kept = {name: action for name, action in skill.actions.items() if not action.computer}
            self.withheld |= {f"{skill.name}.{name}" for name in skill.actions.keys() - kept}
            # A copy, since every agent of this process has the same skill.
            self.skills[skill.name] = replace(skill, actions=kept)

    def leave_out(self, name: str, why: object) -> None:
        logger.warning("The skill %s was left out: %s", name, why)
        self.skills.pop(name, None)
        self.faults[name] = str(why)


def _located(error: BaseException) -> str:
    """For the skill's author: what was raised, and the last line of theirs that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if not f.filename.startswith((str(PACKAGE), "<"))]
    what = str(error) if isinstance(error, Problem) else f"{type(error).__name__}: {error}"
    own = next((frame for frame in theirs if frame.name == "<module>"), None)
    return f"{what} ({own.filename}, line {own.lineno})" if own else what


def _own_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(bundled.__path__)]


def _candidates(given: Iterable[Skill]) -> Iterator[Candidate]:
    for name in _own_names():
        yield name, partial(_bundled, name), True
    for entry in entry_points(group=ENTRY_POINTS):
        yield entry.value, entry.load, False
    for skill in given:
        yield f"given as {skill.name}", partial(lambda same: same, skill), False


def _bundled(name: str) -> object:
    return import_module(f"localgem.bundled.{name}").skill


def _check(skill: Skill, *, thoroughly: bool) -> None:
    if not NAME.fullmatch(skill.name):
        raise Problem(tr("Its name may hold only letters, digits, - and _."))
    if not all(isinstance(text, str) for text in (skill.description, skill.hint, skill.manual)):
        raise Problem(tr("Its description, hint and manual must be text."))
    for name, command in skill.commands.items():
        if thoroughly and not signatures.accepts(command.function, None, ""):
            raise Problem(tr("The function of /{name} must take (ctx, argument).", name=name))
        if not COMMAND.fullmatch(name) or not 0 < len(command.description) <= 256:
            raise Problem(
                tr("/{name} needs a lower-case name, and a description of a line.", name=name)
            )
    if skill.schema and not isinstance(skill.schema.migrations, Sequence):
        raise Problem(tr("Give its Schema a list of migrations."))
    hooks = skill.hooks
    for function in (*hooks.prompt, *hooks.recall, *hooks.missing, *hooks.provide, *hooks.forget):
        if inspect.iscoroutinefunction(function):
            raise Problem(
                tr(
                    "{name} is not awaited. Declare it with def, not async def.",
                    name=function.__name__,
                )
            )
    for claim in skill.claims:
        if thoroughly:
            re.compile(claim.said), re.compile(claim.asked)
    for action in skill.actions.values():
        try:
            signatures.check(action)
            # Building a validator loads pydantic, which the start does not otherwise wait for.
            if thoroughly:
                signatures.schema(action)
        except Exception as error:
            raise Problem(
                tr("Its action {name} cannot be read: {error}", name=action.name, error=error)
            ) from error
