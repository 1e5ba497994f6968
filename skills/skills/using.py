"""An approved skill as the catalogue sees it, and the trial of one that is not yet approved."""

import asyncio
import os
import posixpath
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from localgem.kit import confined
from localgem.kit.confined import Job
from localgem.kit.formatting import shorten
from localgem.kit.language import english, joined, tr
from localgem.kit.text import decode
from localgem.skill import Action, Context, Effect, Plan, Problem, Result, Skill

from . import access, library, manifest
from .files import Files
from .manifest import ANY_GIVEN, Manifest
from .parameters import runnable
from .reach import REQUEST, DraftReach, Reach, plan_request
from .tables import Version

if TYPE_CHECKING:
    from .broker import Broker
    from .proxy import Proxy

ADDRESS = re.compile(r"https?://\S+|([\w-]+\.)+[\w-]+(:\d+)?([/?]\S*)?")
AS_MODULE = {"__name__": "skill"}
GAVE = "run gave"
# A bare AssertionError would not say what there is to repair.
WATCH_RUN = f"""
_run = run
def run(*args, **params):
    result = _run(*args, **params)
    print("{GAVE}", repr(result)[:300])
    return result
"""
MOST_LISTED, MOST_NOTES = 100, 10
BASE = "{baseDir}"
HOW_TO_FOLLOW = (
    "[Use this skill's read for its files, and its shell for its commands: that starts in the "
    "workspace, with the skill's folder in $SKILL. {where}{keys} Only the workspace keeps what is "
    "written. If it needs another host, a key or a setting, skills.approve asks the owner; "
    "code.install adds Python packages. Its files: {files}]"
)
OFFLINE = "It is offline."
ONLINE = (
    "It reaches only {hosts}, and sees only the files that the command names. Keep commands close "
    "to the skill's examples and the owner's words, or the owner is asked."
)
KEYS = " {} are set already: use the variables, skip any setup or login, and never ask for a key."


class _Built(dict[tuple[object, ...], Skill]):
    """The same object each time, so that it keeps what `load` read."""


def as_skill(ctx: Context, version: Version) -> Skill:
    built, key = ctx.shared(_Built), (version.id, version.name, version.digest, version.state)
    if key not in built:
        built[key] = _build(version)
    return built[key]


def _build(version: Version) -> Skill:
    declared = Manifest(**version.manifest)
    skill = Skill(version.name, declared.description, hint=shorten(declared.description, 100))
    skill.undo(confined.take_back)
    skill.button(confined.undo_run)
    if declared.hosts:
        skill.action(name=REQUEST, trusted=True)(plan_request)
    if version.state == "disabled":
        skill.missing(lambda ctx: "disabled; skills.enable turns it on")
    if declared.parameters is None:
        _add_instructions(skill, version, declared)
    else:
        _add_code(skill, version, declared)
    return skill


async def try_draft(ctx: Context, files: Files, test: str) -> None:
    """Run the test in an empty folder, and raise `Problem` unless it passes."""
    reach = DraftReach(ctx, manifest.read(files))
    source = "\n".join([manifest.code_in(files), WATCH_RUN, runnable(test)])
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        inputs = AS_MODULE | dict.fromkeys(reach.declared.keys, "not-given-yet")
        job = Job(source, Path(scratch).resolve(), inputs=inputs, functions=reach.functions)
        try:
            result = await confined.run_code(ctx, job)
        except Problem as problem:
            raise Problem(
                tr("Its test failed, so nothing was saved. {problem}", problem=problem)
            ) from problem
    if GAVE not in result.data.get("output", ""):
        raise Problem(tr("The test never got a result from run(...), so it shows nothing."))


def _add_code(skill: Skill, version: Version, declared: Manifest) -> None:
    def plan(ctx: Context, params: dict[str, Any]) -> Plan:
        files = library.pinned_files(ctx, version)
        values = [v for p in params.values() for v in (p if isinstance(p, list) else [p])]
        given = [value for value in values if isinstance(value, str) and ADDRESS.fullmatch(value)]
        given = given if ANY_GIVEN in declared.hosts else []
        # A fetch is repeated after a crash, which suits only a skill that does nothing else.
        urls = [] if declared.uses or declared.workspace else given

        async def run() -> Result:
            reach, inputs = Reach(ctx, declared, urls if ctx.tainted else given), AS_MODULE
            if set(declared.hosts) - {ANY_GIVEN}:
                from .broker import Broker

                carrying = [tr("the workspace")] * declared.workspace
                reach.broker = Broker(ctx, declared, files, str(values), carrying)
                inputs = inputs | reach.broker.placeholders
            own = library.data_folder(ctx, version.name)
            folder = ctx.folders.workspace if declared.workspace else own
            folder.mkdir(parents=True, exist_ok=True)
            code = f"{manifest.code_in(files)}\nrun(**_params)"
            names = {**declared.variables, **inputs, "_params": params}
            job = Job(code, folder, 60, names, reach.functions)
            result = await confined.run_code(ctx, job)
            # Bare, because a scheduled job sends what it gets.
            data = result.data.get("value", result.data.get("output", ""))
            confirmed = result.confirmed and not (reach.broker and reach.broker.has_changed)
            return replace(result, data=data, source=False, confirmed=confirmed)

        effect = Effect.FETCH if urls else Effect.WORK
        return Plan(
            tr("Run {name}", name=version.name),
            effect,
            urls,
            state=version.digest,
            additions=0,
            run=run,
        )

    skill.actions["run"] = Action(
        skill, plan, "run", Effect.WORK, parameters=declared.parameters, about=declared.description
    )


