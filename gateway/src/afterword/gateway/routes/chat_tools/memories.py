"""The memory tools."""

from typing import Any

from afterword.api.memory.v1.memory_service_pb2 import ListMemoriesRequest
from afterword.api.memory.v1.memory_service_pb2_grpc import MemoryServiceStub
from afterword.api.memory.v1.search_service_pb2 import SearchMemoriesRequest
from afterword.common.clock import to_datetime
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.routes.chat_tools.results import build_tool_result, fetch_zone_or_utc, join_lines, parse_period
from afterword.gateway.routes.shared.memories import fetch_search_hits

DEFAULT_SEARCH_LIMIT = 5
routes = RouteTable()


@routes.register_handler("GET /v1/tools/memories", ListMemoriesRequest, handled=["start_date", "end_date"])
async def list_memories(context: RequestContext) -> dict[str, Any]:
    return await build_tool_result("get_memories", _fetch_list_text(context))


@routes.register_handler("POST /v1/tools/memories/search", SearchMemoriesRequest, limit_class="read")
async def search_memories(context: RequestContext) -> dict[str, Any]:
    return await build_tool_result("search_memories", _fetch_search_text(context))


async def _fetch_list_text(context: RequestContext) -> str:
    period = parse_period(context, requires_offset=False)
    request = context.build_message(
        ListMemoriesRequest,
        created_after=period.start_timestamp,
        created_before=period.end_timestamp,
        include_locked=False,
    )
    response = await context.get_stub(MemoryServiceStub).ListMemories(request)
    if not response.memories:
        return f"No memories found{period.format_suffix()}."
    lines = [
        _format_line(memory.content, f"{to_datetime(memory.created_at):%Y-%m-%d %H:%M:%S} UTC")
        for memory in response.memories
    ]
    return "\n".join([f"User Memories ({len(lines)} total):", "", *lines])


async def _fetch_search_text(context: RequestContext) -> str:
    query = context.get_input("query")
    limit = context.get_input("limit")
    hits = await fetch_search_hits(context, DEFAULT_SEARCH_LIMIT if limit is None else int(limit))
    if not hits:
        return f"No memories found matching '{query}'."
    zone = await fetch_zone_or_utc(context)
    lines = []
    for hit in hits:
        local_date = to_datetime(hit.memory.created_at).astimezone(zone).date()
        details = f"relevance: {hit.score:.2f}, category: {hit.memory.category}, date: {local_date}"
        lines.append(_format_line(hit.memory.content, details))
    return "\n".join([f"Found {len(lines)} memories matching '{query}':", "", *lines])


def _format_line(content: str, details: str) -> str:
    return f"- {join_lines(content)} ({details})"
