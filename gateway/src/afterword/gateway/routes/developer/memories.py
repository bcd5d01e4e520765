"""`/v1/dev/user/memories`."""

from typing import Any

from afterword.api.memory.v1 import memory_service_pb2 as pb
from afterword.api.memory.v1.memory_service_pb2_grpc import MemoryServiceStub
from afterword.api.memory.v1.search_service_pb2 import SearchMemoriesRequest
from afterword.common.errors import InvalidArgumentError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.openapi.projection import Projection
from afterword.gateway.routes.developer import SUCCESS_BODY
from afterword.gateway.routes.shared import memories
from afterword.gateway.routes.shared.parameters import clamp_limit, clamp_offset, parse_name_list

MAX_LIMIT = 1000
MEMORY = Projection("developer.DeveloperMemory")
SEARCH_POLICY = {
    "consumer": "developer_api",
    "app_has_default_memory_grant": True,
    "archive_capability": False,
    "raw_provenance_capability": False,
}
routes = RouteTable()


@routes.register_handler("GET /v1/dev/user/memories", pb.ListMemoriesRequest)
async def list_memories(context: RequestContext) -> list[dict[str, Any]]:
    request = context.build_message(
        pb.ListMemoriesRequest,
        categories=parse_name_list(context.parameters["categories"]),
        include_locked=False,
        limit=clamp_limit(context.parameters["limit"], MAX_LIMIT),
        offset=clamp_offset(context.parameters["offset"]),
    )
    response = await context.get_stub(MemoryServiceStub).ListMemories(request)
    return [MEMORY.render_message(memory) for memory in response.memories]


@routes.register_handler("GET /v1/dev/user/memories/vector/search", SearchMemoriesRequest)
async def search_memories(context: RequestContext) -> dict[str, Any]:
    items = await memories.search_memories(context, memories.DEVELOPER_SEARCH_HIT)
    return {"items": items, "returned_count": len(items), "archive_default_visible": False, "policy": SEARCH_POLICY}


@routes.register_handler("POST /v1/dev/user/memories", pb.Submission)
async def create_memory(context: RequestContext) -> dict[str, Any]:
    submission = context.restrict_body().build_message(pb.Submission)
    return MEMORY.render_message(await memories.submit_memory(context, submission))


@routes.register_handler("POST /v1/dev/user/memories/batch", pb.CreateMemoriesRequest)
async def create_memories(context: RequestContext) -> dict[str, Any]:
    submissions = context.restrict_body().build_message(pb.CreateMemoriesRequest).memories
    if not all(submission.content.strip() for submission in submissions):
        raise InvalidArgumentError("All memories must have non-empty content")
    response = await memories.submit_memories(context, submissions)
    created = [MEMORY.render_message(memory) for memory in response.memories]
    return {"memories": created, "created_count": len(created)}


@routes.register_handler("PATCH /v1/dev/user/memories/{memory_id}", pb.UpdateMemoryRequest)
async def update_memory(context: RequestContext) -> dict[str, Any]:
    context = context.restrict_body()
    if not context.body:
        raise InvalidArgumentError("At least one field (content, visibility, tags, or category) must be provided")
    if context.get_input("visibility") not in (None, "public", "private"):
        raise InvalidArgumentError("visibility must be 'public' or 'private'")
    tags = context.get_input("tags")
    request = context.build_message(pb.UpdateMemoryRequest, tags=None if tags is None else pb.Tags(values=tags))
    return MEMORY.render_message(await memories.update_memory(context, request))


@routes.register_handler("DELETE /v1/dev/user/memories/{memory_id}", handled=["memory_id"])
async def delete_memory(context: RequestContext) -> dict[str, Any]:
    await memories.delete_memory(context, context.parameters["memory_id"])
    return SUCCESS_BODY
