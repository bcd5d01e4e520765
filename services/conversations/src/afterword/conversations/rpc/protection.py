"""ProtectionService, which privacy calls to encrypt historical data."""

from collections.abc import AsyncIterator

from afterword.api.common.v1 import protection_service_pb2 as pb
from afterword.api.common.v1.protection_service_pb2_grpc import ProtectionServiceServicer
from afterword.common.rpc import Context
from afterword.conversations.app import protection
from afterword.conversations.app.dependencies import ConversationDependencies


class ProtectionServicer(ProtectionServiceServicer):
    def __init__(self, dependencies: ConversationDependencies) -> None:
        self._dependencies = dependencies

    async def ListUnprotected(
        self, request: pb.ListUnprotectedRequest, context: Context
    ) -> AsyncIterator[pb.ListUnprotectedResponse]:
        async for ids in protection.list_unprotected_ids(
            self._dependencies, request.owner, exhaustive=request.exhaustive
        ):
            yield pb.ListUnprotectedResponse(ids=ids)

    async def ProtectRecord(self, request: pb.ProtectRecordRequest, context: Context) -> pb.ProtectRecordResponse:
        await protection.protect_conversation(
            self._dependencies, request.owner, request.id, audio_only=request.audio_only
        )
        return pb.ProtectRecordResponse()
