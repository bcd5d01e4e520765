"""Cooperative scheduling: long-running work yields to other accounts' short requests.

A process runs Python on one core at a time, and a request needs many event loop iterations. So long-running work, on
the loop or on a thread, runs in short time slices, and sleeps between them while such a request is in flight.
"""

import asyncio
import os
import sys
import threading
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

REQUEST_PRIORITY_SECONDS = 0.03
"""A request has priority for this long. After that it is most likely waiting for a store or a model."""
MAX_PRIORITY_STEPS = 500
"""A request that takes more steps than this, about one for each row, yields like long-running work."""
SLICE_SECONDS = 0.001
MAX_PAUSE_SECONDS = 0.008
"""Long-running work gets a time slice at least this often, so it cannot starve."""
POLL_SECONDS = 0.001
NICENESS = 10
ARRIVAL_LOOP_ITERATIONS = 4
"""Event loop iterations between a request reaching the socket and its `track_work` call."""


@dataclass(slots=True, eq=False)
class _TrackedWork:
    uid: str = ""
    priority_steps_left: int = 0
    priority_until: float = 0


_work_in_flight: set[_TrackedWork] = set()
_BACKGROUND_WORK = _TrackedWork()
_current_work = ContextVar("current_work", default=_BACKGROUND_WORK)
_time_slice = threading.local()


@contextmanager
def track_work(uid: str, *, is_interactive: bool) -> Iterator[None]:
    """Attribute the block to account `uid`. Work never yields to its own account.

    With `is_interactive`, a user is waiting for the response, so the block has priority at first.
    """
    work = (
        _TrackedWork(uid, MAX_PRIORITY_STEPS, time.monotonic() + REQUEST_PRIORITY_SECONDS)
        if is_interactive
        else _TrackedWork(uid)
    )
    token = _current_work.set(work)
    _work_in_flight.add(work)
    try:
        yield
    finally:
        _work_in_flight.remove(work)
        _current_work.reset(token)


async def yield_to_requests() -> None:
    """Call between two steps of long-running work. It returns immediately until the time slice has elapsed."""
    if _should_yield():
        for _ in range(ARRIVAL_LOOP_ITERATIONS):
            await asyncio.sleep(0)
        for seconds in _iterate_pauses():
            await asyncio.sleep(seconds)


async def iterate_cooperatively[T](items: Iterable[T]) -> AsyncIterator[T]:
    """Yield `items`, calling `yield_to_requests` before each."""
    for item in items:
        await yield_to_requests()
        yield item


def iterate_cooperatively_on_thread[T](items: Iterable[T]) -> Iterator[T]:
    """`iterate_cooperatively` for a worker thread. It never sleeps on the main thread, which runs the event loop."""
    is_worker_thread = threading.current_thread() is not threading.main_thread()
    for item in items:
        if is_worker_thread and _should_yield():
            for seconds in _iterate_pauses():
                time.sleep(seconds)
        yield item


def lower_thread_priority() -> None:
    """For a thread of native code, which cannot pause. Only Linux gives each thread a priority of its own."""
    if sys.platform == "linux":
        os.nice(NICENESS)


def _should_yield() -> bool:
    """Count one step of the current work, and return whether its priority and its time slice are both used up."""
    work = _current_work.get()
    if work.priority_steps_left > 0:
        work.priority_steps_left -= 1
        return False
    return time.monotonic() >= getattr(_time_slice, "ends_at", 0.0)


def _iterate_pauses() -> Iterator[float]:
    """Yield sleep durations while only other accounts have priority. Then start the next time slice."""
    deadline = time.monotonic() + MAX_PAUSE_SECONDS
    while (now := time.monotonic()) < deadline:
        priority_uids = {work.uid for work in _work_in_flight.copy() if work.priority_until > now}
        if not priority_uids or _current_work.get().uid in priority_uids:
            break
        yield POLL_SECONDS
    _time_slice.ends_at = now + SLICE_SECONDS
