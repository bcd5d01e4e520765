"""`/v1/mcp/action-items`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from afterword.api.tasks.v1 import action_item_service_pb2 as pb
from afterword.api.tasks.v1.action_item_service_pb2_grpc import ActionItemServiceStub
from afterword.common.errors import InvalidArgumentError, LockedError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.routes.shared import tasks
from afterword.gateway.routes.shared.parameters import clamp_limit, clamp_offset

LIST_PATH = "/v1/mcp/action-items"
ITEM_PATH = f"{LIST_PATH}/{{action_item_id}}"
MAX_LIST_LIMIT = 500
MAX_SEARCH_LIMIT = 50
MAX_DESCRIPTION_LENGTH = 2000
routes = RouteTable()


@routes.register_handler(f"GET {LIST_PATH}", pb.ListActionItemsRequest)
async def list_action_items(context: RequestContext) -> list[dict[str, Any]]:
    request = context.build_message(
        pb.ListActionItemsRequest,
        limit=clamp_limit(context.parameters["limit"], MAX_LIST_LIMIT),
        offset=clamp_offset(context.parameters["offset"]),
        include_locked=True,
    )
    return await tasks.list_action_items(context, request)


@routes.register_handler(f"GET {LIST_PATH}/search", pb.SearchActionItemsRequest)
async def search_action_items(context: RequestContext) -> list[dict[str, Any]]:
    if not context.parameters["query"].strip():
        raise InvalidArgumentError("query is required")
    return await tasks.search_action_items(context, clamp_limit(context.parameters["limit"], MAX_SEARCH_LIMIT))


@routes.register_handler(f"POST {LIST_PATH}", pb.CreateActionItemRequest, body_field="action_item")
async def create_action_item(context: RequestContext) -> dict[str, Any]:
    _check_description(context.get_input("description"))
    return await tasks.create_action_item(context.restrict_body())


@routes.register_handler(f"PATCH {ITEM_PATH}", pb.UpdateActionItemRequest, body_field="action_item")
async def update_action_item(context: RequestContext) -> dict[str, Any]:
    """A null property clears nothing."""
    if (description := context.get_input("description")) is not None:
        _check_description(description)
    with _reword_locked_error():
        return await tasks.update_action_item(context.restrict_body())


@routes.register_handler(f"POST {ITEM_PATH}/complete", pb.CompleteActionItemRequest)
async def complete_action_item(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(pb.CompleteActionItemRequest)
    with _reword_locked_error():
        response = await context.get_stub(ActionItemServiceStub).CompleteActionItem(request)
    return tasks.ACTION_ITEM.render_message(response.action_item)


@routes.register_handler(f"DELETE {ITEM_PATH}", pb.DeleteActionItemRequest)
async def delete_action_item(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(pb.DeleteActionItemRequest)
    with _reword_locked_error():
        await context.get_stub(ActionItemServiceStub).DeleteActionItem(request)
    return {"status": "ok"}


def _check_description(description: str) -> None:
    if not description.strip():
        raise InvalidArgumentError("description cannot be empty")
    if len(description.strip()) > MAX_DESCRIPTION_LENGTH:
        raise InvalidArgumentError(f"description is too long (max {MAX_DESCRIPTION_LENGTH} characters)")


@contextmanager
def _reword_locked_error() -> Iterator[None]:
    """These routes have their own released message for a locked task."""
    try:
        yield
    except LockedError:
        raise LockedError("A paid plan is required to modify this action item.") from None
