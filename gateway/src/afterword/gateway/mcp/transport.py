"""The released MCP transport: stateless JSON-RPC over HTTP, with the batches, pings and probes that the SDK lacks."""

import asyncio
import importlib
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from starlette.responses import Response, StreamingResponse

from afterword.common.errors import FailedPreconditionError, InvalidArgumentError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.request_body import read_body
from afterword.gateway.http.responses import encode_json
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.mcp import PROTOCOL_VERSION
from afterword.gateway.openapi.json_limits import UNDECLARED_LIMITS, check_field_limits
from afterword.gateway.openapi.operation import parse_json

TRANSPORT_PATH = "/v1/mcp/sse"
SESSION_HEADER = "Mcp-Session-Id"
"""Ignored, because the server has no sessions."""
PING_INTERVAL_SECONDS = 30
MAX_BATCH_SIZE = 100
EVENT_STREAM_MEDIA_TYPE = "text/event-stream"
UNBUFFERED_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
routes = RouteTable()


@routes.register_handler(f"POST {TRANSPORT_PATH}", ignored=[SESSION_HEADER], limit_class="read", has_raw_body=True)
async def handle_messages(context: RequestContext) -> Any:
    body = _parse_messages(await read_body(context.dependencies, context.request, context.operation))
    is_batch = isinstance(body, list)
    # On first use and in a thread, so that the SDK's import delays neither start-up nor other requests.
    server = await asyncio.to_thread(importlib.import_module, "afterword.gateway.mcp.server")
    replies = await server.process_messages(context, body if is_batch else [body])
    if not replies:
        return Response(status_code=202)
    if EVENT_STREAM_MEDIA_TYPE in context.request.headers.get("accept", ""):
        events = b"".join(_encode_event("message", reply) for reply in replies)
        return Response(events, 200, UNBUFFERED_HEADERS, EVENT_STREAM_MEDIA_TYPE)
    return replies if is_batch else replies[0]


@routes.register_handler(f"GET {TRANSPORT_PATH}", ignored=[SESSION_HEADER], is_event_stream=True)
async def stream_pings(context: RequestContext) -> Response:
    stopping = context.dependencies.stopping

    async def generate_pings() -> AsyncIterator[bytes]:
        while not stopping.is_set():
            yield _encode_event("ping", {})
            with suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), PING_INTERVAL_SECONDS)

    return StreamingResponse(generate_pings(), 200, UNBUFFERED_HEADERS, EVENT_STREAM_MEDIA_TYPE)


@routes.register_handler(f"HEAD {TRANSPORT_PATH}", limit_class="read")
async def probe_transport(_: RequestContext) -> Response:
    return Response()


@routes.register_handler(f"DELETE {TRANSPORT_PATH}", ignored=[SESSION_HEADER], limit_class="read")
async def end_session(_: RequestContext) -> Response:
    return Response(status_code=204)


@routes.register_handler(f"GET {TRANSPORT_PATH}/info")
async def describe_transport(context: RequestContext) -> dict[str, Any]:
    return {
        "endpoint": TRANSPORT_PATH,
        "transport": "streamable-http",
        "protocol_version": PROTOCOL_VERSION,
        "authentication": {
            "methods": ["api_key"],
            "api_key": {"header": "Authorization", "format": "Bearer <api_key>", "scopes": []},
            "oauth2": {"scopes": []},
        },
        "instructions": {
            "step1": "Create an MCP key in the app, or with POST /v1/mcp/keys",
            "step2": f"Set the server URL to {context.public_url}{TRANSPORT_PATH}",
            "step3": "Send the key in the header Authorization: Bearer <api_key>",
        },
    }


def _parse_messages(content: bytearray) -> dict[str, Any] | list[Any]:
    """One message or a batch. Raises FailedPreconditionError for other content, as released."""
    try:
        body = parse_json(content)
    except InvalidArgumentError:
        body = None
    if not isinstance(body, dict | list):
        raise FailedPreconditionError("Invalid JSON body")
    if isinstance(body, list) and len(body) > MAX_BATCH_SIZE:
        raise FailedPreconditionError(f"A batch may hold at most {MAX_BATCH_SIZE} messages")
    check_field_limits(body, UNDECLARED_LIMITS)
    return body


def _encode_event(name: str, data: Any) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), encode_json(data))
