"""Work on many files at once: the documents in a folder, and what a zip or a saved mail holds."""

import asyncio
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from localgem.kit.files import safe_name, unused
from localgem.kit.formatting import count
from localgem.kit.language import tr
from localgem.kit.saving import name_in_title, save_all
from localgem.skill import Context, Plan, Problem, Result

from .cache import Source
from .content import Shown
from .limits import MOST_IN_FOLDER
from .worker import apart, extracts, on_files


async def across(ctx: Context, folder: Path, job: Callable[..., Shown], wanted: str) -> Result:
    shown = await apart(ctx, job, await asyncio.to_thread(_sources, ctx, folder), wanted)
    return Result(shown.text, source=False)


def _sources(ctx: Context, folder: Path) -> dict[str, Source]:
    found: dict[str, Source] = {}
    for parent, children, names in os.walk(folder):
        children[:] = sorted(child for child in children if not child.startswith("."))
        for path in (
            Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$"))
        ):
            with suppress(Problem):
                real = ctx.folders.existing_file(str(path))
                found[ctx.folders.show(path)] = Source(real, extracts(ctx), zone=str(ctx.zone))
        if len(found) > MOST_IN_FOLDER:
            raise Problem(
                tr(
                    "{name} has over {most_in_folder:,} files. Pick a folder in it.",
                    name=folder.name,
                    most_in_folder=MOST_IN_FOLDER,
                )
            )
    if not found:
        raise Problem(tr("{name} has no files in it.", name=folder.name))
    return found


def unpack(ctx: Context, path: str, only: str = "") -> Plan:
    """Save what a zip holds, or a saved mail's attachments, in a new folder of the workspace.
    `only` is part of the names to take."""
    from .reading import bundles

    real = ctx.folders.existing_file(path)

    def save(held: list[tuple[str, bytes]]) -> Result:
        folder = unused(ctx.folders.resolve(safe_name(real.stem).lstrip("~")))
        files: dict[str, tuple[Path, bytes]] = {}
        for name, content in held:
            steps = [step for step in re.split(r"[/\\]", name) if step.strip(".")]
            place = folder.joinpath(*map(safe_name, steps or [name]))
            # Many disks take two names that differ in case for one.
            while str(place).casefold() in files:
                place = place.with_stem(f"{place.stem} ({len(files)})")
            files[str(place).casefold()] = place, content
        receipt = tr(
            "Unpacked {files} into {folder}",
            files=count(len(files), "file"),
            folder=ctx.folders.show(folder),
        )
        saved = save_all(ctx, dict(files.values()), receipt)
        names = [ctx.folders.show(place) for place, _ in files.values()]
        return replace(saved, data=names, source=False)

    async def run() -> Result:
        if held := await on_files(ctx, [real], bundles.files, only):
            return await asyncio.to_thread(save, held)
        raise Problem(
            tr("{name} holds no such files. Read it to see what it holds.", name=real.name)
        )

    title = tr("Unpack {name} in the workspace", name=name_in_title(ctx, path, real))
    return Plan(title, run=run, details={tr("only"): only} if only else {}, additions=0)
