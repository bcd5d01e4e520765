"""Reads a JSON request body within its route's limits."""

import asyncio
from collections.abc import Callable

from starlette.requests import Request

from afterword.common.errors import TooLargeError
from afterword.gateway.http.dependencies import GatewayDependencies
from afterword.gateway.openapi.json_limits import ValueCounter
from afterword.gateway.openapi.operation import Operation
from afterword.gateway.openapi.problems import build_validation_error

LARGE_BODY_BYTES = 2**16


async def read_body(dependencies: GatewayDependencies, request: Request, operation: Operation) -> bytearray:
    """Stops at the first chunk past a limit: TooLargeError for the byte count, InvalidArgumentError for the values."""
    max_bytes = min(operation.max_body_bytes, dependencies.settings.max_body_bytes)
    size_error = TooLargeError(f"The request body is larger than the limit of {max_bytes} bytes")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise size_error
    content = bytearray()
    value_counter = ValueCounter()
    reserved_bytes = 0
    caller = request.state.caller
    request.state.reservations.callback(lambda: dependencies.body_bytes.release_units(caller, reserved_bytes))
    async for chunk in request.stream():
        content += chunk
        if len(content) > max_bytes:
            raise size_error
        value_counter.feed_chunk(chunk)
        if value_counter.count > operation.max_body_values:
            message = f"must have at most {operation.max_body_values} JSON values"
            raise build_validation_error(("body",), message, "too_long")
        if len(content) > LARGE_BODY_BYTES:  # Small bodies reserve nothing, so large ones cannot starve them.
            dependencies.body_bytes.acquire_units(caller, len(content) - reserved_bytes)
            reserved_bytes = len(content)
    request.state.has_large_body = reserved_bytes > 0
    return content


async def process_body[T](dependencies: GatewayDependencies, request: Request, function: Callable[[], T]) -> T:
    """Call `function`, whose cost is linear in the body's size; for a large body, off the event loop."""
    if not getattr(request.state, "has_large_body", False):
        return function()
    async with dependencies.large_body_lock.acquire(request.state.caller):
        return await asyncio.to_thread(function)
