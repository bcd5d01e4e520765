"""StagedTaskService."""

from afterword.api.tasks.v1 import staged_task_service_pb2 as pb
from afterword.api.tasks.v1.staged_task_service_pb2_grpc import StagedTaskServiceServicer
from afterword.common.rpc import Context
from afterword.tasks.app import staged_tasks
from afterword.tasks.app.dependencies import TaskDependencies


class StagedTaskServicer(StagedTaskServiceServicer):
    def __init__(self, dependencies: TaskDependencies) -> None:
        self._dependencies = dependencies

    async def ListStagedTasks(self, request: pb.ListStagedTasksRequest, context: Context) -> pb.ListStagedTasksResponse:
        page = await staged_tasks.list_staged_tasks(self._dependencies, request.owner, request.offset, request.limit)
        return pb.ListStagedTasksResponse(items=page.items, has_more=page.has_more)

    async def CreateStagedTask(
        self, request: pb.CreateStagedTaskRequest, context: Context
    ) -> pb.CreateStagedTaskResponse:
        task = await staged_tasks.create_staged_task(self._dependencies, request.owner, request)
        return pb.CreateStagedTaskResponse(staged_task=task)

    async def DeleteStagedTask(
        self, request: pb.DeleteStagedTaskRequest, context: Context
    ) -> pb.DeleteStagedTaskResponse:
        await staged_tasks.delete_staged_task(self._dependencies, request.owner, request.task_id)
        return pb.DeleteStagedTaskResponse()

    async def ClearStagedTasks(
        self, request: pb.ClearStagedTasksRequest, context: Context
    ) -> pb.ClearStagedTasksResponse:
        deleted_count = await staged_tasks.clear_staged_tasks(self._dependencies, request.owner)
        return pb.ClearStagedTasksResponse(deleted_count=deleted_count)

    async def PromoteStagedTask(
        self, request: pb.PromoteStagedTaskRequest, context: Context
    ) -> pb.PromoteStagedTaskResponse:
        staged_id = request.task_id if request.HasField("task_id") else None
        promotion = await staged_tasks.promote_staged_task(self._dependencies, request.owner, staged_id)
        if promotion is None:
            return pb.PromoteStagedTaskResponse(promoted=False)
        return pb.PromoteStagedTaskResponse(
            promoted=True, candidate_id=promotion.candidate_id, task_id=promotion.task_id, task=promotion.task
        )

    async def ScoreStagedTasks(
        self, request: pb.ScoreStagedTasksRequest, context: Context
    ) -> pb.ScoreStagedTasksResponse:
        await staged_tasks.score_staged_tasks(self._dependencies, request.owner, request.scores)
        return pb.ScoreStagedTasksResponse()

    async def CountStagedRows(self, request: pb.CountStagedRowsRequest, context: Context) -> pb.CountStagedRowsResponse:
        scan = await staged_tasks.scan_staged_rows(self._dependencies, request.owner, request.after_id, request.limit)
        last_id = scan.row_ids[-1] if scan.row_ids else request.after_id
        return pb.CountStagedRowsResponse(
            account_generation=scan.generation, scanned=len(scan.row_ids), checkpoint=last_id or None
        )
