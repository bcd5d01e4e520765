"""The MCP tools. A class's name, docstring and fields are the tool's public name, description and arguments."""

import re
from dataclasses import replace
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from afterword.api.conversations.v1.conversation_service_pb2 import GetConversationRequest
from afterword.api.conversations.v1.directory_service_pb2 import ListPeopleRequest
from afterword.api.memory.v1 import memory_service_pb2 as memory_pb
from afterword.api.memory.v1.search_service_pb2 import SearchMemoriesRequest
from afterword.api.tasks.v1 import action_item_service_pb2 as task_pb
from afterword.api.tasks.v1.action_item_pb2 import ActionItemFields
from afterword.api.tasks.v1.action_item_service_pb2_grpc import ActionItemServiceStub
from afterword.api.tasks.v1.goal_service_pb2 import ListGoalsRequest
from afterword.common.errors import InvalidArgumentError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.input_mapping import InputMapping
from afterword.gateway.mcp.arguments import Categories, MemoryText, Query, ShortText, Text
from afterword.gateway.routes.shared import conversations, memories, tasks
from afterword.gateway.routes.shared.parameters import (
    INVALID_DATE_TEMPLATE,
    INVALID_TIME_TEMPLATE,
    clamp_limit,
    clamp_offset,
    parse_time_input,
    parse_timestamp_input,
)

TOOL_TYPES_BY_NAME: dict[str, type[Tool]] = {}
SUCCESS_RESULT = {"success": True}
MAX_TASK_SEARCH_LIMIT = 100
CREATE_TASK_MAPPING = InputMapping([task_pb.CreateActionItemRequest, ActionItemFields], body_field="action_item")
UPDATE_TASK_MAPPING = InputMapping([task_pb.UpdateActionItemRequest, ActionItemFields], body_field="action_item")


class Tool(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)
    scope: ClassVar[str]
    mapping: ClassVar[InputMapping]

    def __init_subclass__(cls, scope: str, mapping: InputMapping) -> None:
        cls.scope = scope
        cls.mapping = mapping

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        """Check the arguments against `mapping`, like a route's inputs, and register the tool."""
        name = re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()
        cls.mapping.check_inputs(name, cls.model_fields)
        TOOL_TYPES_BY_NAME[name] = cls

    @classmethod
    def is_read_only(cls) -> bool:
        return cls.scope.endswith(".read")

    async def execute_call(self, context: RequestContext) -> Any:
        """`context.parameters` holds the tool's arguments, and `context.zone` the account's time zone."""
        raise NotImplementedError


class GetMemories(Tool, scope="memories.read", mapping=InputMapping([memory_pb.ListMemoriesRequest])):
    """List what is known about the user: facts, preferences and plans. To answer a question, search instead."""

    categories: Categories = []
    """Any of interesting, system, manual and workflow."""
    limit: int = 100
    offset: int = 0
    sort: ShortText = "created_desc"
    """created_desc, updated_desc, manual_first or scoring_desc."""
    reviewed: bool | None = None
    manually_added: bool | None = None
    updated_after: ShortText | None = None
    """An ISO 8601 time. Without an offset it is in the user's time zone."""
    include_activity: bool = False
    """Also list notes of what was on the user's screen."""
    include_sensitive: bool = True

    async def execute_call(self, context: RequestContext) -> Any:
        return {"memories": await memories.list_mcp_memories(context)}


class SearchMemories(Tool, scope="memories.read", mapping=InputMapping([SearchMemoriesRequest])):
    """Find the memories that best match a question or a topic, by keyword and by meaning."""

    query: Query
    limit: int = 10
    """At most 20."""

    async def execute_call(self, context: RequestContext) -> Any:
        return {"memories": await memories.search_memories(context, memories.DEVELOPER_SEARCH_HIT)}


class CreateMemory(Tool, scope="memories.write", mapping=InputMapping([memory_pb.Submission])):
    """Remember a lasting fact about the user. The same text again gives the same memory."""

    content: MemoryText
    """One sentence that stands alone."""

    async def execute_call(self, context: RequestContext) -> Any:
        memory = await memories.submit_memory(context, context.build_message(memory_pb.Submission))
        return {**SUCCESS_RESULT, "memory": memory}


class EditMemory(Tool, scope="memories.write", mapping=InputMapping([memory_pb.UpdateMemoryRequest])):
    """Replace a memory's text."""

    memory_id: ShortText
    content: MemoryText

    async def execute_call(self, context: RequestContext) -> Any:
        await memories.update_memory(context, context.build_message(memory_pb.UpdateMemoryRequest))
        return SUCCESS_RESULT


class DeleteMemory(Tool, scope="memories.write", mapping=InputMapping(handled=["memory_id"])):
    """Delete a memory for good."""

    memory_id: ShortText

    async def execute_call(self, context: RequestContext) -> Any:
        await memories.delete_memory(context, self.memory_id)
        return SUCCESS_RESULT


class GetConversations(Tool, scope="conversations.read", mapping=InputMapping(conversations.LIST_MESSAGE_TYPES)):
    """List conversations with their titles and summaries, newest first."""

    start_date: ShortText | None = None
    """YYYY-MM-DD, in the user's time zone."""
    end_date: ShortText | None = None
    """YYYY-MM-DD, included."""
    categories: Categories = []
    """Such as work, personal or travel."""
    limit: int = 20
    offset: int = 0

    async def execute_call(self, context: RequestContext) -> Any:
        return {"conversations": await conversations.list_mcp_conversations(context)}


