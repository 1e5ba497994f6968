"""Model-written Python and shell commands, in a sandbox."""

import asyncio
import re
import shutil
import sys
import time
from functools import partial

from localgem.kit import confined, process
from localgem.kit.committing import stages
from localgem.kit.confined import Job, Kind
from localgem.kit.files import HANDLE
from localgem.kit.formatting import MINUTE, shorten
from localgem.kit.language import tr
from localgem.skill import Context, Effect, Finding, Plan, Problem, Result, Skill, Undo

skill = Skill(
    "code",
    "Run Python and shell commands in a sandbox that holds only the workspace.",
    hint="Python in the workspace, offline; call(skill,action,**params) runs any skill.",
)
skill.button(confined.undo_run)

# A name with optional extras and version: never an option, a path or an address.
REQUIREMENT = re.compile(r"[A-Za-z0-9][\w.-]*(\[[\w,-]+\])?([<>=~!]=?[\w.*]+,?)*", re.ASCII)
INSTALL_SECONDS = 900
COPIES_KEPT = 30 * MINUTE
LIBRARIES = "numpy pandas matplotlib PIL pypdf openpyxl docx pptx"
MOST_INSTALLED_NAMED = 8


@skill.prompt
def libraries(ctx: Context) -> str:
    if confined.expects_monty(ctx):
        return confined.MONTY_SUBSET
    asked_for = confined.packages_folder(ctx).glob("[0-9]*/*.dist-info/REQUESTED")
    added = sorted({mark.parent.name.partition("-")[0] for mark in asked_for})
    names = " ".join([LIBRARIES, *added[:MOST_INSTALLED_NAMED]])
    return f"code has {names}."


@skill.action(Effect.WORK)
async def run(ctx: Context, code: str, timeout: int = 60) -> Plan:
    """Run Python, and get what it prints and its last expression. Files persist if it succeeds,
    and variables do not. 'file:3' works as a path. A failed call() raises RuntimeError."""
    if not code.strip():
        raise Problem(tr("The code is empty."))
    source = code
    if HANDLE.search(code):
        source = await asyncio.to_thread(confined.with_paths_for_handles, ctx, code)
    functions = {"call": partial(confined.call_skill, ctx)}
    job = Job(source, ctx.folders.workspace, timeout, {}, functions)
    return Plan(tr("Run code"), run=partial(confined.run_code, ctx, job), additions=0)


@skill.action(Effect.WORK, everyday=False)
async def shell(ctx: Context, command: str, timeout: int = 60) -> Plan:
    """Run a bash command in the sandbox: only the workspace, and no network. Files persist if its
    exit code is 0."""
    await confined.need_full_python(ctx)
    job = Job(confined.SHELL, ctx.folders.workspace, timeout, {"command": command})
    title = tr("Run {command} in the sandbox", command=shorten(command, 60))
    return Plan(title, run=partial(confined.run_code, ctx, job), additions=0)


@skill.action(Effect.ACT, repeatable=True, computer=True)
async def install(ctx: Context, packages: list[str]) -> Plan:
    """Add Python packages to the sandbox for good, such as scipy or sympy>=1."""
    await confined.need_full_python(ctx)
    if not packages or not all(map(REQUIREMENT.fullmatch, packages)):
        raise Problem(tr("Give package names, such as scipy or sympy>=1, not files or links."))
    return Plan(
        tr("Install {packages} in the sandbox", packages=", ".join(packages)),
        warning=tr("It is downloaded with what it depends on, and runs only in the sandbox."),
        details={},
        run=partial(_install, ctx, packages),
    )


async def _install(ctx: Context, packages: list[str]) -> Result:
    ctx.to_background()
    folder, batch = confined.packages_folder(ctx), str(time.time_ns())
    folder.mkdir(parents=True, exist_ok=True)
    partial_folder = folder / f"partial-{batch}"
    # Wheels only: building a package would run its code outside the sandbox.
    pip = [sys.executable, "-I", "-m", "pip", "install", "--quiet", "--only-binary=:all:"]
    command = [*pip, "--target", str(partial_folder), *packages]
    try:
        finished = await process.run(
            command, cwd=folder, timeout=INSTALL_SECONDS, hide=ctx.settings.secrets
        )
        if finished.exit_code != 0:
            why = finished.output.strip().rpartition("\n")[2] or tr("It took too long")
            raise Problem(
                tr("{why}. Check the name; only packages with wheels can be installed.", why=why)
            )
        partial_folder.rename(folder / batch)
    finally:
        await asyncio.to_thread(shutil.rmtree, partial_folder, ignore_errors=True)
    found = sorted(path.stem for path in (folder / batch).glob("*.dist-info"))
    receipt = tr("Installed {packages} in the sandbox", packages=", ".join(found))
    return Result(receipt=receipt, confirmed=bool(found), undo=Undo(uninstall, {"batch": batch}))


@skill.undo
def uninstall(ctx: Context, batch: str) -> None:
    shutil.rmtree(confined.packages_folder(ctx) / batch, ignore_errors=True)


@skill.every(5 * MINUTE, "free the disk space that code used", despite="off")
def release_idle_copies(ctx: Context) -> None:
    stages(ctx).release(COPIES_KEPT)


@skill.close
def release_copies(ctx: Context) -> None:
    stages(ctx).release()


@skill.doctor
async def check(ctx: Context) -> list[Finding]:
    chosen = await confined.sandbox(ctx)
    if chosen.kind is not Kind.MONTY:
        return [Finding("Sandbox", "ok", f"{chosen.kind} passed its self-test")]
    detail = f"Code runs in Monty, a subset of Python, because {chosen.reason}"
    fix = "For all of Python, install bubblewrap 0.8 or newer, and allow it user namespaces."
    return [Finding("Sandbox", "off", detail, fix if sys.platform == "linux" else "")]
