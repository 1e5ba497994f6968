"""Finding the skills, and describing them to the model and to the owner."""

import pkgutil
from collections.abc import Iterable, Iterator
from importlib import import_module

from localgem import bundled
from localgem.errors import Problem
from localgem.registry import signatures
from localgem.skill import Action, Context, Function, Skill
from localgem.store.tables import Json

DESCRIBE = "describe"


def bundled_skills() -> list[Skill]:
    names = (module.name for module in pkgutil.iter_modules(bundled.__path__))
    return [import_module(f"localgem.bundled.{name}").skill for name in names]


class Catalogue:
    def __init__(self, skills: Iterable[Skill]) -> None:
        self.skills = {skill.name: skill for skill in skills}

    def __iter__(self) -> Iterator[Skill]:
        return iter(self.skills.values())

    def skill(self, name: str) -> Skill:
        if name not in self.skills:
            raise Problem(f"There is no skill {name!r}. The skills are: {', '.join(self.skills)}.")
        return self.skills[name]

    def action(self, skill_name: str, name: str) -> Action:
        skill = self.skill(skill_name)
        if name not in skill.actions:
            known = " ".join(map(signatures.signature, skill.actions.values()))
            raise Problem(f"{skill_name} has no action {name!r}. It has: {known}")
        return skill.actions[name]

    def hooks(self, name: str) -> list[tuple[Skill, Function]]:
        return [(skill, skill.hooks[name]) for skill in self if name in skill.hooks]

    def describe(self, skill_name: str) -> str:
        actions = self.skill(skill_name).actions.values()
        return "\n".join(f"{signatures.signature(a)}: {a.description}" for a in actions)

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
        return "\n\n".join(filter(None, ["\n".join(lines), *extras]))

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
            for skill in self
        ]


def permissions(ctx: Context) -> dict[str, str]:
    """The skills that the owner has set to `ask` or `off`."""
    return dict(ctx.preferences.get("permissions", {}))


def how_to_connect(ctx: Context, skill: Skill) -> str:
    return str(skill.hooks["missing"](ctx) or "") if "missing" in skill.hooks else ""


def _line(ctx: Context, skill: Skill) -> str:
    if advice := how_to_connect(ctx, skill):
        return f"{skill.name}: {advice}"
    everyday = [signatures.signature(a) for a in skill.actions.values() if a.everyday]
    others = [action.name for action in skill.actions.values() if not action.everyday]
    more = [f"+{','.join(others)}"] if others else []
    return " ".join(filter(None, [f"{skill.name}:", *everyday, *more, skill.hint]))
