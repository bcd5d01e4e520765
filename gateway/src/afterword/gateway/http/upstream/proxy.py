"""The pipeline of a forwarded request: admit, relay, and report a failure."""

import asyncio
import logging
from contextlib import ExitStack
from http import HTTPStatus

from starlette.requests import HTTPConnection
from starlette.types import Message, Receive, Scope, Send

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.errors import AfterwordError, DeadlineExceededError
from afterword.common.telemetry import meter
from afterword.gateway.http.dependencies import GatewayDependencies
from afterword.gateway.http.responses import build_error_response
from afterword.gateway.http.statuses import BadGatewayError
from afterword.gateway.http.upstream.admission import UpstreamAdmission
from afterword.gateway.http.upstream.http_relay import HttpRelay
from afterword.gateway.http.upstream.origin import UpstreamOrigin
from afterword.gateway.http.upstream.websocket_relay import WebSocketRelay

log = logging.getLogger(__name__)
_request_counter = meter.create_counter(
    "afterword.upstream.requests", description="Requests for the upstream, by protocol and status"
)


class _StatusRecorder:
    """An ASGI `send` that records the response's status. It stays 0 until a response starts."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self.status = 0

    async def __call__(self, message: Message) -> None:
        self.status = self.status or int(message.get("status", HTTPStatus.SWITCHING_PROTOCOLS))
        await self._send(message)


class UpstreamProxy:
    """The ASGI application of every unowned request. Paths hold user content, so no log or metric includes one."""

    def __init__(self, dependencies: GatewayDependencies, upstream_url: str) -> None:
        self._origin = UpstreamOrigin(upstream_url)
        self._settings = dependencies.settings
        self._admission = UpstreamAdmission(dependencies)
        self._http_relay = HttpRelay(self._origin, dependencies.settings)

    async def close(self) -> None:
        await self._http_relay.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        recorder = _StatusRecorder(send)
        try:
            with ExitStack() as reservations:
                connection = HTTPConnection(scope)
                owner = await self._admission.admit_connection(connection, reservations)
                await self._relay_connection(connection, owner, receive, recorder)
        except AfterwordError as error:
            if isinstance(error, BadGatewayError | DeadlineExceededError):
                log.warning("forwarding failed", extra={"error_type": type(error.__cause__ or error).__name__})
            if not recorder.status:  # Otherwise uvicorn closes the connection, so the client sees a truncated body.
                await build_error_response(error)(scope, receive, recorder)
        finally:
            _request_counter.add(1, {"protocol": scope["type"], "status": recorder.status})

    async def _relay_connection(
        self, connection: HTTPConnection, owner: Owner | None, receive: Receive, send: Send
    ) -> None:
        if connection.scope["type"] == "websocket":
            relay = WebSocketRelay(self._origin, self._settings, self._admission, connection, receive, send)
            await relay.relay_connection(owner)
            return
        try:
            async with asyncio.timeout(self._settings.upstream_max_duration_seconds):
                await self._http_relay.relay_request(connection.scope, receive, send)
        except TimeoutError:
            raise DeadlineExceededError("The request exceeded AFTERWORD_UPSTREAM_MAX_DURATION_SECONDS") from None
