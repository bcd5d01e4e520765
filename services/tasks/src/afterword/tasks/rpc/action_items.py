"""ActionItemService."""

from afterword.api.tasks.v1 import action_item_service_pb2 as pb
from afterword.api.tasks.v1.action_item_service_pb2_grpc import ActionItemServiceServicer
from afterword.common.rpc import Context
from afterword.tasks.app import action_items, task_lists, task_search
from afterword.tasks.app.action_items import TaskUpdate
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.domain.task import get_batch_entry_fields, get_update_fields


class ActionItemServicer(ActionItemServiceServicer):
    def __init__(self, dependencies: TaskDependencies) -> None:
        self._dependencies = dependencies

    async def ListActionItems(self, request: pb.ListActionItemsRequest, context: Context) -> pb.ListActionItemsResponse:
        page = await task_lists.list_action_items(self._dependencies, request.owner, request)
        return pb.ListActionItemsResponse(action_items=page.items, has_more=page.has_more)

    async def ListActionItemIds(
        self, request: pb.ListActionItemIdsRequest, context: Context
    ) -> pb.ListActionItemIdsResponse:
        task_ids = await task_lists.list_action_item_ids(self._dependencies, request.owner)
        return pb.ListActionItemIdsResponse(ids=task_ids)

    async def SearchActionItems(
        self, request: pb.SearchActionItemsRequest, context: Context
    ) -> pb.SearchActionItemsResponse:
        result = await task_search.search_action_items(self._dependencies, request.owner, request.query, request.limit)
        return pb.SearchActionItemsResponse(action_items=result.tasks, keyword_only=result.is_keyword_only)

    async def GetActionItem(self, request: pb.GetActionItemRequest, context: Context) -> pb.GetActionItemResponse:
        task = await action_items.get_action_item(self._dependencies, request.owner, request.action_item_id)
        return pb.GetActionItemResponse(action_item=task)

    async def CreateActionItem(
        self, request: pb.CreateActionItemRequest, context: Context
    ) -> pb.CreateActionItemResponse:
        task = await action_items.create_action_item(
            self._dependencies, request.owner, request.action_item, request.request_id
        )
        return pb.CreateActionItemResponse(action_item=task)

    async def BatchCreateActionItems(
        self, request: pb.BatchCreateActionItemsRequest, context: Context
    ) -> pb.BatchCreateActionItemsResponse:
        tasks = await action_items.create_action_items(self._dependencies, request.owner, request.action_items)
        return pb.BatchCreateActionItemsResponse(action_items=tasks, created_count=len(tasks))

    async def UpdateActionItem(
        self, request: pb.UpdateActionItemRequest, context: Context
    ) -> pb.UpdateActionItemResponse:
        fields = get_update_fields(request.action_item, request.update_mask.paths)
        task = await action_items.update_action_item(self._dependencies, request.owner, request.action_item_id, fields)
        return pb.UpdateActionItemResponse(action_item=task)

    async def CompleteActionItem(
        self, request: pb.CompleteActionItemRequest, context: Context
    ) -> pb.CompleteActionItemResponse:
        fields = {"completed": request.completed}
        task = await action_items.update_action_item(self._dependencies, request.owner, request.action_item_id, fields)
        return pb.CompleteActionItemResponse(action_item=task)

    async def ArrangeActionItems(
        self, request: pb.ArrangeActionItemsRequest, context: Context
    ) -> pb.ArrangeActionItemsResponse:
        updates = [TaskUpdate(item.id, get_batch_entry_fields(item)) for item in request.items]
        outcome = await action_items.update_action_items(self._dependencies, request.owner, updates)
        return pb.ArrangeActionItemsResponse(outcome=outcome)

    async def DeleteActionItem(
        self, request: pb.DeleteActionItemRequest, context: Context
    ) -> pb.DeleteActionItemResponse:
        await action_items.delete_action_item(self._dependencies, request.owner, request.action_item_id)
        return pb.DeleteActionItemResponse()

    async def BatchDeleteActionItems(
        self, request: pb.BatchDeleteActionItemsRequest, context: Context
    ) -> pb.BatchDeleteActionItemsResponse:
        await action_items.delete_action_items(self._dependencies, request.owner, request.ids)
        return pb.BatchDeleteActionItemsResponse(deleted_count=len(request.ids), deleted_ids=request.ids)

    async def ListPendingSync(self, request: pb.ListPendingSyncRequest, context: Context) -> pb.ListPendingSyncResponse:
        lists = await task_lists.list_pending_sync(self._dependencies, request.owner)
        return pb.ListPendingSyncResponse(pending_export=lists.pending_export, synced_items=lists.synced)

    async def SyncActionItems(self, request: pb.SyncActionItemsRequest, context: Context) -> pb.SyncActionItemsResponse:
        updates = [TaskUpdate(item.id, get_batch_entry_fields(item)) for item in request.items]
        non_empty_updates = [update for update in updates if update.fields]
        outcome = await action_items.update_action_items(self._dependencies, request.owner, non_empty_updates)
        return pb.SyncActionItemsResponse(outcome=outcome)
