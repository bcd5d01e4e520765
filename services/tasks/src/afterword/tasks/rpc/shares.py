"""TaskShareService."""

from afterword.api.tasks.v1 import task_share_service_pb2 as pb
from afterword.api.tasks.v1.task_share_service_pb2_grpc import TaskShareServiceServicer
from afterword.common.rpc import Context
from afterword.tasks.app import shares
from afterword.tasks.app.dependencies import TaskDependencies


class TaskShareServicer(TaskShareServiceServicer):
    def __init__(self, dependencies: TaskDependencies) -> None:
        self._dependencies = dependencies

    async def ShareTasks(self, request: pb.ShareTasksRequest, context: Context) -> pb.ShareTasksResponse:
        link = await shares.create_share(self._dependencies, request.owner, request.task_ids, request.url_prefix)
        return pb.ShareTasksResponse(url=link.url, token=link.token)

    async def PreviewShare(self, request: pb.PreviewShareRequest, context: Context) -> pb.PreviewShareResponse:
        preview = await shares.preview_share(self._dependencies, request.token)
        response = pb.PreviewShareResponse(sender_name=preview.sender_name, count=len(preview.tasks))
        for task in preview.tasks:
            response.tasks.add(description=task.description, due_at=task.due_at if task.HasField("due_at") else None)
        return response

    async def AcceptShare(self, request: pb.AcceptShareRequest, context: Context) -> pb.AcceptShareResponse:
        task_ids = await shares.accept_share(self._dependencies, request.owner, request.token)
        return pb.AcceptShareResponse(created=task_ids, count=len(task_ids))
