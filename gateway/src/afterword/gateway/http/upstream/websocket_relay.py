"""Relays one WebSocket, message by message."""

import asyncio
from contextlib import suppress
from typing import Literal

import msgspec
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import Message, Receive, Send
from websockets.asyncio.client import ClientConnection, connect
from websockets.datastructures import Headers
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import EXTERNAL_CLOSE_CODES, Close, CloseCode
from websockets.http11 import Response as HandshakeResponse

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.errors import AccountClosedError, DeadlineExceededError, UnavailableError
from afterword.gateway.http.statuses import BadGatewayError
from afterword.gateway.http.upstream.admission import UpstreamAdmission
from afterword.gateway.http.upstream.messages import (
    RawHeaders,
    build_request_headers,
    build_request_target,
    build_response_headers,
)
from afterword.gateway.http.upstream.origin import UpstreamOrigin
from afterword.gateway.http.upstream.tasks import run_until_first_completes
from afterword.gateway.settings import GatewaySettings

MAX_MESSAGE_BYTES = 4 * 2**20
MAX_QUEUED_MESSAGES = 4
HANDSHAKE_TIMEOUT_SECONDS = 30
ACCOUNT_CHECK_INTERVAL_SECONDS = 30
APPLICATION_CLOSE_CODES = range(3000, 5000)


class _AuthMessage(msgspec.Struct):
    """The web app's first message, since a browser cannot set `Authorization` on a WebSocket."""

    type: Literal["auth"]
    token: str


class _ConnectWithoutRedirects(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        return exc


class WebSocketRelay:
    def __init__(
        self,
        origin: UpstreamOrigin,
        settings: GatewaySettings,
        admission: UpstreamAdmission,
        client: HTTPConnection,
        receive: Receive,
        send: Send,
    ) -> None:
        self._origin = origin
        self._settings = settings
        self._admission = admission
        self._client = client
        self._receive = receive
        self._send = send
        self._owner: Owner | None = None

    async def relay_connection(self, owner: Owner | None) -> None:
        """Accepts the client only once the upstream has accepted, so that a rejection keeps its status."""
        self._owner = owner
        await self._receive()  # `websocket.connect`
        try:
            upstream = await self._connect_upstream()
        except InvalidStatus as error:
            await self._build_denial_response(error.response)(self._client.scope, self._receive, self._send)
            return
        close = Close(CloseCode.GOING_AWAY, "")
        try:
            assert upstream.response
            headers = self._build_headers(upstream.response)
            await self._send({"type": "websocket.accept", "subprotocol": upstream.subprotocol, "headers": headers})
            close = await self._relay_messages(upstream)
            with suppress(TimeoutError):
                await self._send_to_client({"type": "websocket.close", "code": close.code, "reason": close.reason})
        finally:
            await upstream.close(close.code, close.reason)

    async def _connect_upstream(self) -> ClientConnection:
        headers = Headers(
            (name.decode(), value.decode("latin-1"))
            for name, value in build_request_headers(self._client, self._settings.public_url)
            if name != b"content-length"
        )
        try:
            return await _ConnectWithoutRedirects(
                self._origin.websocket_url + build_request_target(self._client),
                subprotocols=self._client.scope["subprotocols"] or None,
                additional_headers=headers,
                user_agent_header=None,
                compression=None,
                proxy=None,
                ssl=self._origin.tls_context if self._origin.uses_tls else None,
                open_timeout=min(HANDSHAKE_TIMEOUT_SECONDS, self._settings.upstream_timeout_seconds),
                max_size=MAX_MESSAGE_BYTES,
                max_queue=MAX_QUEUED_MESSAGES,
            )
        except InvalidStatus:
            raise
        except TimeoutError as error:
            raise DeadlineExceededError("The upstream timed out") from error
        except (OSError, WebSocketException) as error:
            raise BadGatewayError("The upstream is unavailable") from error

    def _build_headers(self, response: HandshakeResponse) -> RawHeaders:
        headers = [(name.encode(), value.encode("latin-1")) for name, value in response.headers.raw_items()]
        return build_response_headers(headers, response.status_code, self._origin.url)

    def _build_denial_response(self, handshake_response: HandshakeResponse) -> Response:
        response = Response(bytes(handshake_response.body), handshake_response.status_code)
        response.raw_headers = self._build_headers(handshake_response)
        return response

    async def _relay_messages(self, upstream: ClientConnection) -> Close:
        """Returns the close frame to send to whichever side is still open."""
        try:
            async with asyncio.timeout(self._settings.upstream_max_duration_seconds):
                return await run_until_first_completes(
                    self._relay_client_messages(upstream),
                    self._relay_upstream_messages(upstream),
                    self._watch_account(),
                )
        except AccountClosedError:
            return Close(CloseCode.POLICY_VIOLATION, "account_deletion_in_progress")
        except UnavailableError, TimeoutError:
            return Close(CloseCode.TRY_AGAIN_LATER, "")

    async def _relay_client_messages(self, upstream: ClientConnection) -> Close:
        is_first_message = True
        while (message := await self._receive())["type"] == "websocket.receive":
            text = message.get("text")
            if is_first_message and text:
                await self._check_auth_message(text)
            is_first_message = False
            with suppress(ConnectionClosed):  # The other direction delivers the remaining messages and the close code.
                async with asyncio.timeout(self._settings.upstream_timeout_seconds):
                    await upstream.send(message["bytes"] if text is None else text)
        return _build_close_frame(message["code"], message.get("reason") or "", CloseCode.GOING_AWAY)

    async def _relay_upstream_messages(self, upstream: ClientConnection) -> Close:
        with suppress(ConnectionClosed):
            async for data in upstream:
                await self._send_to_client(
                    {"type": "websocket.send", "text" if isinstance(data, str) else "bytes": data}
                )
        return _build_close_frame(upstream.close_code, upstream.close_reason or "", CloseCode.INTERNAL_ERROR)

    async def _send_to_client(self, message: Message) -> None:
        """Raises TimeoutError if the client stalls. A disconnect is left to `_relay_client_messages` to report."""
        async with asyncio.timeout(self._settings.write_timeout_seconds):
            with suppress(OSError, RuntimeError):  # uvicorn's errors for a lost and for a closing connection.
                await self._send(message)

    async def _check_auth_message(self, text: str) -> None:
        try:
            token = msgspec.json.decode(text, type=_AuthMessage).token
        except msgspec.DecodeError:
            return
        if owner := await self._admission.identify_caller(self._client, token):
            await self._admission.require_open_account(owner)
            self._owner = owner

    async def _watch_account(self) -> Close:
        """Raises AccountClosedError once a deletion starts, so that an open recording cannot write to the account."""
        while True:
            await asyncio.sleep(ACCOUNT_CHECK_INTERVAL_SECONDS)
            if self._owner:
                with suppress(UnavailableError):  # An outage of the privacy service must not end a recording.
                    await self._admission.require_open_account(self._owner)


def _build_close_frame(code: int | None, reason: str, fallback_code: CloseCode) -> Close:
    """Some codes only report a lost connection or an empty close frame, and may not be sent."""
    if code is not None and (code in EXTERNAL_CLOSE_CODES or code in APPLICATION_CLOSE_CODES):
        return Close(code, reason)
    return Close(fallback_code, "")
