"""Action items: lists, edits, batches, reminder sync and sharing."""

from typing import Any

from starlette.responses import Response

from afterword.api.tasks.v1 import action_item_service_pb2 as pb
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.action_item_service_pb2_grpc import ActionItemServiceStub
from afterword.api.tasks.v1.conversation_task_service_pb2_grpc import ConversationTaskServiceStub
from afterword.api.tasks.v1.task_share_service_pb2 import ShareTasksRequest, ShareTasksResponse
from afterword.api.tasks.v1.task_share_service_pb2_grpc import TaskShareServiceStub
from afterword.common.codec import rest_codec
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.responses import build_page_response, render_no_content
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.routes.task_share_page import SHARE_PATH_PREFIX

ITEM_PATH = "/v1/action-items/{action_item_id}"
CONVERSATION_ITEMS_PATH = "/v1/conversations/{conversation_id}/action-items"


def _render_page(response: pb.ListActionItemsResponse) -> Response:
    return build_page_response(response, response)


def _render_batch_outcome(response: pb.ArrangeActionItemsResponse | pb.SyncActionItemsResponse) -> dict[str, Any]:
    """The id lists appear only if some entry was not applied."""
    outcome = response.outcome
    body: dict[str, Any] = {"status": "ok", "updated_count": len(outcome.updated_ids)}
    if outcome.missing_ids or outcome.noop_ids:
        body |= {"updated_ids": outcome.updated_ids, "missing_ids": outcome.missing_ids, "noop_ids": outcome.noop_ids}
    if outcome.locked_ids:
        body["locked_ids"] = outcome.locked_ids
    return body


def _render_batch_deletion(response: pb.BatchDeleteActionItemsResponse) -> dict[str, Any]:
    return {"status": "Ok", **rest_codec.encode(response)}


routes = RouteTable()
routes.forward_to("GET /v1/action-items", ActionItemServiceStub, "ListActionItems", render=_render_page)
routes.forward_to("GET /v1/action-items/ids", ActionItemServiceStub, "ListActionItemIds")
routes.forward_to("GET /v1/action-items/search", ActionItemServiceStub, "SearchActionItems")
routes.forward_to(
    "POST /v1/action-items",
    ActionItemServiceStub,
    "CreateActionItem",
    body_field="action_item",
    response_field="action_item",
    requires_time_offset=True,
)
routes.forward_to(f"GET {ITEM_PATH}", ActionItemServiceStub, "GetActionItem", response_field="action_item")
routes.forward_to(
    f"PATCH {ITEM_PATH}/completed", ActionItemServiceStub, "CompleteActionItem", response_field="action_item"
)
routes.forward_to(f"DELETE {ITEM_PATH}", ActionItemServiceStub, "DeleteActionItem", render=render_no_content)

routes.forward_to(
    "POST /v1/action-items/batch",
    ActionItemServiceStub,
    "BatchCreateActionItems",
    body_field="action_items",
    requires_time_offset=True,
)
routes.forward_to(
    "PATCH /v1/action-items/batch", ActionItemServiceStub, "ArrangeActionItems", render=_render_batch_outcome
)
routes.forward_to(
    "POST /v1/action-items/batch-delete", ActionItemServiceStub, "BatchDeleteActionItems", render=_render_batch_deletion
)
routes.forward_to("GET /v1/action-items/pending-sync", ActionItemServiceStub, "ListPendingSync", ignored=["platform"])
routes.forward_to(
    "PATCH /v1/action-items/sync-batch", ActionItemServiceStub, "SyncActionItems", render=_render_batch_outcome
)

routes.forward_to("GET /v1/action-items/shared/{token}", TaskShareServiceStub, "PreviewShare")
routes.forward_to("POST /v1/action-items/accept", TaskShareServiceStub, "AcceptShare")

routes.forward_to(f"GET {CONVERSATION_ITEMS_PATH}", ConversationTaskServiceStub, "ListConversationTasks")
routes.forward_to(f"GET {CONVERSATION_ITEMS_PATH}/count", ConversationTaskServiceStub, "CountConversationTasks")


@routes.register_handler(
    f"PATCH {ITEM_PATH}", pb.UpdateActionItemRequest, body_field="action_item", requires_time_offset=True
)
async def update_action_item(context: RequestContext) -> ActionItem:
    request = context.build_message(pb.UpdateActionItemRequest)
    # A null `provenance` changes nothing, but a repeated field cannot distinguish it from an empty list.
    if "provenance" in context.body and context.body["provenance"] is None:
        request.update_mask.paths.remove("provenance")
    response = await context.get_stub(ActionItemServiceStub).UpdateActionItem(request)
    return response.action_item


@routes.register_handler("POST /v1/action-items/share", ShareTasksRequest)
async def share_tasks(context: RequestContext) -> ShareTasksResponse:
    request = context.build_message(ShareTasksRequest, url_prefix=context.public_url + SHARE_PATH_PREFIX)
    return await context.get_stub(TaskShareServiceStub).ShareTasks(request)
