"""Planning's calls to the memory, conversations and privacy services."""

from collections.abc import Awaitable
from datetime import tzinfo
from zoneinfo import ZoneInfo

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1 import search_service_pb2_grpc as conversation_search_grpc
from afterword.api.conversations.v1.search_service_pb2 import SearchConversationsRequest
from afterword.api.conversations.v1.source_service_pb2 import GetSourceRequest, Source
from afterword.api.conversations.v1.source_service_pb2_grpc import SourceServiceStub
from afterword.api.memory.v1 import search_service_pb2_grpc as memory_search_grpc
from afterword.api.memory.v1.memory_service_pb2 import GetMemoryRequest, ListMemoriesRequest
from afterword.api.memory.v1.memory_service_pb2_grpc import MemoryServiceStub
from afterword.api.memory.v1.recurrence_service_pb2 import GetRecurrenceSignalRequest, RecurrenceSignal
from afterword.api.memory.v1.recurrence_service_pb2_grpc import RecurrenceServiceStub
from afterword.api.memory.v1.search_service_pb2 import SearchMemoriesRequest
from afterword.api.privacy.v1.preferences_service_pb2 import GetPreferencesRequest, Preferences
from afterword.api.privacy.v1.preferences_service_pb2_grpc import PreferencesServiceStub
from afterword.common.errors import AccountClosedError, AfterwordError
from afterword.common.rpc.client import ChannelPool

RPC_TIMEOUT_SECONDS = 5
MAX_RECENT_MEMORIES = 20
MAX_MEMORY_HITS = 10
MAX_CONVERSATION_HITS = 5


class ServiceClients:
    """Unless its docstring says that it raises, a method returns an empty result when its call fails."""

    def __init__(self, channels: ChannelPool) -> None:
        memory_channel = channels.get_channel("memory")
        conversations_channel = channels.get_channel("conversations")
        self._memories = MemoryServiceStub(memory_channel)
        self._memory_search = memory_search_grpc.SearchServiceStub(memory_channel)
        self._recurrence = RecurrenceServiceStub(memory_channel)
        self._sources = SourceServiceStub(conversations_channel)
        self._conversation_search = conversation_search_grpc.SearchServiceStub(conversations_channel)
        self._preferences = PreferencesServiceStub(channels.get_channel("privacy"))

    async def get_preferences(self, owner: Owner) -> Preferences:
        """Raises UnavailableError if the privacy service is unreachable."""
        request = GetPreferencesRequest(owner=owner)
        return (await self._preferences.GetPreferences(request, timeout=RPC_TIMEOUT_SECONDS)).preferences

    async def get_source(self, owner: Owner, conversation_id: str, *, include_extraction: bool = False) -> Source:
        """Raises UnavailableError if the conversations service is unreachable."""
        request = GetSourceRequest(
            owner=owner, conversation_id=conversation_id, without_extraction=not include_extraction
        )
        return (await self._sources.GetSource(request, timeout=RPC_TIMEOUT_SECONDS)).source

    async def get_recurrence_signal(self, owner: Owner, signal_id: str) -> RecurrenceSignal | None:
        """Raises UnavailableError if the memory service is unreachable."""
        request = GetRecurrenceSignalRequest(owner=owner, signal_id=signal_id)
        response = await self._recurrence.GetRecurrenceSignal(request)
        return response.signal if response.HasField("signal") else None

    async def get_time_zone(self, owner: Owner) -> tzinfo | None:
        preferences = await suppress_failure(self.get_preferences(owner))
        return ZoneInfo(preferences.time_zone) if preferences else None

    async def list_recent_memories(self, owner: Owner) -> list[str]:
        """The content of the newest unlocked memories."""
        request = ListMemoriesRequest(owner=owner, limit=MAX_RECENT_MEMORIES, include_locked=False)
        response = await suppress_failure(self._memories.ListMemories(request, timeout=RPC_TIMEOUT_SECONDS))
        return [memory.content for memory in response.memories] if response else []

    async def search_memories(self, owner: Owner, query: str) -> list[str]:
        """The content of the unlocked memories that match `query`."""
        request = SearchMemoriesRequest(owner=owner, query=query, limit=MAX_MEMORY_HITS)
        response = await suppress_failure(self._memory_search.SearchMemories(request, timeout=RPC_TIMEOUT_SECONDS))
        return [hit.memory.content for hit in response.hits if not hit.memory.is_locked] if response else []

    async def search_conversations(self, owner: Owner, query: str) -> list[str]:
        """The overviews of the unlocked conversations that match `query`."""
        request = SearchConversationsRequest(
            owner=owner, query=query, limit=MAX_CONVERSATION_HITS, without_transcript=True
        )
        response = await suppress_failure(
            self._conversation_search.SearchConversations(request, timeout=RPC_TIMEOUT_SECONDS)
        )
        conversations = [hit.conversation for hit in response.hits] if response else []
        return [conversation.structured.overview for conversation in conversations if not conversation.is_locked]

    async def can_read_memory(self, owner: Owner, memory_id: str) -> bool:
        """Whether the memory exists, is unlocked, and has not been rejected in review."""
        request = GetMemoryRequest(owner=owner, memory_id=memory_id)
        response = await suppress_failure(self._memories.GetMemory(request, timeout=RPC_TIMEOUT_SECONDS))
        if response is None:
            return False
        is_rejected = response.memory.HasField("user_review") and not response.memory.user_review
        return not response.memory.is_locked and not is_rejected


async def suppress_failure[T](call: Awaitable[T]) -> T | None:
    """Await `call`. Returns None if it raises any AfterwordError except AccountClosedError."""
    try:
        return await call
    except AccountClosedError:
        raise
    except AfterwordError:
        return None
