"""Serves RecurrenceService."""

from afterword.api.memory.v1 import recurrence_service_pb2 as pb
from afterword.api.memory.v1.recurrence_service_pb2_grpc import RecurrenceServiceServicer
from afterword.common.rpc import Context
from afterword.memory.app import queries
from afterword.memory.app.dependencies import MemoryDependencies


class RecurrenceServicer(RecurrenceServiceServicer):
    def __init__(self, dependencies: MemoryDependencies) -> None:
        self._dependencies = dependencies

    async def GetRecurrenceSignal(
        self, request: pb.GetRecurrenceSignalRequest, context: Context
    ) -> pb.GetRecurrenceSignalResponse:
        signal = await queries.get_recurrence_signal(self._dependencies, request.owner, request.signal_id)
        return pb.GetRecurrenceSignalResponse(signal=signal)
