"""The workspace files that a command could run, so that none does without being on its card.

Outside text can get a file written to the workspace with no tap, and a command starts there.
"""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from localgem.kit import process
from localgem.kit.files import is_document, version
from localgem.kit.language import tr, tr_later
from localgem.skill import Context

from .commands import words_in

FROM_OUTSIDE = tr_later("received, or written after outside text")
MOST_HASHED = 100
GIT_RUNS_NOTHING = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "safe.bareRepository": "explicit",
}


@dataclass(frozen=True)
class InReach:
    """Files by their paths in the workspace, each with what differs once it has changed."""

    named: dict[str, str]
    # What a program may load by itself, such as a Makefile or a hook.
    unnamed: dict[str, str]
    from_outside: set[str]
    # What was written on the owner's word alone.
    own: set[str]

    @property
    def all(self) -> dict[str, str]:
        return self.named | self.unnamed

    def listed(self, names: dict[str, str]) -> list[str]:
        marked = [f"{name} ({tr(FROM_OUTSIDE)})" for name in names if name in self.from_outside]
        listed = marked + [name for name in names if name not in self.from_outside]
        return [name.encode(errors="backslashreplace").decode() for name in listed]


def in_reach(ctx: Context, command: str) -> InReach:
    """Blocks: use a thread."""
    workspace, taint = ctx.folders.workspace, ctx.history.file_taint()
    outside = {name for name, tainted in taint.items() if tainted}
    paths = [path for _, path in _paths_in(ctx, command) if ctx.folders.in_workspace(path)]
    named = sorted(set(filter(os.path.isfile, paths)))
    near = [file for folder in {workspace, *filter(os.path.isdir, paths)} for file in _in(folder)]
    # Data counts as a program's settings only in the folder where the program starts.
    deep = (workspace / name for name in outside if not name.endswith((".json", ".xml")))
    loadable = (p for p in {*near, *deep} if ctx.folders.in_workspace(p) and not is_document(p))
    show, own = ctx.folders.show, taint.keys() - outside
    unnamed = sorted(
        p for p in set(loadable) - set(named) if _has_content(p) and show(p) not in own
    )
    files = [*named, *unnamed]
    states = {p: version(p.resolve()) for p in files[:MOST_HASHED]}
    states |= {p: f"{(s := p.stat()).st_size} {s.st_ctime_ns}" for p in files[MOST_HASHED:]}
    return InReach(
        {show(path): states[path] for path in named},
        {show(path): states[path] for path in unnamed},
        {show(path) for path in files if {show(path), show(path.resolve())} & outside},
        own,
    )


def variables(ctx: Context, command: str, reach: InReach) -> dict[str, str]:
    """Those that keep the shell, Python and git from looking in the workspace unasked. Blocks."""
    env = process.clean_environment(ctx.settings.secrets)
    paths = {
        name: env[name].split(os.pathsep) for name in env if process.SEARCH_PATHS.fullmatch(name)
    }
    # The owner's own projects still need the imports that a safe path takes away.
    projects = [
        str(path if before == "cd" else path.parent)
        for before, path in _paths_in(ctx, command)
        if before == "cd" or path.suffix == ".py"
    ]
    if projects:
        paths["PYTHONPATH"] = projects + paths.get("PYTHONPATH", [])
    found = {"PYTHONSAFEPATH": "1"}
    for name, folders in paths.items():
        safe = [f for f in folders if not ctx.folders.in_workspace(Path(os.path.realpath(f)))]
        found[name] = os.pathsep.join(safe) or os.devnull
    if any({".git", "HEAD"} & set(name.split("/")) for name in reach.all):
        first = int(env.get("GIT_CONFIG_COUNT") or 0)
        for number, (key, value) in enumerate(GIT_RUNS_NOTHING.items(), first):
            found |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        found["GIT_CONFIG_COUNT"] = str(first + len(GIT_RUNS_NOTHING))
    return found


def _has_content(path: Path) -> bool:
    return os.path.isfile(path) and path.stat().st_size > 0  # noqa: PTH113 - it raises nothing


def _paths_in(ctx: Context, command: str) -> Iterator[tuple[str, Path]]:
    """Whatever exists that a word could mean, each with the word before it."""
    starts = {ctx.folders.workspace}
    for words in words_in(command):
        for before, word in zip(["", *words], words, strict=False):
            for start in list(starts):
                spelt = os.path.expanduser(os.path.expandvars(word.replace("$PWD", ".")))  # noqa: PTH111
                path = Path(os.path.normpath(start / spelt))
                found = [path] if os.path.lexists(path) else []
                if not found and ctx.folders.in_workspace(path):
                    with suppress(OSError, ValueError):
                        found = [start / name for name in glob.glob(spelt, root_dir=start)]  # noqa: PTH207
                starts.update(found if before in ("cd", "-C") else ())
                yield from ((before, path) for path in found)


def _in(folder: Path) -> Iterator[Path]:
    """A folder's own files, and those in its hidden folders, where programs keep their settings."""
    with suppress(OSError):
        for entry in folder.iterdir():
            yield entry
            if entry.name == ".git":
                yield entry / "config"
                yield from (hook for hook in entry.glob("hooks/*") if hook.suffix != ".sample")
            elif entry.name.startswith(".") and entry.is_dir():
                yield from (*entry.glob("*"), *entry.glob("*/*"))
