"""Connection-level limits that uvicorn lacks: the size and timeout of a request head, and a write timeout."""

import asyncio
import socket
from http import HTTPStatus
from typing import Any, NoReturn

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from afterword.gateway.http.responses import encode_json
from afterword.gateway.http.timeouts import MIN_BYTES_PER_SECOND
from afterword.gateway.settings import GatewaySettings

MAX_URL_BYTES = 65_535
MAX_QUERY_PARAMETERS = 100
MAX_HEADERS = 100
MAX_HEADER_BYTES = 65_536
MAX_PIPELINED_REQUESTS = 16
HEADERS_TOO_LARGE_MESSAGE = f"The request headers are larger than the limit of {MAX_HEADER_BYTES} bytes"


class LimitedHttpProtocol(HttpToolsProtocol):
    """The read timer runs while data is due and no request is being handled; `TimedReceive` covers a handled body."""

    def __init__(self, settings: GatewaySettings, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._settings = settings
        self._read_timer: asyncio.TimerHandle | None = None
        self._write_timer: asyncio.TimerHandle | None = None
        self._is_upgraded = False
        self._header_bytes = 0
        self._buffered_bytes = 0
        """Received since the last head or body chunk. The parser buffers an unfinished header without limit."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_read_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_read_timer()
        self._cancel_write_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._buffered_bytes += len(data)
        super().data_received(data)
        if self._is_upgraded:
            return
        if self._buffered_bytes > MAX_URL_BYTES + 2 * MAX_HEADER_BYTES:
            self._send_error(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, HEADERS_TOO_LARGE_MESSAGE)
        elif self._is_idle() and self.timeout_keep_alive_task is None:
            self._start_read_timer()

    def handle_websocket_upgrade(self) -> None:
        """The WebSocket protocol takes over the transport, so no timer of this one may close it later."""
        if not self._is_idle():  # Pipelined behind a request whose response would corrupt the WebSocket.
            self.transport.abort()
            return
        self._is_upgraded = True
        self._cancel_read_timer()
        self._cancel_write_timer()
        self._unset_keepalive_if_required()
        if option := getattr(socket, "TCP_USER_TIMEOUT", None):  # Linux. Drops a client that has stopped reading.
            timeout_milliseconds = int(self._settings.write_timeout_seconds * 1000)
            self.transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, option, timeout_milliseconds)
        super().handle_websocket_upgrade()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._unset_keepalive_if_required()
        self._header_bytes = 0
        if len(self.pipeline) >= MAX_PIPELINED_REQUESTS:
            self.transport.abort()
            raise ValueError(f"more than {MAX_PIPELINED_REQUESTS} pipelined requests")

    def on_url(self, url: bytes) -> None:
        super().on_url(url)
        if len(self.url) > MAX_URL_BYTES:
            self._reject_request(
                HTTPStatus.REQUEST_URI_TOO_LONG, f"The URL is longer than the limit of {MAX_URL_BYTES} bytes"
            )

    def on_header(self, name: bytes, value: bytes) -> None:
        super().on_header(name, value)
        self._header_bytes += len(name) + len(value)
        if self._header_bytes > MAX_HEADER_BYTES:
            self._reject_request(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, HEADERS_TOO_LARGE_MESSAGE)
        if len(self.headers) > MAX_HEADERS:
            self._reject_request(
                HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, f"The request has more than {MAX_HEADERS} headers"
            )

    def on_headers_complete(self) -> None:
        if self.url.count(b"&") >= MAX_QUERY_PARAMETERS:
            self._reject_request(
                HTTPStatus.REQUEST_URI_TOO_LONG, f"The query has more than {MAX_QUERY_PARAMETERS} parameters"
            )
        self._cancel_read_timer()
        self._buffered_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._buffered_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        if self._is_idle():  # The rest of a body that got an early response has been discarded.
            self._cancel_read_timer()
            self._unset_keepalive_if_required()
            self.timeout_keep_alive_task = self.loop.call_later(
                self.timeout_keep_alive, self.timeout_keep_alive_handler
            )

    def pause_writing(self) -> None:
        super().pause_writing()
        self._start_write_timer()

    def resume_writing(self) -> None:
        self._cancel_write_timer()
        super().resume_writing()

    def send_400_response(self, msg: str) -> None:
        self._send_error(HTTPStatus.BAD_REQUEST, msg)

    def _is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _start_read_timer(self) -> None:
        if self._read_timer is None:
            self._read_timer = self.loop.call_later(self._settings.read_timeout_seconds, self.transport.close)

    def _cancel_read_timer(self) -> None:
        if self._read_timer:
            self._read_timer.cancel()
            self._read_timer = None

    def _start_write_timer(self) -> None:
        self._cancel_write_timer()
        self._write_timer = self.loop.call_later(
            self._settings.write_timeout_seconds, self._check_write_progress, self.transport.get_write_buffer_size()
        )

    def _cancel_write_timer(self) -> None:
        if self._write_timer:
            self._write_timer.cancel()
            self._write_timer = None

    def _check_write_progress(self, previous_buffer_size: int) -> None:
        sent_bytes = previous_buffer_size - self.transport.get_write_buffer_size()
        if sent_bytes < MIN_BYTES_PER_SECOND * self._settings.write_timeout_seconds:
            self.transport.abort()
        else:
            self._start_write_timer()

    def _reject_request(self, status: HTTPStatus, detail: str) -> NoReturn:
        """For parser callbacks, in which only an exception stops the parser."""
        self._send_error(status, detail)
        raise ValueError(detail)

    def _send_error(self, status: HTTPStatus, detail: str) -> None:
        if self.transport.is_closing():
            return
        body = encode_json({"detail": detail})
        head = (
            f"HTTP/1.1 {status.value} {status.phrase}\r\n"
            f"content-type: application/json\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
        )
        self.transport.write(head.encode() + body)
        self.transport.close()
