"""Skills that are added while LocalGem runs: written for the owner, installed, or MCP servers.

Every start loads this file, so the modules that do the work are imported where they are used.
"""

import asyncio
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from localgem.kit.committing import in_thread
from localgem.kit.files import KEPT_DAYS
from localgem.kit.files import version as file_version
from localgem.kit.formatting import DAY, moment, named, shorten
from localgem.kit.language import joined, tr, tr_later, trc, trn
from localgem.markup import escape
from localgem.skill import (
    Claim,
    Context,
    Effect,
    Finding,
    Home,
    Offer,
    Plan,
    Problem,
    Result,
    Skill,
    Undo,
    now,
)

from .tables import SCHEMA, Version, config_file, drop_drafts, installed

skill = Skill(
    "skills",
    "Write, install, find, change and export skills.",
    hint="code: def run(typed)->str; fetch(url)->{status,text} needs hosts (*: any), "
    "call() uses. test asserts run(). connect(name): apps, MCP",
    schema=SCHEMA,
    claim=Claim(
        r"\bI(?:['’]ve| have)? (created|installed|added) (the|an?|your|that|this) "
        r"((?!(to|in|on|of|for|about|as) )\S+ ){0,4}skill\b(?! (list|section))",
        tr_later("No skill was added in this turn."),
        actions=["skills.create", "skills.install", "skills.approve", "skills.rollback"],
    ),
)
skill.view("skills", "Skills", f"{__name__}.view:page")

MOST_FOUND = 15


@skill.provide
def added(ctx: Context) -> list[Skill]:
    found, versions = [], installed(ctx)
    if not versions and not config_file(ctx).exists():
        return []
    from . import servers, using

    # A faulty mcp.json must not break every message. `list` and the doctor report it.
    with suppress(Problem):
        found = [servers.as_skill(ctx, *server) for server in servers.configured(ctx).items()]
    return found + [using.as_skill(ctx, version) for version in versions]


@skill.action(Effect.WORK, repeatable=True)
async def create(
    ctx: Context,
    name: str,
    description: str,
    code: str,
    test: str,
    hosts: list[str] | None = None,
    uses: list[str] | None = None,
    workspace: bool = False,
    keys: list[str] | None = None,
) -> Plan:
    """Write a skill, or change one by its name. `test` runs after `code` in an empty folder, and
    may redefine fetch or call; if it passes, the owner is asked. fetch(url, headers, method, body)
    raises RuntimeError on no answer or an error status. `keys` are like NOTES_TOKEN=api.notes.com:
    the owner is asked for each, and the code has it as that global, though not in the test. `uses`
    names skills or actions, like files.read. Files persist in its own folder, or with `workspace`
    in the workspace. A scheduled job sends what run returns, unless that is empty."""
    from . import approval, manifest, using, versions

    if versions.is_taken(ctx, slug := manifest.slug(name)):
        raise Problem(
            tr("{name} is a built-in skill or an MCP server. Choose another name.", name=name)
        )
    known = ctx.skills()
    if unknown := [use for use in uses or [] if use.partition(".")[0] not in known]:
        raise Problem(tr("There is no skill {name!r} to use.", name=unknown[0]))
    bare_hosts, held = list(map(manifest.bare_host, hosts or [])), manifest.keys_in(keys or [])
    declared = manifest.Manifest(slug, description, None, bare_hosts, uses or [], workspace, held)

    async def run() -> Result:
        files = await asyncio.to_thread(manifest.compose, declared, code, test)
        await using.try_draft(ctx, files, test)
        return await versions.propose(ctx, slug, files, approval.DRAFTED)

    details = {tr("What it does"): description, "code": code, tr("Its test"): test}
    return Plan(tr("Write the skill {name}", name=slug), details=details, additions=0, run=run)


