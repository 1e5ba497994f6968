"""Running code for the owner, the same way in every skill: confined, and with Undo."""

import asyncio
import io
import json
import shutil
import tokenize
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from localgem.host.folders import HANDLE
from localgem.host.sandbox import choice, isolation
from localgem.host.sandbox.job import Job, Kind, Outcome, Stop
from localgem.host.sandbox.staging import Stage
from localgem.kit.committing import commit, in_thread, listed, stages
from localgem.kit.saving import take_back
from localgem.language import english, for_model, joined, tr
from localgem.skill import Context, Denied, Problem, Result

__all__ = ["Job", "Kind", "Stop", "take_back"]

MONTY_SUBSET = (
    "Code runs in Monty, a Python subset: no shell, packages, yield, io or urllib. It has json re "
    "csv math datetime decimal statistics collections itertools pathlib hashlib random."
)
SHELL = "import subprocess\nexit(subprocess.call(['bash', '-c', command]))"
LONGEST_RUN = 1800
# A run that may take longer than this frees the chat.
PATIENCE = 60
SHOWN_ON_FAILURE = 3000


async def sandbox(ctx: Context) -> choice.Choice:
    """The sandbox that holds here. It is remembered, so that the prompt can name it at once."""
    if _monty_chosen(ctx):
        return choice.Choice(Kind.MONTY, "LOCALGEM_SANDBOX is set to monty")
    chosen = await choice.choose()
    if ctx.preferences.get("sandbox") != chosen.kind:
        ctx.preferences.set("sandbox", chosen.kind)
    return chosen


def expects_monty(ctx: Context) -> bool:
    remembered = ctx.preferences.get("sandbox", choice.expected().kind)
    return _monty_chosen(ctx) or remembered == Kind.MONTY


async def need_full_python(ctx: Context) -> None:
    if (chosen := await sandbox(ctx)).kind is Kind.MONTY:
        raise Problem(
            tr(
                "That needs a full sandbox, and {reason}. {monty_subset}",
                reason=chosen.reason,
                monty_subset=MONTY_SUBSET,
            )
        )


def packages_folder(ctx: Context) -> Path:
    return ctx.settings.home / "sandbox" / "packages"


def has_program(ctx: Context, name: str) -> bool:
    """Whether a full sandbox can run it, which a link into the owner's folders prevents."""
    packages = _packages(ctx)
    found = shutil.which(name, path=isolation.search_path(packages))
    return name == "python" or bool(found and isolation.can_read(Path(found).resolve(), packages))


def packages_named_in(files: Mapping[str, bytes]) -> list[str]:
    """Those that `uv run` would want for these scripts and projects."""
    from localgem.host.sandbox import uv

    return list(dict.fromkeys(each for file in files.items() for each in uv.declared(*file)))


def missing_packages(ctx: Context, wanted: list[str]) -> list[str]:
    from localgem.host.sandbox import uv

    return uv.missing(wanted, list(map(str, [*_packages(ctx), isolation.LIBRARIES])))


async def call_skill(ctx: Context, skill: str, action: str, params: dict[str, Any]) -> Any:
    """Code's way to the gate. It cannot catch a denial, and so cannot ask again and again."""
    if skill == ctx.skill and action.startswith("_"):
        raise Problem(tr("{skill} has no action {action!r}.", skill=skill, action=action))
    try:
        return await ctx.run(skill, action, **params)
    except Denied as denial:
        raise Stop(
            tr(
                "It was stopped at {skill}.{action}. {reason}",
                skill=skill,
                action=action,
                reason=denial,
            )
        ) from denial


def with_paths_for_handles(ctx: Context, code: str) -> str:
    """Python code in which each string that is just a handle has become its file's path."""
    lines = io.StringIO(code).readlines()
    with suppress(tokenize.TokenError, SyntaxError):
        for token in reversed(list(tokenize.generate_tokens(iter(lines).__next__))):
            (row, start), (_, end) = token.start, token.end
            if token.type == tokenize.STRING and HANDLE.fullmatch(token.string[1:-1]):
                with suppress(Problem):
                    path = ctx.folders.show(ctx.folders.resolve(token.string[1:-1]))
                    lines[row - 1] = lines[row - 1][:start] + repr(path) + lines[row - 1][end:]
    return "".join(lines)


