"""This computer."""

import asyncio
import platform
import re
from pathlib import Path

from localgem.kit import process
from localgem.kit.computer.launch import require_screen
from localgem.kit.files import is_document, version
from localgem.kit.formatting import duration, shorten
from localgem.kit.language import tr, tr_file, trn
from localgem.markup import escape, fence
from localgem.skill import Context, Effect, Plan, Problem, Result, Skill

from . import planted, screen
from .commands import programs_in

skill = Skill(
    "system",
    "Run commands on this computer, check on it, and open things on its screen.",
    hint=f"({platform.system()})",
    computer=True,
)

USUAL_RUN, LONGEST_RUN = 120, 3600
SHOWN_OUTPUT = 3000
MOST_LISTED = 12
LONGEST_NOTICE = 250


@skill.action(Effect.ACT)
def shell(ctx: Context, command: str, timeout: int = USUAL_RUN) -> Plan:
    """Run a command in the system shell, in the workspace, for at most `timeout` seconds. What it
    leaves in the background ends with it. Python imports from the workspace only by PYTHONPATH."""
    if not command.strip():
        raise Problem(tr("The command is empty."))
    limit, reach = min(max(timeout, 1), LONGEST_RUN), planted.in_reach(ctx, command)
    variables, workspace = planted.variables(ctx, command, reach), ctx.folders.workspace

    def note_what_it_wrote() -> list[str]:
        """Returns the new files. With no version, a file counts as shaped by outside text."""
        written = [
            name for name, _ in planted.in_reach(ctx, command).all.items() - reach.all.items()
        ]
        for name in written * ctx.tainted:
            ctx.folders.wrote(workspace / name, "")
        return [ctx.folders.target(workspace / n) for n in written if n not in reach.all]

    async def run() -> Result:
        finished = await process.run(
            command, cwd=workspace, timeout=limit, hide=ctx.settings.secrets, variables=variables
        )
        made = await asyncio.to_thread(note_what_it_wrote)
        if finished.exit_code != 0:
            late = tr(
                "It was stopped after {duration}. What it had done by then is not undone.",
                duration=duration(limit),
            )
            ending = (
                late if finished.timed_out else tr("Exit code {code}.", code=finished.exit_code)
            )
            raise Problem(ending + f" {finished.output[-SHOWN_OUTPUT:]}".rstrip())
        output = finished.output.strip()
        return Result(
            {"exit_code": 0, "output": finished.output},
            receipt=tr("Ran {command}", command=shorten(command)),
            confirmed=True,
            tainted=bool(output),
            made=made,
            view=fence(output) if 0 < len(output) <= SHOWN_OUTPUT else "",
            warning="The output is too long to show the owner." * (len(output) > SHOWN_OUTPUT),
        )

    named, unnamed = reach.listed(reach.named), reach.listed(reach.unnamed)
    details = {
        tr("command"): command,
        tr("Time limit"): duration(limit) * (limit != USUAL_RUN),
        tr("Files that it names"): _some(named),
        tr("Files that a program could load by itself"): _some(unnamed),
    }
    everything = (tr_file("files.txt"), "\n".join(named + unnamed).encode())
    return Plan(
        tr("Run {command}", command=shorten(command, 60)),
        scopes=_scopes(command, reach),
        warning=tr("It runs with your full access to this computer, and cannot be undone."),
        details={name: value for name, value in details.items() if value},
        attachment=everything if max(len(named), len(unnamed)) > MOST_LISTED else None,
        state=reach.all,
        run=run,
    )


@skill.action(Effect.READ, everyday=False)
def status(ctx: Context, process: str = "") -> Result:
    """Battery, disks, memory, and the top processes, or those whose name holds `process`."""
    from .health import report

    found = report(process)
    labels = {"battery": tr("Battery"), "processor": tr("Processor"), "memory": tr("Memory")}
    lines = [f"**{label}:** {escape(found[name])}" for name, label in labels.items()]
    lines += [
        tr("**Disk {disk}:** {free}", disk=escape(mount), free=free)
        for mount, free in found["disks"].items()
    ]
    lines += [
        "",
        f"**{tr('Using the most memory')}**",
        *(f"• {escape(p)}" for p in found["largest"] or [tr("none")]),
    ]
    return Result(found, view="\n".join(lines), source=False)


@skill.action(Effect.ACT, name="open", everyday=False, trusted=True)
def open_on_screen(ctx: Context, target: str) -> Plan:
    """Open a file, folder or URL on the computer's screen, in its usual program."""
    require_screen(ctx.settings)
    located = name = target
    state, details, warning = "", {tr("Address"): target}, tr("It opens in your own browser.")
    if not re.match(r"https?://\S+$", target, re.IGNORECASE):
        if "://" in target or not (real := ctx.folders.resolve(target)).exists():
            raise Problem(
                tr(
                    "{target} is neither a file nor a web address. Check it.",
                    target=shorten(target),
                )
            )
        located, name, shown = str(real), real.name, ctx.folders.show(real)
        # A folder with a suffix may be a Mac's program.
        state = version(real) if real.is_file() or real.suffix else ""
        outside = f" ({tr(planted.FROM_OUTSIDE)})" * ctx.history.file_taint().get(shown, False)
        details, warning = {tr("Opens"): shown + outside}, tr("A file that is a program will run.")

    async def run() -> Result:
        await screen.show(ctx.settings, located)
        return Result(
            "Opened.", receipt=tr("Opened {target} on the computer", target=shorten(target))
        )

    # A card from an earlier release is bound by its title.
    title = tr("Open {target} on the computer", target=shorten(name, 60))
    released = f"Open {shorten(located, 60)} on the computer"
    title = released if ctx.call and ctx.call.title == released else title
    return Plan(title, details=details, warning=warning, state=state, run=run)


@skill.action(Effect.WORK, everyday=False, trusted=True)
async def notify(ctx: Context, text: str) -> str:
    """Show a notification on the computer's screen."""
    if not text.strip():
        raise Problem(tr("The notification is empty."))
    await screen.notify(ctx.settings, shorten(text, LONGEST_NOTICE))
    return "Passed to the desktop."


def _some(names: list[str]) -> str:
    shown, more = ", ".join(names[:MOST_LISTED]), len(names) - MOST_LISTED
    if more <= 0:
        return shown
    return trn(
        "{names}, and {n:,} other in {file}",
        "{names}, and {n:,} others in {file}",
        more,
        names=shown,
        file=tr_file("files.txt"),
    )


def _scopes(command: str, reach: planted.InReach) -> list[str]:
    """A grant stretches to no file that outside text shaped, and to no script that came later."""
    scripts = [n for n in reach.listed(reach.all) if not (n in reach.own or is_document(Path(n)))]
    programs = [
        tr("{program} with any arguments", program=program) for program in programs_in(command)
    ]
    grantable = programs and not reach.from_outside and len(scripts) <= MOST_LISTED
    return programs + [tr("the file {name}", name=name) for name in scripts] if grantable else []
