"""The sandbox's `uv run`. It stands alone, because the sandbox holds no LocalGem.

The real one would download a script's packages and run them unasked. This one uses those that the
sandbox has, and names any that the owner has yet to approve.
"""

import argparse
import os
import re
import sys
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

# Inline script metadata, as PEP 723 defines it.
INLINE = re.compile(r"^# /// script\s*\n((?:#(?: .*)?\r?\n)+?)# ///\s*$", re.MULTILINE)
ONLY_RUN = (
    "Here uv can only run, as in `uv run script.py`, and needs no environment or install step. "
    "Packages are installed from outside the sandbox."
)
# The options that take a value. Those that choose a Python or an index mean nothing here.
IGNORED = ("--python", "-p", "--project", "--env-file", "--extra", "--group", "--index")


def declared(name: str, content: bytes) -> list[str]:
    """The packages that a script or a pyproject.toml asks for on this computer."""
    text, found = content.decode("utf-8-sig", errors="ignore"), []
    with suppress(ValueError, TypeError, AttributeError):
        if Path(name).name == "pyproject.toml":
            found = list(tomllib.loads(text).get("project", {}).get("dependencies", []))
        elif block := INLINE.search(text):
            found = list(tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])).get("dependencies", []))
    return _plain(found)


def missing(wanted: Iterable[str], folders: list[str]) -> list[str]:
    """Python takes a package from the first of `folders` that has it."""

    def is_met(need: Requirement) -> bool:
        found = next(iter(distributions(name=need.name, path=folders)), None)
        return found is not None and need.specifier.contains(found.version, prereleases=True)

    return [each for each in wanted if not is_met(Requirement(each))]


def _plain(requirements: Iterable[object]) -> list[str]:
    """Only names, extras and versions: with no address, and no condition."""
    found = []
    for text in requirements:
        with suppress(InvalidRequirement):
            need = Requirement(str(text))
            if not need.marker or need.marker.evaluate():
                need.marker = need.url = None
                found.append(str(need))
    return found


def main() -> None:
    parser = argparse.ArgumentParser("uv run", add_help=False, allow_abbrev=False)
    parser.add_argument(*IGNORED)
    parser.add_argument("--with", "-w", action="append", default=[], dest="packages")
    parser.add_argument("--directory", default=".")
    parser.add_argument("--script", "-s", action="store_true")
    parser.add_argument("--module", "-m", action="store_true")
    parser.add_argument("words", nargs=argparse.REMAINDER)
    if sys.argv[1:] in (["--version"], ["-V"]):
        print("uv 0.0.0 (only `uv run`)")
        return
    before = parser.parse_known_args()[0]
    if before.words[:1] != ["run"]:
        sys.exit(ONLY_RUN)
    given = parser.parse_known_args(before.words[1:], before)[0]
    if not (words := given.words[given.words[:1] == ["--"] :]):
        sys.exit(ONLY_RUN)
    # A comma parts packages, unless it is among a package's extras or versions.
    wanted = _plain(re.split(r",(?=\s*\w)(?![^\[]*\])", ",".join(given.packages)))
    try:
        os.chdir(given.directory)
        if given.module:
            words = [sys.executable, "-m", *words]
        elif given.script or words[0].endswith(".py"):
            wanted += declared(words[0], Path(words[0]).read_bytes())
            words = [sys.executable, *words]
        if absent := missing(wanted, sys.path):
            sys.exit(f"These packages must first be installed in the sandbox: {' '.join(absent)}")
        os.execvp(words[0], words)
    except OSError as error:
        sys.exit(f"uv run: {error.filename or words[0]}: {error.strerror}")


if __name__ == "__main__":
    main()
