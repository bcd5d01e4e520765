"""Calls that keep a conversation's action items consistent with the tasks service."""

from collections.abc import Sequence

import grpc

from afterword.api.common.v1.derived_data_service_pb2 import SyncSourceRequest
from afterword.api.common.v1.derived_data_service_pb2_grpc import DerivedDataServiceStub
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.tasks.v1 import conversation_task_service_pb2 as pb
from afterword.api.tasks.v1.conversation_task_service_pb2_grpc import ConversationTaskServiceStub
from afterword.conversations.domain.aggregate import ConversationAggregate

TaskChange = pb.UpdateConversationTasksRequest.Change


class TaskClient:
    """Every method raises UnavailableError if the tasks service is unavailable."""

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._stub = ConversationTaskServiceStub(channel)
        self._sync_stub = DerivedDataServiceStub(channel)

    async def update_tasks(self, owner: Owner, conversation_id: str, changes: Sequence[TaskChange]) -> None:
        if changes:
            await self._sync_source(owner, conversation_id)
            request = pb.UpdateConversationTasksRequest(owner=owner, conversation_id=conversation_id, changes=changes)
            await self._stub.UpdateConversationTasks(request)

    async def delete_tasks(self, owner: Owner, conversation_id: str, description: str | None) -> int:
        """Delete the conversation's tasks with `description`, or all of them if it is None. Returns the count."""
        await self._sync_source(owner, conversation_id)
        request = pb.DeleteConversationTasksRequest(
            owner=owner, conversation_id=conversation_id, description=description
        )
        response = await self._stub.DeleteConversationTasks(request)
        return response.deleted_count

    async def find_deleted_entries(self, owner: Owner, aggregate: ConversationAggregate) -> set[int]:
        """The indexes in `structured.action_items` of the entries whose tasks the owner deleted."""
        entries = aggregate.conversation.structured.action_items
        if not entries:
            return set()
        request = pb.FindDeletedEntriesRequest(owner=owner, conversation_ids=[aggregate.id, *aggregate.ancestor_ids])
        for entry in entries:
            request.entries.add(item_id=entry.item_id, description=entry.description)
        response = await self._stub.FindDeletedEntries(request)
        return set(response.indexes)

    async def _sync_source(self, owner: Owner, conversation_id: str) -> None:
        """A change by description would miss a task that is not yet captured, or not yet moved by a merge."""
        await self._sync_stub.SyncSource(SyncSourceRequest(owner=owner, conversation_id=conversation_id))
