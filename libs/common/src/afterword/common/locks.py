"""In-process mutual exclusion by key."""

import asyncio
from collections.abc import Hashable
from weakref import WeakValueDictionary


class KeyedLock[Key: Hashable]:
    """Admits at most `max_holders` tasks for each key, in arrival order. An idle key uses no memory.

    Usage: `async with lock.acquire(key): ...`. It is not reentrant.
    """

    def __init__(self, max_holders: int = 1) -> None:
        self._max_holders = max_holders
        self._semaphores: WeakValueDictionary[Key, asyncio.Semaphore] = WeakValueDictionary()

    def acquire(self, key: Key) -> asyncio.Semaphore:
        return self._semaphores.setdefault(key, asyncio.Semaphore(self._max_holders))
