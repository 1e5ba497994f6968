"""Bringing what code did to its copy of the workspace into the real one, through the gate."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from localgem.host.journal import remove, version
from localgem.host.sandbox.staging import Difference, Stage, Stages
from localgem.kit.saving import as_targets, batch_result
from localgem.language import joined, tr, tr_later
from localgem.skill import Action, Context, Effect, Plan, Problem, Result, Skill

T = TypeVar("T")

# The internal action that every skill has without declaring it.
COMMIT = "_commit_files"
MOST_NAMED = 10
# Each kind of deed, as a card's label and as a clause of the receipt.
WORDS = {
    "replaced": (tr_later("It replaced"), tr_later("replaced {files}")),
    "moved": (tr_later("It moved"), tr_later("moved {files}")),
    "wrote": (tr_later("It wrote"), tr_later("wrote {files}")),
    "removed": (tr_later("It removed its own"), tr_later("removed its own {files}")),
    "made": (tr_later("It made"), tr_later("made {files}")),
}


def stages(ctx: Context) -> Stages:
    return ctx.shared(Stages, ctx.folders.workspace, ctx.settings.home)


async def commit(ctx: Context, stage: Stage, mentioned: str | None = None) -> None:
    """Commit all of the difference, or raise `Problem`. `mentioned` is as for `Stage.offer`."""
    folder = stages(ctx).waiting()
    try:
        if found := await in_thread(stage.offer, folder, mentioned):
            await ctx.run(ctx.skill, COMMIT, name=folder.name)
        stage.accept(found)
    # Not when cancelled: after a restart, its card can still be approved.
    except Exception:
        await asyncio.to_thread(remove, folder)
        raise
    if folder.exists():
        await asyncio.to_thread(remove, folder)


async def in_thread(function: Callable[..., T], *arguments: object) -> T:
    """Even when cancelled, this waits for its thread, so that a stage never has two users."""
    work = asyncio.ensure_future(asyncio.to_thread(function, *arguments))
    try:
        return await asyncio.shield(work)
    finally:
        await asyncio.wait([work])


def commit_action(skill: Skill) -> Action:
    # Repeatable, since a commit that was cut short has been reversed.
    return Action(skill, _plan, COMMIT, Effect.CHANGE, everyday=False, repeatable=True)


def listed(names: list[str], most: int = MOST_NAMED) -> str:
    shown = ", ".join(names[:most]).encode(errors="replace").decode()
    return (
        tr("{names} and {n:,} more", names=shown, n=len(names) - most)
        if len(names) > most
        else shown
    )


def _plan(ctx: Context, name: str) -> Plan:
    folder = stages(ctx).waiting(name)
    found = Difference.read(folder)
    for path, was in (found.written | found.sources).items():
        if version(_real(ctx, path)) != was:
            raise Problem(
                tr("{path} was changed meanwhile, so no file was touched. Ask again.", path=path)
            )
    deeds = _deeds(found)
    altered = sorted({*deeds["replaced"], *found.sources} - set(found.again))
    untouched = (
        tr("Your files are untouched until you approve.")
        if altered[1:]
        else tr("Your file is untouched until you approve.")
    )
    return Plan(
        tr("Let code change {names}", names=listed(altered, 3))
        if altered
        else tr("Save what the code made"),
        Effect.CHANGE if altered else Effect.WORK,
        details={tr(WORDS[verb][0]): joined("\n", names) for verb, names in deeds.items() if names},
        warning=untouched * bool(altered),
        run=partial(_apply, ctx, folder, found),
        targets=as_targets(ctx, *(ctx.folders.workspace / path for path in altered)),
        additions=0,
    )


def _apply(ctx: Context, folder: Path, found: Difference) -> Result:
    deeds = _deeds(found).items()
    done = joined("; ", (tr(WORDS[verb][1], files=listed(names)) for verb, names in deeds if names))
    with ctx.trash.batch() as batch:
        for name in found.made_folders:
            batch.make_folder(_real(ctx, name))
        for old, new in found.moved.items():
            batch.move(_real(ctx, old), _real(ctx, new))
        for number, (name, was) in enumerate(found.written.items()):
            batch.write(_real(ctx, name), folder / str(number), was)
        for name in found.deleted:
            batch.discard(_real(ctx, name))
        for name in reversed(found.emptied_folders):
            batch.remove_if_empty(_real(ctx, name))
        result = batch_result(ctx, batch, tr("Code {did_this}", did_this=done), None)
    remove(folder)
    return result


def _deeds(found: Difference) -> dict[str, list[str]]:
    deeds = {
        "replaced": [name for name, was in found.written.items() if was],
        "moved": [
            tr("{old_path} to {new_path}", old_path=old, new_path=new)
            for old, new in found.moved.items()
        ],
        "wrote": [name for name, was in found.written.items() if not was],
        "removed": found.deleted,
    }
    return deeds if any(deeds.values()) else deeds | {"made": found.made_folders}


def _real(ctx: Context, name: str) -> Path:
    real = ctx.folders.workspace / name
    if ctx.folders.resolve(str(real)) != real:
        raise Problem(tr("{name} now leads through a link, so no file was touched.", name=name))
    return real
