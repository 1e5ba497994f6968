"""Proposing, adopting and leaving versions of a skill, each with its receipt and Undo."""

import asyncio
from contextlib import suppress

from localgem.kit.language import english, for_model, joined, tr, tr_later
from localgem.skill import Context, Json, Plan, Problem, Result, Undo

from . import access, library, manifest
from . import files as packing
from .files import Files
from .manifest import Manifest
from .tables import State, Version, drop_drafts

SWITCHING = {
    "enabled": tr_later("Enable the skill {name}"),
    "disabled": tr_later("Disable the skill {name}"),
}
SWITCHED = {
    "enabled": tr_later("The skill {name} is enabled"),
    "disabled": tr_later("The skill {name} is disabled"),
}


def is_taken(ctx: Context, name: str) -> bool:
    return name in ctx.skills() and library.current(ctx, name) is None


async def propose(ctx: Context, name: str, files: Files, origin: str) -> Result:
    """Put the files to the owner, and wait for the tap."""
    declared = await asyncio.to_thread(access.declared_in, ctx, files)
    draft = await asyncio.to_thread(library.add_draft, ctx, name, files, declared, origin)
    try:
        told = await ctx.run("skills", "approve", name=name, version=draft.number)
    # Not when it is cancelled: the card outlives a restart, and so must what it approves.
    except Problem:
        drop_drafts(ctx, Version.id == draft.id)
        raise
    lacking = await asyncio.to_thread(access.lacks, ctx, name, declared)
    return Result(told, confirmed=True, tainted=False, warning="It is not ready." * bool(lacking))


def candidate(ctx: Context, name: str, number: int) -> tuple[Version | None, Files]:
    """A stored version and its files, or with no number whatever the skill's folder holds."""
    if number:
        version = _numbered(library.history(ctx, name), name, number)
        return version, library.stored_files(ctx, version)
    files, current = packing.from_folder(library.folder(ctx, name)), library.current(ctx, name)
    if current and (not files or packing.digest(files) == current.digest):
        return current, library.stored_files(ctx, current)
    if not files or is_taken(ctx, manifest.slug(name)):
        raise Problem(
            tr("No skill called {name!r} awaits approval.", name=name)
            + for_model("skills.list gives the names.")
        )
    return None, files


def earlier(ctx: Context, name: str, number: int) -> Version:
    approved = [version for version in library.history(ctx, name) if version.state != "draft"]
    if number:
        return _numbered(approved, name, number)
    current = library.current(ctx, name)
    # From files that were changed by hand, the way back is to the current version.
    if current and library.digest_on_disk(ctx, name) != current.digest:
        return current
    for version in approved:
        if current is None or version.number < current.number:
            return version
    raise Problem(
        tr("{name} has no earlier version.", name=name) + for_model("skills.remove takes it away.")
    )


async def ask_for_keys(
    ctx: Context, name: str, declared: Manifest, files: Files, *, again: bool
) -> None:
    """One that the owner puts off is asked for when it is used."""
    if await asyncio.to_thread(access.lacks, ctx, name, declared, keys=False) and not again:
        return
    with suppress(Problem):
        for key in declared.keys if again else access.required_keys(declared):
            if again or not await asyncio.to_thread(access.key, ctx, name, declared, key):
                with suppress(access.PutOff):
                    await access.ask_for_key(ctx, name, declared, key, files)


def adopt(ctx: Context, version: Version) -> Result:
    name, before = version.name, library.current(ctx, version.name)
    library.switch(ctx, name, version)
    declared = Manifest(**version.manifest)
    action = "describe" if declared.parameters is None else "run"
    told = f"The owner approved it. It is now the skill {name}, with the action {action}."
    unsure = not declared.hosts and declared.runs_programs
    receipt = tr_later("The skill {name} is ready (version {number})")
    if lacking := joined(" ", access.lacks(ctx, name, declared)):
        receipt = tr_later("The skill {name} is added (version {number}), but not ready. {why}")
    elif unsure:
        receipt = tr_later("The skill {name} is added, with no network (version {number})")
    receipt = tr(receipt, name=name, number=version.number, why=lacking)
    return Result(
        told + (f" {english(receipt)}" if lacking or unsure else ""),
        receipt=receipt,
        confirmed=library.require(ctx, name).digest == version.digest,
        undo=_way_back(ctx, name, before),
        made=[] if before else list(library.as_target(name)),
    )


def plan_state(ctx: Context, name: str, state: State) -> Plan:
    name = library.require(ctx, name).name

    def run() -> Result:
        before = library.require(ctx, name)
        ctx.db.change(library.require(ctx, name), state=state)
        stored = library.require(ctx, name).state
        receipt = tr(SWITCHED[stored], name=name)
        return Result(None, receipt, stored == state, _way_back(ctx, name, before))

    return Plan(
        tr(SWITCHING[state], name=name),
        details={},
        targets=library.as_target(name),
        run=run,
    )


def remove(ctx: Context, name: str) -> Result:
    # Its data goes too, or another skill of the same name could read it.
    before, data = library.require(ctx, name), library.data_folder(ctx, name)
    ticket = ctx.trash.discard(data) if data.exists() else None
    library.switch(ctx, name, None)
    gone = library.current(ctx, name) is None
    return Result(
        None, tr("Removed the skill {name}", name=name), gone, _way_back(ctx, name, before, ticket)
    )


def switch_back(
    ctx: Context,
    name: str,
    id: int | None,
    state: State,
    ticket: str | None,
    left: Json | None = None,
) -> None:
    """`left` is how the action left the skill. Buttons from an earlier release do not say."""
    current, data = library.current(ctx, name), library.data_folder(ctx, name)
    if left is None:
        since = [v for v in library.history(ctx, name) if v.state != "draft" and v.id > (id or 0)]
        moved_on = current is not None and (
            bool(ticket) or sum(v.id <= current.id for v in since) > 1
        )
    else:
        moved_on = _position(current) != left
    if moved_on or (ticket and data.exists()):
        raise Problem(tr("The skill has changed since, and undoing would lose that change."))
    if current and current.id == id:
        ctx.db.change(current, state=state)
        return
    on_disk = library.folder(ctx, name).exists() and library.digest_on_disk(ctx, name)
    if on_disk and on_disk != (current and current.digest):
        raise Problem(tr("Its files have been edited since, and undoing would lose that edit."))
    if ticket:
        ctx.trash.restore(ticket, data)
    library.switch(ctx, name, ctx.db.get(Version, id) if id else None, state)


def _way_back(ctx: Context, name: str, before: Version | None, ticket: str | None = None) -> Undo:
    left = _position(library.current(ctx, name))
    return Undo(switch_back, {"name": name, **_position(before), "ticket": ticket, "left": left})


def _position(version: Version | None) -> Json:
    return {"id": version and version.id, "state": version.state if version else "enabled"}


def _numbered(versions: list[Version], name: str, number: int) -> Version:
    for version in versions:
        if version.number == number:
            return version
    raise Problem(
        tr("{name} has no version {number}.", name=name, number=number)
        + for_model("skills.show lists its versions.")
    )
