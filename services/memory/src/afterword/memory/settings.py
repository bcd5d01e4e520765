"""The memory service's settings."""

from typing import Literal

from pydantic import Field, PositiveInt

from afterword.common.settings import CacheSettings

LIST_CACHE_FRACTION = 1
FULL_SEARCH_INDEX_FRACTION = 1 / 2
THIRD_PARTY_SEARCH_INDEX_FRACTION = 1 / 8
"""For each of the two third-party access levels."""
EVIDENCE_INDEX_FRACTION = 1 / 8
SEARCH_INDEX_TTL_FACTOR = 12
"""A search index costs far more to load than a page, so its TTL is this multiple of AFTERWORD_CACHE_SECONDS."""
MAX_RECENT_VECTORS = 2000
RECENT_VECTOR_TTL_SECONDS = 60


class MemorySettings(CacheSettings):
    cache_megabytes: PositiveInt = Field(256, alias="AFTERWORD_MEMORY_CACHE_MEGABYTES")
    """The size limit of the list cache. Search and evidence indexes may use 7/8 of this in addition."""
    memory_writes: Literal["on", "paused"] = "on"
    """`paused` rejects every write to memories, for all accounts. Reads and deletes still work."""
    memory_settle_seconds: float = Field(2, ge=0)
    """The delay between a write and its maintenance."""
    memory_import_guard: Literal["count", "enforce"] = "count"
    """`enforce` rejects imported items that are sent as memories, with 409."""
    pinecone_embeddings_url: str = Field("", pattern=r"^https?://")
    """An OpenAI-compatible base URL. When set, search queries are embedded there and sent to Pinecone too."""
    pinecone_embeddings_model: str = "text-embedding-3-large"
    """The model that produced Omi's vectors."""
    pinecone_embeddings_api_key: str = Field("unused", repr=False)
    """The API key for that model."""
