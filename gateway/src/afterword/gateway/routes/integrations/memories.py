"""The memory routes of an integration."""

import asyncio
from typing import Any

from afterword.api.memory.v1 import memory_service_pb2 as pb
from afterword.api.memory.v1.memory_service_pb2_grpc import MemoryServiceStub
from afterword.common.codec import rest_codec
from afterword.common.errors import InvalidArgumentError, TooLargeError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.responses import encode_json
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.routes.integrations import AUTHENTICATION_INPUTS, remove_nulls
from afterword.gateway.routes.memories import OFFSET_WINDOW

SOURCE_PROPERTIES = ("source_id", "source_url", "artifact_ref")
"""At the top level of the body, these are the defaults for each of its memories."""
MAX_SHARED_REFERENCE_BYTES = 2**18
routes = RouteTable()


@routes.register_handler(
    "GET /v2/integrations/{app_id}/memories", pb.ListMemoriesRequest, handled=AUTHENTICATION_INPUTS
)
async def list_memories(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(pb.ListMemoriesRequest, window=OFFSET_WINDOW)
    response = await context.get_stub(MemoryServiceStub).ListMemories(request)
    return {"memories": [remove_nulls(rest_codec.encode(memory)) for memory in response.memories]}


@routes.register_handler(
    "POST /v2/integrations/{app_id}/user/memories",
    pb.CreateMemoriesRequest,
    pb.CaptureTextRequest,
    handled=[*AUTHENTICATION_INPUTS, *SOURCE_PROPERTIES],
    ignored=["text_source_spec"],
    limit_class="heavy",
)
async def create_memories(context: RequestContext) -> dict[str, Any]:
    has_text = bool((context.get_input("text") or "").strip())
    memory_count = len(context.get_input("memories") or [])
    if not has_text and not memory_count:
        raise InvalidArgumentError("Either text or explicit memories(facts) are required and cannot be empty")
    stub = context.get_stub(MemoryServiceStub)
    if memory_count:
        _check_shared_reference_size(context.get_input("artifact_ref"), memory_count)
        await stub.CreateMemories(await asyncio.to_thread(_build_create_request, context))
    if has_text:
        await stub.CaptureText(context.build_message(pb.CaptureTextRequest))
    return {}


def _build_create_request(context: RequestContext) -> pb.CreateMemoriesRequest:
    context = context.restrict_body()
    defaults = {name: context.get_input(name) for name in SOURCE_PROPERTIES}
    context.body["memories"] = [defaults | memory for memory in context.body["memories"]]
    request = context.build_message(pb.CreateMemoriesRequest)
    for submission in request.memories:
        submission.category = "system"
    return request


def _check_shared_reference_size(artifact_ref: Any, memory_count: int) -> None:
    """The top-level `artifact_ref` is copied to every memory, which multiplies its cost."""
    if len(encode_json(artifact_ref)) * memory_count > MAX_SHARED_REFERENCE_BYTES:
        raise TooLargeError(f"artifact_ref times the number of memories exceeds {MAX_SHARED_REFERENCE_BYTES} bytes")
