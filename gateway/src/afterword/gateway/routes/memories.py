"""The owner's memories, their review queue, and imports."""

from typing import Any

from starlette.responses import Response

from afterword.api.memory.v1 import memory_service_pb2 as pb
from afterword.api.memory.v1.import_service_pb2_grpc import ImportServiceStub
from afterword.api.memory.v1.memory_pb2 import Memory
from afterword.api.memory.v1.memory_service_pb2_grpc import MemoryServiceStub
from afterword.api.memory.v1.review_service_pb2_grpc import ReviewServiceStub
from afterword.common.errors import InvalidArgumentError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.responses import build_page_response
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.routes.shared import memories

MEMORY_PATH = "/v3/memories/{memory_id}"
REVIEW_PATH = "/v3/memories/review-queue/{review_id}"
MAX_LIMIT = 500
OFFSET_WINDOW = 5000
OK_BODY = {"status": "ok"}
LIST_HEADERS = {
    "X-Omi-Memory-Canonical-Lifecycle-Exposed": "true",
    "X-Omi-Memory-Device-Scope-Supported": "true",
    "X-Omi-Memory-Default-Delete-Supported": "true",
    "Cache-Control": "no-store",
}

routes = RouteTable()
routes.forward_to("DELETE /v3/memories/batch", MemoryServiceStub, "DeleteMemories", response_body=OK_BODY)
routes.forward_to(f"GET {MEMORY_PATH}/history", MemoryServiceStub, "GetMemoryHistory")
routes.forward_to("GET /v3/memories/review-queue", ReviewServiceStub, "ListReviews", response_field="reviews")
routes.forward_to(f"GET {REVIEW_PATH}", ReviewServiceStub, "GetReview", response_field="review")
routes.forward_to(f"POST {REVIEW_PATH}/resolve", ReviewServiceStub, "ResolveReview", ignored=["reason"])
routes.forward_to("POST /v3/memory-imports/batch", ImportServiceStub, "ImportArtifacts")
routes.forward_to(
    "POST /v1/memories/extract", ImportServiceStub, "ExtractMemories", ignored=["text_source"], limit_class="heavy"
)


@routes.register_handler("GET /v3/memories", pb.ListMemoriesRequest)
async def list_memories(context: RequestContext) -> Response:
    limit = min(context.parameters["limit"], MAX_LIMIT)
    request = context.build_message(pb.ListMemoriesRequest, limit=limit, window=OFFSET_WINDOW)
    page = await context.get_stub(MemoryServiceStub).ListMemories(request)
    cursor_header = {"X-Omi-Memory-Next-Cursor": page.next_cursor} if page.next_cursor else {}
    return build_page_response(page, page.memories, LIST_HEADERS | cursor_header)


@routes.register_handler("POST /v3/memories", pb.Submission, ignored=memories.IGNORED_MEMORY_PROPERTIES)
async def create_memory(context: RequestContext) -> Memory:
    submission = context.restrict_body().build_message(pb.Submission, category="")
    _apply_untyped_keys(submission, context.body)
    request = pb.CreateMemoriesRequest(owner=context.owner, memories=[submission])
    return memories.get_only_memory(await context.get_stub(MemoryServiceStub).CreateMemories(request))


@routes.register_handler(
    "POST /v3/memories/batch",
    pb.CreateMemoriesRequest,
    ignored=[f"memories.{name}" for name in memories.IGNORED_MEMORY_PROPERTIES],
)
async def create_memories(context: RequestContext) -> dict[str, Any]:
    restricted_context = context.restrict_body()
    for memory in restricted_context.body["memories"]:
        memory.pop("category", None)
    request = restricted_context.build_message(pb.CreateMemoriesRequest)
    for submission, memory in zip(request.memories, context.body["memories"], strict=True):
        _apply_untyped_keys(submission, memory)
    response = await context.get_stub(MemoryServiceStub).CreateMemories(request)
    return {"memories": response.memories, "created_count": len(response.memories)}


@routes.register_handler(f"PATCH {MEMORY_PATH}", pb.UpdateMemoryRequest, handled=["value"])
async def edit_memory(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(pb.UpdateMemoryRequest, content=_require_value(context))
    await memories.update_memory(context, request)
    return OK_BODY


@routes.register_handler(f"PATCH {MEMORY_PATH}/visibility", pb.UpdateMemoryRequest, handled=["value"])
async def set_visibility(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(pb.UpdateMemoryRequest, visibility=_require_value(context))
    await memories.update_memory(context, request)
    return OK_BODY


@routes.register_handler(f"PATCH {MEMORY_PATH}/baseline", pb.UpdateMemoryRequest, handled=["value"])
async def set_baseline(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(pb.UpdateMemoryRequest, is_baseline=context.parameters["value"])
    await memories.update_memory(context, request)
    return OK_BODY


@routes.register_handler(f"POST {MEMORY_PATH}/review", pb.UpdateMemoryRequest, handled=["value"])
async def review_memory(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(pb.UpdateMemoryRequest, user_review=context.parameters["value"])
    await memories.update_memory(context, request)
    return OK_BODY


@routes.register_handler(f"PATCH {MEMORY_PATH}/read", pb.UpdateMemoryRequest)
async def set_read_state(context: RequestContext) -> Memory:
    if all(value is None for value in (context.body or {}).values()):
        raise InvalidArgumentError("Missing memory read mutation value")
    return await memories.update_memory(context, context.build_message(pb.UpdateMemoryRequest))


@routes.register_handler(f"DELETE {MEMORY_PATH}", handled=["memory_id"])
async def delete_memory(context: RequestContext) -> dict[str, Any]:
    await memories.delete_memory(context, context.parameters["memory_id"])
    return OK_BODY


@routes.register_handler("DELETE /v3/memories", pb.DeleteAllMemoriesRequest, handled=["scope"], limit_class="heavy")
async def delete_all_memories(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(pb.DeleteAllMemoriesRequest, spare_archive=context.parameters["scope"] == "default")
    await context.get_stub(MemoryServiceStub).DeleteAllMemories(request)
    return OK_BODY


def _apply_untyped_keys(submission: pb.Submission, memory: dict[str, Any]) -> None:
    """Set the fields whose keys clients send with any JSON type. A value of another type is skipped, not rejected."""
    category = memory.get("category")
    if isinstance(category, str):
        submission.category = category
    source = memory.get("source") or memory.get("source_type")
    if isinstance(source, str):
        submission.source = source
    submission.has_import_metadata = bool(memory.get("metadata"))


def _require_value(context: RequestContext) -> str:
    """The Flutter app sends `value` in the query, and the macOS app in the body."""
    value: str | None = context.body["value"] if context.body else context.parameters["value"]
    if value is None:
        raise InvalidArgumentError("Missing memory mutation value")
    return value