@skill.action(Effect.WORK, everyday=False, repeatable=True)
async def install(ctx: Context, source: str, name: str = "") -> Plan:
    """Install an Agent Skill (SKILL.md) from a folder, a zip, a git or download URL, or a search
    result. `name` chooses among several. The owner is asked."""
    from . import manifest, sources, versions

    if re.match(r"[\w.-]+@[\w.-]+:|(ssh|git|file)://", source):
        raise Problem(tr("Give the repository's https address, or a folder that it was cloned to."))

    async def run() -> Result:
        files = await sources.obtain(ctx, source, name)
        own = (await asyncio.to_thread(manifest.read, files)).name
        free = manifest.slug(f"my-{own}") if versions.is_taken(ctx, own) else own
        return await versions.propose(ctx, free, files, sources.in_words(ctx, source))

    urls, title = (
        [source] * sources.is_address(source),
        tr("Get a skill from {source}", source=shorten(source)),
    )
    details = {trc("source", "From"): source} | ({tr("Skill"): name} if name else {})
    return Plan(title, Effect.FETCH if urls else None, urls, details=details, additions=0, run=run)


@skill.action(Effect.ACT, everyday=False, repeatable=True)
def connect(
    ctx: Context, name: str, url: str = "", command: str = "", keys: list[str] | None = None
) -> Plan:
    """Connect an MCP server, or sign in to one again. The name is enough for Notion, Todoist,
    Linear, Sentry, GitHub and any that is connected. Else give its `url`, or the `command` of a
    local program, with the names of the variables that hold its `keys`. The owner is asked for any
    sign-in or key: never ask for one yourself."""
    from .connecting import plan_connection

    return plan_connection(ctx, name, url.strip(), command.strip(), keys or [])


@skill.button
def sign_in_again(ctx: Context, name: str) -> None:
    call = {"skill": skill.name, "action": "connect", "params": {"name": name}}
    ctx.jobs.start(ctx.conversation, tr("Connect {name}", name=name), "", call)


@skill.action(Effect.READ, everyday=False)
async def search(ctx: Context, query: str) -> Result:
    """Find skills that are here already, and those in the owner's indexes."""
    from . import sources

    listed, faults = await sources.read_indexes(ctx)
    here = ctx.skills()
    entries = [{"name": name, "description": about} for name, about in here.items()]
    entries += [
        {"name": e.name, "description": e.description[:300], "source": sources.INDEXED + e.name}
        for e in listed
    ]
    words = {word.removesuffix("s") for word in re.findall(r"\w{2,}", query.casefold())}

    def score(entry: dict[str, str]) -> int:
        name, about = entry["name"].casefold(), entry["description"].casefold()
        return sum(len(word) * (2 * (word in name) + (word in about)) for word in words)

    found = sorted(filter(score, entries), key=score, reverse=True)[:MOST_FOUND]
    outside = bool(faults) or any("source" in entry for entry in found)
    return Result([*found, *faults] or "No skill matches.", tainted=outside, source=False)


@skill.action(Effect.READ, name="list", everyday=False, trusted=True)
def list_added(ctx: Context) -> Result:
    """List the added skills, the MCP servers and the connected accounts."""
    from . import access, manifest, servers

    lines = []
    for v in installed(ctx):
        line = tr_later("{name} (version {number}, enabled): {about}")
        if v.state == "disabled":
            line = tr_later("{name} (version {number}, disabled): {about}")
        line = tr(line, name=v.name, number=v.number, about=shorten(v.manifest["description"], 100))
        lacking = access.lacks(ctx, v.name, manifest.Manifest(**v.manifest))
        lines.append(joined(" ", [line, tr("Not ready."), *lacking]) if lacking else line)
    try:
        lines += [tr("{name} (MCP server)", name=name) for name in servers.configured(ctx)]
    except Problem as problem:
        lines.append(str(problem))
    lines += [tr("{name} (connected account)", name=named(name)) for name in ctx.accounts()]
    view = "\n".join(f"• {escape(line)}" for line in lines) or tr(
        "Nothing is added or connected yet."
    )
    told = joined("\n", lines) or "None yet. skills.connect adds an MCP server."
    return Result(told, view=view, source=False)


