"""ConversationService."""

from collections.abc import AsyncIterator

from afterword.api.conversations.v1 import conversation_service_pb2 as pb
from afterword.api.conversations.v1.conversation_service_pb2_grpc import ConversationServiceServicer
from afterword.common.rpc import Context
from afterword.conversations.app import lists, queries
from afterword.conversations.app.dependencies import ConversationDependencies

TARGET_MESSAGE_BYTES = 2 * 2**20


class ConversationServicer(ConversationServiceServicer):
    def __init__(self, dependencies: ConversationDependencies) -> None:
        self._dependencies = dependencies

    async def ListConversations(
        self, request: pb.ListConversationsRequest, context: Context
    ) -> pb.ListConversationsResponse:
        conversations = await lists.list_conversations(self._dependencies, request.owner, request)
        return pb.ListConversationsResponse(conversations=conversations)

    async def RenderConversations(
        self, request: pb.RenderConversationsRequest, context: Context
    ) -> AsyncIterator[pb.RenderConversationsResponse]:
        response = pb.RenderConversationsResponse()
        response_size = 0
        async for body in lists.render_conversations(self._dependencies, request.owner, request):
            if response_size > TARGET_MESSAGE_BYTES:
                yield response
                response = pb.RenderConversationsResponse()
                response_size = 0
            response.conversations.append(body)
            response_size += len(body)
        yield response

    async def CountConversations(
        self, request: pb.CountConversationsRequest, context: Context
    ) -> pb.CountConversationsResponse:
        count = await lists.count_conversations(self._dependencies, request.owner, request.filter)
        return pb.CountConversationsResponse(count=count, sources=request.filter.sources)

    async def GetConversation(self, request: pb.GetConversationRequest, context: Context) -> pb.GetConversationResponse:
        return await queries.get_conversation(self._dependencies, request.owner, request)

    async def GetSharedConversation(
        self, request: pb.GetSharedConversationRequest, context: Context
    ) -> pb.GetSharedConversationResponse:
        return await queries.get_shared_conversation(self._dependencies, request.conversation_id)

    async def ListPhotos(self, request: pb.ListPhotosRequest, context: Context) -> AsyncIterator[pb.ListPhotosResponse]:
        for photo in await queries.list_photos(self._dependencies, request.owner, request.conversation_id):
            yield pb.ListPhotosResponse(photo=photo)

    async def GetProviderTranscripts(
        self, request: pb.GetProviderTranscriptsRequest, context: Context
    ) -> pb.GetProviderTranscriptsResponse:
        transcripts = await queries.get_provider_transcripts(self._dependencies, request.owner, request.conversation_id)
        return pb.GetProviderTranscriptsResponse(**transcripts)

    async def GetAnalytics(self, request: pb.GetAnalyticsRequest, context: Context) -> pb.GetAnalyticsResponse:
        return await queries.get_analytics(self._dependencies, request.owner, request.conversation_id)
