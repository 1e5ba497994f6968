"""Starting a job's child, which `localgem skill` does early: it loads while the rest does."""

import sys
from asyncio.subprocess import Process
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

from localgem.kit.process import clean_environment, started

INHERITED = ("PATH", "PYTHON", "HOME", "LANG", "LC_", "SYSTEMROOT", "TEMP", "TMP")
# What reading most files needs.
READERS = ("reading.paging", "reading.pptx", "reading.bundles", "tables.querying")

_waiting: list[Process] = []


def new_child(*preloaded: str) -> AbstractAsyncContextManager[Process]:
    if _waiting:
        return nullcontext(_waiting.pop())
    env = {k: value for k, value in clean_environment([]).items() if k.startswith(INHERITED)}
    return started([sys.executable, "-P", "-m", f"{__package__}.child", *preloaded], env=env)


@asynccontextmanager
async def start() -> AsyncIterator[None]:
    async with new_child("lxml.html", *(f"{__package__}.{name}" for name in READERS)) as child:
        _waiting.append(child)
        try:
            yield
        finally:
            _waiting.clear()
