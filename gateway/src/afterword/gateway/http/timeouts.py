"""The timeout on reading a request body."""

import asyncio
import time

from starlette.types import Message, Receive

from afterword.gateway.http.statuses import RequestTimeoutError

MIN_BYTES_PER_SECOND = 4096


class TimedReceive:
    """An ASGI `receive` that raises RequestTimeoutError when the body stalls or arrives too slowly.

    Waiting for the client spends a budget of `timeout_seconds`, which every `MIN_BYTES_PER_SECOND` bytes refill by
    one second. Time that the server spends elsewhere is not counted, and a steady upload has no total deadline.
    """

    def __init__(self, receive: Receive, timeout_seconds: float) -> None:
        self._receive = receive
        self._timeout_seconds = timeout_seconds
        self._remaining_seconds = timeout_seconds

    async def __call__(self) -> Message:
        started_at = time.monotonic()
        try:
            async with asyncio.timeout(self._remaining_seconds):
                message = await self._receive()
        except TimeoutError:
            raise RequestTimeoutError(
                f"The request body stalled for {self._timeout_seconds:g} s, "
                f"or arrived at less than {MIN_BYTES_PER_SECOND} bytes a second",
                headers={"Connection": "close"},
            ) from None
        # A busy event loop can deliver data after the budget has run out, which is not the client's fault.
        remaining_seconds = max(0.0, self._remaining_seconds - (time.monotonic() - started_at))
        refill_seconds = len(message.get("body", b"")) / MIN_BYTES_PER_SECOND
        self._remaining_seconds = min(self._timeout_seconds, remaining_seconds + refill_seconds)
        return message
