"""The settings of the tasks service."""

from pydantic import Field

from afterword.common.settings import CacheSettings


class TaskSettings(CacheSettings):
    cache_megabytes: int = Field(256, ge=8, alias="AFTERWORD_TASK_CACHE_MB")
    """Memory for cached tasks, Candidates, staged rows and search indexes. Tasks get half."""
    task_share_url: str = Field("", pattern=r"^https?://\S+$")
    """What a share link starts with. By default the gateway's `/tasks` page, or Omi's if there is an upstream."""
