"""Relays one HTTP exchange, streaming both bodies."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing

import httpx
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from afterword.common.errors import DeadlineExceededError, TooLargeError
from afterword.gateway.http.statuses import BadGatewayError
from afterword.gateway.http.timeouts import TimedReceive
from afterword.gateway.http.upstream.messages import (
    build_request_headers,
    build_request_target,
    build_response_headers,
)
from afterword.gateway.http.upstream.origin import UpstreamOrigin
from afterword.gateway.http.upstream.tasks import run_until_first_completes
from afterword.gateway.settings import GatewaySettings

CONNECT_TIMEOUT_SECONDS = 10
MAX_REQUEST_BODY_BYTES = 2**31
CONNECTION_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=4)
"""Admission bounds the connections. Idle ones expire before a uvicorn upstream closes them, at 5 s."""


class HttpRelay:
    """Uses httpx's transport without its client, which would keep cookies, add headers and read proxy variables."""

    def __init__(self, origin: UpstreamOrigin, settings: GatewaySettings) -> None:
        self._origin = origin
        self._settings = settings
        self._transport = httpx.AsyncHTTPTransport(verify=origin.tls_context, limits=CONNECTION_LIMITS)
        self._timeout = httpx.Timeout(settings.upstream_timeout_seconds, connect=CONNECT_TIMEOUT_SECONDS)

    async def close(self) -> None:
        await self._transport.aclose()

    async def relay_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Raises DeadlineExceededError or BadGatewayError if the upstream fails, even after the response started."""
        upload_finished = asyncio.Event()
        request = Request(scope, TimedReceive(receive, self._settings.read_timeout_seconds))
        upstream_request = self._build_request(request, upload_finished)
        try:
            await run_until_first_completes(
                self._relay_response(upstream_request, upload_finished, send),
                _wait_for_disconnect(receive, upload_finished),
            )
        except ClientDisconnect:
            return
        except httpx.TimeoutException as error:
            raise DeadlineExceededError("The upstream timed out") from error
        except httpx.TransportError as error:
            raise BadGatewayError("The upstream is unavailable") from error

    def _build_request(self, request: Request, upload_finished: asyncio.Event) -> httpx.Request:
        """The URL is always the origin. The client's path is only the request target, so it cannot select a host."""
        content_length = int(request.headers.get("content-length", 0))
        _check_body_size(content_length)
        has_body = content_length > 0 or "transfer-encoding" in request.headers
        if not has_body:
            upload_finished.set()
        return httpx.Request(
            request.method,
            self._origin.url,
            headers=build_request_headers(request, self._settings.public_url),
            content=_stream_body(request, upload_finished) if has_body else None,
            extensions={"target": build_request_target(request).encode(), "timeout": self._timeout.as_dict()},
        )

    async def _relay_response(self, request: httpx.Request, upload_finished: asyncio.Event, send: Send) -> None:
        async with aclosing(await self._transport.handle_async_request(request)) as response:
            upload_finished.set()  # The upstream may respond before it has read the whole body.
            headers = build_response_headers(response.headers.raw, response.status_code, self._origin.url)
            await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
            async for chunk in response.aiter_raw():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})


async def _stream_body(request: Request, upload_finished: asyncio.Event) -> AsyncIterator[bytes]:
    byte_count = 0
    async for chunk in request.stream():
        byte_count += len(chunk)
        _check_body_size(byte_count)
        yield chunk
    upload_finished.set()


def _check_body_size(byte_count: int) -> None:
    if byte_count > MAX_REQUEST_BODY_BYTES:
        raise TooLargeError(f"The request body is larger than the limit of {MAX_REQUEST_BODY_BYTES} bytes")


async def _wait_for_disconnect(receive: Receive, upload_finished: asyncio.Event) -> None:
    await upload_finished.wait()
    while (await receive())["type"] != "http.disconnect":
        pass
