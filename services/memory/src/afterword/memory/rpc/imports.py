"""Serves ImportService."""

from afterword.api.memory.v1 import import_service_pb2 as pb
from afterword.api.memory.v1.import_service_pb2_grpc import ImportServiceServicer
from afterword.common.rpc import Context
from afterword.memory.app import extraction, imports
from afterword.memory.app.dependencies import MemoryDependencies


class ImportServicer(ImportServiceServicer):
    def __init__(self, dependencies: MemoryDependencies) -> None:
        self._dependencies = dependencies

    async def ImportArtifacts(self, request: pb.ImportArtifactsRequest, context: Context) -> pb.ImportArtifactsResponse:
        return await imports.import_artifacts(self._dependencies, request.owner, request)

    async def ExtractMemories(self, request: pb.ExtractMemoriesRequest, context: Context) -> pb.ExtractMemoriesResponse:
        result = await extraction.extract_memories(self._dependencies, request.owner, request)
        return pb.ExtractMemoriesResponse(memories=result.contents, profile=result.profile)
