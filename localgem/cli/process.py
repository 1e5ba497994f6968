"""What every command that opens the data folder needs: settings, logs, and an orderly exit."""

import asyncio
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from localgem.logs import start_logging
from localgem.settings import Settings

T = TypeVar("T")


def configured(*needed: str) -> Settings:
    """The settings, after guiding the owner through any of these that are missing."""
    settings = Settings.load()
    if missing := [name for name in needed if not settings.get(name)]:
        from localgem.cli.setup import guide

        settings = guide(settings, missing)
    start_logging(settings)
    return settings


def run_until_stopped(work: Coroutine[Any, Any, T]) -> T | None:
    """Run `work`, and let it clean up when a service manager or a closing terminal ends it."""

    async def stoppable() -> T:
        task = asyncio.ensure_future(work)
        for name in ("SIGTERM", "SIGHUP"):
            # Windows has no signal handlers on the loop. An ignored SIGHUP means nohup.
            with suppress(NotImplementedError, AttributeError):
                if signal.getsignal(getattr(signal, name)) is not signal.SIG_IGN:
                    task.get_loop().add_signal_handler(getattr(signal, name), task.cancel)
        return await task

    with suppress(asyncio.CancelledError):
        return asyncio.run(stoppable())
    return None
