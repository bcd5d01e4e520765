"""Edits and deletion of a conversation."""

from typing import Any

from afterword.api.conversations.v1 import editing_service_pb2 as pb
from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.api.conversations.v1.editing_service_pb2_grpc import EditingServiceStub
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.responses import render_no_content
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.routes.conversations import CONVERSATION_PATH

OK_BODY = {"status": "Ok"}


def _render_update(response: pb.UpdateConversationResponse) -> dict[str, Any]:
    return {**OK_BODY, "conversation": response.conversation}


routes = RouteTable()
routes.forward_to(f"PATCH {CONVERSATION_PATH}/title", EditingServiceStub, "UpdateConversation", render=_render_update)
routes.forward_to(f"PATCH {CONVERSATION_PATH}/starred", EditingServiceStub, "UpdateConversation", render=_render_update)
routes.forward_to(f"PATCH {CONVERSATION_PATH}/summary", EditingServiceStub, "UpdateSummary", response_body=OK_BODY)
routes.forward_to(
    f"PATCH {CONVERSATION_PATH}/segments/text", EditingServiceStub, "UpdateSegmentText", response_body=OK_BODY
)
routes.forward_to(f"PATCH {CONVERSATION_PATH}/visibility", EditingServiceStub, "SetVisibility", response_body=OK_BODY)
routes.forward_to(f"PATCH {CONVERSATION_PATH}/events", EditingServiceStub, "SetEventsCreated", response_body=OK_BODY)
routes.forward_to(
    f"PATCH {CONVERSATION_PATH}/action-items", EditingServiceStub, "SetActionItemsCompleted", response_body=OK_BODY
)
routes.forward_to(
    f"PATCH {CONVERSATION_PATH}/action-items/{{action_item_idx}}",
    EditingServiceStub,
    "RenameActionItem",
    response_body=OK_BODY,
    ignored=["action_item_idx"],  # As released: `old_description` selects the item.
)
routes.forward_to(
    f"PATCH {CONVERSATION_PATH}/segments/{{segment_idx}}/assign",
    EditingServiceStub,
    "AssignSegments",
    response_field="conversation",
    ignored=["use_for_speech_training"],
)
routes.forward_to(
    f"PATCH {CONVERSATION_PATH}/assign-speaker/{{speaker_id}}",
    EditingServiceStub,
    "AssignSegments",
    response_field="conversation",
    ignored=["use_for_speech_training"],
)
routes.forward_to(
    f"POST {CONVERSATION_PATH}/reprocess",
    EditingServiceStub,
    "ReprocessConversation",
    response_field="conversation",
    ignored=["app_id"],  # Selects one of Omi's summary apps, which Afterword does not run.
    limit_class="heavy",
)
routes.forward_to(f"DELETE {CONVERSATION_PATH}", EditingServiceStub, "DeleteConversation", render=render_no_content)


@routes.register_handler(f"PATCH {CONVERSATION_PATH}/segments/assign-bulk", pb.AssignSegmentsRequest)
async def assign_segments(context: RequestContext) -> Conversation:
    request = context.build_message(pb.AssignSegmentsRequest, segment_idx=None, speaker_id=None)
    response = await context.get_stub(EditingServiceStub).AssignSegments(request)
    return response.conversation


@routes.register_handler(f"DELETE {CONVERSATION_PATH}/action-items", pb.DeleteActionItemsRequest, ignored=["completed"])
async def delete_action_items(context: RequestContext) -> dict[str, Any]:
    """Delete the items that have the body's `description`; without a body, delete all and return their count."""
    request = context.build_message(pb.DeleteActionItemsRequest)
    response = await context.get_stub(EditingServiceStub).DeleteActionItems(request)
    return OK_BODY if context.body else {**OK_BODY, "deleted_count": response.deleted_count}