class GetConversationById(Tool, scope="conversations.read", mapping=InputMapping([GetConversationRequest])):
    """Read one conversation with its whole transcript."""

    conversation_id: ShortText

    async def execute_call(self, context: RequestContext) -> Any:
        return {"conversation": await conversations.get_mcp_conversation(context)}


class SearchConversations(Tool, scope="conversations.read", mapping=InputMapping(conversations.SEARCH_MESSAGE_TYPES)):
    """Find conversations by what was said in them. Each comes with the passages that match."""

    query: Query
    start_date: ShortText | None = None
    """YYYY-MM-DD, in the user's time zone."""
    end_date: ShortText | None = None
    """YYYY-MM-DD, included."""
    limit: int = 10

    async def execute_call(self, context: RequestContext) -> Any:
        return {"conversations": await conversations.search_mcp_conversations(context)}


class GetPeople(Tool, scope="people.read", mapping=InputMapping([ListPeopleRequest])):
    """List the people whom the user has named as speakers."""

    async def execute_call(self, context: RequestContext) -> Any:
        return {"people": await conversations.list_mcp_people(context)}


class GetActionItems(Tool, scope="action_items.read", mapping=InputMapping([task_pb.ListActionItemsRequest])):
    """List the user's tasks: open ones first, by due time."""

    completed: bool | None = None
    due_start_date: ShortText | None = None
    """YYYY-MM-DD, in the user's time zone."""
    due_end_date: ShortText | None = None
    """YYYY-MM-DD, included."""
    limit: int = 100
    offset: int = 0

    async def execute_call(self, context: RequestContext) -> Any:
        request = context.build_message(
            task_pb.ListActionItemsRequest,
            due_start_date=parse_timestamp_input(context, "due_start_date", INVALID_DATE_TEMPLATE),
            due_end_date=parse_timestamp_input(context, "due_end_date", INVALID_DATE_TEMPLATE),
            limit=clamp_limit(self.limit, tasks.MAX_LIST_LIMIT),
            offset=clamp_offset(self.offset),
        )
        return {"action_items": await tasks.list_action_items(context, request)}


class SearchActionItems(Tool, scope="action_items.read", mapping=InputMapping([task_pb.SearchActionItemsRequest])):
    """Find tasks by keyword and by meaning."""

    query: Query
    limit: int = 10

    async def execute_call(self, context: RequestContext) -> Any:
        limit = clamp_limit(self.limit, MAX_TASK_SEARCH_LIMIT)
        return {"action_items": await tasks.search_action_items(context, limit)}


class CreateActionItem(Tool, scope="action_items.write", mapping=CREATE_TASK_MAPPING):
    """Add a task. If an open one has the same text and due time, that one is returned."""

    description: Text
    due_at: ShortText | None = None
    """An ISO 8601 date or time. Without an offset it is in the user's time zone; a date means the end of that day."""
    completed: bool = False

    async def execute_call(self, context: RequestContext) -> Any:
        action_item = await tasks.create_action_item(replace(context, body=_build_task_body(context)))
        return {**SUCCESS_RESULT, "action_item": action_item}


class CompleteActionItem(Tool, scope="action_items.write", mapping=UPDATE_TASK_MAPPING):
    """Mark a task as done, or open it again."""

    action_item_id: ShortText
    completed: bool = True

    async def execute_call(self, context: RequestContext) -> Any:
        action_item = await tasks.update_action_item(replace(context, body=_build_task_body(context)))
        return {**SUCCESS_RESULT, "action_item": action_item}


class UpdateActionItem(Tool, scope="action_items.write", mapping=UPDATE_TASK_MAPPING):
    """Change a task's text or due time."""

    action_item_id: ShortText
    description: Text | None = None
    due_at: ShortText | None = None
    """An ISO 8601 date or time. Without an offset it is in the user's time zone; a date means the end of that day."""

    async def execute_call(self, context: RequestContext) -> Any:
        body = _build_task_body(context)
        if not body:
            raise InvalidArgumentError("Give a description or a due_at")
        return {**SUCCESS_RESULT, "action_item": await tasks.update_action_item(replace(context, body=body))}


class DeleteActionItem(Tool, scope="action_items.write", mapping=InputMapping([task_pb.DeleteActionItemRequest])):
    """Delete a task for good. To finish one, complete it instead."""

    action_item_id: ShortText

    async def execute_call(self, context: RequestContext) -> Any:
        request = context.build_message(task_pb.DeleteActionItemRequest)
        await context.get_stub(ActionItemServiceStub).DeleteActionItem(request)
        return SUCCESS_RESULT


class GetGoals(Tool, scope="goals.read", mapping=InputMapping([ListGoalsRequest], handled=["include_inactive"])):
    """List what the user is working toward, with progress."""

    include_inactive: bool = False
    """Also list goals that were achieved or abandoned."""

    async def execute_call(self, context: RequestContext) -> Any:
        return {"goals": await tasks.list_goals(context)}


def _build_task_body(context: RequestContext) -> dict[str, Any]:
    """The non-null arguments other than the id, with `due_at` parsed in the account's zone."""
    body = {name: value for name, value in context.parameters.items() if name != "action_item_id"}
    if "due_at" in body:
        body["due_at"] = parse_time_input(context, "due_at", INVALID_TIME_TEMPLATE)
    return {name: value for name, value in body.items() if value is not None}
