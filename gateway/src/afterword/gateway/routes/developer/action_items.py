"""`/v1/dev/user/action-items`."""

from typing import Any

from afterword.api.tasks.v1 import action_item_service_pb2 as pb
from afterword.api.tasks.v1.action_item_service_pb2_grpc import ActionItemServiceStub
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.routes.developer import SUCCESS_BODY
from afterword.gateway.routes.shared import tasks
from afterword.gateway.routes.shared.parameters import clamp_limit, clamp_offset

ITEM_PATH = "/v1/dev/user/action-items/{action_item_id}"

routes = RouteTable()
routes.forward_to(f"DELETE {ITEM_PATH}", ActionItemServiceStub, "DeleteActionItem", response_body=SUCCESS_BODY)


@routes.register_handler("GET /v1/dev/user/action-items", pb.ListActionItemsRequest)
async def list_action_items(context: RequestContext) -> list[dict[str, Any]]:
    request = context.build_message(
        pb.ListActionItemsRequest,
        limit=clamp_limit(context.parameters["limit"], tasks.MAX_LIST_LIMIT),
        offset=clamp_offset(context.parameters["offset"]),
    )
    return await tasks.list_action_items(context, request)


@routes.register_handler("POST /v1/dev/user/action-items", pb.CreateActionItemRequest, body_field="action_item")
async def create_action_item(context: RequestContext) -> dict[str, Any]:
    return await tasks.create_action_item(context.restrict_body())


@routes.register_handler("POST /v1/dev/user/action-items/batch", pb.BatchCreateActionItemsRequest)
async def create_action_items(context: RequestContext) -> dict[str, Any]:
    request = context.restrict_body().build_message(pb.BatchCreateActionItemsRequest)
    response = await context.get_stub(ActionItemServiceStub).BatchCreateActionItems(request)
    action_items = [tasks.ACTION_ITEM.render_message(action_item) for action_item in response.action_items]
    return {"action_items": action_items, "created_count": len(action_items)}


@routes.register_handler(f"PATCH {ITEM_PATH}", pb.UpdateActionItemRequest, body_field="action_item")
async def update_action_item(context: RequestContext) -> dict[str, Any]:
    return await tasks.update_action_item(context.restrict_body())
