"""Saving a file for the owner, the same way in every skill: judged, checked, and with Undo.

Every skill has the Undo functions here without declaring them.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from localgem.formatting import size
from localgem.host.folders import HANDLE, arrivals
from localgem.host.journal import fingerprint, version
from localgem.host.trash import Batch
from localgem.language import english, tr, tr_later, trn
from localgem.skill import Context, Effect, Plan, Problem, Result, Undo

# Like hidden files, these hold programs that run by themselves.
START_UP_FOLDERS = ("LaunchAgents", "Startup")
RECEIPTS = {
    "Wrote": tr_later("Wrote {name}"),
    "Replaced": tr_later("Replaced {name}"),
    "Changed": tr_later("Changed {name}"),
    "Added to": tr_later("Added to {name}"),
}

# The file that the running plan was made for, and its version then.
_planned: ContextVar[tuple[Path, str] | None] = ContextVar("planned", default=None)


def plan_write(ctx: Context, real: Path, title: str, run: Callable[[], Any], **fields: Any) -> Plan:
    """The plan of a `run` that will `save` to a resolved path. `fields` are a `Plan`'s.

    `targets` and `state` add to the file's own. `save` refuses if someone has changed it since.
    """
    folders, was = ctx.folders, version(real)
    if real.exists() and not real.is_file():
        raise Problem(
            tr("{path} is not a plain file. Give the name of a file.", path=folders.show(real))
        )
    require_folders(ctx, real)

    def in_thread() -> Any:
        _planned.set((real, was))
        return run()

    async def on_loop() -> Any:
        token = _planned.set((real, was))
        try:
            return await run()
        finally:
            _planned.reset(token)

    fields["targets"] = {**as_targets(ctx, real), **fields.get("targets", {})}
    fields["state"] = [was, fields.get("state")]
    fields.setdefault("effect", effect_of_writing(ctx, real))
    fields.setdefault("additions", 0)
    fields.setdefault("words", folder_to_name(ctx, real))
    return Plan(title, run=on_loop if inspect.iscoroutinefunction(run) else in_thread, **fields)


def require_folders(ctx: Context, real: Path) -> None:
    if any(parent.is_file() for parent in real.parents):
        raise Problem(
            tr(
                "A folder in {path} is really a file. Use another path.",
                path=ctx.folders.show(real),
            )
        )


def effect_of_writing(ctx: Context, *paths: Path) -> Effect:
    outside = [path for path in paths if not ctx.folders.in_workspace(path)]
    if any(
        part.startswith(".") or part in START_UP_FOLDERS
        for path in outside
        for root in ctx.folders.granted
        if path.is_relative_to(root)
        for part in path.relative_to(root).parts
    ):
        return Effect.ACT
    return Effect.CHANGE if outside or any(map(Path.exists, paths)) else Effect.WORK


def folder_to_name(ctx: Context, new: Path) -> str:
    """For `Plan.words`. The model names a new file, so outside the workspace that is no proof."""
    if new.exists() or ctx.folders.in_workspace(new):
        return ""
    return next(folder for folder in new.parents if folder.exists()).name or str(new)


def as_targets(ctx: Context, *paths: Path) -> dict[str, str]:
    return {ctx.folders.target(path): path.name for path in paths}


def name_in_title(ctx: Context, path: str, real: Path) -> str:
    """No handle or whole path, unless a card that is bound to its title already shows that."""
    if ctx.call and f" {path} " in f"{ctx.call.title} ":
        return path
    return real.name if HANDLE.fullmatch(path) else ctx.folders.label(real)


def save(ctx: Context, path: Path, content: bytes, verb: str = "", account: str = "") -> Result:
    """Write to a resolved path, keeping the version that it replaces. Blocks: use a thread.

    An `account` of what changed takes the place of the size in the receipt.
    """
    with ctx.trash.batch() as batch:
        batch.write(path, content, _expected_version(ctx, path))
        (was, ticket), shown = batch.written[path], ctx.folders.show(path)
        verb = english(verb) or ("Replaced" if ticket else "Wrote")
        args = {"path": shown, "ticket": ticket, "was": was} | _made_folders(ctx, batch)
        told = ": " + account if account else " (" + size(len(content)) + ")"
        # The owner never chose the folder of what they sent, and its name sounds like mail.
        name = path.name if shown == f"{arrivals()}/{path.name}" else ctx.folders.label(path)
        receipt = tr(RECEIPTS[verb], name=name) if verb in RECEIPTS else f"{verb} {name}"
        return batch_result(ctx, batch, receipt + told, "Saved.", Undo(unwrite, args))


def save_all(ctx: Context, files: Mapping[Path, bytes], receipt: str = "") -> Result:
    """As `save` for several new files: all are written or none, and one Undo takes all back."""
    with ctx.trash.batch() as batch:
        for path, content in files.items():
            batch.write(path, content, "")
        return batch_result(
            ctx,
            batch,
            receipt or trn("Wrote {n:,} file", "Wrote {n:,} files", len(files)),
            "Saved.",
        )


def batch_result(
    ctx: Context, batch: Batch, receipt: str, data: Any, undo: Undo | None = None
) -> Result:
    """The last step inside a `ctx.trash.batch()`. Its receipt and Undo outlive a kill.

    Keep names out of a trusted action's `data`: through a handle, they are an outsider's words.
    """
    show, written = ctx.folders.show, batch.written
    args = {
        "written": {show(path): list(kept) for path, kept in written.items()},
        "moved": {show(old): show(new) for old, new in batch.moved.items()},
    }
    undo = undo or Undo(take_back, args | _made_folders(ctx, batch))
    if ctx.call:
        stored = {"function": undo.function.__name__, "args": undo.args}
        batch.credit(ctx.call.id, stored | {"receipt": ctx.settings.redact(receipt)})
    confirmed = all(_holds(path, content) for path, (content, _) in written.items())
    confirmed &= all(map(Path.exists, batch.moved.values()))
    made = [ctx.folders.target(path) for path, (_, ticket) in written.items() if not ticket]
    return Result(data, receipt, confirmed, undo, made=made)


def take_back(
    ctx: Context,
    written: Mapping[str, Sequence[Any]],
    moved: Mapping[str, str],
    folders: Sequence[str] = (),
) -> None:
    """Undo all of a batch, or none of it. What is already as it was is left alone."""
    resolve = ctx.folders.resolve
    with ctx.trash.batch() as batch:
        for name, (content, ticket) in written.items():
            real = resolve(name)
            if ticket and batch.is_restored(ticket):
                continue
            if real.exists() and not content:
                raise Problem(
                    tr("Something else is now at {name}. Move it away first.", name=real.name)
                )
            if real.exists() and not _holds(real, content):
                raise Problem(
                    tr(
                        "{name} has changed since, and undoing would lose that change.",
                        name=real.name,
                    )
                )
            if ticket:
                batch.restore(ticket, real)
            elif real.exists():
                batch.discard(real)
        for old, new in ((resolve(old), resolve(new)) for old, new in moved.items()):
            if old.exists() == new.exists():
                raise Problem(
                    tr(
                        "{name} has moved on, or something else is now at {old_name}.",
                        name=new.name,
                        old_name=old.name,
                    )
                )
            if new.exists():
                batch.move(new, old)
        for folder in reversed(folders):
            batch.remove_if_empty(ctx.folders.spelt(folder))


def unwrite(
    ctx: Context, path: str, ticket: str | None, was: str, folders: Sequence[str] = ()
) -> None:
    take_back(ctx, {path: (was, ticket)}, {}, folders)


UNDOERS: Mapping[str, Callable[..., None]] = {"unwrite": unwrite, "take_back": take_back}


def _made_folders(ctx: Context, batch: Batch) -> dict[str, Any]:
    return {"folders": made} if (made := list(map(ctx.folders.show, batch.made_folders))) else {}


def _holds(path: Path, content: str) -> bool:
    return path.is_file() and fingerprint(path) == content if content else not path.exists()


def _expected_version(ctx: Context, path: Path) -> str | None:
    real, was = _planned.get() or (None, "")
    if real != path:
        return None
    # An earlier line of the same card may have written it, unless this plan was for a new file.
    may_replace = was or not ctx.folders.in_workspace(path)
    now = version(path)
    return now if may_replace and now == ctx.folders.last_written(path) else was
