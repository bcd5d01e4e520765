"""Connects conversation sync to a Service. Only a service's `main.py` imports this module."""

from afterword.api.common.v1.derived_data_service_pb2 import SyncSourceRequest, SyncSourceResponse
from afterword.api.common.v1.derived_data_service_pb2_grpc import DerivedDataServiceServicer
from afterword.api.conversations.v1.events_pb2 import ConversationDeleted, ConversationProcessed, ConversationsReplaced
from afterword.api.conversations.v1.source_service_pb2_grpc import SourceServiceStub
from afterword.common.rpc import Context
from afterword.common.service import Service
from afterword.sync.conversation_sync import ConversationSync, SourceSyncTarget, get_marks_collection


class DerivedDataServicer(DerivedDataServiceServicer):
    def __init__(self, sync: ConversationSync) -> None:
        self._sync = sync

    async def SyncSource(self, request: SyncSourceRequest, context: Context) -> SyncSourceResponse:
        await self._sync.sync_on_request(request.owner, request.conversation_id)
        return SyncSourceResponse()


def register_conversation_sync(service: Service, target: SourceSyncTarget) -> None:
    """Subscribe `target` to the conversation events, and serve DerivedDataService."""
    sync = ConversationSync(
        accounts=service.accounts,
        sources=SourceServiceStub(service.channels.get_channel("conversations")),
        marks_collection=get_marks_collection(service.name),
        target=target,
    )
    service.events.register_handler(ConversationProcessed, sync.handle_conversation_changed)
    service.events.register_handler(ConversationDeleted, sync.handle_conversation_changed)
    service.events.register_handler(ConversationsReplaced, sync.handle_conversations_replaced)
    service.add_servicer(DerivedDataServicer(sync))
