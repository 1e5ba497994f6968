"""Running periodic work when it is due, as far as the owner's settings allow.

What is due lives in tables. A heartbeat covers what a timer cannot see: a laptop's sleep, a
changed clock, or another process's work.
"""

import asyncio
import logging
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace

from localgem.errors import DISK_FULL, explain, is_storage_failure
from localgem.formatting import MINUTE, named
from localgem.language import english, tr
from localgem.markup import escape
from localgem.registry.gate import Gate
from localgem.services import Services
from localgem.skill import Context, Skill
from localgem.skill.declarations import Periodic
from localgem.store.tables import now
from localgem.tasks import invoke

logger = logging.getLogger(__name__)

HEARTBEAT = 5
# The longest pause after failures: for work at every heartbeat, and for the rest.
LONGEST_PAUSES = (MINUTE, 10 * MINUTE)
# A laptop between networks is not worth a message.
FAILURES_TO_MENTION, FAILING_TO_MENTION = 3, 30 * MINUTE
RUNS_UNDER = {"": ("default",), "ask": ("default", "ask"), "off": ("default", "ask", "off")}


@dataclass(frozen=True)
class Progress:
    """Kept across restarts."""

    due: float = 0
    failures: int = 0
    failing_since: float = 0
    told: bool = False


@dataclass
class Worker:
    skill: str
    work: Periodic
    key: str
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    # Whether its skill has changed something since it last began.
    outdated: bool = False
    busy: bool = False


class PeriodicWork:
    def __init__(self, services: Services, gate: Gate, own: Skill) -> None:
        self._services, self._gate = services, gate
        self._workers = [
            Worker(skill.name, work, f"periodic:{skill.name}:{_name(work, skill)}")
            for skill in (own, *gate.catalogue.skills.values())
            for work in skill.hooks.periodic
        ]
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def busy(self) -> bool:
        return any(worker.busy or worker.woken.is_set() for worker in self._workers)

    def start(self) -> None:
        self._tasks = [self._services.tasks.spawn(self._keep(worker)) for worker in self._workers]
        self._services.tasks.serve(self._services.changed, self._outdate)

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    def wake_all(self) -> None:
        for worker in self._workers:
            worker.woken.set()

    def _outdate(self, skill: str) -> None:
        for worker in self._workers:
            if worker.skill == skill and (worker.work.after_changes or not worker.work.seconds):
                worker.outdated = True
                worker.woken.set()

    async def _keep(self, worker: Worker) -> None:
        while True:
            worker.woken.clear()
            began, due, worker.busy = now(), None, True
            try:
                due = await self._run_if_due(worker)
            except Exception as error:  # noqa: BLE001 - the next heartbeat tries again
                logger.info("%s could not run: %s", worker.key, explain(error))
                if is_storage_failure(error):
                    self._services.channels.alert(DISK_FULL)
            worker.busy = False
            with suppress(TimeoutError):
                async with asyncio.timeout(
                    min(due - now(), HEARTBEAT) if due and due > began else HEARTBEAT
                ):
                    await worker.woken.wait()

    async def _run_if_due(self, worker: Worker) -> float | None:
        services, work = self._services, worker.work
        if services.permissions.level(worker.skill) not in RUNS_UNDER[work.despite]:
            return None
        before = Progress(**services.preferences.get(worker.key, {}))
        longest = max(work.seconds, LONGEST_PAUSES[bool(work.seconds)])
        # A time further off than any pause was noted under a wrong clock.
        if not worker.outdated and now() < before.due <= now() + longest:
            return before.due
        worker.outdated, began = False, now()
        ctx = self._gate.context(worker.skill, services.channels.reach() or "", periodic=True)
        try:
            wanted = await invoke(work.function, ctx)
        except (Exception, SystemExit) as error:
            if is_storage_failure(error):
                raise
            pause = min(max(work.seconds, HEARTBEAT) * 2 ** min(before.failures, 10), longest)
            after = self._failed(ctx, work, replace(before, due=now() + pause), explain(error))
            wanted = after.due
        else:
            if before.told:
                ctx.notify(
                    escape(tr("I can {do_something} again.", do_something=_purpose(ctx, work))),
                    tainted=False,
                )
            usual = began + work.seconds
            after = Progress(min(wanted or usual, usual) if work.seconds else 0)
        if after != before:
            services.preferences.set(worker.key, asdict(after))
        return after.due or wanted

    def _failed(self, ctx: Context, work: Periodic, progress: Progress, why: str) -> Progress:
        logger.info("Could not %s: %s", english(_purpose(ctx, work)), english(why))
        failures, since = progress.failures + 1, progress.failing_since or now()
        lasting = failures >= FAILURES_TO_MENTION and now() - since >= FAILING_TO_MENTION
        if lasting and not progress.told:
            ctx.notify(
                escape(
                    tr(
                        "⚠️ I can't {do_something}, and I'll keep trying. {reason}",
                        do_something=_purpose(ctx, work),
                        reason=why,
                    )
                )
            )
        return Progress(progress.due, failures, since, progress.told or lasting)


def _purpose(ctx: Context, work: Periodic) -> str:
    return tr(work.purpose) or tr("do the background work of {skill}", skill=named(ctx.skill))


def _name(work: Periodic, skill: Skill) -> str:
    name = getattr(work.function, "__name__", "")
    twins = [
        other for other in skill.hooks.periodic if getattr(other.function, "__name__", "") == name
    ]
    return f"{name}{twins.index(work) or ''}"
