"""AdoptionService."""

from afterword.api.conversations.v1 import adoption_service_pb2 as pb
from afterword.api.conversations.v1.adoption_service_pb2_grpc import AdoptionServiceServicer
from afterword.common.rpc import Context
from afterword.conversations.app import adoption
from afterword.conversations.app.dependencies import ConversationDependencies


class AdoptionServicer(AdoptionServiceServicer):
    def __init__(self, dependencies: ConversationDependencies) -> None:
        self._dependencies = dependencies

    async def AdoptConversation(
        self, request: pb.AdoptConversationRequest, context: Context
    ) -> pb.AdoptConversationResponse:
        state = await adoption.request_adoption(self._dependencies, request.owner, request.conversation_id)
        return pb.AdoptConversationResponse(state=state)
