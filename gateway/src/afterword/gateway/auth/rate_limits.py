"""Hourly request limits for each caller, counted in the replica's own memory."""

import math
import time
from typing import NamedTuple

from cachetools import TTLCache

from afterword.common.errors import RateLimitedError, UnavailableError
from afterword.gateway.settings import LimitClass

SECONDS_PER_HOUR = 3600
MAX_BUCKETS = 200_000


class _Bucket(NamedTuple):
    token_count: float
    updated_at: float


class RateLimiter:
    """A token bucket for each caller and limit class. It holds the hourly limit, and refills at that rate."""

    def __init__(self, hourly_limits: dict[LimitClass, int]) -> None:
        self._hourly_limits = hourly_limits
        self._buckets: TTLCache[tuple[str, LimitClass], _Bucket] = TTLCache(MAX_BUCKETS, SECONDS_PER_HOUR)

    def consume_token(self, caller: str, limit_class: LimitClass) -> None:
        """Count one request. Raises RateLimitedError if the bucket is empty."""
        self.require_token(caller, limit_class)
        if limit_class in self._hourly_limits:
            self._buckets[caller, limit_class] = _Bucket(self.count_tokens(caller, limit_class) - 1, time.monotonic())

    def require_token(self, caller: str, limit_class: LimitClass) -> None:
        """Raise RateLimitedError if the bucket is empty, without consuming a token."""
        token_count = self.count_tokens(caller, limit_class)
        if token_count >= 1:
            return
        limit = self._hourly_limits[limit_class]
        retry_seconds = math.ceil((1 - token_count) * SECONDS_PER_HOUR / limit)
        headers = {"Retry-After": str(retry_seconds), "X-RateLimit-Limit": str(limit), "X-RateLimit-Remaining": "0"}
        raise RateLimitedError(f"Rate limit exceeded. Try again in {retry_seconds}s.", headers=headers)

    def count_tokens(self, caller: str, limit_class: LimitClass) -> float:
        """Infinite if `limit_class` has no limit."""
        limit = self._hourly_limits.get(limit_class)
        if not limit:
            return math.inf
        bucket = self._buckets.get((caller, limit_class))
        if bucket is None:
            return limit
        refill_count = (time.monotonic() - bucket.updated_at) * limit / SECONDS_PER_HOUR
        return min(limit, bucket.token_count + refill_count)


def build_overload_error() -> UnavailableError:
    return UnavailableError("The server is overloaded", headers={"Retry-After": "1"})
