"""EditingService."""

from afterword.api.conversations.v1 import editing_service_pb2 as pb
from afterword.api.conversations.v1.editing_service_pb2_grpc import EditingServiceServicer
from afterword.common.rpc import Context
from afterword.conversations.app import deletion, edits, segment_correction
from afterword.conversations.app.dependencies import ConversationDependencies


class EditingServicer(EditingServiceServicer):
    def __init__(self, dependencies: ConversationDependencies) -> None:
        self._dependencies = dependencies

    async def UpdateConversation(
        self, request: pb.UpdateConversationRequest, context: Context
    ) -> pb.UpdateConversationResponse:
        conversation = await edits.update_details(self._dependencies, request.owner, request)
        return pb.UpdateConversationResponse(conversation=conversation)

    async def SetVisibility(self, request: pb.SetVisibilityRequest, context: Context) -> pb.SetVisibilityResponse:
        await edits.set_visibility(self._dependencies, request.owner, request)
        return pb.SetVisibilityResponse()

    async def SetLock(self, request: pb.SetLockRequest, context: Context) -> pb.SetLockResponse:
        await edits.set_lock(self._dependencies, request.owner, request)
        return pb.SetLockResponse()

    async def UpdateSummary(self, request: pb.UpdateSummaryRequest, context: Context) -> pb.UpdateSummaryResponse:
        await edits.update_summary(self._dependencies, request.owner, request)
        return pb.UpdateSummaryResponse()

    async def UpdateSegmentText(
        self, request: pb.UpdateSegmentTextRequest, context: Context
    ) -> pb.UpdateSegmentTextResponse:
        await segment_correction.correct_segment(self._dependencies, request.owner, request)
        return pb.UpdateSegmentTextResponse()

    async def AssignSegments(self, request: pb.AssignSegmentsRequest, context: Context) -> pb.AssignSegmentsResponse:
        conversation = await edits.assign_segments(self._dependencies, request.owner, request)
        return pb.AssignSegmentsResponse(conversation=conversation)

    async def SetEventsCreated(
        self, request: pb.SetEventsCreatedRequest, context: Context
    ) -> pb.SetEventsCreatedResponse:
        await edits.set_events_created(self._dependencies, request.owner, request)
        return pb.SetEventsCreatedResponse()

    async def SetActionItemsCompleted(
        self, request: pb.SetActionItemsCompletedRequest, context: Context
    ) -> pb.SetActionItemsCompletedResponse:
        await edits.set_action_items_completed(self._dependencies, request.owner, request)
        return pb.SetActionItemsCompletedResponse()

    async def RenameActionItem(
        self, request: pb.RenameActionItemRequest, context: Context
    ) -> pb.RenameActionItemResponse:
        await edits.rename_action_item(self._dependencies, request.owner, request)
        return pb.RenameActionItemResponse()

    async def DeleteActionItems(
        self, request: pb.DeleteActionItemsRequest, context: Context
    ) -> pb.DeleteActionItemsResponse:
        deleted_count = await edits.delete_action_items(self._dependencies, request.owner, request)
        return pb.DeleteActionItemsResponse(deleted_count=deleted_count)

    async def ReprocessConversation(
        self, request: pb.ReprocessConversationRequest, context: Context
    ) -> pb.ReprocessConversationResponse:
        conversation = await edits.reprocess_conversation(self._dependencies, request.owner, request)
        return pb.ReprocessConversationResponse(conversation=conversation)

    async def DeleteConversation(
        self, request: pb.DeleteConversationRequest, context: Context
    ) -> pb.DeleteConversationResponse:
        await deletion.delete_conversation(
            self._dependencies, request.owner, request.conversation_id, cascade=request.cascade
        )
        return pb.DeleteConversationResponse()
