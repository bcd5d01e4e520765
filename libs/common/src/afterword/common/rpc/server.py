"""The gRPC server. One interceptor authenticates, validates, times out, traces and maps errors for every RPC."""

import asyncio
import copy
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Any

import grpc
from google.protobuf.message import Message
from opentelemetry.trace import SpanKind

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, SURFACE_UNSPECIFIED, Owner
from afterword.common.background.scheduling import track_work
from afterword.common.errors import AfterwordError, CallerUnauthenticatedError, DeadlineExceededError, StartupError
from afterword.common.rpc import MESSAGE_OPTIONS, RPC_TIMEOUT_SECONDS, Context
from afterword.common.rpc.status import to_status
from afterword.common.rpc.validation import parse_request
from afterword.common.rpc.withheld import WITHHELD_TRAILER, count_withheld
from afterword.common.settings import NetworkSettings
from afterword.common.telemetry import meter, start_span
from afterword.common.tokens import Signer

MAX_CONCURRENT_RPCS = 512
UNAUTHENTICATED_METHOD_PREFIXES = ("/grpc.health.", "/grpc.reflection.")
SERVER_OPTIONS = [
    *MESSAGE_OPTIONS,
    ("grpc.so_reuseport", 0),
    # A client re-resolves DNS only when a connection closes, so a maximum age lets it discover new replicas.
    ("grpc.max_connection_age_ms", 120_000),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]
log = logging.getLogger(__name__)
_duration_histogram = meter.create_histogram("afterword.rpc.duration", "s", "Time to serve an RPC, by method and code")


type ResponseFilter = Callable[[Owner, Message], None]
"""Edits, in place, a response to a key, an MCP client or an integration."""


def create_server(settings: NetworkSettings, response_filters: Sequence[ResponseFilter]) -> grpc.aio.Server:
    return grpc.aio.server(
        interceptors=[RequestInterceptor(Signer(settings.service_secret, "service"), response_filters)],
        options=SERVER_OPTIONS,
        maximum_concurrent_rpcs=MAX_CONCURRENT_RPCS,
    )


def bind_port(server: grpc.aio.Server, settings: NetworkSettings, port: int, *, allow_tls: bool = True) -> int:
    """Bind `port`, or any free port if it is 0, and return the bound port. Raises StartupError."""
    address = f"{settings.host}:{port}"
    try:
        if settings.tls_cert and settings.tls_key and allow_tls:
            key_pair = (settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())
            return server.add_secure_port(address, grpc.ssl_server_credentials([key_pair]))
        return server.add_insecure_port(address)
    except RuntimeError:
        raise StartupError(f"Cannot listen on {address}. Is something else using it?") from None


class RequestInterceptor(grpc.aio.ServerInterceptor):
    def __init__(self, signer: Signer, response_filters: Sequence[ResponseFilter]) -> None:
        self._signer = signer
        self._response_filters = response_filters
        self._wrapped_handlers: dict[str, Any] = {}

    async def intercept_service(self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any) -> Any:
        method = handler_call_details.method
        if method not in self._wrapped_handlers:
            handler = await continuation(handler_call_details)
            if handler is None or method.startswith(UNAUTHENTICATED_METHOD_PREFIXES):
                return handler
            self._wrapped_handlers[method] = self._wrap_handler(method, handler)
        return self._wrapped_handlers[method]

    def _wrap_handler(self, method: str, handler: Any) -> Any:
        request_arity = "stream" if handler.request_streaming else "unary"
        response_arity = "stream" if handler.response_streaming else "unary"
        call_type = f"{request_arity}_{response_arity}"
        call_servicer = getattr(handler, call_type)

        def parse_payload(payload: Any) -> Any:
            if handler.request_streaming:
                return (parse_request(handler.request_deserializer, message) async for message in payload)
            return parse_request(handler.request_deserializer, payload)

        async def serve_unary(payload: Any, context: Context) -> Any:
            timeout_seconds = None if handler.request_streaming else RPC_TIMEOUT_SECONDS
            async with self._intercept_call(method, context), asyncio.timeout(timeout_seconds):
                request = parse_payload(payload)
                owner = _get_owner(request)
                with _serve_owner(owner, context):
                    return self._filter_response(owner, await call_servicer(request, context))

        async def serve_stream(payload: Any, context: Context) -> None:
            async with self._intercept_call(method, context):
                request = parse_payload(payload)
                owner = _get_owner(request)
                async with aclosing(call_servicer(request, context)) as responses:
                    with _serve_owner(owner, context):
                        async for response in responses:
                            await context.write(self._filter_response(owner, response))

        create_handler = getattr(grpc, f"{call_type}_rpc_method_handler")
        serve = serve_stream if handler.response_streaming else serve_unary
        # No deserializer: a payload is parsed only once its caller is authenticated.
        return create_handler(serve, None, handler.response_serializer)

    def _filter_response(self, owner: Owner, response: Message) -> Message:
        if not _is_third_party(owner) or not self._response_filters:
            return response
        response = copy.copy(response)  # The servicer may have returned a cached message.
        for response_filter in self._response_filters:
            response_filter(owner, response)
        return response

    @asynccontextmanager
    async def _intercept_call(self, method: str, context: Context) -> AsyncIterator[None]:
        """Authenticate, trace and time the block, and abort the call with the status of any error that it raises."""
        metadata: dict[str, Any] = dict(context.invocation_metadata() or ())
        started_at = time.perf_counter()
        code = "CANCELLED"
        try:
            with start_span(method, SpanKind.SERVER, metadata):
                if not self._signer.verify(metadata.get("authorization", "").removeprefix("Bearer ")):
                    raise CallerUnauthenticatedError("A valid service credential is required")
                yield
            code = "OK"
        except Exception as error:
            failure = _to_afterword_error(method, error)
            code = failure.code
            await context.abort_with_status(to_status(failure))
        finally:
            _duration_histogram.record(time.perf_counter() - started_at, {"method": method, "code": code})


def _get_owner(request: Any) -> Owner:
    return getattr(request, "owner", None) or Owner()


def _is_third_party(owner: Owner) -> bool:
    return owner.surface not in (SURFACE_UNSPECIFIED, SURFACE_APP)


@contextmanager
def _serve_owner(owner: Owner, context: Context) -> Iterator[None]:
    """Set the scheduling priority for `owner`, and report to a third party how much was withheld."""
    is_background_work = owner.HasField("generation")
    with track_work(owner.uid, is_interactive=not is_background_work):
        if not _is_third_party(owner):
            yield
            return
        with count_withheld() as withheld:
            yield
        if withheld.count:
            context.set_trailing_metadata([(WITHHELD_TRAILER, str(withheld.count))])


def _to_afterword_error(method: str, error: Exception) -> AfterwordError:
    if isinstance(error, AfterwordError):
        return error
    if isinstance(error, TimeoutError):
        return DeadlineExceededError("The request took too long")
    log.error("RPC failed", exc_info=error, extra={"method": method})
    return AfterwordError("Internal error")
