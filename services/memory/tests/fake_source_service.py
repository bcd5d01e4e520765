"""A fake of the conversations service, served over gRPC, that returns the extractions that a test supplies."""

from afterword.api.common.v1.derived_data_service_pb2 import SyncSourceRequest
from afterword.api.common.v1.derived_data_service_pb2_grpc import DerivedDataServiceStub
from afterword.api.conversations.v1 import source_service_pb2 as pb
from afterword.api.conversations.v1.source_service_pb2_grpc import SourceServiceServicer
from afterword.common.service import Service


class FakeSourceService(SourceServiceServicer):
    def __init__(self, cluster):
        self._cluster = cluster
        self._sources = {}
        self._revision = 0

    @classmethod
    async def replace_conversations(cls, cluster):
        """Stop the conversations service of `cluster`, and serve a fake on its port."""
        await cluster.stop("conversations")
        fake = cls(cluster)
        service = Service("conversations", cluster.env, cluster.backend, cluster.now)
        service.add_servicer(fake)
        cluster.resources.push_async_callback(service.stop)
        await service.start(int(cluster.env["AFTERWORD_CONVERSATIONS_ADDR"].rpartition(":")[2]))
        return fake

    async def sync_source(self, user, conversation_id, *facts, state=pb.SOURCE_STATE_LIVE, **fields):
        """Publish a new revision of the conversation, and wait until the memory service has applied it."""
        self._revision += 1
        extraction = {"facts": facts} if state == pb.SOURCE_STATE_LIVE else None
        self._sources[conversation_id] = pb.Source(
            conversation_id=conversation_id, revision=self._revision, state=state, **{"extraction": extraction} | fields
        )
        request = SyncSourceRequest(owner=user.owner, conversation_id=conversation_id)
        await self._cluster.create_stub(DerivedDataServiceStub, "memory").SyncSource(request)
        await self._cluster.wait_until_idle()

    async def retract_source(self, user, conversation_id):
        await self.sync_source(user, conversation_id, state=pb.SOURCE_STATE_RETRACTED)

    async def GetSource(self, request, context):
        return pb.GetSourceResponse(source=self._sources.get(request.conversation_id))

    async def ClaimCitations(self, request, context):
        moves = [{"old": citation, "segment_ids": citation.segment_ids} for citation in request.citations]
        return pb.ClaimCitationsResponse(moves=moves)

    async def ExtractText(self, request, context):
        return pb.ExtractTextResponse()