async def run_code(ctx: Context, job: Job) -> Result:
    """The code's output and last value, or a `Problem` that says why it failed.

    What it does to the workspace is committed by calls of its own, each with a receipt and Undo.
    """
    from localgem.host.sandbox import running

    kind = (await sandbox(ctx)).kind
    job = replace(
        job,
        seconds=min(max(job.seconds, 1), LONGEST_RUN),
        packages=_packages(ctx),
        private=ctx.settings.private_paths,
        zone=str(ctx.zone),
    )
    if job.seconds > PATIENCE:
        ctx.to_background()
    if job.folder == ctx.folders.workspace:
        outcome, about_files = await _run_staged(ctx, kind, job)
    else:
        outcome, about_files = await running.run(kind, job), {}
    if outcome.error:
        printed = outcome.output.strip()[-SHOWN_ON_FAILURE:]
        notes = [
            about_files.get("note", ""),
            printed and tr("It printed: {output}", output=printed),
        ]
        error = outcome.error + "." * (not outcome.error.endswith("."))
        why = joined("\n", filter(None, [error, *notes]))
        if kind is Kind.MONTY:
            why += for_model(MONTY_SUBSET)
        elif english(error).startswith("ModuleNotFoundError"):
            why += for_model("code.install adds packages.")
        raise Problem(why)
    warning = about_files.get("note", "")
    data = {name: text for name, text in ({"output": outcome.output} | about_files).items() if text}
    if outcome.value is not None:
        data["value"] = outcome.value
    return Result(
        data, confirmed=True, warning=warning and "Not every file is as the code left it."
    )


def undo_run(ctx: Context, written: dict[str, list[Any]], moved: dict[str, str]) -> str:
    """The button that earlier versions put under a run that did not finish."""
    take_back(ctx, written, moved)
    ctx.amend(tr("↩️ Undone: what the unfinished code did to files."))
    return tr("Undone.")


async def _run_staged(ctx: Context, kind: Kind, job: Job) -> tuple[Outcome, dict[str, str]]:
    from localgem.host.sandbox import running

    pool, committed = stages(ctx), False
    stage = await asyncio.to_thread(pool.take, job.shows)
    copying = asyncio.create_task(in_thread(stage.refresh))
    functions = dict(job.functions)
    if "call" in functions:
        functions["call"] = _in_step(ctx, stage, functions["call"])
    try:
        staged = replace(job, view=stage.view, functions=functions)
        outcome = await running.run(kind, staged, copying)
        if not outcome.error:
            await commit(ctx, stage)
            committed = True
            return outcome, {"wrote": listed(stage.wrote, 100), "note": _surprises(stage)}
        dropped = await in_thread(stage.is_changed)
        return outcome, {"note": tr("What it was doing to files was dropped.") * dropped}
    finally:
        await asyncio.wait([copying])
        await in_thread(partial(pool.give_back, stage, just_offered=committed))


def _in_step(
    ctx: Context, stage: Stage, call: Callable[..., Awaitable[Any]]
) -> Callable[..., Awaitable[Any]]:
    """A skill sees what the code has written so far, and the code then sees what the skill did."""

    async def call_in_step(skill: str, action: str, params: dict[str, Any]) -> Any:
        try:
            await commit(ctx, stage, json.dumps(params, ensure_ascii=False))
        except Problem as problem:
            raise Stop(
                tr("What it did to files could not be kept. {reason}", reason=problem)
            ) from problem
        try:
            return await call(skill, action, params)
        finally:
            await in_thread(stage.refresh)

    return call_in_step


def _surprises(stage: Stage) -> str:
    kept = listed(stage.not_deleted)
    renamed = listed([f"{name} as {other}" for name, other in stage.renamed.items()])
    notes = [
        kept and f"Deleting takes the owner's tap (files.delete), so I put back {kept}.",
        renamed and f"To leave what is there, which may have changed meanwhile, I saved {renamed}.",
    ]
    return " ".join(filter(None, notes))


def _packages(ctx: Context) -> list[Path]:
    return sorted(packages_folder(ctx).glob("[0-9]*"), reverse=True)


def _monty_chosen(ctx: Context) -> bool:
    return ctx.settings.get("LOCALGEM_SANDBOX").lower() == Kind.MONTY
