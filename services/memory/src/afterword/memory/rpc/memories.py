"""Serves MemoryService."""

from afterword.api.memory.v1 import memory_service_pb2 as pb
from afterword.api.memory.v1.memory_service_pb2_grpc import MemoryServiceServicer
from afterword.common.rpc import Context
from afterword.memory.app import deletion, edits, intake, queries
from afterword.memory.app.dependencies import MemoryDependencies


class MemoryServicer(MemoryServiceServicer):
    def __init__(self, dependencies: MemoryDependencies) -> None:
        self._dependencies = dependencies

    async def ListMemories(self, request: pb.ListMemoriesRequest, context: Context) -> pb.ListMemoriesResponse:
        page = await queries.list_memories(self._dependencies, request.owner, request)
        return pb.ListMemoriesResponse(memories=page.memories, next_cursor=page.next_cursor)

    async def GetMemory(self, request: pb.GetMemoryRequest, context: Context) -> pb.GetMemoryResponse:
        memory = await queries.get_memory(self._dependencies, request.owner, request.memory_id)
        return pb.GetMemoryResponse(memory=memory)

    async def GetMemoryHistory(
        self, request: pb.GetMemoryHistoryRequest, context: Context
    ) -> pb.GetMemoryHistoryResponse:
        return await queries.get_history(self._dependencies, request.owner, request.memory_id)

    async def CreateMemories(self, request: pb.CreateMemoriesRequest, context: Context) -> pb.CreateMemoriesResponse:
        result = await intake.create_memories(self._dependencies, request.owner, request)
        return pb.CreateMemoriesResponse(memories=result.stored, ignored=result.ignored)

    async def CaptureText(self, request: pb.CaptureTextRequest, context: Context) -> pb.CaptureTextResponse:
        memories = await intake.capture_text(self._dependencies, request.owner, request)
        return pb.CaptureTextResponse(memories=memories)

    async def UpdateMemory(self, request: pb.UpdateMemoryRequest, context: Context) -> pb.UpdateMemoryResponse:
        memory = await edits.update_memory(self._dependencies, request.owner, request)
        return pb.UpdateMemoryResponse(memory=memory)

    async def DeleteMemories(self, request: pb.DeleteMemoriesRequest, context: Context) -> pb.DeleteMemoriesResponse:
        await deletion.delete_memories(self._dependencies, request.owner, request.memory_ids)
        return pb.DeleteMemoriesResponse()

    async def DeleteAllMemories(
        self, request: pb.DeleteAllMemoriesRequest, context: Context
    ) -> pb.DeleteAllMemoriesResponse:
        await deletion.delete_all_memories(self._dependencies, request.owner, spare_archive=request.spare_archive)
        return pb.DeleteAllMemoriesResponse()
