"""Serves MaintenanceService."""

from afterword.api.memory.v1 import maintenance_service_pb2 as pb
from afterword.api.memory.v1.maintenance_service_pb2_grpc import MaintenanceServiceServicer
from afterword.common.rpc import Context
from afterword.memory.app import maintenance
from afterword.memory.app.dependencies import MemoryDependencies


class MaintenanceServicer(MaintenanceServiceServicer):
    def __init__(self, dependencies: MemoryDependencies) -> None:
        self._dependencies = dependencies

    async def MaintainMemories(
        self, request: pb.MaintainMemoriesRequest, context: Context
    ) -> pb.MaintainMemoriesResponse:
        outcomes = await maintenance.run_full_maintenance(self._dependencies, request.owner)
        return pb.MaintainMemoriesResponse(outcomes={outcome.value: count for outcome, count in outcomes.items()})

    async def RepairMemories(self, request: pb.RepairMemoriesRequest, context: Context) -> pb.RepairMemoriesResponse:
        return await maintenance.repair_memories(
            self._dependencies, request.owner, request.limit, dry_run=request.dry_run
        )
