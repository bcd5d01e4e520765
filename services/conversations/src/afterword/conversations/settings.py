"""The settings of the conversations service."""

from pydantic import Field

from afterword.common.settings import CacheSettings


class ConversationSettings(CacheSettings):
    cache_megabytes: int = Field(768, gt=0, alias="AFTERWORD_CONVERSATION_CACHE_MEGABYTES")
    """The total size limit of the caches: three quarters for search indexes, and one quarter for lists."""