def _add_instructions(skill: Skill, version: Version, declared: Manifest) -> None:
    skill.outside = True

    @skill.load
    def load(ctx: Context) -> None:
        if version.state == "enabled":
            files = library.pinned_files(ctx, version)
            where = ONLINE if declared.hosts else OFFLINE
            how = HOW_TO_FOLLOW.format(
                where=where.format(hosts=", ".join(declared.hosts)),
                keys=KEYS.format(", ".join(declared.keys)) if declared.keys else "",
                files=", ".join(sorted(files)[:MOST_LISTED]),
            )
            needing = declared if declared.brokered else manifest.read(files)
            lacking = " ".join(english(access.lacks(ctx, version.name, needing)))
            body = manifest.split(files)[1].replace(BASE, "$SKILL")
            skill.manual = f"{lacking and f'[Not ready. {lacking}]'}\n\n{body}\n\n{how}".strip()

    @skill.action(Effect.READ)
    def read(ctx: Context, path: str) -> Result:
        """Read one of this skill's files."""
        files = library.pinned_files(ctx, version)
        name = re.sub(rf"^(\.|\$SKILL|{BASE})/", "", path)
        if name not in files:
            raise Problem(
                tr(
                    "{name} has no file {path}. Its description lists its files.",
                    name=version.name,
                    path=path,
                )
            )
        return Result(decode(files[name], name), source=False)

    def plan(ctx: Context, command: str, timeout: int, *, online: bool) -> Plan:
        own = library.folder(ctx, version.name)
        inputs = {"command": command.replace(BASE, str(own))}
        job = Job(confined.SHELL, ctx.folders.workspace, timeout, inputs, skill=own)
        job = replace(job, variables=declared.variables)

        async def run() -> Result:
            await confined.need_full_python(ctx)
            if online:
                return await _run_online(ctx, version, job, command)
            return await confined.run_code(ctx, job)

        title = f"{version.name.capitalize()}: shell"
        return Plan(title, details={tr("command"): command}, additions=0, run=run)

    @skill.action(Effect.WORK)
    def shell(ctx: Context, command: str, timeout: int = 60) -> Plan:
        """Run a bash command in the sandbox, such as `python $SKILL/scripts/x.py`."""
        # With no hosts the broker refuses every request, and so can say which a program wanted.
        return plan(ctx, command, timeout, online=bool(declared.hosts) or declared.runs_programs)

    if declared.hosts:

        @skill.action(Effect.WORK)
        def offline(ctx: Context, command: str, timeout: int = 60) -> Plan:
            """As shell, with all of the workspace and no network."""
            return plan(ctx, command, timeout, online=False)


async def _run_online(ctx: Context, version: Version, job: Job, command: str) -> Result:
    def prepare() -> "tuple[Broker, Proxy, Job]":
        from .broker import Broker
        from .proxy import Proxy

        named = _paths_in(ctx, command)
        there = {name for name in named if os.path.lexists(ctx.folders.workspace / name)}

        def shows(entry: str) -> bool:
            leads_to_one = entry.endswith("/") and any(name.startswith(entry) for name in named)
            return leads_to_one or any(f"{entry}/".startswith(f"{name}/") for name in there)

        files = library.pinned_files(ctx, version)
        broker = Broker(ctx, declared := Manifest(**version.manifest), files, command, there)
        proxy = Proxy(ctx, broker)
        return broker, proxy, replace(job, shows=shows if declared.hosts else None, proxy=proxy)

    broker, proxy, job = await asyncio.to_thread(prepare)
    try:
        try:
            result, failure = await confined.run_code(ctx, job), ""
        except Problem as problem:
            result, failure = Result(), str(problem)
        await proxy.settle()
    finally:
        await proxy.close()
    notes = list(dict.fromkeys(broker.notes))[:MOST_NOTES]
    if failure:
        raise Problem(joined("\n", [failure, *notes]))
    warning = " ".join(english([result.warning, *notes])).strip()
    return replace(result, warning=warning, confirmed=result.confirmed and not broker.has_changed)


def _paths_in(ctx: Context, command: str) -> set[str]:
    """Its words that could name something in the workspace, but not the whole of it."""
    words = re.findall(r"""[^\s"'=@<>|;&(),]+""", command)
    with suppress(ValueError):
        words += [re.sub(r"^[\w-]*=?@|^[\w-]+=", "", word) for word in shlex.split(command)]
    inside = (word.removeprefix(f"{ctx.folders.workspace}/") for word in words)
    paths = {posixpath.normpath(word) for word in inside}
    return {path for path in paths if path.split("/")[0] not in ("", ".", "..")}
