"""SearchService."""

from afterword.api.conversations.v1 import search_service_pb2 as pb
from afterword.api.conversations.v1.search_service_pb2_grpc import SearchServiceServicer
from afterword.common.rpc import Context
from afterword.conversations.app import search
from afterword.conversations.app.dependencies import ConversationDependencies


class SearchServicer(SearchServiceServicer):
    def __init__(self, dependencies: ConversationDependencies) -> None:
        self._dependencies = dependencies

    async def SearchConversations(
        self, request: pb.SearchConversationsRequest, context: Context
    ) -> pb.SearchConversationsResponse:
        return await search.search_conversations(self._dependencies, request.owner, request)

    async def SearchTranscripts(
        self, request: pb.SearchTranscriptsRequest, context: Context
    ) -> pb.SearchTranscriptsResponse:
        return await search.search_transcripts(self._dependencies, request.owner, request)
