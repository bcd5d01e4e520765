"""The released REST routes of an MCP key. Unlike the tools, they read a date or time without an offset as UTC."""

from typing import Any

from afterword.api.conversations.v1.conversation_service_pb2 import GetConversationRequest
from afterword.api.conversations.v1.directory_service_pb2 import ListPeopleRequest
from afterword.api.memory.v1 import memory_service_pb2 as pb
from afterword.api.memory.v1.search_service_pb2 import SearchMemoriesRequest
from afterword.api.privacy.v1.app_state_service_pb2_grpc import AppStateServiceStub
from afterword.api.tasks.v1.goal_service_pb2 import ListGoalsRequest
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.openapi.projection import Projection
from afterword.gateway.routes.shared import conversations, memories, tasks

OK_BODY = {"status": "ok"}
LISTED_MEMORY = Projection("memory.CleanerMemory")
CREATED_MEMORY = Projection("memory.Memory")
SEARCH_HIT = Projection("memory.SearchedMemory", "relevance_score")
routes = RouteTable()
routes.forward_to("GET /v1/mcp/profile", AppStateServiceStub, "GetContactProfile")


@routes.register_handler("GET /v1/mcp/goals", ListGoalsRequest, handled=["include_inactive"])
async def list_goals(context: RequestContext) -> list[dict[str, Any]]:
    return await tasks.list_goals(context)


@routes.register_handler("GET /v1/mcp/people", ListPeopleRequest)
async def list_people(context: RequestContext) -> list[dict[str, Any]]:
    return await conversations.list_mcp_people(context)


@routes.register_handler("GET /v1/mcp/conversations", *conversations.LIST_MESSAGE_TYPES)
async def list_conversations(context: RequestContext) -> list[dict[str, Any]]:
    return await conversations.list_mcp_conversations(context)


@routes.register_handler("GET /v1/mcp/conversations/search", *conversations.SEARCH_MESSAGE_TYPES)
async def search_conversations(context: RequestContext) -> list[dict[str, Any]]:
    return await conversations.search_mcp_conversations(context)


@routes.register_handler("GET /v1/mcp/conversations/{conversation_id}", GetConversationRequest)
async def get_conversation(context: RequestContext) -> dict[str, Any]:
    return await conversations.get_mcp_conversation(context)


@routes.register_handler("GET /v1/mcp/memories", pb.ListMemoriesRequest)
async def list_memories(context: RequestContext) -> list[dict[str, Any]]:
    return [LISTED_MEMORY.render_message(memory) for memory in await memories.list_mcp_memories(context)]


@routes.register_handler("GET /v1/mcp/memories/search", SearchMemoriesRequest)
async def search_memories(context: RequestContext) -> list[dict[str, Any]]:
    return await memories.search_memories(context, SEARCH_HIT)


@routes.register_handler("POST /v1/mcp/memories", pb.Submission, ignored=memories.IGNORED_MEMORY_PROPERTIES)
async def create_memory(context: RequestContext) -> dict[str, Any]:
    """As released, the service chooses the category even if the body has one."""
    submission = context.restrict_body().build_message(pb.Submission, category="")
    memory = await memories.submit_memory(context, submission)
    return CREATED_MEMORY.render_message(memory) | {"id": memory.id}


@routes.register_handler("PATCH /v1/mcp/memories/{memory_id}", pb.UpdateMemoryRequest, handled=["value"])
async def edit_memory(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(pb.UpdateMemoryRequest, content=context.parameters["value"])
    await memories.update_memory(context, request)
    return OK_BODY


@routes.register_handler("DELETE /v1/mcp/memories/{memory_id}", handled=["memory_id"])
async def delete_memory(context: RequestContext) -> dict[str, Any]:
    await memories.delete_memory(context, context.parameters["memory_id"])
    return OK_BODY
