"""Serves ProtectionService."""

from collections.abc import AsyncIterator

from afterword.api.common.v1 import protection_service_pb2 as pb
from afterword.api.common.v1.protection_service_pb2_grpc import ProtectionServiceServicer
from afterword.common.rpc import Context
from afterword.memory.app import protection
from afterword.memory.app.dependencies import MemoryDependencies


class ProtectionServicer(ProtectionServiceServicer):
    def __init__(self, dependencies: MemoryDependencies) -> None:
        self._dependencies = dependencies

    async def ListUnprotected(
        self, request: pb.ListUnprotectedRequest, context: Context
    ) -> AsyncIterator[pb.ListUnprotectedResponse]:
        async for memory_ids in protection.iterate_unprotected_ids(self._dependencies, request.owner):
            yield pb.ListUnprotectedResponse(ids=memory_ids)

    async def ProtectRecord(self, request: pb.ProtectRecordRequest, context: Context) -> pb.ProtectRecordResponse:
        await protection.protect_memory(self._dependencies, request.owner, request.id)
        return pb.ProtectRecordResponse()
