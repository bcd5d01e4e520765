"""Tasks that outlive a request, and stop with their service."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any

FAILURE_DELAY_SECONDS = 0.5
CANCEL_RETRY_SECONDS = 3
log = logging.getLogger(__name__)


class BackgroundTasks:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, None], *, in_trace: bool = False) -> asyncio.Task[None]:
        """Run `work` detached from the current request. A crash loses it, so use a job for work that must happen.

        With `in_trace`, it and the events that it causes stay in the request's trace.
        """
        task = asyncio.create_task(work, context=None if in_trace else contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._handle_task_done)
        return task

    def repeat(self, step: Callable[[], Awaitable[object]], interval_seconds: float) -> None:
        """Run `step` now, and again `interval_seconds` after each run ends, whether or not it failed."""

        async def run_forever() -> None:
            while True:
                try:
                    await step()
                except Exception:
                    log.warning("background step failed", exc_info=True)
                    await asyncio.sleep(FAILURE_DELAY_SECONDS)
                await asyncio.sleep(interval_seconds)

        self.spawn(run_forever())

    async def stop(self) -> None:
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks, timeout=CANCEL_RETRY_SECONDS)

    def _handle_task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.warning("background task failed", exc_info=error)


async def gather_with_limit[T](limit: int, steps: Iterable[Awaitable[T]]) -> list[T]:
    """Await `steps`, `limit` at a time, keeping their order. The first failure stops the rest and is raised.

    Pass a generator, so that a step is not created until a worker is free.
    """
    remaining = enumerate(steps)
    results: dict[int, T] = {}

    async def run_worker() -> None:
        for index, step in remaining:
            results[index] = await step

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(limit):
                group.create_task(run_worker())
    except BaseExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [results[index] for index in range(len(results))]
