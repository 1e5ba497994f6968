"""What every command that opens the data folder needs: settings, logs, and an orderly exit."""

import asyncio
import signal
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from filelock import FileLock, Timeout

from localgem.errors import Problem
from localgem.logs import start_logging
from localgem.settings import Settings

TERMINATED = 128 + signal.SIGTERM
# The updater's folder, spelt out so that a start need not load the updater.
UPDATES = "cache/update"


class AlreadyRunning(Problem):
    pass


def configured(*needed: str, trial: bool = False) -> Settings:
    """The settings, after guiding the owner through any of these that are missing."""
    settings = Settings.load()
    if not trial and (settings.home / UPDATES).exists():
        from localgem.cli.update import settle_first

        settle_first(settings)
    if missing := [name for name in needed if not settings.get(name)]:
        from localgem.cli.setup import guide

        settings = guide(settings, missing)
    start_logging(settings)
    return settings


@contextmanager
def alone(settings: Settings, role: str, wait: float = 0.2) -> Iterator[None]:
    """Be the only one in a role, such as bot, on this data folder. A crash frees the lock.

    The usual `wait` outlasts another process's glance in `is_running`.
    """
    lock = FileLock(settings.home / f"{role}.lock")
    try:
        lock.acquire(timeout=wait)
    except Timeout as error:
        raise AlreadyRunning(
            f"LocalGem is already running on {settings.home}. Stop it first."
        ) from error
    try:
        yield
    finally:
        lock.release()


def is_running(settings: Settings) -> bool:
    with suppress(AlreadyRunning), alone(settings, "bot"):
        return False
    return True


def run_until_stopped(work: Coroutine[Any, Any, int | None]) -> int:
    """Run `work`, and let it clean up when a service manager or a closing terminal ends it."""
    signals: list[int] = []

    async def stoppable() -> int:
        task = asyncio.ensure_future(work)
        for name in ("SIGTERM", "SIGHUP"):
            # Windows has no signal handlers on the loop. An ignored SIGHUP means nohup.
            with suppress(NotImplementedError, AttributeError):
                if signal.getsignal(number := getattr(signal, name)) is not signal.SIG_IGN:
                    task.get_loop().add_signal_handler(number, task.cancel)
                    # Noted at once too, since the loop never hears of one that comes as it ends.
                    signal.signal(number, lambda number, _: signals.append(number))
        return await task or 0

    with suppress(asyncio.CancelledError):
        code = asyncio.run(stoppable())
        if not signals:
            return code
    return TERMINATED
