"""Runs the concurrent parts of one forwarded exchange."""

import asyncio
from collections.abc import Coroutine
from typing import Any


async def run_until_first_completes[T](*coroutines: Coroutine[Any, Any, T]) -> T:
    """Return the result, or raise the error, of the first of `coroutines` to finish, after cancelling the others."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        finished_tasks, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    return next(task for task in tasks if task in finished_tasks).result()
