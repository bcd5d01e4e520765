"""Rate-limits failed authentication without rejecting a valid credential from the same address."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from cachetools import TTLCache

from afterword.gateway.auth.rate_limits import SECONDS_PER_HOUR, RateLimiter, build_overload_error

MAX_CONCURRENT_CHECKS = 32
MAX_CONCURRENT_THROTTLED_CHECKS = 2
QUEUE_TIMEOUT_SECONDS = 30
MAX_TRACKED_CREDENTIALS = 100_000


@dataclass(frozen=True, slots=True)
class AuthAttempt:
    address: str
    scheme: str
    credential_digest: str

    @property
    def address_key(self) -> str:
        return f"/{self.address}"

    @property
    def credential_key(self) -> str:
        return f"/{self.address}/{self.credential_digest}"


class AuthThrottle:
    """Limits the distinct bad credentials from each address, and the uses of each of those credentials.

    Past either limit, a failure is 429 instead of 401. Every other credential from the address is still checked.
    """

    def __init__(self, limiter: RateLimiter) -> None:
        self._limiter = limiter
        self._caller_by_digest: TTLCache[str, str] = TTLCache(MAX_TRACKED_CREDENTIALS, SECONDS_PER_HOUR)
        self._failed_credentials: TTLCache[str, bool] = TTLCache(MAX_TRACKED_CREDENTIALS, SECONDS_PER_HOUR)
        # One queue for each scheme, so that a slow privacy service does not delay user tokens.
        self._queues = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(MAX_CONCURRENT_CHECKS))
        self._throttled_queues = defaultdict[str, asyncio.Semaphore](
            lambda: asyncio.Semaphore(MAX_CONCURRENT_THROTTLED_CHECKS)
        )

    def get_recent_caller(self, attempt: AuthAttempt) -> str | None:
        """The caller that this credential last authenticated. It decides queueing only, and never grants access."""
        return self._caller_by_digest.get(attempt.credential_digest)

    @asynccontextmanager
    async def queue_check(self, attempt: AuthAttempt) -> AsyncIterator[None]:
        """Wait, first in first out, to check a credential that has no recent success."""
        self._limiter.require_token(attempt.credential_key, "failed_auth")
        is_throttled = self._limiter.count_tokens(attempt.address_key, "failed_auth") < 1
        queue = (self._throttled_queues if is_throttled else self._queues)[attempt.scheme]
        try:
            async with asyncio.timeout(QUEUE_TIMEOUT_SECONDS):
                await queue.acquire()
        except TimeoutError:
            raise build_overload_error() from None
        try:
            yield
        finally:
            queue.release()

    def record_success(self, attempt: AuthAttempt, caller: str) -> None:
        self._caller_by_digest[attempt.credential_digest] = caller

    def record_failure(self, attempt: AuthAttempt) -> None:
        """Raises RateLimitedError if the address or the credential has exceeded its limit."""
        self._caller_by_digest.pop(attempt.credential_digest, None)
        if attempt.credential_key not in self._failed_credentials:
            self._limiter.consume_token(attempt.address_key, "failed_auth")
            self._failed_credentials[attempt.credential_key] = True
        self._limiter.consume_token(attempt.credential_key, "failed_auth")
