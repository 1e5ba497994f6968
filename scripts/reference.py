"""Write docs/skills.md from the skills' own declarations."""

from pathlib import Path

from localgem.registry.catalogue import bundled_skills
from localgem.registry.signatures import signature

PAGE = Path(__file__).parents[1] / "docs/skills.md"
INTRODUCTION = """\
# Skills reference

`scripts/reference.py` writes this page. Run any action with
`localgem skill NAME ACTION --params JSON`. A `?` marks an optional parameter, and one with no type
is text. The effect decides [when an action asks](security.md#when-it-asks). Its arguments can
change it: writing outside the workspace is a `change`, and inviting guests is an `act`.
"""


def reference():
    lines = [INTRODUCTION]
    for skill in bundled_skills():
        lines += [f"## {skill.name}\n", f"{skill.description}\n"]
        lines += ["| Action | Effect | Does |", "|---|---|---|"]
        for action in skill.actions.values():
            about = action.description.replace("](", "]\\(").replace("```", "")
            cells = (f"`{signature(action).replace(',', ', ')}`", action.effect, about)
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
