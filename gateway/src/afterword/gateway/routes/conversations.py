"""Creation, reads, merges and splits of conversations."""

from typing import Any

from starlette.responses import Response

from afterword.api.conversations.v1 import conversation_service_pb2 as pb
from afterword.api.conversations.v1.capture_service_pb2_grpc import CaptureServiceStub
from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.api.conversations.v1.conversation_service_pb2_grpc import ConversationServiceStub
from afterword.api.conversations.v1.merge_service_pb2_grpc import MergeServiceStub
from afterword.api.conversations.v1.photo_pb2 import Photo
from afterword.common.codec import rest_codec
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.routes.shared.parameters import parse_name_list

CONVERSATION_PATH = "/v1/conversations/{conversation_id}"


def _render_shared_conversation(response: pb.GetSharedConversationResponse) -> dict[str, Any]:
    people = [{"id": person.id, "name": person.name, "created_at": None} for person in response.people]
    return rest_codec.encode(response.conversation) | {"people": people}


routes = RouteTable()
routes.forward_to("POST /v1/conversations/from-segments", CaptureServiceStub, "CreateFromSegments", limit_class="heavy")
routes.forward_to("POST /v1/conversations/merge", MergeServiceStub, "MergeConversations", limit_class="heavy")
routes.forward_to(f"POST {CONVERSATION_PATH}/split", MergeServiceStub, "SplitConversation", limit_class="heavy")
routes.forward_to("GET /v1/conversations/merge-suggestions", MergeServiceStub, "SuggestMerges")
routes.forward_to(f"GET {CONVERSATION_PATH}/transcripts", ConversationServiceStub, "GetProviderTranscripts")
routes.forward_to(f"GET {CONVERSATION_PATH}/analytics", ConversationServiceStub, "GetAnalytics")
routes.forward_to(
    f"GET {CONVERSATION_PATH}/shared",
    ConversationServiceStub,
    "GetSharedConversation",
    render=_render_shared_conversation,
)


@routes.register_handler("GET /v1/conversations", pb.RenderConversationsRequest, pb.ConversationFilter)
async def list_conversations(context: RequestContext) -> Response:
    return await build_list_response(context, _build_filter(context))


async def build_list_response(context: RequestContext, conversation_filter: pb.ConversationFilter) -> Response:
    """The service streams each conversation as finished JSON, which is only concatenated here."""
    request = context.build_message(pb.RenderConversationsRequest, filter=conversation_filter)
    responses = context.get_stub(ConversationServiceStub).RenderConversations(request)
    json_objects = [conversation async for response in responses for conversation in response.conversations]
    return Response(b"[%b]" % b",".join(json_objects), media_type="application/json")


@routes.register_handler("GET /v1/conversations/count", pb.CountConversationsRequest, pb.ConversationFilter)
async def count_conversations(context: RequestContext) -> pb.CountConversationsResponse:
    request = context.build_message(pb.CountConversationsRequest, filter=_build_filter(context))
    return await context.get_stub(ConversationServiceStub).CountConversations(request)


@routes.register_handler(f"GET {CONVERSATION_PATH}", pb.GetConversationRequest, pb.ListPhotosRequest)
async def get_conversation(context: RequestContext) -> Conversation | dict[str, Any]:
    request = context.build_message(pb.GetConversationRequest)
    response = await context.get_stub(ConversationServiceStub).GetConversation(request)
    if response.photos_left_out:
        return rest_codec.encode(response.conversation) | {"photos": await list_photos(context)}
    return response.conversation


@routes.register_handler(f"GET {CONVERSATION_PATH}/photos", pb.ListPhotosRequest)
async def list_photos(context: RequestContext) -> list[Photo]:
    request = context.build_message(pb.ListPhotosRequest)
    return [response.photo async for response in context.get_stub(ConversationServiceStub).ListPhotos(request)]


def _build_filter(context: RequestContext) -> pb.ConversationFilter:
    return context.build_message(
        pb.ConversationFilter,
        statuses=parse_name_list(context.parameters["statuses"]),
        sources=parse_name_list(context.parameters["sources"]),
    )
