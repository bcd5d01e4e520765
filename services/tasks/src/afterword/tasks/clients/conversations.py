"""Reads a conversation's state and transcript from the conversations service."""

import grpc

from afterword.api.common.v1.anchor_pb2 import SourceSegment
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.source_service_pb2 import GetSourceRequest, Source
from afterword.api.conversations.v1.source_service_pb2_grpc import SourceServiceStub
from afterword.common.errors import UnavailableError

LOCK_CHECK_TIMEOUT_SECONDS = 5


class ConversationClient:
    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._stub = SourceServiceStub(channel)

    async def get_source(self, owner: Owner, conversation_id: str, timeout: float | None = None) -> Source:
        """Return the conversation's state and lock, without its extraction."""
        request = GetSourceRequest(owner=owner, conversation_id=conversation_id, without_extraction=True)
        response = await self._stub.GetSource(request, timeout=timeout)
        return response.source

    async def list_segments(self, owner: Owner, conversation_id: str) -> list[SourceSegment]:
        """Return every segment, or an empty list if the conversation is not live."""
        request = GetSourceRequest(
            owner=owner, conversation_id=conversation_id, without_extraction=True, all_segments=True
        )
        response = await self._stub.GetSource(request)
        return list(response.source.segments)

    async def is_known_locked(self, owner: Owner, conversation_id: str) -> bool:
        """False if the conversations service is unavailable, so that Candidates can still be accepted."""
        try:
            source = await self.get_source(owner, conversation_id, LOCK_CHECK_TIMEOUT_SECONDS)
        except UnavailableError:
            return False
        return source.is_locked