@skill.action(Effect.READ, everyday=False)
def show(ctx: Context, name: str) -> Result:
    """Show an added skill's versions, what it may reach, and its source."""
    from . import approval, library, manifest
    from . import files as packing

    version = library.require(ctx, name)
    history = [
        f"{v.number}: {v.state}, {moment(v.at, ctx.zone)}, {v.origin}"
        for v in library.history(ctx, name)
    ]
    shown = {
        "versions": history,
        **approval.reach(manifest.Manifest(**version.manifest)),
        "folder": str(library.folder(ctx, name)),
        "source": packing.as_text(library.stored_files(ctx, version)),
    }
    return Result(shown, source=False)


@skill.action(Effect.ACT, everyday=False, trusted=True, repeatable=True)
def approve(
    ctx: Context,
    name: str,
    version: int = 0,
    hosts: list[str] | None = None,
    keys: list[str] | None = None,
    variables: dict[str, str] | None = None,
) -> Plan:
    """Ask the owner to approve a skill whose files were changed, or a numbered version. `hosts`
    replaces those that it may reach, `keys` (like NOTES_TOKEN=api.notes.com) those that the owner
    is asked for, and `variables` its settings that are no secret. With nothing changed, the owner
    can give its keys anew."""
    from . import access, approval, library, manifest, versions

    (chosen, files), name = versions.candidate(ctx, name, version), manifest.slug(name)
    current, origin = library.current(ctx, name), chosen.origin if chosen else approval.EDITED
    title = (
        tr("Replace the skill {name}", name=name)
        if current
        else tr("Add the skill {name}", name=name)
    )
    was = manifest.Manifest(**chosen.manifest) if chosen else None
    declared = was if was and (was.brokered or version) else access.declared_in(ctx, files)
    if declared.parameters is None and approval.released_title(ctx, title, files):
        declared = manifest.Manifest(declared.name, declared.description)
    if (hosts, keys, variables) != (None, None, None):
        kept = {k: host for k, host in declared.keys.items() if hosts is None or host in hosts}
        declared = manifest.reaching(
            replace(declared, brokered=True),
            declared.hosts if hosts is None else hosts,
            kept if keys is None else manifest.keys_in(keys),
            declared.variables if variables is None else variables,
        )
    again = bool(current and chosen and chosen.id == current.id and declared == was)
    if again and not declared.keys:
        raise Problem(tr("{name} has not changed since it was approved.", name=name))

    def adopt() -> Result:
        same = chosen if declared == was else None
        return versions.adopt(ctx, same or library.add_draft(ctx, name, files, declared, origin))

    async def with_keys() -> Result:
        await versions.ask_for_keys(ctx, name, declared, files, again=again)
        return await in_thread(adopt)

    title = tr("Give new keys to the skill {name}", name=name) if again else title
    run = with_keys if declared.keys else adopt
    return approval.card(ctx, title, name, files, declared, origin, run)


@skill.action(Effect.ACT, everyday=False, trusted=True)
def rollback(ctx: Context, name: str, version: int = 0) -> Plan:
    """Go back to an approved version of a skill: by default, the one before."""
    from . import approval, library, manifest, versions

    earlier = versions.earlier(ctx, name, version)
    title = tr("Roll {name} back to version {number}", name=earlier.name, number=earlier.number)
    files, run = library.stored_files(ctx, earlier), partial(versions.adopt, ctx, earlier)
    declared = manifest.Manifest(**earlier.manifest)
    return approval.card(ctx, title, earlier.name, files, declared, earlier.origin, run)


@skill.action(Effect.CHANGE, everyday=False, trusted=True, repeatable=True)
def disable(ctx: Context, name: str) -> Plan:
    """Turn an added skill off, and keep it."""
    from . import versions

    return versions.plan_state(ctx, name, "disabled")


@skill.action(Effect.CHANGE, everyday=False, trusted=True, repeatable=True)
def enable(ctx: Context, name: str) -> Plan:
    """Turn a disabled skill on again."""
    from . import versions

    return versions.plan_state(ctx, name, "enabled")


