"""Running several flows that only make sense together."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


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
