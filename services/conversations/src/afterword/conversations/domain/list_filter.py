"""Filters for conversation lists."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, SURFACE_INTEGRATION, SURFACE_MCP, Owner
from afterword.api.conversations.v1.conversation_service_pb2 import ConversationFilter
from afterword.api.conversations.v1.summary_pb2 import Category
from afterword.common.codec import get_enum_names
from afterword.common.errors import FailedPreconditionError
from afterword.conversations.domain.timeline import to_epoch_seconds

CATEGORIES = {name: number for number, name in get_enum_names(Category.DESCRIPTOR).items()}
DEFAULT_STATUSES = frozenset({"processing", "completed"})


class ListEntry(NamedTuple):
    """The fields that filters and merge suggestions read. Times are epoch seconds. Entries sort by creation time."""

    created_at: float
    id: str
    version: int
    status: str
    source: str
    category: str
    folder_id: str
    is_discarded: bool
    is_starred: bool
    is_locked: bool
    started_at: float
    finished_at: float
    device_id: str


@dataclass(frozen=True)
class ListFilter:
    """An empty or None criterion matches every entry."""

    statuses: frozenset[str] = frozenset()
    sources: frozenset[str] = frozenset()
    categories: frozenset[str] = frozenset()
    folder_id: str = ""
    is_starred: bool | None = None
    include_discarded: bool = False
    include_locked: bool = True
    min_created_at: float = -math.inf
    max_created_at: float = math.inf

    @classmethod
    def from_request(
        cls, owner: Owner, requested: ConversationFilter, default_statuses: frozenset[str] = frozenset()
    ) -> ListFilter:
        """`requested`, restricted to what `owner.surface` may list. Raises FailedPreconditionError."""
        list_filter = cls(
            statuses=frozenset(requested.statuses) or default_statuses,
            sources=frozenset(requested.sources),
            categories=frozenset(requested.categories),
            folder_id=requested.folder_id,
            is_starred=requested.starred if requested.HasField("starred") else None,
            include_discarded=requested.include_discarded,
            include_locked=not requested.exclude_locked,
            min_created_at=to_epoch_seconds(requested.start_date) if requested.HasField("start_date") else -math.inf,
            max_created_at=to_epoch_seconds(requested.end_date) if requested.HasField("end_date") else math.inf,
        )
        if unknown_categories := sorted(list_filter.categories - CATEGORIES.keys()):
            raise FailedPreconditionError(f"Invalid category '{unknown_categories[0][:100]}'")
        if list_filter.min_created_at > list_filter.max_created_at:
            raise FailedPreconditionError("start_date must be earlier than or equal to end_date")
        if owner.surface == SURFACE_INTEGRATION:
            return replace(list_filter, statuses=frozenset(requested.statuses or ["completed"]), include_locked=False)
        if owner.surface != SURFACE_APP:
            return replace(
                list_filter,
                statuses=frozenset({"completed"}),
                include_discarded=False,
                include_locked=list_filter.include_locked and owner.surface == SURFACE_MCP,
            )
        if len(list_filter.sources) > 1 and len(list_filter.statuses) > 1:
            raise FailedPreconditionError("multiple sources cannot be combined with multiple statuses")
        return list_filter

    def is_match(self, entry: ListEntry) -> bool:
        return (
            self.min_created_at <= entry.created_at <= self.max_created_at
            and (not self.statuses or entry.status in self.statuses)
            and (not self.sources or entry.source in self.sources)
            and (not self.categories or entry.category in self.categories)
            and (not self.folder_id or entry.folder_id == self.folder_id)
            and self.is_starred in (None, entry.is_starred)
            and (self.include_discarded or not entry.is_discarded)
            and (self.include_locked or not entry.is_locked)
        )
