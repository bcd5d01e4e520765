"""Folders and their members."""

from typing import Any

from starlette.responses import Response

from afterword.api.conversations.v1 import directory_service_pb2 as pb
from afterword.api.conversations.v1.conversation_pb2 import ConversationStatus
from afterword.api.conversations.v1.conversation_service_pb2 import ConversationFilter, RenderConversationsRequest
from afterword.api.conversations.v1.directory_service_pb2_grpc import DirectoryServiceStub
from afterword.common.codec import get_enum_names
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.responses import render_no_content
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.routes.conversations import CONVERSATION_PATH, build_list_response

FOLDER_PATH = "/v1/folders/{folder_id}"
OK_BODY = {"status": "ok"}
ALL_STATUSES = tuple(get_enum_names(ConversationStatus.DESCRIPTOR).values())


def _render_move(response: pb.MoveConversationResponse) -> dict[str, Any]:
    return {**OK_BODY, "conversation": response.conversation}


def _render_bulk_move(response: pb.MoveConversationsResponse) -> dict[str, Any]:
    return {**OK_BODY, "moved_count": response.moved_count}


routes = RouteTable()
routes.forward_to("GET /v1/folders", DirectoryServiceStub, "ListFolders", response_field="folders")
routes.forward_to("POST /v1/folders", DirectoryServiceStub, "CreateFolder", response_field="folder")
routes.forward_to("POST /v1/folders/reorder", DirectoryServiceStub, "ReorderFolders", response_body=OK_BODY)
routes.forward_to(f"GET {FOLDER_PATH}", DirectoryServiceStub, "GetFolder", response_field="folder")
routes.forward_to(f"PATCH {FOLDER_PATH}", DirectoryServiceStub, "UpdateFolder", response_field="folder")
routes.forward_to(f"DELETE {FOLDER_PATH}", DirectoryServiceStub, "DeleteFolder", render=render_no_content)
routes.forward_to(
    f"POST {FOLDER_PATH}/conversations/bulk-move", DirectoryServiceStub, "MoveConversations", render=_render_bulk_move
)
routes.forward_to(f"PATCH {CONVERSATION_PATH}/folder", DirectoryServiceStub, "MoveConversation", render=_render_move)


@routes.register_handler(
    f"GET {FOLDER_PATH}/conversations", pb.GetFolderRequest, RenderConversationsRequest, ConversationFilter
)
async def list_members(context: RequestContext) -> Response:
    """Lists every status, as `conversation_count` counts them. GetFolder supplies the 404 for an unknown folder."""
    await context.get_stub(DirectoryServiceStub).GetFolder(context.build_message(pb.GetFolderRequest))
    return await build_list_response(context, context.build_message(ConversationFilter, statuses=ALL_STATUSES))
