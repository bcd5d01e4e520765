"""SourceService, which memory and tasks call to sync with a conversation."""

from afterword.api.conversations.v1 import source_service_pb2 as pb
from afterword.api.conversations.v1.source_service_pb2_grpc import SourceServiceServicer
from afterword.common.rpc import Context
from afterword.conversations.app import processing, sources
from afterword.conversations.app.dependencies import ConversationDependencies


class SourceServicer(SourceServiceServicer):
    def __init__(self, dependencies: ConversationDependencies) -> None:
        self._dependencies = dependencies

    async def GetSource(self, request: pb.GetSourceRequest, context: Context) -> pb.GetSourceResponse:
        return pb.GetSourceResponse(source=await sources.get_source(self._dependencies, request.owner, request))

    async def ClaimCitations(self, request: pb.ClaimCitationsRequest, context: Context) -> pb.ClaimCitationsResponse:
        moves = await sources.claim_citations(
            self._dependencies, request.owner, request.conversation_id, request.citations
        )
        return pb.ClaimCitationsResponse(moves=moves)

    async def ExtractText(self, request: pb.ExtractTextRequest, context: Context) -> pb.ExtractTextResponse:
        extraction = await processing.extract_text(self._dependencies, request.owner, request.text)
        return pb.ExtractTextResponse(extraction=extraction)
