"""Telling the owner how to add a library that only some of them need."""

import shlex
import sys
from importlib.metadata import requires
from importlib.util import find_spec

from localgem.errors import Problem
from localgem.language import tr


def install_command(extra: str) -> str:
    """The command that adds an extra's packages to the environment that LocalGem runs in."""
    marked = (line.partition(";") for line in requires("localgem") or [])
    packages = [
        name.strip() for name, _, marker in marked if f"'{extra}'" in marker.replace('"', "'")
    ]
    # Environments made by uv or pipx have no pip of their own.
    pip = [sys.executable, "-m", "pip", "install"]
    if not find_spec("pip"):
        pip = ["uv", "pip", "install", "--python", sys.executable]
    return shlex.join([*pip, *packages])


def missing(extra: str) -> Problem:
    return Problem(
        tr(
            "This needs LocalGem's {extra} extra. To add it, run: {command}",
            extra=extra,
            command=install_command(extra),
        )
    )