@skill.action(Effect.ACT, everyday=False, trusted=True)
def remove(ctx: Context, name: str) -> Plan:
    """Remove an added skill and the files that it kept, or an MCP server and its sign-in."""
    from . import library, versions
    from .connecting import plan_removal

    if not library.current(ctx, name) and (plan := plan_removal(ctx, name)):
        return plan
    version = library.require(ctx, name)
    return Plan(
        tr("Remove the skill {name}", name=version.name),
        warning=trn(
            "Jobs that use it will fail. You can undo it for {n} day.",
            "Jobs that use it will fail. You can undo it for {n} days.",
            KEPT_DAYS,
        )
        + (" " + tr("Its keys are deleted for good.")) * bool(version.manifest.get("keys")),
        details={},
        targets=library.as_target(version.name),
        state=version.id,
        run=partial(versions.remove, ctx, version.name),
    )


@skill.action(Effect.WORK, everyday=False, trusted=True, repeatable=True)
def export(ctx: Context, name: str) -> Plan:
    """Publish an added skill: write its Agent Skills folder to exports/, and send it as a zip."""
    from . import files as packing
    from . import library, manifest

    version = library.require(ctx, name)
    files = manifest.standard(library.stored_files(ctx, version), version.name)
    path = f"exports/{version.name}"
    folder = ctx.folders.workspace / path
    if ctx.folders.resolve(path) != folder:
        raise Problem(tr("exports in the workspace is a link. Move it away first."))

    def run() -> Result:
        ticket = ctx.trash.discard(folder) if folder.exists() else None
        packing.write(files, folder)
        for name in files:
            ctx.folders.wrote(folder / name, file_version(folder / name))
        packed = packing.to_zip(files, f"{version.name}/")
        ctx.say("", file=ctx.enclose(packed, f"{version.name}.zip"), tainted=True)
        return Result(
            receipt=tr("Exported {name} to {path}", name=version.name, path=path),
            confirmed=packing.from_folder(folder) == files,
            undo=Undo(unexport, {"path": path, "ticket": ticket, "was": file_version(folder)}),
            made=[] if ticket else [ctx.folders.target(folder)],
        )

    return Plan(
        tr("Export the skill {name}", name=version.name),
        Effect.CHANGE if folder.exists() else None,
        details={tr("Replaces") if folder.exists() else tr("Goes to"): path},
        targets={ctx.folders.target(folder): version.name},
        state=[version.id, file_version(folder)],
        additions=0,
        run=run,
    )


@skill.undo
def switch_back(ctx: Context, **stored: Any) -> None:
    from . import versions

    versions.switch_back(ctx, **stored)


@skill.undo
def unexport(ctx: Context, path: str, ticket: str | None, was: str) -> None:
    folder = ctx.folders.resolve(path)
    if file_version(folder) not in ("", was):
        raise Problem(tr("The folder has changed since, and undoing would lose that change."))
    if ticket:
        ctx.trash.restore(ticket, folder)
    elif folder.exists():
        ctx.trash.discard(folder)


@skill.every(DAY, despite="off")
def drop_old_drafts(ctx: Context) -> None:
    """Those whose task was stopped, or whose card was refused after a restart."""
    drop_drafts(ctx, Version.at < now() - KEPT_DAYS * DAY)


@skill.terminal
def new(ctx: Context, arguments: list[str]) -> int:
    """`new NAME` scaffolds a skill"""
    from . import scaffold

    return scaffold.new(ctx, arguments)


@skill.close
async def close_servers(ctx: Context) -> None:
    from . import servers

    await servers.close_all(ctx)


@skill.imports
def _offers(ctx: Context, home: Home) -> Iterable[Offer]:
    from .moving import offers

    return offers(ctx, home)


@skill.doctor
async def check(ctx: Context) -> list[Finding]:
    from . import access, library, manifest, servers

    findings = []
    for version in installed(ctx):
        try:
            await asyncio.to_thread(library.pinned_files, ctx, version)
        except Problem:
            fix = f"Ask me in the chat to approve {version.name} again, or to roll it back."
            findings.append(Finding(f"Skill {version.name}", "failed", "Its files changed", fix))
        declared = manifest.Manifest(**version.manifest)
        if lacking := await asyncio.to_thread(access.lacks, ctx, version.name, declared):
            findings.append(Finding(f"Skill {version.name}", "off", "Not ready", " ".join(lacking)))
    return findings + await servers.check(ctx)
