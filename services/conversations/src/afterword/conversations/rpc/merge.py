"""MergeService."""

from afterword.api.conversations.v1 import merge_service_pb2 as pb
from afterword.api.conversations.v1.merge_service_pb2_grpc import MergeServiceServicer
from afterword.common.rpc import Context
from afterword.conversations.app import merge_suggestions, replacement_admission
from afterword.conversations.app.dependencies import ConversationDependencies


class MergeServicer(MergeServiceServicer):
    def __init__(self, dependencies: ConversationDependencies) -> None:
        self._dependencies = dependencies

    async def MergeConversations(
        self, request: pb.MergeConversationsRequest, context: Context
    ) -> pb.MergeConversationsResponse:
        plan, warning = await replacement_admission.start_merge(self._dependencies, request.owner, request)
        return pb.MergeConversationsResponse(
            status="merging",
            message="Merge started",
            warning=warning,
            conversation_ids=plan.source_ids,
            result_ids=plan.result_ids,
        )

    async def SplitConversation(
        self, request: pb.SplitConversationRequest, context: Context
    ) -> pb.SplitConversationResponse:
        plan = await replacement_admission.start_split(self._dependencies, request.owner, request)
        return pb.SplitConversationResponse(
            status="merging", message="Split started", conversation_ids=plan.source_ids, result_ids=plan.result_ids
        )

    async def SuggestMerges(self, request: pb.SuggestMergesRequest, context: Context) -> pb.SuggestMergesResponse:
        suggestions = await merge_suggestions.suggest_merges(self._dependencies, request.owner, request.limit)
        return pb.SuggestMergesResponse(suggestions=suggestions)
