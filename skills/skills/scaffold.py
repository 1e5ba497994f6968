"""`localgem skills new NAME`: the start of a package that holds a native skill."""

import re
import shlex
import sys
from pathlib import Path

from localgem.kit.language import tr
from localgem.skill import Context, Problem

from . import files

USAGE = "Use `localgem skills new NAME`, with a name of lowercase letters, digits and underscores."
MODULE = '''\
"""A LocalGem skill."""

from localgem.skill import Context, Effect, Problem, Skill

skill = Skill("{name}", "Greet someone.")


@skill.action(Effect.READ)
def greet(ctx: Context, name: str, times: int = 1) -> str:
    """Greet `name`, up to ten times."""
    if not 1 <= times <= 10:
        raise Problem("times must be from 1 to 10.")
    return " ".join([f"Hello, {{name}}!"] * times)
'''
PROJECT = """\
[project]
name = "localgem-{name}"
version = "0.1.0"

[project.entry-points."localgem.skills"]
{name} = "localgem_{name}:skill"

[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
"""


def new(ctx: Context, arguments: list[str]) -> int:
    name = arguments[-1].replace("-", "_")
    if arguments[:-1] != ["new"] or not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
        raise Problem(USAGE)
    folder = Path.cwd() / f"localgem-{name}"
    if name in ctx.skills():
        raise Problem(tr("There is already a skill called {name}. Choose another name.", name=name))
    if folder.exists():
        raise Problem(
            tr("{folder} already exists. Choose another name, or move it away.", folder=folder)
        )
    if ctx.folders.in_workspace(folder.resolve()):
        raise Problem(tr("A native skill runs unconfined, so keep it out of the workspace."))
    sources = {"pyproject.toml": PROJECT, f"localgem_{name}/__init__.py": MODULE}
    files.write({path: text.format(name=name).encode() for path, text in sources.items()}, folder)
    install = shlex.join([sys.executable, "-m", "pip", "install", "-e", str(folder)])
    print(f"Made {folder / f'localgem_{name}' / '__init__.py'}. To add it and try it:\n")
    print(f'  {install}\n  localgem skill {name} greet --params \'{{"name": "world"}}\'')
    return 0
