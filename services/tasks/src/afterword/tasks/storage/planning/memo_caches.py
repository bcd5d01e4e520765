"""Per-account caches of computed values. They start empty, and their keys or entries establish their own validity."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from afterword.api.tasks.v1.recommendation_pb2 import Projection
from afterword.common.accounts.cache import Changes
from afterword.common.accounts.transaction import Account

BYTES_PER_ACCOUNT = 5000
BYTES_PER_PROJECTION = 2000
BYTES_PER_VECTOR = 200


class _MemoCache:
    @classmethod
    async def load(cls, account: Account) -> Self:
        return cls()

    async def apply_changes(self, account: Account, changes: Changes) -> None:
        """Does nothing, because no entry is a copy of a row."""


@dataclass(frozen=True, slots=True)
class CachedProjection:
    """`projection` is valid before `valid_until`, while the account's head is at `head_sequence`."""

    projection: Projection
    head_sequence: int
    valid_until: datetime


class ProjectionCache(_MemoCache):
    """A `CachedView` of the latest projection for each generation and device scope."""

    def __init__(self) -> None:
        self._entries: dict[tuple[int, str], CachedProjection] = {}

    def estimate_size(self) -> int:
        entry_sizes = (BYTES_PER_PROJECTION + entry.projection.ByteSize() for entry in self._entries.values())
        return BYTES_PER_ACCOUNT + sum(entry_sizes)

    def get_valid_projection(self, account: Account, generation: int, scope: str) -> Projection | None:
        entry = self._entries.get((generation, scope))
        if entry and entry.head_sequence == account.head.sequence and account.now < entry.valid_until:
            return entry.projection
        return None

    def set_projection(self, generation: int, scope: str, entry: CachedProjection) -> None:
        self._entries[generation, scope] = entry


class TopicVectorCache(_MemoCache):
    """A `CachedView` of the embeddings of the open workstreams, keyed by their topic text."""

    def __init__(self) -> None:
        self.vectors_by_topic: dict[str, bytes] = {}

    def estimate_size(self) -> int:
        entry_sizes = (BYTES_PER_VECTOR + len(topic) + len(vector) for topic, vector in self.vectors_by_topic.items())
        return BYTES_PER_ACCOUNT + sum(entry_sizes)
