"""Checking a move, and moving many files as one change."""

from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

from localgem.kit.files import Folders, version
from localgem.kit.formatting import count
from localgem.kit.language import tr, tr_file
from localgem.kit.saving import (
    as_targets,
    batch_result,
    effect_of_writing,
    folder_to_name,
    require_folders,
)
from localgem.skill import Context, Plan, Problem, Result

MOST_MOVED = 1000
MOST_LINES = 8


def move_many(ctx: Context, moves: dict[str, str]) -> Plan:
    """Move or rename many files with one Undo: {"a.pdf": "Tax/2026.pdf", "in/*.jpg": "Photos/"}.
    All are moved or none, and nothing is replaced."""
    label = ctx.folders.label
    routes: dict[Path, Path] = {}
    for pattern, to in moves.items():
        for source in _matching(ctx.folders, pattern):
            # The first line that names a file has it, so that "*" can take the rest.
            if source not in routes:
                is_folder = "*" in pattern and not Path(to).suffix
                routes[source] = destination(ctx, source, f"{to}/" if is_folder else to)
    if not 0 < len(routes) <= MOST_MOVED:
        raise Problem(tr("Give from 1 to {most_moved:,} files to move.", most_moved=MOST_MOVED))
    places = Counter(str(target).casefold() for target in routes.values())
    for source, target in routes.items():
        if places[str(target).casefold()] > 1:
            raise Problem(
                tr(
                    "Two files would both become {label}. Give each its own name.",
                    label=label(target),
                )
            )
        if any(
            p in routes or str(p).casefold() in places for p in (*source.parents, *target.parents)
        ):
            raise Problem(
                tr(
                    "{label} and a folder on its way both move. Take two steps.",
                    label=label(source),
                )
            )

    def run() -> Result:
        with ctx.trash.batch() as batch:
            for source, target in routes.items():
                batch.move(movable(ctx.folders, str(source)), target)
            return batch_result(ctx, batch, receipt, f"Moved {len(routes)}.")

    folders = Counter(target.parent for target in routes.values())
    where = label(next(iter(folders))) if len(folders) == 1 else count(len(folders), "folder")
    has_folders = any(map(Path.is_dir, routes))
    items = count(len(routes), "item") if has_folders else count(len(routes), "file")
    title = tr("Move {name} to {place}", name=items, place=where)
    receipt = tr("Moved {name} to {place}", name=items, place=where)
    if where == ".":
        title, receipt = tr("Move {files}", files=items), tr("Moved {files}", files=items)
    lines = [f"{label(source)} → {label(target)}" for source, target in routes.items()]
    more = len(lines) - MOST_LINES
    shown = lines[:MOST_LINES] + [tr("…and {n} more, all in the attached list", n=more)] * (
        more > 0
    )
    return Plan(
        title,
        effect_of_writing(ctx, *routes, *routes.values()),
        run=run,
        details={tr("Files"): "\n".join(shown)},
        attachment=(tr_file("moves.txt"), "\n".join(lines).encode(errors="replace"))
        if more > 0
        else None,
        targets=as_targets(ctx, *routes),
        state=[lines, list(map(version, routes))],
        words=" ".join({folder_to_name(ctx, target) for target in routes.values()}).strip(),
        additions=0,
    )


def _matching(folders: Folders, pattern: str) -> list[Path]:
    if "*" not in Path(pattern).name:
        return [movable(folders, pattern)]
    folder, name = folders.resolve(str(Path(pattern).parent)), Path(pattern).name
    paths = (path for path in sorted(folder.glob("*")) if path.is_file() and path.name[0] != ".")
    found = [path for path in paths if fnmatch(path.name.lower(), name.lower())]
    if not found:
        raise Problem(
            tr(
                "No file matches {pattern}. List its folder, or leave that line out.",
                pattern=pattern,
            )
        )
    return [movable(folders, str(path)) for path in found]


def destination(ctx: Context, source: Path, to: str) -> Path:
    target = ctx.folders.resolve(to)
    if target.is_dir() or to.endswith(("/", "\\")):
        target = ctx.folders.resolve(str(target / source.name))
    if target.exists():
        raise Problem(
            tr("{label} already exists. Choose another name.", label=ctx.folders.label(target))
        )
    if target.is_relative_to(source):
        raise Problem(tr("A folder cannot be moved into itself."))
    require_folders(ctx, target)
    return target


def movable(folders: Folders, path: str) -> Path:
    real = folders.resolve(path)
    if folders.spelt(path).is_symlink():
        raise Problem(
            tr(
                "{path} is a link to {target}. Name that, if you mean it.",
                path=path,
                target=folders.show(real),
            )
        )
    if not real.exists():
        raise Problem(tr("There is no {path}. Find it by name, or list its folder.", path=path))
    if folders.holds_private(real):
        raise Problem(
            tr(
                "{path!r} is, or holds, a folder that LocalGem depends on. Pick what is in it.",
                path=path,
            )
        )
    return real
