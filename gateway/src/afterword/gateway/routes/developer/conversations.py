"""`/v1/dev/user/conversations` and `/v1/dev/user/folders`."""

from typing import Any

from afterword.api.conversations.v1.capture_service_pb2 import CreateFromSegmentsRequest, CreateFromSegmentsResponse
from afterword.api.conversations.v1.capture_service_pb2_grpc import CaptureServiceStub
from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.api.conversations.v1.conversation_service_pb2 import ConversationFilter, GetConversationRequest
from afterword.api.conversations.v1.directory_service_pb2_grpc import DirectoryServiceStub
from afterword.api.conversations.v1.editing_service_pb2 import UpdateConversationRequest
from afterword.api.conversations.v1.editing_service_pb2_grpc import EditingServiceStub
from afterword.common.errors import InvalidArgumentError
from afterword.gateway.auth.authenticator import get_key_permissions
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.openapi.projection import Projection
from afterword.gateway.routes.developer import SUCCESS_BODY
from afterword.gateway.routes.shared.conversations import LIST_MESSAGE_TYPES, fetch_conversation, fetch_conversations
from afterword.gateway.routes.shared.parameters import parse_name_list

CONVERSATION_PATH = "/v1/dev/user/conversations/{conversation_id}"
MAX_LIMIT = 100
MAX_LIMIT_WITH_TRANSCRIPTS = 25
CONVERSATION = Projection("developer.DeveloperConversation")

routes = RouteTable()
routes.forward_to("GET /v1/dev/user/folders", DirectoryServiceStub, "ListFolders", response_field="folders")
routes.forward_to("POST /v1/dev/user/conversations", CaptureServiceStub, "CreateFromText", limit_class="heavy")
routes.forward_to(f"DELETE {CONVERSATION_PATH}", EditingServiceStub, "DeleteConversation", response_body=SUCCESS_BODY)


@routes.register_handler(
    "POST /v1/dev/user/conversations/from-segments", CreateFromSegmentsRequest, limit_class="heavy"
)
async def create_from_segments(context: RequestContext) -> CreateFromSegmentsResponse:
    """Only the owner's own apps can restore a deleted conversation, so `restore_deleted` in the body is ignored."""
    request = context.build_message(CreateFromSegmentsRequest, restore_deleted=False)
    return await context.get_stub(CaptureServiceStub).CreateFromSegments(request)


@routes.register_handler("GET /v1/dev/user/conversations", *LIST_MESSAGE_TYPES, handled=["include_transcript"])
async def list_conversations(context: RequestContext) -> list[dict[str, Any]]:
    include_transcript = context.parameters["include_transcript"]
    conversations = await fetch_conversations(
        context,
        context.build_message(ConversationFilter, categories=parse_name_list(context.parameters["categories"])),
        max_limit=MAX_LIMIT_WITH_TRANSCRIPTS if include_transcript else MAX_LIMIT,
        include_transcript=include_transcript,
    )
    return [_render_conversation(conversation, include_transcript) for conversation in conversations]


@routes.register_handler(f"GET {CONVERSATION_PATH}", GetConversationRequest, handled=["include_transcript"])
async def get_conversation(context: RequestContext) -> dict[str, Any]:
    include_transcript = context.parameters["include_transcript"]
    conversation = await fetch_conversation(context, include_transcript=include_transcript)
    return _render_conversation(conversation, include_transcript)


@routes.register_handler(f"PATCH {CONVERSATION_PATH}", UpdateConversationRequest)
async def update_conversation(context: RequestContext) -> dict[str, Any]:
    context = context.restrict_body()
    if not context.body:
        raise InvalidArgumentError("At least one field (title or discarded) must be provided")
    request = context.build_message(UpdateConversationRequest, with_names=True)
    response = await context.get_stub(EditingServiceStub).UpdateConversation(request)
    can_read = "conversations:read" in get_key_permissions(context.request).scopes
    return _render_conversation(response.conversation, include_transcript=can_read)


def _render_conversation(conversation: Conversation, include_transcript: bool) -> dict[str, Any]:
    body = CONVERSATION.render_message(conversation)
    return body if include_transcript else body | {"transcript_segments": None}
