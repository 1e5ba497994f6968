"""Background tasks that are kept alive, never fail unseen, and end together."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from localgem.errors import explain
from localgem.language import Language
from localgem.logs import wordless

logger = logging.getLogger(__name__)

T = TypeVar("T")

CLOSING_GRACE = 3
# Shorter, so that such work has ended before the database is closed.
FINISHING_GRACE = 2
# Threads start only when needed. With the usual handful, a few slow actions would take them all,
# and polling, the clock and taps would wait.
MOST_THREADS = 512


class Wakeups:
    """Names that need attention, for one `Tasks.serve`. Any thread may add one."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._names: dict[str, None] = {}
        self._any = asyncio.Event()

    def add(self, name: str) -> None:
        # A thread may outlive the loop; what it stored is taken up at the next start.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._add, name)

    async def take(self) -> list[str]:
        await self._any.wait()
        self._any.clear()
        names, self._names = list(self._names), {}
        return names

    def _add(self, name: str) -> None:
        self._names[name] = None
        self._any.set()


class Tasks:
    """All that it runs speaks one person's language, and if `private` logs none of their words."""

    def __init__(self, language: Language | None = None, *, private: bool = False) -> None:
        self._language, self._private = language or Language(), private
        self._loop = asyncio.get_running_loop()
        self._running: set[asyncio.Task[None]] = set()
        self.closed = False

    @contextmanager
    def entered(self) -> Iterator[None]:
        """For work of this agent's that something else calls."""
        with self._language.spoken(), wordless(self._private):
            yield

    def serve(self, wakeups: Wakeups, attend: Callable[[str], object]) -> None:
        async def serving() -> None:
            while True:
                for name in await wakeups.take():
                    self._call(attend, (name,))

        self.spawn(serving())

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        with self.entered():
            task = self._loop.create_task(work)
            task.add_done_callback(self._ended)
        self._running.add(task)
        if self.closed:
            task.cancel()
        return task

    def soon(self, function: Callable[..., object], *args: object, delay: float = 0) -> None:
        """Call a function on the loop once the current step is over. Safe from any thread."""
        if not self.closed:
            self._loop.call_soon_threadsafe(
                self._loop.call_later, delay, self._call, function, args
            )

    async def close(self, grace: float | None = CLOSING_GRACE) -> None:
        self.closed = True
        for task in self._running:
            task.cancel()
        if self._running:
            await asyncio.wait(self._running, timeout=grace)

    def _call(self, function: Callable[..., object], args: tuple[object, ...]) -> None:
        with self.entered():
            try:
                if not self.closed:
                    function(*args)
            except Exception as error:  # noqa: BLE001 - the next heartbeat tries again
                logger.info("Could not go on: %s", explain(error))

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.info("A task failed: %s", explain(error))


def widen_thread_pool() -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MOST_THREADS))


async def until_one_ends(*flows: Coroutine[Any, Any, T]) -> T:
    """Return or raise as the first flow to end does, once the others have been stopped."""
    tasks = [asyncio.create_task(flow) for flow in flows]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task in ended).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def let_finish(work: Coroutine[Any, Any, T]) -> T:
    """If the caller is cancelled, `work` gets a moment to end by itself first."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        with suppress(Exception):
            await asyncio.wait_for(task, FINISHING_GRACE)
        raise


async def invoke(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Run anything that a skill declared, without blocking the event loop."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    returned = await asyncio.to_thread(function, *args, **kwargs)
    # A lambda may hand back a coroutine.
    return await returned if inspect.iscoroutine(returned) else returned
