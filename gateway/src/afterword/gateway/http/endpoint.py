"""The pipeline of every request: authenticate, shed load, rate-limit, parse, call the handler, render."""

import logging
import time
from contextlib import ExitStack
from functools import partial
from http import HTTPStatus
from typing import Any

from opentelemetry.trace import SpanKind, StatusCode
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.background.scheduling import track_work
from afterword.common.errors import AfterwordError, FailedPreconditionError
from afterword.common.rpc.withheld import count_withheld
from afterword.common.telemetry import meter, start_span
from afterword.gateway.auth.mcp_origins import require_allowed_origin
from afterword.gateway.http.admission import admit_request, serve_public_request
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.dependencies import GatewayDependencies
from afterword.gateway.http.request_body import LARGE_BODY_BYTES, process_body, read_body
from afterword.gateway.http.responses import build_error_response, build_json_response
from afterword.gateway.http.route_table import Route
from afterword.gateway.http.timeouts import TimedReceive

WITHHELD_HEADER = "X-Afterword-Withheld"
MAX_REQUEST_AGE_SECONDS = 600
UNKNOWN_CALLER = "/"
log = logging.getLogger(__name__)
_request_duration = meter.create_histogram(
    "afterword.http.duration", "s", "Time to answer a request, by route and status"
)


class Endpoint:
    """The ASGI application of one route."""

    def __init__(self, dependencies: GatewayDependencies, route: Route) -> None:
        self._dependencies = dependencies
        self._route = route
        self._operation = route.operation
        self._is_interactive = route.limit_class != "heavy"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with track_work(UNKNOWN_CALLER, is_interactive=self._is_interactive):
            await self._serve_request(scope, receive, send)

    async def _serve_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, TimedReceive(receive, self._dependencies.settings.read_timeout_seconds))
        started_at = time.perf_counter()
        trace_parent = request.headers.get("traceparent")
        trace_carrier = {"traceparent": trace_parent} if trace_parent else None
        with (
            start_span(self._operation.name, SpanKind.SERVER, trace_carrier) as span,
            ExitStack() as request.state.reservations,  # Held until the client has read the response.
        ):
            try:
                response = await self._dispatch_request(request)
            except AfterwordError as error:
                response = build_error_response(error)
            except ClientDisconnect:
                response = build_error_response(FailedPreconditionError("The client disconnected during the request"))
            except Exception:
                log.exception("request failed", extra={"route": self._operation.name})
                response = build_error_response(AfterwordError("Internal error"))
            span.set_attribute("http.response.status_code", response.status_code)
            if response.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR:
                span.set_status(StatusCode.ERROR)
            labels: dict[str, str | int] = {"route": self._operation.name, "status": response.status_code}
            _request_duration.record(time.perf_counter() - started_at, labels)
            await response(scope, receive, partial(_send_and_drain, send))

    async def _dispatch_request(self, request: Request) -> Response:
        if skew_response := _build_clock_skew_response(request):
            return skew_response
        require_allowed_origin(request, self._operation, self._dependencies.settings)
        if not self._operation.scheme:
            run_handler = partial(self._run_handler, request, Owner())
            return await serve_public_request(self._dependencies, request, self._route, run_handler)
        owner = await admit_request(self._dependencies, request, self._route, self._operation.scheme)
        return await self._run_handler(request, owner)

    async def _run_handler(self, request: Request, owner: Owner) -> Response:
        operation = self._operation
        parameters = operation.parse_parameters(request.path_params, request.query_params, request.headers)
        body = await self._load_body(request) if operation.takes_body and not self._route.has_raw_body else None
        context = RequestContext(self._dependencies, request, operation, self._route.mapping, owner, parameters, body)
        with track_work(owner.uid, is_interactive=self._is_interactive), count_withheld() as withheld:
            result = await self._route.handler(context)
        response = result if isinstance(result, Response) else build_json_response(result)
        if withheld.count:
            response.headers[WITHHELD_HEADER] = str(withheld.count)
        return response

    async def _load_body(self, request: Request) -> Any:
        """The parsed body. Its raw bytes are freed on return, before the handler runs."""
        content = await read_body(self._dependencies, request, self._operation)
        return await process_body(self._dependencies, request, partial(self._operation.parse_body, content))


async def _send_and_drain(send: Send, message: Message) -> None:
    """uvicorn drains its write buffer before a send, not after, so an empty chunk follows a large last one."""
    if len(message.get("body", b"")) > LARGE_BODY_BYTES and not message.get("more_body"):
        await send({**message, "more_body": True})
        message = {**message, "body": b""}
    await send(message)


def _build_clock_skew_response(request: Request) -> Response | None:
    """The released 408 if `X-Request-Start-Time` is older than `MAX_REQUEST_AGE_SECONDS`; otherwise None."""
    try:
        client_time = float(request.headers["x-request-start-time"])
    except KeyError, ValueError:
        return None
    server_time = time.time()
    is_too_old = server_time - client_time > MAX_REQUEST_AGE_SECONDS  # False for NaN.
    if not is_too_old:
        return None
    body = {
        "error": "clock_skew",
        "message": "The request is too old, or the device's clock is wrong",
        "server_time": server_time,
        "client_time": client_time,
        "skew_seconds": round(server_time - client_time, 1),
        "hint": "Check the date and time on the device",
    }
    return build_json_response(body, 408)
