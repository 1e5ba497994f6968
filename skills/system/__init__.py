"""This computer."""

import platform

from localgem.host import process
from localgem.skill import Context, Effect, Plan, Problem, Result, Skill
from localgem.words import duration, shorten

from .programs import programs_in

skill = Skill("system", "Run commands on this computer.", hint=f"({platform.system()})")

LONGEST_RUN = 3600
SHOWN_ON_FAILURE = 3000


@skill.action(Effect.ACT)
async def shell(ctx: Context, command: str, timeout: int = 120) -> Result:
    """Run a command in the system shell, in the workspace, for at most `timeout` seconds."""
    limit = min(max(timeout, 1), LONGEST_RUN)
    finished = await process.run(
        command, cwd=ctx.folders.workspace, timeout=limit, hide=ctx.settings.secrets
    )
    if finished.exit_code != 0:
        late = f"It was stopped after {duration(limit)}."
        ending = late if finished.timed_out else f"Exit code {finished.exit_code}."
        raise Problem(f"{ending} {finished.output[-SHOWN_ON_FAILURE:]}".strip())
    data = {"exit_code": 0, "output": finished.output}
    return Result(data, receipt=f"Ran {shorten(command)} (exit code 0)", confirmed=True)


@shell.plan
async def _plan_shell(ctx: Context, command: str) -> Plan:
    if not command.strip():
        raise Problem("The command is empty.")
    return Plan(
        f"Run {shorten(command, 60)}",
        scopes=[f"{program} with any arguments" for program in programs_in(command)],
        warning="It runs with your full access to this computer, and cannot be undone.",
    )
