"""Retry with jittered exponential backoff."""

import asyncio
import random
from collections.abc import AsyncIterator
from dataclasses import dataclass

MAX_EXPONENT = 32


@dataclass(frozen=True, slots=True)
class Backoff:
    """Delays that double from `initial_seconds` up to `max_seconds`, each reduced at random by up to `jitter`."""

    initial_seconds: float
    max_seconds: float
    jitter: float = 0.5

    def compute_delay(self, failure_count: int) -> float:
        """The seconds to wait after failure number `failure_count`, which counts from 1."""
        delay = min(self.max_seconds, self.initial_seconds * 2.0 ** min(failure_count - 1, MAX_EXPONENT))
        return delay * random.uniform(1 - self.jitter, 1)

    async def iterate_attempts(self, max_attempts: int) -> AsyncIterator[int]:
        """Yield attempt numbers from 1 to `max_attempts`, sleeping before each but the first."""
        for attempt in range(1, max_attempts + 1):
            if attempt > 1:
                await asyncio.sleep(self.compute_delay(attempt - 1))
            yield attempt


CONTENTION_BACKOFF = Backoff(initial_seconds=0.005, max_seconds=1, jitter=1)
"""For an optimistic write that lost a race."""
