"""Memory calls. A route that uses one declares the message type that it builds."""

from collections.abc import Iterable, Sequence
from typing import Any

from afterword.api.memory.v1 import memory_service_pb2 as pb
from afterword.api.memory.v1.memory_pb2 import Memory
from afterword.api.memory.v1.memory_service_pb2_grpc import MemoryServiceStub
from afterword.api.memory.v1.search_service_pb2 import Found, SearchMemoriesRequest
from afterword.api.memory.v1.search_service_pb2_grpc import SearchServiceStub
from afterword.gateway.http.context import RequestContext
from afterword.gateway.openapi.projection import Projection
from afterword.gateway.routes.shared.parameters import (
    INVALID_TIME_TEMPLATE,
    clamp_limit,
    clamp_offset,
    parse_name_list,
    parse_timestamp_input,
)

MAX_SEARCH_LIMIT = 20
MAX_MCP_LIST_LIMIT = 500
SCORE_DECIMALS = 4
DEVELOPER_SEARCH_HIT = Projection("developer.DeveloperMemoryVectorItem", "relevance_score")
IGNORED_MEMORY_PROPERTIES = (
    "arguments",
    "capture_confidence",
    "durability",
    "headline",
    "object_entity_ids",
    "predicate",
    "qualifiers",
    "subject_attribution",
    "subject_entity_id",
    "uncertainty_reasons",
    "veracity",
)
"""Properties of the contract's `Memory` that a client cannot set on creation."""


async def list_mcp_memories(context: RequestContext) -> Sequence[Memory]:
    request = context.build_message(
        pb.ListMemoriesRequest,
        categories=parse_name_list(context.parameters["categories"]),
        updated_after=parse_timestamp_input(context, "updated_after", INVALID_TIME_TEMPLATE),
        limit=clamp_limit(context.parameters["limit"], MAX_MCP_LIST_LIMIT),
        offset=clamp_offset(context.parameters["offset"]),
    )
    response = await context.get_stub(MemoryServiceStub).ListMemories(request)
    return response.memories


async def fetch_search_hits(context: RequestContext, limit: int) -> Sequence[Found]:
    request = context.build_message(SearchMemoriesRequest, limit=clamp_limit(limit, MAX_SEARCH_LIMIT))
    response = await context.get_stub(SearchServiceStub).SearchMemories(request)
    return response.hits


async def search_memories(context: RequestContext, projection: Projection) -> list[dict[str, Any]]:
    """`projection` has one computed property, which receives the relevance score."""
    hits = await fetch_search_hits(context, context.parameters["limit"])
    return [projection.render_message(hit.memory, round(hit.score, SCORE_DECIMALS)) for hit in hits]


async def submit_memories(context: RequestContext, submissions: Iterable[pb.Submission]) -> pb.CreateMemoriesResponse:
    """Create memories for a key: they count as manually added, and the service chooses a missing category."""
    request = pb.CreateMemoriesRequest(
        owner=context.owner, memories=submissions, manually_added=True, choose_category=True
    )
    return await context.get_stub(MemoryServiceStub).CreateMemories(request)


async def submit_memory(context: RequestContext, submission: pb.Submission) -> Memory:
    return get_only_memory(await submit_memories(context, [submission]))


def get_only_memory(response: pb.CreateMemoriesResponse) -> Memory:
    """The result of a single submission, whether the service stored it or ignored it."""
    return (response.memories or response.ignored)[0]


async def update_memory(context: RequestContext, request: pb.UpdateMemoryRequest) -> Memory:
    response = await context.get_stub(MemoryServiceStub).UpdateMemory(request)
    return response.memory


async def delete_memory(context: RequestContext, memory_id: str) -> None:
    request = pb.DeleteMemoriesRequest(owner=context.owner, memory_ids=[memory_id])
    await context.get_stub(MemoryServiceStub).DeleteMemories(request)
