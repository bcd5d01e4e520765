"""ConversationTaskService."""

from afterword.api.tasks.v1 import conversation_task_service_pb2 as pb
from afterword.api.tasks.v1.conversation_task_service_pb2_grpc import ConversationTaskServiceServicer
from afterword.common.rpc import Context
from afterword.tasks.app import conversation_tasks
from afterword.tasks.app.dependencies import TaskDependencies


class ConversationTaskServicer(ConversationTaskServiceServicer):
    def __init__(self, dependencies: TaskDependencies) -> None:
        self._dependencies = dependencies

    async def ListConversationTasks(
        self, request: pb.ListConversationTasksRequest, context: Context
    ) -> pb.ListConversationTasksResponse:
        tasks = await conversation_tasks.list_conversation_tasks(
            self._dependencies, request.owner, request.conversation_id
        )
        return pb.ListConversationTasksResponse(action_items=tasks, conversation_id=request.conversation_id)

    async def CountConversationTasks(
        self, request: pb.CountConversationTasksRequest, context: Context
    ) -> pb.CountConversationTasksResponse:
        tasks = await conversation_tasks.list_conversation_tasks(
            self._dependencies, request.owner, request.conversation_id
        )
        completed_count = sum(task.completed for task in tasks)
        return pb.CountConversationTasksResponse(
            total=len(tasks), completed=completed_count, incomplete=len(tasks) - completed_count
        )

    async def UpdateConversationTasks(
        self, request: pb.UpdateConversationTasksRequest, context: Context
    ) -> pb.UpdateConversationTasksResponse:
        updated_count = await conversation_tasks.update_conversation_tasks(
            self._dependencies, request.owner, request.conversation_id, request.changes
        )
        return pb.UpdateConversationTasksResponse(updated_count=updated_count)

    async def DeleteConversationTasks(
        self, request: pb.DeleteConversationTasksRequest, context: Context
    ) -> pb.DeleteConversationTasksResponse:
        description = request.description if request.HasField("description") else None
        deleted_count = await conversation_tasks.delete_conversation_tasks(
            self._dependencies, request.owner, request.conversation_id, description
        )
        return pb.DeleteConversationTasksResponse(deleted_count=deleted_count)

    async def FindDeletedEntries(
        self, request: pb.FindDeletedEntriesRequest, context: Context
    ) -> pb.FindDeletedEntriesResponse:
        indexes = await conversation_tasks.find_deleted_entries(self._dependencies, request.owner, request)
        return pb.FindDeletedEntriesResponse(indexes=indexes)
