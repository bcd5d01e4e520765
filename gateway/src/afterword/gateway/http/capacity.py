"""Bounds a replica's load: concurrent requests, event streams and buffered body bytes."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from afterword.gateway.auth.rate_limits import build_overload_error


class SharedCapacity:
    """Units that callers share. Acquiring fails instead of queueing, which bounds both latency and memory.

    A caller may hold no more than stays free for the others: the first gets at most half, the next half of the rest.
    """

    def __init__(self, unit_count: int) -> None:
        self._free_count = unit_count
        self._count_by_caller: Counter[str] = Counter()

    def acquire_units(self, caller: str, count: int = 1) -> None:
        """Raises UnavailableError if `count` exceeds the caller's share. Its first call may take all free units."""
        acquired_count = self._count_by_caller[caller]
        exceeds_share = acquired_count > 0 and acquired_count + count > self._free_count - count
        if count > self._free_count or exceeds_share:
            raise build_overload_error()
        self._count_by_caller[caller] += count
        self._free_count -= count

    def release_units(self, caller: str, count: int = 1) -> None:
        self._free_count += count
        self._count_by_caller[caller] -= count
        if not self._count_by_caller[caller]:
            del self._count_by_caller[caller]

    @contextmanager
    def reserve_unit(self, caller: str) -> Iterator[None]:
        self.acquire_units(caller)
        try:
            yield
        finally:
            self.release_units(caller)
