"""Finding the skills, and describing them to the model and to the owner."""

import json
import logging
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from importlib.metadata import entry_points

from localgem import bundled
from localgem.errors import Problem
from localgem.registry import signatures
from localgem.skill import Action, Context, Function, Skill, invoke
from localgem.store.tables import Json

logger = logging.getLogger(__name__)

DESCRIBE = "describe"
ENTRY_POINTS = "localgem.skills"
# The bytes of every prompt that added skills may take: first whole lines, then bare names.
ROOM_FOR_LINES, ROOM_FOR_NAMES = 1000, 500
ADDED = "Added by the owner (describe one first; unless it is MCP, follow the steps it gives):"


def bundled_skills() -> list[Skill]:
    """LocalGem's own skills, then those that installed packages declare."""
    names = (module.name for module in pkgutil.iter_modules(bundled.__path__))
    skills = [import_module(f"localgem.bundled.{name}").skill for name in names]
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            skill = entry.load()
            if not isinstance(skill, Skill) or skill.name in (known.name for known in skills):
                raise Problem("it must be a Skill, with a name that no other has")
            skills.append(skill)
        except Exception as error:  # noqa: BLE001 - one broken package must not stop the rest
            logger.warning("The skill %s was left out: %s", entry.value, error)
    return skills


class Catalogue:
    def __init__(self, skills: Iterable[Skill]) -> None:
        self.skills = {skill.name: skill for skill in skills}
        # Set once the application has services, which added skills are read from.
        self.context: Callable[[], Context] | None = None

    def __iter__(self) -> Iterator[Skill]:
        return iter(self.skills.values())

    def added(self) -> dict[str, Skill]:
        """The skills that come and go at run time. A name that is taken gets a suffix."""
        found: dict[str, Skill] = {}
        for _, provide in self.hooks("provide"):
            for skill in provide(self.context()) if self.context else ():
                while skill.name in self.skills or skill.name in found:
                    skill.name += "-2"
                found[skill.name] = skill
        return found

    def everything(self) -> list[Skill]:
        return [*self, *self.added().values()]

    def find(self, name: str) -> Skill | None:
        return self.skills.get(name) or self.added().get(name)

    def skill(self, name: str) -> Skill:
        if skill := self.find(name):
            return skill
        raise Problem(f"There is no skill {name!r}. The skills are: {', '.join(self.skills)}.")

    def is_outside(self, name: str) -> bool:
        skill = self.find(name)
        return bool(skill and skill.outside)

    async def load(self, ctx: Context, name: str) -> None:
        """Let a skill get ready for a call, as by starting its server."""
        skill = self.find(name)
        if skill and "load" in skill.hooks and permissions(ctx).get(name) != "off":
            await invoke(skill.hooks["load"], ctx)

    def action(self, skill_name: str, name: str) -> Action:
        skill = self.skill(skill_name)
        if name not in skill.actions:
            known = " ".join(map(signatures.signature, skill.actions.values()))
            raise Problem(f"{skill_name} has no action {name!r}. It has: {known}")
        return skill.actions[name]

    def hooks(self, name: str) -> list[tuple[Skill, Function]]:
        return [(skill, skill.hooks[name]) for skill in self if name in skill.hooks]

    def describe(self, skill_name: str) -> str:
        skill = self.skill(skill_name)
        return "\n".join(filter(None, [skill.manual, *map(_entry, skill.actions.values())]))

    def for_prompt(self, ctx: Context) -> str:
        """One line a skill, then what the skills themselves have to add."""
        off = [name for name, level in permissions(ctx).items() if level == "off"]
        lines = [
            f"{skill.name}: turned off; see /permissions"
            if skill.name in off
            else _line(ctx, skill)
            for skill in self
        ]
        extras = (add(ctx) for skill, add in self.hooks("prompt") if skill.name not in off)
        added = _added_lines(ctx, [s for s in self.added().values() if s.name not in off])
        return "\n\n".join(filter(None, ["\n".join(lines), added, *extras]))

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
                    for action in skill.actions.values()
                ],
            }
            for skill in self.everything()
        ]


def permissions(ctx: Context) -> dict[str, str]:
    """The skills that the owner has set to `ask` or `off`."""
    return dict(ctx.preferences.get("permissions", {}))


def how_to_connect(ctx: Context, skill: Skill) -> str:
    return str(skill.hooks["missing"](ctx) or "") if "missing" in skill.hooks else ""


def _entry(action: Action) -> str:
    line = f"{signatures.signature(action)}: {action.description}"
    # A signature leaves out what a schema says of each parameter.
    if action.parameters and action.skill.outside and action.parameters.get("properties"):
        parts = {key: action.parameters.get(key) for key in ("properties", "$defs", "definitions")}
        kept = {key: value for key, value in parts.items() if value}
        return f"{line} {json.dumps(kept, ensure_ascii=False, separators=(',', ':'))}"
    return line


def _added_lines(ctx: Context, skills: Sequence[Skill]) -> str:
    """However many there are, they cost every message no more than a fixed amount."""
    if not skills:
        return ""
    lines = _fitting((_line(ctx, skill) for skill in skills), ROOM_FOR_LINES)
    rest = skills[len(lines) :]
    names = _fitting((skill.name for skill in rest), ROOM_FOR_NAMES)
    more = [f"{len(rest)} more, which skills.search finds: {','.join(names)}"] if rest else []
    return "\n".join([ADDED, *lines, *more])


def _fitting(texts: Iterable[str], room: int) -> list[str]:
    kept = []
    for text in texts:
        room -= len(json.dumps(text))
        if room < 0:
            break
        kept.append(text)
    return kept


def _line(ctx: Context, skill: Skill) -> str:
    if advice := how_to_connect(ctx, skill):
        return f"{skill.name}: {advice}"
    if skill.outside:
        return f"{skill.name}: {skill.hint}"
    everyday = [signatures.signature(a) for a in skill.actions.values() if a.everyday]
    others = [action.name for action in skill.actions.values() if not action.everyday]
    more = [f"+{','.join(others)}"] if others else []
    return " ".join(filter(None, [f"{skill.name}:", *everyday, *more, skill.hint]))
