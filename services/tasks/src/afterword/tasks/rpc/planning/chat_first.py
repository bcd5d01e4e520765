"""ChatFirstService: block validation, the intent poll and deferrals."""

from afterword.api.tasks.v1 import chat_first_service_pb2 as pb
from afterword.api.tasks.v1.chat_first_service_pb2_grpc import ChatFirstServiceServicer
from afterword.common.rpc import Context
from afterword.tasks.app.planning import chat_blocks, chat_first, deferrals
from afterword.tasks.app.planning.dependencies import PlanningDependencies


class ChatFirstServicer(ChatFirstServiceServicer):
    def __init__(self, dependencies: PlanningDependencies) -> None:
        self._dependencies = dependencies

    async def ValidateBlocks(self, request: pb.ValidateBlocksRequest, context: Context) -> pb.ValidateBlocksResponse:
        return await chat_blocks.validate_blocks(self._dependencies, request)

    async def MaterializePrompts(
        self, request: pb.MaterializePromptsRequest, context: Context
    ) -> pb.MaterializePromptsResponse:
        intents = await chat_first.materialize_prompts(self._dependencies, request)
        return pb.MaterializePromptsResponse(intents=intents)

    async def DeferQuestion(self, request: pb.DeferQuestionRequest, context: Context) -> pb.DeferQuestionResponse:
        deferral = await deferrals.defer_question(self._dependencies, request)
        return pb.DeferQuestionResponse(deferral=deferral)
