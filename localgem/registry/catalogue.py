"""The skills as the owner's settings leave them, for the model and for the rest of the core."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from localgem.errors import Problem, explain
from localgem.formatting import named
from localgem.household import owners_only
from localgem.kit.committing import COMMIT, commit_action
from localgem.language import english, joined, tr
from localgem.registry import signatures
from localgem.registry.discovery import Discovered
from localgem.services import Services
from localgem.skill import Action, Context, Result, Skill, Unavailable
from localgem.store.tables import Json
from localgem.tasks import invoke

logger = logging.getLogger(__name__)

T = TypeVar("T")

DESCRIBE = "describe"
# The bytes of every prompt that added skills may take: first whole lines, then bare names.
ROOM_FOR_LINES, ROOM_FOR_NAMES = 1000, 500
# With its label, 600 bytes a message. The skill with least to say is heard first.
ROOM_FOR_RECALL = 560
ADDED = "Added by the owner (describe one first; unless it is MCP, follow the steps it gives):"


class Catalogue:
    def __init__(
        self, found: Discovered, services: Services, context: Callable[[str], Context]
    ) -> None:
        # Those loaded so far. Going through the catalogue, or missing one, loads the rest.
        self.skills, self.faults, self.withheld = found.skills, found.faults, found.withheld
        self._found, self._db, self._household = found, services.db, services.household
        self._permissions, self._context = services.permissions, context
        # A skill that comes and goes is its provider's code, and has its provider's tables.
        self.providers: dict[str, str] = {}

    def __iter__(self) -> Iterator[Skill]:
        if self._found.load_rest():
            self._found.update_tables(self._db)
        return iter(self.skills.values())

    def turned_on(self) -> list[Skill]:
        limited = self._permissions.limited
        return [skill for skill in self if limited.get(skill.name) != "off"]

    def unlimited(self) -> list[Skill]:
        """Those that may do things that nobody asked of them."""
        limited = self._permissions.limited
        return [skill for skill in self if skill.name not in limited]

    def added(self) -> dict[str, Skill]:
        """The skills that come and go at run time. A name that is taken gets a suffix."""
        found: dict[str, Skill] = {}
        for provider in self:
            for skills in self._ask(provider, provider.hooks.provide, list):
                for skill in skills:
                    while skill.name in self.skills or skill.name in found:
                        skill.name += "-2"
                    found[skill.name], self.providers[skill.name] = skill, provider.name
        return found

    def everything(self) -> list[Skill]:
        return [*self, *self.added().values()]

    def find(self, name: str) -> Skill | None:
        return self.skills.get(name) or next((s for s in self.everything() if s.name == name), None)

    def skill(self, name: str) -> Skill:
        if skill := self.find(name):
            return skill
        if name in self.withheld:
            raise Unavailable(owners_only())
        raise Problem(
            tr(
                "There is no skill {name!r}. The skills are: {skills}.",
                name=name,
                skills=joined(", ", map(named, self.skills)),
            )
        )

    def withholds(self, skill: str, action: str) -> bool:
        """Of a skill that has been looked for. A member or a group does not have them all."""
        return bool({skill, f"{skill}.{action}"} & self.withheld)

    def require_within_reach(self, skill: str, action: str) -> None:
        if self.withholds(skill, action):
            raise Unavailable(owners_only())

    def is_outside(self, name: str) -> bool:
        skill = self.find(name)
        return bool(skill and skill.outside)

    async def load(self, name: str) -> None:
        """Let a skill get ready for a call, as by starting its server."""
        skill = self.find(name)
        for load in skill.hooks.load if skill else ():
            if self._permissions.level(name) != "off":
                await invoke(load, self._context(name))

    def action(self, skill_name: str, name: str, *, internal: bool = False) -> Action:
        skill = self.skill(skill_name)
        if internal and name == COMMIT:
            return commit_action(skill)
        self.require_within_reach(skill_name, name)
        if name not in skill.actions or (skill.actions[name].internal and not internal):
            known = " ".join(map(signatures.signature, skill.offered))
            raise Problem(
                tr(
                    "{skill} has no action {name!r}. It has: {actions}",
                    skill=skill_name,
                    name=name,
                    actions=known,
                )
            )
        return skill.actions[name]

    def how_to_connect(self, skill: Skill) -> str:
        return joined(" ", self._ask(skill, skill.hooks.missing, str))

    def describe(self, skill_name: str) -> str:
        skill = self.skill(skill_name)
        return "\n".join(filter(None, [skill.manual, *map(_entry, skill.offered)]))

    def for_prompt(self) -> str:
        """One line a skill, then what the skills themselves have to add."""
        off = [name for name, level in self._permissions.limited.items() if level == "off"]
        lines = [
            f"{skill.name}: turned off; see /permissions"
            if skill.name in off
            else self._line(skill)
            for skill in self
        ]
        added = self._added_lines([s for s in self.added().values() if s.name not in off])
        extras = [
            text for s in self if s.name not in off for text in self._ask(s, s.hooks.prompt, str)
        ]
        return "\n\n".join(filter(None, ["\n".join(lines), added, *english(extras)]))

    def recalled(self, message: str) -> str:
        """What the skills know that bears on the owner's message."""
        told = (t for s in self.unlimited() for t in self._ask(s, s.hooks.recall, str, message))
        lines = (line for text in sorted(map(english, told), key=len) for line in text.splitlines())
        return "\n".join(_fitting(lines, ROOM_FOR_RECALL, lambda line: len(line.encode()) + 1))

    async def preview(self, ctx: Context, path: Path) -> Result:
        """A file as the first skill that can open it shows it to the model."""
        for skill in self.unlimited():
            for preview in skill.hooks.preview:
                try:
                    shown = await invoke(preview, replace(ctx, skill=skill.name), path)
                except (Problem, OSError):
                    raise
                except Exception as error:  # noqa: BLE001 - another skill may be able to show it
                    logger.info("%s could not show a file: %s", skill.name, explain(error))
                else:
                    if isinstance(shown, Result):
                        return shown
        return Result("Not opened.")

    def as_json(self) -> list[Json]:
        return [
            {
                "name": skill.name,
                "description": skill.description,
                "actions": [
                    {
                        "name": action.name,
                        "effect": action.effect,
                        "description": action.description,
                        "signature": signatures.signature(action),
                        "parameters": signatures.schema(action),
                    }
                    for action in skill.offered
                ],
            }
            for skill in self.everything()
        ]

    def _ask(
        self, skill: Skill, hooks: Iterable[Callable[..., Any]], kind: type[T], *arguments: Any
    ) -> Iterator[T]:
        """The answers of instant hooks. Every turn needs these, so one that fails is left out."""
        for hook in hooks:
            try:
                answer = hook(self._context(skill.name), *arguments)
            except Exception as error:  # noqa: BLE001 - whatever a skill raises
                logger.info("A hook of %s failed: %s", skill.name, explain(error))
            else:
                if answer and isinstance(answer, kind):
                    yield answer

    def _added_lines(self, skills: Sequence[Skill]) -> str:
        """However many there are, they cost every message no more than a fixed amount."""
        if not skills:
            return ""
        lines = _fitting(map(self._line, skills), ROOM_FOR_LINES)
        rest = skills[len(lines) :]
        names = _fitting((skill.name for skill in rest), ROOM_FOR_NAMES)
        more = [f"{len(rest)} more, which you can search for: {','.join(names)}"] if rest else []
        return "\n".join([ADDED, *lines, *more])

    def _line(self, skill: Skill) -> str:
        if advice := self.how_to_connect(skill):
            return f"{skill.name}: {english(advice)}"
        if skill.outside:
            return f"{skill.name}: {skill.hint}"
        offered = [a for a in skill.offered if not a.household or self._household.people]
        everyday = [signatures.signature(action) for action in offered if action.everyday]
        others = [action.name for action in offered if not action.everyday]
        more = [f"+{','.join(others)}"] if others else []
        return " ".join(filter(None, [f"{skill.name}:", *everyday, *more, skill.hint]))


def _entry(action: Action) -> str:
    line = f"{signatures.signature(action)}: {action.description}"
    # A signature leaves out what a schema says of each parameter.
    if action.parameters and action.skill.outside and action.parameters.get("properties"):
        parts = {key: action.parameters.get(key) for key in ("properties", "$defs", "definitions")}
        kept = {key: value for key, value in parts.items() if value}
        return f"{line} {json.dumps(kept, ensure_ascii=False, separators=(',', ':'))}"
    return line


def _fitting(
    texts: Iterable[str], room: int, size: Callable[[str], int] = lambda t: len(json.dumps(t))
) -> list[str]:
    kept = []
    for text in texts:
        room -= size(text)
        if room < 0:
            break
        kept.append(text)
    return kept
